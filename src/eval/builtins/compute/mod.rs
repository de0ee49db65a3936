//! The builtins that compute new values, and the arguments that they have in common.

pub mod binary;
pub mod choice;
pub mod closeness;
pub mod counting;
pub mod einops;
pub mod in_place;
pub mod norms;
mod pattern;
pub mod products;
pub mod random;
pub mod reductions;
pub mod sorting;
pub mod statistics;
#[cfg(test)]
mod tests;
pub mod unary;

use crate::error::{Result, bail, error};
use crate::eval::arithmetic::{Formula, Operand};
use crate::eval::call::Call;
use crate::eval::{Rules, Value, convert};
use crate::layout::row_major;
use crate::tensor::Tensor;

impl Call<'_> {
    /// A tensor argument. NumPy makes an array of a number or a list, and PyTorch does not.
    pub(super) fn tensor(&mut self, parameter: &str) -> Result<Tensor> {
        match self.given(parameter) {
            Some(value) if !self.rules.takes_array_likes() && value.as_array().is_none() => {
                Err(error!("PyTorch's {} needs a tensor, not {}", self.name, value.type_name())
                    .with_fix("wrap it in torch.tensor(…); the math module works on plain numbers"))
            }
            _ => self.get(parameter),
        }
    }

    /// A tensor argument that PyTorch does not convert to floats by itself.
    pub(super) fn floats(&mut self, parameter: &str) -> Result<Tensor> {
        let x = self.tensor(parameter)?;
        self.rules.check_floats(self.name, x.dtype())?;
        Ok(x)
    }

    pub(super) fn optional_tensor(&mut self, parameter: &str) -> Result<Option<Tensor>> {
        self.given(parameter).map(|_| self.tensor(parameter)).transpose()
    }

    /// The operands of arithmetic, each a tensor or a number.
    pub(super) fn operands<const N: usize>(&mut self, parameters: [&str; N]) -> Result<[Operand; N]> {
        let values = parameters.map(|parameter| self.given(parameter).unwrap_or(Value::None));
        self.math().operands(values.each_ref())
    }

    /// A switch. Anything but a bool or an int is more likely an argument in the wrong place.
    pub(super) fn flag(&mut self, parameter: &str) -> Result<bool> {
        match self.given(parameter) {
            None | Some(Value::Bool(_) | Value::Int(_)) => self.get(parameter),
            Some(other) => Err(error!("{parameter} of {} is True or False, not {}", self.name, other.type_name())
                .with_fix("give the arguments after the axis by keyword")),
        }
    }

    /// The axes of `x` that `dim` names, or else all. A 0-d tensor counts as having an axis 0.
    pub(super) fn reduced_axes(&mut self, x: &Tensor) -> Result<Vec<usize>> {
        let dim = self.value("dim");
        let mut axes = match dim {
            Value::None => return Ok(row_major(x.rank())),
            _ => convert::axes(self.context, &dim, x, x.rank().max(1))?,
        };
        if axes.is_empty() && self.rules == Rules::Torch {
            return Ok(row_major(x.rank()));
        }
        axes.retain(|&axis| axis < x.rank());
        Ok(axes)
    }

    /// As [`Self::reduced_axes`], where the library takes one axis or none.
    fn reduced_axis(&mut self, x: &Tensor) -> Result<Vec<usize>> {
        if self.given("dim").is_some_and(|dim| dim.as_sequence().is_some()) {
            bail!("{}'s {} works along one axis, not a sequence of them", self.rules.library(), self.name);
        }
        self.reduced_axes(x)
    }

    /// The one axis that `dim` names, in a tensor that was given an axis if it had none.
    pub(super) fn along(&mut self, x: &Tensor) -> Result<(Tensor, usize)> {
        let x = if x.rank() == 0 { x.unsqueeze(0)? } else { x.clone() };
        let axis = self.axis("dim", &x)?;
        Ok((x, axis))
    }

    /// Drops the reduced axes, unless `keepdim` says to keep them.
    fn apply_keepdim(&mut self, reduced: Tensor, axes: &[usize]) -> Result<Tensor> {
        if self.flag("keepdim")? { Ok(reduced) } else { reduced.squeeze(axes) }
    }

    /// Returns a result, through `out` if that is given.
    fn returns_via_out(&mut self, result: Tensor) -> Result<Value> {
        let Some(out) = self.given("out") else { return self.returns(result) };
        let Some(target) = out.as_array() else { bail!("out must be a tensor, not {}", out.type_name()) };
        let stretches = self.rules == Rules::NumPy && result.layout().broadcast_to(target.shape()).is_ok();
        let result = if stretches { result.broadcast_to(target.shape())? } else { result };
        self.math().in_place(&target, &[], |_| Ok(result))?;
        Ok(out)
    }

    pub(super) fn returns_formula(&mut self, formula: Formula) -> Result<Value> {
        let result = self.math().evaluate(formula)?;
        self.returns_via_out(result)
    }

    /// A formula of `x`, computed in floats and rounded once.
    pub(super) fn returns_upcast(&mut self, formula: impl FnOnce(&Tensor) -> Formula) -> Result<Value> {
        let x = self.tensor("x")?;
        let result = self.math().upcast(&x, |math, x| math.evaluate(formula(x)))?;
        self.returns_via_out(result)
    }
}
