//! The last row: the main keys, or the progress of running work.

use std::time::Duration;

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Pane, faint};
use crate::backend::Progress;
use crate::tui::keys::{Action, BINDINGS, Binding, Scope};
use crate::tui::screen::Screen;
use crate::tui::theme;

const BAR_WIDTH: usize = 16;

fn hint(keys: String, word: &str) -> [Span<'static>; 2] {
    [Span::styled(format!(" {keys}"), theme::ACCENT), faint(format!(" {word} "))]
}

/// As many of the focused pane's main keys as fit, and always the ways to help and out.
pub fn draw(screen: &mut Screen, area: Rect, focus: Pane, comparing: bool) {
    let word = |binding: &Binding| if comparing && binding.word == "next NaN" { "next mismatch" } else { binding.word };
    let hints = |bindings: &mut dyn Iterator<Item = &Binding>| {
        bindings.map(|binding| hint(binding.main_keys(), word(binding))).collect::<Vec<_>>()
    };
    let main = || BINDINGS.iter().filter(|binding| binding.scope.covers(focus) && !binding.word.is_empty());
    let ways_out = [Action::Help, if focus == Pane::Prompt { Action::EndOfInput } else { Action::Dismiss }];
    let mut lasting = ways_out.iter().filter_map(|&action| main().find(|binding| binding.does(action)));
    let right = Line::from(hints(&mut lasting).concat());
    let own = main().filter(|binding| binding.scope != Scope::Everywhere && !binding.does(Action::Help));
    // Where elements are on show, the keys that tell their story come before the rarer ones.
    let tells_story = |binding: &Binding| binding.does(Action::Play) || binding.does(Action::NextScheme);
    let is_early = |nth, binding| nth < 2 || (matches!(focus, Pane::Values | Pane::Memory) && tells_story(binding));
    let mut own = own.enumerate().sorted_by_key(|&(nth, binding)| !is_early(nth, binding)).map(|(_, binding)| binding);
    let mut left = Line::default();
    for hint in hints(&mut own) {
        if left.width() + hint[0].width() + hint[1].width() + right.width() < area.width.into() {
            left.extend(hint);
        }
    }
    screen.ends(area, 0, left, right);
}

/// The keys of a lesson or a lecture, in place of the prompt's.
pub fn draw_guide(screen: &mut Screen, area: Rect, keys: &[(&str, &str)]) {
    let hints =
        |keys: &[(&str, &str)]| Line::from_iter(keys.iter().flat_map(|&(key, word)| hint(key.to_owned(), word)));
    screen.ends(area, 0, hints(keys), hints(&[("Tab", "panes"), ("Ctrl-D", "quit")]));
}

pub fn busy(elapsed: Duration, progress: Option<Progress>, typed_ahead: &str) -> Line<'static> {
    let spinner = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"][(elapsed.as_millis() / 100 % 10) as usize];
    let mut line = Line::from(Span::styled(format!(" {spinner} "), theme::ACCENT));
    match progress {
        Some(Progress { label, done, total }) => {
            let share = done as f64 / total.max(1) as f64;
            let filled = (share * BAR_WIDTH as f64) as usize;
            let bar = [Span::styled("━".repeat(filled), theme::ACCENT), faint("─".repeat(BAR_WIDTH - filled))];
            line.extend(
                [format!("{label} ").into()].into_iter().chain(bar).chain([format!(" {:.0}%", 100.0 * share).into()]),
            );
        }
        None => line.push_span(format!("working, {:.1} s", elapsed.as_secs_f64())),
    }
    line.extend(hint(" Ctrl-C".to_owned(), "stops"));
    line.extend((!typed_ahead.is_empty()).then(|| Span::raw(format!(" › {typed_ahead}"))));
    line
}
