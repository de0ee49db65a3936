//! One cell of a table: a number as people write it, a gap, or something else.

use itertools::Itertools;

const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "<na>", "null", "none", "missing"];

/// Marks between thousands that mean nothing else.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The decimal mark. The other of the two may stand between thousands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decimal {
    Point,
    Comma,
}

/// What a cell is under either decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Number,
    Missing,
    /// A word, a date or a time.
    Label,
    /// Neither: `12%`, `$5`, `1..2`.
    Odd,
}

pub fn kind(cell: &str) -> CellKind {
    let is_stamp = || cell.matches(['-', '/', ':']).count() >= 2 || cell.contains(':') || cell.split('.').count() == 3;
    match () {
        () if is_missing(cell) => CellKind::Missing,
        () if number(cell, Decimal::Point).or_else(|| number(cell, Decimal::Comma)).is_some() => CellKind::Number,
        () if cell.contains(char::is_alphabetic) || !cell.contains(char::is_numeric) || is_stamp() => CellKind::Label,
        () => CellKind::Odd,
    }
}

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

pub fn number(cell: &str, decimal: Decimal) -> Option<f64> {
    if let Ok(number) = cell.parse()
        && (decimal == Decimal::Point || !cell.contains('.'))
    {
        return Some(number);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell)) {
        return Some(truth as f64);
    }
    let (mark, grouping) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let unsigned = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
    let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
    let groups = whole.split(|c| c == grouping || SPACERS.contains(&c)).collect_vec();
    let is_digits = |group: &&str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_well_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3)
        && groups.iter().all(is_digits);
    if (groups.len() > 1 && !is_well_grouped) || unsigned.starts_with(['-', '+']) {
        return None;
    }
    let point = if whole.len() < unsigned.len() { "." } else { "" };
    let size: f64 = format!("{}{point}{fraction}", groups.concat()).parse().ok()?;
    Some(if cell.starts_with(['-', '−']) { -size } else { size })
}
