//! A flat layout on top of a nested one.
//!
//! A tensor made from a nested layout still has a flat [`Layout`], so every view rule works on it. That
//! layout's positions only number the elements, in row-major order; a [`Remap`] sends them to addresses.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;

use super::algebra::{compose, merged};
use super::{ComposedLayout, Leaf, NestedLayout};
use crate::error::Result;
use crate::layout::Layout;
use crate::text;

/// The most elements that are visited to find the ends of a view.
const MOST_VISITED: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remap {
    /// The address of offset 0. The swizzle does not see it.
    pub origin: isize,
    pub layout: ComposedLayout,
    pub role: Role,
    unswizzled: Layout,
    extent: Range<isize>,
}

/// What a remapped tensor stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    /// Only its layout, which is a value of its own.
    Layout,
    /// A thread-value layout, over a tile of this shape.
    Fragment(Vec<usize>),
}

impl Remap {
    pub fn new(origin: isize, layout: ComposedLayout) -> Result<Self> {
        let Range { start, end } = layout.extent()?;
        Ok(Self {
            origin,
            role: Role::Data,
            unswizzled: layout.unswizzled(),
            layout,
            extent: origin + start..origin + end,
        })
    }

    /// The flat layout that shows every element, with one axis for each top-level mode.
    pub fn whole(&self) -> Result<Layout> {
        Layout::contiguous(&self.layout.layout.sizes())
    }

    /// How many positions there are.
    pub fn count(&self) -> usize {
        self.unswizzled.count()
    }

    /// From the lowest address to just past the highest.
    pub fn extent(&self) -> Range<isize> {
        self.extent.clone()
    }

    pub fn address(&self, position: isize) -> isize {
        self.origin + self.layout.swizzled(self.offset_of(position))
    }

    fn offset_of(&self, mut position: isize) -> isize {
        self.unswizzled.axes().rev().fold(self.unswizzled.offset(), |offset, (size, stride)| {
            let digit = position % size as isize;
            position /= size as isize;
            offset + digit * stride
        })
    }

    /// The nested layout of the elements that `view` shows, if they have one.
    pub fn restricted_to(&self, view: &Layout) -> Option<Self> {
        if *view == self.whole().ok()? {
            return Some(self.clone());
        }
        let leaves = self.unswizzled.axes().rev().map(|(size, stride)| Leaf { size, stride });
        let leaves = leaves.filter(|leaf| leaf.size > 1).pad_using(1, |_| Leaf::UNIT).collect_vec();
        let (start, inner) = (view.offset() as usize, NestedLayout::from_flat(view).ok()?);
        // Leaves that could merge are first kept apart, since they mark the borders of tiles.
        let layout = compose(&leaves, start, &inner).or_else(|_| compose(&merged(leaves), start, &inner)).ok()?;
        let (swizzle, offset) = (self.layout.swizzle, self.offset_of(view.offset()));
        let (origin, offset) = if swizzle.is_some() { (self.origin, offset) } else { (self.origin + offset, 0) };
        Self::new(origin, ComposedLayout { swizzle, offset, layout }).ok()
    }

    /// The same addresses with one axis for each leaf, unless they are swizzled.
    pub fn lowered(&self) -> Option<Layout> {
        let offset = self.origin + self.unswizzled.offset();
        self.layout
            .swizzle
            .is_none_or(|swizzle| swizzle.target().is_empty())
            .then(|| Layout { offset, ..self.unswizzled.clone() })
    }
}

/// Where each index of a tensor lies in its storage, and the reverse, whatever kind of layout it has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressMap {
    view: Layout,
    remap: Option<Remap>,
}

impl AddressMap {
    pub fn new(view: &Layout, remap: Option<&Remap>) -> Self {
        let restricted = remap.and_then(|remap| remap.restricted_to(view));
        match restricted.and_then(|remap| Some((remap.whole().ok()?, remap))) {
            Some((view, remap)) => Self { view, remap: Some(remap) },
            None => Self { view: view.clone(), remap: remap.cloned() },
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// The nested layout of exactly these elements, if they came from one and still have one.
    pub fn nested(&self) -> Option<&Remap> {
        self.remap.as_ref().filter(|remap| remap.whole().is_ok_and(|whole| whole == self.view))
    }

    /// The shape, strides and offset that give the same addresses, if some do.
    pub fn strided(&self) -> Option<Layout> {
        if self.remap.is_none() || self.view.count() == 0 {
            return Some(self.view.clone());
        }
        let remap = self.nested()?;
        let stride = |mode: &NestedLayout| Some(merged(mode.leaves()).into_iter().exactly_one().ok()?.stride);
        let strides: Option<Vec<_>> = remap.layout.layout.modes().iter().map(stride).collect();
        Layout::new(self.shape(), &strides?, remap.lowered()?.offset()).ok()
    }

    /// The same addresses in the same order, with as many axes as that takes.
    pub fn lowered(&self) -> Option<Layout> {
        self.nested().map_or_else(|| self.strided(), Remap::lowered)
    }

    fn remapped(&self, position: isize) -> isize {
        self.remap.as_ref().map_or(position, |remap| remap.address(position))
    }

    pub fn address(&self, index: &[usize]) -> isize {
        self.remapped(self.view.position(index))
    }

    /// Every element's address, in row-major order.
    pub fn addresses(&self) -> impl Iterator<Item = isize> {
        self.view.positions().map(|position| self.remapped(position))
    }

    /// A range that holds every address. It is the smallest, except for a large view with no layout of its own.
    pub fn bounds(&self) -> Range<isize> {
        match &self.remap {
            None => self.view.extent(),
            Some(remap) if self.nested().is_some() || self.view.count() > MOST_VISITED => remap.extent(),
            Some(_) => self.addresses().minmax().into_option().map_or(0..0, |(lowest, highest)| lowest..highest + 1),
        }
    }

    /// Whether two indices name one element; `None` if that is not known.
    pub fn overlaps_itself(&self) -> Option<bool> {
        match (self.nested(), &self.remap) {
            (Some(remap), _) => remap.unswizzled.overlaps_itself(),
            (_, Some(remap)) if remap.unswizzled.overlaps_itself() != Some(false) => None,
            _ => self.view.overlaps_itself(),
        }
    }

    /// How many times strides of 0 repeat each element.
    pub fn repeats(&self) -> usize {
        let layouts = [Some(&self.view), self.nested().map(|remap| &remap.unswizzled)].into_iter().flatten();
        layouts.flat_map(Layout::axes).filter(|&(_, stride)| stride == 0).map(|(size, _)| size).product()
    }

    /// Up to `limit` indices of the elements at `address`. Those that differ only along a stride of 0 count as one.
    pub fn indices_at(&self, address: isize, limit: usize) -> Vec<Vec<usize>> {
        let Some(Remap { origin, layout, unswizzled, .. }) = &self.remap else {
            return self.view.indices_at(address, limit);
        };
        let positions = unswizzled.indices_at(layout.swizzled(address - origin), limit).into_iter();
        let indices = positions.flat_map(|digits| self.view.indices_at(unswizzled.ravel(&digits) as isize, limit));
        indices.take(limit).collect()
    }
}

/// What follows "it has".
impl fmt::Display for AddressMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.nested(), &self.remap) {
            (Some(remap), _) => write!(f, "layout {}", remap.layout),
            (_, Some(remap)) => write!(f, "elements of layout {}", remap.layout),
            _ => write!(f, "strides {}", text::list(self.view.strides())),
        }
    }
}
