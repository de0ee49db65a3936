//! Reductions. Totals are kept in 64 bits and merged pairwise, in an order that depends on the
//! layout alone, so a result is the same with any number of threads.

use std::ops::Range;

use itertools::Itertools;
use num_complex::{Complex32, Complex64};
use parking_lot::Mutex;

use super::algebra::{Extreme, Monoid, Ordered, Product, Ring, Sum};
use super::blocks::{Blocks, Orientation};
use super::convert::Conversion;
use super::folds::{Field, Fold, GROUP, Moments, Totals, Winners, write};
use super::isa::vectorised;
use super::ops::holds;
use super::stage::{Buffers, Loader, Storer};
use super::threads::Work;
use super::tiling::Tile;
use super::{Cpu, Source, Target};
use crate::backend::{Lane, ReduceOp};
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::layout::Layout;

/// The most terms that are added one after another before pairwise merging takes over.
const CHAIN: usize = 128;

/// With fewer kept tiles than this, the folded axes are shared out among threads too.
const ENOUGH_TASKS: usize = 32;

pub fn reduce(cpu: Cpu, op: ReduceOp, lane: Lane, out: Target, input: Source) -> Result<()> {
    use ReduceOp::*;
    let kept_rank = out.layout.rank();
    let mut strides = out.layout.strides().to_vec();
    strides.resize(input.layout.rank(), 0);
    let stretched = Layout::new(input.layout.shape(), &strides, out.layout.offset())?;
    let blocks = Blocks::new([input.layout, &stretched], kept_rank, matches!(op, ArgMin | ArgMax), 1)?;
    let count = input.layout.shape()[kept_rank..].iter().map(|&size| size as f64).product();
    let job = Reduction { cpu, op, lane: lane.dtype(), blocks, count, input };
    match (op, lane) {
        (Any | All, _) => Reduction { lane: DType::Bool, ..job }.extreme::<u8>(out),
        (Min | Max | ArgMin | ArgMax, Lane::I64) if holds(DType::U8, &[input.dtype]) => {
            Reduction { lane: DType::U8, ..job }.ranking::<u8>(out)
        }
        (Min | Max | ArgMin | ArgMax, Lane::I64) if holds(DType::I32, &[input.dtype]) => {
            Reduction { lane: DType::I32, ..job }.ranking::<i32>(out)
        }
        (Min | Max | ArgMin | ArgMax, Lane::I64) => job.ranking::<i64>(out),
        (Min | Max | ArgMin | ArgMax, Lane::U64) => job.ranking::<u64>(out),
        (Min | Max | ArgMin | ArgMax, Lane::F32) => job.ranking::<f32>(out),
        (Min | Max | ArgMin | ArgMax, Lane::F64) => job.ranking::<f64>(out),
        (Min | Max | ArgMin | ArgMax, _) => bail!("complex numbers have no order"),
        (Sum, Lane::I64 | Lane::U64) => job.total::<self::Sum<i64>>(out, lane.dtype()),
        (Prod, Lane::I64 | Lane::U64) => job.total::<Product<i64>>(out, lane.dtype()),
        (_, Lane::F32) => job.inexact::<f32>(out, DType::F64),
        (_, Lane::C64) => job.inexact::<Complex32>(out, DType::C128),
        (_, Lane::C128) => job.inexact::<Complex64>(out, DType::C128),
        _ => Reduction { lane: DType::F64, ..job }.inexact::<f64>(out, DType::F64),
    }
}

struct Reduction<'a> {
    cpu: Cpu<'a>,
    op: ReduceOp,
    lane: DType,
    blocks: Blocks,
    /// The values folded into each result.
    count: f64,
    input: Source<'a>,
}

impl Reduction<'_> {
    fn ranking<T: Ordered>(&self, out: Target) -> Result<()> {
        match self.op {
            ReduceOp::ArgMin => self.run(out, DType::I64, |state: Winners<T, false>, out| write(out, state.indices)),
            ReduceOp::ArgMax => self.run(out, DType::I64, |state: Winners<T, true>, out| write(out, state.indices)),
            _ => self.extreme::<T>(out),
        }
    }

    fn extreme<T: Ordered>(&self, out: Target) -> Result<()> {
        match self.op {
            ReduceOp::Min | ReduceOp::All => self.total::<Extreme<T, false>>(out, self.lane),
            _ => self.total::<Extreme<T, true>>(out, self.lane),
        }
    }

    fn inexact<T: Ring<Wide: Field>>(&self, out: Target, wide: DType) -> Result<()> {
        match self.op {
            ReduceOp::Prod => self.total::<Product<T>>(out, wide),
            ReduceOp::Variance { correction, root } => self.run(out, DType::F64, |state: Moments<T>, out| {
                let variances = state.squares.iter().map(|squares| squares / (self.count - correction).max(0.0));
                write(out, variances.map(|variance| if root { variance.sqrt() } else { variance }));
            }),
            _ => self.run(out, wide, |state: Totals<Sum<T>>, out| {
                write(out, state.0.iter().map(|&sum| if self.op == ReduceOp::Mean { sum / self.count } else { sum }));
            }),
        }
    }

    fn total<M: Monoid>(&self, out: Target, dtype: DType) -> Result<()> {
        self.run(out, dtype, |state: Totals<M>, out| write(out, state.0))
    }

    /// Folds every place with `F`, and has `finish` turn each tile's state into values of `dtype`.
    fn run<F: Fold>(&self, out: Target, dtype: DType, finish: impl Fn(F, &mut [u8]) + Sync) -> Result<()> {
        let Self { cpu, blocks: Blocks { kept, folded, .. }, .. } = self;
        let parts = (folded.count() / 32).min(ENOUGH_TASKS / kept.count()).max(1);
        let bytes_each = (self.blocks.elements_each() / parts).saturating_mul(self.lane.size());
        let work = Work { tasks: kept.count() * parts, bytes_each, in_order: out.may_overlap_itself() };
        let loader = Loader::new(cpu.isa, self.input, self.lane, &self.blocks.shapes(), 0);
        // A wide total is rounded to the lane on its way out, as if it had been kept there.
        let rounding = Conversion::new(cpu.isa, dtype, if dtype.is_inexact() { self.lane } else { dtype });
        let storer = Storer::new(*cpu, out, rounding.to, &kept.shapes, 1);
        let finished_parts = Mutex::new(Vec::new());
        work.run(cpu.task, &|tasks| {
            let (mut loading, mut storing, mut results) = (Default::default(), Buffers::default(), Vec::new());
            for task in tasks {
                let (number, part) = (task / parts, task % parts);
                let tile = kept.tile(number);
                let start = |part: usize| (folded.count() as u128 * part as u128 / parts as u128) as usize;
                let state = self.fold::<F>(&loader, &mut loading, tile, start(part)..start(part + 1));
                let Some(state) = gather_parts(&finished_parts, task, parts, state) else { continue };
                results.resize(kept.elements(tile.shape) * dtype.size(), 0);
                finish(state, &mut results);
                // SAFETY: one task finishes each kept tile; tiles share no element, or else one thread has them all.
                unsafe { storer.store(tile.shape, tile.at[1], &mut storing, &mut |out| rounding.run(out, &results)) };
            }
        })
    }

    /// The state after some folded tiles. If interrupted, it is meaningless.
    fn fold<F: Fold>(&self, loader: &Loader, buffers: &mut [Buffers; GROUP], kept: Tile, tiles: Range<usize>) -> F {
        let (places, orientation) = (self.blocks.kept.elements(kept.shape), self.blocks.orientation);
        let terms_each = if orientation == Orientation::Rows { 1 } else { self.blocks.folded.elements(0) };
        if self.cpu.task.check().is_err() {
            return F::new(places);
        }
        if tiles.len() > (CHAIN / terms_each).max(1) {
            let middle = tiles.start.midpoint(tiles.end);
            let mut state: F = self.fold(loader, buffers, kept, tiles.start..middle);
            state.merge(self.fold(loader, buffers, kept, middle..tiles.end));
            return state;
        }
        let mut state = F::new(places);
        let mut next = tiles.start;
        while next < tiles.end {
            let block = |nth: usize| self.blocks.block(kept, next + nth);
            let is_group = orientation == Orientation::Columns
                && next + GROUP <= tiles.end
                && (0..GROUP).map(|nth| block(nth).shape).all_equal();
            let mut loaded = buffers
                .iter_mut()
                .zip((0..).map(block))
                .map(|(buffers, block)| loader.load(block.shape, block.at[0], buffers));
            match is_group.then(|| loaded.next_array()).flatten() {
                Some(group) => vectorised!(self.cpu.isa, state.group(group, places)),
                None => loaded
                    .take(1)
                    .for_each(|values| vectorised!(self.cpu.isa, state.block(values, places, orientation))),
            }
            next += if is_group { GROUP } else { 1 };
        }
        state
    }
}

/// Hands in the state of one task. The task that completes a kept tile gets all its `parts`, merged in order.
fn gather_parts<F: Fold>(finished: &Mutex<Vec<(usize, F)>>, task: usize, parts: usize, state: F) -> Option<F> {
    if parts == 1 {
        return Some(state);
    }
    let mut finished = finished.lock();
    finished.push((task, state));
    let is_sibling = |other: usize| other / parts == task / parts;
    if finished.iter().filter(|(other, _)| is_sibling(*other)).count() < parts {
        return None;
    }
    finished.sort_by_key(|&(task, _)| task);
    finished.extract_if(.., |(other, _)| is_sibling(*other)).map(|(_, state)| state).reduce(|mut state, later| {
        state.merge(later);
        state
    })
}
