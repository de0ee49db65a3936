//! The steps behind a tensor, as tensors again, and which element of a step's input became which.

use std::sync::Arc;

use super::story::SMALL;
use super::subject::{Subject, operand};
use crate::tensor::{Step, Tensor};

/// A longer history is shown from its end.
const MAX_STEPS: usize = 200;

/// The latest steps that led to `tensor`, oldest first. The cost does not grow with the history.
pub fn recent_steps(tensor: &Tensor) -> Vec<Arc<Step>> {
    let mut pending = std::collections::BTreeMap::from([(tensor.step().id, tensor.step())]);
    let mut steps = Vec::new();
    while let Some((_, step)) = pending.pop_last().filter(|_| steps.len() < MAX_STEPS) {
        pending.extend(step.sources.iter().map(|source| (source.id, source)));
        steps.push(Arc::clone(step));
    }
    steps.reverse();
    steps
}

/// An expression for a step's result: the name that it has, or its code after that of its source.
pub fn label(mut step: &Step, name_of: impl Fn(&Step) -> Option<String>) -> String {
    let mut links = String::new();
    for _ in 0..MAX_STEPS {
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

/// The index in `to` of the element under the cursor of `from`, if one of the two has it from the other.
pub fn follow(from: &Subject, to: &Subject) -> Option<Vec<usize>> {
    if from.is_empty() || to.is_empty() {
        return None;
    }
    let (here, layout) = (from.location(), to.array.layout());
    let came_from_here = |index: &Vec<usize>| {
        to.array.location(to.array.address_of(layout.position(index))).trail().any(|it| it.key() == here.key())
    };
    // Elements are only traced backwards, so going forwards is a search. Most copies keep the flat order.
    let places = [from.nth() % layout.count()].into_iter().chain((0..layout.count()).take(SMALL));
    let later = || places.map(|nth| layout.unravel(nth)).find(came_from_here);
    here.clone().trail().find_map(|location| to.index_of(&location)).or_else(later)
}
