//! Assignment, deletion and assertion.

use super::Interpreter;
use super::names::dotted;
use crate::error::{Error, Result, bail, error};
use crate::eval::{Value, arithmetic, dispatch, indexing, sequence, show};
use crate::syntax::ast::{BinaryOp, CompareOp, Expr, ExprKind, Link, LinkKind, Statement, StatementKind};
use crate::tensor::Step;
use crate::text;

impl Interpreter<'_> {
    /// Runs a statement. Only an expression has a value. Commands are the workspace's to run.
    pub fn execute(&mut self, statement: &Statement) -> Result<Option<Value>> {
        let done = match &statement.kind {
            StatementKind::Expr(expr) => return self.evaluate(expr).map(Some),
            StatementKind::Assign { targets, value } => {
                let value = self.evaluate(value)?;
                targets.iter().try_for_each(|target| self.assign(target, value.clone()))
            }
            StatementKind::Update { target, op, value } => self.update(target, *op, value, statement),
            StatementKind::Assert { test, message } => self.assert(test, message.as_ref()),
            StatementKind::Delete(targets) => targets.iter().try_for_each(|target| self.delete(target)),
            StatementKind::Command { .. } => Err(Error::known_after_enter()),
        };
        done.map(|()| None).map_err(|error| error.at(statement.span.clone()))
    }

    fn assign(&mut self, target: &Expr, value: Value) -> Result<()> {
        match &target.kind {
            ExprKind::Tuple(targets) | ExprKind::List(targets) => self.unpack(targets, &value),
            _ => self.store_at(target, Some(value)),
        }
        .map_err(|error| error.at(target.span.clone()))
    }

    fn delete(&mut self, target: &Expr) -> Result<()> {
        match &target.kind {
            ExprKind::Tuple(targets) | ExprKind::List(targets) => targets.iter().try_for_each(|each| self.delete(each)),
            _ => self.store_at(target, None).map_err(|error| error.at(target.span.clone())),
        }
    }

    fn unpack(&mut self, targets: &[Expr], value: &Value) -> Result<()> {
        let items = sequence::items(self.context, value)?;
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

    fn store_at(&mut self, target: &Expr, value: Option<Value>) -> Result<()> {
        match &target.kind {
            ExprKind::Chain { head, links } => self.store(head, links, value),
            _ => self.store(target, &[], value),
        }
    }

    /// Puts a value in the place that a chain names, or empties it.
    pub(super) fn store(&mut self, head: &Expr, links: &[Link], value: Option<Value>) -> Result<()> {
        if let ExprKind::Name(name) = &head.kind {
            let path = dotted(name, links);
            let names_a_member = path.len() > links.len() && self.is_namespace(name);
            if links.is_empty() || (names_a_member && !self.reaches_into_a_value(head, links)) {
                return self.bind(path.join("."), value);
            }
        }
        let Some((last, before)) = links.split_last() else { bail!("only a variable can be changed") };
        let container = self.chain(head, before)?;
        match (&last.kind, &container, value) {
            (LinkKind::Subscript(index), Value::Array(array), Some(value)) => {
                let index = self.evaluate(index)?;
                self.note_mixing(&container, &value);
                indexing::write(self.context, array, &index, &value)
            }
            (LinkKind::Subscript(index), _, value) => {
                let index = self.evaluate(index)?;
                let changed = sequence::with_item(self.context, &container, &index, value)?;
                self.store(head, before, Some(changed))
            }
            (LinkKind::Attribute(name), Value::Array(_), _) if name == "requires_grad" => Ok(()),
            (LinkKind::Attribute(name), Value::Array(_), value @ Some(Value::Array(_))) if name == "data" => {
                self.store(head, before, value)
            }
            (LinkKind::Attribute(name), Value::Object(object), Some(value)) => {
                let changed =
                    object.with_field(name, value).ok_or_else(|| error!("the attribute {name} cannot be assigned"))?;
                self.store(head, before, Some(changed))
            }
            (LinkKind::Attribute(name), Value::Array(x), Some(shape)) if name == "shape" => {
                self.assign_shape(x, &shape)
            }
            (LinkKind::Attribute(name), Value::Array(_), _) if name == "strides" => {
                Err(error!("strides cannot be assigned").with_fix("bind a view: x = as_strided(x, …)"))
            }
            (LinkKind::Attribute(name), ..) => Err(error!("the attribute {name} cannot be assigned")
                .with_fix(format!("to overwrite a tensor's values, write ….{name}[...] = …"))),
            (LinkKind::Call(_), ..) => bail!("the result of a call cannot be changed"),
        }
    }

    /// Whether `self.a.b` is the attribute `b` of a value, rather than a name with dots.
    fn reaches_into_a_value(&mut self, head: &Expr, links: &[Link]) -> bool {
        self.head(head, links).is_ok_and(|(_, used)| used < links.len())
    }

    fn bind(&mut self, name: String, value: Option<Value>) -> Result<()> {
        match &value {
            Some(Value::Array(array)) => drop(array.step().name.get_or_init(|| name.clone())),
            None if self.bound(&name).is_none() => return Err(self.unbound(&name)),
            _ => {}
        }
        self.changes.insert(name, value);
        Ok(())
    }

    /// `target op= value`. As in Python, a subscript is read, updated in place and written back.
    fn update(&mut self, target: &Expr, op: BinaryOp, value: &Expr, whole: &Statement) -> Result<()> {
        let subscript = match &target.kind {
            ExprKind::Chain { head, links } => match links.split_last() {
                Some((Link { kind: LinkKind::Subscript(index), .. }, before)) => {
                    Some((self.chain(head, before)?, self.evaluate(index)?, (head, before)))
                }
                _ => None,
            },
            _ => None,
        };
        let old = match &subscript {
            Some((container, index, _)) => sequence::read(self.context, container, index)?,
            None => self.evaluate(target)?,
        };
        let (operand, mark) = (self.evaluate(value)?, Step::mark());
        self.note_mixing(&old, &operand);
        let new = arithmetic::update(self.context, op, &old, &operand)?.within_limits()?;
        let was_written_through = new.as_array().is_some_and(|array| array.step().id < mark);
        match subscript {
            Some((Value::Array(array), ..)) if new.as_array().is_some_and(|new| new.shares_storage(&array)) => Ok(()),
            Some((Value::Array(array), index, _)) => indexing::write(self.context, &array, &index, &new),
            _ if was_written_through => Ok(()),
            _ => {
                let new = self.titled(dispatch::as_one_step(new, mark, op.symbol()), mark, whole.span.clone());
                let Some((container, index, (head, before))) = subscript else {
                    return self.store_at(target, Some(new));
                };
                let changed = sequence::with_item(self.context, &container, &index, Some(new))?;
                self.store(head, before, Some(changed))
            }
        }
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
