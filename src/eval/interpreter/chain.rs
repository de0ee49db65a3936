//! Attributes, calls and subscripts, one link after another.

use itertools::Itertools;

use super::{Closure, Evaluate, Interpreter};
use crate::error::{Result, error};
use crate::eval::builtins::{Builtin, Effect};
use crate::eval::call::Arguments;
use crate::eval::value::Owner;
use crate::eval::value::Slice;
use crate::eval::{Key, Value, attributes, convert, dispatch, sequence};
use crate::syntax::ast::{Argument, Expr, ExprKind, Link, LinkKind};
use crate::tensor::Step;

/// What a chain's value is wanted for.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Whole,
    Items,
}

impl Interpreter<'_> {
    pub(super) fn chain(&mut self, head: &Expr, links: &[Link]) -> Result<Value> {
        self.chain_for(Use::Whole, head, links)
    }

    /// The value of an expression that is only going to be gone through, so that `range` and `zip` need make no list.
    pub(super) fn evaluate_lazily(&mut self, expr: &Expr) -> Result<Value> {
        match &expr.kind {
            ExprKind::Chain { head, links } => crate::with_room_to_recurse(|| self.chain_for(Use::Items, head, links)),
            _ => self.evaluate_or_builtin(expr),
        }
    }

    fn chain_for(&mut self, wanted: Use, head: &Expr, links: &[Link]) -> Result<Value> {
        let (mut value, used) = self.head(head, links)?;
        // Where the text of the step in progress starts: a callee's name belongs to its call.
        let mut start = head.span.start;
        for (nth, link) in links.iter().enumerate().skip(used) {
            let continues = matches!(value, Value::Function(_) | Value::Module(_) | Value::Object(_) | Value::DType(_));
            if !continues {
                start = link.span.start;
            }
            let (span, next) = (start..link.span.end, links.get(nth + 1));
            let wanted = if next.is_some() { Use::Whole } else { wanted };
            let (result, mark) = self.link(&value, link, next, wanted).map_err(|error| {
                match (&link.kind, links[..nth].last().map(|before| &before.kind)) {
                    (LinkKind::Attribute(_), _) => error.at(link.span.clone()),
                    (LinkKind::Call(_), Some(LinkKind::Attribute(name))) if !value.is_callable() => {
                        error.with_fix(format!("{name} is no method here: leave out the brackets"))
                    }
                    _ => error,
                }
                .at(span.clone())
            })?;
            value = self.titled(result, mark, span);
        }
        Ok(value)
    }

    /// Applies `link` to a value. The mark is taken after the link's arguments are evaluated.
    fn link(&mut self, value: &Value, link: &Link, next: Option<&Link>, wanted: Use) -> Result<(Value, u64)> {
        self.context.tick(1)?;
        match &link.kind {
            LinkKind::Attribute(name) => {
                let (mark, is_called) = (Step::mark(), matches!(next, Some(Link { kind: LinkKind::Call(_), .. })));
                Ok((attributes::read(&mut self.site(), value, name, is_called)?, mark))
            }
            LinkKind::Subscript(index) => {
                let (index, mark) = (self.evaluate(index)?, Step::mark());
                match dispatch::row_of(value).is_some_and(Builtin::is_subscripted) {
                    true => Ok((dispatch::call(&mut self.site(), value, [index].into())?, mark)),
                    false => Ok((sequence::read(self.context, value, &index)?, mark)),
                }
            }
            LinkKind::Call(arguments) => {
                let evaluate = match dispatch::row_of(value).map(|row| row.effect) {
                    Some(Effect::Iterates | Effect::Lists) => Self::evaluate_lazily,
                    Some(Effect::Handles) => Self::evaluate_or_builtin,
                    _ if value.as_object::<Closure>().is_some() => Self::evaluate_or_builtin,
                    _ => Self::evaluate,
                };
                let (arguments, mark) = (self.arguments(arguments, evaluate)?, Step::mark());
                let call = if wanted == Use::Items { dispatch::call_lazily } else { dispatch::call };
                let given = if self.context.state.has_screen { arguments.positional.clone() } else { Vec::new() };
                let result = call(&mut self.site(), value, arguments);
                Ok((result.map_err(|error| error.refusing(receiver(value).into_iter().chain(&given)))?, mark))
            }
        }
    }

    pub(super) fn arguments(&mut self, written: &[Argument], evaluate: Evaluate<Self>) -> Result<Arguments> {
        // Room for a method's receiver too.
        let mut arguments = Arguments { positional: Vec::with_capacity(written.len() + 1), keywords: Vec::new() };
        for argument in written {
            match argument {
                Argument::Positional(item) => self.spread_into(&mut arguments.positional, item, evaluate)?,
                Argument::Keyword(name, value) => arguments.keywords.push((name.clone(), evaluate(self, value)?)),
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
        let has_spread = written.iter().any(|argument| matches!(argument, Argument::Spread(_)));
        match arguments.keywords.iter().filter(|_| has_spread).map(|(name, _)| name).duplicates().next() {
            Some(name) => Err(error!("the argument {name} is given twice")),
            None => Ok(arguments),
        }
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
