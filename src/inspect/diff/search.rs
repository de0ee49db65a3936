//! Trying rearrangements of b against the probes of a. Correlation is the test, so that noise, a
//! scale or a rounding on top does not hide the right one.

use std::collections::HashMap;

use itertools::Itertools;

use super::probes::{self, Fit, Probe};
use super::{Cause, Move, Reading, families};
use crate::backend::TaskHandle;
use crate::error::Result;

/// The leads that are kept for each set of causes.
const KEPT: usize = 3;

/// The most moves of one family that are each combined with all of another.
const PARTNERS: usize = 128;

/// A family is given up once this many of its members fit exactly as well as a lead. The probes cannot
/// tell them apart, as in a constant or a broadcast tensor, and each one costs a read of every probe.
const TIES: usize = 1024;

/// A rearrangement that the probes did not refute.
#[derive(Clone)]
pub struct Lead {
    pub moves: Vec<Move>,
    /// Each probe's value with the one that the moves bring from b.
    pub pairs: Vec<(f64, f64)>,
    /// How many were tried up to this one: the more, the likelier a coincidence.
    pub tried: usize,
    misfit: f64,
}

/// The search under one reading of b.
pub struct Search<'a> {
    pub reading: Reading,
    probes: &'a [Probe],
    b_bytes: &'a [u8],
    from: Vec<usize>,
    to: &'a [usize],
    /// How many members of each family are tried.
    effort: usize,
    task: &'a TaskHandle,
    tried: usize,
    /// In the family that is being tried.
    ties: usize,
    /// A lead whose line leaves more than this cannot compete with the best so far.
    ceiling: f64,
    /// What rounding alone leaves.
    floor: f64,
    leads: HashMap<(Vec<Cause>, bool), Vec<Lead>>,
}

impl<'a> Search<'a> {
    pub fn new(
        (probes, to): (&'a [Probe], &'a [usize]),
        (b_bytes, b_shape): (&'a [u8], &[usize]),
        reading: Reading,
        effort: usize,
        task: &'a TaskHandle,
    ) -> Self {
        let floor = 1e-12 * Fit::of(probes.iter().map(|probe| (probe.value, 0.0))).leftover();
        let (from, ceiling, leads) = (reading.shape(b_shape), f64::INFINITY, HashMap::new());
        Self { reading, probes, b_bytes, from, to, effort, task, tried: 0, ties: 0, ceiling, floor, leads }
    }

    /// The leads found since the last call, in the order of their finding.
    pub fn take_leads(&mut self) -> Vec<Lead> {
        self.leads.drain().flat_map(|(_, leads)| leads).sorted_by_key(|lead| lead.tried).collect()
    }

    pub fn try_single_causes(&mut self) -> Result<()> {
        let (from, to) = (&self.from.clone(), self.to);
        if self.keeps_count() {
            let reshape = families::reshape(from, to);
            let reshape = reshape.as_slice();
            self.try_moves(&reshape.iter().collect_vec());
            self.try_family(&[], families::permutations(from, to))?;
            self.try_family(reshape, families::flips(to))?;
            self.try_family(reshape, families::interleavings(to))?;
            self.try_family(&[], families::reinterpretations(from, to, 0))?;
            if let Some(moves) = families::fortran_reshape(from, to) {
                self.try_moves(&moves.each_ref());
            }
            self.try_family(reshape, families::rolls(to))?;
        }
        self.try_family(&[], families::pitches(from.iter().product(), to))
    }

    /// `a_landmarks` are the places of a's extremes. Where b's lie gives away a roll of any size.
    pub fn try_two_causes(&mut self, a_landmarks: &[usize]) -> Result<()> {
        let (from, to) = (&self.from.clone(), self.to);
        let pitches = families::pitches(from.iter().product(), to).take(PARTNERS).collect_vec();
        if self.keeps_count() {
            let reshape = families::reshape(from, to);
            let reshape = reshape.as_slice();
            if self.reading.is_plain() {
                let b_landmarks = probes::landmarks(self.reading.dtype, self.b_bytes, 0..to.iter().product());
                let rolls = b_landmarks.iter().zip(a_landmarks).filter_map(|(&b, &a)| families::roll_between(to, b, a));
                self.try_family(reshape, rolls)?;
            }
            let permutations = families::permutations(from, to).into_iter().take(PARTNERS).collect_vec();
            let reinterpretations = families::reinterpretations(from, to, 0).take(PARTNERS).collect_vec();
            self.try_pairs(&permutations, families::within(to), |known, new| [known, new])?;
            self.try_pairs(&reinterpretations, families::within(to), |known, new| [known, new])?;
            self.try_pairs(&reinterpretations, families::within(from), |known, new| [new, known])?;
            if from == to {
                let simple =
                    families::flips(to).take(16).chain(families::interleavings(to)).take(PARTNERS).collect_vec();
                self.try_pairs(&simple, families::within(to), |known, new| [known, new])?;
                self.try_pairs(&simple, families::within(to), |known, new| [new, known])?;
                self.try_family(&[], families::rotations(to))?;
            }
            self.try_family(reshape, families::double_rolls(to))?;
            self.try_pairs(&permutations, pitches.iter().cloned(), |known, new| [known, new])?;
            self.try_pairs(&pitches, families::flips(from), |known, new| [new, known])?;
        }
        for pitch in &pitches {
            let then = families::flips(&pitch.to).take(16).chain(families::permutations(&pitch.to, &pitch.to));
            self.try_family(std::slice::from_ref(pitch), then.take(PARTNERS))?;
        }
        self.try_padded_permutations()
    }

    pub fn try_cut_axes(&mut self) -> Result<()> {
        let (from, to) = (&self.from.clone(), self.to);
        if self.keeps_count() {
            self.try_family(&[], families::reinterpretations(from, to, 1))?;
            self.try_family(&[], families::reinterpretations(from, to, 2))?;
        }
        Ok(())
    }

    /// b holds all of a in another order of its axes, with padded rows.
    fn try_padded_permutations(&mut self) -> Result<()> {
        let available = self.from.iter().product();
        if available <= self.to.iter().product() || self.to.len() > 4 {
            return Ok(());
        }
        for shape in self.to.iter().copied().permutations(self.to.len()).unique() {
            let whole = families::pitches(available, &shape).take(PARTNERS).filter(|pitch| pitch.to == shape);
            self.try_pairs(&families::permutations(&shape, self.to), whole, |known, new| [new, known])?;
        }
        Ok(())
    }

    fn keeps_count(&self) -> bool {
        self.from.iter().product::<usize>() == self.to.iter().product::<usize>()
    }

    fn try_family(&mut self, first: &[Move], family: impl IntoIterator<Item = Move>) -> Result<()> {
        self.try_each(family.into_iter().take(self.effort), |search, member| match first {
            [first] => search.try_moves(&[first, member]),
            _ => search.try_moves(&[member]),
        })
    }

    fn try_pairs(
        &mut self,
        partners: &[Move],
        family: impl Iterator<Item = Move>,
        arrange: for<'m> fn(&'m Move, &'m Move) -> [&'m Move; 2],
    ) -> Result<()> {
        self.try_each(family.take(self.effort.checked_div(partners.len()).unwrap_or(0)), |search, member| {
            partners.iter().for_each(|partner| search.try_moves(&arrange(partner, member)));
        })
    }

    fn try_each(&mut self, family: impl Iterator<Item = Move>, attempt: impl Fn(&mut Self, &Move)) -> Result<()> {
        self.ties = 0;
        for member in family {
            self.task.check()?;
            attempt(self, &member);
            if self.ties >= TIES {
                break;
            }
        }
        Ok(())
    }

    fn pairs(&self, moves: &[&Move]) -> impl Iterator<Item = (f64, f64)> {
        let kept = moves.last().map_or(usize::MAX, |last| last.count());
        self.probes.iter().filter(move |probe| probe.nth < kept).map(|probe| {
            let source = moves.iter().rfold(probe.nth, |nth, step| step.source(nth));
            (probe.value, self.reading.value(self.b_bytes, source))
        })
    }

    fn try_moves(&mut self, moves: &[&Move]) {
        self.tried += 1;
        // What only renames the elements stays a lead, since a rounding may explain even an overflow.
        let is_in_place = moves.iter().all(|step| step.causes == [Cause::Reshape]);
        let is_refuted = |fit: &Fit| {
            !is_in_place && (fit.unexplained() > 0.35 || 3 * fit.misses > fit.count || fit.leftover() > self.ceiling)
        };
        let mut fit = Fit::default();
        for (a, b) in self.pairs(moves) {
            fit.add(a, b);
            if fit.count.is_multiple_of(8) && is_refuted(&fit) {
                return;
            }
        }
        if fit.count == 0 || is_refuted(&fit) {
            return;
        }
        let leftover = fit.leftover().max(self.floor);
        if fit.count == self.probes.len() && fit.misses == 0 {
            self.ceiling = self.ceiling.min(6.0 * leftover);
        }
        let misfit =
            (leftover + 1e12 * self.floor.max(1e-24) * fit.misses as f64 / fit.count as f64) / fit.count as f64;
        let key = (moves.iter().flat_map(|step| step.causes).copied().collect(), fit.wants_scale());
        let place = self.leads.get(&key).map_or(0, |leads| leads.partition_point(|lead| lead.misfit <= misfit));
        if place < KEPT {
            let pairs = self.pairs(moves).collect();
            let leads = self.leads.entry(key).or_default();
            leads.insert(
                place,
                Lead { moves: moves.iter().copied().cloned().collect(), pairs, tried: self.tried, misfit },
            );
            leads.truncate(KEPT);
        } else if self.leads[&key].iter().any(|lead| lead.misfit == misfit) {
            self.ties += 1;
        }
    }
}
