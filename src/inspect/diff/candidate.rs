//! A lead completed by a scale and a rounding, and the evidence that the probes give for it.

use itertools::{Itertools, iproduct};

use super::probes::{self, Fit};
use super::search::{Lead, MOST_UNEXPLAINED, Search};
use super::values::same;
use super::{Explanation, Move, Rounding, Scale, moves};

/// The most channels that get a scale each, the fewest elements in one, and how many of those are sampled.
const MOST_CHANNELS: usize = 1 << 12;
const SMALLEST_CHANNEL: usize = 6;
const CHANNEL_SAMPLES: usize = 1 << 12;

/// No two values agree by chance more rarely than this.
const RAREST: f64 = 1e-7;

pub struct Candidate {
    pub explanation: Explanation,
    /// The error on the probes.
    pub estimate: f64,
    /// The logarithm of how many guesses could have been made to find it.
    freedom: f64,
    /// For each probe that agrees, how often its value comes up among the others.
    agreements: Vec<f64>,
}

impl Candidate {
    /// The lead as it is, and with each scale and rounding that at least halves its error.
    pub fn from_lead(lead: &Lead, search: &Search) -> Vec<Self> {
        let (a, reading, shape) = (search.a.reading.dtype, search.b.reading, search.a.shape());
        let mut found: Vec<Self> = Vec::new();
        let mut consider = |rounding: Option<Rounding>, scale: Option<Scale>| {
            let pairs = lead.pairs.iter().map(|&(probe, b)| {
                let a = rounding.map_or(probe.value, |rounding| rounding.value(probe.value));
                (a, scale.as_ref().map_or(b, |scale| scale.value(&shape, probe.nth, b)))
            });
            let pairs = pairs.collect_vec();
            let estimate = Fit::of(pairs.iter().copied()).error();
            let explanation = Explanation { reading, moves: lead.moves.clone(), scale, rounding };
            let is_simpler = |other: &&Self| other.explanation.complexity().0 < explanation.complexity().0;
            if found.iter().filter(is_simpler).all(|other| 2.0 * estimate < other.estimate) {
                let freedom = (lead.tried as f64).ln() + lead.moves.iter().map(Move::freedom).sum::<f64>();
                found.push(Self { explanation, estimate, freedom, agreements: agreements(&pairs) });
            }
            estimate
        };
        // A line goes through any two values, so it would make every reading of their bits fit.
        let may_scale = reading.is_plain() || is_varied(lead.pairs.iter().map(|(probe, _)| probe.value));
        let roundings = [None].into_iter().chain(Rounding::of(a).into_iter().map(Some));
        let mut least = f64::INFINITY;
        for (is_scaled, rounding) in iproduct!([false, true], roundings.collect_vec()) {
            let round = |value| rounding.map_or(value, |rounding| rounding.value(value));
            let pairs = || lead.pairs.iter().map(|&(probe, b)| (round(probe.value), b));
            if !is_scaled {
                least = least.min(consider(rounding, None));
            } else if may_scale
                && Fit::of(pairs()).is_worth_scaling(least)
                && let Some(scale) = Scale::fit(&[pairs().collect()], None, a, reading.dtype)
            {
                least = least.min(consider(rounding, Some(scale)));
            }
        }
        if least > 1e-5 && reading.is_plain() && lead.moves.last().is_none_or(|last| last.to == shape) {
            for scale in (0..shape.len()).filter_map(|axis| by_channel(lead, search, axis)) {
                consider(None, Some(scale));
            }
        }
        found
    }

    /// The logarithm of the odds that some guess would agree so well by chance, on a tensor of `count`
    /// elements. `closeness` is the error as a share of that between unrelated tensors.
    pub fn luck(&self, closeness: f64, count: usize) -> f64 {
        let fitted = self.explanation.scale.as_ref().map_or(0, Scale::constants) as f64 / count as f64;
        let odds = self.agreements.iter().map(|frequency| frequency.max(closeness).clamp(RAREST, 1.0).ln());
        self.freedom + odds.sum::<f64>() * (1.0 - fitted).max(0.0)
    }
}

fn is_varied(values: impl Iterator<Item = f64>) -> bool {
    values.filter(|value| value.is_finite()).unique_by(|value| (value + 0.0).to_bits()).take(3).count() == 3
}

/// A scale for each index of an axis, if a line fits a few of them much better than one fits those together.
fn by_channel(lead: &Lead, search: &Search, axis: usize) -> Option<Scale> {
    let shape = search.a.shape();
    let (size, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let each = shape.iter().product::<usize>() / size;
    if !(2..=MOST_CHANNELS).contains(&size) || each < SMALLEST_CHANNEL {
        return None;
    }
    let places = probes::anywhere(each).take((CHANNEL_SAMPLES / size).max(32)).collect_vec();
    let sample = |channel: usize| {
        let places = places.iter().map(|nth| (nth / stride * size + channel) * stride + nth % stride);
        places.map(|nth| (search.a.get(nth), search.b.get(moves::source(&lead.moves, nth)))).collect_vec()
    };
    let few = probes::anywhere(size).take(8).map(sample).collect_vec();
    let fits = few.iter().filter(|pairs| is_varied(pairs.iter().map(|&(a, _)| a)));
    let fits = fits.map(|pairs| Fit::of(pairs.iter().copied())).collect_vec();
    let (apart, together) = (fits.iter().map(Fit::leftover).sum::<f64>(), Fit::of(few.iter().flatten().copied()));
    let is_promising = 2 * fits.len() > few.len()
        && fits.iter().all(|fit| fit.unexplained() < MOST_UNEXPLAINED)
        && 4.0 * apart < together.leftover();
    let channels = is_promising.then(|| (0..size).map(sample).collect_vec())?;
    Scale::fit(&channels, Some(axis), search.a.reading.dtype, search.b.reading.dtype)
        .filter(|scale| scale.axis.is_some())
}

/// A mask's `-1e9` or one outlier dominates every norm, so a fix that lines up only those would seem to
/// fit. Therefore each distinct value has one vote, and no probe agrees unless most of those do.
fn agreements(pairs: &[(f64, f64)]) -> Vec<f64> {
    let sorted = pairs.iter().copied().sorted_by(|one, other| one.0.total_cmp(&other.0)).collect_vec();
    let groups = sorted.chunk_by(|one, other| same(one.0, other.0)).collect_vec();
    let finite = groups.iter().map(|group| group[0].0).filter(|value| value.is_finite()).collect_vec();
    let quantile = |share: f64| finite.get((share * finite.len() as f64) as usize).copied().unwrap_or(0.0);
    let (middle, spread) = (quantile(0.5), quantile(0.7) - quantile(0.3));
    let agrees = |&&(a, b): &&(f64, f64)| same(a, b) || (a - b).abs() < 0.3 * spread.max(0.5 * (a - middle).abs());
    let votes = groups.iter().filter(|group| 2 * group.iter().filter(agrees).count() > group.len()).count();
    let frequency = |group: &[(f64, f64)]| (group.len() - 1) as f64 / (pairs.len() - 1).max(1) as f64;
    let agreeing = groups.iter().flat_map(|group| group.iter().filter(agrees).map(|_| frequency(group)));
    if 2 * votes > groups.len() { agreeing.collect() } else { Vec::new() }
}
