//! Pairing tensors by what they hold. A fingerprint only proposes a pair; a comparison confirms it.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::compare::Comparer;
use super::fingerprint::{Index, Line};
use super::names::numbers;
use super::{Part, Slice};
use crate::error::Result;
use crate::inspect::stats::summary;
use crate::tensor::Tensor;

/// The most pairs that are tried for one tensor.
const TRIES: usize = 3;

/// Tensors by name, of a and of b.
pub type Pool<'a> = [Vec<(&'a str, &'a Tensor)>; 2];

pub type Method = fn(&Pool, &mut Comparer) -> Result<Vec<[Part; 2]>>;

/// From the quickest to the slowest.
pub const METHODS: [Method; 3] = [by_lines, fused, by_moments];

fn whole(name: &str) -> Part {
    Part { name: name.to_owned(), slice: None }
}

fn index(tensors: &[(&str, &Tensor)], comparer: &Comparer) -> Result<Index> {
    let mut lines = Vec::new();
    for (nth, (name, tensor)) in tensors.iter().enumerate() {
        comparer.task.check()?;
        lines.extend(Line::all_of(tensor).map_err(|error| error.about(name))?.into_iter().map(|line| (nth, line)));
    }
    Ok(Index::new(lines))
}

pub fn by_lines(pool @ [a, b]: &Pool, comparer: &mut Comparer) -> Result<Vec<[Part; 2]>> {
    let (index, mut proposals) = (index(b, comparer)?, Vec::new());
    for (own, &(name, tensor)) in a.iter().enumerate() {
        comparer.task.check()?;
        // Some padding may have been added, but not so much that b could be a fusion.
        let is_of_size =
            |&(other, _): &(usize, f64)| (tensor.count()..=tensor.count() * 3 / 2).contains(&b[other].1.count());
        let matches = index.matches(Line::all_of(tensor).map_err(|error| error.about(name))?.iter());
        proposals.extend(matches.into_iter().filter(is_of_size).map(|(other, evidence)| (own, other, evidence as u64)));
    }
    // Only their names and their order tell equal tensors apart.
    let digits = |name: &str| numbers(name).into_iter().map(|number| name[number].to_owned()).collect_vec();
    proposals.sort_by_cached_key(|&(own, other, evidence)| {
        (Reverse(evidence), digits(a[own].0) != digits(b[other].0), own, other)
    });
    confirmed(pool, proposals.into_iter().map(|(own, other, _)| (own, other)), comparer)
}

/// For rearrangements that spare no line. Their mean and spread are a's, but noise soon hides that among
/// many tensors, so a near match is tried only where there are few of a size.
fn by_moments(pool: &Pool, comparer: &mut Comparer) -> Result<Vec<[Part; 2]>> {
    let counts = pool.each_ref().map(|side| side.iter().counts_by(|(_, tensor)| tensor.count()));
    let mut sides = [Vec::new(), Vec::new()];
    for (side, tensors) in sides.iter_mut().zip(pool) {
        for (nth, (name, tensor)) in tensors.iter().enumerate() {
            if tensor.count() >= 8 && counts.iter().all(|counts| counts.contains_key(&tensor.count())) {
                let moments = summary(tensor, comparer.task).map_err(|error| error.about(name))?.moments;
                side.extend((moments.std() > 0.0).then_some((tensor.count(), moments.std(), moments.mean, nth)));
            }
        }
    }
    let [a, mut b] = sides;
    b.sort_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
    let mut proposals = Vec::new();
    for (count, std, mean, own) in a {
        let place = b.partition_point(|other| (other.0, other.1) < (count, std));
        let near = b[place.saturating_sub(TRIES)..].iter().take(2 * TRIES).filter(|other| other.0 == count);
        let farthest = if counts[1][&count] <= 2 * TRIES { 0.1 } else { 0.05 / counts[1][&count] as f64 };
        let distances = near.map(|other| (((std - other.1).abs() + (mean - other.2).abs()) / std, own, other.3));
        proposals.extend(distances.filter(|&(distance, ..)| distance < farthest));
    }
    proposals.sort_by_key(|&(distance, own, other)| (distance.to_bits(), own, other));
    confirmed(pool, proposals.into_iter().map(|(_, own, other)| (own, other)), comparer)
}

/// Goes through the proposals in turn, and gives each tensor the first partner that proves related.
fn confirmed(
    [a, b]: &Pool,
    proposals: impl Iterator<Item = (usize, usize)>,
    comparer: &mut Comparer,
) -> Result<Vec<[Part; 2]>> {
    let (mut tries, mut is_taken, mut pairs) = (vec![0; a.len()], vec![false; b.len()], Vec::new());
    for (own, other) in proposals {
        if tries[own] < TRIES && !is_taken[other] {
            let pair = [whole(a[own].0), whole(b[other].0)];
            tries[own] += 1;
            if comparer.are_related(&pair)? {
                (tries[own], is_taken[other]) = (TRIES, true);
                pairs.push(pair);
            }
        }
    }
    Ok(pairs)
}

/// Tensors of one side that are several of the other's, end to end along their first or last axis.
fn fused(pool: &Pool, comparer: &mut Comparer) -> Result<Vec<[Part; 2]>> {
    let mut pairs = Vec::new();
    for side in [1, 0] {
        let (wholes, pieces) = (&pool[side], &pool[1 - side]);
        let Some(smallest) = pieces.iter().map(|(_, tensor)| tensor.count()).min() else { continue };
        let wholes = wholes
            .iter()
            .filter(|(_, tensor)| tensor.rank() > 0 && tensor.count() >= 2 * smallest.max(1))
            .collect_vec();
        if wholes.is_empty() {
            continue;
        }
        let mut fusions = Fusions { side, pieces, index: index(pieces, comparer)?, taken: HashSet::new() };
        for &(name, tensor) in wholes {
            for axis in [0, tensor.rank() - 1].into_iter().dedup() {
                if let Some(parts) = fusions.split(name, tensor, axis, comparer)? {
                    pairs.extend(parts);
                    break;
                }
            }
        }
    }
    Ok(pairs)
}

struct Fusions<'a> {
    /// Where the fused tensors are: 0 for a, and 1 for b.
    side: usize,
    pieces: &'a [(&'a str, &'a Tensor)],
    index: Index,
    taken: HashSet<usize>,
}

impl Fusions<'_> {
    /// Looks up the piece that the tensor starts with, then the one that follows it, and so on to its end.
    fn split(
        &mut self,
        name: &str,
        tensor: &Tensor,
        axis: usize,
        comparer: &mut Comparer,
    ) -> Result<Option<Vec<[Part; 2]>>> {
        let size = tensor.shape()[axis];
        let (across, mut start, mut found) = (tensor.count() / size, 0, Vec::new());
        'pieces: while start < size {
            let lines = Line::all_of(&tensor.narrow(axis, start, size - start)?)?;
            for (piece, _) in self.index.matches(lines.iter().filter(|line| !line.is_last())).into_iter().take(TRIES) {
                let (piece_name, count) = (self.pieces[piece].0, self.pieces[piece].1.count());
                let range = start..start + count / across;
                if !count.is_multiple_of(across)
                    || range.len() == size
                    || range.end > size
                    || self.taken.contains(&piece)
                {
                    continue;
                }
                let mut pair = [
                    Part { name: name.to_owned(), slice: Some(Slice { axis, range: range.clone() }) },
                    whole(piece_name),
                ];
                pair.swap(0, self.side);
                if comparer.are_related(&pair)? {
                    start = range.end;
                    found.push((piece, pair));
                    continue 'pieces;
                }
            }
            return Ok(None);
        }
        self.taken.extend(found.iter().map(|&(piece, _)| piece));
        Ok(Some(found.into_iter().map(|(_, pair)| pair).collect()))
    }
}
