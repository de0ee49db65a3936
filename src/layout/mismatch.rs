//! Shapes that do not fit one another: where they differ, and what would make them fit.

use std::fmt::Display;

use itertools::Itertools;

use crate::error::{Error, error};
use crate::text;

/// Rows of numbers, aligned at the right as broadcasting aligns them, over a mark under some columns.
pub fn aligned(rows: &[Vec<impl Display>], marked: &[usize]) -> Vec<String> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get((column + row.len()).checked_sub(columns)?));
        cells.map(|cell| cell.to_string().len()).max().unwrap_or(0)
    };
    let widths = (0..columns).map(width).collect_vec();
    let line = |row: &Vec<_>| {
        let (missing, own) = widths.split_at(columns - row.len());
        let indent = " ".repeat(missing.iter().map(|width| width + 2).sum());
        indent + &text::list(row.iter().zip(own).map(|(cell, width)| format!("{cell:>width$}")))
    };
    let mark = |(column, &width): (usize, &usize)| if marked.contains(&column) { "^" } else { " " }.repeat(width);
    let marks = format!(" {}", widths.iter().enumerate().map(mark).join("  "));
    rows.iter().map(line).chain([marks.trim_end().to_owned()]).collect()
}

impl Error {
    /// Adds the shapes, aligned at the right, and marks the axis that is `from_end` (1 is the last).
    pub(crate) fn with_aligned_shapes(self, shapes: &[&[usize]], from_end: usize) -> Self {
        let axis = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0) - from_end;
        let lines = aligned(&shapes.iter().map(|shape| shape.to_vec()).collect_vec(), &[axis]);
        let clashes = shapes.iter().map(|shape| (shape.to_vec(), Vec::from_iter(shape.len().checked_sub(from_end))));
        format!("{} axis {axis}", lines.join("\n")).lines().fold(self.with_clashes(clashes), Self::with_detail)
    }
}

/// The refusal of shapes whose sizes clash at `from_end`.
pub(super) fn no_common_shape(shapes: &[&[usize]], from_end: usize) -> Error {
    let size = |shape: &[usize]| shape.iter().rev().nth(from_end - 1).copied().filter(|&size| size != 1);
    let clashing = shapes.iter().filter(|shape| size(shape).is_some()).unique_by(|shape| size(shape));
    let fix = clashing.sorted_by_key(|shape| shape.len()).next_tuple().and_then(|(a, b)| match (a, b) {
        ([_], [_]) => Some(format!("to pair every element with every other, index {} with [:, None]", text::list(*a))),
        _ => way_to_fit(a, b, from_end),
    });
    let shapes = shapes.iter().copied().unique().collect_vec();
    error!("shapes {} do not broadcast", shapes.iter().map(|shape| text::list(*shape)).join(" and "))
        .with_aligned_shapes(&shapes, from_end)
        .with_fix(
            fix.unwrap_or("shapes line up from the right, and each pair of sizes must be equal, or hold a 1".into()),
        )
}

/// The refusal to stretch `shape` to `target`, whose sizes clash at `from_end`.
pub(super) fn cannot_stretch(shape: &[usize], target: &[usize], from_end: usize) -> Error {
    let fix = way_to_fit(shape, target, from_end);
    error!("shape {} cannot be broadcast to {}", text::list(shape), text::list(target))
        .with_aligned_shapes(&[shape, target], from_end)
        .with_fix(fix.unwrap_or("only an axis of length 1 can be stretched".into()))
}

/// `short` has no more axes than `long`.
fn way_to_fit(short: &[usize], long: &[usize], from_end: usize) -> Option<String> {
    let repeating = || {
        let (a, b) = (short[short.len() - from_end], long[long.len() - from_end]);
        let (less, more) = (a.min(b), a.max(b));
        (less > 0 && more % less == 0).then(|| {
            format!("only a length of 1 stretches; to make {less} into {more}, repeat that axis {} times", more / less)
        })
    };
    by_new_axes(short, long).or_else(|| by_reordering(long, short)).or_else(repeating)
}

/// The subscript whose new axes put each size of `short` under its equal in `long`.
fn by_new_axes(short: &[usize], long: &[usize]) -> Option<String> {
    let (mut unplaced, mut items) = (short, Vec::new());
    for &size in long.iter().rev() {
        let Some((&last, rest)) = unplaced.split_last() else { break };
        let fits = last == size || last == 1;
        items.push(if fits { (":", last) } else { ("None", 1) });
        unplaced = if fits { rest } else { unplaced };
    }
    let (subscript, shape): (Vec<_>, Vec<_>) = items.into_iter().rev().unzip();
    let (old, subscript, new) = (text::list(short), text::list(subscript), text::list(shape));
    unplaced.is_empty().then(|| format!("shapes line up from the right: index {old} with {subscript} to make it {new}"))
}

/// The order of the axes that gives `other` the shape `wanted`.
pub fn by_reordering(wanted: &[usize], other: &[usize]) -> Option<String> {
    let mut order = Vec::new();
    for (place, size) in wanted.iter().enumerate() {
        let is_free = |axis: &usize| other.get(*axis) == Some(size) && !order.contains(axis);
        let in_the_way = |axis: &usize| wanted.get(*axis) != other.get(*axis);
        let axis = Some(place).filter(is_free).or_else(|| (0..other.len()).filter(in_the_way).find(is_free))?;
        order.push(axis);
    }
    let (old, order, new) = (text::list(other), text::tuple(&order), text::list(wanted));
    (other.len() == wanted.len()).then(|| format!("the axes of {old} in the order {order} have shape {new}"))
}
