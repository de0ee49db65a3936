//! Choosing among explanations. None is given before it has been measured on every element.

use itertools::Itertools;

use super::candidate::Candidate;
use super::probes::{self, Probe};
use super::search::Search;
use super::{Cause, Diff, Explanation, Gap, Motion, Move, Reading, Rounding};
use crate::backend::{Device, TaskHandle};
use crate::error::Result;
use crate::inspect::stats::{Summary, summary};
use crate::layout::Layout;
use crate::tensor::{Context, Tensor};

/// A rearrangement counts when it cuts the error this many times, to under [`MOST_LEFT`].
const CUT: f64 = 5.0;
const MOST_LEFT: f64 = 0.15;

/// A further cause counts when it cuts what the others leave this many times.
const FURTHER_CUT: f64 = 2.0;

/// An error that needs no more explaining.
const NEGLIGIBLE: f64 = 1e-4;

/// The most candidates that are measured in one round of the search.
const MEASURED: usize = 8;

/// The effort for a reading whose values do not look like a's.
const GLANCE: usize = 4;

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub explanation: Explanation,
    /// What is left between the fix and what it matches.
    pub residual: Gap,
}

pub fn diagnose(diff: &Diff, effort: usize, task: &TaskHandle) -> Result<Option<Diagnosis>> {
    let (fewer, more) = (diff.a.count().min(diff.b.count()), diff.a.count().max(diff.b.count()));
    // No dtype and no padding changes a count by more.
    if fewer == 0 || more / fewer > 256 {
        return Ok(None);
    }
    let (a, b) = (&plain(&diff.a, task)?, &plain(&diff.b, task)?);
    let with_both = |a_bytes: &[u8], b_bytes: &[u8]| {
        let mut judge = Judge { diff, a, b, b_bytes, task, summary: None, verdicts: Vec::new() };
        judge.hear_all(a_bytes, effort)?;
        Ok(judge.best().map(|verdict| verdict.diagnosis.clone()))
    };
    let with_a = |a_bytes: &[u8]| b.peek(&mut Vec::new(), task, |b_bytes| with_both(a_bytes, b_bytes));
    a.peek(&mut Vec::new(), task, with_a)??
}

/// Whether an error this small, between tensors like this one, shows that they are related.
pub fn is_close(error: f64, summary: &Summary) -> bool {
    error < MOST_LEFT && error <= chance(summary) / CUT
}

/// The error between a tensor and a shuffle of it.
fn chance(summary: &Summary) -> f64 {
    let odd = (summary.health.nan + summary.health.inf) as f64 / summary.health.count.max(1) as f64;
    (2.0 * variation(summary).powi(2) + 4.0 * odd * (1.0 - odd)).sqrt()
}

/// The share of a tensor's length that is not its mean.
fn variation(summary: &Summary) -> f64 {
    let std = summary.moments.std();
    if std > 0.0 { std / std.hypot(summary.moments.mean) } else { 0.0 }
}

/// The tensor as contiguous host memory, which can be read at random.
fn plain(tensor: &Tensor, task: &TaskHandle) -> Result<Tensor> {
    if tensor.device() == Device::Cpu && !tensor.storage().is_encoded() && tensor.layout().is_contiguous() {
        return flat_start(tensor, tensor.shape());
    }
    Tensor::wrap(tensor.fetch(task)?, tensor.dtype(), Layout::contiguous(tensor.shape())?)
}

/// The first elements of a contiguous tensor, in `shape`.
fn flat_start(tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
    tensor.window(Layout::new(shape, Layout::contiguous(shape)?.strides(), tensor.layout().offset())?)
}

fn rearranged(context: &mut Context, tensor: Tensor, moves: &[Move]) -> Result<Tensor> {
    moves.iter().try_fold(tensor, |tensor, step| step.apply(context, &tensor))
}

struct Verdict {
    diagnosis: Diagnosis,
    estimate: f64,
}

struct Judge<'a> {
    diff: &'a Diff,
    a: &'a Tensor,
    b: &'a Tensor,
    b_bytes: &'a [u8],
    task: &'a TaskHandle,
    /// Of a, once a candidate needs it.
    summary: Option<Summary>,
    /// The candidates that held.
    verdicts: Vec<Verdict>,
}

impl<'a> Judge<'a> {
    fn hear_all(&mut self, a_bytes: &[u8], effort: usize) -> Result<()> {
        let probes = probes::choose(self.a.dtype(), a_bytes);
        let mut searches = self.searches(&probes, a_bytes, effort);
        searches.iter_mut().try_for_each(|(search, _)| search.try_single_causes())?;
        if self.hear(&mut searches)? {
            return Ok(());
        }
        searches.retain(|&(_, is_plausible)| is_plausible);
        let landmarks = probes::landmarks(self.a.dtype(), a_bytes, 0..self.a.count());
        searches[0].0.try_two_causes(&landmarks)?;
        if self.hear(&mut searches)? {
            return Ok(());
        }
        searches[0].0.try_cut_axes()?;
        self.hear(&mut searches).map(drop)
    }

    /// One for each reading of b, the plain one first, with whether it gives values like a's.
    fn searches<'p>(&self, probes: &'p [Probe], a_bytes: &[u8], effort: usize) -> Vec<(Search<'p>, bool)>
    where
        'a: 'p,
    {
        let sample = |reading: Reading, bytes, tensor: &Tensor| {
            let count = reading.shape(tensor.shape()).iter().product();
            probes::anywhere(count).map(|nth| reading.value(bytes, nth)).collect_vec()
        };
        let typical = |values: &[f64]| {
            let sizes = values.iter().filter(|&&value| value != 0.0).map(|value| value.abs()).sorted_by(f64::total_cmp);
            sizes.as_slice().get(sizes.len() * 3 / 4).copied().unwrap_or(0.0)
        };
        let own = Reading::plain(self.b.dtype());
        let own_sample = sample(own, self.b_bytes, self.b);
        let wanted = typical(&sample(Reading::plain(self.a.dtype()), a_bytes, self.a));
        let others = Reading::others(self.a, self.b, &own_sample).into_iter().map(|reading| {
            let values = sample(reading, self.b_bytes, self.b);
            let is_new = values != own_sample || reading.dtype.size() != own.dtype.size();
            (reading, is_new && (wanted / 3.0..=wanted * 3.0).contains(&typical(&values)))
        });
        let (a, b) = ((probes, self.a.shape()), (self.b_bytes, self.b.shape()));
        let search = |(reading, is_plausible)| {
            (Search::new(a, b, reading, if is_plausible { effort } else { GLANCE }, self.task), is_plausible)
        };
        [(own, true)].into_iter().chain(others).map(search).collect()
    }

    /// Measures the most promising of the new leads, and says whether the matter is settled.
    fn hear(&mut self, searches: &mut [(Search, bool)]) -> Result<bool> {
        let mut candidates = Vec::new();
        for (search, _) in searches {
            for lead in search.take_leads() {
                candidates.extend(Candidate::from_lead(&lead, search.reading, self.a.dtype()));
            }
        }
        // The probes only estimate, so the bounds on them are loose.
        let before = self.diff.gap.as_ref().map_or(f64::INFINITY, Gap::error);
        candidates.retain(|candidate| {
            candidate.estimate < before.min(2.0 * MOST_LEFT) && !candidate.explanation.causes().is_empty()
        });
        for _ in 0..MEASURED {
            candidates.retain(|candidate| !self.verdicts.iter().any(|verdict| verdict.outranks(candidate)));
            let Some(next) = simplest_of_best(&candidates, |candidate| (candidate.estimate, &candidate.explanation))
            else {
                break;
            };
            let candidate = candidates.remove(next);
            let residual = self.measure(&candidate.explanation)?;
            if self.holds(&candidate, &residual)? {
                let diagnosis = Diagnosis { explanation: candidate.explanation, residual };
                self.verdicts.push(Verdict { diagnosis, estimate: candidate.estimate });
            }
        }
        // On evenly rising values a negative factor imitates a flip, which a later round would find.
        Ok(self.best().is_some_and(|Verdict { diagnosis: Diagnosis { explanation, residual }, .. }| {
            residual.error() < NEGLIGIBLE && (explanation.scale.is_none() || explanation.moves.is_empty())
        }))
    }

    fn best(&self) -> Option<&Verdict> {
        let found = simplest_of_best(&self.verdicts, |verdict| {
            (verdict.diagnosis.residual.error(), &verdict.diagnosis.explanation)
        });
        found.map(|place| &self.verdicts[place])
    }

    fn context(&self) -> Context {
        Context { task: self.task.clone(), ..Context::default() }
    }

    fn measure(&self, explanation: &Explanation) -> Result<Gap> {
        let context = &mut self.context();
        let read = explanation.reading.apply(self.b, self.b_bytes, self.task)?;
        let mut fixed = rearranged(context, read, &explanation.moves)?;
        if let Some(scale) = &explanation.scale {
            fixed = scale.apply(context, &fixed)?;
        }
        let mut matched = flat_start(self.a, fixed.shape())?;
        if let Some(rounding) = explanation.rounding {
            matched = rounding.apply(context, &matched)?;
        }
        Gap::measure(&matched, &fixed, self.diff.tolerance, self.task)
    }

    fn holds(&mut self, candidate: &Candidate, residual: &Gap) -> Result<bool> {
        let summary = match self.summary {
            Some(summary) => summary,
            None => *self.summary.insert(summary(self.a, self.task)?),
        };
        let (explanation, error, chance) = (&candidate.explanation, residual.error(), chance(&summary));
        let cut = if explanation.causes() == [Cause::Precision] { FURTHER_CUT } else { CUT };
        let helps = match self.error_before(explanation, residual.count)? {
            Some(before) => error < before && error * cut <= before && error < MOST_LEFT,
            None => residual.mismatches == 0 || is_close(error, &summary),
        };
        // Any tensor is close to the mean of a, if that dwarfs its variation.
        let is_only_the_mean = explanation.scale.is_some() && error > MOST_LEFT * variation(&summary) + 1e-7;
        let odds_of_luck = candidate.tried as f64 * (error / chance.max(1e-6)).powf(candidate.witnesses);
        let is_beyond_luck =
            odds_of_luck < 0.01 || (explanation.scale.is_none() && (error == 0.0 || candidate.tried == 1));
        Ok(helps
            && !is_only_the_mean
            && is_beyond_luck
            && self.is_credible(explanation, variation(&summary))?
            && !self.hides_damage(explanation, residual)?)
    }

    /// Whether the fix disposes of wrong values instead of explaining them: by a conversion that loses
    /// them, by moving them onto a mask's infinities, or by dropping them as padding where a repeats.
    fn hides_damage(&self, explanation: &Explanation, residual: &Gap) -> Result<bool> {
        if !explanation.reading.keeps_all(self.b_bytes, self.task)? {
            return Ok(true);
        }
        let Some(before) = &self.diff.gap else { return Ok(false) };
        if residual.not_finite > before.not_finite {
            return Ok(true);
        }
        if before.mismatches >= explanation.moves.iter().map(Move::padding).sum() {
            return Ok(false);
        }
        let moved = rearranged(&mut self.context(), self.a.clone(), &explanation.moves)?;
        Ok(Gap::measure(&flat_start(self.a, moved.shape())?, &moved, self.diff.tolerance, self.task)?.mismatches == 0)
    }

    /// A rounding that wipes a out would explain any blank b, and a pair of causes any two numbers.
    fn is_credible(&self, explanation: &Explanation, variation: f64) -> Result<bool> {
        let Some(rounding @ Rounding::To(narrow)) = explanation.rounding else { return Ok(true) };
        let is_alone = explanation.causes().len() == 1;
        if narrow == self.b.dtype() || (narrow.size() > 1 && is_alone) {
            return Ok(true);
        }
        let rounded = rounding.apply(&mut self.context(), self.a)?;
        Ok(self.a.count() > 2
            && Gap::measure(self.a, &rounded, self.diff.tolerance, self.task)?.rel_l2 <= variation / 2.0)
    }

    /// The error without the fix, on the elements that it keeps; `None` if there is no comparing.
    fn error_before(&self, explanation: &Explanation, kept: usize) -> Result<Option<f64>> {
        let unpads = explanation.moves.iter().any(|step| matches!(step.motion, Motion::Unpad { .. }));
        if unpads && kept < self.a.count() && kept <= self.b.count() {
            let (a, b) = (flat_start(self.a, &[kept])?, flat_start(self.b, &[kept])?);
            return Ok(Some(Gap::measure(&a, &b, self.diff.tolerance, self.task)?.error()));
        }
        Ok(self.diff.gap.as_ref().map(Gap::error))
    }
}

impl Verdict {
    /// Whether the candidate would lose even if it held, as far as the probes can be trusted to tell.
    fn outranks(&self, candidate: &Candidate) -> bool {
        let Diagnosis { explanation, residual } = &self.diagnosis;
        let probes_were_right = residual.error() <= 4.0 * self.estimate + 1e-7;
        let is_no_simpler = explanation.complexity() <= candidate.explanation.complexity();
        let reach = if is_no_simpler { 1.0 / FURTHER_CUT } else { 2.0 * FURTHER_CUT };
        probes_were_right && (candidate.estimate > reach * self.estimate || (is_no_simpler && self.estimate == 0.0))
    }
}

/// The place of the simplest explanation among those whose error no other cuts markedly.
fn simplest_of_best<T>(items: &[T], parts: impl Fn(&T) -> (f64, &Explanation)) -> Option<usize> {
    let least = items.iter().map(|item| parts(item).0).min_by(f64::total_cmp)?;
    let good = items.iter().map(parts).enumerate().filter(|(_, (error, _))| *error <= FURTHER_CUT * least + 1e-14);
    good.min_by_key(|(_, (error, explanation))| (explanation.complexity(), error.to_bits())).map(|(place, _)| place)
}
