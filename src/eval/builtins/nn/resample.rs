//! Resizing one axis, where each output reads a short run of inputs: interpolation and adaptive pooling.

use crate::backend::Binary::{Eq, Mul};
use crate::backend::{Device, ReduceOp};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::eval::arithmetic::{Math, term};
use crate::layout::row_major;
use crate::tensor::{Selection, Tensor};

/// Which inputs each output reads.
pub struct Taps<First> {
    pub outputs: usize,
    /// How many each reads.
    pub width: usize,
    /// An output's first input. Those past either end of the axis read the nearest end.
    pub first: First,
}

impl<First: Fn(usize) -> isize> Taps<First> {
    /// A table `[outputs, width]` of `entry(output, input)`, on the host unless `device` has no data.
    fn table(
        &self,
        math: &mut Math,
        device: Device,
        dtype: DType,
        entry: impl Fn(usize, isize) -> Scalar,
    ) -> Result<Tensor> {
        let (host, width) = (if device == Device::Meta { device } else { Device::Cpu }, self.width);
        let element = |_: &mut _, n: usize| Ok(entry(n / width, (self.first)(n / width) + (n % width) as isize));
        Tensor::generate(math.context, host, dtype, &[self.outputs, width], element)
    }

    /// A copy of `x` in which `axis` has become `[outputs, width]`. `last` bounds each output's inputs.
    pub fn gather(&self, math: &mut Math, x: &Tensor, axis: usize, last: impl Fn(usize) -> isize) -> Result<Tensor> {
        let index = self
            .table(math, x.device(), DType::I64, |output, input| Scalar::Int(input.min(last(output)).max(0) as i128))?;
        Selection::new(math.context, x, &[(axis, index)], axis)?.gather(math.context, &row_major(x.rank() + 1))
    }

    /// For each output, the sum of its inputs times `weight(output, input)`; the weights are scaled to sum to 1.
    pub fn weighted_mean(
        &self,
        math: &mut Math,
        x: &Tensor,
        axis: usize,
        weight: impl Fn(usize, isize) -> f64,
    ) -> Result<Tensor> {
        let inputs = self.gather(math, x, axis, |_| x.shape()[axis] as isize - 1)?;
        let weights = self.table(math, x.device(), x.dtype(), |output, input| Scalar::Float(weight(output, input)))?;
        let weights =
            (axis + 1..x.rank()).try_fold(weights.on_device(math.context, x.device())?, |it, _| it.unsqueeze(2))?;
        let total = math.reduce(ReduceOp::Sum, &weights, &[1])?;
        // An infinite input with no weight must not give NaN.
        let terms =
            math.evaluate(term(&weights).with(Eq, 0).choose(0, term(inputs).with(Mul, term(&weights) / total)))?;
        math.reduce(ReduceOp::Sum, &terms, &[axis + 1])?.squeeze(&[axis + 1])
    }
}
