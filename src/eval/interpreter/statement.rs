//! Statements without a block: assignment, deletion, assertion and `raise`.

use itertools::Itertools;

use super::Interpreter;
use super::place::Place;
use crate::error::{Error, Result, error};
use crate::eval::{Value, arithmetic, iterate, show};
use crate::syntax::ast::{BinaryOp, CompareOp, Expr, ExprKind, Link, LinkKind, Statement, StatementKind};
use crate::tensor::Step;
use crate::text;

impl Interpreter<'_> {
    /// Gives the value that the statement is about: the one that it evaluated, assigned or wrote to.
    pub(super) fn simple(&mut self, statement: &Statement) -> Result<Value> {
        let done = match &statement.kind {
            StatementKind::Expr(value) | StatementKind::Return(Some(value)) => return self.evaluate(value),
            StatementKind::Assign { targets, value } => {
                let value = self.evaluate_or_builtin(value)?;
                return targets.iter().try_fold(Value::None, |_, target| self.assign_to(target, value.clone()));
            }
            StatementKind::Update { target, op, value } => return self.update(target, *op, value, statement),
            StatementKind::Assert { test, message } => self.assert(test, message.as_ref()),
            StatementKind::Delete(targets) => targets.iter().try_for_each(|target| self.delete(target)),
            StatementKind::Def(function) => {
                let closure = self.closure(function)?;
                self.bind(function.name.as_deref().unwrap_or_default(), Some(closure))
            }
            StatementKind::Raise(exception) => Err(self.exception(exception)?),
            StatementKind::Nonlocal(names) => names.iter().try_for_each(|name| self.check_is_local(name)),
            StatementKind::Command { .. } => Err(Error::known_after_enter()),
            _ => Ok(()),
        };
        done.map(Value::from)
    }

    pub(super) fn assign(&mut self, target: &Expr, value: Value) -> Result<()> {
        self.assign_to(target, value).map(drop)
    }

    /// Gives the tensor that was written to, if the target is a part of one, and else the value.
    fn assign_to(&mut self, target: &Expr, value: Value) -> Result<Value> {
        match &target.kind {
            ExprKind::Tuple(targets) | ExprKind::List(targets) => self.unpack(targets, &value).map(|()| value),
            _ => self.resolve(target).and_then(|place| {
                self.write(&place, Some(value.clone()))?;
                Ok(place.written_tensor().unwrap_or(value))
            }),
        }
        .map_err(|error| error.at(target.span.clone()))
    }

    /// The error that `raise` makes. The class of the exception is only a word in it.
    fn exception(&mut self, exception: &Expr) -> Result<Error> {
        let ExprKind::Chain { links, .. } = &exception.kind else {
            return Ok(error!("{}", text::one_line(&self.source[exception.span.clone()], super::MAX_TITLE)));
        };
        let (end, arguments) = match links.last() {
            Some(Link { kind: LinkKind::Call(arguments), span }) => (span.start, &arguments[..]),
            _ => (exception.span.end, &[][..]),
        };
        let class = self.source[exception.span.start..end].trim();
        let arguments = self.arguments(arguments, Self::evaluate)?.positional;
        let words: Vec<_> = arguments.iter().map(|argument| show::text(self.context, argument)).try_collect()?;
        Ok(if words.is_empty() { error!("{class}") } else { error!("{class}: {}", words.join(", ")) })
    }

    fn delete(&mut self, target: &Expr) -> Result<()> {
        match &target.kind {
            ExprKind::Tuple(targets) | ExprKind::List(targets) => targets.iter().try_for_each(|each| self.delete(each)),
            _ => self
                .resolve(target)
                .and_then(|place| self.write(&place, None))
                .map_err(|error| error.at(target.span.clone())),
        }
    }

    fn unpack(&mut self, targets: &[Expr], value: &Value) -> Result<()> {
        let items = iterate::collect(&mut self.site(), value)?;
        let is_starred = |target: &Expr| matches!(target.kind, ExprKind::Starred(_));
        let plain = targets.iter().filter(|target| !is_starred(target)).count();
        let has_star = plain < targets.len();
        if items.len() < plain || (items.len() > plain && !has_star) {
            let (names, values) =
                (text::counted(plain, "name", "names"), text::counted(items.len(), "value", "values"));
            return Err(error!("{values} cannot be unpacked into {}{names}", if has_star { "at least " } else { "" })
                .with_detail(format!("the right side is {}", show::brief(value))));
        }
        let (spare, mut items) = (items.len() - plain, items.into_iter());
        targets.iter().try_for_each(|target| match &target.kind {
            ExprKind::Starred(rest) => self.assign(rest, Value::list(items.by_ref().take(spare))),
            _ => self.assign(target, items.next().unwrap_or(Value::None)),
        })
    }

    /// `target op= value`. As in Python, the place is read, updated in place and written back.
    fn update(&mut self, target: &Expr, op: BinaryOp, value: &Expr, whole: &Statement) -> Result<Value> {
        let place = self.resolve(target)?;
        let old = self.read(&place, target)?;
        let (operand, mark) = (self.evaluate(value)?, Step::mark());
        self.note_mixing(&old, &operand);
        let new =
            arithmetic::update(&mut self.site(), op, &old, &operand).map_err(|it| it.refusing([&old, &operand]))?;
        let is_stored = match (&place, new.as_array()) {
            (Place::Item { container: Value::Array(whole), .. }, Some(part)) => part.shares_storage(&whole.get()),
            // As `x.data *= 2` needs: that object is not the one to assign.
            (Place::Attribute { .. }, Some(_)) => new.object_id() == old.object_id(),
            _ => false,
        };
        let new = self.operator_step(new, &[], mark, op.symbol(), whole.span.clone());
        if !is_stored {
            self.write(&place, Some(new.clone()))?;
        }
        Ok(place.written_tensor().unwrap_or(new))
    }

    fn assert(&mut self, test: &Expr, message: Option<&Expr>) -> Result<()> {
        let (verdict, sides) = match &test.kind {
            ExprKind::Compare { first, rest } if rest.len() == 1 => self.compared(first, rest[0].0, &rest[0].1)?,
            _ => (self.evaluate(test)?, Vec::new()),
        };
        if self.truth(&verdict, test)? {
            return Ok(());
        }
        let failure = match message.map(|message| self.evaluate(message)).transpose()? {
            Some(message) => error!("assertion failed: {}", show::text(self.context, &message)?),
            None => error!("assertion failed"),
        };
        Err(sides.into_iter().fold(failure, Error::with_detail).at(test.span.clone()))
    }

    /// A comparison's result, with a line on each side that is not spelled out in the source.
    fn compared(&mut self, left: &Expr, op: CompareOp, right: &Expr) -> Result<(Value, Vec<String>)> {
        let values = [self.evaluate(left)?, self.evaluate(right)?];
        let verdict = arithmetic::compare(self.context, op, &values[0], &values[1])?;
        let sides = [left, right].into_iter().zip(&values).filter_map(|(side, value)| {
            let written = text::one_line(&self.source[side.span.clone()], super::MAX_TITLE);
            let shown = match value.as_array().map(|array| array.item(&mut self.context.unaccounted())) {
                Some(Ok(only)) => show::brief(&only.into()),
                _ => show::brief(value),
            };
            (written != shown).then(|| format!("{written} is {shown}"))
        });
        Ok((verdict, sides.collect()))
    }
}
