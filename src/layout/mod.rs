//! Where a tensor's elements lie: shape, strides and offset, with every view rule. No data.

mod mismatch;
pub(crate) mod nested;
mod overlap;
mod provenance;
mod reshape;
mod views;

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

pub(crate) use mismatch::{aligned, by_reordering};
pub(crate) use provenance::{Input, Location, Provenance};
pub(crate) use reshape::{ReshapeRule, Unmergeable, infer_shape};
pub(crate) use views::broadcast_shapes;

use crate::error::{Error, Result, bail, error};
use crate::text;

pub(crate) const MAX_RANK: usize = 64;

/// Bounds element counts and positions, so that their sums and byte sizes cannot overflow.
const MAX_ELEMENTS: usize = isize::MAX as usize / 64;

/// A value for each axis. Few tensors have so many axes that this allocates.
pub(crate) type PerAxis<T> = SmallVec<[T; 4]>;

/// A shape, signed strides and an offset, all counted in elements.
///
/// The element at `index` lies at `offset + Σ index[axis] × strides[axis]`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
    offset: isize,
}

/// The derived one would clone item by item.
impl Clone for Layout {
    fn clone(&self) -> Self {
        Self {
            shape: PerAxis::from_slice(&self.shape),
            strides: PerAxis::from_slice(&self.strides),
            offset: self.offset,
        }
    }
}

impl Layout {
    /// Any layout of at most 64 axes whose positions can be counted without overflow.
    pub fn new(shape: &[usize], strides: &[isize], offset: isize) -> Result<Self> {
        check(shape, strides, offset)?;
        Ok(Self { shape: PerAxis::from_slice(shape), strides: PerAxis::from_slice(strides), offset })
    }

    /// The row-major (C order) layout of `shape`.
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        Self::dense(shape, &(0..shape.len()).collect::<PerAxis<_>>())
    }

    /// The gapless layout whose axes lie in memory in `order`, outermost first.
    pub(crate) fn dense(shape: &[usize], order: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        let mut strides = smallvec![0; shape.len()];
        let mut stride = 1;
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Ok(Self { shape: PerAxis::from_slice(shape), strides, offset: 0 })
    }

    pub(crate) fn scalar() -> Self {
        Self { shape: PerAxis::new(), strides: PerAxis::new(), offset: 0 }
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How far apart, in elements, neighbours along each axis lie.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The position of the first element.
    pub fn offset(&self) -> isize {
        self.offset
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of elements, where an axis of stride 0 counts once.
    pub(crate) fn unrepeated_count(&self) -> usize {
        self.axes().map(|(size, stride)| if stride == 0 { size.min(1) } else { size }).product()
    }

    pub(crate) fn byte_strides(&self, item_size: usize) -> Vec<isize> {
        self.strides.iter().map(|stride| stride * item_size as isize).collect()
    }

    /// Each axis's size and stride.
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// From the lowest position that an element has to just past the highest.
    pub(crate) fn extent(&self) -> Range<isize> {
        if self.count() == 0 {
            return self.offset..self.offset;
        }
        self.axes().fold(self.offset..self.offset + 1, |extent, (size, stride)| {
            let reach = (size - 1) as isize * stride;
            extent.start + reach.min(0)..extent.end + reach.max(0)
        })
    }

    /// The position of the element at `index`, which must lie within the shape.
    pub(crate) fn position(&self, index: &[usize]) -> isize {
        self.offset + index.iter().zip(&self.strides).map(|(&at, stride)| at as isize * stride).sum::<isize>()
    }

    /// The index of the element that comes `nth` in row-major order.
    pub(crate) fn unravel(&self, mut nth: usize) -> Vec<usize> {
        let mut index = vec![0; self.rank()];
        for (at, &size) in index.iter_mut().zip(&self.shape).rev() {
            (nth, *at) = (nth / size.max(1), nth % size.max(1));
        }
        index
    }

    /// Where the element at `index` comes in row-major order.
    pub(crate) fn ravel(&self, index: &[usize]) -> usize {
        index.iter().zip(&self.shape).fold(0, |nth, (at, size)| nth * size + at)
    }

    /// Every element's position, in row-major order.
    pub(crate) fn positions(&self) -> impl Iterator<Item = isize> {
        let mut index: PerAxis<usize> = smallvec![0; self.rank()];
        let mut next = self.offset;
        (0..self.count()).map(move |_| {
            let position = next;
            for (at, (size, stride)) in index.iter_mut().zip(self.axes()).rev() {
                if *at + 1 < size {
                    *at += 1;
                    next += stride;
                    break;
                }
                next -= std::mem::take(at) as isize * stride;
            }
            position
        })
    }

    /// Whether row-major order visits memory without a gap or a step back.
    pub fn is_contiguous(&self) -> bool {
        self.is_dense_outwards((0..self.rank()).rev())
    }

    /// Whether it is contiguous in Fortran's order.
    pub(crate) fn is_column_major(&self) -> bool {
        self.is_dense_outwards(0..self.rank())
    }

    /// Whether the axes lie in `order`, outermost first, without gaps. Axes of length 1 are free.
    pub(crate) fn is_dense_in(&self, order: &[usize]) -> bool {
        self.is_dense_outwards(order.iter().rev().copied())
    }

    fn is_dense_outwards(&self, mut innermost_first: impl Iterator<Item = usize>) -> bool {
        let mut expected = 1;
        self.count() == 0
            || innermost_first.all(|axis| {
                let fits = self.shape[axis] == 1 || self.strides[axis] == expected;
                expected *= self.shape[axis] as isize;
                fits
            })
    }

    /// Whether some order of the axes is contiguous.
    pub(crate) fn is_dense(&self) -> bool {
        self.is_contiguous() || self.is_dense_in(&self.memory_order())
    }

    /// The axes from the longest stride to the shortest.
    pub(crate) fn memory_order(&self) -> Vec<usize> {
        let mut order = row_major(self.rank());
        order.sort_by_key(|&axis| Reverse(self.strides[axis].unsigned_abs()));
        order
    }

    /// Splits row-major order into equal runs of neighbours: where each starts, and their length.
    pub(crate) fn runs(&self) -> (Self, usize) {
        let (mut outer, mut length) = (self.rank(), 1);
        while outer > 0 && (self.shape[outer - 1] == 1 || self.strides[outer - 1] == length as isize) {
            outer -= 1;
            length *= self.shape[outer];
        }
        (self.permute(&row_major(outer)), length)
    }

    /// The first axis that shows one element several times.
    pub(crate) fn repeated_axis(&self) -> Option<usize> {
        self.axes().position(|(size, stride)| size > 1 && stride == 0).filter(|_| self.count() > 0)
    }

    /// The one check that binds a layout to `storage_bytes` of memory. Kernels rely on it.
    pub(crate) fn check_within(&self, item_size: usize, storage_bytes: usize) -> Result<()> {
        let Range { start, end } = self.extent();
        let (start, end) = (start * item_size as isize, end * item_size as isize);
        if self.count() == 0 || (start >= 0 && end as usize <= storage_bytes) {
            return Ok(());
        }
        let (shape, strides) = (text::list(&self.shape), text::list(&self.strides));
        Err(error!(
            "the layout leaves its storage: it spans bytes {start} to {end}, and the storage has {storage_bytes}"
        )
        .with_detail(format!("shape {shape}, strides {strides}, offset {}, {item_size} B per element", self.offset)))
    }
}

/// The axis order of a contiguous tensor.
pub(crate) fn row_major(rank: usize) -> Vec<usize> {
    (0..rank).collect()
}

/// The axis order of a Fortran array.
pub(crate) fn column_major(rank: usize) -> Vec<usize> {
    (0..rank).rev().collect()
}

/// The axis order with axis 1 innermost: NHWC for an NCHW tensor.
pub(crate) fn channels_last(rank: usize) -> Vec<usize> {
    (0..rank).filter(|&axis| axis != 1).chain((rank > 1).then_some(1)).collect()
}

/// The permutation that undoes `order`.
pub(crate) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = row_major(order.len());
    inverse.sort_by_key(|&place| order[place]);
    inverse
}

pub(crate) fn rank_limit(rank: usize) -> Error {
    error!("{rank} axes is past the limit of rank {MAX_RANK}")
}

fn check(shape: &[usize], strides: &[isize], offset: isize) -> Result<()> {
    check_shape(shape)?;
    if shape.len() != strides.len() {
        bail!("shape {} needs {} strides, not {}", text::list(shape), shape.len(), strides.len());
    }
    let reach = shape.iter().zip(strides).fold(offset.unsigned_abs(), |reach, (size, stride)| {
        reach.saturating_add(stride.unsigned_abs().saturating_mul(size.saturating_sub(1)))
    });
    if reach > MAX_ELEMENTS || strides.iter().any(|stride| stride.unsigned_abs() > MAX_ELEMENTS) {
        bail!("strides {} from offset {offset} reach past the limit of 2^57 elements", text::list(strides));
    }
    Ok(())
}

fn check_shape(shape: &[usize]) -> Result<()> {
    if shape.len() > MAX_RANK {
        return Err(rank_limit(shape.len()));
    }
    if shape.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1))) > MAX_ELEMENTS {
        bail!("shape {} is past the limit of 2^57 elements", text::list(shape));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
