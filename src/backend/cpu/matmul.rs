//! Matrix products, cut into blocks that threads share and an interruption can come between.

use bytemuck::{cast_slice, cast_slice_mut, try_cast_slice_mut};
use num_complex::{Complex32, Complex64};

use super::blocks::split;
use super::gemm::{Gemm, Matrix, SMALL, THIN, multiply};
use super::memory::Scratch;
use super::stage::{Buffers, Loader, Storer};
use super::threads::Work;
use super::tiling::Tiling;
use super::{Cpu, Source, Target};
use crate::backend::Lane;
use crate::backend::plan::{Loop, Plan, count};
use crate::dtype::DType;
use crate::error::Result;

/// The most rows, columns and inner steps in a block.
const BLOCK: [usize; 3] = [512, 1024, 512];

/// A result in fewer blocks than this is shared unevenly, so its blocks shrink, down to this many rows and columns.
/// A lone block is cut at half that.
const ENOUGH_BLOCKS: usize = 8;
const LEAST_SIDE: usize = 256;

/// As [`BLOCK`], for a thin product that is all dot products. Memory is read fastest in long runs.
const BLOCK_OF_DOTS: [usize; 3] = [32, 32, 16 << 10];

/// The multiplications that take about as long as copying a byte.
const PRODUCTS_PER_BYTE: usize = 4;

/// The operands' places in a plan, and the two loops, of rows, columns and inner steps, that each runs along.
const OUT: (usize, [usize; 2]) = (0, [0, 1]);
const A: (usize, [usize; 2]) = (1, [0, 2]);
const B: (usize, [usize; 2]) = (2, [2, 1]);

pub fn matmul(cpu: Cpu, lane: Lane, out: Target, a: Source, b: Source) -> Result<()> {
    let run = match lane {
        Lane::I64 | Lane::U64 => run::<i64>,
        Lane::F32 => run::<f32>,
        Lane::F64 => run::<f64>,
        Lane::C64 => run::<Complex32>,
        Lane::C128 => run::<Complex64>,
    };
    run(cpu, lane.dtype(), out, a, b)
}

/// The loops over the batch, the rows, the columns and the inner steps, and how many of each a block takes.
fn plan(out: &Target, a: Source, b: Source) -> Result<(Plan, Vec<usize>)> {
    let rank = out.layout.rank() - 2;
    let [[out_batch, out], [a_batch, a], [b_batch, b]] =
        [split(out.layout, rank)?, split(a.layout, rank)?, split(b.layout, rank)?];
    let mut plan = Plan::new(&[&out_batch, &a_batch, &b_batch]);
    let mut rows = Loop { size: out.shape()[0], strides: [out.strides()[0], a.strides()[0], 0, 0] };
    let columns = Loop { size: out.shape()[1], strides: [out.strides()[1], 0, b.strides()[1], 0] };
    let inner = Loop { size: a.shape()[1], strides: [0, a.strides()[1], b.strides()[0], 0] };
    // A batch that shares `b` is often just more rows.
    let continues = |batch: &mut Loop| batch.strides == rows.strides.map(|stride| stride * rows.size as isize);
    if let Some(batch) = plan.loops.pop_if(continues) {
        rows.size *= batch.size;
    }
    let mut extents = vec![1; plan.loops.len()];
    // Small products go several to a block, which shares the cost of starting one.
    if let Some((extent, batch)) = extents.last_mut().zip(plan.loops.last()) {
        let products = rows.size.saturating_mul(columns.size).saturating_mul(inner.size);
        *extent = (4 * SMALL / products.max(1)).clamp(1, batch.size.max(1));
    }
    let is_dots = rows.size.min(columns.size) <= THIN
        && inner.strides[A.0] == 1
        && inner.strides[B.0] == 1
        && inner.size > BLOCK[2];
    let block = if is_dots { BLOCK_OF_DOTS } else { block_for(count(&plan.loops), [rows.size, columns.size]) };
    for (axis, most) in [rows, columns, inner].into_iter().zip(block) {
        let even = axis.size.div_ceil(axis.size.div_ceil(most).max(1));
        extents.push(even.next_multiple_of(16).min(axis.size).max(1));
        plan.loops.push(axis);
    }
    Ok((plan, extents))
}

/// It depends on the sizes alone, so that a result is the same with any number of threads.
fn block_for(batch: usize, [rows, columns]: [usize; 2]) -> [usize; 3] {
    let [mut height, mut width, depth] = BLOCK;
    loop {
        let blocks = batch * rows.div_ceil(height) * columns.div_ceil(width);
        if blocks >= ENOUGH_BLOCKS || height.max(width) <= if blocks == 1 { LEAST_SIDE / 2 } else { LEAST_SIDE } {
            return [height, width, depth];
        }
        if width >= height { width /= 2 } else { height /= 2 }
    }
}

fn run<T: Gemm>(cpu: Cpu, lane: DType, out: Target, a: Source, b: Source) -> Result<()> {
    let (mut plan, mut extents) = plan(&out, a, b)?;
    let blocks = Tiling::new(&plan, &extents);
    let inner = plan.loops.len() - 1;
    let steps = plan.loops[inner].size.div_ceil(extents[inner]);
    let products = blocks.elements(0).saturating_mul(steps);
    (plan.loops[inner].size, extents[inner]) = (1, 1);
    let results = Tiling::new(&plan, &extents);

    let bytes_each = products / PRODUCTS_PER_BYTE + products / results.elements(0).isqrt() * lane.size();
    let work = Work { tasks: results.count(), bytes_each, in_order: out.may_overlap_itself() };
    let (a, b) = (Factor::new(cpu, a, lane, &blocks, A), Factor::new(cpu, b, lane, &blocks, B));
    let storer = Storer::new(cpu, out, lane, &results.shapes, OUT.0);
    work.run(cpu.task, &|tasks| {
        let [mut of_a, mut of_b, mut storing]: [Staging; 3] = Default::default();
        for task in tasks {
            let result = results.tile(task);
            let batch = results.shapes[result.shape].iter().nth_back(3).unwrap_or(&Loop { size: 1, strides: [0; 4] });
            let mut add_up = |sums: &mut [T]| {
                sums.fill(T::ZERO);
                for step in (0..steps).take_while(|_| cpu.task.check().is_ok()) {
                    let block = blocks.tile(task * steps + step);
                    for (nth, sums) in (0..).zip(sums.chunks_exact_mut(sums.len() / batch.size)) {
                        let at = |operand: usize| block.at[operand] + nth * batch.strides[operand];
                        let a = a.block(block.shape, at(A.0), &mut of_a);
                        multiply(cpu.isa, sums, a, b.block(block.shape, at(B.0), &mut of_b));
                    }
                }
            };
            let fill = &mut |out: &mut [u8]| match try_cast_slice_mut(out) {
                Ok(sums) => add_up(sums),
                Err(_) => {
                    let sums = storing.aligned.bytes(out.len());
                    add_up(cast_slice_mut(sums));
                    out.copy_from_slice(sums);
                }
            };
            // SAFETY: blocks of the result share no element, or else one thread stores them all.
            unsafe { storer.store(result.shape, result.at[OUT.0], &mut storing.buffers, fill) };
        }
    })
}

#[derive(Default)]
struct Staging {
    buffers: Buffers,
    aligned: Scratch,
}

/// One of the two inputs.
struct Factor<'a> {
    bytes: &'a [u8],
    operand: usize,
    /// For each shape of block, its rows and columns.
    shapes: Vec<[Loop; 2]>,
    /// Absent if the elements can be multiplied where they lie. It keeps the input's memory order.
    loader: Option<Loader<'a>>,
    is_column_major: bool,
}

impl<'a> Factor<'a> {
    fn new(cpu: Cpu, input: Source<'a>, lane: DType, blocks: &Tiling, (operand, axes): (usize, [usize; 2])) -> Self {
        let shapes: Vec<_> = blocks.shapes.iter().map(|loops| axes.map(|axis| loops[loops.len() - 3 + axis])).collect();
        let is_column_major = shapes[0].is_sorted_by_key(|axis| axis.strides[operand].unsigned_abs());
        let is_ready = input.dtype == lane && input.bytes.as_ptr().addr().is_multiple_of(lane.real().size());
        let loader = (!is_ready).then(|| {
            let nest =
                |&[rows, columns]: &[Loop; 2]| if is_column_major { vec![columns, rows] } else { vec![rows, columns] };
            Loader::new(cpu.isa, input, lane, &shapes.iter().map(nest).collect::<Vec<_>>(), operand)
        });
        Self { bytes: input.bytes, operand, shapes, loader, is_column_major }
    }

    fn block<'b, T: Gemm>(&'b self, shape: usize, at: isize, staging: &'b mut Staging) -> Matrix<'b, T> {
        let size = self.shapes[shape].map(|axis| axis.size);
        let Some(loader) = &self.loader else {
            let whole = &self.bytes[..self.bytes.len() - self.bytes.len() % size_of::<T>()];
            return Matrix::new(cast_slice(whole), at, size, self.shapes[shape].map(|axis| axis.strides[self.operand]));
        };
        let loaded = loader.load(shape, at, &mut staging.buffers);
        let values = bytemuck::try_cast_slice(loaded).unwrap_or_else(|_| {
            let aligned = staging.aligned.bytes(loaded.len());
            aligned.copy_from_slice(loaded);
            cast_slice(aligned)
        });
        Matrix::new(values, 0, size, if self.is_column_major { [1, size[0] as isize] } else { [size[1] as isize, 1] })
    }
}
