//! Whether two tensors hold the same values, exactly or nearly.

use crate::backend::Binary::{Eq, Le};
use crate::backend::ReduceOp;
use crate::backend::Unary::{Abs, IsFinite, IsNan};
use crate::error::{Result, error};
use crate::eval::arithmetic::{Formula, Math, Operand, term};
use crate::eval::builtins::Effect::{Answers, Computes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value};

const TOLERANCES: &str = "x|input|a, other|b, rtol=1e-5, atol=1e-8, equal_nan=False";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.isclose Tensor.isclose", signature: TOLERANCES, effect: Computes,
        summary: "Where |x - other| is at most atol + rtol * |other|.",
        example: "torch.isclose(torch.tensor([1.0, 1.1]), torch.ones(2))", run: |call| {
        let formula = close(call)?;
        call.returns_formula(formula)
    } },
    row! { spellings: "*.allclose Tensor.allclose", signature: TOLERANCES, effect: Answers,
        summary: "Whether every element is close, as for isclose.",
        example: "torch.allclose(torch.ones(2) / 3 * 3, torch.ones(2))", run: |call| {
        let formula = close(call)?;
        everywhere(call, formula)
    } },
    row! { spellings: "torch.equal Tensor.equal np.array_equal", signature: "x|input|a1, other|a2, equal_nan=False",
        effect: Answers,
        summary: "Whether shapes and values are equal; strides and dtypes may differ.",
        example: "torch.equal(torch.eye(2), torch.eye(2).T)", run: |call| {
        let [a, b] = [call.tensor("x")?, call.tensor("other")?];
        if a.shape() != b.shape() {
            return Ok(false.into());
        }
        let formula = equal(call, &a.into(), &b.into())?;
        everywhere(call, formula)
    } },
];

fn equal(call: &mut Call, a: &Operand, b: &Operand) -> Result<Formula> {
    let exactly = term(a).with(Eq, b);
    Ok(if call.flag("equal_nan")? { exactly | (term(a).apply(IsNan) & term(b).apply(IsNan)) } else { exactly })
}

fn close(call: &mut Call) -> Result<Formula> {
    let [a, b] = match call.rules {
        Rules::Torch => [call.tensor("x")?.into(), call.tensor("other")?.into()],
        Rules::NumPy => call.operands(["x", "other"])?,
    };
    let [first, second] = [&a, &b].map(|operand| operand.dtype(call.rules));
    if !call.rules.converts_implicitly() && first != second {
        return Err(error!("PyTorch's {} compares tensors of one dtype, not {first} and {second}", call.name)
            .with_fix("convert one, or use diff(a, b), which takes any two"));
    }
    let (relative, absolute): (f64, f64) = (call.get("rtol")?, call.get("atol")?);
    let inexact = |x: &Operand| if x.dtype(call.rules).is_inexact() { term(x) } else { term(x) * 1.0 };
    let gap = || (inexact(&a) - inexact(&b)).apply(Abs);
    let near = gap().with(Le, inexact(&b).apply(Abs) * relative + absolute) & gap().apply(IsFinite);
    Ok(equal(call, &a, &b)? | near)
}

/// The libraries keep no mask either, so this one counts as no copy of the user's.
fn everywhere(call: &mut Call, formula: Formula) -> Result<Value> {
    let mut math = Math { context: &mut call.context.unaccounted(), rules: call.rules };
    let holds = math.evaluate(formula)?;
    Ok(math.reduce_all(ReduceOp::All, &holds)?.into())
}
