//! The first screen.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::faint;
use crate::figure::Shading;
use crate::tui::screen::{self, Screen, Target, below, part};
use crate::tui::theme;

/// Lines worth trying, in order, each with what it shows.
pub const TOUR: [(&str, &str); 4] = [
    ("x = arange(24).reshape(2, 3, 4)", "a tensor and its memory"),
    ("y = x[:, ::2].transpose(1, 2)", "a view: nothing moves"),
    ("y.reshape(2, 8)", "a copy, and why"),
    ("randn(64, 64).tril()", "then Tab, v: a heat map"),
];

const WIDTH: usize = 60;

pub fn draw(screen: &mut Screen, area: Rect) {
    let spare = |room: u16, needed: usize| usize::from(room).saturating_sub(needed) / 2;
    let mut area = part(area, spare(area.width, WIDTH), spare(area.height, 14), WIDTH, usize::MAX);
    if area.height >= 12 {
        let cell =
            |position: isize| Span::styled(format!(" {position} "), theme::filled(Shading(0..6).colour(position)));
        let words = [
            vec![Span::styled("tx", theme::ACCENT.bold()), Span::styled(", the tensor explorer", theme::STRONG)],
            vec![Span::raw("What is in a tensor, where each element lives,")],
            vec![Span::raw("whether a step copied it, and why.")],
        ];
        for (row, words) in (0..).zip(words) {
            screen.line(area, row as usize, [vec![cell(row), cell(row + 3), Span::raw("   ")], words].concat());
        }
        area = below(area, 4);
    }
    screen.line(area, 0, "Type PyTorch or NumPy below, or take these with → and Enter:");
    for (row, (code, shows)) in (2..).zip(TOUR) {
        screen.line(part(area, 2, 0, usize::MAX, usize::MAX), row, screen::code(code));
        screen.line(part(area, 36, 0, usize::MAX, usize::MAX), row, faint(shows));
        screen.target(part(area, 0, row, usize::MAX, 1), Target::Suggestion(code));
    }
    let more = [
        ("load(\"model.safetensors\")", "opens a file"),
        (":help", "lists the functions"),
        (":learn", "opens the course"),
    ];
    screen.lines(
        below(area, 7),
        more.map(|(code, does)| Line::from(vec![Span::raw(format!("  {code:34}")), faint(does)])),
    );
}
