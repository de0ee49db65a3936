//! The rearrangements that are tried from a list: those that even a mask or a constant can show, and
//! those whose strides do not divide the tensor. The others are recovered from the data.

use itertools::Itertools;

use super::Cause;
use super::moves::{Motion, Move, long_axes, pick};
use crate::layout::{column_major, row_major};

/// The most orders of the axes that are listed.
const MOST_ORDERS: usize = 720;

/// A last axis this short holds a pixel's channels, and belongs to the row.
const MOST_CHANNELS: usize = 4;

/// No move if the shapes are equal.
pub fn reshape(from: &[usize], to: &[usize]) -> Option<Move> {
    (from != to).then(|| Move::new(to, Motion::Permute(row_major(to.len())), &[Cause::Reshape])).flatten()
}

pub fn permutations(from: &[usize], to: &[usize]) -> Vec<Move> {
    let (sizes, wanted) = (pick(from, &long_axes(from)), pick(to, &long_axes(to)));
    let orders = (0..sizes.len()).permutations(sizes.len()).take(MOST_ORDERS).skip(1);
    orders.filter(|order| pick(&sizes, order) == wanted).filter_map(|order| permutation(from, to, order)).collect()
}

/// Puts the long axes in `order`. Axes of length 1 may come and go.
pub fn permutation(from: &[usize], to: &[usize], order: Vec<usize>) -> Option<Move> {
    let long = long_axes(from);
    if from.len() != to.len() {
        return Some(Move::new(&pick(from, &long), Motion::Permute(order), &[Cause::Permute])?.ending_in(to));
    }
    let (mut long, mut short) = (pick(&long, &order).into_iter(), from.iter().positions(|&size| size == 1));
    let order = to.iter().map(|&size| if size == 1 { short.next() } else { long.next() }).collect::<Option<_>>()?;
    Move::new(from, Motion::Permute(order), &[Cause::Permute])
}

/// A reshape in Fortran's order: a plain one, between two reversals of the axes.
pub fn fortran_reshape(from: &[usize], to: &[usize]) -> Option<Vec<Move>> {
    let reversed = |on: &[usize]| Move::new(on, Motion::Permute(column_major(on.len())), &[Cause::Reinterpret]);
    let between = pick(to, &column_major(to.len()));
    let is_new = from != to && from.len() > 1 && to.len() > 1;
    Some(vec![reversed(from)?.ending_in(&between), reversed(&between)?]).filter(|_| is_new)
}

/// Rows of `to` that lie a pitch apart in `from`, the likeliest first. Rows that do not fit are lost.
pub fn pitches(from: &[usize], to: &[usize], most: usize) -> Vec<Move> {
    let (available, count): (usize, usize) = (from.iter().product(), to.iter().product());
    // Where the shape shows that some other axis than the row has grown, the cause is `pad`.
    let grown = from.iter().zip(to).positions(|(own, wanted)| own != wanted).exactly_one().ok();
    let row_axis = to.iter().rposition(|&size| size > MOST_CHANNELS);
    if from.len() == to.len() && grown.is_some() && grown != row_axis {
        return Vec::new();
    }
    let of_rows_from = |axis: usize| {
        let row: usize = to[axis..].iter().product();
        let rows = count / row;
        let exact = [Some(available / rows), available.checked_sub(row).and_then(|rest| rest.checked_div(rows - 1))];
        let aligned = (1..13).map(move |bits| row.next_multiple_of(1 << bits));
        let pitches = exact.into_iter().flatten().chain(aligned).chain(row + 1..=2 * row).take(most).unique();
        pitches.filter(move |&pitch| pitch > row).filter_map(move |pitch| {
            // The last row's padding may be missing, but nothing may follow it.
            let kept = if available >= (rows - 1) * pitch + row { rows } else { available / pitch };
            let is_possible = kept >= 2 && 2 * kept > rows && available <= rows * pitch;
            let shape = if kept == rows { to.to_vec() } else { [&[kept], &to[axis..]].concat() };
            is_possible.then(|| Move::unpad(available, &shape, row, pitch)).flatten()
        })
    };
    long_axes(to).into_iter().skip(1).flat_map(of_rows_from).collect()
}

/// Of one axis, and then of two.
pub fn flips(shape: &[usize]) -> impl Iterator<Item = Move> {
    let axes = long_axes(shape);
    let sets = (1..=2).flat_map(move |count| axes.clone().into_iter().combinations(count));
    sets.take(32).filter_map(|axes| Move::new(shape, Motion::Flip(axes), &[Cause::Flip]))
}
