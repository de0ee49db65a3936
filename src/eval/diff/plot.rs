//! The error of each layer as bars, on a logarithmic scale.

use itertools::Itertools;

use super::report::{BAD, FAINT};
use crate::inspect::diff::model::{ModelDiff, Order, Pair, Standing, Verdict, layer};
use crate::text;

const HEIGHT: usize = 4;
const WIDTH: usize = 66;
const WIDEST_BAR: usize = 4;
const FEWEST_BARS: usize = 4;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The width of the scale's labels, with the margin.
const LABELS: usize = 8;

struct Bar<'a> {
    name: &'a str,
    error: f64,
    has_culprit: bool,
}

/// `None` if it would show nothing.
pub fn errors(diff: &ModelDiff) -> Option<String> {
    let bars = bars(diff);
    let sizes = bars.iter().map(|bar| bar.error).filter(|error| error.is_normal());
    let (least, most) = sizes.minmax_by(f64::total_cmp).into_option()?;
    if bars.len() < FEWEST_BARS || diff.verdict() == Verdict::Equal {
        return None;
    }
    let (bottom, top) = ((least.log10() - 0.3).floor(), most.log10().ceil());
    let step = (WIDTH / bars.len()).clamp(1, WIDEST_BAR);
    let row = |row: usize| {
        let cells = bars.iter().map(|bar| {
            let eighths = ((bar.error.log10() - bottom) / (top - bottom) * (8 * HEIGHT) as f64).ceil() as usize;
            let symbol = if bar.error.is_finite() { EIGHTHS[eighths.saturating_sub(8 * row).min(8)] } else { '!' };
            let (cell, gap) = (symbol.to_string().repeat((step - 1).max(1)), if step > 1 { " " } else { "" });
            let style = if bar.has_culprit && symbol != ' ' { BAD } else { anstyle::Style::new() };
            format!("{style}{cell}{style:#}{gap}")
        });
        let label = match row {
            0 => format!("1e{bottom}"),
            _ if row + 1 == HEIGHT => format!("1e{}", top + 0.0),
            _ => String::new(),
        };
        format!("{FAINT}{label:>0$}│{FAINT:#}{1}", LABELS - 1, cells.format("")).trim_end().to_owned()
    };
    // A name goes under the first culprit, and under either end where there is room.
    let name = |nth: usize| text::escape_controls(&text::one_line(bars[nth].name, 28)).into_owned();
    let marked = bars.iter().position(|bar| bar.has_culprit).map(|nth| (nth * step, format!("▲ {}", name(nth))));
    let last = name(bars.len() - 1);
    let ends = [(0, name(0)), ((bars.len() * step).saturating_sub(last.chars().count() + 1), last)];
    let mut labels = Vec::<(usize, String)>::new();
    for (start, label) in marked.into_iter().chain(ends) {
        if labels.iter().all(|(at, other)| start > at + other.chars().count() || *at > start + label.chars().count()) {
            labels.push((start, label));
        }
    }
    let axis = labels.into_iter().sorted().fold(String::new(), |line, (start, label)| format!("{line:start$}{label}"));
    let odd = if bars.iter().all(|bar| bar.error.is_finite()) { "" } else { "   ! NaN, infinity or another shape" };
    Some(format!("{}\n{FAINT}{:LABELS$}{axis}{odd}{FAINT:#}", (0..HEIGHT).rev().map(row).join("\n"), ""))
}

/// One for each layer, or for each pair if there are few layers, or for several where there are too many.
fn bars(diff: &ModelDiff) -> Vec<Bar<'_>> {
    let compared = |pair: &&Pair| pair.diff().is_some() && (pair.error.is_some() || pair.standing > Standing::Unread);
    let mut pairs = diff.pairs.iter().filter(compared).collect_vec();
    let has_layers = pairs.iter().filter_map(|pair| layer(&pair.a.name)).unique().count() >= FEWEST_BARS;
    // Sorted by name, what lies outside the layers is nowhere near where it runs.
    if has_layers && diff.are_activations && diff.order == Order::Sorted {
        pairs.retain(|pair| layer(&pair.a.name).is_some() || pair.standing == Standing::Culprit);
    }
    let each = pairs.into_iter().map(|pair| Bar {
        name: layer(&pair.a.name).filter(|_| has_layers).unwrap_or(&pair.a.name),
        error: pair.error.unwrap_or(f64::INFINITY),
        has_culprit: pair.standing == Standing::Culprit,
    });
    let layers = each.collect_vec();
    let layers = layers.chunk_by(|one, other| one.name == other.name).map(merged).collect_vec();
    layers.chunks(layers.len().div_ceil(WIDTH).max(1)).map(merged).collect()
}

fn merged<'a>(bars: &[Bar<'a>]) -> Bar<'a> {
    let named = bars.iter().find(|bar| bar.has_culprit).unwrap_or(&bars[0]);
    Bar { error: bars.iter().map(|bar| bar.error).fold(0.0, f64::max), ..*named }
}
