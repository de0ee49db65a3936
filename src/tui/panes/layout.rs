//! Sizes, strides and offset, with what they cost to read.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Pane, faint, item, modes};
use crate::layout::nested::AddressMap;
use crate::layout::{Layout, channels_last, column_major};
use crate::tui::arrange::Need;
use crate::tui::nudge::{Field, fields};
use crate::tui::screen::{Screen, below, padded, scrolled};
use crate::tui::story::Story;
use crate::tui::subject::Subject;
use crate::tui::theme;
use crate::{inspect, text};

/// A number that can be chosen.
pub fn field(text: &str, width: usize, is_chosen: bool) -> Span<'static> {
    match is_chosen {
        true => Span::styled(format!("[{text:>width$}]"), theme::CHOSEN),
        false => Span::raw(format!(" {text:>width$} ")),
    }
}

pub fn order(layout: &Layout) -> &'static str {
    match layout.rank() {
        _ if layout.is_contiguous() => "contiguous",
        rank if layout.is_dense_in(&column_major(rank)) => "not contiguous (Fortran order)",
        rank @ (4 | 5) if layout.is_dense_in(&channels_last(rank)) => "not contiguous (channels last)",
        _ if layout.repeated_axis().is_some() => "not contiguous (repeats)",
        _ if layout.overlaps_itself() == Some(true) => "not contiguous (overlaps itself)",
        _ if layout.is_dense() => "not contiguous (reordered)",
        _ => "not contiguous",
    }
}

const HEADS: [&str; 3] = ["size", "stride", "bytes"];

/// The name of each axis with its part in the grid, its numbers, and the width of each column of those.
fn table(subject: &Subject) -> (Vec<String>, Vec<[String; 3]>, [usize; 3]) {
    let (tensor, cursor) = (&subject.array, &subject.cursor);
    let item_size = tensor.dtype().size() as isize;
    let numbers =
        |(size, stride): (usize, isize)| [size.to_string(), stride.to_string(), (stride * item_size).to_string()];
    let numbers = tensor.layout().axes().map(numbers).collect_vec();
    let widths =
        [0, 1, 2].map(|column| numbers.iter().map(|row| row[column].len()).fold(HEADS[column].len(), usize::max));
    let name = |axis| {
        let roles = [(cursor.plane.rows, "row"), (cursor.plane.columns, "col"), (cursor.stepped, "plane")];
        let role = roles.into_iter().find(|(given, _)| *given == Some(axis)).map(|(_, role)| role);
        [Some(axis.to_string().as_str()), tensor.axis_name(axis), role].into_iter().flatten().join(" ")
    };
    ((0..tensor.rank()).map(name).collect(), numbers, widths)
}

pub fn need(subject: &Subject) -> Need {
    if let Some(nested) = subject.nested() {
        return modes::need(&nested);
    }
    let ((names, _, widths), rank) = (table(subject), subject.array.rank());
    let columns = names.iter().map(|name| name.chars().count()).max().unwrap_or(0) + widths.iter().sum::<usize>() + 4;
    let cost_rows = if subject.is_empty() { 0 } else { 4 };
    Need { columns, ..Need::new(Pane::Layout, rank.min(6) + 2, rank.max(1) + 2 + cost_rows) }
}

/// What the title adds, in a pane of this width.
pub fn detail(subject: &Subject, width: usize) -> String {
    if let Some(nested) = subject.nested().filter(|_| subject.array.is_layout()) {
        return nested.layout.to_string();
    }
    let (array, library) = (&subject.array, subject.array.rules.library());
    let whole = format!("{} · {library}", array.summary());
    if whole.chars().count() + 7 <= width { whole } else { format!("{} · {library}", array.dtype().short_name()) }
}

/// `chosen` is the field to mark, while the pane has the focus.
pub fn draw(screen: &mut Screen, area: Rect, story: &Story, chosen: Option<Field>) {
    // The cost is that of index order, and would seem to contradict a lens that shows another read.
    let (panel, shows_cost) = (story.result(), story.lens.is_none());
    let subject = &panel.subject;
    let (tensor, cursor) = (&subject.array, &subject.cursor);
    let (layout, item_size) = (tensor.layout(), tensor.dtype().size());
    let (chosen, map) = (chosen.map(|field| field.within(&fields(subject))), tensor.address_map());
    if let Some(nested) = subject.nested() {
        let rest = below(area, modes::draw(screen, area, subject, &nested, chosen));
        // A bare layout has no dtype, and so no cost.
        return screen.lines(
            rest,
            (shows_cost && rest.height > 0 && !tensor.is_layout()).then(|| cost(&map, item_size)).into_iter().flatten(),
        );
    } else if tensor.is_remapped() {
        return screen.paragraphs(area, [faint(format!("This view has {map}, but no layout of its own."))]);
    }
    let (names, numbers, widths) = table(subject);
    let room = usize::from(area.width).saturating_sub(widths.iter().sum::<usize>() + 4);
    let name_width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(room).max(4);

    let visible = usize::from(area.height).saturating_sub(2).clamp(1, tensor.rank().max(1));
    let in_sight =
        chosen.map(|field| field.row).or(cursor.plane.columns).unwrap_or(0).min(tensor.rank().saturating_sub(1));
    let first = scrolled(0, in_sight, visible, tensor.rank());
    let [size, stride, bytes] = widths;
    let mut lines = vec![Line::from(faint(format!(
        "{:name_width$} {:>size$}  {:>stride$} {:>bytes$}",
        "axis", HEADS[0], HEADS[1], HEADS[2]
    )))];
    for (axis, row) in numbers.iter().enumerate().skip(first).take(visible) {
        item(screen, area, lines.len(), Pane::Layout, axis);
        let is_chosen = |column| chosen == Some(Field { row: axis, column });
        let is_blamed = panel.clashing.contains(&axis);
        let name = Span::styled(padded(&names[axis], name_width), if is_blamed { theme::BAD } else { theme::ACCENT });
        let fields = [field(&row[0], size, is_chosen(0)), field(&row[1], stride, is_chosen(1))];
        let line = Line::from_iter([name].into_iter().chain(fields).chain([faint(format!("{:>bytes$}", row[2]))]));
        lines.push(line.style(if is_blamed { theme::BAD.bold() } else { theme::PLAIN }));
    }
    item(screen, area, lines.len(), Pane::Layout, tensor.rank());
    let offset = field(&layout.offset().to_string(), 1, chosen.is_some_and(|field| field.row == tensor.rank()));
    let mut last = Line::from(vec![Span::raw("offset"), offset, faint("· ")]);
    let order = order(layout);
    let order =
        if last.width() + order.len() > area.width.into() { order.split(" (").next().unwrap_or(order) } else { order };
    last.push_span(Span::styled(order, if layout.is_contiguous() { theme::GOOD } else { theme::NOTICE }));
    lines.push(last);
    let rest = below(area, lines.len());
    screen.lines(area, lines);
    if shows_cost && rest.height > 0 && !subject.is_empty() {
        screen.lines(rest, cost(&map, item_size));
    }
}

/// What reading the tensor in index order costs.
fn cost(map: &AddressMap, item_size: usize) -> [Line<'static>; 4] {
    let cost = inspect::cost(map, item_size);
    let about = if cost.estimated { "≈" } else { "" };
    let figure = |count: usize, about: &str| {
        Span::raw(format!("{about}{}", if count < 10_000 { text::grouped(count) } else { text::rounded(count) }))
    };
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    let used = Span::raw(format!("{about}{:.0}%", 100.0 * cost.efficiency));
    let lines = faint(format!(" cache line{}", plural(cost.cache_lines)));
    [
        vec![faint("reads "), figure(cost.run, ""), faint(" in a row")],
        vec![
            used,
            faint(" of "),
            figure(cost.cache_lines, about),
            lines,
            faint(if cost.cache_lines < 1000 { " used" } else { "" }),
        ],
        vec![
            faint("a warp loads "),
            figure(cost.warp_sectors, ""),
            faint(format!(" sector{}", plural(cost.warp_sectors))),
        ],
        match cost.bank_conflicts {
            1 => vec![faint("no bank conflict")],
            ways => vec![Span::styled(format!("{ways}-way bank conflict"), theme::NOTICE)],
        },
    ]
    .map(Line::from)
}
