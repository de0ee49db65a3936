//! Measuring and diagnosing pairs, once each, and at a cost that stays in proportion to the data.

use std::collections::HashMap;

use itertools::Itertools;

use super::content::{self, Pool};
use super::names::family;
use super::{Item, Model, Outcome, Pair, Part, Quantisation, Slice, Standing};
use crate::backend::{Running, TaskHandle};
use crate::dtype::DType;
use crate::error::Result;
use crate::inspect::diff::diagnosis::{Effort, MOST_LEFT};
use crate::inspect::diff::{Diagnosis, Diff, Gap, Options};
use crate::inspect::stats::summary;
use crate::tensor::Tensor;

/// How many thorough searches may find nothing: among siblings, and in all. Activations get fewer, since
/// after one that is broken the rest have no cause either.
const FAILURES_IN_A_FAMILY: usize = 3;
const FAILURES_IN_WEIGHTS: usize = 12;
const FAILURES_IN_ACTIVATIONS: usize = 3;

/// How many culprits get a thorough search in any case.
const EXAMINED: usize = 4;

/// A smaller error is more likely noise than a rearrangement.
const WORTH_A_SEARCH: f64 = 0.05;

/// Real weights have outliers, and GPTQ moves weights on purpose, so a quantisation may leave this many
/// times its expected error.
const QUANTISATION_SLACK: f64 = 2.0;

/// What a few operations in `float32` leave.
const LEAST_NOISE: f64 = 1e-6;

pub struct Comparer<'a> {
    models: [&'a Model; 2],
    pub options: Options,
    pub task: &'a TaskHandle,
    running: Running<'a>,
    done: HashMap<[Part; 2], Pair>,
    /// The last diagnosis in each family, which is tried first on the next sibling.
    known: HashMap<String, Diff>,
    /// By whether the two looked unrelated, so that slight errors do not use up the searches, and by family.
    failures: [HashMap<String, usize>; 2],
    most_failures: usize,
}

impl<'a> Comparer<'a> {
    pub fn new(models: [&'a Model; 2], options: Options, are_activations: bool, task: &'a TaskHandle) -> Self {
        let most_failures = if are_activations { FAILURES_IN_ACTIVATIONS } else { FAILURES_IN_WEIGHTS };
        let bytes =
            models[0].entries.values().filter_map(Item::tensor).map(Tensor::nbytes).fold(0, usize::saturating_add);
        let running = task.begin("comparing", bytes);
        Self {
            models,
            options,
            task,
            running,
            done: HashMap::new(),
            known: HashMap::new(),
            failures: Default::default(),
            most_failures,
        }
    }

    pub fn compare(&mut self, parts: &[Part; 2]) -> Result<&Pair> {
        let pair = self.take(parts)?;
        Ok(self.done.entry(parts.clone()).or_insert(pair))
    }

    pub fn take(&mut self, parts: &[Part; 2]) -> Result<Pair> {
        self.done.remove(parts).map_or_else(|| self.pair(parts).map_err(|error| error.about(&parts[0])), Ok)
    }

    /// Whether the two are close, as they are or after a fix that keeps all of a.
    pub fn are_related(&mut self, parts: &[Part; 2]) -> Result<bool> {
        let task = self.task;
        let pair = self.compare(parts)?;
        let most = MOST_LEFT.max(pair.allowed);
        let is_related = match pair.diff() {
            Some(Diff { diagnosis: Some(found), a, .. }) => !found.explanation.drops_rows(a.count()),
            Some(Diff { gap: Some(gap), .. }) if gap.is_exact() => true,
            // Two tensors that are mostly their mean are close whatever they hold.
            Some(Diff { gap: Some(gap), a, .. }) if gap.error() < most => {
                let (error, moments) = (gap.error(), summary(a, task)?.moments);
                error < 2.0 * most * moments.std() / moments.std().hypot(moments.mean)
            }
            _ => false,
        };
        if !is_related {
            self.done.remove(parts);
        }
        Ok(is_related)
    }

    fn pair(&mut self, parts: &[Part; 2]) -> Result<Pair> {
        self.task.check()?;
        let items = [0, 1].map(|side| &self.models[side].entries[&parts[side].name]);
        let (outcome, quantisation, allowed) = match items {
            [Item::Tensor(a, a_scheme), Item::Tensor(b, b_scheme)] => {
                let schemes = [*a_scheme, *b_scheme].into_iter().flatten();
                let expected = schemes.clone().fold(0.0, |sum: f64, scheme| sum.hypot(scheme.error));
                let coarser = schemes.max_by(|one, other| one.error.total_cmp(&other.error));
                let allowed = (QUANTISATION_SLACK * expected).max(rounding(a.dtype())).max(rounding(b.dtype()));
                let mut diff =
                    Diff::measure(&cut(a, &parts[0].slice)?, &cut(b, &parts[1].slice)?, self.options, self.task)?;
                let is_explained = coarser.is_some() && diff.gap.as_ref().is_some_and(|gap| error_of(gap) <= allowed);
                if !(diff.is_equal() || is_explained || self.options.shapes_only) {
                    diff.diagnosis = self.diagnose(&diff, family(&parts[0].name), allowed)?;
                }
                self.running.advance(diff.a.nbytes());
                (
                    Outcome::Tensors(Box::new(diff)),
                    coarser.map(|scheme| Quantisation { error: expected, ..scheme }),
                    allowed,
                )
            }
            _ => (Outcome::Others(Box::new(items.map(Item::clone)), self.are_equal(items)?), None, 0.0),
        };
        let [a, b] = parts.clone();
        let mut pair = Pair {
            a,
            b,
            outcome,
            standing: Standing::Equal,
            quantisation,
            error: None,
            allowed,
            fault: None,
            found_at: None,
            rule: None,
            follows_convention: false,
        };
        pair.error = pair.diff().and_then(|diff| diff.gap.as_ref()).map(error_of);
        Ok(pair)
    }

    /// What is not decoded is compared by its bytes, if both sides store it alike.
    fn are_equal(&self, items: [&Item; 2]) -> Result<Option<bool>> {
        Ok(match items {
            [Item::Plain(a), Item::Plain(b)] => Some(a == b),
            [Item::Undecoded { stored: Some((form, a)), .. }, Item::Undecoded { stored: Some((other, b)), .. }]
                if form == other =>
            {
                let exactly = Options { rtol: None, atol: None, ..self.options };
                Some(Diff::measure(a, b, exactly, self.task)?.is_equal())
            }
            _ if items.iter().any(|item| item.unread().is_some()) => None,
            [Item::Undecoded { reason, stored: None, .. }, Item::Undecoded { reason: other, stored: None, .. }] => {
                Some(reason == other)
            }
            _ => Some(false),
        })
    }

    fn diagnose(&mut self, diff: &Diff, family: String, allowed: f64) -> Result<Option<Diagnosis>> {
        let before = diff.gap.as_ref().map_or(f64::INFINITY, Gap::error);
        if let Some(known) = self.known.get(&family)
            && let Some(found) = diff.measure_like(known, self.task)?
            && let Some(earlier) = &known.diagnosis
            && found.residual.error()
                <= allowed.max(1.5 * earlier.residual.error()).min(MOST_LEFT.max(allowed)).min(before / 2.0)
        {
            return Ok(Some(found));
        }
        let failures = &mut self.failures[usize::from(before > 0.5)];
        let is_affordable = failures.get(&family) < Some(&FAILURES_IN_A_FAMILY)
            && failures.values().sum::<usize>() < self.most_failures;
        let effort = if is_affordable && before > WORTH_A_SEARCH { Effort::Thorough } else { Effort::Quick };
        let diagnosis = diff.diagnose(effort, allowed, self.task)?;
        if diagnosis.is_some() {
            self.known.insert(family, Diff { diagnosis: diagnosis.clone(), ..diff.clone() });
        } else if effort == Effort::Thorough {
            *failures.entry(family).or_default() += 1;
        }
        Ok(diagnosis)
    }

    /// Searches the first culprits thoroughly, and looks for their values among the other culprits.
    pub fn examine_culprits(&mut self, pairs: &mut [Pair], culprits: &[usize]) -> Result<()> {
        if self.options.shapes_only {
            return Ok(());
        }
        for &nth in culprits.iter().take(EXAMINED) {
            let allowed = pairs[nth].allowed;
            if let Outcome::Tensors(diff) = &mut pairs[nth].outcome
                && diff.diagnosis.is_none()
                && diff.gap.as_ref().is_none_or(|gap| gap.mismatches > 0 && error_of(gap) > allowed)
            {
                diff.diagnosis = diff.diagnose(Effort::Thorough, allowed, self.task)?;
            }
        }
        let is_unrelated = |pair: &&Pair| {
            pair.diff().is_some_and(|diff| {
                diff.diagnosis.is_none() && diff.gap.as_ref().is_none_or(|gap| gap.error() > 2.0 * MOST_LEFT)
            })
        };
        let unrelated = culprits.iter().map(|&nth| &pairs[nth]).filter(is_unrelated).take(16 * EXAMINED).collect_vec();
        let pool: Pool = [0, 1].map(|side| {
            let entries = unrelated
                .iter()
                .filter_map(|pair| self.models[side].entries.get_key_value(&[&pair.a, &pair.b][side].name));
            entries
                .filter_map(|(name, item)| Some((name.as_str(), item.tensor()?)))
                .unique_by(|&(name, _)| name)
                .collect()
        });
        for [a, b] in content::by_lines(&pool, self)? {
            pairs
                .iter_mut()
                .filter(|pair| pair.a == a && pair.b != b)
                .for_each(|pair| pair.found_at = Some(b.name.clone()));
        }
        Ok(())
    }
}

impl Diff {
    /// Measures the diagnosis of another diff on this one, if it has the same shapes and dtypes.
    pub(super) fn measure_like(&self, other: &Self, task: &TaskHandle) -> Result<Option<Diagnosis>> {
        let is_alike = |own: &Tensor, other: &Tensor| (own.shape(), own.dtype()) == (other.shape(), other.dtype());
        let found = other.diagnosis.as_ref().filter(|found| {
            is_alike(&self.a, &other.a) && is_alike(&self.b, &other.b) && !found.explanation.drops_rows(self.a.count())
        });
        found.map(|found| self.measure_fix(found.explanation.clone(), task)).transpose()
    }
}

impl Pair {
    /// Whether b is a up to noise, with no fix or with only a change of shape.
    pub(super) fn is_sound_as_stored(&self) -> bool {
        let reshaped = self.diff().filter(|diff| diff.gap.is_none()).and_then(|diff| diff.diagnosis.as_ref());
        let error = reshaped.filter(|found| found.explanation.scale.is_none()).map(|found| error_of(&found.residual));
        self.is_equal() == Some(true) || self.error.or(error).is_some_and(|error| error <= self.allowed)
    }
}

/// `rel_l2`, or infinity if a NaN or an infinity is out of place.
pub fn error_of(gap: &Gap) -> f64 {
    if gap.not_finite > 0 { f64::INFINITY } else { gap.rel_l2 }
}

/// The most `rel_l2` that storing values as this dtype leaves.
pub fn rounding(dtype: DType) -> f64 {
    match dtype.real() {
        DType::F64 => 1e-13,
        dtype => dtype.float_format().map_or(0.0, |format| LEAST_NOISE.max(format.epsilon() / 2.0)),
    }
}

/// One of a stack loses the axis of the stack.
fn cut(tensor: &Tensor, slice: &Option<Slice>) -> Result<Tensor> {
    match slice {
        Some(Slice { axis, range }) if range.len() == 1 && tensor.rank() > 1 => tensor.select(*axis, range.start),
        Some(Slice { axis, range }) => tensor.narrow(*axis, range.start, range.len()),
        None => Ok(tensor.clone()),
    }
}
