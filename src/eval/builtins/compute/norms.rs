//! Lengths of vectors, and the functions that divide by them.

use super::reductions::over_axes;
use crate::backend::Binary::{self, Ne, Pow};
use crate::backend::ReduceOp::{Max, Min, Sum};
use crate::backend::Unary::{Abs, Sqrt};
use crate::error::{Result, error};
use crate::eval::Value;
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::{broadcast_shapes, row_major};
use crate::tensor::Tensor;

const NORM: &str = "x|input|A, p|ord=2, dim|axis=None, keepdim|keepdims=False";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "torch.norm Tensor.norm torch.linalg.vector_norm np.linalg.vector_norm", signature: NORM,
        effect: Computes,
        summary: "The p-norm over some axes, or all.", example: "torch.tensor([3.0, 4.0]).norm()", run: norm },
    row! { spellings: "torch.linalg.norm np.linalg.norm", signature: NORM, effect: Computes,
        summary: "The p-norm of vectors, or the Frobenius norm of matrices.",
        example: "np.linalg.norm([3, 4])", run: |call| {
        let x = call.tensor("x")?;
        if call.reduced_axes(&x)?.len() > 1 && call.given("p").is_some_and(|p| p.as_scalar().is_some()) {
            return Err(error!("of the norms of a matrix, tx has only Frobenius's").with_fix("linalg.vector_norm takes any p"));
        }
        norm(call)
    } },
    row! { spellings: "F.normalize", signature: "x|input, p=2, dim=1, eps=1e-12", effect: Computes,
        summary: "Scales each vector along an axis to length 1.",
        example: "F.normalize(torch.ones(2, 4), dim=-1)", run: |call| {
        let x = call.floats("x")?;
        let (p, least) = (call.get::<f64>("p")?, call.get::<f64>("eps")?);
        let axes = if call.is_bound("dim") && call.given("dim").is_none() { row_major(x.rank()) } else { call.reduced_axes(&x)? };
        let result = call.math().fused(|math| unit_vectors(math, &x, &axes, p, least))?;
        call.returns(result)
    } },
    row! { spellings: "F.cosine_similarity torch.cosine_similarity", signature: "x|x1, other|x2, dim=1, eps=1e-8",
        effect: Computes,
        summary: "The cosine of the angle between vectors along an axis.",
        example: "F.cosine_similarity(torch.ones(2, 4), torch.eye(2, 4))", run: cosine },
];

fn norm(call: &mut Call) -> Result<Value> {
    call.floats("x")?;
    let is_frobenius = matches!(call.given("p"), Some(Value::Str(name)) if &*name == "fro");
    let p = if is_frobenius { 2.0 } else { call.get::<f64>("p")? };
    over_axes(call, |math, x, axes| length(math, x, axes, p))
}

fn length(math: &mut Math, x: &Tensor, axes: &[usize], p: f64) -> Result<Tensor> {
    let x = if x.dtype().is_inexact() { x.clone() } else { math.cast(x, math.rules.default_float())? };
    let sizes = math.unary(Abs, &x)?;
    math.upcast(&sizes, |math, sizes| {
        if p.is_infinite() {
            return math.reduce(if p > 0.0 { Max } else { Min }, sizes, axes);
        }
        let powers = math.binary(if p == 0.0 { Ne } else { Pow }, sizes, p)?;
        let total = math.reduce_in(Sum, &powers, axes, sizes.dtype())?;
        match p {
            0.0 | 1.0 => Ok(total),
            2.0 => math.unary(Sqrt, &total),
            _ => math.binary(Pow, total, p.recip()),
        }
    })
}

fn unit_vectors(math: &mut Math, x: &Tensor, axes: &[usize], p: f64, least: f64) -> Result<Tensor> {
    let lengths = length(math, x, axes, p)?;
    math.evaluate(term(x) / term(lengths).with(Binary::Max, least))
}

fn cosine(call: &mut Call) -> Result<Value> {
    let (a, b) = (call.floats("x")?, call.floats("other")?);
    let shape = broadcast_shapes(&[a.shape(), b.shape()])?;
    let (a, b) = (a.broadcast_to(&shape)?, b.broadcast_to(&shape)?);
    let (axis, least) = ([call.axis("dim", &a)?], call.get::<f64>("eps")?);
    let result = call.math().fused(|math| {
        let (a, b) = (unit_vectors(math, &a, &axis, 2.0, least)?, unit_vectors(math, &b, &axis, 2.0, least)?);
        let products = math.evaluate(term(a) * b)?;
        math.reduce(Sum, &products, &axis)?.squeeze(&axis)
    })?;
    call.returns(result)
}
