//! Trying rearrangements of b against the probes of a. Correlation is the test, so that noise, a
//! scale or a rounding on top does not hide the right one.

use std::collections::HashMap;

use itertools::Itertools;

use super::probes::{Fit, Probe};
use super::values::Values;
use super::{Cause, Move, families, moves};
use crate::backend::TaskHandle;
use crate::error::Result;

/// The leads that are kept for each set of causes.
const KEPT: usize = 3;

/// The share of a's variation that a lead may leave unexplained.
pub const MOST_UNEXPLAINED: f64 = 0.35;

/// How many pitches are tried for each kind of row: alone, and with another cause or in a quick search.
const ALL_PITCHES: usize = 1 << 13;
const LIKELY_PITCHES: usize = 48;

/// A rearrangement that the probes did not refute.
#[derive(Clone)]
pub struct Lead {
    pub moves: Vec<Move>,
    /// Each probe with the value that the moves bring from b.
    pub pairs: Vec<(Probe, f64)>,
    /// How many were tried up to this one: the more, the likelier a coincidence.
    pub tried: usize,
    misfit: f64,
}

/// The search under one reading of b.
pub struct Search<'a> {
    pub a: Values<'a>,
    pub b: Values<'a>,
    pub probes: &'a [Probe],
    pub task: &'a TaskHandle,
    tried: usize,
    leads: HashMap<(Vec<Cause>, bool), Vec<Lead>>,
}

impl<'a> Search<'a> {
    pub fn new(a: Values<'a>, b: Values<'a>, probes: &'a [Probe], task: &'a TaskHandle) -> Self {
        Self { a, b, probes, task, tried: 0, leads: HashMap::new() }
    }

    /// The leads found since the last call, in the order of their finding.
    pub fn take_leads(&mut self) -> Vec<Lead> {
        self.leads.drain().flat_map(|(_, leads)| leads).sorted_by_key(|lead| lead.tried).collect()
    }

    pub fn try_axes(&mut self) -> Result<()> {
        let (from, to) = (&self.b.shape(), &self.a.shape());
        if from.iter().product::<usize>() != to.iter().product::<usize>() {
            return Ok(());
        }
        let reshape = Vec::from_iter(families::reshape(from, to));
        self.try_moves(&reshape);
        let permutations = families::permutations(from, to);
        self.try_family(&[], permutations.iter().cloned())?;
        self.try_family(&reshape, families::flips(to))?;
        for permutation in permutations.into_iter().take(5) {
            self.try_family(&[permutation], families::flips(to))?;
        }
        if let Some(moves) = families::fortran_reshape(from, to) {
            self.try_moves(&moves);
        }
        Ok(())
    }

    pub fn try_likely_pitches(&mut self) -> Result<()> {
        self.try_family(&[], families::pitches(&self.b.shape(), &self.a.shape(), LIKELY_PITCHES))
    }

    /// Every pitch alone, and the likely ones with a flip or another order of the axes.
    pub fn try_all_pitches(&mut self) -> Result<()> {
        let (from, to) = (&self.b.shape(), &self.a.shape());
        self.try_family(&[], families::pitches(from, to, ALL_PITCHES))?;
        for pitch in families::pitches(from, to, LIKELY_PITCHES) {
            let then = families::flips(&pitch.to).collect_vec();
            self.try_family(std::slice::from_ref(&pitch), then)?;
            for flip in families::flips(from).filter(|_| from == to) {
                self.try_moves(&[flip, pitch.clone()]);
            }
        }
        for shape in to.iter().copied().permutations(to.len()).take(24).unique() {
            let permutations = families::permutations(&shape, to);
            for pitch in families::pitches(from, &shape, LIKELY_PITCHES).into_iter().filter(|pitch| pitch.to == shape) {
                self.try_family(&[pitch], permutations.iter().take(24).cloned())?;
            }
        }
        Ok(())
    }

    fn try_family(&mut self, first: &[Move], family: impl IntoIterator<Item = Move>) -> Result<()> {
        let mut moves = first.to_vec();
        for member in family {
            self.task.check()?;
            moves.truncate(first.len());
            moves.push(member);
            self.try_moves(&moves);
        }
        Ok(())
    }

    /// The share of a's variation that the moves leave unexplained, unless they are refuted.
    pub fn try_moves(&mut self, moves: &[Move]) -> Option<f64> {
        self.tried += 1;
        let causes = moves.iter().flat_map(|step| &step.causes);
        // A rounding may explain even an overflow, and a scale for each channel a weak correlation.
        let most = match causes.clone().max() {
            _ if causes.clone().all(|&cause| cause == Cause::Reshape) => f64::INFINITY,
            Some(Cause::Permute) => 2.0 * MOST_UNEXPLAINED,
            _ => MOST_UNEXPLAINED,
        };
        let is_refuted = |fit: &Fit| fit.unexplained().max(fit.misses as f64 / fit.count as f64) > most;
        let kept = moves.last().map_or(usize::MAX, Move::count);
        let (mut fit, mut pairs) = (Fit::default(), Vec::new());
        for &probe in self.probes.iter().filter(|probe| probe.nth < kept) {
            let value = self.b.get(moves::source(moves, probe.nth));
            fit.add(probe.value, value);
            pairs.push((probe, value));
            if fit.count.is_multiple_of(12) && is_refuted(&fit) {
                return None;
            }
        }
        if fit.count == 0 || is_refuted(&fit) {
            return None;
        }
        let misfit = fit.unexplained().max(1e-12) + fit.misses as f64 / fit.count as f64;
        let leads = self.leads.entry((causes.copied().collect(), fit.wants_scale())).or_default();
        if leads.iter().all(|lead| lead.moves != moves) {
            let place = leads.partition_point(|lead| lead.misfit <= misfit);
            leads.insert(place, Lead { moves: moves.to_vec(), pairs, tried: self.tried, misfit });
            leads.truncate(KEPT);
        }
        Some(misfit)
    }
}
