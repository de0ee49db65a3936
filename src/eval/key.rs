//! The keys of dicts and the members of sets: any value that Python can hash.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::Equivalent;

use super::value::Owner;
use super::{Value, show};
use crate::dtype::Scalar;
use crate::error::{Result, error};
use crate::formats;

#[derive(Clone)]
pub enum Key {
    Str(String),
    Int(i128),
    /// Neither a string nor an int, though it may equal one, as `True` and `1.0` do.
    Other(Box<Value>),
}

/// A string key, for looking one up without making it.
pub struct Name<'a>(pub &'a str);

/// What decides whether two keys are the same.
#[derive(PartialEq, Eq, Hash)]
enum Form<'a> {
    Str(&'a str),
    Int(i128),
    Number([u64; 2]),
    Tuple(Vec<Form<'a>>),
    Object(u64),
    /// A bound method, by its address.
    Method(usize),
    /// A constant, by its type and the way that it prints.
    Constant(&'static str, String),
}

impl Key {
    pub fn new(value: &Value) -> Result<Self> {
        match value {
            Value::Str(text) => Ok(Self::Str(text.to_string())),
            Value::Int(number) => Ok(Self::Int(*number)),
            _ => match value.check_nesting().and_then(|_| hashable(value))? {
                Value::Int(number) => Ok(Self::Int(number)),
                other => Ok(Self::Other(other.into())),
            },
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    fn form(&self) -> Form<'_> {
        match self {
            Self::Str(text) => Form::Str(text),
            Self::Int(number) => Form::Int(*number),
            Self::Other(value) => form_of(value),
        }
    }
}

/// The value with numbers for NumPy's scalars, which are equal by value as other tensors are not.
fn hashable(value: &Value) -> Result<Value> {
    match value {
        Value::Tuple(items) => items.iter().map(hashable).collect::<Result<Vec<_>>>().map(Value::tuple),
        Value::Array(array) if array.get().is_numpy_scalar() => array.get().value_at(&[]).map(Value::from),
        Value::List(_) | Value::Dict(_) | Value::Set(_) => {
            Err(error!("a {} can change, so it cannot be a key or a member of a set", value.type_name())
                .with_fix("use a tuple"))
        }
        _ => Ok(value.clone()),
    }
}

fn form_of(value: &Value) -> Form<'_> {
    match (value, value.as_scalar(), value.object_id()) {
        (Value::Str(text), ..) => Form::Str(text),
        (Value::Tuple(items), ..) => Form::Tuple(items.iter().map(form_of).collect()),
        (Value::Function(function), ..) => match function.owner {
            Owner::Bare | Owner::Module(_) => Form::Constant("function", function.spelling()),
            _ => Form::Method(Arc::as_ptr(function).addr()),
        },
        (_, Some(number), _) => form_of_number(number),
        (.., Some(id)) => Form::Object(id),
        _ => Form::Constant(value.type_name(), show::brief(value)),
    }
}

fn form_of_number(number: Scalar) -> Form<'static> {
    let parts = number.to_complex();
    let is_whole = parts.im == 0.0 && parts.re.fract() == 0.0 && parts.re.abs() < i128::MAX as f64;
    let whole = number.as_integer().or(is_whole.then_some(parts.re as i128));
    whole.map_or(Form::Number([parts.re + 0.0, parts.im + 0.0].map(f64::to_bits)), Form::Int)
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.form() == other.form()
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.form().hash(state);
    }
}

impl Hash for Name<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Form::Str(self.0).hash(state);
    }
}

impl Equivalent<Key> for Name<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        key.as_str() == Some(self.0)
    }
}

/// As one part of a dotted name.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(name) => name.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Other(value) => show::brief(value).fmt(f),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show::brief(&self.into()))
    }
}

impl From<&Key> for Value {
    fn from(key: &Key) -> Self {
        match key {
            Key::Str(text) => text.as_str().into(),
            Key::Int(number) => Self::Int(*number),
            Key::Other(value) => Self::clone(value),
        }
    }
}

impl From<formats::Key> for Key {
    fn from(key: formats::Key) -> Self {
        match key {
            formats::Key::Str(text) => Self::Str(text),
            formats::Key::Int(number) => Self::Int(number),
        }
    }
}

/// Files name their entries by strings and ints alone.
impl From<&Key> for formats::Key {
    fn from(key: &Key) -> Self {
        match key {
            Key::Int(number) => Self::Int(*number),
            _ => Self::Str(key.to_string()),
        }
    }
}
