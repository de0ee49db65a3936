//! What a statement did, or would do.

use std::sync::Arc;

use itertools::Itertools;

use super::attempt::{Attempt, attempt};
use super::{Workspace, remarks};
use crate::error::{Error, Result};
use crate::eval::trace::{self, Trace, Work};
use crate::eval::{Changes, Edits, Interpreter, Runtime, Scope, Value};
use crate::syntax;
use crate::tensor::{Context, Selection, Step, StepKind, Transaction};
use crate::text;

/// A longer text is a paste, which nobody watches being typed.
const MAX_PREVIEWED: usize = 16 << 10;

#[derive(Clone)]
pub struct Outcome {
    pub code: String,
    /// The variable that holds the value: one that was assigned, or written through.
    pub target: Option<String>,
    /// An expression's value, or else that of the target.
    pub value: Option<Value>,
    /// The statement's own steps have at least this id.
    pub mark: u64,
    pub bytes_copied: usize,
    /// The bytes written in place, if anything was.
    pub bytes_written: Option<usize>,
}

pub struct Preview {
    /// The last statement's outcome; `None` if the line holds none.
    pub result: Result<Option<Outcome>>,
    pub notes: Vec<String>,
    /// The throwaway context, as the line left it.
    pub context: Context,
}

impl Outcome {
    pub(super) fn new(
        scope: &Scope,
        transaction: &Transaction,
        code: &str,
        value: Option<Value>,
        changes: &Changes,
    ) -> Self {
        let journal = &transaction.journal;
        let assigned = changes.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?)));
        let is_named_first = |name: &str| code.split(|c: char| !c.is_alphanumeric() && c != '_').next() == Some(name);
        let written = || {
            let holders = scope.holders(journal.writes.last()?.base.storage().id()).found.into_iter();
            holders.map(|holding| (holding.name, holding.variable)).find_or_first(|(name, _)| is_named_first(name))
        };
        let target = match value {
            Some(_) => None,
            None => assigned.find_or_first(|(_, value)| value.shown_as().is_some()).or_else(written),
        };
        let mut outcome = Self {
            code: code.to_owned(),
            target: target.map(|(name, _)| name.to_owned()),
            value: value.or_else(|| target.map(|(_, value)| value.clone())),
            mark: transaction.mark,
            bytes_copied: transaction.bytes_copied,
            bytes_written: None,
        };
        // A function's writes to its own working tensors are no news to its caller.
        let result = outcome.value.as_ref().and_then(Value::as_array);
        let shows = |write: &Selection| {
            !journal.is_new(write.base.storage())
                || result.as_ref().is_none_or(|result| result.shares_storage(&write.base))
        };
        outcome.bytes_written = journal.writes.iter().any(shows).then_some(journal.bytes_written);
        // Bringing a mirror up to date writes too, but the user asked for a transfer.
        if !journal.writes.is_empty()
            && outcome.telling_step().is_some_and(|step| step.record.kind == StepKind::Transfer)
        {
            outcome.bytes_written = None;
        }
        outcome
    }

    /// What the last run of a traced line gave.
    pub fn of_line(trace: &Trace, line: &trace::Line) -> Option<Self> {
        let (product, code) = (line.product.as_ref()?, &trace.source[line.span.clone()]);
        let (value, Work { mark, bytes_copied, bytes_written }) = (product.value(), product.work);
        let name = value.as_array().and_then(|array| array.step().name.get().cloned());
        Some(Self {
            code: code.to_owned(),
            target: name.filter(|_| !code.starts_with("return")),
            value: Some(value),
            mark,
            bytes_copied,
            bytes_written: (bytes_written > 0).then_some(bytes_written),
        })
    }

    fn detached_from(mut self, edits: &Edits) -> Self {
        if !edits.is_empty() {
            let is_small = |value: &Value| value.check_nesting().is_ok_and(|count| count <= MAX_PREVIEWED);
            self.value = self.value.filter(is_small).map(|value| value.snapshot());
        }
        self
    }

    /// The statement's own steps that led to its tensor, or to the first of its tensors.
    pub fn steps(&self) -> Vec<Arc<Step>> {
        let array = self.value.as_ref().and_then(|value| value.parts().first()?.shown_as());
        array.map_or_else(Vec::new, |array| array.step().history_since(self.mark))
    }

    /// Whether the value is a layout, which has no bytes to view or copy.
    pub fn is_layout(&self) -> bool {
        self.value.as_ref().is_some_and(|value| value.shown_as().is_some_and(|shown| shown.is_layout()))
    }

    /// The step that says most about the statement: its last copy, or else whatever did most.
    pub fn telling_step(&self) -> Option<Arc<Step>> {
        let is_copy = |step: &Step| matches!(step.record.kind, StepKind::Copy | StepKind::Transfer);
        if self.is_layout() {
            return self.steps().pop();
        }
        self.steps().into_iter().max_by_key(|step| (is_copy(step), step.record.kind))
    }

    /// The telling step, and the bytes that all steps of its kind wrote.
    pub fn cost(&self) -> Option<(Arc<Step>, usize)> {
        let telling = self.telling_step()?;
        let alike = self.steps().into_iter().filter(|step| step.record.kind == telling.record.kind);
        let bytes = alike.map(|step| step.bytes()).fold(0, usize::saturating_add);
        Some((telling, bytes))
    }

    /// The earlier step that made a copy necessary, and a way to avoid it, where those are known.
    pub fn advice(&self) -> Vec<String> {
        let Some(step) = self.telling_step().filter(|_| self.bytes_written.is_none()) else { return Vec::new() };
        let fix = step.record.fix.as_ref().map(|fix| format!("to avoid it: {fix}"));
        step.record.cause.iter().chain(&fix).map(|line| text::escape_controls(line).into_owned()).collect()
    }

    /// `view, 0 B`, or `copy, 128 B: ` and why.
    pub fn verdict(&self) -> Option<String> {
        if let Some(bytes) = self.bytes_written {
            return Some(format!("write in place, {}", text::bytes(bytes)));
        }
        let step = self.telling_step()?;
        let (kind, bytes) = (step.record.kind.name(), text::bytes(step.bytes()));
        let reason = text::escape_controls(&step.record.reason);
        Some(match step.record.kind {
            _ if self.is_layout() => reason.into_owned(),
            StepKind::View | StepKind::Source => format!("{kind}, {bytes}"),
            StepKind::Compute => format!("{kind}, {}", text::bytes(self.bytes_copied.max(step.bytes()))),
            _ if self.bytes_copied > step.bytes() => {
                format!("{kind}, {bytes} ({} in all): {reason}", text::bytes(self.bytes_copied))
            }
            _ => format!("{kind}, {bytes}: {reason}"),
        })
    }
}

impl Workspace {
    /// Tries an unfinished line, with its brackets closed, and changes nothing.
    pub fn preview(&self, line: &str) -> Preview {
        self.context.task.resume();
        self.scope.renew_credit(true);
        let (mut context, source) = (self.context.preview(), syntax::close_brackets(line).into());
        let Attempt { result, record, .. } =
            attempt(&self.scope, &self.heap, &mut context, &|_| {}, |context, runtime| {
                context.task.clone().lend(|| self.run_preview(&source, context, runtime))
            });
        // The outcome has to outlast the edits that it shows.
        let result = result.map(|outcome| outcome.map(|outcome| outcome.detached_from(&record.edits)));
        record.edits.revert();
        let notes = context.take_notes().iter().map(|note| text::escape_controls(note).into_owned()).collect();
        Preview { result, notes, context }
    }

    fn run_preview(&self, source: &Arc<str>, context: &mut Context, runtime: &Runtime) -> Result<Option<Outcome>> {
        if source.len() > MAX_PREVIEWED {
            return Err(Error::known_after_enter());
        }
        let statements = syntax::parse(source)?;
        let Some((last, earlier)) = statements.split_last() else { return Ok(None) };
        let mut interpreter = Interpreter::new(context, runtime, source);
        for statement in earlier {
            if interpreter.execute(statement)?.has_returned {
                return Err(Error::known_after_enter());
            }
        }
        interpreter.context.transaction.count_afresh();
        let value = interpreter.execute(last)?.value;
        let (mut changes, bound) = (runtime.take_changes(), last.names_bound());
        changes.retain(|name, _| name.rsplit('.').next().is_some_and(|name| bound.contains(&name)));
        let transaction = &mut context.transaction;
        transaction.notes.extend(remarks::on_writes(&self.scope, last, &transaction.journal.writes, transaction.mark));
        Ok(Some(Outcome::new(&self.scope, transaction, &source[last.span.clone()], value, &changes)))
    }
}
