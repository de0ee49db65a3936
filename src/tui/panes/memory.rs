//! The storage in the order of its addresses: to scale if it is large, and enlarged round the cursor.

use std::collections::HashSet;
use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::numbers::{Cells, alarm, digits};
use super::{caption, faint, inside};
use crate::error::Result;
use crate::figure::{self, Coverage, Notation, Rgb, Shading, Slot, Usage};
use crate::inspect::CACHE_LINE;
use crate::text;
use crate::tui::screen::{Screen, Target, below, part, shortened};
use crate::tui::subject::Subject;
use crate::tui::theme;

pub struct Options<'a> {
    pub shading: Shading,
    /// A colour for the element at a position, in place of its address's.
    pub tint: &'a dyn Fn(isize) -> Option<Rgb>,
    /// While a walk plays, the cache lines that it has touched.
    pub touched: Option<&'a HashSet<usize>>,
}

/// What the row under the values says.
#[derive(Clone, Copy, PartialEq)]
enum Marks {
    None,
    Uses,
    Visits,
    CacheLines,
}

impl Marks {
    fn gutter(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Uses => "read",
            Self::Visits => "visit",
            Self::CacheLines => "64 B",
        }
    }
}

/// Takes the pane's whole `frame`: the address sum moves onto its lower border when rows are short.
pub fn draw(screen: &mut Screen, frame: Rect, subject: &Subject, options: &Options) -> Result<()> {
    let (tensor, mut area) = (&subject.array, inside(frame));
    let total = figure::storage_elements(tensor);
    let marks = match () {
        () if options.touched.is_some() => Marks::CacheLines,
        () if !screen.has_colour => Marks::Visits,
        () if tensor.layout().overlaps_itself() != Some(false) => Marks::Uses,
        () => Marks::None,
    };
    let band = if marks == Marks::None { 2 } else { 3 };
    let gutter = if marks == Marks::None { 0 } else { 6 };
    let (width, height) = (usize::from(area.width).saturating_sub(gutter), usize::from(area.height));
    let here = if subject.is_empty() { 0 } else { subject.position() as usize };

    let mut widest = 1;
    let (cells, per_row, slots, texts) = loop {
        let cells = Cells::fitting(widest, total, width);
        let per_row = cells.within(width);
        let whole = total.div_ceil(per_row) * band <= height;
        let count = if whole { total } else { total.min(per_row * (height.saturating_sub(2) / band).max(1)) };
        let first = (here - here % count.max(1)).min(total - count);
        let slots = figure::slots(tensor, first..first + count)?;
        let texts = texts(&slots, marks);
        let needed =
            texts.iter().flat_map(|(value, mark)| [value, mark]).map(|text| text.chars().count()).max().unwrap_or(1);
        if needed <= widest {
            break (cells, per_row, slots, texts);
        }
        widest = needed;
    };
    if slots.len() < total && height > band {
        to_scale(screen, area, subject, &options.shading);
        area = below(area, 1);
    }
    for (slots, texts) in slots.chunks(per_row).zip(texts.chunks(per_row)) {
        let strip = part(area, gutter, 0, usize::MAX, band);
        let cursor = slots.iter().position(|slot| !subject.is_empty() && slot.cell.position as usize == here);
        let values = slots.iter().zip(texts).map(|(slot, (value, _))| (value.clone(), style(slot, subject, options)));
        screen.line(strip, 0, faint(ruler(slots, cells, width)));
        screen.line(strip, 1, cells.spans(values, cursor));
        screen.line(area, 2, faint(marks.gutter()));
        let under = match options.touched {
            Some(touched) => cache_lines(slots, cells, tensor.dtype().size(), touched),
            None => cells.spans(texts.iter().map(|(_, mark)| (mark.clone(), theme::NOTICE)), None),
        };
        screen.line(strip, 2, under);
        for (nth, slot) in slots.iter().enumerate() {
            if let Some((index, _)) = &slot.visit {
                screen.target(part(strip, nth * cells.width(), 0, cells.width(), band), Target::Index(index.clone()));
            }
        }
        area = below(area, band);
    }
    let mut sum = address_line(subject, options, area.width.into())?;
    if area.height > 0 {
        screen.line(area, 0, sum);
    } else {
        sum.spans.insert(0, " ".into());
        sum.push_span(" ");
        caption(screen, frame, usize::from(frame.height).saturating_sub(1), sum);
    }
    Ok(())
}

/// Each slot's value, and the mark under it.
fn texts(slots: &[Slot], marks: Marks) -> Vec<(String, String)> {
    let notation =
        Notation::fitting(slots.iter().filter(|slot| slot.usage != Usage::Gap).filter_map(|slot| slot.cell.value));
    let texts = |slot: &Slot| {
        let Some((_, order)) = slot.visit else { return ("·".to_owned(), String::new()) };
        let mark = match marks {
            Marks::Visits => format!("{order}{}", slot.usage.mark()),
            Marks::Uses => slot.usage.mark(),
            Marks::None | Marks::CacheLines => String::new(),
        };
        (slot.cell.value.map_or("?".to_owned(), |value| notation.write(value)), mark)
    };
    slots.iter().map(texts).collect()
}

fn style(slot: &Slot, subject: &Subject, options: &Options) -> Style {
    let Some((_, order)) = &slot.visit else { return theme::FAINT };
    if options.touched.is_some() && *order > subject.nth() {
        return theme::FAINT;
    }
    let colour = (options.tint)(slot.cell.position).unwrap_or(options.shading.colour(slot.cell.position));
    alarm(slot.cell.value).unwrap_or(theme::filled(colour))
}

/// Positions, as often as their width allows, each starting over its cell.
fn ruler(slots: &[Slot], cells: Cells, width: usize) -> String {
    let last = slots.last().map_or(0, |slot| slot.cell.position as usize);
    if digits(last) <= cells.digits {
        let positions = slots.iter().map(|slot| (slot.cell.position.to_string(), theme::PLAIN));
        return Line::from(cells.spans(positions, None)).to_string();
    }
    let every = (digits(last) + 2).div_ceil(cells.width()).next_power_of_two();
    let ticks = slots.iter().enumerate().filter(|(_, slot)| (slot.cell.position as usize).is_multiple_of(every));
    let ticks = ticks.take_while(|(nth, _)| nth * cells.width() + 1 + digits(last) <= width);
    ticks.fold(String::new(), |ruler, (nth, slot)| format!("{ruler:0$}╷{1}", nth * cells.width(), slot.cell.position))
}

fn cache_lines(slots: &[Slot], cells: Cells, item_size: usize, touched: &HashSet<usize>) -> Vec<Span<'static>> {
    let under = |slot: &Slot| {
        let byte = slot.cell.position as usize * item_size;
        let (start, rest, style) = if touched.contains(&(byte / CACHE_LINE)) {
            ("┗", "━", theme::NOTICE)
        } else {
            ("└", "╌", theme::FAINT)
        };
        Span::styled(
            format!("{}{}", if byte.is_multiple_of(CACHE_LINE) { start } else { rest }, rest.repeat(cells.width() - 1)),
            style,
        )
    };
    slots.iter().map(under).collect()
}

/// The whole storage in one row: what the view uses, the coloured window and the cursor.
fn to_scale(screen: &mut Screen, area: Rect, subject: &Subject, shading: &Shading) {
    let end = faint(format!(" {}", text::grouped(figure::storage_elements(&subject.array))));
    let stretches = figure::coverage(&subject.array, usize::from(area.width).saturating_sub(end.width() + 2));
    let stretch = |(positions, coverage): &(Range<isize>, Coverage)| {
        if !subject.is_empty() && positions.contains(&subject.position()) {
            return Span::styled("▼", theme::STRONG);
        }
        let colour = Some(shading.colour(positions.start)).filter(|&colour| colour != Rgb::NEUTRAL);
        let style = colour.map_or(theme::FAINT, |colour| theme::PLAIN.fg(theme::colour(colour)));
        match coverage {
            Coverage::None => faint("·"),
            Coverage::Some => Span::styled("▒", style),
            Coverage::All => Span::styled("█", style),
        }
    };
    screen.line(area, 0, Line::from_iter([faint("0 ")].into_iter().chain(stretches.iter().map(stretch)).chain([end])));
}

fn address_line(subject: &Subject, options: &Options, width: usize) -> Result<Line<'static>> {
    let (tensor, index) = (&subject.array, &subject.cursor.index);
    if subject.is_empty() {
        return Ok(faint("no elements, so no addresses").into());
    }
    let sum = figure::address_sum(tensor, index);
    let remark = match options.touched {
        Some(touched) => {
            format!("{} of {}, {}", subject.nth() + 1, tensor.count(), text::counted(touched.len(), "line", "lines"))
        }
        None if tensor.has_data() => format!("holds {}", figure::exact(tensor.value_at(index)?, tensor.dtype())),
        None => String::new(),
    };
    let room = width.saturating_sub(sum.chars().count() + 3);
    let element = Some(subject.element()).filter(|element| element.len() <= room).unwrap_or_else(|| text::list(index));
    let remark =
        Some(format!(" · {remark}")).filter(|text| !remark.is_empty() && element.len() + text.chars().count() <= room);
    let element = Span::styled(shortened(&element, room.max(12)), theme::STRONG);
    Ok(Line::from_iter([element, faint(" → "), Span::raw(sum)].into_iter().chain(remark.map(faint))))
}
