//! What a statement did, or would do.

use std::mem::take;
use std::sync::Arc;

use itertools::Itertools;

use super::{Workspace, remarks};
use crate::error::Result;
use crate::eval::{Changes, Interpreter, Scope, Value};
use crate::syntax;
use crate::tensor::{Context, Overwritten, Step, StepKind};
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
        context: &Context,
        code: &str,
        value: Option<Value>,
        changes: &Changes,
        writes: &[Overwritten],
        mark: u64,
    ) -> Self {
        let assigned = changes.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?)));
        let written = writes.last().into_iter().flat_map(|write| scope.holders(write.place.base.storage().id()));
        let is_named_first = |name: &str| code.split(|c: char| !c.is_alphanumeric() && c != '_').next() == Some(name);
        let target = match value {
            Some(_) => None,
            None => (assigned.find_or_first(|(_, value)| value.as_array().is_some()))
                .or_else(|| written.take(remarks::MAX_HOLDERS).find_or_first(|(name, _)| is_named_first(name))),
        };
        let mut outcome = Self {
            code: code.to_owned(),
            target: target.map(|(name, _)| name.to_owned()),
            value: value.or_else(|| target.map(|(_, value)| value.clone())),
            mark,
            bytes_copied: context.bytes_copied,
            bytes_written: writes.iter().map(|write| write.place.base.nbytes()).reduce(usize::saturating_add),
        };
        // Bringing a mirror up to date writes too, but the user asked for a transfer.
        if !writes.is_empty() && outcome.telling_step().is_some_and(|step| step.record.kind == StepKind::Transfer) {
            outcome.bytes_written = None;
        }
        outcome
    }

    /// The statement's own steps that led to its tensor, or to the first of its tensors.
    pub fn steps(&self) -> Vec<Arc<Step>> {
        let value = self.value.as_ref().map(|value| value.as_sequence().and_then(<[_]>::first).unwrap_or(value));
        value.and_then(Value::as_array).map_or_else(Vec::new, |array| array.step().history_since(self.mark))
    }

    /// The step that says most about the statement: its last copy, or else whatever did most.
    pub fn telling_step(&self) -> Option<Arc<Step>> {
        let is_copy = |step: &Step| matches!(step.record.kind, StepKind::Copy | StepKind::Transfer);
        self.steps().into_iter().max_by_key(|step| (is_copy(step), step.record.kind))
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
        let (mut context, mut notes) = (self.context.preview(), Vec::new());
        let result = self.run_preview(&syntax::close_brackets(line), &mut context, &mut notes);
        notes.splice(0..0, take(&mut context.notes));
        Preview { result, notes: notes.iter().map(|note| text::escape_controls(note).into_owned()).collect(), context }
    }

    fn run_preview(&self, source: &str, context: &mut Context, notes: &mut Vec<String>) -> Result<Option<Outcome>> {
        if source.len() > MAX_PREVIEWED {
            return Err(crate::error::Error::known_after_enter());
        }
        let statements = syntax::parse(source)?;
        let Some((last, earlier)) = statements.split_last() else { return Ok(None) };
        let mut interpreter = Interpreter::new(&self.scope, context, source);
        earlier.iter().try_for_each(|statement| interpreter.execute(statement).map(drop))?;
        let (mark, writes_before) = (Step::mark(), interpreter.context.journal.len());
        interpreter.context.bytes_copied = 0;
        let value = interpreter.execute(last)?;
        let (mut changes, bound) = (interpreter.changes, last.names_bound());
        changes.retain(|name, _| name.rsplit('.').next().is_some_and(|name| bound.contains(&name)));
        let writes = &context.journal[writes_before..];
        notes.extend(remarks::on_writes(&self.scope, last, writes, mark));
        Ok(Some(Outcome::new(&self.scope, context, &source[last.span.clone()], value, &changes, writes, mark)))
    }
}
