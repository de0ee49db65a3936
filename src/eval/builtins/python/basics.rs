//! Python's functions on single values: printing, converting and rounding.

use itertools::Itertools;
use num_complex::Complex64;

use super::library::operate;
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::Handles;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::{Arguments, Call};
use crate::eval::value::Slice;
use crate::eval::{Value, convert, sequence, show};
use crate::syntax::ast::BinaryOp;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "print", signature: "*values, sep=\" \", end=\"\\n\", flush=False", effect: Handles,
        summary: "Prints its arguments on one line.", example: "print(\"shape\", ones(2, 3).shape)", run: print },
    row! { spellings: "len", signature: "x", effect: Handles,
        summary: "The number of items; for a tensor, the size of axis 0.", example: "len(ones(2, 3))", run: |call| sequence::length(&call.value("x")).map(Value::from) },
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
        run: |call| Ok(show::text(call.context, &if call.is_bound("x") { call.given("x").into() } else { "".into() })?.into()) },
    row! { spellings: "repr", signature: "x", effect: Handles,
        summary: "A value as it would be typed.",
        example: "repr(\"a\")", run: |call| Ok(show::repr(call.context, &call.given("x").into())?.into()) },
    row! { spellings: "slice", signature: "*bounds", effect: Handles,
        summary: "What `start:stop:step` means in a subscript.",
        example: "arange(6)[slice(None, None, 2)]", run: slice },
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
    row! { spellings: "hex", signature: "x", effect: Handles,
        summary: "An int in base 16.", example: "hex(ones(4).address(3))", run: |call| digits(call, "#x") },
    row! { spellings: "bin", signature: "x", effect: Handles,
        summary: "An int in base 2.", example: "bin(5)", run: |call| digits(call, "#b") },
    row! { spellings: "format", signature: "x, spec=\"\"", effect: Handles,
        summary: "A value as an f-string's field would have it.", example: "format(5, \"04b\")", run: |call| {
            let (value, spec) = (call.value("x"), call.get::<String>("spec")?);
            show::format(call.context, &value, &spec).map(Value::from)
        } },
    row! { spellings: "ord", signature: "letter", effect: Handles,
        summary: "A letter's code.", example: "ord(\"a\")", run: |call| {
            let letter = call.get::<String>("letter")?.chars().exactly_one().map_err(|_| error!("ord takes one letter"))?;
            Ok(Value::Int(u32::from(letter).into()))
        } },
    row! { spellings: "chr", signature: "code", effect: Handles,
        summary: "The letter with a code.", example: "chr(97)", run: |call| {
            let letter = call.get::<usize>("code")?.try_into().ok().and_then(char::from_u32);
            Ok(letter.ok_or_else(|| error!("no letter has that code"))?.to_string().into())
        } },
    row! { spellings: "int.bit_length", signature: "x", effect: Handles,
        summary: "How many bits an int's magnitude takes.", example: "(64).bit_length()",
        run: |call| Ok(Value::Int((u128::BITS - call.get::<i128>("x")?.unsigned_abs().leading_zeros()).into())) },
];

fn print(call: &mut Call) -> Result<Value> {
    let (separator, end) = (call.get::<String>("sep")?, call.get::<String>("end")?);
    let mut line = String::new();
    for (nth, value) in call.items("values")?.iter().enumerate() {
        line.extend([if nth > 0 { &separator } else { "" }, &show::text(call.context, value)?]);
        show::check_length(&line)?;
    }
    call.runtime.write(&(line + &end));
    Ok(Value::None)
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
        let base = call.get::<usize>("base")?;
        let parsed = (2..=36).contains(&base).then(|| i128::from_str_radix(text.trim(), base as u32).ok());
        return Ok(parsed.flatten().ok_or_else(|| error!("{text:?} is no int in base {base}"))?.into());
    }
    match call.get::<Scalar>("x")?.as_integer() {
        Some(integer) => Ok(integer.into()),
        None => truncated(call.get("x")?),
    }
}

fn float(call: &mut Call) -> Result<Value> {
    Ok(Value::Float(match call.given("x") {
        Some(Value::Str(text)) => text.trim().parse().map_err(|_| error!("{text:?} is no number"))?,
        _ => call.get("x")?,
    }))
}

fn complex(call: &mut Call) -> Result<Value> {
    if let [Some(real @ Value::Array(_)), Some(imag)] = ["real", "imag"].map(|part| call.given(part)) {
        return call.in_library([real, imag].into());
    }
    let (real, imag) = (call.get::<Scalar>("real")?.to_complex(), call.get::<f64>("imag")?);
    Ok(Value::Complex(Complex64::new(real.re, real.im + imag)))
}

fn digits(call: &mut Call, spec: &str) -> Result<Value> {
    let number = call.get::<i128>("x")?.into();
    Ok(show::format(call.context, &number, spec)?.into())
}

fn slice(call: &mut Call) -> Result<Value> {
    let bounds: Vec<_> =
        call.items("bounds")?.iter().map(|bound| convert::slice_bound(call.context, bound)).try_collect()?;
    Ok(Value::Slice(match bounds[..] {
        [stop] => Slice { stop, ..Slice::default() },
        [start, stop] => Slice { start, stop, step: None },
        [start, stop, step] => Slice { start, stop, step },
        _ => bail!("slice takes 1 to 3 arguments"),
    }))
}

fn abs(call: &mut Call) -> Result<Value> {
    if let Some(x @ Value::Array(_)) = call.given("x") {
        return call.in_library([x].into());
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
        return call.in_library(Arguments { positional: vec![x], keywords: Vec::from_iter(decimals) });
    }
    let (integer, value) = (call.get::<Scalar>("x")?.as_integer(), call.get::<f64>("x")?);
    let to_tens = |digits: isize| {
        let zeros = digits.unsigned_abs().min(308);
        // Parsing rounds once, where a product with an inexact power of ten would round twice.
        format!("{}e{zeros}", (value / 10f64.powi(zeros as i32)).round_ties_even()).parse().unwrap_or(value)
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
