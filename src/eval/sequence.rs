//! Subscripts and iteration, for containers and tensors alike.

use super::convert::{FromValue, integer};
use super::value::MAX_ITEMS;
use super::{Key, Rules, Value, indexing};
use crate::error::{Error, Result, bail, error};
use crate::tensor::Context;
use crate::text;

/// The most rows of a tensor that are handed out one by one.
const MAX_ROWS: usize = 1 << 20;

/// The items that unpacking, or `list(…)`, finds in a value.
pub fn items(context: &mut Context, value: &Value) -> Result<Vec<Value>> {
    match value {
        Value::Tuple(items) | Value::List(items) => afford(context, items.len()).map(|()| items.to_vec()),
        Value::Dict(items) => afford(context, items.len()).map(|()| items.keys().map(Value::from).collect()),
        Value::Str(text) => {
            // Each letter is a value and a string of its own.
            find_room(context, 2 * text.len())?;
            Ok(text.chars().map(|letter| letter.to_string().into()).collect())
        }
        Value::Array(array) => match array.shape().first() {
            None => bail!("a 0-d tensor has no items to go through"),
            Some(&rows) if rows > MAX_ROWS => bail!("{rows} rows is past the limit of {MAX_ROWS} taken one by one"),
            Some(&rows) => {
                afford(context, rows.saturating_mul(16))?;
                let row = |row: usize| context.task.check().and_then(|()| read(context, value, &row.into()));
                (0..rows).map(row).collect()
            }
        },
        _ => bail!("this {} has no items to go through", value.type_name()),
    }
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
    Vec::<Value>::new().try_reserve(count).map_err(|_| error!("this machine cannot hold {}", text::bytes(bytes)))
}

/// `container[index]`.
pub fn read(context: &mut Context, container: &Value, index: &Value) -> Result<Value> {
    match (container, index) {
        (Value::Array(array), _) => Ok(indexing::read(context, array, index)?.into()),
        (Value::Dict(items), _) => {
            let key = Key::from_value(index, context, Rules::Torch)?;
            items.get(&key).cloned().ok_or_else(|| missing_key(&key, items.keys()))
        }
        (Value::Tuple(items), Value::Slice(_)) => Ok(Value::tuple(sliced(context, items, index)?)),
        (Value::List(items), Value::Slice(_)) => Ok(Value::list(sliced(context, items, index)?)),
        (Value::Tuple(items) | Value::List(items), _) => Ok(items[position(context, index, items.len())?].clone()),
        (Value::Str(text), _) => {
            let letters: Vec<char> = text.chars().collect();
            Ok(match index {
                Value::Slice(_) => sliced(context, &letters, index)?.into_iter().collect::<String>().into(),
                _ => letters[position(context, index, letters.len())?].to_string().into(),
            })
        }
        (Value::Function(function), _) => Err(error!("{} is a function, and has no items", function.name)
            .with_fix(format!("call it with round brackets: {}(…)", function.name))),
        _ => bail!("this {} has no items", container.type_name()),
    }
}

/// A list or dict with one item replaced, or removed if `item` is `None`.
pub fn with_item(context: &mut Context, container: &Value, index: &Value, item: Option<Value>) -> Result<Value> {
    match container {
        Value::Dict(items) => {
            afford(context, items.len())?;
            let (key, mut items) = (Key::from_value(index, context, Rules::Torch)?, (***items).clone());
            match item {
                Some(item) => drop(items.insert(key, item)),
                None => drop(items.shift_remove(&key).ok_or_else(|| missing_key(&key, items.keys()))?),
            }
            Value::dict(items).within_limits()
        }
        Value::List(_) => {
            let mut list = items(context, container)?;
            let (range, new) = match index {
                Value::Slice(slice) => match slice.resolve(list.len())? {
                    (start, count, 1) => (start..start + count, item.map(|item| items(context, &item)).transpose()?),
                    _ => bail!("only a slice with step 1 can be replaced in a list"),
                },
                _ => position(context, index, list.len()).map(|at| (at..at + 1, item.map(|item| vec![item])))?,
            };
            list.splice(range, new.unwrap_or_default());
            Value::list(list).within_limits()
        }
        Value::Tuple(_) => Err(error!("a tuple cannot be changed").with_fix("make a list of it first: list(…)")),
        _ => bail!("the items of this {} cannot be replaced or deleted", container.type_name()),
    }
}

fn sliced<T: Clone>(context: &mut Context, items: &[T], index: &Value) -> Result<Vec<T>> {
    let Value::Slice(slice) = index else { bail!("expected a slice") };
    let (start, count, step) = slice.resolve(items.len())?;
    afford(context, count)?;
    Ok((0..count).map(|nth| items[start.wrapping_add_signed(nth as isize * step)].clone()).collect())
}

fn position(context: &mut Context, index: &Value, length: usize) -> Result<usize> {
    let (index, count) = (integer(context, index)?, length as i128);
    if !(-count..count).contains(&index) {
        bail!("index {index} is out of range for {}", text::counted(length, "item", "items"));
    }
    Ok(index.rem_euclid(count) as usize)
}

fn missing_key<'a>(key: &Key, keys: impl Iterator<Item = &'a Key> + Clone) -> Error {
    let names = keys.filter_map(|key| if let Key::Str(name) = key { Some(name.as_str()) } else { None });
    match key {
        Key::Int(number) => error!("there is no key {number}"),
        Key::Str(typed) => {
            let refusal = error!("there is no key {typed:?}");
            match text::nearest(typed, names.clone()).or_else(|| names.clone().find(|name| name.contains(typed))) {
                Some(nearest) => refusal.with_fix(format!("did you mean {nearest:?}?")),
                None => refusal,
            }
        }
    }
}

/// What a method such as `append` gives. Values never change, so the interpreter stores the new
/// container where the old one was found, and goes on with the result.
pub struct Edited {
    pub container: Value,
    pub result: Value,
}

impl super::Object for Edited {
    fn type_name(&self) -> &'static str {
        "edit"
    }

    fn describe(&self) -> String {
        format!("an edited {}", self.container.type_name())
    }
}
