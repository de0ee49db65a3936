//! A whole explanation of b, and the evidence that the probes give for it.

use itertools::Itertools;

use super::probes::Fit;
use super::search::Lead;
use super::{Move, Reading, Rounding, Scale};
use crate::dtype::DType;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Permute,
    Reshape,
    Reinterpret,
    Flip,
    Shift,
    Interleave,
    Pitch,
    DType,
    Precision,
    Scale,
}

impl Cause {
    /// What one cause adds to how far-fetched an explanation is.
    pub(super) const WEIGHT: usize = 2;

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// The name, and the place among causes that fit equally well: the most specific is first.
    fn facts(self) -> (&'static str, usize) {
        match self {
            Self::Reshape => ("reshape", 0),
            Self::Permute => ("permute", 1),
            Self::Flip => ("flip", 2),
            Self::Shift => ("shift", 3),
            Self::Interleave => ("interleave", 4),
            Self::Reinterpret => ("reinterpret", 5),
            Self::Pitch => ("pitch", 6),
            Self::Precision => ("precision", 7),
            Self::DType => ("dtype", 8),
            Self::Scale => ("scale", 9),
        }
    }
}

/// b, after the reading, the moves and the scale, equals the start of a after the rounding.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub reading: Reading,
    pub moves: Vec<Move>,
    pub scale: Option<Scale>,
    pub rounding: Option<Rounding>,
}

impl Explanation {
    pub fn causes(&self) -> Vec<Cause> {
        self.moves.iter().flat_map(|step| step.causes).copied().chain(self.value_causes()).sorted().dedup().collect()
    }

    fn value_causes(&self) -> impl Iterator<Item = Cause> {
        let dtype = (!self.reading.is_plain()).then_some(Cause::DType);
        [dtype, self.rounding.map(|_| Cause::Precision), self.scale.as_ref().map(|_| Cause::Scale)]
            .into_iter()
            .flatten()
    }

    /// Of explanations that fit equally well, the least by this order is given.
    pub(super) fn complexity(&self) -> (usize, usize) {
        let weight =
            self.moves.iter().map(|step| step.weight).sum::<usize>() + self.value_causes().count() * Cause::WEIGHT;
        (weight, self.causes().iter().map(|cause| cause.facts().1).sum())
    }
}

pub struct Candidate {
    pub explanation: Explanation,
    /// The error on the probes.
    pub estimate: f64,
    /// How many guesses it took to find.
    pub tried: usize,
    /// How many probes speak for it, beyond the constants that were fitted to them.
    pub witnesses: f64,
}

impl Candidate {
    /// The lead as it is, and with each scale and rounding that at least halves its error.
    pub fn from_lead(lead: &Lead, reading: Reading, a: DType) -> Vec<Self> {
        let mut found: Vec<Self> = Vec::new();
        // A line goes through any two values, so it would make every reading of their bits fit.
        let values = lead.pairs.iter().map(|(a, _)| a).filter(|a| a.is_finite()).unique_by(|&&a| (a + 0.0).to_bits());
        let may_scale = reading.is_plain() || values.take(3).count() == 3;
        let roundings = [None].into_iter().chain(Rounding::of(a).into_iter().map(Some));
        for (is_scaled, rounding) in [false, true].into_iter().cartesian_product(roundings) {
            let round = |value| rounding.map_or(value, |rounding| rounding.value(value));
            let mut pairs = lead.pairs.iter().map(|&(a, b)| (round(a), b)).collect_vec();
            let scale = match is_scaled {
                true if !may_scale || Fit::of(pairs.iter().copied()).unexplained() > 0.35 => continue,
                true => Scale::fit(&pairs, a, reading.dtype),
                false => None,
            };
            if let Some(scale) = &scale {
                pairs.iter_mut().for_each(|(_, b)| *b = scale.value(*b));
            }
            let estimate = Fit::of(pairs.iter().copied()).error();
            let explanation = Explanation { reading, moves: lead.moves.clone(), scale, rounding };
            let is_simpler = |other: &&Self| other.explanation.complexity().0 < explanation.complexity().0;
            if is_scaled == explanation.scale.is_some()
                && found.iter().filter(is_simpler).all(|other| 2.0 * estimate < other.estimate)
            {
                found.push(Self {
                    witnesses: witnesses(&pairs, &explanation),
                    explanation,
                    estimate,
                    tried: lead.tried,
                });
            }
        }
        found
    }
}

/// A roll can line up the one outlier that dominates two unrelated tensors, and a scale can then
/// match it. So once there is such freedom, a probe counts only if it stands apart from the usual
/// value and b comes close to it; and an explanation that most such probes contradict has none.
fn witnesses(pairs: &[(f64, f64)], explanation: &Explanation) -> f64 {
    let constants = explanation.scale.as_ref().map_or(0, |scale| scale.steps.len()) as f64;
    let is_plain = |step: &Move| step.weight == Cause::WEIGHT && !matches!(step.causes, [Cause::Shift | Cause::Pitch]);
    if explanation.moves.is_empty() || (constants == 0.0 && explanation.moves.iter().all(is_plain)) {
        return pairs.len() as f64 - constants;
    }
    let usual = pairs.iter().map(|&(a, _)| a).sorted_by(f64::total_cmp).nth(pairs.len() / 2).unwrap_or(0.0);
    let apart = pairs.iter().filter(|(a, _)| a.total_cmp(&usual).is_ne()).collect_vec();
    let close = apart.iter().filter(|(a, b)| a.total_cmp(b).is_eq() || (a - b).abs() < 0.3 * (a - usual).abs()).count();
    if 2 * close > apart.len() { close as f64 - constants } else { 0.0 }
}
