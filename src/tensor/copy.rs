//! Copies and casts into fresh memory.

use super::{Context, Record, StepKind, Tensor};
use crate::backend::{Kernel, Lane, MapOp};
use crate::dtype::{DType, Family};
use crate::error::Result;
use crate::layout::{Layout, ReshapeRule, row_major};
use crate::text;

impl Tensor {
    /// This tensor if it is contiguous, or else a copy that is.
    pub fn contiguous(&self) -> Result<Self> {
        self.packed(&mut Context::default(), &row_major(self.rank()))
    }

    /// This tensor if its axes lie in `order` without gaps, or else a copy where they do.
    pub(crate) fn packed(&self, context: &mut Context, order: &[usize]) -> Result<Self> {
        if self.is_dense_in(order) {
            return self.itself("contiguous", "already in that order, so nothing moves");
        }
        let layout = Layout::dense(self.shape(), order)?;
        let reason = self.restriding(&layout);
        let cause = (layout.is_contiguous() && !self.is_remapped()).then(|| self.cause_of_disorder()).flatten();
        self.copy_recorded(context, self.dtype, layout, Record { cause, ..Record::new(StepKind::Copy, "copy", reason) })
    }

    /// What a copy into `layout` does, in words.
    pub(crate) fn restriding(&self, layout: &Layout) -> String {
        let strides = text::list(layout.strides());
        match self.strided() {
            Ok(old) if old.strides() == layout.strides() => "a copy was asked for; the strides stay".to_owned(),
            Ok(old) => format!("strides {} become {strides}", text::list(old.strides())),
            Err(_) => format!("strides {strides} take the place of {}", self.address_map()),
        }
    }

    /// A copy with a dense `layout` of the same shape, converted to `dtype`.
    pub(crate) fn copy(&self, context: &mut Context, dtype: DType, layout: Layout, reason: &str) -> Result<Self> {
        self.copy_recorded(context, dtype, layout, Record::new(StepKind::Copy, "copy", reason.to_owned()))
    }

    fn copy_recorded(&self, context: &mut Context, dtype: DType, layout: Layout, record: Record) -> Result<Self> {
        let record = record.keeping_axes(self.rank());
        let result = Self::allocate(context, self.device(), dtype, layout, record, &[self])?.named_after(self);
        result.fill_from(context, self)?;
        Ok(result)
    }

    /// A copy with a dense `layout`, each of whose axes merges a run of this tensor's.
    pub(crate) fn merged_copy(&self, context: &mut Context, layout: Layout) -> Result<Self> {
        let result = self.unwritten(context, layout, Record::new(StepKind::Copy, "copy", "a working copy"))?;
        result.reshape_view(self.shape(), ReshapeRule::LastStride)?.fill_from(context, self)?;
        Ok(result)
    }

    /// A result to be made from this tensor. The caller initialises every element of its dense `layout`.
    pub(crate) fn unwritten(&self, context: &mut Context, layout: Layout, record: Record) -> Result<Self> {
        Ok(Self::allocate(context, self.device(), self.dtype, layout, record, &[self])?.named_after(self))
    }

    /// As [`Tensor::unwritten`], from several sources on one device.
    pub(crate) fn unwritten_from(
        context: &mut Context,
        sources: &[&Self],
        dtype: DType,
        layout: Layout,
        record: Record,
    ) -> Result<Self> {
        Self::allocate(context, super::placement::common_device(sources)?, dtype, layout, record, sources)
    }

    /// A copy in the same memory order, converted to `dtype`.
    pub(crate) fn duplicate(&self, context: &mut Context, dtype: DType) -> Result<Self> {
        self.copy(context, dtype, self.packed_layout()?, "a working copy")
    }

    /// This tensor if it has `dtype`, or else a converted copy.
    pub(crate) fn converted(&self, context: &mut Context, dtype: DType) -> Result<Self> {
        if self.dtype == dtype { Ok(self.clone()) } else { self.duplicate(context, dtype) }
    }

    /// This fresh result as one step from `sources`, whatever working steps made it.
    pub(crate) fn retold(self, record: Record, sources: &[&Self]) -> Result<Self> {
        let result = Self::bind_with(self.storage, self.dtype, self.layout, self.remap, record, sources)?;
        Ok(sources.first().into_iter().fold(result, |result, source| result.named_after(source)))
    }

    /// Writes every element from `source`, which has this shape and another storage.
    pub(super) fn fill_from(&self, context: &mut Context, source: &Self) -> Result<()> {
        if source.device() != self.device() {
            return self.receive(context, source, "copy");
        }
        // An integer must reach a narrow float in one rounding, so it stays an integer in the lane.
        let lane = Lane::of(source.dtype);
        let is_exact_copy = self.dtype == source.dtype;
        if source.dtype.family() == Family::Complex && (Family::Integer..=Family::Float).contains(&self.dtype.family())
        {
            context.note(format!("casting {} to {} discards the imaginary part", source.dtype, self.dtype));
        }
        self.run(context, if is_exact_copy { Kernel::Copy } else { Kernel::Map(MapOp::Cast, lane) }, &[source])
    }
}
