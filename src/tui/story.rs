//! The tensors of one frame: the one on show, those that it was made from, and which of their elements belong together.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::colouring::{Origin, Scheme};
use super::lens::Lens;
use super::lineage;
use super::panes::cells::{Fill, Look};
use super::panes::numbers;
use super::scene::Scene;
use super::subject::Subject;
use super::tree::Tree;
use crate::figure::{Rgb, storage_elements};
use crate::inspect::warp::BANKS;
use crate::layout::Provenance;
use crate::tensor::{Step, StepKind};

/// How many steps of a chain are shown before the result, and how many inputs of one step.
const MAX_STAGES: usize = 3;
const MAX_INPUTS: usize = 6;

/// The most elements that are traced back from the cursor's.
const MAX_MARKED: usize = 2048;

/// In a tensor of more elements, the eye cannot follow one by its colour.
pub const SMALL: usize = 1024;

pub struct Panel {
    pub subject: Subject,
    /// How many steps before the result it comes. The inputs of one step share a stage.
    pub stage: usize,
    /// Whether its cursor is on an element that went into the result's.
    pub is_traced: bool,
    /// The axes to blame for a refusal.
    pub clashing: Vec<usize>,
    /// Whether to fade the elements that do not reach the result.
    fades_unused: bool,
}

pub struct Story {
    /// Oldest first. The last is the tensor on show.
    pub panels: Vec<Panel>,
    /// Whether the panels are the operands of an operation that was refused.
    pub is_refusal: bool,
    /// While a walk plays, the place in row-major order that it has reached.
    pub played: Option<usize>,
    pub lens: Option<Lens>,
    /// The storage and byte of each element that went into the cursor's, and into any of the result's.
    marked: HashSet<(u64, usize)>,
    used: HashSet<(u64, usize)>,
}

impl Panel {
    fn new(mut subject: Subject, stage: usize) -> Self {
        numbers::measure(&mut subject);
        Self { subject, stage, is_traced: false, clashing: Vec::new(), fades_unused: false }
    }

    pub fn step(&self) -> &Arc<Step> {
        self.subject.array.step()
    }
}

impl Story {
    pub fn new(scene: &Scene, tree: &Tree, shows_before: bool, played: Option<usize>, lens: Option<Lens>) -> Self {
        let result = Panel { is_traced: true, ..Panel::new(scene.subject.clone(), 0) };
        let (marked, used) = Default::default();
        let mut story = Self { panels: vec![result], is_refusal: false, played, lens, marked, used };
        if let Some(refusal) = scene.refusal() {
            let others = refusal.others.iter().map(|other| Panel::new(other.clone(), 1));
            story.panels.splice(..0, others);
            for (panel, clashing) in story.panels.iter_mut().zip(&refusal.clashing) {
                panel.clashing.clone_from(clashing);
            }
            story.is_refusal = true;
        } else if shows_before && story.lens.is_none() {
            story.add_inputs(scene, tree);
            story.link();
        }
        story
    }

    pub fn result(&self) -> &Panel {
        &self.panels[self.panels.len() - 1]
    }

    /// Goes back through the steps of a chain, as far as a variable or a step with several inputs.
    fn add_inputs(&mut self, scene: &Scene, tree: &Tree) {
        for stage in 1..=MAX_STAGES {
            let after = &self.panels[0].subject;
            // A plain number says nothing, and nor does the `arange` that a new tensor is shaped from.
            let is_view = after.array.step().record.kind == StepKind::View;
            let is_raw =
                |step: &Step| step.layout.rank() <= usize::from(is_view && step.record.kind == StepKind::Source);
            let is_worth_showing = |step: &&Arc<Step>| step.name.get().is_some() || !is_raw(step);
            let steps = after.array.step().sources.iter().filter(is_worth_showing).take(MAX_INPUTS + 1);
            let inputs = steps.map(|step| scene.subject_of(step, tree).succeeding(Some(&scene.subject))).collect_vec();
            // After a write to either side, the one no longer follows from the other.
            let (storage, made) = (after.array.storage(), after.array.step().storage_id);
            let is_out_of_date = |input: &Subject| {
                input.array.step().storage_id != made && storage.version().max(input.array.storage().version()) > made
            };
            let is_freed = |input: &Subject| stage > 1 && after.array.has_data() && !input.array.has_data();
            if !(1..=MAX_INPUTS).contains(&inputs.len()) || inputs.iter().any(|it| is_out_of_date(it) || is_freed(it)) {
                return;
            }
            let is_chain = matches!(&inputs[..], [only] if only.array.step().name.get().is_none() && tree.name_of(only.array.step()).is_none());
            self.panels.splice(..0, inputs.into_iter().map(|input| Panel::new(input, stage)));
            if !is_chain {
                return;
            }
        }
    }

    /// Puts the cursor of each earlier panel on the element that became the result's.
    fn link(&mut self) {
        let Some((result, earlier)) =
            self.panels.split_last_mut().filter(|(it, earlier)| !it.subject.is_empty() && !earlier.is_empty())
        else {
            return;
        };
        let first_stage = earlier.iter().filter(|panel| panel.stage == earlier[0].stage);
        let oldest = first_stage.map(|panel| panel.step().storage_id).collect_vec();
        let (tensor, location) = (&result.subject.array, result.subject.location());
        let ancestors = location.clone().ancestors(|id| oldest.contains(&id), MAX_MARKED);
        let ancestors = ancestors.unwrap_or_else(|| location.trail().collect());
        self.marked = ancestors.iter().map(|location| location.key()).collect();
        let later_stages = earlier.iter().filter(|panel| panel.stage < earlier[0].stage).chain([&*result]);
        let only_moves = later_stages.into_iter().all(|panel| panel.step().record.kind != StepKind::Compute);
        if tensor.count() <= SMALL && only_moves {
            let trail =
                |position| tensor.location(position).trail().take_while_inclusive(|it| !oldest.contains(&it.key().0));
            self.used = tensor.address_map().addresses().flat_map(trail).map(|location| location.key()).collect();
        }
        for panel in earlier {
            if let Some(index) = ancestors.iter().find_map(|location| panel.subject.index_of(location)) {
                panel.subject.bring_into_view(index);
                panel.is_traced = true;
            }
            // An index tensor gives no element at all, and one of another dtype has other elements.
            let id = panel.step().storage_id;
            panel.fades_unused = panel.subject.array.dtype().size() == tensor.dtype().size()
                && self.used.iter().any(|&(storage, _)| storage == id);
        }
    }

    /// Whether the walk that is playing shows a copy being made.
    pub fn is_copying(&self) -> bool {
        self.played.is_some() && matches!(self.result().step().record.kind, StepKind::Copy | StepKind::Transfer)
    }

    pub fn look(&self, panel: &Panel, index: &[usize], position: isize) -> Look {
        let tensor = &panel.subject.array;
        let key = (panel.step().storage_id, position as usize * tensor.dtype().size());
        let is_ahead = panel.stage == 0 && self.played.is_some_and(|nth| tensor.layout().ravel(index) > nth);
        let fill = match () {
            () if let Some(lens) = &self.lens => lens.fill(&panel.subject, index),
            () if is_ahead && self.is_copying() => Fill::Blank,
            () if is_ahead || (panel.fades_unused && !self.used.contains(&key)) => Fill::Faint,
            () if self.has_no_partner(panel, index) => Fill::Solid(Rgb::MISMATCH),
            () => Fill::Element,
        };
        let is_marked = match panel.stage {
            0 => index == panel.subject.cursor.index && !self.is_refusal,
            _ => self.marked.contains(&key),
        };
        Look { fill, is_marked }
    }

    /// Whether an element lies past the end of another operand, along the axis on which they clash.
    fn has_no_partner(&self, panel: &Panel, index: &[usize]) -> bool {
        let size = |panel: &Panel| Some(panel.subject.array.shape()[*panel.clashing.iter().exactly_one().ok()?]);
        size(panel).is_some() && self.panels.iter().filter_map(size).any(|size| index[panel.clashing[0]] >= size)
    }

    /// The scheme that was chosen, if it can be used, or else the one that suits the tensor.
    pub fn scheme(&self, chosen: Option<Scheme>, scene: &Scene) -> Scheme {
        let tensors = || self.panels.iter().map(|panel| &panel.subject.array);
        let subject = &self.result().subject;
        match chosen {
            _ if subject.is_map() => Scheme::Value,
            None if subject.array.is_swizzled() && storage_elements(&subject.array) > BANKS => Scheme::Bank,
            Some(Scheme::Value) | None if !subject.array.has_data() => Scheme::Origin,
            Some(scheme) => scheme,
            None if scene.steps.iter().any(|step| step.record.op == "load") => Scheme::Value,
            None if tensors().any(|tensor| storage_elements(tensor) > SMALL) => Scheme::Value,
            None => Scheme::Origin,
        }
    }

    /// The storages in which the elements on show began, oldest first. Working copies and plain numbers are none.
    pub fn origins(&self, scene: &Scene, tree: &Tree) -> Vec<Origin> {
        let shown = self.panels.iter().map(Panel::step);
        let steps = scene.steps.iter().filter(|step| step.layout.rank() > 0).chain(shown.clone()).collect_vec();
        let known = steps.iter().map(|step| step.storage_id).collect();
        let origin = |provenance: Arc<Provenance>| {
            let views = steps.iter().filter(|step| step.storage_id == provenance.storage_id);
            let holder = tree.holders(provenance.storage_id).next().map(|(name, _)| name);
            let name = holder.or_else(|| views.clone().find_map(|step| step.name.get().cloned()));
            let name = name.or_else(|| Some(lineage::label(views.clone().next()?, |step| tree.name_of(step))));
            Origin { name: name.unwrap_or_default(), provenance }
        };
        let origins = shown.flat_map(|step| step.provenance.origins(&known));
        origins.unique_by(|it| it.storage_id).sorted_by_key(|it| it.storage_id).map(origin).collect()
    }
}
