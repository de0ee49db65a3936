//! Finding in b each of a's blocks. A block is a copy of the box that the links span.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::digits::{self, Link, MOST_DISTANCE, Twist};
use super::{Digit, Sides, divisors, remaining};

const MOST_BLOCKS: usize = 1 << 14;

/// The links of the largest blocks, and for each block of a the one of b that equals it up to about `noise`.
pub fn order(sides: &Sides, mut links: Vec<Link>, noise: f64) -> Option<(Vec<Link>, Vec<usize>)> {
    let mut places = find(sides, &links, noise)?;
    while let Some(link) = common_link(sides, &links, &places) {
        places.retain(|&a, _| link.a.of(a) == 0);
        links.push(link);
    }
    let in_b = starts(&remaining(sides.b.count, links.iter().map(|link| link.b)))?;
    let order = places.values().map(|start| in_b.binary_search(start).ok()).collect::<Option<_>>()?;
    Some((links, order))
}

/// A digit that the blocks keep without exception.
fn common_link(sides: &Sides, links: &[Link], places: &BTreeMap<usize, usize>) -> Option<Link> {
    let parts = remaining(sides.a.count, links.iter().map(|link| link.a)).into_iter().flat_map(|rest| {
        let cuts = iproduct!(divisors(rest.size), divisors(rest.size))
            .filter(move |(below, size)| *size > 1 && rest.size.is_multiple_of(below * size));
        cuts.map(move |(below, size)| Digit { size, stride: rest.stride * below })
    });
    let link = |a: Digit| {
        let b = Digit { stride: places[&a.stride].checked_sub(places[&0])?, ..a };
        let is_kept = |(&from, &to): (&usize, &usize)| {
            a.of(from) == b.of(to) && places[&(from - a.of(from) * a.stride)] + b.of(to) * b.stride == to
        };
        let fits = sides.b.count.is_multiple_of(b.end()) && links.iter().all(|link| link.b.fits_with(b));
        (fits && places.iter().all(is_kept)).then_some(Link { a, b, twist: Twist::None })
    };
    parts.into_iter().find_map(link)
}

/// Where in b each block of a starts.
fn find(sides: &Sides, links: &[Link], noise: f64) -> Option<BTreeMap<usize, usize>> {
    let in_a = starts(&remaining(sides.a.count, links.iter().map(|link| link.a)))?;
    let in_b = starts(&remaining(sides.b.count, links.iter().map(|link| link.b)))?;
    let points = digits::points(links);
    let allowed = MOST_DISTANCE.min(12.0 * noise + 1e-9) * points.len() as f64;
    let (mut order, mut is_taken) = (Vec::<usize>::new(), vec![false; in_b.len()]);
    let spend = |blocks: usize| sides.budget.get().checked_sub(blocks).map(|left| sides.budget.set(left));
    for &start in &in_a {
        // A block that matches is read whole, where others are given up after a few elements.
        spend(points.len() / 4)?;
        let wanted = points.iter().map(|point| sides.a.values.get(start + point.a)).collect_vec();
        let distance = |block: usize| {
            let add = |sum: f64, (point, &value): (&super::Anchor, &f64)| {
                Some(sum + sides.distance(value, sides.b.values.get(in_b[block] + point.b)))
                    .filter(|&sum| sum <= allowed)
            };
            is_taken.get(block).filter(|&&is_taken| !is_taken)?;
            points.iter().zip(&wanted).try_fold(0.0, add)
        };
        // Keeping up the last step is quick, and keeps equal blocks in order.
        let expected = match order[..] {
            [] => 0,
            [last] => last + 1,
            [.., before, last] => (2 * last).saturating_sub(before),
        };
        let block = if distance(expected).is_some_and(|distance| 3.0 * distance <= allowed) {
            expected
        } else {
            spend(in_b.len())?;
            (0..in_b.len()).filter_map(|block| Some((distance(block)?.to_bits(), block))).min()?.1
        };
        is_taken[block] = true;
        order.push(block);
    }
    Some(in_a.into_iter().zip(order.into_iter().map(|block| in_b[block])).collect())
}

/// Where each block starts, given the digits that count the blocks.
fn starts(digits: &[Digit]) -> Option<Vec<usize>> {
    let within = |starts: Vec<usize>, digit: &Digit| {
        starts.into_iter().cartesian_product(0..digit.size).map(|(start, index)| start + index * digit.stride).collect()
    };
    (digits.iter().map(|digit| digit.size).product::<usize>() <= MOST_BLOCKS)
        .then(|| digits.iter().fold(vec![0], within))
}
