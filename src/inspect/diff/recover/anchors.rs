//! Guesses at one element of a and its place in b.

use itertools::{Itertools, iproduct};

use super::{Side, Sides, digits};
use crate::backend::TaskHandle;
use crate::error::Result;
use crate::inspect::diff::probes;
use crate::inspect::diff::values::Values;
use crate::inspect::lanes;

/// How many of the highest values are paired up, and as many of the lowest. Noise changes their order.
const EXTREMES: usize = 5;

/// How many guesses get a quick test, and how many of those are followed.
const TESTED: usize = 384;
const FOLLOWED: usize = 4;

/// The squared distance, in units of the variance, past which two values are not the same element's.
pub const MOST_DISTANCE: f64 = 0.25;

/// The most places along one axis that are guessed.
const LONGEST_EDGE: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Anchor {
    pub a: usize,
    pub b: usize,
}

impl Anchor {
    pub fn distance(self, sides: &Sides) -> f64 {
        sides.distance(sides.a.values.get(self.a), sides.b.values.get(self.b))
    }
}

/// What one pass over the finite values finds.
pub struct Survey {
    extremes: Vec<usize>,
    mean: f64,
    std: f64,
}

impl Survey {
    pub fn of(values: Values, task: &TaskHandle) -> Result<Self> {
        let tensor = values.reading.apply(values.bytes.tensor)?;
        let (mut ends, mut finite) = ([[(f64::NEG_INFINITY, 0); EXTREMES]; 2], Vec::new());
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        probes::for_each_block(&tensor, 0..tensor.count(), task, |start, block| {
            finite.clear();
            for (nth, value) in (start..).zip(block).filter(|(_, value)| value.is_finite()) {
                for (end, height) in ends.iter_mut().zip([*value, -value]).filter(|(end, height)| *height > end[0].0) {
                    end[0] = (height, nth);
                    end.sort_by(|one, other| one.0.total_cmp(&other.0));
                }
                finite.push(value * values.factor);
            }
            count += finite.len() as f64;
            sum += lanes::sum(&finite, |value| value);
            squares += lanes::dot(&finite, &finite);
        })?;
        let (extremes, mean) = (ends.iter().flatten().map(|&(_, nth)| nth).collect(), sum / count);
        Ok(Self { extremes, mean, std: (squares / count - mean * mean).sqrt() })
    }

    /// The factors and offsets that give these values the mean and spread of `wanted`, and change them.
    pub fn rescalings(&self, wanted: &Self) -> Vec<(f64, f64)> {
        let lines = [1.0, -1.0]
            .map(|sign| sign * wanted.std / self.std)
            .map(|factor| (factor, wanted.mean - factor * self.mean));
        let changes = |&(factor, offset): &(f64, f64)| (factor - 1.0).abs() + (offset / wanted.std).abs() > 0.02;
        lines.into_iter().filter(|(factor, _)| factor.is_normal()).filter(changes).collect()
    }
}

/// Extreme values are easy to tell. Where they tie, the first element of one side is sought along the
/// edges of the other, which is where a flip, a roll or an order of blocks puts it.
pub fn likeliest(sides: &Sides, a: &Survey, b: &Survey) -> Vec<Anchor> {
    let extremes = iproduct!(&a.extremes, &b.extremes).map(|(&a, &b)| Anchor { a, b });
    let from_first = |places: fn(&Side) -> Vec<usize>| {
        let in_b = places(&sides.b).into_iter().map(|b| Anchor { a: 0, b });
        in_b.chain(places(&sides.a).into_iter().map(|a| Anchor { a, b: 0 }))
    };
    let distance = |anchor: &Anchor| anchor.distance(sides);
    let along_edges = from_first(edges).sorted_by_cached_key(|anchor| distance(anchor).to_bits());
    let guesses =
        from_first(landmarks).chain(extremes).chain(along_edges).filter(|anchor| distance(anchor) < MOST_DISTANCE);
    let tested = guesses.unique().take(TESTED).map(|anchor| (digits::promise(sides, anchor), anchor));
    // Only another axis than the one that is rearranged can show promise.
    let tested = tested.filter(|&(promise, _)| promise > digits::LEAST_EVIDENCE || sides.a.axes.len() < 2);
    let best = tested.sorted_by(|one, other| other.0.total_cmp(&one.0)).map(|(_, anchor)| anchor);
    best.take(FOLLOWED).collect()
}

/// The corners, and where equal blocks along one axis start.
fn landmarks(side: &Side) -> Vec<usize> {
    let corners = side.axes.iter().map(|axis| axis.end() - axis.stride).powerset().take(64);
    let starts = iproduct!(&side.axes, 2..=12).filter(|(axis, blocks)| axis.size.is_multiple_of(*blocks));
    let starts = starts.flat_map(|(axis, blocks)| (1..blocks).map(move |block| axis.end() / blocks * block));
    corners.map(|steps| steps.iter().sum()).chain(starts).collect()
}

/// The places along each axis from the first element, from both ends of a long one.
fn edges(side: &Side) -> Vec<usize> {
    let along = |axis: &super::Digit| {
        let (size, stride) = (axis.size, axis.stride);
        (1..size).interleave((1..size).rev()).take(LONGEST_EDGE.min(size - 1)).map(move |index| index * stride)
    };
    side.axes.iter().flat_map(along).collect()
}
