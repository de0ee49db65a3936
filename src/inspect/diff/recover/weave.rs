//! A split of the flat order into digits and a new order of those: reshape, permute, reshape.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{Digit, axis};
use crate::inspect::diff::moves::{Motion, Move, long_axes, pick};
use crate::inspect::diff::{Cause, families};
use crate::layout::inverse;

/// The digits of the input in the order of the output, the outermost first, and as few as can be.
#[derive(Clone, PartialEq)]
pub struct Weave(Vec<Digit>);

impl Weave {
    pub fn new(digits: impl IntoIterator<Item = Digit>) -> Self {
        let merged = digits.into_iter().filter(|digit| digit.size > 1).coalesce(|outer, inner| match inner.end() {
            end if end == outer.stride => Ok(Digit { size: outer.size * inner.size, ..inner }),
            _ => Err((outer, inner)),
        });
        Self(merged.collect())
    }

    /// The weave that puts blocks of `stride` elements in this order, `repeats` times over, if one does.
    pub fn of_blocks(order: &[usize], repeats: usize, stride: usize) -> Option<Self> {
        let (mut digits, mut done) = (vec![Digit { size: stride, stride: 1 }], 1);
        while done < order.len() {
            let step = order[done];
            let follows = |(nth, run): &(usize, &[usize])| {
                run.len() == done && run.iter().zip(order).all(|(own, first)| *own == first + nth * step)
            };
            let size = Some(order.chunks(done).enumerate().take_while(follows).count()).filter(|&size| size > 1)?;
            digits.push(Digit { size, stride: step * stride });
            done *= size;
        }
        digits.push(Digit { size: repeats, stride: done * stride });
        (order[0] == 0).then(|| Self::new(digits.into_iter().rev()))
    }

    pub fn is_identity(&self) -> bool {
        self.0.len() < 2
    }

    /// The input's digits behind a digit of the output, if it starts and ends where they can be cut.
    fn behind(&self, wanted: Digit) -> Option<Vec<Digit>> {
        let (mut found, mut stride) = (Vec::new(), 1);
        for digit in self.0.iter().rev() {
            let (low, high) = (wanted.stride.max(stride), wanted.end().min(stride * digit.size));
            if low < high {
                if !(low.is_multiple_of(stride)
                    && high.is_multiple_of(low)
                    && (stride * digit.size).is_multiple_of(high))
                {
                    return None;
                }
                found.insert(0, Digit { size: high / low, stride: digit.stride * (low / stride) });
            }
            stride *= digit.size;
        }
        Some(found)
    }

    /// Both in one, if their digits nest.
    pub fn then(&self, next: &Self) -> Option<Self> {
        let digits: Vec<_> = next.0.iter().map(|&digit| self.behind(digit)).collect::<Option<_>>()?;
        Some(Self::new(digits.concat()))
    }

    pub fn as_move(&self, causes: &[Cause]) -> Option<Move> {
        permuting(&self.0, causes)
    }

    /// As a move between two shapes, under the most specific causes. None is needed between equal ones.
    pub fn named(&self, from: &[usize], to: &[usize]) -> Option<Vec<Move>> {
        if self.is_identity() {
            return Some(Vec::from_iter(families::reshape(from, to)));
        }
        let axes = |shape: &[usize]| long_axes(shape).into_iter().map(|long| axis(shape, long)).collect_vec();
        let (from_axes, to_axes) = (axes(from), axes(to));
        let by_axis: Option<Vec<_>> = to_axes.iter().map(|&axis| self.behind(axis)).collect();
        // For each axis of the result, the one of `axes` that has just its digits.
        let sources = |axes: &[Digit]| -> Option<Vec<usize>> {
            let holds = |axis: &Digit, digits: &[Digit]| {
                digits.iter().all(|digit| axis.stride <= digit.stride && digit.end() <= axis.end())
                    && digits.iter().map(|digit| digit.size).product::<usize>() == axis.size
            };
            by_axis.as_ref()?.iter().map(|digits| axes.iter().position(|axis| holds(axis, digits))).collect()
        };
        let fine = by_axis.as_ref().map_or(self.0.clone(), |digits| digits.concat());
        let within_axes = by_axis.iter().flatten().filter(|digits| digits.len() > 1).map(|digits| match &digits[..] {
            [one, other] if one.end() == other.stride => Cause::Interleave,
            [group, one, other] if one.end() == other.stride && other.end() == group.stride => Cause::Interleave,
            _ => Cause::Regroup,
        });
        let moves_whole_axes = self.0.iter().all(|digit| from_axes.iter().any(|axis| axis.stride == digit.stride));
        let is_read_flat = from == to || from_axes.len() < 2 || to_axes.len() < 2;
        let step = match (sources(&from_axes), sources(&to_axes)) {
            (Some(order), _) if fine.len() == order.len() => families::permutation(from, to, order),
            (Some(order), _) => {
                let other =
                    if order.is_sorted() { (from != to).then_some(Cause::Reshape) } else { Some(Cause::Permute) };
                permuting(&fine, &within_axes.chain(other).sorted().dedup().collect_vec())
            }
            _ if by_axis.is_some() && fine.len() == to_axes.len() => permuting(&fine, &[Cause::Reinterpret]),
            _ if moves_whole_axes && is_read_flat => self.as_move(&[Cause::Reinterpret]),
            (_, Some(order)) if order.is_sorted() && within_axes.eq([Cause::Interleave]) => {
                permuting(&fine, &[Cause::Reshape, Cause::Interleave])
            }
            _ if moves_whole_axes => self.as_move(&[Cause::Permute, Cause::Reshape]),
            _ => self.as_move(&[Cause::Regroup]),
        };
        Some(vec![step?.ending_in(to)])
    }
}

fn permuting(digits: &[Digit], causes: &[Cause]) -> Option<Move> {
    let in_memory = (0..digits.len()).sorted_by_key(|&nth| Reverse(digits[nth].stride)).collect_vec();
    let split = pick(&digits.iter().map(|digit| digit.size).collect_vec(), &in_memory);
    Move::new(&split, Motion::Permute(inverse(&in_memory)), causes)
}
