//! The activation functions of `torch.nn.functional`, and softmax.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::check_same_dtype;
use crate::backend::Binary::{self, Gt, Pow};
use crate::backend::ReduceOp::{Max, Sum};
use crate::backend::Unary::{Abs, Erf, Exp, Expm1, IsInf, Log, Log1p, Sigmoid, Tanh};
use crate::dtype::{DType, Family};
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::arithmetic::{Formula, Math, term};
use crate::eval::builtins::Effect::{Computes, Writes};
use crate::eval::builtins::compute::in_place::store;
use crate::eval::builtins::compute::reductions::{REDUCTION, over_axes};
use crate::eval::builtins::shaping::with_rank;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::row_major;
use crate::tensor::Tensor;

const ALONG: &str = "x|input, dim|axis=None, dtype=None";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.softmax torch.softmax Tensor.softmax", signature: ALONG, effect: Computes,
        summary: "exp(x), scaled to sum to 1 along an axis; the result is contiguous.",
        example: "F.softmax(torch.arange(6.0).view(2, 3), dim=-1)", run: |call| softmax(call, false) },
    row! { spellings: "F.log_softmax torch.log_softmax Tensor.log_softmax", signature: ALONG, effect: Computes,
        summary: "The logarithm of softmax, without its overflow.",
        example: "F.log_softmax(torch.arange(3.0), dim=0)", run: |call| softmax(call, true) },
    row! { spellings: "torch.logsumexp Tensor.logsumexp", signature: REDUCTION, effect: Computes,
        summary: "The logarithm of the sum of exp(x), without its overflow.",
        example: "torch.arange(3.0).logsumexp(0)",
        run: |call| over_axes(call, |math, x, axes| math.upcast(x, |math, x| {
        let greatest = math.reduce(if x.count() == 0 { Sum } else { Max }, x, axes)?;
        let shift = math.evaluate(term(&greatest).apply(IsInf).choose(0, &greatest))?;
        let powers = math.evaluate((term(x) - &shift).apply(Exp))?;
        let total = math.reduce(Sum, &powers, axes)?;
        math.evaluate(term(total).apply(Log) + shift)
    })) },
    row! { spellings: "F.relu torch.relu Tensor.relu", signature: "x|input, inplace=False", effect: Computes,
        summary: "x where it is positive, and 0 elsewhere.", example: "F.relu(torch.arange(-2, 3))", run: relu },
    row! { spellings: "F.relu_ torch.relu_ Tensor.relu_", signature: "x|input", effect: Writes,
        summary: "relu, written through x.",
        example: "torch.arange(-2, 3).relu_()", run: |call| relu(call).and_then(|result| store(call, &[], &result)) },
    row! { spellings: "F.relu6", signature: "x|input, inplace=False", effect: Computes,
        summary: "x, kept between 0 and 6.", example: "F.relu6(torch.arange(-2.0, 9))", run: relu6 },
    row! { spellings: "F.leaky_relu", signature: "x|input, negative_slope=0.01, inplace=False", effect: Computes,
        summary: "x, scaled down where it is negative.",
        example: "F.leaky_relu(torch.arange(-2.0, 3))", run: leaky_relu },
    row! { spellings: "F.elu", signature: "x|input, alpha=1.0, inplace=False", effect: Computes,
        summary: "x where it is positive, and alpha·(exp(x) - 1) elsewhere.",
        example: "F.elu(torch.arange(-2.0, 3))", run: elu },
    row! { spellings: "F.gelu", signature: "x|input, approximate=\"none\"", effect: Computes,
        summary: "x times the normal distribution's share below x; \"tanh\" approximates it.",
        example: "F.gelu(torch.arange(-2.0, 3))", run: gelu },
    row! { spellings: "F.silu", signature: "x|input, inplace=False", effect: Computes,
        summary: "x · sigmoid(x).", example: "F.silu(torch.arange(-2.0, 3))", run: silu },
    row! { spellings: "F.softplus", signature: "x|input, beta=1.0, threshold=20.0", effect: Computes,
        summary: "log(1 + exp(beta·x)) / beta, a smooth relu.",
        example: "F.softplus(torch.arange(-2.0, 3))", run: softplus },
    row! { spellings: "F.mish", signature: "x|input, inplace=False", effect: Computes,
        summary: "x · tanh(softplus(x)).", example: "F.mish(torch.arange(-2.0, 3))", run: mish },
    row! { spellings: "F.logsigmoid", signature: "x|input", effect: Computes,
        summary: "The logarithm of sigmoid, without its underflow.",
        example: "F.logsigmoid(torch.arange(-2.0, 3))", run: log_sigmoid },
    row! { spellings: "F.selu", signature: "x|input, inplace=False", effect: Computes,
        summary: "elu, with the alpha and the scale that keep a normal input's variance.",
        example: "F.selu(torch.arange(-4.0, 5))", run: selu },
    row! { spellings: "F.celu", signature: "x|input, alpha=1.0, inplace=False", effect: Computes,
        summary: "x where it is positive, and alpha·(exp(x / alpha) - 1) elsewhere.",
        example: "F.celu(torch.arange(-4.0, 5), 2.0)", run: celu },
    row! { spellings: "F.hardtanh", signature: "x|input, min_val=-1.0, max_val=1.0, inplace=False", effect: Computes,
        summary: "x, kept between two bounds.", example: "F.hardtanh(torch.arange(-4.0, 5))", run: hard_tanh },
    row! { spellings: "F.hardsigmoid", signature: "x|input, inplace=False", effect: Computes,
        summary: "relu6(x + 3) / 6.", example: "F.hardsigmoid(torch.arange(-4.0, 5))", run: hard_sigmoid },
    row! { spellings: "F.hardswish", signature: "x|input, inplace=False", effect: Computes,
        summary: "x · hardsigmoid(x).", example: "F.hardswish(torch.arange(-4.0, 5))", run: hard_swish },
    row! { spellings: "F.softsign", signature: "x|input", effect: Computes,
        summary: "x / (1 + |x|).", example: "F.softsign(torch.arange(-4.0, 5))", run: softsign },
    row! { spellings: "F.glu", signature: "x|input, dim=-1", effect: Computes,
        summary: "The first half of an axis, times the sigmoid of the second.",
        example: "F.glu(torch.arange(4.0))", run: glu },
    row! { spellings: "F.prelu", signature: "x|input, weight", effect: Computes,
        summary: "leaky_relu, with one slope or one for each index of axis 1.",
        example: "F.prelu(torch.arange(-4.0, 5), torch.tensor([0.5]))", run: prelu },
];

/// Returns `result`, or writes it through `x` if `inplace` says so.
pub fn apply_inplace(call: &mut Call, result: Value) -> Result<Value> {
    if call.flag("inplace")? { store(call, &[], &result) } else { Ok(result) }
}

fn activate(call: &mut Call, formula: impl FnOnce(&Tensor) -> Formula) -> Result<Value> {
    call.floats("x")?;
    let result = call.returns_upcast(formula)?;
    apply_inplace(call, result)
}

pub fn relu(call: &mut Call) -> Result<Value> {
    rectify(call, None)
}

pub fn relu6(call: &mut Call) -> Result<Value> {
    rectify(call, Some(6))
}

fn rectify(call: &mut Call, ceiling: Option<i32>) -> Result<Value> {
    let x = call.tensor("x")?;
    if x.dtype() == DType::Bool {
        bail!("PyTorch has no relu of bools");
    }
    let result = call
        .returns_formula(ceiling.into_iter().fold(term(x).with(Binary::Max, 0), |x, most| x.with(Binary::Min, most)))?;
    apply_inplace(call, result)
}

pub fn leaky_relu(call: &mut Call) -> Result<Value> {
    let slope = call.get::<f64>("negative_slope")?;
    activate(call, |x| term(x).with(Gt, 0).choose(x, term(x) * slope))
}

pub fn elu(call: &mut Call) -> Result<Value> {
    let alpha = call.get::<f64>("alpha")?;
    activate(call, |x| term(x).with(Gt, 0).choose(x, term(x).apply(Expm1) * alpha))
}

pub fn silu(call: &mut Call) -> Result<Value> {
    activate(call, |x| term(x) * term(x).apply(Sigmoid))
}

pub fn softplus(call: &mut Call) -> Result<Value> {
    let (beta, threshold) = (call.get::<f64>("beta")?, call.get::<f64>("threshold")?);
    activate(call, |x| (term(x) * beta).with(Gt, threshold).choose(x, (term(x) * beta).apply(Exp).apply(Log1p) / beta))
}

pub fn mish(call: &mut Call) -> Result<Value> {
    activate(call, |x| term(x) * term(x).apply(Exp).apply(Log1p).apply(Tanh))
}

pub fn log_sigmoid(call: &mut Call) -> Result<Value> {
    let x = call.floats("x")?;
    let result = call.math().upcast(&x, |math, x| {
        let result = math.evaluate(term(x).with(Binary::Min, 0) - (-term(x).apply(Abs)).apply(Exp).apply(Log1p))?;
        math.in_memory_order(result, &row_major(x.rank()))
    })?;
    call.returns(result)
}

pub fn selu(call: &mut Call) -> Result<Value> {
    let (alpha, scale) = (1.673_263_242_354_377_2, 1.050_700_987_355_480_5);
    activate(call, |x| term(x).with(Gt, 0).choose(x, term(x).apply(Expm1) * alpha) * scale)
}

pub fn celu(call: &mut Call) -> Result<Value> {
    match call.get::<f64>("alpha")? {
        0.0 => bail!("alpha cannot be 0"),
        alpha => activate(call, |x| term(x).with(Gt, 0).choose(x, (term(x) / alpha).apply(Expm1) * alpha)),
    }
}

pub fn hard_tanh(call: &mut Call) -> Result<Value> {
    let (least, most): (f64, f64) = (call.get("min_val")?, call.get("max_val")?);
    if least > most {
        bail!("min_val is {least}, which is more than max_val, {most}");
    }
    activate(call, |x| term(x).with(Binary::Max, least).with(Binary::Min, most))
}

fn ramp(x: &Tensor) -> Formula {
    (term(x) + 3).with(Binary::Max, 0).with(Binary::Min, 6)
}

pub fn hard_sigmoid(call: &mut Call) -> Result<Value> {
    activate(call, |x| ramp(x) / 6)
}

pub fn hard_swish(call: &mut Call) -> Result<Value> {
    activate(call, |x| term(x) * ramp(x) / 6)
}

pub fn softsign(call: &mut Call) -> Result<Value> {
    call.returns_upcast(|x| term(x) / (term(x).apply(Abs) + 1))
}

pub fn glu(call: &mut Call) -> Result<Value> {
    let x = call.floats("x")?;
    let axis = call.axis("dim", &x)?;
    let half = x.shape()[axis] / 2;
    if x.shape()[axis] % 2 != 0 {
        bail!("glu halves axis {}, and its length, {}, is odd", x.axis_label(axis), x.shape()[axis]);
    }
    call.returns_fused(|math| {
        math.upcast(&x, |math, x| {
            math.evaluate(term(x.narrow(axis, 0, half)?) * term(x.narrow(axis, half, half)?).apply(Sigmoid))
        })
    })
}

pub fn prelu(call: &mut Call) -> Result<Value> {
    let (x, weight) = (call.floats("x")?, call.tensor("weight")?);
    check_same_dtype(&x, [&weight])?;
    let slopes = match weight.shape() {
        [] | [1] => weight.squeeze(&[0])?,
        [channels] if x.shape().get(1) == Some(channels) => (2..x.rank()).try_fold(weight, |it, _| it.unsqueeze(1))?,
        _ => {
            bail!("prelu takes one slope, or one for each index of axis 1 of {}, not {}", x.summary(), weight.summary())
        }
    };
    call.returns_formula(term(&x).with(Gt, 0).choose(&x, term(&x) * slopes))
}

pub fn gelu(call: &mut Call) -> Result<Value> {
    let cubic = |x: &Tensor| (term(x) + term(x).with(Pow, 3) * 0.044_715) * FRAC_2_PI.sqrt();
    match call.get::<String>("approximate")?.as_str() {
        "none" => activate(call, |x| term(x) * 0.5 * ((term(x) * FRAC_1_SQRT_2).apply(Erf) + 1)),
        "tanh" => activate(call, |x| term(x) * 0.5 * (cubic(x).apply(Tanh) + 1)),
        other => bail!("approximate is \"none\" or \"tanh\", not {other:?}"),
    }
}

pub fn softmax(call: &mut Call, as_logarithm: bool) -> Result<Value> {
    let mut x = call.tensor("x")?;
    if let Some(dtype) = call.optional("dtype")? {
        x = call.math().converted(&x, dtype)?;
    }
    call.rules.check_floats(call.name, x.dtype())?;
    let (input, axis) = if call.given("dim").is_some() {
        call.along(&x)?
    } else {
        let axis = usize::from(!matches!(x.rank(), 0 | 1 | 3));
        call.context.note(format!("{} without dim works along axis {axis} here; the last is dim=-1", call.name));
        (with_rank(x.clone(), 1)?, axis)
    };
    let result = call.math().softmax(&input, axis, as_logarithm)?;
    call.returns(if x.rank() == 0 { result.squeeze(&[0])? } else { result })
}

impl Math<'_> {
    pub fn softmax(&mut self, x: &Tensor, axis: usize, as_logarithm: bool) -> Result<Tensor> {
        if x.dtype().family() == Family::Complex {
            bail!("softmax needs real numbers, not {}", x.dtype());
        }
        self.fused(|math| {
            let floats = math.converted(x, math.rules.float_for(x.dtype()))?;
            floats.softmax(math.context, axis, as_logarithm)
        })
    }
}
