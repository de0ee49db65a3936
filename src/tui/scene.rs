//! What the panes show: a result, and the step on the way to it that has been walked back to.

use std::sync::Arc;

use itertools::Itertools;

use super::lineage;
use super::reference::Reference;
use super::subject::{Subject, operand};
use super::tree::Tree;
use crate::error::Error;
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
    refusal: Option<Refusal>,
}

/// An operation that was refused. Its last operand is the tensor on show.
pub struct Refusal {
    pub others: Vec<Subject>,
    /// For every operand, the axes to blame.
    pub clashing: Vec<Vec<usize>>,
}

/// The most operands of a refused operation that are shown.
const MAX_OPERANDS: usize = 4;

impl Scene {
    pub fn new(label: String, array: &Array, earlier: Option<&Self>) -> Self {
        let earlier = earlier.map(|scene| &scene.subject);
        let mut subject = Subject::new(&label, array.clone()).succeeding(earlier);
        // The cursor stays on its element, unless it was never moved from the corner.
        if let Some(index) = earlier.filter(|it| it.nth() > 0).and_then(|earlier| lineage::follow(earlier, &subject)) {
            subject.cursor.index = index;
        }
        let (steps, result) = (lineage::recent_steps(array), (label, array.clone()));
        Self { subject, steps, result, reference: None, refusal: None }
    }

    /// The operands of the operation that `error` refuses, if it has any that are tensors.
    pub fn refusing(error: &Error, tree: &Tree) -> Option<Self> {
        let (operands, clashes) = (error.operands::<Vec<Array>>()?, error.clashes());
        let is_paired = operands.iter().map(|operand| operand.shape()).eq(clashes.iter().map(|(shape, _)| shape));
        let axes = |nth: usize, operand: &Array| match is_paired {
            true => clashes.get(nth),
            false => clashes.iter().find(|(shape, _)| shape == operand.shape()),
        };
        let blamed = operands.iter().enumerate().map(|(nth, operand)| (operand, axes(nth, operand)));
        let is_crowd = operands.len() > MAX_OPERANDS;
        let blamed = blamed.enumerate().unique_by(|&(nth, (_, clash))| (clash, if is_crowd { 0 } else { nth }));
        let subject =
            |operand: &Array| Subject::new(lineage::label(operand.step(), |step| tree.name_of(step)), operand.clone());
        let (mut others, clashing): (Vec<_>, _) = (blamed.take(MAX_OPERANDS))
            .map(|(_, (operand, clash))| (subject(operand), clash.map(|(_, axes)| axes.clone()).unwrap_or_default()))
            .unzip();
        let last = others.pop()?;
        Some(Self { refusal: Some(Refusal { others, clashing }), ..Self::new(last.label, &last.array, None) })
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|_| self.is_at_result())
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
        next.cursor.index = lineage::follow(&self.subject, &next).unwrap_or(next.cursor.index);
        self.subject = next;
    }

    pub fn subject_of(&self, step: &Arc<Step>, tree: &Tree) -> Subject {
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
