//! Blocks: branches, loops and `with`, and how control leaves them.

use super::Interpreter;
use crate::error::{Error, Result, error};
use crate::eval::Value;
use crate::eval::builtins::python::CONTEXT_MANAGER;
use crate::eval::iterate::Iter;
use crate::eval::trace::{Product, Work};
use crate::syntax::ast::{Block, Expr, Span, Statement, StatementKind};
use crate::tensor::{LoopMarks, Step};

/// Where control goes after a statement.
pub enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

/// What a statement outside all blocks came to.
#[derive(Default)]
pub struct Completion {
    /// Of an expression, or of a `return`.
    pub value: Option<Value>,
    /// Whether a `return` in one of its blocks has ended the script.
    pub has_returned: bool,
}

impl Interpreter<'_> {
    /// Runs a statement outside all blocks. Commands are the workspace's to run.
    pub fn execute(&mut self, statement: &Statement) -> Result<Completion> {
        self.runtime.trace(|tracer| tracer.enter(None, self.source, &statement.span));
        if let StatementKind::Expr(_) = statement.kind {
            return Ok(Completion { value: Some(self.line(statement)?), has_returned: false });
        }
        Ok(match self.statement(statement)? {
            Flow::Return(value) => Completion { value: Some(value), has_returned: true },
            _ => Completion::default(),
        })
    }

    pub(super) fn block(&mut self, block: &Block) -> Result<Flow> {
        for statement in block {
            match crate::with_room_to_recurse(|| self.statement(statement))? {
                Flow::Next => {}
                leaving => return Ok(leaving),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &Statement) -> Result<Flow> {
        let flow = match &statement.kind {
            StatementKind::If { branches, otherwise } => self.branch(branches, otherwise),
            StatementKind::For { target, items, body, otherwise } => {
                let mut iter = self.header(&items.span, |this| this.iterate(items))?;
                self.repeat(body, otherwise, |this| {
                    let item = this.next_item(&mut iter, items)?;
                    item.map_or(Ok(false), |item| this.assign(target, item).map(|()| true))
                })
            }
            StatementKind::While { test, body, otherwise } => {
                self.repeat(body, otherwise, |this| this.header(&test.span, |this| this.holds(test)))
            }
            StatementKind::With { managers, body } => {
                let device = self.context.state.device;
                let entered = managers.iter().try_for_each(|(manager, target)| self.enter(manager, target.as_ref()));
                let flow = entered.and_then(|()| self.block(body));
                self.context.state.device = device;
                flow
            }
            StatementKind::Return(_) => self.line(statement).map(Flow::Return),
            StatementKind::Break => self.line(statement).map(|_| Flow::Break),
            StatementKind::Continue => self.line(statement).map(|_| Flow::Continue),
            _ => self.line(statement).map(|_| Flow::Next),
        };
        flow.map_err(|error| error.at(statement.span.clone()))
    }

    /// Runs a statement that has no block, and gives the value that it is about.
    fn line(&mut self, statement: &Statement) -> Result<Value> {
        let done = self.traced(&statement.span, |this| this.simple(statement), |value| Some(value));
        done.map_err(|error| error.at(statement.span.clone()))
    }

    fn header<T>(&mut self, span: &Span, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.traced(span, run, |_| None)
    }

    fn traced<T>(
        &mut self,
        span: &Span,
        run: impl FnOnce(&mut Self) -> Result<T>,
        subject: fn(&T) -> Option<&Value>,
    ) -> Result<T> {
        let totals =
            |this: &Self| (this.context.transaction.bytes_copied, this.context.transaction.journal.bytes_written);
        let (mark, (copied, written)) = (Step::mark(), totals(self));
        let result = self.context.tick(1).and_then(|()| run(self));
        self.runtime.trace(|tracer| {
            let (bytes_copied, bytes_written) = (totals(self).0.saturating_sub(copied), totals(self).1 - written);
            let product = |value| Product::new(value, Work { mark, bytes_copied, bytes_written });
            tracer.record(span, result.as_ref().ok().and_then(subject).and_then(product), result.is_err());
        });
        result
    }

    fn branch(&mut self, branches: &[(Expr, Block)], otherwise: &Block) -> Result<Flow> {
        for (test, body) in branches {
            if self.header(&test.span, |this| this.holds(test))? {
                return self.block(body);
            }
        }
        self.block(otherwise)
    }

    /// Runs `body` for as long as `advance` says so, and then `otherwise`.
    fn repeat(
        &mut self,
        body: &Block,
        otherwise: &Block,
        mut advance: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<Flow> {
        let outer = self.runtime.loop_marks.get();
        let start = outer.map_or_else(Step::mark, |outer| outer.start);
        let flow = loop {
            self.runtime.loop_marks.set(Some(LoopMarks { start, turn: Step::mark() }));
            self.runtime.collect_cycles(self.context);
            match advance(self).and_then(|goes_on| goes_on.then(|| self.block(body)).transpose()) {
                Ok(Some(Flow::Next | Flow::Continue)) => {}
                ending => break ending,
            }
        };
        self.runtime.loop_marks.set(outer);
        match flow? {
            None => self.block(otherwise),
            Some(Flow::Break) => Ok(Flow::Next),
            Some(leaving) => Ok(leaving),
        }
    }

    pub(super) fn iterate(&mut self, items: &Expr) -> Result<Iter> {
        let value = self.evaluate_lazily(items)?;
        Iter::over(self.context, &value).map_err(|error| error.at(items.span.clone()))
    }

    pub(super) fn next_item(&mut self, iter: &mut Iter, items: &Expr) -> Result<Option<Value>> {
        let mark = Step::mark();
        let item = iter.next(&mut self.site()).map_err(|error| error.at(items.span.clone()))?;
        Ok(item.map(|item| self.titled(item, mark, items.span.clone())))
    }

    fn enter(&mut self, manager: &Expr, target: Option<&Expr>) -> Result<()> {
        for part in self.header(&manager.span, |this| this.evaluate(manager))?.parts().iter() {
            match part {
                Value::Device(device) => self.context.state.device = *device,
                Value::Symbol(CONTEXT_MANAGER) => {}
                other => return Err(not_a_manager(other).at(manager.span.clone())),
            }
        }
        target.map_or(Ok(()), |target| self.assign(target, Value::None))
    }
}

fn not_a_manager(value: &Value) -> Error {
    error!("`with` takes torch.no_grad() and its kin, or a torch.device, and not this {}", value.type_name())
        .with_fix("drop the line and keep the body")
}
