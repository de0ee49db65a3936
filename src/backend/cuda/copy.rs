//! Choosing how to copy: the driver's own copy, a tiled transpose, or a walk in the widest words.

use super::job::{Grid, Launch};
use super::transpose::{Skewed, Tiling};
use crate::backend::plan::{Loop, Plan};
use crate::backend::{Operand, TaskHandle};
use crate::error::Result;

const WIDEST_WORD: usize = 16;

pub fn copy(out: Operand, input: Operand, task: &TaskHandle) -> Result<()> {
    let mut plan = Plan::new(&[out.layout, input.layout]);
    let mut width = out.dtype.size();
    if let [Loop { size, strides: [1, 1, ..] }] = plan.loops[..] {
        let [to, from] = [0, 1].map(|k| plan.offsets[k] as usize * width);
        return out.storage.buffer()?.copy_from(to, &*input.storage.buffer()?, from, size * width);
    }
    while width < WIDEST_WORD && pair_up(&mut plan) {
        width *= 2;
    }
    let launch = Launch::new(&[out, input], task)?;
    let tiling = Tiling::of(&plan, width);
    if !tiling.as_ref().is_some_and(Tiling::moves_vectors)
        && let Some((loops, skewed)) = Skewed::of(&plan, width)
    {
        // SAFETY: with the loops, the sizes cover the plan. Words that are read lie in the buffer's.
        return unsafe { launch.start(&format!("words_{width}"), Grid::of_tiles(&loops), &loops, skewed) };
    }
    match tiling {
        // SAFETY: the sides are those of `Transpose`, and with the loops they cover the plan once.
        Some(Tiling { kernel, loops, sides }) => unsafe {
            launch.start(&kernel, Grid::of_tiles(&loops), &loops, sides)
        },
        None => walk(&format!("copy_{width}"), launch, &plan),
    }
}

/// Gathers or scatters. The operands are the output, the source and the offsets.
pub fn with_jumps(kernel: &str, operands: [Operand; 3], task: &TaskHandle) -> Result<()> {
    let plan = Plan::in_index_order(&operands.map(|operand| operand.layout));
    walk(&format!("{kernel}_{}", operands[0].dtype.size()), Launch::new(&operands, task)?, &plan)
}

fn walk(name: &str, launch: Launch, plan: &Plan) -> Result<()> {
    // SAFETY: the job is the whole argument, and its loops are the layouts'. Jumps stay inside the
    // storage by the contract of `Kernel::Gather`.
    unsafe { launch.start(name, Grid::flat(plan.count()), &plan.loops, ()) }
}

/// Restates the plan in words of twice the width, if neighbours always move together and stay aligned.
fn pair_up(plan: &mut Plan) -> bool {
    let Some((inner, outer)) = plan.loops.split_last_mut() else { return false };
    let mut distances = outer.iter().flat_map(|axis| axis.strides).chain(plan.offsets);
    if inner.strides[..2] != [1, 1] || inner.size % 2 != 0 || distances.any(|distance| distance % 2 != 0) {
        return false;
    }
    inner.size /= 2;
    plan.offsets = plan.offsets.map(|offset| offset / 2);
    for axis in outer {
        axis.strides = axis.strides.map(|stride| stride / 2);
    }
    if inner.size == 1 && plan.loops.len() > 1 {
        plan.loops.pop();
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    fn plan_of(shape: &[usize], order: &[usize]) -> Plan {
        let input = Layout::contiguous(shape).unwrap().permute(order);
        Plan::new(&[&Layout::contiguous(input.shape()).unwrap(), &input])
    }

    #[test]
    fn only_even_runs_are_paired() {
        let mut heads = plan_of(&[5, 7, 6], &[1, 0, 2]);
        assert!(pair_up(&mut heads));
        assert_eq!(heads, plan_of(&[5, 7, 3], &[1, 0, 2]));
        assert!(!pair_up(&mut heads));
    }
}
