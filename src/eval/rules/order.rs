//! The memory order of a fresh result. Both libraries follow their inputs' strides, by an
//! insertion sort in which a stride of 0 is ignored. They differ on which input wins a conflict.

use std::cmp::Ordering;
use std::ops::Range;

use itertools::Itertools;

use super::Rules;
use crate::error::Result;
use crate::layout::{Layout, column_major, row_major};

impl Rules {
    /// The order, outermost first, of an elementwise result over layouts of one shape.
    pub fn result_order(self, inputs: &[Layout]) -> Vec<usize> {
        let mut inner_first = column_major(inputs.first().map_or(0, Layout::rank));
        for start in 1..inner_first.len() {
            let mut place = start;
            for other in (0..start).rev() {
                match self.belongs_inside(inputs, inner_first[place], inner_first[other]) {
                    Some(true) if self == Self::Torch => inner_first.swap(place, other),
                    Some(true) => inner_first[other..=place].rotate_right(1),
                    Some(false) => break,
                    None => continue,
                }
                place = other;
            }
        }
        inner_first.reverse();
        inner_first
    }

    /// The order of a reduction, a gather or a batch of products: row-major in PyTorch, and the inputs' in NumPy.
    pub fn reduction_order(self, inputs: &[Layout]) -> Vec<usize> {
        match self {
            Self::Torch => row_major(inputs.first().map_or(0, Layout::rank)),
            Self::NumPy => self.result_order(inputs),
        }
    }

    /// The order of elements that `indices` pick. `base` has the result's shape, with stride 0
    /// along the `picked` axes. NumPy puts those outermost, wherever they stand in the shape.
    pub fn picked_order(self, base: &Layout, indices: &[&Layout], picked: Range<usize>) -> Result<Vec<usize>> {
        if self == Self::NumPy {
            let shape = &base.shape()[picked.clone()];
            let indices: Vec<_> = indices.iter().map(|index| index.broadcast_to(shape)).try_collect()?;
            let outer = self.result_order(&indices).into_iter().map(|axis| axis + picked.start);
            return Ok(outer.chain(base.memory_order().into_iter().filter(|axis| !picked.contains(axis))).collect());
        }
        let mut inputs = vec![base.clone()];
        for &index in indices {
            let lined_up = (picked.end..base.rank())
                .try_fold(index.clone(), |layout, _| layout.insert_axis(layout.rank(), 1, 0))?;
            inputs.push(lined_up.broadcast_to(base.shape())?);
        }
        Ok(self.result_order(&inputs))
    }

    /// Whether `axis` should lie inside `other`; `None` if no input cares.
    fn belongs_inside(self, inputs: &[Layout], axis: usize, other: usize) -> Option<bool> {
        let shape = inputs[0].shape();
        let stride = |layout: &Layout, axis: usize| match self {
            Self::NumPy if shape[axis] == 1 => 0,
            _ => layout.strides()[axis].unsigned_abs(),
        };
        let strides = inputs.iter().map(|layout| (stride(layout, axis), stride(layout, other)));
        let mut votes = strides.filter(|&(a, b)| a != 0 && b != 0).map(|(a, b)| a.cmp(&b));
        match self {
            Self::Torch => votes.find(|vote| vote.is_ne() || shape[axis] < shape[other]).map(Ordering::is_le),
            Self::NumPy => votes.map(Ordering::is_lt).reduce(|all, vote| all && vote),
        }
    }
}
