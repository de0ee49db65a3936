//! Moving a short pattern that repeats, a register at a time.
//!
//! Swapping channels, weaving planes into pixels and back, flipping and stepping all fill a dense
//! output from a few nearby places in the input. The pattern is traced once, byte by byte, over a
//! *period* that fills whole registers. Each register is then picked out of a few *windows* on the input.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::uint8x16_t;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, __m512i};

use super::vector::Permute;
use super::{Axis, Offset, Places, offsets};
#[cfg(target_arch = "x86_64")]
use crate::backend::cpu::isa;
use crate::backend::cpu::isa::{Isa, Level};

const MOST_WINDOWS: usize = 4;

/// The most bytes in one step of the repeating axis.
const LONGEST_PATTERN: usize = 128;

/// The bytes that a period is lengthened to, which spreads the cost of the loop over more registers.
const SHORTEST_PERIOD: usize = 64;

/// The pick for a byte that comes from another window.
const ELSEWHERE: u8 = 0x80;

pub struct Shuffle {
    /// The bytes in a register.
    register: usize,
    repeat: Axis,
    /// The steps of `repeat` in a period.
    period: usize,
    windows_each: usize,
    /// For each register of a period, its windows.
    windows: Vec<Window>,
}

#[derive(Clone, Copy)]
struct Window {
    picks: [u8; 64],
    from: isize,
}

impl Shuffle {
    /// Takes out the innermost axes, if they are a pattern that a shuffle moves faster than a loop.
    pub fn take(isa: Isa, axes: &mut Vec<Axis>, width: usize) -> Option<Self> {
        let (mut step, mut longest) = (width, None::<usize>);
        for (nth, axis) in axes.iter().enumerate().rev() {
            if axis.to != step as isize || step > LONGEST_PATTERN {
                break;
            }
            longest = longest.filter(|&longest| axes[longest].size >= axis.size).or(Some(nth));
            step *= axis.size;
        }
        let nth = longest?;
        let registers: &[usize] = match isa.level() {
            Level::Portable => &[],
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => &[16],
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => &[64, 16],
            #[cfg(target_arch = "aarch64")]
            Level::Neon => &[16],
        };
        let shuffle =
            registers.iter().find_map(|&register| Self::trace(register, axes[nth], &axes[nth + 1..], width))?;
        axes.truncate(nth);
        Some(shuffle)
    }

    fn trace(register: usize, repeat: Axis, pattern: &[Axis], width: usize) -> Option<Self> {
        if 2 * width > register || repeat.from == 0 {
            return None;
        }
        let pattern = offsets(pattern, Offset::default());
        let (first, last) = (pattern.iter().map(|at| at.from).min()?, pattern.iter().map(|at| at.from).max()?);
        // Windows stay among the bytes that the period spans, so a period must span a register.
        let span = |period: usize| {
            let far = (period as isize - 1) * repeat.from;
            first + far.min(0)..last + far.max(0) + width as isize
        };
        let shortest = register >> repeat.to.trailing_zeros().min(register.ilog2());
        let shortest =
            shortest * (SHORTEST_PERIOD / (shortest * repeat.to as usize)).min(repeat.size / shortest).max(1);
        let period = (shortest..=repeat.size).step_by(shortest).find(|&period| span(period).len() >= register)?;
        let items = (0..period as isize).flat_map(|step| pattern.iter().map(move |at| at.from + step * repeat.from));
        let sources: Vec<_> = items.flat_map(|item| item..item + width as isize).collect();
        // A window for every item would be a plain gather, which a transpose beats many times over.
        let most = MOST_WINDOWS.min(register / width - 1);
        let last_start = span(period).end - register as isize;
        let registers: Vec<_> =
            sources.chunks(register).map(|sources| windows(sources, last_start, most)).collect::<Option<_>>()?;
        let windows_each = registers.iter().map(Vec::len).max()?;
        let padded = registers.into_iter().flat_map(|mut windows| {
            windows.resize(windows_each, Window { picks: [ELSEWHERE; 64], ..windows[0] });
            windows
        });
        Some(Self { register, repeat, period, windows_each, windows: padded.collect() })
    }

    /// # Safety
    /// At each pair of `starts`, the items can be written, and all bytes between the lowest and the highest read.
    pub unsafe fn run(&self, starts: impl Places) {
        // SAFETY: the caller's; the register was chosen for the instruction set.
        unsafe {
            macro_rules! repeat {
                ($register:ty) => {
                    #[inline(always)]
                    || {
                        for (to, from) in starts {
                            match self.windows_each {
                                1 => self.repeat::<$register, 1>(to, from),
                                2 => self.repeat::<$register, 2>(to, from),
                                3 => self.repeat::<$register, 3>(to, from),
                                _ => self.repeat::<$register, MOST_WINDOWS>(to, from),
                            }
                        }
                    }
                };
            }
            match self.register {
                #[cfg(target_arch = "x86_64")]
                64 => isa::with_avx512(repeat!(__m512i)),
                #[cfg(target_arch = "x86_64")]
                16 => isa::with_avx2(repeat!(__m128i)),
                #[cfg(target_arch = "aarch64")]
                16 => Isa::PORTABLE.run(repeat!(uint8x16_t)),
                _ => unreachable!("`take` offers no other register"),
            }
        }
    }

    /// A ragged end is covered by stepping back, so that the last period overlaps the one before.
    ///
    /// # Safety
    /// As [`Self::run`], at one place. The processor has `V`, which is the register that was traced.
    #[inline(always)]
    unsafe fn repeat<V: Permute, const WINDOWS: usize>(&self, to: *mut u8, from: *const u8) {
        let (repeat, period, registers) = (self.repeat, self.period, self.windows.as_chunks::<WINDOWS>().0);
        for step in (0..repeat.size).step_by(period) {
            let step = step.min(repeat.size - period) as isize;
            // SAFETY: a period's registers and windows lie within what it spans.
            unsafe {
                let (to, from) = (to.offset(step * repeat.to).cast::<V>(), from.offset(step * repeat.from));
                for (nth, windows) in registers.iter().enumerate() {
                    let mut register = std::mem::zeroed::<V>();
                    for window in windows {
                        let picks = window.picks.as_ptr().cast::<V>().read_unaligned();
                        register = register.pick(from.offset(window.from).cast::<V>().read_unaligned(), picks);
                    }
                    to.add(nth).write_unaligned(register);
                }
            }
        }
    }
}

/// The fewest windows that hold the bytes at `sources`, unless that is more than `most`.
fn windows(sources: &[isize], last_start: isize, most: usize) -> Option<Vec<Window>> {
    let (mut windows, mut covered) = (Vec::new(), isize::MIN);
    while let Some(lowest) = sources.iter().copied().filter(|&at| at >= covered).min() {
        if windows.len() == most {
            return None;
        }
        let mut window = Window { picks: [ELSEWHERE; 64], from: lowest.min(last_start) };
        covered = window.from + sources.len() as isize;
        for (pick, at) in window.picks.iter_mut().zip(sources).filter(|(_, at)| (lowest..covered).contains(at)) {
            *pick = (at - window.from) as u8;
        }
        windows.push(window);
    }
    Some(windows)
}
