//! Finding the driver and its GPUs.

use std::sync::{LazyLock, OnceLock};

use libloading::Library;
use parking_lot::Mutex;

use super::api::{Driver, Status, output, text_in};
use super::gpu::Gpu;
use crate::backend::Device;
use crate::error::{Error, Result, error};
use crate::text;

/// CUDA 12.0, which the embedded PTX needs.
const OLDEST_DRIVER: i32 = 12_000;
/// The plain name, `libcuda.so`, is often the toolkit's stub, which is only for linking against.
const DRIVER_LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const USE_SIM: &str = "\"sim:0\" is a pretend GPU that works anywhere, and \"gpu\" picks it where there is no real one";

/// The driver if it is installed, or the name of a function that it lacks.
static DRIVER: LazyLock<Option<Result<Driver, &str>>> = LazyLock::new(|| {
    // SAFETY: loading NVIDIA's library runs its initialisers, which ask nothing of the caller.
    unsafe { Library::new(DRIVER_LIBRARY) }.ok().map(Driver::bind)
});

/// What the driver found when it was started, or why it found nothing.
static FOUND: OnceLock<Result<Vec<FoundGpu>>> = OnceLock::new();

/// A GPU as the driver describes it. Starting it takes some of its memory, so that waits for its first use.
pub struct FoundGpu {
    pub name: String,
    pub total_bytes: usize,
    driver: &'static Driver,
    device: i32,
    started: Mutex<Option<&'static Gpu>>,
}

/// A GPU, which is started if it was not yet.
pub fn gpu(index: usize) -> Result<&'static Gpu> {
    let FoundGpu { driver, device, started, .. } = find_gpu(index)?;
    let mut started = started.lock();
    if let Some(gpu) = *started {
        return Ok(gpu);
    }
    let failure = |status| error!("cuda:{index} did not start: {}", driver.describe(status)).with_fix(USE_SIM);
    Ok(started.insert(Box::leak(Box::new(Gpu::start(driver, index, *device).map_err(failure)?))))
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
    FOUND.get().is_none() && DRIVER.is_some()
}

/// Fails if using this GPU is sure to, as far as that is known without starting the driver.
pub fn expect_gpu(index: usize) -> Result<()> {
    if driver_awaits_start() { Ok(()) } else { find_gpu(index).map(drop) }
}

fn gpus_started() -> impl Iterator<Item = &'static Gpu> {
    gpus_found().iter().filter_map(|found| *found.started.lock())
}

pub fn gpus_in_use() -> impl Iterator<Item = &'static Gpu> {
    gpus_started().filter(|gpu| !gpu.is_lost())
}

/// Waits for all work queued on a device, or on every one that is not known to be lost.
pub fn synchronize(device: Option<Device>) -> Result<()> {
    let is_meant = |gpu: &&Gpu| device.map_or(!gpu.is_lost(), |device| device == Device::Cuda(gpu.index));
    gpus_started().filter(is_meant).try_for_each(Gpu::synchronize)
}

/// Gives back the memory that is kept for the next allocations.
pub fn release_unused() -> Result<()> {
    super::pinned::release_spares();
    gpus_in_use().try_for_each(Gpu::trim)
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

fn start_driver() -> Result<Vec<FoundGpu>> {
    let unavailable = |why: String| error!("CUDA is not available: {why}").with_fix(USE_SIM);
    let too_old = |sign: String| {
        unavailable(format!("the driver is too old: {sign}"))
            .with_detail("tx needs CUDA 12.0, which came with driver R525")
    };
    let driver = match &*DRIVER {
        None => return Err(unavailable(format!("NVIDIA's driver ({DRIVER_LIBRARY}) is not installed"))),
        Some(Err(function)) => return Err(too_old(format!("it has no {function}"))),
        Some(Ok(driver)) => driver,
    };
    // SAFETY: this writes one integer.
    if let Ok(version @ ..OLDEST_DRIVER) = output(|version| unsafe { driver.version(version) }) {
        return Err(too_old(format!("it supports CUDA {}.{}", version / 1000, version % 1000 / 10)));
    }
    // SAFETY: each call writes one value, or no more of a name than it is told to.
    let found = |index| unsafe {
        let (device, mut name) = (output(|device| driver.device(device, index))?, [0; 256]);
        driver.device_name(name.as_mut_ptr(), name.len() as i32, device)?;
        let total_bytes = output(|bytes| driver.device_bytes(bytes, device))?;
        Ok(FoundGpu { name: text_in(&name), total_bytes, driver, device, started: Mutex::new(None) })
    };
    // SAFETY: as above.
    match unsafe { driver.start(0).and_then(|()| output(|count| driver.device_count(count))) } {
        Ok(0) | Err(Status::NO_DEVICE) => Err(unavailable("the driver finds no GPU".into())),
        Err(Status::STUB_LIBRARY) => {
            Err(unavailable("the library that was found is the toolkit's stub, not a driver".into())
                .with_detail("if there is a driver, take the toolkit's stubs folder off LD_LIBRARY_PATH"))
        }
        count => (count.and_then(|count| (0..count).map(found).collect()))
            .map_err(|status| unavailable(format!("the driver did not start: {}", driver.describe(status)))),
    }
}
