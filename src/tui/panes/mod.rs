//! What each part of the screen shows. A pane reads only what it has room for, and changes no tensor.

pub mod banks;
pub mod bits;
pub mod card;
pub mod cells;
pub mod comparison;
pub mod derivation;
pub mod devices;
pub mod explanation;
mod fences;
pub mod footer;
pub mod fragment;
pub mod help;
pub mod history;
pub mod layout;
pub mod map;
pub mod memory;
pub mod modes;
pub mod numbers;
pub mod pairs;
pub mod prompt;
pub mod source;
pub mod stages;
pub mod stats;
pub mod strip;
pub mod tensors;
pub mod transcript;
pub mod values;
pub mod welcome;

use ratatui::layout::Rect;
use ratatui::symbols::merge::MergeStrategy;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use super::screen::{Screen, Target, part, shortened};
use super::theme;
use crate::error::{Error, ErrorKind};

/// In the order of Tab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Pane {
    Prompt,
    Source,
    Pairs,
    Values,
    Layout,
    Memory,
    Tensors,
    History,
    Stats,
    Devices,
}

impl Pane {
    pub const ALL: [Self; 10] = {
        use Pane::*;
        [Prompt, Source, Pairs, Values, Layout, Memory, Tensors, History, Stats, Devices]
    };

    pub fn title(self) -> &'static str {
        match self {
            Self::Prompt => "Prompt",
            Self::Source => "Source",
            Self::Pairs => "Pairs",
            Self::Values => "Values",
            Self::Layout => "Layout",
            Self::Memory => "Memory",
            Self::Tensors => "Tensors",
            Self::History => "History",
            Self::Stats => "Stats",
            Self::Devices => "Devices",
        }
    }
}

/// Draws a border that joins those it touches. All borders come before any title.
pub fn border(screen: &mut Screen, area: Rect, focused: bool) {
    let block = Block::bordered().border_type(BorderType::Rounded).merge_borders(MergeStrategy::Fuzzy);
    block.border_style(if focused { theme::ACCENT.not_dim() } else { theme::BORDER }).render(area, &mut screen.buffer);
}

/// Writes over a border: `row` is 0 for the top one.
pub fn caption<'a>(screen: &mut Screen, area: Rect, row: usize, line: impl Into<Line<'a>>) {
    let unstyled = theme::PLAIN.fg(ratatui::style::Color::Reset).not_dim();
    screen.line(
        part(area, 1, 0, usize::from(area.width).saturating_sub(2), usize::MAX),
        row,
        line.into().style(unstyled),
    );
}

/// The longest of `legends` that leaves room for the start of `detail` goes at the right.
pub fn title(screen: &mut Screen, area: Rect, name: &str, focused: bool, detail: &str, legends: &[Line]) {
    let name = Span::styled(format!(" {name} "), if focused { theme::CHOSEN } else { theme::STRONG });
    let gap = if focused { " " } else { "" };
    let mut room = usize::from(area.width).saturating_sub(name.width() + gap.len() + 3);
    if let Some(legend) = legends.iter().find(|legend| legend.width() + detail.len().min(12) <= room) {
        room -= legend.width();
        caption(screen, part(area, usize::from(area.width) - legend.width() - 2, 0, usize::MAX, 1), 0, legend.clone());
    }
    let detail = (!detail.is_empty()).then(|| Span::raw(format!("{gap}{} ", shortened(detail, room))));
    caption(screen, area, 0, Line::from_iter([name].into_iter().chain(detail)));
}

/// The room within a border, less a column of padding on each side.
pub fn inside(area: Rect) -> Rect {
    part(area, 2, 1, usize::from(area.width).saturating_sub(4), usize::from(area.height).saturating_sub(2))
}

/// A row of a list that can be clicked.
fn item(screen: &mut Screen, area: Rect, row: usize, pane: Pane, nth: usize) {
    screen.target(part(area, 0, row, usize::MAX, 1), Target::Item(pane, nth));
}

/// An error's cause, evidence and fix.
pub fn report(error: &Error) -> Vec<Line<'static>> {
    if error.kind() == ErrorKind::KnownAfterEnter {
        return vec![faint(error.message()).into()];
    }
    let cause = Line::styled(format!("✗ {}", error.message()), theme::BAD);
    let details = error.details().iter().map(|detail| Line::raw(detail.clone()));
    [cause].into_iter().chain(details).chain(error.fix().map(fix)).collect()
}

pub fn fix(fix: &str) -> Line<'static> {
    Line::from(vec![Span::styled("fix: ", theme::GOOD), Span::raw(fix.to_owned())])
}

pub fn faint(text: impl Into<String>) -> Span<'static> {
    Span::styled(text.into(), theme::FAINT)
}
