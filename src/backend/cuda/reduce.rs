//! Reductions, and launching the general kernel for them.

use std::cmp::Reverse;

use super::job::{Launch, THREADS};
use super::memory::Buffer;
use super::teams::{Teams, WARP, rows_are_neighbours};
use crate::backend::plan::{Loop, Plan, count};
use crate::backend::{Lane, Operand, ReduceOp, TaskHandle};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::row_major;

/// The blocks that keep a multiprocessor busy to the end.
const BUSY_BLOCKS: usize = 32;

/// How many rounds of loads a thread makes: enough to repay merging, and too few to make a launch long.
const ROUNDS: std::ops::Range<usize> = 4..1024;

/// The elements in one of the general kernel's rounds, and the bytes in one of its parts.
const BATCH: usize = 4;
const PART_BYTES: usize = 32;

/// Folds operand 1, or its products with operand 2 if there is one.
pub struct Reduction<'a> {
    pub launch: Launch<'a>,
    pub op: ReduceOp,
    pub lane: Lane,
    /// From output to output, and through the elements of one. Neither is empty.
    pub outputs: Vec<Loop>,
    pub elements: Vec<Loop>,
}

/// The operands are the output and the input.
pub fn reduce(op: ReduceOp, lane: Lane, operands: [Operand; 2], task: &TaskHandle) -> Result<()> {
    let [out, input] = operands.map(|operand| operand.layout);
    let axes = row_major(input.rank());
    let (kept, folded) = axes.split_at(out.rank());
    let (kept, folded) = (input.permute(kept), input.permute(folded));
    let plan = if matches!(op, ReduceOp::ArgMin | ReduceOp::ArgMax) { Plan::in_index_order } else { Plan::new };
    let elements = match folded.count() {
        // Empty axes could be too many for a job.
        0 => vec![Loop { size: 0, ..Loop::ONCE }],
        _ => plan(&[&folded]).loops.iter().map(|axis| Loop { strides: [0, axis.strides[0], 0, 0], ..*axis }).collect(),
    };
    Reduction { launch: Launch::new(&operands, task)?, op, lane, outputs: Plan::new(&[out, &kept]).loops, elements }
        .run()
}

/// Mirrors the tail of its namesake in the kernels.
#[derive(Clone, Copy)]
#[repr(C)]
struct Reduce {
    teams: Teams,
    folded: usize,
    end: u32,
    fold: u32,
    correction: f64,
    merges_parts: u32,
}

impl Reduction<'_> {
    pub fn run(mut self) -> Result<()> {
        // Neighbouring threads should read neighbouring elements, whether those share an output or not.
        self.outputs.sort_by_key(|axis| Reverse((axis.size == 1, axis.strides[1].unsigned_abs())));
        match self.specialised_kernel() {
            Some(kernel) => self.run_specialised(kernel),
            None => self.run_general(),
        }
    }

    /// Teams for `rows` that each take `rounds` rounds of loads, and the rounds that are left to each thread.
    pub fn share(&self, rows: &[Loop], rounds: usize, are_neighbours: bool) -> (Teams, usize) {
        let useful = rounds.div_ceil(ROUNDS.start).max(if are_neighbours { 1 } else { rounds.min(WARP) });
        let teams = Teams::for_rows(count(rows), useful, are_neighbours, THREADS);
        let rounds = rounds.div_ceil(teams.size()).max(1);
        let to_be_busy = self.launch.gpu.multiprocessors * BUSY_BLOCKS / teams.grid(count(rows), 0).blocks;
        (teams, rounds.div_ceil(to_be_busy.min(rounds / ROUNDS.start).max(1)).min(ROUNDS.end))
    }

    /// The operation's place in `Fold`.
    pub fn fold_code(&self) -> u32 {
        match self.op {
            ReduceOp::Sum => 0,
            ReduceOp::Prod => 1,
            ReduceOp::Mean => 2,
            ReduceOp::Min => 3,
            ReduceOp::Max => 4,
            ReduceOp::ArgMin => 5,
            ReduceOp::ArgMax => 6,
            ReduceOp::Any => 7,
            ReduceOp::All => 8,
            ReduceOp::Variance { root, .. } => 9 + u32::from(root),
        }
    }

    fn run_general(&self) -> Result<()> {
        let (outputs, folded) = (count(&self.outputs), count(&self.elements));
        let are_neighbours = rows_are_neighbours(&self.outputs, self.elements[self.elements.len() - 1]);
        let (teams, rounds) = self.share(&self.outputs, folded.div_ceil(BATCH), are_neighbours);
        let parts = folded.div_ceil(teams.size() * rounds * BATCH).max(1);
        let first = Reduce {
            teams: teams.in_parts(parts),
            folded,
            end: (self.outputs.len() + self.elements.len()) as u32,
            fold: self.fold_code(),
            correction: if let ReduceOp::Variance { correction, .. } = self.op { correction } else { 0.0 },
            merges_parts: 0,
        };
        let name = format!("reduce_{}", self.lane.dtype().short_name());
        let start = |launch: Launch, reduce: Reduce, cost| {
            let nests = [&self.outputs[..], &self.elements];
            // SAFETY: the two nests are the inputs' layouts, and the first is the output's. Operand 3
            // has room for every part of every output, if there are several.
            unsafe { launch.start_nested(&name, reduce.teams.grid(outputs, cost), nests, reduce) }
        };
        if parts == 1 {
            return start(self.launch, first, rounds * BATCH);
        }
        let partials = Buffer::new(self.launch.gpu.index, (outputs * parts).saturating_mul(PART_BYTES))?;
        let launch = self.launch.with(3, &partials, DType::U8);
        start(launch, first, rounds * BATCH)?;
        let teams = Teams::along(parts.next_power_of_two().min(THREADS));
        start(launch, Reduce { teams, folded: parts, merges_parts: 1, ..first }, parts.div_ceil(THREADS))
    }
}
