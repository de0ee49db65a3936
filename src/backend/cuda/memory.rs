//! Memory on a GPU, page-locked memory on the host, and plain copies between them.

use std::ops::Range;
use std::slice;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use parking_lot::Mutex;

use super::driver::{Gpu, gpus_in_use};
use crate::error::{Result, error};
use crate::text;

/// Bytes on a GPU, aligned for every dtype.
pub struct Buffer {
    pub(super) gpu: &'static Gpu,
    pub(super) start: CUdeviceptr,
    len: usize,
}

/// Turns running out of memory into `None`.
fn if_it_fits<T>(allocation: Result<T, DriverError>) -> Result<Option<T>, DriverError> {
    match allocation {
        Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
        other => other.map(Some),
    }
}

impl Buffer {
    pub fn new(index: usize, len: usize) -> Result<Self> {
        // The driver refuses to allocate nothing.
        let (gpu, size) = (Gpu::get(index)?, len.max(1));
        // SAFETY: the stream is this GPU's, and the memory is used on no other.
        let allocate = || unsafe {
            if gpu.has_pool() { result::malloc_async(gpu.stream, size) } else { result::malloc_sync(size) }
        };
        let mut start = gpu.call(|| if_it_fits(allocate()))?;
        if start.is_none() {
            gpu.trim()?;
            start = gpu.call(|| if_it_fits(allocate()))?;
        }
        if let Some(start) = start {
            return Ok(Self { gpu, start, len });
        }
        let (free, total) = gpu.call(result::mem_get_info)?;
        Err(error!("cuda:{index} is out of memory: it cannot hold {} more", text::bytes(len))
            .with_detail(format!("{} of its {} are free", text::bytes(free), text::bytes(total)))
            .with_fix("del what is no longer needed; device=\"meta\" gives the layout without the data"))
    }

    /// The address of `len` bytes from `at`, which every copy checks here.
    fn address(&self, at: usize, len: usize) -> CUdeviceptr {
        assert!(at + len <= self.len, "bytes {at}..{} of a buffer of {}", at + len, self.len);
        self.start + at as u64
    }

    pub fn zero(&self) -> Result<()> {
        // SAFETY: the range is the buffer's own.
        self.gpu.call(|| unsafe { result::memset_d8_async(self.start, 0, self.len, self.gpu.stream) })
    }

    pub fn upload(&self, at: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address(at, bytes.len());
        // SAFETY: the range is checked, and `bytes` is borrowed until the copy is over.
        self.gpu.call(|| unsafe { result::memcpy_htod_async(to, bytes, self.gpu.stream) })?;
        self.gpu.synchronize()
    }

    pub fn download(&self, at: usize, bytes: &mut [u8]) -> Result<()> {
        let from = self.address(at, bytes.len());
        // SAFETY: as in `upload`.
        self.gpu.call(|| unsafe { result::memcpy_dtoh_async(bytes, from, self.gpu.stream) })?;
        self.gpu.synchronize()
    }

    /// Queues a copy from another buffer of the same GPU.
    pub(super) fn copy_from(&self, at: usize, source: &Self, from: usize, len: usize) -> Result<()> {
        let (to, from) = (self.address(at, len), source.address(from, len));
        // SAFETY: both ranges are checked, and both buffers are released behind the copy.
        self.gpu.call(|| unsafe { result::memcpy_dtod_async(to, from, len, self.gpu.stream) })
    }

    pub fn copy_from_peer(&self, at: usize, peer: &Self, bytes: Range<usize>) -> Result<()> {
        let (to, from) = (self.address(at, bytes.len()), peer.address(bytes.start, bytes.len()));
        peer.gpu.synchronize()?;
        // SAFETY: both ranges are checked. The peer's stream is idle, and the copy is over before
        // the peer's buffer can be dropped.
        self.gpu.call(|| unsafe {
            result::memcpy_peer_async(self.gpu.context, to, peer.gpu.context, from, bytes.len(), self.gpu.stream)
        })?;
        self.gpu.synchronize()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Self { gpu, start, .. } = *self;
        // SAFETY: all work on the buffer is on this stream, and so comes before its release.
        let release = || unsafe {
            match gpu.has_pool() {
                true => result::free_async(start, gpu.stream),
                false => result::stream::synchronize(gpu.stream).and_then(|()| result::free_sync(start)),
            }
        };
        // Only a GPU that has already failed can fail here, and its next call says so again.
        gpu.call(release).ok();
    }
}

/// Page-locked host memory. A copy may still be using it, so the host waits before every access.
pub struct Pinned {
    /// The GPU whose context made the allocation. Every GPU can copy from it.
    owner: &'static Gpu,
    start: *mut u8,
    len: usize,
    /// The GPU that was last given a copy to or from here, until that is known to be over.
    busy_on: Mutex<Option<&'static Gpu>>,
}

// SAFETY: this owns its bytes as a `Vec` does, and lends them only once no GPU is using them.
unsafe impl Send for Pinned {}
// SAFETY: shared access only reads, on the host and on a GPU alike.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(len: usize) -> Result<Self> {
        let owner = gpus_in_use().next().map_or_else(|| Gpu::get(0), Ok)?;
        // SAFETY: the memory is initialised below, before anything can read it.
        let start =
            owner.call(|| if_it_fits(unsafe { result::malloc_host(len.max(1), sys::CU_MEMHOSTALLOC_PORTABLE) }))?;
        let start = start.ok_or_else(|| {
            error!("the driver cannot pin {} of host memory", text::bytes(len))
                .with_fix("pageable memory can be transferred too, only more slowly")
        })?;
        // SAFETY: the allocation has `len` bytes.
        unsafe { start.cast::<u8>().write_bytes(0, len) };
        Ok(Self { owner, start: start.cast(), len, busy_on: Mutex::new(None) })
    }

    /// Waits for any copy but those on `next`'s stream, which keeps its own order, and notes `next`.
    fn hand_to(&self, next: Option<&'static Gpu>) -> Result<()> {
        let mut busy_on = self.busy_on.lock();
        if let Some(gpu) = busy_on.filter(|gpu| next.is_none_or(|next| next.index != gpu.index)) {
            gpu.synchronize()?;
        }
        *busy_on = next;
        Ok(())
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        self.hand_to(None)?;
        // SAFETY: no copy is running, and one that writes here needs `&mut self` to start.
        Ok(unsafe { slice::from_raw_parts(self.start, self.len) })
    }

    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.hand_to(None)?;
        // SAFETY: no copy is running, and none can start during the borrow.
        Ok(unsafe { slice::from_raw_parts_mut(self.start, self.len) })
    }

    fn address(&self, bytes: &Range<usize>) -> *mut u8 {
        assert!(bytes.end <= self.len, "bytes {bytes:?} of {} pinned", self.len);
        self.start.wrapping_add(bytes.start)
    }

    pub fn start_upload(&self, bytes: Range<usize>, target: &Buffer, at: usize) -> Result<()> {
        let (gpu, to, from) = (target.gpu, target.address(at, bytes.len()), self.address(&bytes));
        self.hand_to(Some(gpu))?;
        // SAFETY: both ranges are checked, and writing or freeing these bytes waits for `gpu`.
        gpu.call(|| unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes.len(), gpu.stream) }.result())
    }

    pub fn start_download(&mut self, bytes: Range<usize>, source: &Buffer, at: usize) -> Result<()> {
        let (gpu, to, from) = (source.gpu, self.address(&bytes), source.address(at, bytes.len()));
        self.hand_to(Some(gpu))?;
        // SAFETY: both ranges are checked, and every access to these bytes waits for `gpu`.
        gpu.call(|| unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes.len(), gpu.stream) }.result())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // If the wait fails, a copy might still land here, and a leak is the lesser harm.
        if self.hand_to(None).is_ok() {
            // SAFETY: the driver allocated this, and no copy uses it.
            self.owner.call(|| unsafe { result::free_host(self.start.cast()) }).ok();
        }
    }
}
