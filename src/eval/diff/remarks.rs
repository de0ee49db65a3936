//! What is said of one pair, one lone entry or one convention. All of it is safe to print.

use itertools::Itertools;

use super::report::{CODE, FAINT, closeness, figure, not_finite, share, shortened};
use super::{Models, Worded};
use crate::inspect::diff::model::{Fault, Item, Lone, Outcome, Pair, Standing, family};
use crate::inspect::diff::{Cause, Diff, Explanation, Rounding};
use crate::text::{self, escape_controls};

/// The most characters of a value that is shown.
const BRIEF: usize = 72;

impl Models {
    /// Why a culprit is one, in a clause.
    pub fn fault(&self, pair: &Pair) -> String {
        let Some(diff) = pair.diff() else { return self.remark(pair) };
        let error = figure(pair.error.unwrap_or(f64::NAN));
        let treatment =
            |diff: &Diff| diff.diagnosis.as_ref().map(|found| self.worded(pair, diff).treatment(&found.explanation));
        let odd = diff.gap.as_ref().and_then(not_finite);
        let clause = match (&pair.fault, &pair.found_at) {
            (_, Some(other)) => format!("its values are at {other} instead"),
            (Some(Fault::Unlike(usual)), _) => match (treatment(diff), usual.as_deref().and_then(treatment)) {
                (Some(own), Some(usual)) => format!("it is {own}, while its siblings are {usual} in another way"),
                (Some(own), None) => format!("it is {own}, unlike its siblings"),
                (None, usual) => format!("it is not {}, as its siblings are", usual.unwrap_or_default()),
            },
            _ if diff.diagnosis.is_some() && !pair.follows_convention && pair.fault.is_none() => {
                self.worded(pair, diff).verdict()
            }
            _ if let Some(odd) = odd => odd,
            _ if pair.error.is_none() => self.worded(pair, diff).verdict(),
            _ if pair.error == Some(f64::INFINITY) => "NaN or infinity is out of place".to_owned(),
            (Some(Fault::Jump(before)), _) => format!("the error jumps from {} to {error}", figure(*before)),
            (Some(Fault::Drift(before)), _) => {
                format!("the error creeps up, most here: from {} to {error}", figure(*before))
            }
            (Some(Fault::Outlier(usual)), _) => format!("its error is {error}, and that of others {}", figure(*usual)),
            (None, _) => match pair.quantisation {
                Some(scheme) => {
                    format!("its error is {error}, where {} leaves about {}", scheme.name, figure(scheme.error))
                }
                None => format!("its error is {error}"),
            },
        };
        escape_controls(&clause).into_owned()
    }

    /// What became of a pair, in a line.
    pub fn remark(&self, pair: &Pair) -> String {
        let diff = match &pair.outcome {
            Outcome::Tensors(diff) => diff,
            Outcome::Others(items, is_equal) => {
                return match (items.each_ref().map(brief), is_equal) {
                    ([a, b], Some(false)) if a == b => format!("{a}, whose bytes differ"),
                    ([a, b], _) if a == b => a,
                    ([a, b], _) => format!("{a} in a, {b} in b"),
                };
            }
        };
        let (worded, Diff { gap, diagnosis, .. }) = (self.worded(pair, diff), &**diff);
        let remark = match (gap, diagnosis) {
            (_, Some(found)) => {
                let (fix, matches) = (shortened(&worded.fix(&found.explanation)), worded.matches(&found.explanation));
                let overflows =
                    (found.overflows > 0).then(|| format!(", and {} overflow", text::grouped(found.overflows)));
                let fit = if pair.follows_convention && !found.residual.is_exact() {
                    format!("to rel_l2 {}", figure(found.residual.rel_l2))
                } else {
                    closeness(&found.residual)
                };
                format!("{CODE}{fix}{CODE:#} matches {CODE}{matches}{CODE:#} {fit}{}", overflows.unwrap_or_default())
            }
            (Some(gap), _) if gap.mismatches == 0 => format!("equal {}", closeness(gap)),
            (Some(gap), _) if pair.standing == Standing::Noise => format!("rel_l2 {}", figure(gap.rel_l2)),
            (Some(gap), _) => {
                let size = not_finite(gap).unwrap_or_else(|| format!("rel_l2 {}", figure(gap.rel_l2)));
                format!("{size}: {}, {}", share(gap), escape_controls(gap.region.as_deref().unwrap_or_default()))
            }
            (None, _) => worded.verdict(),
        };
        match pair.quantisation.filter(|_| matches!(pair.standing, Standing::Noise | Standing::Convention)) {
            Some(scheme) => format!("{remark}, normal for {}", scheme.name),
            None => remark,
        }
    }

    /// A line for each convention, with how many entries follow it.
    pub fn conventions(&self) -> Vec<(String, usize)> {
        let paired = self.diff.conventions.iter().map(|convention| {
            let names = [&convention.from].into_iter().chain(&convention.to).join(" → ");
            let example = convention.example.map(|nth| &self.diff.pairs[nth]);
            let treatment = example.and_then(|pair| {
                let diff = pair.diff()?;
                Some(self.worded(pair, diff).treatment(&diff.diagnosis.as_ref()?.explanation))
            });
            (escape_controls(&[names].into_iter().chain(treatment).join(", ")).into_owned(), convention.pairs)
        });
        let left_out = self.diff.lone.iter().zip(["b", "a"]).flat_map(|(entries, other)| {
            let harmless = entries.iter().filter(|entry| entry.standing == Standing::Convention);
            let reason = |entry: &Lone| match &entry.copy_of {
                Some(name) => format!("it equals {}", family(name)),
                None if entry.item.tensor().is_some() => "it is a buffer or a constant, and no weight".to_owned(),
                None => "it is no tensor".to_owned(),
            };
            folded(harmless, |entry| &entry.name, |entry| reason(entry)).into_iter().map(
                move |(name, reason, members)| {
                    (escape_controls(&format!("{name} is left out of {other}: {reason}")).into_owned(), members.len())
                },
            )
        });
        paired.chain(left_out).collect()
    }
}

impl Worded<'_> {
    /// As in "b is …".
    fn treatment(self, explanation: &Explanation) -> String {
        // Being rounded to its own dtype is no treatment.
        let is_implied =
            explanation.rounding == Some(Rounding::To(self.diff.b.dtype())) && explanation.causes().len() > 1;
        let causes = explanation.causes().into_iter().filter(|&cause| !(is_implied && cause == Cause::Precision));
        let mut words = causes.map(|cause| match self.scaling(explanation) {
            Some(formula) if cause == Cause::Scale => format!("stored as {formula}"),
            _ => cause.participle().to_owned(),
        });
        words.join(" and ")
    }
}

/// Gathers the siblings of which the same is said. Several go by the name of their family.
pub fn folded<T: Copy, Same: Eq + std::hash::Hash>(
    items: impl Iterator<Item = T>,
    name: impl Fn(&T) -> &String,
    said: impl Fn(&T) -> Same,
) -> Vec<(String, Same, Vec<T>)> {
    let mut groups = indexmap::IndexMap::<_, Vec<T>>::new();
    items.for_each(|item| groups.entry((family(name(&item)), said(&item))).or_default().push(item));
    let named = |((family, said), members): (_, Vec<T>)| {
        (if members.len() > 1 { family } else { name(&members[0]).clone() }, said, members)
    };
    groups.into_iter().map(named).collect()
}

pub fn brief(item: &Item) -> String {
    match item {
        Item::Tensor(tensor, None) => tensor.summary(),
        Item::Tensor(tensor, Some(scheme)) => format!("{} {}", scheme.name, text::list(tensor.shape())),
        Item::Plain(text) | Item::Undecoded { reason: text, .. } => {
            escape_controls(&text::one_line(text, BRIEF)).into_owned()
        }
    }
}

/// `a`, or `a → b`.
pub fn names(pair: &Pair) -> String {
    let [a, b] = [&pair.a, &pair.b].map(|part| escape_controls(&part.to_string()).into_owned());
    if pair.is_renamed() { format!("{a} {FAINT}→ {b}{FAINT:#}") } else { a }
}
