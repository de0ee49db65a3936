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
const MAX_LINES: usize = 10_000;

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

/// Which statements have their explanations under them. The others have only a verdict, on their own line.
#[derive(Clone, Copy)]
enum Explained {
    All,
    Last,
    /// Without the fix.
    LastInBrief,
    None,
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
        if self.entries.len() > MAX_LINES {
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
        // Outermost first, so that the culprit stands next to the error.
        for (nth, (_, Excerpt { text, culprit, first_line })) in
            Vec::from_iter(failure.places()).into_iter().enumerate().rev()
        {
            let place = match (failure.calls.get(nth), &failure.origin) {
                (Some(call), _) => format!("  in {}: ", call.function),
                (None, Some(origin)) => format!("{origin}:{first_line} "),
                (None, None) => "› ".to_owned(),
            };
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
        report(&failure.error).into_iter().chain(unbound).for_each(|line| self.push(indented(&line)));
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
        self.rows(entries, Explained::None, width).take(most).count()
    }

    /// The rows that the last statement takes with its explanation under it.
    pub fn explained_rows(&self, width: usize) -> usize {
        self.rows(1, Explained::Last, width).count()
    }

    /// The rows of the last `entries`, from the bottom up.
    fn rows(&self, entries: usize, explained: Explained, width: usize) -> impl Iterator<Item = Line<'static>> {
        self.entries.iter().rev().take(entries).enumerate().flat_map(move |(nth, Entry { line, explanation })| {
            let mut lines = vec![line.clone()];
            match (explanation, explained, nth) {
                (None, ..) => {}
                (Some(it), Explained::All, _) | (Some(it), Explained::Last, 0) => {
                    lines.extend(it.lines.iter().map(indented))
                }
                (Some(it), Explained::LastInBrief, 0) => lines.extend(it.lines.first().map(indented)),
                (Some(it), ..) => lines[0].extend(["   ".into(), it.verdict.clone()]),
            }
            lines.into_iter().flat_map(|line| wrap(&line, width.max(8), 4)).collect::<Vec<_>>().into_iter().rev()
        })
    }

    pub fn draw(&mut self, screen: &mut Screen, area: Rect) {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let latest = if self.room == Room::LatestRun { self.fresh } else { 1 };
        let fits = |&explained: &Explained| self.rows(latest, explained, width).nth(height).is_none();
        let choices = &[Explained::All, Explained::Last, Explained::LastInBrief][usize::from(height < ROOMY)..];
        let explained = choices.iter().copied().find(fits).unwrap_or(Explained::None);
        let start_of_run = || self.wanted_rows(width, usize::MAX).saturating_sub(height);
        let wanted = self.scroll.unwrap_or_else(start_of_run);
        let rows: Vec<_> = self.rows(usize::MAX, explained, width).take(wanted.saturating_add(height)).collect();
        let hidden = rows.len().saturating_sub(height);
        (self.scroll, self.page) = (Some(hidden), height);
        for (row, line) in (0..height).rev().zip(rows.into_iter().skip(hidden)) {
            let more = (hidden > 0 && row + 1 == height)
                .then(|| Span::styled(format!(" {hidden} more: PgDn "), theme::CHOSEN));
            screen.ends(part(area, 0, row, width, 1), 0, line, Line::from_iter(more));
        }
    }
}

fn indented(line: &Line<'static>) -> Line<'static> {
    let mut line = line.clone();
    line.spans.insert(0, "  ".into());
    line
}
