//! Walks the tree. It reads a scope and never changes it: bindings gather in `changes`, for the
//! caller to apply or to drop, which is all that a failed statement or a preview needs.

mod chain;
mod expression;
mod names;
mod replacement;
mod statement;
#[cfg(test)]
mod tests;

pub use names::is_known;
pub use replacement::Replacement;

use super::call::Site;
use super::scope::{Changes, Scope};
use super::{Value, dispatch};
use crate::syntax::ast::Span;
use crate::tensor::Context;
use crate::text;

/// The most characters of source that a step keeps as its title.
const MAX_TITLE: usize = 80;

pub struct Interpreter<'a> {
    scope: &'a Scope,
    pub context: &'a mut Context,
    source: &'a str,
    pub changes: Changes,
    /// Lines for standard output.
    pub printed: Vec<String>,
}

impl<'a> Interpreter<'a> {
    /// For trees that were parsed from `source`.
    pub fn new(scope: &'a Scope, context: &'a mut Context, source: &'a str) -> Self {
        Self { scope, context, source, changes: Changes::new(), printed: Vec::new() }
    }

    fn site(&mut self) -> Site<'_> {
        Site { context: self.context, printed: &mut self.printed }
    }

    /// Makes one step of what an operator did since `mark`, titled with its source.
    fn operator_step(&self, result: Value, mark: u64, op: &str, span: Span) -> Value {
        match result {
            Value::Array(_) => self.titled(dispatch::as_one_step(result, mark, op), mark, span),
            plain => plain,
        }
    }

    /// Gives the tensors that were made since `mark` the source that asked for them.
    fn titled(&self, result: Value, mark: u64, span: Span) -> Value {
        let parts = result.as_sequence().unwrap_or(std::slice::from_ref(&result));
        let steps = parts.iter().map_while(Value::as_array).map(|array| array.step());
        // Where a call keeps several steps, each goes by the name of its own operation.
        let whole_calls = steps.filter(|step| step.id >= mark && step.sources.iter().all(|source| source.id < mark));
        for step in whole_calls {
            step.code.get_or_init(|| text::one_line(&self.source[span.clone()], MAX_TITLE));
        }
        result
    }
}
