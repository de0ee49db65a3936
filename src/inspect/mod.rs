//! Questions about tensors that change nothing: what reading one costs, what it holds, how two differ.

mod blocks;
mod conflict_fix;
mod cost;
pub mod diff;
mod histogram;
mod lanes;
mod stats;
mod tiles;
pub mod warp;

pub use blocks::{Blocks, blocks};
pub use conflict_fix::conflict_fixes;
pub use cost::{CACHE_LINE, cost};
pub use diff::Tolerance;
pub use stats::{Health, Stats, health, stats};

#[cfg(test)]
mod fixtures;
