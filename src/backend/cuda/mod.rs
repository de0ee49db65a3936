//! NVIDIA GPUs, through the driver, and cuBLAS where it is installed.
//!
//! The driver is loaded when a GPU is first asked for. The kernels are written in `kernels/`, and
//! `scripts/ptx` compiles them to the PTX in `ptx/`, which the driver turns into machine code.
//!
//! Each GPU has one stream, and everything that touches its memory is queued there: allocation,
//! copies, kernels and release. So a buffer can be dropped while work on it is still waiting.

#![allow(unsafe_code)]

mod api;
mod copy;
mod cublas;
mod driver;
mod fold;
mod gpu;
mod jit;
mod job;
mod map;
mod matmul;
mod memory;
mod pinned;
mod reduce;
mod softmax;
mod teams;
mod transpose;

pub use driver::{driver_awaits_start, expect_gpu, gpu_count, gpus_found, release_unused, synchronize};
pub use memory::Buffer;
pub use pinned::Pinned;

use super::{Binary, Kernel, Lane, MapOp, Operand, ReduceOp, TaskHandle, Unary};
use crate::dtype::{DType, Family};
use crate::error::Result;

/// Whether a dtype has kernels of its own, beside the general ones.
pub fn is_specialised(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F16 | DType::BF16)
}

/// Whether a GPU can do this to operands of these dtypes. What has no meaning has no kernel
/// either, so that the CPU words every refusal.
pub fn has_kernel(kernel: Kernel, mut dtypes: impl Iterator<Item = DType>) -> bool {
    use {Binary::*, Unary::*};
    let (Kernel::Map(_, lane) | Kernel::Reduce(_, lane) | Kernel::Matmul(lane)) = kernel else {
        return !matches!(kernel, Kernel::Scan(..));
    };
    let is_float = matches!(lane, Lane::F32 | Lane::F64);
    let suits_the_lane = match kernel {
        Kernel::Map(MapOp::Unary(Not) | MapOp::Binary(And | Or | Xor | Shl | Shr), _) => !is_float,
        Kernel::Map(MapOp::Unary(op), _) => {
            is_float || matches!(op, Neg | Abs | Sign | Floor | Ceil | Round | Trunc | IsNan | IsInf | IsFinite | Conj)
        }
        Kernel::Map(MapOp::Binary(Atan2), _) | Kernel::Reduce(ReduceOp::Mean | ReduceOp::Variance { .. }, _) => {
            is_float
        }
        _ => true,
    };
    let is_real = |dtype: DType| dtype.family() != Family::Complex;
    suits_the_lane && is_real(lane.dtype()) && dtypes.all(is_real)
}

/// Queues a kernel that [`has_kernel`] allows, for an output that is not empty.
pub fn run(kernel: Kernel, out: Operand, inputs: &[Operand], task: &TaskHandle) -> Result<()> {
    match kernel {
        Kernel::Copy => copy::copy(out, inputs[0], task),
        Kernel::Gather => copy::with_jumps("gather", [out, inputs[0], inputs[1]], task),
        Kernel::Scatter => copy::with_jumps("scatter", [out, inputs[0], inputs[1]], task),
        Kernel::Map(op, lane) => map::map(op, lane, &[&[out], inputs].concat(), task),
        Kernel::Reduce(op, lane) => reduce::reduce(op, lane, [out, inputs[0]], task),
        Kernel::Softmax { as_logarithm } => softmax::softmax(as_logarithm, [out, inputs[0]], task),
        Kernel::Matmul(lane) => matmul::matmul(lane, [out, inputs[0], inputs[1]], task),
        Kernel::Scan(..) => unreachable!("a scan goes through the host"),
    }
}

#[cfg(all(test, target_os = "linux"))]
pub mod tests;
