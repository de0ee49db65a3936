//! Memory on a GPU, and plain copies to and from it.

use std::ops::Range;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{CUdeviceptr, CUresult};

use super::driver::{Gpu, gpus_found};
use crate::error::{Result, error};
use crate::text;

/// Bytes on a GPU, aligned for every dtype.
pub struct Buffer {
    pub(super) gpu: &'static Gpu,
    pub(super) start: CUdeviceptr,
    len: usize,
}

/// Turns running out of memory into `None`.
pub(super) fn if_it_fits<T>(allocation: Result<T, DriverError>) -> Result<Option<T>, DriverError> {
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
        // Asked for more than it has, a pool would first take all that there is.
        let attempts = if len <= gpus_found()[index].total_bytes { 2 } else { 0 };
        for _ in 0..attempts {
            match gpu.call(|| if_it_fits(allocate()))? {
                Some(start) => return Ok(Self { gpu, start, len }),
                None => gpu.trim()?,
            }
        }
        let (free, total) = gpu.call(result::mem_get_info)?;
        Err(error!("cuda:{index} is out of memory: it cannot hold {} more", text::bytes(len))
            .with_detail(format!("{} of its {} are free", text::bytes(free), text::bytes(total)))
            .with_fix("del what is no longer needed; device=\"meta\" gives the layout without the data"))
    }

    /// The address of `len` bytes from `at`, which every copy checks here.
    pub(super) fn address(&self, at: usize, len: usize) -> CUdeviceptr {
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
