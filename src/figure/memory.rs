//! A storage in the order of its addresses, and what a view makes of each place in it.

use std::ops::Range;

use itertools::Itertools;

use super::grid::{Cell, read_cells};
use crate::error::Result;
use crate::layout::Layout;
use crate::layout::nested::{ComposedLayout, Remap};
use crate::tensor::Tensor;

/// Overlapping indices are counted up to this many.
const MOST_OVERLAPS: usize = 10;

/// How a view uses one element's worth of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Gap,
    Once,
    /// Read this many times, through a stride of 0.
    Repeat(usize),
    /// Reached by this many indices, whose strides overlap; `None` if by too many to count.
    Overlap(Option<usize>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub cell: Cell,
    pub usage: Usage,
    /// The index that gets here first, and its place in row-major order; `None` for a gap.
    pub visit: Option<(Vec<usize>, usize)>,
}

/// How much of a stretch of memory a view uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    None,
    Some,
    All,
}

impl Usage {
    /// `×3` for memory that is used more than once, and otherwise nothing.
    pub fn mark(self) -> String {
        match self {
            Self::Gap | Self::Once => String::new(),
            Self::Repeat(times) | Self::Overlap(Some(times)) => format!("×{times}"),
            Self::Overlap(None) => "×…".to_owned(),
        }
    }
}

/// How many whole elements of the tensor's dtype its storage holds.
pub fn storage_elements(tensor: &Tensor) -> usize {
    tensor.storage().len() / tensor.dtype().size()
}

/// Reads the part of `positions` that lies within the storage.
pub fn slots(tensor: &Tensor, positions: Range<usize>) -> Result<Vec<Slot>> {
    let count = positions.end.min(storage_elements(tensor)).saturating_sub(positions.start);
    let cells = read_cells(&tensor.window_of_storage(Layout::new(&[count], &[1], positions.start as isize)?)?)?;
    let (layout, map) = (tensor.layout(), tensor.address_map());
    let repeats = map.repeats();
    let slot = |cell: Cell| {
        let indices = map.indices_at(cell.position, MOST_OVERLAPS);
        let usage = match indices.len() {
            0 => Usage::Gap,
            1 if repeats == 1 => Usage::Once,
            1 => Usage::Repeat(repeats),
            found => Usage::Overlap((found < MOST_OVERLAPS).then(|| found * repeats)),
        };
        let visit = indices.into_iter().min().map(|index| (index.clone(), layout.ravel(&index)));
        Slot { cell, usage, visit }
    };
    Ok(cells.into_iter().map(slot).collect())
}

/// The whole storage to scale, in at most `parts` equal stretches. It reads no data.
pub fn coverage(tensor: &Tensor, parts: usize) -> Vec<(Range<isize>, Coverage)> {
    let (map, total) = (tensor.address_map(), storage_elements(tensor));
    let (extent, parts, lowered) = (map.bounds(), parts.min(total), map.lowered());
    let layout = lowered.as_ref().unwrap_or(tensor.layout());
    let moving = (0..layout.rank()).filter(|&axis| layout.strides()[axis] != 0).collect_vec();
    let gapless = lowered.is_some() && layout.permute(&moving).is_dense();
    // Once the exact question proves too hard, the extent answers for the rest.
    let mut decidable = lowered.is_some() && !gapless;
    let mut cover = |stretch: &Range<isize>| {
        if stretch.end <= extent.start || extent.end <= stretch.start || extent.is_empty() {
            return Coverage::None;
        }
        if gapless && extent.start <= stretch.start && stretch.end <= extent.end {
            return Coverage::All;
        }
        let whole = Layout::new(&[stretch.len()], &[1], stretch.start).ok().filter(|_| decidable);
        let touched = whole.and_then(|whole| layout.overlaps(1, &whole, 1));
        decidable = touched.is_some();
        if touched == Some(false) { Coverage::None } else { Coverage::Some }
    };
    let edges = (0..=parts).map(|part| (part as u128 * total as u128 / parts.max(1) as u128) as isize);
    edges.tuple_windows().map(|(start, end)| (start..end, cover(&(start..end)))).collect()
}

/// How `index` becomes an address: `0 + 1×12 + 2×1 = element 14, byte 112`.
pub fn address_sum(tensor: &Tensor, index: &[usize]) -> String {
    let (layout, map) = (tensor.layout(), tensor.address_map());
    let sum = match map.nested() {
        Some(Remap { origin, layout: ComposedLayout { swizzle, offset, layout }, .. }) => {
            let digits = layout.modes().into_iter().zip(index).flat_map(|(mode, &at)| {
                mode.digits(at)
                    .leaves()
                    .into_iter()
                    .copied()
                    .zip(mode.leaves().iter().map(|leaf| leaf.stride))
                    .collect_vec()
            });
            match (swizzle, terms(digits)) {
                (None, terms) => format!("{}{terms} = ", origin + offset),
                (Some(swizzle), terms) if *origin == 0 => format!("{swizzle}({offset}{terms}) = "),
                (Some(swizzle), terms) => format!("{origin} + {swizzle}({offset}{terms}) = "),
            }
        }
        None if tensor.is_remapped() => String::new(),
        None => format!("{}{} = ", layout.offset(), terms(index.iter().copied().zip(layout.strides().iter().copied()))),
    };
    let address = map.address(index);
    if tensor.is_layout() {
        return format!("{sum}{address}");
    }
    format!("{sum}element {address}, byte {}", address * tensor.dtype().size() as isize)
}

fn terms(steps: impl Iterator<Item = (usize, isize)>) -> String {
    steps
        .map(|(at, stride)| format!(" {} {at}×{}", if stride < 0 { '−' } else { '+' }, stride.unsigned_abs()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::DType;

    fn view(elements: usize, shape: &[usize], strides: &[isize], offset: isize) -> Tensor {
        Tensor::wrap(vec![0; 2 * elements], DType::I16, Layout::new(shape, strides, offset).unwrap()).unwrap()
    }

    fn usages(tensor: &Tensor) -> Vec<Usage> {
        slots(tensor, 0..100).unwrap().iter().map(|slot| slot.usage).collect()
    }

    #[test]
    fn gaps_repeats_and_overlaps_are_told_apart() {
        use Usage::*;
        assert_eq!(usages(&view(4, &[2], &[2], 1)), [Gap, Once, Gap, Once]);
        assert_eq!(usages(&view(2, &[3, 2], &[0, 1], 0)), [Repeat(3), Repeat(3)]);
        assert_eq!(usages(&view(3, &[2, 2], &[1, 1], 0)), [Once, Overlap(Some(2)), Once]);
    }

    #[test]
    fn a_transpose_visits_memory_out_of_order() {
        let visits = slots(&view(6, &[3, 2], &[1, 3], 0), 0..6).unwrap().into_iter().map(|slot| slot.visit.unwrap().1);
        assert_eq!(visits.collect_vec(), [0, 2, 4, 1, 3, 5]);
    }

    #[test]
    fn the_scale_drawing_shows_which_stretches_are_used() {
        let drawn = |tensor| coverage(&tensor, 4).into_iter().map(|(_, coverage)| coverage).collect_vec();
        use Coverage::*;
        assert_eq!(drawn(view(400, &[150], &[1], 100)), [None, All, Some, None]);
        assert_eq!(drawn(view(400, &[2, 5], &[300, 1], 0)), [Some, None, None, Some]);
    }

    #[test]
    fn a_negative_stride_is_subtracted() {
        assert_eq!(address_sum(&view(6, &[2, 3], &[-3, 1], 3), &[1, 2]), "3 − 1×3 + 2×1 = element 2, byte 4");
    }
}
