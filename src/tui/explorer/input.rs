//! From keys, pastes and the mouse to actions.

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::{Explorer, Overlay, Question, shown};
use crate::figure::Run;
use crate::tui::keys::{self, Action, Motion};
use crate::tui::panes::{self, Pane};
use crate::tui::scene::Scene;
use crate::tui::screen::Target;

/// The rows that a page key scrolls a text by.
pub const PAGE: usize = 12;

impl Explorer {
    pub(in crate::tui) fn handle(&mut self, event: Event) {
        self.reply = None;
        match event {
            Event::Key(key) => self.press(key),
            Event::Mouse(mouse) => self.point(mouse),
            Event::Paste(text) => self.insert(&text),
            Event::Resize(..) | Event::FocusGained | Event::FocusLost => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        let typed = keys::typed(key);
        match (&self.overlay, keys::action(self.focus, key)) {
            (Some(Overlay::Help(_)), _) => match keys::action(Pane::Stats, key) {
                Some(Action::Move(motion)) => self.travel(self.focus, motion),
                _ => self.overlay = None,
            },
            (Some(Overlay::Question(..)), _) => match (keys::action(Pane::Prompt, key), typed) {
                (Some(action), _) => self.answer(action),
                (None, Some(c)) => self.insert(&c.to_string()),
                (None, None) => {}
            },
            (None, Some(action)) => self.act(action),
            (None, None) => match typed.filter(|_| self.focus == Pane::Prompt) {
                // No statement starts with either of these.
                Some('?') if self.prompt.editor.is_blank() => self.act(Action::Help),
                Some('/') if self.prompt.editor.is_blank() => self.act(Action::Search),
                Some(c) => self.insert(&c.to_string()),
                None => {}
            },
        }
    }

    fn insert(&mut self, text: &str) {
        if let Some(Overlay::Question(_, editor)) = &mut self.overlay {
            editor.insert(text.lines().next().unwrap_or_default());
            return self.follow_search();
        }
        (self.focus, self.overlay, self.view.play) = (Pane::Prompt, None, None);
        self.prompt.insert(text);
    }

    /// A key while an index or a name is being asked for.
    fn answer(&mut self, action: Action) {
        let Some(Overlay::Question(question, editor)) = &mut self.overlay else { return };
        match (action, *question) {
            (Action::Edit(edit), _) => editor.apply(edit),
            (Action::Recall(direction), Question::Name) => {
                self.travel(Pane::Tensors, if direction < 0 { Motion::Up } else { Motion::Down });
            }
            (Action::Enter, Question::Index) => {
                let scene = shown(&mut self.preview, &mut self.selected);
                match scene.map(|scene| scene.subject.go_to(editor.text())) {
                    Some(Err(error)) => self.reply = panes::report(&error).into_iter().next(),
                    _ => self.overlay = None,
                }
            }
            (Action::Enter | Action::Complete, Question::Name) => {
                self.overlay = None;
                self.focus = if self.selected.is_some() { Pane::Values } else { Pane::Tensors };
            }
            (Action::Dismiss | Action::Interrupt | Action::EndOfInput, _) => self.overlay = None,
            _ => {}
        }
        self.follow_search();
    }

    pub(super) fn follow_search(&mut self) {
        let query = match &self.overlay {
            Some(Overlay::Question(Question::Name, editor)) => editor.text(),
            _ => "",
        };
        if self.tree.search(query) {
            self.select_from_tree();
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        // The targets are those of the last frame, so they may be out of date.
        let under = || self.view.targets.iter().rev().filter(|(area, _)| area.contains(position));
        let Some(pane) =
            under().find_map(|(_, target)| if let Target::Pane(pane) = target { Some(*pane) } else { None })
        else {
            return;
        };
        let target = under().next().cloned();
        match (mouse.kind, target) {
            (MouseEventKind::ScrollUp, _) => self.travel(pane, Motion::Up),
            (MouseEventKind::ScrollDown, _) => self.travel(pane, Motion::Down),
            (MouseEventKind::ScrollLeft, _) => self.travel(pane, Motion::Left),
            (MouseEventKind::ScrollRight, _) => self.travel(pane, Motion::Right),
            (
                MouseEventKind::Down(MouseButton::Left) | MouseEventKind::Drag(MouseButton::Left),
                Some((area, target)),
            ) => {
                (self.overlay, self.view.play) = (None, None);
                self.set_focus(pane);
                self.click(area, target, position);
                self.follow_search();
            }
            _ => {}
        }
    }

    fn click(&mut self, area: Rect, target: Target, position: Position) {
        let along = |run: Run, at: u16, length: u16| run.at(usize::from(at) * run.count / usize::from(length));
        match (target, shown(&mut self.preview, &mut self.selected)) {
            (Target::Index(index), Some(scene)) => scene.subject.go_to_index(index),
            (Target::Plane(rows, columns), Some(Scene { subject, .. })) => {
                let place =
                    [along(rows, position.y - area.y, area.height), along(columns, position.x - area.x, area.width)];
                subject.go_to_index(subject.cursor.plane.index_at(&subject.cursor.index, place));
            }
            (Target::Item(Pane::Tensors, nth), _) => {
                self.tree.click(nth);
                self.select_from_tree();
            }
            (Target::Item(Pane::Source, nth), _) => self.step_through(|stepper| stepper.go_to(nth)),
            (Target::Item(Pane::Pairs, nth), _) => self.click_pair(nth),
            (Target::Item(Pane::History, nth), Some(scene)) => scene.walk_to(nth, &self.tree),
            (Target::Item(Pane::Layout, row), _) => self.view.field.row = row,
            (Target::Suggestion(line), _) => self.prompt.edited().set(line),
            _ => {}
        }
    }
}
