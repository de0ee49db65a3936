//! The `:commands`.

use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;

use super::{Event, Failure, Listener, Workspace, help, read_script};
use crate::error::{Result, error};
use crate::eval::{Value, show, typed_path};
use crate::tensor::UNDO_BUDGET;
use crate::{formats, text};

/// The most scripts that may run one another.
const MAX_DEPTH: usize = 16;

pub struct Command {
    pub name: &'static str,
    /// Empty if there is none, and in brackets if it may be left out.
    pub argument: &'static str,
    pub summary: &'static str,
    run: fn(&mut Workspace, &str, &mut Listener) -> Result<(), Failure>,
}

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    Command { name: "help", argument: "[NAME]", summary: "Explains a builtin, with an example; alone, lists them all.", run: Workspace::help },
    Command { name: "vars", argument: "", summary: "Lists the variables.", run: Workspace::vars },
    Command { name: "undo", argument: "", summary: "Takes back the last change, writes in place included.", run: Workspace::take_back },
    Command { name: "run", argument: "FILE", summary: "Runs a script here.", run: Workspace::run_file },
    Command { name: "save", argument: "FILE.tx", summary: "Writes the statements that have run as a script.", run: Workspace::save },
    Command { name: "time", argument: "EXPR", summary: "Times an expression, beside a plain copy of as many bytes. Also %timeit.", run: Workspace::time },
    Command { name: "reload", argument: "", summary: "Reads the files of the command line again.", run: Workspace::reload_files },
    Command { name: "learn", argument: "[LESSON]", summary: "Opens the course in the explorer; :leave comes back.", run: Workspace::learn },
    Command { name: "quit", argument: "", summary: "Leaves tx.", run: Workspace::quit },
];

/// A path, with or without the quotes that a Python user would give it.
fn path(argument: &str) -> Result<PathBuf> {
    let unquoted = |quote: char| Some(argument.strip_prefix(quote)?.rsplit_once(quote)?.0);
    let uncommented = argument.split_once(" #").map_or(argument, |(path, _)| path.trim_end());
    typed_path(unquoted('"').or(unquoted('\'')).unwrap_or(uncommented))
}

impl Workspace {
    pub(super) fn command(&mut self, name: &str, argument: &str, listener: &mut Listener) -> Result<(), Failure> {
        let name = if matches!(name, "q" | "exit") { "quit" } else { name };
        let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
            let known = COMMANDS.iter().map(|command| format!(":{}", command.name)).join(" ");
            return Err(error!("there is no command :{name}").with_fix(format!("the commands are {known}")).into());
        };
        let argument = if argument.starts_with('#') { "" } else { argument };
        match (command.argument, argument) {
            ("", "") => {}
            ("", _) => return Err(error!(":{name} takes no argument").into()),
            (wanted, "") if !wanted.starts_with('[') => return Err(error!(":{name} needs its {wanted}").into()),
            _ => {}
        }
        listener.finish_line();
        (command.run)(self, argument, listener)
    }

    fn help(&mut self, name: &str, listener: &mut Listener) -> Result<(), Failure> {
        listener.print(&if name.is_empty() { help::overview() } else { help::on(name)? });
        Ok(())
    }

    fn vars(&mut self, _: &str, listener: &mut Listener) -> Result<(), Failure> {
        if self.json {
            let all = Value::record(self.scope.iter().map(|(name, value)| (name, value.clone())));
            (listener.on_event)(Event::Text(show::json(&mut self.context, &all)?));
            return Ok(());
        }
        let width = self.scope.names().map(|name| name.chars().count().min(40)).max().unwrap_or(0);
        let line = |(name, value): (&str, &Value)| match value {
            Value::Array(array) => format!("{name:width$}  {}", show::layout_line(&mut self.context, &array.get())),
            _ => format!("{name:width$}  {}", show::brief(value)),
        };
        let mut lines = self.scope.iter().map(line).collect_vec();
        if lines.is_empty() {
            lines.push("no variables yet".to_owned());
        }
        if self.undo.bytes() >= 1 << 20 {
            lines.push(format!(
                "undo keeps {} of at most {}",
                text::bytes(self.undo.bytes()),
                text::bytes(UNDO_BUDGET)
            ));
        }
        listener.print(&lines.join("\n"));
        Ok(())
    }

    fn take_back(&mut self, _: &str, listener: &mut Listener) -> Result<(), Failure> {
        let (title, line) = self.undo.take_back(&mut self.scope, &mut self.context)?;
        // What came after it changed nothing, and may have read what is now gone.
        self.script.truncate(line);
        (listener.on_event)(Event::Note(format!("undid {}", text::escape_controls(&title))));
        Ok(())
    }

    fn run_file(&mut self, argument: &str, listener: &mut Listener) -> Result<(), Failure> {
        if self.depth == MAX_DEPTH {
            return Err(error!("scripts run one another {MAX_DEPTH} deep, which is the limit").into());
        }
        let path = &path(argument)?;
        let source = read_script(Some(path))?;
        self.depth += 1;
        let result = self.run_for(&source, listener);
        self.depth -= 1;
        result.map_err(|failure| failure.within(path))
    }

    fn save(&mut self, argument: &str, listener: &mut Listener) -> Result<(), Failure> {
        let path = &path(argument)?;
        if path.extension().is_none_or(|extension| extension != "tx") {
            let refusal = error!(":save writes a script, whose name must end in .tx");
            return Err(refusal.with_fix("a tensor is written with save(x, \"x.npy\")").into());
        }
        formats::write_atomically(path, |out| {
            self.script.iter().try_for_each(|line| writeln!(out, "{line}").map_err(|cause| error!("{cause}")))
        })?;
        listener.note(format!(
            "saved {} to {}",
            text::counted(self.script.len(), "statement", "statements"),
            path.display()
        ));
        Ok(())
    }

    fn reload_files(&mut self, _: &str, listener: &mut Listener) -> Result<(), Failure> {
        let names = self.reload()?;
        self.context.take_notes().into_iter().for_each(|note| listener.note(note));
        listener.note(format!("reloaded {}", names.join(", ")));
        Ok(())
    }

    fn learn(&mut self, lesson: &str, listener: &mut Listener) -> Result<(), Failure> {
        if !self.context.state.has_screen {
            return Err(error!("the course needs the explorer's panes").with_fix("run tx learn").into());
        }
        (listener.on_event)(Event::Learn(lesson.to_owned()));
        Ok(())
    }

    fn quit(&mut self, _: &str, listener: &mut Listener) -> Result<(), Failure> {
        listener.has_quit = true;
        (listener.on_event)(Event::Quit);
        Ok(())
    }
}
