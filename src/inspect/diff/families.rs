//! The rearrangements worth trying. Each family is lazy and starts with its likeliest members,
//! because the search may not get to its end.

use itertools::{Either, Itertools, iproduct};

use super::Cause;
use super::moves::{Move, long_axes};
use crate::layout::{column_major, inverse, row_major};

/// Past this rank there are too many orders to try them all.
const FULLY_PERMUTED: usize = 7;

/// No move if the shapes are equal.
pub fn reshape(from: &[usize], to: &[usize]) -> Option<Move> {
    (from != to).then(|| Move::reorder(to.to_vec(), row_major(to.len()), to, &[Cause::Reshape])).flatten()
}

/// Axes of length 1 may come and go.
pub fn permutations(from: &[usize], to: &[usize]) -> Vec<Move> {
    let (long_from, long_to) = (long_axes(from), long_axes(to));
    let (sizes, wanted) = (pick(from, &long_from), pick(to, &long_to));
    if !sizes.iter().sorted().eq(wanted.iter().sorted()) {
        return Vec::new();
    }
    let by_size = |shape: &[usize]| (0..shape.len()).sorted_by_key(|&axis| shape[axis]).collect_vec();
    let stable = pick(&by_size(&sizes), &inverse(&by_size(&wanted)));
    let orders =
        orders(sizes.len()).chain([stable]).filter(|order| !order.is_sorted() && pick(&sizes, order) == wanted);
    let permutation = |order: Vec<usize>| {
        if from.len() != to.len() {
            return Move::reorder(sizes.clone(), order, to, &[Cause::Permute]);
        }
        let (mut long, mut short) = (pick(&long_from, &order).into_iter(), from.iter().positions(|&size| size == 1));
        let order = to.iter().map(|&size| if size == 1 { short.next() } else { long.next() }).collect::<Option<_>>()?;
        Move::reorder(from.to_vec(), order, to, &[Cause::Permute])
    };
    orders.filter_map(permutation).collect()
}

/// A permutation between two reshapes, with `cuts` of either shape's axes cut in two first.
pub fn reinterpretations(from: &[usize], to: &[usize], cuts: usize) -> impl Iterator<Item = Move> {
    let (long_from, long_to) = (pick(from, &long_axes(from)), pick(to, &long_axes(to)));
    let permuted = |shape: &[usize]| {
        let each = |finer: Vec<usize>| orders(finer.len()).map(move |order| (finer.clone(), order));
        refinements(shape.to_vec(), cuts).flat_map(each)
    };
    let of_to = permuted(&long_to).map(|(finer, order)| (pick(&finer, &order), inverse(&order)));
    let reads_flat = from == to || long_from.len() < 2 || long_to.len() < 2;
    of_to.interleave(permuted(&long_from)).filter_map(move |(split, order)| {
        if !reads_flat && split == long_from {
            return Move::reorder(split, order, to, &[Cause::Permute, Cause::Reshape]);
        }
        // A cut can imitate two plainer causes, which should then be named instead.
        let extra = if cuts > 0 { Cause::WEIGHT + cuts } else { 0 };
        Some(Move::reorder(split, order, to, &[Cause::Reinterpret])?.heavier(extra))
    })
}

/// A reshape in Fortran's order: a plain one, between two reversals of the axes.
pub fn fortran_reshape(from: &[usize], to: &[usize]) -> Option<[Move; 2]> {
    let reversed = |from: &[usize], to: &[usize]| {
        Move::reorder(from.to_vec(), column_major(from.len()), to, &[Cause::Reinterpret])
    };
    let between = pick(to, &column_major(to.len()));
    Some([reversed(from, &between)?, reversed(&between, to)?]).filter(|_| from != to)
}

/// Rows of `to` that lie a pitch apart in `available` elements. Rows that do not fit are lost.
pub fn pitches(available: usize, to: &[usize]) -> impl Iterator<Item = Move> {
    let count: usize = to.iter().product();
    let of_rows_from = |axis: usize| {
        let row: usize = to[axis..].iter().product();
        let rows = count / row;
        let exact = [Some(available / rows), available.checked_sub(row).and_then(|rest| rest.checked_div(rows - 1))];
        let aligned = (1..13).map(move |bits| row.next_multiple_of(1 << bits));
        let pitches = exact.into_iter().flatten().chain(aligned).chain(row + 1..=2 * row + 16).unique();
        pitches.filter(move |&pitch| pitch > row).filter_map(move |pitch| {
            // The last row's padding may be missing, but nothing may follow it.
            let kept = if available >= (rows - 1) * pitch + row { rows } else { available / pitch };
            let is_possible = kept >= 2 && 8 * kept >= rows && available <= rows * pitch;
            let shape = if kept == rows { to.to_vec() } else { [&[kept], &to[axis..]].concat() };
            is_possible.then(|| Move::unpad(&shape, row, pitch)).flatten()
        })
    };
    in_turn(long_axes(to).into_iter().skip(1).map(of_rows_from).collect())
}

pub fn flips(shape: &[usize]) -> impl Iterator<Item = Move> {
    let axes = long_axes(shape);
    (1..=axes.len())
        .flat_map(move |count| axes.clone().into_iter().combinations(count))
        .filter_map(|axes| Move::flip(shape, axes))
}

pub fn interleavings(shape: &[usize]) -> impl Iterator<Item = Move> {
    let along = |axis: usize| {
        let sides = divisors(shape[axis]);
        let fits = move |(rows, columns): &(usize, usize)| (shape[axis] / rows).is_multiple_of(*columns);
        iproduct!(sides.clone(), sides).filter(fits).map(move |(rows, columns)| (axis, rows, columns))
    };
    let groups = long_axes(shape).into_iter().flat_map(along).sorted_by_key(|&(_, rows, columns)| rows.min(columns));
    groups.filter_map(|(axis, rows, columns)| Move::interleave(shape, axis, rows, columns))
}

pub fn rolls(shape: &[usize]) -> impl Iterator<Item = Move> {
    let along = |axis: usize| shifts(shape[axis]).filter_map(move |shift| Move::roll(shape, vec![(axis, shift)]));
    in_turn(long_axes(shape).into_iter().map(along).collect())
}

pub fn rotations(shape: &[usize]) -> impl Iterator<Item = Move> {
    shifts(shape.iter().product()).filter_map(|shift| Move::rotate(shape, shift))
}

/// Rolls of two axes: by halves, by one amount, and then by any two.
pub fn double_rolls(shape: &[usize]) -> impl Iterator<Item = Move> {
    let along = |(first, second): (usize, usize)| {
        let alike = shifts(shape[first]).zip(shifts(shape[second]));
        let any = alike.chain(iproduct!(shifts(shape[first]), shifts(shape[second])));
        any.filter_map(move |(one, other)| Move::roll(shape, vec![(first, one), (second, other)]))
    };
    in_turn(long_axes(shape).into_iter().combinations(2).map(|axes| along((axes[0], axes[1]))).collect())
}

/// The roll of any axes that takes the element at `from` to `to`, both in row-major order.
pub fn roll_between(shape: &[usize], mut from: usize, mut to: usize) -> Option<Move> {
    let mut shifts = Vec::new();
    for (axis, &size) in shape.iter().enumerate().rev() {
        let shift = ((to % size + size - from % size + size / 2) % size) as isize - (size / 2) as isize;
        shifts.splice(..0, (shift != 0).then_some((axis, shift)));
        (from, to) = (from / size, to / size);
    }
    Move::roll(shape, shifts)
}

/// Every move that keeps the shape and is a single cause.
pub fn within(shape: &[usize]) -> impl Iterator<Item = Move> {
    flips(shape).take(64).chain(interleavings(shape).interleave(rolls(shape)))
}

/// By half, as `fftshift` does, and then from the smallest up.
fn shifts(size: usize) -> impl Iterator<Item = isize> + Clone {
    let half = (size / 2) as isize;
    [-half, half].into_iter().chain((1..half).flat_map(|shift| [-shift, shift])).filter(|&shift| shift != 0)
}

/// Orders of the axes other than their own.
fn orders(rank: usize) -> impl Iterator<Item = Vec<usize>> {
    if rank <= FULLY_PERMUTED {
        return Either::Left((0..rank).permutations(rank).skip(1));
    }
    let nearby = iproduct!(0..rank, 0..rank).filter(|(from, to)| from != to).flat_map(move |(from, to)| {
        let (mut swapped, mut moved) = (row_major(rank), row_major(rank));
        swapped.swap(from, to);
        moved.remove(from);
        moved.insert(to, from);
        [swapped, moved]
    });
    Either::Right(nearby.chain([(0..rank).rev().collect()]).unique())
}

/// The shapes that come from cutting an axis in two, `cuts` times. Even cuts come first.
fn refinements(shape: Vec<usize>, cuts: usize) -> impl Iterator<Item = Vec<usize>> + use<> {
    let cut = |shape: Vec<usize>| {
        let places =
            (0..shape.len()).flat_map(|axis| divisors(shape[axis]).into_iter().map(move |inner| (axis, inner)));
        let proper = places.filter(|&(axis, inner)| inner < shape[axis]);
        let finer = |(axis, inner): (usize, usize)| {
            [&shape[..axis], &[shape[axis] / inner, inner], &shape[axis + 1..]].concat()
        };
        proper.map(finer).collect_vec()
    };
    let shapes = (0..cuts).fold(vec![shape], |shapes, _| shapes.into_iter().flat_map(cut).unique().collect());
    // Patches and windows are square, so a size that repeats is a good sign.
    shapes.into_iter().sorted_by_key(|shape| shape.iter().unique().count())
}

/// Those past 1, rising.
fn divisors(number: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    small.flat_map(|divisor| [divisor, number / divisor]).filter(|&divisor| divisor > 1).sorted().dedup().collect()
}

fn pick(items: &[usize], places: &[usize]) -> Vec<usize> {
    places.iter().map(|&place| items[place]).collect()
}

/// One item from each source in turn, until all have run out.
fn in_turn<I: Iterator>(sources: Vec<I>) -> impl Iterator<Item = I::Item> {
    let mut sources = std::collections::VecDeque::from(sources);
    std::iter::from_fn(move || {
        loop {
            let mut source = sources.pop_front()?;
            if let Some(item) = source.next() {
                sources.push_back(source);
                return Some(item);
            }
        }
    })
}
