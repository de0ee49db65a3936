//! Real pixels, on a terminal that has a graphics protocol.

use std::hash::{BuildHasher, RandomState};

use image::RgbImage;
use image::imageops::{self, FilterType};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;
use ratatui_image::Image;
use ratatui_image::protocol::Protocol;
use ratatui_image::protocol::iterm2::Iterm2;
use ratatui_image::protocol::kitty::Kitty;
use ratatui_image::protocol::sixel::Sixel;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dialect {
    Kitty,
    Iterm2,
    Sixel,
}

pub struct Graphics {
    dialect: Dialect,
    /// A character cell's width and height in pixels.
    cell: [u32; 2],
    hasher: RandomState,
    /// The last image sent, under the hash of its pixels.
    encoded: Option<(u64, Protocol)>,
}

impl Dialect {
    /// The terminal is not asked: the wait for an answer that never comes would swallow keys.
    fn named_by(variable: impl Fn(&str) -> String) -> Option<Self> {
        match (variable("TERM").as_str(), variable("TERM_PROGRAM").as_str()) {
            // A multiplexer inherits the variables, and passes no pixels on unless it is reconfigured.
            _ if ["TMUX", "STY", "ZELLIJ"].iter().any(|name| !variable(name).is_empty()) => None,
            ("xterm-kitty" | "xterm-ghostty", _) => Some(Self::Kitty),
            (_, "iTerm.app" | "WezTerm" | "mintty") => Some(Self::Iterm2),
            ("foot" | "foot-extra" | "mlterm" | "contour", _) => Some(Self::Sixel),
            _ => None,
        }
    }
}

impl Graphics {
    pub fn of_terminal() -> Option<Self> {
        let dialect = Dialect::named_by(|name| std::env::var(name).unwrap_or_default())?;
        let size = crossterm::terminal::window_size().ok()?;
        let cell = [size.width.checked_div(size.columns)?, size.height.checked_div(size.rows)?].map(u32::from);
        (!cell.contains(&0)).then(|| Self { dialect, cell, hasher: RandomState::new(), encoded: None })
    }

    /// Stretches `image` over `area`.
    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, image: &RgbImage) {
        let hash = self.hasher.hash_one((image.as_raw(), area));
        if self.encoded.as_ref().is_none_or(|(last, _)| *last != hash) {
            let (width, height) = (u32::from(area.width) * self.cell[0], u32::from(area.height) * self.cell[1]);
            let (image, size) = (imageops::resize(image, width, height, FilterType::Nearest).into(), area.as_size());
            let protocol = match self.dialect {
                Dialect::Kitty => Kitty::new(image, size, hash as u32, false, false, false).map(Protocol::Kitty),
                Dialect::Iterm2 => Iterm2::new(image, size, false).map(Protocol::ITerm2),
                Dialect::Sixel => Sixel::new(image, size, false).map(Protocol::Sixel),
            };
            self.encoded = protocol.ok().map(|protocol| (hash, protocol));
        }
        if let Some((_, protocol)) = &self.encoded {
            Image::new(protocol).render(area, buffer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_names_the_protocol_except_in_tmux() {
        let dialect = |set: &[(&str, &str)]| {
            Dialect::named_by(|name| set.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value).into())
        };
        assert_eq!(dialect(&[("TERM", "xterm-kitty")]), Some(Dialect::Kitty));
        assert_eq!(dialect(&[("TERM", "xterm-256color")]), None);
        assert_eq!(dialect(&[("TERM_PROGRAM", "WezTerm"), ("TMUX", "socket")]), None);
    }
}
