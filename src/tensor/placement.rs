//! Which device an operation runs on, and moves between devices.

use super::{Context, Kind, Record, Tensor};
use crate::backend::{self, Device};
use crate::error::{Result, error};
use crate::layout::Layout;

/// A move between devices that the user's code caused.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub from: Device,
    pub to: Device,
    pub bytes: usize,
    pub pinned: bool,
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

impl Tensor {
    /// A copy on another device with a dense `layout`, entered in the transfer log.
    pub(crate) fn transfer(&self, context: &mut Context, device: Device, layout: Layout) -> Result<Self> {
        let result = self.moved(context, device, layout)?;
        if device != Device::Meta {
            context.transfers.push(Transfer { from: self.device(), to: device, bytes: self.nbytes(), pinned: false });
        }
        Ok(result)
    }

    /// This tensor on `device`, for tx's own use: a scalar or an index, and no transfer of the user's.
    pub(crate) fn beside(&self, context: &mut Context, device: Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        let moved = self.moved(&mut context.unaccounted(), device, Layout::contiguous(self.shape())?)?;
        let step = super::Step::new(
            self.step.record.clone(),
            self.step.sources.clone(),
            &moved.storage,
            self.dtype,
            &moved.layout,
        );
        Ok(Self { step, ..moved })
    }

    fn moved(&self, context: &mut Context, device: Device, layout: Layout) -> Result<Self> {
        if self.device() == Device::Meta {
            return Err(error!("a meta tensor has no values to move to {device}")
                .with_fix(format!("empty_like(x, device=\"{device}\") allocates its shape there")));
        }
        let record = Record::new(Kind::Transfer, "to", format!("{} and {device} share no memory", self.device()));
        let result = Self::allocate(context, device, self.dtype, layout, record.keeping_axes(self.rank()), &[self])?;
        if result.has_data() {
            backend::transfer(result.operand(), self.operand(), backend::Wait::UntilDone, &context.watch)?;
        }
        Ok(result.named_after(self))
    }
}
