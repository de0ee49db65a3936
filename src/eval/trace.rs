//! What each line of a function or a block did, for a screen to step through.
//!
//! A line keeps only its latest run and a count, so a loop is folded, and a trace is as large as its source.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Array, Rules, Value};
use crate::syntax::ast::Span;
use crate::tensor::{Step, Tensor};

/// How many calls deep a trace goes, and how many of one line's calls it keeps.
const MAX_DEPTH: usize = 6;
const MAX_CALLEES: usize = 4;

/// A larger result keeps its layout, and its values only while something else holds them.
const KEPT_BYTES: usize = 4 << 20;

/// One call of a function, or one run of a block.
pub struct Trace {
    /// `None` for a block or a `lambda`.
    pub name: Option<String>,
    pub source: Arc<str>,
    pub span: Span,
    /// The statements that ran, by where they start.
    pub lines: BTreeMap<usize, Line>,
}

#[derive(Default)]
pub struct Line {
    pub span: Span,
    pub runs: usize,
    /// Of its last run.
    pub product: Option<Product>,
    pub callees: Vec<Trace>,
    pub has_failed: bool,
}

/// What one run of a statement gave, assigned or wrote to.
pub struct Product {
    subject: Subject,
    pub work: Work,
}

#[derive(Clone, Copy)]
pub struct Work {
    /// Its steps have at least this id.
    pub mark: u64,
    pub bytes_copied: usize,
    pub bytes_written: usize,
}

enum Subject {
    Plain(Value),
    Tensor { step: Arc<Step>, rules: Rules, version: u64, kept: Option<Tensor> },
}

/// The traces of the calls that are in progress, outermost first.
#[derive(Default)]
pub struct Tracer {
    open: Vec<Trace>,
    /// How many more are in progress, too deep to be traced.
    untraced: usize,
    /// For each open trace, the calls that its running statement has finished.
    returned: Vec<Vec<Trace>>,
}

impl Product {
    /// `None` for a value that is no tensor and could change later.
    pub fn new(value: &Value, work: Work) -> Option<Self> {
        let is_plain = |value: &Value| value.object_id().is_none();
        let subject = match value.parts().first().and_then(Value::as_array) {
            Some(array) => {
                let (step, storage) = (Arc::clone(array.step()), array.storage());
                let kept = (storage.private_bytes() <= KEPT_BYTES).then(|| array.tensor.clone());
                Subject::Tensor { step, rules: array.rules, version: storage.version(), kept }
            }
            None if is_plain(value) || matches!(value, Value::Tuple(items) if items.iter().all(is_plain)) => {
                Subject::Plain(value.clone())
            }
            None => return None,
        };
        Some(Self { subject, work })
    }

    /// A tensor has no data if its storage has been freed.
    pub fn value(&self) -> Value {
        match &self.subject {
            Subject::Plain(value) => value.clone(),
            Subject::Tensor { step, rules, kept, .. } => {
                Array { tensor: kept.clone().unwrap_or_else(|| Tensor::at(step)), rules: *rules }.into()
            }
        }
    }

    /// Whether a later write has changed the storage, so that its values may not be this line's.
    pub fn is_overwritten(&self) -> bool {
        let Subject::Tensor { step, version, .. } = &self.subject else { return false };
        let tensor = Tensor::at(step);
        tensor.has_data() && tensor.storage().version() != *version
    }
}

impl Tracer {
    pub fn enter(&mut self, name: Option<&str>, source: &Arc<str>, span: &Span) {
        if self.open.len() > MAX_DEPTH {
            self.untraced += 1;
            return;
        }
        let (name, source, span) = (name.map(str::to_owned), Arc::clone(source), span.clone());
        self.open.push(Trace { name, source, span, lines: BTreeMap::new() });
        self.returned.push(Vec::new());
    }

    pub fn leave(&mut self) {
        if let Some(fewer) = self.untraced.checked_sub(1) {
            self.untraced = fewer;
            return;
        }
        let (Some(trace), Some(_), Some(siblings)) = (self.open.pop(), self.returned.pop(), self.returned.last_mut())
        else {
            return;
        };
        // A `lambda` has no lines of its own to show, only those of what it called.
        let traces = match trace.name {
            Some(_) => vec![trace],
            None => trace.lines.into_values().flat_map(|line| line.callees).collect(),
        };
        for trace in traces {
            siblings.retain(|earlier| earlier.span != trace.span);
            siblings.drain(..siblings.len().saturating_sub(MAX_CALLEES - 1));
            siblings.push(trace);
        }
    }

    /// Enters a run of a statement, or of a block's header, in the innermost trace.
    pub fn record(&mut self, span: &Span, product: Option<Product>, has_failed: bool) {
        let (0, Some(trace), Some(callees)) = (self.untraced, self.open.last_mut(), self.returned.last_mut()) else {
            return;
        };
        let line = trace.lines.entry(span.start).or_default();
        *line = Line { span: span.clone(), runs: line.runs + 1, product, callees: std::mem::take(callees), has_failed };
    }

    /// What there is to step through in the statement that was entered first: its block, or its last call.
    pub fn finish(&mut self, is_block: bool) -> Option<Trace> {
        let statement = std::mem::take(self).open.into_iter().next()?;
        match is_block {
            true => Some(statement).filter(|block| block.lines.len() > 1),
            false => statement.lines.into_values().next()?.callees.pop(),
        }
    }
}
