//! How a tensor came to be. A step holds layouts, ids and reasons, and keeps no storage alive.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use compact_str::CompactString;
use foldhash::fast::RandomState;
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::Tensor;
use crate::backend::{Device, Storage};
use crate::dtype::DType;
use crate::layout::nested::Remap;
use crate::layout::{Layout, PerAxis, Provenance};

/// Ordered by how much a step does, so that the greatest of several describes them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepKind {
    View,
    Source,
    Copy,
    Transfer,
    Compute,
}

impl StepKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::View => "view",
            Self::Source => "source",
            Self::Copy => "copy",
            Self::Transfer => "transfer",
            Self::Compute => "compute",
        }
    }
}

/// What a view is to its input, as Python objects. Of several steps, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// The library hands back the input itself.
    Itself,
    /// A new object, whose base is the input's.
    View,
    /// A new object over the same memory, with no base.
    Detached,
}

/// What an operation says about itself, at the place where it decides to view or copy.
#[derive(Clone, Debug)]
pub struct Record {
    pub kind: StepKind,
    pub relation: Relation,
    pub op: CompactString,
    pub reason: Cow<'static, str>,
    /// The bytes written, where they are not those of the whole result.
    pub bytes: Option<usize>,
    /// For a reshape that had to copy, the first two input axes that could not merge.
    pub axes: Option<[usize; 2]>,
    /// The earlier step that made a copy necessary.
    pub cause: Option<String>,
    pub fix: Option<String>,
    /// For each axis of the result, the axis of the first source that it continues.
    pub origins: PerAxis<Option<usize>>,
    /// For a join, its axis and where along it each input ends.
    pub seams: Option<(usize, Vec<usize>)>,
}

impl Record {
    pub fn new(kind: StepKind, op: &str, reason: impl Into<Cow<'static, str>>) -> Self {
        let bytes = (kind == StepKind::View).then_some(0);
        let (op, reason) = (op.into(), reason.into());
        let (relation, origins) = (Relation::View, PerAxis::new());
        Self { kind, relation, op, reason, bytes, axes: None, cause: None, fix: None, origins, seams: None }
    }

    pub fn with_origins(self, origins: impl IntoIterator<Item = Option<usize>>) -> Self {
        Self { origins: origins.into_iter().collect(), ..self }
    }

    pub fn keeping_axes(self, rank: usize) -> Self {
        self.with_origins((0..rank).map(Some))
    }
}

pub type Sources = SmallVec<[Arc<Step>; 2]>;

pub struct Step {
    /// Greater than those of all its sources.
    pub id: u64,
    pub record: Record,
    pub sources: Sources,
    pub dtype: DType,
    pub layout: Layout,
    pub remap: Option<Arc<Remap>>,
    pub device: Device,
    pub storage_id: u64,
    storage: Weak<Storage>,
    pub provenance: Arc<Provenance>,
    /// The length of the longest chain of steps that leads here, since a loop's were last folded.
    pub(super) unfolded: usize,
    /// The first variable that held the result.
    pub name: OnceLock<String>,
    /// The text that asked for it, such as `.transpose(1, 2)`.
    pub code: OnceLock<String>,
}

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

impl Step {
    pub(super) fn new(
        record: Record,
        sources: Sources,
        storage: &Arc<Storage>,
        dtype: DType,
        layout: &Layout,
        remap: Option<Arc<Remap>>,
    ) -> Arc<Self> {
        let (id, device, storage_id) = (NEXT_ID.fetch_add(1, Relaxed), storage.device(), storage.id());
        let (name, code) = Default::default();
        let unfolded = sources.iter().map(|source| source.unfolded + 1).max().unwrap_or(0);
        let (layout, provenance, storage) = (layout.clone(), Arc::clone(&storage.provenance), Arc::downgrade(storage));
        Arc::new(Self {
            id,
            record,
            sources,
            dtype,
            layout,
            remap,
            device,
            storage_id,
            storage,
            provenance,
            unfolded,
            name,
            code,
        })
    }

    /// The same result, with another account of how it came to be.
    pub(super) fn retold(&self, record: Record, sources: Sources) -> Self {
        let Self { id, dtype, device, storage_id, .. } = *self;
        let (layout, remap, name) = (self.layout.clone(), self.remap.clone(), self.name.clone());
        let (storage, provenance) = (Weak::clone(&self.storage), Arc::clone(&self.provenance));
        let (unfolded, code) = Default::default();
        Self {
            id,
            record,
            sources,
            dtype,
            layout,
            remap,
            device,
            storage_id,
            storage,
            provenance,
            unfolded,
            name,
            code,
        }
    }

    /// Every step made from now on has at least this id.
    pub fn mark() -> u64 {
        NEXT_ID.load(Relaxed)
    }

    /// What a chain of views makes of its first input.
    pub fn relation_of<'a>(steps: impl IntoIterator<Item = &'a Arc<Self>>) -> Relation {
        steps.into_iter().map(|step| step.record.relation).max().unwrap_or(Relation::Itself)
    }

    pub fn bytes(&self) -> usize {
        self.record.bytes.unwrap_or(self.layout.count() * self.dtype.size())
    }

    /// The bytes of its sources that the step needs. A copy needs no more elements than it writes.
    pub fn bytes_read(&self) -> usize {
        let distinct = self.sources.iter().map(|source| source.layout.unrepeated_count() * source.dtype.size());
        let widest = self.sources.first().map_or(0, |source| source.dtype.size()).max(self.dtype.size());
        distinct.fold(0, usize::saturating_add).min(match self.record.kind {
            StepKind::View | StepKind::Source => 0,
            StepKind::Copy | StepKind::Transfer => self.layout.count().saturating_mul(widest),
            StepKind::Compute => usize::MAX,
        })
    }

    /// The step as the user wrote it, or else its operation's name.
    pub fn title(&self) -> &str {
        self.code.get().map_or(&self.record.op, String::as_str)
    }

    /// This step and those that it is a view of, back to the one that made the storage.
    pub fn lineage(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |step| step.sources.first().filter(|it| it.storage_id == step.storage_id))
    }

    /// This step and all that led to it, oldest first.
    pub fn history(self: &Arc<Self>) -> Vec<Arc<Self>> {
        self.history_since(0)
    }

    /// The part of the history from `mark` on.
    pub fn history_since(self: &Arc<Self>, mark: u64) -> Vec<Arc<Self>> {
        let (mut seen, mut steps) = (foldhash::HashSet::default(), Vec::new());
        let mut pending: SmallVec<[_; 4]> = smallvec![self];
        while let Some(step) = pending.pop() {
            if step.id >= mark && seen.insert(step.id) {
                steps.push(Arc::clone(step));
                pending.extend(&step.sources);
            }
        }
        steps.sort_by_key(|step| step.id);
        steps
    }

    /// Whether this is a number that an operation begun at `mark` made a tensor of.
    fn is_constant_since(&self, mark: u64) -> bool {
        self.id >= mark && self.record.kind == StepKind::Source && self.sources.is_empty()
    }

    /// The axis that `axis` continues, in the last step before `mark`.
    fn origin_before(&self, mark: u64, mut axis: usize) -> Option<usize> {
        let mut step = self;
        while step.id >= mark {
            axis = (*step.record.origins.get(axis)?)?;
            step = step.sources.first()?;
        }
        Some(axis)
    }
}

impl Drop for Step {
    /// A long history would overflow the stack if each step dropped the next.
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.sources);
        while let Some(source) = pending.pop() {
            if let Some(mut last_holder) = Arc::into_inner(source) {
                pending.extend(last_holder.sources.drain(..));
            }
        }
    }
}

impl Tensor {
    /// This empty result, made by the same step, with strides of 0.
    pub(crate) fn with_zero_strides(mut self) -> Self {
        let zeroed = Layout::scalar().broadcast_to(self.shape()).ok().filter(|zeroed| *zeroed != self.layout);
        if let Some(layout) = zeroed {
            self.step = Step::new(
                self.step.record.clone(),
                self.step.sources.clone(),
                &self.storage,
                self.dtype,
                &layout,
                self.remap.clone(),
            );
            self.layout = layout;
        }
        self
    }

    /// A step's result again, to be looked at. It has no data if its storage has been freed.
    pub(crate) fn at(step: &Arc<Step>) -> Self {
        let (dtype, layout, remap) = (step.dtype, step.layout.clone(), step.remap.clone());
        let freed =
            || Arc::new(Storage::absent(step.device, step.address_map().bounds().end.max(0) as usize * dtype.size()));
        let storage = step.storage.upgrade().unwrap_or_else(freed);
        Self { storage, dtype, layout, remap, names: Default::default(), read_only: None, step: Arc::clone(step) }
    }

    /// Folds the steps made since `mark` into one named `op`: the user asked for one operation,
    /// however many it took.
    pub(crate) fn fold_steps(&mut self, mark: u64, op: &str) {
        // Most operations take one step, which nothing else has seen.
        if let Some(step) = Arc::get_mut(&mut self.step).filter(|step| step.id >= mark && step.layout == self.layout)
            && let [first, rest @ ..] = &step.sources[..]
            && first.id < mark
            && let Some(kept) = match rest {
                [] => Some(1),
                [second] if second.id < mark => Some(if second.id == first.id { 1 } else { 2 }),
                [second] if second.is_constant_since(mark) && step.record.kind == StepKind::Compute => Some(1),
                _ => None,
            }
        {
            step.sources.truncate(kept);
            step.record.op = op.into();
            step.record.origins.resize(self.layout.rank(), None);
            step.code.take();
            return;
        }
        let inner = self.step.history_since(mark);
        let Some(telling) = inner.iter().max_by_key(|step| step.record.kind) else { return };
        let older = inner.iter().flat_map(|step| &step.sources).filter(|source| source.id < mark);
        let sources: Sources =
            older.unique_by_with_hasher(|source| source.id, RandomState::default()).cloned().collect();
        let last_write = inner.iter().rfind(|step| step.record.kind != StepKind::View);
        let mut record = Record {
            op: op.into(),
            relation: Step::relation_of(&inner),
            bytes: Some(last_write.map_or(0, |step| step.bytes())),
            origins: (0..self.rank()).map(|axis| self.step.origin_before(mark, axis)).collect(),
            seams: self.step.record.seams.clone(),
            ..telling.record.clone()
        };
        if sources.is_empty() && record.kind != StepKind::Source {
            record = Record { bytes: record.bytes, ..Record::new(StepKind::Source, op, super::create::NEW_STORAGE) };
        }
        self.step = Step::new(record, sources, &self.storage, self.dtype, &self.layout, self.remap.clone());
    }
}
