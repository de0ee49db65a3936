//! Hands each pane what it shows.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Explorer, Overlay, Question, shown};
use crate::figure::{Cell, Shading};
use crate::text;
use crate::tui::arrange::{Needs, arrange};
use crate::tui::panes::{
    self, Pane, bits, comparison, devices, history, inside, layout, memory, stats, tensors, values,
};
use crate::tui::scene::Scene;
use crate::tui::screen::{Screen, Target, below, part};
use crate::tui::{lineage, theme};

/// The most names that are said to share a storage.
const MOST_SHARERS: usize = 6;

impl Explorer {
    pub(super) fn draw_panes(&mut self, screen: &mut Screen, area: Rect) {
        let is_searching = matches!(self.overlay, Some(Overlay::Question(Question::Name, _)));
        let focus = if is_searching { Pane::Tensors } else { self.focus };
        let devices = devices::lines(&self.tree, &mut self.workspace);
        let scene = self.scene();
        let needs = Needs {
            focus,
            rank: scene.map(|scene| scene.subject.array.rank()),
            tensors: self.tree.items.len(),
            history: scene.map_or(0, |scene| scene.steps.len()),
            devices: devices.len(),
            has_container: self.tree.has_container(),
            side_by_side: self.view.shows_before || scene.is_some_and(Scene::is_comparison),
            uses_devices: !self.workspace.context().state.transfers.is_empty()
                || scene.is_some_and(|scene| scene.subject.array.device().index().is_some()),
            is_walking: scene.is_some_and(|scene| !scene.is_at_result()),
        };
        // The values come before the memory, which takes its colours from them.
        let frames = arrange(area, needs).into_iter().sorted_by_key(|&(pane, _)| pane).collect_vec();
        for &(pane, frame) in frames.iter().sorted_by_key(|(pane, _)| *pane == focus) {
            panes::border(screen, frame, pane == focus);
        }
        let mut shading = None;
        for &(pane, frame) in &frames {
            screen.target(frame, Target::Pane(pane));
            let (area, is_focused) = (inside(frame), pane == focus);
            match pane {
                Pane::Values => shading = self.draw_values(screen, frame),
                Pane::Memory => self.draw_memory(screen, frame, shading.take()),
                Pane::Tensors => tensors::draw(screen, area, &mut self.tree, self.workspace.context_mut(), is_focused),
                Pane::Devices => screen.scrolling(area, &devices, is_focused.then_some(&mut self.view.scroll)),
                _ => self.draw_facts(screen, area, pane),
            }
        }
        for (pane, frame) in frames {
            let detail = self.detail(pane);
            panes::title(screen, frame, self.title(pane), pane == focus, &detail);
        }
    }

    fn title(&self, pane: Pane) -> &'static str {
        match pane {
            Pane::Values if self.is_previewing() => "Preview",
            Pane::Values if self.selected.is_none() => "About",
            _ => pane.title(),
        }
    }

    /// What follows a pane's name.
    fn detail(&mut self, pane: Pane) -> String {
        let Some(subject) = self.scene().map(|scene| scene.subject.clone()).filter(|_| pane != Pane::Tensors) else {
            return match (pane, self.tree.current()) {
                (Pane::Tensors, _) => tensors::detail(&self.tree),
                (Pane::Values, Some(item)) => self.tree.expression(item),
                _ => String::new(),
            };
        };
        let (array, storage) = (&subject.array, subject.array.storage());
        match pane {
            Pane::Values if self.view.shows_before || self.scene().is_some_and(Scene::is_comparison) => String::new(),
            Pane::Values => values::heading(&subject),
            Pane::Layout => format!("{} · {}", array.summary(), array.rules.library()),
            Pane::Memory => {
                let label = match &mut self.preview {
                    Some(preview) if preview.scene.is_some() => preview.context.label(storage),
                    _ => self.workspace.context_mut().label(storage),
                };
                let sharers = self.tree.holders(storage.id()).take(MOST_SHARERS).map(|(name, _)| name).collect_vec();
                let is_own = sharers.iter().all(|name| *name == subject.label);
                let shared = if is_own { String::new() } else { format!(" · shared by {}", sharers.join(", ")) };
                let (device, pinned) = (array.device().labelled(), storage.pinning().label());
                format!("#{label} · {device}{pinned} · {}{shared}", text::bytes(storage.len()))
            }
            _ => String::new(),
        }
    }

    fn draw_values(&mut self, screen: &mut Screen, frame: Rect) -> Option<Shading> {
        let (mut area, is_preview) = (inside(frame), self.is_previewing());
        let Some(scene) = shown(&mut self.preview, &mut self.selected) else {
            let about = self.tree.current().map(|item| tensors::summary(&self.tree, item)).unwrap_or_default();
            screen.scrolling(area, &about, (self.focus == Pane::Values).then_some(&mut self.view.scroll));
            return None;
        };
        let mut notes = Vec::from_iter(values::legend(&scene.subject, is_preview, &self.tree));
        if self.view.shows_bits && scene.subject.array.has_data() && !scene.subject.is_empty() {
            notes.extend(bits::lines(&scene.subject).unwrap_or_else(|error| panes::report(&error)));
        }
        let rows = usize::from(area.height).saturating_sub(notes.len()).max(2);
        screen.lines(below(area, rows), notes);
        area = part(area, 0, 0, usize::MAX, rows);

        if let (subject, Some(reference)) = scene.sides() {
            return Some(comparison::draw(screen, area, reference, subject));
        }
        let before = self.view.shows_before.then(|| scene.before(&self.tree)).flatten();
        let is_alone = before.is_none();
        if let Some((mut before, marks_cursor)) = before {
            let after = scene.subject.array.step().title().to_owned();
            let [left, right] = values::columns(screen, area, [("before", values::heading(&before)), ("after", after)]);
            let options = values::Options { marks_cursor, is_alone, paint: &|_, _| None };
            screen.without_targets(|screen| values::draw(screen, left, &mut before, &options, None));
            area = right;
        }
        let join = lineage::join_behind(scene.subject.array.step()).cloned();
        let (layout, played) =
            (scene.subject.array.layout().clone(), self.view.play.is_some().then(|| scene.subject.nth()));
        let paint = |index: &[usize], cell: Cell| match played {
            Some(nth) if layout.ravel(index) > nth => Some(theme::FAINT),
            _ => values::tint(join.as_ref()?, cell.position).map(theme::filled),
        };
        let options = values::Options { marks_cursor: true, is_alone, paint: &paint };
        Some(values::draw(screen, area, &mut scene.subject, &options, is_alone.then_some(&mut self.view.graphics)))
    }

    fn draw_memory(&self, screen: &mut Screen, frame: Rect, shading: Option<Shading>) {
        let Some(subject) = self.scene().map(|scene| &scene.subject) else { return };
        let join = lineage::join_behind(subject.array.step());
        let options = memory::Options {
            shading: shading.unwrap_or_else(|| Shading::of(&subject.array)),
            tint: &|position| values::tint(join?, position),
            touched: self.view.play.as_ref().map(|play| &play.touched),
        };
        if let Err(error) = memory::draw(screen, frame, subject, &options) {
            screen.paragraphs(inside(frame), panes::report(&error).into_iter().collect::<Vec<Line>>());
        }
    }

    fn draw_facts(&mut self, screen: &mut Screen, area: Rect, pane: Pane) {
        let eagerness = match () {
            () if self.focus == pane => stats::Eagerness::Asked,
            () if self.is_previewing() => stats::Eagerness::Previewing,
            () => stats::Eagerness::Unasked,
        };
        let Some(scene) = shown(&mut self.preview, &mut self.selected) else { return };
        match pane {
            Pane::Layout => layout::draw(screen, area, &scene.subject, (self.focus == pane).then_some(self.view.field)),
            Pane::History => history::draw(screen, area, scene, &self.tree),
            _ => stats::draw(screen, area, &scene.subject.array, &mut self.view.statistics, eagerness),
        }
    }
}
