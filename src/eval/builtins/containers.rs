//! The methods of dicts, lists, tuples and strings that model code leans on.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Effect::Answers;
use super::{Builtin, row};
use crate::error::{Result, bail, error};
use crate::eval::call::Call;
use crate::eval::sequence::{self, Edited};
use crate::eval::value::Slice;
use crate::eval::{Key, Value, arithmetic, show};
use crate::syntax::ast::CompareOp;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row("dict.keys", "x", Answers, "A list of a dict's keys.", "dict(q=1, k=2).keys()", |call| listed(call, |key, _| key.into())),
    row("dict.values", "x", Answers, "A list of a dict's values.", "dict(q=1, k=2).values()", |call| listed(call, |_, value| value.clone())),
    row("dict.items", "x", Answers, "A list of a dict's (key, value) pairs.", "dict(q=1, k=2).items()", |call| listed(call, |key, value| Value::tuple([key.into(), value.clone()]))),
    row("dict.get", "x, key, default=None", Answers, "The value under a key, or a default.", "dict(q=1).get(\"k\", 0)", get),
    row("list.index tuple.index", "x, value", Answers, "Where a value first stands.", "(2, 0, 1).index(1)", index),
    row("list.count tuple.count", "x, value", Answers, "How often a value occurs.", "(1, 3, 1).count(1)", |call| Ok(positions(call)?.len().into())),
    row("list.append list.extend", "x, value", Answers, "Adds one item, or several, to the list in a variable.", "s = [2, 3]; s.append(4); s", grow),
    row("list.insert", "x, index, value", Answers, "Adds an item in front of a position.", "s = [2, 3]; s.insert(0, 1); s", grow),
    row("list.pop dict.pop", "x, index=-1", Answers, "Removes an item from the container in a variable, and gives it.", "s = [2, 3]; s.pop()", pop),
    row("list.reverse", "x", Answers, "Turns the list in a variable round.", "s = [2, 3]; s.reverse(); s", reverse),
    row("dict.update", "x, other", Answers, "Adds the items of another to the dict in a variable.", "d = dict(q=1); d.update(dict(k=2)); d", update),
    row("str.join", "x, items", Answers, "Some strings, with this one between them.", "\" \".join([\"b\", \"h\"])", join),
    row("str.split", "x, sep=None", Answers, "The parts of a string between separators.", "\"h.0.attn\".split(\".\")", split),
    row("str.startswith str.endswith", "x, part", Answers, "Whether a string starts or ends with another.", "\"cuda:0\".startswith(\"cuda\")", has_end),
];

fn entries<T>(call: &mut Call, read: impl FnOnce(&IndexMap<Key, Value>) -> T) -> Result<T> {
    match call.get("x")? {
        Value::Dict(items) => Ok(read(&items)),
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
        let is_equal = arithmetic::compare(call.context, CompareOp::Eq, item, &wanted)?;
        positions.extend(call.convert::<bool>(&is_equal)?.then_some(position));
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
    let container = sequence::with_item(call.context, &list, &place, Some(items))?;
    Ok(Value::object(Edited { container, result: Value::None }))
}

fn pop(call: &mut Call) -> Result<Value> {
    let (container, index) = (call.get("x")?, call.get_or("index", Value::Int(-1))?);
    let result = sequence::read(call.context, &container, &index)?;
    Ok(Value::object(Edited { container: sequence::with_item(call.context, &container, &index, None)?, result }))
}

fn reverse(call: &mut Call) -> Result<Value> {
    let list = call.get("x")?;
    let container = Value::list(sequence::items(call.context, &list)?.into_iter().rev());
    Ok(Value::object(Edited { container, result: Value::None }))
}

fn update(call: &mut Call) -> Result<Value> {
    let Value::Dict(other) = call.get("other")? else { bail!("update takes a dict") };
    let merged = |own: &IndexMap<Key, Value>| Value::dict(own.clone().into_iter().chain(IndexMap::clone(&other)));
    Ok(Value::object(Edited { container: entries(call, merged)?.within_limits()?, result: Value::None }))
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
