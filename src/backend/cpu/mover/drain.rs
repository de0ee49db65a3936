//! Writing a tile by way of a buffer, so that memory sees only long runs.
//!
//! That serves two ends. Runs can be streamed past the cache, which small pieces cannot. And a
//! transpose writes many runs at once, which evict each other if they lie a power of two apart:
//! in the buffer, they lie an odd number of cache lines apart.

use super::stream::STREAMED_RUN;
use super::{Axis, Offset, items, offsets};
use crate::backend::cpu::isa::Isa;
use crate::backend::cpu::memory::LINE;

/// A tile of up to this many bytes stays in the first-level cache in whatever order it is written.
const SMALL: usize = 16 << 10;

/// Runs that lie a multiple of this apart compete for a few of the cache's sets.
const CONFLICTING: usize = 4 * LINE;

/// An item of this many bytes can be streamed on its own.
const WIDE: usize = 2 * STREAMED_RUN;

pub struct Drain {
    /// The bytes in a run.
    run: usize,
    /// From one run to the next, in the buffer.
    pitch: usize,
    /// Where each run starts in the output.
    starts: Vec<Offset>,
}

impl Drain {
    /// Points simplified `axes` and their `origin` at a buffer, if that is quicker than at the output.
    pub fn divert(axes: &mut [Axis], width: usize, origin: &mut Offset, streams: bool) -> Option<Self> {
        let inner = axes.last()?.from.unsigned_abs();
        let transposes = width < LINE && axes.iter().any(|axis| (1..inner).contains(&axis.from.unsigned_abs()));
        let (mut run, mut outer) = (width, axes.len());
        while outer > 0 && axes[outer - 1].to == run as isize && !(transposes && run.is_multiple_of(CONFLICTING)) {
            outer -= 1;
            run *= axes[outer].size;
        }
        let outer = &mut axes[..outer];
        let runs: usize = outer.iter().map(|axis| axis.size).product();
        let streams_better = streams && run >= STREAMED_RUN && width < WIDE && !width.is_multiple_of(STREAMED_RUN);
        let would_conflict = transposes && runs > 8 && run >= LINE && runs * run > SMALL;
        if !(streams_better || would_conflict) {
            return None;
        }
        let starts = offsets(outer, Offset { to: std::mem::take(&mut origin.to), from: 0 });
        let pitch = (run.div_ceil(LINE) | 1) * LINE;
        outer.iter_mut().rev().fold(pitch, |stride, axis| {
            axis.to = stride as isize;
            stride * axis.size
        });
        Some(Self { run, pitch, starts })
    }

    pub fn buffer_len(&self) -> usize {
        self.pitch * self.starts.len()
    }

    /// # Safety
    /// The tile's elements can be written around `to`, and the whole `buffer` read.
    pub unsafe fn run(&self, isa: Isa, to: *mut u8, buffer: *const u8, streams: bool) {
        let runs = self.starts.iter().enumerate();
        let places = runs.map(|(nth, start)| (to.wrapping_offset(start.to), buffer.wrapping_add(nth * self.pitch)));
        // SAFETY: the caller's.
        unsafe { items::each(isa, places, self.run, streams) };
    }
}
