//! Literals, displays and operators.

use itertools::Itertools;

use super::{Evaluate, Interpreter};
use crate::error::{Result, bail};
use crate::eval::convert::FromValue;
use crate::eval::{Key, Rules, Value, arithmetic, dispatch, iterate, sequence, show};
use crate::syntax::ast::{BinaryOp, CompareOp, DictItem, Expr, ExprKind, FormatPart, UnaryOp};
use crate::tensor::Step;

impl Interpreter<'_> {
    pub fn evaluate(&mut self, expr: &Expr) -> Result<Value> {
        crate::with_room_to_recurse(|| self.value_of(expr)).map_err(|error| error.at(expr.span.clone()))
    }

    /// As `evaluate`, where a value is only passed on, and so may be any builtin: `help(cat)`, `f = relu`.
    /// Elsewhere a library's function needs its module, so that a forgotten `mean` or `size` is reported as unbound.
    pub(super) fn evaluate_or_builtin(&mut self, expr: &Expr) -> Result<Value> {
        match &expr.kind {
            ExprKind::Name(name) => self.name_or_builtin(name),
            ExprKind::Tuple(items) => self.spread(items, Self::evaluate_or_builtin).map(Value::tuple),
            ExprKind::List(items) => self.spread(items, Self::evaluate_or_builtin).map(Value::list),
            _ => self.evaluate(expr),
        }
        .map_err(|error| error.at(expr.span.clone()))
    }

    fn value_of(&mut self, expr: &Expr) -> Result<Value> {
        match &expr.kind {
            ExprKind::None => Ok(Value::None),
            ExprKind::Ellipsis => Ok(Value::Ellipsis),
            ExprKind::Bool(value) => Ok(Value::Bool(*value)),
            ExprKind::Int(value) => Ok(Value::Int(*value)),
            ExprKind::Float(value) => Ok(Value::Float(*value)),
            ExprKind::Imaginary(value) => Ok(Value::Complex(num_complex::Complex64::new(0.0, *value))),
            ExprKind::Str(text) => Ok(text.as_str().into()),
            ExprKind::Format(parts) => self.formatted(parts).map(Value::from),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Tuple(items) => self.spread(items, Self::evaluate).map(Value::tuple),
            ExprKind::List(items) => self.spread(items, Self::evaluate).map(Value::list),
            ExprKind::Set(items) => {
                self.spread(items, Self::evaluate)?.iter().map(Key::new).process_results(|keys| Value::set(keys))
            }
            ExprKind::Comprehension(code) => self.comprehension(code),
            ExprKind::Lambda(function) => self.closure(function),
            ExprKind::Named(name, value) => {
                let value = self.evaluate(value)?;
                self.bind(name, Some(value.clone())).map(|()| value)
            }
            ExprKind::Dict(items) => self.dict(items),
            ExprKind::Starred(_) => bail!("a starred value belongs in a call, a tuple or a list"),
            ExprKind::Slice { start, stop, step } => self.slice([start, stop, step].map(Option::as_deref)),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, expr),
            ExprKind::Binary { first, rest } => self.binary(first, rest, expr),
            ExprKind::Compare { first, rest } => self.compare(first, rest, expr),
            ExprKind::And(operands) => self.first_that_is(false, operands),
            ExprKind::Or(operands) => self.first_that_is(true, operands),
            ExprKind::Conditional { test, then, otherwise } => {
                let chosen = if self.holds(test)? { then } else { otherwise };
                self.evaluate(chosen)
            }
            ExprKind::Chain { head, links } => self.chain(head, links),
        }
    }

    pub(super) fn holds(&mut self, test: &Expr) -> Result<bool> {
        let value = self.evaluate(test)?;
        self.truth(&value, test)
    }

    pub(super) fn truth(&mut self, value: &Value, of: &Expr) -> Result<bool> {
        bool::from_value(value, self.context, Rules::Torch).map_err(|error| error.at(of.span.clone()))
    }

    fn first_that_is(&mut self, wanted: bool, operands: &[Expr]) -> Result<Value> {
        let Some((last, others)) = operands.split_last() else { return Ok(Value::None) };
        for operand in others {
            let value = self.evaluate(operand)?;
            if self.truth(&value, operand)? == wanted {
                return Ok(value);
            }
        }
        self.evaluate(last)
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expr, whole: &Expr) -> Result<Value> {
        let (operand, mark) = (self.evaluate(operand)?, Step::mark());
        let result = arithmetic::unary(self.context, op, &operand)?;
        let symbol = match op {
            UnaryOp::Plus => "+",
            UnaryOp::Minus => "-",
            UnaryOp::Invert | UnaryOp::Not => "~",
        };
        Ok(self.operator_step(result, &[&operand], mark, symbol, whole.span.clone()))
    }

    fn binary(&mut self, first: &Expr, rest: &[(BinaryOp, Expr)], whole: &Expr) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        for (nth, (op, operand)) in rest.iter().enumerate() {
            self.context.tick(1)?;
            let (right, mark) = (self.evaluate(operand)?, Step::mark());
            let span = whole.span.start..if nth + 1 == rest.len() { whole.span.end } else { operand.span.end };
            self.note_mixing(&left, &right);
            let result =
                arithmetic::binary(self.context, *op, &left, &right).map_err(|it| it.refusing([&left, &right]));
            left = self.operator_step(result.map_err(|error| error.at(span.clone()))?, &[], mark, op.symbol(), span);
        }
        Ok(left)
    }

    fn compare(&mut self, first: &Expr, rest: &[(CompareOp, Expr)], whole: &Expr) -> Result<Value> {
        let (mut left, mut verdict) = (self.evaluate(first)?, Value::Bool(true));
        for (op, operand) in rest {
            if !self.truth(&verdict, whole)? {
                break;
            }
            let (right, mark) = (self.evaluate(operand)?, Step::mark());
            self.note_mixing(&left, &right);
            let result =
                arithmetic::compare(self.context, *op, &left, &right).map_err(|it| it.refusing([&left, &right]))?;
            (left, verdict) = (right, self.operator_step(result, &[], mark, op.symbol(), whole.span.clone()));
        }
        Ok(verdict)
    }

    pub(super) fn note_mixing(&mut self, left: &Value, right: &Value) {
        if let Some(array) = left.as_array().filter(|array| !array.is_numpy_scalar()) {
            dispatch::note_mixing(self.context, array.rules, [right]);
        }
    }

    fn spread(&mut self, items: &[Expr], evaluate: Evaluate<Self>) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(items.len());
        items.iter().try_for_each(|item| self.spread_into(&mut values, item, evaluate))?;
        Ok(values)
    }

    /// Appends an item's value, or all that a starred item holds.
    pub(super) fn spread_into(&mut self, values: &mut Vec<Value>, item: &Expr, evaluate: Evaluate<Self>) -> Result<()> {
        let ExprKind::Starred(inner) = &item.kind else {
            values.push(evaluate(self, item)?);
            return Ok(());
        };
        let container = self.evaluate(inner)?;
        let more = iterate::collect(&mut self.site(), &container).map_err(|error| error.at(item.span.clone()))?;
        sequence::afford(self.context, values.len() + more.len())?;
        values.extend(more);
        Ok(())
    }

    fn dict(&mut self, items: &[DictItem]) -> Result<Value> {
        let mut pairs = Vec::new();
        for item in items {
            match item {
                DictItem::Spread(other) => pairs.extend(self.pairs(other)?),
                DictItem::Pair(written, value) => {
                    let key = self.evaluate(written)?;
                    let key = Key::new(&key);
                    pairs
                        .push((key.map_err(|error| error.at(written.span.clone()))?, self.evaluate_or_builtin(value)?));
                }
            }
        }
        Ok(Value::dict(pairs))
    }

    fn formatted(&mut self, parts: &[FormatPart]) -> Result<String> {
        let mut text = String::new();
        for part in parts {
            match part {
                FormatPart::Text(literal) => text.push_str(literal),
                FormatPart::Field { value, repr, spec } => {
                    let mut field = self.evaluate(value)?;
                    if *repr {
                        field = show::repr(self.context, &field)?.into();
                    }
                    let spec = self.formatted(spec)?;
                    text.push_str(&show::format(self.context, &field, &spec)?);
                }
            }
            show::check_length(&text)?;
        }
        Ok(text)
    }
}
