//! Running sums and products.

use num_complex::{Complex32, Complex64};

use super::algebra::Ring;
use super::blocks::{Blocks, Orientation};
use super::elements::{elements, elements_mut};
use super::stage::{Buffers, Loader, Storer};
use super::threads::Work;
use super::{Cpu, Source, Target};
use crate::backend::{Lane, ReduceOp};
use crate::error::Result;

/// Carries the totals of some places through a block, writing each step. The first block sets them.
type Advance = fn(totals: &mut [u8], is_first: bool, Orientation, out: &mut [u8], block: &[u8]);

pub fn scan(cpu: Cpu, op: ReduceOp, lane: Lane, out: Target, input: Source) -> Result<()> {
    let advance = match lane {
        Lane::I64 | Lane::U64 => advancer::<i64>(op),
        Lane::F32 => advancer::<f32>(op),
        Lane::F64 => advancer::<f64>(op),
        Lane::C64 => advancer::<Complex32>(op),
        Lane::C128 => advancer::<Complex64>(op),
    };
    let blocks = Blocks::new([input.layout, out.layout], out.layout.rank().saturating_sub(1), true)?;
    let (lane, shapes) = (lane.dtype(), blocks.shapes());
    let bytes_each = blocks.elements_each().saturating_mul(2 * lane.size());
    let work = Work { tasks: blocks.kept.count(), bytes_each, in_order: out.may_overlap_itself() };
    let loader = Loader::new(cpu.isa, input, lane, &shapes, 0);
    let storer = Storer::new(cpu, out, lane, &shapes, 1);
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

fn advancer<T: Ring>(op: ReduceOp) -> Advance {
    if op == ReduceOp::Prod { advance::<T, true> } else { advance::<T, false> }
}

fn advance<T: Ring, const MULTIPLY: bool>(
    totals: &mut [u8],
    is_first: bool,
    orientation: Orientation,
    out: &mut [u8],
    block: &[u8],
) {
    let (totals, out, block) = (elements_mut::<T>(totals), elements_mut::<T>(out), elements::<T>(block));
    let next = |total: T, value: T, starts: bool| match starts {
        true => value,
        false if MULTIPLY => total.times(value),
        false => total.plus(value),
    };
    let (places, length) = (totals.len(), block.len() / totals.len());
    match orientation {
        Orientation::Rows => {
            for ((total, out), row) in totals.iter_mut().zip(out.chunks_mut(length)).zip(block.chunks(length)) {
                let mut running = next(total.0, row[0].0, is_first);
                out[0].0 = running;
                for (out, value) in out[1..].iter_mut().zip(&row[1..]) {
                    running = next(running, value.0, false);
                    out.0 = running;
                }
                total.0 = running;
            }
        }
        Orientation::Columns => {
            for (nth, (out, column)) in out.chunks_mut(places).zip(block.chunks(places)).enumerate() {
                for ((total, out), value) in totals.iter_mut().zip(out).zip(column) {
                    total.0 = next(total.0, value.0, is_first && nth == 0);
                    out.0 = total.0;
                }
            }
        }
    }
}
