//! The steps behind a tensor, as tensors again, and which element of a step's input became which.

use std::sync::Arc;

use itertools::Itertools;

use super::background::QUICK;
use super::subject::operand;
use crate::backend::TaskHandle;
use crate::tensor::{Step, StepKind, Tensor};

/// A longer history is shown from its end.
const MOST_STEPS: usize = 200;

/// Copies that keep their elements in row-major order.
const ORDER_KEEPING: [&str; 12] = [
    "reshape",
    "reshape_as",
    "flatten",
    "ravel",
    "contiguous",
    "ascontiguousarray",
    "asfortranarray",
    "clone",
    "copy",
    "to",
    "astype",
    "pin_memory",
];

/// The latest steps that led to `tensor`, oldest first. The cost does not grow with the history.
pub fn recent_steps(tensor: &Tensor) -> Vec<Arc<Step>> {
    let mut pending = std::collections::BTreeMap::from([(tensor.step().id, tensor.step())]);
    let mut steps = Vec::new();
    while let Some((_, step)) = pending.pop_last().filter(|_| steps.len() < MOST_STEPS) {
        pending.extend(step.sources.iter().map(|source| (source.id, source)));
        steps.push(Arc::clone(step));
    }
    steps.reverse();
    steps
}

/// An expression for a step's result: the name that it has, or its code after that of its source.
pub fn label(mut step: &Step, name_of: impl Fn(&Step) -> Option<String>) -> String {
    let mut links = String::new();
    for _ in 0..MOST_STEPS {
        if let Some(name) = name_of(step) {
            return name + &links;
        }
        match step.sources.first().filter(|_| step.title().starts_with(['.', '['])) {
            Some(source) => (links, step) = (format!("{}{links}", step.title()), source),
            None => break,
        }
    }
    if links.is_empty() { step.title().to_owned() } else { operand(step.title()) + &links }
}

/// The join that `step` is, or is a view of.
pub fn join_behind(mut step: &Arc<Step>) -> Option<&Arc<Step>> {
    for _ in 0..MOST_STEPS {
        if step.record.kind != StepKind::View {
            break;
        }
        step = step.sources.first().filter(|source| source.dtype == step.dtype)?;
    }
    step.record.seams.is_some().then_some(step)
}

/// Which input of a join gave the element at `index`, and its index within that input's part.
pub fn part_of_join(join: &Step, index: &[usize]) -> Option<(usize, Vec<usize>)> {
    let (axis, ends) = join.record.seams.as_ref()?;
    let at = index.get(*axis)?;
    let part = ends.partition_point(|end| end <= at);
    let mut within = index.to_vec();
    within[*axis] -= part.checked_sub(1).map_or(0, |before| ends[before]);
    Some((part, within))
}

/// The input that the element at `index` of `step` came from.
pub fn source_of<'a>(step: &'a Step, index: &[usize]) -> Option<&'a Arc<Step>> {
    let parts = step.record.seams.as_ref().map(|(_, ends)| ends.len());
    match part_of_join(step, index) {
        Some((part, _)) if parts == Some(step.sources.len()) => step.sources.get(part),
        _ => step.sources.first(),
    }
}

/// The index in `before` of the element at `index` in `after`, where that is certain.
pub fn origin(before: &Tensor, after: &Tensor, index: &[usize]) -> Option<Vec<usize>> {
    let step = after.step();
    if before.count() == 0 || after.count() == 0 {
        return None;
    }
    if before.step().storage_id == step.storage_id {
        let byte = after.layout().position(index) * after.dtype().size() as isize;
        return before.layout().indices_at(byte / before.dtype().size() as isize, 1).pop();
    }
    if let Some(((axis, ends), (_, mut within))) = step.record.seams.as_ref().zip(part_of_join(step, index)) {
        if before.rank() + 1 == within.len() {
            within.remove(*axis);
        }
        let fits = within.len() == before.rank() && within.iter().zip(before.shape()).all(|(at, size)| at < size);
        return (fits && (step.sources.len() == ends.len() || step.sources.len() == 1)).then_some(within);
    }
    let keeps_order = step.record.kind == StepKind::Transfer
        || before.dtype() != after.dtype()
        || ORDER_KEEPING.contains(&&*step.record.op);
    if step.record.kind == StepKind::Compute {
        return (before.shape() == after.shape()).then(|| index.to_vec());
    }
    // A reshape in Fortran order goes by the same name, so the values have the last word.
    let agrees = |guess: &Vec<usize>| match (before.value_at(guess), after.value_at(index)) {
        (Ok(old), Ok(new)) if before.shape() != after.shape() => old == new || new.to_f64().is_nan(),
        _ => before.shape() == after.shape() || after.layout().is_contiguous(),
    };
    let in_order =
        (keeps_order && before.count() == after.count()).then(|| before.layout().unravel(after.layout().ravel(index)));
    in_order.filter(agrees).or_else(|| only_equal(before, after, index))
}

/// The index in `after` of the element at `index` in `before`, if a copy has kept their order.
pub fn destination(before: &Tensor, after: &Tensor, index: &[usize]) -> Option<Vec<usize>> {
    let follows = after.step().sources.first().is_some_and(|source| source.id == before.step().id);
    let guess = (follows && after.count() == before.count() && after.count() > 0)
        .then(|| after.layout().unravel(before.layout().ravel(index)))?;
    (origin(before, after, &guess)? == index).then_some(guess)
}

/// A copy makes no new values, so a value that its input holds once came from there.
fn only_equal(before: &Tensor, after: &Tensor, index: &[usize]) -> Option<Vec<usize>> {
    let value = after.value_at(index).ok().filter(|value| value.is_nonzero() && before.count() < QUICK)?;
    let nth =
        before.values(&TaskHandle::default()).ok()?.into_iter().positions(|held| held == value).exactly_one().ok()?;
    Some(before.layout().unravel(nth))
}
