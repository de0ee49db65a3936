//! Page-locked host memory, which a GPU can copy while the host goes on.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::slice;

use cudarc::driver::{result, sys};
use parking_lot::{Mutex, MutexGuard};

use super::driver::{Gpu, gpus_in_use};
use super::memory::{Buffer, if_it_fits};
use crate::error::{Result, error};
use crate::text;

/// The pages that were last given up. Locking pages takes far longer than copying them.
static SPARE: Mutex<Option<Pages>> = Mutex::new(None);

const LARGEST_SPARE: usize = 1 << 30;

pub fn release_spare() {
    *SPARE.lock() = None;
}

/// An allocation whose bytes are initialised.
struct Pages {
    /// The GPU whose context made it. Every GPU can copy from it.
    owner: &'static Gpu,
    start: *mut u8,
    len: usize,
}

// SAFETY: this owns its bytes as a `Vec` does.
unsafe impl Send for Pages {}

impl Pages {
    fn new(len: usize) -> Result<Self> {
        let owner = gpus_in_use().next().map_or_else(|| Gpu::get(0), Ok)?;
        // SAFETY: the memory is initialised below, before anything can read it.
        let allocate = || unsafe { result::malloc_host(len.max(1), sys::CU_MEMHOSTALLOC_PORTABLE) };
        let start = owner.call(|| if_it_fits(allocate()))?.ok_or_else(|| {
            error!("the driver cannot pin {} of host memory", text::bytes(len))
                .with_fix("pageable memory can be transferred too, only more slowly")
        })?;
        // SAFETY: the allocation has `len` bytes.
        unsafe { start.cast::<u8>().write_bytes(0, len) };
        Ok(Self { owner, start: start.cast(), len })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the driver allocated this, and a `Pinned` gives it up only when no copy uses it.
        self.owner.call(|| unsafe { result::free_host(self.start.cast()) }).ok();
    }
}

/// Page-locked host memory. A copy may still be using it, so the host waits before every access.
pub struct Pinned {
    pages: ManuallyDrop<Pages>,
    /// The GPU that was last given a copy to or from here, until that is known to be over.
    busy_on: Mutex<Option<&'static Gpu>>,
}

// SAFETY: shared access only reads, on the host and on a GPU alike.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// Memory with unspecified, but initialised, contents.
    pub fn new(len: usize) -> Result<Self> {
        let spare = SPARE.lock().take().filter(|spare| spare.len == len);
        let pages = spare.map_or_else(|| Pages::new(len), Ok)?;
        Ok(Self { pages: ManuallyDrop::new(pages), busy_on: Mutex::new(None) })
    }

    /// Waits for any copy but those on `next`'s stream, which keeps its own order, and notes `next`.
    ///
    /// Until the guard is dropped, no other thread can take a copy that is not yet queued for one that is over.
    fn hand_to(&self, next: Option<&'static Gpu>) -> Result<MutexGuard<'_, Option<&'static Gpu>>> {
        let mut busy_on = self.busy_on.lock();
        if let Some(gpu) = busy_on.filter(|gpu| next.is_none_or(|next| next.index != gpu.index)) {
            gpu.synchronize()?;
        }
        *busy_on = next;
        Ok(busy_on)
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        drop(self.hand_to(None)?);
        // SAFETY: no copy is running, and one that writes here needs `&mut self` to start.
        Ok(unsafe { slice::from_raw_parts(self.pages.start, self.pages.len) })
    }

    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        drop(self.hand_to(None)?);
        // SAFETY: no copy is running, and none can start during the borrow.
        Ok(unsafe { slice::from_raw_parts_mut(self.pages.start, self.pages.len) })
    }

    fn address(&self, bytes: &Range<usize>) -> *mut u8 {
        assert!(bytes.end <= self.pages.len, "bytes {bytes:?} of {} pinned", self.pages.len);
        self.pages.start.wrapping_add(bytes.start)
    }

    pub fn start_upload(&self, bytes: Range<usize>, target: &Buffer, at: usize) -> Result<()> {
        let (gpu, to, from) = (target.gpu, target.address(at, bytes.len()), self.address(&bytes));
        let _queueing = self.hand_to(Some(gpu))?;
        // SAFETY: both ranges are checked, and writing or freeing these bytes waits for `gpu`.
        gpu.call(|| unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes.len(), gpu.stream) }.result())
    }

    pub fn start_download(&mut self, bytes: Range<usize>, source: &Buffer, at: usize) -> Result<()> {
        let (gpu, to, from) = (source.gpu, self.address(&bytes), source.address(at, bytes.len()));
        let _queueing = self.hand_to(Some(gpu))?;
        // SAFETY: both ranges are checked, and every access to these bytes waits for `gpu`.
        gpu.call(|| unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes.len(), gpu.stream) }.result())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // If the wait fails, a copy might still land here, and a leak is the lesser harm.
        if self.hand_to(None).is_ok() {
            // SAFETY: the field is not used again.
            let pages = unsafe { ManuallyDrop::take(&mut self.pages) };
            *SPARE.lock() = Some(pages).filter(|pages| pages.len <= LARGEST_SPARE);
        }
    }
}
