//! Attributes, calls and subscripts, one link after another.

use super::Interpreter;
use crate::error::{Result, error};
use crate::eval::call::Arguments;
use crate::eval::value::Owner;
use crate::eval::value::Slice;
use crate::eval::{Key, Value, convert, dispatch, sequence};
use crate::syntax::ast::{Argument, Expr, Link, LinkKind};
use crate::tensor::Step;

impl Interpreter<'_> {
    pub(super) fn chain(&mut self, head: &Expr, links: &[Link]) -> Result<Value> {
        let (mut value, used) = self.head(head, links)?;
        // Where the text of the step in progress starts: a callee's name belongs to its call.
        let mut start = head.span.start;
        for (nth, link) in links.iter().enumerate().skip(used) {
            let continues = matches!(value, Value::Function(_) | Value::Module(_) | Value::Object(_) | Value::DType(_));
            if !continues {
                start = link.span.start;
            }
            let span = start..link.span.end;
            let (result, mark) = self.link(&links[..nth], &value, link, links.get(nth + 1)).map_err(|error| {
                error.at(if matches!(link.kind, LinkKind::Attribute(_)) { link.span.clone() } else { span.clone() })
            })?;
            value = self.titled(result, mark, span);
        }
        Ok(value)
    }

    /// Applies `link` to the value of `head` and `before`. The mark is taken after its arguments.
    fn link(&mut self, before: &[Link], value: &Value, link: &Link, next: Option<&Link>) -> Result<(Value, u64)> {
        self.context.tick(1)?;
        match &link.kind {
            LinkKind::Attribute(name) => {
                let (mark, is_called) = (Step::mark(), matches!(next, Some(Link { kind: LinkKind::Call(_), .. })));
                Ok((dispatch::attribute(&mut self.site(), value, name, is_called)?, mark))
            }
            LinkKind::Subscript(index) if dispatch::is_subscripted(value) => {
                let arguments = Arguments { positional: vec![self.evaluate(index)?], keywords: Vec::new() };
                let mark = Step::mark();
                Ok((dispatch::call(&mut self.site(), value, arguments)?, mark))
            }
            LinkKind::Subscript(index) => {
                let (index, mark) = (self.evaluate(index)?, Step::mark());
                Ok((self.item(value, &index)?, mark))
            }
            LinkKind::Call(arguments) => {
                let (arguments, mark) = (self.arguments(arguments)?, Step::mark());
                let given = if self.context.state.has_screen { arguments.positional.clone() } else { Vec::new() };
                let result = dispatch::call(&mut self.site(), value, arguments).map_err(|error| match before.last() {
                    Some(Link { kind: LinkKind::Attribute(name), .. }) if !value.is_callable() => {
                        error.with_fix(format!("{name} is no method here: leave out the brackets"))
                    }
                    _ => error.refusing(receiver(value).into_iter().chain(&given)),
                });
                Ok((result?, mark))
            }
        }
    }

    /// `container[index]`.
    pub(super) fn item(&mut self, container: &Value, index: &Value) -> Result<Value> {
        sequence::read(self.context, container, index)
    }

    fn arguments(&mut self, written: &[Argument]) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for argument in written {
            match argument {
                Argument::Positional(item) => self.spread_into(&mut arguments.positional, item)?,
                Argument::Keyword(name, value) => arguments.keywords.push((name.clone(), self.evaluate(value)?)),
                Argument::Spread(keywords) => {
                    for (key, value) in self.pairs(keywords)? {
                        let Key::Str(name) = key else {
                            return Err(error!("keywords must be strings").at(keywords.span.clone()));
                        };
                        arguments.keywords.push((name, value));
                    }
                }
            }
        }
        Ok(arguments)
    }

    /// The items that `**dict` stands for.
    pub(super) fn pairs(&mut self, dict: &Expr) -> Result<Vec<(Key, Value)>> {
        match self.evaluate(dict)? {
            Value::Dict(items) => Ok(items.get().iter().map(|(key, value)| (key.clone(), value.clone())).collect()),
            other => Err(error!("** needs a dict, not {}", other.type_name()).at(dict.span.clone())),
        }
    }

    pub(super) fn slice(&mut self, bounds: [Option<&Expr>; 3]) -> Result<Value> {
        let mut numbers = [None; 3];
        for (number, bound) in numbers.iter_mut().zip(bounds) {
            let Some(bound) = bound else { continue };
            let value = self.evaluate(bound)?;
            *number = convert::slice_bound(self.context, &value).map_err(|error| error.at(bound.span.clone()))?;
        }
        let [start, stop, step] = numbers;
        Ok(Value::Slice(Slice { start, stop, step }))
    }
}

/// The `x` of `x.method`.
fn receiver(callee: &Value) -> Option<&Value> {
    let Value::Function(function) = callee else { return None };
    if let Owner::Receiver(receiver) = &function.owner { Some(receiver) } else { None }
}
