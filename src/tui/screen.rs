//! A frame in the making: its cells, and what a click on each part of it means.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthChar;

use super::colouring::Swatch;
use super::panes::Pane;
use super::theme;
use crate::figure::{HeatScale, Rgb, Run};
use crate::{syntax, text};

#[derive(Clone, Debug)]
pub enum Target {
    Pane(Pane),
    /// These rows and columns of the tensor, spread evenly over the area.
    Plane(Run, Run),
    Index(Vec<usize>),
    /// An entry of the pane's list.
    Item(Pane, usize),
    Suggestion(&'static str),
}

#[derive(Default)]
pub struct Screen {
    pub buffer: Buffer,
    pub has_colour: bool,
    pub caret: Option<Position>,
    /// Later ones lie on top.
    pub targets: Vec<(Rect, Target)>,
    /// Whether something shown is still being worked out, so that another frame is due soon.
    pub unfinished: bool,
    /// The elements that are waiting for their colours.
    pub swatches: Vec<Swatch>,
    /// That of the first heat map, which all other values then share.
    pub scale: Option<HeatScale>,
}

impl Screen {
    pub fn new(area: Rect, has_colour: bool) -> Self {
        Self { buffer: Buffer::empty(area), has_colour, ..Self::default() }
    }

    /// Writes on one row of `area`. All text passes through here, and has its control characters escaped.
    pub fn line<'a>(&mut self, area: Rect, row: usize, line: impl Into<Line<'a>>) {
        let (area, line) = (part(area, 0, row, usize::MAX, 1).intersection(self.buffer.area), line.into());
        if area.is_empty() {
            return;
        }
        let mut x = area.x;
        for span in &line.spans {
            let (content, room) = (text::escape_controls(&span.content), usize::from(area.right() - x));
            x = self.buffer.set_stringn(x, area.y, content, room, line.style.patch(span.style)).0;
        }
        if line.width() > area.width.into() {
            self.buffer[(area.right() - 1, area.y)].set_symbol("…");
        }
    }

    pub fn lines<'a>(&mut self, area: Rect, lines: impl IntoIterator<Item = impl Into<Line<'a>>>) {
        lines.into_iter().take(area.height.into()).enumerate().for_each(|(row, line)| self.line(area, row, line));
    }

    /// Writes `right` at the end of the row, and `left` in the room that remains.
    pub fn ends<'a>(&mut self, area: Rect, row: usize, left: impl Into<Line<'a>>, right: impl Into<Line<'a>>) {
        let right = right.into();
        let start = usize::from(area.width).saturating_sub(right.width());
        self.line(part(area, 0, 0, start.saturating_sub(right.width().min(1)), usize::MAX), row, left);
        self.line(part(area, start, 0, usize::MAX, usize::MAX), row, right);
    }

    pub fn paragraphs<'a>(&mut self, area: Rect, lines: impl IntoIterator<Item = impl Into<Line<'a>>>) {
        self.lines(area, lines.into_iter().flat_map(|line| wrap(&line.into(), area.width.into(), 0)));
    }

    /// Lines that may be more than fit. `scroll` is given while they can be scrolled, and is kept in range.
    pub fn scrolling(&mut self, area: Rect, lines: &[Line], scroll: Option<&mut usize>) {
        let height = usize::from(area.height);
        let first = scroll.map_or(0, |scroll| {
            *scroll = lines.len().saturating_sub(height).min(*scroll);
            *scroll
        });
        self.lines(area, lines[first..].iter().cloned());
        if first + height < lines.len() && height > 0 {
            self.line(Rect { x: area.right(), width: 1, ..area }, height - 1, Span::styled("↓", theme::FAINT));
        }
    }

    /// Colours the upper or the lower half of a cell that holds no text.
    pub fn half_block(&mut self, position: Position, is_upper: bool, colour: Rgb) {
        let Some(cell) = self.buffer.cell_mut(position) else { return };
        match cell.symbol() {
            " " => _ = cell.set_symbol(if is_upper { "▀" } else { "▄" }).set_fg(theme::colour(colour)),
            "▀" | "▄" => _ = cell.set_bg(theme::colour(colour)),
            _ => {}
        }
    }

    /// Draws what the mouse is to ignore.
    pub fn without_targets<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> T {
        let targets = self.targets.len();
        let drawn = draw(self);
        self.targets.truncate(targets);
        drawn
    }

    pub fn target(&mut self, area: Rect, target: Target) {
        self.targets.push((area, target));
    }
}

/// The piece of `area` at an offset within it, cut to fit.
pub fn part(area: Rect, x: usize, y: usize, width: usize, height: usize) -> Rect {
    let within = |wanted: usize, most: u16| wanted.min(most.into()) as u16;
    let (x, y) = (within(x, area.width), within(y, area.height));
    Rect::new(area.x + x, area.y + y, within(width, area.width - x), within(height, area.height - y))
}

/// `area` without its first rows.
pub fn below(area: Rect, rows: usize) -> Rect {
    part(area, 0, rows, usize::MAX, usize::MAX)
}

/// The first of `visible` items to show, as near to `first` as keeps `cursor` in sight.
pub fn scrolled(first: usize, cursor: usize, visible: usize, total: usize) -> usize {
    first.min(total.saturating_sub(visible)).clamp(cursor.saturating_sub(visible.saturating_sub(1)), cursor)
}

/// Breaks a line at spaces where it can, and indents what follows its first row.
pub fn wrap(line: &Line, width: usize, indent: usize) -> Vec<Line<'static>> {
    let indent = if 2 * indent < width { indent } else { 0 };
    let (mut rows, mut used) = (vec![Line::default()], 0);
    for span in &line.spans {
        let style = line.style.patch(span.style);
        for word in text::escape_controls(&span.content).split_inclusive(' ') {
            let length = Span::raw(word.trim_end()).width();
            let mut must_break = used + length > width && indent + length <= width;
            for c in word.chars() {
                let columns = c.width().unwrap_or(0);
                if std::mem::take(&mut must_break) || (used + columns > width && used > indent && c != ' ') {
                    rows.push(Line::from(" ".repeat(indent)));
                    used = indent;
                }
                if used + columns <= width {
                    rows.last_mut().into_iter().for_each(|row| push(row, c, style));
                }
                used += columns;
            }
        }
    }
    rows
}

fn push(row: &mut Line<'static>, c: char, style: Style) {
    match row.spans.last_mut() {
        Some(last) if last.style == style => last.content.to_mut().push(c),
        _ => row.push_span(Span::styled(c.to_string(), style)),
    }
}

/// One line of code, in colour.
pub fn code(line: &str) -> Vec<Span<'static>> {
    let (mut spans, mut end) = (Vec::new(), 0);
    for (span, token) in syntax::tokens(line) {
        spans.push(Span::raw(line[end..span.start].to_owned()));
        end = span.end;
        spans.push(Span::styled(line[span].to_owned(), theme::token(token)));
    }
    spans.push(Span::raw(line[end..].to_owned()));
    spans
}

/// `text`, cut to `width` columns with an ellipsis in its middle.
pub fn shortened(text: &str, width: usize) -> String {
    let text = text::escape_controls(text);
    if Span::raw(&*text).width() <= width {
        return text.into_owned();
    }
    let fitting = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        chars.take_while(|c| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()).collect()
    };
    let head = fitting(&mut text.chars(), width.saturating_sub(1) / 2);
    let tail = fitting(&mut text.chars().rev(), width / 2);
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// `text` in exactly `width` columns, at their left.
pub fn padded(text: &str, width: usize) -> String {
    let text = shortened(text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(Span::raw(&text).width())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_at_spaces_and_long_words_anywhere() {
        let rows = wrap(&Line::from("one two 0123456789ab"), 8, 2);
        assert_eq!(rows.iter().map(Line::to_string).collect::<Vec<_>>(), ["one two ", "  012345", "  6789ab"]);
    }

    #[test]
    fn a_long_name_keeps_both_its_ends() {
        assert_eq!(shortened("layers.11.attention.weight", 12), "layer…weight");
    }
}
