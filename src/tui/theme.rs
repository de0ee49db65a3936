//! Colours. Text keeps the terminal's own, or takes a mid-tone that reads on light and on dark.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

use crate::figure::Rgb;
use crate::syntax::Token;
use crate::tensor::StepKind;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().fg(Color::Indexed(244));
pub const BORDER: Style = Style::new().fg(Color::Indexed(244)).dim();
pub const ACCENT: Style = Style::new().fg(Color::Indexed(33));
pub const GOOD: Style = Style::new().fg(Color::Indexed(35));
pub const NOTICE: Style = Style::new().fg(Color::Indexed(172));
pub const BAD: Style = Style::new().fg(Color::Indexed(197));
pub const SPECIAL: Style = Style::new().fg(Color::Indexed(134));
pub const CURSOR: Style = Style::new().fg(Color::Reset).reversed().bold();
pub const CHOSEN: Style = ACCENT.reversed().bold();

/// How many colours the terminal is to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    None,
    Indexed,
    True,
}

impl Palette {
    /// Follows `--color`, `NO_COLOR` and `COLORTERM`.
    pub fn of_terminal() -> Self {
        match anstream::AutoStream::choice(&std::io::stdout()) {
            anstream::ColorChoice::Never => Self::None,
            _ if anstyle_query::truecolor() => Self::True,
            _ => Self::Indexed,
        }
    }

    /// Brings a frame drawn in true colour down to this palette.
    pub fn apply(self, buffer: &mut Buffer) {
        let reduce = |colour: Color| match (self, colour) {
            (Self::None, _) => Color::Reset,
            (Self::Indexed, Color::Rgb(r, g, b)) => Color::Indexed(anstyle_lossy::rgb_to_xterm((r, g, b).into()).0),
            _ => colour,
        };
        for cell in &mut buffer.content {
            if self == Self::None && Some(cell.fg) == FAINT.fg {
                cell.modifier |= Modifier::DIM;
            }
            (cell.fg, cell.bg) = (reduce(cell.fg), reduce(cell.bg));
        }
    }
}

pub fn colour(Rgb(r, g, b): Rgb) -> Color {
    Color::Rgb(r, g, b)
}

/// A background with the ink that reads on it.
pub fn filled(background: Rgb) -> Style {
    Style::new().bg(colour(background)).fg(colour(background.ink()))
}

pub fn kind(kind: StepKind) -> Style {
    match kind {
        StepKind::View => GOOD,
        StepKind::Copy => NOTICE,
        StepKind::Transfer => SPECIAL,
        StepKind::Source | StepKind::Compute => ACCENT,
    }
}

pub fn token(token: Token) -> Style {
    match token {
        Token::Keyword | Token::Command => SPECIAL,
        Token::Number => ACCENT,
        Token::Str => GOOD,
        Token::Comment => FAINT,
        Token::Name | Token::Punctuation => PLAIN,
    }
}
