//! The targets of assignments. Each is resolved once, to a place that can be read and written.

use super::Interpreter;
use super::names::{dotted, namespace};
use crate::error::{Result, bail};
use crate::eval::{Value, attributes, sequence};
use crate::syntax::ast::{Expr, ExprKind, LinkKind};

pub enum Place<'e> {
    Variable(&'e str),
    /// A member of an unbound `self` or `config`, which is a variable with dots in its name.
    Member(String),
    Item {
        container: Value,
        index: Value,
    },
    Attribute {
        owner: Value,
        name: &'e str,
    },
}

impl Place<'_> {
    /// The tensor that this is a part of.
    pub fn written_tensor(self) -> Option<Value> {
        if let Self::Item { container: tensor @ Value::Array(_), .. } = self { Some(tensor) } else { None }
    }
}

impl Interpreter<'_> {
    pub(super) fn resolve<'e>(&mut self, target: &'e Expr) -> Result<Place<'e>> {
        let (head, links) = match &target.kind {
            ExprKind::Name(name) => return Ok(Place::Variable(name)),
            ExprKind::Chain { head, links } => (head, links),
            _ => bail!("only a variable, an item or an attribute can be changed"),
        };
        if let ExprKind::Name(name) = &head.kind
            && let Some(namespace) = namespace(name, self.bound(name).as_ref())
            && let path = dotted(namespace, links)
            && path.len() > links.len()
            // In `self.a.b`, b is an attribute of a value if `self.a` has one.
            && !self.head(head, links).is_ok_and(|(_, used)| used < links.len())
        {
            return Ok(Place::Member(path.join(".")));
        }
        match links.split_last().map(|(last, before)| (&last.kind, before)) {
            Some((LinkKind::Attribute(name), before)) => {
                Ok(Place::Attribute { owner: self.chain(head, before)?, name })
            }
            Some((LinkKind::Subscript(index), before)) => {
                Ok(Place::Item { container: self.chain(head, before)?, index: self.evaluate(index)? })
            }
            _ => bail!("the result of a call cannot be changed"),
        }
    }

    /// The value at the place that `target` resolved to.
    pub(super) fn read(&mut self, place: &Place, target: &Expr) -> Result<Value> {
        match place {
            Place::Variable(_) | Place::Member(_) => self.evaluate(target),
            Place::Item { container, index } => sequence::read(self.context, container, index),
            Place::Attribute { owner, name } => attributes::read(&mut self.site(), owner, name, false),
        }
    }

    /// Puts a value in a place, or empties it.
    pub(super) fn write(&mut self, place: &Place, value: Option<Value>) -> Result<()> {
        match place {
            Place::Variable(name) => self.bind(name, value),
            Place::Member(name) => self.bind_global(name, value),
            Place::Item { container, index } => sequence::write(&mut self.site(), container, index, value),
            Place::Attribute { owner, name } => attributes::write(&mut self.site(), owner, name, value),
        }
    }
}
