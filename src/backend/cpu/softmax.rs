//! Softmax, over tiles of whole rows, which stay in cache between its passes.

use std::ops::Sub;

use super::algebra::{Extreme, Ordered, Ring, Sum, fold_row};
use super::elements::{elements, elements_mut};
use super::isa::vectorised;
use super::ops::elementary::{double, single};
use super::stage::{Buffers, Loader, Storer};
use super::threads::Work;
use super::tiling::{Tiling, inner_extents};
use super::{Cpu, Source, Target};
use crate::backend::Lane;
use crate::backend::plan::{Plan, loop_of};
use crate::error::Result;
use crate::layout::row_major;

/// The elements in a tile, if its rows are short.
const TILE: usize = 2048;

/// Where a row's elements are far apart, a tile has enough rows to use most of each cache line, if they fit.
const STRIDED_ROWS: usize = 16;
const LARGEST_TILE: usize = 1 << 18;

trait Float: Ring<Wide = f64> + Ordered + Sub<Output = Self> {
    const EXP_SCALE: f64;

    fn rounded(wide: f64) -> Self;
    fn scaled_exp(self) -> Self;
    fn log(self) -> Self;
}

macro_rules! float {
    ($float:ty, $functions:ident) => {
        impl Float for $float {
            const EXP_SCALE: f64 = $functions::EXP_SCALE;

            #[inline(always)]
            fn rounded(wide: f64) -> Self {
                wide as Self
            }

            #[inline(always)]
            fn scaled_exp(self) -> Self {
                $functions::scaled_exp(self)
            }

            #[inline(always)]
            fn log(self) -> Self {
                $functions::log(self)
            }
        }
    };
}

float!(f32, single);
float!(f64, double);

pub fn softmax(cpu: Cpu, as_logarithm: bool, out: Target, input: Source) -> Result<()> {
    let (layouts, last, lane) = ([out.layout, input.layout], out.layout.rank() - 1, Lane::of(out.dtype).dtype());
    let mut plan = Plan::new(&layouts.map(|layout| layout.permute(&row_major(last))).each_ref());
    let row = loop_of(&layouts, last);
    let least_rows = if row.strides[..2] == [1, 1] { 1 } else { STRIDED_ROWS.min(LARGEST_TILE / row.size) };
    let mut extents = inner_extents(&plan, (TILE / row.size).max(least_rows));
    plan.loops.push(row);
    extents.push(row.size);

    let tiling = Tiling::new(&plan, &extents);
    let bytes_each = tiling.elements(0) * 4 * lane.size();
    let work = Work { tasks: tiling.count(), bytes_each, in_order: out.may_overlap_itself() };
    let loader = Loader::new(cpu.isa, input, lane, &tiling.shapes, 1);
    let storer = Storer::new(cpu, out, lane, &tiling.shapes, 0);
    work.run(cpu.task, &|tiles| {
        let [mut loading, mut storing]: [Buffers; 2] = Default::default();
        for tile in tiles.map(|number| tiling.tile(number)) {
            let values = loader.load(tile.shape, tile.at[1], &mut loading);
            let fill = &mut |out: &mut [u8]| match lane.size() {
                4 => vectorised!(cpu.isa, of_rows::<f32>(out, values, row.size, as_logarithm)),
                _ => vectorised!(cpu.isa, of_rows::<f64>(out, values, row.size, as_logarithm)),
            };
            // SAFETY: tiles share no element, or else one thread stores them all.
            unsafe { storer.store(tile.shape, tile.at[0], &mut storing, fill) };
        }
    })
}

#[inline(always)]
fn of_rows<T: Float>(out: &mut [u8], values: &[u8], length: usize, as_logarithm: bool) {
    let (out, values) = (elements_mut::<T>(out), elements::<T>(values));
    for (out, row) in out.chunks_exact_mut(length).zip(values.chunks_exact(length)) {
        let greatest = fold_row::<Extreme<T, true>, _>(row, |value| value);
        for (out, value) in out.iter_mut().zip(row) {
            out.0 = value.0 - greatest;
        }
    }
    // One loop over the whole tile keeps the vectors full, however short the rows are.
    for out in out.iter_mut() {
        out.0 = out.0.scaled_exp();
    }
    for (out, row) in out.chunks_exact_mut(length).zip(values.chunks_exact(length)) {
        let sum = fold_row::<Sum<T>, _>(out, T::widen);
        if as_logarithm {
            let (greatest, logarithm) =
                (fold_row::<Extreme<T, true>, _>(row, |value| value), T::rounded(sum / T::EXP_SCALE).log());
            for (out, value) in out.iter_mut().zip(row) {
                out.0 = value.0 - greatest - logarithm;
            }
        } else {
            let share = T::rounded(sum.recip());
            for out in out {
                out.0 = out.0.times(share);
            }
        }
    }
}
