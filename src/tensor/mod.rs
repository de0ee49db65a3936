//! A dtype and a layout over a shared storage, and what can be done with one on any device.
//!
//! Every operation first works out its result's layout and its [`Record`] from layouts alone, and
//! only then moves data. Nothing here knows PyTorch or NumPy: result dtypes and axis orders arrive
//! as arguments.

mod compared;
mod compute;
mod context;
mod copy;
mod create;
mod fold;
mod join;
mod journal;
mod mirror;
mod names;
mod nested;
mod placement;
mod provenance;
mod random;
mod read;
mod reshape;
mod search;
mod select;
mod step;
mod view;
mod write;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use compared::{Compared, ComparedEntry, ComparedModels, Severity};
pub(crate) use context::{Context, Exhibit, Mode, Transaction};
pub(crate) use fold::LoopMarks;
pub(crate) use journal::{Backups, Journal, UNDO_BUDGET};
pub(crate) use mirror::{Mirror, Side};
pub(crate) use nested::WarpRead;
pub(crate) use placement::{Transfer, common_device};
pub(crate) use random::{Stream, Streams};
pub(crate) use select::{MANY, Selection};
pub(crate) use step::{Record, Relation, Step, StepKind};

use crate::backend::{Device, Operand, Storage};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;
use crate::layout::nested::Remap;
use crate::text;
use names::Names;
use placement::Place;

/// A view of a shared storage. Cloning one is cheap and copies no data.
#[derive(Clone)]
pub struct Tensor {
    storage: Arc<Storage>,
    dtype: DType,
    layout: Layout,
    /// If set, the layout only numbers the elements, and this gives their addresses.
    remap: Option<Arc<Remap>>,
    names: Names,
    /// Why writes are refused, if they are.
    read_only: Option<&'static str>,
    step: Arc<Step>,
}

impl Tensor {
    /// A tensor that comes from outside, such as a file. `op` and `reason` start its history.
    pub(crate) fn from_storage(
        storage: Arc<Storage>,
        dtype: DType,
        layout: Layout,
        op: &str,
        reason: &str,
    ) -> Result<Self> {
        Self::bind(
            storage,
            dtype,
            layout,
            Record { bytes: Some(0), ..Record::new(StepKind::Source, op, reason.to_owned()) },
            &[],
        )
    }

    fn bind(storage: Arc<Storage>, dtype: DType, layout: Layout, record: Record, sources: &[&Self]) -> Result<Self> {
        Self::bind_with(storage, dtype, layout, None, record, sources)
    }

    /// A remap has been checked against the storage when it was made.
    fn bind_with(
        storage: Arc<Storage>,
        dtype: DType,
        layout: Layout,
        remap: Option<Arc<Remap>>,
        record: Record,
        sources: &[&Self],
    ) -> Result<Self> {
        layout
            .check_within(dtype.size(), remap.as_ref().map_or(storage.len(), |remap| remap.count() * dtype.size()))?;
        let sources = sources.iter().map(|source| Arc::clone(&source.step)).collect();
        let step = Step::new(record, sources, &storage, dtype, &layout, remap.clone());
        Ok(Self { storage, dtype, layout, remap, names: Names::default(), read_only: None, step })
    }

    /// A result that is about to be written whole. It has no data where the context only plans.
    fn allocate(
        context: &mut Context,
        place: impl Into<Place>,
        dtype: DType,
        layout: Layout,
        record: Record,
        sources: &[&Self],
    ) -> Result<Self> {
        let bytes = layout.count() * dtype.size();
        if record.kind != StepKind::Source {
            context.transaction.bytes_copied = context.transaction.bytes_copied.saturating_add(bytes);
        }
        context.keep_inputs(sources);
        let storage = place.into().storage(context, bytes, sources)?;
        Self::bind(Arc::new(storage), dtype, layout, record, sources)
    }

    /// For a kernel, which takes only a [plain](Tensor::plain) tensor.
    fn operand(&self) -> Operand<'_> {
        Operand { storage: &self.storage, dtype: self.dtype, layout: &self.layout }
    }

    /// Another layout over the same storage, for a kernel or a reader. It is no step in a history.
    pub(crate) fn window(&self, layout: Layout) -> Result<Self> {
        let size = self.dtype.size();
        layout.check_within(size, self.remap.as_ref().map_or(self.storage.len(), |remap| remap.count() * size))?;
        let (storage, remap, step) = (Arc::clone(&self.storage), self.remap.clone(), Arc::clone(&self.step));
        Ok(Self { storage, layout, remap, names: Names::default(), step, ..*self })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Where the elements lie in the storage.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// Where the storage lives.
    pub fn device(&self) -> Device {
        self.storage.device()
    }

    /// Whether both are views of one storage.
    pub fn shares_storage(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    pub(crate) fn rank(&self) -> usize {
        self.layout.rank()
    }

    pub(crate) fn count(&self) -> usize {
        self.layout.count()
    }

    /// Elements × item size, whatever the strides.
    pub(crate) fn nbytes(&self) -> usize {
        self.count() * self.dtype.size()
    }

    /// The bytes of the storage from the lowest that this view touches to just past the highest.
    pub(crate) fn span(&self) -> Range<isize> {
        let extent = if self.is_remapped() { self.address_map().bounds() } else { self.layout.extent() };
        let size = self.dtype.size() as isize;
        extent.start * size..extent.end * size
    }

    pub(crate) fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    pub(crate) fn has_data(&self) -> bool {
        self.storage.has_data()
    }

    pub(crate) fn step(&self) -> &Arc<Step> {
        &self.step
    }

    /// Whether some byte belongs to both; `None` if that is too costly to decide.
    pub(crate) fn overlaps(&self, other: &Self) -> Option<bool> {
        if !self.shares_storage(other) {
            return Some(false);
        }
        if self.is_remapped() || other.is_remapped() {
            return self.remapped_overlaps(other);
        }
        self.layout.overlaps(self.dtype.size(), &other.layout, other.dtype.size())
    }

    /// `f32 [2, 3]`.
    pub(crate) fn summary(&self) -> String {
        format!("{} {}", self.dtype.short_name(), text::list(self.shape()))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tensor");
        fields.field("dtype", &self.dtype).field("layout", &self.layout).field("device", &self.device()).finish()
    }
}
