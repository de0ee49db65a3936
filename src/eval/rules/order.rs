//! The memory order of a fresh result. Both libraries follow their inputs' strides, by an
//! insertion sort in which a stride of 0 has no say. They differ on who wins a conflict.

use std::cmp::Ordering;

use super::Rules;
use crate::layout::{Layout, column_major};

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
