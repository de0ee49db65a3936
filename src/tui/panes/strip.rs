//! One storage in the order of its addresses: to scale if it is large, and enlarged round the cursor.

use std::collections::HashSet;
use std::ops::Range;

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::cells::{Cells, Fill, Look, Spacing, digits};
use super::faint;
use crate::error::Result;
use crate::figure::{self, Coverage, Notation, Slot, Usage};
use crate::inspect::CACHE_LINE;
use crate::text;
use crate::tui::screen::{Screen, Target, below, part};
use crate::tui::story::{Panel, Story};
use crate::tui::subject::Subject;
use crate::tui::theme;

/// A storage is shown whole if that takes at most this many bands of cells.
const MAX_BANDS: usize = 4;

/// What the row under the values says.
#[derive(Clone, Copy, PartialEq)]
enum Marks<'a> {
    None,
    Uses,
    Visits,
    /// With those that a walk has touched.
    CacheLines(&'a HashSet<usize>),
}

pub struct Strip<'a> {
    pub panel: &'a Panel,
    story: &'a Story,
    marks: Marks<'a>,
    /// Whether the ruler goes under the cells.
    pub is_flipped: bool,
}

/// The slots in sight, with each one's value and the mark under it.
struct Fit {
    cells: Cells,
    per_band: usize,
    slots: Vec<Slot>,
    texts: Vec<(String, String)>,
}

impl<'a> Strip<'a> {
    pub fn new(story: &'a Story, panel: &'a Panel, touched: Option<&'a HashSet<usize>>, has_colour: bool) -> Self {
        let marks = match touched {
            Some(touched) => Marks::CacheLines(touched),
            None if !has_colour => Marks::Visits,
            None if panel.subject.array.address_map().overlaps_itself() != Some(false) => Marks::Uses,
            None => Marks::None,
        };
        Self { panel, story, marks, is_flipped: false }
    }

    /// What the row under the cells means, if there is one.
    pub fn legend(&self) -> Option<&'static str> {
        match self.marks {
            Marks::None => None,
            Marks::Uses => Some("× times read"),
            Marks::Visits => Some("below: order of visits"),
            Marks::CacheLines(_) => Some("┗━ cache line touched"),
        }
    }

    /// The rows of one band: the ruler, the cells and the marks.
    pub fn band(&self) -> usize {
        2 + usize::from(self.marks != Marks::None)
    }

    /// The rows that it can fill, and the widest spacing that takes no more of them.
    pub fn rows(&self, width: usize) -> (usize, Spacing) {
        let (total, band) = (figure::storage_elements(&self.panel.subject.array), self.band());
        let is_small = total <= MAX_BANDS * width / 2;
        match is_small.then(|| self.fit(width, MAX_BANDS * band, Spacing::Tight)) {
            Some(Ok(Fit { slots, per_band, cells, .. })) if slots.len() == total => {
                let fits = |&spacing: &Spacing| Cells { spacing, ..cells }.span(total) <= width;
                let spacing = [Spacing::Tall, Spacing::Roomy].into_iter().find(fits).unwrap_or(Spacing::Tight);
                (total.div_ceil(per_band).max(1) * band, spacing)
            }
            _ => (1 + band, Spacing::Tight),
        }
    }

    fn fit(&self, width: usize, height: usize, spacing: Spacing) -> Result<Fit> {
        let subject = &self.panel.subject;
        let (total, band) = (figure::storage_elements(&subject.array), self.band());
        let here = if subject.is_empty() { 0 } else { subject.position() as usize };
        let mut digits = 1;
        loop {
            let cells = Cells { digits, spacing };
            let per_band = cells.within(width);
            let is_whole = total.div_ceil(per_band) <= height / band;
            let count = if is_whole { total } else { total.min(per_band * (height.saturating_sub(1) / band).max(1)) };
            let first = (here - here % count.max(1)).min(total - count);
            let slots = figure::slots(&subject.array, first..first + count)?;
            let texts = texts(&slots, self.marks, subject.array.is_layout());
            let widths = texts.iter().flat_map(|(value, mark)| [value, mark]).map(|text| text.chars().count());
            // Where it costs nothing, every cell gets its own address on the ruler.
            let ruled = Some(super::cells::digits(total.saturating_sub(1))).filter(|&digits| digits <= 2);
            match widths.chain(ruled).max().unwrap_or(1) {
                needed if needed > digits => digits = needed,
                _ => return Ok(Fit { cells, per_band, slots, texts }),
            }
        }
    }

    /// Returns the column of the cursor's element, if it is in the only band.
    pub fn draw(&self, screen: &mut Screen, mut area: Rect, spacing: Spacing) -> Result<Option<u16>> {
        let (subject, width) = (&self.panel.subject, usize::from(area.width));
        let Fit { cells, per_band, slots, texts } = self.fit(width, area.height.into(), spacing)?;
        let band = self.band() + cells.row(1) - 1;
        if slots.len() < figure::storage_elements(&subject.array) && usize::from(area.height) > band {
            let row = if self.is_flipped { usize::from(area.height) - 1 } else { 0 };
            to_scale(screen, below(area, row), subject);
            area = below(area, usize::from(!self.is_flipped));
        }
        let (ruler_row, top) = if self.is_flipped { (band - 1, 0) } else { (0, 1) };
        let (mut column, is_one_band) = (None, slots.len() <= per_band);
        for (slots, texts) in slots.chunks(per_band).zip(texts.chunks(per_band)) {
            let strip = part(area, 0, 0, usize::MAX, band);
            screen.line(strip, ruler_row, ruler(slots, cells, width));
            let drawn = slots.iter().zip(texts).map(|(slot, (value, _))| (slot.cell, value.as_str(), self.look(slot)));
            cells.draw(screen, below(strip, top + cells.row(0)), &subject.array, &drawn.collect_vec());
            let marks = match self.marks {
                Marks::None => None,
                Marks::CacheLines(touched) => Some(cache_lines(slots, cells, subject.array.dtype().size(), touched)),
                Marks::Uses | Marks::Visits => {
                    Some(cells.labels(texts.iter().map(|(_, mark)| mark.clone()), theme::NOTICE))
                }
            };
            if let Some(marks) = marks {
                screen.line(strip, top + cells.row(1), marks);
            }
            for (nth, slot) in slots.iter().enumerate() {
                let place = part(strip, nth * cells.width(), 0, cells.width(), band);
                if let Some((index, _)) = &slot.visit {
                    screen.target(place, Target::Index(index.clone()));
                    column = column.or(self.is_cursor(slot).then_some(place.x + place.width / 2));
                }
            }
            area = below(area, band);
        }
        Ok(column.filter(|_| is_one_band))
    }

    fn is_cursor(&self, slot: &Slot) -> bool {
        self.panel.is_traced && !self.story.is_refusal && slot.cell.position == self.panel.subject.position()
    }

    fn look(&self, slot: &Slot) -> Look {
        let Some((index, _)) = &slot.visit else { return Look { fill: Fill::Blank, is_marked: false } };
        let look = self.story.look(self.panel, index, slot.cell.position);
        Look { is_marked: look.is_marked || self.is_cursor(slot), ..look }
    }
}

fn texts(slots: &[Slot], marks: Marks, is_layout: bool) -> Vec<(String, String)> {
    let notation =
        Notation::fitting(slots.iter().filter(|slot| slot.usage != Usage::Gap).filter_map(|slot| slot.cell.value));
    let texts = |slot: &Slot| {
        let Some((index, order)) = &slot.visit else { return Default::default() };
        let mark = match marks {
            Marks::Visits => format!("{order}{}", slot.usage.mark()),
            Marks::Uses => slot.usage.mark(),
            Marks::None | Marks::CacheLines(_) => String::new(),
        };
        let unknown = || if is_layout { index.iter().join(",") } else { "?".to_owned() };
        (slot.cell.value.map_or_else(unknown, |value| notation.write(value)), mark)
    };
    slots.iter().map(texts).collect()
}

/// Positions, as often as their width allows, each starting over its cell.
fn ruler(slots: &[Slot], cells: Cells, width: usize) -> Line<'static> {
    let last = slots.last().map_or(0, |slot| slot.cell.position as usize);
    if digits(last) <= cells.digits {
        return cells.labels(slots.iter().map(|slot| slot.cell.position.to_string()), theme::FAINT);
    }
    let every = (digits(last) + 2).div_ceil(cells.width()).next_power_of_two();
    let ticks = slots.iter().enumerate().filter(|(_, slot)| (slot.cell.position as usize).is_multiple_of(every));
    let ticks = ticks.take_while(|(nth, _)| nth * cells.width() + 1 + digits(last) <= width);
    let tick = |ruler, (nth, slot): (usize, &Slot)| format!("{ruler:0$}╷{1}", nth * cells.width(), slot.cell.position);
    faint(ticks.fold(String::new(), tick)).into()
}

fn cache_lines(slots: &[Slot], cells: Cells, item_size: usize, touched: &HashSet<usize>) -> Line<'static> {
    let under = |slot: &Slot| {
        let byte = slot.cell.position as usize * item_size;
        let (start, rest, style) = match touched.contains(&(byte / CACHE_LINE)) {
            true => ("┗", "━", theme::NOTICE),
            false => ("└", "╌", theme::FAINT),
        };
        let start = if byte.is_multiple_of(CACHE_LINE) { start } else { rest };
        Span::styled(format!("{start}{}", rest.repeat(cells.width() - 1)), style)
    };
    slots.iter().map(under).collect()
}

/// The whole storage in one row, with what the view uses and the cursor.
fn to_scale(screen: &mut Screen, area: Rect, subject: &Subject) {
    let end = faint(format!(" {}", text::grouped(figure::storage_elements(&subject.array))));
    let stretches = figure::coverage(&subject.array, usize::from(area.width).saturating_sub(end.width() + 2));
    let stretch = |(positions, coverage): &(Range<isize>, Coverage)| match coverage {
        _ if !subject.is_empty() && positions.contains(&subject.position()) => Span::styled("●", theme::STRONG),
        Coverage::None => faint("·"),
        Coverage::Some => Span::styled("╍", theme::ACCENT),
        Coverage::All => Span::styled("━", theme::ACCENT),
    };
    screen.line(area, 0, Line::from_iter([faint("0 ")].into_iter().chain(stretches.iter().map(stretch)).chain([end])));
}
