//! One tensor's elements, in whichever way they have been asked for.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::cells::{Look, Spacing};
use super::map::{self, Maps};
use super::{faint, numbers, report};
use crate::text;
use crate::tui::screen::{Screen, below, part, shortened};
use crate::tui::subject::{Mode, Subject, operand};
use crate::tui::theme;

/// The columns and rows in which part of a large plane is still of use.
const WINDOW: [usize; 2] = [26, 6];

pub struct Options<'a> {
    pub spacing: Spacing,
    /// For an element's index and position.
    pub look: &'a dyn Fn(&[usize], isize) -> Look,
    /// The axes to blame for a refusal.
    pub clashing: &'a [usize],
}

/// `y[1, :, :]`.
pub fn heading(subject: &Subject) -> String {
    match subject.cursor.plane.subscript(&subject.cursor.index) {
        plane if plane.is_empty() || subject.cursor.mode == Mode::Picture => subject.label.clone(),
        plane => operand(&subject.label) + &plane,
    }
}

/// The columns and rows that show the tensor whole, within `width` if it can be that narrow.
pub fn size(subject: &Subject, spacing: Spacing, width: usize) -> [usize; 2] {
    match () {
        () if subject.is_empty() => [width.min(WINDOW[0]), 2],
        () if subject.is_map() => map::size(subject, width),
        () => numbers::size(subject, spacing, width),
    }
}

/// The fewest that show a telling part of it.
pub fn least_size(subject: &Subject, spacing: Spacing) -> [usize; 2] {
    let [width, height] = match subject.is_empty() || subject.is_map() {
        true => size(subject, spacing, WINDOW[0]),
        false => numbers::plane_size(subject, spacing, WINDOW[0]),
    };
    [width.min(WINDOW[0]), height.min(WINDOW[1])]
}

pub fn draw(screen: &mut Screen, area: Rect, subject: &mut Subject, options: &Options, maps: &mut Maps) {
    if subject.is_empty() {
        return screen
            .paragraphs(area, [faint(format!("shape {} holds no elements", text::list(subject.array.shape())))]);
    }
    let drawn = match subject.is_map() {
        true => map::draw(screen, area, subject, maps),
        false => numbers::draw(screen, area, subject, options),
    };
    if let Err(error) = drawn {
        screen.paragraphs(area, report(&error));
    }
}

/// Splits `area` into columns, and heads each.
pub fn columns<const N: usize>(screen: &mut Screen, area: Rect, heads: [(&str, String); N]) -> [Rect; N] {
    let width = (usize::from(area.width) + 2) / N;
    std::array::from_fn(|nth| {
        let (column, (role, name)) = (part(area, nth * width, 0, width.saturating_sub(2), usize::MAX), &heads[nth]);
        let name = shortened(name, usize::from(column.width).saturating_sub(role.len() + 1));
        screen.line(column, 0, vec![Span::styled(format!("{role} "), theme::ACCENT.bold()), name.into()]);
        below(column, 1)
    })
}
