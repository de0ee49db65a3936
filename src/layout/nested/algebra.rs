//! Coalescing, composition, the complement and the inverses.
//!
//! To compose A with B is to feed B's offsets to A as indices. Each leaf of B is followed through A's
//! digits: its stride skips the low ones, and its size takes some of the next. The leaves' results may
//! simply be added only if their digits never carry. CuTe assumes that; here it is checked.

use itertools::Itertools;

use super::{Leaf, NestedLayout, Tree, digits};
use crate::error::{Error, Result, error};

impl NestedLayout {
    /// The same function of a flat index, with the fewest leaves.
    pub fn coalesce(&self) -> Self {
        Self(as_mode(merged(self.leaves())))
    }

    /// Coalesces each part that a leaf of `profile` stands for, and keeps the modes past its end.
    pub fn coalesce_by<T>(&self, profile: &Tree<T>) -> Result<Self> {
        match profile {
            Tree::Leaf(_) => Ok(self.coalesce()),
            Tree::Tuple(items) => self.by_mode(items, Self::coalesce_by),
        }
    }

    pub fn flatten(&self) -> Self {
        match self.0 {
            Tree::Leaf(_) => self.clone(),
            Tree::Tuple(_) => Self(self.leaves().into_iter().collect()),
        }
    }

    /// The layout R with `R(i) == self(inner(i))`, nested as `inner` is.
    pub fn compose(&self, inner: &Self) -> Result<Self> {
        compose(&merged(self.leaves()), 0, inner)
            .map_err(|why| why.about(format!("cannot compose {self} with {inner}")))
    }

    /// The ordered layout that repeats this one until it covers `size` offsets, filling its gaps first.
    pub fn complement(&self, size: usize) -> Result<Self> {
        let (mut gaps, mut covered) = (Vec::new(), 1);
        for (leaf, _) in self.by_stride() {
            if leaf.stride < covered {
                return Err(tangled(leaf, covered).about(format!("{self} has no complement")));
            }
            gaps.push(Leaf { size: (leaf.stride / covered) as usize, stride: covered });
            covered = leaf.next_stride();
        }
        gaps.push(Leaf { size: size.div_ceil(covered as usize).max(1), stride: covered });
        Self::from_tree(as_mode(merged(gaps)))
    }

    /// The layout R with `self(R(i)) == i`, as far as the offsets count up from 0 without a gap.
    pub fn right_inverse(&self) -> Self {
        let (mut inverse, mut covered) = (Vec::new(), 1);
        for (leaf, place_value) in self.by_stride() {
            if leaf.stride == covered {
                inverse.push(Leaf { size: leaf.size, stride: place_value });
                covered = leaf.next_stride();
            }
        }
        Self(as_mode(merged(inverse)))
    }

    /// The layout R with `R(self(i)) == i`. Where a stride of 0 repeats an offset, R gives its first index.
    pub fn left_inverse(&self) -> Result<Self> {
        let refusal = |why: Error| Err(why.about(format!("{self} has no left inverse")));
        let (mut inverse, mut below, mut below_place_value) = (Vec::new(), Leaf { size: 1, stride: 1 }, 0);
        for (leaf, place_value) in self.coalesce().by_stride() {
            if leaf.stride < below.next_stride() {
                return refusal(tangled(leaf, below.next_stride()));
            }
            if leaf.stride % below.stride != 0 {
                return refusal(error!("stride {} does not divide stride {}", below.stride, leaf.stride));
            }
            inverse.push(Leaf { size: (leaf.stride / below.stride) as usize, stride: below_place_value });
            (below, below_place_value) = (leaf, place_value);
        }
        inverse.push(Leaf { size: below.size, stride: below_place_value });
        Self::from_tree(as_mode(merged(inverse)))
    }

    /// Applies `operation` to each mode and its item. Modes past the last item stay as they are.
    pub(super) fn by_mode<T>(&self, items: &[T], operation: impl Fn(&Self, &T) -> Result<Self>) -> Result<Self> {
        self.check_rank(items.len())?;
        let apply = |(nth, mode): (usize, Self)| items.get(nth).map_or(Ok(mode.clone()), |item| operation(&mode, item));
        Self::tuple(self.modes().into_iter().enumerate().map(apply).collect::<Result<Vec<_>>>()?)
    }

    pub(super) fn check_rank(&self, items: usize) -> Result<()> {
        if items > self.rank() {
            return Err(error!("a tuple of {items} items cannot apply to {self}, which has rank {}", self.rank())
                .with_fix("a tuple applies mode by mode; give a layout to take all modes as one"));
        }
        Ok(())
    }

    /// The leaves that move, shortest stride first, each with what its digit counts for in an index.
    fn by_stride(&self) -> impl Iterator<Item = (Leaf, isize)> + use<> {
        let placed = self.leaves().into_iter().scan(1, |place_value, leaf| {
            Some((leaf, std::mem::replace(place_value, *place_value * leaf.size as isize)))
        });
        placed.filter(|(leaf, _)| leaf.size > 1 && leaf.stride != 0).sorted_by_key(|(leaf, _)| leaf.stride)
    }
}

fn tangled(Leaf { size, stride }: Leaf, covered: isize) -> Error {
    match stride {
        ..0 => error!("mode {size}:{stride} has a negative stride"),
        _ => error!("mode {size}:{stride} steps by less than the {covered} offsets that the shorter strides span"),
    }
}

/// Drops sizes of 1, and joins each leaf to the one that it continues. At least one leaf is left.
pub(super) fn merged(leaves: Vec<Leaf>) -> Vec<Leaf> {
    let join = |a: Leaf, b: Leaf| match a.next_stride() == b.stride {
        true => Ok(Leaf { size: a.size.saturating_mul(b.size), ..a }),
        false => Err((a, b)),
    };
    leaves.into_iter().filter(|leaf| leaf.size > 1).coalesce(join).pad_using(1, |_| Leaf::UNIT).collect()
}

pub(super) fn as_mode(leaves: Vec<Leaf>) -> Tree<Leaf> {
    match leaves[..] {
        [only] => Tree::Leaf(only),
        _ => leaves.into_iter().collect(),
    }
}

/// The layout R with `R(i) == outer(start + inner(i)) - outer(start)`. `outer` has at least one leaf.
pub(super) fn compose(outer: &[Leaf], start: usize, inner: &NestedLayout) -> Result<NestedLayout> {
    // The least and the greatest value that each digit of `outer` takes.
    let mut ranges = digits(outer, start).into_iter().map(|digit| [digit as isize; 2]).collect_vec();
    let tree = inner.0.try_flat_map(&mut |&leaf| {
        let pieces = follow(outer, leaf)?.into_iter().map(|(nth, Leaf { size, stride })| {
            ranges[nth][usize::from(stride > 0)] += (size as isize - 1) * stride;
            Leaf { size, stride: stride.saturating_mul(outer[nth].stride) }
        });
        Ok::<_, Error>(as_mode(pieces.collect()))
    })?;
    // The last digit is unbounded, so it cannot carry.
    for (&[least, most], &Leaf { size, stride }) in ranges.iter().zip(outer).dropping_back(1) {
        if least < 0 || most >= size as isize {
            let reached = if least < 0 { least } else { most };
            return Err(error!(
                "the inner modes do not divide mode {size}:{stride} among them: together they reach its index {reached}"
            ));
        }
    }
    NestedLayout::from_tree(tree)
}

/// The digits of `outer` that `leaf` walks: which one, and how many steps of what length it takes there.
fn follow(outer: &[Leaf], leaf: Leaf) -> Result<Vec<(usize, Leaf)>> {
    let (mut pieces, mut count, mut step) = (Vec::new(), leaf.size, leaf.stride.unsigned_abs());
    let piece = |size, step: usize| Leaf { size, stride: step as isize * leaf.stride.signum() };
    let refusal = |why: Error, Leaf { size, stride }| {
        why.with_detail(format!("while following mode {}:{} through mode {size}:{stride}", leaf.size, leaf.stride))
            .with_fix("choose sizes and strides that divide those of the outer layout's shape, or that they divide")
    };
    for (nth, &digit) in outer.iter().enumerate().dropping_back(1) {
        if count > 1 && (count - 1) * step < digit.size {
            pieces.push((nth, piece(count, step)));
            return Ok(pieces);
        }
        if count > 1 && step % digit.size != 0 {
            if digit.size % step != 0 {
                return Err(refusal(
                    error!("stride {step} does not divide size {}, nor is it divisible by it", digit.size),
                    digit,
                ));
            }
            let taken = digit.size / step;
            if count % taken != 0 {
                return Err(refusal(
                    error!("size {count} is not divisible by the {taken} steps that fit in size {}", digit.size),
                    digit,
                ));
            }
            pieces.push((nth, piece(taken, step)));
            count /= taken;
        }
        step = step.div_ceil(digit.size);
    }
    pieces.push((outer.len() - 1, piece(count, step)));
    Ok(pieces)
}
