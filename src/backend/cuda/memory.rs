//! Memory on a GPU, and plain copies to and from it.

use std::ops::Range;

use super::api::{Address, Driver, Status, output};
use super::driver::{gpu, gpus_found};
use super::gpu::Gpu;
use crate::error::{Result, error};
use crate::text;

/// Bytes on a GPU, aligned for every dtype.
pub struct Buffer {
    pub(super) gpu: &'static Gpu,
    pub(super) start: Address,
    len: usize,
}

/// Turns running out of memory into `None`.
pub(super) fn if_it_fits<T>(allocation: Result<T, Status>) -> Result<Option<T>, Status> {
    match allocation {
        Err(Status::OUT_OF_MEMORY) => Ok(None),
        other => other.map(Some),
    }
}

impl Buffer {
    pub fn new(index: usize, len: usize) -> Result<Self> {
        // The driver refuses to allocate nothing, and a kernel may read all of the last word.
        let (gpu, size) = (gpu(index)?, len.max(1).saturating_add(3) / 4 * 4);
        // SAFETY: the stream is this GPU's, and the memory is used on no other.
        let allocate = |driver: &Driver, start| unsafe {
            if gpu.has_pool() {
                driver.allocate_in_order(start, size, gpu.stream)
            } else {
                driver.allocate(start, size)
            }
        };
        // Asked for more than it has, a pool would first take all that there is.
        let attempts = if len <= gpus_found()[index].total_bytes { 2 } else { 0 };
        for _ in 0..attempts {
            match gpu.call(|driver| if_it_fits(output(|start| allocate(driver, start))))? {
                Some(start) => return Ok(Self { gpu, start, len }),
                None => gpu.trim()?,
            }
        }
        let (mut free, mut total) = (0, 0);
        // SAFETY: this writes the two numbers.
        gpu.call(|driver| unsafe { driver.memory_info(&raw mut free, &raw mut total) })?;
        Err(error!("cuda:{index} is out of memory: it cannot hold {} more", text::bytes(len))
            .with_detail(format!("{} of its {} are free", text::bytes(free), text::bytes(total)))
            .with_fix("del what is no longer needed; device=\"meta\" gives the layout without the data"))
    }

    /// The address of `len` bytes from `at`, which every copy checks here.
    pub(super) fn address(&self, at: usize, len: usize) -> Address {
        assert!(at + len <= self.len, "bytes {at}..{} of a buffer of {}", at + len, self.len);
        self.start + at as u64
    }

    pub fn zero(&self) -> Result<()> {
        // SAFETY: the range is the buffer's own.
        self.gpu.call(|driver| unsafe { driver.fill(self.start, 0, self.len, self.gpu.stream) })
    }

    pub fn upload(&self, at: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address(at, bytes.len());
        // SAFETY: the range is checked, and `bytes` is borrowed until the copy is over.
        self.gpu.call(|driver| unsafe { driver.upload(to, bytes.as_ptr(), bytes.len(), self.gpu.stream) })?;
        self.gpu.synchronize()
    }

    pub fn download(&self, at: usize, bytes: &mut [u8]) -> Result<()> {
        let from = self.address(at, bytes.len());
        // SAFETY: as in `upload`.
        self.gpu.call(|driver| unsafe { driver.download(bytes.as_mut_ptr(), from, bytes.len(), self.gpu.stream) })?;
        self.gpu.synchronize()
    }

    /// Queues a copy from another buffer of the same GPU.
    pub(super) fn copy_from(&self, at: usize, source: &Self, from: usize, len: usize) -> Result<()> {
        let (to, from) = (self.address(at, len), source.address(from, len));
        // SAFETY: both ranges are checked, and both buffers are released behind the copy.
        self.gpu.call(|driver| unsafe { driver.copy(to, from, len, self.gpu.stream) })
    }

    pub fn copy_from_peer(&self, at: usize, peer: &Self, bytes: Range<usize>) -> Result<()> {
        let (to, from) = (self.address(at, bytes.len()), peer.address(bytes.start, bytes.len()));
        peer.gpu.synchronize()?;
        // SAFETY: both ranges are checked. The peer's stream is idle, and the copy is over before
        // the peer's buffer can be dropped.
        self.gpu.call(|driver| unsafe {
            driver.copy_from_peer(to, self.gpu.context, from, peer.gpu.context, bytes.len(), self.gpu.stream)
        })?;
        self.gpu.synchronize()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Self { gpu, start, .. } = *self;
        // SAFETY: all work on the buffer is on this stream, and so comes before its release.
        let release = |driver: &Driver| unsafe {
            match gpu.has_pool() {
                true => driver.free_in_order(start, gpu.stream),
                false => driver.wait_for_stream(gpu.stream).and_then(|()| driver.free(start)),
            }
        };
        // Only a GPU that has already failed can fail here, and its next call says so again.
        gpu.call(release).ok();
    }
}
