//! The layouts of GPU kernels, as NVIDIA's CuTe has them: a shape and a stride nested alike, with an
//! optional swizzle on top.
//!
//! An index is split into one digit for each leaf, the leftmost changing fastest, and its offset is
//! the sum of each digit times its stride. The algebra works on leaves, and never visits elements.

mod algebra;
mod mma;
mod parse;
mod remap;
mod swizzle;
mod tiling;
mod tree;

use std::fmt;

use itertools::Itertools;

pub use mma::Mma;
pub use remap::{AddressMap, Remap, Role};
pub use swizzle::{ComposedLayout, Swizzle};
pub use tiling::{Grouping, Tiler};
pub use tree::Tree;

use super::{Layout, MAX_ELEMENTS, MAX_RANK};
use crate::error::{Result, bail, error};

/// The most leaves and tuples in one layout.
pub const MAX_NODES: usize = 4 * MAX_RANK;

/// One digit of an index: how many values it takes, and how far each moves the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub size: usize,
    pub stride: isize,
}

/// Its sizes are positive, and its leaves are the axes of a valid [`Layout`], so its sums cannot overflow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NestedLayout(Tree<Leaf>);

impl Leaf {
    const UNIT: Self = Self { size: 1, stride: 0 };

    /// The stride of a leaf that would continue this one.
    fn next_stride(self) -> isize {
        self.stride.saturating_mul(self.size as isize)
    }
}

impl NestedLayout {
    pub fn from_tree(tree: Tree<Leaf>) -> Result<Self> {
        let (shape, strides): (Vec<_>, Vec<_>) = tree.leaves().iter().map(|leaf| (leaf.size, leaf.stride)).unzip();
        if shape.len() > MAX_RANK || tree.nodes() > MAX_NODES {
            bail!("this layout is past the limit of {MAX_RANK} sizes, or of {MAX_NODES} sizes and tuples");
        }
        if shape.contains(&0) {
            bail!("the sizes of a layout must be positive, and its shape is {}", tree.map(&mut |leaf| leaf.size));
        }
        Layout::new(&shape, &strides, 0)?;
        Ok(Self(tree))
    }

    pub fn new(shape: &Tree<isize>, stride: &Tree<isize>) -> Result<Self> {
        if let Some((place, sizes, strides)) = first_mismatch(shape, stride) {
            let refusal = error!("shape {shape} and stride {stride} are nested differently");
            let place = place.iter().rev().map(|nth| format!("[{nth}]")).join("");
            return Err(refusal
                .with_detail(format!("shape{place} is {sizes}, and stride{place} is {strides}"))
                .with_fix("give each size one stride, in the same brackets"));
        }
        if shape.leaves().iter().any(|&&size| size < 0) {
            bail!("the sizes of a layout must be positive, and its shape is {shape}");
        }
        let mut strides = stride.leaves().into_iter().copied();
        Self::from_tree(shape.map(&mut |&size| Leaf { size: size as usize, stride: strides.next().unwrap_or(0) }))
    }

    /// The gapless layout whose leftmost leaf has stride 1.
    pub fn column_major(shape: &Tree<isize>) -> Result<Self> {
        Self::ordered(shape, &Tree::Leaf(0))
    }

    /// The gapless layout whose modes lie in memory by their number in `order`, the least innermost.
    pub fn ordered(shape: &Tree<isize>, order: &Tree<isize>) -> Result<Self> {
        let Some(ranks) = spread(order, shape) else { bail!("order {order} does not follow shape {shape}") };
        let sizes = shape.leaves();
        let (mut strides, mut next) = (vec![0; sizes.len()], 1isize);
        for nth in (0..sizes.len()).sorted_by_key(|&nth| ranks[nth]) {
            // CuTe gives a size of 1 the stride 0.
            strides[nth] = if *sizes[nth] == 1 { 0 } else { next };
            next = next.saturating_mul(*sizes[nth]);
        }
        let mut strides = strides.into_iter();
        Self::new(shape, &shape.map(&mut |_| strides.next().unwrap_or(0)))
    }

    /// One mode for each axis. The offset is left out.
    pub fn from_flat(layout: &Layout) -> Result<Self> {
        Self::from_tree(layout.axes().map(|(size, stride)| Leaf { size, stride }).collect())
    }

    /// The layout that has these modes.
    pub fn tuple(modes: impl IntoIterator<Item = Self>) -> Result<Self> {
        Self::from_tree(Tree::Tuple(modes.into_iter().map(|mode| mode.0).collect()))
    }

    pub fn tree(&self) -> &Tree<Leaf> {
        &self.0
    }

    pub fn shape(&self) -> Tree<isize> {
        self.0.map(&mut |leaf| leaf.size as isize)
    }

    pub fn stride(&self) -> Tree<isize> {
        self.0.map(&mut |leaf| leaf.stride)
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        self.0.leaves().into_iter().copied().collect()
    }

    /// The top-level modes.
    pub fn modes(&self) -> Vec<Self> {
        self.0.items().iter().cloned().map(Self).collect()
    }

    pub fn rank(&self) -> usize {
        self.0.items().len()
    }

    pub fn size(&self) -> usize {
        self.0.leaves().iter().map(|leaf| leaf.size).product()
    }

    /// The size of each top-level mode.
    pub fn sizes(&self) -> Vec<usize> {
        self.modes().iter().map(Self::size).collect()
    }

    /// One more than the highest offset.
    pub fn cosize(&self) -> usize {
        self.to_flat().extent().end as usize
    }

    /// The same offsets with one axis for each leaf, in the row-major order of the top-level modes.
    pub fn to_flat(&self) -> Layout {
        let leaves = self.0.items().iter().flat_map(|mode| mode.leaves().into_iter().rev());
        let (shape, strides) = leaves.map(|leaf| (leaf.size, leaf.stride)).unzip();
        Layout { shape, strides, offset: 0 }
    }

    /// The digit of each leaf. As in CuTe, the last takes all that is left, even past its size.
    pub fn digits(&self, index: usize) -> Tree<usize> {
        let mut digits = digits(&self.leaves(), index).into_iter();
        self.0.map(&mut |_| digits.next().unwrap_or(0))
    }

    /// The offset of a coordinate, nested as deeply as the shape or less, and the modes that its `None`s keep.
    pub fn slice(&self, coordinate: &Tree<Option<usize>>) -> Result<(isize, Vec<Self>)> {
        let (mut offset, mut kept) = (0i128, Vec::new());
        for (mode, index) in self.addressed_by(coordinate)? {
            let Some(index) = index else {
                kept.push(mode);
                continue;
            };
            let leaves = mode.leaves();
            let terms = digits(&leaves, index).into_iter().zip(leaves);
            offset += terms.map(|(digit, leaf)| digit as i128 * leaf.stride as i128).sum::<i128>();
            if offset.unsigned_abs() > MAX_ELEMENTS as u128 {
                bail!("index {index} of {mode} lies past the limit of 2^57 elements");
            }
        }
        Ok((offset as isize, kept))
    }

    /// Each item of a coordinate, with the part of the layout that it indexes.
    pub fn addressed_by(&self, coordinate: &Tree<Option<usize>>) -> Result<Vec<(Self, Option<usize>)>> {
        match coordinate {
            Tree::Leaf(index) => Ok(vec![(self.clone(), *index)]),
            Tree::Tuple(items) if items.len() == self.rank() => {
                self.modes().iter().zip(items).map(|(mode, item)| mode.addressed_by(item)).flatten_ok().collect()
            }
            Tree::Tuple(items) => {
                bail!(
                    "a coordinate of {} items does not fit shape {}, which has {}",
                    items.len(),
                    self.shape(),
                    self.rank()
                )
            }
        }
    }
}

impl fmt::Display for NestedLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.shape(), self.stride())
    }
}

fn digits(leaves: &[Leaf], mut index: usize) -> Vec<usize> {
    let digit = |(nth, leaf): (usize, &Leaf)| {
        let digit = if nth + 1 == leaves.len() { index } else { index % leaf.size };
        index /= leaf.size;
        digit
    };
    leaves.iter().enumerate().map(digit).collect()
}

/// Where two trees first differ in their nesting, innermost item first, and what each has there.
fn first_mismatch<'a, T>(a: &'a Tree<T>, b: &'a Tree<T>) -> Option<(Vec<usize>, &'a Tree<T>, &'a Tree<T>)> {
    match (a, b) {
        (Tree::Leaf(_), Tree::Leaf(_)) => None,
        (Tree::Tuple(left), Tree::Tuple(right)) if left.len() == right.len() => (0..left.len()).find_map(|nth| {
            let (mut place, a, b) = first_mismatch(&left[nth], &right[nth])?;
            place.push(nth);
            Some((place, a, b))
        }),
        _ => Some((Vec::new(), a, b)),
    }
}

/// For each leaf of `fine`, the leaf of `coarse` that stands over it.
fn spread(coarse: &Tree<isize>, fine: &Tree<isize>) -> Option<Vec<isize>> {
    match coarse {
        Tree::Leaf(value) => Some(vec![*value; fine.leaves().len()]),
        Tree::Tuple(items) if items.len() == fine.items().len() => {
            let parts: Option<Vec<_>> = items.iter().zip(fine.items()).map(|(item, fine)| spread(item, fine)).collect();
            Some(parts?.concat())
        }
        Tree::Tuple(_) => None,
    }
}

#[cfg(test)]
mod tests;
