//! Finding the driver, starting a GPU, and launching kernels on it.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::OnceLock;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use parking_lot::Mutex;

use crate::backend::Device;
use crate::error::{Error, Result, bail, error};
use crate::text;

/// CUDA 12.0, which the embedded PTX needs.
const OLDEST_DRIVER: i32 = 12_000;
const DRIVER_LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const USE_SIM: &str = "\"sim:0\" is a pretend GPU that works anywhere, and \"gpu\" picks it where there is no real one";

/// What the driver found when it was started, or why it found nothing.
static FOUND: OnceLock<Result<Vec<FoundGpu>>> = OnceLock::new();

/// A GPU as the driver describes it. Starting it takes some of its memory, so that waits for its first use.
pub struct FoundGpu {
    pub name: String,
    pub total_bytes: usize,
    started: Mutex<Option<&'static Gpu>>,
}

/// How many GPUs there are, or why there is none. This starts the driver.
pub fn gpu_count() -> Result<usize> {
    find_gpus().map(<[_]>::len)
}

/// The GPUs, if the driver has been started.
pub fn gpus_found() -> &'static [FoundGpu] {
    FOUND.get().and_then(|found| found.as_deref().ok()).unwrap_or_default()
}

/// Whether there is a driver, and it has not been started.
pub fn driver_awaits_start() -> bool {
    FOUND.get().is_none() && driver_is_installed()
}

/// Fails if using this GPU is sure to, as far as that is known without starting the driver.
pub fn expect_gpu(index: usize) -> Result<()> {
    if driver_awaits_start() { Ok(()) } else { find_gpu(index).map(drop) }
}

pub fn gpus_in_use() -> impl Iterator<Item = &'static Gpu> {
    gpus_found().iter().filter_map(|found| *found.started.lock())
}

/// Waits for all work queued on a device, or on every one.
pub fn synchronize(device: Option<Device>) -> Result<()> {
    let is_meant = |gpu: &&Gpu| device.is_none_or(|device| device == Device::Cuda(gpu.index));
    gpus_in_use().filter(is_meant).try_for_each(Gpu::synchronize)
}

/// Gives back the memory that is kept for the next allocations.
pub fn release_unused() -> Result<()> {
    super::pinned::release_spare();
    gpus_in_use().try_for_each(Gpu::trim)
}

fn driver_is_installed() -> bool {
    static INSTALLED: OnceLock<bool> = OnceLock::new();
    // SAFETY: loading NVIDIA's library runs its initialisers, which ask nothing of the caller.
    *INSTALLED.get_or_init(|| unsafe { sys::is_culib_present() })
}

fn find_gpus() -> Result<&'static [FoundGpu]> {
    FOUND.get_or_init(start_driver).as_deref().map_err(Error::clone)
}

fn find_gpu(index: usize) -> Result<&'static FoundGpu> {
    let gpus = find_gpus()?;
    gpus.get(index).ok_or_else(|| {
        error!("there is no cuda:{index}: this machine has {}", text::counted(gpus.len(), "GPU", "GPUs"))
            .with_fix(format!("use cuda:{}, or the pretend \"sim:{index}\"", gpus.len() - 1))
    })
}

/// cudarc panics on a missing library or symbol, so both are ruled out before any other call.
fn start_driver() -> Result<Vec<FoundGpu>> {
    let unavailable = |why: String| error!("CUDA is not available: {why}").with_fix(USE_SIM);
    if !driver_is_installed() {
        return Err(unavailable(format!("NVIDIA's driver ({DRIVER_LIBRARY}) is not installed")));
    }
    let mut version = 0;
    // SAFETY: every driver has this function, and it writes one integer.
    let asked = unsafe { sys::cuDriverGetVersion(&mut version) }.result();
    if asked.is_ok() && version < OLDEST_DRIVER {
        let found = format!("the driver is too old: it supports CUDA {}.{}", version / 1000, version % 1000 / 10);
        return Err(unavailable(found).with_detail("tx needs CUDA 12.0, which came with driver R525"));
    }
    let found = |index| {
        let device = result::device::get(index)?;
        // SAFETY: the handle has just come from the driver.
        let total_bytes = unsafe { result::device::total_mem(device) }?;
        Ok(FoundGpu { name: result::device::get_name(device)?, total_bytes, started: Mutex::new(None) })
    };
    let count = asked.and_then(|()| result::init()).and_then(|()| result::device::get_count());
    match count {
        Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(unavailable("the driver finds no GPU".into())),
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
            Err(unavailable("the library that was found is the toolkit's stub, not a driver".into())
                .with_detail("if there is a driver, take the toolkit's stubs folder off LD_LIBRARY_PATH"))
        }
        _ => (count.and_then(|count| (0..count).map(found).collect()))
            .map_err(|fault| unavailable(format!("the driver did not start: {}", describe(fault)))),
    }
}

fn describe(fault: DriverError) -> String {
    match (fault.error_string(), fault.error_name()) {
        (Ok(words), Ok(name)) => format!("{} ({})", words.to_string_lossy(), name.to_string_lossy()),
        _ => format!("error {}", fault.0 as u32),
    }
}

fn failure(index: usize, fault: DriverError) -> Error {
    error!("cuda:{index}: {}", describe(fault))
}

/// One file of kernels. Each is compiled when first needed, so a copy never waits for `matmul`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Module {
    Copy,
    Transpose,
    Map,
    Reduce,
    Matmul,
}

impl Module {
    fn ptx(self) -> &'static str {
        match self {
            Self::Copy => concat!(include_str!("ptx/copy.ptx"), "\0"),
            Self::Transpose => concat!(include_str!("ptx/transpose.ptx"), "\0"),
            Self::Map => concat!(include_str!("ptx/map.ptx"), "\0"),
            Self::Reduce => concat!(include_str!("ptx/reduce.ptx"), "\0"),
            Self::Matmul => concat!(include_str!("ptx/matmul.ptx"), "\0"),
        }
    }
}

/// A started GPU. It lasts as long as the process.
pub struct Gpu {
    pub index: usize,
    pub context: sys::CUcontext,
    pub stream: sys::CUstream,
    /// Where memory is allocated and released in stream order, if the GPU can do that.
    pool: Option<sys::CUmemoryPool>,
    modules: Mutex<HashMap<Module, sys::CUmodule>>,
}

// SAFETY: the driver's handles may be used from any thread that has made their context current,
// as `Gpu::call` does.
unsafe impl Send for Gpu {}
// SAFETY: as above; the driver does its own locking.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn get(index: usize) -> Result<&'static Self> {
        let mut slot = find_gpu(index)?.started.lock();
        if let Some(gpu) = *slot {
            return Ok(gpu);
        }
        let gpu = Self::start(index).map_err(|fault| failure(index, fault).with_fix(USE_SIM))?;
        Ok(slot.insert(Box::leak(Box::new(gpu))))
    }

    fn start(index: usize) -> Result<Self, DriverError> {
        let device = result::device::get(index as i32)?;
        // SAFETY: every handle comes from the driver, and the release threshold is a `u64`.
        unsafe {
            let context = result::primary_ctx::retain(device)?;
            result::ctx::set_current(context)?;
            let pools = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
            let has_pool = result::device::get_attribute(device, pools)? != 0;
            let pool = has_pool.then(|| result::device::get_default_mem_pool(device)).transpose()?;
            if let Some(pool) = pool {
                // Without this, every wait hands freed memory back, and the next allocation is slow.
                let (mut keep, threshold) = (u64::MAX, sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
                result::mem_pool::set_attribute(pool, threshold, (&raw mut keep).cast())?;
            }
            let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
            Ok(Self { index, context, stream, pool, modules: Mutex::default() })
        }
    }

    /// Makes driver calls with this GPU current.
    pub fn call<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the context is never released.
        unsafe { result::ctx::set_current(self.context) }.and_then(|()| calls()).map_err(|f| failure(self.index, f))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        self.call(|| unsafe { result::stream::synchronize(self.stream) })
    }

    pub fn has_pool(&self) -> bool {
        self.pool.is_some()
    }

    /// Finishes the queued releases, and hands the freed memory back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.synchronize()?;
        // SAFETY: trimming gives back only what no allocation uses.
        self.pool.map_or(Ok(()), |pool| self.call(|| unsafe { result::mem_pool::trim_to(pool, 0) }))
    }

    /// Queues `blocks` blocks of `threads` threads of the kernel `name`.
    ///
    /// # Safety
    /// `argument` is laid out as the kernel's one parameter is, and makes the kernel touch only
    /// live memory of this GPU.
    pub unsafe fn launch<A>(
        &self,
        module: Module,
        name: &str,
        blocks: usize,
        threads: u32,
        argument: &A,
    ) -> Result<()> {
        debug_assert!(module.ptx().contains(&format!(" {name}_param_0[{}]", size_of::<A>())), "{name}'s argument");
        let Ok(blocks) = i32::try_from(blocks) else {
            bail!("cuda:{}: {blocks} blocks of threads is past the limit of 2^31 in one launch", self.index)
        };
        let name = CString::new(name).expect("a kernel's name has no NUL");
        let mut modules = self.modules.lock();
        // SAFETY: the PTX ends in NUL, modules are never unloaded, the driver copies the argument
        // before it returns, and the caller vouches for the rest.
        self.call(|| unsafe {
            let loaded = match modules.get(&module) {
                Some(&loaded) => loaded,
                None => *modules.entry(module).or_insert(result::module::load_data(module.ptx().as_ptr().cast())?),
            };
            let parameters = &mut [std::ptr::from_ref(argument).cast_mut().cast()];
            let function = result::module::get_function(loaded, name)?;
            result::launch_kernel(function, (blocks as u32, 1, 1), (threads, 1, 1), 0, self.stream, parameters)
        })
    }
}
