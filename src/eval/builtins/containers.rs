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
    row! { spellings: "dict.keys", signature: "x", effect: Handles,
        summary: "A list of a dict's keys.",
        example: "dict(q=1, k=2).keys()", run: |call| listed(call, |key, _| key.into()) },
    row! { spellings: "dict.values", signature: "x", effect: Handles,
        summary: "A list of a dict's values.",
        example: "dict(q=1, k=2).values()", run: |call| listed(call, |_, value| value.clone()) },
    row! { spellings: "dict.items", signature: "x", effect: Handles,
        summary: "A list of a dict's (key, value) pairs.",
        example: "dict(q=1, k=2).items()",
        run: |call| listed(call, |key, value| Value::tuple([key.into(), value.clone()])) },
    row! { spellings: "dict.get", signature: "x, key, default=None", effect: Handles,
        summary: "The value under a key, or a default.", example: "dict(q=1).get(\"k\", 0)", run: get },
    row! { spellings: "list.index tuple.index", signature: "x, value", effect: Handles,
        summary: "Where a value first stands.", example: "(2, 0, 1).index(1)", run: index },
    row! { spellings: "list.count tuple.count", signature: "x, value", effect: Handles,
        summary: "How often a value occurs.",
        example: "(1, 3, 1).count(1)", run: |call| Ok(positions(call)?.len().into()) },
    row! { spellings: "list.append list.extend", signature: "x, value", effect: Handles,
        summary: "Adds one item, or several, to the list.", example: "s = [2, 3]; s.append(4); s", run: grow },
    row! { spellings: "list.insert", signature: "x, index, value", effect: Handles,
        summary: "Adds an item in front of a position.", example: "s = [2, 3]; s.insert(0, 1); s", run: grow },
    row! { spellings: "list.pop dict.pop", signature: "x, index=-1", effect: Handles,
        summary: "Removes an item from the container, and gives it.", example: "s = [2, 3]; s.pop()", run: pop },
    row! { spellings: "list.reverse", signature: "x", effect: Handles,
        summary: "Turns the list round.", example: "s = [2, 3]; s.reverse(); s", run: reverse },
    row! { spellings: "dict.update", signature: "x, other", effect: Handles,
        summary: "Adds the items of another to the dict.",
        example: "d = dict(q=1); d.update(dict(k=2)); d", run: update },
    row! { spellings: "str.join", signature: "x, items", effect: Handles,
        summary: "Some strings, with this one between them.", example: "\" \".join([\"b\", \"h\"])", run: join },
    row! { spellings: "str.split", signature: "x, sep=None", effect: Handles,
        summary: "The parts of a string between separators.", example: "\"h.0.attn\".split(\".\")", run: split },
    row! { spellings: "str.startswith str.endswith", signature: "x, part", effect: Handles,
        summary: "Whether a string starts or ends with another.",
        example: "\"cuda:0\".startswith(\"cuda\")", run: has_end },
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
