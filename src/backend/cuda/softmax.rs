//! Launching the kernels of `kernels/softmax.cu`.

use super::job::Launch;
use super::teams::{Rows, SPEED_UP, Teams, rows_are_neighbours};
use crate::backend::plan::{Plan, loop_of};
use crate::backend::{Operand, TaskHandle};
use crate::error::Result;
use crate::layout::row_major;

const MOST_THREADS: usize = 1024;

/// The elements that a thread holds at once, in packs.
const HELD: usize = 32;

/// Mirrors the tail of its namesake in the kernels.
#[repr(C)]
struct Softmax {
    rows: Rows,
    as_logarithm: u32,
}

/// The operands are the output and the input, of one dtype that is specialised.
pub fn softmax(as_logarithm: bool, operands: [Operand; 2], task: &TaskHandle) -> Result<()> {
    let (launch, layouts) = (Launch::new(&operands, task)?, operands.map(|operand| operand.layout));
    let last = layouts[0].rank() - 1;
    let (rows, row) =
        (Plan::new(&layouts.map(|layout| layout.permute(&row_major(last))).each_ref()), loop_of(&layouts, last));
    let pack = 16 / launch.dtypes[0].size();
    let has_packs = row.strides[..2] == [1, 1]
        && launch.data[0] % 16 == launch.data[1] % 16
        && rows.loops.iter().all(|axis| (axis.strides[0] - axis.strides[1]) % pack as isize == 0);
    let is_whole = row.size % pack == 0 && launch.is_aligned(0, &rows.loops, pack);
    let (form, useful) = match has_packs {
        true if is_whole => ("packs", row.size.div_ceil(HELD)),
        // Each loose element at either end needs a member of the team.
        true if row.size >= 8 * pack => ("packs", row.size.div_ceil(HELD).max(2 * pack)),
        _ => ("singles", row.size.div_ceil(8)),
    };
    let are_neighbours = form == "singles" && rows_are_neighbours(&rows.loops, row);
    let teams = Teams::for_rows(rows.count(), useful, are_neighbours, MOST_THREADS);
    let grid = teams.grid(rows.count(), row.size.div_ceil(teams.size() * SPEED_UP / 2));
    let name = format!("softmax_{form}_{}", launch.dtypes[0].short_name());
    let softmax = Softmax { rows: Rows::new(teams, row), as_logarithm: as_logarithm.into() };
    // SAFETY: the rows make up both layouts, and packs are used only where the two lie alike.
    unsafe { launch.start(&name, grid, &rows.loops, softmax) }
}
