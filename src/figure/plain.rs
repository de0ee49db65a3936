//! A diagram as text. With no colour to link them, each table has beside it what the colours would say.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::diagram::{Diagram, Place, Strip};
use super::marking::{Element, Emphasis};
use super::sample::{Table, View};

const WIDTH: usize = 80;
const LEFT_OUT: &str = "…";

/// The lines of the figure.
pub fn to_text(diagrams: &[Diagram]) -> Vec<String> {
    let blocks = diagrams.iter().flat_map(|diagram| {
        let strip = diagram.strip.as_ref().map(|strip| memory(strip, &diagram.views));
        diagram.views.iter().map(view).chain(strip)
    });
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
        let labels = table(view, plane, view.label, |element| &element.label);
        let keys = view.key.map(|key| table(view, plane, key, |element| &element.key)).unwrap_or_default();
        if keys.is_empty() || widest(&labels) + 4 + widest(&keys) > WIDTH {
            lines.extend(labels.into_iter().chain(keys));
        } else {
            let width = widest(&labels) + 4;
            lines.extend(labels.iter().zip(keys).map(|(left, right)| pad_right(left, width) + &right));
        }
    }
    lines
}

fn table(view: &View, table: &Table, title: &str, text: impl Fn(&Element) -> &str) -> Vec<String> {
    let labels =
        |indices: &Vec<Option<usize>>| indices.iter().map(|at| or_left_out(at, usize::to_string)).collect_vec();
    let [rows, columns] = view.indices.each_ref().map(|indices| indices.as_ref().map(labels).unwrap_or_default());
    let cell = |element: &Option<Element>| or_left_out(element, |element| marked(element, text(element)));
    let cells = table.rows.iter().map(|row| row.iter().map(cell).collect_vec()).collect_vec();
    let totals = view
        .totals
        .as_ref()
        .map(|(name, totals)| ((*name).to_owned(), totals.iter().map(usize::to_string).collect_vec()));
    let margin = widest(rows.iter().chain(totals.iter().map(|(name, _)| name)));
    let width = widest(cells.iter().flatten().chain(&columns));
    // Only the smallest tiles are fenced: the borders of the larger lie among theirs.
    let [tile_rows, tile_columns] = view.borders.each_ref().map(|sizes| sizes.first().copied().unwrap_or(usize::MAX));
    let line = |label: &str, bar: &str, cells: &[String]| {
        let tiles = cells.chunks(tile_columns).map(|cells| spaced(cells, width)).join(&format!(" {bar}"));
        format!("  {label:>margin$} {bar}{tiles}")
    };
    let mut lines = vec![format!("  {title}{}", table.subscript)];
    lines.extend((!columns.is_empty()).then(|| line("", " ", &columns)));
    for (nth, row) in cells.iter().enumerate() {
        if nth > 0 && nth % tile_rows == 0 {
            let fence = row.chunks(tile_columns).map(|cells| "─".repeat(cells.len() * (width + 1))).join("─┼");
            lines.push(format!("  {:margin$} ├{fence}", ""));
        }
        lines.push(line(rows.get(nth).map_or("", String::as_str), "│", row));
    }
    lines.extend(totals.map(|(name, totals)| line(&name, " ", &totals)));
    lines
}

/// A star marks what is highlighted, and a dot an element of which there is nothing to say.
fn marked(element: &Element, text: &str) -> String {
    match element.emphasis {
        Emphasis::Highlighted => format!("*{}", text.replace(' ', "")),
        _ if text.is_empty() => "·".to_owned(),
        _ => text.replace(' ', ""),
    }
}

fn memory(strip: &Strip, views: &[View]) -> Vec<String> {
    let lane =
        |cell: &dyn Fn(&Place) -> String| strip.places.iter().map(|place| or_left_out(place, cell)).collect_vec();
    let mut lanes = vec![("address".to_owned(), lane(&|place| place.element.address.to_string()))];
    if strip.places.iter().flatten().any(|place| !place.element.label.is_empty()) {
        lanes.push((strip.label.to_owned(), lane(&|place| marked(&place.element, &place.element.label))));
    }
    for (nth, view) in views.iter().enumerate() {
        let visits = lane(&|place| place.visits[nth].clone().unwrap_or_else(|| "·".to_owned()));
        lanes.push((format!("order in {}", view.name), visits));
    }
    let margin = widest(lanes.iter().map(|(label, _)| label));
    let width = widest(lanes.iter().flat_map(|(_, cells)| cells));
    let total = strip.places.len();
    let fitting = (WIDTH.saturating_sub(margin + 3) / (width + 1)).max(4);
    let per_row = total.div_ceil(total.div_ceil(fitting).max(1)).max(1);
    let mut lines = vec![format!("memory  {}", strip.caption)];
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
