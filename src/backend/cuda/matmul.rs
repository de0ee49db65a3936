//! Matrix products: as dot products where a side is a vector or the result is tiny, else by cuBLAS, else in tiles.

use super::copy::copy;
use super::cublas::{self, Session};
use super::fold::densely;
use super::is_specialised;
use super::job::{Divisor, Grid, Launch, THREADS};
use super::memory::Buffer;
use super::reduce::Reduction;
use crate::backend::plan::{Loop, Plan, count, loop_of};
use crate::backend::transfer::Staged;
use crate::backend::{Lane, Operand, ReduceOp, TaskHandle};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{Layout, row_major};

/// The sides of a tile of `kernels/matmul.cu`.
const TALL: usize = 128;
const WIDE: usize = 64;

/// So few results would leave a tile nearly empty.
const FEW: usize = 64;

/// The depth that one block takes: enough to repay splitting, and too little to make a launch long.
const PART_DEPTH: std::ops::Range<usize> = 512..1 << 16;

/// The multiply-adds that cost what a general kernel spends on one element.
const PRODUCTS_PER_COST: usize = 128;

/// The loops of a product, with the strides of the output and the two factors.
#[derive(Clone)]
pub struct Product<'a> {
    pub launch: Launch<'a>,
    pub batch: Vec<Loop>,
    pub rows: Loop,
    pub columns: Loop,
    pub depth: Loop,
}

/// Mirrors the tail of its namesake in the kernels.
#[repr(C)]
struct Matmul {
    across_down_and_parts: [Divisor; 3],
    rows_columns_depth_and_part_depth: [usize; 4],
    strides: [[isize; 2]; 3],
}

/// The operands are the output and the two factors.
pub fn matmul(lane: Lane, operands: [Operand; 3], task: &TaskHandle) -> Result<()> {
    let product = Product::new(operands, task)?;
    let (dtype, sizes) = (operands[0].dtype, [product.rows.size, product.columns.size]);
    if sizes.contains(&1) || product.depth.size == 0 || count(&product.outputs()) <= FEW {
        return product.in_dot_products(lane);
    }
    if cublas::takes(dtype)
        && let Some(session) = Session::of(product.launch.gpu)?
    {
        let Some(k) = (1..3).find(|&k| !cublas::can_read(operands[k].layout)) else {
            return if session.multiply(&product)? { Ok(()) } else { product.without_cublas(lane) };
        };
        let packed = Staged::new(operands[k].storage.device(), dtype, Layout::contiguous(operands[k].layout.shape())?)?;
        if cublas::can_read(packed.operand().layout) {
            copy(packed.operand(), operands[k], task)?;
            return matmul(
                lane,
                std::array::from_fn(|nth| if nth == k { packed.operand() } else { operands[nth] }),
                task,
            );
        }
    }
    product.without_cublas(lane)
}

impl<'a> Product<'a> {
    fn new(operands: [Operand<'a>; 3], task: &'a TaskHandle) -> Result<Self> {
        let layouts = operands.map(|operand| operand.layout);
        let first = layouts[0].rank() - 2;
        let mut batch = Plan::new(&layouts.map(|layout| layout.permute(&row_major(first))).each_ref()).loops;
        let [down, across] = [first, first + 1].map(|axis| loop_of(&layouts, axis));
        let mut rows = Loop { strides: [down.strides[0], down.strides[1], 0, 0], ..down };
        let columns = Loop { strides: [across.strides[0], 0, across.strides[2], 0], ..across };
        let depth = Loop { size: layouts[2].shape()[first], strides: [0, across.strides[1], down.strides[2], 0] };
        // A stack of matrices that all meet the same one is a single tall matrix.
        let last = batch.len() - 1;
        if batch[last].strides[2] == 0 && rows.size == 1 {
            std::mem::swap(&mut rows, &mut batch[last]);
        } else if batch[last].strides == rows.in_steps_of(rows.size).strides {
            rows.size *= std::mem::replace(&mut batch[last], Loop::ONCE).size;
        }
        Ok(Self { launch: Launch::new(&operands, task)?, batch, rows, columns, depth })
    }

    fn outputs(&self) -> Vec<Loop> {
        [&self.batch[..], &[self.rows, self.columns]].concat()
    }

    fn without_cublas(self, lane: Lane) -> Result<()> {
        let kernel = match self.launch.dtypes[0] {
            _ if self.rows.size * self.columns.size <= FEW => return self.in_dot_products(lane),
            dtype if is_specialised(dtype) || dtype == DType::F64 => dtype.short_name(),
            _ if lane == Lane::F32 => return self.in_dot_products(lane),
            _ => "integers",
        };
        self.in_tiles(&format!("matmul_{kernel}"), lane)
    }

    fn in_dot_products(self, lane: Lane) -> Result<()> {
        let (mut launch, mut outputs, mut elements) = (self.launch, self.outputs(), vec![self.depth]);
        // A reduction follows its first factor through memory, so that should be the matrix.
        if self.rows.size == 1 {
            launch.data.swap(1, 2);
            outputs.iter_mut().chain(&mut elements).for_each(|axis| axis.strides.swap(1, 2));
        }
        outputs.retain(|axis| axis.size > 1);
        outputs.resize(outputs.len().max(1), Loop::ONCE);
        Reduction { launch, op: ReduceOp::Sum, lane, outputs, elements }.run()
    }

    /// Where tiles are too few to fill the GPU, or too deep, the depth is split and the parts are summed.
    fn in_tiles(self, name: &str, lane: Lane) -> Result<()> {
        let (launch, depth) = (self.launch, self.depth.size);
        let to_be_busy = 2 * launch.gpu.multiprocessors / self.tiles();
        let part_depth = depth.div_ceil(to_be_busy.max(1)).clamp(PART_DEPTH.start, PART_DEPTH.end);
        let mut parts = self.depth.in_steps_of(part_depth);
        if parts.size == 1 {
            return self.start_tiles(name, parts, part_depth);
        }
        let (outputs, dtype) = (self.outputs(), lane.dtype());
        let partials = Buffer::new(launch.gpu.index, count(&outputs).saturating_mul(parts.size * dtype.size()))?;
        parts.strides[0] = count(&outputs) as isize;
        let mut batch = densely(&outputs, 0, 1);
        let [rows, columns] = [batch[batch.len() - 2], batch[batch.len() - 1]];
        batch.truncate(self.batch.len());
        Self { launch: launch.with(0, &partials, dtype), batch, rows, columns, ..self }
            .start_tiles(name, parts, part_depth)?;

        let mut launch = launch.with(1, &partials, dtype);
        launch.data[2] = 0;
        let mut outputs = densely(&outputs, 1, 1);
        outputs.iter_mut().for_each(|axis| axis.strides[2] = 0);
        let elements = vec![Loop { size: parts.size, strides: [0, parts.strides[0], 0, 0] }];
        Reduction { launch, op: ReduceOp::Sum, lane, outputs, elements }.run()
    }

    fn tiles(&self) -> usize {
        count(&self.batch) * self.rows.size.div_ceil(TALL) * self.columns.size.div_ceil(WIDE)
    }

    fn start_tiles(&self, name: &str, parts: Loop, part_depth: usize) -> Result<()> {
        let Self { rows, columns, depth, .. } = *self;
        let matmul = Matmul {
            across_down_and_parts: [columns.size.div_ceil(WIDE), rows.size.div_ceil(TALL), parts.size]
                .map(Divisor::new),
            rows_columns_depth_and_part_depth: [rows.size, columns.size, depth.size, part_depth],
            strides: [(0, [rows, columns]), (1, [rows, depth]), (2, [depth, columns])]
                .map(|(k, axes)| axes.map(|axis| axis.strides[k])),
        };
        let cost = TALL * WIDE * part_depth.min(depth.size) / PRODUCTS_PER_COST;
        let grid = Grid { blocks: self.tiles() * parts.size, threads: THREADS, cost };
        // SAFETY: the batch, the parts and the matrices' sizes and strides make up the three operands.
        unsafe { self.launch.start(name, grid, &[&self.batch[..], &[parts]].concat(), matmul) }
    }
}
