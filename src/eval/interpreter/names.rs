//! What a name means: a binding, a member of `self` or `config`, a constant or a builtin.

use super::Interpreter;
use crate::error::{Error, Result, error};
use crate::eval::scope::Scope;
use crate::eval::value::Owner;
use crate::eval::{Value, dispatch, modules};
use crate::syntax::ast::{Expr, ExprKind, Link, LinkKind};
use crate::syntax::{self, NAMESPACES};

/// The functions that are also values, as in `dtype=float`. Any other is only found by a call,
/// so that a forgotten `mean` or `size` is reported as unbound.
const TYPES: [&str; 8] = ["int", "float", "bool", "complex", "str", "list", "tuple", "dict"];

/// Whether reading or calling `name`, bare or else after `self.`, can succeed.
pub fn is_known(scope: &Scope, name: &str, is_bare: bool) -> bool {
    let is_member = |namespace| scope.get(&format!("{namespace}.{name}")).is_some();
    scope.get(name).is_some()
        || NAMESPACES.into_iter().chain(["self.config"]).any(is_member)
        || (is_bare && (modules::constant("", name).is_some() || dispatch::is_bare_function(name)))
        || name == "training"
}

/// The names in `a.b.c`, as far as a chain is only attributes.
pub(super) fn dotted<'e>(head: &'e str, links: &'e [Link]) -> Vec<&'e str> {
    let attribute = |link: &'e Link| if let LinkKind::Attribute(name) = &link.kind { Some(&**name) } else { None };
    [head].into_iter().chain(links.iter().map_while(attribute)).collect()
}

impl Interpreter<'_> {
    fn bound(&self, name: &str) -> Option<Value> {
        self.runtime.global(name)
    }

    /// Binds a variable, or unbinds it.
    pub(super) fn bind(&mut self, name: &str, value: Option<Value>) -> Result<()> {
        match value.as_ref().map(Value::shown_as) {
            // An older step is named only once the statement has succeeded.
            Some(Some(array)) if array.step().id >= self.context.transaction.mark => {
                array.step().name.get_or_init(|| name.to_owned());
            }
            None if self.bound(name).is_none() => return Err(self.unbound(name)),
            _ => {}
        }
        self.runtime.set_global(name, value);
        Ok(())
    }

    pub(super) fn name(&self, name: &str) -> Result<Value> {
        let found = self.bound(name).or_else(|| modules::constant("", name));
        let python_type = || TYPES.contains(&name).then(|| dispatch::function(name, Owner::Bare));
        found.or_else(python_type).ok_or_else(|| self.unbound(name))
    }

    /// A name in front of a call's brackets: a builtin is found even when a tensor hides it.
    fn callee(&self, name: &str) -> Result<Value> {
        match self.bound(name) {
            Some(callable) if callable.is_callable() => Ok(callable),
            _ if dispatch::is_bare_function(name) => Ok(dispatch::function(name, Owner::Bare)),
            _ => self.name(name),
        }
    }

    /// The value that a chain starts from, and how many of its links went into naming it.
    pub(super) fn head(&mut self, head: &Expr, links: &[Link]) -> Result<(Value, usize)> {
        match (&head.kind, links.first().map(|link| &link.kind)) {
            (ExprKind::Name(name), Some(LinkKind::Call(_))) => {
                Ok((self.callee(name).map_err(|error| error.at(head.span.clone()))?, 0))
            }
            (ExprKind::Name(name), Some(LinkKind::Attribute(_))) if let Some(namespace) = self.namespace(name) => {
                self.member(head, &dotted(namespace, links), links)
            }
            _ => Ok((self.evaluate(head)?, 0)),
        }
    }

    /// `self` or `config`, if the name is that and is not bound.
    pub(super) fn namespace(&self, name: &str) -> Option<&'static str> {
        NAMESPACES.into_iter().find(|namespace| *namespace == name && self.bound(name).is_none())
    }

    /// `self.config.n_head` is that if it was assigned, or else `config.n_head`, or else `n_head`.
    fn member(&self, head: &Expr, path: &[&str], links: &[Link]) -> Result<(Value, usize)> {
        let namespaces = path.iter().take_while(|part| NAMESPACES.contains(part)).count();
        let plain = syntax::member(head, links).unwrap_or(path[1]);
        let last = path.iter().rposition(|part| *part == plain).unwrap_or(1);
        let spelled_out = (1..path.len().min(last + 2)).find_map(|end| {
            let value = (0..=namespaces.min(end)).find_map(|start| self.bound(&path[start..=end].join(".")));
            Some((value?, end))
        });
        // Layers are in eval mode, and a pasted body often asks.
        let implied = || self.bound(plain).or((plain == "training").then_some(false.into()));
        let found = spelled_out.or_else(|| Some((implied()?, last)));
        found.ok_or_else(|| self.unbound(plain).at(head.span.start..links[last - 1].span.end))
    }

    pub(super) fn unbound(&self, name: &str) -> Error {
        let refusal = error!("{name} is not defined");
        if dispatch::is_bare_function(name) {
            return refusal.with_fix(format!("bind it with {name} = …, or call the function {name}(…)"));
        }
        let bound = self.runtime.global_names();
        let words = ["True", "False", "None"].into_iter().chain(dispatch::names_in(""));
        match refusal.clone().suggesting(name, bound.iter().map(String::as_str)) {
            near_a_binding if near_a_binding.fix().is_some() => near_a_binding,
            _ if name.len() > 3 => refusal.suggesting(name, words),
            _ => refusal,
        }
    }
}
