//! A call in progress: arguments matched to a builtin's parameters, and read as Rust types.

use std::any::Any;
use std::sync::Arc;

use itertools::Itertools;

use super::convert::{self, FromValue};
use super::{Object, Rules, Runtime, Value};
use crate::backend::Device;
use crate::error::{Error, Result, bail, error};
use crate::tensor::{Context, Tensor};
use crate::text;

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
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
    /// The name that was typed, without its module: rows with several spellings tell them by it.
    pub name: &'a str,
    /// Whether it was written `x.name(…)`.
    pub is_method: bool,
    /// What was given, under each parameter's first name.
    bound: Vec<(&'static str, Value)>,
}

/// One item of a parameter list such as `x, dim|axis=None, *shape, dtype=None, **sizes`.
struct Parameter {
    /// Between bars.
    names: &'static str,
    stars: usize,
    is_required: bool,
}

impl Parameter {
    fn list(signature: &'static str) -> impl Iterator<Item = Self> {
        signature.split(", ").filter(|item| !item.is_empty()).map(|item| {
            let declared = item.split('=').next().unwrap_or(item);
            let names = declared.trim_start_matches('*');
            Self { names, stars: declared.len() - names.len(), is_required: names.len() == item.len() }
        })
    }

    fn name(&self) -> &'static str {
        self.names.split('|').next().unwrap_or(self.names)
    }
}

impl<'a> Call<'a> {
    /// Matches `arguments` to `signature`. A `*name` gathers a tuple, and `**name` a dict.
    pub fn new(
        site: &'a mut Site,
        rules: Rules,
        name: &'a str,
        signature: &'static str,
        arguments: Arguments,
    ) -> Result<Self> {
        let usage = |problem: Error| problem.with_detail(format!("{name}({signature})"));
        let bound = bind(name, signature, arguments).map_err(usage)?;
        Ok(Self { context: site.context, runtime: site.runtime, rules, name, is_method: false, bound })
    }

    /// The argument as given; `None` if it was left out or is Python's `None`.
    pub fn given(&self, parameter: &str) -> Option<Value> {
        let (_, value) = self.bound.iter().find(|(name, _)| *name == parameter)?;
        (!matches!(value, Value::None)).then(|| value.clone())
    }

    /// Whether the argument was passed, even as `None`.
    pub fn is_bound(&self, parameter: &str) -> bool {
        self.bound.iter().any(|(name, _)| *name == parameter)
    }

    pub fn get<T: FromValue>(&mut self, parameter: &str) -> Result<T> {
        let value = self.given(parameter).unwrap_or(Value::None);
        self.convert(&value).map_err(|error| error.about(format_args!("argument {parameter} of {}", self.name)))
    }

    pub fn optional<T: FromValue>(&mut self, parameter: &str) -> Result<Option<T>> {
        self.given(parameter).map(|_| self.get(parameter)).transpose()
    }

    pub fn get_or<T: FromValue>(&mut self, parameter: &str, default: T) -> Result<T> {
        Ok(self.optional(parameter)?.unwrap_or(default))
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

    /// One axis of `x`, by number or name; `default` if the argument was left out.
    pub fn axis(&mut self, parameter: &str, x: &Tensor, default: isize) -> Result<usize> {
        convert::axis(self.context, &self.given(parameter).unwrap_or(default.into()), x, x.rank())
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

fn bind(callee: &str, signature: &'static str, arguments: Arguments) -> Result<Vec<(&'static str, Value)>> {
    let parameters = Parameter::list(signature).collect_vec();
    let given = arguments.positional.len();
    let mut positional = arguments.positional.into_iter();
    let mut bound = Vec::new();
    for parameter in parameters.iter().take_while(|parameter| parameter.stars < 2 && !parameter.names.is_empty()) {
        match parameter.stars {
            0 => bound.extend(positional.next().map(|value| (parameter.name(), value))),
            _ if positional.len() > 0 => bound.push((parameter.name(), Value::tuple(positional.by_ref()))),
            _ => {}
        }
    }
    if positional.len() > 0 {
        bail!("{callee} takes at most {}, and got {given}", text::counted(bound.len(), "argument", "arguments"));
    }
    let gatherer = parameters.iter().find(|parameter| parameter.stars == 2);
    let mut gathered = Vec::new();
    for (keyword, value) in &arguments.keywords {
        let is_taken = |name: &str| bound.iter().any(|(taken, _)| *taken == name);
        match parameters
            .iter()
            .find(|parameter| parameter.stars < 2 && parameter.names.split('|').contains(&keyword.as_str()))
        {
            Some(parameter) if !is_taken(parameter.name()) => bound.push((parameter.name(), value.clone())),
            _ if gatherer.is_some() => gathered.push((keyword.as_str(), value.clone())),
            Some(_) => bail!("{callee} got {keyword} twice"),
            // There are no gradients here.
            None if keyword == "requires_grad" => {}
            None => {
                let refusal = error!("{callee} has no argument named {keyword}");
                return Err(
                    refusal.suggesting(keyword, parameters.iter().flat_map(|parameter| parameter.names.split('|')))
                );
            }
        }
    }
    bound.extend(gatherer.map(|parameter| (parameter.name(), Value::record(gathered))));
    match parameters
        .iter()
        .find(|parameter| parameter.is_required && bound.iter().all(|(name, _)| *name != parameter.name()))
    {
        Some(missing) => bail!("{callee} needs its argument {}", missing.name()),
        None => Ok(bound),
    }
}
