//! Every kernel as a plain walk over its layouts.

use num_complex::Complex64;

use super::convert::convert;
use super::ops::Step;
use super::{Source, Target};
use crate::backend::plan::Plan;
use crate::backend::{Lane, MapOp, ReduceOp, Watch};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail};
use crate::layout::Layout;

const BLOCK: usize = 1024;

/// Calls `visit` with the start, strides and length of each short run of the innermost loop.
fn runs(plan: &Plan, watch: &Watch, visit: &mut dyn FnMut([isize; 4], [isize; 4], usize)) -> Result<()> {
    let (inner, outer) = plan.loops.split_last().expect("a plan has a loop");
    for mut row in 0..plan.count() / inner.size.max(1) {
        let mut at = plan.offsets;
        for axis in outer.iter().rev() {
            at = std::array::from_fn(|k| at[k] + (row % axis.size) as isize * axis.strides[k]);
            row /= axis.size;
        }
        for start in (0..inner.size).step_by(BLOCK) {
            watch.check()?;
            let at = std::array::from_fn(|k| at[k] + start as isize * inner.strides[k]);
            visit(at, inner.strides, BLOCK.min(inner.size - start));
        }
    }
    Ok(())
}

fn move_run(out: &mut [u8], to: (isize, isize), input: &[u8], from: (isize, isize), len: usize, size: usize) {
    let (count, bytes) = if to.1 == 1 && from.1 == 1 { (1, len * size) } else { (len as isize, size) };
    for i in 0..count {
        let (to, from) = ((to.0 + i * to.1) as usize * size, (from.0 + i * from.1) as usize * size);
        out[to..to + bytes].copy_from_slice(&input[from..from + bytes]);
    }
}

pub fn copy(out: Target, input: Source, watch: &Watch) -> Result<()> {
    runs(&Plan::new(&[out.layout, input.layout]), watch, &mut |at, by, len| {
        move_run(out.bytes, (at[0], by[0]), input.bytes, (at[1], by[1]), len, out.dtype.size());
    })
}

pub fn map(op: MapOp, lane: Lane, out: Target, inputs: &[Source], watch: &Watch) -> Result<()> {
    let (step, lane) = (Step::new(op, lane)?, lane.dtype());
    let layouts: Vec<_> = [out.layout].into_iter().chain(inputs.iter().map(|input| input.layout)).collect();
    let [mut raw, mut result, mut lanes @ ..] = [(); 5].map(|()| vec![0; 16 * BLOCK.min(out.layout.count())]);
    runs(&Plan::new(&layouts), watch, &mut |at, by, len| {
        for (k, (input, lanes)) in inputs.iter().zip(&mut lanes).enumerate() {
            let size = input.dtype.size();
            move_run(&mut raw, (0, 1), input.bytes, (at[k + 1], by[k + 1]), len, size);
            convert(lane, &mut lanes[..len * lane.size()], input.dtype, &raw[..len * size]);
        }
        let result = &mut result[..len * step.result.size()];
        (step.run)(result, lanes.each_ref().map(|lanes| &lanes[..len * lane.size()]));
        convert(out.dtype, &mut raw[..len * out.dtype.size()], step.result, result);
        move_run(out.bytes, (at[0], by[0]), &raw, (0, 1), len, out.dtype.size());
    })
}

pub fn index(gather: bool, out: Target, source: Source, jumps: Source, watch: &Watch) -> Result<()> {
    runs(&Plan::in_index_order(&[out.layout, source.layout, jumps.layout]), watch, &mut |at, by, len| {
        for i in 0..len as isize {
            let [to, from, jump] = [0, 1, 2].map(|k| at[k] + i * by[k]);
            let jump = bytemuck::pod_read_unaligned::<i64>(&jumps.bytes[jump as usize * 8..][..8]) as isize;
            let (to, from) = if gather { (to, from + jump) } else { (to + jump, from) };
            move_run(out.bytes, (to, 1), source.bytes, (from, 1), 1, out.dtype.size());
        }
    })
}

fn load(source: Source, at: isize, lane: Lane) -> Scalar {
    let value = Scalar::read(source.dtype, &source.bytes[at as usize * source.dtype.size()..]);
    if source.dtype == lane.dtype() { value } else { value.cast(lane.dtype()) }
}

fn store(out: &mut Target, at: isize, value: Scalar, lane: Lane) {
    let value = if value.family() >= Family::Float { value.cast(lane.dtype()) } else { value };
    value.write(out.dtype, &mut out.bytes[at as usize * out.dtype.size()..]);
}

fn combine(op: ReduceOp, a: Scalar, b: Scalar) -> Scalar {
    match (op, a, b) {
        (ReduceOp::Prod, Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a.wrapping_mul(b)),
        (ReduceOp::Prod, _, Scalar::Float(b)) => Scalar::Float(a.to_f64() * b),
        (ReduceOp::Prod, ..) => Scalar::Complex(a.to_complex() * b.to_complex()),
        (_, Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a.wrapping_add(b)),
        (_, _, Scalar::Float(b)) => Scalar::Float(a.to_f64() + b),
        _ => Scalar::Complex(a.to_complex() + b.to_complex()),
    }
}

fn split(layout: &Layout, at: usize) -> Result<(Layout, Layout)> {
    let (shape, strides) = (layout.shape().split_at(at), layout.strides().split_at(at));
    Ok((Layout::new(shape.0, strides.0, layout.offset())?, Layout::new(shape.1, strides.1, 0)?))
}

pub fn reduce(op: ReduceOp, lane: Lane, mut out: Target, input: Source, watch: &Watch) -> Result<()> {
    use ReduceOp::*;
    if matches!(op, Min | Max | ArgMin | ArgMax) && lane.dtype().family() == Family::Complex {
        bail!("complex numbers have no order");
    }
    let (kept, folded) = split(input.layout, out.layout.rank())?;
    let count = folded.count() as f64;
    for (to, from) in out.layout.positions().zip(kept.positions()) {
        let values = || folded.positions().take_while(|_| watch.check().is_ok()).map(|at| load(input, from + at, lane));
        let total = || values().fold(Scalar::Int((op == Prod).into()), |a, b| combine(op, a, b));
        let mean = || -> Complex64 { total().to_complex() / count };
        let value = match op {
            Sum | Prod if lane.dtype().is_inexact() => total(),
            Sum | Prod => total().cast(lane.dtype()),
            Mean => Scalar::Complex(mean()),
            Any => Scalar::Bool(values().any(Scalar::is_nonzero)),
            All => Scalar::Bool(values().all(Scalar::is_nonzero)),
            Variance { correction, root } => {
                let mean = mean();
                let squares = values().fold(0.0, |sum, x| sum + (x.to_complex() - mean).norm_sqr());
                let variance = squares / (count - correction).max(0.0);
                Scalar::Float(if root { variance.sqrt() } else { variance })
            }
            Min | Max | ArgMin | ArgMax => {
                let below = |a: Scalar, b: Scalar| match (a, b) {
                    (Scalar::Int(a), Scalar::Int(b)) => a < b,
                    _ => a.to_f64() < b.to_f64(),
                };
                let best = values().enumerate().reduce(|a, b| {
                    let wins = if matches!(op, Min | ArgMin) { below(b.1, a.1) } else { below(a.1, b.1) };
                    if wins || (b.1.to_f64().is_nan() && !a.1.to_f64().is_nan()) { b } else { a }
                });
                let (place, value) = best.unwrap_or((0, Scalar::Int(0)));
                if matches!(op, Min | Max) { value } else { Scalar::Int(place as i128) }
            }
        };
        watch.check()?;
        store(&mut out, to, value, lane);
    }
    Ok(())
}

pub fn scan(op: ReduceOp, lane: Lane, mut out: Target, input: Source, watch: &Watch) -> Result<()> {
    let (len, mut total) = (out.layout.shape().last().map_or(1, |&len| len), Scalar::Int(0));
    for (nth, (to, from)) in out.layout.positions().zip(input.layout.positions()).enumerate() {
        watch.check()?;
        let value = load(input, from, lane);
        total = if nth % len == 0 { value } else { combine(op, total, value).cast(lane.dtype()) };
        store(&mut out, to, total, lane);
    }
    Ok(())
}

pub fn matmul(lane: Lane, mut out: Target, a: Source, b: Source, watch: &Watch) -> Result<()> {
    let batch = out.layout.rank() - 2;
    let (rows, row) = split(a.layout, batch + 1)?;
    let (matrices, matrix) = split(b.layout, batch)?;
    let (m, n, by) = (rows.shape()[batch], matrix.shape()[1], matrix.strides());
    let (mut targets, mut rows) = (out.layout.positions(), rows.positions());
    for matrix in matrices.positions() {
        for start in rows.by_ref().take(m) {
            for (j, to) in targets.by_ref().take(n).enumerate() {
                watch.check()?;
                let total = row.positions().zip(0..).fold(Scalar::Int(0), |total, (at, k)| {
                    let b = load(b, matrix + k * by[0] + j as isize * by[1], lane);
                    combine(ReduceOp::Sum, total, combine(ReduceOp::Prod, load(a, start + at, lane), b))
                });
                let total = if out.dtype == DType::Bool { total } else { total.cast(lane.dtype()) };
                store(&mut out, to, total, lane);
            }
        }
    }
    Ok(())
}
