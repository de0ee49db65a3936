//! Copies between any two layouts.

use super::memory::{Scratch, Shared};
use super::mover::{Axis, Mover};
use super::threads::Work;
use super::tiling::{Tile, Tiling};
use super::{Cpu, Source, Target};
use crate::backend::plan::{Loop, Plan};
use crate::error::Result;

/// The bytes in a tile whose two sides lie in one order: within the first-level cache.
pub const SMALL_TILE: usize = 16 << 10;

/// The bytes in a tile that is transposed: within the second-level cache.
pub const LARGE_TILE: usize = 256 << 10;

/// The tiles of a plan from its second layout to its first, and a mover for each of their shapes.
pub struct Route {
    pub tiling: Tiling,
    movers: Vec<Mover>,
    width: isize,
}

impl Route {
    pub fn new(cpu: Cpu, tiling: Tiling, width: usize, streams: bool) -> Self {
        let width = width as isize;
        let in_bytes =
            |axis: &Loop| Axis { size: axis.size, to: axis.strides[0] * width, from: axis.strides[1] * width };
        let mover = |shape: &Vec<Loop>| Mover::new(cpu.isa, shape.iter().map(in_bytes), width as usize, streams);
        Self { movers: tiling.shapes.iter().map(mover).collect(), tiling, width }
    }

    /// # Safety
    /// No other thread uses the tile's elements in `out`.
    pub unsafe fn run(&self, tile: Tile, out: Shared, input: &[u8], scratch: &mut Scratch) {
        let [to, from, ..] = tile.at.map(|at| at * self.width);
        // SAFETY: the caller's.
        unsafe { self.movers[tile.shape].run(out, to, input, from, scratch) };
    }

    pub fn work(&self, out: &Target) -> Work {
        let bytes_each = 2 * out.dtype.size() * self.tiling.elements(0);
        Work { tasks: self.tiling.count(), bytes_each, in_order: out.may_overlap_itself() }
    }
}

pub fn copy(cpu: Cpu, out: Target, input: Source) -> Result<()> {
    let width = out.dtype.size();
    let tiling = Tiling::for_cache(&Plan::new(&[out.layout, input.layout]), SMALL_TILE / width, LARGE_TILE / width);
    let route = Route::new(cpu, tiling, width, cpu.streams);
    let (work, out) = (route.work(&out), Shared::new(out.bytes));
    work.run(cpu.task, &|tiles| {
        let mut scratch = Scratch::default();
        for number in tiles {
            // SAFETY: tiles share no element, or else one thread moves them all.
            unsafe { route.run(route.tiling.tile(number), out, input.bytes, &mut scratch) };
        }
    })
}
