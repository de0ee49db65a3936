//! One rearrangement, which can be followed for one element or applied to a whole tensor.

use std::ops::Range;

use itertools::Itertools;

use super::{Cause, lazy};
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// A reshape to `on`, the motion, and a reshape to `to`.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub on: Vec<usize>,
    pub motion: Motion,
    pub to: Vec<usize>,
    pub causes: Vec<Cause>,
    /// Walks the input in the order of the result, before any roll or take.
    view: Layout,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Motion {
    Permute(Vec<usize>),
    Flip(Vec<usize>),
    /// Axes, each with its shift as `roll` takes it.
    Roll(Vec<(usize, isize)>),
    /// What is kept of each axis.
    Crop(Vec<Range<usize>>),
    /// The indices of an axis, in their new order.
    Take(usize, Vec<usize>),
    /// Keeps `row` of every `pitch` elements.
    Unpad {
        row: usize,
        pitch: usize,
    },
}

/// Evenly spaced indices.
#[derive(Clone, Copy)]
pub struct Progression {
    pub start: usize,
    pub step: usize,
    pub count: usize,
}

impl Move {
    /// A move whose result keeps the shape that the motion gives it.
    pub(super) fn new(on: &[usize], motion: Motion, causes: &[Cause]) -> Option<Self> {
        let input = Layout::contiguous(on).ok()?;
        let view = match &motion {
            Motion::Permute(order) => input.permute(order),
            Motion::Flip(axes) => axes.iter().fold(input, |view, &axis| view.flip(axis)),
            Motion::Crop(ranges) => {
                let slice =
                    |view: Layout, (axis, kept): (usize, &Range<usize>)| view.slice(axis, kept.start, kept.len(), 1);
                ranges.iter().enumerate().try_fold(input, slice).ok()?
            }
            Motion::Roll(_) | Motion::Take(..) | Motion::Unpad { .. } => input,
        };
        let mut to = view.shape().to_vec();
        if let Motion::Take(axis, indices) = &motion {
            to[*axis] = indices.len();
        }
        Some(Self { on: on.to_vec(), motion, to, causes: causes.to_vec(), view })
    }

    pub(super) fn unpad(available: usize, to: &[usize], row: usize, pitch: usize) -> Option<Self> {
        let view = Layout::new(&[to.iter().product::<usize>() / row, row], &[pitch as isize, 1], 0).ok()?;
        let motion = Motion::Unpad { row, pitch };
        Some(Self { on: vec![available], motion, to: to.to_vec(), causes: vec![Cause::Pitch], view })
    }

    pub(super) fn ending_in(self, to: &[usize]) -> Self {
        Self { to: to.to_vec(), ..self }
    }

    /// How many elements it drops between rows.
    pub(super) fn padding(&self) -> usize {
        let Motion::Unpad { row, pitch } = self.motion else { return 0 };
        (self.count() / row - 1) * (pitch - row)
    }

    pub fn count(&self) -> usize {
        self.to.iter().product()
    }

    /// The logarithm of how many moves like this one the search could have come up with.
    pub(super) fn freedom(&self) -> f64 {
        let ln = |count: usize| (count as f64).ln();
        match &self.motion {
            Motion::Permute(_) if matches!(self.causes[..], [Cause::Reshape] | [Cause::Permute]) => 0.0,
            Motion::Flip(_) | Motion::Unpad { .. } => 0.0,
            Motion::Permute(order) => 2.0 * order.len() as f64 * ln(order.len()),
            Motion::Roll(_) | Motion::Crop(_) => ln(self.view.count()),
            Motion::Take(axis, indices) => 2.0 * progressions(indices).len() as f64 * ln(self.on[*axis]),
        }
    }

    /// Where in the input the result's `nth` element comes from.
    pub(super) fn source(&self, nth: usize) -> usize {
        self.run(nth).0
    }

    /// The source of the `nth` element, and how many elements from it on are sure to stay neighbours.
    fn run(&self, nth: usize) -> (usize, usize) {
        let stride = |axis: usize| self.view.strides()[axis] as usize;
        match &self.motion {
            Motion::Roll(shifts) => shifts.iter().fold((nth, usize::MAX), |(nth, length), &(axis, shift)| {
                let span = self.on[axis] * stride(axis);
                let within = nth % span;
                let from = (within as isize - shift * stride(axis) as isize).rem_euclid(span as isize) as usize;
                (nth - within + from, length.min(span - from.max(within)))
            }),
            Motion::Take(axis, indices) => {
                let (block, within) = (nth / stride(*axis), nth % stride(*axis));
                let from = block / indices.len() * self.on[*axis] + indices[block % indices.len()];
                (from * stride(*axis) + within, stride(*axis) - within)
            }
            _ => {
                let step = |(position, left): (isize, usize), (size, stride)| {
                    (position + (left % size) as isize * stride, left / size)
                };
                (self.view.axes().rfold((self.view.offset(), nth), step).0 as usize, 1)
            }
        }
    }

    /// A tensor whose row-major order is the result's. Its shape may be finer than [`Self::to`].
    pub(super) fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let input = lazy::reshaped(input, &self.on)?;
        let (layout, size) = (input.layout(), input.dtype().size());
        match &self.motion {
            Motion::Permute(order) => input.window(layout.permute(order)),
            Motion::Flip(axes) => input.window(axes.iter().fold(layout.clone(), |view, &axis| view.flip(axis))),
            Motion::Crop(ranges) => {
                let corner = ranges.iter().map(|kept| kept.start).collect_vec();
                input.window(Layout::new(self.view.shape(), layout.strides(), layout.position(&corner))?)
            }
            Motion::Unpad { .. } => {
                let strides = self.view.strides().iter().map(|stride| stride * layout.strides()[0]).collect_vec();
                input.window(Layout::new(self.view.shape(), &strides, layout.offset())?)
            }
            Motion::Roll(_) | Motion::Take(..) => {
                let step = self.clone();
                lazy::computed(input.dtype(), &self.to, move |mut nth, mut out| {
                    while !out.is_empty() {
                        let (source, length) = step.run(nth);
                        let (filled, rest) = out.split_at_mut(out.len().min(length * size));
                        lazy::read(&input, source, filled)?;
                        (nth, out) = (nth + length, rest);
                    }
                    Ok(())
                })
            }
        }
    }
}

/// Where the `nth` element comes from after all of `moves`.
pub fn source(moves: &[Move], nth: usize) -> usize {
    moves.iter().rfold(nth, |nth, step| step.source(nth))
}

/// The indices as they are written: long rising progressions whole, and the others one by one.
pub fn progressions(mut indices: &[usize]) -> Vec<Progression> {
    let mut found = Vec::new();
    while let Some(&start) = indices.first() {
        let step = indices.get(1).map_or(0, |next| next.saturating_sub(start));
        let count = (0..).zip(indices).take_while(|&(nth, &index)| index == start + nth * step).count();
        let count = if count > 5 { count } else { 1 };
        found.push(Progression { start, step, count });
        indices = &indices[count..];
    }
    found
}

/// The axes that are longer than 1.
pub fn long_axes(shape: &[usize]) -> Vec<usize> {
    shape.iter().positions(|&size| size > 1).collect_vec()
}

pub fn pick(items: &[usize], places: &[usize]) -> Vec<usize> {
    places.iter().map(|&place| items[place]).collect()
}
