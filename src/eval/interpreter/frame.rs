//! The variables of one call of a function, or of one comprehension.

use std::sync::Arc;

use crate::eval::Value;
use crate::eval::cycles::{Holder, Node};
use crate::eval::heap::{Contents, Shared};
use crate::syntax::ast::Variables;

/// It is an object, since a closure may outlive the call and go on assigning to it.
pub type Frame = Shared<Locals>;

#[derive(Clone, Default)]
pub struct Locals {
    variables: Arc<Variables>,
    /// One for each local.
    values: Vec<Option<Value>>,
    /// The frame that the function was defined in.
    outer: Option<Frame>,
}

impl Frame {
    /// The first locals have `values`, and the others none yet.
    pub fn of(variables: &Arc<Variables>, mut values: Vec<Option<Value>>, outer: Option<&Self>) -> Self {
        values.resize(variables.locals.len(), None);
        Self::new(Locals { variables: Arc::clone(variables), values, outer: outer.cloned() })
    }

    /// Shows `found` the frame that has the variable, its slot and its value. `None` if it is global.
    pub fn find<T>(&self, name: &str, found: impl FnOnce(&Self, usize, &Option<Value>) -> T) -> Option<T> {
        self.with(|locals| match locals.variables.locals.iter().position(|local| local == name) {
            Some(slot) => Some(found(self, slot, &locals.values[slot])),
            None if locals.variables.globals.iter().any(|global| global == name) => None,
            None => locals.outer.as_ref()?.find(name, found),
        })
    }

    /// The names of its variables, and of those around it.
    pub fn names(&self) -> Vec<String> {
        let locals = self.get();
        locals.variables.locals.iter().cloned().chain(locals.outer.iter().flat_map(Self::names)).collect()
    }
}

impl Holder for Locals {
    fn visit_values(&self, visit: &mut dyn FnMut(&Value)) {
        self.values.iter().flatten().for_each(visit);
    }

    fn visit(&self, visit: &mut dyn FnMut(Node)) {
        self.values.iter().flatten().filter_map(Value::node).chain(self.outer.iter().map(Frame::node)).for_each(visit);
    }
}

impl Contents for Locals {
    type Edit = (usize, Option<Value>);

    fn apply(&mut self, (slot, value): Self::Edit) -> Self::Edit {
        (slot, std::mem::replace(&mut self.values[slot], value))
    }

    fn visit_edit((_, value): &Self::Edit, visit: &mut dyn FnMut(&Value)) {
        value.iter().for_each(visit);
    }
}

impl Drop for Locals {
    fn drop(&mut self) {
        crate::with_room_to_recurse(|| self.values.clear());
    }
}
