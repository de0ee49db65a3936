//! Arithmetic into fresh results: broadcasting, placement and provenance, once for every kernel.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;

use super::placement::common_device;
use super::{Context, Record, StepKind, Tensor};
use crate::backend::{Kernel, Lane, MapOp, PerInput, ReduceOp};
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::layout::{Layout, PerAxis, broadcast_shapes};
use crate::text;

const NEW_VALUES: &str = "new values need new memory";

impl Tensor {
    /// Applies `op` to inputs that broadcast together. The result's axes lie in memory in `order`.
    pub(crate) fn map(
        context: &mut Context,
        op: MapOp,
        lane: Lane,
        dtype: DType,
        inputs: &[&Self],
        order: &[usize],
    ) -> Result<Self> {
        let device = common_device(inputs)?;
        let shape = broadcast_shapes(&inputs.iter().map(|input| input.shape()).collect::<PerInput<_>>())?;
        let layout = Layout::dense(&shape, order)?;
        let reason = if layout.is_contiguous() { NEW_VALUES } else { "new values, in the memory order of the inputs" };
        let origins = (0..shape.len()).map(|axis| (axis + inputs[0].rank()).checked_sub(shape.len()));
        let record = Record::new(StepKind::Compute, "map", reason).with_origins(origins);
        let result = Self::allocate(context, device, dtype, layout, record, inputs)?.named_after_any(context, inputs);
        if inputs.iter().all(|input| input.shape() == shape && input.device() == device) && result.has_data() {
            result.run(context, Kernel::Map(op, lane), inputs)?;
        } else if result.has_data() {
            let mut stretched = PerInput::new();
            for input in inputs {
                stretched.push(match input.device() == device {
                    true => input.stretched(&shape)?,
                    false => Cow::Owned(input.on_device(context, device)?.stretched(&shape)?.into_owned()),
                });
            }
            result.run(context, Kernel::Map(op, lane), &stretched.iter().map(Cow::as_ref).collect::<PerInput<_>>())?;
        }
        Ok(result)
    }

    /// Folds `axes` down to length 1. The result's axes lie in memory in `order`.
    pub(crate) fn reduce(
        &self,
        context: &mut Context,
        op: ReduceOp,
        lane: Lane,
        dtype: DType,
        axes: &[usize],
        order: &[usize],
    ) -> Result<Self> {
        let needs_an_element = matches!(op, ReduceOp::Min | ReduceOp::Max | ReduceOp::ArgMin | ReduceOp::ArgMax);
        if let Some(&axis) = axes.iter().find(|&&axis| needs_an_element && self.shape()[axis] == 0) {
            bail!("axis {} has length 0, so it has no least or greatest element", self.axis_label(axis));
        }
        let (folded, kept): (PerAxis<_>, PerAxis<_>) = (0..self.rank()).partition(|axis| axes.contains(axis));
        let shape: PerAxis<_> =
            (0..self.rank()).map(|axis| if axes.contains(&axis) { 1 } else { self.shape()[axis] }).collect();
        let record = Record::new(StepKind::Compute, "reduce", NEW_VALUES).keeping_axes(self.rank());
        let result = Self::allocate(context, self.device(), dtype, Layout::dense(&shape, order)?, record, &[self])?;
        let input = self.window(self.layout.permute(&[&kept[..], &folded].concat()))?;
        result.window(result.layout.permute(&kept))?.run(context, Kernel::Reduce(op, lane), &[&input])?;
        Ok(result.named_after(self))
    }

    /// A running sum or product along `axis`.
    pub(crate) fn scan(
        &self,
        context: &mut Context,
        op: ReduceOp,
        lane: Lane,
        dtype: DType,
        axis: usize,
        order: &[usize],
    ) -> Result<Self> {
        let record = Record::new(StepKind::Compute, "scan", NEW_VALUES).keeping_axes(self.rank());
        let result =
            Self::allocate(context, self.device(), dtype, Layout::dense(self.shape(), order)?, record, &[self])?;
        result.run_along(context, Kernel::Scan(op, lane), self, axis)
    }

    /// Softmax along `axis` of real floats, or its logarithm. The result is contiguous.
    pub(crate) fn softmax(&self, context: &mut Context, axis: usize, as_logarithm: bool) -> Result<Self> {
        let record = Record::new(StepKind::Compute, "softmax", NEW_VALUES).keeping_axes(self.rank());
        let result =
            Self::allocate(context, self.device(), self.dtype, Layout::contiguous(self.shape())?, record, &[self])?;
        result.run_along(context, Kernel::Softmax { as_logarithm }, self, axis)
    }

    /// Fills this result by a kernel that works along the last axis.
    fn run_along(self, context: &mut Context, kernel: Kernel, input: &Self, axis: usize) -> Result<Self> {
        let axis_last = (0..self.rank()).filter(|&other| other != axis).chain([axis]).collect_vec();
        let rows = input.window(input.layout.permute(&axis_last))?;
        self.window(self.layout.permute(&axis_last))?.run(context, kernel, &[&rows])?;
        Ok(self.named_after(input))
    }

    /// The product of two stacks of matrices of one dtype, each of rank 2 or more. `batch_order`
    /// is the memory order of the leading axes, which broadcast.
    pub(crate) fn matmul(&self, context: &mut Context, other: &Self, batch_order: &[usize]) -> Result<Self> {
        let device = common_device(&[self, other])?;
        let (batch_a, &[rows, inner]) = self.split_matrix()?;
        let (batch_b, &[other_inner, columns]) = other.split_matrix()?;
        if inner != other_inner {
            bail!("rows of {inner} cannot be multiplied with columns of {other_inner}");
        }
        let batch = broadcast_shapes(&[batch_a, batch_b])?;
        let with_matrix = |rows, columns| batch.iter().copied().chain([rows, columns]).collect::<PerAxis<_>>();
        let order: PerAxis<_> = batch_order.iter().copied().chain(batch.len()..batch.len() + 2).collect();
        let layout = Layout::dense(&with_matrix(rows, columns), &order)?;
        let kept = (0..=batch.len()).map(|axis| (axis + batch_a.len()).checked_sub(batch.len()));
        let origins = kept.chain([None]);
        context.spend(layout.count().saturating_mul(inner) / 8);
        let result = Self::allocate(
            context,
            device,
            self.dtype,
            layout,
            Record::new(StepKind::Compute, "matmul", NEW_VALUES).with_origins(origins),
            &[self, other],
        )?
        .named_after(self);
        let (a, b) = (self.stretched(&with_matrix(rows, inner))?, other.stretched(&with_matrix(inner, columns))?);
        result.run(context, Kernel::Matmul(Lane::of(self.dtype)), &[&a, &b])?;
        Ok(result)
    }

    fn stretched(&self, shape: &[usize]) -> Result<Cow<'_, Self>> {
        Ok(if self.shape() == shape {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(self.window(self.layout.broadcast_to(shape)?)?)
        })
    }

    fn split_matrix(&self) -> Result<(&[usize], &[usize; 2])> {
        self.shape().split_last_chunk().ok_or_else(|| error!("shape {} is no matrix", text::list(self.shape())))
    }

    /// Marks values that were worked out on the host as coming from `sources`.
    pub(crate) fn computed_from(self, sources: &[&Self]) -> Result<Self> {
        let record = Record::new(StepKind::Compute, "compute", NEW_VALUES);
        Self::bind_with(Arc::clone(&self.storage), self.dtype, self.layout, self.remap, record, sources)
    }
}
