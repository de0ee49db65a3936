//! One frame: the panes above, and the output, the prompt and the footer below.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Widget};

use super::{Explorer, Overlay, Question};
use crate::error::Error;
use crate::tui::editor::Editor;
use crate::tui::panes::{self, Pane, card, footer, help, prompt, welcome};
use crate::tui::scene::Scene;
use crate::tui::screen::{Screen, Target, below, part, wrap};
use crate::tui::theme::Palette;
use crate::{backend, text};

/// The rows that the panes keep when the output or the remarks want more.
const LEAST_FOR_PANES: usize = 11;

/// A finished frame, which holds no tensor.
#[derive(Default)]
pub struct Snapshot {
    pub buffer: Buffer,
    pub caret: Option<Position>,
    pub clipboard: Option<String>,
}

impl Explorer {
    pub(in crate::tui) fn snapshot(&mut self, size: Size) -> Snapshot {
        backend::without_requests(Error::known_after_enter(), || self.update_preview());
        let excuse = self.view.fetching.excuse(self.is_previewing());
        let (snapshot, missed) = backend::without_requests(excuse, || self.draw(size));
        self.view.is_unfinished |= self.view.fetching.follow(if self.is_previewing() { Vec::new() } else { missed });
        snapshot
    }

    fn draw(&mut self, size: Size) -> Snapshot {
        let area = Rect::from((Position::ORIGIN, size));
        let mut screen = Screen::new(area, self.palette != Palette::None);
        let under_card = self.draw_card(&mut screen, area);
        let (above, output) = self.draw_console(&mut screen, under_card);
        let mut taken = usize::from(above.height);
        if self.shows_pairs() {
            self.draw_pairs(&mut screen, above);
        } else if self.scene().is_none() && self.tree.branches.is_empty() && self.stepper.is_none() {
            screen.target(above, Target::Pane(Pane::Prompt));
            if self.guided.is_none() {
                welcome::draw(&mut screen, above);
            }
        } else {
            taken = self.draw_panes(&mut screen, above);
        }
        let output = part(
            under_card,
            0,
            taken,
            usize::from(area.width).saturating_sub(1),
            usize::from(above.height) - taken + output,
        );
        screen.target(output, Target::Pane(Pane::Prompt));
        self.transcript.draw(&mut screen, output);
        if let Some(Overlay::Help(scroll)) = &mut self.overlay {
            let frame = part(area, 0, 0, usize::MAX, usize::from(area.height).saturating_sub(1));
            Clear.render(frame, &mut screen.buffer);
            screen.targets.clear();
            help::draw(&mut screen, frame, self.focus, scroll);
            screen.caret = None;
        }
        self.palette.apply(&mut screen.buffer);
        (self.view.targets, self.view.is_unfinished) = (screen.targets, screen.unfinished);
        Snapshot { buffer: screen.buffer, caret: screen.caret, clipboard: self.clipboard.take() }
    }

    /// Draws a lesson's text, if there is one, and returns the room under it.
    fn draw_card(&self, screen: &mut Screen, area: Rect) -> Rect {
        let Some(words) = self.card() else { return area };
        let (rows, height) = (card::rows(words, area.width.into()), usize::from(area.height));
        // It has its usual rows too, so that the panes hold still from page to page, unless a function needs them.
        let usual = if self.stepper.is_some() { 0 } else { height / 4 };
        let most = height.saturating_sub(LEAST_FOR_PANES + 3).max(height / 2);
        let taken = (1 + rows.len()).max(usual).min(most);
        card::draw(screen, part(area, 0, 0, usize::MAX, taken), words, rows);
        below(area, taken)
    }

    /// Draws the prompt and all under it. Returns the room for the panes, and the rows under them that the output keeps.
    fn draw_console(&mut self, screen: &mut Screen, area: Rect) -> (Rect, usize) {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let remarks = self
            .remarks()
            .iter()
            .flat_map(|line| wrap(line, width.saturating_sub(3), 2))
            .take(height)
            .collect::<Vec<Line>>();
        let (sign, editor) = self.line_being_typed();

        // Each part has its usual rows, so that the panes hold still, and takes more only at need.
        let mut room = height;
        let mut take = |wanted: usize, keep: usize| {
            let rows = wanted.min(room.saturating_sub(keep));
            room -= rows;
            rows
        };
        let prompt_rows = take(prompt::height(editor, area.width).min((height / 3).max(1)), 0);
        let footer_rows = take(1, 4);
        let (usual_remarks, usual_output) = (2 + height / 40, height / 9);
        let mut remark_rows = take(1, 2) + take(remarks.len().max(usual_remarks) - 1, LEAST_FOR_PANES);
        let usual_output =
            (usual_output + usual_remarks + 1).saturating_sub(remark_rows + prompt_rows).min(usual_output);
        let wanted_output = self.transcript.wanted_rows(width.saturating_sub(1), height);
        let mut output_rows = match wanted_output {
            rows if rows > height / 2 => take(rows, 0),
            0 => take(usual_output, LEAST_FOR_PANES),
            rows => take(rows.max(usual_output), LEAST_FOR_PANES.min(height / 3)),
        };
        // With nothing to say under the prompt, its rows go to the explanation of the last line.
        if remarks.is_empty() && self.preview.is_none() {
            let lent =
                self.transcript.explained_rows(width.saturating_sub(1)).saturating_sub(output_rows).min(remark_rows);
            (output_rows, remark_rows) = (output_rows + lent, remark_rows - lent);
        }

        let console = below(area, room);
        screen.target(console, Target::Pane(Pane::Prompt));
        let line = part(console, 0, output_rows, usize::MAX, prompt_rows);
        let is_typing = self.focus == Pane::Prompt || self.overlay.is_some();
        prompt::draw(screen, line, sign, editor, &self.ghost(), is_typing);
        screen.lines(part(console, 2, output_rows + prompt_rows, usize::MAX, remark_rows), remarks);
        let last_row = below(area, height - footer_rows);
        match self.overlay {
            Some(Overlay::Help(_)) => screen.line(last_row, 0, panes::faint(" ↑↓ scroll, and any other key closes")),
            Some(Overlay::Question(..)) => {}
            None => match self.card().filter(|_| self.focus == Pane::Prompt) {
                Some(card) => footer::draw_guide(screen, last_row, &card.keys),
                None => footer::draw(screen, last_row, self.focus, self.scene().is_some_and(Scene::is_comparison)),
            },
        }
        (part(area, 0, 0, usize::MAX, room), output_rows)
    }

    fn line_being_typed(&self) -> (&'static str, &Editor) {
        match &self.overlay {
            Some(Overlay::Question(Question::Index, editor)) => ("go to", editor),
            Some(Overlay::Question(Question::Name, editor)) => ("/", editor),
            _ => ("›", &self.prompt.editor),
        }
    }

    /// What an empty line says.
    fn ghost(&self) -> String {
        match (&self.prompt.rest, self.prompt.suggestion()) {
            _ if self.overlay.is_some() => String::new(),
            _ if self.focus != Pane::Prompt => "Esc comes back here".to_owned(),
            (Some(rest), _) => {
                format!("Enter retries the {} left; ↑ edits", text::counted(rest.lines().count(), "line", "lines"))
            }
            (_, Some(line)) => format!("{line}   → takes it"),
            _ if self.shows_pairs() => "Enter opens the pair, Tab browses the pairs".to_owned(),
            _ if self.stepper.is_some() => "Tab steps through the lines".to_owned(),
            _ if self.tree.has_container() && self.scene().is_none() => {
                "Tab browses the tree, / searches it, or type part of a name".to_owned()
            }
            _ if self.tree.has_container() => "Ctrl-T browses the tree, / searches it".to_owned(),
            _ => String::new(),
        }
    }
}
