//! Which elements share memory.
//!
//! Every question here is one bounded linear equation: are there integers `x[i]`, each in its own
//! range, with `Σ step[i]·x[i] = target`? That is NP-hard in general, but real strides nearly nest,
//! so a search from the longest step down has almost no choice at each level. Two facts prune it:
//! the remaining terms reach only so far, and they make only multiples of their common divisor.
//! The search has a budget, and answers `None` when that runs out.

use num_integer::gcd;
use std::cmp::Reverse;
use std::ops::ControlFlow;

use itertools::Itertools;

use super::Layout;

const SEARCH_BUDGET: usize = 200_000;

/// `step × x`, for any `x` in `0..=most`.
#[derive(Clone, Copy)]
struct Term {
    step: i128,
    most: i128,
}

impl Layout {
    /// Whether some byte belongs to both layouts, given their item sizes.
    pub(crate) fn overlaps(&self, item_size: usize, other: &Self, other_item_size: usize) -> Option<bool> {
        if self.count() == 0 || other.count() == 0 {
            return Some(false);
        }
        // Count up from this layout's lowest byte, and down from the other's highest, until they meet.
        let (size, other_size) = (item_size as i128, other_item_size as i128);
        let gap = other.extent().end as i128 * other_size - 1 - self.extent().start as i128 * size;
        let within_elements = Term { step: 1, most: size + other_size - 2 };
        solvable(self.terms(size).chain(other.terms(other_size)).chain([within_elements]), gap)
    }

    /// Whether two different indices name one element.
    pub(crate) fn overlaps_itself(&self) -> Option<bool> {
        if self.count() == 0 || self.repeated_axis().is_some() {
            return Some(self.count() > 0);
        }
        // Two such indices first differ on some axis, by 1 or more, and then by anything.
        let terms = self.terms(1).collect_vec();
        let mut answer = Some(false);
        for (axis, first) in terms.iter().enumerate().filter(|(_, term)| term.most > 0) {
            let later = &terms[axis + 1..];
            let target = later.iter().map(|term| term.step * term.most).sum::<i128>() - first.step;
            let differences = later.iter().map(|term| Term { most: 2 * term.most, ..*term });
            match solvable(differences.chain([Term { most: first.most - 1, ..*first }]), target) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => answer = None,
            }
        }
        answer
    }

    /// Up to `limit` indices of the elements that lie at `position`. Indices that differ only
    /// along a stride of 0 count as one.
    pub(crate) fn indices_at(&self, position: isize, limit: usize) -> Vec<Vec<usize>> {
        let mut found = Vec::new();
        if !self.extent().contains(&position) {
            return found;
        }
        let order = self.memory_order().into_iter().filter(|&axis| self.strides[axis] != 0).collect_vec();
        let terms = self.permute(&order).terms(1).collect_vec();
        Search::new(&terms, SEARCH_BUDGET / 100).run((position - self.extent().start) as i128, &mut |steps| {
            let mut index = vec![0; self.rank()];
            for (&axis, &steps) in order.iter().zip(steps) {
                let upward = steps as usize;
                index[axis] = if self.strides[axis] < 0 { self.shape[axis] - 1 - upward } else { upward };
            }
            found.push(index);
            if found.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        found
    }

    fn terms(&self, item_size: i128) -> impl Iterator<Item = Term> {
        self.axes().map(move |(size, stride)| Term { step: stride.abs() as i128 * item_size, most: size as i128 - 1 })
    }
}

fn solvable(terms: impl Iterator<Item = Term>, target: i128) -> Option<bool> {
    // A term whose step is a multiple of a shorter one that reaches it adds to that one's range.
    let mut merged: Vec<Term> = Vec::new();
    for term in terms.filter(|term| term.step > 0 && term.most > 0).sorted_by_key(|term| term.step) {
        match merged.iter_mut().find(|short| term.step % short.step == 0 && term.step / short.step <= short.most + 1) {
            Some(short) => short.most += term.most * (term.step / short.step),
            None => merged.push(term),
        }
    }
    merged.sort_by_key(|term| Reverse(term.step));
    let mut search = Search::new(&merged, SEARCH_BUDGET);
    let stopped = search.run(target, &mut |_| ControlFlow::Break(()));
    (search.budget > 0).then_some(stopped)
}

struct Search<'a> {
    /// From the longest step to the shortest.
    terms: &'a [Term],
    /// For each term, how far the later ones reach together, and their common divisor.
    later: Vec<(i128, i128)>,
    chosen: Vec<i128>,
    budget: usize,
}

impl<'a> Search<'a> {
    fn new(terms: &'a [Term], budget: usize) -> Self {
        let mut later = vec![(0, 0); terms.len()];
        for level in (1..terms.len()).rev() {
            let ((reach, divisor), term) = (later[level], terms[level]);
            later[level - 1] = (reach + term.step * term.most, gcd(divisor, term.step));
        }
        Self { terms, later, chosen: Vec::new(), budget }
    }

    /// Shows each solution to `visit`, and says whether that or the budget stopped the search.
    fn run(&mut self, target: i128, visit: &mut dyn FnMut(&[i128]) -> ControlFlow<()>) -> bool {
        let level = self.chosen.len();
        let Some(&Term { step, most }) = self.terms.get(level) else {
            return target == 0 && visit(&self.chosen).is_break();
        };
        let (reach, divisor) = self.later[level];
        if target < 0 || target % gcd(step, divisor) != 0 {
            return false;
        }
        let least = ((target - reach).max(0) + step - 1) / step;
        (least..=most.min(target / step)).any(|x| {
            self.budget = self.budget.saturating_sub(1);
            self.chosen.push(x);
            let stopped = self.budget == 0 || self.run(target - step * x, visit);
            self.chosen.pop();
            stopped
        })
    }
}
