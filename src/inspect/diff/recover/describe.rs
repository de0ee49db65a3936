//! Links and an order of blocks, as the fewest moves.

use std::cmp::Reverse;

use itertools::Itertools;

use super::digits::{Link, Twist};
use super::weave::Weave;
use super::{Digit, Sides, axis, remaining};
use crate::inspect::diff::moves::{Motion, Move, progressions};
use crate::inspect::diff::{Cause, families};

/// The most terms in a list of blocks that a person can still read.
const MOST_TERMS: usize = 32;

/// What stands at one place among the digits of a tensor on its way from b to a.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Linked(Link),
    /// It counts blocks.
    Rest(Digit),
}

impl Slot {
    fn size(self) -> usize {
        match self {
            Self::Linked(link) => link.a.size,
            Self::Rest(digit) => digit.size,
        }
    }
}

/// Padding goes first, and a twist is undone on the side where its digit is an axis.
pub fn moves(sides: &Sides, links: &[Link], mut order: Vec<usize>) -> Option<Vec<Move>> {
    let (a, b) = (&sides.a, &sides.b);
    let (padded, whole): (Vec<Link>, Vec<Link>) = links.iter().partition(|link| link.a.size < link.b.size);
    let (late, early): (Vec<Link>, Vec<Link>) = whole.iter().partition(|link| a.axes.contains(&link.a));
    let twist = untwist_blocks(sides, links, &mut order);
    let mut moves = untwist(&b.shape, early.iter().map(|link| (link.b, link.twist)).chain(twist))?;
    let mut shape = b.shape.clone();
    if !padded.is_empty() {
        let kept = |nth: usize| match padded.iter().find(|link| link.b == axis(&b.shape, nth)) {
            Some(&Link { a, twist: Twist::Shift(start), .. }) => start..start + a.size,
            Some(link) => 0..link.a.size,
            None => 0..b.shape[nth],
        };
        let crop = Move::new(&b.shape, Motion::Crop((0..shape.len()).map(kept).collect()), &[Cause::Pad])?;
        shape.clone_from(&crop.to);
        moves.push(crop);
    }
    let (from, to) = (slots(b.count, links, |link| link.b), slots(a.count, links, |link| link.a));
    moves.extend(rearrange((&shape, &from), (&a.shape, &to), order)?);
    moves.extend(untwist(&a.shape, late.iter().map(|link| (link.a, link.twist)))?);
    Some(moves)
}

/// Where the blocks run along an axis of b, a flip or a roll of it may leave them in a simple order.
fn untwist_blocks(sides: &Sides, links: &[Link], order: &mut Vec<usize>) -> Option<(Digit, Twist)> {
    let blocks = remaining(sides.b.count, links.iter().map(|link| link.b)).into_iter().exactly_one().ok()?;
    let &axis =
        sides.b.axes.iter().find(|axis| axis.end() == blocks.end() && blocks.stride.is_multiple_of(axis.stride))?;
    let (first, last) = (Some(order[0]).filter(|&first| first > 0 && order.len() == blocks.size)?, blocks.size - 1);
    let flipped =
        (first == last && axis == blocks).then(|| (Twist::Flip, order.iter().map(|block| last - block).collect_vec()));
    let rolled = order.iter().map(|block| (block + blocks.size - first) % blocks.size).collect_vec();
    let twists = flipped.into_iter().chain([(Twist::Shift(first * blocks.stride / axis.stride), rolled)]);
    let (twist, simple) = twists.into_iter().find(|(twist, rest)| match twist {
        Twist::Flip => Weave::of_blocks(rest, 1, 1).is_some(),
        _ => rest.is_sorted(),
    })?;
    *order = simple;
    Some((axis, twist))
}

fn untwist(shape: &[usize], twists: impl Iterator<Item = (Digit, Twist)>) -> Option<Vec<Move>> {
    let (mut flipped, mut shifts) = (Vec::new(), Vec::new());
    for (digit, twist) in twists.sorted_by_key(|(digit, _)| Reverse(digit.stride)) {
        let place = (0..shape.len()).find(|&nth| axis(shape, nth) == digit);
        match twist {
            Twist::None => {}
            Twist::Flip => flipped.push(place?),
            Twist::Shift(shift) if 2 * shift <= digit.size => shifts.push((place?, -(shift as isize))),
            Twist::Shift(shift) => shifts.push((place?, (digit.size - shift) as isize)),
        }
    }
    let flip = (!flipped.is_empty()).then_some((Motion::Flip(flipped), Cause::Flip));
    let roll = (!shifts.is_empty()).then_some((Motion::Roll(shifts), Cause::Shift));
    flip.into_iter().chain(roll).map(|(motion, cause)| Move::new(shape, motion, &[cause])).collect()
}

/// All the digits of one side, the outermost first.
fn slots(count: usize, links: &[Link], digit: fn(&Link) -> Digit) -> Vec<Slot> {
    let rest = remaining(count, links.iter().map(digit)).into_iter().map(|digit| (digit.stride, Slot::Rest(digit)));
    let linked = links.iter().map(|link| (digit(link).stride, Slot::Linked(*link)));
    rest.chain(linked).sorted_by_key(|&(stride, _)| Reverse(stride)).map(|(_, slot)| slot).collect()
}

/// Gathers the digits that count blocks into one axis, orders the blocks, and puts all digits in place.
fn rearrange(from: (&[usize], &[Slot]), to: (&[usize], &[Slot]), order: Vec<usize>) -> Option<Vec<Move>> {
    let is_rest = |slot: &Slot| matches!(slot, Slot::Rest(_));
    let rest = |slots: &[Slot]| slots.iter().copied().filter(is_rest).collect_vec();
    let volume = |slots: &[Slot]| slots.iter().map(|slot| slot.size()).product::<usize>();
    // Where a has the blocks along one axis already, the second permutation has nothing to do.
    let model = if rest(to.1).len() > 1 { from.1 } else { to.1 };
    let (outer, inner) = model.split_at(model.iter().position(is_rest).unwrap_or(0));
    let inner = inner.iter().copied().filter(|slot| !is_rest(slot)).collect_vec();
    let around = |blocks: Vec<Slot>| [outer, &blocks, &inner].concat();
    let weave = |from: &[Slot], to: &[Slot]| {
        let place = |slot: &Slot| from.iter().position(|other| other == slot);
        let digit = |slot: &Slot| Some(Digit { size: slot.size(), stride: volume(&from[place(slot)? + 1..]) });
        Some(Weave::new(to.iter().map(digit).collect::<Option<Vec<_>>>()?))
    };
    let (gather, spread) = (weave(from.1, &around(rest(from.1)))?, weave(&around(rest(to.1)), to.1)?);
    let (blocks, available) = (Digit { size: order.len(), stride: volume(&inner) }, volume(&rest(from.1)));

    if blocks.size == available
        && let Some(shuffle) = Weave::of_blocks(&order, volume(outer), blocks.stride)
    {
        let weaves = [gather, shuffle, spread].into_iter().coalesce(|one, next| one.then(&next).ok_or((one, next)));
        return match &weaves.collect_vec()[..] {
            [only] => only.named(from.0, to.0),
            several => several.iter().map(|weave| Some(weave.as_move(&[Cause::Regroup])?.ending_in(to.0))).collect(),
        };
    }

    let (mut on, mut along) = (vec![volume(outer), available, blocks.stride], 1);
    let own_axis = (0..to.0.len()).find(|&nth| axis(to.0, nth).stride == blocks.stride && to.0[nth] == blocks.size);
    if let Some(nth) = own_axis {
        (on, along) = (to.0.to_vec(), nth);
        on[nth] = available;
    } else {
        along -= usize::from(on[0] == 1);
        on.retain(|&size| size > 1);
    }
    let is_range = order.iter().tuple_windows().all(|(one, next)| one + 1 == *next);
    let pick = if is_range {
        let kept = |nth: usize| if nth == along { order[0]..order[0] + order.len() } else { 0..on[nth] };
        Move::new(&on, Motion::Crop((0..on.len()).map(kept).collect()), &[Cause::Pad])?
    } else if progressions(&order).len() <= MOST_TERMS {
        let causes = [(!order.is_sorted()).then_some(Cause::Reorder), (order.len() < available).then_some(Cause::Pad)];
        Move::new(&on, Motion::Take(along, order), &causes.into_iter().flatten().collect_vec())?
    } else {
        return None;
    };
    let gathered = if available == blocks.size && spread.is_identity() { to.0 } else { &on };
    let needed = |weave: &Weave, from: &[usize], to: &[usize]| match weave.is_identity() {
        true => Some(Vec::new()),
        false => weave.named(from, to),
    };
    let (before, after) = (needed(&gather, from.0, gathered)?, needed(&spread, &pick.to, to.0)?);
    let is_alone = before.is_empty() && after.is_empty() && available == blocks.size;
    let reshape = Vec::from_iter(families::reshape(from.0, to.0).filter(|_| is_alone));
    let pick = if after.is_empty() { pick.ending_in(to.0) } else { pick };
    Some([reshape, before, vec![pick], after].concat())
}
