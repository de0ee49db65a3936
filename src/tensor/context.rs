//! What operations share beyond their arguments: a mode, the workspace's lasting state, and the
//! transaction of the statement that is running.

use std::sync::Arc;

use super::placement::Transfer;
use super::{Compared, ComparedModels, Journal, Step, Streams, Tensor, WarpRead};
use crate::backend::{self, Device, Stamps, Storage, TaskHandle, Wait};
use crate::error::{Error, Result};

/// What a preview may do: a few milliseconds of work.
const PREVIEW_BUDGET: Budget = Budget { bytes: 2 << 20, steps: 4000 };

/// How many inputs are kept for a walk through a statement's steps, and the most bytes of each.
const KEPT_INPUTS: usize = 256;
const KEPT_BYTES: usize = 256 << 10;

/// How much the interpreter may allocate between two checks of the memory left, and about the most that a step keeps.
const UNCHECKED_BYTES: usize = 16 << 20;
const BYTES_PER_STEP: usize = 256;

/// A loop could make a different note on every turn.
const MAX_NOTES: usize = 100;

#[derive(Default)]
pub struct Context {
    pub task: TaskHandle,
    pub mode: Mode,
    pub state: State,
    pub transaction: Transaction,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Run,
    /// Causes no effects, and computes only what its budget covers.
    Preview(Budget),
    /// Runs code again for its result alone: builtins that act outside tx do nothing.
    Grade,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Budget {
    /// Read and written by kernels.
    bytes: usize,
    /// Of the interpreter.
    steps: usize,
}

/// What lasts from one statement to the next.
#[derive(Default)]
pub struct State {
    /// Where new tensors go unless they say otherwise.
    pub device: Device,
    pub rng: Streams,
    pub transfers: Vec<Transfer>,
    /// The files that were loaded, to notice when they change.
    pub files: Stamps,
    /// Whether a screen shows each statement's steps, and so wants exhibits.
    pub has_screen: bool,
    labels_given: usize,
    /// About how much the interpreter has allocated since the memory left was last checked.
    unchecked_bytes: usize,
}

/// What one statement has done so far.
pub struct Transaction {
    /// Its steps have at least this id.
    pub mark: u64,
    pub journal: Journal,
    /// All bytes written to fresh results, sources aside.
    pub bytes_copied: usize,
    /// Remarks for the user.
    pub notes: Vec<String>,
    pub exhibits: Vec<Exhibit>,
    pub(super) wait: Wait,
}

/// Something that a statement gives a screen to show, even if it then fails.
pub enum Exhibit {
    /// A small input, kept alive so that the step which read it can be shown with its values.
    Input(#[expect(dead_code, reason = "only kept alive")] Arc<Storage>),
    /// What was given to `diff` or `assert_close`.
    Compared(Box<Compared>),
    Models(Box<ComparedModels>),
    /// What was given to `access`.
    Read(Box<WarpRead>),
}

impl Default for Transaction {
    fn default() -> Self {
        Self {
            mark: Step::mark(),
            journal: Journal::default(),
            bytes_copied: 0,
            notes: Vec::new(),
            exhibits: Vec::new(),
            wait: Wait::UntilDone,
        }
    }
}

impl Transaction {
    /// Counts steps, copies and writes from here on, for the last statement of a preview.
    pub fn count_afresh(&mut self) {
        (self.mark, self.bytes_copied, self.journal.bytes_written) = (Step::mark(), 0, 0);
        self.journal.writes.clear();
    }
}

impl Context {
    /// A throwaway copy, for a preview.
    pub fn preview(&self) -> Self {
        let State { rng, transfers, .. } = &self.state;
        let state = State { rng: rng.clone(), transfers: transfers.clone(), files: Stamps::default(), ..self.state };
        Self { task: self.task.offline(), mode: Mode::Preview(PREVIEW_BUDGET), state, ..Self::default() }
    }

    /// A context for tx's own working copies, which count as no copy or transfer of the user's.
    pub fn unaccounted(&self) -> Self {
        let mut context = Self { task: self.task.clone(), mode: self.mode, ..Self::default() };
        if self.transaction.journal.has_planned_writes() {
            context.spend(usize::MAX);
        }
        context
    }

    /// Keeps what an unaccounted context has to tell the user.
    pub fn absorb(&mut self, other: Self) {
        other.transaction.notes.into_iter().for_each(|note| self.note(note));
        self.state.transfers.extend(other.state.transfers);
    }

    pub fn default_device(&self) -> Device {
        self.state.device
    }

    /// Where plain numbers go when a function takes them for a tensor. They keep their values, since sizes are worked out so.
    pub fn device_for_numbers(&self) -> Device {
        if self.state.device == Device::Meta { Device::Cpu } else { self.state.device }
    }

    pub fn is_preview(&self) -> bool {
        matches!(self.mode, Mode::Preview(_))
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let (note, notes) = (note.into(), &mut self.transaction.notes);
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.transaction.notes)
    }

    /// Hands something to the screen, if there is one. Only a statement's latest exhibits are kept.
    pub fn exhibit(&mut self, exhibit: Exhibit) {
        let exhibits = &mut self.transaction.exhibits;
        if exhibits.len() == 2 * KEPT_INPUTS {
            exhibits.drain(..KEPT_INPUTS);
        }
        exhibits.extend(self.state.has_screen.then_some(exhibit));
    }

    pub(super) fn keep_inputs(&mut self, inputs: &[&Tensor]) {
        for input in inputs {
            if self.state.has_screen && !input.device().is_cuda() && input.storage.len() <= KEPT_BYTES {
                self.exhibit(Exhibit::Input(Arc::clone(&input.storage)));
            }
        }
    }

    /// The number by which people know a storage. Only those that get shown use one up.
    pub fn label(&mut self, storage: &Storage) -> usize {
        if self.is_preview() {
            return storage.label.get().copied().unwrap_or(self.state.labels_given + 1);
        }
        *storage.label.get_or_init(|| {
            self.state.labels_given += 1;
            self.state.labels_given
        })
    }

    /// Counts steps of the interpreter. Fails once the user has interrupted, or a preview has had enough.
    pub fn tick(&mut self, steps: usize) -> Result<()> {
        if let Mode::Preview(budget) = &mut self.mode {
            budget.steps = budget.steps.checked_sub(steps).ok_or_else(Error::known_after_enter)?;
        }
        self.task.check().and_then(|()| self.reserve(steps * BYTES_PER_STEP))
    }

    /// Fails unless the machine can hold `bytes` more of the interpreter's values. Small amounts are checked once they add up.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.state.unchecked_bytes = self.state.unchecked_bytes.saturating_add(bytes);
        if self.state.unchecked_bytes < UNCHECKED_BYTES {
            return Ok(());
        }
        self.state.unchecked_bytes = 0;
        backend::check_room(bytes)
    }

    /// Takes bytes from a preview's budget, and says whether there were enough.
    pub fn spend(&mut self, bytes: usize) -> bool {
        let Mode::Preview(budget) = &mut self.mode else { return true };
        let enough = bytes < budget.bytes;
        budget.bytes = budget.bytes.saturating_sub(bytes);
        enough
    }

    /// Whether a result of `bytes` on `device` gets data, or only a layout.
    pub fn will_compute(&mut self, device: Device, bytes: usize, inputs: &[&Tensor]) -> bool {
        if !self.is_preview() {
            return device != Device::Meta;
        }
        let cheap = |input: &&Tensor| input.has_data() && !input.device().is_cuda() && !input.storage.is_remote();
        // Quantised values can be decoded anywhere, but compressed ones only from the start.
        let is_sequential = |storage: &Storage| storage.is_encoded() && storage.packing().is_none();
        let read = |input: &&Tensor| if is_sequential(&input.storage) { input.storage.len() } else { input.nbytes() };
        // After a write that was only planned, any value could be out of date.
        matches!(device, Device::Cpu | Device::Sim(_))
            && !self.transaction.journal.has_planned_writes()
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
