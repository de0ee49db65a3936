//! What the panes show: a result, and the step on the way to it that has been walked back to.

use std::sync::Arc;

use itertools::Itertools;

use super::lineage;
use super::reference::Reference;
use super::subject::{Subject, operand};
use super::tree::Tree;
use crate::eval::{Array, Rules};
use crate::inspect::Tolerance;
use crate::tensor::{Compared, Step, Tensor};
use crate::workspace::Outcome;

pub struct Scene {
    pub subject: Subject,
    /// Oldest first. The last made the result.
    pub steps: Vec<Arc<Step>>,
    result: (String, Array),
    reference: Option<Reference>,
}

impl Scene {
    pub fn new(label: String, array: &Array, earlier: Option<&Self>) -> Self {
        let subject = Subject::new(&label, array.clone()).succeeding(earlier.map(|scene| &scene.subject));
        Self { subject, steps: lineage::recent_steps(array), result: (label, array.clone()), reference: None }
    }

    /// The second of two tensors that were compared, beside the first.
    pub fn comparing(Compared { a, b, rtol, atol }: Compared, tree: &Tree) -> Self {
        let [a, b] = [a, b].map(|tensor| {
            let holder = tree.holders(tensor.storage().id()).next();
            let rules = holder.map_or(Rules::Torch, |(_, array)| array.rules);
            Subject::new(lineage::label(tensor.step(), |step| tree.name_of(step)), rules.array(tensor))
        });
        Self { reference: Some(Reference::new(a, Tolerance { rtol, atol })), ..Self::new(b.label, &b.array, None) }
    }

    pub fn is_comparison(&self) -> bool {
        self.reference.is_some() && self.is_at_result()
    }

    /// The tensor on show, and what it was compared with.
    pub fn sides(&mut self) -> (&mut Subject, Option<&mut Reference>) {
        let is_comparison = self.is_comparison();
        (&mut self.subject, self.reference.as_mut().filter(|_| is_comparison))
    }

    /// A statement's tensor, or the first of its tensors.
    pub fn of(outcome: &Outcome, tree: &Tree, earlier: Option<&Self>) -> Option<Self> {
        let value = outcome.value.as_ref()?;
        let code = outcome.code.strip_prefix("return ").unwrap_or(&outcome.code).lines().map(str::trim).join(" ");
        let code = outcome.target.clone().unwrap_or(code);
        let (label, array) = match value.as_sequence() {
            Some(items) => (format!("{}[0]", operand(&code)), items.first()?.as_array()?),
            None => (code, value.as_array()?),
        };
        let is_bound = |name: &String| tree.holders(array.storage().id()).any(|(holder, _)| holder == *name);
        let name = outcome.target.is_none().then(|| tree.name_of(array.step())).flatten();
        Some(Self::new(name.filter(|_| !is_bound(&label)).unwrap_or(label), &array, earlier))
    }

    /// Which of the steps is shown.
    pub fn at(&self) -> usize {
        self.steps.partition_point(|step| step.id < self.subject.array.step().id)
    }

    pub fn is_at_result(&self) -> bool {
        self.at() + 1 == self.steps.len()
    }

    /// Shows another step. The cursor stays on its element where that can be traced.
    pub fn walk_to(&mut self, nth: usize, tree: &Tree) {
        let mut next =
            self.subject_of(&self.steps[nth.min(self.steps.len() - 1)], tree).succeeding(Some(&self.subject));
        let (from, index) = (&self.subject.array, &self.subject.cursor.index);
        let is_input = lineage::source_of(from.step(), index).is_some_and(|source| source.id == next.array.step().id);
        if is_input || from.shares_storage(&next.array) {
            next.cursor.index = lineage::origin(&next.array, from, index).unwrap_or(next.cursor.index);
        } else if let Some(index) = lineage::destination(from, &next.array, index) {
            next.cursor.index = index;
        }
        self.subject = next;
    }

    /// The input of the step shown, and whether its cursor is on the element that became the cursor's.
    pub fn before(&self, tree: &Tree) -> Option<(Subject, bool)> {
        let (after, index) = (&self.subject.array, &self.subject.cursor.index);
        let mut before =
            self.subject_of(lineage::source_of(after.step(), index)?, tree).succeeding(Some(&self.subject));
        let origin = lineage::origin(&before.array, after, index);
        let is_traced = origin.map(|origin| before.cursor.index = origin).is_some();
        Some((before, is_traced))
    }

    fn subject_of(&self, step: &Arc<Step>, tree: &Tree) -> Subject {
        let (label, result) = &self.result;
        if step.id == result.step().id {
            return Subject::new(label, result.clone());
        }
        match tree.holders(step.storage_id).find(|(_, array)| array.step().id == step.id) {
            Some((name, array)) => Subject::new(name, array.clone()),
            None => Subject::new(lineage::label(step, |step| tree.name_of(step)), result.rules.array(Tensor::at(step))),
        }
    }
}
