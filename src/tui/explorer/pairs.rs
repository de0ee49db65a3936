//! Browsing the pairs of two compared models. Their tree takes the place of the other panes while it shows.

use ratatui::layout::Rect;

use super::Explorer;
use crate::tensor::{ComparedModels, Exhibit};
use crate::tui::arrange::{Needs, arrange};
use crate::tui::keys::Action;
use crate::tui::pairs::Pairs;
use crate::tui::panes::{self, Pane, faint, inside, pairs};
use crate::tui::scene::Scene;
use crate::tui::screen::{Screen, Target};

impl Explorer {
    /// Starts on a comparison that was made before the explorer was.
    pub fn exhibiting(mut self, exhibit: Exhibit) -> Self {
        match exhibit {
            Exhibit::Models(models) => (self.pairs, self.focus) = (Some(Pairs::new(*models)), Pane::Pairs),
            other => self.selected = Scene::exhibiting(&other, &self.tree),
        }
        self
    }

    pub(super) fn shows_pairs(&self) -> bool {
        let is_latest = self.pairs.as_ref().is_some_and(|pairs| pairs.is_latest);
        self.focus == Pane::Pairs || (self.focus == Pane::Prompt && is_latest && !self.is_previewing())
    }

    /// Says whether the action meant something to the pairs.
    pub(super) fn act_on_pairs(&mut self, action: Action) -> bool {
        let is_shown = self.shows_pairs();
        let Some(pairs) = &mut self.pairs else { return false };
        match (action, self.focus) {
            (Action::Enter, focus) if is_shown && (focus == Pane::Pairs || self.prompt.editor.is_blank()) => {
                self.open_pair()
            }
            (Action::Find(_), Pane::Pairs) => {
                self.reply = (!pairs.next_culprit()).then(|| faint("there is no culprit").into())
            }
            (Action::Dismiss, focus) if pairs.is_latest && !matches!(focus, Pane::Pairs | Pane::Prompt) => {
                self.set_focus(Pane::Pairs)
            }
            _ => return false,
        }
        true
    }

    /// A click selects a row, and another opens it.
    pub(super) fn click_pair(&mut self, nth: usize) {
        if self.pairs.as_mut().is_some_and(|pairs| std::mem::replace(&mut pairs.cursor, nth) == nth) {
            self.open_pair();
        }
    }

    /// Takes the last two models that a run has compared. Any other result moves the pairs out of sight.
    pub(super) fn follow_comparison(&mut self, models: Option<Box<ComparedModels>>, has_result: bool) {
        match (models, &mut self.pairs) {
            (Some(models), pairs) => *pairs = Some(Pairs::new(*models)),
            (None, Some(pairs)) if has_result => pairs.is_latest = false,
            (None, _) => {}
        }
    }

    /// Opens the pair under the cursor in the comparison panes, or folds its layer.
    fn open_pair(&mut self) {
        let Some(pairs) = &mut self.pairs else { return };
        let Some(entry) = pairs.current().and_then(|row| row.entry) else { return pairs.toggle() };
        let Some(tensors) = pairs.models.entries[entry].tensors.clone() else {
            self.reply = Some(faint("this is no pair of tensors").into());
            return;
        };
        self.selected = Scene::exhibiting(&Exhibit::Compared(Box::new(tensors)), &self.tree);
        (self.preview, pairs.is_latest) = (None, true);
        self.set_focus(Pane::Values);
    }

    pub(super) fn draw_pairs(&mut self, screen: &mut Screen, area: Rect) {
        let Some(tree) = &mut self.pairs else { return };
        let is_focused = self.focus == Pane::Pairs;
        let needs = Needs {
            focus: self.focus,
            list: Some(Pane::Pairs),
            stack: Vec::new(),
            values: &|[_, rows]| rows,
            memory: None,
            memory_leads: false,
            least_rows: 0,
        };
        let frames = arrange(area, &needs);
        for &(pane, frame) in frames.iter().rev() {
            panes::border(screen, frame, is_focused && pane == Pane::Pairs);
        }
        for (pane, frame) in frames {
            screen.target(frame, Target::Pane(Pane::Pairs));
            if pane == Pane::Pairs {
                pairs::draw(screen, inside(frame), tree, is_focused);
                panes::title(screen, frame, pane.title(), is_focused, "rel_l2, on a log scale", &[]);
            } else {
                screen.paragraphs(inside(frame), pairs::about(tree));
                panes::title(screen, frame, "Verdict", false, "", &[]);
            }
        }
    }
}
