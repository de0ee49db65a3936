//! The tensors of one weight, found by their names.

use std::path::Path;
use std::sync::OnceLock;

use indexmap::IndexMap;

use super::config::Config;
use super::field::Field;
use crate::error::{Error, Result, bail, error};
use crate::formats::{Entry, Key, Node};
use crate::tensor::Tensor;

/// What a checkpoint says beyond its tensors.
#[derive(Default)]
pub struct Surroundings<'a> {
    path: Option<&'a Path>,
    /// An ONNX model's.
    pub nodes: &'a [Node],
    config: OnceLock<Result<Config>>,
}

impl<'a> Surroundings<'a> {
    pub fn new(path: &'a Path, nodes: &'a [Node]) -> Self {
        Self { path: Some(path), nodes, config: OnceLock::new() }
    }

    #[cfg(test)]
    pub(super) fn stated(config: Config, nodes: &'a [Node]) -> Self {
        Self { path: None, nodes, config: Ok(config).into() }
    }

    /// Read when it is first needed, which for most checkpoints is never.
    pub fn config(&self) -> Result<&Config> {
        let read = || self.path.map_or_else(|| Ok(Config::default()), Config::beside);
        self.config.get_or_init(read).as_ref().map_err(Error::clone)
    }
}

/// A weight under the name that the unquantised model has for it.
pub type Found = Option<(String, Tensor)>;

pub struct Parts<'a> {
    dict: &'a IndexMap<Key, Entry>,
    surroundings: &'a Surroundings<'a>,
    /// What the names of the parts start with.
    pub prefix: &'a str,
    /// The places in the dict of the entries that the weight replaces.
    pub used: Vec<usize>,
    /// The places of those that it leaves without a use.
    pub spare: Vec<usize>,
    /// What had to be taken for granted.
    pub assumption: Option<&'static str>,
}

impl<'a> Parts<'a> {
    pub fn new(dict: &'a IndexMap<Key, Entry>, surroundings: &'a Surroundings<'a>, prefix: &'a str) -> Self {
        Self { dict, surroundings, prefix, used: Vec::new(), spare: Vec::new(), assumption: None }
    }

    pub fn name(&self, ending: &str) -> String {
        format!("{}{ending}", self.prefix)
    }

    /// The part, which stays where it is.
    pub fn peek(&self, ending: &str) -> Option<&'a Tensor> {
        self.dict.get(&Key::Str(self.name(ending)))?.as_tensor()
    }

    pub fn take(&mut self, ending: &str) -> Option<Field> {
        let name = self.name(ending);
        let (place, _, entry) = self.dict.get_full(&Key::Str(name.clone()))?;
        let field = Field::new(&name, entry.as_tensor()?);
        self.used.push(place);
        Some(field)
    }

    pub fn need(&mut self, ending: &str) -> Result<Field> {
        self.take(ending).ok_or_else(|| error!("{:?} is missing", self.name(ending)))
    }

    /// Takes what only quantised arithmetic needs, such as the scales of activations.
    pub fn discard(&mut self, endings: &[&str]) {
        let places = endings.iter().filter_map(|ending| self.dict.get_index_of(&Key::Str(self.name(ending))));
        self.spare = places.collect();
    }

    /// The settings, unless they name another method than `methods`: its tensors could look alike and mean otherwise.
    pub fn config(&self, methods: &[&str]) -> Result<&'a Config> {
        let config = self.surroundings.config()?;
        match &config.method {
            Some(method) if !methods.contains(&method.as_str()) => bail!("{}", unknown_method(method)),
            _ => Ok(config),
        }
    }
}

pub fn unknown_method(method: &str) -> String {
    format!("the quantisation is {method:.40?}, in a form that tx does not decode")
}

/// A scheme's name for each width of code, from 1 bit to 8.
macro_rules! names {
    ($stem:literal) => {
        $crate::formats::dequantize::parts::names!($stem: 1 2 3 4 5 6 7 8)
    };
    ($stem:literal: $($bits:literal)*) => { ["", $(concat!($stem, $bits)),*] };
}
pub(super) use names;
