//! Builtins that make tensors, describe them, or move their elements without computing new ones.

pub mod axes;
pub mod casts;
pub mod construct;
pub mod memory;
pub mod properties;
pub mod ranges;
pub mod reshapes;
pub mod splits;
pub mod strided;

use crate::error::Result;
use crate::eval::call::Call;
use crate::eval::{Array, Rules, Value, convert};
use crate::tensor::Tensor;

impl Call<'_> {
    fn is_numpy(&self) -> bool {
        self.rules == Rules::NumPy
    }

    /// The tensor of a property, or of the function that has the property's name.
    fn subject(&mut self) -> Result<Tensor> {
        if self.given("self").is_some() { self.get("self") } else { self.x() }
    }

    /// The tensor `x` under this call's rules, for a write.
    fn target(&mut self) -> Result<Array> {
        Ok(self.rules.array(self.x()?))
    }

    /// How many axes can be named: PyTorch lets a 0-d tensor have an axis 0 or -1.
    fn nameable_rank(&self, x: &Tensor) -> usize {
        x.rank().max(self.rules.either(1, 0))
    }

    /// As [`Call::axis`], and 0 for that axis of a 0-d tensor.
    fn lenient_axis(&mut self, parameter: &str, x: &Tensor, default: isize) -> Result<usize> {
        let (value, rank) = (self.given(parameter).unwrap_or(default.into()), self.nameable_rank(x));
        convert::axis(self.context, &value, x, rank)
    }

    /// As [`Call::axes`], leaving out that axis of a 0-d tensor.
    fn lenient_axes(&mut self, parameter: &str, x: &Tensor) -> Result<Option<Vec<usize>>> {
        let Some(value) = self.given(parameter) else { return Ok(None) };
        let rank = self.nameable_rank(x);
        let mut axes = convert::axes(self.context, &value, x, rank)?;
        axes.retain(|&axis| axis < x.rank());
        Ok(Some(axes))
    }

    /// Ints given one by one, as a sequence, or as a vector.
    fn integers(&mut self, parameter: &str) -> Result<Vec<isize>> {
        match &self.get::<Vec<Value>>(parameter)?[..] {
            [Value::Array(vector)] if vector.rank() == 1 => {
                self.context.may_read(vector)?;
                self.convert(&Value::list(vector.values(&self.context.watch)?))
            }
            _ => self.get(parameter),
        }
    }

    /// Several results of one call, each a single step since `mark`.
    fn returns_each(&self, mark: u64, tensors: impl IntoIterator<Item = Tensor>) -> Vec<Value> {
        tensors.into_iter().map(|tensor| self.rules.value(tensor.as_one_step(mark, self.name))).collect()
    }
}

/// Leading axes of length 1, until there are `rank`.
fn with_rank(x: Tensor, rank: usize) -> Result<Tensor> {
    (x.rank()..rank).try_fold(x, |x, _| x.unsqueeze(0))
}

fn needs_rank(call: &Call, x: &Tensor, least: usize) -> Result<()> {
    if x.rank() < least {
        let (axes, shape) = (crate::text::counted(least, "axis", "axes"), crate::text::list(x.shape()));
        crate::error::bail!("{} needs at least {axes}, and the shape is {shape}", call.name);
    }
    Ok(())
}
