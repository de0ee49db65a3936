//! The steps that made a tensor, each with its layout and the bytes that it wrote.

use std::sync::Arc;

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::explanation::verdict;
use super::{Pane, faint, item};
use crate::tensor::Step;
use crate::text;
use crate::tui::scene::Scene;
use crate::tui::screen::{self, Screen, below, scrolled};
use crate::tui::theme;
use crate::tui::tree::Tree;

/// Dependants are looked for among this many of the bound tensors.
const MAX_SEARCHED: usize = 2000;

/// The rows that it can fill: two for each step, and two for its links.
pub fn rows(scene: &Scene) -> usize {
    2 * scene.steps.len() + 2
}

pub fn draw(screen: &mut Screen, area: Rect, scene: &Scene, tree: &Tree) {
    let (steps, at, current) = (&scene.steps, scene.at(), scene.subject.array.step());
    let height = usize::from(area.height);
    let rows_each = if 2 * steps.len() + 2 <= height { 2 } else { 1 };
    let visible = (height.saturating_sub(2) / rows_each).max(height.min(3)).clamp(1, steps.len().max(1));
    let first = scrolled(usize::MAX, at, visible, steps.len());
    for (row, (nth, step)) in steps.iter().enumerate().skip(first).take(visible).enumerate() {
        let number = format!("{}{:>2} ", if nth == at { '▸' } else { ' ' }, nth + 1);
        let mut line = Line::from(Span::styled(number, if nth == at { theme::ACCENT.bold() } else { theme::FAINT }));
        line.extend(step.name.get().map(|name| Span::styled(format!("{name} = "), theme::STRONG)));
        line.extend(screen::code(step.title()));
        screen.ends(area, row * rows_each, line, verdict(step, step.bytes()));
        item(screen, area, row * rows_each, Pane::History, nth);
        if rows_each == 2 {
            screen.line(
                area,
                row * 2 + 1,
                faint(format!("    {} {}", text::list(step.layout.shape()), step.address_map())),
            );
        }
    }

    let numbered =
        |step: &Step| steps.iter().position(|listed| listed.id == step.id).map(|nth| format!("step {}", nth + 1));
    let call = |step: &Step| tree.name_of(step).or_else(|| numbered(step)).unwrap_or_else(|| step.title().to_owned());
    let bound = tree.arrays().take(MAX_SEARCHED).map(|(_, _, array)| array.step());
    let mut dependants = steps
        .iter()
        .filter(|step| takes(step, current, 1))
        .chain(bound.filter(|step| takes(step, current, 4)))
        .unique_by(|step| step.id);
    let sources = current.sources.iter().take(8).map(|source| call(source)).join(", ");
    let dependants = dependants.by_ref().take(8).map(|step| call(step)).join(", ");
    let links = [("from     ", sources), ("used by  ", dependants)].into_iter().filter(|(_, names)| !names.is_empty());
    screen.lines(below(area, visible * rows_each), links.map(|(label, names)| vec![faint(label), names.into()]));
}

/// Whether `step` takes `source`, through at most `depth` steps that have no name.
fn takes(step: &Step, source: &Step, depth: usize) -> bool {
    let leads_there =
        |input: &Arc<Step>| input.id == source.id || (input.name.get().is_none() && takes(input, source, depth - 1));
    depth > 0 && step.id > source.id && step.sources.iter().take(16).any(leads_there)
}
