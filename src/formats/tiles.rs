//! A row-major array that is stored as rectangular tiles: HDF5's chunks, or the pieces of a sharded tensor.

use std::ops::Range;

use itertools::{Itertools, izip};

use super::blob::Blob;
use crate::backend::Source;
use crate::error::Result;
use crate::layout::Layout;

/// A range of indices along each axis.
pub type Region = [Range<usize>];

/// Takes a region, and its elements in row-major order.
pub type Paste<'a> = dyn FnMut(&Region, &[u8]) + 'a;

pub trait Tiles: Send + Sync + 'static {
    /// Pastes tiles until `wanted` is covered. They may reach beyond it.
    fn visit(&self, wanted: &Region, paste: &mut Paste) -> Result<()>;
}

/// The bytes of the whole array, whose tiles are in `file`.
pub fn joined(file: &Blob, item_size: usize, shape: &[usize], tiles: impl Tiles) -> Result<Blob> {
    let len = Layout::contiguous(shape)?.count() * item_size;
    Ok(file.decoded(len, Joined { tiles, item_size, shape: shape.into(), file: file.clone() }))
}

pub fn region(origin: &[usize], shape: &[usize]) -> Vec<Range<usize>> {
    origin.iter().zip(shape).map(|(&start, &size)| start..start.saturating_add(size)).collect()
}

pub fn intersection(a: &Region, b: &Region) -> Option<Vec<Range<usize>>> {
    a.iter().zip(b).map(|(a, b)| Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())).collect()
}

struct Joined<T> {
    tiles: T,
    item_size: usize,
    shape: Vec<usize>,
    file: Blob,
}

impl<T: Tiles> Source for Joined<T> {
    fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let mut elements = start / self.item_size..(start + out.len()).div_ceil(self.item_size);
        let mut bytes = vec![0; elements.len() * self.item_size];
        let mut rest = &mut bytes[..];
        while !elements.is_empty() {
            let wanted = first_region(&self.shape, &elements);
            let count: usize = wanted.iter().map(Range::len).product();
            let filled;
            (filled, rest) = rest.split_at_mut(count * self.item_size);
            self.tiles.visit(&wanted, &mut |tile, data| copy(self.item_size, (tile, data), (&wanted, filled)))?;
            elements.start += count;
        }
        out.copy_from_slice(&bytes[start % self.item_size..][..out.len()]);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.file.check()
    }
}

/// The largest region that a run of elements, numbered in row-major order, begins with.
fn first_region(shape: &[usize], elements: &Range<usize>) -> Vec<Range<usize>> {
    let (mut region, mut stride, mut is_whole) = (vec![0..0; shape.len()], 1, true);
    for (range, &size) in region.iter_mut().zip(shape).rev() {
        let index = elements.start / stride % size;
        let len = if is_whole { (elements.len() / stride).clamp(1, size - index) } else { 1 };
        *range = index..index + len;
        is_whole &= len == size;
        stride *= size;
    }
    region
}

/// Copies the elements that two regions share.
fn copy(item_size: usize, (from, source): (&Region, &[u8]), (to, target): (&Region, &mut [u8])) {
    let Some(shared) = intersection(from, to) else { return };
    // Inner axes that all three regions share whole make one run with the axis before them.
    let whole = izip!(&shared, from, to).rev().take_while(|(shared, from, to)| shared == from && shared == to).count();
    let outer = shared.len().saturating_sub(whole + 1);
    let run = shared[outer..].iter().map(Range::len).product::<usize>() * item_size;
    let mut index = shared.iter().map(|range| range.start).collect_vec();
    loop {
        let at = |region: &Region| region.iter().zip(&index).fold(0, |at, (own, i)| at * own.len() + i - own.start);
        target[at(to) * item_size..][..run].copy_from_slice(&source[at(from) * item_size..][..run]);
        let Some(axis) = (0..outer).rfind(|&axis| index[axis] + 1 < shared[axis].end) else { return };
        index[axis] += 1;
        (axis + 1..outer).for_each(|inner| index[inner] = shared[inner].start);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const SHAPE: [usize; 3] = [3, 4, 5];

    /// Tiles of this shape, in which each element is its own number, twice.
    struct Counting([usize; 3]);

    impl Tiles for Counting {
        fn visit(&self, _: &Region, paste: &mut Paste) -> Result<()> {
            for origin in
                SHAPE.iter().zip(self.0).map(|(&size, step)| (0..size).step_by(step)).multi_cartesian_product()
            {
                let tile = region(&origin, &self.0);
                let indices = tile.iter().cloned().multi_cartesian_product();
                paste(&tile, &indices.flat_map(|at| [(at[0] * 20 + at[1] * 5 + at[2]) as u8; 2]).collect_vec());
            }
            Ok(())
        }
    }

    #[test]
    fn any_range_of_bytes_can_be_read_whatever_the_tiles() {
        let expected = (0..60).flat_map(|number| [number; 2]).collect_vec();
        for tile in [[2, 3, 2], [1, 4, 5], [3, 2, 5], [4, 4, 6]] {
            let joined = joined(&Blob::in_memory(Path::new("x"), Vec::new()), 2, &SHAPE, Counting(tile)).unwrap();
            for [start, end] in (0..=120).step_by(5).array_combinations() {
                assert_eq!(joined.part(start, end - start, "it").unwrap().read().unwrap(), expected[start..end]);
            }
        }
    }
}
