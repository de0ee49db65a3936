//! `==`, `<`, `in` and `is`, on any values.

use std::cmp::Ordering;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Math;
use crate::backend::{Binary, ReduceOp};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::eval::convert::FromValue;
use crate::eval::value::Owner;
use crate::eval::walk::{MAX_DEPTH, too_deep};
use crate::eval::{Dict, Items, Key, Namespace, Rules, Value};
use crate::syntax::ast::CompareOp;
use crate::tensor::Context;

/// `a op b`: a tensor of bools if it compares a tensor with numbers, and else a bool.
pub fn compare(context: &mut Context, op: CompareOp, a: &Value, b: &Value) -> Result<Value> {
    let (kernel, holds): (_, fn(Ordering) -> bool) = match op {
        CompareOp::In | CompareOp::NotIn => return Ok((contains(context, b, a)? == (op == CompareOp::In)).into()),
        CompareOp::Is | CompareOp::IsNot => return Ok((is_same(a, b) == (op == CompareOp::Is)).into()),
        CompareOp::Eq => (Binary::Eq, Ordering::is_eq),
        CompareOp::Ne => (Binary::Ne, Ordering::is_ne),
        CompareOp::Lt => (Binary::Lt, Ordering::is_lt),
        CompareOp::Le => (Binary::Le, Ordering::is_le),
        CompareOp::Gt => (Binary::Gt, Ordering::is_gt),
        CompareOp::Ge => (Binary::Ge, Ordering::is_ge),
    };
    let asks_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
    if let Some(mut math) = Math::between(context, a, b) {
        let is_list = |value: &Value| value.as_sequence().is_some();
        let is_operand = |value: &Value| value.as_array().is_some() || value.as_scalar().is_some();
        if !asks_equality || [a, b].into_iter().all(|value| is_operand(value) || (is_list(value) && !math.is_torch())) {
            let [a, b] = math.operands([a, b])?;
            return Ok(math.rules.value(math.binary(kernel, a, b)?));
        }
        if is_list(a) || is_list(b) {
            context.note("in PyTorch a tensor never equals a list or a tuple; compare its .tolist()");
        }
        return Ok((op == CompareOp::Ne).into());
    }
    Ok(Value::Bool(match (a, b) {
        _ if let Some([a, b]) = as_sets(a, b) => inclusion(&a, &b).map_or(op == CompareOp::Ne, holds),
        _ if asks_equality => equal(context, a, b, MAX_DEPTH)? == (op == CompareOp::Eq),
        _ => order(context, a, b, MAX_DEPTH)?.is_some_and(holds),
    }))
}

/// `a op b`, as a condition.
pub fn holds(context: &mut Context, op: CompareOp, a: &Value, b: &Value) -> Result<bool> {
    let answer = compare(context, op, a, b)?;
    bool::from_value(&answer, context, Rules::Torch)
}

/// Equality as containers ask it of their items: each equals itself, whatever is in it.
pub fn is_same_or_equal(context: &mut Context, a: &Value, b: &Value) -> Result<bool> {
    Ok(is_same(a, b) || equal(context, a, b, MAX_DEPTH)?)
}

fn equal(context: &mut Context, a: &Value, b: &Value, levels: usize) -> Result<bool> {
    Ok(match (a, b) {
        (Value::Array(_), _) | (_, Value::Array(_)) => holds(context, CompareOp::Eq, a, b)?,
        _ if let Some([a, b]) = sequences_alike(a, b) => {
            a.len() == b.len() && first_difference(context, a.iter().zip(b.iter()), levels)?.is_none()
        }
        (Value::Dict(a), Value::Dict(b)) | (Value::Set(a), Value::Set(b)) => {
            let (a, b) = (a.get(), b.get());
            let pairs = a.iter().filter_map(|(key, value)| Some((value, b.get(key)?)));
            inclusion(&a, &b) == Some(Ordering::Equal) && first_difference(context, pairs, levels)?.is_none()
        }
        (Value::DType(dtype), other) | (other, Value::DType(dtype)) => {
            DType::from_value(other, context, Rules::NumPy).is_ok_and(|other| other == *dtype)
        }
        (Value::Device(device), Value::Str(name)) | (Value::Str(name), Value::Device(device)) => {
            device.to_string() == **name
        }
        _ if let Some((a, b)) = a.as_object::<Namespace>().zip(b.as_object::<Namespace>()) => {
            equal(context, &a.as_dict(), &b.as_dict(), levels)?
        }
        (Value::Object(object), _) if object.equals(b) => true,
        _ => match a.as_scalar().zip(b.as_scalar()) {
            Some((a, b)) => a.to_complex().im == b.to_complex().im && real_order(a, b) == Some(Ordering::Equal),
            None => is_same(a, b),
        },
    })
}

/// The items of two tuples, or of two lists.
fn sequences_alike(a: &Value, b: &Value) -> Option<[Arc<Items>; 2]> {
    Some([a.as_sequence()?, b.as_sequence().filter(|_| a.type_name() == b.type_name())?])
}

fn first_difference<'a>(
    context: &mut Context,
    pairs: impl Iterator<Item = (&'a Value, &'a Value)>,
    levels: usize,
) -> Result<Option<(&'a Value, &'a Value)>> {
    let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
    for (a, b) in pairs {
        context.tick(usize::from(a.is_nested()))?;
        if !is_same(a, b) && !equal(context, a, b, levels)? {
            return Ok(Some((a, b)));
        }
    }
    Ok(None)
}

/// The members of two values, if each is a set or a dict's keys.
pub fn as_sets(a: &Value, b: &Value) -> Option<[Arc<Dict>; 2]> {
    let is_set =
        |value: &Value| matches!(value, Value::Set(_)) || value.as_sequence().is_some_and(|items| items.are_keys);
    let members = |value: &Value| match value {
        Value::Set(set) => Some(set.get()),
        _ => {
            let members = value.parts().iter().map(|item| Some((Key::new(item).ok()?, Value::None))).collect();
            Option::<IndexMap<_, _>>::map(members, |members| Arc::new(members.into()))
        }
    };
    (is_set(a) && is_set(b)).then(|| Some([members(a)?, members(b)?]))?
}

/// How one set of keys lies within the other, if either does.
fn inclusion(a: &Dict, b: &Dict) -> Option<Ordering> {
    let (small, large) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    small.keys().all(|key| large.contains_key(key)).then(|| a.len().cmp(&b.len()))
}

/// `None` if a NaN decides.
fn order(context: &mut Context, a: &Value, b: &Value, levels: usize) -> Result<Option<Ordering>> {
    let is_real = |value: &Value| !matches!(value, Value::Complex(_));
    Ok(match (a, b, a.as_scalar().zip(b.as_scalar())) {
        (.., Some((x, y))) if is_real(a) && is_real(b) => real_order(x, y),
        (Value::Str(a), Value::Str(b), _) => Some(a.cmp(b)),
        (Value::Array(_), ..) | (_, Value::Array(_), _) => {
            real_order(Scalar::from_value(a, context, Rules::Torch)?, Scalar::from_value(b, context, Rules::Torch)?)
        }
        _ if let Some([a, b]) = sequences_alike(a, b) => {
            match first_difference(context, a.iter().zip(b.iter()), levels)? {
                Some((a, b)) => order(context, a, b, levels - 1)?,
                None => Some(a.len().cmp(&b.len())),
            }
        }
        _ => bail!("there is no order between {} and {}", a.type_name(), b.type_name()),
    })
}

/// The exact order of the real parts, which rounding an int to a float would blur.
fn real_order(a: Scalar, b: Scalar) -> Option<Ordering> {
    let whole = |number: Scalar| number.as_integer().unwrap_or(number.to_f64() as i128);
    Some(a.to_f64().partial_cmp(&b.to_f64())?.then(whole(a).cmp(&whole(b))))
}

fn contains(context: &mut Context, container: &Value, item: &Value) -> Result<bool> {
    match (container, item) {
        (Value::Str(text), Value::Str(part)) => Ok(text.contains(&**part)),
        (Value::Dict(items) | Value::Set(items), _) => Ok(items.get().contains_key(&Key::new(item)?)),
        _ if let Some(items) = container.as_sequence() => {
            context.tick(items.len() / 16)?;
            items.iter().try_fold(false, |found, other| Ok(found || is_same_or_equal(context, other, item)?))
        }
        (Value::Array(x), _) => {
            let mut math = Math { context, rules: x.get().rules };
            let [a, b] = math.operands([container, item])?;
            let matches = math.binary(Binary::Eq, a, b)?;
            math.reduce_all(ReduceOp::Any, &matches).map(Scalar::is_nonzero)
        }
        _ => bail!("cannot look for {} in {}", item.type_name(), container.type_name()),
    }
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::None, Value::None) | (Value::Ellipsis, Value::Ellipsis) => true,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a), Value::Int(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Str(a), Value::Str(b)) => a == b,
        (Value::Slice(a), Value::Slice(b)) => a == b,
        (Value::DType(a), Value::DType(b)) => a == b,
        (Value::Device(a), Value::Device(b)) => a == b,
        (Value::Symbol(a), Value::Symbol(b)) | (Value::Module(a), Value::Module(b)) => a == b,
        (Value::Function(a), Value::Function(b)) => match (&a.owner, &b.owner) {
            (Owner::Bare, Owner::Bare) => a.found.name == b.found.name,
            (Owner::Module(first), Owner::Module(second)) => first == second && a.found.name == b.found.name,
            _ => Arc::ptr_eq(a, b),
        },
        _ => a.object_id().is_some_and(|id| b.object_id() == Some(id)),
    }
}
