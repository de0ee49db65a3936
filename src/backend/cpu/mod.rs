//! The kernels on host memory.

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

pub fn run(_kernel: Kernel, _out: Target, _inputs: &[Source], _watch: &Watch) -> Result<()> {
    Err(crate::error::error!("the CPU kernels are not written yet"))
}
