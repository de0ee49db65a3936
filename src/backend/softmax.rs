//! Softmax from the other kernels, for rows that a device's own does not take.

use super::transfer::Staged;
use super::{Binary, Kernel, Lane, MapOp, Operand, ReduceOp, TaskHandle, Unary, cuda, run};
use crate::error::Result;
use crate::layout::Layout;

/// One thread, or one block of them, takes a whole row. Longer rows are better shared out.
const LONGEST_ROW: usize = if cfg!(test) { 40_000 } else { 1 << 20 };

pub fn is_one_kernel(out: Operand) -> bool {
    out.layout.shape().last() <= Some(&LONGEST_ROW)
        && (!out.storage.device().is_cuda() || cuda::is_specialised(out.dtype))
}

pub fn in_steps(as_logarithm: bool, out: Operand, input: Operand, task: &TaskHandle) -> Result<()> {
    let (lane, shape) = (Lane::of(out.dtype), out.layout.shape());
    let new = |layout| Staged::new(out.storage.device(), lane.dtype(), layout);
    let like_out = || new(Layout::dense(shape, &out.layout.memory_order())?);
    let map = |op, out: Operand, inputs: &[Operand]| run(Kernel::Map(op, lane), out, inputs, task);
    let fold = |op, input: Operand| {
        let folded = new(Layout::contiguous(&shape[..shape.len() - 1])?)?;
        run(Kernel::Reduce(op, lane), folded.operand(), &[input], task).map(|()| folded)
    };
    let with_each_row = |op, out: Operand, rows: Operand, folded: Operand| {
        let layout = &Layout::new(shape, &[folded.layout.strides(), &[0]].concat(), 0)?;
        map(MapOp::Binary(op), out, &[rows, Operand { layout, ..folded }])
    };

    let (shifted, powers) = (like_out()?, like_out()?);
    with_each_row(Binary::Sub, shifted.operand(), input, fold(ReduceOp::Max, input)?.operand())?;
    map(MapOp::Unary(Unary::Exp), powers.operand(), &[shifted.operand()])?;
    let sums = fold(ReduceOp::Sum, powers.operand())?;
    if !as_logarithm {
        return with_each_row(Binary::Div, out, powers.operand(), sums.operand());
    }
    let logarithms = new(sums.operand().layout.clone())?;
    map(MapOp::Unary(Unary::Log), logarithms.operand(), &[sums.operand()])?;
    with_each_row(Binary::Sub, out, shifted.operand(), logarithms.operand())
}
