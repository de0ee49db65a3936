//! Walks the tree.

mod chain;
mod comprehension;
mod control;
mod expression;
mod frame;
mod function;
mod names;
mod place;
mod statement;
#[cfg(test)]
mod tests;

pub use comprehension::Generator;
pub use control::Completion;
pub use function::{Closure, Partial};
pub use names::is_known;

use super::call::Site;
use super::{Array, Runtime, Value, dispatch};
use crate::error::Result;
use crate::syntax::ast::{Expr, Span};
use crate::tensor::{Context, Step};
use crate::text;
use std::sync::Arc;

/// The most characters of source that a step keeps as its title.
const MAX_TITLE: usize = 80;

pub struct Interpreter<'a> {
    pub context: &'a mut Context,
    runtime: &'a Runtime<'a>,
    source: &'a Arc<str>,
    /// `None` outside all functions and comprehensions.
    frame: Option<frame::Frame>,
}

/// One of the ways to evaluate an expression.
type Evaluate<I> = fn(&mut I, &Expr) -> Result<Value>;

impl<'a> Interpreter<'a> {
    /// For trees that were parsed from `source`.
    pub fn new(context: &'a mut Context, runtime: &'a Runtime<'a>, source: &'a Arc<str>) -> Self {
        Self { context, runtime, source, frame: None }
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
        if Step::mark() == mark {
            return result;
        }
        match result.as_sequence() {
            Some(parts) => parts.iter().map_while(Value::as_array).for_each(title),
            None => result.shown_as().into_iter().for_each(title),
        }
        match (result, self.runtime.loop_marks.get()) {
            (Value::Array(tensor), Some(marks)) if tensor.get().step().is_due_to_fold() => {
                Value::Array(tensor.retold(|tensor| tensor.fold_earlier_turns(marks)))
            }
            (result, _) => result,
        }
    }
}
