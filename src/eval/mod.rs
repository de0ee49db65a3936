//! Values, the interpreter, the builtin table and the two rule sets.

pub mod arithmetic;
mod array;
mod attributes;
pub mod builtins;
mod call;
mod collections;
mod convert;
mod cycles;
pub mod diff;
mod dispatch;
mod heap;
mod indexing;
mod interpreter;
mod key;
pub mod listing;
mod loading;
mod modules;
mod namespace;
mod quantised;
mod refusal;
mod rules;
mod runtime;
mod scope;
mod sequence;
pub mod show;
mod signature;
mod tensor_object;
#[cfg(test)]
pub mod testing;
mod value;
mod walk;

pub use array::Array;
pub use collections::{Dict, Items};
pub use convert::{device_named, dtype_named, typed_path};
pub use dispatch::{attributes_of, names_in};
pub use heap::{Edits, Heap};
pub use interpreter::{Interpreter, is_known};
pub use key::Key;
pub use loading::load;
pub use modules::is_module;
pub use namespace::Namespace;
pub use quantised::dequantize;
pub use rules::Rules;
pub use runtime::Runtime;
pub use scope::{Changes, Holding, Scope};
pub use tensor_object::TensorRef;
pub use value::{Object, Value};

/// Runs `work` with enough stack for it to get as far as its next call of this.
fn with_room_to_recurse<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 8 << 20, work)
}
