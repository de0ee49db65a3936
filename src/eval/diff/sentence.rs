//! A diff in one sentence.

use itertools::Itertools;

use super::Worded;
use super::report::not_finite;
use super::spelling::{arithmetic, swapped_axes};
use crate::backend::Binary;
use crate::inspect::diff::{Cause, Diff, Explanation, Motion, Move, Reading, Rounding};
use crate::layout::{column_major, inverse};
use crate::text;

impl Worded<'_> {
    pub fn verdict(self) -> String {
        let Diff { a, b, gap, diagnosis, .. } = self.diff;
        match (gap, diagnosis) {
            (_, Some(found)) => {
                let overflows = (found.overflows > 0)
                    .then(|| format!(", which overflows in {}", text::counted(found.overflows, "place", "places")));
                let odd = not_finite(&found.residual).map(|odd| format!(", but {odd}"));
                format!("b is a with {}{}", self.changes(&found.explanation), overflows.into_iter().chain(odd).join(""))
            }
            (None, _) if self.diff.is_equal() => "the shapes are equal".to_owned(),
            (None, _) => format!("the shapes differ: {} and {}", text::list(a.shape()), text::list(b.shape())),
            (Some(gap), _) if gap.is_exact() => "b equals a exactly".to_owned(),
            (Some(gap), _) if gap.mismatches == 0 => "b equals a within tolerance".to_owned(),
            (Some(gap), _) => {
                format!("b differs from a: {}", gap.region.iter().cloned().chain(not_finite(gap)).join("; "))
            }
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
        let moved = inputs.zip(moves).map(|(from, step)| rearrangement(from, step)).dedup().collect_vec();
        let scaled = scale.as_ref().map(|scale| match (scale.axis, self.scaling(explanation)) {
            (Some(axis), _) => format!("a scale for each index of axis {axis}"),
            (_, formula) => format!("each value x turned into {}", formula.unwrap_or_default()),
        });
        moved.into_iter().rev().chain(scaled).chain(rounded).chain(misreading(*reading)).join(", and ")
    }

    /// What one scale for all makes of a value x of a.
    pub fn scaling(self, explanation: &Explanation) -> Option<String> {
        let scale = explanation.scale.as_ref().filter(|scale| scale.axis.is_none())?;
        let opposite = |op| match op {
            Binary::Add => Binary::Sub,
            Binary::Sub => Binary::Add,
            Binary::Mul => Binary::Div,
            _ => Binary::Mul,
        };
        let undone = scale.steps.iter().rev().map(|(op, constants)| (opposite(*op), constants.clone()));
        Some(arithmetic("x".into(), undone, |list| list))
    }
}

fn rearrangement(from: &[usize], step: &Move) -> String {
    let axes =
        |axes: &[usize]| format!("{} {}", if axes.len() == 1 { "axis" } else { "axes" }, axes.iter().join(" and "));
    let split = &step.on;
    match &step.motion {
        Motion::Permute(order) => match (&step.causes[..], swapped_axes(order)) {
            ([Cause::Reshape], _) => format!("the same flat order in shape {}", text::list(from)),
            ([Cause::Permute], _) if from.len() != step.to.len() => {
                format!("its axes reordered to {}", text::list(from))
            }
            ([Cause::Permute], Some((one, other))) => format!("axes {one} and {other} swapped"),
            ([Cause::Permute], None) => format!("its axes in the order {}", text::tuple(&inverse(order))),
            ([.., Cause::Interleave], Some((first, second))) if !step.causes.contains(&Cause::Permute) => {
                let inner: usize = split[second + 1..].iter().product();
                let axis =
                    (0..step.to.len()).rfind(|&axis| step.to[axis..].iter().product::<usize>() > inner).unwrap_or(0);
                match (split[second], split[first]) {
                    (2, half) => format!("the halves of every {} along axis {axis} woven into pairs", 2 * half),
                    (half, 2) => format!("the pairs in every {} along axis {axis} parted into halves", 2 * half),
                    (rows, columns) => format!("axis {axis} re-woven: each {rows} × {columns} of it is transposed"),
                }
            }
            ([Cause::Permute, Cause::Interleave], _) => {
                format!("an axis re-woven, and its axes reordered to {}", text::list(from))
            }
            ([Cause::Reinterpret], _) if *order == column_major(order.len()) && split.iter().rev().eq(&step.to) => {
                "its memory in Fortran order, but read in C order".to_owned()
            }
            ([Cause::Reinterpret], _) if split != from => {
                format!("its memory permuted to {}, but read as {}", text::list(split), text::list(from))
            }
            (causes, _) if causes.contains(&Cause::Regroup) => "its axes split, reordered and merged".to_owned(),
            _ => {
                let regrouped = text::list(order.iter().map(|&axis| split[axis]));
                format!("its memory read as {regrouped}, and then permuted to {}", text::list(from))
            }
        },
        Motion::Crop(ranges) if split == from => {
            let padded = (0..from.len()).filter(|&axis| ranges[axis].len() < from[axis]);
            padded.map(|axis| format!("axis {axis} padded from {} to {}", ranges[axis].len(), from[axis])).join(" and ")
        }
        Motion::Crop(_) => format!(
            "padding that makes {} elements of its {}",
            text::grouped(split.iter().product()),
            text::grouped(step.count())
        ),
        Motion::Take(axis, indices) => match (indices.is_sorted(), split[*axis] - indices.len()) {
            (true, extra) => format!("{extra} blocks of padding among its own {}", indices.len()),
            (false, 0) => format!("its {} blocks in another order", indices.len()),
            (false, extra) => format!("its {} blocks in another order, among {extra} of padding", indices.len()),
        },
        Motion::Flip(flipped) => match flipped[..] {
            [axis] if from[axis] == 3 && from.len() > 2 => format!("axis {axis} reversed, as BGR is to RGB"),
            _ => format!("{} reversed", axes(flipped)),
        },
        Motion::Roll(shifts) => {
            let (rolled, shifts): (Vec<_>, Vec<_>) = shifts.iter().map(|&(axis, shift)| (axis, -shift)).unzip();
            format!("{} rolled by {}", axes(&rolled), shifts.iter().join(" and "))
        }
        Motion::Unpad { row, pitch } => {
            format!("its rows of {row} elements padded to {pitch}, the padding read as data")
        }
    }
}

fn misreading(reading: Reading) -> impl Iterator<Item = String> {
    let Reading { mistaken, swapped, dtype, .. } = reading;
    let recast = (dtype != mistaken).then(|| format!("its {dtype} bits read as {mistaken}"));
    swapped.then(|| "its bytes swapped".to_owned()).into_iter().chain(recast)
}
