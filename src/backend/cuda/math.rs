//! Launching the arithmetic kernels. Each `#[repr(C)]` struct mirrors the tail of its namesake in `kernels/`.

use itertools::Itertools;

use super::driver::Module;
use super::job::{Launch, STEPS_PER_BLOCK, THREADS};
use super::memory::Buffer;
use crate::backend::plan::{Loop, Plan};
use crate::backend::{Lane, MapOp, Operand, ReduceOp, Unary};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{Layout, row_major};

/// Enough blocks to keep the largest GPU busy.
const BUSY_BLOCKS: usize = 2048;

/// A thread folds at least this many elements before sharing the work out pays.
const FOLDS_PER_THREAD: usize = 16;

const PARTIAL_BYTES: usize = 32;
const MATMUL_TILE: usize = 64;

fn kernel_for(lane: Lane, kind: &str) -> String {
    format!("{kind}_{}", lane.dtype().short_name())
}

#[repr(C)]
struct Map {
    inputs: u32,
    op: u32,
}

pub fn map(op: MapOp, lane: Lane, out: Operand, inputs: &[Operand]) -> Result<()> {
    let operands = [&[out], inputs].concat();
    let plan = Plan::new(&operands.iter().map(|operand| operand.layout).collect_vec());
    if let (MapOp::Cast, Lane::F32, Some(fours)) = (op, lane, fours(&plan))
        && let (DType::F32, DType::F16 | DType::BF16) | (DType::F16 | DType::BF16, DType::F32) =
            (inputs[0].dtype, out.dtype)
    {
        let name = format!("cast_{}_{}", inputs[0].dtype.short_name(), out.dtype.short_name());
        let blocks = fours.size.div_ceil(STEPS_PER_BLOCK);
        // SAFETY: the job is the whole argument, and both operands are that many aligned fours.
        return unsafe { Launch::new(&operands, &[fours])?.start(Module::Map, &name, blocks, ()) };
    }
    let op = match op {
        // Conjugating a real number leaves it as it is.
        MapOp::Cast | MapOp::Where => Unary::Conj as u32,
        MapOp::Unary(op) => op as u32,
        MapOp::Binary(op) => op as u32,
    };
    let (blocks, map) = (plan.count().div_ceil(STEPS_PER_BLOCK), Map { inputs: inputs.len() as u32, op });
    // SAFETY: the loops are the layouts', and the kernel reads as many inputs as there are.
    unsafe { Launch::new(&operands, &plan.loops)?.start(Module::Map, &kernel_for(lane, "map"), blocks, map) }
}

/// The plan in steps of four elements, if it is one aligned run of them.
fn fours(plan: &Plan) -> Option<Loop> {
    let [run @ Loop { size, strides: [1, 1, ..] }] = plan.loops[..] else { return None };
    (size % 4 == 0 && plan.offsets.iter().all(|offset| offset % 4 == 0)).then_some(Loop { size: size / 4, ..run })
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Reduce {
    folded: u64,
    end: u32,
    fold: u32,
    correction: f64,
    team: u32,
    spacing: u32,
    parts: u32,
    merges_parts: u32,
}

pub fn reduce(op: ReduceOp, lane: Lane, out: Operand, input: Operand) -> Result<()> {
    let axes = row_major(input.layout.rank());
    let (kept, folded) = axes.split_at(out.layout.rank());
    let (kept, folded) = (input.layout.permute(kept), input.layout.permute(folded));
    let outputs = Plan::new(&[out.layout, &kept]);
    let is_place = matches!(op, ReduceOp::ArgMin | ReduceOp::ArgMax);
    let mut elements = if is_place { Plan::in_index_order(&[&folded]) } else { Plan::new(&[&folded]) };
    if folded.count() == 0 {
        // They are never walked, and empty axes could be too many for a job.
        elements.loops.truncate(1);
    }

    // Neighbouring threads should read neighbouring elements, whether those share an output or not.
    let innermost = |plan: &Plan, k: usize| plan.loops.last().map_or(0, |axis| axis.strides[k].unsigned_abs());
    let outputs_are_dense = outputs.count() > 1 && innermost(&outputs, 1) < innermost(&elements, 0);
    let useful = (folded.count() / FOLDS_PER_THREAD).next_power_of_two();
    let (team, spacing) = if outputs_are_dense {
        let team = useful.min(THREADS / outputs.count().next_power_of_two().min(32));
        (team, THREADS / team)
    } else {
        (useful.max(folded.count().next_power_of_two().min(8)).min(THREADS), 1)
    };
    let blocks = outputs.count().div_ceil(THREADS / team);
    let parts = (BUSY_BLOCKS / blocks).min(folded.count() / (team * FOLDS_PER_THREAD)).max(1);

    let mut launch = Launch::new(&[out, input], &outputs.loops)?;
    let (fold, correction) = fold_code(op);
    let first = Reduce {
        folded: folded.count() as u64,
        end: launch.job.put_after_the_walk(&elements.loops),
        fold,
        correction,
        team: team as u32,
        spacing: spacing as u32,
        parts: parts as u32,
        merges_parts: 0,
    };
    let name = kernel_for(lane, "reduce");
    if parts == 1 {
        // SAFETY: the two nests of loops are the input's layout, and the first is the output's.
        return unsafe { launch.start(Module::Reduce, &name, blocks, first) };
    }
    let partials = Buffer::new(launch.gpu.index, outputs.count() * parts * PARTIAL_BYTES)?;
    launch.job.data[2] = partials.start;
    let second = Reduce { folded: parts as u64, team: 32, spacing: 1, parts: 1, merges_parts: 1, ..first };
    // SAFETY: as above; and `partials` has room for every part of every output.
    unsafe {
        launch.start(Module::Reduce, &name, blocks * parts, first)?;
        launch.start(Module::Reduce, &name, outputs.count().div_ceil(THREADS / second.team as usize), second)
    }
}

/// The operation's place in `Fold`, and its correction.
fn fold_code(op: ReduceOp) -> (u32, f64) {
    match op {
        ReduceOp::Sum => (0, 0.0),
        ReduceOp::Prod => (1, 0.0),
        ReduceOp::Mean => (2, 0.0),
        ReduceOp::Min => (3, 0.0),
        ReduceOp::Max => (4, 0.0),
        ReduceOp::ArgMin => (5, 0.0),
        ReduceOp::ArgMax => (6, 0.0),
        ReduceOp::Any => (7, 0.0),
        ReduceOp::All => (8, 0.0),
        ReduceOp::Variance { correction, root } => (9 + u32::from(root), correction),
    }
}

#[repr(C)]
struct Matmul {
    rows: i64,
    columns: i64,
    depth: i64,
    strides: [[i64; 2]; 3],
}

/// The operands are the output and the two factors.
pub fn matmul(lane: Lane, operands: [Operand; 3]) -> Result<()> {
    let layouts = operands.map(|operand| operand.layout);
    let batch = layouts[0].rank() - 2;
    let plan = Plan::new(&layouts.map(|layout| layout.permute(&row_major(batch))).each_ref());
    let last_two = |layout: &Layout| [0, 1].map(|k| layout.strides()[batch + k] as i64);
    let [rows, columns, depth] = [(0, 0), (0, 1), (1, 1)].map(|(k, axis)| layouts[k].shape()[batch + axis]);
    let blocks = plan.count() * rows.div_ceil(MATMUL_TILE) * columns.div_ceil(MATMUL_TILE);
    let matmul =
        Matmul { rows: rows as i64, columns: columns as i64, depth: depth as i64, strides: layouts.map(last_two) };
    // SAFETY: the batch's loops and the matrices' sizes and strides make up the three layouts.
    unsafe { Launch::new(&operands, &plan.loops)?.start(Module::Matmul, &kernel_for(lane, "matmul"), blocks, matmul) }
}
