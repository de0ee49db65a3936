//! Cutting a plan's loops into tiles that fit in cache.
//!
//! Tiles come in a few shapes: the full one, and those cut short at an edge. A kernel prepares once
//! for each shape, and so never meets a ragged edge itself.

use itertools::Itertools;

use crate::backend::plan::{Loop, MAX_OPERANDS, Plan};

/// The elements in a row beside which one more cache line costs little.
const LONG_ROW: usize = 64;

pub struct Tiling {
    /// The loops from tile to tile, innermost first, each with the bit that its last step sets in the shape's number.
    steps: Vec<(Loop, usize)>,
    offsets: [isize; MAX_OPERANDS],
    /// The loops within a tile of each shape, outermost first.
    pub shapes: Vec<Vec<Loop>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Tile {
    pub shape: usize,
    /// The position of each operand's first element.
    pub at: [isize; MAX_OPERANDS],
}

impl Tiling {
    /// Tiles of `extents[i]` steps of loop `i`.
    pub fn new(plan: &Plan, extents: &[usize]) -> Self {
        let full = plan.loops.iter().zip(extents).map(|(axis, &size)| Loop { size, ..*axis }).collect_vec();
        let (mut steps, mut shapes) = (Vec::new(), vec![full]);
        for (nth, (axis, &extent)) in plan.loops.iter().zip(extents).enumerate().rev() {
            let (size, rest) = (axis.size.div_ceil(extent), axis.size % extent);
            let bit = if rest == 0 { 0 } else { shapes.len() };
            shapes.extend_from_within(..bit);
            shapes[bit..2 * bit].iter_mut().for_each(|shape| shape[nth].size = rest);
            if size != 1 || rest != 0 {
                steps.push((Loop { size, strides: axis.strides.map(|stride| stride * extent as isize) }, bit));
            }
        }
        Self { steps, offsets: plan.offsets, shapes }
    }

    /// Tiles of about `count` elements that follow one another in the plan's order.
    pub fn in_order(plan: &Plan, count: usize) -> Self {
        Self::new(plan, &inner_extents(plan, count))
    }

    /// Tiles of about `least` elements, or up to `most` where operands lie in different orders and
    /// each needs long runs of its own.
    pub fn for_cache(plan: &Plan, least: usize, most: usize) -> Self {
        let inner_first = (0..plan.loops.len()).rev().collect_vec();
        // As the column that scales a matrix is: once for each long row, wherever it lies.
        let is_seldom_read =
            |operand: usize| plan.loops.last().is_some_and(|row| row.strides[operand] == 0 && row.size >= LONG_ROW);
        let mut run = most.isqrt() * 4;
        loop {
            let mut extents = vec![1; plan.loops.len()];
            for operand in (0..MAX_OPERANDS).filter(|&operand| plan.count() > least && !is_seldom_read(operand)) {
                let stride = |&nth: &usize| plan.loops[nth].strides[operand].unsigned_abs();
                let order = inner_first.iter().copied().filter(|nth| stride(nth) != 0).sorted_by_key(stride);
                cover(&mut extents, plan, order, run);
            }
            if extents.iter().product::<usize>() <= most + most / 2 {
                grow(&mut extents, plan, least);
                return Self::new(plan, &extents);
            }
            run = if run > most.isqrt() { run / 2 } else { run * 3 / 4 };
        }
    }

    pub fn count(&self) -> usize {
        self.steps.iter().map(|(step, _)| step.size).product()
    }

    /// The elements in a tile of this shape. Shape 0 is the largest.
    pub fn elements(&self, shape: usize) -> usize {
        self.shapes[shape].iter().map(|axis| axis.size).product()
    }

    pub fn tile(&self, mut number: usize) -> Tile {
        let mut tile = Tile { shape: 0, at: self.offsets };
        for (step, bit) in &self.steps {
            let index = number % step.size;
            number /= step.size;
            tile.shape |= if index + 1 == step.size { *bit } else { 0 };
            tile.at.iter_mut().zip(step.strides).for_each(|(at, stride)| *at += index as isize * stride);
        }
        tile
    }
}

/// The extents of a tile of about `count` elements from the innermost loops.
pub fn inner_extents(plan: &Plan, count: usize) -> Vec<usize> {
    let mut extents = vec![1; plan.loops.len()];
    grow(&mut extents, plan, count);
    extents
}

/// Widens a tile until it spans about `run` elements of the loops in `order`.
fn cover(extents: &mut [usize], plan: &Plan, order: impl Iterator<Item = usize>, mut run: usize) {
    for nth in order {
        let size = plan.loops[nth].size;
        extents[nth] = extents[nth].max(extent(size, run));
        if extents[nth] < size {
            break;
        }
        run /= size.max(1);
    }
}

/// Widens a tile, innermost loop first, until it holds about `count` elements.
fn grow(extents: &mut [usize], plan: &Plan, count: usize) {
    for (nth, axis) in plan.loops.iter().enumerate().rev() {
        let others = extents.iter().product::<usize>() / extents[nth];
        extents[nth] = extents[nth].max(extent(axis.size, count / others));
        if extents[nth] < axis.size {
            break;
        }
    }
}

/// About `wanted` steps of a loop: all of it if little would be left, else whole vectors.
fn extent(size: usize, wanted: usize) -> usize {
    match wanted {
        _ if size <= wanted + wanted / 4 => size.max(1),
        64.. => wanted / 64 * 64,
        _ => wanted.max(1),
    }
}
