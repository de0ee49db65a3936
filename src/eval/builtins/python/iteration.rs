//! Python's functions that go through items.

use itertools::Itertools;

use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Handles, Iterates, Lists};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::{Arguments, Call};
use crate::eval::iterate::{self, Iter, IteratorObject};
use crate::eval::{Value, arithmetic};
use crate::syntax::ast::{BinaryOp, CompareOp};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "range", signature: "start, stop=None, step=1", effect: Lists,
        summary: "A list of evenly spaced ints.", example: "range(0, 10, 3)", run: range },
    row! { spellings: "zip", signature: "*sequences, strict=False", effect: Lists,
        summary: "A list of tuples, one item from each sequence.", example: "zip(ones(2, 3).shape, ones(2, 3).stride())",
        run: |call| Ok(Iter::Zip { columns: columns(call)?, is_strict: call.get("strict")? }.into_value()) },
    row! { spellings: "enumerate", signature: "x|iterable, start=0", effect: Lists,
        summary: "A list of (position, item) pairs.", example: "enumerate(\"NCHW\")",
        run: |call| Ok(Iter::Enumerate(call.iter("x")?.into(), call.get::<isize>("start")? as i128).into_value()) },
    row! { spellings: "reversed", signature: "x", effect: Handles,
        summary: "A list of the items, last first.", example: "tuple(reversed(range(3)))",
        run: |call| Ok(Value::list(call.items("x")?.into_iter().rev())) },
    row! { spellings: "iter", signature: "x", effect: Iterates,
        summary: "An iterator over the items.", example: "next(iter([4, 5]))", run: iter },
    row! { spellings: "next", signature: "iterator, default=None", effect: Iterates,
        summary: "An iterator's next item, or a default.", example: "next(n for n in range(9) if n * n > 9)", run: next },
    row! { spellings: "map", signature: "function, *sequences", effect: Iterates,
        summary: "An iterator over a function's results.", example: "list(map(abs, (-1, 2)))", run: |call| {
            let rows = Iter::Zip { columns: columns(call)?, is_strict: false };
            Ok(Iter::Map(call.value("function"), rows.into()).into_value())
        } },
    row! { spellings: "filter", signature: "function, x", effect: Iterates,
        summary: "An iterator over the items that a function holds true.", example: "list(filter(None, (0, 2)))",
        run: |call| Ok(Iter::Filter(call.value("function"), call.iter("x")?.into()).into_value()) },
    row! { spellings: "sorted", signature: "x, *, key=None, reverse=False", effect: Iterates,
        summary: "A list of the items in order.", example: "sorted(ones(2, 3).stride())",
        run: |call| sorted(call).map(Value::list) },
    row! { spellings: "min", signature: "*values, **options", effect: Handles,
        summary: "The least or greatest of some values, with `key=` and `default=`; with a tensor, its library's function.",
        example: "min(ones(2, 3).shape)", run: |call| extreme(call, CompareOp::Lt) },
    row! { spellings: "max", signature: "*values, **options", effect: Handles,
        summary: "The least or greatest of some values, with `key=` and `default=`; with a tensor, its library's function.",
        example: "max([\"b\", \"head\"], key=len)", run: |call| extreme(call, CompareOp::Gt) },
    row! { spellings: "sum", signature: "*values, **options", effect: Iterates,
        summary: "The sum of a sequence; with a tensor, its library's function.", example: "sum([1, 2, 3])", run: sum },
    row! { spellings: "any", signature: "*values, **options", effect: Iterates,
        summary: "Whether some or every item is true; with a tensor, its library's function.",
        example: "any([0, 2])", run: |call| quantify(call, true) },
    row! { spellings: "all", signature: "*values, **options", effect: Iterates,
        summary: "Whether some or every item is true; with a tensor, its library's function.",
        example: "all([0, 2])", run: |call| quantify(call, false) },
];

fn range(call: &mut Call) -> Result<Value> {
    let (first, step) = (call.get::<isize>("start")? as i128, call.get::<isize>("step")? as i128);
    let (next, stop) = call.optional::<isize>("stop")?.map_or((0, first), |stop| (first, stop as i128));
    if step == 0 {
        bail!("a range's step cannot be 0");
    }
    let left = (((stop - next) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs() as usize);
    Ok(Iter::Range { next, step, left }.into_value())
}

fn columns(call: &mut Call) -> Result<Vec<Iter>> {
    call.items("sequences")?.iter().map(|each| Iter::over(call.context, each)).collect()
}

fn iter(call: &mut Call) -> Result<Value> {
    let value = call.value("x");
    if value.as_object::<IteratorObject>().is_some() { Ok(value) } else { call.iter("x").map(Iter::into_value) }
}

fn next(call: &mut Call) -> Result<Value> {
    let value = call.value("iterator");
    if value.as_object::<IteratorObject>().is_none() {
        return Err(error!("this {} is no iterator", value.type_name()).with_fix("make one of it with iter(…)"));
    }
    let default = call.is_bound("default").then(|| call.value("default"));
    call.iter("iterator")?.next(&mut call.site())?.or(default).ok_or_else(|| error!("the iterator has no more items"))
}

/// A merge sort, since the standard one may not fail, and takes offence at an order that NaN breaks.
pub fn sorted(call: &mut Call) -> Result<Vec<Value>> {
    let (items, key, is_reversed) = (call.items("x")?, call.given("key"), call.get("reverse")?);
    let keys: Vec<_> = items.iter().map(|item| key_of(call, key.as_ref(), item)).try_collect()?;
    let overtakes = if is_reversed { CompareOp::Gt } else { CompareOp::Lt };
    let (mut order, mut width) = ((0..items.len()).collect_vec(), 1);
    while width < order.len() {
        let mut merged = Vec::with_capacity(order.len());
        for pair in order.chunks(2 * width) {
            let (mut left, mut right) = pair.split_at(width.min(pair.len()));
            while let ([first, ..], [second, ..]) = (left, right) {
                call.context.tick(1)?;
                let is_second = arithmetic::holds(call.context, overtakes, &keys[*second], &keys[*first])?;
                merged.extend(if is_second { &mut right } else { &mut left }.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        (order, width) = (merged, 2 * width);
    }
    Ok(order.into_iter().map(|nth| items[nth].clone()).collect())
}

fn key_of(call: &mut Call, key: Option<&Value>, item: &Value) -> Result<Value> {
    key.map_or_else(|| Ok(item.clone()), |key| iterate::call_with(&mut call.site(), key, item))
}

/// The arguments of a `*values, **options` row.
fn gathered(call: &mut Call) -> Result<Arguments> {
    let options = call.value("options").as_dict().unwrap_or_default();
    let keywords = options.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
    Ok(Arguments { positional: call.items("values")?, keywords })
}

/// Whether the arguments start with a tensor, and so are the library's to answer.
fn is_for_the_library(call: &mut Call, arguments: &Arguments) -> bool {
    let Some(x) = arguments.positional.first().and_then(Value::as_array) else { return false };
    let otherwise = match arguments.positional.len() {
        2.. => "not take the second argument for an axis",
        _ if x.rank() > 1 && arguments.keywords.is_empty() => "go through its rows",
        _ => return true,
    };
    let (name, module) = (call.name, call.rules.module());
    call.context.note(format!("{name} of a tensor is {module}.{name} here; Python's own would {otherwise}"));
    true
}

/// Takes out the keywords that Python's own function has, and refuses any other.
fn options<const N: usize>(call: &Call, arguments: &mut Arguments, names: [&str; N]) -> Result<[Option<Value>; N]> {
    let keywords = &mut arguments.keywords;
    let found = names.map(|name| Some(keywords.remove(keywords.iter().position(|(given, _)| given == name)?).1));
    match keywords.first() {
        Some((name, _)) => bail!("{} takes {name}= only with a tensor", call.name),
        None => Ok(found),
    }
}

fn extreme(call: &mut Call, beats: CompareOp) -> Result<Value> {
    let mut arguments = gathered(call)?;
    let is_pythons = match (&arguments.positional[..], &arguments.keywords[..]) {
        ([first, _, ..], []) => first.as_array().is_some_and(|x| x.rank() == 0),
        (_, keywords) => keywords.iter().any(|(name, _)| name == "key" || name == "default"),
    };
    if !is_pythons && is_for_the_library(call, &arguments) {
        return call.in_library(arguments);
    }
    let [key, default] = options(call, &mut arguments, ["key", "default"])?;
    let key = key.filter(|key| !matches!(key, Value::None));
    let mut values = match &arguments.positional[..] {
        [] => bail!("{} needs an argument", call.name),
        [only] => Iter::over(call.context, only)?,
        _ => call.iter("values")?,
    };
    let mut best = None;
    while let Some(value) = values.next(&mut call.site())? {
        let key = key_of(call, key.as_ref(), &value)?;
        if best.as_ref().map_or(Ok(true), |(_, best)| arithmetic::holds(call.context, beats, &key, best))? {
            best = Some((value, key));
        }
    }
    best.map(|(value, _)| value).or(default).ok_or_else(|| error!("an empty sequence has no {}", call.name))
}

fn sum(call: &mut Call) -> Result<Value> {
    let mut arguments = gathered(call)?;
    if is_for_the_library(call, &arguments) {
        return call.in_library(arguments);
    }
    let [start] = options(call, &mut arguments, ["start"])?;
    let (terms, start) = match (&arguments.positional[..], start) {
        ([terms], start) => (Iter::over(call.context, terms)?, start.unwrap_or(Value::Int(0))),
        ([terms, start], None) => (Iter::over(call.context, terms)?, start.clone()),
        _ => bail!("sum takes one sequence, and perhaps a start"),
    };
    fold(call, BinaryOp::Add, start, terms)
}

pub fn fold(call: &mut Call, op: BinaryOp, mut total: Value, mut terms: Iter) -> Result<Value> {
    while let Some(term) = terms.next(&mut call.site())? {
        total = arithmetic::binary(call.context, op, &total, &term)?;
    }
    Ok(total)
}

/// `any` ends at the first item that is true, and `all` at the first that is false.
fn quantify(call: &mut Call, decisive: bool) -> Result<Value> {
    let mut arguments = gathered(call)?;
    if is_for_the_library(call, &arguments) {
        return call.in_library(arguments);
    }
    options(call, &mut arguments, [])?;
    let [items] = &arguments.positional[..] else { bail!("{} takes one sequence", call.name) };
    let mut items = Iter::over(call.context, items)?;
    while let Some(item) = items.next(&mut call.site())? {
        if call.convert::<bool>(&item)? == decisive {
            return Ok(decisive.into());
        }
    }
    Ok((!decisive).into())
}
