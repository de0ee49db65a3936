//! `SimpleNamespace`: an object that is only its attributes, to pass as `self`.

use super::heap::Shared;
use super::{Dict, Object, Value};

pub struct Namespace(pub Shared<Dict>);

impl Namespace {
    /// Its attributes, as `vars` gives them: an edit to either shows in both.
    pub fn as_dict(&self) -> Value {
        Value::Dict(self.0.clone())
    }
}

impl Object for Namespace {
    fn type_name(&self) -> &'static str {
        "SimpleNamespace"
    }

    /// Names alone, since a value may lead back here.
    fn describe(&self) -> String {
        format!("namespace of {}", crate::text::list(self.0.get().keys()))
    }

    fn attributes(&self) -> Option<&Shared<Dict>> {
        Some(&self.0)
    }
}
