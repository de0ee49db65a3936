//! XOR swizzles, and a layout with one on top.

use std::fmt;
use std::ops::Range;

use super::{NestedLayout, Tree};
use crate::error::{Result, bail, error};
use crate::layout::{Layout, MAX_ELEMENTS};

/// The most offsets that are tried in the search for a swizzled layout's lowest or highest.
const LONGEST_SCAN: usize = 1 << 13;

/// XORs `bits` bits of an offset, from bit `base` up, with those that lie `shift` places higher.
/// A negative shift changes the higher bits instead. It is its own inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzle {
    bits: u32,
    base: u32,
    shift: i32,
}

/// The function `swizzle(offset + layout(coordinate))`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComposedLayout {
    pub swizzle: Option<Swizzle>,
    pub offset: isize,
    pub layout: NestedLayout,
}

impl Swizzle {
    const IDENTITY: Self = Self { bits: 0, base: 0, shift: 0 };

    pub fn new(bits: isize, base: isize, shift: isize) -> Result<Self> {
        let name = format!("S<{bits},{base},{shift}>");
        if bits < 0 || base < 0 {
            bail!("{name} is no swizzle: its bits and its base cannot be negative");
        }
        if shift.unsigned_abs() < bits as usize {
            return Err(error!("{name} is no swizzle: a shift of {shift} makes its two runs of {bits} bits overlap")
                .with_fix(format!("shift by at least {bits}")));
        }
        if bits.saturating_add(base).saturating_add(shift.saturating_abs()) > MAX_ELEMENTS.ilog2() as isize {
            bail!("{name} reaches past the limit of 2^57 elements");
        }
        Ok(Self { bits: bits as u32, base: base as u32, shift: shift as i32 })
    }

    /// Its bits, base and shift.
    pub fn parameters(self) -> [isize; 3] {
        [self.bits as isize, self.base as isize, self.shift as isize]
    }

    /// The places of the bits that are read.
    pub fn source(self) -> Range<u32> {
        let start = self.base + self.shift.max(0).unsigned_abs();
        start..start + self.bits
    }

    /// The places of the bits that change.
    pub fn target(self) -> Range<u32> {
        let start = self.base + self.shift.min(0).unsigned_abs();
        start..start + self.bits
    }

    pub fn apply(self, offset: isize) -> isize {
        offset ^ (((offset >> self.source().start) & ((1 << self.bits) - 1)) << self.target().start)
    }
}

impl ComposedLayout {
    pub fn new(swizzle: Option<Swizzle>, offset: isize, layout: NestedLayout) -> Result<Self> {
        let flat = layout.to_flat();
        Layout::new(flat.shape(), flat.strides(), offset)?;
        Ok(Self { swizzle, offset, layout })
    }

    /// The same swizzle and offset over another layout.
    pub fn over(&self, layout: NestedLayout) -> Result<Self> {
        Self::new(self.swizzle, self.offset, layout)
    }

    /// The layout itself, if nothing is on top of it.
    pub fn as_plain(&self) -> Option<&NestedLayout> {
        (self.swizzle.is_none() && self.offset == 0).then_some(&self.layout)
    }

    pub fn swizzled(&self, offset: isize) -> isize {
        self.swizzle.map_or(offset, |swizzle| swizzle.apply(offset))
    }

    /// The offset at a coordinate that has no `None`.
    pub fn at(&self, coordinate: &Tree<Option<usize>>) -> Result<isize> {
        Ok(self.swizzled(self.offset + self.layout.slice(coordinate)?.0))
    }

    /// The offsets before the swizzle, as [`NestedLayout::to_flat`] orders them.
    pub fn unswizzled(&self) -> Layout {
        Layout { offset: self.offset, ..self.layout.to_flat() }
    }

    /// From the lowest offset to just past the highest.
    pub fn extent(&self) -> Result<Range<isize>> {
        let flat = self.unswizzled();
        let Some(swizzle) = self.swizzle.filter(|swizzle| swizzle.bits > 0) else { return Ok(flat.extent()) };
        // An offset stays within its aligned block, so each end lies in the block where it lay before.
        let (Range { start, end }, within_block) = (flat.extent(), (1 << swizzle.target().end) - 1);
        let first_used = |from: isize, step: isize| {
            for offset in std::iter::successors(Some(from), |offset| Some(offset + step)).take(LONGEST_SCAN) {
                if flat.overlaps(1, &Layout { offset: swizzle.apply(offset), ..Layout::scalar() }, 1)? {
                    return Some(offset);
                }
            }
            None
        };
        match first_used(start & !within_block, 1).zip(first_used((end - 1) | within_block, -1)) {
            Some((lowest, highest)) => Ok(lowest..highest + 1),
            None => bail!("finding the ends of {self} is past the limit of {LONGEST_SCAN} tries"),
        }
    }
}

impl From<NestedLayout> for ComposedLayout {
    fn from(layout: NestedLayout) -> Self {
        Self { swizzle: None, offset: 0, layout }
    }
}

impl fmt::Display for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "S<{},{},{}>", self.bits, self.base, self.shift)
    }
}

impl fmt::Display for ComposedLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_plain() {
            Some(layout) => layout.fmt(f),
            None => write!(f, "{} o {} o {}", self.swizzle.unwrap_or(Swizzle::IDENTITY), self.offset, self.layout),
        }
    }
}
