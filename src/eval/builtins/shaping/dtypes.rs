//! Questions about dtypes.

use crate::dtype::{DType, Family};
use crate::error::Result;
use crate::eval::Value;
use crate::eval::builtins::Effect::Answers;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row("np.dtype", "dtype", Answers, "The dtype that a name or a type stands for.", "np.dtype(\"<f4\")",
        |call| Ok(call.get::<DType>("dtype")?.into())),
    row("dtype.itemsize", "self", Answers, "The bytes in one element.", "torch.bfloat16.itemsize",
        |call| about(call, |dtype| dtype.size().into())),
    row("dtype.name", "self", Answers, "The dtype's name.", "np.float32.name", |call| about(call, |dtype| dtype.name().into())),
    row("dtype.is_floating_point", "self", Answers, "Whether it is a real float.", "torch.half.is_floating_point",
        |call| about(call, |dtype| (dtype.family() == Family::Float).into())),
    row("dtype.is_complex", "self", Answers, "Whether it is complex.", "torch.half.is_complex",
        |call| about(call, |dtype| (dtype.family() == Family::Complex).into())),
    row("torch.get_default_dtype", "", Answers, "The dtype of a new float tensor.", "torch.get_default_dtype()",
        |call| Ok(call.rules.default_float().into())),
    row("*.promote_types", "a, b", Answers, "The dtype that two dtypes meet in.", "torch.promote_types(torch.half, torch.int64)",
        |call| Ok(call.rules.promote(call.get("a")?, call.get("b")?).into())),
    row("*.result_type", "a, b", Answers, "The dtype that two tensors or numbers meet in.", "torch.result_type(ones(2).half(), 1.5)", |call| {
        let (a, b, mut math) = (call.get("a")?, call.get("b")?, call.math());
        let operands = math.operands([&a, &b])?;
        Ok(math.common_dtype(&operands.each_ref()).into())
    }),
];

fn about(call: &mut Call, fact: fn(DType) -> Value) -> Result<Value> {
    call.get("self").map(fact)
}
