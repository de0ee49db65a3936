//! Judging weights. Each must be a's up to its dtype or quantisation, in the way that its siblings are.

use std::collections::HashMap;

use itertools::Itertools;

use super::names::family;
use super::{Fault, Pair, Standing};

/// Siblings under one quantisation have errors within this factor of their median.
const SIBLING_SPREAD: f64 = 1.6;

/// Where most weights have changed, as in fine-tuning, a culprit has changed this many times more.
const STANDING_OUT: f64 = 5.0;

/// Sets every standing, and returns the places of the culprits, the most telling first.
pub fn judge(pairs: &mut [Pair]) -> Vec<usize> {
    // As a multiple of the expected error, since siblings may differ in their scheme.
    let excess = |pair: &Pair| Some((family(&pair.a.name), pair.error? / pair.quantisation?.error));
    let by_family = pairs.iter().filter_map(excess).into_group_map().into_iter().filter(|(_, all)| all.len() > 2);
    let usual: HashMap<_, _> = by_family.map(|(family, all)| (family, median(all))).collect();
    for pair in pairs.iter_mut() {
        if let Some((family, own)) = excess(pair).filter(|_| pair.fault.is_none())
            && let Some(&usual) = usual.get(&family)
            && own > SIBLING_SPREAD * usual.max(1.0)
            && pair.error <= Some(pair.allowed)
        {
            pair.fault = pair.error.map(|error| Fault::Outlier(error * usual / own));
        }
        let is_noise = pair.follows_convention
            || pair.is_equal() != Some(false)
            || pair.error.is_some_and(|error| error <= pair.allowed);
        pair.standing = if is_noise && pair.fault.is_none() { pair.innocent() } else { Standing::Culprit };
    }

    let error = |pair: &Pair| pair.error.unwrap_or(f64::MAX);
    let faulty = pairs.iter().positions(|pair| pair.standing == Standing::Culprit);
    let mut culprits =
        faulty.sorted_by(|&one, &other| error(&pairs[other]).total_cmp(&error(&pairs[one]))).collect_vec();
    if 2 * culprits.len() > pairs.len() {
        let typical = median(culprits.iter().map(|&nth| error(&pairs[nth])).collect());
        let outliers = culprits.partition_point(|&nth| error(&pairs[nth]) > (STANDING_OUT * typical).max(0.5));
        if outliers > 0 {
            culprits.drain(outliers..).for_each(|nth| pairs[nth].standing = Standing::Changed);
            for &nth in &culprits {
                pairs[nth].fault.get_or_insert(Fault::Outlier(typical));
            }
        }
    }
    culprits
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
