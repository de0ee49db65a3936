//! Values as a grid of numbers or raw bytes, with as many planes as fit.

use std::ops::Range;

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::cells::{Cells, Spacing, digits};
use super::fences::{self, Fences};
use super::values::Options;
use crate::error::Result;
use crate::figure::{Cell, Grid, Notation, Run, tile_borders};
use crate::tui::screen::{Screen, Target, below, part, scrolled};
use crate::tui::subject::{Mode, Subject};
use crate::tui::theme;

/// A tensor of up to this many elements is read whole, to find the room that it needs.
const MEASURED: usize = 1024;

/// Of a larger one, what would fit in this much room round the cursor.
const SAMPLED: Rect = Rect::new(0, 0, 16, 5);

/// One whole plane with its labels. A vector is wrapped over several rows.
#[derive(Clone, Copy)]
struct Tile {
    cells: Cells,
    gutter: usize,
    rows: usize,
    columns: usize,
    /// How many planes the tensor has.
    planes: usize,
    /// Between its rows, and between its columns.
    fences: [Fences; 2],
}

/// What is in sight.
struct Fit {
    tile: Tile,
    rows: Range<usize>,
    columns: Range<usize>,
    planes: Range<usize>,
    across: usize,
}

impl Tile {
    fn new(subject: &Subject, spacing: Spacing, width: usize) -> Self {
        let cursor = &subject.cursor;
        let ([mut rows, mut columns], is_vector) =
            (cursor.plane.size(subject.array.shape()), cursor.plane.rows.is_none());
        let planes = subject.array.count() / (rows * columns);
        let last_label = if is_vector { columns.min(100) } else { columns } - 1;
        let cells = Cells { digits: cursor.digits.max(digits(last_label)), spacing };
        let gutter = match is_vector {
            true if cells.span(columns) <= width => 0,
            _ => digits(if is_vector { columns } else { rows } - 1) + usize::from(spacing > Spacing::Tight),
        };
        if is_vector && gutter > 0 {
            let fitting = cells.within(width.saturating_sub(gutter));
            let wrapped = [20, 16, 10, 8, 5, 4].into_iter().find(|&round| round <= fitting).unwrap_or(fitting);
            (rows, columns) = (columns.div_ceil(wrapped), wrapped);
        }
        let [down, across] = if is_vector { Default::default() } else { tile_borders(&subject.array, cursor.plane) };
        let fences = [Fences::new(&down, 1), Fences::new(&across, 1 + usize::from(spacing == Spacing::Tall))];
        Self { cells, gutter, rows, columns, planes, fences }
    }

    fn size(&self) -> [usize; 2] {
        let headings = 1 + usize::from(self.planes > 1);
        let beside = self.gutter + self.fences[1].room(0..self.columns);
        let above = headings + self.fences[0].room(0..self.rows);
        [self.cells.span(self.columns).saturating_add(beside), self.cells.row(self.rows).saturating_add(above)]
    }

    /// Between planes that lie side by side.
    fn gap(&self) -> usize {
        if self.cells.spacing == Spacing::Tight { 1 } else { 2 }
    }

    /// How many planes to put side by side. Where it can, a row of them is one run along the last hidden axis.
    fn across(&self, subject: &Subject, width: usize) -> usize {
        let fitting =
            (width.saturating_add(self.gap()) / self.size()[0].saturating_add(self.gap())).clamp(1, self.planes);
        let run = subject.cursor.hidden_axes().map(|axis| subject.array.shape()[axis]).rfind(|&size| size > 1);
        match run.filter(|&run| run <= fitting) {
            Some(run) => fitting - fitting % run,
            None => self.planes.div_ceil(self.planes.div_ceil(fitting)),
        }
    }
}

/// Finds how wide the numbers are, before any is drawn.
pub fn measure(subject: &mut Subject) {
    let fit = match subject.array.count() {
        1..=MEASURED => {
            let tile = Tile::new(subject, Spacing::Tight, usize::MAX / 2);
            Fit { rows: 0..tile.rows, columns: 0..tile.columns, planes: 0..tile.planes, across: 1, tile }
        }
        count if count == 0 || subject.cursor.digits > 1 || subject.is_map() => return,
        _ => Fit::new(SAMPLED, &mut subject.clone(), Spacing::Tight),
    };
    // What cannot be read is reported when it is drawn.
    let texts = fit.read(subject).and_then(|planes| texts(subject, &planes)).unwrap_or_default();
    subject.cursor.digits = texts.iter().map(String::len).max().unwrap_or(1);
}

/// The columns and rows that show every element, within `width` if a plane can be that narrow.
pub fn size(subject: &Subject, spacing: Spacing, width: usize) -> [usize; 2] {
    let tile = Tile::new(subject, spacing, width);
    let ([width, height], across) = (tile.size(), tile.across(subject, width));
    [
        width.saturating_add(tile.gap()).saturating_mul(across) - tile.gap(),
        height.saturating_mul(tile.planes.div_ceil(across)),
    ]
}

/// The same for a single plane.
pub fn plane_size(subject: &Subject, spacing: Spacing, width: usize) -> [usize; 2] {
    Tile::new(subject, spacing, width).size()
}

impl Fit {
    fn new(area: Rect, subject: &mut Subject, spacing: Spacing) -> Self {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let tile = Tile::new(subject, spacing, width);
        let across = tile.across(subject, width);
        let tiles = if tile.size()[0] <= width { (across * (height / tile.size()[1])).max(1) } else { 1 };
        let first_plane = subject.nth_plane() / tiles * tiles;
        let cursor = &mut subject.cursor;
        let mut place = cursor.plane.place(&cursor.index);
        cursor.pace = [1, 1];
        if cursor.plane.rows.is_none() && tile.rows > 1 {
            (place, cursor.pace[0]) = ([place[1] / tile.columns, place[1] % tile.columns], tile.columns);
        }
        cursor.page =
            if spacing == Spacing::Tall { height.saturating_sub(2) / 2 } else { height.saturating_sub(1) }.max(1);
        cursor.page =
            tile.fences[0].fitting(cursor.page, tile.rows, height.saturating_sub(1), |rows| tile.cells.row(rows));
        let sight = |axis: usize, visible: usize, total: usize| {
            let first = scrolled(cursor.corner[axis], place[axis], visible, total);
            first..total.min(first + visible)
        };
        let room = width.saturating_sub(tile.gutter);
        let fitting =
            tile.fences[1].fitting(tile.cells.within(room), tile.columns, room, |columns| tile.cells.span(columns));
        let (rows, columns) = (sight(0, cursor.page, tile.rows), sight(1, fitting, tile.columns));
        cursor.corner = [rows.start, columns.start];
        Self { planes: first_plane..tile.planes.min(first_plane + tiles), tile, rows, columns, across }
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
        let read =
            |index: Vec<usize>| Grid::read(&subject.array, plane, &index, rows, columns).map(|grid| (index, grid));
        self.planes.clone().map(|nth| read(subject.index_in_plane(nth))).collect()
    }
}

/// Draws the cells round the cursor.
pub fn draw(screen: &mut Screen, area: Rect, subject: &mut Subject, options: &Options) -> Result<()> {
    // The width of a cell decides what is read, and what is read decides the width.
    let (fit, planes, texts) = loop {
        let fit = Fit::new(area, subject, options.spacing);
        let planes = fit.read(subject)?;
        let texts = texts(subject, &planes)?;
        let widest = texts.iter().map(String::len).max().unwrap_or(1);
        if widest <= subject.cursor.digits {
            break (fit, planes, texts);
        }
        subject.cursor.digits = widest;
    };
    let (plane, mut texts, Tile { cells, gutter, fences, .. }) = (subject.cursor.plane, texts.iter(), fit.tile);
    let [width, height] = fit.tile.size().map(|length| length.min(u16::MAX.into()));
    let label_style = |axis: Option<usize>| match axis.is_some_and(|axis| options.clashing.contains(&axis)) {
        true => theme::BAD.bold(),
        false => theme::FAINT,
    };
    let x_of =
        |column: usize| column * cells.width() + fences[1].room(fit.columns.start..fit.columns.start + column + 1);
    let y_of = |row: usize| cells.row(row) + fences[0].room(fit.rows.start..fit.rows.start + row + 1);
    let runs = fences[1].runs(fit.columns.clone());
    for (nth, (through, grid)) in planes.iter().enumerate() {
        let (x, y) = (nth % fit.across * (width + fit.tile.gap()), nth / fit.across * height);
        let mut area = part(area, x, y, width, height);
        if fit.tile.planes > 1 && usize::from(area.height) > cells.row(fit.rows.len()) + 1 {
            let style = if *through == subject.cursor.index { theme::PLAIN } else { theme::FAINT };
            let subscript = plane.subscript(through);
            let subscript = if subscript.len() > width { subscript.replace(' ', "") } else { subscript };
            screen.line(area, 0, Span::styled(subscript, style));
            area = below(area, 1);
        }
        if plane.columns.is_some() && area.height > 1 {
            for run in &runs {
                let heads = cells.labels(run.clone().map(|column| column.to_string()), label_style(plane.columns));
                screen.line(part(area, gutter + x_of(run.start - fit.columns.start), 0, usize::MAX, 1), 0, heads);
            }
            area = below(area, 1);
        }
        fences::draw(screen, part(area, gutter, 0, usize::MAX, usize::MAX), cells, fences, [&fit.rows, &fit.columns]);
        for (row, elements) in grid.cells.chunks(fit.columns.len()).enumerate() {
            let first = match plane.rows {
                Some(_) => [grid.rows.at(row), grid.columns.start],
                None => [0, grid.columns.at(row * fit.columns.len())],
            };
            if gutter > 0 {
                let (label, width) =
                    (first[usize::from(plane.rows.is_none())], gutter - usize::from(cells.spacing > Spacing::Tight));
                screen.line(area, y_of(row), Span::styled(format!("{label:>width$}"), label_style(plane.rows)));
            }
            let area = part(area, gutter, y_of(row), usize::MAX, 1);
            let mut drawn = Vec::new();
            for (column, (&cell, text)) in elements.iter().zip(texts.by_ref()).enumerate() {
                let index = plane.index_at(through, [first[0], first[1] + column]);
                drawn.push((cell, text.as_str(), (options.look)(&index, cell.position)));
                screen.target(part(area, x_of(column), 0, cells.width(), 1), Target::Index(index));
            }
            for run in &runs {
                let [start, end] = [run.start, run.end].map(|column| (column - fit.columns.start).min(drawn.len()));
                cells.draw(screen, part(area, x_of(start), 0, usize::MAX, 1), &subject.array, &drawn[start..end]);
            }
            // Without colour, a row's label would pass for one of its values.
            if !screen.has_colour && gutter > 0 && !drawn[0].2.is_marked {
                screen.line(part(area, 0, 0, 1, 1), 0, "│");
            }
        }
    }
    Ok(())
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
    let sign = if tensor.is_layout() { "" } else { "@" };
    let text =
        |cell: &Cell| cell.value.map_or_else(|| format!("{sign}{}", cell.position), |value| notation.write(value));
    Ok(planes.iter().flat_map(|(_, grid)| &grid.cells).map(text).collect())
}
