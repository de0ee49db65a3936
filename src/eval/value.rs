//! What an expression evaluates to. A value is cheap to clone, and a clone of a list, dict, set,
//! tensor or object is the same object.

use std::any::Any;
use std::sync::Arc;

use indexmap::IndexMap;
use num_complex::Complex64;

use super::call::{Arguments, Site};
use super::cycles::{Holder, Node};
use super::heap::Shared;
use super::loading::Origin;
use super::lookup::{Found, method_owner};
use super::{Array, Dict, Items, Key, TensorRef};
use crate::backend::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};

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
    Tuple(Arc<Items>),
    List(Shared<Items>),
    Dict(Shared<Dict>),
    Set(Shared<Dict>),
    DType(DType),
    Device(Device),
    Array(TensorRef),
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

/// A builtin. Which row of the table a bare name means can depend on its arguments.
pub struct Function {
    pub found: Found,
    pub owner: Owner,
}

pub enum Owner {
    Bare,
    Module(&'static str),
    Receiver(Value),
}

impl Function {
    /// As the builtin table has it: `np.flip`, `Tensor.view`, `len`.
    pub fn spelling(&self) -> String {
        match &self.owner {
            Owner::Bare => self.found.name.to_owned(),
            Owner::Module(module) => format!("{module}.{}", self.found.name),
            Owner::Receiver(receiver) => format!("{}.{}", method_owner(receiver), self.found.name),
        }
    }
}

impl Holder for Function {
    fn visit_values(&self, visit: &mut dyn FnMut(&Value)) {
        if let Owner::Receiver(receiver) = &self.owner {
            visit(receiver);
        }
    }
}

/// A value of a type that only its own builtins look into: a layer, a mirror, an opaque entry.
/// Its methods and properties are the rows of the builtin table spelled `TYPE_NAME.name`.
pub trait Object: Any + Holder {
    fn type_name(&self) -> &'static str;

    /// One line for printing.
    fn describe(&self) -> String;

    /// Its attributes, if code may assign them.
    fn attributes(&self) -> Option<&Shared<Dict>> {
        None
    }

    /// Named values, which read as attributes.
    fn fields(&self) -> Vec<(String, Value)> {
        let Some(attributes) = self.attributes() else { return Vec::new() };
        attributes.get().iter().map(|(name, value)| (name.to_string(), value.clone())).collect()
    }

    /// What `len`, a loop and a subscript find in it, if it is a container.
    fn items(&self) -> Option<Vec<Value>> {
        None
    }

    /// The objects that it holds, so that a cycle through it can be freed.
    fn held(&self) -> Vec<Node> {
        self.attributes().map(Shared::node).into_iter().collect()
    }

    /// Whether another value, which is not this very object, equals it.
    fn equals(&self, _other: &Value) -> bool {
        false
    }

    /// The tensor that stands for it in figures, panes and histories.
    fn shown_as(&self) -> Option<Array> {
        None
    }

    fn is_instance(&self, class: &str) -> bool {
        class == self.type_name()
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(&self, _site: &mut Site, _arguments: Arguments) -> Result<Value> {
        bail!("{} cannot be called", self.describe())
    }
}

impl<T: Object> Holder for T {
    fn visit(&self, visit: &mut dyn FnMut(Node)) {
        self.held().into_iter().for_each(visit);
    }
}

fn collected(items: impl IntoIterator<Item = impl Into<Value>>) -> Items {
    Vec::from_iter(items.into_iter().map(Into::into)).into()
}

impl Value {
    pub fn tuple(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::named_tuple(&[], items)
    }

    /// A tuple whose items also read as the attributes `fields`.
    pub fn named_tuple(fields: &'static [&'static str], items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let mut items = collected(items);
        items.fields = fields;
        Self::Tuple(Arc::new(items))
    }

    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::List(Shared::new(collected(items)))
    }

    pub fn dict(items: impl IntoIterator<Item = (Key, Self)>) -> Self {
        Self::Dict(Shared::new(IndexMap::from_iter(items).into()))
    }

    pub fn set(members: impl IntoIterator<Item = Key>) -> Self {
        Self::Set(Shared::new(IndexMap::from_iter(members.into_iter().map(|key| (key, Self::None))).into()))
    }

    /// A dict with these string keys.
    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Dict(Shared::new(Dict::record(fields)))
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Arc::new(object))
    }

    /// Marks a fresh container as the contents of a file.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        let origin = Some(Arc::new(origin));
        match &mut self {
            Self::Tuple(items) => Arc::make_mut(items).origin = origin,
            Self::List(list) => list.prepare(|items| items.origin = origin),
            Self::Dict(dict) => dict.prepare(|items| items.origin = origin),
            _ => {}
        }
        self
    }

    /// Makes a fresh dict print as `caption`, which is safe to put on a terminal.
    pub fn with_caption(self, caption: String) -> Self {
        if let Self::Dict(dict) = &self {
            dict.prepare(|items| items.caption = Some(caption.into()));
        }
        self
    }

    pub fn origin(&self) -> Option<Arc<Origin>> {
        match self {
            Self::Dict(dict) => dict.get().origin.clone(),
            _ => self.as_sequence()?.origin.clone(),
        }
    }

    /// The items of a tuple or a list, as they are now.
    pub fn as_sequence(&self) -> Option<Arc<Items>> {
        match self {
            Self::Tuple(items) => Some(Arc::clone(items)),
            Self::List(list) => Some(list.get()),
            _ => None,
        }
    }

    /// The entries of a dict, as they are now.
    pub fn as_dict(&self) -> Option<Arc<Dict>> {
        if let Self::Dict(dict) = self { Some(dict.get()) } else { None }
    }

    /// The tensor, as it is now.
    pub fn as_array(&self) -> Option<Arc<Array>> {
        self.as_tensor_ref().map(TensorRef::get)
    }

    /// The tensor, or the one that stands for an object such as a layout.
    pub fn shown_as(&self) -> Option<Arc<Array>> {
        if let Self::Object(object) = self { object.shown_as().map(Arc::new) } else { self.as_array() }
    }

    pub fn as_tensor_ref(&self) -> Option<&TensorRef> {
        if let Self::Array(tensor) = self { Some(tensor) } else { None }
    }

    /// The items of a tuple or a list; any other value alone.
    pub fn parts(&self) -> Arc<Items> {
        self.as_sequence().unwrap_or_else(|| Arc::new(vec![self.clone()].into()))
    }

    /// A number that no other living object has. Plain values have none.
    pub fn object_id(&self) -> Option<u64> {
        // Addresses are kept apart from the heap's ids by their top bit.
        let address = |pointer: usize| Some(pointer as u64 | 1 << 63);
        match self {
            Self::Tuple(items) => address(Arc::as_ptr(items).addr()),
            Self::Object(object) => address(Arc::as_ptr(object).addr()),
            Self::List(list) => Some(list.id()),
            Self::Dict(dict) | Self::Set(dict) => Some(dict.id()),
            Self::Array(tensor) => Some(tensor.id()),
            _ => None,
        }
    }

    /// The id under which edits to it are journalled.
    pub fn editable_id(&self) -> Option<u64> {
        match self {
            Self::Tuple(_) => None,
            Self::Object(object) => object.attributes().map(Shared::id),
            _ => self.object_id(),
        }
    }

    /// When it was last edited, or else made. A value that cannot be edited has version 0.
    pub fn version(&self) -> u64 {
        match self {
            Self::List(list) => list.version(),
            Self::Dict(dict) | Self::Set(dict) => dict.version(),
            Self::Array(tensor) => tensor.version(),
            Self::Object(object) => object.attributes().map_or(0, Shared::version),
            _ => 0,
        }
    }

    /// The allocation that it refers to, if that can lie on a cycle.
    pub fn node(&self) -> Option<Node> {
        match self {
            Self::Tuple(items) => Some(Arc::clone(items) as Node),
            Self::List(list) => Some(list.node()),
            Self::Dict(dict) => Some(dict.node()),
            Self::Function(function) => Some(Arc::clone(function) as Node),
            Self::Object(object) => Some(Arc::clone(object) as Node),
            _ => None,
        }
    }

    pub fn is_callable(&self) -> bool {
        match self {
            Self::Object(object) => object.is_callable(),
            _ => matches!(self, Self::Function(_) | Self::DType(_)),
        }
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
            Self::Set(_) => "set",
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
    Array => |array| Self::Array(TensorRef::new(array)),
    &[usize] => |shape| Self::tuple(shape.iter().copied()),
    &[isize] => |strides| Self::tuple(strides.iter().copied()),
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
