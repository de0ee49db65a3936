//! A run of bytes on a device, shared by every view of it.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::{
    MappedRecursiveRwLockReadGuard, MappedRecursiveRwLockWriteGuard, RecursiveRwLock, RecursiveRwLockReadGuard,
    RecursiveRwLockWriteGuard,
};

use super::usage::Counted;
use super::{Device, Packing, Source, TaskHandle, cuda, decode, host};
use crate::error::{Error, Result, error};
use crate::layout::Provenance;

/// Host memory that some owner keeps alive: an allocation, a mapped file, a caller's buffer.
pub trait HostBytes: Send + Sync {
    fn bytes(&self) -> &[u8];

    fn bytes_mut(&mut self) -> Result<&mut [u8]>;

    /// Fails if the bytes can no longer be trusted, as when their file has changed.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the bytes take up this process's own memory, as those of a mapped file do not.
    fn is_private(&self) -> bool {
        true
    }

    /// Lets go of pages in `range` that can be read from their file again.
    fn release(&self, _range: Range<usize>) {}
}

pub(super) enum Memory {
    Host(Box<dyn HostBytes>),
    /// Host memory that the driver has page-locked.
    Pinned(cuda::Pinned),
    Cuda(cuda::Buffer),
    Encoded(Arc<dyn Source>),
    /// On `meta`, or left out by a preview.
    Absent,
}

/// Whether host memory is page-locked, so that a GPU can copy it without the CPU's help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinning {
    Pageable,
    Pinned,
    /// Ordinary memory that counts as pinned, where there is no driver to lock it.
    Simulated,
}

impl Pinning {
    /// What follows the name of the device.
    pub fn label(self) -> &'static str {
        match self {
            Self::Pageable => "",
            Self::Pinned => " pinned",
            Self::Simulated => " pinned (simulated)",
        }
    }
}

pub struct Storage {
    id: u64,
    device: Device,
    /// The device that another program had it on, before it was saved.
    pub origin: OnceLock<String>,
    pinning: Pinning,
    len: usize,
    version: AtomicU64,
    /// The small number that people see, given when the storage is first shown.
    pub label: OnceLock<usize>,
    pub provenance: Arc<Provenance>,
    pub(super) memory: RecursiveRwLock<Memory>,
    /// Set once the storage takes up memory, which an encoded one does only when it is written to.
    counted: OnceLock<Counted>,
}

/// Gives out ids and versions, so that a greater one is a later one.
static CLOCK: AtomicU64 = AtomicU64::new(1);

impl Storage {
    fn new(device: Device, len: usize, memory: Memory) -> Self {
        let id = CLOCK.fetch_add(1, Relaxed);
        let storage = Self {
            id,
            device,
            origin: OnceLock::new(),
            pinning: Pinning::Pageable,
            len,
            version: AtomicU64::new(0),
            label: OnceLock::new(),
            provenance: Provenance::new(id, len),
            memory: RecursiveRwLock::new(memory),
            counted: OnceLock::new(),
        };
        if storage.private_bytes() > 0 {
            storage.count();
        }
        storage
    }

    fn count(&self) {
        self.counted.get_or_init(|| Counted::new(self.device, self.len));
    }

    /// Memory whose every byte the caller is about to write.
    pub fn for_overwrite(device: Device, len: usize) -> Result<Self> {
        Self::allocate(device, len, host::for_overwrite)
    }

    pub fn zeroed(device: Device, len: usize) -> Result<Self> {
        let storage = Self::allocate(device, len, host::zeroed)?;
        if let Memory::Cuda(buffer) = &*storage.memory.read() {
            buffer.zero()?;
        }
        Ok(storage)
    }

    fn allocate(device: Device, len: usize, on_host: fn(usize) -> Result<Box<dyn HostBytes>>) -> Result<Self> {
        match device {
            Device::Cpu | Device::Sim(_) => Ok(Self::new(device, len, Memory::Host(on_host(len)?))),
            Device::Meta => Ok(Self::absent(device, len)),
            Device::Cuda(index) => Ok(Self::new(device, len, Memory::Cuda(cuda::Buffer::new(index, len)?))),
        }
    }

    /// Host memory that the caller is about to write: pinned if there is a GPU, and else marked so.
    pub fn pinned(len: usize) -> Result<Self> {
        Ok(match cuda::gpu_count() {
            Ok(_) => Self::new(Device::Cpu, len, Memory::Pinned(cuda::Pinned::new(len)?)).marked(Pinning::Pinned),
            Err(_) => Self::for_overwrite(Device::Cpu, len)?.marked(Pinning::Simulated),
        })
    }

    /// What a preview plans in place of [`Self::pinned`].
    pub fn planned_as_pinned(self) -> Self {
        self.marked(if cuda::expect_gpu(0).is_ok() { Pinning::Pinned } else { Pinning::Simulated })
    }

    fn marked(self, pinning: Pinning) -> Self {
        Self { pinning, ..self }
    }

    /// A storage with a size and a place, and no data.
    pub fn absent(device: Device, len: usize) -> Self {
        Self::new(device, len, Memory::Absent)
    }

    pub fn host(bytes: impl HostBytes + 'static) -> Self {
        Self::boxed(Box::new(bytes))
    }

    pub fn boxed(bytes: Box<dyn HostBytes>) -> Self {
        Self::new(Device::Cpu, bytes.bytes().len(), Memory::Host(bytes))
    }

    /// A storage of `len` bytes once decoded.
    pub fn encoded(len: usize, source: impl Source + 'static) -> Self {
        Self::new(Device::Cpu, len, Memory::Encoded(Arc::new(source)))
    }

    /// Every storage made from now on has at least this id.
    pub fn next_id() -> u64 {
        CLOCK.load(Relaxed)
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn pinning(&self) -> Pinning {
        self.pinning
    }

    /// Where it is, for people: `cpu pinned`, `cpu (from cuda:0)`.
    pub fn place(&self) -> String {
        let origin = self.origin.get().map(|device| format!(" (from {device})")).unwrap_or_default();
        format!("{}{}{origin}", self.device.labelled(), self.pinning.label())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn has_data(&self) -> bool {
        !matches!(*self.memory.read(), Memory::Absent)
    }

    pub fn is_encoded(&self) -> bool {
        matches!(*self.memory.read(), Memory::Encoded(_))
    }

    pub(super) fn encoding(&self) -> Option<Arc<dyn Source>> {
        match &*self.memory.read() {
            Memory::Encoded(source) => Some(Arc::clone(source)),
            _ => None,
        }
    }

    /// The source of an encoded storage, if it is a `T`.
    pub fn source<T: Source>(&self) -> Option<Arc<T>> {
        (self.encoding()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// The quantisation of a storage that has not been written to.
    pub fn packing(&self) -> Option<Packing> {
        self.encoding()?.packing()
    }

    /// Whether reading it may take a request.
    pub fn is_remote(&self) -> bool {
        self.encoding().is_some_and(|source| source.is_remote())
    }

    pub fn is_on_host(&self) -> bool {
        matches!(*self.memory.read(), Memory::Host(_) | Memory::Pinned(_) | Memory::Encoded(_))
    }

    /// Copies out bytes of a host storage. The caller keeps them within it, and calls [`Self::check`] afterwards.
    pub fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        match &*self.memory.read() {
            Memory::Host(bytes) => out.copy_from_slice(&bytes.bytes()[start..][..out.len()]),
            Memory::Pinned(pinned) => out.copy_from_slice(&pinned.bytes()?[start..][..out.len()]),
            Memory::Encoded(source) => source.read_at(start, out)?,
            Memory::Cuda(_) | Memory::Absent => return Err(self.no_data()),
        }
        Ok(())
    }

    /// Tells a mapped file that `range` has been scanned, so that it does not stay resident.
    pub fn release(&self, range: Range<usize>) {
        match &*self.memory.read() {
            Memory::Host(bytes) => bytes.release(range),
            Memory::Encoded(source) => source.release(range),
            _ => {}
        }
    }

    /// The memory that dropping this storage would give back.
    pub fn private_bytes(&self) -> usize {
        match &*self.memory.read() {
            Memory::Host(bytes) if bytes.is_private() => self.len,
            Memory::Pinned(_) | Memory::Cuda(_) => self.len,
            _ => 0,
        }
    }

    /// When the storage was last written in place; 0 if never.
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    /// Records a write, and returns the version before it.
    pub fn bump_version(&self) -> u64 {
        self.version.swap(Self::next_version(), Relaxed)
    }

    /// A version later than every one so far.
    pub fn next_version() -> u64 {
        CLOCK.fetch_add(1, Relaxed)
    }

    pub fn restore_version(&self, version: u64) {
        self.version.store(version, Relaxed);
    }

    /// Fails if the data can no longer be trusted.
    pub fn check(&self) -> Result<()> {
        match &*self.memory.read() {
            Memory::Host(bytes) => bytes.check(),
            Memory::Encoded(source) => source.check(),
            Memory::Pinned(_) | Memory::Cuda(_) | Memory::Absent => Ok(()),
        }
    }

    pub(super) fn no_data(&self) -> Error {
        match self.device {
            Device::Meta => {
                error!("a meta tensor has a layout but no values").with_fix("make it on \"cpu\" to read values")
            }
            _ => Error::known_after_enter(),
        }
    }

    /// The bytes of a host storage, decoded once if they were not yet.
    pub(super) fn read(&self, task: &TaskHandle) -> Result<MappedRecursiveRwLockReadGuard<'_, [u8]>> {
        self.decode(task)?;
        RecursiveRwLockReadGuard::try_map_or_err(self.memory.read(), |memory| match memory {
            Memory::Host(bytes) => Ok(bytes.bytes()),
            Memory::Pinned(pinned) => pinned.bytes(),
            _ => Err(self.no_data()),
        })
        .map_err(|(_, error)| error)
    }

    pub(super) fn write(&self, task: &TaskHandle) -> Result<MappedRecursiveRwLockWriteGuard<'_, [u8]>> {
        self.decode(task)?;
        RecursiveRwLockWriteGuard::try_map_or_err(self.memory.write(), |memory| match memory {
            Memory::Host(bytes) => bytes.bytes_mut(),
            Memory::Pinned(pinned) => pinned.bytes_mut(),
            _ => Err(self.no_data()),
        })
        .map_err(|(_, error)| error)
    }

    /// The memory of a storage on a GPU. Its stream orders all access, so writers share it too.
    pub(super) fn buffer(&self) -> Result<MappedRecursiveRwLockReadGuard<'_, cuda::Buffer>> {
        RecursiveRwLockReadGuard::try_map(self.memory.read(), |memory| match memory {
            Memory::Cuda(buffer) => Some(buffer),
            _ => None,
        })
        .map_err(|_| self.no_data())
    }

    fn decode(&self, task: &TaskHandle) -> Result<()> {
        if !self.is_encoded() {
            return Ok(());
        }
        let mut memory = self.memory.write();
        if let Memory::Encoded(source) = &*memory {
            let mut decoded = host::for_overwrite(self.len)?;
            decode::read(&**source, 0, decoded.bytes_mut()?, task)?;
            source.check()?;
            *memory = Memory::Host(decoded);
            self.count();
        }
        Ok(())
    }
}
