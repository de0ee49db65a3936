//! Bindings, undo, preview and commands: the one door for every front end.

mod commands;
mod complete;
mod failure;
mod files;
mod help;
mod history;
mod log;
mod outcome;
mod remarks;
#[cfg(test)]
mod tests;
mod timing;
mod undo;

use std::collections::HashSet;
use std::mem::take;

pub use commands::COMMANDS;
pub use failure::{Excerpt, Failure};
pub use files::read_script;
pub use history::History;
pub use log::{Log, state_folder};
pub use outcome::{Outcome, Preview};
#[cfg(test)]
pub use tests::assert_page_is_current;

use crate::backend::TaskHandle;
use crate::error::{ErrorKind, Result};
use crate::eval::{self, Changes, Interpreter, Scope, Value, show};
use crate::syntax::ast::{Statement, StatementKind};
use crate::syntax::{self};
use crate::tensor::{Context, Overwritten, Step};
use crate::text;
use undo::{Undo, UndoRecord};

/// What running some source has to tell, in order. All text is safe to put on a terminal.
pub enum Event {
    /// The value of an expression statement, as text or as a line of JSON.
    Value {
        value: Value,
        text: String,
    },
    /// What `print` or a command wrote.
    Text(String),
    Note(String),
    /// A statement that is no command has succeeded.
    Ran(Outcome),
    /// Nothing after `:quit` runs.
    Quit,
}

#[derive(Default)]
pub struct Workspace {
    /// Whether values and text come out as JSON.
    pub json: bool,
    /// Whether a person is typing, who gets `_` and word of files that changed.
    pub interactive: bool,
    scope: Scope,
    context: Context,
    undo: Undo,
    /// The statements that `:save` writes.
    script: Vec<String>,
    opened: Vec<files::Opened>,
    /// How many scripts are running one another with `:run`.
    depth: usize,
}

/// Where the events of one run go.
struct Listener<'a> {
    on_event: &'a mut dyn FnMut(Event),
    /// A note is worth making once, however many lines earn it.
    notes_made: HashSet<String>,
    has_quit: bool,
}

impl Listener<'_> {
    fn note(&mut self, note: String) {
        if self.notes_made.insert(note.clone()) {
            (self.on_event)(Event::Note(text::escape_lines(&note).into_owned()));
        }
    }
}

impl Workspace {
    pub fn new() -> Self {
        Self::default()
    }

    /// The handle by which another thread cancels the running work, and sees its progress.
    pub fn task(&self) -> TaskHandle {
        self.context.task.clone()
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn context_mut(&mut self) -> &mut Context {
        &mut self.context
    }

    /// Oldest first.
    pub fn bindings(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.scope.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.scope.get(name)
    }

    /// The statements that have run, and were not undone.
    pub fn script(&self) -> &[String] {
        &self.script
    }

    /// Binds a name from outside the language: there is nothing to undo or to save.
    pub fn set(&mut self, name: &str, value: Value) {
        self.apply(Changes::from([(name.to_owned(), Some(value))]));
    }

    /// Runs statements until one fails. That one changes nothing, and those before it stand.
    pub fn run(&mut self, source: &str, on_event: &mut dyn FnMut(Event)) -> Result<(), Failure> {
        self.context.task.resume();
        let mut listener = Listener { on_event, notes_made: HashSet::new(), has_quit: false };
        take(&mut self.context.notes).into_iter().for_each(|note| listener.note(note));
        if self.interactive {
            self.changed_files().into_iter().for_each(|note| listener.note(note));
        }
        self.run_for(source, &mut listener)
    }

    fn run_for(&mut self, source: &str, listener: &mut Listener) -> Result<(), Failure> {
        let mut done = 0;
        for parsed in syntax::statements(source) {
            let statement = parsed.map_err(|error| Failure::new(error, source, done))?;
            let ran = match &statement.kind {
                StatementKind::Command { name, argument } => self.command(name, &source[argument.clone()], listener),
                _ => self.statement(source, &statement, listener).map_err(Failure::from),
            };
            ran.map_err(|failure| self.with_unbound_names(failure.placed(source, statement.span.clone())))?;
            if listener.has_quit {
                break;
            }
            done = statement.span.end;
        }
        Ok(())
    }

    fn statement(&mut self, source: &str, statement: &Statement, listener: &mut Listener) -> Result<()> {
        self.context.task.check()?;
        let (mark, rng, transfers) = (Step::mark(), self.context.rng.clone(), self.context.transfers.len());
        self.context.bytes_copied = 0;
        self.context.compared = None;
        let mut interpreter = Interpreter::new(&self.scope, &mut self.context, source);
        let result = interpreter.execute(statement);
        let Interpreter { changes, printed, .. } = interpreter;
        for line in printed {
            self.print(&line, listener);
        }
        let result = result.and_then(|value| Ok((self.printed_form(value.as_ref())?, value)));
        let mut record = UndoRecord::new(take(&mut self.context.journal), rng);
        let mut notes = take(&mut self.context.notes);
        let (text, value) = match result {
            Ok(done) => done,
            Err(mut error) => {
                if !record.writes.iter().all(Overwritten::can_restore) {
                    error = error.with_detail("a write before this was too large to take back, and it stands");
                }
                self.context.transfers.truncate(transfers);
                return record.restore(&mut self.scope, &mut self.context).and(Err(error));
            }
        };
        let code = &source[statement.span.clone()];
        let outcome = Outcome::new(&self.scope, &self.context, code, value, &changes, &record.writes, mark);
        notes.extend(remarks::on_writes(&self.scope, statement, &record.writes, mark));
        record.bindings = self.apply(changes);
        notes.extend(remarks::on_kept_storages(&self.scope, &record.bindings));
        self.remember(code, record);
        notes.into_iter().for_each(|note| listener.note(note));
        if let Some((text, value)) = text.zip(outcome.value.clone()) {
            self.scope.last_result = self.interactive.then(|| value.clone());
            (listener.on_event)(Event::Value { value, text });
        }
        (listener.on_event)(Event::Ran(outcome));
        Ok(())
    }

    /// Storages get their numbers here, so that those follow the order of the bindings.
    fn apply(&mut self, changes: Changes) -> Changes {
        for array in changes.values().flatten().filter_map(Value::as_array) {
            self.context.label(array.storage());
        }
        self.scope.apply(changes)
    }

    fn remember(&mut self, code: &str, record: UndoRecord) {
        if record.changes_anything(&self.context) {
            self.undo.push(record, code, self.script.len(), &self.scope);
        }
        self.script.push(code.to_owned());
    }

    fn printed_form(&mut self, value: Option<&Value>) -> Result<Option<String>> {
        let context = &mut self.context;
        Ok(Some(match value {
            None | Some(Value::None) => return Ok(None),
            Some(value) if self.json => show::json(context, value)?,
            Some(Value::Array(array)) => {
                format!("{}\n{}", show::values(context, array)?, show::layout_line(context, array))
            }
            Some(value) => show::pretty(context, value)?,
        }))
    }

    fn print(&self, text: &str, listener: &mut Listener) {
        (listener.on_event)(Event::Text(match self.json {
            true => text::escape_json(serde_json::Value::from(text).to_string()),
            false => text::escape_lines(text).into_owned(),
        }));
    }

    /// Lists all that a paste still needs, so that it can be bound before one retry.
    fn with_unbound_names(&self, mut failure: Failure) -> Failure {
        let (mut met, mut unbound) = (HashSet::new(), Vec::new());
        for statement in syntax::statements(&failure.rest).map_while(Result::ok) {
            let new = statement.names_read().into_iter().filter(|name| met.insert(name.to_string()));
            let members = statement.members_read();
            unbound.extend(
                new.filter(|name| !eval::is_known(&self.scope, name, !members.contains(name))).map(str::to_owned),
            );
            met.extend(statement.names_bound().into_iter().map(str::to_owned));
        }
        let is_told = matches!(&unbound[..], [only] if failure.error.message().starts_with(&format!("{only} ")));
        if !is_told && failure.error.kind() == ErrorKind::Refused && failure.origin.is_none() {
            failure.unbound = unbound;
        }
        failure
    }
}
