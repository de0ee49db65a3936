//! The tensor core of `tx`, the terminal tensor explorer.

mod backend;
mod dtype;
mod error;
mod eval;
mod figure;
mod formats;
mod inspect;
mod layout;
mod syntax;
mod tensor;
mod text;

pub use backend::Device;
pub use dtype::DType;
pub use error::{Error, Result};
pub use formats::{load, save_named as save};
pub use layout::Layout;
pub use tensor::Tensor;
