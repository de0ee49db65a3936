//! Which device an operation runs on, and moves between devices.

use std::fmt;
use std::time::Duration;

use super::{Context, Record, Step, StepKind, Tensor};
use crate::backend::{self, Device, Kernel, PerInput, Pinning, Storage, Wait};
use crate::error::{Result, error};
use crate::layout::Layout;
use crate::text;

/// Where a result goes.
#[derive(Clone, Copy)]
pub struct Place {
    pub device: Device,
    /// Whether it is page-locked, should it be on the host.
    pub pinned: bool,
}

impl From<Device> for Place {
    fn from(device: Device) -> Self {
        Self { device, pinned: false }
    }
}

impl Place {
    /// A storage that is about to be written whole; with no data if it is only planned.
    pub(super) fn storage(self, context: &mut Context, bytes: usize, sources: &[&Tensor]) -> Result<Storage> {
        let pinned = self.pinned && self.device == Device::Cpu;
        let storage = match context.will_compute(self.device, bytes, sources) {
            true if pinned && !context.is_preview() => return Storage::pinned(bytes),
            true => Storage::for_overwrite(self.device, bytes)?,
            false => Storage::absent(self.device, bytes),
        };
        Ok(if pinned { storage.planned_as_pinned() } else { storage })
    }
}

/// A move between devices that the user's code caused.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub from: Device,
    pub to: Device,
    pub bytes: usize,
    /// Whether the host's end was pinned.
    pub pinned: bool,
    /// `to`, `copy`, `mirror` or `no kernel`.
    pub cause: &'static str,
    /// Known only where a real GPU took part, and tx waited for it.
    pub time: Option<Duration>,
}

impl Transfer {
    pub fn is_simulated(&self) -> bool {
        self.from.is_simulated() || self.to.is_simulated()
    }

    /// In bytes per second.
    pub fn bandwidth(&self) -> Option<f64> {
        self.time.filter(|time| !time.is_zero()).map(|time| self.bytes as f64 / time.as_secs_f64())
    }
}

/// `cpu → cuda:0  4.0 MiB, pinned, 170.0µs, 24.7 GB/s`.
impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} → {}  {}", self.from, self.to, text::bytes(self.bytes))?;
        let remarks = [
            self.pinned.then(|| "pinned".to_owned()),
            self.is_simulated().then(|| "simulated".to_owned()),
            self.time.map(|time| format!("{time:.1?}")),
            self.bandwidth().map(|rate| format!("{:.1} GB/s", rate / 1e9)),
        ];
        remarks.iter().flatten().try_for_each(|remark| write!(f, ", {remark}"))
    }
}

/// The one device of `inputs`. A 0-d tensor on the host goes along with any.
pub fn common_device(inputs: &[&Tensor]) -> Result<Device> {
    let mut placed =
        inputs.iter().filter(|input| input.rank() > 0 || input.device() != Device::Cpu).map(|input| input.device());
    let first = placed.next().unwrap_or(Device::Cpu);
    match placed.find(|&device| device != first) {
        None => Ok(first),
        Some(other) => Err(error!("the tensors are on two devices, {first} and {other}")
            .with_fix(format!("move one with .to(\"{}\")", first.max(other)))),
    }
}

impl Context {
    /// Does `work`; if `allowed`, its transfers from and to pinned memory may go on after it.
    pub fn non_blocking<T>(&mut self, allowed: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        let before =
            std::mem::replace(&mut self.transaction.wait, if allowed { Wait::NonBlocking } else { Wait::UntilDone });
        let result = work(self);
        self.transaction.wait = before;
        result
    }

    /// Says that `results` were worked out on the host from `inputs`, if that took them off a GPU.
    pub fn went_through_host(&mut self, what: &str, inputs: &[&Tensor], results: &[Tensor]) {
        let down = inputs.iter().map(|&input| (input, input.device(), Device::Cpu));
        for (moved, from, to) in down.chain(results.iter().map(|result| (result, Device::Cpu, result.device()))) {
            if moved.device().is_cuda() {
                self.note(format!("tx has no CUDA kernel for {what}, so it went through the host"));
                self.state.transfers.push(Transfer {
                    from,
                    to,
                    bytes: moved.nbytes(),
                    pinned: false,
                    cause: "no kernel",
                    time: None,
                });
            }
        }
    }
}

impl Tensor {
    pub(crate) fn is_pinned(&self) -> bool {
        self.storage.pinning() != Pinning::Pageable
    }

    /// This tensor if it is pinned, or else a copy that is.
    pub(crate) fn pinned(&self, context: &mut Context) -> Result<Self> {
        if self.device() != Device::Cpu {
            return Err(error!("only host memory can be pinned, and this tensor is on {}", self.device())
                .with_fix(".cpu().pin_memory()"));
        }
        if self.is_pinned() {
            return self.itself("pin_memory", "already pinned, so nothing moves");
        }
        let record = Record::new(StepKind::Copy, "pin_memory", "page-locked memory is allocated apart");
        let (place, layout) = (Place { device: Device::Cpu, pinned: true }, self.packed_layout()?);
        let result = Self::allocate(context, place, self.dtype, layout, record.keeping_axes(self.rank()), &[self])?;
        if result.storage.pinning() == Pinning::Simulated {
            context.note("there is no GPU to lock memory for, so the pinning is simulated");
        }
        result.fill_from(context, self)?;
        Ok(result.named_after(self))
    }

    /// A copy on another device with a dense `layout`, entered in the transfer log.
    pub(crate) fn transfer(&self, context: &mut Context, device: Device, layout: Layout) -> Result<Self> {
        self.check_movable(device)?;
        let record = match device {
            Device::Meta => {
                Record { bytes: Some(0), ..Record::new(StepKind::Transfer, "to", "meta keeps the layout alone") }
            }
            _ => Record::new(StepKind::Transfer, "to", format!("{} and {device} share no memory", self.device())),
        };
        // A download can go on in the background only into pinned memory.
        let place = Place { device, pinned: context.transaction.wait == Wait::NonBlocking };
        let result = Self::allocate(context, place, self.dtype, layout, record.keeping_axes(self.rank()), &[self])?;
        result.receive(context, self, "to")?;
        Ok(result.named_after(self))
    }

    /// This tensor on `device`, for tx's own use: a scalar or an index, and no transfer of the user's.
    pub(crate) fn on_device(&self, context: &mut Context, device: Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        let moved = self.transfer(&mut context.unaccounted(), device, Layout::contiguous(self.shape())?)?;
        let Step { record, sources, .. } = &*self.step;
        Ok(Self {
            step: Step::new(record.clone(), sources.clone(), &moved.storage, self.dtype, &moved.layout, None),
            ..moved
        })
    }

    /// Writes every element from `source`, which has this shape and another device, and logs that.
    pub(super) fn receive(&self, context: &mut Context, source: &Self, cause: &'static str) -> Result<()> {
        let (from, to) = (source.device(), self.device());
        self.record_kernel(Kernel::Copy, &[source]);
        if to == Device::Meta {
            return Ok(());
        }
        source.check_movable(to)?;
        let mut scratch = context.unaccounted();
        let source = source.converted(&mut scratch, self.dtype)?;
        context.absorb(scratch);
        let time = match self.has_data() {
            true => backend::transfer(
                self.operand(),
                source.plain(&context.task)?.operand(),
                context.transaction.wait,
                &context.task,
            )?,
            false => None,
        };
        let pinned = self.is_pinned() || source.is_pinned();
        context.state.transfers.push(Transfer { from, to, bytes: self.nbytes(), pinned, cause, time });
        Ok(())
    }

    pub(super) fn check_movable(&self, to: Device) -> Result<()> {
        if self.device() == Device::Meta && to != Device::Meta {
            return Err(error!("a meta tensor has no values to move to {to}")
                .with_fix(format!("empty_like(x, device=\"{to}\") allocates its shape there")));
        }
        Ok(())
    }

    /// Runs a kernel into this tensor, unless it is only planned.
    pub(super) fn run(&self, context: &mut Context, kernel: Kernel, inputs: &[&Self]) -> Result<()> {
        if self.has_data() && inputs.iter().any(|input| input.is_remapped()) {
            let copies = inputs.iter().map(|input| input.plain(&context.task)).collect::<Result<Vec<_>>>()?;
            return self.run(context, kernel, &copies.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        }
        let operands: PerInput<_> = inputs.iter().map(|input| input.operand()).collect();
        self.record_kernel(kernel, inputs);
        if self.has_data() {
            backend::run(kernel, self.operand(), &operands, &context.task)?;
        }
        if backend::goes_through_host(kernel, self.operand(), &operands) {
            let what = if matches!(kernel, Kernel::Scan(..)) { "running totals" } else { "complex arithmetic" };
            context.went_through_host(what, inputs, std::slice::from_ref(self));
        }
        Ok(())
    }

    /// A layout without gaps, in this tensor's memory order.
    pub(crate) fn packed_layout(&self) -> Result<Layout> {
        Layout::dense(self.shape(), &self.layout.memory_order())
    }
}
