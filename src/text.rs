//! Small pieces of wording that messages and screens share.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use itertools::Itertools;

/// `96 B`, `1.5 KiB`, `147.2 MiB`.
pub fn bytes(count: usize) -> String {
    bytesize::ByteSize(count as u64).display().iec().to_string()
}

/// `[2, 3, 4]`.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut list = String::with_capacity(32);
    _ = write!(list, "[{}]", items.into_iter().format(", "));
    list
}

/// `(2, 3, 4)` or `(2,)`, as Python reads it back.
pub fn tuple(items: &[impl Display]) -> String {
    match items {
        [only] => format!("({only},)"),
        _ => format!("({})", items.iter().join(", ")),
    }
}

/// `137,022,720`.
pub fn grouped(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

/// `768`, `1.5K`, `137.0M`.
pub fn rounded(count: usize) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")];
    let unit = units.into_iter().find(|&(size, _)| count as f64 >= size * 0.99995);
    unit.map_or_else(|| count.to_string(), |(size, name)| format!("{:.1}{name}", count as f64 / size))
}

/// `1 axis`, `3 axes`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// The text on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    if text.len() <= limit && !text.contains('\n') {
        return text.trim().to_owned();
    }
    let start: String = text.chars().take(8 * limit).collect();
    let line = start.lines().map(str::trim).join(" ");
    match line.char_indices().nth(limit - 1).filter(|_| line.chars().count() > limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Whether a terminal would take this character as an order, rather than show it.
pub fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with its control characters spelled out, so that it cannot steer a terminal.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    escaped(text, steers)
}

/// As [`escape_controls`], but lines and tabs stay.
pub fn escape_lines(text: &str) -> Cow<'_, str> {
    escaped(text, |c| steers(c) && !matches!(c, '\n' | '\t'))
}

/// Escapes the control characters that JSON allows as they are.
pub fn escape_json(json: String) -> String {
    if !json.contains(steers) {
        return json;
    }
    json.chars().map(|c| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

fn escaped(text: &str, steers: fn(char) -> bool) -> Cow<'_, str> {
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) || !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// A path, as a message names it.
pub fn path(path: &std::path::Path) -> String {
    escape_controls(&path.to_string_lossy()).into_owned()
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = typed.chars().count().div_ceil(3).min(typed.len().saturating_sub(1)).min(8);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= allowed && candidate.len() < 256)
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Puts `layer2` before `layer10`.
pub fn counting_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_become_plain_text() {
        assert_eq!(escape_controls("a\x1b[2J\u{9b}é\n"), "a\\u{1b}[2J\\u{9b}é\\n");
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("trasnpose", ["reshape", "transpose"]), Some("transpose"));
        assert_eq!(nearest("banana", ["reshape", "transpose"]), None);
        assert_eq!(nearest("q", ["x"]), None);
    }
}
