//! Questions about tensors that change nothing: what reading one costs, what it holds, how two differ.

mod cost;
pub mod diff;
mod histogram;
mod lanes;
mod stats;
mod tiles;

pub use cost::{CACHE_LINE, cost};
pub use diff::Tolerance;
pub use stats::{Health, Stats, health, stats};

#[cfg(test)]
mod fixtures;
