//! Every kernel as a plain walk over its layouts, one `Scalar` at a time.

use itertools::{Itertools, izip};
use num_complex::Complex64;

use crate::backend::cpu::blocks::split;
use crate::backend::cpu::isa::Isa;
use crate::backend::cpu::ops::Operation;
use crate::backend::cpu::{Source, Target};
use crate::backend::{Kernel, Lane, MapOp, ReduceOp};
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::layout::Layout;

pub fn run(kernel: Kernel, out: Target, inputs: &[Source]) -> Result<()> {
    match kernel {
        Kernel::Copy | Kernel::Gather | Kernel::Scatter => copy(kernel, out, inputs),
        Kernel::Map(op, lane) => map(op, lane, out, inputs)?,
        Kernel::Reduce(op, lane) => reduce(op, lane, out, inputs[0])?,
        Kernel::Scan(op, lane) => scan(op, lane, out, inputs[0]),
        Kernel::Softmax { as_logarithm } => softmax(as_logarithm, out, inputs[0])?,
        Kernel::Matmul(lane) => matmul(lane, out, inputs[0], inputs[1])?,
    }
    Ok(())
}

fn copy(kernel: Kernel, out: Target, inputs: &[Source]) {
    let size = out.dtype.size();
    let offsets = inputs
        .get(1)
        .into_iter()
        .flat_map(|&offsets| offsets.layout.positions().map(move |at| load(offsets, at, Lane::I64)));
    let offsets = offsets.map(|jump| jump.to_f64() as isize).chain(std::iter::repeat(0));
    for (to, from, jump) in izip!(out.layout.positions(), inputs[0].layout.positions(), offsets) {
        let (to, from) = if kernel == Kernel::Scatter { (to + jump, from) } else { (to, from + jump) };
        out.bytes[to as usize * size..][..size].copy_from_slice(&inputs[0].bytes[from as usize * size..][..size]);
    }
}

fn map(op: MapOp, lane: Lane, out: Target, inputs: &[Source]) -> Result<()> {
    let (step, size) = (Operation::new(op, lane)?, lane.dtype().size());
    let mut positions = inputs.iter().map(|input| input.layout.positions()).collect_vec();
    for to in out.layout.positions() {
        let [mut result, mut values @ ..] = [[0; 16]; 4];
        for (input, positions, value) in izip!(inputs, &mut positions, &mut values) {
            load(*input, positions.next().unwrap(), lane).write(lane.dtype(), value);
        }
        (step.run)(Isa::PORTABLE, &mut result[..step.result.size()], values.each_ref().map(|value| &value[..size]));
        Scalar::read(step.result, &result).write(out.dtype, &mut out.bytes[to as usize * out.dtype.size()..]);
    }
    Ok(())
}

fn softmax(as_logarithm: bool, mut out: Target, input: Source) -> Result<()> {
    let [[targets, along_out], [rows, along]] =
        [split(out.layout, out.layout.rank() - 1)?, split(input.layout, out.layout.rank() - 1)?];
    let steps = |row: &Layout| (0..row.count() as isize).map(|nth| nth * row.strides()[0]).collect_vec();
    for (to, from) in targets.positions().zip(rows.positions()) {
        let powers = steps(&along).into_iter().map(|at| load(input, from + at, Lane::F64).to_f64().exp()).collect_vec();
        let sum: f64 = powers.iter().sum();
        for (at, power) in steps(&along_out).into_iter().zip(powers) {
            let result = if as_logarithm { (power / sum).ln() } else { power / sum };
            store(&mut out, to + at, Scalar::Float(result), Lane::F64);
        }
    }
    Ok(())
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

fn reduce(op: ReduceOp, lane: Lane, mut out: Target, input: Source) -> Result<()> {
    use ReduceOp::*;
    let [kept, folded] = split(input.layout, out.layout.rank())?;
    let count = folded.count() as f64;
    for (to, from) in out.layout.positions().zip(kept.positions()) {
        let values = || folded.positions().map(|at| load(input, from + at, lane));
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
        store(&mut out, to, value, lane);
    }
    Ok(())
}

fn scan(op: ReduceOp, lane: Lane, mut out: Target, input: Source) {
    let (len, mut total) = (out.layout.shape().last().map_or(1, |&len| len), Scalar::Int(0));
    for (nth, (to, from)) in out.layout.positions().zip(input.layout.positions()).enumerate() {
        let value = load(input, from, lane);
        total = if nth % len == 0 { value } else { combine(op, total, value).cast(lane.dtype()) };
        store(&mut out, to, total, lane);
    }
}

fn matmul(lane: Lane, mut out: Target, a: Source, b: Source) -> Result<()> {
    let batch = out.layout.rank() - 2;
    let [rows, row] = split(a.layout, batch + 1)?;
    let [matrices, matrix] = split(b.layout, batch)?;
    let (m, n, by) = (rows.shape()[batch], matrix.shape()[1], matrix.strides());
    let (mut targets, mut rows) = (out.layout.positions(), rows.positions());
    for matrix in matrices.positions() {
        for start in rows.by_ref().take(m) {
            for (j, to) in targets.by_ref().take(n).enumerate() {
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
