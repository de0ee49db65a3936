//! A diagram as SVG. Colour links each cell to its place in memory, and so does the key in its
//! corner, for print in grey.

use itertools::Itertools;

use super::Rgb;
use super::canvas::{Anchor, Canvas, Font};
use super::diagram::{Diagram, Place, Strip};
use super::marking::{Element, Emphasis};
use super::sample::{Move, Table, View};

const INK: Rgb = Rgb(20, 22, 28);
const GREY: Rgb = Rgb(96, 102, 114);
const EDGE: Rgb = Rgb(196, 200, 208);

const NAME: Font = Font { size: 16.0, colour: INK, bold: true };
const VALUE: Font = Font { size: 14.0, colour: INK, bold: false };
const CAPTION: Font = Font { size: 12.0, colour: GREY, bold: false };
const LABEL: Font = Font { size: 11.0, colour: GREY, bold: false };
const VISIT: Font = Font { colour: INK, ..LABEL };
const SMALL: Font = Font { size: 10.0, ..VALUE };
const CORNER: Font = Font { size: 8.0, ..VALUE };

/// Rows of views, of planes and of memory break before they pass this width.
const PAGE_WIDTH: f64 = 1280.0;
/// Two tiles of 32×32 fit side by side in this.
const TILE_PAGE_WIDTH: f64 = 2400.0;
const CELL_HEIGHT: f64 = 34.0;
const SMALL_HEIGHT: f64 = 22.0;
const LINE: f64 = 18.0;
const GAP: f64 = 28.0;

pub fn to_svg(diagrams: &[Diagram]) -> String {
    let mut canvas = Canvas::default();
    let mut top = 0.0;
    for diagram in diagrams {
        let mut painter = Painter::new(&mut canvas, diagram);
        painter.views(top);
        if let Some(strip) = &diagram.strip {
            painter.strip(strip, painter.canvas.bottom() + GAP);
        }
        top = canvas.bottom() + 1.5 * GAP;
    }
    let names = diagrams.iter().flat_map(|diagram| &diagram.views).map(|view| &view.name);
    let names = names.filter(|name| *name != "memory").join(", ");
    canvas.finish(&format!("The values and memory of {names}"), 16.0)
}

fn elements(view: &View) -> impl Iterator<Item = &Element> + Clone {
    view.planes.iter().flatten().flat_map(|table| &table.rows).flatten().flatten()
}

/// What a large cell says in its middle and in its corner. A label's second word takes the place of the key.
fn texts(element: &Element, has_key: bool) -> (&str, &str) {
    element.label.split_once(' ').unwrap_or((&element.label, if has_key { &element.key } else { "" }))
}

/// The fill, and the font for text on it.
fn look(element: &Element, font: Font) -> (Rgb, Font) {
    let faded = Font { colour: GREY.towards(Rgb::WHITE, 0.3), ..font };
    match element.emphasis {
        Emphasis::Normal => (element.colour, Font { colour: element.colour.ink(), ..font }),
        Emphasis::Highlighted => (element.colour, Font { colour: element.colour.ink(), bold: true, ..font }),
        Emphasis::Dimmed => (element.colour.towards(Rgb::WHITE, 0.62), faded),
        Emphasis::Unused => (Rgb::WHITE, faded),
    }
}

fn widest<T: AsRef<str>>(font: Font, texts: impl IntoIterator<Item = T>) -> f64 {
    texts.into_iter().map(|text| font.width(text.as_ref())).fold(0.0, f64::max)
}

fn move_label(step: &Move) -> String {
    format!("{}: {:+}", step.axis, step.stride)
}

struct Painter<'a> {
    canvas: &'a mut Canvas,
    diagram: &'a Diagram,
    /// Of the large cells, which views and the strip share.
    cell_width: f64,
    page_width: f64,
}

impl<'a> Painter<'a> {
    fn new(canvas: &'a mut Canvas, diagram: &'a Diagram) -> Self {
        let places = diagram.strip.iter().flat_map(|strip| strip.places.iter().flatten());
        let beside = places
            .clone()
            .flat_map(|place| place.visits.iter().flatten().cloned().chain([place.element.address.to_string()]));
        let large = diagram.views.iter().filter(|view| !view.is_tile).flat_map(elements);
        let labels = large.clone().chain(places.map(|place| &place.element)).map(|element| texts(element, false).0);
        let keys = widest(CORNER, large.map(|element| &element.key)) - 4.0;
        let cell_width = widest(VALUE, labels).max(widest(LABEL, beside)).max(keys).max(24.0) + 12.0;
        let page_width = if diagram.views.iter().any(|view| view.is_tile) { TILE_PAGE_WIDTH } else { PAGE_WIDTH };
        Self { canvas, diagram, cell_width, page_width }
    }

    fn views(&mut self, mut top: f64) {
        let (mut left, views) = (0.0, &self.diagram.views);
        // Tables that stand side by side start at one height.
        let caption_lines = views.iter().map(|view| view.captions.len()).max().unwrap_or(0);
        for view in views {
            let planes = view.planes.iter().map(|plane| self.plane_width(view, plane.as_ref()) + GAP).sum::<f64>();
            let width = (planes - GAP).max(NAME.width(&view.name)).max(widest(CAPTION, &view.captions));
            if left > 0.0 && left + width > self.page_width {
                (left, top) = (0.0, self.canvas.bottom() + GAP);
            }
            self.view(view, [left, top], caption_lines);
            left += width + 1.5 * GAP;
        }
    }

    fn view(&mut self, view: &View, [start, mut top]: [f64; 2], caption_lines: usize) {
        top += NAME.size;
        self.canvas.text([start, top], Anchor::Start, NAME, &view.name);
        for (nth, caption) in view.captions.iter().enumerate() {
            self.canvas.text([start, top + (nth + 1) as f64 * LINE], Anchor::Start, CAPTION, caption);
        }
        let (mut left, mut top) = (start, top + caption_lines as f64 * LINE + 8.0);
        for plane in &view.planes {
            let width = self.plane_width(view, plane.as_ref());
            if left > start && left + width > self.page_width {
                (left, top) = (start, self.canvas.bottom() + LINE);
            }
            match plane {
                Some(table) => self.table(view, table, [left, top]),
                None => self.left_out([left, top + 2.0 * LINE], [self.cell_width, CELL_HEIGHT], "⋯"),
            }
            left += width + GAP;
        }
    }

    /// The room for the row indices.
    fn margin(view: &View) -> f64 {
        let totals = view.totals.iter().map(|(name, _)| (*name).to_owned());
        let rows = view.indices[0].as_ref().map(|rows| rows.iter().flatten().map(usize::to_string).chain(totals));
        rows.map_or(0.0, |rows| widest(LABEL, rows) + 8.0)
    }

    fn cell_size(&self, view: &View) -> [f64; 2] {
        if !view.is_tile {
            return [self.cell_width, CELL_HEIGHT];
        }
        let heads = widest(LABEL, view.indices[1].iter().flatten().flatten().map(usize::to_string));
        let labels = widest(SMALL, elements(view).map(|element| &element.label));
        [(labels.max(heads) + 4.0).max(SMALL_HEIGHT), SMALL_HEIGHT]
    }

    fn plane_width(&self, view: &View, plane: Option<&Table>) -> f64 {
        let Some(table) = plane else { return self.cell_width };
        let columns = view.indices[1].as_ref().map_or(1, Vec::len);
        Self::margin(view) + (columns as f64 * self.cell_size(view)[0]).max(LABEL.width(&table.subscript))
    }

    fn table(&mut self, view: &View, table: &Table, [left, mut top]: [f64; 2]) {
        let (left, size @ [width, height]) = (left + Self::margin(view), self.cell_size(view));
        if !table.subscript.is_empty() {
            top += LINE;
            self.canvas.text([left, top - 4.0], Anchor::Start, VISIT, &table.subscript);
        }
        let [rows, columns] = view.indices.each_ref().map(|indices| {
            let indices = indices.iter().flatten().enumerate();
            indices.filter_map(|(nth, index)| Some((nth as f64 + 0.5, index.as_ref()?.to_string())))
        });
        top += LINE;
        for (centre, index) in columns {
            self.canvas.text([left + centre * width, top - 5.0], Anchor::Middle, LABEL, &index);
        }
        for (centre, index) in rows {
            self.canvas.text([left - 6.0, top + centre * height + 4.0], Anchor::End, LABEL, &index);
        }
        let at = |down: usize, across: usize| [left + across as f64 * width, top + down as f64 * height];
        let mut highlighted = Vec::new();
        for (down, row) in table.rows.iter().enumerate() {
            for (across, element) in row.iter().enumerate() {
                let corner = at(down, across);
                match element {
                    None => self.left_out(corner, size, if row.iter().any(Option::is_some) { "⋯" } else { "⋮" }),
                    Some(element) if view.is_tile => self.small_cell(corner, size, element),
                    Some(element) => self.cell(corner, element, view.key.is_some()),
                }
                if element.as_ref().is_some_and(|element| element.emphasis == Emphasis::Highlighted) {
                    highlighted.push([(0, 0), (0, 1), (1, 1), (1, 0), (0, 0)].map(|(i, j)| at(down + i, across + j)));
                }
            }
        }
        let counts = [table.rows.len(), table.rows.first().map_or(0, Vec::len)];
        self.borders(&view.borders, counts, at);
        highlighted.iter().for_each(|outline| self.canvas.line(outline, 1.6, INK));
        if let Some((name, totals)) = &view.totals {
            self.totals(name, totals, at(counts[0], 0), width);
        }
    }

    /// The lines between nested tiles: the larger the tile, the heavier its line.
    fn borders(&mut self, sizes: &[Vec<usize>; 2], [rows, columns]: [usize; 2], at: impl Fn(usize, usize) -> [f64; 2]) {
        if sizes.iter().all(Vec::is_empty) {
            return;
        }
        let weight = |sizes: &[usize], count: usize, edge: usize| match edge % count {
            0 => Some(2.0),
            _ => sizes.iter().rev().position(|&size| edge.is_multiple_of(size)).map(|level| 2.0 / (1 + level) as f64),
        };
        let across = (0..=rows).filter_map(|row| Some((weight(&sizes[0], rows, row)?, [at(row, 0), at(row, columns)])));
        let down = (0..=columns)
            .filter_map(|column| Some((weight(&sizes[1], columns, column)?, [at(0, column), at(rows, column)])));
        across.chain(down).for_each(|(weight, ends)| self.canvas.line(&ends, weight, GREY.towards(INK, 0.5)));
    }

    /// A bar under each column, red where it is longer than 1.
    fn totals(&mut self, name: &str, totals: &[usize], [left, top]: [f64; 2], width: f64) {
        self.canvas.text([left - 6.0, top + LINE], Anchor::End, LABEL, name);
        for (nth, &total) in totals.iter().enumerate().filter(|(_, total)| **total > 0) {
            let (x, colour) = (left + nth as f64 * width, if total > 1 { Rgb(200, 40, 50) } else { Rgb(40, 140, 80) });
            self.canvas.text(
                [x + width / 2.0, top + LINE],
                Anchor::Middle,
                Font { colour, bold: true, ..LABEL },
                &total.to_string(),
            );
            for turn in 0..total {
                self.canvas.square([x + 2.0, top + LINE + 5.0 + 4.0 * turn as f64], [width - 4.0, 3.0], colour);
            }
        }
    }

    fn cell(&mut self, [x, y]: [f64; 2], element: &Element, has_key: bool) {
        let (middle, corner) = texts(element, has_key);
        let baseline = if corner.is_empty() { 22.0 } else { 25.0 };
        let (fill, font) = look(element, VALUE);
        let edge = if element.emphasis == Emphasis::Unused { EDGE } else { fill.towards(INK, 0.25) };
        self.canvas.rectangle([x + 1.0, y + 1.0], [self.cell_width - 2.0, CELL_HEIGHT - 2.0], fill, edge);
        self.canvas.text([x + self.cell_width / 2.0, y + baseline], Anchor::Middle, font, middle);
        self.canvas.text(
            [x + 4.0, y + 10.0],
            Anchor::Start,
            Font { colour: font.colour.towards(fill, 0.2), ..CORNER },
            corner,
        );
    }

    fn small_cell(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], element: &Element) {
        let (fill, font) = look(element, SMALL);
        let label =
            if element.emphasis == Emphasis::Unused && element.label.is_empty() { "·" } else { &element.label };
        self.canvas.square([x + 0.5, y + 0.5], [width - 1.0, height - 1.0], fill);
        self.canvas.text([x + width / 2.0, y + 14.5], Anchor::Middle, font, label);
    }

    fn left_out(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], dots: &str) {
        self.canvas.text(
            [x + width / 2.0, y + height / 2.0 + 5.0],
            Anchor::Middle,
            Font { colour: GREY, ..VALUE },
            dots,
        );
    }

    fn strip(&mut self, Strip { places: memory, caption, .. }: &Strip, top: f64) {
        let views = &self.diagram.views;
        self.canvas.text([0.0, top + NAME.size], Anchor::Start, NAME, "memory");
        self.canvas.text([NAME.width("memory "), top + NAME.size], Anchor::Start, CAPTION, caption);
        let labels = views.iter().map(|view| format!("order in {}", view.name)).collect_vec();
        let moves = views.iter().flat_map(|view| &view.moves).map(move_label);
        let left = widest(LABEL, moves.chain(labels.clone())) + 10.0;
        let fitting = (((PAGE_WIDTH - left) / self.cell_width) as usize).max(8);
        for row in memory.chunks(memory.len().div_ceil(memory.len().div_ceil(fitting).max(1)).max(1)) {
            let top = self.canvas.bottom() + LINE + 8.0;
            self.canvas.text([left - 10.0, top - 5.0], Anchor::End, LABEL, "address");
            for (nth, place) in row.iter().enumerate() {
                let x = left + nth as f64 * self.cell_width;
                let Some(Place { element, .. }) = place else {
                    self.left_out([x, top], [self.cell_width, CELL_HEIGHT], "⋯");
                    continue;
                };
                let centre = x + self.cell_width / 2.0;
                self.canvas.text([centre, top - 5.0], Anchor::Middle, LABEL, &element.address.to_string());
                self.cell([x, top], element, false);
            }
            for (nth, label) in labels.iter().enumerate() {
                self.lane(row, nth, label, left);
            }
        }
    }

    /// Under a row of memory: the order in which the `nth` view reads it, and an arrow for each stride.
    fn lane(&mut self, row: &[Option<Place>], nth: usize, label: &str, left: f64) {
        let (baseline, width) = (self.canvas.bottom() + 14.0, self.cell_width);
        let places = row.iter().enumerate();
        let places = places.filter_map(|(at, place)| Some((left + (at as f64 + 0.5) * width, place.as_ref()?)));
        self.canvas.text([left - 10.0, baseline], Anchor::End, LABEL, label);
        for (centre, place) in places.clone() {
            self.canvas.text([centre, baseline], Anchor::Middle, VISIT, place.visits[nth].as_deref().unwrap_or("·"));
        }
        let centre = |address| places.clone().find(|(_, place)| place.element.address == address).map(|(x, _)| x);
        let mut floor = baseline + 4.0;
        for step in self.diagram.views[nth].moves.iter().sorted_by_key(|step| step.stride.unsigned_abs()) {
            let (y, edges) = (baseline + 5.0, [left, left + row.len() as f64 * width]);
            let [behind, ahead] = if step.stride < 0 { [edges[1], edges[0]] } else { edges };
            let (from, to) = (centre(step.from), centre(step.from + step.stride));
            floor += if from.or(to).is_some() { 15.0 } else { 0.0 };
            // An arrow whose ends lie in different rows leaves one at its edge, and enters the other.
            match (from, to) {
                (Some(at), _) if step.stride == 0 => self.canvas.arrow(at - 5.0, at + 5.0, y, floor, GREY),
                (Some(from), Some(to)) => self.canvas.arrow(from, to, y, floor, GREY),
                (Some(from), None) => self.canvas.arrow_tail(from, ahead, y, floor, GREY),
                (None, Some(to)) => self.canvas.arrow_end(behind, to, y, floor, GREY),
                (None, None) => continue,
            }
            let from = from.unwrap_or(behind);
            // A label stands behind its arrow, where the longer ones below cannot run through it.
            let (x, anchor) = if step.stride < 0 { (from + 8.0, Anchor::Start) } else { (from - 12.0, Anchor::End) };
            self.canvas.text([x, floor], anchor, LABEL, &move_label(step));
        }
    }
}
