//! Growing a box of elements that agree around an anchor, one digit at a time.

use itertools::{Itertools, iproduct};

use super::anchors::Anchor;
use super::{Digit, Side, Sides, divisors};
use crate::backend::TaskHandle;
use crate::error::Result;
use crate::inspect::diff::values::same;

/// The elements on which a link is tested.
pub const SAMPLES: usize = 32;

/// The mean squared distance, in units of the variance, past which values do not agree.
pub const MOST_DISTANCE: f64 = 0.12;

/// The share of the variation along a link that may be error.
const MOST_UNEXPLAINED: f64 = 0.12;

/// The evidence that a box needs, beyond what the number of possible links gives by chance.
pub const LEAST_EVIDENCE: f64 = 9.0;

const ATTEMPTS: usize = 3;

/// Past this evidence a link is as good as any.
const AMPLE_EVIDENCE: f64 = 40.0;

/// With more divisors than this, only the strides that split an axis are tried.
const MOST_STRIDES: usize = 128;

const MOST_RETREATS: usize = 24;

/// Multiplying by it spreads consecutive numbers over any range without repeats.
const PRIME: usize = 2_654_435_761;

/// A digit of a's places, and the digit of b's that it became. The latter is larger if it is padded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub a: Digit,
    pub b: Digit,
    pub twist: Twist,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    None,
    Flip,
    /// Where index 0 went.
    Shift(usize),
}

impl Link {
    /// How far from the start of its block the element with this digit lies, in a and in b.
    fn offsets(self, index: usize) -> (usize, usize) {
        let in_b = match self.twist {
            Twist::None => index,
            Twist::Flip => self.b.size - 1 - index,
            Twist::Shift(shift) => (index + shift) % self.b.size,
        };
        (index * self.a.stride, in_b * self.b.stride)
    }

    /// The same point with another value of this digit.
    fn moved(self, point: Anchor, index: usize) -> Anchor {
        let (old, new) = (self.offsets(self.a.of(point.a)), self.offsets(index));
        Anchor { a: point.a - old.0 + new.0, b: point.b - old.1 + new.1 }
    }

    fn fits_with(self, other: Self) -> bool {
        self.a.fits_with(other.a) && self.b.fits_with(other.b)
    }

    fn resized(self, size: usize) -> Self {
        Self { a: Digit { size, ..self.a }, b: Digit { size, ..self.b }, ..self }
    }

    fn is_plain(self) -> bool {
        self.twist == Twist::None && self.a.size == self.b.size
    }
}

/// Distinct points from all over the box that the links span, counted from the start of its block.
pub fn points(links: &[Link]) -> Vec<Anchor> {
    let volume: usize = links.iter().map(|link| link.a.size).product();
    let point = |nth: usize| {
        let add = |(point, left): (Anchor, usize), link: &Link| {
            let (a, b) = link.offsets(left % link.a.size);
            (Anchor { a: point.a + a, b: point.b + b }, left / link.a.size)
        };
        links.iter().fold((Anchor { a: 0, b: 0 }, nth * PRIME % volume), add).0
    };
    (0..volume.min(SAMPLES)).map(point).collect()
}

pub struct Grown {
    pub links: Vec<Link>,
    /// The largest mean squared distance along a link.
    pub noise: f64,
}

#[derive(Clone, Copy, Default)]
struct Trial {
    /// The logarithm of the odds against such agreement by chance.
    evidence: f64,
    distance: f64,
}

pub fn grow(sides: &Sides, anchor: Anchor, task: &TaskHandle) -> Result<Option<Grown>> {
    let is_prime = |size: usize| divisors(size).len() == 2;
    let common = divisors(num_integer::gcd(sides.a.count, sides.b.count));
    let sizes = common.into_iter().filter(|&size| size > 1 && (size <= SAMPLES || is_prime(size))).collect_vec();
    let all = candidates(sides, anchor, &sizes, [&strides(&sides.a), &strides(&sides.b)]);
    let least = LEAST_EVIDENCE + (all.len() as f64).ln();
    let mut open = all.into_iter().filter(|&link| try_link(sides, link, &[anchor]).is_some()).collect_vec();
    // The first link rests on the fewest elements, and under noise it may be chance.
    for _ in 0..ATTEMPTS {
        let (grown, evidence) = grow_from(sides, anchor, open.clone(), task)?;
        match grown.links.first() {
            _ if evidence >= least => return Ok(Some(grown)),
            Some(first) => open.retain(|link| link != first),
            None => break,
        }
    }
    Ok(None)
}

/// Adds the best of the open links for as long as one holds, and sums up their evidence.
fn grow_from(sides: &Sides, anchor: Anchor, mut open: Vec<Link>, task: &TaskHandle) -> Result<(Grown, f64)> {
    let (mut grown, mut evidence) = (Grown { links: Vec::new(), noise: 0.0 }, 0.0);
    loop {
        task.check()?;
        let start = grown.links.iter().fold(anchor, |start, link| {
            let (a, b) = link.offsets(link.a.of(anchor.a));
            Anchor { a: start.a - a, b: start.b - b }
        });
        let known = points(&grown.links).iter().map(|at| Anchor { a: start.a + at.a, b: start.b + at.b }).collect_vec();
        let trials = open.iter().filter_map(|&link| Some((link, try_link(sides, link, &known)?))).collect_vec();
        let best = trials.iter().map(|&(_, trial)| trial).max_by(|one, other| one.evidence.total_cmp(&other.evidence));
        let Some(best) = best.filter(|best| best.evidence > 0.0) else { break };
        // Part of an axis would shut out the whole of it, which may be reversed or rolled.
        let is_as_good = |trial: &Trial| {
            trial.evidence >= AMPLE_EVIDENCE.min(0.6 * best.evidence) && trial.distance <= 3.0 * best.distance + 1e-12
        };
        let alignment =
            |link: &Link| u8::from(sides.a.has_within_an_axis(link.a)) + u8::from(sides.b.has_within_an_axis(link.b));
        let good = trials.iter().filter(|(_, trial)| is_as_good(trial));
        let Some(&(link, trial)) =
            good.max_by_key(|(link, trial)| (alignment(link), link.a.size, trial.evidence.to_bits()))
        else {
            break;
        };
        let link = whole_digit(sides, link, trial, &known, &grown.links);
        grown.links.push(link);
        (grown.noise, evidence) = (grown.noise.max(trial.distance), evidence + trial.evidence);
        open = trials.into_iter().map(|(other, _)| other).filter(|&other| link.fits_with(other)).collect();
    }
    Ok((grown, evidence))
}

/// The first 32 steps of a digit of 48 agree too, but are no digit. So a link is taken as far as it holds,
/// unless it divides that length.
fn whole_digit(sides: &Sides, link: Link, trial: Trial, known: &[Anchor], others: &[Link]) -> Link {
    if !link.is_plain() {
        return link;
    }
    let room = num_integer::gcd(sides.a.count / link.a.stride, sides.b.count / link.b.stride);
    let mut longer =
        divisors(room).into_iter().rev().take_while(|&size| size > link.a.size).map(|size| link.resized(size));
    let holds = |&longer: &Link| {
        longer.a.of(known[0].a) == longer.b.of(known[0].b)
            && others.iter().all(|&other| longer.fits_with(other))
            && try_link(sides, longer, known)
                .is_some_and(|own| own.evidence > 0.0 && own.distance <= 4.0 * trial.distance + 1e-12)
    };
    longer.find(holds).filter(|longest| !longest.a.size.is_multiple_of(link.a.size)).unwrap_or(link)
}

/// The evidence for an anchor along whole axes, which is quick to get.
pub fn promise(sides: &Sides, anchor: Anchor) -> f64 {
    let strides = sides.a.axes.iter().chain(&sides.b.axes).map(|axis| axis.stride).unique().collect_vec();
    let links = candidates(sides, anchor, &[], [&strides, &strides]);
    let trials = links.into_iter().filter_map(|link| try_link(sides, link, &[anchor]));
    trials.map(|trial| trial.evidence).k_largest_by(3, f64::total_cmp).sum()
}

fn strides(side: &Side) -> Vec<usize> {
    let all = divisors(side.count);
    let splits_an_axis = |&stride: &usize| side.has_within_an_axis(Digit { size: 1, stride });
    if all.len() > MOST_STRIDES { all.into_iter().filter(splits_an_axis).collect() } else { all }
}

/// The links that take the anchor where it went: of these sizes and strides, and of whole axes.
fn candidates(sides: &Sides, anchor: Anchor, sizes: &[usize], [in_a, in_b]: [&[usize]; 2]) -> Vec<Link> {
    let digits = |side: &Side, strides: &[usize], size: usize| {
        strides
            .iter()
            .map(|&stride| Digit { size, stride })
            .filter(|digit| (side.count / digit.stride).is_multiple_of(size) && side.count.is_multiple_of(digit.stride))
            .collect_vec()
    };
    let parts = sizes.iter().flat_map(|&size| iproduct!(digits(&sides.a, in_a, size), digits(&sides.b, in_b, size)));
    let mut links = parts
        .filter(|(a, b)| a.of(anchor.a) == b.of(anchor.b))
        .map(|(a, b)| Link { a, b, twist: Twist::None })
        .collect_vec();

    let of_a = sides.a.axes.iter().flat_map(|&a| iproduct!([a], digits(&sides.b, in_b, a.size)));
    let of_b = sides.b.axes.iter().flat_map(|&b| iproduct!(digits(&sides.a, in_a, b.size), [b]));
    let padded = iproduct!(sides.a.axes.clone(), sides.b.axes.clone())
        .filter(|(a, b)| a.size < b.size && sides.a.count < sides.b.count);
    for (a, b) in of_a.chain(of_b).chain(padded).unique() {
        let (from, to) = (a.of(anchor.a), b.of(anchor.b));
        let shift = (to + b.size - from) % b.size;
        let twists = [
            (shift == 0, Twist::None),
            (a.size == b.size && from + to + 1 == a.size, Twist::Flip),
            (shift > 0 && if a.size == b.size { a.size > 2 } else { shift + a.size <= b.size }, Twist::Shift(shift)),
        ];
        links.extend(twists.into_iter().filter(|&(holds, _)| holds).map(|(_, twist)| Link { a, b, twist }));
    }
    links
}

/// Moves known points along the link, and sees whether b follows a. `None` if it clearly does not.
fn try_link(sides: &Sides, link: Link, known: &[Anchor]) -> Option<Trial> {
    let others = link.a.size - 1;
    let samples = SAMPLES.min(known.len() * others);
    let (mut errors, mut changes, mut steps, mut changed) = (0.0, 0.0, 0.0, 0.0);
    let mut previous = None;
    for nth in 0..samples {
        let (round, place) = (nth / known.len(), nth % known.len());
        let own = link.a.of(known[place].a);
        // A link that is too long fails at its ends first, so every eighth point starts with one of them.
        let first = match place % 8 {
            0 => others - own + others - 1,
            4 => 2 * others - own,
            _ => place * PRIME,
        };
        let index = (own + 1 + (first + round * PRIME) % others) % link.a.size;
        let point = link.moved(known[place], index);
        let value = sides.a.values.get(point.a);
        errors += sides.distance(value, sides.b.values.get(point.b));
        if errors > MOST_DISTANCE * (nth + 4) as f64 {
            return None;
        }
        let before = sides.a.values.get(known[place].a);
        let last = previous.replace(value).unwrap_or(before);
        changes += sides.distance(value, before);
        steps += if nth > 0 || samples == 1 { sides.distance(value, last) } else { 0.0 };
        changed += f64::from(!same(value, last));
    }
    // Agreement says little where a hardly varies: along the link, or from one sample to the next.
    let unexplained = errors / f64::min(changes, steps);
    let evidence = if unexplained < MOST_UNEXPLAINED { -0.5 * changed * unexplained.max(1e-12).ln() } else { 0.0 };
    Some(Trial { evidence, distance: errors / samples as f64 })
}

/// The links, and then ever smaller boxes. Where blocks are shuffled, a digit can hold around the
/// anchor and nowhere else.
pub fn retreats(links: &[Link]) -> Vec<Vec<Link>> {
    let merged = links.iter().copied().sorted_by_key(|link| link.a.stride).coalesce(|inner, outer| {
        if !(inner.is_plain() && outer.is_plain() && (inner.a.end(), inner.b.end()) == (outer.a.stride, outer.b.stride))
        {
            return Err((inner, outer));
        }
        Ok(inner.resized(inner.a.size * outer.a.size))
    });
    let boxes = merged.fold(vec![(1, Vec::new())], |boxes: Vec<(usize, Vec<Link>)>, link| {
        let cuts = if link.is_plain() { divisors(link.a.size) } else { vec![1, link.a.size] };
        let smaller = iproduct!(boxes, cuts).map(|((lost, mut kept), cut)| {
            kept.extend((cut < link.a.size).then(|| if cut > 1 { link.resized(link.a.size / cut) } else { link }));
            (lost * cut, kept)
        });
        smaller.sorted_by_key(|&(lost, _)| lost).take(MOST_RETREATS).collect()
    });
    boxes.into_iter().map(|(_, links)| links).filter(|links| !links.is_empty()).collect()
}
