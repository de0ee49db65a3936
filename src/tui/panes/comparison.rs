//! Two tensors that were compared, side by side, and a map of where they differ.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::map::{self, Sampling};
use super::{faint, report, values};
use crate::error::Result;
use crate::figure::{Rgb, Shading};
use crate::tui::background::JobState;
use crate::tui::reference::Reference;
use crate::tui::screen::Screen;
use crate::tui::subject::Subject;
use crate::tui::theme;

const MISMATCH: Rgb = Rgb(200, 30, 60);

/// Returns the colours that it gave to the addresses of `b`.
pub fn draw(screen: &mut Screen, area: Rect, reference: &mut Reference, b: &mut Subject) -> Shading {
    let lines_up = reference.follow(b);
    let mut a = reference.subject.clone();
    let heads = [("a", values::heading(&a)), ("b", values::heading(b))];
    let (left, right) = if lines_up && !b.is_empty() {
        let [a_head, b_head] = heads;
        let [left, middle, right] = values::columns(screen, area, [a_head, b_head, ("mismatches", String::new())]);
        if let Err(error) = draw_map(screen, right, reference, b) {
            screen.paragraphs(right, report(&error));
        }
        (left, middle)
    } else {
        values::columns(screen, area, heads).into()
    };
    let other = b.array.clone();
    let paint = |index: &[usize], _| match lines_up {
        true if reference.differs(&other, index) => Some(theme::filled(MISMATCH).underlined()),
        true => Some(theme::PLAIN),
        false => None,
    };
    let options = |marks_cursor| values::Options { marks_cursor, is_alone: false, paint: &paint };
    screen.without_targets(|screen| values::draw(screen, left, &mut a, &options(lines_up), None));
    values::draw(screen, right, b, &options(true), None)
}

fn draw_map(screen: &mut Screen, area: Rect, reference: &mut Reference, b: &Subject) -> Result<()> {
    let mut whole = b.clone();
    (whole.cursor.zoom, whole.cursor.corner) = (0, [0; 2]);
    let sampling = Sampling::new(Sampling::canvas(area), &mut whole, false);
    match reference.mismatched_blocks(b, sampling)? {
        JobState::Pending(percent) => {
            screen.unfinished = true;
            screen.line(area, 0, faint(format!("comparing, {percent}%")));
        }
        JobState::Done(blocks) => {
            let blocks = blocks.as_ref().map_err(Clone::clone)?;
            let pixels = blocks.iter().map(|&differs| if differs { MISMATCH } else { Rgb::NEUTRAL }).collect_vec();
            let height = map::half_blocks(screen, area, &whole, sampling, &pixels);
            let legend = if blocks.contains(&true) {
                Span::styled("█ differs", theme::BAD)
            } else {
                faint("none in this plane")
            };
            screen.line(area, height, legend);
        }
    }
    Ok(())
}
