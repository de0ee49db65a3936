//! Questions about dtypes.

use crate::dtype::{DType, Family};
use crate::error::Result;
use crate::eval::Value;
use crate::eval::builtins::Effect::Answers;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "np.dtype", signature: "dtype", effect: Answers,
        summary: "The dtype that a name or a type stands for.",
        example: "np.dtype(\"<f4\")", run: |call| Ok(call.get::<DType>("dtype")?.into()) },
    row! { spellings: "dtype.itemsize", signature: "self", effect: Answers,
        summary: "The bytes in one element.",
        example: "torch.bfloat16.itemsize", run: |call| about(call, |dtype| dtype.size().into()) },
    row! { spellings: "dtype.name", signature: "self", effect: Answers,
        summary: "The dtype's name.",
        example: "np.float32.name", run: |call| about(call, |dtype| dtype.name().into()) },
    row! { spellings: "dtype.is_floating_point", signature: "self", effect: Answers,
        summary: "Whether it is a real float.",
        example: "torch.half.is_floating_point",
        run: |call| about(call, |dtype| (dtype.family() == Family::Float).into()) },
    row! { spellings: "dtype.is_complex", signature: "self", effect: Answers,
        summary: "Whether it is complex.",
        example: "torch.half.is_complex", run: |call| about(call, |dtype| (dtype.family() == Family::Complex).into()) },
    row! { spellings: "torch.get_default_dtype", signature: "", effect: Answers,
        summary: "The dtype of a new float tensor.",
        example: "torch.get_default_dtype()", run: |call| Ok(call.rules.default_float().into()) },
    row! { spellings: "*.promote_types", signature: "a, b", effect: Answers,
        summary: "The dtype that two dtypes promote to.",
        example: "torch.promote_types(torch.half, torch.int64)",
        run: |call| Ok(call.rules.promote(call.get("a")?, call.get("b")?).into()) },
    row! { spellings: "*.result_type", signature: "a, b", effect: Answers,
        summary: "The dtype that two tensors or numbers promote to.",
        example: "torch.result_type(ones(2).half(), 1.5)", run: |call| {
        let (a, b, mut math) = (call.get("a")?, call.get("b")?, call.math());
        let operands = math.operands([&a, &b])?;
        Ok(math.common_dtype(&operands.each_ref()).into())
    } },
];

fn about(call: &mut Call, fact: fn(DType) -> Value) -> Result<Value> {
    call.get("self").map(fact)
}
