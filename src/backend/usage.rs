//! How much memory the live storages hold on each device.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::{Device, cuda};

/// The bytes and the number of buffers on each device that has had any.
static HELD: Mutex<BTreeMap<Device, (usize, usize)>> = Mutex::new(BTreeMap::new());

/// Counts one buffer until it is dropped.
pub struct Counted(Device, usize);

impl Counted {
    pub fn new(device: Device, len: usize) -> Self {
        let mut held = HELD.lock();
        let (bytes, buffers) = held.entry(device).or_default();
        (*bytes, *buffers) = (*bytes + len, *buffers + 1);
        Self(device, len)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        if let Some((bytes, buffers)) = HELD.lock().get_mut(&self.0) {
            (*bytes, *buffers) = (*bytes - self.1, *buffers - 1);
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceFacts {
    pub device: Device,
    /// What it is, in a few words: for a GPU, its model.
    pub name: String,
    /// Mapped files are not counted. What undo keeps is.
    pub bytes_in_use: usize,
    pub buffers: usize,
    /// Known for a real GPU.
    pub total_bytes: Option<usize>,
}

impl DeviceFacts {
    pub fn of(device: Device) -> Self {
        let (bytes_in_use, buffers) = HELD.lock().get(&device).copied().unwrap_or_default();
        let gpu = device.index().filter(|_| device.is_cuda()).and_then(|index| cuda::gpus_found().get(index));
        let name = match (device, gpu) {
            (_, Some(gpu)) => &gpu.name,
            (Device::Cpu, _) => "host memory",
            (Device::Cuda(_), _) => "GPU",
            (Device::Sim(_), _) => "simulated GPU",
            (Device::Meta, _) => "layouts without data",
        };
        Self { device, name: name.to_owned(), bytes_in_use, buffers, total_bytes: gpu.map(|gpu| gpu.total_bytes) }
    }
}

/// The host, every GPU if the driver has been started, `sim:0`, and each other pretend GPU in use.
pub fn devices() -> Vec<DeviceFacts> {
    let mut devices: BTreeSet<_> =
        HELD.lock().iter().filter(|(_, (_, buffers))| *buffers > 0).map(|(&device, _)| device).collect();
    devices.extend([Device::Cpu, Device::Sim(0)]);
    devices.extend((0..cuda::gpus_found().len()).map(Device::Cuda));
    devices.into_iter().map(DeviceFacts::of).collect()
}
