//! The tree of pairs, with a bar for each error, and what is said of the pair under the cursor.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::tensors::bar;
use super::{Pane, faint, item};
use crate::tensor::{ComparedEntry, Severity};
use crate::text;
use crate::tui::pairs::{Pairs, Row};
use crate::tui::screen::{Screen, padded, scrolled};
use crate::tui::theme;

/// The columns of the cursor, the fold, the mark and the error, with their gaps; and the most of a bar.
const FIXED: usize = 2 + 2 + 2 + 8;
const BAR: usize = 20;

pub fn draw(screen: &mut Screen, area: Rect, pairs: &mut Pairs, focused: bool) {
    let (width, height) = (usize::from(area.width), usize::from(area.height).max(1));
    // The first frame shows what leads up to the cursor and what follows it.
    let first = if pairs.sight.1 == 0 { pairs.cursor.saturating_sub(height / 2) } else { pairs.sight.0 };
    pairs.sight = (scrolled(first, pairs.cursor, height, pairs.rows.len()), height);
    let errors = pairs.models.entries.iter().filter_map(|entry| entry.error).filter(|error| error.is_normal());
    let (least, most) = errors.map(f64::log10).minmax_by(f64::total_cmp).into_option().unwrap_or_default();
    let longest = pairs.rows.iter().map(|&row| Span::raw(name(pairs, row)).width()).max().unwrap_or(0);
    let name_width = longest.min(width.saturating_sub(FIXED) * 3 / 4);
    let bar_width = width.saturating_sub(FIXED + name_width).min(BAR);
    for (line, (nth, &row)) in pairs.rows.iter().enumerate().skip(pairs.sight.0).take(height).enumerate() {
        let entries = pairs.entries(row);
        let severity = entries.iter().map(|entry| entry.severity).max().unwrap_or(Severity::Sound);
        let error = entries.iter().filter_map(|entry| entry.error).max_by(f64::total_cmp);
        let share = error.map_or(0.0, |error| ((error.log10() - least + 1.0) / (most - least + 1.0)).clamp(0.0, 1.0));
        let fold = match (row.entry, &pairs.groups[row.group]) {
            (None, group) => {
                if group.is_open {
                    "▾ "
                } else {
                    "▸ "
                }
            }
            (_, group) => {
                if group.entries.len() > 1 {
                    "│ "
                } else {
                    "  "
                }
            }
        };
        let name_style = match (nth == pairs.cursor, focused) {
            (true, true) => theme::CHOSEN,
            (true, false) => theme::ACCENT.bold(),
            (false, _) if row.entry.is_none() => theme::STRONG,
            (false, _) => theme::PLAIN,
        };
        let (mark, style) = look(severity);
        let spans = vec![
            Span::styled(if nth == pairs.cursor { "› " } else { "  " }, theme::ACCENT.bold()),
            faint(fold),
            Span::styled(padded(name(pairs, row), name_width), name_style),
            Span::styled(format!(" {mark}"), style.bold()),
            faint(format!("{:>7} ", figure(error))),
            Span::styled(bar(share, bar_width), style),
        ];
        screen.line(area, line, spans);
        item(screen, area, line, Pane::Pairs, nth);
    }
}

fn look(severity: Severity) -> (char, Style) {
    match severity {
        Severity::Sound => (' ', theme::GOOD),
        Severity::Doubtful => ('·', theme::NOTICE),
        Severity::Culprit => ('✗', theme::BAD),
    }
}

fn figure(error: Option<f64>) -> String {
    match error {
        None => "–".to_owned(),
        Some(0.0) => "0".to_owned(),
        Some(error @ 0.01..100.0) => format!("{error:.2}"),
        Some(error) if error.is_finite() => format!("{error:.0e}"),
        Some(_) => "NaN/inf".to_owned(),
    }
}

/// Within a layer, an entry goes by the rest of its name.
fn name(pairs: &Pairs, row: Row) -> &str {
    let ComparedEntry { name, layer, .. } = &pairs.entries(row)[0];
    match (row.entry, layer.as_deref().filter(|_| pairs.groups[row.group].entries.len() > 1)) {
        (None, Some(layer)) => layer,
        (_, Some(layer)) if layer.len() < name.len() => name[layer.len()..].trim_start_matches(['.', '/', '_']),
        (_, Some(_)) => "(itself)",
        (_, None) => name,
    }
}

/// The verdict, the row under the cursor, and the conventions.
pub fn about(pairs: &Pairs) -> Vec<Line<'static>> {
    let worst = pairs.models.entries.iter().map(|entry| entry.severity).max().unwrap_or(Severity::Sound);
    let mut lines = vec![Line::styled(pairs.models.headline.clone(), look(worst).1.bold()), Line::default()];
    match pairs.current().map(|row| pairs.entries(row)) {
        Some([entry]) => {
            lines.push(Line::styled(entry.name.clone(), theme::STRONG));
            lines.extend(entry.remarks.iter().map(|remark| Line::raw(remark.trim_start().to_owned())));
            lines.extend(entry.tensors.is_some().then(|| faint("Enter opens the pair").into()));
        }
        Some(entries @ [first, ..]) => {
            let count = |severity| entries.iter().filter(|entry| entry.severity == severity).count();
            let culprits = text::counted(count(Severity::Culprit), "culprit", "culprits");
            lines.push(Line::styled(first.layer.clone().unwrap_or_default(), theme::STRONG));
            lines.push(format!("{} entries: {} sound, {culprits}", entries.len(), count(Severity::Sound)).into());
        }
        _ => {}
    }
    if !pairs.models.conventions.is_empty() {
        lines.extend([Line::default(), Line::styled("Conventions", theme::STRONG)]);
        lines.extend(pairs.models.conventions.iter().take(64).cloned().map(Line::raw));
    }
    lines
}
