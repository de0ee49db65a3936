//! A call in progress: arguments matched to a builtin's parameters, and read as Rust types.

use std::any::Any;
use std::sync::Arc;

use super::convert::{self, FromValue};
use super::signature::{Parameter, Signature};
use super::{Dict, Object, Rules, Runtime, Value};
use crate::backend::Device;
use crate::error::{Error, Result, error};
use crate::tensor::{Context, Tensor};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

impl Arguments {
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }
}

impl<const N: usize> From<[Value; N]> for Arguments {
    fn from(positional: [Value; N]) -> Self {
        Self { positional: positional.into(), keywords: Vec::new() }
    }
}

/// What a callee may touch besides its arguments.
pub struct Site<'a> {
    pub context: &'a mut Context,
    pub runtime: &'a Runtime<'a>,
}

pub struct Call<'a> {
    pub context: &'a mut Context,
    pub runtime: &'a Runtime<'a>,
    /// Those of the module that was named, or else of the first tensor. Results take them.
    pub rules: Rules,
    /// The name that was typed, without its module, for messages and histories.
    pub name: &'a str,
    /// A layer's attributes, which stand for the parameters that the signature lacks.
    pub attributes: Option<Arc<Dict>>,
    parameters: &'static [Parameter],
    /// What was given for each parameter.
    bound: Vec<Option<Value>>,
}

impl<'a> Call<'a> {
    /// Matches `arguments` to `signature`. A `*name` gathers a tuple, and `**name` a dict.
    pub fn new(
        site: &'a mut Site,
        rules: Rules,
        name: &'a str,
        signature: &'static Signature,
        arguments: Arguments,
    ) -> Result<Self> {
        let usage = |problem: Error| problem.with_detail(format!("{name}({signature})"));
        let bound = signature.bind(name, arguments).map_err(usage)?;
        let parameters = signature.parameters();
        Ok(Self { context: site.context, runtime: site.runtime, rules, name, attributes: None, parameters, bound })
    }

    pub fn parameter_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.parameters.iter().map(|parameter| parameter.name)
    }

    fn place_of(&self, parameter: &str) -> Option<usize> {
        self.parameters.iter().position(|known| known.name == parameter)
    }

    /// The argument as given; `None` if it was left out or is Python's `None`.
    pub fn given(&self, parameter: &str) -> Option<Value> {
        self.given_at(self.place_of(parameter), parameter).cloned()
    }

    fn given_at(&self, place: Option<usize>, parameter: &str) -> Option<&Value> {
        let argument = match place {
            Some(place) => self.bound[place].as_ref(),
            None => self.attributes.as_ref()?.field(parameter),
        };
        argument.filter(|value| !matches!(value, Value::None))
    }

    fn argument(&self, parameter: &str) -> Option<&Value> {
        let place = self.place_of(parameter);
        self.given_at(place, parameter).or_else(|| self.parameters[place?].default.as_ref())
    }

    /// Whether the argument was passed, even as `None`.
    pub fn is_bound(&self, parameter: &str) -> bool {
        self.place_of(parameter).is_some_and(|place| self.bound[place].is_some())
    }

    /// The argument, or else the signature's default; `None` if the row has no such parameter.
    pub fn value(&self, parameter: &str) -> Value {
        self.argument(parameter).cloned().into()
    }

    /// [`Self::value`] as a Rust type.
    pub fn get<T: FromValue>(&mut self, parameter: &str) -> Result<T> {
        let value = self.value(parameter);
        self.convert(&value).map_err(|error| error.about(format_args!("argument {parameter} of {}", self.name)))
    }

    /// [`Self::given`] as a Rust type.
    pub fn optional<T: FromValue>(&mut self, parameter: &str) -> Result<Option<T>> {
        let is_given = self.given_at(self.place_of(parameter), parameter).is_some();
        is_given.then(|| self.get(parameter)).transpose()
    }

    /// As [`Self::get`], with a fallback for where the signature has no default but `None`.
    pub fn get_or<T: FromValue>(&mut self, parameter: &str, fallback: T) -> Result<T> {
        if matches!(self.value(parameter), Value::None) { Ok(fallback) } else { self.get(parameter) }
    }

    pub fn convert<T: FromValue>(&mut self, value: &Value) -> Result<T> {
        T::from_value(value, self.context, self.rules)
    }

    /// The tensor that is operated on, which every signature calls `x`.
    pub fn x(&mut self) -> Result<Tensor> {
        self.get("x")
    }

    /// An argument that has to be an object of type `T`, as the receiver of its methods is.
    pub fn object<T: Object>(&self, parameter: &str) -> Result<Arc<T>> {
        let value = self.given(parameter).unwrap_or(Value::None);
        let object = match &value {
            Value::Object(object) => (Arc::clone(object) as Arc<dyn Any + Send + Sync>).downcast().ok(),
            _ => None,
        };
        object.ok_or_else(|| error!("{} does not apply to {}", self.name, value.type_name()))
    }

    /// The `device` argument, or else the default for new tensors.
    pub fn device(&mut self) -> Result<Device> {
        self.get_or("device", self.context.default_device())
    }

    /// One axis of `x`, by number or name.
    pub fn axis(&mut self, parameter: &str, x: &Tensor) -> Result<usize> {
        convert::axis(self.context, &self.value(parameter), x, x.rank())
    }

    /// Distinct axes of `x`, given as one, a sequence, or a string of names.
    pub fn axes(&mut self, parameter: &str, x: &Tensor) -> Result<Option<Vec<usize>>> {
        self.given(parameter).map(|value| convert::axes(self.context, &value, x, x.rank())).transpose()
    }

    /// For calling a value, or editing one.
    pub fn site(&mut self) -> Site<'_> {
        Site { context: self.context, runtime: self.runtime }
    }

    /// Tags a result with this call's rules.
    pub fn returns(&self, tensor: Tensor) -> Result<Value> {
        Ok(self.rules.value(tensor))
    }
}
