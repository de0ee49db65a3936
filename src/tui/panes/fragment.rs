//! The tile of a thread-value layout, with the thread that holds each element.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::cells::{Cells, Fill, Look, Spacing, digits};
use super::faint;
use crate::figure::{Cell, Holders, Rgb};
use crate::tui::keys::Motion;
use crate::tui::screen::{Screen, Target, below, part, scrolled};
use crate::tui::subject::Subject;
use crate::tui::theme;

/// The rows that it can fill: the heading, the tile and the cursor's line.
pub fn rows(holders: &Holders) -> usize {
    holders.tile()[0].saturating_add(2)
}

/// The row and the column of the cursor's element.
fn place(holders: &Holders, subject: &Subject) -> [usize; 2] {
    let (index, rows) = (subject.position() as usize, holders.tile()[0]);
    [index % rows, index / rows]
}

/// Moves the cursor to whoever holds a neighbour in the tile.
pub fn travel(holders: &Holders, subject: &mut Subject, motion: Motion) {
    let [row, column] = place(holders, subject);
    let across = match motion {
        Motion::Left => -1,
        Motion::Right => 1,
        _ => 0,
    };
    let moved = |at: usize, by: isize, axis: usize| at.saturating_add_signed(by).min(holders.tile()[axis] - 1);
    if let Some(holder) = holders.of(&[moved(row, motion.rows(8), 0), moved(column, across, 1)]) {
        subject.go_to_index(holder.to_vec());
    }
}

pub fn draw(screen: &mut Screen, area: Rect, holders: &Holders, subject: &Subject) {
    let ([rows, columns], [row, column]) = ([0, 1].map(|axis| holders.tile()[axis]), place(holders, subject));
    let [threads, values] = [0, 1].map(|axis| digits(subject.array.shape()[axis] - 1));
    let (gutter, cursor) = (digits(rows - 1) + 1, &subject.cursor.index);
    let room = usize::from(area.width).saturating_sub(gutter);
    let full = Cells { digits: threads + values + 3, spacing: Spacing::Tight };
    let shows_values = full.span(columns) <= room;
    let cells = if shows_values { full } else { Cells { digits: (threads + 1).max(digits(columns - 1)), ..full } };
    let sight = |at: usize, visible: usize, total: usize| {
        let first = scrolled(at - at % visible, at, visible, total);
        first..total.min(first + visible)
    };
    let shown_rows = sight(row, usize::from(area.height).saturating_sub(2).max(1), rows);
    let shown_columns = sight(column, cells.within(room), columns);
    let right = part(area, gutter, 0, usize::MAX, usize::MAX);
    screen.line(right, 0, cells.labels(shown_columns.clone().map(|column| column.to_string()), theme::FAINT));
    for (line, at) in (1..).zip(shown_rows.clone()) {
        screen.line(area, line, faint(format!("{at:>0$}", gutter - 1)));
        let held = shown_columns.clone().map(|across| (across, holders.of(&[at, across]))).collect_vec();
        let text = |[thread, value]: [usize; 2]| {
            if shows_values { format!("T{thread} V{value}") } else { format!("T{thread}") }
        };
        let texts = held.iter().map(|(_, holder)| holder.map(text).unwrap_or_default()).collect_vec();
        let drawn = held.iter().zip(&texts).enumerate().map(|(nth, (&(across, holder), text))| {
            let fill = match holder {
                None => Fill::Blank,
                Some([thread, _]) if thread == cursor[0] => {
                    Fill::Solid(Rgb::of_class(thread).towards(Rgb(0, 0, 0), 0.55))
                }
                Some([thread, _]) => Fill::Tint(Rgb::of_class(thread)),
            };
            let place = part(right, nth * cells.width(), line, cells.width(), 1);
            holder.into_iter().for_each(|holder| screen.target(place, Target::Index(holder.to_vec())));
            (Cell { position: 0, value: None }, text.as_str(), Look { fill, is_marked: [at, across] == [row, column] })
        });
        let drawn = drawn.collect_vec();
        cells.draw(screen, below(right, line), &subject.array, &drawn);
    }
    let holder = Span::styled(format!("thread {}, value {}", cursor[0], cursor[1]), theme::STRONG);
    let element = format!("index {} = row {row} + {rows} × column {column}", subject.position());
    screen.line(area, shown_rows.len() + 1, vec![holder, faint(" → "), element.into()]);
}
