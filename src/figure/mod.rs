//! The linked picture of a tensor's values and its memory, as plain cells with meanings.
//!
//! Nothing here knows how it will be shown: the explorer, text and SVG are renderers of the same
//! cells. Every reader touches only the window that it is asked for.

mod canvas;
mod colour;
mod diagram;
mod grid;
mod marking;
mod memory;
mod numbers;
mod plain;
mod sample;
mod svg;
mod wrapped;

pub use colour::{HeatScale, Rgb, Shading};
pub use diagram::{Memory, WIDEST_WRAP, check_count, diagrams};
pub use grid::{Cell, Grid, Plane, Run, tile_borders};
pub use marking::{Drawn, Highlight, Holders, Property};
pub use memory::{Coverage, Slot, Usage, address_sum, coverage, slots, storage_elements};
pub use numbers::{Notation, exact};
pub use plain::to_text;
pub use svg::to_svg;
