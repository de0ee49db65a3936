//! A diagram as text. With no colour to link them, each table has its addresses beside it.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::diagram::{Diagram, Element, Place, Table, View};

const WIDTH: usize = 80;
const LEFT_OUT: &str = "…";

/// The lines of the figure.
pub fn to_text(diagrams: &[Diagram]) -> Vec<String> {
    let blocks = diagrams.iter().flat_map(|diagram| diagram.views.iter().map(view).chain([memory(diagram)]));
    let lines = Itertools::intersperse(blocks, vec![String::new()]).flatten();
    lines.map(|line| line.trim_end().to_owned()).collect()
}

fn view(view: &View) -> Vec<String> {
    let mut lines = vec![format!("{}  {}", view.name, view.captions.join(", "))];
    for plane in &view.planes {
        let Some(plane) = plane else {
            lines.push(format!("  {LEFT_OUT}"));
            continue;
        };
        let values = table(view, plane, "values", |element| element.value.clone());
        let addresses = table(view, plane, "addresses", |element| element.address.to_string());
        if plane.rows.iter().flatten().flatten().all(|element| element.value.is_empty()) {
            lines.extend(addresses);
        } else if widest(&values) + 4 + widest(&addresses) > WIDTH {
            lines.extend(values.into_iter().chain(addresses));
        } else {
            let width = widest(&values) + 4;
            lines.extend(values.iter().zip(addresses).map(|(left, right)| pad_right(left, width) + &right));
        }
    }
    lines
}

fn table(view: &View, table: &Table, title: &str, cell: impl Fn(&Element) -> String) -> Vec<String> {
    let labels =
        |indices: &Vec<Option<usize>>| indices.iter().map(|at| or_left_out(at, usize::to_string)).collect_vec();
    let [rows, columns] = view.indices.each_ref().map(|indices| indices.as_ref().map(labels).unwrap_or_default());
    let cells = table.rows.iter().map(|row| row.iter().map(|element| or_left_out(element, &cell)).collect_vec());
    let cells = cells.collect_vec();
    let (margin, width) = (widest(&rows), widest(cells.iter().flatten().chain(&columns)));
    let line = |label: &str, bar: char, cells: &[String]| format!("  {label:>margin$} {bar}{}", spaced(cells, width));
    let mut lines = vec![format!("  {title}{}", table.subscript)];
    lines.extend((!columns.is_empty()).then(|| line("", ' ', &columns)));
    lines.extend(cells.iter().enumerate().map(|(nth, row)| line(rows.get(nth).map_or("", String::as_str), '│', row)));
    lines
}

fn memory(diagram: &Diagram) -> Vec<String> {
    let lane =
        |cell: &dyn Fn(&Place) -> String| diagram.memory.iter().map(|place| or_left_out(place, cell)).collect_vec();
    let mut lanes = vec![("address".to_owned(), lane(&|place| place.element.address.to_string()))];
    if diagram.places().any(|place| !place.element.value.is_empty()) {
        lanes.push(("value".to_owned(), lane(&|place| place.element.value.clone())));
    }
    for (nth, view) in diagram.views.iter().enumerate() {
        let visits = lane(&|place| place.visits[nth].clone().unwrap_or_else(|| "·".to_owned()));
        lanes.push((format!("order in {}", view.name), visits));
    }
    let margin = widest(lanes.iter().map(|(label, _)| label));
    let width = widest(lanes.iter().flat_map(|(_, cells)| cells));
    let total = diagram.memory.len();
    let fitting = (WIDTH.saturating_sub(margin + 3) / (width + 1)).max(4);
    let per_row = total.div_ceil(total.div_ceil(fitting).max(1)).max(1);
    let mut lines = vec![format!("memory  {}", diagram.caption)];
    for start in (0..total).step_by(per_row) {
        lines.extend((start > 0).then(String::new));
        for (label, cells) in &lanes {
            let cells = spaced(&cells[start..total.min(start + per_row)], width);
            lines.push(format!("  {} {cells}", pad_right(label, margin)));
        }
    }
    lines
}

fn or_left_out<T>(item: &Option<T>, write: impl Fn(&T) -> String) -> String {
    item.as_ref().map_or_else(|| LEFT_OUT.to_owned(), write)
}

fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| text.width()).max().unwrap_or(0)
}

fn spaced(cells: &[String], width: usize) -> String {
    cells.iter().map(|cell| format!(" {cell:>width$}")).collect()
}

fn pad_right(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}
