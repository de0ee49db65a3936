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
use crate::tensor::{Compared, Exhibit, Step, Tensor, WarpRead};
use crate::workspace::Outcome;

pub struct Scene {
    pub subject: Subject,
    /// Oldest first. The last made the result.
    pub steps: Vec<Arc<Step>>,
    result: (String, Array),
    reference: Option<Reference>,
    refusal: Option<Refusal>,
    /// What a warp reads of the result.
    read: Option<WarpRead>,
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
        // A new layout for the tile is most likely meant to cure its read, so that stays on show.
        let is_relaid = array.is_remapped() || matches!(&*array.step().record.op, "as_strided" | "make_tensor");
        let is_alike = |read: &&WarpRead| read.tensor.shape() == array.shape() && read.tensor.dtype() == array.dtype();
        let read = earlier.and_then(Self::read).filter(|read| is_relaid && is_alike(read));
        let read = read.map(|read| WarpRead { tensor: array.tensor.clone(), ..read.clone() });
        let earlier = earlier.map(|scene| &scene.subject);
        let mut subject = Subject::new(&label, array.clone()).succeeding(earlier);
        // The cursor stays on its element, unless it was never moved from the corner.
        if let Some(index) = earlier.filter(|it| it.nth() > 0).and_then(|earlier| lineage::follow(earlier, &subject)) {
            subject.cursor.index = index;
        }
        let (steps, result) = (lineage::recent_steps(array), (label, array.clone()));
        Self { subject, steps, result, reference: None, refusal: None, read }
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

    /// For what takes the place of a statement's result: the tensor that a warp reads, or the second
    /// of two that were compared, beside the first.
    pub fn exhibiting(exhibit: &Exhibit, tree: &Tree) -> Option<Self> {
        let subject = |tensor: &Tensor| {
            let holder = tree.holders(tensor.storage().id()).next();
            let rules = holder.map_or(Rules::Torch, |(_, array)| array.rules);
            Subject::new(lineage::label(tensor.step(), |step| tree.name_of(step)), rules.array(tensor.clone()))
        };
        let of = |tensor: &Tensor| {
            let Subject { label, array, .. } = subject(tensor);
            Self::new(label, &array, None)
        };
        match exhibit {
            Exhibit::Compared(compared) => {
                let Compared { a, b, rtol, atol } = &**compared;
                Some(Self {
                    reference: Some(Reference::new(subject(a), Tolerance { rtol: *rtol, atol: *atol })),
                    ..of(b)
                })
            }
            Exhibit::Read(read) => {
                let mut scene = Self { read: Some(WarpRead::clone(read)), ..of(&read.tensor) };
                scene.subject.bring_into_view(read.tensor.layout().unravel(*read.elements.first()?));
                Some(scene)
            }
            _ => None,
        }
    }

    pub fn read(&self) -> Option<&WarpRead> {
        self.read.as_ref().filter(|_| self.is_at_result())
    }

    pub fn drop_read(&mut self) {
        self.read = None;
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
            Some(items) => (format!("{}[0]", operand(&code)), items.first()?.shown_as()?),
            None => (code, value.shown_as()?),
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
