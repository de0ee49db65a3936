//! The kernels on host memory.
//!
//! Every kernel cuts its work into tiles that fit in cache ([`tiling`]) and shares them out among
//! threads ([`threads`]). A copy moves each tile straight to its place ([`mover`]). Arithmetic has
//! tiles brought to it dense and in its lane type ([`stage`]), so it is written once for each lane
//! and compiled once for each instruction set ([`isa`]).

#![allow(unsafe_code)]

mod algebra;
mod blocks;
mod convert;
mod copy;
mod elements;
mod folds;
mod gemm;
mod index;
mod isa;
mod join;
mod map;
mod matmul;
mod memory;
mod mover;
mod narrow;
mod nonzero;
mod ops;
mod rank;
mod reduce;
mod scan;
mod small;
mod softmax;
mod stage;
#[cfg(test)]
mod tests;
mod threads;
mod tiling;

pub use convert::convert;
use index::Jumping;
use isa::Isa;
pub use isa::with_best_instructions;
pub use nonzero::SetFlags;
pub use rank::Ranking;
pub use threads::{in_parallel, set_threads};

use super::{Kernel, TaskHandle};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;

/// Elements to read. `bytes` is the whole storage.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub bytes: &'a [u8],
    pub dtype: DType,
    pub layout: &'a Layout,
}

/// Elements to write. `bytes` is the whole storage.
pub struct Target<'a> {
    pub bytes: &'a mut [u8],
    pub dtype: DType,
    pub layout: &'a Layout,
}

/// A result of more bytes than this would push itself out of the cache.
const CACHE: usize = 16 << 20;

impl Target<'_> {
    /// Whether two elements may share a place, so that two threads could race for it.
    fn may_overlap_itself(&self) -> bool {
        !self.layout.is_dense() && self.layout.overlaps_itself() != Some(false)
    }
}

/// What every kernel runs with.
#[derive(Clone, Copy)]
struct Cpu<'a> {
    isa: Isa,
    /// Whether the result is written past the cache.
    streams: bool,
    task: &'a TaskHandle,
}

impl<'a> Cpu<'a> {
    fn for_result(out: &Target, task: &'a TaskHandle) -> Self {
        Self { isa: Isa::best(), streams: out.layout.count().saturating_mul(out.dtype.size()) > CACHE, task }
    }

    fn run(self, kernel: Kernel, out: Target, inputs: &[Source]) -> Result<()> {
        if out.layout.count() == 0 {
            return Ok(());
        }
        match kernel {
            Kernel::Copy => copy::copy(self, out, inputs[0]),
            Kernel::Map(op, lane) => map::map(self, op, lane, out, inputs),
            Kernel::Reduce(op, lane) => reduce::reduce(self, op, lane, out, inputs[0]),
            Kernel::Scan(op, lane) => scan::scan(self, op, lane, out, inputs[0]),
            Kernel::Softmax { as_logarithm } => softmax::softmax(self, as_logarithm, out, inputs[0]),
            Kernel::Gather => index::index(self, Jumping::Source, out, inputs[0], inputs[1]),
            Kernel::Scatter => index::index(self, Jumping::Output, out, inputs[0], inputs[1]),
            Kernel::Matmul(lane) => matmul::matmul(self, lane, out, inputs[0], inputs[1]),
        }
    }
}

pub fn run(kernel: Kernel, mut out: Target, inputs: &[Source], task: &TaskHandle) -> Result<()> {
    if small::run(kernel, &mut out, inputs).is_some() {
        return task.check();
    }
    Cpu::for_result(&out, task).run(kernel, out, inputs)
}

/// Copies each input to its window of `out`. All have one dtype, and the windows lie end to end along `axis`.
pub fn join(out: Target, axis: usize, windows: &[Layout], inputs: &[Source], task: &TaskHandle) -> Result<()> {
    join::join(Cpu::for_result(&out, task), out, axis, windows, inputs)
}
