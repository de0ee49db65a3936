//! What was entered, and what came of it.

use std::collections::VecDeque;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::explanation::Explanation;
use super::{faint, report};
use crate::tui::keys::Motion;
use crate::tui::screen::{self, Screen, part, wrap};
use crate::tui::theme;
use crate::workspace::{Excerpt, Failure};

/// Older lines are forgotten.
const MOST_LINES: usize = 10_000;

/// A longer line is cut, so that wrapping it cannot slow a frame.
const LONGEST_LINE: usize = 4_000;

/// In this many rows or more, every statement is explained, and not only the last.
const ROOMY: usize = 8;

struct Entry {
    line: Line<'static>,
    explanation: Option<Explanation>,
}

#[derive(Default)]
pub struct Transcript {
    entries: VecDeque<Entry>,
    /// How many of the last entries belong to the latest run.
    fresh: usize,
    /// How many of those were written by a statement whose own line is still to come.
    unclaimed: usize,
    /// How many rows lie below the last in sight; `None` shows the latest run from its start.
    scroll: Option<usize>,
    /// The rows in sight.
    page: usize,
    room: Room,
}

/// How much of the screen the output asks for.
#[derive(Clone, Copy, Default, PartialEq)]
enum Room {
    #[default]
    Usual,
    LatestRun,
    All,
}

fn cut(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_LINE);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

impl Transcript {
    pub fn begin(&mut self) {
        (self.fresh, self.unclaimed) = (0, 0);
        self.collapse();
    }

    /// Gives the room back, and returns to the end.
    pub fn collapse(&mut self) {
        (self.scroll, self.room) = (None, Room::Usual);
    }

    /// Puts a line in front of the last `later` ones.
    fn insert(&mut self, later: usize, line: Line<'static>, explanation: Option<Explanation>) {
        self.entries.insert(self.entries.len().saturating_sub(later), Entry { line, explanation });
        self.fresh += 1;
        if self.entries.len() > MOST_LINES {
            self.entries.pop_front();
        }
    }

    fn push(&mut self, line: Line<'static>) {
        self.insert(0, line, None);
        (self.unclaimed, self.room) = (self.unclaimed + 1, Room::LatestRun);
    }

    /// A statement that has run. It goes above what it wrote.
    pub fn statement(&mut self, code: &str, mut explanation: Option<Explanation>) {
        let (later, count) = (std::mem::take(&mut self.unclaimed), code.lines().count());
        for (nth, line) in code.lines().enumerate() {
            let sign = faint(if nth == 0 { "› " } else { "  " });
            let explanation = explanation.take_if(|_| nth + 1 == count);
            self.insert(later, Line::from_iter([sign].into_iter().chain(screen::code(&cut(line)))), explanation);
        }
    }

    pub fn text(&mut self, text: &str, style: Style) {
        text.lines().for_each(|line| self.push(Line::styled(format!("  {}", cut(line).replace('\t', "    ")), style)));
    }

    pub fn note(&mut self, note: &str) {
        self.text(&format!("note: {note}"), theme::NOTICE);
    }

    /// The line at fault, with the culprit underlined, and then the error.
    pub fn failure(&mut self, failure: &Failure) {
        if let Some(Excerpt { text, culprit, first_line }) = &failure.excerpt {
            let place = failure.origin.as_ref().map_or("› ".to_owned(), |origin| format!("{origin}:{first_line} "));
            let pieces = [0..culprit.start, culprit.clone(), culprit.end..text.len()];
            let [before, culprit, after] = pieces.map(|piece| text[piece].replace('\n', " "));
            self.push(
                vec![
                    faint(place),
                    before.trim_start().to_owned().into(),
                    Span::styled(culprit, theme::BAD.underlined()),
                    after.into(),
                ]
                .into(),
            );
        }
        let unbound = (!failure.unbound.is_empty())
            .then(|| Line::from(vec![faint("not bound: "), cut(&failure.unbound.join(", ")).into()]));
        report(&failure.error).into_iter().chain(unbound).for_each(|line| self.push(indented(line)));
    }

    /// Whether rows lie below those in sight.
    pub fn has_more(&self) -> bool {
        self.scroll.is_some_and(|below| below > 0)
    }

    /// The first scroll back gives the output the whole screen, and one past the end gives it up.
    pub fn scroll(&mut self, motion: Motion) {
        let (below, rows) = (self.scroll.unwrap_or(0), motion.rows(self.page.saturating_sub(1).max(1)));
        match self.room {
            _ if rows > 0 && below == 0 => self.collapse(),
            Room::Usual | Room::LatestRun if rows < 0 && below == 0 => self.room = Room::All,
            _ => self.scroll = Some(below.saturating_add_signed(-rows)),
        }
    }

    /// The rows that it needs beyond doubt, up to `most`.
    pub fn wanted_rows(&self, width: usize, most: usize) -> usize {
        let entries = match self.room {
            Room::Usual => 0,
            Room::LatestRun => self.fresh,
            Room::All => usize::MAX,
        };
        self.rows(entries, 0, width).take(most).count()
    }

    /// The rows that the last statement takes with its explanation under it.
    pub fn explained_rows(&self, width: usize) -> usize {
        self.rows(1, 1, width).count()
    }

    /// The rows of the last `entries`, from the bottom up. The last `explained` have their explanations.
    fn rows(&self, entries: usize, explained: usize, width: usize) -> impl Iterator<Item = Line<'static>> {
        self.entries.iter().rev().take(entries).enumerate().flat_map(move |(nth, Entry { line, explanation })| {
            let mut lines = vec![line.clone()];
            match explanation {
                Some(explanation) if nth < explained => lines.extend(explanation.lines.iter().cloned().map(indented)),
                Some(explanation) => lines[0].extend(["   ".into(), explanation.verdict.clone()]),
                None => {}
            }
            lines.into_iter().flat_map(|line| wrap(&line, width.max(8), 4)).collect::<Vec<_>>().into_iter().rev()
        })
    }

    pub fn draw(&mut self, screen: &mut Screen, area: Rect) {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let explained = match self.room {
            Room::Usual | Room::All if height >= ROOMY => usize::MAX,
            Room::LatestRun if height >= ROOMY && self.rows(self.fresh, usize::MAX, width).nth(height).is_none() => {
                usize::MAX
            }
            Room::Usual => usize::from(self.explained_rows(width).min(3) <= height),
            Room::LatestRun | Room::All => 0,
        };
        let start_of_run = || self.wanted_rows(width, usize::MAX).saturating_sub(height);
        let wanted = self.scroll.unwrap_or_else(start_of_run);
        // An explanation that is too long loses its end, rather than the line that it explains.
        let has_explanation = explained == 1 && self.entries.back().is_some_and(|entry| entry.explanation.is_some());
        let cut = if has_explanation { self.explained_rows(width).saturating_sub(height) } else { 0 };
        let rows: Vec<_> =
            self.rows(usize::MAX, explained, width).skip(cut).take(wanted.saturating_add(height)).collect();
        let hidden = rows.len().saturating_sub(height);
        (self.scroll, self.page) = (Some(hidden), height);
        for (row, line) in (0..height).rev().zip(rows.into_iter().skip(hidden)) {
            let more = (hidden > 0 && row + 1 == height)
                .then(|| Span::styled(format!(" {hidden} more: PgDn "), theme::CHOSEN));
            screen.ends(part(area, 0, row, width, 1), 0, line, Line::from_iter(more));
        }
    }
}

fn indented(mut line: Line<'static>) -> Line<'static> {
    line.spans.insert(0, "  ".into());
    line
}
