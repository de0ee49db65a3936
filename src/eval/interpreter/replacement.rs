//! Changes to a tensor's own layout, such as `x.t_()`. Values never change here, so every variable
//! that holds the tensor is bound to the new view instead.

use itertools::Itertools;

use super::Interpreter;
use crate::error::{Result, error};
use crate::eval::{Array, Object, Rules, Value, convert::FromValue};
use crate::layout::infer_shape;

/// What such a method gives to the interpreter.
pub struct Replacement {
    pub old: Array,
    pub new: Value,
}

impl Object for Replacement {
    fn type_name(&self) -> &'static str {
        "replacement"
    }

    fn describe(&self) -> String {
        format!("a new layout for {}", self.old.summary())
    }
}

impl Interpreter<'_> {
    pub(super) fn replace(&mut self, Replacement { old, new }: &Replacement) -> Result<Value> {
        let holders = self.scope.holders(old.storage().id()).map(|(name, _)| name.to_owned());
        for name in holders.chain(self.changes.keys().cloned()).unique().collect_vec() {
            let (Some(value), mut holds_it) = (self.bound(&name), false) else { continue };
            value.for_each_array(&mut |array| holds_it |= array.is(old));
            if holds_it && value.as_array().is_none() {
                return Err(error!("tx cannot change the layout of a tensor that {name} holds")
                    .with_fix("bind a view instead, as in x = x.t() for x.t_()"));
            }
            if holds_it {
                self.changes.insert(name, Some(new.clone()));
            }
        }
        Ok(new.clone())
    }

    /// `x.shape = shape`, NumPy's way to insist on a view.
    pub(super) fn assign_shape(&mut self, x: &Array, shape: &Value) -> Result<()> {
        if x.rules == Rules::Torch {
            return Err(error!("PyTorch's shape cannot be assigned").with_fix("bind a view: x = x.view(…)"));
        }
        let shape = infer_shape(x.shape(), &Vec::from_value(shape, self.context, x.rules)?)?;
        let new = x.rules.value(x.reshape_view(&shape, x.rules.reshape())?);
        self.replace(&Replacement { old: x.clone(), new }).map(drop)
    }
}
