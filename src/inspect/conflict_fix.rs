//! The search for a layout of a tile under which a warp's read has no bank conflict.
//!
//! There are few candidates, so each is simply tried on the warp's own indices. Swizzles and paddings
//! both move whole vectors only, and neither can put two elements in one place.

use itertools::{Itertools, iproduct};

use super::warp::{BANKS, WORD, Warp};
use crate::layout::nested::{ComposedLayout, Leaf, NestedLayout, Remap, Swizzle, Tree};
use crate::tensor::WarpRead;

/// A swizzle and a padding of the tensor's layout, where there is one.
pub fn conflict_fixes(WarpRead { tensor, elements, vector }: &WarpRead) -> [Option<ComposedLayout>; 2] {
    let read = Read { elements, item_size: tensor.dtype().size(), vector: *vector };
    tensor.nested().map_or([None, None], |tile| [read.swizzle_for(&tile), read.padding_for(&tile)])
}

/// A read of a tile, apart from its layout.
struct Read<'a> {
    elements: &'a [usize],
    item_size: usize,
    vector: usize,
}

impl Read<'_> {
    /// The swizzle of the fewest bits, and then the highest base, in place of any that `tile` has.
    fn swizzle_for(&self, tile: &Remap) -> Option<ComposedLayout> {
        let plain = from_zero(&tile.layout.layout)?;
        let offset_bits = plain.unswizzled().extent().end.ilog2() as isize + 1;
        let bases = self.vector.ilog2() as isize..self.row().ilog2() as isize;
        let parameters = iproduct!(1..=BANKS.ilog2() as isize, bases.rev(), 1..offset_bits);
        let swizzles = parameters.filter_map(|(bits, base, shift)| Swizzle::new(bits, base, shift).ok());
        let mut layouts = swizzles.map(|swizzle| ComposedLayout { swizzle: Some(swizzle), ..plain.clone() });
        layouts.find(|layout| self.is_conflict_free(tile.origin, layout))
    }

    /// The padding that takes the least memory. One that keeps the tile's own shape comes first.
    fn padding_for(&self, tile: &Remap) -> Option<ComposedLayout> {
        let plain = &tile.layout.layout;
        let strides = plain.leaves().into_iter().map(|leaf| leaf.stride.unsigned_abs()).collect_vec();
        let whole_rows = (0..BANKS.ilog2()).map(|doublings| self.row() << doublings);
        let periods = strides.iter().copied().chain(whole_rows).unique();
        let periods = periods.filter(|&period| period > self.vector && period % self.vector == 0);
        let padded = |period: usize, extra: usize| {
            let rows = [Leaf { size: period, stride: 1 }, Leaf { size: 2, stride: (period + extra) as isize }];
            let layout = NestedLayout::from_tree(Tree::from_iter(rows)).and_then(|rows| rows.compose(plain)).ok()?;
            from_zero(&layout)
        };
        let least_for = |period: usize| {
            let mut paddings = (0..self.row()).step_by(self.vector).filter_map(|extra| padded(period, extra));
            paddings.find(|layout| self.is_conflict_free(tile.origin, layout))
        };
        let drawbacks = |ComposedLayout { layout, .. }: &ComposedLayout| (layout.leaves().len(), layout.cosize());
        periods.filter_map(least_for).min_by_key(drawbacks)
    }

    /// The elements in one word of each bank.
    fn row(&self) -> usize {
        BANKS * WORD / self.item_size
    }

    /// Both in a storage of its own, and from where the tile now starts.
    fn is_conflict_free(&self, origin: isize, layout: &ComposedLayout) -> bool {
        let flat = layout.unswizzled();
        let offsets = self.elements.iter().map(|&nth| layout.swizzled(flat.position(&flat.unravel(nth))));
        let offsets = offsets.collect_vec();
        [0, origin].iter().all(|origin| {
            let warp = Warp::of_elements(offsets.iter().map(|offset| origin + offset), self.item_size);
            warp.widened(self.vector).is_ok_and(|warp| warp.bank_conflicts() == 1)
        })
    }
}

/// The layout with the offset that keeps a negative stride from leading below 0.
fn from_zero(layout: &NestedLayout) -> Option<ComposedLayout> {
    ComposedLayout::new(None, -layout.to_flat().extent().start, layout.clone()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixes(tile: &str, elements: impl Fn(usize) -> usize, item_size: usize, vector: usize) -> [String; 2] {
        let tile = Remap::new(0, tile.parse().unwrap()).unwrap();
        let read = Read { elements: &(0..32).map(elements).collect_vec(), item_size, vector };
        let found = [read.swizzle_for(&tile), read.padding_for(&tile)];
        found.map(|layout| layout.map_or_else(String::new, |layout| layout.to_string()))
    }

    #[test]
    fn a_column_gets_the_textbook_fixes() {
        assert_eq!(fixes("(32,32):(32,1)", |t| 32 * t, 4, 1), ["S<5,0,5> o 0 o (32,32):(32,1)", "(32,32):(33,1)"]);
    }

    #[test]
    fn vectors_stay_whole_and_aligned() {
        assert_eq!(fixes("(32,64):(64,1)", |t| 64 * t, 2, 8), ["S<3,3,3> o 0 o (32,64):(64,1)", "(32,64):(72,1)"]);
    }

    #[test]
    fn a_vector_is_padded_as_rows() {
        assert_eq!(fixes("1024:1", |t| 32 * t, 4, 1)[1], "(32,32):(1,33)");
    }

    #[test]
    fn nothing_is_offered_where_nothing_helps() {
        assert_eq!(fixes("(64,64):(64,1)", |t| t * t * t * 37 % 4093, 4, 1), ["", ""]);
    }
}
