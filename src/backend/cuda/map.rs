//! Launching elementwise work. Each `#[repr(C)]` struct mirrors the tail of its namesake in `kernels/`.

use itertools::Itertools;

use super::is_specialised;
use super::job::{Grid, Launch, THREADS};
use super::teams::{Rows, SPEED_UP, Teams};
use crate::backend::plan::{Loop, Plan, count};
use crate::backend::{Binary, Lane, MapOp, Operand, TaskHandle, Unary};
use crate::dtype::DType;
use crate::error::Result;

/// The elements in a pack of `kernels/stream.cu`.
const PACK: usize = 4;

#[derive(Clone, Copy)]
#[repr(C)]
struct Map {
    inputs: u32,
    op: u32,
}

#[repr(C)]
struct Stream(Rows, Map);

/// The operands are the output and the inputs.
pub fn map(op: MapOp, lane: Lane, operands: &[Operand], task: &TaskHandle) -> Result<()> {
    let code = match op {
        // Conjugating a real number leaves it as it is.
        MapOp::Cast | MapOp::Where => Unary::Conj as u32,
        MapOp::Unary(op) => op as u32,
        MapOp::Binary(op) => op as u32,
    };
    let map = Map { inputs: operands.len() as u32 - 1, op: code };
    let plan_of = |operands: &[Operand]| Plan::new(&operands.iter().map(|operand| operand.layout).collect_vec());
    let suits_the_lane = lane == Lane::F32 || (op == MapOp::Cast && operands[1].dtype == DType::Bool);
    if suits_the_lane && operands.iter().all(|each| is_specialised(each.dtype) || each.dtype == DType::Bool) {
        let kernel = kernel_for(op);
        let twice = (kernel == "rare" && map.inputs == 1).then_some(operands[1]);
        let operands = operands.iter().copied().chain(twice).collect_vec();
        return stream(kernel, Launch::new(&operands, task)?, &plan_of(&operands).loops, map);
    }
    let (plan, name) = (plan_of(operands), format!("map_{}", lane.dtype().short_name()));
    // SAFETY: the loops are the layouts', and the kernel reads as many inputs as there are.
    unsafe { Launch::new(operands, task)?.start(&name, Grid::flat(plan.count()), &plan.loops, map) }
}

/// `kernels/stream.cu` lists the same operations.
fn kernel_for(op: MapOp) -> &'static str {
    use {Binary::*, Unary::*};
    match op {
        MapOp::Cast | MapOp::Unary(Conj | Neg | Abs | Exp | Tanh | Sigmoid | Erf | Log | Sqrt | Rsqrt) => "unary",
        MapOp::Binary(Add | Mul | Sub | Div | Max | Min | Gt | Lt | Ge | Le | Eq | Ne) => "binary",
        MapOp::Where => "choice",
        _ => "rare",
    }
}

/// Takes as much of each row as possible in packs, and the rest singly.
fn stream(kernel: &str, launch: Launch, loops: &[Loop], map: Map) -> Result<()> {
    let (&row, rows) = loops.split_last().expect("a plan has a loop");
    let has_packs = |(k, stride)| (stride == 0 && k > 0) || (stride == 1 && launch.is_aligned(k, rows, PACK));
    let packed = if row.strides.into_iter().enumerate().all(has_packs) { row.size / PACK * PACK } else { 0 };
    let turns = if kernel == "unary" { 8 } else { 4 };
    for (form, each, columns) in [("packs", turns * PACK, 0..packed), ("singles", 8, packed..row.size)] {
        if columns.is_empty() {
            continue;
        }
        let threads = columns.len().div_ceil(each);
        let teams = Teams::along(threads.next_power_of_two().min(THREADS)).in_parts(threads.div_ceil(THREADS));
        let grid = teams.grid(count(rows), each / if kernel == "rare" { 1 } else { SPEED_UP });
        let stream = Stream(Rows::new(teams, Loop { size: columns.len(), ..row }), map);
        // SAFETY: the rows and these columns lie within the layouts, and packs are whole and aligned.
        unsafe { launch.skip(row, columns.start).start(&format!("{kernel}_{form}"), grid, rows, stream) }?;
    }
    Ok(())
}
