//! Functions that code defines: making them, binding their arguments, and calling them.

use std::sync::Arc;

use itertools::Itertools;

use super::Interpreter;
use super::control::Flow;
use super::frame::Frame;
use crate::error::{Result, bail, error};
use crate::eval::call::{Arguments, Site};
use crate::eval::cycles::Node;
use crate::eval::{Key, Object, Value, dispatch};
use crate::syntax::ast::{Function, ParameterKind};
use crate::text;

pub struct Closure {
    function: Arc<Function>,
    /// What its spans are in.
    source: Arc<str>,
    /// A tuple with an item for each parameter, made once, when the function was defined.
    defaults: Value,
    outer: Option<Frame>,
}

/// A function with its first arguments given: `functools.partial`, or a pasted method with its `self`.
pub struct Partial {
    /// A tuple of the function and those arguments.
    call: Value,
    keywords: Value,
}

impl Interpreter<'_> {
    pub(super) fn closure(&mut self, function: &Arc<Function>) -> Result<Value> {
        let mut defaults = Vec::new();
        for parameter in &function.parameters {
            defaults.push(parameter.default.as_ref().map(|default| self.evaluate_or_builtin(default)).transpose()?);
        }
        let (function, source) = (Arc::clone(function), Arc::clone(self.source));
        Ok(Value::object(Closure { function, source, defaults: Value::tuple(defaults), outer: self.frame.clone() }))
    }
}

impl Closure {
    pub fn name(&self) -> &str {
        self.function.name.as_deref().unwrap_or("lambda")
    }

    /// The global names that it reads, and those of the functions around it.
    pub fn free_names(&self) -> impl Iterator<Item = &str> {
        let is_global = |name: &&String| self.outer.as_ref().and_then(|outer| outer.find(name, |_, _, _| ())).is_none();
        self.function.variables.free.iter().filter(is_global).map(String::as_str)
    }

    pub fn is_method(&self) -> bool {
        self.function.parameters.first().is_some_and(|first| first.name == "self")
    }

    /// Its text, as it was pasted.
    pub fn source(&self) -> &str {
        &self.source[self.function.span.clone()]
    }

    fn signature(&self) -> String {
        let written = self.function.parameters.iter().map(|parameter| match (parameter.kind, &parameter.default) {
            (ParameterKind::Rest, _) => format!("*{}", parameter.name),
            (ParameterKind::Keywords, _) => format!("**{}", parameter.name),
            (_, Some(default)) => format!("{}={}", parameter.name, &self.source[default.span.clone()]),
            (_, None) => parameter.name.clone(),
        });
        text::one_line(&format!("{}({})", self.name(), written.format(", ")), 200)
    }

    /// A value for each parameter.
    fn bind(&self, Arguments { positional, keywords }: Arguments) -> Result<Vec<Option<Value>>> {
        use ParameterKind::{Either, KeywordOnly, Keywords, PositionalOnly, Rest};
        let (name, parameters, given) = (self.name(), &self.function.parameters, positional.len());
        let mut positional = positional.into_iter();
        let mut values = Vec::with_capacity(self.function.variables.locals.len());
        values.extend(parameters.iter().map(|parameter| match parameter.kind {
            PositionalOnly | Either => positional.next(),
            Rest => Some(Value::tuple(positional.by_ref())),
            KeywordOnly | Keywords => None,
        }));
        if positional.len() > 0 {
            let most = text::counted(given - positional.len(), "positional argument", "positional arguments");
            bail!("{name} takes at most {most}, and got {given}");
        }
        let (gatherer, mut gathered) = (parameters.iter().position(|it| it.kind == Keywords), Vec::new());
        for (keyword, value) in keywords {
            match parameters.iter().position(|it| it.name == keyword && matches!(it.kind, Either | KeywordOnly)) {
                Some(slot) if values[slot].is_none() => values[slot] = Some(value),
                Some(_) => bail!("{name} got its argument {keyword} twice"),
                None if gatherer.is_some() => gathered.push((Key::Str(keyword), value)),
                None => {
                    let known = parameters.iter().map(|parameter| parameter.name.as_str());
                    return Err(error!("{name} has no argument named {keyword}").suggesting(&keyword, known));
                }
            }
        }
        if let Some(slot) = gatherer {
            values[slot] = Some(Value::dict(gathered));
        }
        for ((value, parameter), default) in values.iter_mut().zip(parameters).zip(self.defaults.parts().iter()) {
            match (&value, &parameter.default) {
                (Some(_), _) => {}
                (None, Some(_)) => *value = Some(default.clone()),
                (None, None) => bail!("{name} needs its argument {}", parameter.name),
            }
        }
        Ok(values)
    }
}

impl Object for Closure {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn describe(&self) -> String {
        format!("<function {}>", self.signature())
    }

    fn held(&self) -> Vec<Node> {
        self.defaults.node().into_iter().chain(self.outer.iter().map(Frame::node)).collect()
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, site: &mut Site, arguments: Arguments) -> Result<Value> {
        let (runtime, function) = (site.runtime, &self.function);
        let values = self.bind(arguments).map_err(|error| error.with_detail(self.signature()))?;
        let frame = Some(Frame::of(&function.variables, values, self.outer.as_ref()));
        runtime.trace(|tracer| tracer.enter(function.name.as_deref(), &self.source, &function.span));
        let flow = Interpreter { context: site.context, runtime, source: &self.source, frame }.block(&function.body);
        runtime.trace(|tracer| tracer.leave());
        // A function that defines another leaves a cycle: its frame holds that, which holds the frame.
        runtime.collect_cycles(site.context);
        match flow.map_err(|error| error.leaving(self.name(), &self.source))? {
            Flow::Return(value) => Ok(value),
            _ => Ok(Value::None),
        }
    }
}

impl Partial {
    /// `call` is the function and then its first arguments; `keywords` is a dict.
    pub fn value(call: impl IntoIterator<Item = Value>, keywords: Value) -> Value {
        Value::object(Self { call: Value::tuple(call), keywords })
    }
}

impl Object for Partial {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn describe(&self) -> String {
        "<function with some arguments given>".to_owned()
    }

    fn held(&self) -> Vec<Node> {
        [&self.call, &self.keywords].into_iter().filter_map(Value::node).collect()
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, site: &mut Site, mut arguments: Arguments) -> Result<Value> {
        let [function, first @ ..] = &self.call.parts()[..] else { bail!("partial needs a function") };
        arguments.positional.splice(0..0, first.iter().cloned());
        for (keyword, value) in self.keywords.as_dict().unwrap_or_default().iter() {
            if arguments.keywords.iter().all(|(given, _)| keyword.as_str() != Some(given)) {
                arguments.keywords.push((keyword.to_string(), value.clone()));
            }
        }
        dispatch::call(site, function, arguments)
    }
}
