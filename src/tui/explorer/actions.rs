//! What each action does.

use std::time::Instant;

use ratatui::text::Line;

use super::input::PAGE;
use super::{Explorer, Overlay, Question, shown};
use crate::error::{Result, bail};
use crate::lesson::Turn;
use crate::tui::editor::{Edit, Editor};
use crate::tui::keys::{Action, Motion};
use crate::tui::lens::Lens;
use crate::tui::nudge::Nudged;
use crate::tui::panes::transcript::Transcript;
use crate::tui::panes::{Pane, faint, fragment};
use crate::tui::play::Play;
use crate::tui::seek::{self, Goal};
use crate::tui::theme;

impl Explorer {
    pub(super) fn act(&mut self, action: Action) {
        let was_playing =
            !matches!(action, Action::Play | Action::Help | Action::NextScheme) && self.view.play.take().is_some();
        let is_blank = self.prompt.editor.is_blank();
        match action {
            _ if self.act_on_pairs(action) => {}
            Action::Interrupt if was_playing => {}
            Action::Interrupt => {
                self.prompt.edited().set("");
                (self.prompt.rest, self.focus) = (None, Pane::Prompt);
            }
            Action::Dismiss if self.focus != Pane::Prompt => self.set_focus(Pane::Prompt),
            Action::Dismiss => {
                self.prompt.choices = None;
                self.transcript.collapse();
            }
            Action::EndOfInput if !is_blank => self.prompt.edit(Edit::Delete),
            Action::EndOfInput | Action::Quit => self.has_quit = true,
            // The display thread sees to it, even while a statement runs.
            Action::Suspend => {}
            Action::Help => self.overlay = Some(Overlay::Help(0)),
            Action::Reload => self.run(":reload"),
            Action::Undo => self.run(":undo"),
            Action::ClearOutput => self.transcript = Transcript::default(),
            Action::Focus(pane) => self.set_focus(pane),
            Action::Complete if is_blank => self.next_pane(1),
            Action::NextPane(direction) => self.next_pane(direction),
            Action::Complete => self.complete(),
            Action::Enter if self.focus == Pane::Tensors && self.scene().is_some() => self.set_focus(Pane::Values),
            Action::Enter if self.focus == Pane::Tensors => self.tree.click(self.tree.cursor.unwrap_or(0)),
            Action::Enter => self.enter(),
            Action::NewLine => self.prompt.edited().insert("\n"),
            Action::Edit(edit) => self.prompt.edit(edit),
            Action::Recall(direction) => self.prompt.recall(direction),
            Action::Command => {
                self.set_focus(Pane::Prompt);
                self.prompt.edited().set(":");
            }
            Action::Move(motion)
                if self.focus == Pane::Prompt && self.guided.is_some() && !self.transcript.has_more() =>
            {
                let turn = if motion == Motion::PageUp { Turn::Back } else { Turn::Forward };
                self.lead("", |guide, stage| guide.turn(stage, turn));
            }
            Action::Move(motion) => self.travel(self.focus, motion),
            Action::NextLine(by) => self.step_through(|stepper| stepper.go_to(stepper.at().saturating_add_signed(by))),
            Action::Search => self.overlay = Some(Overlay::Question(Question::Name, Editor::default())),
            Action::Sort => {
                self.tree.sort_differently();
                self.select_from_tree();
            }
            action => {
                if let Err(error) = self.act_on_tensor(action) {
                    self.reply = Some(Line::styled(error.message().to_owned(), theme::NOTICE));
                }
            }
        }
    }

    fn act_on_tensor(&mut self, action: Action) -> Result<()> {
        self.update_preview();
        let scheme = self.story().zip(self.scene()).map(|(story, scene)| story.scheme(self.view.scheme, scene));
        let turns = if let Some(Lens::Warp(view)) = self.lens() { Some(view.turns()) } else { None };
        let Some(scene) = shown(&mut self.preview, &mut self.selected) else { bail!("no tensor is selected") };
        let (subject, view) = (&mut scene.subject, &mut self.view);
        match action {
            Action::Walk(by) => scene.walk_to(scene.at().saturating_add_signed(by), &self.tree),
            Action::Inputs if subject.array.step().sources.is_empty() => bail!("nothing came before this tensor"),
            Action::Inputs => view.hides_inputs ^= true,
            Action::NextScheme if subject.is_map() => bail!("a map is coloured by value; v shows the numbers"),
            Action::NextScheme => view.scheme = scheme.map(|scheme| scheme.next(subject.array.is_remapped())),
            Action::Nudge(by) => {
                let earlier = view.nudged.take().filter(|nudged| nudged.line() == self.prompt.editor.text());
                let nudged = view.nudged.insert(earlier.map_or_else(|| Nudged::new(subject), Ok)?);
                nudged.nudge(view.field, by);
                self.prompt.edited().set(&nudged.line());
            }
            _ if subject.is_empty() => bail!("this tensor has no elements"),
            Action::NextUnit => view.lens.next_unit(scene),
            Action::TurnWarp => view.lens.turn_warp(scene),
            Action::Step(by) => subject.step(by),
            Action::NextSteppedAxis => subject.cursor.next_stepped_axis(),
            Action::NextRowAxis => subject.cursor.next_axis(|plane| &mut plane.rows),
            Action::NextColumnAxis => subject.cursor.next_axis(|plane| &mut plane.columns),
            Action::SwapAxes => subject.cursor.swap_axes(),
            Action::GoTo => self.overlay = Some(Overlay::Question(Question::Index, Editor::default())),
            Action::Play => match &mut view.play {
                Some(play) => play.toggle(subject, Instant::now()),
                None => view.play = Some(Play::start(subject, turns, Instant::now())),
            },
            Action::Copy => {
                self.reply = Some(vec![faint("copied "), subject.element().into()].into());
                self.clipboard = Some(subject.element());
            }
            _ if !subject.array.has_data() => bail!("this tensor has no values, only a layout"),
            Action::NextMode => subject.next_mode(),
            Action::Zoom(by) => subject.zoom(by),
            Action::Bits => view.shows_bits ^= true,
            Action::Find(goal) => {
                let task = self.workspace.task();
                task.resume();
                let nth = match scene.sides() {
                    (subject, Some(reference)) if goal == Goal::Trouble => reference.next_mismatch(subject, &task),
                    (subject, _) => seek::next(&subject.array, subject.nth(), goal, &task),
                };
                scene.subject.go_to_nth(nth?);
            }
            _ => {}
        }
        Ok(())
    }

    /// A motion in a pane, by key or by wheel.
    pub(super) fn travel(&mut self, pane: Pane, motion: Motion) {
        self.update_preview();
        self.view.play = None;
        let (rows, lens) = (motion.rows(PAGE), self.lens());
        match (&mut self.overlay, pane, shown(&mut self.preview, &mut self.selected)) {
            (Some(Overlay::Help(scroll)), ..) => *scroll = scroll.saturating_add_signed(rows),
            (_, Pane::Prompt, _) => self.transcript.scroll(motion),
            (_, Pane::Source, _) => self.step_through(|stepper| match motion {
                Motion::Right => stepper.step_in(),
                Motion::Left => stepper.step_out(),
                _ => stepper.go_to(stepper.at().saturating_add_signed(rows)),
            }),
            (_, Pane::Pairs, _) => self.pairs.iter_mut().for_each(|pairs| pairs.travel(motion)),
            (_, Pane::Tensors, _) => {
                self.tree.travel(motion);
                self.select_from_tree();
            }
            (_, Pane::Values, Some(scene)) => scene.subject.move_in_plane(motion),
            (_, Pane::Memory, Some(scene)) if let Some(Lens::Fragment(holders)) = &lens => {
                fragment::travel(holders, &mut scene.subject, motion)
            }
            (_, Pane::Memory, Some(scene)) => scene.subject.move_in_memory(motion),
            (_, Pane::Layout, Some(scene)) => self.view.field.travel(motion, &scene.subject),
            (_, Pane::History, Some(scene)) => scene.walk_to(scene.at().saturating_add_signed(rows), &self.tree),
            _ => self.view.scroll = self.view.scroll.saturating_add_signed(rows),
        }
    }

    pub(super) fn set_focus(&mut self, pane: Pane) {
        if pane != self.focus {
            (self.focus, self.view.scroll) = (pane, 0);
            self.transcript.collapse();
        }
    }

    /// Passes over the panes that have nothing to show.
    fn next_pane(&mut self, direction: isize) {
        self.update_preview();
        let has_content = |pane: &Pane| match pane {
            Pane::Prompt => true,
            Pane::Source => self.stepper.is_some(),
            Pane::Pairs => self.pairs.is_some(),
            _ if self.scene().is_some() => true,
            Pane::Tensors | Pane::Devices => !self.tree.branches.is_empty(),
            _ => false,
        };
        let mut panes: Vec<_> = Pane::ALL.into_iter().filter(|pane| has_content(pane) || *pane == self.focus).collect();
        if direction < 0 {
            panes.reverse();
        }
        let after = panes.iter().position(|&pane| pane == self.focus).map_or(0, |nth| nth + 1);
        self.set_focus(panes[after % panes.len()]);
    }
}
