//! Lists and tuples, and their methods.

use super::iteration::sorted;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Handles, Iterates};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::value::Slice;
use crate::eval::{Value, arithmetic, sequence, show};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "tuple", signature: "x=()", effect: Iterates,
        summary: "The items of a value; for a tensor, its rows.", example: "tuple(n + 1 for n in range(2))",
        run: |call| call.items("x").map(Value::tuple) },
    row! { spellings: "list list.copy", signature: "x=()", effect: Iterates,
        summary: "The items of a value; for a tensor, its rows.", example: "list(ones(2, 3).shape)",
        run: |call| call.items("x").map(Value::list) },
    row! { spellings: "list.index tuple.index", signature: "x, value", effect: Handles,
        summary: "Where a value first stands.", example: "(2, 0, 1).index(1)", run: |call| index(call).map(Value::from) },
    row! { spellings: "list.count tuple.count", signature: "x, value", effect: Handles,
        summary: "How often a value occurs.", example: "(1, 3, 1).count(1)", run: count },
    row! { spellings: "list.append", signature: "x, value", effect: Handles,
        summary: "Adds an item at the end.", example: "s = [2, 3]; s.append(4); s",
        run: |call| insert(call, isize::MAX, vec![call.value("value")]) },
    row! { spellings: "list.extend", signature: "x, items", effect: Iterates,
        summary: "Adds some items at the end.", example: "s = [2]; s.extend((3, 4)); s",
        run: |call| call.items("items").and_then(|items| insert(call, isize::MAX, items)) },
    row! { spellings: "list.insert", signature: "x, index, value", effect: Handles,
        summary: "Adds an item in front of a position.", example: "s = [2, 3]; s.insert(0, 1); s",
        run: |call| call.get("index").and_then(|at| insert(call, at, vec![call.value("value")])) },
    row! { spellings: "list.pop", signature: "x, index=-1", effect: Handles,
        summary: "Removes an item, and gives it.", example: "s = [2, 3]; s.pop()", run: |call| take(call, call.value("index")) },
    row! { spellings: "list.remove", signature: "x, value", effect: Handles,
        summary: "Removes the first item that equals a value.", example: "s = [2, 3]; s.remove(2); s",
        run: |call| index(call).and_then(|at| take(call, at.into())).map(|_| Value::None) },
    row! { spellings: "list.clear", signature: "x", effect: Handles,
        summary: "Removes every item.", example: "s = [2, 3]; s.clear(); s", run: |call| replace(call, Vec::new()) },
    row! { spellings: "list.reverse", signature: "x", effect: Handles,
        summary: "Turns the list round.", example: "s = [2, 3]; s.reverse(); s",
        run: |call| call.items("x").and_then(|items| replace(call, items.into_iter().rev().collect())) },
    row! { spellings: "list.sort", signature: "x, *, key=None, reverse=False", effect: Handles,
        summary: "Puts the items in order.", example: "s = [3, 2]; s.sort(); s",
        run: |call| sorted(call).and_then(|items| replace(call, items)) },
];

fn index(call: &mut Call) -> Result<usize> {
    let wanted = call.value("value");
    for (position, item) in call.value("x").parts().iter().enumerate() {
        call.context.tick(1)?;
        if arithmetic::is_same_or_equal(call.context, item, &wanted)? {
            return Ok(position);
        }
    }
    Err(error!("{} is not among the items", show::brief(&wanted)))
}

fn count(call: &mut Call) -> Result<Value> {
    let (wanted, mut count) = (call.value("value"), 0);
    for item in call.value("x").parts().iter() {
        call.context.tick(1)?;
        count += usize::from(arithmetic::is_same_or_equal(call.context, item, &wanted)?);
    }
    Ok(count.into())
}

fn insert(call: &mut Call, at: isize, items: Vec<Value>) -> Result<Value> {
    splice(call, Slice { start: Some(at), stop: Some(at), step: None }, items)
}

fn replace(call: &mut Call, items: Vec<Value>) -> Result<Value> {
    splice(call, Slice::default(), items)
}

fn splice(call: &mut Call, place: Slice, items: Vec<Value>) -> Result<Value> {
    let Value::List(list) = call.value("x") else { bail!("{} needs a list", call.name) };
    let (start, count, _) = place.resolve(list.with(|items| items.len()))?;
    sequence::splice(&mut call.site(), &list, start..start + count, items).map(Value::from)
}

fn take(call: &mut Call, index: Value) -> Result<Value> {
    let list = call.value("x");
    let item = sequence::read(call.context, &list, &index)?;
    sequence::write(&mut call.site(), &list, &index, None).map(|()| item)
}
