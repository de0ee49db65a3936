//! Divides and products. Both give a pair of modes: a tile, and the layout of the tiles.

use itertools::Itertools;

use super::{Leaf, NestedLayout, Tree};
use crate::error::{Result, bail};

/// A layout applies to the whole, a tuple applies mode by mode, and `None` leaves its mode alone.
pub type Tiler = Tree<Option<NestedLayout>>;

/// How the halves of each tiled mode are arranged. Here (M, N) is tiled by (m, n), which leaves (p, q).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// ((m, p), (n, q))
    Logical,
    /// ((m, n), (p, q))
    Zipped,
    /// ((m, n), p, q)
    Tiled,
    /// (m, n, p, q)
    Flat,
}

/// Gives the two halves for one layout of a tiler.
type Split = fn(&NestedLayout, &NestedLayout) -> Result<[NestedLayout; 2]>;

impl NestedLayout {
    pub fn compose_by(&self, tiler: &Tiler) -> Result<Self> {
        self.apply(tiler, &Self::compose)
    }

    /// Splits the layout into the elements that `tiler` picks, and the repeats of that pick.
    pub fn divide(&self, tiler: &Tiler, grouping: Grouping) -> Result<Self> {
        self.tile(tiler, grouping, |layout, tile| {
            let both = Self::tuple([tile.clone(), tile.complement(layout.size())?])?;
            let modes = layout.compose(&both)?.modes();
            Ok([modes[0].clone(), modes[1].clone()])
        })
    }

    /// Repeats the layout, with the copies laid out as `tiler` lays out elements.
    pub fn product(&self, tiler: &Tiler, grouping: Grouping) -> Result<Self> {
        self.tile(tiler, grouping, |block, copies| Ok([block.clone(), block.copies(copies)?]))
    }

    /// The product in which each copy stays in one piece.
    pub fn blocked_product(&self, copies: &Self) -> Result<Self> {
        self.product_by_mode(copies, |block, copies| [block, copies])
    }

    /// The product in which the copies are interleaved, element by element.
    pub fn raked_product(&self, copies: &Self) -> Result<Self> {
        self.product_by_mode(copies, |block, copies| [copies, block])
    }

    /// The blocked product that has the modes' sizes in `shape`, with the copies in `order`.
    pub fn tile_to_shape(&self, shape: &Self, order: &Tree<isize>) -> Result<Self> {
        if shape.rank() < self.rank() {
            bail!("{self} has more modes than shape {}", shape.shape());
        }
        let count = |(block, wanted): (usize, usize)| match wanted % block {
            0 => Ok((wanted / block) as isize),
            _ => bail!("{self} does not tile shape {}: {block} does not divide {wanted}", shape.shape()),
        };
        let counts = self.padded(shape.rank())?.sizes().into_iter().zip(shape.sizes()).map(count).try_collect()?;
        self.blocked_product(&Self::ordered(&counts, order)?)
    }

    fn copies(&self, arrangement: &Self) -> Result<Self> {
        self.complement(self.size().saturating_mul(arrangement.cosize()))?.compose(arrangement)
    }

    fn product_by_mode(&self, copies: &Self, pair: fn(Self, Self) -> [Self; 2]) -> Result<Self> {
        let rank = self.rank().max(copies.rank());
        let (block, copies) = (self.padded(rank)?, self.copies(&copies.padded(rank)?)?);
        let pairs = block.modes().into_iter().zip(copies.modes()).map(|(a, b)| Self::tuple(pair(a, b)));
        Self::tuple(pairs.collect::<Result<Vec<_>>>()?)
    }

    fn padded(&self, rank: usize) -> Result<Self> {
        Self::tuple(self.modes().into_iter().pad_using(rank, |_| Self::unit()))
    }

    fn unit() -> Self {
        Self(Tree::Leaf(Leaf::UNIT))
    }

    fn apply(&self, tiler: &Tiler, operation: &dyn Fn(&Self, &Self) -> Result<Self>) -> Result<Self> {
        match tiler {
            Tree::Leaf(None) => Ok(self.clone()),
            Tree::Leaf(Some(layout)) => operation(self, layout),
            Tree::Tuple(items) => self.by_mode(items, |mode, item| mode.apply(item, operation)),
        }
    }

    fn tile(&self, tiler: &Tiler, grouping: Grouping, split: Split) -> Result<Self> {
        if grouping == Grouping::Logical {
            return self.apply(tiler, &|mode, layout| Self::tuple(split(mode, layout)?));
        }
        let [tile, rest] = self.halves(tiler, split)?;
        Self::tuple(match grouping {
            Grouping::Flat => [tile.modes(), rest.modes()].concat(),
            Grouping::Tiled => [vec![tile], rest.modes()].concat(),
            _ => vec![tile, rest],
        })
    }

    fn halves(&self, tiler: &Tiler, split: Split) -> Result<[Self; 2]> {
        match tiler {
            Tree::Leaf(None) => Ok([Self::unit(), self.clone()]),
            Tree::Leaf(Some(layout)) => split(self, layout),
            Tree::Tuple(items) => {
                self.check_rank(items.len())?;
                let modes = self.modes();
                let halves = modes.iter().zip(items).map(|(mode, item)| mode.halves(item, split).map(<(_, _)>::from));
                let (tiles, rests): (Vec<Self>, Vec<Self>) = halves.collect::<Result<_>>()?;
                Ok([Self::tuple(tiles)?, Self::tuple(rests.into_iter().chain(modes.into_iter().skip(items.len())))?])
            }
        }
    }
}
