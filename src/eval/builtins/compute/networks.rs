//! The functions behind a network's layers.

use itertools::Itertools;

use super::activations::perhaps_in_place;
use crate::backend::Binary::{Eq, Ge, Lt};
use crate::backend::ReduceOp::{All, Max, Min};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::{Computes, Copies, ViewsOrCopies};
use crate::eval::builtins::shaping::ranges::counting;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::{Arguments, Call};
use crate::eval::dispatch::call_member;
use crate::eval::rules::MemoryFormat;
use crate::layout::{Layout, row_major};
use crate::tensor::{Selection, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.linear", signature: "x|input, weight, bias=None", effect: Computes,
        summary: "x @ weight.T + bias.", example: "F.linear(torch.ones(2, 3), torch.ones(4, 3))", run: linear },
    row! { spellings: "F.conv2d torch.conv2d",
        signature: "x|input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", effect: Computes,
        summary: "Slides [out, in, kh, kw] weights over [N, C, H, W]; channels_last if either is.",
        example: "F.conv2d(torch.ones(1, 3, 4, 4), torch.ones(8, 3, 2, 2), stride=2)", run: convolve },
    row! { spellings: "F.embedding", signature: "x|input, weight, padding_idx=None", effect: Copies,
        summary: "The row of weight for each index in x.",
        example: "F.embedding(torch.tensor([2, 0]), torch.arange(6.0).view(3, 2))", run: embedding },
    row! { spellings: "F.one_hot", signature: "x|tensor, num_classes=-1", effect: Computes,
        summary: "A new last axis, with a 1 at each index in x.",
        example: "F.one_hot(torch.tensor([2, 0]), 3)", run: one_hot },
    row! { spellings: "F.dropout", signature: "x|input, p=0.5, training=True, inplace=False", effect: ViewsOrCopies,
        summary: "Zeroes elements at random and scales the rest; x itself if not training.",
        example: "F.dropout(torch.ones(4), 0.1, training=False)", run: dropout },
    row! { spellings: "F.scaled_dot_product_attention",
        signature: "x|query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False",
        effect: Computes,
        summary: "softmax(query @ key.mT · scale + mask) @ value, without dropout.",
        example: "F.scaled_dot_product_attention(*torch.randn(3, 1, 2, 4, 8), is_causal=True)", run: attention },
];

fn linear(call: &mut Call) -> Result<Value> {
    let (x, weight, bias) = (call.tensor("x")?, call.tensor("weight")?, call.optional_tensor("bias")?);
    if !(1..=2).contains(&weight.rank()) || x.shape().last() != weight.shape().last() {
        let refusal = error!("{} does not fit a weight of {}, which is [out, in]", x.summary(), weight.summary());
        return Err(refusal.with_fix("the last axis of the input must be the weight's last"));
    }
    let result = call.math().fused(|math| {
        let product = math.matmul(&x, &weight.swap_axes(0, weight.rank() - 1)?)?;
        with_bias(math, product, bias)
    })?;
    call.returns(result)
}

fn with_bias(math: &mut Math, product: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    let Some(bias) = bias else { return Ok(product) };
    let (product, bias) = math.of_one_dtype(&product, &bias)?;
    math.evaluate(term(&product) + bias.broadcast_to(product.shape())?)
}

impl Call<'_> {
    /// An argument that gives one number for both height and width, or one for each.
    pub(super) fn per_side(&mut self, parameter: &str, default: usize) -> Result<[usize; 2]> {
        match self.get_or(parameter, vec![default])?[..] {
            [both] => Ok([both; 2]),
            [height, width] => Ok([height, width]),
            _ => bail!("{parameter} is one number or two"),
        }
    }
}

fn convolve(call: &mut Call) -> Result<Value> {
    let (x, weight, bias) = (call.tensor("x")?, call.tensor("weight")?, call.optional_tensor("bias")?);
    let batched = if x.rank() == 3 { x.unsqueeze(0)? } else { x.clone() };
    let (&[batch, channels, height, width], &[outputs, per_group, rows, columns]) = (batched.shape(), weight.shape())
    else {
        bail!("conv2d takes [N, C, H, W] and [out, in, kh, kw], not {} and {}", x.summary(), weight.summary());
    };
    let groups = call.get_or("groups", 1usize)?;
    if groups == 0 || per_group.checked_mul(groups) != Some(channels) || outputs % groups != 0 {
        bail!(
            "{} has {channels} channels, which do not fit a weight of {} with groups={groups}",
            x.summary(),
            weight.summary()
        );
    }
    let [dilation, padding, stride] =
        [call.per_side("dilation", 1)?, call.per_side("padding", 0)?, call.per_side("stride", 1)?];
    let settings = [[rows, columns], dilation, padding, stride].map(Value::tuple);
    let positional = [call.rules.value(batched.clone())].into_iter().chain(settings).collect();
    let patches = call_member(call, "F", "unfold", Arguments { positional, keywords: Vec::new() })?;
    let (patches, rule) = (call.convert::<Tensor>(&patches)?, call.rules.reshape());
    // Unfolding has refused a kernel that does not fit.
    let places = |side: usize, length, kernel: usize| {
        (length + 2 * padding[side] - dilation[side] * (kernel - 1) - 1) / stride[side] + 1
    };
    let shape = [batch, outputs, places(0, height, rows), places(1, width, columns)];
    let formats = [&batched, &weight].map(|input| MemoryFormat::suggested_by(input.layout()));
    let order = formats[usize::from(formats[0] == MemoryFormat::RowMajor)].order(4)?;
    let result = call.math().fused(|math| {
        let inner = per_group * rows * columns;
        let filters = weight.reshape(math.context, &[groups, outputs / groups, inner], rule)?;
        let patches = patches.reshape(math.context, &[batch, groups, inner, shape[2] * shape[3]], rule)?;
        let product = math.matmul(&filters, &patches)?.reshape_view(&shape, rule)?;
        let bias = bias.map(|bias| bias.reshape_view(&[bias.count(), 1, 1], rule)).transpose()?;
        let result = with_bias(math, product, bias)?;
        math.laid_out(result, &order)
    })?;
    call.returns(if x.rank() == 3 { result.squeeze(&[0])? } else { result })
}

/// The argument `x`, if it holds integers that are not negative.
fn class_numbers(call: &mut Call) -> Result<Tensor> {
    let x = call.tensor("x")?;
    if x.dtype().family() != Family::Integer {
        return Err(error!("{} takes indices, not {}", call.name, x.dtype()).with_fix("convert first: x.long()"));
    }
    if x.has_data() && x.count() > 0 && call.math().whole(Min, &x)?.to_f64() < 0.0 {
        bail!("{} takes no negative index", call.name);
    }
    Ok(x)
}

fn embedding(call: &mut Call) -> Result<Value> {
    let (x, weight) = (class_numbers(call)?, call.tensor("weight")?);
    if weight.rank() != 2 {
        bail!("the weight of an embedding is a matrix, not {}", weight.summary());
    }
    let order = row_major(x.rank() + 1);
    let rows = Selection::new(call.context, &weight, &[(0, x)], 0)?.gather(call.context, &order)?;
    call.returns(rows)
}

fn one_hot(call: &mut Call) -> Result<Value> {
    let (x, asked) = (class_numbers(call)?, usize::try_from(call.get_or("num_classes", -1isize)?).ok());
    let result = call.math().fused(|math| {
        let is_known = asked.is_none() || (x.has_data() && x.count() > 0);
        let needed = if is_known { (math.whole(Max, &x)?.to_f64() as usize).saturating_add(1) } else { 0 };
        if let Some(classes) = asked.filter(|&classes| classes < needed) {
            bail!("index {} is past the {classes} classes", needed - 1);
        }
        let classes = counting(math.context, x.device(), asked.unwrap_or(needed))?;
        let hits = math.binary(Eq, x.unsqueeze(x.rank())?, classes)?;
        let ones = math.cast(&hits, DType::I64)?;
        math.laid_out(ones, &row_major(hits.rank()))
    })?;
    call.returns(result)
}

fn dropout(call: &mut Call) -> Result<Value> {
    let (x, p) = (call.tensor("x")?, call.get_or("p", 0.5)?);
    if !(0.0..=1.0).contains(&p) {
        bail!("p is a probability, and {p} is none");
    }
    if p == 0.0 || !call.flag("training", true)? {
        return call.returns(x.itself("dropout", "with nothing to drop, PyTorch hands back the tensor itself")?);
    }
    call.floats("x")?;
    call.context.note("F.dropout drops elements unless training=False, and tx drops other ones than PyTorch would");
    let blank = (Layout::contiguous(x.shape())?, DType::F32, x.device());
    let draws = call.drawing(|call, sampler| call.drawn(blank, |_| Scalar::Float(sampler.uniform(DType::F32))))?;
    let result = call.evaluates(term(draws).with(Lt, p).choose(0, term(&x) / (1.0 - p)))?;
    perhaps_in_place(call, result)
}

fn attention(call: &mut Call) -> Result<Value> {
    let (query, mut key, mut value) = (call.floats("x")?, call.tensor("key")?, call.tensor("value")?);
    let (mask, is_causal) = (call.optional_tensor("attn_mask")?, call.flag("is_causal", false)?);
    if let Some(flat) = [&query, &key, &value].into_iter().find(|x| x.rank() < 2) {
        bail!("attention takes [..., length, features], not {}", flat.summary());
    }
    if is_causal && mask.is_some() {
        bail!("PyTorch takes either attn_mask or is_causal=True");
    }
    if call.get_or("dropout_p", 0.0)? > 0.0 {
        call.context.note("tx's attention drops nothing, whatever dropout_p is");
    }
    let scale = call.get_or("scale", (query.shape()[query.rank() - 1] as f64).sqrt().recip())?;
    // PyTorch's fused kernel takes these, and lays its result out like the query.
    let is_fused = [&query, &key, &value].iter().all(|x| {
        matches!(x.rank(), 3 | 4) && x.layout().strides().last() == Some(&1) && x.shape().last() == query.shape().last()
    });
    let shares_heads = call.flag("enable_gqa", false)?;
    let result = call.math().widely(&query, |math, wide| {
        for shared in [&mut key, &mut value] {
            math.of_one_dtype(&query, shared)?;
            *shared = math.converted(shared, wide.dtype())?;
            if shares_heads {
                *shared = for_each_head(math, shared, wide)?;
            }
        }
        let scores = math.matmul(wide, &key.swap_axes(key.rank() - 2, key.rank() - 1)?)?;
        let (last, mut masks) = (scores.rank() - 1, Vec::from_iter(mask));
        if is_causal {
            let [rows, columns] =
                [last - 1, last].map(|axis| counting(math.context, scores.device(), scores.shape()[axis]));
            masks.push(math.binary(Ge, rows?.unsqueeze(1)?, columns?)?);
        }
        let masks: Vec<_> = masks.iter().map(|mask| mask.broadcast_to(scores.shape())).try_collect()?;
        let scores = math.evaluate(masks.iter().fold(term(&scores) * scale, |scores, mask| match mask.dtype() {
            DType::Bool => term(mask).choose(scores, f64::NEG_INFINITY),
            _ => scores + mask,
        }))?;
        // A query that may see no key gets zeros, where softmax gives NaN.
        let hidden = math.binary(Eq, &scores, f64::NEG_INFINITY)?;
        let (is_blind, weights) = (math.fold(All, &hidden, &[last])?, math.softmax(&scores, last, false)?);
        let weights = math.choose(&is_blind, 0, weights)?;
        let result = math.matmul(&weights, &value)?;
        if is_fused && result.shape() == query.shape() {
            math.laid_out(result, &query.layout().memory_order())
        } else {
            Ok(result)
        }
    })?;
    call.returns(result)
}

/// Repeats each head of keys or values for the query heads that share it.
fn for_each_head(math: &mut Math, shared: &Tensor, query: &Tensor) -> Result<Tensor> {
    let heads = |x: &Tensor| x.shape().iter().rev().nth(2).copied().unwrap_or(0);
    if heads(shared) == 0 || heads(query) % heads(shared) != 0 {
        bail!("the heads of {} cannot be shared among those of {}", shared.summary(), query.summary());
    }
    let (axis, mut shape) = (shared.rank() - 3, shared.shape().to_vec());
    shape.insert(axis + 1, heads(query) / heads(shared));
    let repeated = shared.unsqueeze(axis + 1)?.broadcast_to(&shape)?;
    shape.splice(axis..axis + 2, [heads(query)]);
    repeated.reshape(math.context, &shape, math.rules.reshape())
}
