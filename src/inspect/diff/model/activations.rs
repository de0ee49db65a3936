//! Judging activations. Rounding errors pile up gradually, while a bug makes the error jump. So each
//! error is held against the largest before it, or against the dtype's rounding if that is larger.

use itertools::Itertools;

use super::compare::rounding;
use super::names::{last_part, layer};
use super::{Fault, Item, Model, Order, Pair, Standing};
use crate::backend::TaskHandle;
use crate::dtype::DType;
use crate::error::Result;
use crate::inspect::diff::probes;
use crate::inspect::diff::reading::survives;
use crate::inspect::diff::values::{Bytes, Values};
use crate::tensor::Tensor;
use crate::text::counting_order;

/// How many times the error must grow to be a jump. In sound ports it grows up to about fourfold.
const JUMP: f64 = 10.0;

/// Unrelated tensors have an error of about 1, so a jump to a large error has less room.
const LARGE: f64 = 0.15;
const JUMP_TO_LARGE: f64 = 4.0;

/// No rounding explains this error.
const UNRELATED: f64 = 0.5;

/// A further jump must be greater, since layers amplify the error of a bug unevenly.
const FURTHER_JUMP: f64 = 50.0;

/// How many times the dtype's rounding the error may reach without a jump.
const MOST_DRIFT: f64 = 2000.0;

/// How the names of weights end.
const PARAMETERS: [&str; 10] =
    ["weight", "bias", "kernel", "gamma", "beta", "scale", "embedding", "_mean", "_var", "exp_avg"];

/// What comes before the layers, where no order is stored.
const BEGINNINGS: [&str; 5] = ["emb", "wte", "wpe", "input", "stem"];

/// Whether the models hold activations: what is not named or stored like weights is taken for them.
pub fn are_in(models: [&Model; 2]) -> bool {
    let has_weights = |model: &&Model| {
        let tensors = model.entries.iter().filter(|(_, item)| item.tensor().is_some()).collect_vec();
        let is_weight = |(name, item): &&(&String, &Item)| {
            let ending = last_part(name).trim_end_matches(":0");
            matches!(item, Item::Tensor(_, Some(_)))
                || ending == "w"
                || PARAMETERS.iter().any(|word| ending.ends_with(word))
        };
        3 * tensors.iter().filter(is_weight).count() > tensors.len()
    };
    models.iter().any(|model| model.order == Order::Recorded) || !models.iter().any(has_weights)
}

/// Sets every standing, and returns the places of the culprits in order of execution.
pub fn judge(pairs: &mut [Pair], order: Order, task: &TaskHandle) -> Result<Vec<usize>> {
    let error = |pair: &Pair| pair.error.unwrap_or(f64::INFINITY);
    let mut culprits = Vec::new();
    for (nth, pair) in pairs.iter_mut().enumerate() {
        pair.standing = pair.innocent();
        match pair.diff() {
            Some(diff) if !diff.is_equal() => {
                pair.allowed = pair.allowed.max(hidden_rounding(&diff.a, task)?).max(hidden_rounding(&diff.b, task)?);
            }
            None if pair.is_equal() == Some(false) => culprits.push(nth),
            _ => {}
        }
    }
    let others = std::mem::take(&mut culprits);
    let steps = in_order_of_execution(pairs, order);
    let (mut floor, mut largest, mut sound) = (0.0f64, 0.0f64, f64::INFINITY);
    // Jumps that stay within the tolerance, and the steepest rise, each with the error before it.
    let (mut tolerated, mut steepest) = (Vec::<(usize, f64)>::new(), None::<(f64, usize, f64)>);
    for step in &steps {
        for &nth in step {
            let (own, is_equal) = (error(&pairs[nth]), pairs[nth].is_equal() == Some(true));
            floor = floor.max(pairs[nth].allowed);
            let before = largest.max(floor);
            let least = if !culprits.is_empty() {
                FURTHER_JUMP
            } else if own > LARGE {
                JUMP_TO_LARGE
            } else {
                JUMP
            };
            if own > least * before && is_equal {
                // A tensor that is nearly zero is equal at any relative error, and must not set the bar.
                tolerated.push((nth, largest));
                continue;
            }
            if own > least * before {
                let is_source = |&(other, _): &(usize, f64)| (own / JUMP..=own * JUMP).contains(&error(&pairs[other]));
                let (source, from) = tolerated.drain(..).find(is_source).unwrap_or((nth, largest));
                // Within a layer of unknown order, an error is largest where it arises.
                let source = if step.len() > 1 { step[step.len() - 1] } else { source };
                if !culprits.contains(&source) {
                    pairs[source].fault.get_or_insert(Fault::Jump(from));
                    culprits.push(source);
                }
                sound = sound.min(JUMP_TO_LARGE * before);
            } else if !is_equal && steepest.is_none_or(|(rise, ..)| own / before > rise) {
                steepest = Some((own / before, nth, largest));
            }
            if own > sound && !is_equal {
                pairs[nth].standing = Standing::Downstream;
            }
            largest = largest.max(own);
        }
    }
    let most = UNRELATED.min(MOST_DRIFT * floor);
    let drifted =
        pairs.iter().positions(|pair| pair.is_equal() == Some(false) && pair.error > Some(most)).collect_vec();
    if let Some((_, nth, from)) = steepest.filter(|_| culprits.is_empty() && !drifted.is_empty()) {
        drifted.into_iter().for_each(|nth| pairs[nth].standing = Standing::Changed);
        pairs[nth].fault = Some(Fault::Drift(from));
        culprits.push(nth);
    }
    culprits.extend(independent_faults(pairs, &steps.concat(), &culprits).into_iter().chain(others));
    culprits.iter().for_each(|&nth| pairs[nth].standing = Standing::Culprit);
    Ok(culprits)
}

/// Where most of what follows the first culprit is within rounding, and the end too, errors do not flow on. The
/// entries are then no chain, and each one that differs is a culprit.
fn independent_faults(pairs: &[Pair], sequence: &[usize], culprits: &[usize]) -> Vec<usize> {
    let later = sequence.iter().copied().skip_while(|nth| !culprits.contains(nth)).skip(1).collect_vec();
    let is_faulty = |nth: &usize| pairs[*nth].standing == Standing::Downstream;
    let is_noisy = |nth: &usize| {
        pairs[*nth].is_equal() == Some(false) && pairs[*nth].error.is_none_or(|error| error > pairs[*nth].allowed)
    };
    let flows_on =
        later.last().is_some_and(is_noisy) || 2 * later.iter().copied().filter(is_noisy).count() > later.len();
    later.into_iter().filter(|nth| !flows_on && is_faulty(nth) && !culprits.contains(nth)).collect()
}

/// The pairs of tensors in steps that ran one after another. Where no order is stored, a step is a whole
/// layer, from its least error to its largest.
fn in_order_of_execution(pairs: &[Pair], order: Order) -> Vec<Vec<usize>> {
    let tensors = pairs.iter().positions(|pair| pair.diff().is_some());
    if order != Order::Sorted {
        return tensors.map(|nth| vec![nth]).collect();
    }
    let name = |nth: usize| pairs[nth].a.name.as_str();
    let has_layers = tensors.clone().any(|nth| layer(name(nth)).is_some());
    let place = |nth: usize| match layer(name(nth)) {
        Some(layer) => (1 + 2 * usize::from(layer.contains("decoder")), counting_order(layer)),
        None if !has_layers => (0, counting_order(name(nth))),
        None => {
            let stage = if BEGINNINGS.iter().any(|word| name(nth).contains(word)) { 0 } else { 4 };
            (if name(nth).contains("encoder") { stage / 2 } else { stage }, Vec::new())
        }
    };
    // A module ends after what is in it, so of equal errors the deeper name counts as the larger.
    let size = |&nth: &usize| (pairs[nth].error.unwrap_or(f64::INFINITY).to_bits(), name(nth).len());
    let steps = tensors.map(|nth| (place(nth), nth)).into_group_map().into_iter().sorted();
    steps.map(|(_, step)| step.into_iter().sorted_by_key(size).collect()).collect()
}

/// The rounding of the narrowest float that holds a sample of the values. A run in `bfloat16` is often
/// saved as `float32`.
fn hidden_rounding(tensor: &Tensor, task: &TaskHandle) -> Result<f64> {
    Bytes::with(tensor, task, |bytes| {
        let values = probes::anywhere(tensor.count()).map(|nth| Values::of(bytes).get(nth));
        let sample = values.filter(|value| value.fract() != 0.0).unique_by(|value| value.to_bits()).collect_vec();
        let holds = |&dtype: &DType| sample.len() > 8 && sample.iter().all(|&value| survives(value, dtype));
        Ok([DType::BF16, DType::F16, DType::F32].into_iter().find(holds).map_or(0.0, rounding))
    })
}
