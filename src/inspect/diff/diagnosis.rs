//! Choosing among explanations. None is given before it has been measured on every element.

use itertools::Itertools;

use super::candidate::Candidate;
use super::probes::{self, Fit, Probe};
use super::search::Search;
use super::values::{Bytes, Values};
use super::{Cause, Diff, Explanation, Gap, Move, Reading, Rounding, lazy, recover};
use crate::backend::TaskHandle;
use crate::error::Result;

/// A rearrangement counts when it cuts the error this many times, to under [`MOST_LEFT`].
const CUT: f64 = 5.0;
pub const MOST_LEFT: f64 = 0.15;

/// A further cause counts when it cuts what the others leave this many times.
const FURTHER_CUT: f64 = 2.0;

/// An error that needs no more explaining.
const NEGLIGIBLE: f64 = 1e-4;

/// An explanation must be less likely than this to have been found in unrelated data.
const MOST_LUCK: f64 = 1e-5;

/// The most candidates that are measured in one round of the search.
const MEASURED: usize = 8;

/// The most readings of b under which a rearrangement is recovered.
const READINGS: usize = 3;

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub explanation: Explanation,
    /// What is left between the fix and what it matches.
    pub residual: Gap,
    /// How many finite values of a its rounding turns into infinity or NaN.
    pub overflows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Orders and flips of the axes, roundings and scales.
    Quick,
    Thorough,
}

impl Diff {
    /// Measures an explanation, which must have been found for these shapes and this dtype of b.
    pub(super) fn measure_fix(&self, explanation: Explanation, task: &TaskHandle) -> Result<Diagnosis> {
        let [matched, fixed] = explanation.apply(&self.a, &self.b)?;
        let residual = Gap::measure(&matched, &fixed, self.tolerance, task)?;
        let overflows = match explanation.rounding {
            Some(rounding) => Gap::measure(&self.a, &rounding.apply(&self.a)?, self.tolerance, task)?.not_finite,
            None => 0,
        };
        Ok(Diagnosis { explanation, residual, overflows })
    }

    /// Looks for the cause. `noise` is an error that is expected to remain, as that of a quantisation.
    pub(super) fn diagnose(&self, effort: Effort, noise: f64, task: &TaskHandle) -> Result<Option<Diagnosis>> {
        let (fewer, more) = (self.a.count().min(self.b.count()), self.a.count().max(self.b.count()));
        // No dtype and no padding changes a count by more.
        if fewer == 0 || more / fewer > 256 {
            return Ok(None);
        }
        let with_both = |a: &Bytes, b: &Bytes| {
            let (probes, factor) = probes::choose(Values::of(a), task)?;
            let [a, b] = [Values::of(a), Values::of(b)].map(|values| Values { factor, ..values });
            let mut selection = Selection::new(self, &probes, noise, task);
            selection.search(a, b, &probes, effort)?;
            Ok(selection.best().map(|accepted| accepted.diagnosis.clone()))
        };
        Bytes::with(&self.a, task, |a| Bytes::with(&self.b, task, |b| with_both(a, b)))
    }
}

struct Accepted {
    diagnosis: Diagnosis,
    /// What the probes had promised.
    estimate: f64,
}

struct Selection<'a> {
    diff: &'a Diff,
    task: &'a TaskHandle,
    /// The largest error that a fix may leave, and how many times it must cut the error.
    most_left: f64,
    cut: f64,
    /// The share of a's length that is not its mean.
    variation: f64,
    /// The error between a and a shuffle of it.
    chance: f64,
    accepted: Vec<Accepted>,
}

impl<'a> Selection<'a> {
    fn new(diff: &'a Diff, probes: &[Probe], noise: f64, task: &'a TaskHandle) -> Self {
        let fit = Fit::of(probes.iter().map(|probe| (probe.value, 0.0)));
        let (std, odd) = (fit.variance().sqrt(), fit.misses as f64 / fit.count as f64);
        let variation = if std > 0.0 { std / std.hypot(fit.means().0) } else { 0.0 };
        let chance = (2.0 * variation.powi(2) + 4.0 * odd * (1.0 - odd)).sqrt();
        let most_left = noise.clamp(MOST_LEFT, 3.0 * MOST_LEFT);
        Self { diff, task, most_left, cut: CUT * MOST_LEFT / most_left, variation, chance, accepted: Vec::new() }
    }

    /// Goes from the quickest searches to the slowest, until one settles the matter.
    fn search(&mut self, a: Values, b: Values, probes: &[Probe], effort: Effort) -> Result<()> {
        let mut searches = vec![Search::new(a, b, probes, self.task)];
        searches[0].try_axes()?;
        if effort == Effort::Quick {
            return self.weigh(&mut searches).map(drop);
        }
        searches[0].try_likely_pitches()?;
        for other in other_readings(a, b) {
            let mut search = Search::new(a, other, probes, self.task);
            search.try_axes()?;
            search.try_likely_pitches()?;
            searches.push(search);
        }
        if self.weigh(&mut searches)? {
            return Ok(());
        }
        searches.truncate(READINGS);
        searches.iter_mut().try_for_each(recover::recover)?;
        if self.weigh(&mut searches)? {
            return Ok(());
        }
        searches[0].try_all_pitches()?;
        self.weigh(&mut searches).map(drop)
    }

    /// Measures the most promising of the new leads, and says whether the matter is settled.
    fn weigh(&mut self, searches: &mut [Search]) -> Result<bool> {
        let mut candidates = Vec::new();
        for search in searches {
            for lead in search.take_leads() {
                self.task.check()?;
                candidates.extend(Candidate::from_lead(&lead, search));
            }
        }
        // The probes only estimate, so the bounds on them are loose.
        let before = self.diff.gap.as_ref().map_or(f64::INFINITY, Gap::error);
        candidates.retain(|candidate| {
            candidate.estimate < before.min(2.0 * self.most_left) && !candidate.explanation.causes().is_empty()
        });
        for _ in 0..MEASURED {
            candidates.retain(|candidate| !self.accepted.iter().any(|accepted| accepted.outranks(candidate)));
            let Some(next) = simplest_of_best(&candidates, |candidate| (candidate.estimate, &candidate.explanation))
            else {
                break;
            };
            let candidate = candidates.remove(next);
            let diagnosis = self.diff.measure_fix(candidate.explanation.clone(), self.task)?;
            if self.holds(&candidate, &diagnosis.residual)? {
                self.accepted.push(Accepted { diagnosis, estimate: candidate.estimate });
            }
        }
        // On evenly rising values a negative factor imitates a flip, which a later round would find.
        Ok(self.best().is_some_and(|Accepted { diagnosis: Diagnosis { explanation, residual, .. }, .. }| {
            residual.error() < NEGLIGIBLE && (explanation.scale.is_none() || explanation.moves.is_empty())
        }))
    }

    fn best(&self) -> Option<&Accepted> {
        let found = simplest_of_best(&self.accepted, |accepted| {
            (accepted.diagnosis.residual.error(), &accepted.diagnosis.explanation)
        });
        found.map(|place| &self.accepted[place])
    }

    fn holds(&self, candidate: &Candidate, residual: &Gap) -> Result<bool> {
        let (explanation, error) = (&candidate.explanation, residual.error());
        let is_rounding = explanation.causes() == [Cause::Precision];
        let cut = if is_rounding { FURTHER_CUT } else { self.cut };
        let helps = match self.error_before(explanation, residual.count)? {
            Some(before) => error < before && error * cut <= before && error < self.most_left,
            None => residual.mismatches == 0 || (error < self.most_left && error * cut <= self.chance),
        };
        // Any tensor is close to the mean of a, if that dwarfs its variation.
        let is_only_the_mean = explanation.scale.is_some() && error > self.most_left * self.variation + 1e-7;
        // What comes from a short list and is exact is simply true, even of a constant.
        let is_listed = explanation.scale.is_none() && explanation.moves.iter().all(|step| step.freedom() == 0.0);
        let is_beyond_luck = (is_listed && (error == 0.0 || is_rounding))
            || candidate.luck(error / self.chance.max(1e-6), residual.count) < MOST_LUCK.ln();
        Ok(helps
            && !is_only_the_mean
            && is_beyond_luck
            && self.is_credible(explanation)?
            && !self.hides_damage(explanation, residual)?)
    }

    /// Whether the fix disposes of wrong values instead of explaining them: by a conversion that loses
    /// them, by moving them onto a mask's infinities, or by dropping them as padding where a repeats.
    fn hides_damage(&self, explanation: &Explanation, residual: &Gap) -> Result<bool> {
        let Diff { a, b, gap, tolerance, .. } = self.diff;
        if !explanation.reading.keeps_all(b, self.task)? {
            return Ok(true);
        }
        let Some(before) = gap else { return Ok(false) };
        if residual.not_finite > before.not_finite {
            return Ok(true);
        }
        if before.mismatches >= explanation.moves.iter().map(Move::padding).sum() {
            return Ok(false);
        }
        let moved = explanation.moves.iter().try_fold(a.clone(), |moved, step| step.apply(&moved))?;
        Ok(Gap::measure(&lazy::reshaped(a, moved.shape())?, &moved, *tolerance, self.task)?.mismatches == 0)
    }

    /// A rounding that wipes a out would explain any blank b, and a pair of causes any two numbers.
    fn is_credible(&self, explanation: &Explanation) -> Result<bool> {
        let Diff { a, b, tolerance, .. } = self.diff;
        let Some(rounding @ Rounding::To(narrow)) = explanation.rounding else { return Ok(true) };
        if narrow == b.dtype() || (narrow.size() > 1 && explanation.causes().len() == 1) {
            return Ok(true);
        }
        Ok(a.count() > 2 && Gap::measure(a, &rounding.apply(a)?, *tolerance, self.task)?.rel_l2 <= self.variation / 2.0)
    }

    /// The error without the fix, on the elements that it keeps; `None` if there is no comparing.
    fn error_before(&self, explanation: &Explanation, kept: usize) -> Result<Option<f64>> {
        let Diff { a, b, gap, tolerance, .. } = self.diff;
        if explanation.drops_rows(a.count()) && kept <= b.count() {
            let (a, b) = (lazy::reshaped(a, &[kept])?, lazy::reshaped(b, &[kept])?);
            return Ok(Some(Gap::measure(&a, &b, *tolerance, self.task)?.error()));
        }
        Ok(gap.as_ref().map(Gap::error))
    }
}

impl Accepted {
    /// Whether the candidate would lose even if it held, as far as the probes can be trusted to tell.
    fn outranks(&self, candidate: &Candidate) -> bool {
        let Diagnosis { explanation, residual, .. } = &self.diagnosis;
        let probes_were_right = residual.error() <= 4.0 * self.estimate + 1e-7;
        let is_no_simpler = explanation.complexity() <= candidate.explanation.complexity();
        let reach = if is_no_simpler { 1.0 / FURTHER_CUT } else { 2.0 * FURTHER_CUT };
        probes_were_right && (candidate.estimate > reach * self.estimate || (is_no_simpler && self.estimate == 0.0))
    }
}

/// The other readings of b's bits that give values of the size of a's, and then those that give its dtype.
fn other_readings<'a>(a: Values, b: Values<'a>) -> Vec<Values<'a>> {
    let sample =
        |values: Values| probes::anywhere(values.shape().iter().product()).map(|nth| values.get(nth)).collect_vec();
    let typical = |values: &[f64]| {
        let sizes = values.iter().filter(|&&value| value != 0.0).map(|value| value.abs()).sorted_by(f64::total_cmp);
        sizes.as_slice().get(sizes.len() * 3 / 4).copied()
    };
    let (own, wanted) = (sample(b), typical(&sample(a)));
    let is_plausible = |other: &Values| {
        let values = sample(*other);
        let is_new = values != own || other.reading.dtype.size() != b.reading.dtype.size();
        is_new
            && wanted.zip(typical(&values)).is_some_and(|(wanted, size)| (wanted / 3.0..=wanted * 3.0).contains(&size))
    };
    let readings = Reading::others(a.bytes.tensor, b.bytes.tensor, &own);
    let (plausible, others): (Vec<_>, Vec<_>) =
        readings.into_iter().map(|reading| Values { reading, ..b }).partition(is_plausible);
    // A sample of a sparse or a masked tensor may show nothing.
    plausible.into_iter().chain(others.into_iter().filter(|other| other.reading.dtype == a.reading.dtype)).collect()
}

/// The place of the simplest explanation among those whose error no other cuts markedly.
fn simplest_of_best<T>(items: &[T], parts: impl Fn(&T) -> (f64, &Explanation)) -> Option<usize> {
    let least = items.iter().map(|item| parts(item).0).min_by(f64::total_cmp)?;
    let good = items.iter().map(parts).enumerate().filter(|(_, (error, _))| *error <= FURTHER_CUT * least + 1e-14);
    good.min_by_key(|(_, (error, explanation))| (explanation.complexity(), error.to_bits())).map(|(place, _)| place)
}
