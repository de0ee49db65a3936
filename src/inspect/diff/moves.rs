//! One rearrangement of a contiguous tensor, which can be followed for one element or run on all.

use itertools::Itertools;

use super::Cause;
use crate::error::Result;
use crate::layout::{Layout, row_major};
use crate::tensor::{Context, Tensor};

#[derive(Clone, Debug)]
pub struct Move {
    pub motion: Motion,
    /// The shape of the result.
    pub to: Vec<usize>,
    pub causes: &'static [Cause],
    /// How far-fetched it is. A plain cause is [`Cause::WEIGHT`].
    pub(super) weight: usize,
    /// Walks the input in the order of the result, before any roll.
    view: Layout,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Motion {
    /// `reshape(split).permute(order)`. An interleave names the one axis that is split.
    Reorder {
        split: Vec<usize>,
        order: Vec<usize>,
        interleaved: Option<usize>,
    },
    Flip(Vec<usize>),
    /// Axes, each with its shift as `roll` takes it.
    Roll(Vec<(usize, isize)>),
    /// A roll of the flat order.
    Rotate(isize),
    /// Keeps `row` of every `pitch` elements.
    Unpad {
        row: usize,
        pitch: usize,
    },
}

impl Move {
    fn new(motion: Motion, to: &[usize], causes: &'static [Cause], view: Layout) -> Self {
        Self { motion, to: to.to_vec(), causes, weight: causes.len() * Cause::WEIGHT, view }
    }

    pub(super) fn reorder(
        split: Vec<usize>,
        order: Vec<usize>,
        to: &[usize],
        causes: &'static [Cause],
    ) -> Option<Self> {
        let view = Layout::contiguous(&split).ok()?.permute(&order);
        Some(Self::new(Motion::Reorder { split, order, interleaved: None }, to, causes, view))
    }

    /// Transposes each `rows` × `columns` group of indices along `axis`.
    pub(super) fn interleave(shape: &[usize], axis: usize, rows: usize, columns: usize) -> Option<Self> {
        let groups = Some(shape[axis] / rows / columns).filter(|&groups| groups > 1);
        let split = [&shape[..axis], groups.as_slice(), &[rows, columns], &shape[axis + 1..]].concat();
        let (mut order, first) = (row_major(split.len()), axis + groups.iter().len());
        order.swap(first, first + 1);
        let view = Layout::contiguous(&split).ok()?.permute(&order);
        Some(Self::new(Motion::Reorder { split, order, interleaved: Some(axis) }, shape, &[Cause::Interleave], view))
    }

    pub(super) fn flip(shape: &[usize], axes: Vec<usize>) -> Option<Self> {
        let view = axes.iter().fold(Layout::contiguous(shape).ok()?, |view, &axis| view.flip(axis));
        Some(Self::new(Motion::Flip(axes), shape, &[Cause::Flip], view))
    }

    pub(super) fn roll(shape: &[usize], shifts: Vec<(usize, isize)>) -> Option<Self> {
        let extra = shifts.len().checked_sub(1)?;
        Some(Self::new(Motion::Roll(shifts), shape, &[Cause::Shift], Layout::contiguous(shape).ok()?).heavier(extra))
    }

    pub(super) fn rotate(shape: &[usize], shift: isize) -> Option<Self> {
        let flat = Layout::contiguous(&[shape.iter().product()]).ok()?;
        Some(Self::new(Motion::Rotate(shift), shape, &[Cause::Shift], flat).heavier(1))
    }

    pub(super) fn unpad(to: &[usize], row: usize, pitch: usize) -> Option<Self> {
        let view = Layout::new(&[to.iter().product::<usize>() / row, row], &[pitch as isize, 1], 0).ok()?;
        Some(Self::new(Motion::Unpad { row, pitch }, to, &[Cause::Pitch], view))
    }

    pub(super) fn heavier(self, extra: usize) -> Self {
        Self { weight: self.weight + extra, ..self }
    }

    /// How many elements it drops between rows.
    pub(super) fn padding(&self) -> usize {
        let Motion::Unpad { row, pitch } = self.motion else { return 0 };
        (self.count() / row - 1) * (pitch - row)
    }

    pub fn count(&self) -> usize {
        self.view.count()
    }

    fn shifts(&self) -> impl Iterator<Item = (usize, usize)> {
        let (along_axes, flat) = match &self.motion {
            Motion::Roll(shifts) => (&shifts[..], None),
            Motion::Rotate(shift) => (&[][..], Some((0, *shift))),
            _ => (&[][..], None),
        };
        let forwards =
            |(axis, shift): (usize, isize)| (axis, shift.rem_euclid(self.view.shape()[axis] as isize) as usize);
        along_axes.iter().copied().chain(flat).map(forwards)
    }

    /// Where in the input the result's `nth` element comes from.
    pub(super) fn source(&self, nth: usize) -> usize {
        if let Motion::Roll(_) | Motion::Rotate(_) = self.motion {
            return self.shifts().fold(nth, |nth, (axis, shift)| {
                let (size, stride) = (self.view.shape()[axis], self.view.strides()[axis] as usize);
                nth + if nth / stride % size < shift { size * stride } else { 0 } - shift * stride
            });
        }
        let step = |(position, left): (isize, usize), (size, stride)| {
            (position + (left % size) as isize * stride, left / size)
        };
        self.view.axes().rfold((self.view.offset(), nth), step).0 as usize
    }

    /// A tensor whose row-major order is the result's. Its shape may be finer than [`Self::to`].
    pub(super) fn apply(&self, context: &mut Context, input: &Tensor) -> Result<Tensor> {
        let input = input.packed(context, &row_major(input.rank()))?;
        let start = input.layout().offset() + self.view.offset();
        let moved = input.window(Layout::new(self.view.shape(), self.view.strides(), start)?)?;
        self.shifts().try_fold(moved, |moved, (axis, shift)| {
            let kept = moved.shape()[axis] - shift;
            let parts = [moved.narrow(axis, kept, shift)?, moved.narrow(axis, 0, kept)?];
            Tensor::concatenate(context, &parts, axis, moved.dtype(), &row_major(moved.rank()))
        })
    }
}

/// The axes that are longer than 1.
pub fn long_axes(shape: &[usize]) -> Vec<usize> {
    shape.iter().positions(|&size| size > 1).collect_vec()
}
