//! A started GPU: its stream, its kernels, and whether it still works.

use std::collections::HashMap;
use std::ptr;
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::api::{Driver, Handle, Status, output};
use super::cublas::Session;
use super::jit;
use crate::backend::{Device, DeviceFacts};
use crate::error::{Error, Result, error};
use crate::text;

// From `cuda.h`.
const MULTIPROCESSOR_COUNT: i32 = 16;
const MEMORY_POOLS_SUPPORTED: i32 = 115;
const POOL_RELEASE_THRESHOLD: i32 = 4;
const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;

/// It lasts as long as the process.
pub struct Gpu {
    pub index: usize,
    pub multiprocessors: usize,
    pub context: Handle,
    pub stream: Handle,
    pub cublas: OnceLock<Result<Option<Session>>>,
    driver: &'static Driver,
    /// Where memory is allocated and released in stream order, if the GPU can do that.
    pool: Option<Handle>,
    kernels: Mutex<HashMap<String, Handle>>,
    /// The answer to every call, once a fault has ended the context.
    lost: OnceLock<Error>,
}

impl Gpu {
    pub fn start(driver: &'static Driver, index: usize, device: i32) -> Result<Self, Status> {
        // SAFETY: every handle comes from the driver, and the release threshold is a `u64`.
        unsafe {
            let context = output(|context| driver.retain_context(context, device))?;
            driver.set_context(context)?;
            let attribute = |which| output(|value| driver.device_attribute(value, which, device));
            let has_pool = attribute(MEMORY_POOLS_SUPPORTED)? != 0;
            let pool = has_pool.then(|| output(|pool| driver.default_pool(pool, device))).transpose()?;
            if let Some(pool) = pool {
                // Without this, every wait hands freed memory back, and the next allocation is slow.
                driver.set_pool_attribute(pool, POOL_RELEASE_THRESHOLD, &u64::MAX)?;
            }
            let stream = output(|stream| driver.create_stream(stream, STREAM_NON_BLOCKING))?;
            let multiprocessors = attribute(MULTIPROCESSOR_COUNT)? as usize;
            let (cublas, kernels, lost) = Default::default();
            Ok(Self { index, multiprocessors, context, stream, cublas, driver, pool, kernels, lost })
        }
    }

    /// Makes driver calls with this GPU current.
    pub fn call<T>(&self, calls: impl FnOnce(&Driver) -> Result<T, Status>) -> Result<T> {
        if let Some(lost) = self.lost.get() {
            return Err(lost.clone());
        }
        // SAFETY: the context is never released.
        let done = unsafe { self.driver.set_context(self.context) }.and_then(|()| calls(self.driver));
        done.map_err(|status| self.failure(&self.driver.describe(status)))
    }

    /// The error for a call that has just failed. A fault in queued work is reported by whichever call
    /// comes next and by all after it, so a harmless question tells it from that call's own.
    pub fn failure(&self, what: &str) -> Error {
        // SAFETY: the stream is never destroyed.
        let fault = match unsafe { self.driver.query_stream(self.stream) } {
            Ok(()) | Err(Status::NOT_READY) => return error!("cuda:{}: {what}", self.index),
            Err(fault) => self.driver.describe(fault),
        };
        let DeviceFacts { bytes_in_use, buffers, .. } = DeviceFacts::of(Device::Cuda(self.index));
        let held = format!("{} in {}", text::bytes(bytes_in_use), text::counted(buffers, "buffer", "buffers"));
        let lost = error!("cuda:{} is lost: {fault}", self.index)
            .with_detail("a GPU works behind the host, so the fault may lie in an earlier statement")
            .with_detail(format!("the values of every tensor on it are gone: {held}"))
            .with_fix("save what you need from other devices, and restart tx to use this one again");
        self.lost.get_or_init(|| lost).clone()
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        self.call(|driver| unsafe { driver.wait_for_stream(self.stream) })
    }

    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    pub fn has_pool(&self) -> bool {
        self.pool.is_some()
    }

    /// Finishes the queued releases, and hands the freed memory back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.synchronize()?;
        // SAFETY: trimming gives back only what no allocation uses.
        self.pool.map_or(Ok(()), |pool| self.call(|driver| unsafe { driver.trim_pool(pool, 0) }))
    }

    /// Queues `blocks` blocks of `threads` threads of the kernel `name`.
    ///
    /// # Safety
    /// `argument` is laid out as the kernel's one parameter is, and makes the kernel touch only
    /// live memory of this GPU.
    pub unsafe fn launch<A>(&self, name: &str, blocks: u32, threads: u32, argument: &A) -> Result<()> {
        let mut kernels = self.kernels.lock();
        let kernel = match kernels.get(name) {
            Some(&kernel) => kernel,
            None => *kernels.entry(name.to_owned()).or_insert(jit::compile(self, name, size_of::<A>())?),
        };
        let arguments = [ptr::from_ref(argument).cast()];
        // SAFETY: the driver copies the argument before it returns, and the caller vouches for the rest.
        self.call(|driver| unsafe {
            driver.launch(kernel, blocks, 1, 1, threads, 1, 1, 0, self.stream, arguments.as_ptr(), ptr::null())
        })
    }
}

/// A point in a GPU's stream, which can be waited for without waiting for what was queued after it.
pub struct Event {
    pub gpu: &'static Gpu,
    handle: Handle,
}

impl Event {
    /// Queues `work`, and marks its end.
    pub fn after(gpu: &'static Gpu, work: impl FnOnce(&Driver) -> Result<(), Status>) -> Result<Self> {
        // SAFETY: this writes one handle.
        let handle = gpu.call(|driver| output(|event| unsafe { driver.create_event(event, EVENT_DISABLE_TIMING) }))?;
        let event = Self { gpu, handle };
        // SAFETY: the handle is live.
        gpu.call(|driver| work(driver).and_then(|()| unsafe { driver.record_event(handle, gpu.stream) }))?;
        Ok(event)
    }

    pub fn has_passed(&self) -> bool {
        // SAFETY: the handle is live.
        self.gpu.call(|driver| Ok(unsafe { driver.query_event(self.handle) }.is_ok())).unwrap_or(false)
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle is live.
        self.gpu.call(|driver| unsafe { driver.wait_for_event(self.handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. The driver keeps an event that is still queued.
        self.gpu.call(|driver| unsafe { driver.destroy_event(self.handle) }).ok();
    }
}
