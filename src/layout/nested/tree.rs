//! CuTe's nested tuples, which hold shapes, strides, coordinates and tilers alike.

use std::fmt;

use itertools::Itertools;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tree<T> {
    Leaf(T),
    Tuple(Vec<Self>),
}

impl<T> Tree<T> {
    /// The items of a tuple. A leaf is its own only item.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Leaf(_) => std::slice::from_ref(self),
            Self::Tuple(items) => items,
        }
    }

    /// From left to right.
    pub fn leaves(&self) -> Vec<&T> {
        match self {
            Self::Leaf(leaf) => vec![leaf],
            Self::Tuple(items) => items.iter().flat_map(Self::leaves).collect(),
        }
    }

    /// 0 for a leaf, and 1 for a tuple of leaves.
    pub fn depth(&self) -> usize {
        match self {
            Self::Leaf(_) => 0,
            Self::Tuple(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
        }
    }

    pub(super) fn nodes(&self) -> usize {
        match self {
            Self::Leaf(_) => 1,
            Self::Tuple(items) => 1 + items.iter().map(Self::nodes).sum::<usize>(),
        }
    }

    /// Replaces each leaf, from left to right.
    pub fn map<U>(&self, replace: &mut impl FnMut(&T) -> U) -> Tree<U> {
        match self {
            Self::Leaf(leaf) => Tree::Leaf(replace(leaf)),
            Self::Tuple(items) => Tree::Tuple(items.iter().map(|item| item.map(replace)).collect()),
        }
    }

    /// Replaces each leaf by a whole tree, from left to right.
    pub fn try_flat_map<U, E>(&self, replace: &mut impl FnMut(&T) -> Result<Tree<U>, E>) -> Result<Tree<U>, E> {
        match self {
            Self::Leaf(leaf) => replace(leaf),
            Self::Tuple(items) => items.iter().map(|item| item.try_flat_map(replace)).try_collect().map(Tree::Tuple),
        }
    }
}

impl<T> FromIterator<T> for Tree<T> {
    fn from_iter<I: IntoIterator<Item = T>>(leaves: I) -> Self {
        Self::Tuple(leaves.into_iter().map(Self::Leaf).collect())
    }
}

impl<T: fmt::Display> fmt::Display for Tree<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaf(leaf) => leaf.fmt(f),
            Self::Tuple(items) => write!(f, "({})", items.iter().format(",")),
        }
    }
}
