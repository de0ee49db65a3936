//! Dicts and sets, and their methods.

use itertools::Itertools;

use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Handles, Iterates};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::collections::DictEdit;
use crate::eval::heap::Shared;
use crate::eval::{Dict, Key, Value, arithmetic, iterate, sequence, show};
use crate::syntax::ast::{BinaryOp, CompareOp};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "dict dict.copy OrderedDict collections.OrderedDict", signature: "*pairs, **items", effect: Iterates,
        summary: "A dict, from another, from pairs or from keywords.", example: "dict([(\"q\", 1)], k=2)",
        run: |call| call.items("pairs").and_then(|sources| entries(call, &sources)).map(Value::dict) },
    row! { spellings: "dict.keys", signature: "x", effect: Handles,
        summary: "A list of a dict's keys, which compares and combines with another as a set does.",
        example: "dict(q=1, k=2).keys()", run: keys },
    row! { spellings: "dict.values", signature: "x", effect: Handles,
        summary: "A list of a dict's values.", example: "dict(q=1, k=2).values()",
        run: |call| listed(call, 1, |_, value| value.clone()) },
    row! { spellings: "dict.items", signature: "x", effect: Handles,
        summary: "A list of a dict's (key, value) pairs.", example: "dict(q=1, k=2).items()",
        run: |call| listed(call, 6, |key, value| Value::tuple([key.into(), value.clone()])) },
    row! { spellings: "dict.item", signature: "x", effect: Handles,
        summary: "The dict itself, so that NumPy's `np.load(path, allow_pickle=True).item()` works.",
        example: "dict(q=1).item()", run: |call| Ok(call.value("x")) },
    row! { spellings: "dict.get", signature: "x, key, default=None", effect: Handles,
        summary: "The value under a key, or a default.", example: "dict(q=1).get(\"k\", 0)",
        run: |call| Ok(find(call)?.unwrap_or(call.value("default"))) },
    row! { spellings: "dict.setdefault", signature: "x, key, default=None", effect: Handles,
        summary: "The value under a key, after a default is put there if it has none.",
        example: "d = {}; d.setdefault(\"k\", []).append(1); d", run: set_default },
    row! { spellings: "dict.pop", signature: "x, key, default=None", effect: Handles,
        summary: "Removes a key and gives its value, or else a default.", example: "dict(q=1).pop(\"q\")", run: |call| {
            if call.is_bound("default") && find(call)?.is_none() { Ok(call.value("default")) } else { remove(call) }
        } },
    row! { spellings: "dict.popitem", signature: "x", effect: Handles,
        summary: "Removes the last (key, value) pair, and gives it.", example: "dict(q=1, k=2).popitem()", run: pop_item },
    row! { spellings: "dict.update", signature: "*pairs, **items", effect: Iterates,
        summary: "Adds the items of another dict, pairs or keywords.", example: "d = dict(q=1); d.update(dict(k=2)); d",
        run: update },
    row! { spellings: "dict.clear set.clear", signature: "x", effect: Handles,
        summary: "Removes every item.", example: "d = dict(q=1); d.clear(); d",
        run: |call| {
        receiver(call)?.edit(call.runtime.heap, DictEdit::Replace(Box::default()));
        Ok(Value::None)
    } },
    row! { spellings: "set set.copy", signature: "x=()", effect: Iterates,
        summary: "A set of the items. Sets have `|`, `&`, `-`, `^` and `<=`.", example: "set([2, 1, 2])",
        run: |call| members(call, "x").map(Value::set) },
    row! { spellings: "set.add", signature: "x, key", effect: Handles,
        summary: "Adds a member.", example: "s = {1}; s.add(2); s",
        run: |call| call.get("key").and_then(|key| add(call, vec![key])) },
    row! { spellings: "set.update", signature: "x, items", effect: Iterates,
        summary: "Adds some members.", example: "s = {1}; s.update([2, 3]); s",
        run: |call| members(call, "items").and_then(|keys| add(call, keys)) },
    row! { spellings: "set.remove", signature: "x, key", effect: Handles,
        summary: "Removes a member.", example: "s = {1, 2}; s.remove(2); s", run: remove },
    row! { spellings: "set.discard", signature: "x, key", effect: Handles,
        summary: "Removes a member, if it is one.", example: "s = {1, 2}; s.discard(3); s",
        run: |call| if find(call)?.is_some() { remove(call) } else { Ok(Value::None) } },
    row! { spellings: "set.union", signature: "x, items", effect: Iterates,
        summary: "`x | set(items)`.", example: "{1}.union([2])", run: |call| combine(call, BinaryOp::Or) },
    row! { spellings: "set.intersection", signature: "x, items", effect: Iterates,
        summary: "`x & set(items)`.", example: "{1, 2}.intersection([2])", run: |call| combine(call, BinaryOp::And) },
    row! { spellings: "set.difference", signature: "x, items", effect: Iterates,
        summary: "`x - set(items)`.", example: "{1, 2}.difference([2])", run: |call| combine(call, BinaryOp::Sub) },
    row! { spellings: "set.issubset", signature: "x, items", effect: Iterates,
        summary: "`x <= set(items)`.", example: "{1}.issubset([1, 2])", run: |call| {
            let (set, other) = (call.value("x"), Value::set(members(call, "items")?));
            arithmetic::compare(call.context, CompareOp::Le, &set, &other)
        } },
];

fn receiver(call: &Call) -> Result<Shared<Dict>> {
    match call.value("x") {
        Value::Dict(dict) | Value::Set(dict) => Ok(dict),
        other => bail!("expected a dict, not {}", other.type_name()),
    }
}

/// The entries of some dicts or sequences of pairs, and then of the call's keywords.
fn entries(call: &mut Call, sources: &[Value]) -> Result<Vec<(Key, Value)>> {
    let mut entries = Vec::new();
    for source in sources.iter().chain(&call.given("items")) {
        if let Some(other) = source.as_dict() {
            sequence::afford(call.context, 2 * other.len())?;
            entries.extend(other.iter().map(|(key, value)| (key.clone(), value.clone())));
            continue;
        }
        for pair in iterate::collect(&mut call.site(), source)? {
            let [key, value] = &sequence::items(call.context, &pair).unwrap_or_default()[..] else {
                bail!("{} is no (key, value) pair", show::brief(&pair))
            };
            call.context.tick(1)?;
            entries.push((Key::new(key)?, value.clone()));
        }
    }
    Ok(entries)
}

/// The receiver is among the pairs, so that any word can be a keyword.
fn update(call: &mut Call) -> Result<Value> {
    let [Value::Dict(dict), sources @ ..] = &call.items("pairs")?[..] else { bail!("update needs a dict") };
    let entries = entries(call, sources)?;
    entries
        .into_iter()
        .try_for_each(|(key, value)| sequence::insert(&mut call.site(), dict, key, value))
        .map(Value::from)
}

/// A list with an item for each entry, which takes the memory of so many values.
fn listed(call: &mut Call, weight: usize, item: fn(&Key, &Value) -> Value) -> Result<Value> {
    let dict = receiver(call)?.get();
    sequence::find_room(call.context, dict.len() * weight)?;
    sequence::gather(call.context, dict.len(), dict.iter().map(|(key, value)| item(key, value))).map(Value::list)
}

fn keys(call: &mut Call) -> Result<Value> {
    let keys = listed(call, 2, |key, _| key.into())?;
    if let Value::List(list) = &keys {
        list.prepare(|items| items.are_keys = true);
    }
    Ok(keys)
}

fn find(call: &mut Call) -> Result<Option<Value>> {
    let key: Key = call.get("key")?;
    Ok(receiver(call)?.get().get(&key).cloned())
}

fn set_default(call: &mut Call) -> Result<Value> {
    let (dict, key, default) = (receiver(call)?, call.get("key")?, call.value("default"));
    find(call)?.map_or_else(|| sequence::insert(&mut call.site(), &dict, key, default.clone()).map(|()| default), Ok)
}

fn remove(call: &mut Call) -> Result<Value> {
    let (dict, key) = (receiver(call)?, call.get("key")?);
    sequence::remove(&mut call.site(), &dict, &key)
}

fn pop_item(call: &mut Call) -> Result<Value> {
    let dict = receiver(call)?;
    let key = dict.with(|items| items.keys().last().cloned()).ok_or_else(|| error!("the dict is empty"))?;
    Ok(Value::tuple([(&key).into(), sequence::remove(&mut call.site(), &dict, &key)?]))
}

fn members(call: &mut Call, parameter: &str) -> Result<Vec<Key>> {
    let items = call.items(parameter)?;
    sequence::find_room(call.context, 3 * items.len())?;
    items.iter().map(|item| call.context.task.check().and_then(|()| Key::new(item))).try_collect()
}

fn add(call: &mut Call, keys: Vec<Key>) -> Result<Value> {
    let set = receiver(call)?;
    keys.into_iter().try_for_each(|key| sequence::insert(&mut call.site(), &set, key, Value::None)).map(Value::from)
}

fn combine(call: &mut Call, op: BinaryOp) -> Result<Value> {
    let (set, other) = (call.value("x"), Value::set(members(call, "items")?));
    arithmetic::binary(call.context, op, &set, &other)
}
