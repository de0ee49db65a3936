//! The tensor core of `tx`, the terminal tensor explorer.

mod backend;
mod cli;
mod console;
mod dtype;
mod error;
mod eval;
mod figure;
mod formats;
mod inspect;
mod layout;
mod lesson;
mod repl;
mod session;
mod syntax;
mod tensor;
mod text;
mod tui;
mod workspace;

pub use backend::Device;
#[doc(hidden)]
pub use cli::main;
pub use dtype::DType;
pub use error::{Error, Result};
pub use formats::{load, save_named as save};
pub use layout::Layout;
pub use session::Session;
pub use tensor::Tensor;

/// Runs `work` with enough stack for it to get as far as its next call of this.
fn with_room_to_recurse<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 16 << 20, work)
}
