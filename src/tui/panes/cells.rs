//! A row of elements, as the values and the memory both draw it.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::dtype::Scalar;
use crate::figure::{Cell, Rgb};
use crate::tensor::Tensor;
use crate::tui::colouring::{Paint, Swatch};
use crate::tui::screen::{Screen, part};
use crate::tui::theme;

/// How much room a cell has round its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spacing {
    /// A space before it. A closing bracket borrows the next cell's.
    Tight,
    Roomy,
    /// Half a row above and below as well.
    Tall,
}

#[derive(Clone, Copy)]
pub struct Cells {
    pub digits: usize,
    pub spacing: Spacing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// The colour that the frame's scheme gives the element.
    Element,
    /// Underlined too, so that it stands out without colour.
    Solid(Rgb),
    Tint(Rgb),
    Plain,
    Faint,
    /// A dot in place of the text.
    Blank,
}

#[derive(Clone, Copy)]
pub struct Look {
    pub fill: Fill,
    /// Whether it stands in brackets.
    pub is_marked: bool,
}

pub fn digits(number: usize) -> usize {
    number.checked_ilog10().map_or(1, |log| log as usize + 1)
}

impl Cells {
    /// The spaces before and after the text.
    fn margins(self) -> [usize; 2] {
        match self.spacing {
            Spacing::Tight => [1, 0],
            Spacing::Roomy => [1, 1],
            Spacing::Tall => [2, 2],
        }
    }

    pub fn width(self) -> usize {
        self.digits + self.margins().iter().sum::<usize>()
    }

    /// The columns that `count` cells take, with a bracket after the last.
    pub fn span(self, count: usize) -> usize {
        count.saturating_mul(self.width()).saturating_add(usize::from(self.spacing == Spacing::Tight))
    }

    pub fn within(self, width: usize) -> usize {
        (width.saturating_sub(self.span(0)) / self.width()).max(1)
    }

    /// The screen's row for the text of the `nth` row of cells. For the number of rows, their height.
    pub fn row(self, nth: usize) -> usize {
        if self.spacing == Spacing::Tall { nth.saturating_mul(2).saturating_add(1) } else { nth }
    }

    /// Texts that line up with those of the cells.
    pub fn labels(self, labels: impl Iterator<Item = String>, style: Style) -> Line<'static> {
        Line::styled(labels.map(|label| self.padded(&label)).collect::<String>(), style)
    }

    fn padded(self, text: &str) -> String {
        let [before, after] = self.margins();
        format!("{text:>0$}{1:after$}", before + self.digits, "")
    }

    /// Draws cells of `tensor` on the first row of `area`. Neighbours that are marked share their brackets.
    pub fn draw(self, screen: &mut Screen, area: Rect, tensor: &Tensor, cells: &[(Cell, &str, Look)]) {
        let is_marked = |nth: usize| cells.get(nth).is_some_and(|(.., look)| look.is_marked);
        for (nth, &(cell, text, Look { fill, .. })) in cells.iter().enumerate() {
            let area = part(area, nth * self.width(), 0, self.width(), 1);
            let value = cell.value.map(Scalar::real_or_magnitude);
            let (text, style) = match fill {
                Fill::Blank => ("·", theme::FAINT),
                Fill::Faint => (text, theme::FAINT),
                _ if value.is_some_and(|value| !value.is_finite()) => (text, theme::STRONG.underlined()),
                Fill::Solid(_) if screen.has_colour => (text, theme::STRONG),
                Fill::Solid(_) => (text, theme::PLAIN.underlined()),
                Fill::Element | Fill::Tint(_) | Fill::Plain => (text, theme::PLAIN),
            };
            screen.line(area, 0, Span::styled(self.padded(text), if is_marked(nth) { style.bold() } else { style }));
            let paint = match fill {
                Fill::Element => Paint::Element(tensor.location(cell.position), value),
                Fill::Solid(colour) | Fill::Tint(colour) => Paint::Solid(colour),
                Fill::Plain | Fill::Faint | Fill::Blank => continue,
            };
            screen.swatches.push(Swatch { area, is_tall: self.spacing == Spacing::Tall, paint });
        }
        for nth in (0..cells.len()).filter(|&nth| is_marked(nth)) {
            let opening = nth * self.width() + self.margins()[0] - 1;
            let brackets = [(opening, "[", nth.wrapping_sub(1)), (opening + self.digits + 1, "]", nth + 1)];
            for (x, bracket, _) in brackets.into_iter().filter(|&(.., neighbour)| !is_marked(neighbour)) {
                screen.line(part(area, x, 0, 1, 1), 0, Span::styled(bracket, theme::CURSOR));
            }
        }
    }
}
