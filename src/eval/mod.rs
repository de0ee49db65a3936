//! Values, the interpreter, the builtin table and the two rule sets.

pub mod arithmetic;
mod array;
pub mod builtins;
mod call;
mod convert;
mod indexing;
pub mod listing;
mod loading;
mod rules;
mod value;

pub use array::Array;
pub use loading::load;
pub use rules::Rules;
pub use value::{Key, Object, Value};
