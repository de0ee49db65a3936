//! `:help` and the reference page, both written from the tables of builtins and commands.

use itertools::Itertools;

use super::commands::COMMANDS;
use crate::error::{Result, error};
use crate::eval::builtins::{self, Builtin, SECTIONS};

const WIDTH: usize = 76;

pub fn overview() -> String {
    let usage = |name: &str, argument: &str| format!(":{name} {argument}");
    let commands = COMMANDS.iter().map(|each| format!("  {:15}{}", usage(each.name, each.argument), each.summary));
    let sections = SECTIONS.iter().map(|(title, rows)| {
        let names = rows.iter().flat_map(Builtin::names).map(|(_, name)| name).unique();
        format!("{title}\n{}", filled(names))
    });
    format!(
        "Type PyTorch or NumPy as you would in Python. :help NAME explains a name.\n\nCommands\n{}\n\n{}",
        commands.format("\n"),
        sections.format("\n\n")
    )
}

fn filled<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let fits = |line: &String, word: &str| line.len() + word.len() < WIDTH;
    let lines = words
        .map(str::to_owned)
        .coalesce(|line, word| if fits(&line, &word) { Ok(line + " " + &word) } else { Err((line, word)) });
    lines.map(|line| format!("  {line}")).join("\n")
}

/// The help on `reshape`, `np.reshape`, `x.reshape()` or `:time`.
pub fn on(topic: &str) -> Result<String> {
    let path = topic.trim_start_matches(':').split('(').next().unwrap_or_default().trim();
    let (owner, name) = path.rsplit_once('.').unwrap_or(("", path));
    let exact = builtins::find(&owner.replace("numpy", "np"), name).filter(|_| !owner.is_empty());
    let rows = builtins::all().filter(|row| row.names().any(|(_, known)| known == name));
    let rows = rows.filter(|row| exact.is_none_or(|exact| std::ptr::eq(exact, *row)));
    let commands = COMMANDS.iter().filter(|command| command.name == path);
    let commands = commands.map(|command| format!(":{} {}\n  {}", command.name, command.argument, command.summary));
    let text = rows.map(|row| entry(row, name)).chain(commands).join("\n\n");
    if text.is_empty() {
        let names = builtins::all().flat_map(Builtin::names).map(|(_, name)| name);
        return Err(error!("there is no builtin named {name}").with_fix(":help lists them").suggesting(name, names));
    }
    Ok(text)
}

fn spelled(owner: &str, name: &str) -> String {
    if owner.is_empty() { name.to_owned() } else { format!("{owner}.{name}") }
}

fn parameters(row: &Builtin) -> String {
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

/// `docs/reference.md` is this function's result, and a test keeps it so.
#[cfg(test)]
pub fn reference_page() -> String {
    let code = |text: &str| format!("`{}`", text.replace('|', "\\|"));
    let commands = COMMANDS
        .iter()
        .map(|each| format!("| {} | {} |", code(format!(":{} {}", each.name, each.argument).trim()), each.summary));
    let sections = SECTIONS.iter().map(|(title, rows)| {
        // Neighbours with one description share a line, and the example of the first.
        let alike = rows.chunk_by(|a, b| a.summary == b.summary && a.signature.as_str() == b.signature.as_str());
        let rows = alike.map(|rows| {
            let (row, spellings) =
                (&rows[0], rows.iter().flat_map(|row| row.spellings.split_whitespace()).map(code).join(" "));
            let parameters = if row.is_property() { "(property)".to_owned() } else { code(&parameters(row)) };
            let (memory, summary) = (row.effect.describe(), row.summary.replace('|', "\\|"));
            format!("| {spellings} | {parameters} | {memory} | {summary} | {} |", code(row.example))
        });
        format!(
            "## {title}\n\n| Spellings | Parameters | Memory | Meaning | Example |\n|---|---|---|---|---|\n{}",
            rows.format("\n")
        )
    });
    format!(
        "# Reference\n\n\
         Every command and builtin, as `:help` gives them. [The language](language.md) says how a name is found.\n\n\
         `*.f` is both `torch.f` and `np.f`, and `.f` is a method under both rule sets. In a parameter list, `a|b` is one\n\
         parameter with two keywords. This page is generated: `TX_UPDATE_DOCS=1 cargo test reference` rewrites it.\n\n\
         ## Commands\n\n| Command | Meaning |\n|---|---|\n{}\n\n{}\n",
        commands.format("\n"),
        sections.format("\n\n")
    )
}
