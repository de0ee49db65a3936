//! The movements that make one layout from another. Axes are given in range; callers resolve
//! negative and named ones.

use itertools::Itertools;

use super::{Layout, PerAxis, check, mismatch};
use crate::error::{Result, bail, error};
use crate::text;

impl Layout {
    /// Axis `n` of the result is axis `order[n]`. Axes that are left out stay at index 0.
    pub(crate) fn permute(&self, order: &[usize]) -> Self {
        let (shape, strides) = order.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Self { shape, strides, offset: self.offset }
    }

    /// `length` indices of `axis`, from `start` by `step`.
    pub(crate) fn slice(&self, axis: usize, start: usize, length: usize, step: isize) -> Result<Self> {
        let Self { mut shape, mut strides, .. } = self.clone();
        let offset = self.offset.saturating_add(strides[axis].saturating_mul(start as isize));
        shape[axis] = length;
        // A step too large to count with selects one index at most, where the stride is idle.
        let stride = strides[axis].checked_mul(step).filter(|stride| stride.unsigned_abs() <= super::MAX_ELEMENTS);
        strides[axis] = stride.unwrap_or(strides[axis]);
        Self::new(&shape, &strides, offset)
    }

    /// Fixes `axis` at an index within it, and drops the axis.
    pub(crate) fn select(&self, axis: usize, index: usize) -> Self {
        let mut layout = self.clone();
        layout.shape.remove(axis);
        layout.offset += layout.strides.remove(axis) * index as isize;
        layout
    }

    /// The stride that steps over the whole of `axis`; 1 past the last.
    pub(crate) fn stride_over(&self, axis: usize) -> isize {
        self.axes().nth(axis).map_or(1, |(size, stride)| size as isize * stride)
    }

    pub(crate) fn insert_axis(&self, axis: usize, size: usize, stride: isize) -> Result<Self> {
        let mut layout = self.clone();
        layout.shape.insert(axis, size);
        layout.strides.insert(axis, stride);
        check(&layout.shape, &layout.strides, layout.offset).map(|()| layout)
    }

    pub(crate) fn flip(&self, axis: usize) -> Self {
        let mut layout = self.clone();
        layout.offset += self.strides[axis] * self.shape[axis].saturating_sub(1) as isize;
        layout.strides[axis] = -self.strides[axis];
        layout
    }

    /// Repeats axes of length 1, and adds leading axes, with stride 0.
    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let Some(added) = shape.len().checked_sub(self.rank()) else {
            return Err(error!("shape {} cannot be broadcast to {}", text::list(&self.shape), text::list(shape))
                .with_detail("broadcasting adds axes, and never removes one"));
        };
        let mut strides = PerAxis::from_elem(0, added);
        for (axis, ((size, stride), &wanted)) in self.axes().zip(&shape[added..]).enumerate() {
            if size != wanted && size != 1 {
                return Err(mismatch::cannot_stretch(&self.shape, shape, self.rank() - axis));
            }
            strides.push(if size == wanted { stride } else { 0 });
        }
        check(shape, &strides, self.offset)?;
        Ok(Self { shape: PerAxis::from_slice(shape), strides, offset: self.offset })
    }

    /// Replaces two axes by a last one that walks both, `shift` places above the main diagonal.
    pub(crate) fn diagonal(&self, shift: isize, rows: usize, columns: usize) -> Result<Self> {
        if rows == columns {
            bail!("a diagonal needs two different axes, and both are {rows}");
        }
        let (shifted, other) = if shift >= 0 { (columns, rows) } else { (rows, columns) };
        let length = self.shape[shifted].saturating_sub(shift.unsigned_abs()).min(self.shape[other]);
        let kept = (0..self.rank()).filter(|&axis| axis != rows && axis != columns).collect_vec();
        let mut rest = self.permute(&kept);
        if length > 0 {
            rest.offset += shift.abs() * self.strides[shifted];
        }
        rest.insert_axis(kept.len(), length, self.strides[rows] + self.strides[columns])
    }

    /// Windows of `size` along `axis`, `step` apart. A new last axis walks each window.
    pub(crate) fn windows(&self, axis: usize, size: usize, step: usize) -> Result<Self> {
        let Some(slack) = self.shape[axis].checked_sub(size) else {
            bail!("a window of {size} does not fit axis {axis}, which has length {}", self.shape[axis]);
        };
        if step == 0 {
            bail!("the step between windows must be at least 1");
        }
        self.slice(axis, 0, slack / step + 1, step as isize)?.insert_axis(self.rank(), size, self.strides[axis])
    }

    /// The same bytes as elements of another size: the last axis grows or shrinks.
    pub(crate) fn with_item_size(&self, old: usize, new: usize) -> Result<Self> {
        if old == new {
            return Ok(self.clone());
        }
        let Some((size, stride)) = self.axes().next_back() else {
            bail!("a 0-d tensor cannot change its item size from {old} B to {new} B");
        };
        if stride != 1 && size != 1 && self.count() > 0 {
            return Err(error!("changing the item size needs a last axis of stride 1, and its stride is {stride}")
                .with_fix("make it contiguous first"));
        }
        let rescale = |what: &str, elements: isize| in_elements(what, elements * old as isize, new);
        let last = self.rank() - 1;
        let outer: Vec<_> = self.strides[..last].iter().map(|&stride| rescale("a stride", stride)).try_collect()?;
        let size = rescale("the last axis", size as isize)? as usize;
        Self::new(&self.shape[..last], &outer, rescale("the offset", self.offset)?)?.insert_axis(last, size, 1)
    }

    /// A layout given in bytes, as C code and NumPy state it.
    pub(crate) fn from_bytes(shape: &[usize], strides: &[isize], offset: isize, item_size: usize) -> Result<Self> {
        let strides: Vec<_> = strides.iter().map(|&stride| in_elements("a stride", stride, item_size)).try_collect()?;
        Self::new(shape, &strides, in_elements("the offset", offset, item_size)?)
    }
}

fn in_elements(what: &str, bytes: isize, item_size: usize) -> Result<isize> {
    if bytes % item_size as isize != 0 {
        bail!("{what} is {bytes} B, which is no multiple of the item size, {item_size} B");
    }
    Ok(bytes / item_size as isize)
}

/// The shape that all of `shapes` stretch to.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let longest = shapes.iter().copied().max_by_key(|shape| shape.len()).unwrap_or_default();
    if shapes.iter().all(|shape| longest.ends_with(shape)) {
        return Ok(longest.to_vec());
    }
    let rank = longest.len();
    let size_at = |from_end: usize| {
        let sizes = shapes.iter().filter_map(|shape| shape.iter().rev().nth(from_end - 1));
        let size = sizes.filter(|&&size| size != 1).dedup().at_most_one();
        size.map(|size| size.map_or(1, |&size| size)).map_err(|_| mismatch::no_common_shape(shapes, from_end))
    };
    let mut shape: Vec<usize> = (1..=rank).map(size_at).try_collect()?;
    shape.reverse();
    Ok(shape)
}
