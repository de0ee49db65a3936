//! Whether a step viewed or copied, and why, in a line or three.

use ratatui::text::{Line, Span};

use super::{faint, fix};
use crate::eval::show;
use crate::tensor::{Step, StepKind};
use crate::text;
use crate::tui::scene::Scene;
use crate::tui::theme;
use crate::tui::tree::Tree;
use crate::workspace::Outcome;

pub struct Explanation {
    /// Stands in for the lines where there is no room for them.
    pub verdict: Span<'static>,
    pub lines: Vec<Line<'static>>,
}

/// `copy, 128 B`.
pub fn verdict(step: &Step, bytes: usize) -> Span<'static> {
    if step.is_layout() {
        return Span::styled("layout", theme::ACCENT);
    }
    let kind = step.record.kind;
    Span::styled(format!("{}, {}", kind.name(), text::bytes(bytes)), theme::kind(kind))
}

/// The verdict on a whole statement.
fn verdict_on(outcome: &Outcome) -> Option<Span<'static>> {
    if let Some(bytes) = outcome.bytes_written {
        return Some(Span::styled(format!("write in place, {}", text::bytes(bytes)), theme::SPECIAL));
    }
    outcome.cost().map(|(step, bytes)| verdict(&step, bytes))
}

pub fn of_outcome(outcome: &Outcome) -> Vec<Line<'static>> {
    let value = outcome.value.as_ref().map(|value| Span::styled(format!("{}  ", show::brief(value)), theme::STRONG));
    let head = value.into_iter().chain(verdict_on(outcome)).collect::<Vec<_>>();
    let step = outcome.telling_step().filter(|_| outcome.bytes_written.is_none());
    if head.is_empty() { Vec::new() } else { reasoned([vec![faint("→ ")], head].concat(), step.as_deref()) }
}

/// For a statement that has run, if it made or wrote a tensor.
pub fn of_statement(outcome: &Outcome) -> Option<Explanation> {
    Some(Explanation { verdict: verdict_on(outcome)?, lines: of_outcome(outcome) })
}

/// How the tensor in the panes came to be.
pub fn of_scene(scene: &Scene, tree: &Tree) -> Vec<Line<'static>> {
    let step = scene.subject.array.step();
    let place = match scene.is_at_result() {
        true => String::new(),
        false => format!("step {} of {}  ", scene.at() + 1, scene.steps.len()),
    };
    let mut head =
        vec![Span::styled(place, theme::ACCENT), faint(format!("{}  ", step.title())), verdict(step, step.bytes())];
    let base = scene.steps[..scene.at()].iter().filter(|earlier| earlier.storage_id == step.storage_id);
    head.extend(base.rev().find_map(|earlier| tree.name_of(earlier)).map(|name| Span::raw(format!(", of {name}"))));
    reasoned(head, Some(step))
}

fn reasoned(mut head: Vec<Span<'static>>, step: Option<&Step>) -> Vec<Line<'static>> {
    let Some(Step { record, .. }) = step else { return vec![head.into()] };
    let style = if matches!(record.kind, StepKind::Copy | StepKind::Transfer) { theme::PLAIN } else { theme::FAINT };
    head.extend((!record.reason.is_empty()).then(|| Span::styled(format!(": {}", record.reason), style)));
    [head.into()].into_iter().chain(record.fix.as_deref().map(fix)).collect()
}
