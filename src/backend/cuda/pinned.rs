//! Page-locked host memory, which a GPU can copy while the host goes on.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::slice;

use parking_lot::Mutex;

use super::api::{Driver, Status, output};
use super::driver::{gpu, gpus_in_use};
use super::gpu::{Event, Gpu};
use super::memory::{Buffer, if_it_fits};
use crate::error::{Result, error};
use crate::text;

/// Pages that were given up, the oldest first, perhaps with a copy still running. Locking pages takes
/// far longer than copying them, and freeing them waits for the GPU.
static SPARES: Mutex<VecDeque<Pages>> = Mutex::new(VecDeque::new());

const MOST_SPARE_BYTES: usize = 1 << 30;

/// From `cuda.h`: every GPU can use the memory.
const PORTABLE: u32 = 1;

pub fn release_spares() {
    SPARES.lock().clear();
}

/// Sizes come in eight steps to each doubling, so that pages can be reused and at most an eighth is wasted.
fn size_class(len: usize) -> usize {
    let step = 1 << (len.max(32 << 10).ilog2() - 3);
    len.max(1).checked_next_multiple_of(step).unwrap_or(len)
}

/// An allocation whose bytes are initialised.
struct Pages {
    /// The GPU whose context made it.
    owner: &'static Gpu,
    start: *mut u8,
    len: usize,
    /// The end of the last copy to or from here, until that is known to have passed.
    last_copy: Mutex<Option<Event>>,
}

// SAFETY: this owns its bytes as a `Vec` does.
unsafe impl Send for Pages {}
// SAFETY: shared access only reads, on the host and on a GPU alike.
unsafe impl Sync for Pages {}

impl Pages {
    fn new(len: usize) -> Result<Option<Self>> {
        let owner = gpus_in_use().next().map_or_else(|| gpu(0), Ok)?;
        // SAFETY: the memory is initialised below, before anything can read it.
        let allocate = |driver: &Driver| output(|start| unsafe { driver.allocate_pinned(start, len, PORTABLE) });
        let Some(start) = owner.call(|driver| if_it_fits(allocate(driver)))? else { return Ok(None) };
        // SAFETY: the allocation has `len` bytes.
        unsafe { start.write_bytes(0, len) };
        Ok(Some(Self { owner, start, len, last_copy: Mutex::new(None) }))
    }

    fn idle_spare(len: usize) -> Option<Self> {
        let mut spares = SPARES.lock();
        let fits = |spare: &Self| spare.len == len && spare.last_copy.lock().as_ref().is_none_or(Event::has_passed);
        spares.iter().rposition(fits).and_then(|place| spares.remove(place))
    }

    fn wait(&self) -> Result<()> {
        let mut last_copy = self.last_copy.lock();
        last_copy.as_ref().map_or(Ok(()), Event::wait)?;
        *last_copy = None;
        Ok(())
    }

    /// Queues a copy behind the last one. A stream keeps its own order, so only another GPU's is waited for.
    fn queue(&self, gpu: &'static Gpu, copy: impl FnOnce(&Driver) -> Result<(), Status>) -> Result<()> {
        let mut last_copy = self.last_copy.lock();
        last_copy.as_ref().filter(|event| event.gpu.index != gpu.index).map_or(Ok(()), Event::wait)?;
        *last_copy = Some(Event::after(gpu, copy)?);
        Ok(())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // If the wait fails, a copy might still land here, and a leak is the lesser harm.
        if self.wait().is_ok() {
            // SAFETY: the driver allocated this, and no copy uses it.
            self.owner.call(|driver| unsafe { driver.free_pinned(self.start) }).ok();
        }
    }
}

/// Page-locked host memory. A copy may still be using it, so the host waits before every access.
pub struct Pinned {
    pages: ManuallyDrop<Pages>,
    len: usize,
}

impl Pinned {
    /// Memory with unspecified, but initialised, contents.
    pub fn new(len: usize) -> Result<Self> {
        let size = size_class(len);
        for _ in 0..2 {
            match Pages::idle_spare(size).map_or_else(|| Pages::new(size), |spare| Ok(Some(spare)))? {
                Some(pages) => return Ok(Self { pages: ManuallyDrop::new(pages), len }),
                None => release_spares(),
            }
        }
        Err(error!("the driver cannot pin {} of host memory", text::bytes(len))
            .with_fix("pageable memory can be transferred too, only more slowly"))
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        self.pages.wait()?;
        // SAFETY: no copy is running, and one that writes here needs `&mut self` to start.
        Ok(unsafe { slice::from_raw_parts(self.pages.start, self.len) })
    }

    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.pages.wait()?;
        // SAFETY: no copy is running, and none can start during the borrow.
        Ok(unsafe { slice::from_raw_parts_mut(self.pages.start, self.len) })
    }

    fn address(&self, bytes: &Range<usize>) -> *mut u8 {
        assert!(bytes.end <= self.len, "bytes {bytes:?} of {} pinned", self.len);
        self.pages.start.wrapping_add(bytes.start)
    }

    pub fn start_upload(&self, bytes: Range<usize>, target: &Buffer, at: usize) -> Result<()> {
        let (gpu, to, from) = (target.gpu, target.address(at, bytes.len()), self.address(&bytes));
        // SAFETY: both ranges are checked, and writing, reusing or freeing these bytes waits for the copy.
        self.pages.queue(gpu, |driver| unsafe { driver.upload(to, from, bytes.len(), gpu.stream) })
    }

    pub fn start_download(&mut self, bytes: Range<usize>, source: &Buffer, at: usize) -> Result<()> {
        let (gpu, to, from) = (source.gpu, self.address(&bytes), source.address(at, bytes.len()));
        // SAFETY: both ranges are checked, and every access to these bytes waits for the copy.
        self.pages.queue(gpu, |driver| unsafe { driver.download(to, from, bytes.len(), gpu.stream) })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let pages = unsafe { ManuallyDrop::take(&mut self.pages) };
        if pages.len <= MOST_SPARE_BYTES {
            let mut spares = SPARES.lock();
            spares.push_back(pages);
            while spares.iter().map(|spare| spare.len).sum::<usize>() > MOST_SPARE_BYTES {
                spares.pop_front();
            }
        }
    }
}
