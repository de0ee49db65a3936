//! Subscripts and iteration, for containers and tensors alike.

use std::ops::Range;

use itertools::Itertools;

use super::call::Site;
use super::collections::{self, DictEdit, Splice};
use super::convert::integer;
use super::heap::Shared;
use super::walk::MAX_ITEMS;
use super::{Dict, Items, Key, TensorRef, Value, dispatch, indexing, iterate};
use crate::error::{Error, Result, bail, error};
use crate::tensor::{Context, Step};
use crate::text;

/// The most rows of a tensor that are handed out one by one.
const MAX_ROWS: usize = 1 << 20;

/// The items that unpacking, or `list(…)`, finds in a value.
pub fn items(context: &mut Context, value: &Value) -> Result<Vec<Value>> {
    match value {
        _ if let Some(items) = value.as_sequence() => gather(context, items.len(), items.iter().cloned()),
        Value::Dict(dict) => afford(context, length(value)?).map(|()| dict.get().keys().map(Value::from).collect()),
        Value::Set(set) => afford(context, length(value)?).map(|()| set.get().members()),
        Value::Str(text) => {
            // Each letter is a value and a string of its own.
            find_room(context, 2 * text.len())?;
            Ok(text.chars().map(|letter| letter.to_string().into()).collect())
        }
        Value::Array(array) => match array.get().shape().first() {
            None => bail!("a 0-d tensor has no items to go through"),
            Some(&rows) if rows > MAX_ROWS => bail!("{rows} rows is past the limit of {MAX_ROWS} taken one by one"),
            Some(&rows) => {
                afford(context, rows.saturating_mul(16))?;
                let row = |row: usize| context.task.check().and_then(|()| read(context, value, &row.into()));
                (0..rows).map(row).collect()
            }
        },
        Value::Object(object) if let Some(items) = object.items() => Ok(items),
        _ => bail!("this {} has no items to go through", value.type_name()),
    }
}

/// Python's `len`.
pub fn length(value: &Value) -> Result<usize> {
    Ok(match value {
        _ if let Some(items) = value.as_sequence() => items.len(),
        Value::Dict(items) | Value::Set(items) => items.with(|items| items.len()),
        Value::Str(text) => text.chars().count(),
        Value::Array(array) => *array.get().shape().first().ok_or_else(|| error!("a 0-d tensor has no length"))?,
        Value::Object(object) if let Some(items) = object.items() => items.len(),
        other => bail!("this {} has no length", other.type_name()),
    })
}

/// Collects `count` items if they can be afforded, and lets Ctrl-C in meanwhile.
pub fn gather<T: Send + 'static>(
    context: &mut Context,
    count: usize,
    mut items: impl Iterator<Item = T>,
) -> Result<Vec<T>> {
    afford(context, count)?;
    let mut gathered = Vec::with_capacity(count);
    for start in (0..count).step_by(1 << 16) {
        if let Err(interrupted) = context.task.check() {
            collections::free_in_the_background(gathered);
            return Err(interrupted);
        }
        gathered.extend(items.by_ref().take((count - start).min(1 << 16)));
    }
    Ok(gathered)
}

/// Refuses to build a container past the limit, or one that would make a preview slow.
pub fn afford(context: &mut Context, count: usize) -> Result<()> {
    within_limit(count).and_then(|()| find_room(context, count))
}

pub fn within_limit(count: usize) -> Result<()> {
    if count > MAX_ITEMS {
        bail!("a container of {count} values is past the limit of {MAX_ITEMS}");
    }
    Ok(())
}

/// Fails unless the machine, and a preview's budget, can hold so many values.
pub fn find_room(context: &mut Context, count: usize) -> Result<()> {
    let bytes = count * size_of::<Value>();
    if !context.spend(bytes) {
        return Err(Error::known_after_enter());
    }
    context.reserve(bytes)
}

/// Fails unless a list can take so many more items.
pub fn find_room_to_push(context: &mut Context, items: &Vec<Value>, more: usize) -> Result<()> {
    within_limit(items.len() + more)?;
    // A full list doubles.
    find_room(context, if items.len() + more > items.capacity() { more.max(items.capacity()) } else { more })
}

/// `container[index]`.
pub fn read(context: &mut Context, container: &Value, index: &Value) -> Result<Value> {
    match (container, index) {
        (Value::Array(tensor), _) => {
            let mark = index.check_nesting().map(|_| Step::mark())?;
            let item = TensorRef::new(indexing::read(context, &tensor.get(), index)?).related_to([tensor], mark);
            Ok(dispatch::as_one_step(Value::Array(item), mark, "index"))
        }
        (Value::Object(object), _) if let Some(items) = object.items() => read(context, &Value::list(items), index),
        (Value::Dict(dict), _) => {
            let (dict, key) = (dict.get(), Key::new(index)?);
            dict.get(&key).cloned().ok_or_else(|| missing_key(&key, &dict))
        }
        (Value::Tuple(items), Value::Slice(_)) => Ok(Value::tuple(sliced(context, items, index)?)),
        (Value::List(list), Value::Slice(_)) => Ok(Value::list(sliced(context, &list.get(), index)?)),
        _ if let Some(items) = container.as_sequence() => Ok(items[position(context, index, items.len())?].clone()),
        (Value::Str(text), _) => {
            let letters: Vec<char> = text.chars().collect();
            Ok(match index {
                Value::Slice(_) => sliced(context, &letters, index)?.into_iter().collect::<String>().into(),
                _ => letters[position(context, index, letters.len())?].to_string().into(),
            })
        }
        (Value::Function(function), _) => Err(error!("{} is a function, and has no items", function.found.name)
            .with_fix(format!("call it with round brackets: {}(…)", function.found.name))),
        _ => bail!("this {} has no items", container.type_name()),
    }
}

/// `container[index] = item`, or `del container[index]`.
pub fn write(site: &mut Site, container: &Value, index: &Value, item: Option<Value>) -> Result<()> {
    match (container, item) {
        (Value::Array(tensor), Some(item)) => {
            let array = index.check_nesting().map(|_| tensor.get())?;
            if !array.is_numpy_scalar() {
                dispatch::note_mixing(site.context, array.rules, [&item]);
            }
            indexing::write(site.context, &array, index, &item)
        }
        (Value::Dict(dict), Some(item)) => insert(site, dict, Key::new(index)?, item),
        (Value::Dict(dict), None) => remove(site, dict, &Key::new(index)?).map(drop),
        (Value::List(list), item) => write_to_list(site, list, index, item),
        (Value::Tuple(_), _) => Err(error!("a tuple cannot be changed").with_fix("make a list of it first: list(…)")),
        _ => bail!("the items of this {} cannot be replaced or deleted", container.type_name()),
    }
}

fn write_to_list(site: &mut Site, list: &Shared<Items>, index: &Value, item: Option<Value>) -> Result<()> {
    let Value::Slice(slice) = index else {
        let at = position(site.context, index, list.with(|items| items.len()))?;
        return splice(site, list, at..at + 1, Vec::from_iter(item));
    };
    let new = item.map(|item| iterate::collect(site, &item)).transpose()?;
    let (start, count, step) = slice.resolve(list.with(|items| items.len()))?;
    if step == 1 {
        return splice(site, list, start..start + count, new.unwrap_or_default());
    } else if let Some(new) = new.as_ref().filter(|new| new.len() != count) {
        bail!("a slice with a step has {count} places, and cannot take {}", text::counted(new.len(), "item", "items"));
    }
    let (mut slots, mut new) = (list.get().iter().cloned().map(Some).collect_vec(), new.into_iter().flatten());
    (0..count).for_each(|nth| slots[start.wrapping_add_signed(nth as isize * step)] = new.next());
    splice(site, list, 0..slots.len(), slots.into_iter().flatten().collect())
}

/// Replaces a range of a list's items.
pub fn splice(site: &mut Site, list: &Shared<Items>, range: Range<usize>, items: Vec<Value>) -> Result<()> {
    list.with(|old| find_room_to_push(site.context, old, items.len().saturating_sub(range.len())))?;
    list.edit(site.runtime.heap, Splice { range, items });
    Ok(())
}

pub fn insert(site: &mut Site, dict: &Shared<Dict>, key: Key, value: Value) -> Result<()> {
    let (length, capacity) = dict.with(|items| (items.len(), items.capacity()));
    within_limit(length + 1)?;
    // An entry takes the room of about two values.
    find_room(site.context, 2 * if length == capacity { 2 * capacity } else { 1 })?;
    dict.edit(site.runtime.heap, DictEdit::Set(key, value));
    Ok(())
}

/// Takes a key out of a dict or a set, and gives its value.
pub fn remove(site: &mut Site, dict: &Shared<Dict>, key: &Key) -> Result<Value> {
    let found = dict.with(|items| items.get_full(key).map(|(at, _, value)| (at, value.clone())));
    let (at, value) = found.ok_or_else(|| missing_key(key, &dict.get()))?;
    dict.edit(site.runtime.heap, DictEdit::Remove(at));
    Ok(value)
}

fn sliced<T: Clone + Send + 'static>(context: &mut Context, items: &[T], index: &Value) -> Result<Vec<T>> {
    let Value::Slice(slice) = index else { bail!("expected a slice") };
    let (start, count, step) = slice.resolve(items.len())?;
    gather(context, count, (0..count).map(|nth| items[start.wrapping_add_signed(nth as isize * step)].clone()))
}

pub fn position(context: &mut Context, index: &Value, length: usize) -> Result<usize> {
    let (index, count) = (integer(context, index)?, length as i128);
    if !(-count..count).contains(&index) {
        bail!("index {index} is out of range for {}", text::counted(length, "item", "items"));
    }
    Ok(index.rem_euclid(count) as usize)
}

fn missing_key(key: &Key, dict: &Dict) -> Error {
    let names = || dict.keys().filter_map(Key::as_str);
    let Some(typed) = key.as_str() else { return error!("there is no key {key}") };
    let refusal = error!("there is no key {typed:?}");
    match text::nearest(typed, names()).or_else(|| names().find(|name| name.contains(typed))) {
        Some(nearest) => refusal.with_fix(format!("did you mean {nearest:?}?")),
        None => refusal,
    }
}
