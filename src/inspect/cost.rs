//! What reading a layout costs the memory system, worked out from its strides alone.
//!
//! The hard part is counting distinct elements and cache lines without visiting 10^12 of them.
//! Order does not matter to that, so the axes are sorted by stride and overlapping windows merged.
//! Real layouts then nest: each stride steps over everything inside it. The lines under such a
//! block depend only on where in a line it starts, which leaves at most 64 cases per axis.
//! Strides that do not nest are counted directly if that is cheap, and estimated if not.

use itertools::Itertools;
use num_integer::gcd;

use super::warp::Warp;
use crate::layout::Layout;
use crate::layout::nested::AddressMap;

pub const CACHE_LINE: usize = 64;

/// The most positions that a direct count may handle.
const COUNTING_BUDGET: usize = 1 << 20;

/// The most addresses of a swizzled layout that are visited.
const SAMPLE: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// How many elements, from the first, lie one after another going up.
    pub run: usize,
    pub cache_lines: usize,
    /// The distinct bytes used, over the bytes in those lines.
    pub efficiency: f64,
    /// The distinct sectors under the first warp of elements.
    pub warp_sectors: usize,
    /// The turns that shared memory takes for that warp's worst phase.
    pub bank_conflicts: usize,
    /// Whether `cache_lines` and `efficiency` are estimates.
    pub estimated: bool,
}

pub fn cost(map: &AddressMap, item_size: usize) -> Cost {
    let count: usize = map.shape().iter().product();
    if count == 0 {
        return Cost { run: 0, cache_lines: 0, efficiency: 1.0, warp_sectors: 0, bank_conflicts: 0, estimated: false };
    }
    let per_line = CACHE_LINE / item_size;
    let (run, Footprint { elements, lines }, is_exact) = match map.lowered() {
        Some(layout) => {
            let (start, axes) = (layout.extent().start.rem_euclid(per_line as isize) as usize, merged_axes(&layout));
            let exact = nested(&axes, start, per_line).or_else(|| counted(&axes, start, per_line));
            (layout.runs().1, exact.unwrap_or_else(|| estimate(&axes, start, per_line)), exact.is_some())
        }
        None => {
            let (run, footprint) = sampled(map, count, per_line);
            (run, footprint, count <= SAMPLE)
        }
    };
    let warp = Warp::of_elements(map.addresses(), item_size);
    Cost {
        run,
        cache_lines: lines,
        efficiency: elements as f64 / (lines as f64 * per_line as f64),
        warp_sectors: warp.sectors().len(),
        bank_conflicts: warp.bank_conflicts(),
        estimated: !is_exact,
    }
}

/// The run and the footprint of addresses that no strides give, scaled up from the first of them.
fn sampled(map: &AddressMap, count: usize, per_line: usize) -> (usize, Footprint) {
    let mut addresses = map.addresses().take(SAMPLE).map(isize::unsigned_abs).collect_vec();
    let run = 1 + addresses.iter().tuple_windows().take_while(|&(at, next)| at + 1 == *next).count();
    addresses.sort_unstable();
    let scaled = |found: usize| (found as u128 * count as u128 / addresses.len() as u128) as usize;
    let room = map.bounds();
    let elements = scaled(addresses.iter().dedup().count()).min(room.len());
    let lines = scaled(addresses.iter().map(|address| address / per_line).dedup().count());
    let lines = lines.min((room.end as usize - 1) / per_line - room.start as usize / per_line + 1);
    (run, Footprint { elements, lines })
}

#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    stride: usize,
}

impl Axis {
    fn reach(self) -> usize {
        (self.size - 1) * self.stride
    }
}

/// The distinct elements and cache lines that a layout touches.
#[derive(Clone, Copy)]
struct Footprint {
    elements: usize,
    lines: usize,
}

/// The fewest axes that reach the same positions, shortest stride first.
fn merged_axes(layout: &Layout) -> Vec<Axis> {
    let axes = layout.axes().map(|(size, stride)| Axis { size, stride: stride.unsigned_abs() });
    let mut merged: Vec<Axis> = Vec::new();
    for outer in axes.filter(|axis| axis.reach() > 0).sorted_by_key(|axis| axis.stride) {
        let continues =
            |inner: &&mut Axis| outer.stride % inner.stride == 0 && outer.stride / inner.stride <= inner.size;
        match merged.iter_mut().find(continues) {
            Some(inner) => inner.size += outer.reach() / inner.stride,
            None => merged.push(outer),
        }
    }
    merged
}

fn nested(axes: &[Axis], start: usize, per_line: usize) -> Option<Footprint> {
    // The lines under one block of the axes so far, by where in a line the block starts.
    let mut lines = vec![1; per_line];
    let mut reach = 0;
    for &Axis { size, stride } in axes {
        if stride <= reach {
            return None;
        }
        let under_blocks = |first: usize| -> usize {
            let phases = (0..size.min(per_line)).map(|block| {
                let at = (first + block * stride) % per_line;
                let shares_line_with_next = usize::from((at + reach) / per_line == (at + stride) / per_line);
                let (blocks, with_next) = ((size - block).div_ceil(per_line), (size - 1 - block).div_ceil(per_line));
                blocks * lines[at] - with_next * shares_line_with_next
            });
            phases.sum()
        };
        lines = (0..per_line).map(under_blocks).collect();
        reach += (size - 1) * stride;
    }
    Some(Footprint { elements: axes.iter().map(|axis| axis.size).product(), lines: lines[start] })
}

/// Builds the set of positions, doubling each axis so that overlaps collapse as they appear.
fn counted(axes: &[Axis], start: usize, per_line: usize) -> Option<Footprint> {
    let mut positions = vec![start];
    for axis in axes {
        let mut covered = 1;
        while covered < axis.size {
            let step = covered.min(axis.size - covered);
            let moved = positions.iter().map(|position| position + step * axis.stride);
            positions = positions.iter().copied().merge(moved).dedup().collect();
            if positions.len() > COUNTING_BUDGET {
                return None;
            }
            covered += step;
        }
    }
    let lines = positions.iter().map(|position| position / per_line).dedup().count();
    Some(Footprint { elements: positions.len(), lines })
}

/// Each axis multiplies the footprint, until that fills the room that it spans.
fn estimate(axes: &[Axis], start: usize, per_line: usize) -> Footprint {
    let (mut elements, mut lines, mut reach, mut spacing) = (1, 1, 0, 0);
    for axis in axes {
        reach += axis.reach();
        spacing = gcd(spacing, axis.stride);
        elements = (elements * axis.size).min(reach / spacing + 1);
        lines = (lines * axis.size).min((start + reach) / per_line + 1).min(elements);
    }
    Footprint { elements, lines: lines.max(elements.div_ceil(per_line)) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};

    use super::*;

    fn brute_force(layout: &Layout, item_size: usize) -> Cost {
        let positions = layout.positions().map(|position| position as usize).collect_vec();
        let units = |elements: usize, unit: usize| -> BTreeSet<usize> {
            let bytes = positions.iter().take(elements).flat_map(|at| at * item_size..(at + 1) * item_size);
            bytes.map(|byte| byte / unit).collect()
        };
        let cache_lines = units(usize::MAX, 64).len();
        let turns = |phase: &[usize]| {
            let words = phase.iter().flat_map(|at| at * item_size..(at + 1) * item_size).map(|byte| byte / 4);
            words.unique().counts_by(|word| word % 32).into_values().max().unwrap()
        };
        let phases = positions[..positions.len().min(32)].chunks(128 / item_size.max(4));
        Cost {
            run: positions.iter().zip(positions[0]..).take_while(|(found, next)| *found == next).count(),
            cache_lines,
            efficiency: units(usize::MAX, 1).len() as f64 / (64 * cache_lines) as f64,
            warp_sectors: units(32, 32).len(),
            bank_conflicts: phases.map(turns).max().unwrap(),
            estimated: false,
        }
    }

    #[test]
    fn random_layouts_agree_with_brute_force() {
        let mut random = rand_pcg::Pcg64::seed_from_u64(3);
        for _ in 0..1500 {
            let rank = random.random_range(0..4);
            let shape = (0..rank).map(|_| random.random_range(1..=[0, 150, 20, 6][rank])).collect_vec();
            let strides =
                (0..rank).map(|_| random.random_range(-200..200) as isize >> random.random_range(0..8)).collect_vec();
            let lowest = Layout::new(&shape, &strides, 0).unwrap().extent().start;
            let layout = Layout::new(&shape, &strides, random.random_range(0..70) as isize - lowest).unwrap();
            let item_size = 1 << random.random_range(0..5);
            assert_eq!(
                cost(&AddressMap::new(&layout, None), item_size),
                brute_force(&layout, item_size),
                "{layout:?} × {item_size}"
            );
        }
    }

    #[test]
    fn a_trillion_elements_are_exact_unless_their_strides_tangle() {
        let of =
            |strides: [isize; 2]| cost(&AddressMap::new(&Layout::new(&[1_000_000; 2], &strides, 0).unwrap(), None), 4);
        let transposed = of([1, 1_000_000]);
        assert_eq!((transposed.run, transposed.cache_lines, transposed.estimated), (1, 62_500_000_000, false));
        assert_eq!((of([2_000_000, 2]).efficiency, of([1, 1]).cache_lines), (0.5, 125_000));
        assert!(of([1009, 1013]).estimated);
    }
}
