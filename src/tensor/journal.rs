//! What a statement wrote in place, and what is needed to take that back.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Context, Selection, Tensor};
use crate::backend::Storage;
use crate::dtype::DType;
use crate::error::Result;
use crate::text;

/// The most memory that undo keeps alive.
pub const UNDO_BUDGET: usize = 256 << 20;

/// The most writes that are listed or backed up one by one. After them, a loop's next write to a
/// storage backs up all of it, and the others cost nothing.
const MAX_LISTED: usize = 1024;

/// About what a backup takes beside its elements.
const BACKUP_OVERHEAD: usize = 1024;

pub struct Journal {
    /// The places of the first writes. In a preview, those that it would make.
    pub writes: Vec<Selection>,
    /// Of all the writes' sources.
    pub bytes_read: usize,
    pub bytes_written: usize,
    pub backups: Backups,
    /// The most bytes that the backups may take.
    pub room: usize,
    /// Storages with this id or a later one did not exist before the statement, and need no backup.
    first_new_storage: u64,
    /// Storages whose further writes need no backup, or can have none.
    settled: HashSet<u64>,
    has_planned_writes: bool,
}

/// The old values of what was overwritten.
#[derive(Default)]
pub struct Backups {
    /// Oldest first.
    entries: Vec<Backup>,
    bytes: usize,
    /// Whether some write was too large to back up.
    has_gap: bool,
}

struct Backup {
    place: Selection,
    old: Tensor,
    /// The storage's version before the write.
    version: u64,
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            writes: Vec::new(),
            bytes_read: 0,
            bytes_written: 0,
            backups: Backups::default(),
            room: UNDO_BUDGET,
            first_new_storage: Storage::next_id(),
            settled: HashSet::new(),
            has_planned_writes: false,
        }
    }
}

impl Journal {
    /// Whether a preview left out a write, so that any value could be out of date.
    pub fn has_planned_writes(&self) -> bool {
        self.has_planned_writes
    }

    pub(super) fn plan_write(&mut self) {
        self.has_planned_writes = true;
    }

    /// Whether the statement itself made the storage.
    pub fn is_new(&self, storage: &Storage) -> bool {
        storage.id() >= self.first_new_storage
    }

    pub(super) fn list(&mut self, place: &Selection, source: &Tensor) {
        self.bytes_read = self.bytes_read.saturating_add(source.layout.unrepeated_count() * source.dtype.size());
        self.bytes_written = self.bytes_written.saturating_add(place.base.nbytes());
        if self.writes.len() < MAX_LISTED {
            self.writes.push(place.clone());
        }
    }
}

impl Backups {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && !self.has_gap
    }

    /// Whether restoring takes back every write.
    pub fn is_whole(&self) -> bool {
        !self.has_gap
    }

    /// The memory of the old values.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The tensors that were written, which the backups keep alive too.
    pub fn targets(&self) -> impl Iterator<Item = &Tensor> {
        self.entries.iter().map(|backup| &backup.place.base)
    }

    pub fn restore(self) -> Result<()> {
        self.entries.into_iter().rev().try_for_each(|Backup { place, old, version }| {
            place.store(&mut Context::default(), &old)?;
            place.base.storage.restore_version(version);
            Ok(())
        })
    }
}

impl Context {
    /// Keeps what a write to `place` is about to replace, and says whether the write can be taken back.
    pub(super) fn back_up(&mut self, place: &Selection) -> Result<bool> {
        let (journal, storage) = (&mut self.transaction.journal, &place.base.storage);
        let room = journal.room.saturating_sub(journal.backups.bytes + BACKUP_OVERHEAD);
        if journal.is_new(storage) {
            return Ok(true);
        } else if journal.settled.contains(&storage.id()) {
            return Ok(journal.backups.is_whole());
        }
        let is_repeated = journal.backups.entries.len() >= MAX_LISTED || journal.backups.bytes >= storage.len();
        if is_repeated && storage.len() < room {
            self.back_up_storage(&place.base)?;
        } else if place.base.nbytes() <= room && room > 0 {
            self.push_backup(place.clone())?;
        } else {
            journal.backups.has_gap = true;
            journal.settled.insert(storage.id());
            let (size, budget) = (text::bytes(place.base.nbytes()), text::bytes(UNDO_BUDGET));
            self.note(format!("this write of {size} cannot be undone: undo keeps at most {budget}"));
            return Ok(false);
        }
        Ok(true)
    }

    /// Backs up the whole of each storage that was written, so that further writes to them cost nothing.
    pub fn back_up_written_storages(&mut self) -> Result<()> {
        let journal = &self.transaction.journal;
        let unsettled = journal.backups.targets().filter(|target| !journal.settled.contains(&target.storage.id()));
        let targets = unsettled.unique_by(|target| target.storage.id()).cloned().collect_vec();
        targets.iter().try_for_each(|target| self.back_up_storage(target))
    }

    fn back_up_storage(&mut self, of: &Tensor) -> Result<()> {
        self.push_backup(Selection::whole(&of.whole_storage(DType::U8)?))?;
        self.transaction.journal.settled.insert(of.storage.id());
        Ok(())
    }

    fn push_backup(&mut self, place: Selection) -> Result<()> {
        let (old, version) = (place.read(&mut self.unaccounted())?, place.base.storage.version());
        let kept = [&old].into_iter().chain(&place.offsets).map(|kept| kept.storage.private_bytes());
        let backups = &mut self.transaction.journal.backups;
        backups.bytes += BACKUP_OVERHEAD + kept.sum::<usize>();
        backups.entries.push(Backup { place, old, version });
        Ok(())
    }
}
