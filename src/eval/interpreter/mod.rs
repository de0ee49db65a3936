//! Walks the tree.

mod chain;
mod expression;
mod names;
mod place;
mod statement;
#[cfg(test)]
mod tests;

pub use names::is_known;

use super::call::Site;
use super::{Array, Runtime, Value, dispatch};
use crate::syntax::ast::Span;
use crate::tensor::{Context, Step};
use crate::text;
use std::sync::Arc;

/// The most characters of source that a step keeps as its title.
const MAX_TITLE: usize = 80;

pub struct Interpreter<'a> {
    pub context: &'a mut Context,
    runtime: &'a Runtime<'a>,
    source: &'a str,
}

impl<'a> Interpreter<'a> {
    /// For trees that were parsed from `source`.
    pub fn new(context: &'a mut Context, runtime: &'a Runtime<'a>, source: &'a str) -> Self {
        Self { context, runtime, source }
    }

    fn site(&mut self) -> Site<'_> {
        Site { context: self.context, runtime: self.runtime }
    }

    /// Makes one step of what an operator did to `operands` since `mark`, titled with its source.
    fn operator_step(&self, result: Value, operands: &[&Value], mark: u64, op: &str, span: Span) -> Value {
        let Value::Array(tensor) = result else { return result };
        let tensor = tensor.related_to(operands.iter().filter_map(|operand| operand.as_tensor_ref()), mark);
        self.titled(dispatch::as_one_step(Value::Array(tensor), mark, op), mark, span)
    }

    /// Gives the tensors that were made since `mark` the source that asked for them.
    fn titled(&self, result: Value, mark: u64, span: Span) -> Value {
        let title = |array: Arc<Array>| {
            let step = array.step();
            // Where a call keeps several steps, each goes by the name of its own operation.
            if step.id >= mark && step.sources.iter().all(|source| source.id < mark) {
                step.code.get_or_init(|| text::one_line(&self.source[span.clone()], MAX_TITLE));
            }
        };
        match result.as_sequence().filter(|_| Step::mark() > mark) {
            Some(parts) => parts.iter().map_while(Value::as_array).for_each(title),
            None => result.shown_as().into_iter().for_each(title),
        }
        result
    }
}
