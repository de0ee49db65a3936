//! What a file holds: a tree with tensors and plain values at its leaves.

use std::fmt;

use indexmap::IndexMap;

use super::{Opaque, Unread};
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::tensor::Tensor;

#[derive(Clone, Debug, Default)]
pub enum Entry {
    Tensor(Tensor),
    Dict(IndexMap<Key, Entry>),
    List(Vec<Entry>),
    Tuple(Vec<Entry>),
    Scalar(Scalar),
    Str(String),
    #[default]
    None,
    Opaque(Opaque),
    Unread(Unread),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Str(String),
    Int(i128),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(name) => name.fmt(f),
            Self::Int(number) => number.fmt(f),
        }
    }
}

impl Entry {
    /// A dict of the entries. A repeated name is an error, since one entry would hide the other.
    pub fn named(entries: impl IntoIterator<Item = (String, Self)>) -> Result<Self> {
        Self::try_named(entries.into_iter().map(Ok)).map(Self::Dict)
    }

    pub fn try_named(entries: impl Iterator<Item = Result<(String, Self)>>) -> Result<IndexMap<Key, Self>> {
        let mut dict = IndexMap::with_capacity(entries.size_hint().0);
        for named in entries {
            let (name, entry) = named?;
            if let (index, Some(_)) = dict.insert_full(Key::Str(name), entry) {
                bail!("the name {:?} is used twice", dict.keys()[index].to_string());
            }
        }
        Ok(dict)
    }

    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// Everything that is not a container, in order, under its dotted name. A lone leaf's is empty.
    pub fn leaves(&self) -> Vec<(String, &Self)> {
        let mut leaves = Vec::new();
        self.collect_leaves(None, &mut leaves);
        leaves
    }

    fn collect_leaves<'a>(&'a self, name: Option<String>, leaves: &mut Vec<(String, &'a Self)>) {
        let below =
            |key: &dyn fmt::Display| Some(name.as_ref().map_or(key.to_string(), |name| format!("{name}.{key}")));
        match self {
            Self::Dict(dict) => dict.iter().for_each(|(key, entry)| entry.collect_leaves(below(key), leaves)),
            Self::List(items) | Self::Tuple(items) => {
                items.iter().enumerate().for_each(|(index, entry)| entry.collect_leaves(below(&index), leaves));
            }
            leaf => leaves.push((name.unwrap_or_default(), leaf)),
        }
    }
}
