//! Order statistics: medians and quantiles, read from the sorted values.

use itertools::Itertools;

use super::sorting::{ranking, values_and_indices};
use crate::backend::ReduceOp::{Any, ArgMax};
use crate::backend::Unary::IsNan;
use crate::backend::{Binary, Device};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail};
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Array, Rules, Value};
use crate::layout::row_major;
use crate::tensor::{Selection, Tensor};

const NUMPY_QUANTILE: &str = "x|a, q, dim|axis=None, *, method=\"linear\", keepdim|keepdims=False";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.median Tensor.median", signature: "x|input, dim|axis=None, keepdim|keepdims=False", effect: Computes,
        summary: "The middle value, or the lower of two; along an axis, (values, indices). NaN wins.",
        example: "torch.tensor([[3, 9, 4, 1]]).median(dim=1)", run: lower_median },
    row! { spellings: "np.median", signature: "x|a, dim|axis=None, *, keepdim|keepdims=False", effect: Computes,
        summary: "The middle value, or the mean of two, over some axes or all. NaN wins.",
        example: "np.median([3, 9, 4, 1])", run: |call| quantiles(call, &0.5.into(), 1.0, "linear") },
    row! { spellings: "torch.kthvalue Tensor.kthvalue", signature: "x|input, k, dim=-1, keepdim=False", effect: Computes,
        summary: "The kth least value along an axis, counted from 1, as (values, indices).",
        example: "torch.tensor([3, 9, 4]).kthvalue(2)", run: kth_value },
    row! { spellings: "torch.quantile Tensor.quantile",
        signature: "x|input, q, dim=None, keepdim=False, *, method|interpolation=\"linear\"", effect: Computes,
        summary: "The value below which a share q lies: linear, lower, higher, nearest or midpoint. A vector q adds a first axis.",
        example: "torch.arange(5.0).quantile(torch.tensor([0.1, 0.5]))", run: |call| asked_quantiles(call, 1.0) },
    row! { spellings: "np.quantile", signature: NUMPY_QUANTILE, effect: Computes,
        summary: "As torch.quantile, over any axes and with any shape of q.",
        example: "np.quantile(np.arange(6).reshape(2, 3), [0.25, 1], axis=1)", run: |call| asked_quantiles(call, 1.0) },
    row! { spellings: "np.percentile", signature: NUMPY_QUANTILE, effect: Computes,
        summary: "np.quantile, with q from 0 to 100.",
        example: "np.percentile([4, 1, 2, 2], 75)", run: |call| asked_quantiles(call, 100.0) },
];

/// A tensor with the axes to reduce merged into a last one, and the indices that sort it along that.
struct Lanes {
    values: Tensor,
    order: Tensor,
    /// The shape of the result.
    shape: Vec<usize>,
}

impl Lanes {
    fn new(call: &mut Call, x: &Tensor, axes: &[usize]) -> Result<Self> {
        let (keeps, kept) = (call.flag("keepdim")?, (0..x.rank()).filter(|axis| !axes.contains(axis)).collect_vec());
        let size = |axis| if axes.contains(&axis) { keeps.then_some(1) } else { Some(x.shape()[axis]) };
        let values = call.math().grouped(x, &[&kept, axes])?;
        if values.shape()[1] == 0 {
            bail!("{} needs at least one value, and the tensor is {}", call.name, x.summary());
        }
        let order = ranking(call, &values, 1, values.shape()[1], false)?;
        Ok(Self { values, order, shape: (0..x.rank()).filter_map(size).collect() })
    }

    fn length(&self) -> usize {
        self.values.shape()[1]
    }

    /// The values at `indices`, which is `[lanes, any]`.
    fn at(&self, math: &mut Math, indices: &Tensor) -> Result<Tensor> {
        Selection::along(math.context, &self.values, 1, indices)?.gather(math.context, &[0, 1])
    }

    /// The values at `indices`, which is `[lanes, 1]`, and those indices, each with the result's shape.
    fn picked(&self, call: &mut Call, indices: &Tensor) -> Result<[Tensor; 2]> {
        let (mut math, rule) = (Math { context: call.context, rules: call.rules }, call.rules.reshape());
        let (values, indices) = (self.at(&mut math, indices)?, math.cast(indices, DType::I64)?);
        Ok([values.reshape_view(&self.shape, rule)?, indices.reshape_view(&self.shape, rule)?])
    }
}

fn lower_median(call: &mut Call) -> Result<Value> {
    let x = call.tensor("x")?;
    if x.dtype() == DType::Bool {
        bail!("PyTorch finds no median of bools");
    }
    if x.count() == 0 && x.dtype().is_inexact() && call.given("dim").is_none() {
        return Tensor::scalar(Scalar::Float(f64::NAN), x.dtype())?
            .on_device(call.context, x.device())
            .and_then(|nan| call.returns(nan));
    }
    let axes = call.reduced_axis(&x)?;
    let lanes = Lanes::new(call, &x, &axes)?;
    let (middle, mut math) = (lanes.order.narrow(1, (lanes.length() - 1) / 2, 1)?, call.math());
    let is_nan = math.unary(IsNan, &lanes.values)?;
    let (has_nan, first_nan) = (math.reduce(Any, &is_nan, &[1])?, math.reduce_in(ArgMax, &is_nan, &[1], DType::U8)?);
    let indices = math.choose(&has_nan, first_nan, middle)?;
    let [values, indices] = lanes.picked(call, &indices)?;
    if call.given("dim").is_some() { Ok(values_and_indices(call, values, indices)) } else { call.returns(values) }
}

fn kth_value(call: &mut Call) -> Result<Value> {
    let (x, k) = (call.tensor("x")?, call.get::<usize>("k")?);
    let axes = call.reduced_axis(&x)?;
    let lanes = Lanes::new(call, &x, &axes)?;
    if !(1..=lanes.length()).contains(&k) {
        bail!("k must be from 1 to {}, not {k}", lanes.length());
    }
    let [values, indices] = lanes.picked(call, &lanes.order.narrow(1, k - 1, 1)?)?;
    Ok(values_and_indices(call, values, indices))
}

fn asked_quantiles(call: &mut Call, whole: f64) -> Result<Value> {
    let (q, method) = (call.value("q"), call.get::<String>("method")?);
    if call.rules == Rules::Torch {
        let x = call.tensor("x")?;
        call.reduced_axis(&x)?;
        if !matches!(x.dtype(), DType::F32 | DType::F64) {
            bail!("PyTorch's quantile takes float32 or float64, not {}", x.dtype());
        }
        if x.count() == 0 {
            bail!("quantile needs at least one value, and the tensor is {}", x.summary());
        }
        if q.as_scalar().is_none() && !q.as_array().is_some_and(|q| q.rank() < 2 && q.dtype() == x.dtype()) {
            bail!("q is a number, or a vector of {}", x.dtype());
        }
    }
    quantiles(call, &q, whole, &method)
}

/// The quantiles at `q`, which counts up to `whole`.
fn quantiles(call: &mut Call, q: &Value, whole: f64, method: &str) -> Result<Value> {
    let (x, rules) = (call.tensor("x")?, call.rules);
    let [low, high]: [fn(f64) -> f64; 2] = match method {
        "linear" | "midpoint" => [f64::floor, f64::ceil],
        "lower" => [f64::floor, f64::floor],
        "higher" => [f64::ceil, f64::ceil],
        "nearest" => [f64::round_ties_even, f64::round_ties_even],
        _ => bail!("tx has the methods linear, lower, higher, nearest and midpoint, not {method:?}"),
    };
    let is_extreme = matches!(q, Value::Int(_)) && whole == 1.0;
    let interpolates = method == "midpoint" || (method == "linear" && !is_extreme);
    // In NumPy a Python number keeps the precision of x, and a list brings its own.
    let q_dtype = if q.as_scalar().is_some() { x.dtype() } else { call.convert::<Tensor>(q)?.dtype() };
    let dtype = match rules.promote(x.dtype(), q_dtype) {
        _ if !interpolates => x.dtype(),
        common if x.dtype().family() == Family::Float => common,
        _ => DType::F64,
    };
    let q = Array::from_data(call.context, q, rules, Some(rules.either(x.dtype(), DType::F64)), Device::Cpu)?;
    call.context.may_read(&q)?;
    let shares = q.values(&call.context.task)?.into_iter().map(|q| q.to_f64() / whole).collect_vec();
    if let Some(share) = shares.iter().find(|share| !(0.0..=1.0).contains(*share)) {
        bail!("q must be from 0 to {whole}, not {}", share * whole);
    }
    let axes = call.reduced_axes(&x)?;
    let lanes = Lanes::new(call, &x, &axes)?;
    let rank = |n: usize| {
        Scalar::Float(shares[n] * (lanes.length() - 1) as f64).cast(q.dtype()).to_f64().min((lanes.length() - 1) as f64)
    };
    let result = call.math().fused(|math| {
        let mut column = |dtype, entry: &dyn Fn(f64) -> f64| {
            Tensor::generate(math.context, x.device(), dtype, &[shares.len()], |_, n| Ok(Scalar::Float(entry(rank(n)))))
        };
        let weight = column(DType::F64, &|rank| if method == "midpoint" { 0.5 } else { rank.fract() })?;
        let [below, above] = [column(DType::I64, &low)?, column(DType::I64, &high)?].map(|ranks| {
            let indices =
                Selection::new(math.context, &lanes.order, &[(1, ranks)], 1)?.gather(math.context, &[0, 1])?;
            lanes.at(math, &indices).and_then(|values| math.converted(&values, dtype))
        });
        let (below, above) = (below?, above?);
        let between = if interpolates { lerp(math, &below, &above, &weight)? } else { below };
        // NaN sorts last.
        let last = lanes.at(math, &lanes.order.narrow(1, lanes.length() - 1, 1)?)?;
        let result = math.evaluate(term(&last).apply(IsNan).choose(&last, between))?;
        let result = math.converted(&result, dtype)?.swap_axes(0, 1)?;
        let result = result.reshape(math.context, &[q.shape(), &lanes.shape].concat(), rules.reshape())?;
        // PyTorch has the quantiles of one lane side by side, and NumPy one quantile of all lanes.
        let mut order = row_major(result.rank());
        order.rotate_left(rules.either(q.rank(), 0));
        math.in_memory_order(result, &order)
    })?;
    call.returns(result)
}

/// From the nearer end, as both libraries do.
fn lerp(math: &mut Math, low: &Tensor, high: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let gap = || term(high) - low;
    math.evaluate(term(weight).with(Binary::Lt, 0.5).choose(gap() * weight + low, gap() * (term(weight) - 1) + high))
}
