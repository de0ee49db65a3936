//! Builtins that make tensors, describe them, or move their elements without computing new ones.

pub mod axes;
pub mod casts;
pub mod construct;
pub mod dtypes;
pub mod flat_indices;
pub mod gathers;
pub mod identity;
pub mod joins;
pub mod memory;
pub mod padding;
pub mod pictures;
pub mod properties;
pub mod ranges;
pub mod repeats;
pub mod reshapes;
pub mod scatters;
pub mod shorthands;
pub mod splits;
pub mod strided;
pub mod triangles;
pub mod writes;

use itertools::Itertools;

use crate::backend::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::eval::call::Call;
use crate::eval::{Array, Rules, Value, convert};
use crate::tensor::{Record, Selection, StepKind, Tensor};
use crate::text;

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

    /// As [`Call::axis`], and 0 for that axis of a 0-d tensor.
    fn axis_allowing_0d(&mut self, parameter: &str, x: &Tensor) -> Result<usize> {
        let (value, rank) = (self.value(parameter), self.rules.nameable_axes(x.rank()));
        convert::axis(self.context, &value, x, rank)
    }

    /// As [`Call::axes`], leaving out that axis of a 0-d tensor.
    fn axes_allowing_0d(&mut self, parameter: &str, x: &Tensor) -> Result<Option<Vec<usize>>> {
        let Some(value) = self.given(parameter) else { return Ok(None) };
        let rank = self.rules.nameable_axes(x.rank());
        let mut axes = convert::axes(self.context, &value, x, rank)?;
        axes.retain(|&axis| axis < x.rank());
        Ok(Some(axes))
    }

    /// Axes of `x` by number or name, of which one may come twice.
    fn repeatable_axes(&mut self, given: &[Value], x: &Tensor) -> Result<Vec<usize>> {
        given.iter().map(|item| convert::axes(self.context, item, x, x.rank())).flatten_ok().collect()
    }

    /// Ints given one by one, as a sequence, or as a vector.
    fn integers(&mut self, parameter: &str) -> Result<Vec<isize>> {
        match &self.get::<Vec<Value>>(parameter)?[..] {
            [only] if let Some(vector) = only.as_array().filter(|x| x.rank() == 1) => {
                self.context.may_read(&vector)?;
                self.convert(&Value::list(vector.values(&self.context.task)?))
            }
            _ => self.get(parameter),
        }
    }

    /// As [`Call::integers`], none of them negative.
    fn sizes(&mut self, parameter: &str) -> Result<Vec<usize>> {
        let integers = Value::list(self.integers(parameter)?);
        self.convert::<Vec<_>>(&integers)
            .map_err(|error| error.about(format_args!("argument {parameter} of {}", self.name)))
    }

    /// A tensor as it is, or a literal as one on `device`.
    fn tensor_on(&mut self, parameter: &str, device: Device) -> Result<Tensor> {
        match self.get::<Value>(parameter)? {
            Value::Array(array) => Ok(array.get().tensor.clone()),
            literal => Ok(Array::from_data(self.context, &literal, self.rules, None, device)?.tensor),
        }
    }

    /// `x` and one of its axes or, if none is given, its elements as a vector.
    fn axis_or_flat(&mut self, parameter: &str) -> Result<(Tensor, usize)> {
        let x = self.x()?;
        if self.given(parameter).is_none() {
            return Ok((reshapes::flat(self, &x)?, 0));
        }
        let x = with_rank(x, self.rules.either(0, 1))?;
        self.axis(parameter, &x).map(|axis| (x, axis))
    }

    /// Returns a fresh result as one copy of the tensors among the arguments, whatever intermediate steps made it.
    fn returns_copy(&mut self, result: Tensor, reason: &str) -> Result<Value> {
        let given = ["x", "index", "mask", "condition", "src"].map(|parameter| self.given(parameter));
        let arrays = given.iter().flatten().filter_map(Value::as_array).collect_vec();
        let sources = arrays.iter().map(|array| &array.tensor).collect_vec();
        let keeps_axes = given[0].as_ref().and_then(Value::as_array).is_some_and(|x| x.rank() == result.rank());
        let record = Record::new(StepKind::Copy, self.name, reason.to_owned()).keeping_axes(if keeps_axes {
            result.rank()
        } else {
            0
        });
        self.returns(result.retold(record, &sources)?)
    }

    pub(super) fn returns_each(&self, tensors: Vec<Tensor>) -> Value {
        Value::tuple(tensors.into_iter().map(|tensor| self.rules.value(tensor)))
    }
}

/// Leading axes of length 1, until there are `rank`.
pub fn with_rank(x: Tensor, rank: usize) -> Result<Tensor> {
    (x.rank()..rank).try_fold(x, |x, _| x.unsqueeze(0))
}

/// Indices for tx's own use, `index(n)` being the `n`th.
pub fn index_vector(call: &mut Call, device: Device, length: usize, index: impl Fn(usize) -> usize) -> Result<Tensor> {
    let device = if device == Device::Meta { device } else { Device::Cpu };
    let element = |_: &mut _, n| Ok(Scalar::Int(index(n) as i128));
    Tensor::generate(&mut call.context.unaccounted(), device, DType::I64, &[length], element)
}

/// A copy in which the axes from `first` on each show the indices of one vector.
pub fn resampled(
    call: &mut Call,
    x: &Tensor,
    first: usize,
    vectors: &[Tensor],
    order: &[usize],
    reason: &str,
) -> Result<Tensor> {
    let column = |(n, vector): (usize, &Tensor)| {
        let index = (n + 1..vectors.len()).try_fold(vector.clone(), |index, _| index.unsqueeze(1))?;
        Result::<_>::Ok((first + n, index))
    };
    let picks: Vec<_> = vectors.iter().enumerate().map(column).try_collect()?;
    let result = Selection::new(call.context, x, &picks, first)?.gather(call.context, order)?;
    result.retold(Record::new(StepKind::Copy, call.name, reason.to_owned()).keeping_axes(x.rank()), &[x])
}

pub fn needs_rank(call: &Call, x: &Tensor, least: usize) -> Result<()> {
    if x.rank() < least {
        let (axes, shape) = (text::counted(least, "axis", "axes"), text::list(x.shape()));
        bail!("{} needs at least {axes}, and the shape is {shape}", call.name);
    }
    Ok(())
}
