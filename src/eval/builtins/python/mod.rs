//! Python's own functions, the methods of its containers, and the parts of its library that model code uses.

pub mod basics;
pub mod dicts;
pub mod iteration;
pub mod library;
pub mod lists;
pub mod math;
pub mod objects;
pub mod strings;
#[cfg(test)]
mod tests;

pub use library::CONTEXT_MANAGER;

use crate::error::Result;
use crate::eval::call::{Arguments, Call};
use crate::eval::iterate::{self, Iter};
use crate::eval::{Value, dispatch};

impl Call<'_> {
    /// All the items of an argument; none if it was left out.
    fn items(&mut self, parameter: &str) -> Result<Vec<Value>> {
        match self.is_bound(parameter) {
            true => {
                let value = self.given(parameter).into();
                iterate::collect(&mut self.site(), &value)
            }
            false => Ok(Vec::new()),
        }
    }

    fn iter(&mut self, parameter: &str) -> Result<Iter> {
        let value = self.value(parameter);
        Iter::over(self.context, &value)
    }

    /// Hands the call over to the function of the same name in its tensor's library.
    fn in_library(&mut self, arguments: Arguments) -> Result<Value> {
        dispatch::call_member(self, self.rules.module(), self.name, arguments)
    }
}
