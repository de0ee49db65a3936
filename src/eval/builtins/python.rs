//! Python's own functions.

use crate::eval::heap::Shared;
use itertools::Itertools;
use num_complex::Complex64;
use std::sync::Arc;

use super::Effect::Handles;
use super::{Builtin, row};
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};
use crate::eval::call::{Arguments, Call, Site};
use crate::eval::value::{Owner, Slice};
use crate::eval::{Key, Namespace, Value, arithmetic, convert, dispatch, sequence, show};
use crate::syntax::ast::{BinaryOp, CompareOp};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "print", signature: "*values, sep=\" \", end=\"\\n\", flush=False", effect: Handles,
        summary: "Prints its arguments on one line.", example: "print(\"shape\", ones(2, 3).shape)", run: print },
    row! { spellings: "len", signature: "x", effect: Handles,
        summary: "The number of items; for a tensor, the size of axis 0.", example: "len(ones(2, 3))", run: len },
    row! { spellings: "range", signature: "start, stop=None, step=1", effect: Handles,
        summary: "A list of evenly spaced ints.", example: "range(0, 10, 3)", run: range },
    row! { spellings: "int", signature: "x=0, base=10", effect: Handles,
        summary: "A number, a string or a one-element tensor as an int, cut towards zero.",
        example: "int(7 / 2)", run: int },
    row! { spellings: "float", signature: "x=0.0", effect: Handles,
        summary: "A number, a string or a one-element tensor as a float.", example: "float(\"-inf\")", run: float },
    row! { spellings: "complex", signature: "real=0, imag=0", effect: Handles,
        summary: "A complex number; with tensors, `torch.complex`.", example: "complex(1, 2)", run: complex },
    row! { spellings: "bool", signature: "x=False", effect: Handles,
        summary: "Python's truth of a value.",
        example: "bool(ones(1))", run: |call| Ok(call.get::<bool>("x")?.into()) },
    row! { spellings: "str", signature: "x=\"\"", effect: Handles,
        summary: "A value as `print` shows it.",
        example: "str(ones(2).dtype)",
        run: |call| Ok(show::text(call.context, &call.given("x").unwrap_or("".into()))?.into()) },
    row! { spellings: "repr", signature: "x", effect: Handles,
        summary: "A value as it would be typed.",
        example: "repr(\"a\")", run: |call| Ok(show::repr(call.context, &call.given("x").into())?.into()) },
    row! { spellings: "hex bin", signature: "x", effect: Handles,
        summary: "An int in base 16 or 2.", example: "hex(ones(4).address(3))", run: digits },
    row! { spellings: "tuple list", signature: "x=()", effect: Handles,
        summary: "The items of a value; for a tensor, its rows.", example: "list(ones(2, 3).shape)", run: collect },
    row! { spellings: "dict", signature: "*pairs, **items", effect: Handles,
        summary: "A dict, from another, from pairs or from keywords.",
        example: "dict(q=ones(2), k=zeros(2))", run: dict },
    row! { spellings: "SimpleNamespace", signature: "**attributes", effect: Handles,
        summary: "An object with these attributes, and any that are assigned later, to pass as `self`.",
        example: "SimpleNamespace(n_head=4).n_head",
        run: |call| Ok(Value::object(Namespace(Shared::new(call.get::<Value>("attributes")?.as_dict().map(Arc::unwrap_or_clone).unwrap_or_default())))) },
    row! { spellings: "slice", signature: "*bounds", effect: Handles,
        summary: "What `start:stop:step` means in a subscript.",
        example: "arange(6)[slice(None, None, 2)]", run: slice },
    row! { spellings: "min max", signature: "*values, **options", effect: Handles,
        summary: "The least or greatest of some values; with a tensor, its library's function.",
        example: "max(ones(2, 3).shape)", run: extreme },
    row! { spellings: "sum", signature: "*values, **options", effect: Handles,
        summary: "The sum of a sequence; with a tensor, its library's function.", example: "sum([1, 2, 3])", run: sum },
    row! { spellings: "any all", signature: "*values, **options", effect: Handles,
        summary: "Whether some or every item is true; with a tensor, its library's function.",
        example: "all([1, 2])", run: quantify },
    row! { spellings: "abs", signature: "x", effect: Handles,
        summary: "The magnitude of a number or a tensor.", example: "abs(-3)", run: abs },
    row! { spellings: "round", signature: "x, ndigits|decimals=None", effect: Handles,
        summary: "Rounds a number or a tensor, with ties to even.", example: "round(2.5)", run: round },
    row! { spellings: "pow", signature: "x, y", effect: Handles,
        summary: "`x ** y`.", example: "pow(2, 10)", run: |call| operate(call, BinaryOp::Pow) },
    row! { spellings: "divmod", signature: "x, y", effect: Handles,
        summary: "`(x // y, x % y)`.",
        example: "divmod(22, 4)",
        run: |call| Ok(Value::tuple([operate(call, BinaryOp::FloorDiv)?, operate(call, BinaryOp::Rem)?])) },
    row! { spellings: "reversed", signature: "x", effect: Handles,
        summary: "A list of the items, last first.",
        example: "tuple(reversed(range(3)))", run: |call| Ok(Value::list(items(call, "x")?.into_iter().rev())) },
    row! { spellings: "sorted", signature: "x, *, reverse=False", effect: Handles,
        summary: "A list of some numbers or strings in order.", example: "sorted(ones(2, 3).stride())", run: sorted },
    row! { spellings: "zip", signature: "*sequences", effect: Handles,
        summary: "A list of tuples, one item from each sequence.",
        example: "zip(ones(2, 3).shape, ones(2, 3).stride())", run: zip },
    row! { spellings: "enumerate", signature: "x", effect: Handles,
        summary: "A list of (position, item) pairs.",
        example: "enumerate(\"NCHW\")",
        run: |call| Ok(Value::list(items(call, "x")?.into_iter().enumerate().map(|(nth, item)| Value::tuple([nth.into(), item])))) },
    row! { spellings: "torch._assert", signature: "test, message", effect: Handles,
        summary: "`assert test, message`.",
        example: "torch._assert(2 > 1, \"order\")",
        run: |call| if call.get("test")? { Ok(Value::None) } else { bail!("assertion failed: {}", call.get::<String>("message")?) } },
    row! { spellings: "isinstance", signature: "x, types", effect: Handles,
        summary: "Whether a value has one of some types.", example: "isinstance(2, (int, float))", run: is_instance },
];

fn items(call: &mut Call, parameter: &str) -> Result<Vec<Value>> {
    call.given(parameter).map_or(Ok(Vec::new()), |value| sequence::items(call.context, &value))
}

fn operate(call: &mut Call, op: BinaryOp) -> Result<Value> {
    arithmetic::binary(call.context, op, &call.given("x").into(), &call.given("y").into())
}

/// Hands a call over to the function of the same name in its tensor's library.
fn in_library(call: &mut Call, positional: Vec<Value>, keywords: Vec<(String, Value)>) -> Result<Value> {
    let function = dispatch::function(call.name, Owner::Module(call.rules.either("torch", "np")));
    let mut site = Site { context: call.context, runtime: call.runtime };
    dispatch::call(&mut site, &function, Arguments { positional, keywords })
}

/// The values of a `*values, **options` row, unless they start with a tensor and so are the library's to answer.
fn plain_values(call: &mut Call) -> Result<Result<Vec<Value>, Value>> {
    let (values, mut options) = (items(call, "values")?, Vec::new());
    if let Some(given) = call.given("options").and_then(|options| options.as_dict()) {
        for (name, value) in given.iter() {
            options.push((call.convert::<String>(&name.into())?, value.clone()));
        }
    }
    let is_among_numbers = matches!(call.name, "min" | "max") && values.len() > 1 && options.is_empty();
    if options.is_empty() && matches!(&values[..], [Value::Array(x), ..] if x.get().rank() > 1) {
        let (name, module) = (call.name, call.rules.either("torch", "np"));
        call.context
            .note(format!("{name} of a tensor is {module}.{name} here; Python's own would go through its rows"));
    }
    match (values.first(), options.first()) {
        (Some(Value::Array(x)), _) if x.get().rank() > 0 || !is_among_numbers => {
            in_library(call, values, options).map(Err)
        }
        (_, Some((name, _))) => bail!("{} takes {name}= only with a tensor", call.name),
        (None, _) => bail!("{} needs an argument", call.name),
        _ => Ok(Ok(values)),
    }
}

fn print(call: &mut Call) -> Result<Value> {
    let (separator, end) = (call.get_or("sep", " ".to_owned())?, call.get_or("end", "\n".to_owned())?);
    let mut line = String::new();
    for (nth, value) in items(call, "values")?.iter().enumerate() {
        line.extend([if nth > 0 { &separator } else { "" }, &show::text(call.context, value)?]);
        show::check_length(&line)?;
    }
    call.runtime.print(&(line + end.strip_suffix('\n').unwrap_or(&end)));
    Ok(Value::None)
}

fn len(call: &mut Call) -> Result<Value> {
    Ok(Value::from(match call.get("x")? {
        Value::Tuple(items) => items.len(),
        Value::List(items) => items.get().len(),
        Value::Dict(items) | Value::Set(items) => items.get().len(),
        Value::Str(text) => text.chars().count(),
        Value::Array(array) => *array.get().shape().first().ok_or_else(|| error!("a 0-d tensor has no length"))?,
        Value::Object(object) if let Some(items) = object.items() => items.len(),
        other => bail!("this {} has no length", other.type_name()),
    }))
}

fn range(call: &mut Call) -> Result<Value> {
    let (first, step) = (call.get::<isize>("start")? as i128, call.get_or::<isize>("step", 1)? as i128);
    let (start, stop) = call.optional::<isize>("stop")?.map_or((0, first), |stop| (first, stop as i128));
    if step == 0 {
        bail!("a range's step cannot be 0");
    }
    let count = (((stop - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs() as usize);
    sequence::afford(call.context, count)?;
    Ok(Value::list((0..count).map(|nth| start + nth as i128 * step)))
}

pub fn truncated(value: f64) -> Result<Value> {
    if value.abs() < i128::MAX as f64 {
        Ok(Value::Int(value as i128))
    } else {
        bail!("{} is no int that tx can hold", show::float(value))
    }
}

fn int(call: &mut Call) -> Result<Value> {
    if let Some(Value::Str(text)) = call.given("x") {
        let base = call.get_or::<usize>("base", 10)?;
        let parsed = (2..=36).contains(&base).then(|| i128::from_str_radix(text.trim(), base as u32).ok());
        return Ok(parsed.flatten().ok_or_else(|| error!("{text:?} is no int in base {base}"))?.into());
    }
    match call.get_or("x", Scalar::Int(0))?.as_integer() {
        Some(integer) => Ok(integer.into()),
        None => truncated(call.get("x")?),
    }
}

fn float(call: &mut Call) -> Result<Value> {
    Ok(Value::Float(match call.given("x") {
        Some(Value::Str(text)) => text.trim().parse().map_err(|_| error!("{text:?} is no number"))?,
        _ => call.get_or("x", 0.0)?,
    }))
}

fn complex(call: &mut Call) -> Result<Value> {
    if let [Some(real @ Value::Array(_)), Some(imag)] = ["real", "imag"].map(|part| call.given(part)) {
        return in_library(call, vec![real, imag], Vec::new());
    }
    let (real, imag) = (call.get_or("real", Scalar::Int(0))?.to_complex(), call.get_or("imag", 0.0)?);
    Ok(Value::Complex(Complex64::new(real.re, real.im + imag)))
}

fn digits(call: &mut Call) -> Result<Value> {
    let number = call.get::<i128>("x")?.into();
    Ok(show::format(call.context, &number, if call.name == "hex" { "#x" } else { "#b" })?.into())
}

fn collect(call: &mut Call) -> Result<Value> {
    let items = items(call, "x")?;
    Ok(if call.name == "tuple" { Value::tuple(items) } else { Value::list(items) })
}

fn dict(call: &mut Call) -> Result<Value> {
    let mut pairs = Vec::new();
    for source in items(call, "pairs")?.into_iter().chain(call.given("items")) {
        if let Some(other) = source.as_dict() {
            pairs.extend(other.iter().map(|(key, value)| (key.clone(), value.clone())));
            continue;
        }
        for pair in sequence::items(call.context, &source)? {
            let [key, value] = &pair.parts()[..] else { bail!("{} is no (key, value) pair", show::brief(&pair)) };
            pairs.push((call.convert::<Key>(key)?, value.clone()));
        }
    }
    Ok(Value::dict(pairs))
}

fn slice(call: &mut Call) -> Result<Value> {
    let bounds: Vec<_> =
        items(call, "bounds")?.iter().map(|bound| convert::slice_bound(call.context, bound)).try_collect()?;
    Ok(Value::Slice(match bounds[..] {
        [stop] => Slice { stop, ..Slice::default() },
        [start, stop] => Slice { start, stop, step: None },
        [start, stop, step] => Slice { start, stop, step },
        _ => bail!("slice takes 1 to 3 arguments"),
    }))
}

fn extreme(call: &mut Call) -> Result<Value> {
    let values = match plain_values(call)? {
        Err(answer) => return Ok(answer),
        Ok(values) if values.len() == 1 => sequence::items(call.context, &values[0])?,
        Ok(values) => values,
    };
    let (beats, mut values) = (if call.name == "min" { CompareOp::Lt } else { CompareOp::Gt }, values.into_iter());
    let first = values.next().ok_or_else(|| error!("an empty sequence has no {}", call.name))?;
    values.try_fold(first, |best, value| {
        Ok(if arithmetic::holds(call.context, beats, &value, &best)? { value } else { best })
    })
}

fn sum(call: &mut Call) -> Result<Value> {
    let (terms, start) = match plain_values(call)?.as_deref() {
        Err(answer) => return Ok(answer.clone()),
        Ok([terms]) => (terms.clone(), Value::Int(0)),
        Ok([terms, start]) => (terms.clone(), start.clone()),
        Ok(_) => bail!("sum takes one sequence, and perhaps a start"),
    };
    sequence::items(call.context, &terms)?.iter().try_fold(start, |total, term| {
        call.context.task.check()?;
        arithmetic::binary(call.context, BinaryOp::Add, &total, term)
    })
}

fn quantify(call: &mut Call) -> Result<Value> {
    let decisive = call.name == "any";
    let items = match plain_values(call)?.as_deref() {
        Err(answer) => return Ok(answer.clone()),
        Ok([items]) => sequence::items(call.context, items)?,
        Ok(_) => bail!("{} takes one sequence", call.name),
    };
    let found =
        items.iter().map(|item| call.convert::<bool>(item)).process_results(|mut truths| truths.contains(&decisive))?;
    Ok((found == decisive).into())
}

fn abs(call: &mut Call) -> Result<Value> {
    if let Some(x @ Value::Array(_)) = call.given("x") {
        return in_library(call, vec![x], Vec::new());
    }
    let number: Scalar = call.get("x")?;
    Ok(match number.as_integer() {
        Some(integer) => integer.checked_abs().ok_or_else(|| error!("the result does not fit in 128 bits"))?.into(),
        None => number.to_complex().norm().into(),
    })
}

fn round(call: &mut Call) -> Result<Value> {
    if let Some(x @ Value::Array(_)) = call.given("x") {
        let decimals = call.given("ndigits").map(|digits| ("decimals".to_owned(), digits));
        return in_library(call, vec![x], Vec::from_iter(decimals));
    }
    let (integer, value) = (call.get::<Scalar>("x")?.as_integer(), call.get::<f64>("x")?);
    let to_tens = |digits: isize| {
        let unit = 10f64.powi(digits.unsigned_abs().min(308) as i32);
        (value / unit).round_ties_even() * unit
    };
    match (integer, call.optional::<isize>("ndigits")?) {
        (Some(integer), None | Some(0..)) => Ok(integer.into()),
        (Some(integer), Some(digits)) => {
            let Some(unit) = 10i128.checked_pow(digits.unsigned_abs().min(99) as u32) else { return Ok(0i128.into()) };
            let (units, rest) = (integer.div_euclid(unit), integer.rem_euclid(unit));
            let rounds_up = rest > unit - rest || (rest == unit - rest && units % 2 != 0);
            let rounded = (units + i128::from(rounds_up)).checked_mul(unit);
            Ok(rounded.ok_or_else(|| error!("the result does not fit in 128 bits"))?.into())
        }
        (None, None) => truncated(value.round_ties_even()),
        (None, Some(digits @ ..0)) => Ok(to_tens(digits).into()),
        // Printing rounds the exact binary value, as Python does.
        (None, Some(digits)) => Ok(format!("{value:.*}", digits.min(400) as usize).parse().unwrap_or(value).into()),
    }
}

fn sorted(call: &mut Call) -> Result<Value> {
    let (mut items, is_reversed) = (items(call, "x")?, call.get("reverse")?);
    let is_text = |item: &Value| matches!(item, Value::Str(_));
    if !items.iter().all(is_text) && !items.iter().all(|item| item.as_scalar().is_some()) {
        bail!("sorted needs only numbers or only strings");
    }
    // Ints too close for a float to tell apart are told apart as ints.
    let real = |item: &Value| item.as_scalar().map_or(0.0, Scalar::to_f64) + 0.0;
    let whole = |item: &Value| item.as_scalar().and_then(Scalar::as_integer).unwrap_or(real(item) as i128);
    items.sort_by(|a, b| match if is_reversed { (b, a) } else { (a, b) } {
        (Value::Str(a), Value::Str(b)) => a.cmp(b),
        (a, b) => real(a).total_cmp(&real(b)).then(whole(a).cmp(&whole(b))),
    });
    Ok(Value::list(items))
}

fn zip(call: &mut Call) -> Result<Value> {
    let columns: Vec<_> =
        items(call, "sequences")?.iter().map(|each| sequence::items(call.context, each)).try_collect()?;
    let rows = columns.iter().map(Vec::len).min().unwrap_or(0);
    Ok(Value::list((0..rows).map(|row| Value::tuple(columns.iter().map(|column| column[row].clone())))))
}

fn is_instance(call: &mut Call) -> Result<Value> {
    let (value, types) = (call.get::<Value>("x")?, call.get::<Vec<Value>>("types")?);
    let mut verdict = false;
    for wanted in &types {
        let name = match wanted {
            Value::Function(function) => function.name.as_str(),
            Value::Symbol(name) => name,
            other => bail!("this {} is no type", other.type_name()),
        };
        verdict |= name == dispatch::method_owner(&value) || (name == "int" && matches!(value, Value::Bool(_)));
    }
    Ok(verdict.into())
}
