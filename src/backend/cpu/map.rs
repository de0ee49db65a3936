//! Elementwise work and casts.

use itertools::Itertools;

use super::convert::Conversion;
use super::copy::LARGE_TILE;
use super::ops::Operation;
use super::stage::{Buffers, Loader, Storer};
use super::threads::Work;
use super::tiling::Tiling;
use super::{Cpu, Source, Target};
use crate::backend::plan::Plan;
use crate::backend::{Lane, MapOp};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;

/// The bytes of each operand in a tile, so that the buffers stay within the first-level cache.
const TILE: usize = 4 << 10;

pub fn map(cpu: Cpu, op: MapOp, lane: Lane, out: Target, inputs: &[Source]) -> Result<()> {
    // A lane that holds every value of the input changes none, so a cast can pass it by.
    if op == MapOp::Cast && lane == Lane::of(inputs[0].dtype) {
        let conversion = Conversion::new(cpu.isa, inputs[0].dtype, out.dtype);
        return apply(cpu, out, inputs, [conversion.from, conversion.to], &|out, [input, ..]| {
            conversion.run(out, input)
        });
    }
    let dtypes = inputs.iter().map(|input| input.dtype).collect_vec();
    let short = match lane {
        Lane::I64 => Operation::short(op, &dtypes, out.dtype),
        Lane::F32 if dtypes == [out.dtype; 2] => Operation::of_halves(op, out.dtype).zip(Some(out.dtype)),
        _ => None,
    };
    let (step, lane) = short.unwrap_or((Operation::new(op, lane)?, lane.dtype()));
    apply(cpu, out, inputs, [lane, step.result], &|out, inputs| (step.run)(cpu.isa, out, inputs))
}

type Compute<'a> = &'a (dyn Fn(&mut [u8], [&[u8]; 3]) + Sync);

fn apply(cpu: Cpu, out: Target, inputs: &[Source], [takes, gives]: [DType; 2], compute: Compute) -> Result<()> {
    let layouts = [out.layout].into_iter().chain(inputs.iter().map(|input| input.layout)).collect_vec();
    let width = takes.size().max(gives.size());
    let is_direct = |dtype, lane, layout: &Layout| dtype == lane && layout.is_contiguous();
    let needs_no_buffer = !cpu.streams
        && is_direct(out.dtype, gives, out.layout)
        && inputs.iter().all(|input| is_direct(input.dtype, takes, input.layout));
    let most = LARGE_TILE / 4 / width;
    let tiling = Tiling::for_cache(&Plan::new(&layouts), if needs_no_buffer { most } else { TILE / width }, most);
    let bytes_each = tiling.elements(0) * width * layouts.len();
    let work = Work { tasks: tiling.count(), bytes_each, in_order: out.may_overlap_itself() };
    let loader = |(&input, operand)| Loader::new(cpu.isa, input, takes, &tiling.shapes, operand);
    let loaders = inputs.iter().zip(1..).map(loader).collect_vec();
    let storer = Storer::new(cpu, out, gives, &tiling.shapes, 0);
    work.run(cpu.task, &|tiles| {
        let [mut result, mut buffers @ ..]: [Buffers; 4] = Default::default();
        for tile in tiles.map(|number| tiling.tile(number)) {
            let mut values: [&[u8]; 3] = [&[]; 3];
            for (nth, (loader, buffers)) in loaders.iter().zip(&mut buffers).enumerate() {
                values[nth] = loader.load(tile.shape, tile.at[nth + 1], buffers);
            }
            // SAFETY: tiles share no element, or else one thread stores them all.
            unsafe { storer.store(tile.shape, tile.at[0], &mut result, &mut |out| compute(out, values)) };
        }
    })
}
