//! Tiles for work that runs along some axes (the *folded* ones) once for each place on the others (the *kept* ones).

use itertools::Itertools;

use super::tiling::{Tile, Tiling, inner_extents};
use crate::backend::plan::{Loop, Plan};
use crate::error::Result;
use crate::layout::Layout;

/// The elements in a block.
const BLOCK: usize = 4096;

/// How a block lies in its buffer. Whichever is chosen, the loop that vectors run along is long.
#[derive(Clone, Copy, PartialEq)]
pub enum Orientation {
    /// The values of one kept place are adjacent.
    Rows,
    /// The kept places are adjacent.
    Columns,
}

/// Every pair of a tile of the kept axes and a tile of the folded axes.
pub struct Blocks {
    pub kept: Tiling,
    pub folded: Tiling,
    pub orientation: Orientation,
}

impl Blocks {
    /// Blocks that follow the first layout through memory. Its leading `kept_rank` axes are the
    /// kept ones. With `in_order`, folded tiles come in row-major order. Long rows come `least_rows` to a block.
    pub fn new(layouts: [&Layout; 2], kept_rank: usize, in_order: bool, least_rows: usize) -> Result<Self> {
        let [input, out] = layouts;
        let order = input.memory_order();
        let extents = inner_extents(&Plan::over(&[input], &order), BLOCK);
        let spanned = || order.iter().zip(&extents).filter(|&(_, &extent)| extent > 1);
        let count =
            |kept| spanned().filter(|&(&axis, _)| (axis < kept_rank) == kept).map(|(_, extent)| extent).product();
        let (places, length): (usize, usize) = (count(true), count(false));
        let folds_inner_axis = spanned().next_back().is_some_and(|(&axis, _)| axis >= kept_rank);
        let orientation = if (folds_inner_axis && length >= 64) || places < length.min(16) {
            Orientation::Rows
        } else {
            Orientation::Columns
        };

        let ([kept_in, folded_in], [kept_out, folded_out]) = (split(input, kept_rank)?, split(out, kept_rank)?);
        let folded = if in_order { Plan::in_index_order } else { Plan::new }(&[&folded_in, &folded_out]);
        let kept = Plan::new(&[&kept_in, &kept_out]);
        let places = if orientation == Orientation::Rows { places.max(least_rows) } else { places };
        Ok(Self { kept: Tiling::in_order(&kept, places), folded: Tiling::in_order(&folded, length), orientation })
    }

    /// The loops within a block of each shape.
    pub fn shapes(&self) -> Vec<Vec<Loop>> {
        let pairs = self.kept.shapes.iter().cartesian_product(&self.folded.shapes);
        let nest = |(kept, folded): (&Vec<Loop>, &Vec<Loop>)| match self.orientation {
            Orientation::Rows => [&kept[..], folded].concat(),
            Orientation::Columns => [&folded[..], kept].concat(),
        };
        pairs.map(nest).collect()
    }

    /// The block of a kept tile and the folded tile with this number.
    pub fn block(&self, kept: Tile, folded: usize) -> Tile {
        let folded = self.folded.tile(folded);
        let at = std::array::from_fn(|operand| kept.at[operand] + folded.at[operand]);
        Tile { shape: kept.shape * self.folded.shapes.len() + folded.shape, at }
    }

    /// The elements in all blocks of one kept tile.
    pub fn elements_each(&self) -> usize {
        (self.kept.elements(0) * self.folded.elements(0)).saturating_mul(self.folded.count())
    }
}

/// The axes before `at`, with the offset, and those from it on.
pub fn split(layout: &Layout, at: usize) -> Result<[Layout; 2]> {
    let (shape, strides) = (layout.shape().split_at(at), layout.strides().split_at(at));
    Ok([Layout::new(shape.0, strides.0, layout.offset())?, Layout::new(shape.1, strides.1, 0)?])
}
