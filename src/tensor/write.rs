//! The one door for writes in place. It checks, copies an input that aliases the output, journals
//! what is overwritten, and bumps the storage's version.

use itertools::Itertools;

use super::{Context, Selection, Tensor};
use crate::backend::{Device, Kernel, TaskHandle};
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::layout::Layout;
use crate::text;

/// The most memory that undo keeps alive.
pub const UNDO_BUDGET: usize = 256 << 20;

/// What one write replaced.
pub struct Overwritten {
    pub place: Selection,
    /// Of the write's source.
    pub bytes_read: usize,
    /// Absent if the write was only planned, or too large to keep.
    old: Option<Tensor>,
    /// The storage's version before the write, if that really happened.
    version: Option<u64>,
}

impl Overwritten {
    pub fn bytes_kept(&self) -> usize {
        [&self.old, &self.place.offsets].into_iter().flatten().map(|kept| kept.storage.private_bytes()).sum()
    }

    pub fn can_restore(&self) -> bool {
        self.version.is_none() || self.old.is_some()
    }

    pub fn restore(&self) -> Result<()> {
        if let (Some(old), Some(version)) = (&self.old, self.version) {
            self.place.store(&mut Context::default(), old)?;
            self.place.base.storage.restore_version(version);
        }
        Ok(())
    }
}

impl Context {
    /// Makes the journal cover the whole of each storage that was written, so that further writes
    /// anywhere in them can be taken back without being entered.
    pub fn journal_whole_storages(&mut self) -> Result<()> {
        let is_whole = |Selection { base, offsets, .. }: &Selection| {
            offsets.is_none() && base.layout.is_dense() && base.nbytes() == base.storage.len()
        };
        let places = self.journal.iter().filter(|write| write.old.is_some()).map(|write| &write.place);
        let in_part = places.unique_by(|place| place.base.storage.id()).filter(|place| !is_whole(place));
        let wholes: Vec<_> = in_part.map(|place| place.base.whole_storage(DType::U8)).try_collect()?;
        for whole in wholes {
            let place = Selection::whole(&whole);
            let (old, version) = (place.read(&mut self.unaccounted())?, whole.storage.bump_version());
            self.journal.push(Overwritten { place, bytes_read: 0, old: Some(old), version: Some(version) });
        }
        Ok(())
    }
}

impl Tensor {
    /// Writes `source` through this view, broadcast to its shape and converted to its dtype.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        Context::default().unjournalled(|context| self.write(context, source))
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
        if let Some(why) = target.read_only {
            return Err(error!("this view is read-only: {why}")
                .with_fix("write to a .copy() of it, or to the array that it views"));
        }
        source.layout.broadcast_to(target.shape())?;
        source.check_movable(target.device())?;
        let bytes_read = source.layout.unrepeated_count() * source.dtype.size();
        if context.is_preview() || target.device() == Device::Meta {
            context.journal.push(Overwritten { place: self.clone(), bytes_read, old: None, version: None });
            return Ok(());
        }
        let source = self.prepare(context, source)?;
        let Some(room) = context.journal_room else {
            target.storage.bump_version();
            return self.store(context, &source);
        };
        let room = room.saturating_sub(context.journal.iter().map(Overwritten::bytes_kept).sum());
        let old = (target.nbytes() <= room).then(|| self.read(&mut context.unaccounted())).transpose()?;
        let mut writer = context.unaccounted();
        writer.wait = context.wait;
        if old.is_none() {
            let (size, budget) = (text::bytes(target.nbytes()), text::bytes(UNDO_BUDGET));
            context.note(format!("this write of {size} cannot be undone: undo keeps at most {budget}"));
            // With no way back, stopping halfway would be worse than finishing.
            writer.task = TaskHandle::default();
        }
        context.journal.push(Overwritten {
            place: self.clone(),
            bytes_read,
            old,
            version: Some(target.storage.bump_version()),
        });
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

    fn store(&self, context: &mut Context, source: &Tensor) -> Result<()> {
        match &self.offsets {
            Some(offsets) => self.base.run(context, Kernel::Scatter, &[source, offsets]),
            None => self.base.fill_from(context, source),
        }
    }
}
