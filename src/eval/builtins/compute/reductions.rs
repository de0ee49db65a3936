//! Reductions over axes, and running totals along one.

use crate::backend::Binary::{self, Div, Ne, Sub};
use crate::backend::ReduceOp::{self, *};
use crate::backend::Unary::{Abs, IsNan, Sqrt};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value};
use crate::layout::row_major;
use crate::tensor::Tensor;

pub const REDUCTION: &str = "x|input|a, dim|axis=None, keepdim|keepdims=False, *, out=None";
const TYPED_REDUCTION: &str = "x|input|a, dim|axis=None, keepdim|keepdims=False, *, dtype=None, out=None";
const EXTREME: &str = "x|input, dim|axis|other=None, keepdim|keepdims=False";
const VARIANCE: &str = "x|input, dim|axis=None, unbiased=True, keepdim|keepdims=False, *, correction|ddof=None";
const SCAN: &str = "x|input|a, dim|axis=None, dtype=None, *, out=None";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.sum .sum", signature: TYPED_REDUCTION, effect: Computes,
        summary: "The sum over some axes, or all; integers are summed in 64 bits.",
        example: "torch.arange(6).view(2, 3).sum(dim=1)", run: |call| reduce(call, Sum) },
    row! { spellings: "*.prod .prod", signature: TYPED_REDUCTION, effect: Computes,
        summary: "The product over an axis, or all.",
        example: "torch.arange(1, 5).prod()", run: |call| reduce(call, Prod) },
    row! { spellings: "*.mean .mean", signature: TYPED_REDUCTION, effect: Computes,
        summary: "The mean over some axes, or all; PyTorch wants floats.",
        example: "torch.arange(6.0).view(2, 3).mean(-1, keepdim=True)", run: |call| reduce(call, Mean) },
    row! { spellings: "*.amax Tensor.amax np.max ndarray.max", signature: REDUCTION, effect: Computes,
        summary: "The greatest value over some axes, or all; NaN wins.",
        example: "np.arange(6).reshape(2, 3).max(axis=0)", run: |call| reduce(call, Max) },
    row! { spellings: "*.amin Tensor.amin np.min ndarray.min", signature: REDUCTION, effect: Computes,
        summary: "The least value over some axes, or all; NaN wins.",
        example: "np.arange(6).reshape(2, 3).min(axis=0)", run: |call| reduce(call, Min) },
    row! { spellings: "torch.max Tensor.max", signature: EXTREME, effect: Computes,
        summary: "The greatest value; along an axis, (values, indices); against a tensor, the greater of each pair.",
        example: "torch.arange(6).view(2, 3).max(dim=1).indices", run: |call| extreme(call, Max, ArgMax, Binary::Max) },
    row! { spellings: "torch.min Tensor.min", signature: EXTREME, effect: Computes,
        summary: "The least value; along an axis, (values, indices); against a tensor, the lesser of each pair.",
        example: "torch.arange(6).view(2, 3).min(dim=1).values", run: |call| extreme(call, Min, ArgMin, Binary::Min) },
    row! { spellings: "torch.aminmax Tensor.aminmax", signature: REDUCTION, effect: Computes,
        summary: "The least and the greatest value, as (min, max).",
        example: "torch.arange(6).aminmax()",
        run: |call| Ok(Value::named_tuple(&["min", "max"], [reduce(call, Min)?, reduce(call, Max)?])) },
    row! { spellings: "np.ptp", signature: REDUCTION, effect: Computes,
        summary: "The greatest value less the least.",
        example: "np.ptp([3, 9, 4])", run: |call| {
        over_axes(call, |math, x, axes| {
            let (high, low) = (math.reduce(Max, x, axes)?, math.reduce(Min, x, axes)?);
            math.binary(Sub, high, low)
        })
    } },
    row! { spellings: "*.argmax .argmax", signature: REDUCTION, effect: Computes,
        summary: "Where the first greatest value is, along an axis or in flat order.",
        example: "torch.tensor([3, 9, 4]).argmax()", run: |call| reduce(call, ArgMax) },
    row! { spellings: "*.argmin .argmin", signature: REDUCTION, effect: Computes,
        summary: "Where the first least value is, along an axis or in flat order.",
        example: "torch.tensor([3, 9, 4]).argmin()", run: |call| reduce(call, ArgMin) },
    row! { spellings: "*.any .any", signature: REDUCTION, effect: Computes,
        summary: "Whether some element is nonzero.",
        example: "(torch.arange(4) > 2).any()", run: |call| quantify(call, Any) },
    row! { spellings: "*.all .all", signature: REDUCTION, effect: Computes,
        summary: "Whether every element is nonzero.",
        example: "(torch.arange(4) > 2).all()", run: |call| quantify(call, All) },
    row! { spellings: "*.count_nonzero Tensor.count_nonzero", signature: REDUCTION, effect: Computes,
        summary: "How many elements are nonzero.",
        example: "torch.eye(3).count_nonzero()", run: |call| over_axes(call, |math, x, axes| {
        let nonzero = math.binary(Ne, x, false)?;
        math.reduce(Sum, &nonzero, axes)
    }) },
    row! { spellings: "torch.std Tensor.std", signature: VARIANCE, effect: Computes,
        summary: "The standard deviation, dividing by n - 1 unless told otherwise.",
        example: "torch.arange(4.0).std()", run: |call| variance(call, true) },
    row! { spellings: "torch.var Tensor.var", signature: VARIANCE, effect: Computes,
        summary: "The variance, dividing by n - 1 unless told otherwise.",
        example: "torch.arange(4.0).var(unbiased=False)", run: |call| variance(call, false) },
    row! { spellings: "np.std ndarray.std",
        signature: "x|a, dim|axis=None, dtype=None, *, correction|ddof=0, keepdim|keepdims=False", effect: Computes,
        summary: "The standard deviation, dividing by n unless told otherwise.",
        example: "np.arange(4).std()", run: |call| variance(call, true) },
    row! { spellings: "np.var ndarray.var",
        signature: "x|a, dim|axis=None, dtype=None, *, correction|ddof=0, keepdim|keepdims=False", effect: Computes,
        summary: "The variance, dividing by n unless told otherwise.",
        example: "np.arange(4).var()", run: |call| variance(call, false) },
    row! { spellings: "torch.std_mean", signature: VARIANCE, effect: Computes,
        summary: "The standard deviation and the mean.",
        example: "torch.std_mean(torch.arange(4.0))",
        run: |call| Ok(Value::tuple([variance(call, true)?, reduce(call, Mean)?])) },
    row! { spellings: "torch.var_mean", signature: VARIANCE, effect: Computes,
        summary: "The variance and the mean.",
        example: "torch.var_mean(torch.arange(4.0))",
        run: |call| Ok(Value::tuple([variance(call, false)?, reduce(call, Mean)?])) },
    row! { spellings: "*.nansum Tensor.nansum", signature: REDUCTION, effect: Computes,
        summary: "The sum, leaving out NaN.",
        example: "np.nansum([1.0, np.nan])",
        run: |call| over_axes(call, |math, x, axes| reduce_without_nan(math, Sum, x, axes)) },
    row! { spellings: "*.nanmean Tensor.nanmean", signature: REDUCTION, effect: Computes,
        summary: "The mean, leaving out NaN.",
        example: "np.nanmean([1.0, np.nan])",
        run: |call| over_axes(call, |math, x, axes| reduce_without_nan(math, Mean, x, axes)) },
    row! { spellings: "np.nanmax", signature: REDUCTION, effect: Computes,
        summary: "The greatest value, leaving out NaN.",
        example: "np.nanmax([1.0, np.nan])",
        run: |call| over_axes(call, |math, x, axes| reduce_without_nan(math, Max, x, axes)) },
    row! { spellings: "np.nanmin", signature: REDUCTION, effect: Computes,
        summary: "The least value, leaving out NaN.",
        example: "np.nanmin([1.0, np.nan])",
        run: |call| over_axes(call, |math, x, axes| reduce_without_nan(math, Min, x, axes)) },
    row! { spellings: "*.cumsum .cumsum", signature: SCAN, effect: Computes,
        summary: "The running sum along an axis; without one, NumPy flattens first.",
        example: "torch.arange(5).cumsum(0)", run: |call| scan(call, Sum) },
    row! { spellings: "*.cumprod .cumprod", signature: SCAN, effect: Computes,
        summary: "The running product along an axis; without one, NumPy flattens first.",
        example: "torch.arange(1, 5).cumprod(0)", run: |call| scan(call, Prod) },
    row! { spellings: "*.diff Tensor.diff", signature: "x|input|a, n=1, dim|axis=-1", effect: Computes,
        summary: "The differences between neighbours along an axis, taken n times.",
        example: "np.diff([1, 4, 9, 16])", run: differences },
    row! { spellings: "*.trace .trace", signature: "x|input|a, offset=0", effect: Computes,
        summary: "The sum of a diagonal of the first two axes.", example: "torch.eye(3).trace()", run: trace },
];

/// Runs a computation that reduces the axes which the call names down to length 1.
pub fn over_axes(
    call: &mut Call,
    compute: impl FnOnce(&mut Math, &Tensor, &[usize]) -> Result<Tensor>,
) -> Result<Value> {
    let x = call.tensor("x")?;
    let axes = call.reduced_axes(&x)?;
    let reduced = call.math().fused(|math| compute(math, &x, &axes))?;
    let result = call.apply_keepdim(reduced, &axes)?;
    call.returns_via_out(result)
}

/// Unlike PyTorch's other reductions, `any` and `all` take `dim=()` for no axis.
fn quantify(call: &mut Call, op: ReduceOp) -> Result<Value> {
    if !call.value("dim").as_sequence().is_some_and(|axes| axes.is_empty()) {
        return reduce(call, op);
    }
    let x = call.tensor("x")?;
    let result = call.math().reduce(op, &x, &[])?;
    call.returns_via_out(result)
}

fn reduce(call: &mut Call, op: ReduceOp) -> Result<Value> {
    if matches!(op, ArgMin | ArgMax) || (op == Prod && call.rules == Rules::Torch) {
        let x = call.tensor("x")?;
        call.reduced_axis(&x)?;
    }
    match call.optional::<DType>("dtype")? {
        None => over_axes(call, |math, x, axes| math.reduce(op, x, axes)),
        Some(dtype) if op == Mean && !dtype.is_inexact() => bail!("a mean needs a float dtype, not {dtype}"),
        Some(dtype) => over_axes(call, |math, x, axes| math.reduce_in(op, x, axes, dtype)),
    }
}

fn extreme(call: &mut Call, value: ReduceOp, place: ReduceOp, pairwise: Binary) -> Result<Value> {
    let x = call.tensor("x")?;
    match call.given("dim") {
        None => reduce(call, value),
        Some(Value::Array(other)) => call.returns_formula(term(x).with(pairwise, &other.get().tensor)),
        Some(_) => {
            let axes = call.reduced_axis(&x).map_err(|error| match call.given("dim") {
                Some(Value::Tuple(_) | Value::List(_)) => error.with_fix(format!("a{} takes several", call.name)),
                _ => error,
            })?;
            let places = call.math().reduce_in(place, &x, &axes, x.dtype());
            let values = reduce(call, value)?;
            Ok(Value::named_tuple(
                &["values", "indices"],
                [values, call.rules.value(call.apply_keepdim(places?, &axes)?)],
            ))
        }
    }
}

fn variance(call: &mut Call, root: bool) -> Result<Value> {
    let mut x = call.tensor("x")?;
    if let Some(dtype) = call.optional("dtype")? {
        x = call.math().converted(&x, dtype)?;
    }
    // PyTorch reads x.std(False) as unbiased=False.
    let (axes, unbiased) = match call.given("dim") {
        Some(Value::Bool(unbiased)) if call.rules == Rules::Torch => (row_major(x.rank()), unbiased),
        _ => (call.reduced_axes(&x)?, call.flag("unbiased")?),
    };
    let correction = call.get_or("correction", f64::from(unbiased))?;
    let count = axes.iter().map(|&axis| x.shape()[axis] as f64).product::<f64>();
    if count <= correction {
        call.context.note(format!("{} divides by {count} - {correction} here, and so has no finite value", call.name));
    }
    let reduced = call.math().fused(|math| {
        if math.is_torch() || x.dtype() != DType::F16 {
            return math.reduce(Variance { correction, root }, &x, &axes);
        }
        // NumPy rounds to float16 after each of these steps, and can overflow on the way.
        let per = |total: Tensor, count| Tensor::scalar(Scalar::Float(count), DType::F64).map(|n| term(total) / n);
        let total = math.reduce(Sum, &x, &axes)?;
        let mean = math.evaluate(per(total, count)?).and_then(|mean| math.converted(&mean, DType::F16))?;
        let squares = math.evaluate((term(&x) - mean).apply(Abs).with(Binary::Pow, 2))?;
        let total = math.reduce(Sum, &squares, &axes)?;
        let variance = math.evaluate(per(total, (count - correction).max(0.0))?)?;
        let variance = math.converted(&variance, DType::F16)?;
        if root { math.unary(Sqrt, &variance) } else { Ok(variance) }
    })?;
    let result = call.apply_keepdim(reduced, &axes)?;
    call.returns(result)
}

fn reduce_without_nan(math: &mut Math, op: ReduceOp, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    if !x.dtype().is_inexact() {
        return math.reduce(op, x, axes);
    }
    let neutral = match op {
        Max => f64::NEG_INFINITY,
        Min => f64::INFINITY,
        _ => 0.0,
    };
    let known = math.evaluate(!term(x).apply(IsNan))?;
    let filled = math.choose(&known, x, neutral)?;
    let reduced = math.reduce(if op == Mean { Sum } else { op }, &filled, axes)?;
    let count = math.reduce(Sum, &known, axes)?;
    match op {
        Sum => Ok(reduced),
        Mean => math.binary(Div, reduced, count).and_then(|mean| math.converted(&mean, x.dtype())),
        _ => math.choose(&count, reduced, f64::NAN),
    }
}

fn scan(call: &mut Call, op: ReduceOp) -> Result<Value> {
    let (x, dtype) = (call.tensor("x")?, call.optional("dtype")?);
    let (lined_up, axis) = match (call.given("dim"), call.rules) {
        (Some(_), _) => call.along(&x)?,
        (None, rules) if rules.flattens_without_axis() => {
            (x.reshape(call.context, &[x.count()], call.rules.reshape())?, 0)
        }
        (None, _) => {
            return Err(error!("PyTorch's {} needs an axis", call.name).with_fix(format!("x.{}(dim=-1)", call.name)));
        }
    };
    let result = call.math().scan(op, &lined_up, axis, dtype)?;
    call.returns_via_out(if x.rank() == 0 && call.rules == Rules::Torch { result.squeeze(&[0])? } else { result })
}

fn differences(call: &mut Call) -> Result<Value> {
    let (x, times) = (call.tensor("x")?, call.get::<usize>("n")?);
    let axis = call.axis("dim", &x)?;
    if times > 1000 {
        bail!("n={times} is past the limit of 1000 differences");
    }
    let op = if x.dtype() == DType::Bool { Ne } else { Sub };
    let result = call.math().fused(|math| {
        (0..times.min(x.shape()[axis])).try_fold(x.clone(), |x, _| {
            let length = x.shape()[axis] - 1;
            math.binary(op, x.narrow(axis, 1, length)?, x.narrow(axis, 0, length)?)
        })
    })?;
    call.returns(result)
}

fn trace(call: &mut Call) -> Result<Value> {
    let x = call.tensor("x")?;
    if x.rank() < 2 || (x.rank() > 2 && call.rules == Rules::Torch) {
        bail!("trace needs a matrix, not {}", x.summary());
    }
    let (diagonal, last) = (x.diagonal(call.get("offset")?, 0, 1)?, [x.rank() - 2]);
    let total = call.math().reduce(Sum, &diagonal, &last)?;
    call.returns(total.squeeze(&last)?)
}
