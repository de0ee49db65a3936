//! `:help` and the reference page, both written from the tables of builtins and commands.

use itertools::Itertools;

use super::commands::COMMANDS;
use crate::error::Result;
use crate::eval::builtins::help;

pub fn overview() -> String {
    let usage = |name: &str, argument: &str| format!(":{name} {argument}");
    let commands = COMMANDS.iter().map(|each| format!("  {:15}{}", usage(each.name, each.argument), each.summary));
    format!(
        "Type PyTorch or NumPy as you would in Python. :help NAME explains a name.\n\nCommands\n{}\n\n{}",
        commands.format("\n"),
        help::overview()
    )
}

/// The help on a builtin, a command, or both where they share a name.
pub fn on(topic: &str) -> Result<String> {
    let topic = topic.trim_start_matches(':');
    let Some(command) = COMMANDS.iter().find(|command| command.name == topic) else { return help::on(topic) };
    let command = format!(":{} {}\n  {}", command.name, command.argument, command.summary);
    Ok(help::on(topic).into_iter().chain([command]).join("\n\n"))
}

/// `docs/reference.md` is this function's result, and a test keeps it so.
#[cfg(test)]
pub fn reference_page() -> String {
    let code = |text: &str| format!("`{}`", text.replace('|', "\\|"));
    let commands = COMMANDS
        .iter()
        .map(|each| format!("| {} | {} |", code(format!(":{} {}", each.name, each.argument).trim()), each.summary));
    let sections = crate::eval::builtins::SECTIONS.iter().map(|(title, rows)| {
        // Neighbours with one description share a line, and the example of the first.
        let alike = rows.chunk_by(|a, b| a.summary == b.summary && a.signature.as_str() == b.signature.as_str());
        let rows = alike.map(|rows| {
            let (row, spellings) =
                (&rows[0], rows.iter().flat_map(|row| row.spellings.split_whitespace()).map(code).join(" "));
            let parameters = if row.is_property() { "(property)".to_owned() } else { code(&help::parameters(row)) };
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
