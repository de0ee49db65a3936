//! The explorer without a terminal: keys go in, and screens come out.

mod fuzz;
mod kernels;
mod pairs;
mod screens;
mod stepping;
mod story;

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;

use super::Explorer;
use crate::tui::keys::{self, NAMED_KEYS};
use crate::tui::theme::Palette;
use crate::workspace::{History, Workspace};

struct User {
    explorer: Explorer,
    size: Size,
}

/// A key by the name that the key table gives it.
fn key(name: &str) -> Event {
    let modifiers = [("Ctrl-", KeyModifiers::CONTROL), ("Alt-", KeyModifiers::ALT)];
    let modified = modifiers.into_iter().find_map(|(prefix, modifier)| Some((name.strip_prefix(prefix)?, modifier)));
    let (name, modifiers) = modified.unwrap_or((name, KeyModifiers::NONE));
    let named = NAMED_KEYS.iter().find(|(_, known)| *known == name).map(|&(code, _)| code);
    Event::Key(KeyEvent::new(named.unwrap_or_else(|| KeyCode::Char(name.parse().unwrap())), modifiers))
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
}

fn with_a_view() -> User {
    let mut user = User::new();
    user.enter("x = arange(24).reshape(2, 3, 4)").enter("y = x[:, ::2].transpose(1, 2)");
    user
}

impl User {
    fn new() -> Self {
        Self::with(Workspace::new(), Palette::True)
    }

    fn with(workspace: Workspace, palette: Palette) -> Self {
        Self { explorer: Explorer::new(workspace, History::default(), palette), size: Size::new(80, 24) }
    }

    fn sized(mut self, width: u16, height: u16) -> Self {
        self.size = Size { width, height };
        self
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.explorer.handle(event);
        self.explorer.snapshot(self.size);
        self
    }

    /// Keys by name, between spaces.
    fn press(&mut self, names: &str) -> &mut Self {
        names.split(' ').fold(self, |user, name| user.send(key(name)))
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.send(Event::Paste(text.to_owned()))
    }

    fn enter(&mut self, text: &str) -> &mut Self {
        self.paste(text).press("Enter")
    }

    /// Clicks where `text` first stands.
    fn click(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        let (row, before) =
            screen.lines().enumerate().find_map(|(row, line)| Some((row, line.split_once(text)?.0))).unwrap();
        self.send(mouse(MouseEventKind::Down(MouseButton::Left), before.chars().count() as u16, row as u16))
    }

    /// The frame once background work has ended.
    fn buffer(&mut self) -> Buffer {
        loop {
            self.explorer.tick(Instant::now());
            let buffer = self.explorer.snapshot(self.size).buffer;
            if !self.explorer.view.is_unfinished && !self.explorer.tree.is_scanning() {
                return buffer;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn screen(&mut self) -> String {
        let buffer = self.buffer();
        let rows = buffer.content.chunks(self.size.width.into());
        rows.map(|row| row.iter().map(|cell| cell.symbol()).join("").trim_end().to_owned()).join("\n")
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "{text:?} is not on the screen:\n{screen}");
        self
    }

    #[track_caller]
    fn misses(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(text), "{text:?} is on the screen:\n{screen}");
        self
    }
}

#[test]
fn the_reference_page_of_keys_is_current() {
    crate::workspace::assert_page_is_current("keys.md", &keys::page());
}
