//! How the cursor's element of a quantised weight is made, with a picture of the word that its code is packed in.

use itertools::Itertools;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::faint;
use crate::formats::dequantize::{self, Derivation, Lookup, Meaning, Op, Slot};
use crate::formats::{self, BlockOrigin, BlockPart};
use crate::text;
use crate::tui::screen::shortened;
use crate::tui::subject::Subject;
use crate::tui::theme;

const CODE: Style = theme::ACCENT.bold();
const LABEL: usize = 6;
const MAX_NAME: usize = 24;

/// Nothing for a tensor that is not quantised. A failure to read it shows among the values.
pub fn lines(subject: &Subject) -> Vec<Line<'static>> {
    let (tensor, index) = (&subject.array, &subject.cursor.index);
    match (dequantize::derivation(tensor, index), formats::block_origin(tensor, index)) {
        (Ok(Some(made)), _) => of_weight(&made),
        (_, Ok(Some(origin))) => of_block(&origin),
        _ => Vec::new(),
    }
}

/// A line for each field of a GGUF block that the element is made from.
fn of_block(origin: &BlockOrigin) -> Vec<Line<'static>> {
    let part = |part: &BlockPart| {
        let (role, style) = if part.shared_by == 1 { ("own", CODE) } else { ("shared", theme::NOTICE.bold()) };
        let mut spans = vec![faint(format!("{role:0$}", LABEL + 1))];
        match part.bytes[..] {
            [byte] => {
                let runs = (0..8).rev().chunk_by(|bit| part.mask >> bit & 1 == 1);
                spans.extend(runs.into_iter().map(|(is_used, bits)| match bits.map(|bit| byte >> bit & 1).join("") {
                    bits if is_used => Span::styled(format!("[{bits}]"), style),
                    bits => bits.into(),
                }));
                spans.push(format!("  byte {}", part.start).into());
            }
            ref bytes => {
                spans.push(Span::styled(format!("{:02x}", bytes.iter().format(" ")), style));
                spans.push(format!("  bytes {}–{}", part.start, part.start + bytes.len() - 1).into());
            }
        }
        spans.extend(sharing(part.shared_by));
        Line::from(spans)
    };
    let scheme = Span::styled(format!("{:LABEL$} ", origin.scheme), theme::STRONG);
    let heading = vec![scheme, format!("weight {} of block {}", origin.nth, text::grouped(origin.block)).into()];
    [heading.into()].into_iter().chain(origin.parts.iter().map(part)).collect()
}

fn sharing(weights: usize) -> Option<Span<'static>> {
    (weights > 1).then(|| faint(format!(", for {} weights", text::grouped(weights))))
}

fn of_weight(made: &Derivation) -> Vec<Line<'static>> {
    let mut sum = vec![Span::styled(format!("{:1$} ", made.scheme, LABEL - 1), theme::STRONG)];
    sum.extend(formula(made));
    sum.extend([" = ".into(), Span::styled(number(made.value), theme::STRONG)]);
    let mut lines = vec![sum.into(), source("code", CODE, &made.code)];
    // A code that fills its word needs no picture.
    lines.extend(made.code.words.iter().filter(|word| word.len() > 1).flat_map(|word| picture(word)));
    lines.extend(made.group.iter().map(|group| source("group", theme::PLAIN, group)));
    for (op, _, lookup) in &made.steps {
        let (_, role, style) = looks(*op);
        lines.extend(lookup.iter().map(|lookup| source(role, style, lookup)));
    }
    lines
}

/// A step's sign, what its number is called, and its colour.
fn looks(op: Op) -> (&'static str, &'static str, Style) {
    match op {
        Op::Subtract => (" − ", "zero", theme::SPECIAL),
        Op::Multiply => (" × ", "scale", theme::NOTICE),
        Op::Divide => (" ÷ ", "scale", theme::NOTICE),
        Op::Add => (" + ", "bias", theme::SPECIAL),
    }
}

/// To four digits.
fn number(value: f32) -> String {
    match format!("{value:.3e}").parse::<f32>().unwrap_or(value) {
        _ if value.fract() == 0.0 && value.abs() < 1e9 => value.to_string(),
        rounded if (1e-4..1e4).contains(&rounded.abs()) => rounded.to_string(),
        rounded => format!("{rounded:e}"),
    }
}

/// `(9 − 8) × 0.0041`.
fn formula(made: &Derivation) -> Vec<Span<'static>> {
    let mut spans = vec![Span::styled(number(made.code.number), CODE)];
    for (nth, (op, operand, lookup)) in made.steps.iter().enumerate() {
        let (sign, _, style) = looks(*op);
        spans
            .extend([sign.into(), Span::styled(number(*operand), if lookup.is_some() { style } else { theme::PLAIN })]);
        if *op == Op::Subtract && nth + 1 < made.steps.len() {
            spans.insert(0, "(".into());
            spans.push(")".into());
        }
    }
    spans
}

/// `zero  8 = 7 + 1  qzeros[0, 0] bits 12–15, for 128 weights`.
fn source(role: &str, style: Style, lookup: &Lookup) -> Line<'static> {
    let last_part = |name: &str| shortened(name.rsplit('.').next().unwrap_or_default(), MAX_NAME);
    let mut spans = vec![faint(format!("{role:LABEL$}")), Span::styled(number(lookup.number), style)];
    match (&lookup.code, &lookup.inner) {
        (Some((_, Meaning::Plus(0.0))), _) | (None, None) => {}
        (Some((code, Meaning::Plus(plus))), _) => {
            spans.push(format!(" = {code} {} {}", if *plus < 0.0 { '−' } else { '+' }, plus.abs()).into());
        }
        (Some((code, Meaning::Table(table))), _) => spans.push(format!(" = {}[{code}]", last_part(table)).into()),
        (Some((code, Meaning::Float(format))), _) => spans.push(format!(" = {code} as {format}").into()),
        (None, Some(inner)) => spans.push(format!(" = {}", formula(inner).iter().join("")).into()),
    }
    let index = if lookup.index.is_empty() { String::new() } else { text::list(&lookup.index) };
    spans.push(format!("  {}{index}", last_part(&lookup.name)).into());
    let own = lookup.words.iter().filter(|word| word.len() > 1).flatten().filter(|slot| slot.is_own);
    let ranges = own.map(|slot| format!("{}–{}", slot.lowest_bit, slot.lowest_bit + slot.width - 1)).join(", then ");
    spans.extend((!ranges.is_empty()).then(|| faint(format!(" bits {ranges}"))));
    spans.extend(sharing(lookup.shared_by));
    spans.into()
}

/// A word's bits, and under each code the index that it has along the packed axis. Of an index that is longer than its
/// code, only the last digits show.
fn picture(word: &[Slot]) -> [Line<'static>; 2] {
    let row = |label: &str, cell: &dyn Fn(&Slot) -> String, others: Style| {
        let mut spans = vec![faint(format!("{label:0$}", LABEL - 1))];
        for (nth, slot) in word.iter().enumerate() {
            let follows_own = nth > 0 && word[nth - 1].is_own;
            let gap = if slot.is_own {
                "["
            } else if follows_own {
                "]"
            } else {
                " "
            };
            spans.extend([Span::styled(gap, CODE), Span::styled(cell(slot), if slot.is_own { CODE } else { others })]);
        }
        spans.extend(word.last().filter(|slot| slot.is_own).map(|_| Span::styled("]", CODE)));
        Line::from(spans)
    };
    let bits = |slot: &Slot| format!("{:01$b}", slot.bits, slot.width);
    let index = |slot: &Slot| {
        let digits = slot.nth.to_string();
        format!("{:>1$}", &digits[digits.len().saturating_sub(slot.width)..], slot.width)
    };
    [row("word", &bits, theme::PLAIN), row("index", &index, theme::FAINT)]
}
