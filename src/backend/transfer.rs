//! Copies between devices, for any two layouts.
//!
//! Only a gapless run of bytes can cross to or from a GPU. Other layouts are packed before the
//! crossing or spread out after it, on the GPU where possible, as its memory is the faster.

use std::ops::Range;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::plan::Plan;
use super::storage::Memory;
use super::{Device, Kernel, Operand, Storage, TaskHandle, cuda, decode, run};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;

/// Milliseconds of copying, beside which the wait after each piece is nothing.
const PIECE_BYTES: usize = if cfg!(test) { 64 << 10 } else { 64 << 20 };

/// Whether a transfer has to be over when the call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    UntilDone,
    /// A copy from or to pinned memory may go on. Whatever next touches that memory waits for it.
    NonBlocking,
}

/// Copies between two storages on any devices. Dtypes and shapes are equal.
///
/// Returns how long the crossing took, if it was a real one and was waited for.
pub fn transfer(out: Operand, input: Operand, wait: Wait, task: &TaskHandle) -> Result<Option<Duration>> {
    let (to, from) = (out.storage.device(), input.storage.device());
    if to == from || !(to.is_cuda() || from.is_cuda()) || out.layout.count() == 0 {
        return run(Kernel::Copy, out, &[input], task).map(|()| None);
    }
    if let Some(source) = input.storage.encoding() {
        let time =
            transfer(out, decode::stage(&*source, input.dtype, input.layout, task)?.operand(), Wait::UntilDone, task)?;
        return source.check().map(|()| time);
    }
    if is_one_run(out.layout, input.layout) {
        return timed_cross(out, input, wait, task);
    }
    let extent = input.layout.extent();
    if to.is_cuda() && extent.len() <= input.layout.count() {
        let whole = Layout::new(&[extent.len()], &[1], extent.start)?;
        let arrived = Staged::new(to, input.dtype, Layout::contiguous(whole.shape())?)?;
        let time = timed_cross(arrived.operand(), Operand { layout: &whole, ..input }, wait, task)?;
        let layout = &Layout::new(input.layout.shape(), input.layout.strides(), input.layout.offset() - extent.start)?;
        run(Kernel::Copy, out, &[Operand { layout, ..arrived.operand() }], task)?;
        // Where elements repeat, fewer bytes crossed than arrived, and the time would flatter the link.
        return Ok(time.filter(|_| extent.len() == input.layout.count()));
    }
    let packed = Layout::dense(out.layout.shape(), &out.layout.memory_order())?;
    let leaving;
    let mut input = input;
    if !is_one_run(&packed, input.layout) {
        leaving = Staged::new(from, input.dtype, packed.clone())?;
        run(Kernel::Copy, leaving.operand(), &[input], task)?;
        input = leaving.operand();
    }
    if is_one_run(out.layout, &packed) {
        return timed_cross(out, input, wait, task);
    }
    let arrived = Staged::new(to, input.dtype, packed)?;
    let time = timed_cross(arrived.operand(), input, wait, task)?;
    run(Kernel::Copy, out, &[arrived.operand()], task).map(|()| time)
}

/// Whether `run` has no kernel for this on the output's GPU, and so moves the work to the CPU.
pub fn goes_through_host(kernel: Kernel, out: Operand, inputs: &[Operand]) -> bool {
    out.storage.device().is_cuda() && !cuda::has_kernel(kernel, inputs.iter().chain([&out]).map(|each| each.dtype))
}

pub(super) fn run_through_host(kernel: Kernel, out: Operand, inputs: &[Operand], task: &TaskHandle) -> Result<()> {
    let on_host = |like: &Operand| {
        Staged::new(Device::Cpu, like.dtype, Layout::dense(like.layout.shape(), &like.layout.memory_order())?)
    };
    let (result, copies): (_, Vec<_>) = (on_host(&out)?, inputs.iter().map(on_host).try_collect()?);
    for (copy, &input) in copies.iter().zip(inputs) {
        transfer(copy.operand(), input, Wait::UntilDone, task)?;
    }
    run(kernel, result.operand(), &copies.iter().map(Staged::operand).collect_vec(), task)?;
    transfer(out, result.operand(), Wait::UntilDone, task).map(drop)
}

/// Reads a window of a GPU's memory in row-major order. Nothing outside it crosses.
pub(super) fn download(window: Operand, out: &mut [u8], task: &TaskHandle) -> Result<()> {
    if window.layout.is_contiguous() {
        let bytes = bytes_of(window);
        return window.storage.buffer()?.download(bytes.start, &mut out[..bytes.len()]);
    }
    let packed = Staged::new(window.storage.device(), window.dtype, Layout::contiguous(window.layout.shape())?)?;
    run(Kernel::Copy, packed.operand(), &[window], task)?;
    download(packed.operand(), out, task)
}

/// Dense elements on their way from one place, or one kernel, to another.
pub(super) struct Staged {
    pub storage: Storage,
    dtype: DType,
    pub layout: Layout,
}

impl Staged {
    pub fn new(device: Device, dtype: DType, layout: Layout) -> Result<Self> {
        Ok(Self { storage: Storage::for_overwrite(device, layout.count() * dtype.size())?, dtype, layout })
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand { storage: &self.storage, dtype: self.dtype, layout: &self.layout }
    }
}

/// Whether both layouts are gapless, with their elements in the same order.
fn is_one_run(a: &Layout, b: &Layout) -> bool {
    matches!(Plan::new(&[a, b]).loops[..], [only] if only.size == 1 || only.strides[..2] == [1, 1])
}

fn bytes_of(run: Operand) -> Range<usize> {
    let (extent, size) = (run.layout.extent(), run.dtype.size());
    extent.start as usize * size..extent.end as usize * size
}

fn timed_cross(out: Operand, input: Operand, wait: Wait, task: &TaskHandle) -> Result<Option<Duration>> {
    let devices = [out, input].map(|end| end.storage.device());
    if wait == Wait::NonBlocking || devices.iter().any(|device| device.is_simulated()) {
        return cross(out, input, wait, task).map(|()| None);
    }
    // Kernels that are still queued are no part of the transfer's time.
    devices.into_iter().try_for_each(|device| cuda::synchronize(Some(device)))?;
    let start = Instant::now();
    cross(out, input, wait, task).map(|()| Some(start.elapsed()))
}

/// Moves one run of bytes to or from a GPU.
fn cross(out: Operand, input: Operand, wait: Wait, task: &TaskHandle) -> Result<()> {
    task.check()?;
    let (to, from) = (bytes_of(out), bytes_of(input));
    if !out.storage.device().is_cuda() {
        let source = input.storage.buffer()?;
        if let (Wait::NonBlocking, Memory::Pinned(pinned)) = (wait, &mut *out.storage.memory.write()) {
            return pinned.start_download(to, &source, from.start);
        }
        let bytes = &mut out.storage.write(task)?[to];
        return in_pieces(bytes.len(), task, |piece| source.download(from.start + piece.start, &mut bytes[piece]));
    }
    let target = out.storage.buffer()?;
    match (wait, &*input.storage.memory.read()) {
        (_, Memory::Cuda(peer)) => return target.copy_from_peer(to.start, peer, from),
        (Wait::NonBlocking, Memory::Pinned(pinned)) => return pinned.start_upload(from, &target, to.start),
        _ => {}
    }
    let bytes = &input.storage.read(task)?[from];
    in_pieces(bytes.len(), task, |piece| target.upload(to.start + piece.start, &bytes[piece]))?;
    input.storage.check()
}

/// Cuts a long copy up, so that it shows progress and can be interrupted.
fn in_pieces(len: usize, task: &TaskHandle, mut copy: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
    let running = task.begin("transferring", len);
    (0..len).step_by(PIECE_BYTES).try_for_each(|start| {
        task.check()?;
        copy(start..len.min(start + PIECE_BYTES)).map(|()| running.advance(PIECE_BYTES))
    })
}
