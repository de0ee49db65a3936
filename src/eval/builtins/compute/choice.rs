//! Choosing each element from one of several.

use crate::backend::Binary::{Max, Min};
use crate::backend::{Lane, MapOp};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::arithmetic::{Operand, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::shaping::with_rank;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::indexing::storable;
use crate::eval::{Rules, Value};
use crate::layout::row_major;
use crate::tensor::{Record, StepKind, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.where", signature: "condition, x|input=None, other|y=None", effect: Computes,
        summary: "x where the condition holds and other elsewhere; with the condition alone, the indices where it holds.",
        example: "torch.where(torch.arange(4) > 1, 1.0, -1.0)", run: choose },
    row! { spellings: "Tensor.where", signature: "x, condition, other", effect: Computes,
        summary: "x where the condition holds, and other elsewhere.",
        example: "torch.arange(4).where(torch.arange(4) > 1, 0)", run: choose },
    row! { spellings: "torch.masked_fill Tensor.masked_fill", signature: "x|input, mask, value", effect: Computes,
        summary: "A contiguous copy with one value wherever the mask holds.",
        example: "torch.zeros(3, 3).masked_fill(torch.ones(3, 3).triu(1) > 0, float(\"-inf\"))", run: masked_fill },
    row! { spellings: "*.clip .clip torch.clamp Tensor.clamp torch.clamp_min Tensor.clamp_min",
        signature: "x|input|a, min|a_min=None, max|a_max=None, *, out=None", effect: Computes,
        summary: "Keeps each element between two bounds.", example: "torch.arange(6).clamp(1, 4)", run: clamp },
    row! { spellings: "torch.clamp_max Tensor.clamp_max", signature: "x|input, max", effect: Computes,
        summary: "Keeps each element at or below a bound.", example: "torch.arange(6).clamp_max(3)", run: clamp },
];

fn choose(call: &mut Call) -> Result<Value> {
    match (call.given("x"), call.given("other")) {
        (None, None) => {
            let condition = call.tensor("condition")?;
            if condition.rank() == 0 && call.rules == Rules::NumPy {
                bail!("a 0-d array has no indices");
            }
            let condition = with_rank(condition, 1)?;
            Ok(Value::tuple(condition.nonzero(call.context)?.into_iter().map(|index| call.rules.value(index))))
        }
        (Some(_), Some(_)) => {
            let (condition, [a, b]) = (call.tensor("condition")?, call.operands(["x", "other"])?);
            // PyTorch still takes uint8 for a mask here.
            if condition.dtype() != DType::U8 {
                call.rules.check_mask("condition", condition.dtype())?;
            }
            if call.rules.checks_number_range() {
                let dtype = call.math().common_dtype(&[&a, &b]);
                [&a, &b].into_iter().try_for_each(|operand| check_fits(operand, dtype))?;
            }
            call.returns_formula(term(condition).choose(a, b))
        }
        _ => bail!("where needs both values to choose between, or neither"),
    }
}

/// PyTorch refuses a number that it would have to wrap round, or round to infinity.
fn check_fits(operand: &Operand, dtype: DType) -> Result<()> {
    let &Operand::Number(number) = operand else { return Ok(()) };
    let value = storable(number, dtype, Rules::Torch)?.to_f64();
    match dtype.float_format() {
        Some(format) if value.is_finite() && value.abs() > format.max() => {
            Err(error!("{value:e} is too large for {dtype}")
                .with_fix(format!("write float(\"-inf\") or torch.finfo(torch.{dtype}).min for a mask")))
        }
        _ => Ok(()),
    }
}

fn masked_fill(call: &mut Call) -> Result<Value> {
    let (x, mask, [value]) = (call.tensor("x")?, call.tensor("mask")?, call.operands(["value"])?);
    call.rules.check_mask("mask", mask.dtype())?;
    check_fits(&value, x.dtype())?;
    let value = match value {
        Operand::Number(number) => Tensor::scalar(number, x.dtype())?,
        Operand::Tensor(value) if value.rank() == 0 => value.converted(&mut call.context.unaccounted(), x.dtype())?,
        Operand::Tensor(value) => {
            return Err(error!("masked_fill takes one value, not shape {}", text::list(value.shape()))
                .with_fix("torch.where(mask, values, x) takes many"));
        }
    };
    let (lane, order) = (Lane::of(x.dtype()), row_major(x.rank().max(mask.rank())));
    let filled = Tensor::map(call.context, MapOp::Where, lane, x.dtype(), &[&mask, &value, &x], &order)?;
    // With x first, the result's history and names continue those of x.
    let origins = (0..order.len()).map(|axis| (axis + x.rank()).checked_sub(order.len()));
    let record =
        Record::new(StepKind::Compute, "masked_fill", "new values, in contiguous memory whatever the strides of x");
    call.returns(filled.retold(record.with_origins(origins), &[&x, &mask])?)
}

fn clamp(call: &mut Call) -> Result<Value> {
    let x = Operand::from(call.tensor("x")?);
    let mut bounds = Vec::new();
    for (parameter, op) in [("min", Max), ("max", Min)] {
        if call.given(parameter).is_some() {
            let [bound] = call.operands([parameter])?;
            bounds.push((op, bound));
        }
    }
    if bounds.is_empty() && call.rules == Rules::Torch {
        bail!("{} needs min or max", call.name);
    }
    let operands: Vec<_> = [&x].into_iter().chain(bounds.iter().map(|(_, bound)| bound)).collect();
    let dtype = call.math().common_dtype(&operands);
    let mut formula = if bounds.is_empty() { term(&x).with(Max, &x) } else { term(x) };
    for (op, bound) in bounds {
        let bound = match (call.rules, &bound, dtype.integer_range()) {
            (rules, ..) if rules.checks_number_range() => check_fits(&bound, dtype).map(|()| bound)?,
            // To NumPy, a bound beyond the far end of the dtype is no bound.
            (_, &Operand::Number(Scalar::Int(number)), Some((least, most))) => {
                Scalar::Int(if op == Max { number.max(least) } else { number.min(most) }).into()
            }
            _ => bound,
        };
        formula = match bound {
            Operand::Number(number) if dtype.is_inexact() => formula.with(op, Scalar::Float(number.to_f64())),
            bound => formula.with(op, bound),
        };
    }
    call.returns_formula(formula)
}
