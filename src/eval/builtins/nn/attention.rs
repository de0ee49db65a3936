//! Scaled dot-product attention, alone and with the projections around it.

use itertools::Itertools;

use super::layer::Layer;
use crate::backend::Binary::{Eq, Ge};
use crate::backend::ReduceOp::{All, Mean};
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::shaping::ranges::index_range;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::signature::Signature;
use crate::eval::{Object, Value};
use crate::tensor::Tensor;
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.scaled_dot_product_attention",
        signature: "x|query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False",
        effect: Computes,
        summary: "softmax(query @ key.mT · scale + mask) @ value, without dropout.",
        example: "F.scaled_dot_product_attention(*torch.arange(24.0).view(3, 1, 1, 4, 2) / 9, is_causal=True)",
        run: scaled_dot_product },
    row! { spellings: "F.multi_head_attention_forward",
        signature: "x|query, key, value, embed_dim_to_check, num_heads, in_proj_weight, in_proj_bias, bias_k, bias_v, \
            add_zero_attn, dropout|dropout_p, out_proj_weight, out_proj_bias, training=True, key_padding_mask=None, \
            need_weights=True, attn_mask=None, use_separate_proj_weight=False, q_proj_weight=None, k_proj_weight=None, \
            v_proj_weight=None, *, average_attn_weights=True, is_causal=False", effect: Computes,
        summary: "Projects [L, N, E] inputs, attends with several heads, and projects again; gives (result, weights).",
        example: "x, w = torch.arange(4.0).view(2, 1, 2), torch.eye(2); \
            F.multi_head_attention_forward(x, x, x, 2, 1, w.repeat(3, 1), None, None, None, False, 0.0, w, None)",
        run: |call| {
        let projection = (call.tensor("out_proj_weight")?, call.optional_tensor("out_proj_bias")?);
        multi_head(call, projection)
    } },
];

pub static LAYER_INPUTS: Signature = Signature::new(
    "x|query, key, value, key_padding_mask=None, need_weights=True, attn_mask=None, average_attn_weights=True, is_causal=False",
);

fn scaled_dot_product(call: &mut Call) -> Result<Value> {
    let (query, mut key, mut value) = (call.floats("x")?, call.tensor("key")?, call.tensor("value")?);
    let (mask, is_causal) = (call.optional_tensor("attn_mask")?, call.flag("is_causal")?);
    if let Some(flat) = [&query, &key, &value].into_iter().find(|x| x.rank() < 2) {
        bail!("attention takes [..., length, features], not {}", flat.summary());
    }
    if is_causal && mask.is_some() {
        bail!("PyTorch takes either attn_mask or is_causal=True");
    }
    if call.get::<f64>("dropout_p")? > 0.0 {
        call.context.note("tx's attention drops nothing, whatever dropout_p is");
    }
    let scale = call.get_or("scale", (query.shape()[query.rank() - 1] as f64).sqrt().recip())?;
    // PyTorch's fused kernel takes these, and lays its result out like the query.
    let is_fused = [&query, &key, &value].iter().all(|x| {
        matches!(x.rank(), 3 | 4) && x.layout().strides().last() == Some(&1) && x.shape().last() == query.shape().last()
    });
    let shares_heads = call.flag("enable_gqa")?;
    let result = call.math().upcast(&query, |math, wide| {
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
                [last - 1, last].map(|axis| index_range(math.context, scores.device(), scores.shape()[axis]));
            masks.push(math.binary(Ge, rows?.unsqueeze(1)?, columns?)?);
        }
        let masks: Vec<_> = masks.iter().map(|mask| mask.broadcast_to(scores.shape())).try_collect()?;
        let scores = math.evaluate(masks.iter().fold(term(&scores) * scale, |scores, mask| match mask.dtype() {
            DType::Bool => term(mask).choose(scores, f64::NEG_INFINITY),
            _ => scores + mask,
        }))?;
        // A query that may see no key gets zeros, where softmax gives NaN.
        let hidden = math.binary(Eq, &scores, f64::NEG_INFINITY)?;
        let (sees_nothing, weights) = (math.reduce(All, &hidden, &[last])?, math.softmax(&scores, last, false)?);
        let weights = math.choose(&sees_nothing, 0, weights)?;
        let result = math.matmul(&weights, &value)?;
        if is_fused && result.shape() == query.shape() {
            math.in_memory_order(result, &query.layout().memory_order())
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

pub fn layer_forward(call: &mut Call) -> Result<Value> {
    let attributes = call.object::<Layer>("out_proj")?.fields();
    let [weight, bias] =
        ["weight", "bias"].map(|name| attributes.iter().find(|(known, _)| known == name).map(|(_, it)| it.clone()));
    let projection = (call.convert(&weight.into())?, call.convert(&bias.into())?);
    multi_head(call, projection)
}

/// The query, the key and the value after their projections, each `[N, heads, length, features]`.
fn projected_heads(call: &mut Call, heads: usize) -> Result<[Tensor; 3]> {
    let (rank, batch_first, bias) =
        (call.floats("x")?.rank(), call.flag("batch_first")?, call.optional_tensor("in_proj_bias")?);
    let inputs = [(0, "x", "q_proj_weight"), (1, "key", "k_proj_weight"), (2, "value", "v_proj_weight")];
    let [query, key, value] = inputs.map(|(nth, name, own_weight)| {
        let x = call.tensor(name)?;
        let x = match x.rank() {
            2 if rank == 2 => x.unsqueeze(0)?,
            3 if rank == 3 => x.swap_axes(0, usize::from(!batch_first))?,
            _ => bail!("the query, the key and the value all have 3 axes, or all 2, and one is {}", x.summary()),
        };
        let third = |packed: &Tensor| match packed.shape().first() {
            Some(rows) if rows % 3 == 0 => packed.narrow(0, nth * rows / 3, rows / 3),
            _ => bail!("{} does not hold three projections", packed.summary()),
        };
        let weight = if call.flag("use_separate_proj_weight")? {
            call.tensor(own_weight)?
        } else {
            third(&call.tensor("in_proj_weight")?)?
        };
        let x = call.math().linear(&x, &weight, bias.as_ref().map(third).transpose()?.as_ref())?;
        match *x.shape() {
            [batch, length, size] if heads > 0 && size % heads == 0 => {
                x.reshape_view(&[batch, length, heads, size / heads], call.rules.reshape())?.swap_axes(1, 2)
            }
            _ => bail!("{} cannot be split into {heads} heads", x.summary()),
        }
    });
    Ok([query?, key?, value?])
}

fn multi_head(call: &mut Call, (weight, bias): (Tensor, Option<Tensor>)) -> Result<Value> {
    if call.given("bias_k").or(call.given("bias_v")).is_some() || call.flag("add_zero_attn")? {
        bail!("tx's attention takes no bias_k, bias_v or add_zero_attn");
    }
    if call.flag("training")? && call.get::<f64>("dropout")? > 0.0 {
        call.context.note("tx's attention drops nothing, whatever its dropout is");
    }
    if call.flag("is_causal")? && call.given("attn_mask").is_none() {
        bail!("is_causal only describes attn_mask here, and there is none");
    }
    let (heads, is_batched, rule) = (call.get("num_heads")?, call.tensor("x")?.rank() == 3, call.rules.reshape());
    let before = call.context.transaction.bytes_copied;
    let [query, key, value] = projected_heads(call, heads)?;
    let ([batch, length, size], sources) = ([0, 2, 3].map(|axis| query.shape()[axis]), key.shape()[2]);
    if key.shape() != value.shape() || key.shape()[0] != batch {
        bail!("the key and the value must have one shape, and the query's batch size");
    }
    let mut scores = term(call.math().matmul(&query, &key.swap_axes(2, 3)?)?) / (size as f64).sqrt();
    for name in ["attn_mask", "key_padding_mask"] {
        let Some(mask) = call.optional_tensor(name)? else { continue };
        let shape = match (name, mask.shape()) {
            ("attn_mask", shape) if shape == [length, sources] => [1, 1, length, sources],
            ("attn_mask", shape) if shape == [batch * heads, length, sources] => [batch, heads, length, sources],
            ("key_padding_mask", shape) if shape == &[batch, sources][usize::from(!is_batched)..] => {
                [batch, 1, 1, sources]
            }
            (_, shape) => {
                bail!("{name} has shape {}, for {batch} × {length} queries and {sources} keys", text::list(shape))
            }
        };
        // Here True hides a key, unlike in scaled_dot_product_attention.
        let mask = mask.reshape(call.context, &shape, rule)?;
        scores = if mask.dtype() == DType::Bool { term(mask).choose(f64::NEG_INFINITY, scores) } else { scores + mask };
    }
    let (averages, batch_first, mut math) =
        (call.flag("average_attn_weights")?, call.flag("batch_first")?, call.math());
    let weights = math.evaluate(scores).and_then(|scores| math.softmax(&scores, 3, false))?;
    let mixed = math.matmul(&weights, &value).and_then(|mixed| math.grouped(&mixed, &[&[2], &[0], &[1, 3]]))?;
    let result = math.linear(&mixed, &weight, bias.as_ref())?;
    let weights = if averages { math.reduce(Mean, &weights, &[1])?.squeeze(&[1])? } else { weights };
    call.context.transaction.bytes_copied = before.saturating_add(result.nbytes());
    let (result, weights) = match is_batched {
        true => (result.swap_axes(0, usize::from(batch_first))?, weights),
        false => (result.squeeze(&[1])?, weights.squeeze(&[0])?),
    };
    Ok(Value::tuple([call.rules.value(result), call.flag("need_weights")?.then(|| call.rules.value(weights)).into()]))
}
