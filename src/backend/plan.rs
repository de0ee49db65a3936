//! Loops over several layouts at once, with axes sorted and merged once for every kernel and device.

use std::cmp::Reverse;

use crate::layout::Layout;

/// The most layouts that a kernel walks: an output and three inputs.
pub const MAX_OPERANDS: usize = 4;

/// One loop: its length, and each operand's stride in elements (0 for absent operands).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub size: usize,
    pub strides: [isize; MAX_OPERANDS],
}

impl Loop {
    /// A loop of one step, which goes nowhere.
    pub const ONCE: Self = Self { size: 1, strides: [0; MAX_OPERANDS] };

    /// The loop that takes `steps` of this one at a time. Its last step may cover fewer.
    pub fn in_steps_of(self, steps: usize) -> Self {
        Self { size: self.size.div_ceil(steps), strides: self.strides.map(|stride| stride * steps as isize) }
    }
}

/// The steps that nested loops take.
pub fn count(loops: &[Loop]) -> usize {
    loops.iter().map(|axis| axis.size).product()
}

/// Nested loops, outermost first. There is always at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub loops: Vec<Loop>,
    pub offsets: [isize; MAX_OPERANDS],
}

impl Plan {
    /// Visits layouts of one shape in the memory order of the first.
    pub fn new(layouts: &[&Layout]) -> Self {
        let mut loops = loops_of(layouts);
        loops.sort_by_key(|axis| Reverse(axis.strides[0].unsigned_abs()));
        Self::merged(loops, layouts)
    }

    /// Visits layouts of one shape in row-major order, for work where the order shows.
    pub fn in_index_order(layouts: &[&Layout]) -> Self {
        Self::merged(loops_of(layouts), layouts)
    }

    /// Visits `axes` of layouts of one shape, outermost first, with a loop for each.
    pub fn over(layouts: &[&Layout], axes: &[usize]) -> Self {
        let loops = axes.iter().map(|&axis| loop_of(layouts, axis)).collect();
        Self { loops, offsets: per_operand(layouts, Layout::offset) }
    }

    fn merged(axes: Vec<Loop>, layouts: &[&Layout]) -> Self {
        let mut loops: Vec<Loop> = Vec::with_capacity(axes.len());
        for inner in axes {
            match loops.last_mut() {
                Some(outer) if outer.strides == inner.strides.map(|stride| stride * inner.size as isize) => {
                    *outer = Loop { size: outer.size * inner.size, ..inner };
                }
                _ => loops.push(inner),
            }
        }
        if loops.is_empty() {
            loops.push(Loop::ONCE);
        }
        Self { loops, offsets: per_operand(layouts, Layout::offset) }
    }

    pub fn count(&self) -> usize {
        count(&self.loops)
    }
}

fn loops_of(layouts: &[&Layout]) -> Vec<Loop> {
    (0..layouts[0].rank()).map(|axis| loop_of(layouts, axis)).filter(|axis| axis.size != 1).collect()
}

pub fn loop_of(layouts: &[&Layout], axis: usize) -> Loop {
    Loop { size: layouts[0].shape()[axis], strides: per_operand(layouts, |layout| layout.strides()[axis]) }
}

fn per_operand(layouts: &[&Layout], field: impl Fn(&Layout) -> isize) -> [isize; MAX_OPERANDS] {
    std::array::from_fn(|operand| layouts.get(operand).map_or(0, |layout| field(layout)))
}
