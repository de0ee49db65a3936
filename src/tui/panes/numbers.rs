//! Values as a grid of numbers or raw bytes, each coloured by its address.

use std::ops::Range;

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::faint;
use super::values::Options;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::figure::{Cell, Grid, Notation, Rgb, Run, Shading, storage_elements};
use crate::tui::screen::{Screen, Target, below, part, scrolled};
use crate::tui::subject::{Mode, Subject};
use crate::tui::theme;

/// Between planes that lie side by side.
const GAP: usize = 2;

/// Cells of one width in a row, with brackets round the cursor's.
#[derive(Clone, Copy)]
pub struct Cells {
    pub digits: usize,
    /// Whether a cell has a space after it too. If not, a bracket borrows the next cell's.
    roomy: bool,
}

/// What fits in the pane.
struct Fit {
    cells: Cells,
    gutter: usize,
    /// Of the grid on the screen, where a vector is wrapped over several rows.
    rows: Range<usize>,
    columns: Range<usize>,
    /// Indices along the stepped axis, and how many of their planes lie side by side.
    planes: Range<usize>,
    across: usize,
}

pub fn digits(number: usize) -> usize {
    number.checked_ilog10().map_or(1, |log| log as usize + 1)
}

impl Cells {
    pub fn fitting(digits: usize, count: usize, width: usize) -> Self {
        Self { digits, roomy: count.saturating_mul(digits + 2) <= width }
    }

    pub fn width(self) -> usize {
        self.digits + 1 + usize::from(self.roomy)
    }

    /// How many fit, with a bracket after the last.
    pub fn within(self, width: usize) -> usize {
        (width.saturating_sub(usize::from(!self.roomy)) / self.width()).max(1)
    }

    pub fn spans(self, cells: impl Iterator<Item = (String, Style)>, cursor: Option<usize>) -> Vec<Span<'static>> {
        let span = |(nth, (text, style)): (usize, (String, Style))| {
            if cursor == Some(nth) {
                return Span::styled(format!("[{text:>0$}]", self.digits), style.reversed().bold());
            }
            let before = if !self.roomy && cursor.is_some_and(|cursor| cursor + 1 == nth) { "" } else { " " };
            Span::styled(format!("{before}{text:>0$}{1}", self.digits, if self.roomy { " " } else { "" }), style)
        };
        cells.enumerate().map(span).collect()
    }
}

/// The colour that makes a value stand out, if it should.
pub fn alarm(value: Option<Scalar>) -> Option<Style> {
    let value = value?.to_complex();
    (!value.is_finite())
        .then(|| theme::filled(if value.is_nan() { Rgb::NAN } else { Rgb::INFINITY }).bold().underlined())
}

impl Fit {
    fn new(area: Rect, subject: &mut Subject, neighbours: bool) -> Self {
        let (shape, cursor) = (subject.array.shape(), &mut subject.cursor);
        let ([mut rows, mut columns], mut place) = (cursor.plane.size(shape), cursor.plane.place(&cursor.index));
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let is_vector = cursor.plane.rows.is_none();
        let gutter = digits(if is_vector { columns } else { rows } - 1) + 1;
        let room = width.saturating_sub(gutter);
        let cells = Cells::fitting(
            cursor.digits.max(digits(if is_vector { columns.min(100) - 1 } else { columns - 1 })),
            columns,
            room,
        );
        let mut fitting = cells.within(room);
        cursor.pace = [1, 1];
        if is_vector && fitting < columns {
            fitting = [20, 10, 5].into_iter().find(|&round| round <= fitting).unwrap_or(fitting);
            (rows, columns, place) = (columns.div_ceil(fitting), fitting, [place[1] / fitting, place[1] % fitting]);
            cursor.pace[0] = fitting;
        }
        cursor.page = height.saturating_sub(1).max(1);
        let sight = |axis: usize, visible: usize, total: usize| {
            let first = scrolled(cursor.corner[axis], place[axis], visible, total);
            first..total.min(first + visible)
        };
        let (shown_rows, shown_columns) = (sight(0, cursor.page, rows), sight(1, fitting, columns));
        cursor.corner = [shown_rows.start, shown_columns.start];
        let (at, total) = cursor.stepped.map_or((0, 1), |axis| (cursor.index[axis], shape[axis]));
        let across = (width + GAP) / (gutter + 1 + GAP).saturating_add(columns.saturating_mul(cells.width()));
        let tiles = if neighbours { (across * (height / (rows + 2))).max(1) } else { 1 };
        let planes = at - at % tiles..total.min(at - at % tiles + tiles);
        Self { cells, gutter, rows: shown_rows, columns: shown_columns, planes, across: across.max(1) }
    }

    /// Each plane in sight: an index within it, and its cells.
    fn read(&self, subject: &Subject) -> Result<Vec<(Vec<usize>, Grid)>> {
        let (plane, length) = (subject.cursor.plane, self.columns.len());
        let (rows, columns): (Run, Run) = match plane.rows {
            Some(_) => (self.rows.clone().into(), self.columns.clone().into()),
            None => {
                ((0..1).into(), (self.rows.start * length..subject.array.count().min(self.rows.end * length)).into())
            }
        };
        let read = |at| {
            let mut index = subject.cursor.index.clone();
            subject.cursor.stepped.into_iter().for_each(|axis| index[axis] = at);
            Grid::read(&subject.array, plane, &index, rows, columns).map(|grid| (index, grid))
        };
        self.planes.clone().map(read).collect()
    }
}

/// Draws the cells round the cursor, and returns the colours that it gave to addresses.
pub fn draw(screen: &mut Screen, area: Rect, subject: &mut Subject, options: &Options) -> Result<Shading> {
    // The width of a cell decides what is read, and what is read decides the width.
    let (fit, planes, texts) = loop {
        let fit = Fit::new(area, subject, options.is_alone);
        let planes = fit.read(subject)?;
        let texts = texts(subject, &planes)?;
        let widest = texts.iter().map(String::len).max().unwrap_or(1);
        if widest <= subject.cursor.digits {
            break (fit, planes, texts);
        }
        subject.cursor.digits = widest;
    };
    let extent = planes.iter().map(|(_, grid)| grid.extent()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    let shading = Shading::new(storage_elements(&subject.array), extent.unwrap_or_default());
    let (plane, mut texts) = (subject.cursor.plane, texts.into_iter());
    let (width, height) = (fit.gutter + 1 + GAP + fit.columns.len() * fit.cells.width(), fit.rows.len() + 2);
    for (nth, (through, grid)) in planes.iter().enumerate() {
        let mut area = part(area, nth % fit.across * width, nth / fit.across * height, width, height);
        if planes.len() > 1 {
            let style = if *through == subject.cursor.index { theme::STRONG } else { theme::FAINT };
            screen.line(area, 0, Span::styled(plane.subscript(through), style));
            area = below(area, 1);
        }
        if plane.columns.is_some() && area.height > 1 {
            let heads = fit.cells.spans(fit.columns.clone().map(|column| (column.to_string(), theme::FAINT)), None);
            screen.line(part(area, fit.gutter, 0, usize::MAX, 1), 0, heads);
            area = below(area, 1);
        }
        for (row, cells) in grid.cells.chunks(fit.columns.len()).enumerate() {
            let first = match plane.rows {
                Some(_) => [grid.rows.at(row), grid.columns.start],
                None => [0, grid.columns.at(row * fit.columns.len())],
            };
            let indices =
                (0..cells.len()).map(|column| plane.index_at(through, [first[0], first[1] + column])).collect_vec();
            let style = |(index, &cell): (&Vec<usize>, &Cell)| {
                (options.paint)(index, cell)
                    .or(alarm(cell.value))
                    .unwrap_or(theme::filled(shading.colour(cell.position)))
            };
            let cursor = indices.iter().position(|index| options.marks_cursor && *index == subject.cursor.index);
            let spans =
                fit.cells.spans(texts.by_ref().take(cells.len()).zip(indices.iter().zip(cells).map(style)), cursor);
            let is_labelled = plane.rows.is_some() || subject.cursor.pace[0] > 1;
            let label = if is_labelled { first[usize::from(plane.rows.is_none())].to_string() } else { String::new() };
            screen.line(
                area,
                row,
                Line::from_iter([faint(format!("{label:>0$} ", fit.gutter - 1))].into_iter().chain(spans)),
            );
            for (column, index) in indices.into_iter().enumerate() {
                screen.target(
                    part(area, fit.gutter + column * fit.cells.width(), row, fit.cells.width(), 1),
                    Target::Index(index),
                );
            }
        }
    }
    Ok(shading)
}

/// What each cell says. One without a value says its position.
fn texts(subject: &Subject, planes: &[(Vec<usize>, Grid)]) -> Result<Vec<String>> {
    let tensor = &subject.array;
    if subject.cursor.mode == Mode::Bytes && tensor.has_data() {
        let windows = planes
            .iter()
            .map(|(index, grid)| subject.cursor.plane.window(tensor.layout(), index, grid.rows, grid.columns));
        let bytes: Vec<_> = windows.map(|window| tensor.window(window?)?.to_bytes()).flatten_ok().try_collect()?;
        return Ok(bytes
            .chunks(tensor.dtype().size())
            .map(|element| format!("{:02x}", element.iter().format("")))
            .collect());
    }
    let notation = Notation::fitting(planes.iter().flat_map(|(_, grid)| grid.values()));
    let text = |cell: &Cell| cell.value.map_or_else(|| format!("@{}", cell.position), |value| notation.write(value));
    Ok(planes.iter().flat_map(|(_, grid)| &grid.cells).map(text).collect())
}
