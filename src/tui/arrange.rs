//! Where each pane goes, and which ones fold when there is no room. Neighbours share a border.

use ratatui::layout::Rect;

use super::panes::Pane;
use super::screen::part;

/// From this width on there are three columns.
const WIDE: usize = 136;

/// Below this width there is one.
const NARROW: usize = 60;

/// What the panes hold, as far as their sizes go.
#[derive(Clone, Copy)]
pub struct Needs {
    pub focus: Pane,
    /// `None` while no tensor is selected.
    pub rank: Option<usize>,
    pub tensors: usize,
    pub history: usize,
    pub devices: usize,
    pub has_container: bool,
    /// Whether the values pane shows several tensors.
    pub side_by_side: bool,
    pub uses_devices: bool,
    /// Whether an earlier step is shown.
    pub is_walking: bool,
}

pub fn arrange(area: Rect, needs: Needs) -> Vec<(Pane, Rect)> {
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let browsing = needs.rank.is_none() || (needs.focus == Pane::Tensors && needs.has_container);
    if height < 3 {
        return Vec::new();
    }
    if width < NARROW || height < 9 {
        return match needs.focus {
            Pane::Prompt if browsing => vec![(Pane::Tensors, area)],
            Pane::Prompt | Pane::Values => stack(area, &[Pane::Values, Pane::Layout, Pane::Memory], needs),
            focus => vec![(focus, area)],
        };
    }
    if needs.rank.is_none() || (browsing && width < WIDE) {
        let (left, right) = columns(area, if width < WIDE { width * 3 / 5 } else { list_width(width) });
        let beside = [Pane::Values, if needs.rank.is_some() { Pane::Layout } else { Pane::Devices }];
        return [vec![(Pane::Tensors, left)], stack(right, &beside, needs)].concat();
    }
    let mut panes = Vec::new();
    let mut side = vec![Pane::Layout, Pane::Tensors, Pane::History, Pane::Stats, Pane::Devices];
    let mut rest = area;
    if width >= WIDE && needs.has_container && (browsing || !needs.side_by_side) {
        let (left, right) = columns(area, list_width(width));
        (panes, rest) = (vec![(Pane::Tensors, left)], right);
        side.retain(|&pane| pane != Pane::Tensors);
    }
    let memory_rows = if height >= 30 {
        7
    } else if height >= 14 {
        4
    } else {
        3
    };
    let (mut top, memory) = rows(rest, height - memory_rows - 1);
    panes.push((Pane::Memory, memory));
    if width >= WIDE && !needs.has_container && !needs.side_by_side {
        let (left, right) = columns(top, (width / 4).min(48));
        panes.extend(stack(left, &[Pane::Tensors, Pane::Devices], needs));
        side.retain(|pane| !matches!(pane, Pane::Tensors | Pane::Devices));
        top = right;
    }
    if needs.side_by_side && width < WIDE && !side.contains(&needs.focus) {
        panes.push((Pane::Values, top));
        return panes;
    }
    if needs.uses_devices {
        side.sort_by_key(|pane| matches!(pane, Pane::History | Pane::Stats));
    } else if needs.focus != Pane::Devices {
        side.retain(|&pane| pane != Pane::Devices);
    }
    if needs.is_walking {
        side.sort_by_key(|pane| !matches!(pane, Pane::Layout | Pane::History));
    }
    let (values, right) =
        columns(top, usize::from(top.width) - (width / 2).clamp(30, if width < 100 { 40 } else { 46 }) + 1);
    panes.push((Pane::Values, values));
    panes.extend(stack(right, &side, needs));
    panes
}

fn list_width(width: usize) -> usize {
    (width / 3).min(64)
}

/// The fewest rows that a pane is of use in, and the most that it can fill.
fn rows_for(pane: Pane, needs: Needs) -> (usize, usize) {
    match pane {
        Pane::Values => (5, usize::MAX),
        Pane::Layout => needs.rank.map_or((1, 1), |rank| (rank.min(6) + 2, rank + 5)),
        Pane::Tensors => (needs.tensors.clamp(1, 3), needs.tensors.max(1)),
        Pane::History => (3, needs.history.max(1) + 6),
        Pane::Stats => (6, 7),
        Pane::Devices => (needs.devices.clamp(1, 3), needs.devices.max(1)),
        Pane::Memory | Pane::Prompt => (3, 4),
    }
}

/// As many of `panes` as fit one above another. The focused one comes first, then the others in order.
fn stack(mut area: Rect, panes: &[Pane], needs: Needs) -> Vec<(Pane, Rect)> {
    let mut by_priority = panes.to_vec();
    by_priority.sort_by_key(|&pane| pane != needs.focus);
    let mut room = usize::from(area.height).saturating_sub(1);
    let mut shown = Vec::new();
    for pane in by_priority {
        let (least, most) = rows_for(pane, needs);
        let wanted = 1 + if pane == needs.focus && pane != Pane::Values { most } else { least };
        if wanted <= room || shown.is_empty() {
            shown.push((pane, wanted.min(room)));
            room = room.saturating_sub(wanted);
        }
    }
    while let Some((_, height)) = shown
        .iter_mut()
        .filter(|(pane, height)| room > 0 && *height <= rows_for(*pane, needs).1)
        .min_by_key(|(pane, height)| (*pane != Pane::Values, *height))
    {
        *height += 1;
        room -= 1;
    }
    let stretchy = shown.iter().position(|(pane, _)| matches!(pane, Pane::History | Pane::Tensors)).unwrap_or(0);
    shown[stretchy].1 += room;
    shown.sort_by_key(|&(pane, _)| (pane != Pane::Tensors, pane));
    let place = |(pane, height): (Pane, usize)| {
        let (this, rest) = rows(area, height + 1);
        area = rest;
        (pane, this)
    };
    shown.into_iter().map(place).collect()
}

fn columns(area: Rect, width: usize) -> (Rect, Rect) {
    (part(area, 0, 0, width, usize::MAX), part(area, width.saturating_sub(1), 0, usize::MAX, usize::MAX))
}

fn rows(area: Rect, height: usize) -> (Rect, Rect) {
    (part(area, 0, 0, usize::MAX, height), part(area, 0, height.saturating_sub(1), usize::MAX, usize::MAX))
}
