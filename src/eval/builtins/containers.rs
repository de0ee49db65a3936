//! The methods of dicts, lists, tuples and strings that model code leans on.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Effect::Handles;
use super::{Builtin, row};
use crate::error::{Result, bail, error};
use crate::eval::call::Call;
use crate::eval::sequence;
use crate::eval::value::Slice;
use crate::eval::{Key, Value, arithmetic, show};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row("dict.keys", "x", Handles, "A list of a dict's keys.", "dict(q=1, k=2).keys()", |call| listed(call, |key, _| key.into())),
    row("dict.values", "x", Handles, "A list of a dict's values.", "dict(q=1, k=2).values()", |call| listed(call, |_, value| value.clone())),
    row("dict.items", "x", Handles, "A list of a dict's (key, value) pairs.", "dict(q=1, k=2).items()", |call| listed(call, |key, value| Value::tuple([key.into(), value.clone()]))),
    row("dict.get", "x, key, default=None", Handles, "The value under a key, or a default.", "dict(q=1).get(\"k\", 0)", get),
    row("list.index tuple.index", "x, value", Handles, "Where a value first stands.", "(2, 0, 1).index(1)", index),
    row("list.count tuple.count", "x, value", Handles, "How often a value occurs.", "(1, 3, 1).count(1)", |call| Ok(positions(call)?.len().into())),
    row("list.append list.extend", "x, value", Handles, "Adds one item, or several, to the list.", "s = [2, 3]; s.append(4); s", grow),
    row("list.insert", "x, index, value", Handles, "Adds an item in front of a position.", "s = [2, 3]; s.insert(0, 1); s", grow),
    row("list.pop dict.pop", "x, index=-1", Handles, "Removes an item from the container, and gives it.", "s = [2, 3]; s.pop()", pop),
    row("list.reverse", "x", Handles, "Turns the list round.", "s = [2, 3]; s.reverse(); s", reverse),
    row("dict.update", "x, other", Handles, "Adds the items of another to the dict.", "d = dict(q=1); d.update(dict(k=2)); d", update),
    row("str.join", "x, items", Handles, "Some strings, with this one between them.", "\" \".join([\"b\", \"h\"])", join),
    row("str.split", "x, sep=None", Handles, "The parts of a string between separators.", "\"h.0.attn\".split(\".\")", split),
    row("str.startswith str.endswith", "x, part", Handles, "Whether a string starts or ends with another.", "\"cuda:0\".startswith(\"cuda\")", has_end),
];

fn entries<T>(call: &mut Call, read: impl FnOnce(&IndexMap<Key, Value>) -> T) -> Result<T> {
    match call.get("x")? {
        Value::Dict(items) => Ok(read(&items.get())),
        other => bail!("expected a dict, not {}", other.type_name()),
    }
}

fn listed(call: &mut Call, item: fn(&Key, &Value) -> Value) -> Result<Value> {
    entries(call, |items| Value::list(items.iter().map(|(key, value)| item(key, value))))
}

fn get(call: &mut Call) -> Result<Value> {
    let key: Key = call.get("key")?;
    Ok(entries(call, |items| items.get(&key).cloned())?.or(call.given("default")).into())
}

fn positions(call: &mut Call) -> Result<Vec<usize>> {
    let (items, wanted) = (call.get("x")?, call.get("value")?);
    let mut positions = Vec::new();
    for (position, item) in sequence::items(call.context, &items)?.iter().enumerate() {
        positions.extend(arithmetic::is_same_or_equal(call.context, item, &wanted)?.then_some(position));
    }
    Ok(positions)
}

fn index(call: &mut Call) -> Result<Value> {
    let first = positions(call)?.first().copied();
    first.map(Value::from).ok_or_else(|| error!("{} is not among the items", show::brief(&call.given("value").into())))
}

fn grow(call: &mut Call) -> Result<Value> {
    let (list, value, at) = (call.get("x")?, call.get("value")?, Some(call.get_or("index", isize::MAX)?));
    let place = Value::Slice(Slice { start: at, stop: at, step: None });
    let items = if call.name == "extend" { value } else { Value::list([value]) };
    sequence::write(&mut call.site(), &list, &place, Some(items)).map(Value::from)
}

fn pop(call: &mut Call) -> Result<Value> {
    let (container, index) = (call.get("x")?, call.get_or("index", Value::Int(-1))?);
    let result = sequence::read(call.context, &container, &index)?;
    sequence::write(&mut call.site(), &container, &index, None).map(|()| result)
}

fn reverse(call: &mut Call) -> Result<Value> {
    let list = call.get("x")?;
    let items = Value::list(sequence::items(call.context, &list)?.into_iter().rev());
    sequence::write(&mut call.site(), &list, &Value::Slice(Slice::default()), Some(items)).map(Value::from)
}

fn update(call: &mut Call) -> Result<Value> {
    let (Value::Dict(own), Value::Dict(other)) = (call.get("x")?, call.get("other")?) else {
        bail!("update takes a dict")
    };
    other
        .get()
        .iter()
        .try_for_each(|(key, value)| sequence::insert(&mut call.site(), &own, key.clone(), value.clone()))
        .map(Value::from)
}

fn join(call: &mut Call) -> Result<Value> {
    let (separator, items): (String, _) = (call.get("x")?, call.get("items")?);
    let mut text = String::new();
    for (nth, item) in sequence::items(call.context, &items)?.iter().enumerate() {
        text.extend([if nth > 0 { &separator } else { "" }, &call.convert::<String>(item)?]);
        show::check_length(&text)?;
    }
    Ok(text.into())
}

fn split(call: &mut Call) -> Result<Value> {
    let text: String = call.get("x")?;
    sequence::afford(call.context, text.len() / 2)?;
    Ok(Value::list(match call.optional::<String>("sep")? {
        Some(separator) if separator.is_empty() => bail!("the separator is empty"),
        Some(separator) => text.split(&separator).collect_vec(),
        None => text.split_whitespace().collect(),
    }))
}

fn has_end(call: &mut Call) -> Result<Value> {
    let (text, parts): (String, Vec<String>) = (call.get("x")?, call.get("part")?);
    let fits = |part: &String| if call.name == "startswith" { text.starts_with(part) } else { text.ends_with(part) };
    Ok(parts.iter().any(fits).into())
}
