//! Transposing a tile in registers.
//!
//! The input is read in *rows* and the output written in *columns*, each a run of adjacent items.
//! Either may span several axes, so short axes transpose as fast as long ones. Rows are read a few
//! at a time and from end to end, while those that come next are fetched.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::uint8x16_t;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, __m256i, __m512i};

use super::stream::prefetch;
use super::vector::{LANE, Vector};
use super::{Axis, Offset, Places, items, offsets};
#[cfg(target_arch = "x86_64")]
use crate::backend::cpu::isa;
use crate::backend::cpu::isa::{Isa, Level};
use crate::backend::cpu::memory::LINE;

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
        if width >= LINE {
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
        if column.min(row) < LANE.max(if fits_lanes(width) { 0 } else { 8 * width }) as isize {
            return None;
        }
        (*axes, *origin) = (rest, start);
        let rows = offsets(&down, Offset::default()).iter().map(|at| at.from).collect();
        let columns = offsets(&across, Offset::default()).iter().map(|at| at.to).collect();
        Some(Self { width, rows, columns })
    }

    /// # Safety
    /// At each pair of `starts`, every column can be written and every row read.
    pub unsafe fn run(&self, isa: Isa, starts: impl Places) {
        // SAFETY: the caller's; no register is longer than a row, and `isa` vouches for the instructions.
        unsafe {
            macro_rules! turn {
                ($register:ty) => {
                    #[inline(always)]
                    || {
                        for (to, from) in starts {
                            match self.width {
                                1 => self.turn::<$register, 1, 16>(to, from),
                                2 => self.turn::<$register, 2, 8>(to, from),
                                4 => self.turn::<$register, 4, 4>(to, from),
                                _ => self.turn::<$register, 8, 2>(to, from),
                            }
                        }
                    }
                };
            }
            match (isa.level(), self.columns.len() * self.width) {
                _ if !fits_lanes(self.width) => starts.for_each(|(to, from)| self.turn_items(isa, to, from)),
                (Level::Portable, _) => Isa::PORTABLE.run(turn!([u8; LANE])),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512, 64..) => isa::with_avx512(turn!(__m512i)),
                #[cfg(target_arch = "x86_64")]
                (_, 32..) => isa::with_avx2(turn!(__m256i)),
                #[cfg(target_arch = "x86_64")]
                _ => isa::with_avx2(turn!(__m128i)),
                #[cfg(target_arch = "aarch64")]
                (Level::Neon, _) => Isa::PORTABLE.run(turn!(uint8x16_t)),
            }
        }
    }

    /// Turns `N` rows at a time, `N` being the items in a lane. A ragged edge is covered by
    /// stepping back, so that its block overlaps the one before.
    ///
    /// # Safety
    /// As [`Self::run`], at one place. The processor has `V`, and no row is shorter than it.
    #[inline(always)]
    unsafe fn turn<V: Vector, const WIDTH: usize, const N: usize>(&self, to: *mut u8, from: *const u8) {
        let (height, length) = (self.rows.len(), self.columns.len());
        let (step, ahead) = (V::BYTES / WIDTH, AHEAD.max(N));
        for top in (0..height).step_by(N) {
            let top = top.min(height - N);
            let rows: [isize; N] = std::array::from_fn(|i| self.rows[top + i]);
            let later = &self.rows[(top + ahead).min(height - N)..][..N];
            for left in (0..length).step_by(step) {
                let left = left.min(length - step);
                let columns = &self.columns[left..][..step];
                // SAFETY: the block lies within the rows, and its image within the columns.
                unsafe {
                    let (to, from) = (to.add(top * WIDTH), from.add(left * WIDTH));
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
                    for (i, register) in block.into_iter().enumerate() {
                        for lane in 0..V::BYTES / LANE {
                            register.store_lane(lane, to.offset(columns[lane * N + i]));
                        }
                    }
                }
            }
        }
    }

    /// For items that lanes cannot turn, such as the three bytes of a pixel.
    ///
    /// # Safety
    /// As [`Self::run`], at one place.
    unsafe fn turn_items(&self, isa: Isa, to: *mut u8, from: *const u8) {
        let (width, height, length) = (self.width, self.rows.len(), self.columns.len());
        let place = |row: usize, column: usize| {
            let to = to.wrapping_offset(self.columns[column]).wrapping_add(row * width);
            (to, from.wrapping_offset(self.rows[row]).wrapping_add(column * width))
        };
        // SAFETY: the caller's; each piece is under two items long.
        unsafe {
            match width {
                ..=4 => self.turn_in_pieces::<4>(to, from),
                5..=8 => self.turn_in_pieces::<8>(to, from),
                9..=16 => self.turn_in_pieces::<16>(to, from),
                17..=32 => self.turn_in_pieces::<32>(to, from),
                _ => self.turn_in_pieces::<64>(to, from),
            }
            items::each(isa, (0..height).map(|row| place(row, length - 1)), width, false);
            items::each(isa, (0..length).map(|column| place(height - 1, column)), width, false);
        }
    }

    /// Moves all but the last row and column, each item in one piece. What that takes from the next item
    /// of its row lands on the next of its column, which is written later.
    ///
    /// # Safety
    /// As [`Self::run`], at one place. `PIECE` is from one item to two long.
    unsafe fn turn_in_pieces<const PIECE: usize>(&self, to: *mut u8, from: *const u8) {
        let (width, columns) = (self.width, &self.columns[..self.columns.len() - 1]);
        for (top, rows) in (0..).step_by(AHEAD).zip(self.rows[..self.rows.len() - 1].chunks(AHEAD)) {
            let later = &self.rows[top + rows.len()..];
            for (left, &column) in (0..).step_by(width).zip(columns) {
                if left % LINE < width {
                    later.iter().take(AHEAD).for_each(|&row| prefetch(from.wrapping_offset(row).wrapping_add(left)));
                }
                for (down, &row) in (top * width..).step_by(width).zip(rows) {
                    // SAFETY: the item has a neighbour in its row and in its column, so the piece stays in both.
                    unsafe { to.offset(column).add(down).copy_from_nonoverlapping(from.offset(row).add(left), PIECE) };
                }
            }
        }
    }
}

fn fits_lanes(width: usize) -> bool {
    width.is_power_of_two() && width < LANE
}
