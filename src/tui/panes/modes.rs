//! The layout pane for a nested layout: each size and stride with the cursor's digit, and the swizzle bit by bit.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::cells::digits;
use super::layout::field;
use super::{Pane, faint, item};
use crate::layout::nested::{ComposedLayout, NestedLayout, Swizzle};
use crate::tui::arrange::Need;
use crate::tui::nudge::Field;
use crate::tui::screen::{Screen, padded, scrolled};
use crate::tui::subject::Subject;
use crate::tui::theme;

const HEADS: [&str; 3] = ["size", "stride", "at"];
const NAME_WIDTH: usize = 5;

/// The most bits of an offset that are written out.
const MAX_BITS: u32 = 18;

/// The bits, base and shift to nudge from. Without a swizzle, the first bit that is added reads the row's number.
pub fn parameters(layout: &ComposedLayout) -> [isize; 3] {
    let longest = layout.layout.leaves().iter().map(|leaf| leaf.stride.unsigned_abs()).max().unwrap_or(0);
    layout.swizzle.map_or([0, 0, longest.max(2).ilog2() as isize], Swizzle::parameters)
}

fn active(layout: &ComposedLayout) -> Option<Swizzle> {
    layout.swizzle.filter(|swizzle| !swizzle.target().is_empty())
}

pub fn need(layout: &ComposedLayout) -> Need {
    let leaves = layout.layout.leaves().len();
    let rows = leaves + 2 + if active(layout).is_some() { 3 } else { 0 };
    Need::new(Pane::Layout, leaves.min(6) + 2, rows.max(8))
}

/// Returns the rows that it took.
pub fn draw(
    screen: &mut Screen,
    area: Rect,
    subject: &Subject,
    layout: &ComposedLayout,
    chosen: Option<Field>,
) -> usize {
    let rows = table(subject, &layout.layout);
    let widths = [0, 1, 2].map(|nth| rows.iter().map(|(_, row)| row[nth].len()).fold(HEADS[nth].len(), usize::max));
    let [size, stride, at] = widths;
    let is_chosen = |row, column| chosen == Some(Field { row, column });
    let visible = usize::from(area.height).saturating_sub(2).clamp(1, rows.len().max(1));
    let first = scrolled(0, chosen.map_or(0, |field| field.row).min(rows.len().saturating_sub(1)), visible, rows.len());
    let heads = format!("{:NAME_WIDTH$} {:>size$}  {:>stride$} {:>at$}", "mode", HEADS[0], HEADS[1], HEADS[2]);
    let mut lines = vec![Line::from(faint(heads))];
    for (nth, (name, row)) in rows.iter().enumerate().skip(first).take(visible) {
        item(screen, area, lines.len(), Pane::Layout, nth);
        let name = Span::styled(padded(name, NAME_WIDTH), theme::ACCENT);
        let digit = Span::styled(format!("{:>at$}", row[2]), theme::STRONG);
        lines.push(
            vec![name, field(&row[0], size, is_chosen(nth, 0)), field(&row[1], stride, is_chosen(nth, 1)), digit]
                .into(),
        );
    }
    item(screen, area, lines.len(), Pane::Layout, rows.len());
    let names = ["XOR bits", "base", "shift"].into_iter().zip(parameters(layout)).enumerate();
    let swizzle =
        names.flat_map(|(nth, (name, value))| [faint(name), field(&value.to_string(), 1, is_chosen(rows.len(), nth))]);
    lines.extend((chosen.is_some() || layout.swizzle.is_some()).then(|| swizzle.collect()));
    if let Some(swizzle) = active(layout) {
        let flat = layout.unswizzled();
        lines.extend(xor(swizzle, flat.position(&flat.unravel(subject.nth()))));
    }
    let taken = lines.len();
    screen.lines(area, lines);
    taken
}

/// For each leaf, its mode's name if it is the first there; and its size, stride and digit.
fn table(subject: &Subject, layout: &NestedLayout) -> Vec<(String, [String; 3])> {
    let (plane, mut rows) = (subject.cursor.plane, Vec::new());
    for (axis, (mode, &at)) in layout.modes().iter().zip(&subject.cursor.index).enumerate() {
        let role = [(plane.rows, " row"), (plane.columns, " col")].into_iter().find(|(given, _)| *given == Some(axis));
        let names = [format!("{axis}{}", role.map_or("", |(_, role)| role))]
            .into_iter()
            .chain(std::iter::repeat(String::new()));
        let digits = mode.digits(at).leaves().into_iter().copied().collect_vec();
        let numbers = mode
            .leaves()
            .into_iter()
            .zip(digits)
            .map(|(leaf, digit)| [leaf.size.to_string(), leaf.stride.to_string(), digit.to_string()]);
        rows.extend(names.zip(numbers));
    }
    rows
}

/// The offset, the bits that are read moved under those that they change, and the result.
fn xor(swizzle: Swizzle, offset: isize) -> [Line<'static>; 3] {
    let (source, target, swizzled) = (swizzle.source(), swizzle.target(), swizzle.apply(offset));
    let count = source.end.max(target.end).max(isize::BITS - offset.max(0).leading_zeros());
    let width = digits(offset.max(swizzled).unsigned_abs());
    let line = |sign: &str, number: isize, style: &dyn Fn(u32) -> Option<Style>| {
        let bit = |place: u32| match style(place) {
            Some(style) => Span::styled((number >> place & 1).to_string(), style),
            None => " ".into(),
        };
        let more = faint(if count > MAX_BITS { "…" } else { "" });
        let bits = (0..count.min(MAX_BITS)).rev().map(bit);
        Line::from_iter([faint(sign), more].into_iter().chain(bits).chain([format!(" {number:>width$}").into()]))
    };
    let (read, changed) = (theme::ACCENT.bold().underlined(), theme::NOTICE.bold());
    let whole = |place: u32| {
        Some(if source.contains(&place) {
            read
        } else if target.contains(&place) {
            changed
        } else {
            theme::FAINT
        })
    };
    [
        line("  ", offset, &whole),
        line("^ ", offset ^ swizzled, &|place| target.contains(&place).then_some(read)),
        line("= ", swizzled, &|place| Some(if target.contains(&place) { changed } else { theme::FAINT })),
    ]
}
