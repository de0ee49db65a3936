//! A function's source, with what each line made beside it.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::explanation::verdict;
use super::{Pane, faint, item};
use crate::eval::trace::{self, Trace};
use crate::eval::{Value, show};
use crate::tensor::StepKind;
use crate::tui::screen::{self, Screen, part, scrolled, shortened};
use crate::tui::stepper::Stepper;
use crate::tui::theme;
use crate::workspace::Outcome;
use crate::{syntax, text};

/// The columns of the cursor's mark and of the line's number.
const GUTTER: usize = 5;
const GAP: usize = 2;

/// The columns that code keeps, however long the remarks beside it.
const LEAST_CODE: usize = 30;

/// One line of source.
struct Row<'a> {
    number: usize,
    code: String,
    /// The last statement that starts here, or the one on show, with its place among those that ran.
    statement: Option<(usize, &'a trace::Line)>,
    has_run: bool,
}

/// What stands beside a line: a shape or a value, strides, and a verdict.
type Remark = [Line<'static>; 3];

pub fn rows(stepper: &Stepper) -> usize {
    rows_of(stepper.trace(), stepper.at()).count()
}

/// `forward › rotate_half`.
pub fn detail(stepper: &Stepper) -> String {
    let names = stepper.calls().filter_map(|call| call.name.as_deref()).join(" › ");
    let is_stale = stepper.line().and_then(|line| line.product.as_ref()).is_some_and(trace::Product::is_overwritten);
    format!("{names}{}", if is_stale { " · these values were written to afterwards" } else { "" })
}

pub fn draw(screen: &mut Screen, area: Rect, stepper: &mut Stepper) {
    let (trace, at, height) = (stepper.trace(), stepper.at(), usize::from(area.height));
    let rows = rows_of(trace, at).collect_vec();
    let cursor = rows.iter().position(|row| row.statement.is_some_and(|(nth, _)| nth == at)).unwrap_or(0);
    let remarks =
        rows.iter().map(|row| row.statement.map(|(_, line)| remark(trace, line)).unwrap_or_default()).collect_vec();
    let widest = |column: usize| remarks.iter().map(|remark| remark[column].width()).max().map_or(0, |most| most + GAP);
    let (widths, room) = ([0, 1, 2].map(widest), usize::from(area.width).saturating_sub(GUTTER));
    let longest = rows.iter().map(Row::width).max().unwrap_or(0);
    let code_width = longest.min(room.saturating_sub(widths.iter().sum()).max(LEAST_CODE));
    // Where there is too little room, the strides give way to the verdict.
    let verdict_at = (code_width + widths[0] + widths[1]).min(room.saturating_sub(widths[2]));
    let starts = [code_width, code_width + widths[0], verdict_at, room].map(|start| GUTTER + start + GAP);

    // The line on show is never cut for its remark, which goes under it instead.
    let extra = usize::from(height > 1 && rows.get(cursor).is_some_and(|row| row.width() > code_width));
    let first = scrolled(stepper.scroll, cursor, height - extra, rows.len());
    for (nth, (row, remark)) in rows.iter().zip(remarks).enumerate().skip(first).take(height - extra) {
        let (is_shown, y) = (nth == cursor, nth - first + if nth > cursor { extra } else { 0 });
        let number = format!("{}{:>3} ", if is_shown { '▸' } else { ' ' }, row.number);
        let mut line = Line::from(Span::styled(number, if is_shown { theme::ACCENT.bold() } else { theme::FAINT }));
        let code = cut(&row.code, if is_shown && extra > 0 { room } else { code_width });
        line.extend(if row.has_run { screen::code(&code) } else { vec![faint(code)] });
        screen.line(area, y, if is_shown { line.patch_style(theme::STRONG) } else { line });
        for (cell, (start, end)) in remark.into_iter().zip(starts.into_iter().tuple_windows()) {
            let column = part(area, start, 0, end.min(starts[3]).saturating_sub(start), usize::MAX);
            screen.line(column, y + if is_shown { extra } else { 0 }, cell);
        }
        row.statement.into_iter().for_each(|(place, _)| item(screen, area, y, Pane::Source, place));
    }
    stepper.scroll = first;
}

impl Row<'_> {
    fn width(&self) -> usize {
        Span::raw(&self.code).width()
    }
}

fn cut(code: &str, width: usize) -> String {
    let is_whole = Span::raw(code).width() <= width;
    if is_whole { code.to_owned() } else { code.chars().take(width.saturating_sub(1)).chain(['…']).collect() }
}

fn rows_of(trace: &Trace, at: usize) -> impl Iterator<Item = Row<'_>> {
    let start = syntax::line_start(&trace.source, trace.span.start);
    let (margin, mut end) = (trace.span.start - start, start);
    let rows = trace.source[start..trace.span.end].split_inclusive('\n').zip(1..).map(move |(text, number)| {
        let span = end..end + text.len();
        end = span.end;
        let up_to_here = trace.lines.values().enumerate().take_while(|(_, line)| line.span.start < span.end);
        let here = up_to_here.filter(|(_, line)| line.span.end > span.start).collect_vec();
        let mut starting = here.iter().filter(|(_, line)| line.span.start >= span.start);
        let statement = starting.clone().find(|(nth, _)| *nth == at).or(starting.next_back()).copied();
        let code =
            text.get(margin..).filter(|_| number == 1 || text[..margin].trim_matches([' ', '\t', '.']).is_empty());
        Row {
            number,
            code: code.unwrap_or(text).trim_end().replace('\t', syntax::INDENT),
            statement,
            has_run: number == 1 || !here.is_empty(),
        }
    });
    rows.filter(|row| !row.code.is_empty())
}

fn remark(trace: &Trace, line: &trace::Line) -> Remark {
    let outcome = Outcome::of_line(trace, line);
    let mut remark: Remark = match outcome.as_ref().and_then(|outcome| outcome.value.as_ref()) {
        None | Some(Value::None) => Remark::default(),
        Some(value) => match value.as_array() {
            Some(array) => {
                let (shape, strides) = (text::list(array.shape()), text::tuple(array.layout().strides()));
                [tight(&shape).into(), faint(tight(&strides)).into(), Line::default()]
            }
            None => [faint(shortened(&show::brief(value), 18)).into(), Line::default(), Line::default()],
        },
    };
    let said = [
        line.has_failed.then(|| Span::styled("✗ failed", theme::BAD)),
        outcome.as_ref().and_then(cost),
        (line.runs > 1).then(|| faint(format!("×{}", line.runs))),
        (!line.callees.is_empty()).then(|| Span::styled("→", theme::ACCENT)),
    ];
    remark[2] = Itertools::intersperse(said.into_iter().flatten(), " ".into()).collect();
    remark
}

fn tight(list: &str) -> String {
    list.replace(' ', "")
}

fn cost(outcome: &Outcome) -> Option<Span<'static>> {
    if let Some(bytes) = outcome.bytes_written {
        return Some(Span::styled(format!("write, {}", text::bytes(bytes)), theme::SPECIAL));
    }
    let (step, bytes) = outcome.cost()?;
    let kind = step.record.kind;
    Some(if kind == StepKind::View { Span::styled(kind.name(), theme::kind(kind)) } else { verdict(&step, bytes) })
}
