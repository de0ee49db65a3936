//! Where each pane goes, and which ones fold when there is no room. Neighbours share a border.
//!
//! From left to right there are a list to browse, the values above the memory, and a stack of smaller panes.
//! Each pane says what its content needs, and rows that none needs are left to the output below.

use ratatui::layout::Rect;

use super::panes::Pane;
use super::screen::part;

/// From this width on, a list has a column of its own even while nobody browses it.
pub const WIDE: usize = 136;

/// From this width on, the stack reaches down beside the memory.
const VERY_WIDE: usize = 150;

/// Below this width there is one column.
const NARROW: usize = 60;

/// The columns that a border and its padding take.
const FRAME: usize = 4;

/// The rows of content that a pane needs to be of use, and those that it can fill.
#[derive(Clone, Copy)]
pub struct Need {
    pub pane: Pane,
    pub least: usize,
    pub most: usize,
    /// Below this many columns its lines are cut.
    pub columns: usize,
}

pub struct Needs<'a> {
    pub focus: Pane,
    /// A pane with a column of its own, at the left.
    pub list: Option<Pane>,
    /// The most important first. Those that fit get their least, and then in turn all that they can fill.
    pub stack: Vec<Need>,
    /// The rows that each would fill of so many columns and rows. Without a tensor there is no memory.
    pub values: &'a dyn Fn([usize; 2]) -> usize,
    pub memory: Option<&'a dyn Fn([usize; 2]) -> usize>,
    /// Whether the memory is what matters most, and so gets the larger share of the rows.
    pub memory_leads: bool,
    /// The rows to take in any case, so that the panes hold still while a line is typed.
    pub least_rows: usize,
}

impl Need {
    pub fn new(pane: Pane, least: usize, most: usize) -> Self {
        Self { pane, least: least.min(most).max(1), most: most.max(1), columns: 0 }
    }
}

pub fn arrange(mut area: Rect, needs: &Needs) -> Vec<(Pane, Rect)> {
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    if height < 3 {
        return Vec::new();
    }
    if width < NARROW || height < 9 {
        return match (needs.focus, needs.list) {
            (Pane::Prompt, Some(list)) => vec![(list, area)],
            (Pane::Prompt | Pane::Values, _) => one_column(area, needs),
            (focus, _) => vec![(focus, area)],
        };
    }
    let mut panes = Vec::new();
    if let Some(list) = needs.list {
        let (left, right) = columns(area, if width < WIDE { width * 11 / 20 } else { (width * 2 / 5).min(70) });
        (panes, area) = (vec![(list, left)], right);
    }
    match needs.memory.filter(|_| usize::from(area.width) >= NARROW) {
        Some(memory) => panes.extend(two_columns(area, needs, memory)),
        None => panes.extend(one_column(area, needs)),
    }
    panes
}

/// The values, then the first of the stack and the memory if they leave the values a few rows.
fn one_column(area: Rect, needs: &Needs) -> Vec<(Pane, Rect)> {
    let mut wanted = vec![Need::new(Pane::Values, 5, 5)];
    wanted.extend(needs.stack.iter().find(|need| need.pane == needs.focus).or(needs.stack.first()));
    wanted.extend(needs.memory.map(|_| Need::new(Pane::Memory, 3, if needs.memory_leads { 10 } else { 4 })));
    let mut shown = admitted(&wanted, needs.focus, usize::from(area.height) - 1);
    shown.sort();
    stacked(area, shown, 0)
}

fn two_columns(area: Rect, needs: &Needs, memory: &dyn Fn([usize; 2]) -> usize) -> Vec<(Pane, Rect)> {
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let asked = needs.stack.iter().map(|need| (need.columns + FRAME).max((width * 3 / 10).clamp(31, 52))).max();
    let main_width = asked.map_or(width, |asked| width + 1 - asked.min(width / 2));
    let is_stack_tall = width >= VERY_WIDE;
    let (values_width, memory_width) = (main_width - FRAME, if is_stack_tall { main_width } else { width } - FRAME);

    // The memory's share comes first, then what the values can fill, and the memory may have the rest.
    let room = height - 3;
    let beside = needs.stack.iter().find(|need| need.pane == needs.focus).or(needs.stack.first());
    let beside = beside.filter(|_| !is_stack_tall).map_or(0, |need| need.most);
    let offered = if needs.memory_leads { room * 3 / 5 } else { (room * 2 / 5).min(room.saturating_sub(beside)) };
    let share = memory([memory_width, offered.max(2)]).min(room - 1);
    let values = (needs.values)([values_width, room - share]).max(beside).min(room - share);
    let memory = memory([memory_width, room - values]).min(room - 1);

    let stack_room = if is_stack_tall { height - 1 } else { room - memory + 1 };
    let mut stack = admitted(&needs.stack, needs.focus, stack_room);
    stack.sort_by_key(|&(pane, _)| (pane != Pane::Tensors, pane));
    let stack_rows = stack.iter().map(|(_, rows)| rows + 1).sum::<usize>() + if is_stack_tall { 1 } else { memory + 2 };
    // A row above and below the values lets them breathe, and a few spare rows are not worth leaving.
    let needed = (values + memory + 5).max(stack_rows).max(needs.least_rows);
    let height = if needs.list.is_some() || needed + 3 >= height { height } else { needed };

    let area = part(area, 0, 0, width, height);
    let (left, right) = columns(area, main_width);
    let (top, bottom) = rows(if is_stack_tall { left } else { area }, height - memory - 1);
    let mut panes = vec![(Pane::Values, top.intersection(left)), (Pane::Memory, bottom)];
    let stretched = stack.len().saturating_sub(1);
    panes.extend(stacked(if is_stack_tall { right } else { top.intersection(right) }, stack, stretched));
    panes
}

/// The panes that fit in `room` rows, each with its rows of content. The focused one and the first get all they can fill.
fn admitted(needs: &[Need], focus: Pane, mut room: usize) -> Vec<(Pane, usize)> {
    let mut needs = needs.to_vec();
    needs.sort_by_key(|need| need.pane != focus);
    let mut shown = Vec::new();
    for need in needs {
        let wanted = if shown.is_empty() || need.pane == Pane::Layout { need.most } else { need.least };
        if shown.is_empty() || need.least < room {
            let given = wanted.min(room.saturating_sub(1));
            shown.push((need, given));
            room = room.saturating_sub(given + 1);
        }
    }
    for (need, rows) in &mut shown {
        let more = room.min(need.most - *rows);
        (*rows, room) = (*rows + more, room - more);
    }
    shown.into_iter().map(|(need, rows)| (need.pane, rows)).collect()
}

/// One above another. The pane at `stretched` takes the rows that are left.
fn stacked(mut area: Rect, panes: Vec<(Pane, usize)>, stretched: usize) -> Vec<(Pane, Rect)> {
    let spare = usize::from(area.height).saturating_sub(1 + panes.iter().map(|(_, rows)| rows + 1).sum::<usize>());
    let place = |(nth, (pane, content)): (usize, (Pane, usize))| {
        let this;
        (this, area) = rows(area, content + 2 + if nth == stretched { spare } else { 0 });
        (pane, this)
    };
    panes.into_iter().enumerate().map(place).collect()
}

fn columns(area: Rect, width: usize) -> (Rect, Rect) {
    (part(area, 0, 0, width, usize::MAX), part(area, width.saturating_sub(1), 0, usize::MAX, usize::MAX))
}

fn rows(area: Rect, height: usize) -> (Rect, Rect) {
    (part(area, 0, 0, usize::MAX, height), part(area, 0, height.saturating_sub(1), usize::MAX, usize::MAX))
}
