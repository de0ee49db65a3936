//! What operations share beyond their arguments. A preview works on a throwaway copy.

use std::sync::Arc;

use super::placement::Transfer;
use super::{Overwritten, Streams, Tensor, UNDO_BUDGET};
use crate::backend::{Device, Stamps, Storage, TaskHandle, Wait};
use crate::error::{Error, Result};

/// The bytes that a preview may read and write: a few milliseconds of work.
const PREVIEW_BUDGET: usize = 2 << 20;

/// How many inputs are kept for a walk through a line's steps, and the most bytes of each.
const KEPT_INPUTS: usize = 64;
const KEPT_BYTES: usize = 256 << 10;

pub struct Context {
    pub task: TaskHandle,
    /// Where new tensors go unless they say otherwise.
    pub device: Device,
    pub rng: Streams,
    /// Remarks for the user, until a front end takes them.
    pub notes: Vec<String>,
    pub transfers: Vec<Transfer>,
    /// The in-place writes of the running statement; in a preview, those that it would make.
    pub journal: Vec<Overwritten>,
    /// All bytes written to fresh results, sources aside.
    pub bytes_copied: usize,
    /// If set, small inputs stay alive here, so that the steps of a line can be shown with their values.
    pub inputs: Option<Vec<Arc<Storage>>>,
    pub(super) wait: Wait,
    /// The files that were loaded, to notice when they change.
    pub files: Stamps,
    /// What the last statement gave to `diff` or `assert_close`, even if it then failed.
    pub compared: Option<Compared>,
    /// The most bytes that the journal keeps; `None` if writes are not entered in it at all.
    pub(super) journal_room: Option<usize>,
    /// Whether builtins that act outside tx do nothing, as when code runs again only for its result.
    pub sealed: bool,
    labels_given: usize,
    /// What is left of a preview's budget.
    budget: Option<usize>,
}

/// b and its reference a, which may differ in shape, with the tolerance between them.
#[derive(Clone)]
pub struct Compared {
    pub a: Tensor,
    pub b: Tensor,
    pub rtol: f64,
    pub atol: f64,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            task: TaskHandle::default(),
            device: Device::Cpu,
            rng: Streams::default(),
            notes: Vec::new(),
            transfers: Vec::new(),
            journal: Vec::new(),
            bytes_copied: 0,
            inputs: None,
            wait: Wait::UntilDone,
            files: Stamps::default(),
            compared: None,
            journal_room: Some(UNDO_BUDGET),
            sealed: false,
            labels_given: 0,
            budget: None,
        }
    }
}

impl Context {
    /// A copy that causes no effects, and computes only what is cheap.
    pub fn preview(&self) -> Self {
        Self {
            task: self.task.clone(),
            device: self.device,
            rng: self.rng.clone(),
            transfers: self.transfers.clone(),
            labels_given: self.labels_given,
            inputs: self.inputs.is_some().then(Vec::new),
            budget: Some(PREVIEW_BUDGET),
            ..Self::default()
        }
    }

    /// A context for tx's own working copies, which count as no copy or transfer of the user's.
    pub fn unaccounted(&self) -> Self {
        let budget = self.budget.map(|budget| if self.journal.is_empty() { budget } else { 0 });
        Self { task: self.task.clone(), budget, ..Self::default() }
    }

    /// Keeps what an unaccounted context has to tell the user.
    pub fn absorb(&mut self, other: Self) {
        other.notes.into_iter().for_each(|note| self.note(note));
        self.transfers.extend(other.transfers);
    }

    /// Does work whose writes keep nothing for undo, because the caller already has what they replace.
    pub fn unjournalled<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.with_journal_room(None, work)
    }

    /// Does work whose writes can all be taken back, whatever their size.
    pub fn fully_journalled<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.with_journal_room(Some(usize::MAX), work)
    }

    fn with_journal_room<T>(&mut self, room: Option<usize>, work: impl FnOnce(&mut Self) -> T) -> T {
        let usual = std::mem::replace(&mut self.journal_room, room);
        let result = work(self);
        self.journal_room = usual;
        result
    }

    pub(super) fn keep_inputs(&mut self, inputs: &[&Tensor]) {
        let Some(kept) = &mut self.inputs else { return };
        let small = inputs.iter().filter(|input| input.device() == Device::Cpu && input.storage.len() <= KEPT_BYTES);
        kept.extend(small.take(KEPT_INPUTS - kept.len()).map(|input| Arc::clone(&input.storage)));
    }

    /// Where plain numbers go when a function takes them for a tensor. They keep their values, since sizes are worked out so.
    pub fn device_for_numbers(&self) -> Device {
        if self.device == Device::Meta { Device::Cpu } else { self.device }
    }

    pub fn is_preview(&self) -> bool {
        self.budget.is_some()
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The number by which people know a storage. Only those that get shown use one up.
    pub fn label(&mut self, storage: &Storage) -> usize {
        if self.is_preview() {
            return storage.label.get().copied().unwrap_or(self.labels_given + 1);
        }
        *storage.label.get_or_init(|| {
            self.labels_given += 1;
            self.labels_given
        })
    }

    /// Takes work from a preview's budget, and says whether there was enough.
    pub fn spend(&mut self, bytes: usize) -> bool {
        let Some(budget) = &mut self.budget else { return true };
        let enough = bytes < *budget;
        *budget = budget.saturating_sub(bytes);
        enough
    }

    /// Whether a result of `bytes` on `device` gets data, or only a layout.
    pub fn will_compute(&mut self, device: Device, bytes: usize, inputs: &[&Tensor]) -> bool {
        if !self.is_preview() {
            return device != Device::Meta;
        }
        let cheap = |input: &&Tensor| input.has_data() && !matches!(input.device(), Device::Cuda(_));
        let read = |input: &&Tensor| if input.storage.is_encoded() { input.storage.len() } else { input.nbytes() };
        // After a write that was only planned, any value could be out of date.
        matches!(device, Device::Cpu | Device::Sim(_))
            && self.journal.is_empty()
            && inputs.iter().all(cheap)
            && self.spend(inputs.iter().map(read).fold(bytes, usize::saturating_add))
    }

    /// Fails in a preview that cannot afford to read the tensor's values.
    pub fn may_read(&mut self, tensor: &Tensor) -> Result<()> {
        // Values read one by one cost several times what a kernel's do.
        match tensor.device() == Device::Meta
            || self.will_compute(Device::Cpu, tensor.count().saturating_mul(32), &[tensor])
        {
            true => Ok(()),
            false => Err(Error::known_after_enter()),
        }
    }
}
