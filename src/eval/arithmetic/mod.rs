//! Arithmetic as each library does it: the dtype, the memory order, the rounding and the refusals.
//! The functions here are Python's operators, and [`Math`] is what builtins compute with.

mod comparison;
mod einsum;
mod elementwise;
mod formula;
mod in_place;
mod operand;
mod plain;
mod product;
mod reduction;

pub use comparison::{compare, holds, is_same_or_equal};
pub use formula::{Formula, term};
pub use operand::Operand;

use std::sync::Arc;

use super::call::{Call, Site};
use super::collections::DictEdit;
use super::convert::FromValue;
use super::{Array, Rules, Value, iterate, sequence};
use crate::backend::{Binary, Unary};
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::syntax::ast::{BinaryOp, UnaryOp};
use crate::tensor::{Context, StepKind, Tensor};

/// Computes under one library's rules.
pub struct Math<'a> {
    pub context: &'a mut Context,
    pub rules: Rules,
}

impl Call<'_> {
    pub fn math(&mut self) -> Math<'_> {
        Math { context: self.context, rules: self.rules }
    }
}

impl<'a> Math<'a> {
    /// Under the rules of the first of two values that is a tensor, if one is. NumPy's scalars give way.
    fn between(context: &'a mut Context, a: &Value, b: &Value) -> Option<Self> {
        Some(Self {
            context,
            rules: [a, b].into_iter().filter_map(Value::as_array).min_by_key(|x| x.is_numpy_scalar())?.rules,
        })
    }

    pub fn is_torch(&self) -> bool {
        self.rules == Rules::Torch
    }

    fn operator(&mut self, op: BinaryOp, [a, b]: [Operand; 2]) -> Result<Tensor> {
        match (kernel_of(op), &a) {
            (None, _) => self.matmul(&a.into_tensor(self.rules)?, &b.into_tensor(self.rules)?),
            // PyTorch multiplies by the reciprocal here, and so rounds twice.
            (Some(Binary::Div), Operand::Number(_)) if self.is_torch() => {
                let reciprocal = self.binary(Binary::Div, 1, b)?;
                self.binary(Binary::Mul, reciprocal, a)
            }
            (Some(op), _) => self.binary(op, a, b),
        }
    }

    /// `+x`.
    pub fn positive(&mut self, x: &Tensor) -> Result<Tensor> {
        match x.dtype() {
            DType::Bool => bail!("+ has no meaning for a bool tensor"),
            _ if self.is_torch() => x.itself("positive", "PyTorch hands back the tensor itself"),
            dtype => self.cast(x, dtype),
        }
    }
}

/// `a op b`.
pub fn binary(context: &mut Context, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
    // NumPy's integers leave it to a sequence to repeat itself.
    if let (BinaryOp::Mul, (Value::Array(count), items) | (items, Value::Array(count))) = (op, (a, b))
        && matches!(items, Value::Tuple(_) | Value::List(_) | Value::Str(_))
        && let Some(count) = Some(count.get()).filter(|x| x.is_numpy_scalar() && !x.dtype().is_inexact())
    {
        return plain::binary(context, op, items, &count.value_at(&[])?.into());
    }
    let Some(mut math) = Math::between(context, a, b) else { return plain::binary(context, op, a, b) };
    let operands = math.operands([a, b])?;
    Ok(math.rules.value(math.operator(op, operands)?))
}

/// `+x`, `-x`, `~x` or `not x`.
pub fn unary(context: &mut Context, op: UnaryOp, x: &Value) -> Result<Value> {
    if op == UnaryOp::Not {
        return Ok((!bool::from_value(x, context, Rules::Torch)?).into());
    }
    let Some(x) = x.as_array() else { return plain::unary(op, x) };
    let mut math = Math { context, rules: x.rules };
    Ok(x.rules.value(match op {
        UnaryOp::Plus => math.positive(&x)?,
        UnaryOp::Minus => math.unary(Unary::Neg, &x)?,
        UnaryOp::Invert | UnaryOp::Not => math.unary(Unary::Not, &x)?,
    }))
}

/// `target op= value`, giving the value that the target is bound to afterwards.
pub fn update(site: &mut Site, op: BinaryOp, target: &Value, value: &Value) -> Result<Value> {
    // NumPy's scalars cannot change, and PyTorch has no matmul in place.
    let can_change =
        |x: &Arc<Array>| x.rules.either(op != BinaryOp::MatMul, x.rank() > 0 || x.step().record.kind == StepKind::View);
    let Some(x) = target.as_array().filter(can_change) else { return update_plain(site, op, target, value) };
    let mut math = Math { context: site.context, rules: x.rules };
    let operands = math.operands([target, value])?;
    math.in_place(&x, &[&operands[1].clone()], |math| math.operator(op, operands))?;
    Ok(target.clone())
}

fn update_plain(site: &mut Site, op: BinaryOp, target: &Value, value: &Value) -> Result<Value> {
    match (target, op) {
        // Python asks a NumPy array first, and that adds the list's items.
        (Value::List(list), BinaryOp::Add) if value.as_array().is_none_or(|x| x.rules == Rules::Torch) => {
            let (more, end) = (iterate::collect(site, value)?, list.with(|items| items.len()));
            sequence::splice(site, list, end..end, more)?;
        }
        _ => match (target, binary(site.context, op, target, value)?) {
            (Value::List(list), Value::List(new)) => {
                sequence::splice(site, list, 0..list.with(|items| items.len()), new.get().to_vec())?;
            }
            (Value::Dict(dict), Value::Dict(new)) | (Value::Set(dict), Value::Set(new)) => {
                dict.edit(site.runtime.heap, DictEdit::Replace(Box::new((**new.get()).clone())));
            }
            (_, new) => return Ok(new),
        },
    }
    Ok(target.clone())
}

/// The elementwise kernel of an operator; `@` has none.
fn kernel_of(op: BinaryOp) -> Option<Binary> {
    Some(match op {
        BinaryOp::Add => Binary::Add,
        BinaryOp::Sub => Binary::Sub,
        BinaryOp::Mul => Binary::Mul,
        BinaryOp::Div => Binary::Div,
        BinaryOp::FloorDiv => Binary::FloorDiv,
        BinaryOp::Rem => Binary::Rem,
        BinaryOp::Pow => Binary::Pow,
        BinaryOp::And => Binary::And,
        BinaryOp::Or => Binary::Or,
        BinaryOp::Xor => Binary::Xor,
        BinaryOp::Shl => Binary::Shl,
        BinaryOp::Shr => Binary::Shr,
        BinaryOp::MatMul => return None,
    })
}
