//! Python's operators on values that are no tensors. Ints have 128 bits, and say so when they run out.

use num_complex::Complex64;

use crate::dtype::Scalar;
use crate::error::{Error, Result, bail, error};
use crate::eval::{Key, Value, sequence};
use crate::syntax::ast::{BinaryOp, UnaryOp};
use crate::tensor::Context;

pub fn unary(op: UnaryOp, x: &Value) -> Result<Value> {
    Ok(match (op, x, x.as_scalar().and_then(Scalar::as_integer)) {
        (UnaryOp::Plus, _, Some(number)) => number.into(),
        (UnaryOp::Minus, _, Some(number)) => number.checked_neg().ok_or_else(too_large)?.into(),
        (UnaryOp::Invert, _, Some(number)) => (!number).into(),
        (UnaryOp::Plus, Value::Float(_) | Value::Complex(_), _) => x.clone(),
        (UnaryOp::Minus, Value::Float(number), _) => Value::Float(-number),
        (UnaryOp::Minus, Value::Complex(number), _) => Value::Complex(-number),
        (UnaryOp::Invert, ..) => bail!("~ needs an int or a tensor, not {}", x.type_name()),
        _ => bail!("a sign needs a number or a tensor, not {}", x.type_name()),
    })
}

pub fn binary(context: &mut Context, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
    let result = match (a.as_scalar(), b.as_scalar()) {
        (Some(a), Some(b)) => numbers(op, a, b)?,
        _ => containers(context, op, a, b)?,
    };
    result.ok_or_else(|| {
        let refusal = error!("{} has no meaning between {} and {}", op.symbol(), a.type_name(), b.type_name());
        match (op, a, b) {
            (BinaryOp::Add, Value::Tuple(_), Value::List(_)) | (BinaryOp::Add, Value::List(_), Value::Tuple(_)) => {
                refusal.with_fix("make both tuples with tuple(…), or write (*a, *b)")
            }
            (BinaryOp::Rem | BinaryOp::Add, Value::Str(_), _) => refusal.with_fix("write an f-string: f\"{x}\""),
            (_, Value::Tuple(_) | Value::List(_), _) => refusal.with_fix("tensor(…) makes a tensor of a sequence"),
            _ => refusal,
        }
    })
}

fn too_large() -> Error {
    error!("the result is past the limit of 128 bits for an int").with_fix("write one number as a float")
}

fn numbers(op: BinaryOp, a: Scalar, b: Scalar) -> Result<Option<Value>> {
    let divides = matches!(op, BinaryOp::Div | BinaryOp::FloorDiv | BinaryOp::Rem);
    if (divides && !b.is_nonzero()) || (op == BinaryOp::Pow && !a.is_nonzero() && b.to_f64() < 0.0) {
        bail!("division by zero");
    }
    match (op, a, b) {
        (BinaryOp::And, Scalar::Bool(a), Scalar::Bool(b)) => Ok(Some((a & b).into())),
        (BinaryOp::Or, Scalar::Bool(a), Scalar::Bool(b)) => Ok(Some((a | b).into())),
        (BinaryOp::Xor, Scalar::Bool(a), Scalar::Bool(b)) => Ok(Some((a ^ b).into())),
        (_, Scalar::Complex(_), _) | (_, _, Scalar::Complex(_)) => Ok(complexes(op, a.to_complex(), b.to_complex())),
        _ => match a.as_integer().zip(b.as_integer()) {
            Some((a, b)) => integers(op, a, b),
            None => floats(op, a.to_f64(), b.to_f64()),
        },
    }
}

fn integers(op: BinaryOp, a: i128, b: i128) -> Result<Option<Value>> {
    let borrows = |remainder: i128| remainder != 0 && (remainder < 0) != (b < 0);
    let result = match op {
        BinaryOp::MatMul => return Ok(None),
        BinaryOp::Div => return floats(op, a as f64, b as f64),
        BinaryOp::Pow if b < 0 => return floats(op, a as f64, b as f64),
        BinaryOp::Shl | BinaryOp::Shr if b < 0 => bail!("cannot shift by a negative count"),
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::FloorDiv => a.checked_div(b).map(|quotient| quotient - i128::from(borrows(a % b))),
        BinaryOp::Rem => Some(a.wrapping_rem(b)).map(|remainder| remainder + if borrows(remainder) { b } else { 0 }),
        // Past 128, only 0, 1 and -1 have a power that fits, and for them only parity counts.
        BinaryOp::Pow => a.checked_pow(b.min(128 + b % 2) as u32),
        BinaryOp::And => Some(a & b),
        BinaryOp::Or => Some(a | b),
        BinaryOp::Xor => Some(a ^ b),
        BinaryOp::Shl => Some(a << b.min(127)).filter(|shifted| a == 0 || (b < 128 && shifted >> b == a)),
        BinaryOp::Shr => Some(a >> b.min(127)),
    };
    Ok(Some(result.ok_or_else(too_large)?.into()))
}

fn floats(op: BinaryOp, a: f64, b: f64) -> Result<Option<Value>> {
    let borrows = a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
    Ok(Some(Value::Float(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::FloorDiv => ((a - a % b) / b - f64::from(borrows)).round().copysign(a / b),
        BinaryOp::Rem => if borrows { a % b + b } else { a % b }.copysign(b),
        BinaryOp::Pow if a < 0.0 && a.is_finite() && b.fract().abs() > 0.0 => {
            return Ok(complexes(op, a.into(), b.into()));
        }
        BinaryOp::Pow if a.is_finite() && b.is_finite() && a.powf(b).is_infinite() => {
            bail!("{a} ** {b} is too large for a float")
        }
        BinaryOp::Pow => a.powf(b),
        _ => return Ok(None),
    })))
}

fn complexes(op: BinaryOp, a: Complex64, b: Complex64) -> Option<Value> {
    Some(Value::Complex(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Pow if b.im == 0.0 && b.re.fract() == 0.0 && b.re.abs() <= 100.0 => a.powi(b.re as i32),
        BinaryOp::Pow if b.im == 0.0 => a.powf(b.re),
        BinaryOp::Pow => a.powc(b),
        _ => return None,
    }))
}

fn containers(context: &mut Context, op: BinaryOp, a: &Value, b: &Value) -> Result<Option<Value>> {
    let count = |value: &Value| value.as_scalar().and_then(Scalar::as_integer);
    let mut afford = |items: usize| sequence::afford(context, items);
    let like = |model: &Value, items: Vec<Value>| match model {
        Value::List(_) => Value::list(items),
        _ => Value::tuple(items),
    };
    let times = |number: i128| number.clamp(0, isize::MAX as i128) as usize;
    let is_alike = a.type_name() == b.type_name();
    let result = match (op, a, b, count(b)) {
        (BinaryOp::Mul, .., None) if count(a).is_some() => return containers(context, op, b, a),
        (BinaryOp::Add, Value::Str(a), Value::Str(b), _) => {
            afford(a.len() + b.len())?;
            format!("{a}{b}").into()
        }
        (BinaryOp::Add, ..)
            if let Some((first, second)) = a.as_sequence().zip(b.as_sequence()).filter(|_| is_alike) =>
        {
            like(a, sequence::gather(context, first.len() + second.len(), first.iter().chain(second.iter()).cloned())?)
        }
        (BinaryOp::Mul, Value::Str(text), _, Some(number)) => {
            afford(text.len().saturating_mul(times(number)))?;
            text.repeat(times(number)).into()
        }
        (BinaryOp::Mul, .., Some(number)) if let Some(items) = a.as_sequence() => {
            let length = items.len().saturating_mul(times(number));
            like(a, sequence::gather(context, length, items.iter().cycle().cloned())?)
        }
        (BinaryOp::Or, Value::Dict(first), Value::Dict(second), _) => {
            let (first, second) = (first.get(), second.get());
            afford(first.len() + second.len())?;
            Value::dict(first.iter().chain(second.iter()).map(|(key, value)| (key.clone(), value.clone())))
        }
        (BinaryOp::Or | BinaryOp::And | BinaryOp::Sub | BinaryOp::Xor, ..)
            if let Some([first, second]) = super::comparison::as_sets(a, b) =>
        {
            afford(first.len() + second.len())?;
            let is_kept = |key: &&Key| match (op, first.contains_key(*key), second.contains_key(*key)) {
                (BinaryOp::And, in_first, in_second) => in_first && in_second,
                (BinaryOp::Sub, _, in_second) => !in_second,
                (BinaryOp::Xor, in_first, in_second) => in_first != in_second,
                _ => true,
            };
            Value::set(first.keys().chain(second.keys()).filter(is_kept).cloned())
        }
        _ => return Ok(None),
    };
    Ok(Some(result))
}
