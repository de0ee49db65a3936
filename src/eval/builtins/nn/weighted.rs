//! The layers that have weights, which start with the values that PyTorch gives them from the same seed.

use super::convolution::{convolve, convolve_transposed, padded_window};
use super::layer::{Forward, Layer, ONE_INPUT};
use super::{activations, attention, functions, normalisation, per_axis};
use crate::backend::{Binary, Lane};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::eval::builtins::Effect::Creates;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Value, convert};
use crate::layout::Layout;
use crate::tensor::{Selection, Tensor};

type Function = fn(&mut Call) -> Result<Value>;

/// A row for the layer of one rank, whose example's input has `$shape`.
macro_rules! ranked {
    ($class:literal, $signature:expr, $summary:expr, $settings:literal, $shape:literal, $run:expr) => {
        row! { spellings: concat!("nn.", $class), signature: $signature, effect: Creates, summary: $summary,
        example: concat!("nn.", $class, "(", $settings, ").eval()(torch.arange(16.0).view(", $shape, "))"), run: $run }
    };
}

const CONV: &str = "in_channels, out_channels, kernel_size, stride=1, padding=0, dilation=1, groups=1, bias=True, \
    padding_mode=\"zeros\", device=None, dtype=None";
const TRANSPOSED: &str = "in_channels, out_channels, kernel_size, stride=1, padding=0, output_padding=0, groups=1, \
    bias=True, dilation=1, *, device=None, dtype=None";
const BATCH: &str = "num_features, eps=1e-5, momentum=0.1, affine=True, track_running_stats=True, device=None, dtype=None, *, bias=True";
const INSTANCE: &str = "num_features, eps=1e-5, momentum=0.1, affine=False, track_running_stats=False, device=None, dtype=None, *, bias=True";

const CONVOLVES: &str = "The convolution of that rank in F, with uniform weights; it may pad in any mode of F.pad.";
const TRANSPOSES: &str = "The transposed convolution of that rank in F, with uniform weights.";
const OVER_BATCH: &str = "F.batch_norm: by the running statistics in eval mode, and by the batch's in training mode.";
const OVER_INSTANCE: &str = "F.instance_norm.";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "nn.Linear", signature: "in_features, out_features, bias=True, device=None, dtype=None", effect: Creates,
        summary: "F.linear, with uniform weights.", example: "nn.Linear(3, 4)(torch.ones(2, 3))", run: linear },
    ranked!("Conv1d", CONV, CONVOLVES, "2, 3, 2", "1, 2, 8", |call| convolution(call, 1, |call| convolve(call, 1))),
    ranked!("Conv2d", CONV, CONVOLVES, "2, 3, 2", "1, 2, 2, 4", |call| convolution(call, 2, |call| convolve(call, 2))),
    ranked!("Conv3d", CONV, CONVOLVES, "2, 3, 2", "1, 2, 2, 2, 2", |call| convolution(call, 3, |call| convolve(call, 3))),
    ranked!("ConvTranspose1d", TRANSPOSED, TRANSPOSES, "2, 1, 2", "1, 2, 8",
        |call| transposed(call, 1, |call| convolve_transposed(call, 1))),
    ranked!("ConvTranspose2d", TRANSPOSED, TRANSPOSES, "2, 1, 2", "1, 2, 2, 4",
        |call| transposed(call, 2, |call| convolve_transposed(call, 2))),
    ranked!("ConvTranspose3d", TRANSPOSED, TRANSPOSES, "2, 1, 2", "1, 2, 2, 2, 2",
        |call| transposed(call, 3, |call| convolve_transposed(call, 3))),
    row! { spellings: "nn.Embedding", signature: "num_embeddings, embedding_dim, padding_idx=None, *, device=None, dtype=None",
        effect: Creates,
        summary: "F.embedding, with normal weights, and zeros at padding_idx.",
        example: "nn.Embedding(5, 2, padding_idx=0)(torch.tensor([2, 0]))", run: embedding },
    row! { spellings: "nn.LayerNorm",
        signature: "normalized_shape, eps=1e-5, elementwise_affine=True, bias=True, device=None, dtype=None", effect: Creates,
        summary: "F.layer_norm, with a weight of ones and a bias of zeros.", example: "nn.LayerNorm(4)(torch.arange(4.0))",
        run: |call| over_last_axes(call, normalisation::layer_norm) },
    row! { spellings: "nn.RMSNorm", signature: "normalized_shape, eps=None, elementwise_affine=True, device=None, dtype=None",
        effect: Creates,
        summary: "F.rms_norm, with a weight of ones.", example: "nn.RMSNorm(4)(torch.arange(4.0))",
        run: |call| over_last_axes(call, normalisation::rms_norm) },
    row! { spellings: "nn.GroupNorm",
        signature: "num_groups, num_channels, eps=1e-5, affine=True, device=None, dtype=None, *, bias=True", effect: Creates,
        summary: "F.group_norm, with a weight of ones and a bias of zeros.",
        example: "nn.GroupNorm(2, 4)(torch.arange(8.0).view(1, 4, 2))", run: group_norm },
    ranked!("BatchNorm1d", BATCH, OVER_BATCH, "2", "8, 2", |call| tracking(call, |call| batch_norm(call, [2, 3]))),
    ranked!("BatchNorm2d", BATCH, OVER_BATCH, "2", "1, 2, 2, 4", |call| tracking(call, |call| batch_norm(call, [4, 4]))),
    ranked!("BatchNorm3d", BATCH, OVER_BATCH, "2", "1, 2, 2, 2, 2", |call| tracking(call, |call| batch_norm(call, [5, 5]))),
    ranked!("InstanceNorm1d", INSTANCE, OVER_INSTANCE, "2", "1, 2, 8", |call| tracking(call, |call| instance_norm(call, 1))),
    ranked!("InstanceNorm2d", INSTANCE, OVER_INSTANCE, "2", "1, 2, 2, 4", |call| tracking(call, |call| instance_norm(call, 2))),
    ranked!("InstanceNorm3d", INSTANCE, OVER_INSTANCE, "2", "2, 2, 2, 2", |call| tracking(call, |call| instance_norm(call, 3))),
    row! { spellings: "nn.PReLU", signature: "num_parameters=1, init=0.25, device=None, dtype=None", effect: Creates,
        summary: "F.prelu, with one slope or one for each channel.", example: "nn.PReLU()(torch.arange(-2.0, 2))", run: |call| {
        let (count, slope) = (call.get("num_parameters")?, call.get("init")?);
        let weight = filled(call, &[count], slope)?;
        Ok(Layer::create(call, Forward::Function(&ONE_INPUT, activations::prelu), [("weight", weight)]))
    } },
    row! { spellings: "nn.MultiheadAttention",
        signature: "embed_dim, num_heads, dropout=0.0, bias=True, *, batch_first=False, device=None, dtype=None", effect: Creates,
        summary: "F.multi_head_attention_forward, to call with query, key and value.",
        example: "x = torch.arange(8.0).view(2, 1, 4); nn.MultiheadAttention(4, 2)(x, x, x)", run: multi_head_attention },
];

fn weight_dtype(call: &mut Call) -> Result<DType> {
    let dtype = call.get_or("dtype", DType::F32)?;
    call.rules.check_floats("a layer's weights", dtype).map(|()| dtype)
}

fn filled(call: &mut Call, shape: &[usize], value: f64) -> Result<Value> {
    let (dtype, device) = (weight_dtype(call)?, call.device()?);
    Tensor::full(call.context, device, dtype, Layout::contiguous(shape)?, Scalar::Float(value))
        .and_then(|x| call.returns(x))
}

/// Values from `-bound` to `bound`.
fn uniform(call: &mut Call, shape: &[usize], bound: f64) -> Result<Value> {
    let (dtype, device, layout) = (weight_dtype(call)?, call.device()?, Layout::contiguous(shape)?);
    let bound = Scalar::Float(bound).cast(Lane::of(dtype).dtype()).to_f64();
    let values = call.drawing(|call, sampler| {
        call.drawn((layout, dtype, device), |_| Scalar::Float((2.0 * sampler.uniform(dtype) - 1.0) * bound))
    })?;
    call.returns(values)
}

/// A weight of `shape` and a bias for `outputs`, both uniform within 1/√(the weight's elements for each index of its first axis).
fn filters(call: &mut Call, shape: &[usize], outputs: usize) -> Result<[(&'static str, Value); 2]> {
    let fan_in: f64 = shape[1..].iter().map(|&size| size as f64).product();
    let (bound, has_bias) = (if fan_in > 0.0 { fan_in.sqrt().recip() } else { 0.0 }, call.flag("bias")?);
    let weight = uniform(call, shape, bound)?;
    Ok([("weight", weight), ("bias", has_bias.then(|| uniform(call, &[outputs], bound)).transpose()?.into())])
}

fn linear(call: &mut Call) -> Result<Value> {
    let shape = [call.get("out_features")?, call.get("in_features")?];
    let weights = filters(call, &shape, shape[0])?;
    Ok(Layer::create(call, Forward::Function(&ONE_INPUT, functions::linear), weights))
}

/// The channels in and out, and the groups that divide both.
fn channels(call: &mut Call) -> Result<[usize; 3]> {
    let [inputs, outputs, groups]: [usize; 3] =
        [call.get("in_channels")?, call.get("out_channels")?, call.get("groups")?];
    if groups == 0 || inputs % groups != 0 || outputs % groups != 0 {
        bail!("{inputs} channels in and {outputs} out cannot be split into {groups} groups");
    }
    Ok([inputs, outputs, groups])
}

/// A layer whose weight has the `leading` sizes and then the kernel's. Its settings become tuples, as in PyTorch.
fn sliding(call: &mut Call, rank: usize, leading: [usize; 2], outputs: usize, forward: Function) -> Result<Value> {
    let Some(kernel) = per_axis::<usize>(call, "kernel_size", rank)? else {
        bail!("{} needs a kernel size", call.name)
    };
    padded_window(call, &kernel)?;
    let mut attributes = Vec::new();
    for name in ["kernel_size", "stride", "padding", "dilation", "output_padding"] {
        if !matches!(call.value(name), Value::Str(_)) {
            attributes.extend(per_axis::<usize>(call, name, rank)?.map(|sizes| (name, Value::tuple(sizes))));
        }
    }
    attributes.extend(filters(call, &[&leading[..], &kernel].concat(), outputs)?);
    Ok(Layer::create(call, Forward::Function(&ONE_INPUT, forward), attributes))
}

fn convolution(call: &mut Call, rank: usize, forward: Function) -> Result<Value> {
    let ([inputs, outputs, groups], mode) = (channels(call)?, call.get::<String>("padding_mode")?);
    if !matches!(&*mode, "zeros" | "reflect" | "replicate" | "circular") {
        bail!("padding_mode is \"zeros\", \"reflect\", \"replicate\" or \"circular\", not {mode:?}");
    }
    sliding(call, rank, [outputs, inputs / groups], outputs, forward)
}

fn transposed(call: &mut Call, rank: usize, forward: Function) -> Result<Value> {
    let [inputs, outputs, groups] = channels(call)?;
    sliding(call, rank, [inputs, outputs / groups], outputs, forward)
}

fn embedding(call: &mut Call) -> Result<Value> {
    let layout = Layout::contiguous(&[call.get("num_embeddings")?, call.get("embedding_dim")?])?;
    let (count, dtype, device) = (layout.count(), weight_dtype(call)?, call.device()?);
    let weight = call.drawing(|call, sampler| {
        call.drawn((layout, dtype, device), |n| Scalar::Float(sampler.normal(dtype, n, count)))
    })?;
    let padding = call
        .given("padding_idx")
        .map(|index| weight.index_along(0, convert::integer(call.context, &index)?))
        .transpose()?;
    if let Some(index) = padding {
        Selection::whole(&weight.select(0, index)?)
            .initialise(call.context, &Tensor::scalar(Scalar::Int(0), dtype)?)?;
    }
    let attributes = [("padding_idx", padding.into()), ("weight", call.rules.value(weight))];
    Ok(Layer::create(call, Forward::Function(&ONE_INPUT, functions::embedding), attributes))
}

/// A weight of ones and a bias of zeros, each `None` unless the argument `switch`, and for the bias `bias`, is set.
fn scale_and_shift(call: &mut Call, switch: &str, shape: &[usize]) -> Result<Vec<(&'static str, Value)>> {
    let (is_affine, has_bias) = (call.flag(switch)?, call.flag("bias")?);
    let weights = [("weight", is_affine, 1.0), ("bias", is_affine && has_bias, 0.0)];
    weights
        .into_iter()
        .map(|(name, has, value)| Ok((name, has.then(|| filled(call, shape, value)).transpose()?.into())))
        .collect()
}

fn over_last_axes(call: &mut Call, forward: Function) -> Result<Value> {
    let shape: Vec<usize> = call.get("normalized_shape")?;
    let mut attributes = scale_and_shift(call, "elementwise_affine", &shape)?;
    attributes.push(("normalized_shape", Value::tuple(shape)));
    Ok(Layer::create(call, Forward::Function(&ONE_INPUT, forward), attributes))
}

fn group_norm(call: &mut Call) -> Result<Value> {
    let (groups, channels): (usize, usize) = (call.get("num_groups")?, call.get("num_channels")?);
    if groups == 0 || channels % groups != 0 {
        bail!("{channels} channels make no {groups} equal groups");
    }
    let weights = scale_and_shift(call, "affine", &[channels])?;
    Ok(Layer::create(call, Forward::Function(&ONE_INPUT, normalisation::group_norm), weights))
}

/// A norm that may keep running statistics.
fn tracking(call: &mut Call, forward: Function) -> Result<Value> {
    let (shape, tracks, device) = ([call.get("num_features")?], call.flag("track_running_stats")?, call.device()?);
    let mut attributes = scale_and_shift(call, "affine", &shape)?;
    for (name, value) in [("running_mean", 0.0), ("running_var", 1.0)] {
        attributes.push((name, tracks.then(|| filled(call, &shape, value)).transpose()?.into()));
    }
    if call.is_bound("momentum") && call.given("momentum").is_none() {
        bail!("tx keeps running statistics with a momentum, and has no plain average");
    }
    let batches = Tensor::zeros(call.context, device, DType::I64, &Layout::scalar())?;
    attributes.push(("num_batches_tracked", tracks.then(|| call.rules.value(batches)).into()));
    Ok(Layer::create(call, Forward::Function(&ONE_INPUT, forward), attributes))
}

/// Whether a layer normalises by its input's own statistics.
fn measures(call: &mut Call) -> Result<bool> {
    let tracks = call.given("running_mean").is_some();
    if tracks && call.given("training").is_none() {
        call.context.note(
            "tx's layers start in eval mode, and PyTorch's in training mode; .eval() or .train() says which is meant",
        );
    }
    Ok(call.flag("training")? || !tracks)
}

fn batch_norm(call: &mut Call, ranks: [usize; 2]) -> Result<Value> {
    let x = call.tensor("x")?;
    if !ranks.contains(&x.rank()) {
        let axes = if ranks[0] == ranks[1] { ranks[0].to_string() } else { format!("{} or {}", ranks[0], ranks[1]) };
        bail!("{} takes {axes} axes, not {}", call.name, x.summary());
    }
    if let (true, Some(batches)) = (call.flag("training")?, call.optional_tensor("num_batches_tracked")?) {
        call.math().in_place(&batches, &[], |math| math.binary(Binary::Add, &batches, 1))?;
    }
    measures(call).and_then(|measures| normalisation::batch_norm(call, measures))
}

fn instance_norm(call: &mut Call, rank: usize) -> Result<Value> {
    let (images, measures) = (super::Images::new(call, rank)?, measures(call)?);
    let result = normalisation::instance_norm(call, &images.batch, measures)?;
    let result: Tensor = call.convert(&result)?;
    call.returns(if images.given.rank() < result.rank() { result.squeeze(&[0])? } else { result })
}

fn multi_head_attention(call: &mut Call) -> Result<Value> {
    let (size, heads, has_bias): (usize, usize, _) =
        (call.get("embed_dim")?, call.get("num_heads")?, call.flag("bias")?);
    if size == 0 || heads == 0 || size % heads != 0 {
        bail!("{size} features cannot be split into {heads} heads");
    }
    // PyTorch draws the output's bias, and then sets it to zero.
    let [weight, _] = filters(call, &[size, size], size)?;
    let zeros = |call: &mut Call, size| has_bias.then(|| filled(call, &[size], 0.0)).transpose().map(Value::from);
    let output = Layer::inner("Linear", functions::linear, [weight, ("bias", zeros(call, size)?)]);
    let input = uniform(call, &[3 * size, size], (1.5 / size as f64).sqrt())?;
    let attributes = [("in_proj_weight", input), ("in_proj_bias", zeros(call, 3 * size)?), ("out_proj", output)];
    Ok(Layer::create(call, Forward::Function(&attention::LAYER_INPUTS, attention::layer_forward), attributes))
}
