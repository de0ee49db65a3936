//! Statistics and a histogram, worked out in the background.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{faint, report};
use crate::dtype::Scalar;
use crate::figure::Notation;
use crate::inspect::{self, Stats};
use crate::tensor::Tensor;
use crate::text;
use crate::tui::background::{Background, JobState, QUICK};
use crate::tui::screen::{Screen, below};
use crate::tui::theme;

/// A larger tensor is read only once the pane has the focus.
const UNASKED_BYTES: usize = 1 << 30;

/// The most rows of the histogram.
const TALLEST: usize = 8;

/// By step and by the version of the storage.
pub type Statistics = Background<(u64, u64), Stats>;

#[derive(Clone, Copy)]
pub enum Priority {
    /// The next key brings another tensor.
    Previewing,
    Unasked,
    Asked,
}

pub fn draw(screen: &mut Screen, area: Rect, tensor: &Tensor, statistics: &mut Statistics, priority: Priority) {
    let key = (tensor.step().id, tensor.storage().version());
    if !tensor.has_data() {
        return screen.line(area, 0, faint("no values to count"));
    }
    let is_far = tensor.device().is_cuda() || tensor.storage().is_remote();
    let excuse = match priority {
        _ if statistics.has(&key) => None,
        Priority::Previewing if tensor.count() >= QUICK || is_far => Some("known after Enter".to_owned()),
        Priority::Unasked if tensor.nbytes() > UNASKED_BYTES || is_far => {
            Some(format!("Tab here to read all {}", text::bytes(tensor.nbytes())))
        }
        _ => None,
    };
    if let Some(excuse) = excuse {
        return screen.paragraphs(area, [faint(excuse)]);
    }
    let owned = tensor.clone();
    match statistics.get(key, tensor.count(), move |task| inspect::stats(&owned, task)) {
        JobState::Pending(percent) => {
            screen.unfinished = true;
            screen.line(area, 0, faint(format!("reading… {percent}%")));
        }
        JobState::Done(Err(error)) => screen.paragraphs(area, report(error)),
        JobState::Done(Ok(stats)) => figures(screen, area, stats),
    }
}

fn figures(screen: &mut Screen, area: Rect, stats: &Stats) {
    let number = |value: Scalar| Notation::fitting([value]).write(value);
    let pair = |label: &str, value: Scalar| [faint(label), Span::raw(format!(" {}  ", number(value)))];
    let count = |label: &str, count: usize, alarming: bool| {
        let style = if alarming && count > 0 { theme::BAD.bold() } else { theme::PLAIN };
        [faint(label), Span::styled(format!(" {}  ", text::grouped(count)), style)]
    };
    let health = stats.health;
    screen.line(area, 0, [pair("mean", Scalar::Float(stats.mean)), pair("std", Scalar::Float(stats.std))].concat());
    screen.line(
        area,
        1,
        [count("nan", health.nan, true), count("inf", health.inf, true), count("zeros", health.zeros, false)].concat(),
    );

    let (area, counts) = (below(area, 2), &stats.histogram.counts);
    let (width, height) = (usize::from(area.width), usize::from(area.height).saturating_sub(1).min(TALLEST));
    let bars: Vec<usize> =
        counts.chunks(counts.len().div_ceil(width.max(1)).max(1)).map(|bins| bins.iter().sum()).collect();
    let (tallest, thickness) = (bars.iter().copied().max().unwrap_or(0).max(1), width / bars.len().max(1));
    for row in 0..height {
        let piece = |&count: &usize| {
            let eighths = (count as f64 / tallest as f64 * (8 * height) as f64).ceil() as usize;
            [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][eighths.saturating_sub(8 * (height - 1 - row)).min(8)]
                .repeat(thickness)
        };
        screen.line(area, row, Line::styled(bars.iter().map(piece).collect::<String>(), theme::ACCENT));
    }
    let axis = Rect { width: if bars.is_empty() { area.width } else { (bars.len() * thickness) as u16 }, ..area };
    screen.ends(
        axis,
        height,
        vec![faint("min "), number(stats.min).into()],
        vec![faint("max "), number(stats.max).into()],
    );
}
