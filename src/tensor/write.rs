//! The one door for writes in place. It checks, copies an input that aliases the output, journals
//! what is overwritten, and bumps the storage's version.

use super::{Context, Selection, Tensor};
use crate::backend::{Device, Kernel, TaskHandle};
use crate::error::{Result, error};
use crate::layout::Layout;

impl Tensor {
    /// Writes `source` through this view, broadcast to its shape and converted to its dtype.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        let mut context = Context::default();
        context.transaction.journal.room = 0;
        self.write(&mut context, source)
    }

    pub(crate) fn write(&self, context: &mut Context, source: &Self) -> Result<()> {
        Selection::whole(self).write(context, source)
    }
}

impl Selection {
    /// Writes `source` to the selected elements, from any device.
    pub fn write(&self, context: &mut Context, source: &Tensor) -> Result<()> {
        let target = &self.base;
        if target.is_remapped() {
            return self.in_storage(context)?.write(context, source);
        }
        if let Some(own) = self.with_own_offsets(context)? {
            return own.write(context, source);
        }
        if let Some(why) = target.read_only {
            return Err(error!("this view is read-only: {why}")
                .with_fix("write to a .copy() of it, or to the array that it views"));
        }
        source.layout.broadcast_to(target.shape())?;
        source.check_movable(target.device())?;
        context.transaction.journal.list(self, source);
        if target.device() == Device::Meta {
            return Ok(());
        }
        // A preview may write only to what it made itself.
        let is_own = context.transaction.journal.is_new(&target.storage);
        let inputs: Vec<_> = [target, source].into_iter().chain(&self.offsets).collect();
        if context.is_preview() && !(is_own && context.will_compute(target.device(), 0, &inputs)) {
            context.transaction.journal.plan_write();
            return Ok(());
        }
        let source = self.prepare(context, source)?;
        if !source.has_data() {
            context.transaction.journal.plan_write();
            return Ok(());
        }
        let mut writer = context.unaccounted();
        writer.transaction.wait = context.transaction.wait;
        if !context.back_up(self)? {
            // With no way back, stopping halfway would be worse than finishing.
            writer.task = TaskHandle::default();
        }
        target.storage.bump_version();
        self.store(&mut writer, &source)?;
        context.absorb(writer);
        Ok(())
    }

    /// Writes to a result that is still being made, and so has no past to undo.
    pub fn initialise(&self, context: &mut Context, source: &Tensor) -> Result<()> {
        source.layout.broadcast_to(self.base.shape())?;
        if !self.base.has_data() {
            return Ok(());
        }
        let source = self.prepare(context, source)?;
        self.store(context, &source)
    }

    /// The source in another storage, stretched, and on the target's device unless it can cross straight in.
    fn prepare(&self, context: &mut Context, source: &Tensor) -> Result<Tensor> {
        let target = &self.base;
        let mut source = match source.device() {
            device if device == target.device() => source.clone(),
            Device::Cpu if source.rank() == 0 => source.on_device(context, target.device())?,
            _ if self.offsets.is_none() && source.count() == target.count() => source.clone(),
            _ => source.transfer(context, target.device(), Layout::contiguous(source.shape())?)?,
        };
        if source.shares_storage(target) || (self.offsets.is_some() && source.dtype != target.dtype) {
            source = source.duplicate(&mut context.unaccounted(), target.dtype)?;
        }
        source.window(source.layout.broadcast_to(target.shape())?)
    }

    pub(super) fn store(&self, context: &mut Context, source: &Tensor) -> Result<()> {
        match &self.offsets {
            Some(offsets) => self.base.run(context, Kernel::Scatter, &[source, offsets]),
            None => self.base.fill_from(context, source),
        }
    }
}
