//! The memory pane: the result's buffer, those that it was copied from, and the sums that find the cursor's element.

use std::collections::HashSet;

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::cells::Spacing;
use super::strip::Strip;
use super::{caption, faint, inside};
use crate::error::Result;
use crate::figure;
use crate::tensor::StepKind;
use crate::text;
use crate::tui::screen::{Screen, below, part, shortened};
use crate::tui::story::{Panel, Story};
use crate::tui::subject::Subject;
use crate::tui::theme;

/// The fewest columns that a buffer is of use in, and those between two.
const NARROWEST: usize = 22;
const GAP: usize = 3;

pub struct Plan<'a> {
    story: &'a Story,
    touched: Option<&'a HashSet<usize>>,
    /// Rows of buffers, each with the rows that its strips get. The result's buffer comes last.
    tiers: Vec<(Vec<Strip<'a>>, usize)>,
    /// Whether a row joins the cursor's element to the place that it came from.
    has_wire: bool,
    /// The same for every buffer, so that their sizes compare.
    spacing: Spacing,
    /// The panels whose address sums have a row. If there are none, the result's goes on the border.
    sums: Vec<&'a Panel>,
    pub rows: usize,
}

fn fit_side_by_side(width: usize, strips: usize) -> bool {
    strips * (NARROWEST + GAP) <= width + GAP
}

/// The columns of each strip in a row. A larger buffer gets more, as far as it could be shown whole.
fn widths(width: usize, strips: &[Strip]) -> Vec<usize> {
    let sizes = strips.iter().map(|strip| figure::storage_elements(&strip.panel.subject.array).clamp(1, width.max(1)));
    let spare = (width + GAP).saturating_sub(strips.len() * (NARROWEST + GAP));
    let total: usize = sizes.clone().sum();
    sizes.map(|size| width.min(NARROWEST + spare * size / total)).collect()
}

impl<'a> Plan<'a> {
    /// `touched` holds the cache lines of a walk that is playing.
    pub fn new(
        story: &'a Story,
        touched: Option<&'a HashSet<usize>>,
        [width, height]: [usize; 2],
        has_colour: bool,
    ) -> Self {
        let (result, touched) = (story.result(), touched.filter(|_| !story.is_copying()));
        let mut elsewhere = story.panels.iter().filter(|panel| panel.step().storage_id != result.step().storage_id);
        let stage = elsewhere.clone().next_back().map(|panel| panel.stage);
        let mut inputs = elsewhere.by_ref().filter(|panel| Some(panel.stage) == stage).collect_vec();
        if !fit_side_by_side(width, inputs.len()) {
            inputs.retain(|panel| panel.is_traced);
            inputs.truncate(1);
        }
        let mut before = inputs.iter().map(|panel| Strip::new(story, panel, None, has_colour)).collect_vec();
        let mut after = Strip::new(story, result, touched, has_colour);
        let band = |strips: &[Strip]| strips.iter().map(Strip::band).max().unwrap_or(0);
        let is_side_by_side = (result.step().record.kind == StepKind::Transfer || story.is_refusal)
            && fit_side_by_side(width, before.len() + 1);
        let tiers = match () {
            () if before.is_empty() => vec![vec![after]],
            () if is_side_by_side && band(&before).max(after.band()) < height => {
                before.push(after);
                vec![before]
            }
            () if band(&before) + after.band() + 2 <= height => {
                after.is_flipped = true;
                vec![before, vec![after]]
            }
            () => vec![vec![after]],
        };
        let tiers = tiers.into_iter().map(|strips| (band(&strips), strips)).map(|(rows, strips)| (strips, rows));
        let tiers = tiers.collect_vec();
        let mut plan =
            Self { story, touched, tiers, has_wire: false, spacing: Spacing::Tight, sums: Vec::new(), rows: 0 };
        plan.rows = plan.tiers.iter().map(|(_, rows)| rows + usize::from(plan.has_captions())).sum();
        plan.grow([width, height], has_colour);
        plan
    }

    /// Gives out the rows that are left, to what tells most first.
    fn grow(&mut self, [width, height]: [usize; 2], has_colour: bool) {
        let mut take = |rows: usize| (self.rows + rows <= height).then(|| self.rows += rows).is_some();
        let is_linked = !self.story.is_refusal;
        self.has_wire = is_linked && self.tiers.len() == 2 && take(1);
        self.sums.extend((is_linked && take(1)).then(|| self.story.result()));
        let mut spacing = if has_colour { Spacing::Tall } else { Spacing::Roomy };
        for (strips, rows) in self.tiers.iter_mut().rev() {
            let wanted = strips.iter().zip(widths(width, strips)).map(|(strip, width)| strip.rows(width)).collect_vec();
            spacing = wanted.iter().map(|&(_, spacing)| spacing).fold(spacing, Ord::min);
            let most = wanted.iter().map(|&(rows, _)| rows).max().unwrap_or(0);
            *rows += [most - *rows, 1].into_iter().find(|&more| more <= most - *rows && take(more)).unwrap_or(0);
        }
        let input = self.story.panels.iter().filter(|panel| panel.stage == 1 && panel.is_traced).exactly_one().ok();
        let input = input.filter(|_| self.story.result().step().record.kind != StepKind::Compute);
        self.sums.splice(..0, input.filter(|_| !self.sums.is_empty() && take(1)));
        self.spacing = if spacing == Spacing::Tall && !take(2 * self.tiers.len()) { Spacing::Roomy } else { spacing };
    }

    /// Whether there are several buffers, so that the title cannot name them.
    pub fn has_captions(&self) -> bool {
        self.tiers.len() > 1 || self.tiers[0].0.len() > 1
    }

    pub fn legend(&self) -> Option<Line<'static>> {
        let legend = self.tiers.iter().flat_map(|(strips, _)| strips).rev().find_map(Strip::legend)?;
        Some(faint(format!(" {legend} ")).into())
    }

    /// Takes the pane's whole `frame`. `name` says what a tensor's buffer is.
    pub fn draw(&self, screen: &mut Screen, frame: Rect, name: &mut dyn FnMut(&Subject) -> String) -> Result<()> {
        let (mut area, mut ends) = (inside(frame), Vec::new());
        let mut wire = Rect::ZERO;
        for (strips, rows) in &self.tiers {
            let (mut x, rows) = (0, rows + 2 * usize::from(self.spacing == Spacing::Tall));
            let captions = usize::from(self.has_captions());
            if self.has_wire && strips[0].is_flipped {
                (wire, area) = (part(area, 0, 0, usize::MAX, 1), below(area, 1));
            }
            for (strip, width) in strips.iter().zip(widths(area.width.into(), strips)) {
                let column = part(area, x, 0, width, rows + captions);
                let (caption_row, top) = if strip.is_flipped { (rows, 0) } else { (0, captions) };
                if self.has_captions() {
                    let style = if strip.panel.stage == 0 { theme::STRONG } else { theme::PLAIN };
                    screen.line(column, caption_row, Span::styled(name(&strip.panel.subject), style));
                }
                let draw = |screen: &mut Screen| strip.draw(screen, part(column, 0, top, width, rows), self.spacing);
                ends.extend(if strip.panel.stage == 0 { draw(screen) } else { screen.without_targets(draw) }?);
                if x > 0 {
                    screen.lines(part(area, x - 2, 0, 1, rows + captions), vec![faint("│"); rows + captions]);
                }
                x += width + GAP;
            }
            area = below(area, rows + captions);
        }
        if let ([from, to], false) = (&ends[..], wire.is_empty()) {
            self.draw_wire(screen, wire, *from, *to);
        }
        let sum = |panel: &Panel| self.address_line(panel, area.width.into());
        let sums: Vec<_> = self.sums.iter().map(|panel| sum(panel)).try_collect()?;
        if sums.is_empty() && !self.story.is_refusal {
            let padded = [" ".into()].into_iter().chain(sum(self.story.result())?).chain([" ".into()]);
            caption(screen, frame, usize::from(frame.height).saturating_sub(1), Line::from_iter(padded));
        }
        screen.lines(area, sums);
        Ok(())
    }

    fn draw_wire(&self, screen: &mut Screen, row: Rect, from: u16, to: u16) {
        let run = "─".repeat(usize::from(from.abs_diff(to)).saturating_sub(1));
        let wire = match from.cmp(&to) {
            std::cmp::Ordering::Less => format!("╰{run}╮"),
            std::cmp::Ordering::Equal => "│".to_owned(),
            std::cmp::Ordering::Greater => format!("╭{run}╯"),
        };
        screen.line(
            part(row, usize::from(from.min(to) - row.x), 0, usize::MAX, 1),
            0,
            Span::styled(wire, theme::NOTICE),
        );
    }

    fn address_line(&self, panel: &Panel, width: usize) -> Result<Line<'static>> {
        let subject = &panel.subject;
        let (tensor, index) = (&subject.array, &subject.cursor.index);
        if subject.is_empty() {
            return Ok(faint("no elements, so no addresses").into());
        }
        let (sum, so_far) =
            (figure::address_sum(tensor, index), format!("{} of {}", subject.nth() + 1, tensor.count()));
        let remark = match self.touched {
            _ if panel.stage > 0 => String::new(),
            _ if self.story.is_copying() => format!("{so_far} copied"),
            Some(touched) => format!("{so_far}, {}", text::counted(touched.len(), "line", "lines")),
            None if tensor.has_data() => format!("holds {}", figure::exact(tensor.value_at(index)?, tensor.dtype())),
            None => String::new(),
        };
        let remark = if remark.is_empty() { remark } else { format!(" · {remark}") };
        // While a walk plays, how far it has come matters more than the tensor's name.
        let kept = if self.story.played.is_some() { remark.chars().count() } else { 0 };
        let room = width.saturating_sub(sum.chars().count() + 3);
        let element = Some(subject.element()).filter(|it| it.len() + kept <= room).unwrap_or_else(|| text::list(index));
        let remark = Some(remark).filter(|remark| element.len() + remark.chars().count() <= room);
        let element = Span::styled(
            shortened(&element, room.max(12)),
            if panel.stage == 0 { theme::STRONG } else { theme::PLAIN },
        );
        Ok(Line::from_iter([element, faint(" → "), Span::raw(sum)].into_iter().chain(remark.map(faint))))
    }
}
