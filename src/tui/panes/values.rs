//! A tensor's elements, in whichever way they have been asked for.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::map::{self, Graphics};
use super::{faint, numbers, report};
use crate::backend::Device;
use crate::figure::{Cell, Rgb, Shading};
use crate::tensor::{Step, Tensor};
use crate::text;
use crate::tui::screen::{Screen, below, part, shortened};
use crate::tui::subject::{Mode, Subject, operand};
use crate::tui::tree::Tree;
use crate::tui::{lineage, theme};

/// The most inputs of a join that its legend names.
const MOST_NAMED: usize = 6;

pub struct Options<'a> {
    pub marks_cursor: bool,
    /// Whether the tensor has the pane to itself.
    pub is_alone: bool,
    /// A style for an element, in place of its address's colour.
    pub paint: &'a dyn Fn(&[usize], Cell) -> Option<Style>,
}

/// `y[1, :, :]`.
pub fn heading(subject: &Subject) -> String {
    match subject.cursor.plane.subscript(&subject.cursor.index) {
        plane if plane.is_empty() || subject.cursor.mode == Mode::Picture => subject.label.clone(),
        plane => operand(&subject.label) + &plane,
    }
}

/// Returns the colours that it gave to addresses.
pub fn draw(
    screen: &mut Screen,
    area: Rect,
    subject: &mut Subject,
    options: &Options,
    graphics: Option<&mut Graphics>,
) -> Shading {
    let by_extent = Shading::of(&subject.array);
    if subject.is_empty() {
        screen.paragraphs(area, [faint(format!("shape {} holds no elements", text::list(subject.array.shape())))]);
        return by_extent;
    }
    let drawn = match subject.cursor.mode {
        Mode::Heat | Mode::Picture if subject.array.has_data() => {
            map::draw(screen, area, subject, graphics).map(|()| None)
        }
        _ => numbers::draw(screen, area, subject, options).map(Some),
    };
    drawn.inspect_err(|error| screen.paragraphs(area, report(error))).ok().flatten().unwrap_or(by_extent)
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

/// The colour of the input that gave a join's element at `position`.
pub fn tint(join: &Step, position: isize) -> Option<Rgb> {
    let (part, _) = lineage::part_of_join(join, &join.layout.indices_at(position, 1).pop()?)?;
    Some(Rgb::distinct(part))
}

/// What the colours or the cells mean, where that is not the usual.
pub fn legend(subject: &Subject, is_preview: bool, tree: &Tree) -> Option<Line<'static>> {
    if !subject.array.has_data() && !subject.is_empty() {
        return Some(faint(format!("@ is an address: {}", why_no_data(&subject.array, is_preview))).into());
    }
    let join = lineage::join_behind(subject.array.step()).filter(|_| subject.cursor.mode == Mode::Numbers)?;
    let parts = join.record.seams.as_ref()?.1.len();
    let input = |nth: usize| {
        let source = join.sources.get(nth).filter(|_| join.sources.len() == parts);
        let name = source.map(|source| lineage::label(source, |step| tree.name_of(step)));
        let name = name.map_or_else(|| format!("input {}", nth + 1), |name| shortened(&name, 16));
        [Span::styled(format!(" {name} "), theme::filled(Rgb::distinct(nth))), Span::raw(" ")]
    };
    Some([faint("from ")].into_iter().chain((0..parts.min(MOST_NAMED)).flat_map(input)).collect())
}

fn why_no_data(tensor: &Tensor, is_preview: bool) -> &'static str {
    match tensor.device() {
        Device::Meta => "meta has no data",
        _ if is_preview => "values after Enter",
        _ => "this memory was freed",
    }
}
