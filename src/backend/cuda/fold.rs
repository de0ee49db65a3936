//! Launching the specialised reductions of `kernels/fold.cu`.
//!
//! Those fold along one loop. Each step of any other folded loop makes a part of its own.

use super::is_specialised;
use super::job::THREADS;
use super::memory::Buffer;
use super::reduce::Reduction;
use super::teams::{Rows, SPEED_UP, Teams, rows_are_neighbours};
use crate::backend::plan::{Loop, count};
use crate::backend::{Lane, ReduceOp};
use crate::dtype::DType;
use crate::error::Result;

/// The rows that a thread takes at once where they are neighbours.
const ACROSS: usize = 4;

/// Room for the state of any fold.
const PART_BYTES: usize = 12;

/// Mirrors the tail of its namesake in the kernels.
#[derive(Clone, Copy)]
#[repr(C)]
struct Folding {
    rows: Rows,
    fold: u32,
    leaves_parts: u32,
    span: u32,
    divisor: f32,
}

/// How a kernel loads: `turns` packs in a round, each of `along` elements from each of `across` rows.
struct Form {
    name: &'static str,
    along: usize,
    across: usize,
    turns: usize,
}

impl Reduction<'_> {
    /// The kind of state that this is folded into, if a specialised kernel can do it.
    pub fn specialised_kernel(&self) -> Option<&'static str> {
        let (row, outer) = self.elements.split_last()?;
        let [out, input, ..] = self.launch.dtypes;
        // Short rows would leave more bytes in parts than they have.
        if self.lane != Lane::F32 || !is_specialised(input) || row.size < if outer.is_empty() { 1 } else { 32 } {
            return None;
        }
        match self.op {
            ReduceOp::ArgMin | ReduceOp::ArgMax => {
                (out == DType::I64 && outer.is_empty() && row.size < u32::MAX as usize).then_some("extreme")
            }
            _ if !is_specialised(out) => None,
            ReduceOp::Min | ReduceOp::Max => Some("extreme"),
            ReduceOp::Sum | ReduceOp::Mean => Some("sum"),
            ReduceOp::Variance { .. } => Some("spread"),
            ReduceOp::Prod | ReduceOp::Any | ReduceOp::All => None,
        }
    }

    fn form(&self, row: Loop, is_dot: bool) -> Form {
        let (launch, widest) = (&self.launch, 16 / self.launch.dtypes[1].size());
        let (next, others) = self.outputs.split_last().expect("there is a loop of outputs");
        let lie_alike = || {
            launch.data[1] % 16 == launch.data[2] % 16
                && self.outputs.iter().all(|axis| (axis.strides[1] - axis.strides[2]) % widest as isize == 0)
        };
        if row.strides[1] == 1 && row.size >= widest && (!is_dot || (row.strides[2] == 1 && lie_alike())) {
            Form { name: "along", along: widest, across: 1, turns: 4 }
        } else if next.strides[1..3] == [1, 0]
            && next.size % ACROSS == 0
            && launch.is_aligned(1, &[others, &self.elements].concat(), ACROSS)
        {
            Form { name: "across", along: 1, across: ACROSS, turns: widest }
        } else {
            Form { name: "singles", along: 1, across: 1, turns: 8 }
        }
    }

    pub fn run_specialised(&self, state: &str) -> Result<()> {
        let (&row, outer) = self.elements.split_last().expect("there is a loop of elements");
        let ([out, input, ..], is_dot) = (self.launch.dtypes, self.launch.data[2] != 0);
        let Form { name: form, along, across, turns } = self.form(row, is_dot);
        let name = format!("{}_{form}_{}", if is_dot { "dot" } else { state }, input.short_name());
        let are_neighbours = across > 1 || rows_are_neighbours(&self.outputs, row);
        let walk = |outputs: &[Loop], outer: &[Loop]| {
            let mut rows = if are_neighbours { [outer, outputs] } else { [outputs, outer] }.concat();
            let next = rows.pop().expect("there is a loop of outputs");
            rows.push(next.in_steps_of(across));
            (rows, Loop { size: row.size, strides: [next.strides[0], row.strides[1], row.strides[2], 0] })
        };

        let (rows, row) = walk(&self.outputs, outer);
        let packs = row.size / along;
        let (teams, rounds) = self.share(&rows, packs.div_ceil(turns), are_neighbours);
        let span = teams.size() * rounds * turns;
        let teams = teams.in_parts(packs.div_ceil(span));
        let grid = teams.grid(count(&rows), rounds * turns * along * across / SPEED_UP);
        let (fold, divisor) = (self.fold_code(), self.divisor());
        let folding = Folding { rows: Rows::new(teams, row), fold, leaves_parts: 0, span: span as u32, divisor };
        let parts = packs.div_ceil(span) * count(outer);
        if parts == 1 && (out == input || out == DType::I64) {
            // SAFETY: the rows make up the layouts, and `form` has checked the alignment.
            return unsafe { self.launch.start(&name, grid, &rows, folding) };
        }

        // The parts of each output lie together.
        let partials = Buffer::new(self.launch.gpu.index, (count(&self.outputs) * parts).saturating_mul(PART_BYTES))?;
        let outputs = densely(&self.outputs, 0, parts);
        let (rows, row) = walk(&outputs, &densely(outer, 0, packs.div_ceil(span)));
        let first = Folding { rows: Rows::new(teams, row), leaves_parts: 1, ..folding };
        let teams = Teams::along(parts.div_ceil(4).next_power_of_two().min(THREADS));
        let second = Folding { rows: Rows::new(teams, Loop { size: parts, ..Loop::ONCE }), ..folding };
        let merging = teams.grid(count(&outputs), parts.div_ceil(THREADS));
        // SAFETY: as above; and `partials` has room for every part of every output.
        unsafe {
            self.launch.with(0, &partials, input).start(&name, grid, &rows, first)?;
            let outputs = densely(&self.outputs, 1, parts);
            self.launch.with(1, &partials, input).start(&format!("{state}_parts"), merging, &outputs, second)
        }
    }

    fn divisor(&self) -> f32 {
        let count = count(&self.elements) as f64;
        match self.op {
            ReduceOp::Mean => count as f32,
            ReduceOp::Variance { correction, .. } => (count - correction).max(0.0) as f32,
            _ => 1.0,
        }
    }
}

/// `loops`, with operand `k` laid out in their order, and `apart` elements from one step to the next.
pub fn densely(loops: &[Loop], k: usize, mut apart: usize) -> Vec<Loop> {
    let mut loops = loops.to_vec();
    for axis in loops.iter_mut().rev() {
        axis.strides[k] = apart as isize;
        apart *= axis.size;
    }
    loops
}
