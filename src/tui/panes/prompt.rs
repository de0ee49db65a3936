//! The line being typed.

use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthChar;

use super::faint;
use crate::text;
use crate::tui::editor::Editor;
use crate::tui::screen::{self, Screen, part, scrolled};
use crate::tui::theme;

const PAGE_OF_CHOICES: usize = 6;

/// The text cut into rows of `width` columns, and the row and column of the caret.
fn rows(editor: &Editor, width: usize) -> (Vec<&str>, [usize; 2]) {
    let text = editor.text();
    let (mut rows, mut start, mut used, mut caret) = (Vec::new(), 0, 0, [0, 0]);
    for (at, c) in text.char_indices().chain([(text.len(), '\n')]) {
        let columns = c.width().unwrap_or_else(|| if c == '\n' { 0 } else { c.escape_default().len() });
        if used + columns > width && used > 0 {
            rows.push(&text[start..at]);
            (start, used) = (at, 0);
        }
        if at == editor.caret() {
            caret = [rows.len(), used];
        }
        used += columns;
        if c == '\n' {
            rows.push(&text[start..at]);
            (start, used) = (at + 1, 0);
        }
    }
    (rows, caret)
}

/// The room for text in a prompt of this width, after its sign and before the caret's last place.
fn room(width: u16) -> usize {
    usize::from(width).saturating_sub(3).max(1)
}

pub fn height(editor: &Editor, width: u16) -> usize {
    rows(editor, room(width)).0.len()
}

/// `ghost` is shown faintly while the line is empty.
pub fn draw(screen: &mut Screen, area: Rect, sign: &str, editor: &Editor, ghost: &str, focused: bool) {
    let (rows, [caret_row, caret_column]) = rows(editor, room(area.width));
    let first = scrolled(0, caret_row, area.height.into(), rows.len());
    let sign = Span::styled(format!("{sign} "), if focused { theme::ACCENT.bold() } else { theme::FAINT });
    let field = part(area, sign.width(), 0, usize::MAX, usize::MAX);
    screen.line(area, 0, sign);
    screen.lines(field, rows.iter().skip(first).map(|row| Line::from(screen::code(&text::escape_controls(row)))));
    if editor.text().is_empty() {
        screen.line(field, 0, faint(ghost));
    }
    let caret = part(field, caret_column, caret_row - first, 1, 1);
    screen.caret = (focused && !caret.is_empty()).then_some(Position::from(caret)).or(screen.caret);
}

/// What Tab can complete to, a page at a time.
pub fn choices(words: &[String], chosen: Option<usize>) -> Line<'static> {
    let first = chosen.map_or(0, |nth| nth - nth % PAGE_OF_CHOICES);
    let word = |(nth, word): (usize, &String)| {
        [Span::styled(word.clone(), if chosen == Some(nth) { theme::CHOSEN } else { theme::FAINT }), "  ".into()]
    };
    let more = words.len().checked_sub(first + PAGE_OF_CHOICES + 1).map(|more| faint(format!("+{}", more + 1)));
    let shown = words.iter().enumerate().skip(first).take(PAGE_OF_CHOICES).flat_map(word);
    (!words.is_empty()).then(|| Span::styled("Tab ", theme::ACCENT)).into_iter().chain(shown).chain(more).collect()
}
