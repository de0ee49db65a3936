//! Layer, RMS, group, instance and batch normalisation.

use itertools::Itertools;

use super::{check_same_dtype, dense_from, suggested_order};
use crate::backend::Binary::Pow;
use crate::backend::Lane;
use crate::backend::ReduceOp::{Mean, Variance};
use crate::backend::Unary::Rsqrt;
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::arithmetic::{Formula, Math, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::layout::row_major;
use crate::tensor::Tensor;
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.layer_norm torch.layer_norm",
        signature: "x|input, normalized_shape, weight=None, bias=None, eps=1e-5", effect: Computes,
        summary: "Gives the last axes mean 0 and variance 1, then scales and shifts; the result is contiguous.",
        example: "F.layer_norm(torch.arange(8.0).view(2, 4), (4,))", run: layer_norm },
    row! { spellings: "F.rms_norm torch.rms_norm", signature: "x|input, normalized_shape, weight=None, eps=None",
        effect: Computes,
        summary: "Divides by the root mean square of the last axes, then scales.",
        example: "F.rms_norm(torch.arange(8.0).view(2, 4), (4,))", run: rms_norm },
    row! { spellings: "F.group_norm torch.group_norm", signature: "x|input, num_groups, weight=None, bias=None, eps=1e-5",
        effect: Computes,
        summary: "Gives each group of channels in each sample mean 0 and variance 1, then scales and shifts each channel.",
        example: "F.group_norm(torch.arange(8.0).view(1, 4, 2), 2)", run: group_norm },
    row! { spellings: "F.instance_norm",
        signature: "x|input, running_mean=None, running_var=None, weight=None, bias=None, use_input_stats=True, \
            momentum=0.1, eps=1e-5", effect: Computes,
        summary: "Gives each channel of each sample mean 0 and variance 1, then scales and shifts it.",
        example: "F.instance_norm(torch.arange(6.0).view(1, 2, 3))",
        run: |call| {
        let (x, measures) = (call.tensor("x")?, call.flag("use_input_stats")?);
        instance_norm(call, &x, measures)
    } },
    row! { spellings: "F.batch_norm",
        signature: "x|input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5",
        effect: Computes,
        summary: "Normalises each channel by its running statistics; in training by the batch's, and updates them in place.",
        example: "F.batch_norm(torch.arange(6.0).view(3, 2), torch.ones(2), torch.tensor([4.0, 1.0]))",
        run: |call| call.flag("training").and_then(|measures| batch_norm(call, measures)) },
];

/// The optional arguments `names`, which must have `shape`.
fn parameters<const N: usize>(call: &mut Call, names: [&str; N], shape: &[usize]) -> Result<[Option<Tensor>; N]> {
    let mut tensors = [const { None }; N];
    for (tensor, name) in tensors.iter_mut().zip(names) {
        *tensor = call.optional_tensor(name)?;
        if let Some(wrong) = tensor.as_ref().filter(|tensor| tensor.shape() != shape) {
            bail!("{name} must have shape {}, not {}", text::list(shape), text::list(wrong.shape()));
        }
    }
    Ok(tensors)
}

/// As [`parameters`], where a narrow float may also have parameters of `float32`.
fn typed_parameters(call: &mut Call, x: &Tensor, names: [&str; 2], shape: &[usize]) -> Result<[Option<Tensor>; 2]> {
    let tensors = parameters(call, names, shape)?;
    check_same_dtype(x, tensors.iter().flatten().filter(|it| it.dtype() != Lane::of(x.dtype()).dtype()))?;
    Ok(tensors)
}

/// As [`typed_parameters`], with a value for each channel, and lined up with axis 1 of `x`.
fn per_channel(call: &mut Call, x: &Tensor, names: [&str; 2]) -> Result<[Option<Tensor>; 2]> {
    let Some(&channels) = x.shape().get(1) else { bail!("{} takes [N, C, …], not {}", call.name, x.summary()) };
    let line_up = |vector: Tensor| (2..x.rank()).try_fold(vector, |vector, _| vector.unsqueeze(1));
    let [a, b] = typed_parameters(call, x, names, &[channels])?.map(|vector| vector.map(line_up).transpose());
    Ok([a?, b?])
}

fn moments(math: &mut Math, x: &Tensor, axes: &[usize]) -> Result<[Tensor; 2]> {
    Ok([math.reduce(Mean, x, axes)?, math.reduce(Variance { correction: 0.0, root: false }, x, axes)?])
}

fn standardised(x: &Tensor, [mean, variance]: [Tensor; 2], eps: f64) -> Formula {
    (term(x) - mean) * (term(variance) + eps).apply(Rsqrt)
}

/// Returns `normalise(x) * weight + bias` in `order`, computed in 32 bits or more.
fn affine(
    call: &mut Call,
    x: &Tensor,
    [weight, bias]: [Option<Tensor>; 2],
    order: &[usize],
    normalise: impl FnOnce(&mut Math, &Tensor) -> Result<Formula>,
) -> Result<Value> {
    call.returns_fused(|math| {
        let result = math.upcast(x, |math, x| {
            let scaled = weight.into_iter().fold(normalise(math, x)?, |x, weight| x * weight);
            let result = math.evaluate(bias.into_iter().fold(scaled, |x, bias| x + bias))?;
            math.converted(&result, x.dtype())
        })?;
        dense_from(math, result, order, x)
    })
}

/// The input, and the last axes that `normalized_shape` covers.
fn trailing_axes(call: &mut Call) -> Result<(Tensor, Vec<usize>)> {
    let (x, shape) = (call.floats("x")?, call.get::<Vec<usize>>("normalized_shape")?);
    if shape.is_empty() || !x.shape().ends_with(&shape) {
        bail!("{} does not end in the axes {} that {} works on", x.summary(), text::list(&shape), call.name);
    }
    let axes = (x.rank() - shape.len()..x.rank()).collect();
    Ok((x, axes))
}

pub fn layer_norm(call: &mut Call) -> Result<Value> {
    let ((x, axes), eps) = (trailing_axes(call)?, call.get("eps")?);
    let weights = typed_parameters(call, &x, ["weight", "bias"], &x.shape()[axes[0]..])?;
    affine(call, &x, weights, &row_major(x.rank()), |math, x| Ok(standardised(x, moments(math, x, &axes)?, eps)))
}

pub fn rms_norm(call: &mut Call) -> Result<Value> {
    let (x, axes) = trailing_axes(call)?;
    let eps = call.get_or("eps", if Lane::of(x.dtype()) == Lane::F32 { f32::EPSILON.into() } else { f64::EPSILON })?;
    let [weight] = parameters(call, ["weight"], &x.shape()[axes[0]..])?;
    affine(call, &x, [weight, None], &suggested_order(&x), |math, x| {
        let squares = math.binary(Pow, x, 2)?;
        Ok(term(x) * (term(math.reduce(Mean, &squares, &axes)?) + eps).apply(Rsqrt))
    })
}

pub fn group_norm(call: &mut Call) -> Result<Value> {
    let (x, groups, eps) = (call.floats("x")?, call.get::<usize>("num_groups")?, call.get("eps")?);
    let weights = per_channel(call, &x, ["weight", "bias"])?;
    if groups == 0 || x.shape()[1] % groups != 0 {
        bail!("{} channels make no {groups} equal groups", x.shape()[1]);
    }
    if x.count() == groups && x.shape()[0] == 1 {
        bail!("PyTorch needs more than one value in each group, and the input is {}", x.summary());
    }
    affine(call, &x, weights, &suggested_order(&x), |math, x| {
        let (shape, rule) =
            ([&[x.shape()[0], groups, x.shape()[1] / groups], &x.shape()[2..]].concat(), math.rules.reshape());
        let grouped = x.reshape_view(&shape, rule)?;
        let moments = moments(math, &grouped, &(2..shape.len()).collect_vec())?;
        Ok(term(math.evaluate(standardised(&grouped, moments, eps))?.reshape(math.context, x.shape(), rule)?))
    })
}

pub fn instance_norm(call: &mut Call, x: &Tensor, measures: bool) -> Result<Value> {
    call.rules.check_floats(call.name, x.dtype())?;
    by_channel(call, x, measures.then(|| (2..x.rank()).collect()), &row_major(x.rank()))
}

pub fn batch_norm(call: &mut Call, measures: bool) -> Result<Value> {
    let x = call.floats("x")?;
    let formats = [MemoryFormat::RowMajor, MemoryFormat::ChannelsLast { rank: x.rank().clamp(4, 5) }];
    let dense = formats
        .into_iter()
        .filter_map(|format| format.order(x.rank()).ok())
        .find(|order| x.layout().is_dense_in(order));
    let order = dense.unwrap_or_else(|| suggested_order(&x));
    by_channel(call, &x, measures.then(|| (0..x.rank()).filter(|&axis| axis != 1).collect()), &order)
}

/// Normalises by the statistics over the `measured` axes, and updates the running ones; or else by those.
fn by_channel(call: &mut Call, x: &Tensor, measured: Option<Vec<usize>>, order: &[usize]) -> Result<Value> {
    let (weights, eps) = (per_channel(call, x, ["weight", "bias"])?, call.get("eps")?);
    let (axes, running) = match (measured, per_channel(call, x, ["running_mean", "running_var"])?) {
        (None, [Some(mean), Some(variance)]) => {
            return affine(call, x, weights, order, |math, x| {
                Ok(standardised(x, [mean, math.converted(&variance, x.dtype())?], eps))
            });
        }
        (None, _) => bail!("{} needs running_mean and running_var, unless it measures its input", call.name),
        (Some(_), [Some(_), None] | [None, Some(_)]) => bail!("give both running_mean and running_var, or neither"),
        (Some(axes), running) => (axes, running),
    };
    let count = axes.iter().map(|&axis| x.shape()[axis] as f64).product::<f64>();
    if count == 1.0 {
        bail!("{} needs more than one value for each channel to measure, and the input is {}", call.name, x.summary());
    }
    let mut measured = Vec::new();
    let result = affine(call, x, weights, order, |math, x| {
        let moments = moments(math, x, &axes)?;
        measured.extend(moments.clone());
        Ok(standardised(x, moments, eps))
    })?;
    // The running variance is the unbiased one.
    for ((old, new), correction) in running.iter().flatten().zip(measured).zip([1.0, count / (count - 1.0)]) {
        let momentum = call.get::<f64>("momentum")?;
        call.math().in_place(old, &[], |math| {
            let new = math.reduce(Mean, &new, &[0])?.squeeze(&[0])?;
            math.evaluate(term(old) * (1.0 - momentum) + term(new) * (momentum * correction))
        })?;
    }
    Ok(result)
}
