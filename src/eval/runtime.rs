//! What all the code of one statement shares, in whichever function it runs.

use std::cell::{Cell, OnceCell, RefCell};

use super::trace::Tracer;
use super::{Changes, Heap, Scope, Value};
use crate::tensor::{Context, LoopMarks};

/// It reads the scope and never changes it: new bindings gather here, for the workspace to apply or
/// to drop, which is all that a failed statement or a preview needs.
pub struct Runtime<'a> {
    pub scope: &'a Scope,
    pub heap: &'a Heap,
    changes: RefCell<Changes>,
    print: &'a dyn Fn(&str),
    /// Whether some tensor was given another's storage.
    pub has_moved_tensors: Cell<bool>,
    /// How many calls are in progress.
    pub calls: Cell<usize>,
    /// Set while any loop is.
    pub loop_marks: Cell<Option<LoopMarks>>,
    tracer: OnceCell<RefCell<Tracer>>,
    /// The bytes copied that the search for cycles has been told of.
    bytes_counted: Cell<usize>,
}

impl<'a> Runtime<'a> {
    /// Starts a statement, whose text for standard output goes to `print`.
    pub fn new(scope: &'a Scope, heap: &'a Heap, print: &'a dyn Fn(&str)) -> Self {
        heap.begin();
        let (changes, has_moved_tensors, calls, loop_marks, bytes_counted) = Default::default();
        Self {
            scope,
            heap,
            changes,
            print,
            has_moved_tensors,
            calls,
            loop_marks,
            tracer: OnceCell::new(),
            bytes_counted,
        }
    }

    /// Has each line's result kept, for a screen to step through.
    pub fn start_tracing(&self) {
        self.tracer.get_or_init(RefCell::default);
    }

    /// Does `work` if lines are being traced.
    pub fn trace<T>(&self, work: impl FnOnce(&mut Tracer) -> T) -> Option<T> {
        self.tracer.get().map(|tracer| work(&mut tracer.borrow_mut()))
    }

    /// Frees unreachable cycles now and then: sooner when large tensors are being made, which they may hold.
    pub fn collect_cycles(&self, context: &Context) {
        let copied = context.transaction.bytes_copied;
        if !context.is_preview() {
            self.heap.collect_if_due(1 + copied.saturating_sub(self.bytes_counted.replace(copied)) / 256);
        }
    }

    pub fn print(&self, line: &str) {
        self.write(&format!("{line}\n"));
    }

    /// Prints text that need not end its line.
    pub fn write(&self, text: &str) {
        (self.print)(text);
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
