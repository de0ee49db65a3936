//! Text to a tree with spans.
//!
//! Two layers of nom parsers: `lexer` cuts up any text, `reader` gathers one statement's lexemes,
//! and the grammar (`statement`, `operators`, `primary`) builds the tree of `ast` from them. `block`
//! nests the statements by their indentation.

mod advice;
pub mod ast;
mod block;
mod display;
mod editing;
mod header;
mod indenter;
mod input;
mod lexer;
mod names;
mod number;
mod operators;
mod primary;
mod quoted;
mod reader;
mod statement;
mod string;
#[cfg(test)]
mod tests;

pub use editing::{Token, close_brackets, line_start, standalone, tokens};
pub use indenter::{INDENT, Indenter};
pub use lexer::is_identifier;
pub use names::{NAMESPACES, member};

use crate::error::{Result, error};
use ast::Statement;
use block::Blocks;

const MAX_NESTING: usize = 200;

/// The longest source, in bytes.
pub const MAX_SCRIPT: usize = 16 << 20;

/// Every statement of `source`, or its first error.
pub fn parse(source: &str) -> Result<Vec<Statement>> {
    statements(source).collect()
}

/// The statements of `source`, each parsed when it is asked for. An error is the last item.
pub fn statements(source: &str) -> impl Iterator<Item = Result<Statement>> {
    let mut blocks = Some(Blocks::new(source));
    std::iter::from_fn(move || {
        let mut current = blocks.take()?;
        let next = check_length(source).and_then(|()| current.next()).transpose()?;
        blocks = next.is_ok().then_some(current);
        Some(next)
    })
}

fn check_length(source: &str) -> Result<()> {
    if source.len() <= MAX_SCRIPT {
        return Ok(());
    }
    let error = error!("the script has {} bytes, past the limit of {} MiB", source.len(), MAX_SCRIPT >> 20);
    Err(error.with_fix("keep large data in a file, and `load` it"))
}
