//! Copying runs of bytes, and writing past the cache.
//!
//! An ordinary store first reads the line that it is about to replace. A result too large to stay
//! in cache is better streamed to memory in whole lines.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::ptr::copy_nonoverlapping;

use crate::backend::cpu::isa::Isa;
#[cfg(target_arch = "x86_64")]
use crate::backend::cpu::isa::Level;
use crate::backend::cpu::memory::LINE;

/// Runs up to this long are copied in place of a call to the C library.
const SHORT_RUN: usize = 1024;

/// The shortest run that is worth streaming, if it is whole lines. A ragged one must be twice as long.
pub const STREAMED_RUN: usize = 4 * LINE;

/// # Safety
/// `len` bytes can be written at `to` and read at `from`, and they do not overlap. A thread that
/// `streams` calls [`finish_streaming`] before the bytes are used.
#[inline(always)]
pub unsafe fn copy_run(isa: Isa, to: *mut u8, from: *const u8, len: usize, streams: bool) {
    // SAFETY: every piece lies within the run, and streamed lines are aligned.
    unsafe {
        let head = (to as usize).wrapping_neg() % LINE;
        let tail = (to as usize + len) % LINE;
        if streams && len >= STREAMED_RUN && (head + tail == 0 || len >= 2 * STREAMED_RUN) {
            if head != 0 {
                copy_nonoverlapping(from, to, head);
            }
            for at in (head..len - tail).step_by(LINE) {
                stream_line(isa, to.add(at), from.add(at));
            }
            if tail != 0 {
                copy_nonoverlapping(from.add(len - tail), to.add(len - tail), tail);
            }
        } else if (LINE..=SHORT_RUN).contains(&len) {
            for line in 0..len.div_ceil(LINE) {
                let at = (line * LINE).min(len - LINE);
                copy_nonoverlapping(from.add(at), to.add(at), LINE);
            }
        } else {
            copy_nonoverlapping(from, to, len);
        }
    }
}

/// # Safety
/// As [`copy_run`], for one line, with `to` at its start.
#[inline(always)]
unsafe fn stream_line(isa: Isa, to: *mut u8, from: *const u8) {
    // SAFETY: the caller's; `isa` vouches for the instructions.
    unsafe {
        match isa.level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => {
                _mm256_stream_si256(to.cast(), _mm256_loadu_si256(from.cast()));
                _mm256_stream_si256(to.add(32).cast(), _mm256_loadu_si256(from.add(32).cast()));
            }
            _ => copy_nonoverlapping(from, to, LINE),
        }
    }
}

/// Orders this thread's streamed writes before whatever it does next.
pub fn finish_streaming() {
    // SAFETY: every x86-64 processor has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_sfence();
    }
}

/// Asks for the line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
