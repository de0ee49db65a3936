//! Several tensors copied into one.

use itertools::Itertools;

use super::placement::{Place, common_device};
use super::{Context, Kind, Record, Tensor};
use crate::backend::{self, Device};
use crate::dtype::DType;
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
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
        let record = Record { seams: Some((axis, ends.clone())), ..Record::new(Kind::Copy, "cat", reason) };
        let result = Self::allocate(context, place, dtype, layout, record.keeping_axes(shape.len()), &inputs)?;
        let window =
            |(part, end): (&Self, usize)| result.layout.slice(axis, end - part.shape()[axis], part.shape()[axis], 1);
        let windows: Vec<_> = parts.iter().zip(ends).map(window).try_collect()?;
        let is_alike = |part: &Self| part.device() == device && part.dtype == dtype;
        if result.has_data() && !device.is_cuda() && parts.iter().all(is_alike) {
            let operands = parts.iter().map(Self::operand).collect_vec();
            backend::join(result.operand(), axis, &windows, &operands, &context.watch)?;
        } else {
            for (part, window) in parts.iter().zip(windows) {
                result.window(window)?.fill_from(context, part)?;
            }
        }
        Ok(result.named_after_any(&inputs))
    }

    /// Fails unless the shapes are equal, but for the `free` axis.
    pub(crate) fn check_joinable(parts: &[Self], free: Option<usize>) -> Result<()> {
        let Some(first) = parts.first() else { return Ok(()) };
        for (number, part) in parts.iter().enumerate() {
            let shapes =
                || format!("{} and {} (inputs 0 and {number})", text::list(first.shape()), text::list(part.shape()));
            if part.rank() != first.rank() {
                return Err(error!("cannot join {}: their ranks differ", shapes()).with_fix("x[None] adds an axis"));
            }
            let differing = (0..first.rank()).filter(|&axis| part.shape()[axis] != first.shape()[axis]).collect_vec();
            let Some(&axis) = differing.iter().find(|&&axis| Some(axis) != free) else { continue };
            let rule =
                free.map_or("stacked shapes must be equal".to_owned(), |free| format!("only axis {free} may differ"));
            let refusal = error!("cannot join {}: {rule}", shapes())
                .with_aligned_shapes(&[first.shape(), part.shape()], first.rank() - axis);
            return Err(if differing.len() == 1 {
                refusal.with_fix(format!("concatenate along axis {axis}"))
            } else {
                refusal
            });
        }
        Ok(())
    }
}
