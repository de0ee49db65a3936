//! Questions about tensors that change nothing: what reading one costs, what it holds, how two differ.

mod blocks;
#[allow(dead_code)]
mod conflict_fix;
mod cost;
pub mod diff;
mod histogram;
mod lanes;
mod stats;
mod tiles;
#[allow(dead_code)]
pub mod warp;

pub use blocks::{Blocks, blocks};
#[allow(unused_imports)]
pub use conflict_fix::{Padding, Read};
pub use cost::{CACHE_LINE, cost};
pub use diff::Tolerance;
pub use stats::{Health, Stats, health, stats};

#[cfg(test)]
mod fixtures;
