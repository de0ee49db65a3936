//! What `:help` and `help` say of the builtins.

use itertools::Itertools;

use super::{Builtin, SECTIONS};
use crate::error::{Result, error};

const WIDTH: usize = 76;

/// Every name, by section.
pub fn overview() -> String {
    let mut sections = SECTIONS.iter().map(|(title, rows)| {
        let names = rows.iter().flat_map(Builtin::names).map(|(_, name)| name).unique();
        format!("{title}\n{}", filled(names))
    });
    sections.join("\n\n")
}

fn filled<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let fits = |line: &String, word: &str| line.len() + word.len() < WIDTH;
    let lines = words
        .map(str::to_owned)
        .coalesce(|line, word| if fits(&line, &word) { Ok(line + " " + &word) } else { Err((line, word)) });
    lines.map(|line| format!("  {line}")).join("\n")
}

/// The help on `reshape`, `np.reshape` or `x.reshape()`.
pub fn on(topic: &str) -> Result<String> {
    let path = topic.split('(').next().unwrap_or_default().trim();
    let (owner, name) = path.rsplit_once('.').unwrap_or(("", path));
    let exact = super::find(&owner.replace("numpy", "np"), name).filter(|_| !owner.is_empty());
    let rows = super::all().filter(|row| row.names().any(|(_, known)| known == name));
    let rows = rows.filter(|row| exact.is_none_or(|exact| std::ptr::eq(exact, *row)));
    let text = rows.map(|row| entry(row, name)).join("\n\n");
    if text.is_empty() {
        let names = super::all().flat_map(Builtin::names).map(|(_, name)| name);
        return Err(error!("there is no builtin named {name}").with_fix(":help lists them").suggesting(name, names));
    }
    Ok(text)
}

fn spelled(owner: &str, name: &str) -> String {
    if owner.is_empty() { name.to_owned() } else { format!("{owner}.{name}") }
}

pub fn parameters(row: &Builtin) -> String {
    match row {
        _ if row.is_property() => String::new(),
        _ if row.is_subscripted() => "[…]".to_owned(),
        _ => format!("({})", row.signature),
    }
}

fn entry(row: &Builtin, name: &str) -> String {
    let spellings = row.names().filter(|(_, known)| *known == name).map(|(owner, name)| spelled(owner, name));
    format!(
        "{name}{}\n{}\n  memory:  {}\n  written: {}\n  example: {}",
        parameters(row),
        filled(row.summary.split(' ')),
        row.effect.describe(),
        spellings.format(", "),
        row.example
    )
}
