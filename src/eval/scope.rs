//! The global variables, with an index of who holds which storage.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::walk::Inner;
use super::{Array, Value};

/// How many values the searches of one run may look at, and how many more for each of its statements.
/// The limit keeps a long script linear.
const CREDIT: usize = 1 << 20;
const CREDIT_PER_STATEMENT: usize = 32;

/// Names with their new values; `None` unbinds.
pub type Changes = IndexMap<String, Option<Value>, RandomState>;

#[derive(Default)]
pub struct Scope {
    /// Each value, after a number that orders the names by their first binding.
    bindings: HashMap<String, (u64, Value)>,
    names_given: u64,
    /// The names of tensors by storage id, so that a write finds those it affects without visiting the others.
    tensors: HashMap<u64, BTreeSet<String>>,
    /// The names of values that hold others. An edit can change what is in them, so they are searched.
    containers: BTreeSet<String>,
    credit: AtomicUsize,
    /// What `_` means while it is not bound.
    pub last_result: Option<Value>,
}

pub struct Holders<'a> {
    pub found: Vec<Holding<'a>>,
    /// Whether the search could afford to look everywhere.
    pub is_complete: bool,
}

/// A tensor that a variable holds.
pub struct Holding<'a> {
    pub name: &'a str,
    /// The variable's whole value.
    pub variable: &'a Value,
    /// The subscripts and attributes that lead from it to the tensor.
    pub path: String,
    pub array: Arc<Array>,
}

impl Scope {
    pub fn get(&self, name: &str) -> Option<&Value> {
        let bound = self.bindings.get(name).map(|(_, value)| value);
        bound.or(self.last_result.as_ref().filter(|_| name == "_"))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.bindings.keys().map(String::as_str)
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        let in_order = self.bindings.iter().sorted_by_key(|(_, (order, _))| *order);
        in_order.map(|(name, (_, value))| (name.as_str(), value))
    }

    /// The tensors in this storage that variables hold: first directly, and then within containers.
    pub fn holders(&self, storage_id: u64) -> Holders<'_> {
        let names = self.tensors.get(&storage_id).into_iter().flatten().take_while(|_| self.spend(8));
        let direct = names.filter_map(|name| {
            let variable = self.get(name)?;
            Some(Holding { name, variable, path: String::new(), array: variable.as_array()? })
        });
        let mut found = direct.collect_vec();
        let is_complete = self.search(|name, variable, inner| {
            let array = inner.value.as_array().filter(|array| array.storage().id() == storage_id);
            found.extend(array.map(|array| Holding { name, variable, path: inner.path(), array }));
        });
        Holders { found, is_complete }
    }

    pub fn holds(&self, storage_id: u64) -> bool {
        self.tensors.contains_key(&storage_id) || !self.holders(storage_id).found.is_empty()
    }

    /// Shows `visit` the variables that hold other values, and those values. Says whether that was all of them.
    pub fn search<'a>(&'a self, mut visit: impl FnMut(&'a str, &'a Value, &Inner)) -> bool {
        let mut variables = self.containers.iter().filter_map(|name| Some((name, self.get(name)?)));
        let search = |(name, variable): (&'a String, &'a Value)| {
            variable.walk(&mut |inner| {
                visit(name, variable, inner);
                if self.spend(1) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        };
        self.spend(1) && variables.try_for_each(search).is_continue()
    }

    /// Lets the searches of a run, or the far fewer of a preview, begin.
    pub fn renew_credit(&self, is_preview: bool) {
        self.credit.store(if is_preview { CREDIT / 64 } else { CREDIT }, Relaxed);
    }

    fn spend(&self, values: usize) -> bool {
        let credit = self.credit.load(Relaxed);
        self.credit.store(credit.saturating_sub(values), Relaxed);
        credit >= values
    }

    /// Makes the changes, and returns those that take them back.
    pub fn apply(&mut self, changes: Changes) -> Changes {
        *self.credit.get_mut() += CREDIT_PER_STATEMENT;
        changes.into_iter().map(|(name, value)| (name.clone(), self.replace(name, value))).collect()
    }

    /// Indexes the tensors again, after one may have been given another storage.
    pub fn reindex(&mut self) {
        self.tensors.clear();
        for (name, (_, value)) in &self.bindings {
            if let Some(array) = value.as_array() {
                self.tensors.entry(array.storage().id()).or_default().insert(name.clone());
            }
        }
    }

    fn replace(&mut self, name: String, value: Option<Value>) -> Option<Value> {
        self.names_given += 1;
        let (order, old) = self.bindings.remove(&name).unzip();
        self.containers.remove(&name);
        if let Some(storage_id) = old.as_ref().and_then(Value::as_array).map(|array| array.storage().id())
            && self.tensors.get_mut(&storage_id).is_some_and(|names| names.remove(&name) && names.is_empty())
        {
            self.tensors.remove(&storage_id);
        }
        let Some(value) = value else { return old };
        if let Some(array) = value.as_array() {
            self.tensors.entry(array.storage().id()).or_default().insert(name.clone());
        } else if value.object_id().is_some() {
            self.containers.insert(name.clone());
        }
        self.bindings.insert(name, (order.unwrap_or(self.names_given), value));
        old
    }
}
