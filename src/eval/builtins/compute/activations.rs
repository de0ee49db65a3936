//! The activation functions of `torch.nn.functional`, and softmax.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::in_place::store;
use super::reductions::{FOLD, over_axes};
use crate::backend::Binary::{self, Gt, Pow};
use crate::backend::ReduceOp::{Max, Sum};
use crate::backend::Unary::{Abs, Erf, Exp, Expm1, IsInf, Log, Log1p, Sigmoid, Tanh};
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::arithmetic::{Formula, Math, term};
use crate::eval::builtins::Effect::{Computes, Writes};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::row_major;
use crate::tensor::Tensor;

const ALONG: &str = "x|input, dim|axis=None, dtype=None";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.softmax torch.softmax Tensor.softmax", signature: ALONG, effect: Computes,
        summary: "exp(x), scaled to sum to 1 along an axis; the result is contiguous.",
        example: "F.softmax(torch.arange(6.0).view(2, 3), dim=-1)", run: softmax },
    row! { spellings: "F.log_softmax torch.log_softmax Tensor.log_softmax", signature: ALONG, effect: Computes,
        summary: "The logarithm of softmax, without its overflow.",
        example: "F.log_softmax(torch.arange(3.0), dim=0)", run: softmax },
    row! { spellings: "torch.logsumexp Tensor.logsumexp", signature: FOLD, effect: Computes,
        summary: "The logarithm of the sum of exp(x), without its overflow.",
        example: "torch.arange(3.0).logsumexp(0)",
        run: |call| over_axes(call, |math, x, axes| math.widely(x, |math, x| {
        let greatest = math.fold(if x.count() == 0 { Sum } else { Max }, x, axes)?;
        let shift = math.evaluate(term(&greatest).apply(IsInf).choose(0, &greatest))?;
        let powers = math.evaluate((term(x) - &shift).apply(Exp))?;
        let total = math.fold(Sum, &powers, axes)?;
        math.evaluate(term(total).apply(Log) + shift)
    })) },
    row! { spellings: "F.relu torch.relu Tensor.relu", signature: "x|input, inplace=False", effect: Computes,
        summary: "x where it is positive, and 0 elsewhere.", example: "F.relu(torch.arange(-2, 3))", run: relu },
    row! { spellings: "F.relu_ torch.relu_ Tensor.relu_", signature: "x|input", effect: Writes,
        summary: "relu, written through x.",
        example: "torch.arange(-2, 3).relu_()", run: |call| relu(call).and_then(|result| store(call, &[], &result)) },
    row! { spellings: "F.relu6", signature: "x|input, inplace=False", effect: Computes,
        summary: "x, kept between 0 and 6.", example: "F.relu6(torch.arange(-2.0, 9))", run: relu },
    row! { spellings: "F.leaky_relu", signature: "x|input, negative_slope=0.01, inplace=False", effect: Computes,
        summary: "x, scaled down where it is negative.",
        example: "F.leaky_relu(torch.arange(-2.0, 3))", run: |call| {
        let slope = call.get_or("negative_slope", 0.01)?;
        activate(call, |x| term(x).with(Gt, 0).choose(x, term(x) * slope))
    } },
    row! { spellings: "F.elu", signature: "x|input, alpha=1.0, inplace=False", effect: Computes,
        summary: "x where it is positive, and alpha·(exp(x) - 1) elsewhere.",
        example: "F.elu(torch.arange(-2.0, 3))", run: |call| {
        let alpha = call.get_or("alpha", 1.0)?;
        activate(call, |x| term(x).with(Gt, 0).choose(x, term(x).apply(Expm1) * alpha))
    } },
    row! { spellings: "F.gelu", signature: "x|input, approximate=\"none\"", effect: Computes,
        summary: "x times the normal distribution's share below x; \"tanh\" approximates it.",
        example: "F.gelu(torch.arange(-2.0, 3))", run: gelu },
    row! { spellings: "F.silu", signature: "x|input, inplace=False", effect: Computes,
        summary: "x · sigmoid(x).",
        example: "F.silu(torch.arange(-2.0, 3))", run: |call| activate(call, |x| term(x) * term(x).apply(Sigmoid)) },
    row! { spellings: "F.softplus", signature: "x|input, beta=1.0, threshold=20.0", effect: Computes,
        summary: "log(1 + exp(beta·x)) / beta, a smooth relu.",
        example: "F.softplus(torch.arange(-2.0, 3))", run: |call| {
        let (beta, threshold) = (call.get_or("beta", 1.0)?, call.get_or("threshold", 20.0)?);
        activate(call, |x| (term(x) * beta).with(Gt, threshold).choose(x, (term(x) * beta).apply(Exp).apply(Log1p) / beta))
    } },
    row! { spellings: "F.mish", signature: "x|input, inplace=False", effect: Computes,
        summary: "x · tanh(softplus(x)).",
        example: "F.mish(torch.arange(-2.0, 3))",
        run: |call| activate(call, |x| term(x) * term(x).apply(Exp).apply(Log1p).apply(Tanh)) },
    row! { spellings: "F.logsigmoid", signature: "x|input", effect: Computes,
        summary: "The logarithm of sigmoid, without its underflow.",
        example: "F.logsigmoid(torch.arange(-2.0, 3))", run: |call| {
        let x = call.floats("x")?;
        let result = call.math().widely(&x, |math, x| {
            let result = math.evaluate(term(x).with(Binary::Min, 0) - (-term(x).apply(Abs)).apply(Exp).apply(Log1p))?;
            math.laid_out(result, &row_major(x.rank()))
        })?;
        call.returns(result)
    } },
];

/// Returns `result`, or writes it through `x` if `inplace` says so.
pub fn perhaps_in_place(call: &mut Call, result: Value) -> Result<Value> {
    if call.flag("inplace", false)? { store(call, &[], &result) } else { Ok(result) }
}

fn activate(call: &mut Call, formula: impl FnOnce(&Tensor) -> Formula) -> Result<Value> {
    call.floats("x")?;
    let result = call.evaluates_widely(formula)?;
    perhaps_in_place(call, result)
}

fn relu(call: &mut Call) -> Result<Value> {
    let x = call.tensor("x")?;
    if x.dtype() == DType::Bool {
        bail!("PyTorch has no relu of bools");
    }
    let positive = term(x).with(Binary::Max, 0);
    let result = call.evaluates(if call.name == "relu6" { positive.with(Binary::Min, 6) } else { positive })?;
    perhaps_in_place(call, result)
}

fn gelu(call: &mut Call) -> Result<Value> {
    let cubic = |x: &Tensor| (term(x) + term(x).with(Pow, 3) * 0.044_715) * FRAC_2_PI.sqrt();
    match call.get_or("approximate", String::from("none"))?.as_str() {
        "none" => activate(call, |x| term(x) * 0.5 * ((term(x) * FRAC_1_SQRT_2).apply(Erf) + 1)),
        "tanh" => activate(call, |x| term(x) * 0.5 * (cubic(x).apply(Tanh) + 1)),
        other => bail!("approximate is \"none\" or \"tanh\", not {other:?}"),
    }
}

fn softmax(call: &mut Call) -> Result<Value> {
    let (mut x, name) = (call.tensor("x")?, call.name);
    if let Some(dtype) = call.optional("dtype")? {
        x = call.math().converted(&x, dtype)?;
    }
    call.math().need_floats(name, x.dtype())?;
    let default = isize::from(!matches!(x.rank(), 0 | 1 | 3));
    if call.given("dim").is_none() {
        call.context.note(format!("{name} without dim works along axis {default} here; the last is dim=-1"));
    }
    let (lined_up, axis) = call.along(&x, default)?;
    let result = call.math().softmax(&lined_up, axis, name == "log_softmax")?;
    call.returns(if x.rank() == 0 { result.squeeze(&[0])? } else { result })
}

impl Math<'_> {
    pub fn softmax(&mut self, x: &Tensor, axis: usize, as_logarithm: bool) -> Result<Tensor> {
        self.widely(x, |math, x| {
            let greatest = if x.count() == 0 { x.clone() } else { math.fold(Max, x, &[axis])? };
            let shifted = math.evaluate(term(x) - greatest)?;
            let powers = math.unary(Exp, &shifted)?;
            let total = math.fold(Sum, &powers, &[axis])?;
            let result = math.evaluate(if as_logarithm {
                term(shifted) - term(total).apply(Log)
            } else {
                term(powers) / total
            })?;
            math.laid_out(result, &row_major(x.rank()))
        })
    }
}
