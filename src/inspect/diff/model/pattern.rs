//! Telling a convention from a bug. A fix is a convention if a tensor's siblings need it too.

use std::collections::HashSet;

use itertools::Itertools;

use super::compare::error_of;
use super::names::family;
use super::{Fault, Outcome, Pair};
use crate::backend::TaskHandle;
use crate::error::Result;
use crate::inspect::diff::diagnosis::MOST_LEFT;
use crate::inspect::diff::{Cause, Diagnosis, Diff, Explanation};

/// How close the constants of two scales must be for them to be one.
const ALIKE: f64 = 0.02;

/// Gives each pair the error that is left once the conventions are undone.
pub fn undo_conventions(pairs: &mut [Pair], are_activations: bool, task: &TaskHandle) -> Result<()> {
    let tensors = pairs.iter().enumerate().filter_map(|(nth, pair)| Some((pair, pair.diff()?, nth)));
    // A fused tensor's parts are not siblings of each other.
    let groups = tensors
        .map(|(pair, diff, nth)| ((family(&pair.a.name), pair.a.slice.clone(), diff.a.shape()), nth))
        .into_group_map();
    let (mut conventions, mut unsettled) = (Vec::<Diff>::new(), Vec::new());
    for group in groups.into_values().sorted().collect_vec() {
        let votes = group.iter().filter_map(|&nth| Some((nth, treatment(&pairs[nth], are_activations)?))).collect_vec();
        let mut parties = Vec::<(usize, Option<&Explanation>, usize)>::new();
        for &(nth, own) in &votes {
            match parties.iter_mut().find(|(_, other, _)| are_alike(own, *other)) {
                Some((.., members)) => *members += 1,
                None => parties.push((nth, own, 1)),
            }
        }
        let largest = parties.iter().max_by_key(|(_, treatment, members)| (*members, treatment.is_none()));
        match largest.copied() {
            Some((nth, Some(_), 2..)) => {
                let Some(usual) = pairs[nth].diff().cloned() else { continue };
                group.iter().try_for_each(|&nth| hold_to(&mut pairs[nth], &usual, are_activations, task))?;
                conventions.push(usual);
            }
            Some((_, None, _)) => {
                let rearranged =
                    votes.iter().filter(|(_, treatment)| treatment.is_some()).map(|&(nth, _)| nth).collect_vec();
                rearranged.into_iter().for_each(|nth| pairs[nth].fault = Some(Fault::Unlike(None)));
            }
            _ => unsettled.extend(group),
        }
    }
    settle_loners(pairs, &unsettled, conventions, are_activations, task)
}

/// What a sound pair needs to be so, which may be nothing. `None` if it is not sound.
fn treatment(pair: &Pair, are_activations: bool) -> Option<Option<&Explanation>> {
    let diff = pair.diff()?;
    if diff.is_equal() || pair.error.is_some_and(|error| error <= most_error(pair, are_activations)) {
        return Some(None);
    }
    let found = diff.diagnosis.as_ref().filter(|found| is_sound(pair, found, are_activations))?;
    // A scale for each channel differs from layer to layer, and any scale changes what follows an activation.
    let may_be_shared = found.explanation.scale.as_ref().is_none_or(|scale| scale.axis.is_none() && !are_activations);
    (may_be_shared && !found.explanation.drops_rows(diff.a.count())).then_some(Some(&found.explanation))
}

/// An activation carries the error of all before it, which only their order can judge.
fn most_error(pair: &Pair, are_activations: bool) -> f64 {
    if are_activations { MOST_LEFT.max(pair.allowed) } else { pair.allowed }
}

fn is_sound(pair: &Pair, found: &Diagnosis, are_activations: bool) -> bool {
    found.overflows == 0
        && (found.residual.mismatches == 0 || error_of(&found.residual) <= most_error(pair, are_activations))
}

fn are_alike(one: Option<&Explanation>, other: Option<&Explanation>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => {
            (one.reading, &one.moves, one.rounding) == (other.reading, &other.moves, other.rounding)
                && scale_alike(one, other)
        }
        _ => one.is_none() && other.is_none(),
    }
}

fn scale_alike(one: &Explanation, other: &Explanation) -> bool {
    let at =
        |explanation: &Explanation, value| explanation.scale.as_ref().map_or(value, |scale| scale.value(&[], 0, value));
    let span = (at(one, 1.0) - at(one, 0.0)).abs();
    [0.0, 1.0].into_iter().all(|value| (at(one, value) - at(other, value)).abs() <= ALIKE * span)
}

/// Gives a pair the error that its siblings' fix leaves on it.
fn hold_to(pair: &mut Pair, usual: &Diff, are_activations: bool, task: &TaskHandle) -> Result<()> {
    let Some(diff) = pair.diff() else { return Ok(()) };
    let wanted = usual.diagnosis.as_ref().map(|found| &found.explanation);
    let found = match &diff.diagnosis {
        Some(own) if are_alike(Some(&own.explanation), wanted) => Some(own.clone()),
        _ => diff.measure_like(usual, task)?,
    };
    match found {
        Some(found) if is_sound(pair, &found, are_activations) => adopt(pair, found),
        _ => {
            if treatment(pair, are_activations).is_some() {
                pair.fault = Some(Fault::Unlike(Some(Box::new(usual.clone()))));
            }
            pair.error = found.map(|found| if found.overflows > 0 { f64::INFINITY } else { error_of(&found.residual) });
        }
    }
    Ok(())
}

fn adopt(pair: &mut Pair, found: Diagnosis) {
    pair.error = Some(error_of(&found.residual));
    if let Outcome::Tensors(diff) = &mut pair.outcome
        && !diff.is_equal()
    {
        (diff.diagnosis, pair.follows_convention) = (Some(found), true);
    }
}

/// Without siblings, a fix is a convention if the shapes call for it, or if the rest of the model has it too.
fn settle_loners(
    pairs: &mut [Pair],
    loners: &[usize],
    mut conventions: Vec<Diff>,
    are_activations: bool,
    task: &TaskHandle,
) -> Result<()> {
    let fix = |diff: &Diff| diff.diagnosis.as_ref().map(|found| found.explanation.clone());
    let needs =
        |nth: usize| Some((nth, pairs[nth].diff()?.a.rank(), treatment(&pairs[nth], are_activations)??.clone()));
    let needy = loners.iter().copied().filter_map(needs).collect_vec();
    let ranks = pairs.iter().filter_map(Pair::diff).counts_by(|diff| diff.a.rank());
    let tallies = needy.iter().counts_by(|(_, rank, own)| (*rank, own.causes()));
    let mut shared = conventions.iter().filter_map(fix).collect_vec();
    let is_common =
        |(_, rank, own): &&(usize, usize, Explanation)| 2 * tallies[&(*rank, own.causes())] > ranks[rank].max(2);
    let common = needy.iter().filter(is_common).map(|(.., own)| own).collect_vec();
    // Most tensors may be scaled, and yet each in its own way.
    shared.extend(
        common
            .iter()
            .filter(|own| own.scale.is_none() || common.iter().all(|other| scale_alike(own, other)))
            .map(|&own| own.clone()),
    );
    let causes: HashSet<_> = shared.iter().flat_map(Explanation::causes).collect();
    for (nth, _, own) in needy {
        let Some(diff) = pairs[nth].diff() else { continue };
        let is_usual = |cause: &Cause| match cause {
            Cause::Scale => shared.iter().any(|other| scale_alike(&own, other)),
            Cause::Permute | Cause::Reshape | Cause::Pad | Cause::Pitch | Cause::Regroup if diff.gap.is_none() => true,
            _ => causes.contains(cause),
        };
        if let Some(found) = diff.diagnosis.clone().filter(|_| own.causes().iter().all(is_usual)) {
            conventions.push(diff.clone());
            adopt(&mut pairs[nth], found);
        }
    }
    // Only another tensor's fix lines up one that is rearranged and wrong as well.
    for &nth in loners {
        let Some(diff) = pairs[nth].diff().filter(|diff| diff.gap.is_none() && diff.diagnosis.is_none()) else {
            continue;
        };
        if let Some(usual) =
            conventions.iter().find(|usual| (usual.a.shape(), usual.b.shape()) == (diff.a.shape(), diff.b.shape()))
        {
            hold_to(&mut pairs[nth], usual, are_activations, task)?;
        }
    }
    Ok(())
}
