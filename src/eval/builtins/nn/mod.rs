//! `torch.nn`: its functions, and the layers that call them.

pub mod activations;
pub mod attention;
pub mod containers;
pub mod convolution;
pub mod functions;
pub mod interpolation;
pub mod layer;
pub mod layers;
pub mod losses;
pub mod normalisation;
pub mod pooling;
mod resample;
#[cfg(test)]
mod tests;
pub mod weighted;
mod window;

use super::shaping::with_rank;
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::arithmetic::Math;
use crate::eval::call::Call;
use crate::eval::convert::FromValue;
use crate::eval::rules::MemoryFormat;
use crate::layout::row_major;
use crate::tensor::{Record, StepKind, Tensor};

/// An argument that gives one value for all of `count` axes, or one for each.
fn per_axis<T: FromValue + Clone>(call: &mut Call, parameter: &str, count: usize) -> Result<Option<Vec<T>>> {
    match call.get::<Option<Vec<T>>>(parameter)? {
        Some(values) if values.len() == 1 => Ok(Some(vec![values[0].clone(); count])),
        Some(values) if values.len() != count => bail!("{parameter} takes one number or {count}, not {}", values.len()),
        values => Ok(values),
    }
}

/// The input of a function over some spatial axes, which may come without its batch axis.
struct Images {
    given: Tensor,
    /// `[N, C, spatial…]`.
    batch: Tensor,
}

impl Images {
    fn new(call: &mut Call, spatial_rank: usize) -> Result<Self> {
        let given = call.tensor("x")?;
        if !(1..=2).contains(&given.rank().saturating_sub(spatial_rank)) {
            let axes = ["L", "H, W", "D, H, W"][spatial_rank - 1];
            bail!("{} takes [N, C, {axes}] or [C, {axes}], not {}", call.name, given.summary());
        }
        Ok(Self { batch: with_rank(given.clone(), spatial_rank + 2)?, given })
    }

    fn spatial_shape(&self) -> &[usize] {
        &self.batch.shape()[2..]
    }

    /// A result for the batch, with its axes in memory in `order`, and without the batch axis if the input had none.
    fn finish(&self, math: &mut Math, result: Tensor, order: &[usize]) -> Result<Tensor> {
        let result = dense_from(math, result, order, &self.batch)?;
        if self.given.rank() < self.batch.rank() { result.squeeze(&[0]) } else { Ok(result) }
    }
}

/// `result` in `order`, as the whole of a new storage, and with the axis names of `x`.
fn dense_from(math: &mut Math, result: Tensor, order: &[usize], x: &Tensor) -> Result<Tensor> {
    let is_whole = result.nbytes() == result.storage().len() && !result.shares_storage(x);
    let result = if is_whole { result } else { math.cast(&result, result.dtype())? };
    let result = math.in_memory_order(result, order)?;
    let reason = match result.layout().is_contiguous() {
        true => "new values need new memory",
        false => "new values, with the channels last as in an input",
    };
    let record = Record::new(StepKind::Compute, "compute", reason).keeping_axes(x.rank());
    result.clone().retold(record, &[x, &result])
}

/// Channels last if the strides of `x` suggest it, and else row-major.
fn suggested_order(x: &Tensor) -> Vec<usize> {
    MemoryFormat::suggested_by(x.layout()).order(x.rank()).unwrap_or_else(|_| row_major(x.rank()))
}

/// Whether a batch passes for channels last. PyTorch takes one spatial axis for a picture of one row.
fn is_channels_last(x: &Tensor) -> bool {
    let layout = x.layout();
    let as_picture = (x.rank() == 3).then(|| layout.insert_axis(2, 1, layout.stride_over(2)).ok()).flatten();
    MemoryFormat::suggested_by(as_picture.as_ref().unwrap_or(layout)) != MemoryFormat::RowMajor
}

/// Refuses a weight whose dtype is not the input's.
fn check_same_dtype<'a>(x: &Tensor, weights: impl IntoIterator<Item = &'a Tensor>) -> Result<()> {
    match weights.into_iter().find(|weight| weight.dtype() != x.dtype()) {
        Some(wrong) => Err(error!("the input is {}, and the weights are {}", x.dtype(), wrong.dtype())
            .with_fix("convert either with .to(…)")),
        None => Ok(()),
    }
}

impl Call<'_> {
    /// Returns what `compute` makes, counted as one kernel's result.
    fn returns_fused(&mut self, compute: impl FnOnce(&mut Math) -> Result<Tensor>) -> Result<Value> {
        self.math().fused(compute).and_then(|result| self.returns(result))
    }
}
