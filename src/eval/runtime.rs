//! What all the code of one statement shares, in whichever function it runs.

use std::cell::{Cell, RefCell};

use super::{Changes, Heap, Scope, Value};

/// It reads the scope and never changes it: new bindings gather here, for the workspace to apply or
/// to drop, which is all that a failed statement or a preview needs.
pub struct Runtime<'a> {
    pub scope: &'a Scope,
    pub heap: &'a Heap,
    changes: RefCell<Changes>,
    print: &'a dyn Fn(&str),
    /// Whether some tensor was given another's storage.
    pub has_moved_tensors: Cell<bool>,
}

impl<'a> Runtime<'a> {
    /// Starts a statement, whose lines for standard output go to `print`.
    pub fn new(scope: &'a Scope, heap: &'a Heap, print: &'a dyn Fn(&str)) -> Self {
        heap.begin();
        Self { scope, heap, changes: RefCell::default(), print, has_moved_tensors: Cell::new(false) }
    }

    pub fn print(&self, line: &str) {
        (self.print)(line);
    }

    pub fn global(&self, name: &str) -> Option<Value> {
        self.changes.borrow().get(name).map_or_else(|| self.scope.get(name).cloned(), Option::clone)
    }

    /// Binds a global variable, or unbinds it.
    pub fn set_global(&self, name: &str, value: Option<Value>) {
        let mut changes = self.changes.borrow_mut();
        match changes.get_mut(name) {
            Some(slot) => *slot = value,
            None => drop(changes.insert(name.to_owned(), value)),
        }
    }

    /// Every global name, some perhaps unbound by now.
    pub fn global_names(&self) -> Vec<String> {
        self.scope.names().map(str::to_owned).chain(self.changes.borrow().keys().cloned()).collect()
    }

    pub fn take_changes(&self) -> Changes {
        self.changes.take()
    }
}
