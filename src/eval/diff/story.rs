//! A diff in one sentence.

use itertools::Itertools;

use super::Worded;
use super::spelling::{arithmetic, swapped_axes};
use crate::backend::Binary;
use crate::inspect::diff::{Cause, Diff, Explanation, Motion, Move, Reading, Rounding, Scale};
use crate::layout::{column_major, inverse};
use crate::text;

impl Worded<'_> {
    pub fn verdict(self) -> String {
        let Diff { a, b, gap, diagnosis, .. } = self.diff;
        match (gap, diagnosis) {
            (_, Some(found)) => format!("b is a with {}", self.changes(&found.explanation)),
            (None, _) if self.diff.is_equal() => "the shapes are equal".to_owned(),
            (None, _) => format!("the shapes differ: {} and {}", text::list(a.shape()), text::list(b.shape())),
            (Some(gap), _) if gap.is_exact() => "b equals a exactly".to_owned(),
            (Some(gap), _) if gap.mismatches == 0 => "b equals a within tolerance".to_owned(),
            (Some(gap), _) => format!("b differs from a: {}", gap.region.as_deref().unwrap_or_default()),
        }
    }

    /// What happened to a, in the order in which it did: the reverse of the fix.
    pub fn changes(self, explanation: &Explanation) -> String {
        let Explanation { reading, moves, scale, rounding } = explanation;
        let rounded = rounding.map(|rounding| match rounding {
            Rounding::To(dtype) => format!("its values rounded to {dtype}"),
            Rounding::Truncated => "its values cut to bfloat16 without rounding".to_owned(),
        });
        let start = reading.shape(self.diff.b.shape());
        let inputs = [&start].into_iter().chain(moves.iter().map(|step| &step.to));
        let moved = inputs.zip(moves).map(|(from, step)| rearrangement(from, step)).collect_vec();
        let mut changes =
            moved.into_iter().rev().chain(scale.as_ref().map(scaling)).chain(rounded).chain(misreading(*reading));
        changes.join(", and ")
    }
}

fn rearrangement(from: &[usize], step: &Move) -> String {
    let axes =
        |axes: &[usize]| format!("{} {}", if axes.len() == 1 { "axis" } else { "axes" }, axes.iter().join(" and "));
    match &step.motion {
        &Motion::Reorder { ref split, ref order, interleaved: Some(axis) } => {
            let (first, second) = swapped_axes(order).unwrap_or_default();
            match (split[second], split[first]) {
                (2, half) => format!("the halves of every {} along axis {axis} woven into pairs", 2 * half),
                (half, 2) => format!("the pairs in every {} along axis {axis} parted into halves", 2 * half),
                (rows, columns) => format!("axis {axis} re-woven: each {rows} × {columns} of it is transposed"),
            }
        }
        Motion::Reorder { split, order, .. } => match (step.causes, swapped_axes(order)) {
            ([Cause::Reshape], _) => format!("the same flat order in shape {}", text::list(from)),
            ([Cause::Permute], _) if from.len() != step.to.len() => {
                format!("its axes reordered to {}", text::list(from))
            }
            ([Cause::Permute], Some((one, other))) => format!("axes {one} and {other} swapped"),
            ([Cause::Permute], None) => format!("its axes in the order {}", text::tuple(&inverse(order))),
            ([Cause::Reinterpret], _) if *order == column_major(order.len()) && split.iter().rev().eq(&step.to) => {
                "its memory in Fortran order, but read in C order".to_owned()
            }
            ([Cause::Reinterpret], _) if split != from => {
                format!("its memory permuted to {}, but read as {}", text::list(split), text::list(from))
            }
            _ => {
                let regrouped = text::list(order.iter().map(|&axis| split[axis]));
                format!("its memory read as {regrouped}, and then permuted to {}", text::list(from))
            }
        },
        Motion::Flip(flipped) => match flipped[..] {
            [axis] if from[axis] == 3 && from.len() > 2 => format!("axis {axis} reversed, as BGR is to RGB"),
            _ => format!("{} reversed", axes(flipped)),
        },
        Motion::Roll(shifts) => {
            let (rolled, shifts): (Vec<_>, Vec<_>) = shifts.iter().map(|&(axis, shift)| (axis, -shift)).unzip();
            format!("{} rolled by {}", axes(&rolled), shifts.iter().join(" and "))
        }
        Motion::Rotate(shift) => format!("its flat order rolled by {}", -shift),
        Motion::Unpad { row, pitch } => {
            format!("its rows of {row} elements padded to {pitch}, the padding read as data")
        }
    }
}

fn scaling(scale: &Scale) -> String {
    let undone = scale.steps.iter().rev().map(|&(op, constant)| match op {
        Binary::Add => (Binary::Sub, constant),
        Binary::Sub => (Binary::Add, constant),
        Binary::Mul => (Binary::Div, constant),
        _ => (Binary::Mul, constant),
    });
    format!("each value x turned into {}", arithmetic("x".into(), undone))
}

fn misreading(reading: Reading) -> impl Iterator<Item = String> {
    let Reading { mistaken, swapped, dtype, .. } = reading;
    let recast = (dtype != mistaken).then(|| format!("its {dtype} bits read as {mistaken}"));
    swapped.then(|| "its bytes swapped".to_owned()).into_iter().chain(recast)
}
