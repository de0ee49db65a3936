//! A diagram as SVG. Colour links each cell to its place in memory, and so does the address in its
//! corner, for print in grey.

use itertools::Itertools;

use super::Rgb;
use super::canvas::{Anchor, Canvas, Font};
use super::diagram::{Diagram, Element, Move, Place, Table, View};

const INK: Rgb = Rgb(20, 22, 28);
const GREY: Rgb = Rgb(96, 102, 114);
const EDGE: Rgb = Rgb(196, 200, 208);
const WHITE: Rgb = Rgb(255, 255, 255);

const NAME: Font = Font { size: 16.0, colour: INK, bold: true };
const VALUE: Font = Font { size: 14.0, colour: INK, bold: false };
const CAPTION: Font = Font { size: 12.0, colour: GREY, bold: false };
const LABEL: Font = Font { size: 11.0, colour: GREY, bold: false };
const VISIT: Font = Font { colour: INK, ..LABEL };
const CORNER: Font = Font { size: 8.0, colour: Rgb(58, 62, 74), bold: false };

/// Rows of views, of planes and of memory break before they pass this width.
const PAGE_WIDTH: f64 = 1280.0;
const CELL_HEIGHT: f64 = 34.0;
const LINE: f64 = 18.0;
const GAP: f64 = 28.0;

pub fn to_svg(diagrams: &[Diagram]) -> String {
    let mut canvas = Canvas::default();
    let mut top = 0.0;
    for diagram in diagrams {
        let mut painter = Painter { cell_width: cell_width(diagram), canvas: &mut canvas, diagram };
        painter.views(top);
        painter.memory(painter.canvas.bottom() + GAP);
        top = canvas.bottom() + 1.5 * GAP;
    }
    let names = diagrams.iter().flat_map(|diagram| &diagram.views).map(|view| &view.name).join(", ");
    canvas.finish(&format!("The values and memory of {names}"), 16.0)
}

fn cell_width(diagram: &Diagram) -> f64 {
    let needed = |place: &Place| {
        let labels = place.visits.iter().flatten().cloned().chain([place.element.address.to_string()]);
        labels.map(|label| LABEL.width(&label)).fold(VALUE.width(&place.element.value), f64::max)
    };
    diagram.places().map(needed).fold(24.0, f64::max) + 12.0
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
    cell_width: f64,
}

impl Painter<'_> {
    fn views(&mut self, mut top: f64) {
        let mut left = 0.0;
        for view in &self.diagram.views {
            let planes = view.planes.iter().map(|plane| self.plane_width(view, plane.as_ref()) + GAP).sum::<f64>();
            let width = (planes - GAP).max(NAME.width(&view.name)).max(widest(CAPTION, &view.captions));
            if left > 0.0 && left + width > PAGE_WIDTH {
                (left, top) = (0.0, self.canvas.bottom() + GAP);
            }
            self.view(view, [left, top]);
            left += width + 1.5 * GAP;
        }
    }

    fn view(&mut self, view: &View, [start, mut top]: [f64; 2]) {
        top += NAME.size;
        self.canvas.text([start, top], Anchor::Start, NAME, &view.name);
        for caption in &view.captions {
            top += LINE;
            self.canvas.text([start, top], Anchor::Start, CAPTION, caption);
        }
        let (mut left, mut top) = (start, top + 8.0);
        for plane in &view.planes {
            let width = self.plane_width(view, plane.as_ref());
            if left > start && left + width > PAGE_WIDTH {
                (left, top) = (start, self.canvas.bottom() + LINE);
            }
            match plane {
                Some(table) => self.table(view, table, [left, top]),
                None => self.left_out([left, top + 2.0 * LINE], "⋯"),
            }
            left += width + GAP;
        }
    }

    /// The room for the row indices.
    fn margin(view: &View) -> f64 {
        view.indices[0].as_ref().map_or(0.0, |rows| widest(LABEL, rows.iter().flatten().map(usize::to_string)) + 8.0)
    }

    fn plane_width(&self, view: &View, plane: Option<&Table>) -> f64 {
        let Some(table) = plane else { return self.cell_width };
        let columns = table.rows.first().map_or(0, Vec::len);
        Self::margin(view) + (columns as f64 * self.cell_width).max(LABEL.width(&table.subscript))
    }

    fn table(&mut self, view: &View, table: &Table, [left, mut top]: [f64; 2]) {
        let (left, width) = (left + Self::margin(view), self.cell_width);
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
            self.canvas.text([left - 6.0, top + centre * CELL_HEIGHT + 4.0], Anchor::End, LABEL, &index);
        }
        for (down, row) in table.rows.iter().enumerate() {
            for (across, element) in row.iter().enumerate() {
                let [x, y] = [left + across as f64 * width, top + down as f64 * CELL_HEIGHT];
                match element {
                    Some(element) => {
                        self.cell([x, y], element, true, 25.0);
                        self.canvas.text([x + 4.0, y + 10.0], Anchor::Start, CORNER, &element.address.to_string());
                    }
                    None => self.left_out([x, y], if row.iter().any(Option::is_some) { "⋯" } else { "⋮" }),
                }
            }
        }
    }

    fn cell(&mut self, [x, y]: [f64; 2], element: &Element, is_used: bool, baseline: f64) {
        let colour = self.diagram.shading.colour(element.address);
        let (fill, edge, font) = match is_used {
            true => (colour, colour.towards(INK, 0.25), VALUE),
            false => (WHITE, EDGE, Font { colour: GREY.towards(WHITE, 0.3), ..VALUE }),
        };
        self.canvas.rectangle([x + 1.0, y + 1.0], [self.cell_width - 2.0, CELL_HEIGHT - 2.0], fill, edge);
        self.canvas.text([x + self.cell_width / 2.0, y + baseline], Anchor::Middle, font, &element.value);
    }

    fn left_out(&mut self, [x, y]: [f64; 2], dots: &str) {
        self.canvas.text([x + self.cell_width / 2.0, y + 22.0], Anchor::Middle, Font { colour: GREY, ..VALUE }, dots);
    }

    fn memory(&mut self, top: f64) {
        let Diagram { views, memory, caption, .. } = self.diagram;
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
                let Some(Place { element, visits }) = place else {
                    self.left_out([x, top], "⋯");
                    continue;
                };
                let centre = x + self.cell_width / 2.0;
                self.canvas.text([centre, top - 5.0], Anchor::Middle, LABEL, &element.address.to_string());
                self.cell([x, top], element, visits.iter().any(Option::is_some), 22.0);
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
