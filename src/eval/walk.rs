//! Going through values that hold one another: to any depth, more than once, or in a circle.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;

use super::{Array, Value, show};
use crate::error::{Result, bail, error};

/// The most values that one list, tuple or dict may hold.
pub const MAX_ITEMS: usize = 1 << 26;

/// The deepest nesting of a value that is printed, compared or converted.
pub const MAX_DEPTH: usize = 200;

/// A value within a variable.
pub struct Inner<'a> {
    pub value: &'a Value,
    /// The container that it was found in, and its place there.
    outer: Option<(&'a Inner<'a>, usize)>,
}

impl Inner<'_> {
    /// The subscripts and attributes that lead to it.
    pub fn path(&self) -> String {
        let Some((outer, nth)) = self.outer else { return String::new() };
        let key = |dict: &super::Dict| dict.get_index(nth).map_or(Value::None, |(key, _)| key.into());
        let link = match outer.value {
            Value::Dict(dict) => format!("[{}]", show::brief(&key(&dict.get()))),
            Value::Object(object) => format!(".{}", object.fields().get(nth).map_or("", |(name, _)| name)),
            _ => format!("[{nth}]"),
        };
        outer.path() + &link
    }
}

impl Value {
    /// Whether it can hold other values.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Tuple(_) | Self::List(_) | Self::Dict(_) | Self::Function(_) | Self::Object(_))
    }

    /// The items of a container, or the attributes of an object.
    fn try_for_each_child<B>(&self, visit: impl FnMut((usize, &Self)) -> ControlFlow<B>) -> ControlFlow<B> {
        match self {
            Self::Tuple(items) => items.iter().enumerate().try_for_each(visit),
            Self::List(list) => list.get().iter().enumerate().try_for_each(visit),
            Self::Dict(dict) => dict.get().values().enumerate().try_for_each(visit),
            Self::Object(object) => object.fields().iter().map(|(_, value)| value).enumerate().try_for_each(visit),
            _ => ControlFlow::Continue(()),
        }
    }

    /// Shows `visit` this value and those within it, down to [`MAX_DEPTH`]. Each container is opened once.
    pub fn walk<B>(&self, visit: &mut impl FnMut(&Inner) -> ControlFlow<B>) -> ControlFlow<B> {
        walk(&Inner { value: self, outer: None }, MAX_DEPTH, &mut HashSet::new(), visit)
    }

    /// As [`Self::walk`], to the end.
    pub fn for_each(&self, mut visit: impl FnMut(&Self)) {
        let ControlFlow::Continue(()) = self.walk::<Infallible>(&mut |inner| {
            visit(inner.value);
            ControlFlow::Continue(())
        });
    }

    /// Shows `visit` every tensor in this value.
    pub fn for_each_array(&self, visit: &mut impl FnMut(&Array)) {
        self.for_each(|value| value.as_array().iter().for_each(|array| visit(array)));
    }

    /// A number that differs after any edit to this value or to one within it.
    pub fn revision(&self) -> u64 {
        let mut latest = 0;
        self.for_each(|value| latest = latest.max(value.version()));
        latest
    }

    /// How many values a recursive reader would meet. Refuses what it could not finish: a container
    /// that holds itself, or one that is too deep or too large.
    pub fn check_nesting(&self) -> Result<usize> {
        if !self.is_nested() {
            return Ok(1);
        }
        match measure(self, 0, &mut HashMap::new())? {
            (depth, _) if depth > MAX_DEPTH => Err(too_deep()),
            (_, total) if total > 2 * MAX_ITEMS => {
                bail!("a container of {total} values is past the limit of {}", 2 * MAX_ITEMS)
            }
            (_, total) => Ok(total),
        }
    }

    /// A copy that later edits do not reach, of a value that [`Self::check_nesting`] accepts.
    pub fn snapshot(&self) -> Self {
        match self {
            Self::Tuple(items) => Self::named_tuple(items.fields, items.iter().map(Self::snapshot)),
            Self::List(list) => Self::list(list.get().iter().map(Self::snapshot)),
            Self::Dict(dict) => Self::dict(dict.get().iter().map(|(key, value)| (key.clone(), value.snapshot()))),
            Self::Set(set) => Self::set(set.get().keys().cloned()),
            Self::Array(tensor) => Array::clone(&tensor.get()).into(),
            other => other.clone(),
        }
    }
}

fn walk<B>(
    inner: &Inner,
    levels_left: usize,
    opened: &mut HashSet<u64>,
    visit: &mut impl FnMut(&Inner) -> ControlFlow<B>,
) -> ControlFlow<B> {
    visit(inner)?;
    if !inner.value.is_nested() || levels_left == 0 || !inner.value.object_id().is_some_and(|id| opened.insert(id)) {
        return ControlFlow::Continue(());
    }
    inner.value.try_for_each_child(|(nth, value)| {
        walk(&Inner { value, outer: Some((inner, nth)) }, levels_left - 1, opened, visit)
    })
}

pub fn too_deep() -> crate::error::Error {
    error!("containers nest deeper than the limit of {MAX_DEPTH}, or one holds itself")
}

/// A value's depth and its number of values. `known` has `None` for the containers around it.
fn measure(value: &Value, level: usize, known: &mut HashMap<u64, Option<(usize, usize)>>) -> Result<(usize, usize)> {
    let is_container = matches!(value, Value::Tuple(_) | Value::List(_) | Value::Dict(_));
    let Some(id) = value.object_id().filter(|_| is_container) else { return Ok((0, 1)) };
    match known.get(&id) {
        Some(&Some(measured)) => return Ok(measured),
        Some(None) => bail!("this {} holds itself, so it has no end", value.type_name()),
        None if level == MAX_DEPTH => return Err(too_deep()),
        None => known.insert(id, None),
    };
    let (mut depth, mut total) = (1, 1usize);
    let stop = value.try_for_each_child(|(_, child)| match measure(child, level + 1, known) {
        Ok((below, more)) => {
            (depth, total) = (depth.max(below + 1), total.saturating_add(more));
            ControlFlow::Continue(())
        }
        Err(error) => ControlFlow::Break(error),
    });
    // Remembering millions of pairs would cost more than measuring them again.
    match total {
        ..16 => known.remove(&id),
        _ => known.insert(id, Some((depth, total))),
    };
    stop.break_value().map_or(Ok((depth, total)), Err)
}
