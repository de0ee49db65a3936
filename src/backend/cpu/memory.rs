//! The memory that a kernel works in: an output that threads share, and each thread's scratch.

use std::cell::RefCell;
use std::marker::PhantomData;

/// The bytes in a cache line.
pub const LINE: usize = 64;

/// Bytes that several threads write, each to its own part.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: the bytes are reached only through unsafe code, which promises that threads keep apart.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), borrow: PhantomData }
    }

    pub fn start(self) -> *mut u8 {
        self.start
    }

    pub fn len(self) -> usize {
        self.len
    }

    /// # Safety
    /// Nothing else uses these bytes while the slice lives.
    pub unsafe fn part(self, at: usize, len: usize) -> &'a mut [u8] {
        assert!(at <= self.len && len <= self.len - at);
        // SAFETY: in bounds as just checked, and exclusive as the caller promises.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(at), len) }
    }
}

/// The most bytes of scratch that a thread keeps from one kernel to the next.
const KEPT: usize = 1 << 20;

thread_local! {
    /// Clearing a fresh buffer can take as long as the small kernel that needs it.
    static IDLE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A buffer that starts on a cache line and grows on demand.
#[derive(Default)]
pub struct Scratch(Vec<u8>);

impl Scratch {
    /// The first `len` bytes. They keep what was written to them unless the buffer has to grow.
    pub fn bytes(&mut self, len: usize) -> &mut [u8] {
        if self.0.len() < len + LINE {
            let reused = IDLE.with_borrow_mut(|idle| {
                idle.iter().rposition(|buffer| buffer.len() >= len + LINE).map(|nth| idle.remove(nth))
            });
            self.0 = reused.unwrap_or_else(|| vec![0; len + LINE]);
        }
        let start = self.0.as_ptr().align_offset(LINE);
        &mut self.0[start..][..len]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if (1..=KEPT).contains(&self.0.len()) {
            IDLE.with_borrow_mut(|idle| {
                idle.push(std::mem::take(&mut self.0));
                while idle.iter().map(Vec::len).sum::<usize>() > KEPT {
                    idle.remove(0);
                }
            });
        }
    }
}
