//! Surviving a mapped file's truncation.
//!
//! Touching a page past the file's new end raises SIGBUS. The handler looks the address up in a
//! table of guarded maps, lays zeros over the rest of that map, notes the fault and lets the access
//! run again. The table is plain atomics, since a handler can take no lock. Windows refuses to
//! truncate a mapped file, and needs no handler.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::error::{Result, error};

const MAX_MAPS: usize = 16_384;

/// Free while `start` is 0, and covering nothing while `end` is.
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
    faulted: AtomicBool,
}

static SLOTS: [Slot; MAX_MAPS] =
    [const { Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0), faulted: AtomicBool::new(false) } };
        MAX_MAPS];

/// Covers one map until it is dropped.
pub struct Guard(&'static Slot);

impl Guard {
    /// # Safety
    /// `map` is not empty, the pages that it touches belong to it alone, and they stay mapped until
    /// the guard is dropped: the handler may replace any of them.
    pub unsafe fn new(map: &[u8]) -> Result<Self> {
        #[cfg(unix)]
        handler::install();
        let start = map.as_ptr().addr();
        let slot = SLOTS
            .iter()
            .find(|slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok())
            .ok_or_else(|| error!("the limit of {MAX_MAPS} mapped files is reached"))?;
        slot.faulted.store(false, SeqCst);
        slot.end.store(start + map.len(), SeqCst);
        Ok(Self(slot))
    }

    /// Whether some of the map now reads as zeros instead of the file.
    pub fn has_faulted(&self) -> bool {
        self.0.faulted.load(SeqCst)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.end.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

#[cfg(unix)]
mod handler {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;
    use std::{mem, ptr};

    use super::{SLOTS, SeqCst};

    struct Installed {
        previous: libc::sigaction,
        page_size: usize,
    }

    static INSTALLED: OnceLock<Installed> = OnceLock::new();

    pub fn install() {
        // SAFETY: all zeros is a valid `sigaction`, and `on_sigbus` has the signature that
        // `SA_SIGINFO` asks for and does only what a handler may.
        INSTALLED.get_or_init(|| unsafe {
            let (mut action, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
            action.sa_sigaction = on_sigbus as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &action, &mut previous);
            Installed { previous, page_size: libc::sysconf(libc::_SC_PAGESIZE) as usize }
        });
    }

    extern "C" fn on_sigbus(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
        let Some(installed) = INSTALLED.get() else { return };
        // SAFETY: the kernel passes a valid `siginfo_t`.
        let address = unsafe { (*info).si_addr() }.addr();
        if !cover_with_zeros(address, installed.page_size) {
            // SAFETY: puts back the action that was there before, and hands it the signal.
            unsafe {
                libc::sigaction(signal, &installed.previous, ptr::null_mut());
                libc::raise(signal);
            }
        }
    }

    fn cover_with_zeros(address: usize, page_size: usize) -> bool {
        let page = address - address % page_size;
        SLOTS.iter().any(|slot| {
            let (start, end) = (slot.start.load(SeqCst), slot.end.load(SeqCst));
            // The second look at `start` rules out a slot that changed hands between the two loads.
            if start == 0 || !(start..end).contains(&address) || slot.start.load(SeqCst) != start {
                return false;
            }
            slot.faulted.store(true, SeqCst);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let kind = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
            // SAFETY: by `Guard::new`'s contract these pages are the map's own, and the faulting
            // thread is borrowing that map, so it cannot be unmapped meanwhile.
            unsafe { libc::mmap(page as *mut c_void, end - page, access, kind, -1, 0) != libc::MAP_FAILED }
        })
    }
}
