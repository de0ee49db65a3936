//! Copies between any two layouts, and several inputs joined into one output.

use itertools::Itertools;

use super::memory::{Scratch, Shared};
use super::mover::{Axis, Mover};
use super::threads::Work;
use super::tiling::{Tiling, inner_extents};
use super::{Cpu, Source, Target};
use crate::backend::plan::{Loop, Plan};
use crate::error::Result;
use crate::layout::Layout;

/// The bytes in a tile whose two sides lie in one order: within the first-level cache.
const SMALL_TILE: usize = 16 << 10;

/// The bytes in a tile that is transposed: within the second-level cache.
pub const LARGE_TILE: usize = 256 << 10;

/// One input's tiles, and a mover for each of their shapes.
struct Route<'a> {
    input: Source<'a>,
    tiling: Tiling,
    movers: Vec<Mover>,
}

impl<'a> Route<'a> {
    fn new(cpu: Cpu, input: Source<'a>, tiling: Tiling, streams: bool) -> Self {
        let width = input.dtype.size() as isize;
        let in_bytes =
            |axis: &Loop| Axis { size: axis.size, to: axis.strides[0] * width, from: axis.strides[1] * width };
        let mover = |shape: &Vec<Loop>| Mover::new(cpu.isa, shape.iter().map(in_bytes), width as usize, streams);
        Self { input, movers: tiling.shapes.iter().map(mover).collect(), tiling }
    }
}

pub fn copy(cpu: Cpu, out: Target, input: Source) -> Result<()> {
    let width = out.dtype.size();
    let tiling = Tiling::for_cache(&Plan::new(&[out.layout, input.layout]), SMALL_TILE / width, LARGE_TILE / width);
    let route = Route::new(cpu, input, tiling, out.outgrows_cache());
    follow(cpu, out, &[route])
}

/// Copies each input to its window of `out`. The windows lie end to end along `axis`.
pub fn join(cpu: Cpu, out: Target, axis: usize, windows: &[Layout], inputs: &[Source]) -> Result<()> {
    if out.layout.count() == 0 {
        return Ok(());
    }
    let order = out.layout.memory_order().into_iter().filter(|&other| out.layout.shape()[other] > 1).collect_vec();
    let loops = |layouts: &[&Layout]| Plan::over(layouts, &order);
    let extents = inner_extents(&loops(&[out.layout]), SMALL_TILE / out.dtype.size());
    let seam = order.iter().position(|&other| other == axis);
    let lies_alike = |input: &Layout| {
        let moving = order.iter().filter(|&&axis| input.shape()[axis] > 1 && input.strides()[axis] != 0);
        moving.is_sorted_by_key(|&axis| std::cmp::Reverse(input.strides()[axis].unsigned_abs()))
    };
    let mut parts = windows.iter().zip(inputs.iter().copied()).filter(|(window, _)| window.count() > 0);
    match seam.filter(|&seam| extents[seam] == out.layout.shape()[axis]) {
        // The inputs take turns within a tile, so each line of the output is written while it is in cache.
        Some(seam) if parts.clone().all(|(_, input)| lies_alike(input.layout)) => {
            let route = |(window, input): (&Layout, _)| {
                let (input, mut extents): (Source, _) = (input, extents.clone());
                extents[seam] = window.shape()[axis];
                Route::new(cpu, input, Tiling::new(&loops(&[window, input.layout]), &extents), false)
            };
            follow(cpu, out, &parts.map(route).collect_vec())
        }
        _ => parts.try_for_each(|(layout, input)| copy(cpu, Target { bytes: out.bytes, layout, ..out }, input)),
    }
}

/// Moves tile after tile of routes that have equally many.
fn follow(cpu: Cpu, out: Target, routes: &[Route]) -> Result<()> {
    let width = out.dtype.size();
    let bytes_each = routes.iter().map(|route| 2 * width * route.tiling.elements(0)).sum();
    let work = Work { tasks: routes[0].tiling.count(), bytes_each, in_order: out.may_overlap_itself() };
    let out = Shared::new(out.bytes);
    work.run(cpu.watch, &|tiles| {
        let mut scratch = Scratch::default();
        for number in tiles {
            for Route { input, tiling, movers } in routes {
                let tile = tiling.tile(number);
                let [to, from, ..] = tile.at.map(|at| at * width as isize);
                // SAFETY: tiles share no element, or else one thread moves them all.
                unsafe { movers[tile.shape].run(out, to, input.bytes, from, &mut scratch) };
            }
        }
    })
}
