//! Moving items one at a time, with a loop for each class of width.

use std::ptr::copy_nonoverlapping;

use super::stream::copy_run;
use super::{Axis, Places};
use crate::backend::cpu::isa::{Isa, vectorised};

/// Takes out the axis to loop over: the innermost, unless it is so short that starting would cost more than moving.
pub fn take(axes: &mut Vec<Axis>, width: usize) -> Axis {
    let best = (0..axes.len()).max_by_key(|&nth| if width >= 64 { 0 } else { axes[nth].size.min(16) });
    best.map_or(Axis::ONCE, |nth| axes.remove(nth))
}

/// # Safety
/// Every item along `axis` can be written at `to` and read at `from`, and the two sides do not overlap.
pub unsafe fn run(isa: Isa, to: *mut u8, from: *const u8, axis: Axis, width: usize, streams: bool) {
    let places =
        (0..axis.size as isize).map(|i| (to.wrapping_offset(i * axis.to), from.wrapping_offset(i * axis.from)));
    // SAFETY: the caller's.
    unsafe {
        match width {
            _ if axis.from != 0 || axis.to != width as isize => each(isa, places, width, streams),
            1 => fill::<u8>(isa, to, from, axis.size),
            2 => fill::<u16>(isa, to, from, axis.size),
            4 => fill::<u32>(isa, to, from, axis.size),
            8 => fill::<u64>(isa, to, from, axis.size),
            _ => each(isa, places, width, streams),
        }
    }
}

/// Copies `width` bytes at each pair of places.
///
/// # Safety
/// That many can be written at the first of each pair and read at the second, and the two do not overlap.
#[inline(always)]
pub unsafe fn each(isa: Isa, places: impl Places, width: usize, streams: bool) {
    // An item that is no power of two is moved as its two ends, which overlap.
    macro_rules! in_pieces {
        ($piece:literal at $($at:expr),*) => {
            for (to, from) in places {
                $(copy_nonoverlapping(from.add($at), to.add($at), $piece);)*
            }
        };
    }
    // SAFETY: every piece lies within its item.
    unsafe {
        match width {
            1 => in_pieces!(1 at 0),
            2 => in_pieces!(2 at 0),
            3 => in_pieces!(2 at 0, 1),
            4 => in_pieces!(4 at 0),
            5..8 => in_pieces!(4 at 0, width - 4),
            8 => in_pieces!(8 at 0),
            9..=16 => in_pieces!(8 at 0, width - 8),
            17..=32 => in_pieces!(16 at 0, width - 16),
            33..64 => in_pieces!(32 at 0, width - 32),
            _ => vectorised!(
                isa,
                for (to, from) in places {
                    copy_run(isa, to, from, width, streams);
                }
            ),
        }
    }
}

/// # Safety
/// One `T` can be read at `from`, and `count` written at `to`.
unsafe fn fill<T: Copy>(isa: Isa, to: *mut u8, from: *const u8, count: usize) {
    // SAFETY: the caller's.
    unsafe {
        let (to, value) = (to.cast::<T>(), from.cast::<T>().read_unaligned());
        vectorised!(
            isa,
            for i in 0..count {
                to.add(i).write_unaligned(value);
            }
        );
    }
}
