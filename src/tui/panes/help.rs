//! The list of keys.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Pane, border, inside, title};
use crate::tui::keys::BINDINGS;
use crate::tui::screen::{Screen, Target, padded, wrap};
use crate::tui::theme;

const KEYS_WIDTH: usize = 27;

pub fn draw(screen: &mut Screen, frame: Rect, focus: Pane, scroll: &mut usize) {
    border(screen, frame, true);
    title(screen, frame, "Keys", true, "");
    screen.target(frame, Target::Pane(focus));
    screen.scrolling(inside(frame), &lines(focus, inside(frame).width.into()), Some(scroll));
}

/// Every key, starting with those that work where the focus is.
fn lines(focus: Pane, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let bindings = BINDINGS.iter().sorted_by_key(|binding| !binding.scope.covers(focus));
    for (scope, bindings) in &bindings.chunk_by(|binding| binding.scope) {
        lines.push(Line::styled(scope.title(), theme::STRONG));
        for binding in bindings {
            let keys = Span::styled(padded(&format!(" {}", binding.keys().join(" ")), KEYS_WIDTH), theme::ACCENT);
            lines.extend(wrap(&vec![keys, binding.help.into()].into(), width, KEYS_WIDTH));
        }
        lines.push(Line::default());
    }
    lines.push("At the prompt, :help lists the functions and commands.".into());
    lines
}
