//! The contents of tuples, lists, dicts and sets, and the edits that can be made to them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use indexmap::IndexMap;

use super::cycles::Holder;
use super::heap::Contents;
use super::loading::Origin;
use super::{Key, Value};

/// Freeing more values than this would keep Ctrl-C and the next prompt waiting.
const FREED_IN_THE_BACKGROUND: usize = 1 << 18;

/// The items of a tuple or a list.
pub type Items = Collection<Vec<Value>>;

/// The entries of a dict, the attributes of an object, or a set's members with `None`.
pub type Dict = Collection<IndexMap<Key, Value>>;

#[derive(Clone, Default)]
pub struct Collection<T: Store> {
    items: T,
    /// The attribute names of a named tuple's items.
    pub fields: &'static [&'static str],
    /// Whether these are a dict's keys, which compare and combine as a set does.
    pub are_keys: bool,
    /// The file that it was loaded from.
    pub origin: Option<Arc<Origin>>,
    /// What a person is shown instead of the items, until they are edited.
    pub caption: Option<Arc<str>>,
}

pub trait Store: Clone + Default + Send + Sync + 'static {
    fn held(&self) -> impl ExactSizeIterator<Item = &Value>;
}

impl Store for Vec<Value> {
    fn held(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.iter()
    }
}

impl Store for IndexMap<Key, Value> {
    fn held(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.values()
    }
}

impl<T: Store> From<T> for Collection<T> {
    fn from(items: T) -> Self {
        Self { items, fields: &[], are_keys: false, origin: None, caption: None }
    }
}

impl<T: Store> Deref for Collection<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.items
    }
}

impl<T: Store> Holder for Collection<T> {
    fn visit_values(&self, visit: &mut dyn FnMut(&Value)) {
        self.items.held().for_each(visit);
    }
}

impl<T: Store> Drop for Collection<T> {
    fn drop(&mut self) {
        let items = std::mem::take(&mut self.items);
        if items.held().len() >= FREED_IN_THE_BACKGROUND {
            free_in_the_background(items);
        } else if items.held().any(Value::is_nested) {
            crate::with_room_to_recurse(|| drop(items));
        }
    }
}

pub fn free_in_the_background(items: impl Send + 'static) {
    // Without a thread, the closure is dropped here, and the items with it.
    std::thread::Builder::new().spawn(move || drop(items)).ok();
}

/// Any edit of a list: `list[range] = items`.
pub struct Splice {
    pub range: Range<usize>,
    pub items: Vec<Value>,
}

impl Contents for Items {
    type Edit = Splice;

    fn apply(&mut self, Splice { range, items }: Splice) -> Splice {
        let inserted = range.start..range.start + items.len();
        Splice { range: inserted, items: self.items.splice(range, items).collect() }
    }

    fn visit_edit(edit: &Splice, visit: &mut dyn FnMut(&Value)) {
        edit.items.iter().for_each(visit);
    }

    fn size(&self) -> usize {
        self.len()
    }
}

pub enum DictEdit {
    /// A new key goes last.
    Set(Key, Value),
    Insert(usize, Key, Value),
    Remove(usize),
    Replace(Box<IndexMap<Key, Value>>),
}

impl Contents for Dict {
    type Edit = DictEdit;

    fn apply(&mut self, edit: DictEdit) -> DictEdit {
        self.caption = None;
        match edit {
            DictEdit::Set(key, value) => match self.items.insert_full(key, value) {
                (at, Some(old)) => DictEdit::Set(self.items.keys()[at].clone(), old),
                (at, None) => DictEdit::Remove(at),
            },
            DictEdit::Insert(at, key, value) => {
                self.items.shift_insert(at, key, value);
                DictEdit::Remove(at)
            }
            DictEdit::Remove(at) => match self.items.shift_remove_index(at) {
                Some((key, value)) => DictEdit::Insert(at, key, value),
                None => DictEdit::Remove(at),
            },
            DictEdit::Replace(items) => DictEdit::Replace(Box::new(std::mem::replace(&mut self.items, *items))),
        }
    }

    fn visit_edit(edit: &DictEdit, visit: &mut dyn FnMut(&Value)) {
        match edit {
            DictEdit::Set(_, value) | DictEdit::Insert(.., value) => visit(value),
            DictEdit::Remove(_) => {}
            DictEdit::Replace(items) => items.values().for_each(visit),
        }
    }

    fn size(&self) -> usize {
        self.len()
    }
}

impl Dict {
    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        IndexMap::from_iter(fields.into_iter().map(|(name, value)| (Key::Str(name.to_owned()), value))).into()
    }

    /// A set's members. Python leaves their order open, and has small ints in theirs.
    pub fn members(&self) -> Vec<Value> {
        let mut keys: Vec<_> = self.keys().collect();
        keys.sort_by_key(|key| if let Key::Int(number) = key { *number } else { i128::MAX });
        keys.into_iter().map(Value::from).collect()
    }

    /// The value under a string key.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.get(&super::key::Name(name))
    }
}
