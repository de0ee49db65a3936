//! The borders between a nested layout's tiles. Each takes a row or a column of its own in the grid.

use std::ops::Range;

use itertools::Itertools;
use ratatui::layout::Rect;

use super::cells::{Cells, Spacing};
use super::faint;
use crate::tui::screen::{Screen, part};

/// The borders along one axis.
#[derive(Clone, Copy)]
pub struct Fences {
    /// The size of the smallest tiles, and of the largest if they are others. `usize::MAX` stands for none.
    period: usize,
    heavy: usize,
    /// The cells of the screen that each takes.
    thickness: usize,
}

impl Fences {
    /// `sizes` are those of the tiles, smallest first.
    pub fn new(sizes: &[usize], thickness: usize) -> Self {
        let [period, heavy] =
            [sizes.first(), sizes.iter().skip(1).next_back()].map(|size| *size.unwrap_or(&usize::MAX));
        Self { period, heavy, thickness }
    }

    /// The room that they take among these indices.
    pub fn room(self, indices: Range<usize>) -> usize {
        (indices.end.saturating_sub(1) / self.period).saturating_sub(indices.start / self.period) * self.thickness
    }

    /// How many of `most` indices still fit in `room` with their fences, wherever they start.
    pub fn fitting(self, most: usize, total: usize, room: usize, length: impl Fn(usize) -> usize) -> usize {
        let fences = |count: usize| {
            if count == total { self.room(0..total) } else { (count - 1).div_ceil(self.period) * self.thickness }
        };
        let fits = |count: &usize| length(*count) + fences(*count) <= room;
        if self.period == usize::MAX { most } else { (1..=most.min(total)).rev().find(fits).unwrap_or(1) }
    }

    /// These indices, cut at the borders.
    pub fn runs(self, indices: Range<usize>) -> Vec<Range<usize>> {
        let cuts = indices.clone().filter(|&at| at == indices.start || at % self.period == 0);
        cuts.chain([indices.end]).tuple_windows().map(|(start, end)| start..end).collect()
    }
}

/// Draws the lines over a grid that starts at the corner of `area`. Tall cells are parted by the gap alone.
pub fn draw(
    screen: &mut Screen,
    area: Rect,
    cells: Cells,
    [down, across]: [Fences; 2],
    [rows, columns]: [&Range<usize>; 2],
) {
    if cells.spacing == Spacing::Tall {
        return;
    }
    let lines = |fences: Fences, indices: &Range<usize>, length: usize| {
        let starts = fences.runs(indices.clone()).into_iter().skip(1).map(|run| run.start);
        let place = |at: usize| (at - indices.start) * length + fences.room(indices.start..at + 1) - 1;
        starts.map(|at| (place(at), at % fences.heavy == 0)).collect_vec()
    };
    let (horizontal, vertical) = (lines(down, rows, 1), lines(across, columns, cells.width()));
    let width = columns.len() * cells.width() + across.room(columns.clone());
    for &(y, is_heavy) in &horizontal {
        screen.line(area, y, faint(if is_heavy { "━" } else { "─" }.repeat(width.min(area.width.into()))));
    }
    for (&(x, is_heavy), y) in vertical.iter().cartesian_product(0..rows.len() + horizontal.len()) {
        let crossing = horizontal.iter().find(|(at, _)| *at == y).map_or(0, |&(_, is_heavy)| 1 + usize::from(is_heavy));
        screen.line(
            part(area, x, y, 1, 1),
            0,
            faint([["│", "┼", "┿"], ["┃", "╂", "╋"]][usize::from(is_heavy)][crossing]),
        );
    }
}
