//! How much memory the live storages hold on each device.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{Device, cuda};

/// The bytes and the number of buffers on each device that has any.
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
        let (mut held, device, len) = (HELD.lock(), self.0, self.1);
        if let Some((bytes, buffers @ 2..)) = held.remove(&device) {
            held.insert(device, (bytes - len, buffers - 1));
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

/// The host, every GPU if the driver has been started, `sim:0`, and each other pretend GPU in use.
pub fn devices() -> Vec<DeviceFacts> {
    let mut held = HELD.lock().clone();
    let gpus = cuda::gpus_found();
    for device in [Device::Cpu, Device::Sim(0)].into_iter().chain((0..gpus.len()).map(Device::Cuda)) {
        held.entry(device).or_default();
    }
    let facts = |(device, (bytes_in_use, buffers))| {
        let (name, total_bytes) = match device {
            Device::Cuda(index) => (gpus[index].name.as_str(), Some(gpus[index].total_bytes)),
            Device::Sim(_) => ("simulated GPU", None),
            _ => ("host memory", None),
        };
        DeviceFacts { device, name: name.to_owned(), bytes_in_use, buffers, total_bytes }
    };
    held.into_iter().map(facts).collect()
}
