//! The text of a lesson or a lecture, above the panes.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::faint;
use crate::lesson::{Card, Tone};
use crate::tui::screen::{self, Screen, below, part, wrap};
use crate::tui::theme;

/// Longer lines are hard to read.
const WIDEST: usize = 110;

/// The rows of the text in `width` columns, without the title.
pub fn rows(card: &Card, width: usize) -> Vec<Line<'static>> {
    let width = width.saturating_sub(2).min(WIDEST);
    card.paragraphs.iter().flat_map(|(tone, text)| wrap(&paragraph(*tone, text), width, 0)).collect()
}

/// If the rows do not fit, the first ones give way: the question and the verdict come last.
pub fn draw(screen: &mut Screen, area: Rect, card: &Card, rows: Vec<Line<'static>>) {
    let (page, pages) = card.page;
    let dots = (1..=pages)
        .filter(|_| pages <= 12)
        .map(|nth| if nth <= page { Span::styled("●", theme::ACCENT) } else { faint("○") });
    let place = Line::from_iter(dots.chain([faint(format!(" {page}/{pages} "))]));
    screen.ends(area, 0, Span::styled(format!(" {} ", card.title), theme::CHOSEN), place);
    let text = part(below(area, 1), 1, 0, usize::MAX, usize::MAX);
    let hidden = rows.len().saturating_sub(text.height.into());
    screen.lines(text, rows.into_iter().skip(hidden));
    if hidden > 0 {
        screen.line(below(area, 1), 0, faint("…"));
    }
}

fn paragraph(tone: Tone, text: &str) -> Line<'static> {
    let lead = |word: &str, style: Style| Span::styled(format!("{word} "), style.bold());
    let lead = match tone {
        Tone::Prose => None,
        Tone::Try => Some(lead("Try", theme::SPECIAL)),
        Tone::Question(task) => Some(lead(task.name(), theme::ACCENT)),
        Tone::Hint => Some(lead("Hint", theme::NOTICE)),
        Tone::Right => Some(lead("✓ Right.", theme::GOOD)),
        Tone::Wrong => Some(lead("✗ Not yet:", theme::BAD)),
        Tone::Solution => Some(lead("Solution", theme::GOOD)),
        Tone::Notice => Some(lead("·", theme::NOTICE)),
        Tone::Ran => return Line::from_iter([lead("▸", theme::ACCENT)].into_iter().chain(screen::code(text))),
        Tone::Coming => return faint(format!("  {text}")).into(),
    };
    let pieces = text.split('`').zip([theme::PLAIN, theme::GOOD.bold()].into_iter().cycle());
    lead.into_iter().chain(pieces.map(|(piece, style)| Span::styled(piece.to_owned(), style))).collect()
}
