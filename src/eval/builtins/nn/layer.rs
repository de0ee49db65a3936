//! A layer as an object: attributes that can be assigned, and a function that reads them.

use itertools::Itertools;

use crate::error::{Result, error};
use crate::eval::builtins::Builtin;
use crate::eval::builtins::Effect::Computes;
use crate::eval::call::{Arguments, Call, Site};
use crate::eval::collections::DictEdit;
use crate::eval::heap::Shared;
use crate::eval::signature::Signature;
use crate::eval::{Dict, Key, Object, Rules, Value, dispatch, show};

pub static ONE_INPUT: Signature = Signature::new("x|input");

pub struct Layer {
    pub class: String,
    forward: Forward,
    /// The settings that the constructor was given, which describe the layer.
    shown: Vec<&'static str>,
    pub attributes: Shared<Dict>,
}

pub enum Forward {
    /// A builtin's function, with the parameters of a call. It finds its other arguments among the attributes.
    Function(&'static Signature, fn(&mut Call) -> Result<Value>),
    /// Each layer inside, in turn.
    Chain,
    None,
}

impl Layer {
    /// A layer whose attributes are the constructor's arguments, and then `more`.
    pub fn create(call: &Call, forward: Forward, more: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
        let more = more.into_iter().collect_vec();
        // These only say how to make the weights.
        let is_setting = |name: &&str| !matches!(*name, "device" | "dtype" | "bias" | "init" | "ignored" | "keywords");
        let settings = call.parameter_names().filter(is_setting).collect_vec();
        let kept = settings.iter().filter(|name| more.iter().all(|(replaced, _)| replaced != *name));
        let attributes = Dict::record(kept.map(|&name| (name, call.value(name))).collect_vec().into_iter().chain(more));
        let shown = settings.into_iter().filter(|name| call.given(name).is_some_and(|it| it.as_array().is_none()));
        Value::object(Self {
            class: call.name.to_owned(),
            forward,
            shown: shown.collect(),
            attributes: Shared::new(attributes),
        })
    }

    /// A layer that another one is made with.
    pub fn inner(class: &str, forward: fn(&mut Call) -> Result<Value>, weights: [(&'static str, Value); 2]) -> Value {
        let (forward, attributes) = (Forward::Function(&ONE_INPUT, forward), Shared::new(Dict::record(weights)));
        Value::object(Self { class: class.to_owned(), forward, shown: Vec::new(), attributes })
    }

    pub fn container(call: &Call, forward: Forward, layers: Vec<(String, Value)>) -> Value {
        let attributes = Shared::new(Dict::record(layers.iter().map(|(name, layer)| (name.as_str(), layer.clone()))));
        Value::object(Self { class: call.name.to_owned(), forward, shown: Vec::new(), attributes })
    }

    pub fn set(&self, call: &Call, name: &str, value: Value) {
        self.attributes.edit(call.runtime.heap, DictEdit::Set(Key::Str(name.to_owned()), value));
    }
}

impl Object for Layer {
    fn type_name(&self) -> &'static str {
        "Module"
    }

    fn describe(&self) -> String {
        let attributes = self.attributes.get();
        // A layer inside is only named, since it may hold this one.
        let brief = |value: &Value| match value {
            Value::Object(_) => value.as_object::<Self>().map_or(value.type_name(), |inner| &inner.class).to_owned(),
            _ if value.as_sequence().is_some_and(|items| items.iter().any(|item| item.as_scalar().is_none())) => {
                "…".into()
            }
            _ => show::brief(value),
        };
        let setting = |name: &&str| Some(format!("{name}={}", brief(attributes.field(name)?)));
        let parts =
            self.shown.iter().filter_map(setting).chain(self.items().into_iter().flatten().map(|it| brief(&it)));
        format!("{}({})", self.class, parts.format(", "))
    }

    fn attributes(&self) -> Option<&Shared<Dict>> {
        Some(&self.attributes)
    }

    fn items(&self) -> Option<Vec<Value>> {
        let layers =
            || self.fields().into_iter().filter(|(name, _)| name != "training").map(|(_, layer)| layer).collect();
        (!matches!(self.forward, Forward::Function(..))).then(layers)
    }

    fn is_instance(&self, class: &str) -> bool {
        class == self.class || class == self.type_name()
    }

    fn is_callable(&self) -> bool {
        !matches!(self.forward, Forward::None)
    }

    fn call(&self, site: &mut Site, arguments: Arguments) -> Result<Value> {
        match self.forward {
            Forward::Function(signature, run) => {
                let row = Builtin {
                    spellings: "",
                    signature,
                    effect: Computes,
                    summary: "",
                    example: "",
                    run,
                    converts: false,
                    counterpart: None,
                };
                dispatch::run_with_attributes(
                    site,
                    &row,
                    Rules::Torch,
                    &self.class,
                    arguments,
                    Some(self.attributes.get()),
                )
            }
            Forward::Chain => {
                let input = ONE_INPUT.bind(&self.class, arguments)?.swap_remove(0).into();
                self.items().into_iter().flatten().try_fold(input, |x, layer| dispatch::call(site, &layer, [x].into()))
            }
            Forward::None => {
                Err(error!("a {} cannot be called", self.class).with_fix("loop over it, or use nn.Sequential"))
            }
        }
    }
}
