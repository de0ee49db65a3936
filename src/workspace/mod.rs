//! Bindings, undo, preview and commands: the one door for every front end.

mod attempt;
mod commands;
mod complete;
mod events;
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

use std::cell::RefCell;
use std::collections::HashSet;
use std::mem::take;
use std::sync::Arc;

use itertools::Itertools;

pub use commands::COMMANDS;
pub use events::Event;
use events::Listener;
pub use failure::{Excerpt, Failure};
pub use files::read_script;
pub use history::History;
pub use log::{Log, state_folder};
pub use outcome::{Outcome, Preview};
#[cfg(test)]
pub use tests::assert_page_is_current;

use crate::backend::TaskHandle;
use crate::error::{ErrorKind, Result};
use crate::eval::{self, Changes, Closure, Completion, Heap, Interpreter, Scope, Value, show};
use crate::syntax;
use crate::syntax::ast::{Statement, StatementKind};
use crate::tensor::Context;
use attempt::{Attempt, attempt};
use undo::{Undo, UndoRecord};

/// How many values the search for cycles may look at, for each statement.
const COLLECTOR_CREDIT: usize = 32;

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
    /// Last, so that cycles among all the above are freed when it is dropped.
    heap: Heap,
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
        self.apply(Changes::from_iter([(name.to_owned(), Some(value))]));
    }

    /// Runs statements until one fails. That one changes nothing, and those before it stand.
    pub fn run(&mut self, source: &str, on_event: &mut dyn FnMut(Event)) -> Result<(), Failure> {
        self.context.task.resume();
        let mut listener = Listener::new(on_event, self.json);
        self.scope.renew_credit(false);
        self.context.take_notes().into_iter().for_each(|note| listener.note(note));
        if self.interactive {
            self.changed_files().into_iter().for_each(|note| listener.note(note));
        }
        let result = self.run_for(source, &mut listener);
        listener.finish_line();
        result
    }

    fn run_for(&mut self, source: &str, listener: &mut Listener) -> Result<(), Failure> {
        let (source, mut done) = (&Arc::<str>::from(source), 0);
        for parsed in syntax::statements(source) {
            let statement = parsed.map_err(|error| Failure::new(error, source, done))?;
            let ran = match &statement.kind {
                StatementKind::Command { name, argument } => {
                    self.command(name, &source[argument.clone()], listener).map(|()| false)
                }
                _ => self.statement(source, &statement, listener).map_err(Failure::from),
            };
            let has_returned =
                ran.map_err(|failure| self.with_unbound_names(failure.placed(source, statement.span.clone())))?;
            if has_returned || listener.has_quit {
                break;
            }
            done = statement.span.end;
        }
        Ok(())
    }

    /// Says whether a `return` in a block has ended the source.
    fn statement(&mut self, source: &Arc<str>, statement: &Statement, listener: &mut Listener) -> Result<bool> {
        self.context.task.check()?;
        let mut trace = None;
        let (json, shared) = (self.json, RefCell::new(&mut *listener));
        let print = |line: &str| shared.borrow_mut().write(line);
        let Attempt { result, changes, mut record } =
            attempt(&self.scope, &self.heap, &mut self.context, &print, |context, runtime| {
                if context.state.has_screen {
                    runtime.start_tracing();
                }
                let completion = Interpreter::new(context, runtime, source).execute(statement);
                trace = runtime.trace(|tracer| tracer.finish(statement.is_block())).flatten();
                completion
                    .and_then(|completion| Ok((printed_form(context, completion.value.as_ref(), json)?, completion)))
            });
        let mut transaction = take(&mut self.context.transaction);
        transaction.exhibits.drain(..).for_each(|exhibit| (listener.on_event)(Event::Exhibit(exhibit)));
        trace.into_iter().for_each(|trace| (listener.on_event)(Event::Traced(trace)));
        let (text, Completion { value, has_returned }) = match result {
            Ok(done) => done,
            Err(mut error) => {
                if !record.backups.is_whole() {
                    error = error.with_detail("a write before this was too large to take back, and it stands");
                }
                return record.roll_back(&mut self.context).and(Err(error));
            }
        };
        if record.moves_tensors {
            self.scope.reindex();
        }
        let (code, mut notes) = (syntax::standalone(source, &statement.span), take(&mut transaction.notes));
        let outcome = Outcome::new(&self.scope, &transaction, &code, value, &changes);
        notes.extend(remarks::on_writes(&self.scope, statement, &transaction.journal.writes, transaction.mark));
        record.bindings = self.apply(changes);
        notes.extend(remarks::on_edits(&self.scope, &code, &record.edits));
        notes.extend(remarks::on_kept_storages(&self.scope, &record.bindings));
        self.remember(code, record);
        self.heap.collect_if_due(COLLECTOR_CREDIT + transaction.bytes_copied / 256);
        notes.into_iter().for_each(|note| listener.note(note));
        if let Some((text, value)) = text.zip(outcome.value.clone()) {
            self.scope.last_result = self.interactive.then(|| value.clone());
            listener.finish_line();
            (listener.on_event)(Event::Value { value, text });
        }
        (listener.on_event)(Event::Ran(outcome));
        Ok(has_returned)
    }

    /// Storages get their numbers here, so that those follow the order of the bindings, and steps their names.
    fn apply(&mut self, changes: Changes) -> Changes {
        for (name, array) in changes.iter().filter_map(|(name, value)| Some((name, value.as_ref()?.as_array()?))) {
            self.context.label(array.storage());
            array.step().name.get_or_init(|| name.clone());
        }
        self.scope.apply(changes)
    }

    fn remember(&mut self, code: String, record: UndoRecord) {
        if record.changes_anything(&self.context) {
            self.undo.push(record, &code, self.script.len(), &self.scope);
        }
        self.script.push(code);
    }

    /// Lists all that a paste still needs, so that it can be bound before one retry.
    fn with_unbound_names(&self, mut failure: Failure) -> Failure {
        let statements = syntax::statements(&failure.rest).map_while(Result::ok).collect_vec();
        let (mut met, mut unbound, mut later) = (HashSet::new(), Vec::new(), Vec::new());
        for statement in &statements {
            let (read, members) = (statement.names_read(), statement.members_read());
            let functions = read.iter().filter_map(|name| self.get(name)?.as_object::<Closure>());
            later.extend(functions.flat_map(Closure::free_names).chain(statement.names_read_later()));
            let new = read.into_iter().filter(|name| met.insert(*name));
            unbound.extend(new.filter(|name| !eval::is_known(&self.scope, name, !members.contains(name))));
            met.extend(statement.names_bound());
        }
        unbound.extend(later.into_iter().filter(|name| met.insert(name) && !eval::is_known(&self.scope, name, true)));
        let unbound = unbound.into_iter().map(str::to_owned).collect_vec();
        let is_told = matches!(&unbound[..], [only] if failure.error.message().starts_with(&format!("{only} ")));
        if !is_told && failure.error.kind() == ErrorKind::Refused && failure.origin.is_none() {
            failure.unbound = unbound;
        }
        failure
    }
}

fn printed_form(context: &mut Context, value: Option<&Value>, json: bool) -> Result<Option<String>> {
    Ok(Some(match value {
        None | Some(Value::None) => return Ok(None),
        Some(value) if json => show::json(context, value)?,
        Some(value) => match value.as_array() {
            Some(array) => format!("{}\n{}", show::values(context, &array)?, show::layout_line(context, &array)),
            None => show::pretty(context, value)?,
        },
    }))
}
