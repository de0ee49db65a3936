//! What a name means: a variable, a member of `self` or `config`, a constant or a builtin.

use super::{Closure, Interpreter, Partial};
use crate::error::{Error, Result, bail, error};
use crate::eval::scope::Scope;
use crate::eval::{Value, builtins, lookup, modules, show};
use crate::syntax::ast::{Expr, ExprKind, Link, LinkKind};
use crate::syntax::{self, NAMESPACES};

/// Whether reading or calling `name`, bare or else after `self.`, can succeed.
pub fn is_known(scope: &Scope, name: &str, is_bare: bool) -> bool {
    let is_member = |namespace| scope.get(&format!("{namespace}.{name}")).is_some();
    scope.get(name).is_some()
        || NAMESPACES.into_iter().chain(["self.config"]).any(is_member)
        || (is_bare && (modules::constant("", name).is_some() || lookup::bare(name).is_some()))
        || name == "training"
}

/// The names in `a.b.c`, as far as a chain is only attributes.
pub(super) fn dotted<'e>(head: &'e str, links: &'e [Link]) -> Vec<&'e str> {
    let attribute = |link: &'e Link| if let LinkKind::Attribute(name) = &link.kind { Some(&**name) } else { None };
    [head].into_iter().chain(links.iter().map_while(attribute)).collect()
}

/// The `self` or `config` that a name stands for while it has no object, given its value.
pub(super) fn namespace(name: &str, value: Option<&Value>) -> Option<&'static str> {
    let name = match value {
        None => name,
        Some(Value::Symbol(name)) => name,
        Some(_) => return None,
    };
    NAMESPACES.into_iter().find(|namespace| *namespace == name)
}

impl Interpreter<'_> {
    /// The variable's value, if a function around here has such a variable.
    fn local(&self, name: &str) -> Option<Option<Value>> {
        self.frame.as_ref()?.find(name, |_, _, value| value.clone())
    }

    pub(super) fn bound(&self, name: &str) -> Option<Value> {
        self.local(name).unwrap_or_else(|| self.runtime.global(name))
    }

    pub(super) fn check_is_local(&self, name: &str) -> Result<()> {
        if self.local(name).is_none() {
            bail!("no function around this one has a variable {name}");
        }
        Ok(())
    }

    /// Binds a variable, or unbinds it.
    pub(super) fn bind(&mut self, name: &str, value: Option<Value>) -> Result<()> {
        let found = self.frame.as_ref().and_then(|frame| frame.find(name, |frame, slot, _| (frame.clone(), slot)));
        let Some((frame, slot)) = found else { return self.bind_global(name, value) };
        self.prepare_to_bind(name, value.as_ref())?;
        frame.edit(self.runtime.heap, (slot, value));
        Ok(())
    }

    pub(super) fn bind_global(&mut self, name: &str, value: Option<Value>) -> Result<()> {
        self.prepare_to_bind(name, value.as_ref())?;
        self.runtime.set_global(name, value);
        Ok(())
    }

    fn prepare_to_bind(&self, name: &str, value: Option<&Value>) -> Result<()> {
        match value.map(Value::shown_as) {
            // An older step is named only once the statement has succeeded.
            Some(Some(array)) if array.step().id >= self.context.transaction.mark => {
                array.step().name.get_or_init(|| name.to_owned());
            }
            None if self.bound(name).is_none() => return Err(self.unbound(name)),
            _ => {}
        }
        Ok(())
    }

    /// A variable's value, or else a constant or one of Python's own functions.
    pub(super) fn name(&self, name: &str) -> Result<Value> {
        self.variable_or(name, || modules::constant("", name).or_else(|| lookup::pythons(name)))
    }

    /// As `name`, or else any builtin, or `self` before it has an object.
    pub(super) fn name_or_builtin(&self, name: &str) -> Result<Value> {
        let symbol = || namespace(name, None).map(Value::Symbol);
        self.variable_or(name, || modules::constant("", name).or_else(|| lookup::bare_function(name)).or_else(symbol))
    }

    fn variable_or(&self, name: &str, otherwise: impl FnOnce() -> Option<Value>) -> Result<Value> {
        let found = self.local(name).unwrap_or_else(|| self.runtime.global(name).or_else(otherwise));
        found.ok_or_else(|| self.unbound(name))
    }

    /// A name in front of a call's brackets: a builtin is found even when a tensor hides it.
    fn callee(&self, name: &str) -> Result<Value> {
        let is_local = self.local(name).is_some();
        let callable = self.bound(name).filter(|value| value.is_callable() || (is_local && value.as_array().is_none()));
        callable.or_else(|| lookup::bare_function(name)).map_or_else(|| self.name(name), Ok)
    }

    /// The value that a chain starts from, and how many of its links went into naming it.
    pub(super) fn head(&mut self, head: &Expr, links: &[Link]) -> Result<(Value, usize)> {
        let value = match (&head.kind, links.first().map(|link| &link.kind)) {
            (ExprKind::Name(name), Some(LinkKind::Call(_))) => self.callee(name),
            (ExprKind::Name(name), Some(LinkKind::Attribute(_))) => {
                let value = self.bound(name);
                if let Some(namespace) = namespace(name, value.as_ref()) {
                    return self.member(head, &dotted(namespace, links), links);
                }
                value.map_or_else(|| self.name(name), Ok)
            }
            _ => self.evaluate(head),
        };
        Ok((value.map_err(|error| error.at(head.span.clone()))?, 0))
    }

    /// `self.config.n_head` is that if it was assigned, or else `config.n_head`, or else `n_head`.
    fn member(&self, head: &Expr, path: &[&str], links: &[Link]) -> Result<(Value, usize)> {
        let namespaces = path.iter().take_while(|part| NAMESPACES.contains(part)).count();
        let plain = syntax::member(head, links).unwrap_or(path[1]);
        let last = path.iter().rposition(|part| *part == plain).unwrap_or(1);
        let spelled_out = (1..path.len().min(last + 2)).find_map(|end| {
            let value = (0..=namespaces.min(end)).find_map(|start| self.runtime.global(&path[start..=end].join(".")));
            Some((value?, end))
        });
        // Layers are in eval mode, and a pasted body often asks.
        let training = || (plain == "training").then_some(false.into());
        let implied = || self.runtime.global(plain).or_else(training).or(namespace(plain, None).map(Value::Symbol));
        let found = spelled_out.or_else(|| Some((implied()?, last)));
        let (value, used) = found.ok_or_else(|| self.unbound(plain).at(head.span.start..links[last - 1].span.end))?;
        // A method that was pasted beside this one gets the same `self`.
        match used == 1 && value.as_object().is_some_and(Closure::is_method) {
            true => Ok((Partial::value([value, Value::Symbol("self")], Value::None), used)),
            false => Ok((value, used)),
        }
    }

    pub(super) fn unbound(&self, name: &str) -> Error {
        if self.local(name).is_some() {
            return error!("{name} is read before it is assigned").with_fix(format!(
                "a function that assigns {name} has its own; `global {name}` reaches the outer one"
            ));
        }
        let refusal = error!("{name} is not defined");
        if let Some(entry) = self.entry_of_a_file(name) {
            return refusal.with_fix(format!("did you mean {entry}?"));
        } else if lookup::bare(name).is_some() {
            return refusal.with_fix(format!("bind it with {name} = …, or call the function {name}(…)"));
        }
        let mut bound = self.runtime.global_names();
        bound.extend(self.frame.iter().flat_map(|frame| frame.names()));
        let words = ["True", "False", "None"].into_iter().chain(lookup::names_in(""));
        match refusal.clone().suggesting(name, bound.iter().map(String::as_str)) {
            near_a_binding if near_a_binding.fix().is_some() => near_a_binding,
            _ if name.len() > 3 => refusal.suggesting(name, words),
            _ => refusal,
        }
    }

    /// The code for an entry with this key in a file that is open.
    fn entry_of_a_file(&self, key: &str) -> Option<String> {
        let holds =
            |value: &Value| value.as_dict().is_some_and(|dict| dict.origin.is_some() && dict.field(key).is_some());
        let (file, _) = self.runtime.scope.iter().find(|(_, value)| holds(value))?;
        // After a dot, a key that is also a method of dicts would be called by mistake.
        Some(
            builtins::find("dict", key)
                .map_or_else(|| format!("{file}.{key}"), |_| format!("{file}[{}]", show::quoted(key))),
        )
    }
}
