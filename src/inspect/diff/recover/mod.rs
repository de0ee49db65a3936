//! Recovering a rearrangement from the data, instead of trying a list of them.
//!
//! A place in row-major order is a number in mixed radix. Nearly every real rearrangement sends each
//! digit of a's place to a digit of b's, perhaps reversed or shifted, and at most shuffles a few
//! blocks besides. So:
//!
//! 1. `anchors` guesses one element of a and where it went in b.
//! 2. `digits` grows a box around it, one digit at a time, for as long as the values agree. Each
//!    test uses many elements, so noise does not mislead it.
//! 3. `blocks` looks up in b each copy of that box that a still has.
//! 4. `describe` turns the digits and the order of the blocks into moves, whose causes `weave` names.
//!
//! The result is only a lead: it is tried on the probes, and then measured on every element.

mod anchors;
mod blocks;
mod describe;
mod digits;
mod weave;

use std::cell::Cell;

use itertools::Itertools;

use super::moves::{Motion, long_axes};
use super::probes::Fit;
use super::search::Search;
use super::values::{Values, same};
use crate::error::Result;
use anchors::{Anchor, Survey};

/// The share of a's variation that a lead may leave unexplained, beyond the noise along its links.
const CONVINCING: f64 = 1e-3;

/// The most blocks that are compared in all searches of b. An order that needs more has no short description.
const BUDGET: usize = 1 << 20;

const FIRST: Anchor = Anchor { a: 0, b: 0 };

/// A digit of a place in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Digit {
    size: usize,
    stride: usize,
}

impl Digit {
    fn of(self, nth: usize) -> usize {
        nth / self.stride % self.size
    }

    fn end(self) -> usize {
        self.size * self.stride
    }

    /// Whether both can be digits of one number.
    fn fits_with(self, other: Self) -> bool {
        self.stride.is_multiple_of(other.end()) || other.stride.is_multiple_of(self.end())
    }
}

/// The digit of an axis.
fn axis(shape: &[usize], axis: usize) -> Digit {
    Digit { size: shape[axis], stride: shape[axis + 1..].iter().product() }
}

struct Side<'a> {
    values: Values<'a>,
    shape: Vec<usize>,
    count: usize,
    /// Those longer than 1.
    axes: Vec<Digit>,
}

impl<'a> Side<'a> {
    fn new(values: Values<'a>) -> Self {
        let shape = values.shape();
        let axes = long_axes(&shape).into_iter().map(|long| axis(&shape, long)).collect();
        Self { values, count: shape.iter().product(), axes, shape }
    }

    fn has_within_an_axis(&self, digit: Digit) -> bool {
        self.axes.iter().any(|axis| digit.stride.is_multiple_of(axis.stride) && axis.end().is_multiple_of(digit.end()))
    }
}

struct Sides<'a> {
    a: Side<'a>,
    b: Side<'a>,
    /// Of a's probes.
    variance: f64,
    /// What is left of [`BUDGET`].
    budget: Cell<usize>,
}

impl Sides<'_> {
    /// The squared distance between two values, in units of the variance.
    fn distance(&self, a: f64, b: f64) -> f64 {
        match (a - b).powi(2) / self.variance {
            _ if same(a, b) => 0.0,
            distance if distance.is_finite() => distance,
            _ => 2.0,
        }
    }
}

pub fn recover(search: &mut Search) -> Result<()> {
    let variance = Fit::of(search.probes.iter().map(|probe| (probe.value, 0.0))).variance();
    let mut sides = Sides { a: Side::new(search.a), b: Side::new(search.b), variance, budget: Cell::new(BUDGET) };
    // Only reversing, rolling, padding in front and shuffling blocks move the first element.
    if variance == 0.0 || sides.a.count > sides.b.count || follow(search, &sides, FIRST)? {
        return Ok(());
    }
    let (a, b) = (Survey::of(search.a, search.task)?, Survey::of(search.b, search.task)?);
    let rescalings = if sides.a.count == sides.b.count { b.rescalings(&a) } else { Vec::new() };
    for (factor, offset) in [(1.0, 0.0)].into_iter().chain(rescalings) {
        sides.b.values = Values { factor: search.b.factor * factor, offset, ..search.b };
        for anchor in (factor != 1.0).then_some(FIRST).into_iter().chain(anchors::likeliest(&sides, &a, &b)).unique() {
            if follow(search, &sides, anchor)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Gives the search what the anchor leads to, and says whether that ends the search.
fn follow(search: &mut Search, sides: &Sides, anchor: Anchor) -> Result<bool> {
    if anchor.distance(sides) > anchors::MOST_DISTANCE {
        return Ok(false);
    }
    let Some(grown) = digits::grow(sides, anchor, search.task)? else { return Ok(false) };
    for links in digits::retreats(&grown.links) {
        search.task.check()?;
        let order = blocks::order(sides, links, grown.noise);
        let moves = order.and_then(|(links, order)| describe::moves(sides, &links, order));
        if let Some(moves) = moves
            && let Some(unexplained) = search.try_moves(&moves)
            && unexplained < CONVINCING + 4.0 * grown.noise
        {
            // A list of blocks can imitate a plainer move that another anchor would find.
            return Ok(unexplained < 1e-9 || moves.iter().all(|step| !matches!(step.motion, Motion::Take(..))));
        }
    }
    Ok(false)
}

/// In rising order.
fn divisors(number: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    small.flat_map(|divisor| [divisor, number / divisor]).sorted().dedup().collect()
}

/// The digits of a number below `count` that `taken` leaves, the outermost first.
fn remaining(count: usize, taken: impl Iterator<Item = Digit>) -> Vec<Digit> {
    let ends = [Digit { size: 1, stride: count }, Digit { size: 1, stride: 1 }];
    let chain = taken.chain(ends).sorted_by_key(|digit| (digit.stride, digit.size)).rev();
    let between = |(outer, inner): (Digit, Digit)| Digit { size: outer.stride / inner.end(), stride: inner.end() };
    chain.tuple_windows().map(between).filter(|digit| digit.size > 1).collect()
}
