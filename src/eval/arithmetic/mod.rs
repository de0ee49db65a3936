//! Arithmetic as each library does it: the dtype, the memory order, the rounding and the refusals.
//! The functions here are Python's operators, and [`Math`] is what builtins compute with.

mod elementwise;
mod in_place;
mod operand;
mod product;

pub use operand::Operand;

use super::call::Call;
use super::{Array, Rules, Value};
use crate::backend::{Binary, Unary};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, error};
use crate::syntax::ast::{BinaryOp, UnaryOp};
use crate::tensor::Context;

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
    /// Under the rules of the first of two values that is a tensor, with both as operands.
    fn between(context: &'a mut Context, a: &Value, b: &Value) -> Result<(Self, [Operand; 2])> {
        let rules = a.as_array().or(b.as_array()).map_or(Rules::Torch, |array| array.rules);
        let mut math = Self { context, rules };
        let operands = math.operands([a, b])?;
        Ok((math, operands))
    }

    fn is_torch(&self) -> bool {
        self.rules == Rules::Torch
    }
}

/// `a op b`, where at least one is a tensor.
pub fn binary(context: &mut Context, op: BinaryOp, a: &Value, b: &Value) -> Result<Array> {
    let (mut math, [a, b]) = Math::between(context, a, b)?;
    let result = match (kernel_of(op), &a) {
        (None, _) => math.matmul(&a.into_tensor(math.rules)?, &b.into_tensor(math.rules)?)?,
        // PyTorch multiplies by the reciprocal here, and so rounds twice.
        (Some(Binary::Div), &Operand::Number(number)) if math.is_torch() && number.to_complex() != 1.0.into() => {
            let reciprocal = math.binary(Binary::Div, Scalar::Int(1), b)?;
            math.binary(Binary::Mul, reciprocal, a)?
        }
        (Some(op), _) => math.binary(op, a, b)?,
    };
    Ok(math.rules.array(result))
}

/// `a < b` and its kin, where at least one is a tensor.
pub fn compare(context: &mut Context, op: Binary, a: &Value, b: &Value) -> Result<Array> {
    let (mut math, [a, b]) = Math::between(context, a, b)?;
    Ok(math.rules.array(math.binary(op, a, b)?))
}

/// `+x`, `-x` or `~x`.
pub fn unary(context: &mut Context, op: UnaryOp, x: &Array) -> Result<Array> {
    let mut math = Math { context, rules: x.rules };
    let result = match op {
        UnaryOp::Plus if x.dtype() == DType::Bool => return Err(error!("+ has no meaning for a bool tensor")),
        UnaryOp::Plus if math.is_torch() => x.alias("positive", "PyTorch hands back the tensor itself")?,
        UnaryOp::Plus => math.cast(x, x.dtype())?,
        UnaryOp::Minus => math.unary(Unary::Neg, x)?,
        UnaryOp::Invert | UnaryOp::Not => math.unary(Unary::Not, x)?,
    };
    Ok(x.rules.array(result))
}

/// `target op= value`, written through the target.
pub fn update(context: &mut Context, op: BinaryOp, target: &Array, value: &Value) -> Result<()> {
    let mut math = Math { context, rules: target.rules };
    let [_, operand] = math.operands([&target.clone().into(), value])?;
    match kernel_of(op) {
        Some(op) => math.in_place(target, &[&operand], |math| math.binary(op, &target.tensor, &operand)),
        None => math.in_place(target, &[], |math| math.matmul(target, &operand.into_tensor(math.rules)?)),
    }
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
