//! When a new shape can be had by changing strides alone.
//!
//! Think of the elements in flat order, with a cut wherever one axis ends. A cut of the old shape
//! that the new shape lacks merges two axes, and that works only if the outer one steps exactly
//! over the inner one. Every other new axis just subdivides an even run.

use itertools::Itertools;

use super::{Layout, PerAxis, column_major};
use crate::error::{Result, bail, error};
use crate::text;

/// The flat order of a reshape, and the stride that it gives to trailing axes of length 1.
/// Those strides address nothing, but the libraries show them and disagree on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReshapeRule {
    /// Row-major; they take the stride of the input's last axis.
    LastStride,
    /// Row-major; they take the stride of the last axis that is longer than 1.
    LastStep,
    ColumnMajor,
}

/// Two axes that a reshape would have to walk with one stride, and cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unmergeable {
    pub outer: usize,
    pub inner: usize,
}

impl Layout {
    /// Whether `outer` steps exactly over `inner`, so that one stride walks both.
    pub(crate) fn can_merge(&self, outer: usize, inner: usize) -> bool {
        self.strides[inner].checked_mul(self.shape[inner] as isize) == Some(self.strides[outer])
    }

    /// The view with the shape of `packed`, a contiguous layout of as many elements.
    pub(crate) fn reshape(&self, packed: &Self, rule: ReshapeRule) -> Result<Self, Unmergeable> {
        if self.count() == 0 {
            return Ok(if self.shape == packed.shape {
                self.clone()
            } else {
                Self { offset: self.offset, ..packed.clone() }
            });
        }
        let last_stride = match rule {
            ReshapeRule::LastStride => self.strides.last().copied(),
            ReshapeRule::LastStep => self.axes().rfind(|&(size, _)| size > 1).map(|(_, stride)| stride),
            ReshapeRule::ColumnMajor => return self.reshape_columns(&packed.shape),
        };
        self.reshape_rows(&packed.shape, last_stride.unwrap_or(1))
    }

    fn reshape_rows(&self, shape: &[usize], last_stride: isize) -> Result<Self, Unmergeable> {
        let (old_cuts, new_cuts) = (cuts(&self.shape), cuts(shape));
        let long_axes = (0..self.rank()).filter(|&axis| self.shape[axis] > 1);
        for (outer, inner) in long_axes.tuple_windows() {
            if !new_cuts.contains(&old_cuts[outer]) && !self.can_merge(outer, inner) {
                return Err(Unmergeable { outer, inner });
            }
        }
        let mut strides = PerAxis::from_elem(0, shape.len());
        let mut next_outward = last_stride;
        for axis in (0..shape.len()).rev() {
            // A long axis starts at the distance between flat elements 0 and `new_cuts[axis]`.
            strides[axis] = match shape[axis] {
                1 => next_outward,
                _ => self
                    .axes()
                    .zip(&old_cuts)
                    .map(|((size, stride), cut)| (new_cuts[axis] / cut % size) as isize * stride)
                    .sum(),
            };
            next_outward = strides[axis] * shape[axis] as isize;
        }
        Ok(Self { shape: PerAxis::from_slice(shape), strides, offset: self.offset })
    }

    fn reshape_columns(&self, shape: &[usize]) -> Result<Self, Unmergeable> {
        let mirror = |axis: usize| self.rank() - 1 - axis;
        let mut layout = self
            .permute(&column_major(self.rank()))
            .reshape_rows(&shape.iter().rev().copied().collect_vec(), 1)
            .map_err(|axes| Unmergeable { outer: mirror(axes.outer), inner: mirror(axes.inner) })?
            .permute(&column_major(shape.len()));
        // Here an axis of length 1 takes the stride of the long axis after it, if there is one.
        for axis in (0..shape.iter().rposition(|&size| size > 1).unwrap_or(0)).rev() {
            if shape[axis] == 1 {
                layout.strides[axis] = layout.strides[axis + 1];
            }
        }
        Ok(layout)
    }
}

/// For each axis, how many elements one step along it passes in flat order.
fn cuts(shape: &[usize]) -> PerAxis<usize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
}

/// Works out the one size that may be given as -1, and checks that the element counts agree.
pub fn infer_shape(from: &[usize], wanted: &[isize]) -> Result<Vec<usize>> {
    if wanted.len() > super::MAX_RANK {
        return Err(super::rank_limit(wanted.len()));
    }
    let count: usize = from.iter().product();
    let asked = std::fmt::from_fn(|f| f.write_str(&text::list(wanted)));
    if let Some(size) = wanted.iter().find(|&&size| size < -1) {
        bail!("shape {asked} has the negative size {size}");
    }
    let known =
        wanted.iter().filter(|&&size| size >= 0).fold(1usize, |product, &size| product.saturating_mul(size as usize));
    let mismatch = |why: String| {
        error!("cannot reshape {} to {asked}: {} {why}", text::list(from), text::counted(count, "element", "elements"))
    };
    match wanted.iter().filter(|&&size| size == -1).count() {
        0 if known != count => {
            Err(mismatch(format!("cannot become {known}")).with_fix(way_to_count(count, known, wanted)))
        }
        1 if known == 0 => bail!("in shape {asked}, -1 is ambiguous: the other sizes multiply to 0"),
        1 if !count.is_multiple_of(known) => Err(mismatch(format!("cannot be divided by {known}"))
            .with_fix(format!("pad or crop to a multiple of {known}; {} would be left over", count % known))),
        0 | 1 => Ok(wanted.iter().map(|&size| usize::try_from(size).unwrap_or_else(|_| count / known)).collect()),
        _ => bail!("shape {asked} has more than one -1"),
    }
}

/// The shapes, one size away from `wanted`, that have `count` elements.
fn way_to_count(count: usize, known: usize, wanted: &[isize]) -> String {
    let with_size_at = |(axis, &size): (usize, &isize)| {
        let others = known.checked_div(size as usize).filter(|&others| others > 0 && count.is_multiple_of(others))?;
        Some(text::list([&wanted[..axis], &[(count / others) as isize], &wanted[axis + 1..]].concat()))
    };
    match wanted.iter().enumerate().filter_map(with_size_at).take(3).join(" or ") {
        none if none.is_empty() => format!("the sizes must multiply to {count}"),
        shapes => format!("{shapes} would fit; a size of -1 is worked out from the others"),
    }
}
