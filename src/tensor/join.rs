//! Several tensors copied into one.

use itertools::Itertools;

use super::placement::{Place, common_device};
use super::{Context, Record, StepKind, Tensor};
use crate::backend::{self, Device, Kernel};
use crate::dtype::DType;
use crate::error::{Error, Result, bail, error};
use crate::layout::{Layout, by_reordering};
use crate::text;

impl Tensor {
    /// Lays `parts` end to end along `axis`. The result's axes lie in memory in `order`.
    pub(crate) fn concatenate(
        context: &mut Context,
        parts: &[Self],
        axis: usize,
        dtype: DType,
        order: &[usize],
    ) -> Result<Self> {
        Self::concatenate_on(context, None, parts, axis, dtype, order)
    }

    /// As [`Tensor::concatenate`]. Given a `device` for the result, the parts may be anywhere.
    pub(crate) fn concatenate_on(
        context: &mut Context,
        device: Option<Device>,
        parts: &[Self],
        axis: usize,
        dtype: DType,
        order: &[usize],
    ) -> Result<Self> {
        let Some(first) = parts.first() else { bail!("there is nothing to join") };
        Self::check_joinable(parts, Some(axis))?;
        let inputs = parts.iter().collect_vec();
        let gather_them =
            |mixed: Error| mixed.with_fix("device= says where the result goes, and takes inputs from anywhere");
        let device = device.map_or_else(|| common_device(&inputs).map_err(gather_them), Ok)?;
        parts.iter().try_for_each(|part| part.check_movable(device))?;
        let place = Place { device, pinned: first.is_pinned() };
        let mut shape = first.shape().to_vec();
        shape[axis] = 0;
        let mut ends = Vec::with_capacity(parts.len());
        for part in parts {
            shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
            ends.push(shape[axis]);
        }
        let layout = Layout::dense(&shape, order)?;
        let reason = format!(
            "a view has one storage, so {} copied into a new one",
            text::counted(parts.len(), "input is", "inputs are")
        );
        let record = Record { seams: Some((axis, ends.clone())), ..Record::new(StepKind::Copy, "cat", reason) };
        let result = Self::allocate(context, place, dtype, layout, record.keeping_axes(shape.len()), &inputs)?;
        let window =
            |(part, end): (&Self, usize)| result.layout.slice(axis, end - part.shape()[axis], part.shape()[axis], 1);
        let windows: Vec<_> = parts.iter().zip(ends).map(window).try_collect()?;
        let is_alike = |part: &Self| part.device() == device && part.dtype == dtype && !part.is_remapped();
        if result.has_data() && !device.is_cuda() && parts.iter().all(is_alike) {
            let operands = parts.iter().map(Self::operand).collect_vec();
            backend::join(result.operand(), axis, &windows, &operands, &context.task)?;
            for (part, window) in parts.iter().zip(windows) {
                result.window(window)?.record_kernel(Kernel::Copy, &[part]);
            }
        } else {
            for (part, window) in parts.iter().zip(windows) {
                result.window(window)?.fill_from(context, part)?;
            }
        }
        Ok(result.named_after_any(context, &inputs))
    }

    /// Fails unless the shapes are equal, but for the `free` axis.
    pub(crate) fn check_joinable(parts: &[Self], free: Option<usize>) -> Result<()> {
        let Some(first) = parts.first() else { return Ok(()) };
        let misfit = |part: &Self| {
            let differs = |axis: &usize| Some(*axis) != free && part.shape()[*axis] != first.shape()[*axis];
            part.rank() != first.rank() || (0..first.rank()).any(|axis| differs(&axis))
        };
        match parts.iter().position(misfit) {
            Some(number) => Err(first.cannot_join(&parts[number], number, free)),
            None => Ok(()),
        }
    }

    fn cannot_join(&self, other: &Self, number: usize, free: Option<usize>) -> Error {
        let shapes = [self.shape(), other.shape()];
        let refusal = |why: &str| {
            error!("cannot join {} and {} (inputs 0 and {number}): {why}", text::list(shapes[0]), text::list(shapes[1]))
        };
        if self.rank() != other.rank() {
            let place = free.filter(|&axis| axis <= self.rank().min(other.rank())).unwrap_or(0);
            return refusal("a join does not broadcast, and their ranks differ")
                .with_fix(format!("[{}None] gives the shorter one an axis {place} of length 1", ":, ".repeat(place)));
        }
        let differing = (0..self.rank()).filter(|&axis| shapes[0][axis] != shapes[1][axis]).collect_vec();
        let axis = differing.iter().copied().find(|&axis| Some(axis) != free).unwrap_or_default();
        let (label, sizes) = (self.axis_label(axis), shapes.map(|shape| shape[axis]));
        let fix = by_reordering(shapes[0], shapes[1]).unwrap_or_else(|| match differing.len() {
            1 => format!("concatenate along axis {label}, where they differ"),
            _ if sizes.contains(&1) => format!("a join does not broadcast: stretch axis {label} first"),
            _ => format!("pad or crop axis {label} to one length"),
        });
        let rule = free.map(|free| format!("only axis {} may differ", self.axis_label(free)));
        refusal(rule.as_deref().unwrap_or("stacked shapes must be equal"))
            .with_aligned_shapes(&shapes, self.rank() - axis)
            .with_fix(fix)
    }
}
