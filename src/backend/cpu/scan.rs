//! Running sums and products.

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};

use super::algebra::Ring;
use super::blocks::{Blocks, Orientation};
use super::elements::{Unaligned, elements, elements_mut};
use super::stage::{Buffers, Loader, Storer};
use super::threads::Work;
use super::{Cpu, Source, Target};
use crate::backend::{Lane, ReduceOp};
use crate::dtype::DType;
use crate::error::Result;

/// Each step of a row waits for the last, so this many rows advance together.
const ABREAST: usize = 4;

/// Carries the totals of some places through a block, writing each step. The first block sets them.
type Advance = fn(totals: &mut [u8], is_first: bool, Orientation, out: &mut [u8], block: &[u8]);

/// A value whose running total is a `T`.
trait Value<T>: Pod + Into<T> {
    fn of(total: T) -> Self;
}

impl<T: Ring> Value<T> for T {
    fn of(total: T) -> T {
        total
    }
}

impl Value<f64> for f32 {
    fn of(total: f64) -> f32 {
        total as f32
    }
}

pub fn scan(cpu: Cpu, op: ReduceOp, lane: Lane, out: Target, input: Source) -> Result<()> {
    let (advance, stored) = match lane {
        // Converting as they go spares the values two passes of their own.
        Lane::F64 if [input.dtype, out.dtype] == [DType::F32; 2] => (advancer::<f32, f64>(op), DType::F32),
        Lane::I64 | Lane::U64 => (advancer::<i64, i64>(op), lane.dtype()),
        Lane::F32 => (advancer::<f32, f32>(op), lane.dtype()),
        Lane::F64 => (advancer::<f64, f64>(op), lane.dtype()),
        Lane::C64 => (advancer::<Complex32, Complex32>(op), lane.dtype()),
        Lane::C128 => (advancer::<Complex64, Complex64>(op), lane.dtype()),
    };
    let blocks = Blocks::new([input.layout, out.layout], out.layout.rank().saturating_sub(1), true, ABREAST)?;
    let (lane, shapes) = (lane.dtype(), blocks.shapes());
    let bytes_each = blocks.elements_each().saturating_mul(2 * lane.size());
    let work = Work { tasks: blocks.kept.count(), bytes_each, in_order: out.may_overlap_itself() };
    let loader = Loader::new(cpu.isa, input, stored, &shapes, 0);
    let storer = Storer::new(cpu, out, stored, &shapes, 1);
    work.run(cpu.task, &|tiles| {
        let (mut loading, mut storing, mut totals) = (Buffers::default(), Buffers::default(), Vec::new());
        for kept in tiles.map(|number| blocks.kept.tile(number)) {
            totals.resize(blocks.kept.elements(kept.shape) * lane.size(), 0);
            for folded in (0..blocks.folded.count()).take_while(|_| cpu.task.check().is_ok()) {
                let block = blocks.block(kept, folded);
                let values = loader.load(block.shape, block.at[0], &mut loading);
                let fill = &mut |out: &mut [u8]| advance(&mut totals, folded == 0, blocks.orientation, out, values);
                // SAFETY: blocks share no element, or else one thread stores them all.
                unsafe { storer.store(block.shape, block.at[1], &mut storing, fill) };
            }
        }
    })
}

fn advancer<V: Value<T>, T: Ring>(op: ReduceOp) -> Advance {
    if op == ReduceOp::Prod { advance::<V, T, true> } else { advance::<V, T, false> }
}

fn advance<V: Value<T>, T: Ring, const MULTIPLY: bool>(
    totals: &mut [u8],
    is_first: bool,
    orientation: Orientation,
    out: &mut [u8],
    block: &[u8],
) {
    let (totals, out, block) = (elements_mut::<T>(totals), elements_mut::<V>(out), elements::<V>(block));
    let next = |total: T, value: T, starts: bool| match starts {
        true => value,
        false if MULTIPLY => total.times(value),
        false => total.plus(value),
    };
    let (places, length) = (totals.len(), block.len() / totals.len());
    match orientation {
        Orientation::Rows => {
            let (groups, rest) = totals.as_chunks_mut::<ABREAST>();
            let grouped = groups.len() * ABREAST * length;
            for (totals, at) in groups.iter_mut().zip((0..).step_by(ABREAST * length)) {
                advance_rows(totals, &mut out[at..], &block[at..], length, is_first, next);
            }
            for (total, at) in rest.iter_mut().zip((grouped..).step_by(length)) {
                advance_rows(std::array::from_mut(total), &mut out[at..], &block[at..], length, is_first, next);
            }
        }
        Orientation::Columns => {
            for (nth, (out, column)) in out.chunks_mut(places).zip(block.chunks(places)).enumerate() {
                for ((total, out), value) in totals.iter_mut().zip(out).zip(column) {
                    total.0 = next(total.0, { value.0 }.into(), is_first && nth == 0);
                    out.0 = V::of(total.0);
                }
            }
        }
    }
}

/// Carries the totals through the first `N` rows of `block`.
#[inline(always)]
fn advance_rows<V: Value<T>, T: Ring, const N: usize>(
    totals: &mut [Unaligned<T>; N],
    out: &mut [Unaligned<V>],
    block: &[Unaligned<V>],
    length: usize,
    is_first: bool,
    next: impl Fn(T, T, bool) -> T,
) {
    let mut outs = out.chunks_exact_mut(length);
    let outs: [_; N] = std::array::from_fn(|_| &mut outs.next().unwrap_or_default()[..length]);
    let rows: [_; N] = std::array::from_fn(|row| &block[row * length..][..length]);
    let mut running = totals.map(|total| total.0);
    // Every load comes before the stores: behind one at a like address, it would wait.
    let mut take = |step: usize, starts| {
        running = std::array::from_fn(|row| next(running[row], { rows[row][step].0 }.into(), starts));
        (0..N).for_each(|row| outs[row][step].0 = V::of(running[row]));
    };
    take(0, is_first);
    (1..length).for_each(|step| take(step, false));
    *totals = running.map(Unaligned);
}
