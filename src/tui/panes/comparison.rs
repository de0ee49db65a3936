//! Two tensors that were compared, side by side, and a map of where they differ.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::cells::{Fill, Look, Spacing};
use super::map::{self, Maps, Sampling};
use super::{faint, numbers, report, values};
use crate::error::Result;
use crate::figure::Rgb;
use crate::tui::background::JobState;
use crate::tui::reference::Reference;
use crate::tui::screen::Screen;
use crate::tui::subject::Subject;
use crate::tui::theme;

pub fn draw(screen: &mut Screen, area: Rect, reference: &mut Reference, b: &mut Subject, maps: &mut Maps) {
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
    let (other, cursor) = (b.array.clone(), b.cursor.index.clone());
    let look = |index: &[usize], has_cursor: bool| {
        let fill = match lines_up {
            true if reference.differs(&other, index) => Fill::Solid(Rgb::MISMATCH),
            _ => Fill::Plain,
        };
        Look { fill, is_marked: has_cursor && index == cursor }
    };
    let mut draw = |screen: &mut Screen, area: Rect, subject: &mut Subject, has_cursor| {
        let is_roomy = values::size(subject, Spacing::Roomy, area.width.into())[0] <= area.width.into();
        let spacing = if is_roomy { Spacing::Roomy } else { Spacing::Tight };
        let options = values::Options { spacing, look: &|index, _| look(index, has_cursor), clashing: &[] };
        values::draw(screen, area, subject, &options, maps);
    };
    [&mut a, &mut *b].into_iter().for_each(numbers::measure);
    screen.without_targets(|screen| draw(screen, left, &mut a, lines_up));
    draw(screen, right, b, true);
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
            let pixels = blocks.iter().map(|&differs| if differs { Rgb::MISMATCH } else { Rgb::NEUTRAL }).collect_vec();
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
