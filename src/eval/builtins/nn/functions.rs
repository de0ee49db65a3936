//! Linear maps, embeddings and dropout, and the questions that model code asks about how it is being run.

use super::activations::apply_inplace;
use crate::backend::Binary::{Eq, Lt};
use crate::backend::ReduceOp::{Max, Min};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::{Answers, Computes, Copies, ViewsOrCopies};
use crate::eval::builtins::shaping::ranges::index_range;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::{Layout, row_major};
use crate::tensor::{Selection, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.linear", signature: "x|input, weight, bias=None", effect: Computes,
        summary: "x @ weight.T + bias.", example: "F.linear(torch.ones(2, 3), torch.ones(4, 3))", run: linear },
    row! { spellings: "F.embedding",
        signature: "x|input, weight, padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, sparse=False",
        effect: Copies,
        summary: "The row of weight for each index in x.",
        example: "F.embedding(torch.tensor([2, 0]), torch.arange(6.0).view(3, 2))", run: embedding },
    row! { spellings: "F.one_hot", signature: "x|tensor, num_classes=-1", effect: Computes,
        summary: "A new last axis, with a 1 at each index in x.",
        example: "F.one_hot(torch.tensor([2, 0]), 3)", run: one_hot },
    row! { spellings: "F.dropout", signature: "x|input, p=0.5, training=True, inplace=False", effect: ViewsOrCopies,
        summary: "Zeroes elements at random and scales the rest; x itself if not training.",
        example: "F.dropout(torch.ones(4), 0.1, training=False)", run: dropout },
    row! { spellings: "torch.jit.is_tracing torch.jit.is_scripting torch.compiler.is_compiling torch.onnx.is_in_onnx_export torch.is_autocast_enabled torch.is_grad_enabled",
        signature: "device_type=None", effect: Answers,
        summary: "False: tx runs code as it stands, and without gradients.",
        example: "torch.jit.is_tracing()", run: |_| Ok(false.into()) },
];

pub fn linear(call: &mut Call) -> Result<Value> {
    let (x, weight, bias) = (call.tensor("x")?, call.tensor("weight")?, call.optional_tensor("bias")?);
    call.returns_fused(|math| math.linear(&x, &weight, bias.as_ref()))
}

impl Math<'_> {
    pub(super) fn linear(&mut self, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        if !(1..=2).contains(&weight.rank()) || x.shape().last() != weight.shape().last() {
            let refusal = error!("{} does not fit a weight of {}, which is [out, in]", x.summary(), weight.summary());
            return Err(refusal.with_fix("the last axis of the input must be the weight's last"));
        }
        let product = self.matmul(x, &weight.swap_axes(0, weight.rank() - 1)?)?;
        let Some(bias) = bias else { return Ok(product) };
        let (product, bias) = self.of_one_dtype(&product, bias)?;
        self.evaluate(term(&product) + bias.broadcast_to(product.shape())?)
    }
}

/// The argument `x`, if it holds integers that are not negative.
fn class_numbers(call: &mut Call) -> Result<Tensor> {
    let x = call.tensor("x")?;
    if x.dtype().family() != Family::Integer {
        return Err(error!("{} takes indices, not {}", call.name, x.dtype()).with_fix("convert first: x.long()"));
    }
    if x.has_data() && x.count() > 0 && call.math().reduce_all(Min, &x)?.to_f64() < 0.0 {
        bail!("{} takes no negative index", call.name);
    }
    Ok(x)
}

pub fn embedding(call: &mut Call) -> Result<Value> {
    let (x, weight) = (class_numbers(call)?, call.tensor("weight")?);
    if call.given("max_norm").is_some() {
        bail!("tx's embedding takes no max_norm");
    }
    if weight.rank() != 2 {
        bail!("the weight of an embedding is a matrix, not {}", weight.summary());
    }
    let order = row_major(x.rank() + 1);
    let rows = Selection::new(call.context, &weight, &[(0, x)], 0)?.gather(call.context, &order)?;
    call.returns(rows)
}

fn one_hot(call: &mut Call) -> Result<Value> {
    let (x, asked) = (class_numbers(call)?, usize::try_from(call.get::<isize>("num_classes")?).ok());
    let result = call.math().fused(|math| {
        let is_known = asked.is_none() || (x.has_data() && x.count() > 0);
        let needed = if is_known { (math.reduce_all(Max, &x)?.to_f64() as usize).saturating_add(1) } else { 0 };
        if let Some(classes) = asked.filter(|&classes| classes < needed) {
            bail!("index {} is past the {classes} classes", needed - 1);
        }
        let classes = index_range(math.context, x.device(), asked.unwrap_or(needed))?;
        let hits = math.binary(Eq, x.unsqueeze(x.rank())?, classes)?;
        let ones = math.cast(&hits, DType::I64)?;
        math.in_memory_order(ones, &row_major(hits.rank()))
    })?;
    call.returns(result)
}

pub fn dropout(call: &mut Call) -> Result<Value> {
    let (x, p) = (call.tensor("x")?, call.get::<f64>("p")?);
    if !(0.0..=1.0).contains(&p) {
        bail!("p is a probability, and {p} is none");
    }
    if p == 0.0 || !call.flag("training")? {
        return call.returns(x.itself("dropout", "with nothing to drop, PyTorch hands back the tensor itself")?);
    }
    call.floats("x")?;
    call.context.note("F.dropout drops elements unless training=False, and tx drops other ones than PyTorch would");
    let spec = (Layout::contiguous(x.shape())?, DType::F32, x.device());
    let draws = call.drawing(|call, sampler| call.drawn(spec, |_| Scalar::Float(sampler.uniform(DType::F32))))?;
    let result = call.returns_formula(term(draws).with(Lt, p).choose(0, term(&x) / (1.0 - p)))?;
    apply_inplace(call, result)
}
