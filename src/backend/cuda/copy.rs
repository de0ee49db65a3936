//! Choosing how to copy: the driver's own copy, a tiled transpose, or a walk in the widest words.

use super::driver::Module;
use super::job::{Launch, STEPS_PER_BLOCK, THREADS};
use crate::backend::Operand;
use crate::backend::plan::{Loop, Plan};
use crate::error::Result;

const WIDEST_WORD: usize = 16;

/// The padding of a tile in shared memory is sized for sides of at least 2^2.
const SHORTEST_SIDE_BITS: u32 = 2;

pub fn copy(out: Operand, input: Operand) -> Result<()> {
    let mut plan = Plan::new(&[out.layout, input.layout]);
    let mut width = out.dtype.size();
    if let [Loop { size, strides: [1, 1, ..] }] = plan.loops[..] {
        let [to, from] = [0, 1].map(|k| plan.offsets[k] as usize * width);
        return out.storage.buffer()?.copy_from(to, &*input.storage.buffer()?, from, size * width);
    }
    while width < WIDEST_WORD && pair_up(&mut plan) {
        width *= 2;
    }
    if let Some((tiles, sides)) = tile(&plan.loops, width) {
        let launch = Launch::new(&[out, input], &tiles)?;
        // SAFETY: the sides are those of `Transpose`, and with the tiles they cover the plan once.
        return unsafe { launch.start(Module::Copy, &format!("transpose_{width}"), launch.job.count(), sides) };
    }
    walk(&format!("copy_{width}"), &[out, input], &plan)
}

/// Gathers or scatters. The operands are the output, the source and the jumps.
pub fn with_jumps(kernel: &str, operands: [Operand; 3]) -> Result<()> {
    let plan = Plan::in_index_order(&operands.map(|operand| operand.layout));
    walk(&format!("{kernel}_{}", operands[0].dtype.size()), &operands, &plan)
}

fn walk(name: &str, operands: &[Operand], plan: &Plan) -> Result<()> {
    let blocks = plan.count().div_ceil(STEPS_PER_BLOCK);
    // SAFETY: the job is the whole argument, and its loops are the layouts'. Jumps stay inside the
    // storage by the contract of `Kernel::Gather`.
    unsafe { Launch::new(operands, &plan.loops)?.start(Module::Copy, name, blocks, ()) }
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

/// Mirrors `Side` in `kernels/copy.cu`.
#[derive(Debug, PartialEq)]
#[repr(C)]
struct Side {
    size: i64,
    out_stride: i64,
    in_stride: i64,
    bits: u64,
}

/// The loops from tile to tile and a tile's two sides, if the operands are densest along different axes.
fn tile(loops: &[Loop], width: usize) -> Option<(Vec<Loop>, [Side; 2])> {
    let (write, outer) = loops.split_last()?;
    let read_stride = |axis: &Loop| axis.strides[1].unsigned_abs();
    let moving = outer.iter().enumerate().filter(|(_, axis)| read_stride(axis) > 0);
    let (place, read) = moving.min_by_key(|(_, axis)| read_stride(axis))?;

    // A tile is square unless one axis is short, as that of 3 channels is.
    let elements = THREADS * (64 / width).min(16);
    let bits_for = |axis: &Loop| axis.size.next_power_of_two().ilog2().max(SHORTEST_SIDE_BITS);
    let all_bits = elements.ilog2();
    let write_bits = match bits_for(read) < all_bits / 2 {
        true => all_bits - bits_for(read),
        false => bits_for(write).min(all_bits / 2),
    };
    let sides = [(write, write_bits), (read, all_bits - write_bits)];
    let filled: usize = sides.iter().map(|(axis, bits)| axis.size.min(1 << bits)).product();
    if read_stride(read) >= read_stride(write) || filled < elements / 8 {
        return None;
    }

    let mut tiles = outer.to_vec();
    tiles.remove(place);
    for (k, (axis, bits)) in sides.into_iter().enumerate().rev() {
        let mut strides = axis.strides.map(|stride| stride.wrapping_shl(bits));
        strides[2 + k] = 1 << bits;
        tiles.push(Loop { size: axis.size.div_ceil(1 << bits), strides });
    }
    let side = |(axis, bits): (&Loop, u32)| {
        let [out_stride, in_stride, ..] = axis.strides.map(|stride| stride as i64);
        Side { size: axis.size as i64, out_stride, in_stride, bits: bits.into() }
    };
    Some((tiles, sides.map(side)))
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
    fn a_tile_takes_the_shape_of_the_axes_it_swaps() {
        let sides = |shape, order| tile(&plan_of(shape, order).loops, 4).map(|(_, sides)| sides.map(|s| 1 << s.bits));
        assert_eq!(sides(&[4096, 4096], &[1, 0]), Some([64, 64]));
        assert_eq!(sides(&[8, 3, 224, 224], &[0, 2, 3, 1]), Some([4, 1024]));
        assert_eq!(sides(&[8, 224, 224, 3], &[0, 3, 1, 2]), Some([1024, 4]));
        assert_eq!(sides(&[1000, 2, 2], &[0, 2, 1]), None);
        assert_eq!(sides(&[8, 128, 12, 64], &[0, 2, 1, 3]), None);
    }

    #[test]
    fn only_even_runs_are_paired() {
        let mut heads = plan_of(&[5, 7, 6], &[1, 0, 2]);
        assert!(pair_up(&mut heads));
        assert_eq!(heads, plan_of(&[5, 7, 3], &[1, 0, 2]));
        assert!(!pair_up(&mut heads));
    }
}
