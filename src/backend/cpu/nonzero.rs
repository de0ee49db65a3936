//! Finding the flags that are set. They are counted first, so that each thread knows where its indices go.

use super::elements::elements_mut;
use super::isa::{Isa, vectorised};
use super::memory::Shared;
use super::threads::{Work, in_parallel};
use crate::backend::TaskHandle;
use crate::error::Result;

/// The flags in one task.
const PART: usize = 32 << 10;

pub struct SetFlags<'a> {
    flags: &'a [u8],
    /// How many are set before each part, and last in all.
    before: Vec<usize>,
}

impl<'a> SetFlags<'a> {
    pub fn among(flags: &'a [u8], task: &TaskHandle) -> Result<Self> {
        let counts = in_parallel(flags.len().div_ceil(PART), PART, task, |(): &mut (), nth| {
            Ok(vectorised!(Isa::best(), part(flags, nth).iter().map(|&flag| u16::from(flag != 0)).sum::<u16>()))
        })?;
        let totals = counts.into_iter().scan(0, |total, count| {
            *total += usize::from(count);
            Some(*total)
        });
        Ok(Self { flags, before: [0].into_iter().chain(totals).collect() })
    }

    pub fn count(&self) -> usize {
        self.before[self.before.len() - 1]
    }

    /// Fills `out` with the `int64` index of each along an axis of `size`, whose neighbours are `step` flags apart.
    pub fn indices(&self, out: &mut [u8], size: usize, step: usize, task: &TaskHandle) -> Result<()> {
        let (out, width) = (Shared::new(out), size_of::<i64>());
        Work { tasks: self.before.len() - 1, bytes_each: PART * width, in_order: false }.run(task, &|parts| {
            for nth in parts {
                let (start, end) = (self.before[nth], self.before[nth + 1]);
                // SAFETY: each part has its own stretch of the output.
                let slots = elements_mut::<u64>(unsafe { out.part(start * width, (end - start) * width) });
                let mut unwritten = slots.iter_mut();
                for (first, flags) in (nth * PART..).step_by(64).zip(part(self.flags, nth).chunks(64)) {
                    let mut bits = bits_of(flags);
                    for slot in unwritten.by_ref().take(bits.count_ones() as usize) {
                        slot.0 = first as u64 + u64::from(bits.trailing_zeros());
                        bits &= bits - 1;
                    }
                }
                if size < self.flags.len() {
                    let mut axis = Along::new(size as u64, step as u64);
                    slots.iter_mut().for_each(|slot| slot.0 = axis.index_at(slot.0));
                }
            }
        })
    }
}

fn part(flags: &[u8], nth: usize) -> &[u8] {
    &flags[nth * PART..flags.len().min((nth + 1) * PART)]
}

/// One bit for each of up to 64 flags.
fn bits_of(flags: &[u8]) -> u64 {
    let mut ones = [0; 64];
    ones.iter_mut().zip(flags).for_each(|(one, &flag)| *one = u8::from(flag != 0));
    // The product gathers the low bit of each byte in its top byte.
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    ones.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
}

/// Turns rising flat places into indices along one axis, dividing only where a run of places ends.
struct Along {
    size: u64,
    step: u64,
    /// The end of the current run, and the index at its start.
    end: u64,
    index: u64,
}

impl Along {
    fn new(size: u64, step: u64) -> Self {
        Self { size, step, end: 0, index: 0 }
    }

    fn index_at(&mut self, place: u64) -> u64 {
        let run = if self.step == 1 { self.size } else { self.step };
        if place >= self.end {
            (self.end, self.index) = ((place / run + 1) * run, place / run % self.size);
        }
        if self.step == 1 { place + run - self.end } else { self.index }
    }
}
