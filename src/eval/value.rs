//! What an expression evaluates to. Values are immutable and cheap to clone; only a tensor's
//! storage is ever written in place.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use indexmap::IndexMap;
use num_complex::Complex64;

use super::Array;
use super::call::{Arguments, Site};
use super::loading::Origin;
use crate::backend::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
pub use crate::formats::Key;

/// The most values that one list, tuple or dict may hold, counting those inside others.
pub const MAX_ITEMS: usize = 1 << 26;
const MAX_DEPTH: usize = 200;

#[derive(Clone)]
pub enum Value {
    None,
    Ellipsis,
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(Complex64),
    Str(Arc<str>),
    Slice(Slice),
    Tuple(Arc<Nested<Vec<Value>>>),
    List(Arc<Nested<Vec<Value>>>),
    Dict(Arc<Nested<IndexMap<Key, Value>>>),
    DType(DType),
    Device(Device),
    Array(Arc<Array>),
    /// A constant that is only a name, such as `channels_last`.
    Symbol(&'static str),
    /// A module, by the name that the builtin table knows it under: `torch`, `np.linalg`, `F`.
    Module(&'static str),
    Function(Arc<Function>),
    Object(Arc<dyn Object>),
}

/// Bounds past the range of `isize` are clamped, which selects the same indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    pub start: Option<isize>,
    pub stop: Option<isize>,
    pub step: Option<isize>,
}

/// A container that knows its own bulk, so that a limit can be checked without walking it.
pub struct Nested<Items> {
    items: Items,
    /// The attribute names of a named tuple's items.
    pub fields: &'static [&'static str],
    origin: Option<Box<Origin>>,
    /// What a person is shown instead of the items.
    pub caption: Option<Box<str>>,
    depth: usize,
    total: usize,
}

/// A builtin by name. Which row of the table it means can depend on its arguments.
pub struct Function {
    pub name: String,
    pub owner: Owner,
}

pub enum Owner {
    Bare,
    Module(&'static str),
    Receiver(Value),
}

/// A value of a type that only its own builtins look into: a layer, a mirror, an opaque entry.
/// Its methods and properties are the rows of the builtin table spelled `TYPE_NAME.name`.
pub trait Object: Any + Send + Sync {
    fn type_name(&self) -> &'static str;

    /// One line for printing.
    fn describe(&self) -> String;

    /// Named values, which read as attributes.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// A copy with one field replaced, if that can be assigned.
    fn with_field(&self, _name: &str, _value: Value) -> Option<Value> {
        None
    }

    fn call(&self, _site: &mut Site, _arguments: Arguments) -> Result<Value> {
        bail!("{} cannot be called", self.describe())
    }
}

impl<Items> Deref for Nested<Items> {
    type Target = Items;

    fn deref(&self) -> &Items {
        &self.items
    }
}

fn nest<Items>(items: Items, fields: &'static [&'static str], (depth, total): (usize, usize)) -> Arc<Nested<Items>> {
    Arc::new(Nested { items, fields, origin: None, caption: None, depth, total })
}

fn bulk_of<'a>(items: impl IntoIterator<Item = &'a Value>) -> (usize, usize) {
    let add = |(depth, total): (usize, usize), (inner, more): (usize, usize)| {
        (depth.max(inner + 1), total.saturating_add(more))
    };
    items.into_iter().map(Value::bulk).fold((1, 1), add)
}

impl Value {
    pub fn tuple(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::named_tuple(&[], items)
    }

    /// A tuple whose items also read as the attributes `fields`.
    pub fn named_tuple(fields: &'static [&'static str], items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Vec<_> = items.into_iter().map(Into::into).collect();
        let bulk = bulk_of(&items);
        Self::Tuple(nest(items, fields, bulk))
    }

    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Vec<_> = items.into_iter().map(Into::into).collect();
        let bulk = bulk_of(&items);
        Self::List(nest(items, &[], bulk))
    }

    pub fn dict(items: impl IntoIterator<Item = (Key, Self)>) -> Self {
        let items: IndexMap<_, _> = items.into_iter().collect();
        let bulk = bulk_of(items.values());
        Self::Dict(nest(items, &[], bulk))
    }

    /// A dict with these string keys.
    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::dict(fields.into_iter().map(|(name, value)| (Key::Str(name.to_owned()), value)))
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Arc::new(object))
    }

    /// Marks a fresh container as the contents of a file.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        let slot = match &mut self {
            Self::Tuple(items) | Self::List(items) => Arc::get_mut(items).map(|items| &mut items.origin),
            Self::Dict(items) => Arc::get_mut(items).map(|items| &mut items.origin),
            _ => None,
        };
        if let Some(slot) = slot {
            *slot = Some(Box::new(origin));
        }
        self
    }

    /// Makes a fresh dict print as `caption`, which is safe to put on a terminal.
    pub fn with_caption(mut self, caption: String) -> Self {
        if let Self::Dict(items) = &mut self
            && let Some(items) = Arc::get_mut(items)
        {
            items.caption = Some(caption.into());
        }
        self
    }

    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Tuple(items) | Self::List(items) => items.origin.as_deref(),
            Self::Dict(items) => items.origin.as_deref(),
            _ => None,
        }
    }

    fn bulk(&self) -> (usize, usize) {
        match self {
            Self::Tuple(items) | Self::List(items) => (items.depth, items.total),
            Self::Dict(items) => (items.depth, items.total),
            Self::Function(function) => match &function.owner {
                Owner::Receiver(receiver) => (receiver.bulk().0 + 1, 1),
                _ => (0, 1),
            },
            _ => (0, 1),
        }
    }

    /// Refuses a container too deep or too large to print, compare or drop.
    pub fn within_limits(self) -> Result<Self> {
        match self.bulk() {
            (depth, _) if depth > MAX_DEPTH => {
                bail!("containers nested {depth} deep are past the limit of {MAX_DEPTH}")
            }
            (_, total) if total > 2 * MAX_ITEMS => {
                bail!("a container of {total} values is past the limit of {}", 2 * MAX_ITEMS)
            }
            _ => Ok(self),
        }
    }

    /// How many values this one holds, itself and those inside others included.
    pub fn total_items(&self) -> usize {
        self.bulk().1
    }

    /// The items of a tuple or a list.
    pub fn as_sequence(&self) -> Option<&[Self]> {
        match self {
            Self::Tuple(items) | Self::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&Array> {
        match self {
            Self::Array(array) => Some(array),
            _ => None,
        }
    }

    /// Whether this is plainly nothing that can be called.
    pub fn is_data(&self) -> bool {
        !matches!(self, Self::Function(_) | Self::Object(_) | Self::DType(_))
    }

    /// A Python number.
    pub fn as_scalar(&self) -> Option<Scalar> {
        match *self {
            Self::Bool(value) => Some(Scalar::Bool(value)),
            Self::Int(value) => Some(Scalar::Int(value)),
            Self::Float(value) => Some(Scalar::Float(value)),
            Self::Complex(value) => Some(Scalar::Complex(value)),
            _ => None,
        }
    }

    pub fn as_object<T: Object>(&self) -> Option<&T> {
        match self {
            Self::Object(object) => (&**object as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// Shows `visit` every tensor in this value.
    pub fn for_each_array(&self, visit: &mut impl FnMut(&Array)) {
        match self {
            Self::Array(array) => visit(array),
            Self::Tuple(items) | Self::List(items) => items.iter().for_each(|item| item.for_each_array(visit)),
            Self::Dict(items) => items.values().for_each(|item| item.for_each_array(visit)),
            Self::Object(object) => object.fields().iter().for_each(|(_, item)| item.for_each_array(visit)),
            _ => {}
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Ellipsis => "ellipsis",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Complex(_) => "complex",
            Self::Str(_) => "str",
            Self::Slice(_) => "slice",
            Self::Tuple(_) => "tuple",
            Self::List(_) => "list",
            Self::Dict(_) => "dict",
            Self::DType(_) => "dtype",
            Self::Device(_) => "device",
            Self::Array(_) => "tensor",
            Self::Symbol(_) => "constant",
            Self::Module(_) => "module",
            Self::Function(_) => "function",
            Self::Object(object) => object.type_name(),
        }
    }
}

impl Slice {
    /// Python's reading of a slice over `length` items: the first index, how many, and the step.
    pub fn resolve(self, length: usize) -> Result<(usize, usize, isize)> {
        let (length, step) = (length as isize, self.step.unwrap_or(1));
        if step == 0 {
            bail!("a slice's step cannot be 0");
        }
        let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
        let place = |bound: isize| if bound < 0 { bound + length } else { bound }.clamp(low, high);
        let (from, to) = if step > 0 { (low, high) } else { (high, low) };
        let (start, stop) = (self.start.map_or(from, place), self.stop.map_or(to, place));
        let count = (((stop - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs());
        Ok((start.max(0) as usize, count, step))
    }
}

macro_rules! value_from {
    ($($type:ty => |$value:ident| $body:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $body
            }
        }
    )*};
}

value_from! {
    () => |_nothing| Self::None,
    bool => |value| Self::Bool(value),
    i128 => |value| Self::Int(value),
    isize => |value| Self::Int(value as i128),
    usize => |value| Self::Int(value as i128),
    u64 => |value| Self::Int(value.into()),
    f64 => |value| Self::Float(value),
    &str => |text| Self::Str(text.into()),
    String => |text| Self::Str(text.into()),
    DType => |dtype| Self::DType(dtype),
    Device => |device| Self::Device(device),
    Array => |array| Self::Array(Arc::new(array)),
    &[usize] => |shape| Self::tuple(shape.iter().copied()),
    &[isize] => |strides| Self::tuple(strides.iter().copied()),
    &Key => |key| match key {
        Key::Str(text) => text.as_str().into(),
        Key::Int(number) => Self::Int(*number),
    },
    Scalar => |scalar| match scalar {
        Scalar::Bool(value) => Self::Bool(value),
        Scalar::Int(value) => Self::Int(value),
        Scalar::Float(value) => Self::Float(value),
        Scalar::Complex(value) => Self::Complex(value),
    },
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}
