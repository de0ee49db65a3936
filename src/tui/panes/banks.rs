//! Memory in rows of 128 bytes, with a warp's words lit. A column is a bank, and eight of them are a sector.

use itertools::Itertools;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::cells::digits;
use super::faint;
use crate::figure::Rgb;
use crate::inspect::warp::{BANKS, Phase, SECTOR, WORD};
use crate::text;
use crate::tui::lens::{Unit, WarpView};
use crate::tui::screen::{Screen, Target, below, part};
use crate::tui::subject::Subject;
use crate::tui::theme;

const ROW: usize = BANKS * WORD;
const WORDS_IN_SECTOR: usize = SECTOR / WORD;

/// Rows that no thread reads are shown too, while all of them fit in this many.
const MAX_ROWS: usize = 40;

/// Visible on light and on dark.
const GREY: Rgb = Rgb(128, 130, 138);

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Idle,
    /// Fetched with its sector, and used by no thread.
    Wasted,
    /// Read by this thread, in a turn that is not on show.
    Waiting(usize),
    Served(usize),
}

struct Picture<'a> {
    view: &'a WarpView,
    phase: Phase,
    /// The turn of that phase which is being played.
    turn: Option<usize>,
    sectors: Vec<usize>,
}

/// What a pane of some height shows.
struct Fit {
    rows: Vec<usize>,
    /// How many rows share a line. More than one are drawn as pixels, so that the whole pattern stays in sight.
    per_line: usize,
    has_heading: bool,
    has_cursor_line: bool,
}

impl Fit {
    fn new(view: &WarpView, height: usize) -> Self {
        let touched =
            (0..view.warp.threads()).map(|thread| view.warp.bytes(thread).start / ROW).sorted().dedup().collect_vec();
        let all = touched[0]..=touched[touched.len() - 1];
        let rows = if all.end() - all.start() < MAX_ROWS { all.collect() } else { touched };
        // Where lines are short, the cursor's gives way first, and then the heading.
        let (has_heading, has_cursor_line) = (height > 2, height >= rows.len().min(8) + 3);
        let room = height.saturating_sub(1 + usize::from(has_heading) + usize::from(has_cursor_line)).max(1);
        let per_line = if rows.len() > room { 2 * rows.len().div_ceil(2 * room) } else { 1 };
        Self { rows, per_line, has_heading, has_cursor_line }
    }
}

/// The lines that it fills of so many: the heading, the memory, the totals and the cursor's line.
pub fn rows(view: &WarpView, height: usize) -> usize {
    let Fit { rows, per_line, has_heading, has_cursor_line } = Fit::new(view, height);
    usize::from(has_heading) + rows.len().div_ceil(per_line) + 1 + usize::from(has_cursor_line)
}

/// What the title says, and forms of its legend from the longest to the shortest.
pub fn title(view: &WarpView, subject: &Subject) -> (String, Vec<String>) {
    let warp = &view.warp;
    if view.unit == Unit::Sectors {
        let sectors = warp.sectors().len();
        let played = view.turn.map(|turn| format!("sector {} of {sectors}", turn + 1));
        return (format!("{} of {SECTOR} B", text::counted(sectors, "sector", "sectors")), Vec::from_iter(played));
    }
    let (phases, (nth, turn)) = (warp.phases(), view.phase(subject));
    let Phase { threads, .. } = &phases[nth];
    let phase = (phases.len() > 1).then(|| format!("phase {} of {}", nth + 1, phases.len()));
    let threads = phase.as_ref().map(|_| format!("threads {}–{}", threads.start, threads.end - 1));
    let turn = turn.map(|turn| format!("turn {} of {}", turn + 1, phases[nth].turns()));
    let forms =
        [vec![&phase, &threads, &turn], vec![&phase, &turn]].map(|parts| parts.into_iter().flatten().join(", "));
    (warp.bank_verdict(), forms.into_iter().filter(|form| !form.is_empty()).collect())
}

pub fn draw(screen: &mut Screen, area: Rect, view: &WarpView, subject: &Subject) {
    let (nth, turn) = view.phase(subject);
    let picture = Picture { view, phase: view.warp.phases().swap_remove(nth), turn, sectors: view.warp.sectors() };
    let Fit { rows, per_line, has_heading, .. } = Fit::new(view, area.height.into());
    let per_row = ROW / subject.array.dtype().size();
    let gutter = digits(rows[rows.len() - 1] * per_row).max("queue".len()) + 1;
    let width = (usize::from(area.width).saturating_sub(gutter) / BANKS).clamp(1, 4);
    let label = |screen: &mut Screen, line: usize, text: String| {
        screen.line(area, line, faint(format!("{text:>0$}", gutter - 1)))
    };
    let (right, mut line) = (part(area, gutter, 0, usize::MAX, usize::MAX), 0);
    if has_heading {
        label(screen, 0, if view.unit == Unit::Banks { "bank" } else { "byte" }.to_owned());
        screen.line(right, 0, faint(heading(view.unit, width)));
        line += 1;
    }
    for rows in rows.chunks(per_line) {
        label(screen, line, (rows[0] * per_row).to_string());
        let strip = part(right, 0, line, usize::MAX, 1);
        match per_line > 1 || width == 1 {
            true => picture.pixels(screen, strip, rows, per_line, width),
            false => picture.numbers(screen, strip, rows[0], width, subject),
        }
        line += 1;
    }
    match view.unit {
        Unit::Banks => {
            label(screen, line, "queue".to_owned());
            screen.line(right, line, picture.queues(width));
        }
        Unit::Sectors => screen.line(right, line, picture.traffic()),
    }
    screen.line(below(area, line + 1), 0, cursor_line(view, subject));
}

fn heading(unit: Unit, width: usize) -> String {
    let every = match unit {
        Unit::Banks if width > 2 => return (0..BANKS).map(|bank| format!("{bank:>width$}")).collect(),
        Unit::Banks => 4,
        Unit::Sectors => WORDS_IN_SECTOR,
    };
    let scale = if unit == Unit::Sectors { WORD } else { 1 };
    (0..BANKS).step_by(every).map(|bank| format!("╷{:<1$}", bank * scale, every * width - 1)).collect()
}

fn cursor_line(view: &WarpView, subject: &Subject) -> Line<'static> {
    let (address, size) = (subject.position() as usize, subject.array.dtype().size());
    let place = match view.unit {
        Unit::Banks => format!("bank {}", address * size / WORD % BANKS),
        Unit::Sectors => format!("sector {}", address * size / SECTOR),
    };
    let readers = view.warp.readers(address * size..(address + 1) * size).collect_vec();
    let readers = match readers[..] {
        [] => String::new(),
        [thread] => format!(" · read by thread {thread}"),
        _ => format!(" · read by {} threads", readers.len()),
    };
    let element = Span::styled(text::list(&subject.cursor.index), theme::STRONG);
    vec![element, faint(" → "), format!("element {address}, {place}").into(), faint(readers)].into()
}

impl Word {
    fn colour(self) -> Option<Rgb> {
        match self {
            Self::Idle => None,
            Self::Wasted => Some(GREY),
            Self::Waiting(thread) => Some(Rgb::of_class(thread).towards(GREY, 0.8)),
            Self::Served(thread) => Some(Rgb::of_class(thread)),
        }
    }

    /// Of several words in one pixel, the greatest shows.
    fn weight(&self) -> usize {
        match self {
            Self::Idle => 0,
            Self::Wasted => 1,
            Self::Waiting(_) => 2,
            Self::Served(_) => 3,
        }
    }
}

impl Picture<'_> {
    fn word(&self, word: usize) -> Word {
        let readers = self.view.warp.readers(word * WORD..(word + 1) * WORD).collect_vec();
        let served_by = match self.view.unit {
            Unit::Banks => {
                let is_its_turn = self.turn.is_none_or(|turn| self.phase.queues[word % BANKS].get(turn) == Some(&word));
                readers.iter().find(|thread| self.phase.threads.contains(thread)).filter(|_| is_its_turn)
            }
            Unit::Sectors => {
                let place = self.sectors.iter().position(|&sector| sector == word / WORDS_IN_SECTOR);
                let is_fetched = place.is_some_and(|place| self.view.turn.is_none_or(|turn| place <= turn));
                if is_fetched && readers.is_empty() {
                    return Word::Wasted;
                }
                readers.first().filter(|_| is_fetched)
            }
        };
        match (served_by, readers.first()) {
            (Some(&thread), _) => Word::Served(thread),
            (None, Some(&thread)) => Word::Waiting(thread),
            (None, None) => Word::Idle,
        }
    }

    /// One row, with each thread's number on the first word that it reads.
    fn numbers(&self, screen: &mut Screen, strip: Rect, row: usize, width: usize, subject: &Subject) {
        let cursor = subject.position() as usize * subject.array.dtype().size() / WORD;
        for (bank, word) in (row * BANKS..(row + 1) * BANKS).enumerate() {
            let (state, place) = (self.word(word), part(strip, bank * width, 0, width, 1));
            let text = match state {
                Word::Idle => format!("{:>width$}", "·"),
                Word::Wasted => "░".repeat(width),
                Word::Waiting(thread) | Word::Served(thread) => {
                    let index = subject.array.layout().unravel(self.view.read.elements[thread]);
                    screen.target(place, Target::Index(index));
                    match self.view.warp.units(thread, WORD).start == word {
                        true => format!("{thread:>width$}"),
                        false => if screen.has_colour { " " } else { "─" }.repeat(width),
                    }
                }
            };
            let style = match state {
                Word::Idle | Word::Wasted => theme::FAINT,
                Word::Waiting(_) => state.colour().map_or(theme::FAINT, theme::filled).dim(),
                Word::Served(_) => state.colour().map_or(theme::PLAIN, theme::filled).bold(),
            };
            screen.line(place, 0, Span::styled(text, if word == cursor { theme::CURSOR } else { style }));
        }
    }

    /// Several rows in one line: the first half of them above, and the others below.
    fn pixels(&self, screen: &mut Screen, strip: Rect, rows: &[usize], per_line: usize, width: usize) {
        for bank in 0..BANKS {
            let place = part(strip, bank * width, 0, width, 1);
            let words = |rows: &[usize]| rows.iter().map(|row| self.word(row * BANKS + bank)).max_by_key(Word::weight);
            // Without colour, a pixel can only say that its word is being served.
            let visible = |word: &Word| screen.has_colour || matches!(word, Word::Served(_));
            let halves =
                rows.chunks(per_line.div_ceil(2)).map(|rows| words(rows).filter(visible)?.colour()).collect_vec();
            let (upper, lower) = (halves[0], halves.get(1).copied().unwrap_or(halves[0].filter(|_| per_line == 1)));
            match (upper, lower) {
                (None, None) => screen.line(place, 0, faint(format!("{:>width$}", "·"))),
                (Some(_), Some(_)) if !screen.has_colour => screen.line(place, 0, "█".repeat(width)),
                _ => {
                    for (Position { x, y }, (colour, is_upper)) in
                        place.positions().cartesian_product([(upper, true), (lower, false)])
                    {
                        colour.into_iter().for_each(|colour| screen.half_block(Position { x, y }, is_upper, colour));
                    }
                }
            }
        }
    }

    /// The words that each bank still has to give.
    fn queues(&self, width: usize) -> Line<'static> {
        let queue = |words: &Vec<usize>| {
            let left = words.len().saturating_sub(self.turn.unwrap_or(0));
            let text = match left {
                0 => String::new(),
                10.. if width == 1 => "+".to_owned(),
                _ => left.to_string(),
            };
            Span::styled(format!("{text:>width$}"), if left > 1 { theme::BAD.bold() } else { theme::GOOD })
        };
        self.phase.queues.iter().map(queue).collect()
    }

    fn traffic(&self) -> Line<'static> {
        let (used, fetched) = (self.view.warp.bytes_used(), self.sectors.len() * SECTOR);
        let style = if fetched < used + SECTOR { theme::GOOD } else { theme::BAD.bold() };
        let share = Span::styled(format!("{:.0}%", 100.0 * used as f64 / fetched as f64), style);
        vec![
            share,
            faint(" used: "),
            format!("{used} B").into(),
            faint(" of the "),
            format!("{fetched} B").into(),
            faint(" fetched"),
        ]
        .into()
    }
}
