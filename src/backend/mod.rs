//! Memory, and the kernels that run on it. Everything above sees one interface for all devices.

mod cpu;
mod cuda;
mod decode;
mod deferred;
mod device;
mod host;
mod kernel;
mod locks;
mod mapping;
mod plan;
mod sigbus;
mod softmax;
mod source;
mod stamps;
mod storage;
mod task;
mod transfer;
mod usage;

use itertools::Itertools;

pub use cpu::{Ranking, SetFlags, convert, in_parallel, set_threads, with_best_instructions};
#[cfg(all(test, target_os = "linux"))]
pub use cuda::tests::assert_passes_under_the_stand_in;
pub use cuda::{driver_awaits_start, expect_gpu, gpu_count, release_unused, synchronize};
pub use deferred::{Missed, without_requests};
pub use device::Device;
pub use host::{check_room, for_overwrite as host_memory, sparse as sparse_host_memory};
pub use kernel::{Binary, Kernel, Lane, MapOp, ReduceOp, Unary};
pub use mapping::FileBytes;
pub use source::{ChunkCache, Packing, Source};
pub use stamps::Stamps;
pub use storage::{HostBytes, Pinning, Storage};
pub use task::{Progress, Running, TaskHandle};
pub use transfer::{Wait, goes_through_host, transfer};
pub use usage::{DeviceFacts, devices};

use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;
use storage::Memory;
use transfer::Staged;

/// A value for each input of a kernel. Only a join has so many that this allocates.
pub type PerInput<T> = smallvec::SmallVec<[T; 3]>;

/// Elements in a storage. The layout has been checked against it.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub storage: &'a Storage,
    pub dtype: DType,
    pub layout: &'a Layout,
}

/// Runs a kernel on the output's device. The inputs are there too, in other storages.
pub fn run(kernel: Kernel, out: Operand, inputs: &[Operand], task: &TaskHandle) -> Result<()> {
    if out.layout.count() == 0 {
        return Ok(());
    }
    if let Kernel::Softmax { as_logarithm } = kernel
        && !softmax::is_one_kernel(out)
    {
        return softmax::in_steps(as_logarithm, out, inputs[0], task);
    }
    if goes_through_host(kernel, out, inputs) {
        return transfer::run_through_host(kernel, out, inputs, task);
    }
    if out.storage.device().is_cuda() {
        task.check()?;
        return cuda::run(kernel, out, inputs, task);
    }
    if let (Kernel::Gather, &[window, offsets]) = (kernel, inputs)
        && let Some(source) = window.storage.encoding()
    {
        run(Kernel::Copy, out, &[decode::gather(&*source, window, offsets, task)?.operand()], task)?;
        return source.check();
    }
    on_host(out, inputs, task, |target, sources| cpu::run(kernel, target, sources, task))
}

/// Copies each input to its window of `out`, all on the host and of one dtype. The windows lie end
/// to end along `axis`. Where they are narrow, this is much quicker than a copy for each.
pub fn join(out: Operand, axis: usize, windows: &[Layout], inputs: &[Operand], task: &TaskHandle) -> Result<()> {
    on_host(out, inputs, task, |target, sources| cpu::join(target, axis, windows, sources, task))
}

fn on_host(
    out: Operand,
    inputs: &[Operand],
    task: &TaskHandle,
    kernel: impl FnOnce(cpu::Target, &[cpu::Source]) -> Result<()>,
) -> Result<()> {
    if inputs.iter().any(|input| input.storage.is_encoded()) {
        let stage = |input: &Operand| {
            input.storage.encoding().map(|source| decode::stage(&*source, input.dtype, input.layout, task))
        };
        let staged: Vec<_> = inputs.iter().map(|input| stage(input).transpose()).try_collect()?;
        let plain = staged.iter().zip(inputs).map(|(staged, &input)| staged.as_ref().map_or(input, Staged::operand));
        inputs.iter().try_for_each(|input| input.storage.check())?;
        return on_host(out, &plain.collect_vec(), task, kernel);
    }
    let (mut bytes, locks) = locks::take(out, inputs, task)?;
    let sources =
        inputs.iter().zip(&locks).map(|(input, bytes)| cpu::Source { bytes, dtype: input.dtype, layout: input.layout });
    let target = cpu::Target { bytes: &mut bytes, dtype: out.dtype, layout: out.layout };
    kernel(target, &sources.collect::<PerInput<_>>())?;
    inputs.iter().try_for_each(|input| input.storage.check())
}

/// Reads a window into `out`, in row-major order, touching no more of the storage than that.
pub fn fetch(window: Operand, out: &mut [u8], task: &TaskHandle) -> Result<()> {
    let Operand { storage, dtype, layout } = window;
    match &*storage.memory.read() {
        Memory::Absent => return Err(storage.no_data()),
        _ if layout.count() == 0 => {}
        Memory::Host(_) | Memory::Pinned(_) => {
            let target = cpu::Target { bytes: out, dtype, layout: &Layout::contiguous(layout.shape())? };
            cpu::run(Kernel::Copy, target, &[cpu::Source { bytes: &storage.read(task)?, dtype, layout }], task)?;
        }
        Memory::Cuda(_) => transfer::download(window, out, task)?,
        Memory::Encoded(source) => {
            decode::fetch(&**source, dtype, layout, out, task)
                .map_err(|error| deferred::noting(error, source, window))?;
        }
    }
    storage.check()
}

/// Shows `visit` a window in row-major order: in place if it lies that way, or else in `scratch`.
pub fn peek<T>(window: Operand, scratch: &mut Vec<u8>, task: &TaskHandle, visit: impl FnOnce(&[u8]) -> T) -> Result<T> {
    let Operand { storage, dtype, layout } = window;
    let len = layout.count() * dtype.size();
    if let Memory::Host(bytes) = &*storage.memory.read()
        && len > 0
        && layout.is_contiguous()
    {
        let seen = visit(&bytes.bytes()[layout.offset() as usize * dtype.size()..][..len]);
        return bytes.check().map(|()| seen);
    }
    if !storage.has_data() {
        return Err(storage.no_data());
    }
    scratch.try_reserve_exact(len.saturating_sub(scratch.len())).map_err(|_| host::too_large(len))?;
    scratch.resize(len, 0);
    fetch(window, scratch, task)?;
    Ok(visit(scratch))
}
