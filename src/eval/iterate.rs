//! Going through a value's items one at a time, as `for` does.

use super::call::{Arguments, Site};
use super::convert::FromValue;
use super::cycles::{Holder, Node};
use super::heap::{Contents, Shared};
use super::interpreter::Generator;
use super::{Dict, Key, Object, Rules, Value, dispatch, sequence};
use crate::error::{Result, bail, error};
use crate::tensor::Context;

/// A place in a sequence of items, which are made only when they are asked for.
#[derive(Clone, Default)]
pub enum Iter {
    #[default]
    Done,
    Range {
        next: i128,
        step: i128,
        left: usize,
    },
    /// A tuple, the rows of a tensor, or a list, which may grow meanwhile.
    Indexed {
        source: Value,
        next: usize,
    },
    Keys {
        dict: Shared<Dict>,
        next: usize,
        length: usize,
        /// The key before `next`, which a removal moves.
        last: Option<Key>,
    },
    Enumerate(Box<Iter>, i128),
    Zip {
        columns: Vec<Iter>,
        is_strict: bool,
    },
    /// A function, and what gives its arguments as tuples.
    Map(Value, Box<Iter>),
    Filter(Value, Box<Iter>),
    Generator(Box<Generator>),
    /// The items of an iterator object, which others may be taking too.
    Shared(Shared<Position>),
}

/// An iterator as a value: what `iter`, `map` and a generator expression give.
pub struct IteratorObject(Shared<Position>);

/// Empty while its next item is being made.
#[derive(Clone, Default)]
pub struct Position(Option<Iter>);

impl Iter {
    pub fn over(context: &mut Context, value: &Value) -> Result<Self> {
        let source = match value {
            _ if let Some(iterator) = value.as_object::<IteratorObject>() => {
                return Ok(Self::Shared(iterator.0.clone()));
            }
            Value::Dict(dict) => {
                return Ok(Self::Keys { dict: dict.clone(), next: 0, length: dict.get().len(), last: None });
            }
            Value::Tuple(_) | Value::List(_) => value.clone(),
            Value::Array(tensor) if tensor.get().rank() > 0 => value.clone(),
            _ => Value::tuple(sequence::items(context, value)?),
        };
        Ok(Self::Indexed { source, next: 0 })
    }

    pub fn into_value(self) -> Value {
        Value::object(IteratorObject(match self {
            Self::Shared(position) => position,
            _ => Shared::new(Position(Some(self))),
        }))
    }

    pub fn next(&mut self, site: &mut Site) -> Result<Option<Value>> {
        site.context.tick(1)?;
        Ok(match self {
            Self::Done | Self::Range { left: 0, .. } => None,
            Self::Range { next, step, left } => {
                *left -= 1;
                Some(Value::Int(std::mem::replace(next, *next + *step)))
            }
            Self::Indexed { source, next } if *next < sequence::length(source)? => {
                *next += 1;
                Some(sequence::read(site.context, source, &(*next - 1).into())?)
            }
            Self::Indexed { .. } => {
                *self = Self::Done;
                None
            }
            Self::Keys { dict, next, length, last } => {
                let key_at = |nth: usize| dict.with(|dict| dict.get_index(nth).map(|(key, _)| key.clone()));
                if dict.with(|dict| dict.len()) != *length {
                    bail!("the dict changed size while the loop went through it");
                }
                if last.is_some() && *last != key_at(*next - 1) {
                    let error = error!("the dict's keys changed while the loop went through it");
                    return Err(error.with_fix("go through a copy of them: for key in list(d)"));
                }
                (*last, *next) = (key_at(*next), *next + 1);
                last.as_ref().map(Value::from)
            }
            Self::Enumerate(items, count) => items.next(site)?.map(|item| {
                *count += 1;
                Value::tuple([Value::Int(*count - 1), item])
            }),
            Self::Zip { columns, is_strict } => next_row(site, columns, *is_strict)?.map(Value::tuple),
            Self::Map(function, rows) => {
                let Some(row) = rows.next(site)? else { return Ok(None) };
                Some(dispatch::call(
                    site,
                    function,
                    Arguments { positional: row.parts().to_vec(), keywords: Vec::new() },
                )?)
            }
            Self::Filter(test, items) => loop {
                let Some(item) = items.next(site)? else { break None };
                let verdict = if let Value::None = test { item.clone() } else { call_with(site, test, &item)? };
                if bool::from_value(&verdict, site.context, Rules::Torch)? {
                    break Some(item);
                }
            },
            Self::Generator(generator) => generator.next(site)?,
            Self::Shared(position) => {
                let Some(mut items) = position.get().0.clone() else { bail!("this generator is already running") };
                position.edit(site.runtime.heap, None);
                let item = crate::with_room_to_recurse(|| items.next(site))?;
                position.edit(site.runtime.heap, Some(if item.is_some() { items } else { Self::Done }));
                item
            }
        })
    }

    /// How many items are left, where that is known, and how many values' worth of memory each takes.
    fn size(&self) -> Option<(usize, usize)> {
        // A tuple's own header is about that of three values.
        const TUPLE: usize = 4;
        match self {
            Self::Range { left, .. } => Some((*left, 1)),
            Self::Indexed { source, next } => {
                let each = if source.as_array().is_some() { 32 } else { 1 };
                Some((sequence::length(source).ok()?.saturating_sub(*next), each))
            }
            Self::Enumerate(items, _) => items.size().map(|(count, each)| (count, each + TUPLE + 1)),
            Self::Zip { columns, .. } => columns
                .iter()
                .map(Self::size)
                .reduce(|a, b| {
                    let ((a, a_each), (b, b_each)) = a.zip(b)?;
                    Some((a.min(b), a_each + b_each))
                })?
                .map(|(count, each)| (count, each + TUPLE)),
            Self::Shared(position) => crate::with_room_to_recurse(|| position.get().0.as_ref()?.size()),
            _ => None,
        }
    }

    /// All the items that are left.
    pub fn collect(mut self, site: &mut Site) -> Result<Vec<Value>> {
        let (count, each) = self.size().unwrap_or_default();
        sequence::within_limit(count)?;
        sequence::find_room(site.context, count * each)?;
        let mut items = Gathered(Vec::with_capacity(count));
        while let Some(item) = self.next(site)? {
            sequence::find_room_to_push(site.context, &items.0, 1)?;
            items.0.push(item);
        }
        Ok(std::mem::take(&mut items.0))
    }

    fn visit(&self, visit: &mut dyn FnMut(Node)) {
        match self {
            Self::Done | Self::Range { .. } => {}
            Self::Indexed { source, .. } => source.node().into_iter().for_each(visit),
            Self::Keys { dict, .. } => visit(dict.node()),
            Self::Enumerate(items, _) => items.visit(visit),
            Self::Zip { columns, .. } => columns.iter().for_each(|column| column.visit(visit)),
            Self::Map(function, items) | Self::Filter(function, items) => {
                function.node().into_iter().for_each(&mut *visit);
                items.visit(visit);
            }
            Self::Generator(generator) => {
                visit(generator.frame.node());
                generator.loops.iter().for_each(|items| items.visit(visit));
            }
            Self::Shared(position) => visit(position.node()),
        }
    }
}

/// Items on their way to a list. If they never arrive, they are freed as a list's are, without a wait.
struct Gathered(Vec<Value>);

impl Drop for Gathered {
    fn drop(&mut self) {
        drop(super::Items::from(std::mem::take(&mut self.0)));
    }
}

/// All of a value's items.
pub fn collect(site: &mut Site, value: &Value) -> Result<Vec<Value>> {
    match value.as_object::<IteratorObject>() {
        Some(_) => Iter::over(site.context, value)?.collect(site),
        None => sequence::items(site.context, value),
    }
}

pub fn call_with(site: &mut Site, function: &Value, argument: &Value) -> Result<Value> {
    dispatch::call(site, function, [argument.clone()].into())
}

fn next_row(site: &mut Site, columns: &mut [Iter], is_strict: bool) -> Result<Option<Vec<Value>>> {
    let mut row = Vec::with_capacity(columns.len());
    for column in &mut *columns {
        let Some(item) = column.next(site)? else { break };
        row.push(item);
    }
    if row.len() == columns.len() {
        return Ok(Some(row).filter(|row| !row.is_empty()));
    }
    for column in columns.iter_mut().skip(1).filter(|_| is_strict) {
        if !row.is_empty() || column.next(site)?.is_some() {
            bail!("zip is strict, and its sequences differ in length");
        }
    }
    Ok(None)
}

impl Object for IteratorObject {
    fn type_name(&self) -> &'static str {
        "iterator"
    }

    fn describe(&self) -> String {
        "<iterator: list(…) gives its items>".to_owned()
    }

    fn held(&self) -> Vec<Node> {
        vec![self.0.node()]
    }
}

impl Holder for Position {
    fn visit(&self, visit: &mut dyn FnMut(Node)) {
        self.0.iter().for_each(|items| items.visit(visit));
    }
}

impl Contents for Position {
    type Edit = Option<Iter>;

    fn apply(&mut self, edit: Option<Iter>) -> Option<Iter> {
        std::mem::replace(&mut self.0, edit)
    }
}

impl Drop for Position {
    fn drop(&mut self) {
        crate::with_room_to_recurse(|| self.0 = None);
    }
}
