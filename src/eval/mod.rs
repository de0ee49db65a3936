//! Values, the interpreter, the builtin table and the two rule sets.

pub mod arithmetic;
mod array;
pub mod builtins;
mod call;
mod convert;
pub mod diff;
mod dispatch;
mod indexing;
mod interpreter;
pub mod listing;
mod loading;
mod modules;
mod rules;
mod scope;
mod sequence;
pub mod show;
#[cfg(test)]
pub mod testing;
mod value;

pub use array::Array;
pub use convert::{device_named, dtype_named, typed_path};
pub use dispatch::{attributes_of, names_in};
pub use interpreter::{Interpreter, is_known};
pub use loading::load;
pub use modules::is_module;
pub use rules::Rules;
pub use scope::{Changes, Scope};
pub use value::{Key, Object, Value};
