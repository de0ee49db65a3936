//! The kernels on host memory.

#![allow(unsafe_code)]

mod convert;
mod elements;
mod ops;
mod simple;
mod threads;

pub use convert::convert;
pub use threads::set_threads;

use super::{Kernel, Watch};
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

pub fn run(kernel: Kernel, out: Target, inputs: &[Source], watch: &Watch) -> Result<()> {
    if out.layout.count() == 0 {
        return Ok(());
    }
    match kernel {
        Kernel::Copy => simple::copy(out, inputs[0], watch),
        Kernel::Map(op, lane) => simple::map(op, lane, out, inputs, watch),
        Kernel::Reduce(op, lane) => simple::reduce(op, lane, out, inputs[0], watch),
        Kernel::Scan(op, lane) => simple::scan(op, lane, out, inputs[0], watch),
        Kernel::Gather | Kernel::Scatter => simple::index(kernel == Kernel::Gather, out, inputs[0], inputs[1], watch),
        Kernel::Matmul(lane) => simple::matmul(lane, out, inputs[0], inputs[1], watch),
    }
}
