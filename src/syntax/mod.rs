//! Text to a tree with spans.

pub mod ast;
