//! Operations on each element, over operands that broadcast together.

use std::borrow::Cow;

use itertools::Itertools;

use super::{Math, Operand, term};
use crate::backend::{Binary, Device, Lane, MapOp, PerInput, ReduceOp, Unary};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Error, Result, error};
use crate::eval::rules::holds;
use crate::layout::{Layout, broadcast_shapes, row_major};
use crate::tensor::Tensor;

fn is_comparison(op: Binary) -> bool {
    matches!(op, Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le | Binary::Gt | Binary::Ge)
}

fn needs_integers(what: &str, dtype: DType) -> Error {
    error!("{what} works on bools and integers, not {dtype}")
        .with_fix("compare first, in brackets: (x > 0) & (x < 1), since & and | bind tighter than < and >")
}

impl Math<'_> {
    pub fn unary(&mut self, op: Unary, x: &Tensor) -> Result<Tensor> {
        use Unary::*;
        let dtype = x.dtype();
        let (common, result) = match op {
            Neg if dtype == DType::Bool => {
                return Err(error!("a bool tensor cannot be negated").with_fix("~x inverts a mask"));
            }
            Not if dtype == DType::Bool => return self.binary(Binary::Eq, x, false),
            Not if dtype.is_inexact() => return Err(needs_integers("~", dtype)),
            Sign if dtype == DType::Bool && !self.is_torch() => return Err(error!("a bool has no sign in NumPy")),
            Conj if dtype == DType::Bool => (dtype, self.rules.either(dtype, DType::I8)),
            Sign if self.is_torch() && dtype.family() == Family::Float => {
                // The kernel keeps NaN, as NumPy does.
                let sign = self.map(MapOp::Unary(op), dtype, dtype, &[&x.into()])?;
                return self.evaluate(term(x).apply(IsNan).choose(0, sign));
            }
            // NumPy gives π for -0.0 too.
            Angle if !self.is_torch() && dtype.family() == Family::Float => return self.binary(Binary::Atan2, 0, x),
            Neg | Sign | Not | Floor | Ceil | Round | Trunc | Conj => (dtype, dtype),
            Abs => (dtype, dtype.real()),
            IsNan | IsInf | IsFinite => (dtype, DType::Bool),
            Angle => (self.rules.float_for(dtype), self.rules.float_for(dtype).real()),
            _ => (self.rules.float_for(dtype), self.rules.float_for(dtype)),
        };
        self.map(MapOp::Unary(op), common, result, &[&x.into()])
    }

    pub fn binary(&mut self, op: Binary, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Tensor> {
        let (a, b) = match (a.into(), b.into()) {
            (a @ Operand::Number(_), b) if op == Binary::Mul => (b, a),
            operands => operands,
        };
        let common = self.dtype_to_compute(op, &a, &b)?;
        if common.family() == Family::Integer {
            if is_comparison(op) && !self.is_torch() && (a.overflowing(common).or(b.overflowing(common))).is_some() {
                return self.compare_out_of_range(op, common, [a, b]);
            }
            self.check_integers(op, common, &a, &b)?;
        }
        // PyTorch scales a narrow float by a single number without rounding that number first.
        let scales = matches!(op, Binary::Mul | Binary::Div | Binary::FloorDiv | Binary::TruncDiv);
        let is_single = b.as_tensor().is_none_or(|b| b.count() == 1);
        if self.is_torch() && scales && is_single && common.family() == Family::Float && common.size() < 4 {
            let a = self.rounded(&a, common)?.into_owned();
            return self.map(MapOp::Binary(op), DType::F32, common, &[&a.into(), &b]);
        }
        self.map(MapOp::Binary(op), common, if is_comparison(op) { DType::Bool } else { common }, &[&a, &b])
    }

    /// `a` where `condition` holds, and `b` elsewhere.
    pub fn choose(&mut self, condition: &Tensor, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Tensor> {
        let (a, b) = (a.into(), b.into());
        let common = self.common_dtype(&[&a, &b]);
        let condition = condition.converted(self.context, DType::Bool)?;
        self.map(MapOp::Where, common, common, &[&condition.into(), &a, &b])
    }

    /// A converted copy, laid out as an elementwise result is.
    pub fn cast(&mut self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        self.map(MapOp::Cast, x.dtype(), dtype, &[&x.into()])
    }

    /// `x` if it has `dtype`, or else its cast.
    pub fn converted(&mut self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        if x.dtype() == dtype { Ok(x.clone()) } else { self.cast(x, dtype) }
    }

    /// An intermediate result, with its axes in memory in `order`.
    pub fn in_memory_order(&mut self, x: Tensor, order: &[usize]) -> Result<Tensor> {
        if x.layout().is_dense_in(order) {
            return Ok(x);
        }
        Tensor::map(self.context, MapOp::Cast, Lane::of(x.dtype()), x.dtype(), &[&x], order)
    }

    /// Runs a kernel on the operands as values of `common`, and stores what it gives as `result`.
    pub fn map(&mut self, op: MapOp, common: DType, result: DType, operands: &[&Operand]) -> Result<Tensor> {
        let mut inputs = PerInput::new();
        for operand in operands {
            inputs.push(self.rounded(operand, common)?);
        }
        let inputs: PerInput<_> = inputs.iter().map(Cow::as_ref).collect();
        let tensors = || operands.iter().filter_map(|operand| operand.as_tensor());
        let order = match tensors().map(Tensor::shape).all_equal_value() {
            Ok(shape) if tensors().all(|input| input.layout().is_contiguous()) => row_major(shape.len()),
            _ => {
                let shape = broadcast_shapes(&inputs.iter().map(|input| input.shape()).collect_vec())?;
                let layouts = tensors().map(|input| self.layout_after_cast(input, op, common)?.broadcast_to(&shape));
                let layouts: Vec<_> = layouts.try_collect()?;
                if layouts.iter().all(Layout::is_contiguous) {
                    row_major(shape.len())
                } else {
                    self.rules.result_order(&layouts)
                }
            }
        };
        Tensor::map(self.context, op, Lane::of(common), result, &inputs, &order)
    }

    /// PyTorch converts an input of another dtype first, and then follows the strides of that copy.
    fn layout_after_cast(&self, input: &Tensor, op: MapOp, common: DType) -> Result<Layout> {
        let is_condition = op == MapOp::Where && input.dtype() == DType::Bool;
        if !self.is_torch() || input.dtype() == common || is_condition || input.layout().is_dense() {
            return Ok(input.layout().clone());
        }
        Layout::dense(input.shape(), &self.rules.result_order(std::slice::from_ref(input.layout())))
    }

    /// The operand with values of `dtype`. It is copied only if a kernel's own conversion could differ.
    pub(super) fn rounded<'x>(&mut self, operand: &'x Operand, dtype: DType) -> Result<Cow<'x, Tensor>> {
        match operand {
            Operand::Number(number) => Tensor::scalar(*number, dtype).map(Cow::Owned),
            Operand::Tensor(x) if holds(dtype, x.dtype()) || Lane::of(dtype).dtype() == dtype => Ok(Cow::Borrowed(x)),
            Operand::Tensor(x) => x.converted(self.context, dtype).map(Cow::Owned),
        }
    }

    /// The float that a function such as `atan2` computes in. NumPy finds one for each array first.
    pub fn float_dtype(&self, a: &Operand, b: &Operand) -> DType {
        match (a, b) {
            (Operand::Tensor(a), Operand::Tensor(b)) if !self.is_torch() => {
                self.rules.promote(self.rules.float_for(a.dtype()), self.rules.float_for(b.dtype()))
            }
            _ => self.rules.float_for(self.common_dtype(&[a, b])),
        }
    }

    fn dtype_to_compute(&self, op: Binary, a: &Operand, b: &Operand) -> Result<DType> {
        use Binary::*;
        let common = self.common_dtype(&[a, b]);
        let has_bool = [a, b].iter().any(|operand| operand.dtype(self.rules) == DType::Bool);
        Ok(match op {
            Sub if common == DType::Bool || (has_bool && self.is_torch()) => {
                let refusal = error!("{} does not subtract with bools", self.rules.library());
                return Err(refusal.with_fix("~mask inverts a mask, a ^ b compares two, and mask * 1 makes numbers"));
            }
            And | Or | Xor | Shl | Shr if common.is_inexact() => {
                return Err(needs_integers("a bitwise operator", common));
            }
            Lt | Le | Gt | Ge | Min | Max if common.family() == Family::Complex => {
                return Err(error!("complex numbers have no order").with_fix("compare abs(x), x.real or x.imag"));
            }
            Div if !common.is_inexact() => self.rules.default_float(),
            Atan2 => self.float_dtype(a, b),
            FloorDiv | Rem | Fmod | Pow | Shl | Shr if common == DType::Bool => self.rules.either(common, DType::I8),
            _ => common,
        })
    }

    /// What the libraries refuse in integer arithmetic, and notes on what they do silently.
    fn check_integers(&mut self, op: Binary, dtype: DType, a: &Operand, b: &Operand) -> Result<()> {
        if let Some(number) = a.overflowing(dtype).or(b.overflowing(dtype)) {
            if !self.is_torch() {
                return Err(error!(
                    "{number} is out of range for {dtype}, and NumPy 2 does not widen for a Python int"
                )
                .with_fix("widen the array first, as in x.astype(np.int64)"));
            }
            let wrapped = Scalar::Int(number).cast(dtype).to_f64();
            self.context.note(format!("{number} does not fit {dtype}, so PyTorch wraps it round to {wrapped}"));
        }
        let checks_exponent = !self.is_torch() || b.as_tensor().is_none();
        match op {
            Binary::FloorDiv | Binary::TruncDiv | Binary::Rem | Binary::Fmod
                if self.any_is(Binary::Eq, b, dtype)? =>
            {
                if self.is_torch() && a.as_tensor().is_none_or(|a| a.count() > 0 && a.device() != Device::Meta) {
                    return Err(error!("integer division by zero").with_fix("floats divide to inf or nan: x.float()"));
                }
                self.context.note("an integer divided by zero gives 0");
            }
            Binary::Pow if checks_exponent && self.any_is(Binary::Lt, b, b.dtype(self.rules))? => {
                return Err(error!("an integer cannot be raised to a negative integer power")
                    .with_fix("make either one a float, as in x ** -1.0"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether some element, as a `dtype`, compares to zero by `op`; false if the values are not known.
    fn any_is(&mut self, op: Binary, operand: &Operand, dtype: DType) -> Result<bool> {
        let mut scratch = self.context.unaccounted();
        let mut math = Math { context: &mut scratch, rules: self.rules };
        let found = math.map(MapOp::Binary(op), dtype, DType::Bool, &[operand, &0.into()])?;
        let axes = row_major(found.rank());
        let found = found.reduce(&mut scratch, ReduceOp::Any, Lane::I64, DType::Bool, &axes, &axes)?;
        Ok(found.has_data() && found.value_at(&vec![0; axes.len()])?.is_nonzero())
    }

    /// NumPy compares exactly with a Python int that no element can equal, as it would with infinity.
    fn compare_out_of_range(&mut self, op: Binary, dtype: DType, operands: [Operand; 2]) -> Result<Tensor> {
        let [a, b] = operands.map(|operand| match operand.overflowing(dtype) {
            Some(number) => f64::INFINITY.copysign(number as f64).into(),
            None => operand,
        });
        self.map(MapOp::Binary(op), DType::F64, DType::Bool, &[&a, &b])
    }
}
