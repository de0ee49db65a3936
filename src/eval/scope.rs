//! Names and their values, with an index of who holds which storage.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;

use super::Value;

/// Names with their new values; `None` unbinds.
pub type Changes = IndexMap<String, Option<Value>>;

#[derive(Default)]
pub struct Scope {
    /// Each value, after a number that orders the names by their first binding.
    bindings: HashMap<String, (u64, Value)>,
    names_given: u64,
    /// By storage id, so that a write finds the names it affects without visiting the others.
    holders: HashMap<u64, BTreeSet<String>>,
    /// What `_` means while it is not bound.
    pub last_result: Option<Value>,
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

    /// The bindings that hold a view of this storage.
    pub fn holders(&self, storage_id: u64) -> impl Iterator<Item = (&str, &Value)> {
        let names = self.holders.get(&storage_id).into_iter().flatten();
        names.filter_map(|name| Some((name.as_str(), self.get(name)?)))
    }

    /// Makes the changes, and returns those that take them back.
    pub fn apply(&mut self, changes: Changes) -> Changes {
        changes.into_iter().map(|(name, value)| (name.clone(), self.replace(name, value))).collect()
    }

    fn replace(&mut self, name: String, value: Option<Value>) -> Option<Value> {
        self.names_given += 1;
        let (order, old) = self.bindings.remove(&name).unzip();
        if let Some(old) = &old {
            old.for_each_array(&mut |array| self.release(array.storage().id(), &name));
        }
        if let Some(value) = value {
            value.for_each_array(&mut |array| {
                self.holders.entry(array.storage().id()).or_default().insert(name.clone());
            });
            self.bindings.insert(name, (order.unwrap_or(self.names_given), value));
        }
        old
    }

    fn release(&mut self, storage_id: u64, name: &str) {
        if self.holders.get_mut(&storage_id).is_some_and(|names| names.remove(name) && names.is_empty()) {
            self.holders.remove(&storage_id);
        }
    }
}
