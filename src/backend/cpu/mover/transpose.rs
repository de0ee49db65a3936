//! Transposing a tile in registers.
//!
//! The input is read in *rows* and the output written in *columns*, each a run of adjacent items.
//! Either may span several axes, so short axes transpose as fast as long ones. Rows are read a few
//! at a time, and turned into a buffer whose pitch is an odd number of cache lines; columns are
//! then written out whole. Both sides of memory see only long runs, whatever their strides.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, __m256i, __m512i};

use super::stream::prefetch;
use super::vector::{LANE, Vector};
use super::{Axis, Offset, items, offsets};
use crate::backend::cpu::isa::{self, Isa, Level};
use crate::backend::cpu::memory::{LINE, Scratch};

/// How many rows ahead of those being turned to ask memory for.
const AHEAD: usize = 8;

pub struct Transpose {
    width: usize,
    /// Where each row starts in the input.
    rows: Vec<isize>,
    /// Where each column starts in the output.
    columns: Vec<isize>,
}

impl Transpose {
    /// Takes out the axes of a transpose, if `axes` hold one at least a lane long each way.
    pub fn take(axes: &mut Vec<Axis>, width: usize, origin: &mut Offset) -> Option<Self> {
        if ![1, 2, 4, 8].contains(&width) {
            return None;
        }
        let (mut rest, mut start) = (axes.clone(), *origin);
        // The axes along a column and along a row, outermost first, and the bytes in each.
        let (mut down, mut across) = (Vec::new(), Vec::new());
        let (mut column, mut row) = (width as isize, width as isize);
        loop {
            let lengthens_column = rest.iter().position(|axis| axis.to == column);
            let lengthens_row = rest.iter().position(|axis| axis.from.abs() == row);
            if let Some(nth) = lengthens_column.filter(|_| column <= row || lengthens_row.is_none()) {
                down.insert(0, rest.remove(nth));
                column *= down[0].size as isize;
            } else if let Some(nth) = lengthens_row {
                across.insert(0, rest.remove(nth));
                if across[0].from < 0 {
                    across[0].reverse(&mut start);
                }
                row *= across[0].size as isize;
            } else {
                break;
            }
        }
        if column.min(row) < LANE as isize {
            return None;
        }
        (*axes, *origin) = (rest, start);
        let rows = offsets(&down, Offset::default()).iter().map(|at| at.from).collect();
        let columns = offsets(&across, Offset::default()).iter().map(|at| at.to).collect();
        Some(Self { width, rows, columns })
    }

    /// # Safety
    /// Every row can be read from `from`, and every column written from `to`.
    pub unsafe fn run(&self, isa: Isa, to: *mut u8, from: *const u8, streams: bool, scratch: &mut Scratch) {
        let column = self.rows.len() * self.width;
        let pitch = (column.div_ceil(LINE) | 1) * LINE;
        let buffer = scratch.bytes(pitch * self.columns.len()).as_mut_ptr();
        // SAFETY: the buffer holds every column, no register is longer than a row, and `isa` vouches
        // for the instructions.
        unsafe {
            macro_rules! turn {
                ($register:ty) => {
                    #[inline(always)]
                    || match self.width {
                        1 => self.turn::<$register, 1, 16>(buffer, pitch, from),
                        2 => self.turn::<$register, 2, 8>(buffer, pitch, from),
                        4 => self.turn::<$register, 4, 4>(buffer, pitch, from),
                        _ => self.turn::<$register, 8, 2>(buffer, pitch, from),
                    }
                };
            }
            match (isa.level(), self.columns.len() * self.width) {
                (Level::Portable, _) => Isa::PORTABLE.run(turn!([u8; LANE])),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512, 64..) => isa::with_avx512(turn!(__m512i)),
                #[cfg(target_arch = "x86_64")]
                (_, 32..) => isa::with_avx2(turn!(__m256i)),
                #[cfg(target_arch = "x86_64")]
                _ => isa::with_avx2(turn!(__m128i)),
            }
            let places = self.columns.iter().enumerate();
            items::each(
                isa,
                places.map(|(nth, &at)| (to.offset(at), buffer.add(nth * pitch).cast_const())),
                column,
                streams,
            );
        }
    }

    /// Turns `N` rows at a time, `N` being the items in a lane. A ragged edge is covered by
    /// stepping back, so that its block overlaps the one before.
    #[inline(always)]
    unsafe fn turn<V: Vector, const WIDTH: usize, const N: usize>(
        &self,
        buffer: *mut u8,
        pitch: usize,
        from: *const u8,
    ) {
        let (height, length) = (self.rows.len(), self.columns.len() * WIDTH);
        for top in (0..height).step_by(N) {
            let top = top.min(height - N);
            let rows = &self.rows[top..][..N];
            let later = &self.rows[(top + AHEAD.max(N)).min(height - N)..][..N];
            for left in (0..length).step_by(V::BYTES) {
                let left = left.min(length - V::BYTES);
                // SAFETY: the block lies within the rows, and its image within the buffer.
                unsafe {
                    let from = from.add(left);
                    let mut block = [std::mem::zeroed::<V>(); N];
                    for i in 0..N {
                        block[i] = from.offset(rows[i]).cast::<V>().read_unaligned();
                        prefetch(from.wrapping_offset(later[i]));
                    }
                    for _ in 0..N.ilog2() {
                        let before = block;
                        for i in 0..N / 2 {
                            [block[2 * i], block[2 * i + 1]] = before[i].zip::<WIDTH>(before[i + N / 2]);
                        }
                    }
                    let corner = buffer.add(left / WIDTH * pitch + top * WIDTH);
                    for (i, columns) in block.into_iter().enumerate() {
                        columns.store_lanes(corner.add(i * pitch), N * pitch);
                    }
                }
            }
        }
    }
}
