//! Files as memory.
//!
//! A small file is read outright. A large one gets one shared, read-only map, of which each tensor
//! holds a range; the first write to a range moves it to a private copy-on-write map. Another
//! program may rewrite or truncate a mapped file, so readers call [`FileBytes::check`] afterwards,
//! and a [`Guard`] turns the pages that a truncation took away into zeros instead of a SIGBUS.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::{Mmap, MmapMut, MmapOptions};

use super::HostBytes;
use super::sigbus::Guard;
use super::stamps::Stamp;
use crate::error::{Error, Result, bail, error};
use crate::text;

/// Up to this size a copy costs about as much as a map, and nothing can change it afterwards.
const COPY_LIMIT: usize = 1 << 20;

#[cfg(unix)]
const FAULT_AROUND: usize = 64 << 10;

/// A range of a file's bytes. Clones and slices share the file.
#[derive(Clone)]
pub struct FileBytes {
    source: Arc<Shared>,
    range: Range<usize>,
}

struct Shared {
    path: PathBuf,
    stamp: Option<Stamp>,
    contents: Contents,
}

enum Contents {
    Read(Vec<u8>),
    Mapped { map: Guarded<Mmap>, file: File },
}

/// Fields drop in order, so the guard never covers addresses that are no longer this map's.
struct Guarded<M> {
    guard: Guard,
    pages: M,
}

impl<M: Deref<Target = [u8]>> Guarded<M> {
    fn new(pages: io::Result<M>, len: usize) -> Result<Self> {
        let pages = pages.map_err(|cause| error!("cannot map {}: {cause}", text::bytes(len)))?;
        // SAFETY: the bytes are a whole map, which `Guarded` keeps until after the guard has dropped.
        let guard = unsafe { Guard::new(&pages) }?;
        Ok(Self { guard, pages })
    }
}

impl Shared {
    fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Read(bytes) => bytes,
            Contents::Mapped { map, .. } => &map.pages,
        }
    }
}

impl FileBytes {
    /// The whole of a regular file.
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for a writer, and reading a device may never end.
        let kind = path.metadata()?.file_type();
        if !kind.is_file() {
            bail!("it is {}, not a file", if kind.is_dir() { "a folder" } else { "a pipe or a device" });
        }
        let file = File::open(path)?;
        let stamp = Stamp::of(&file.metadata()?);
        let len = usize::try_from(stamp.0).map_err(|_| error!("it is too large for this machine's addresses"))?;
        let contents = if len <= COPY_LIMIT {
            let mut bytes = Vec::with_capacity(len);
            file.take(COPY_LIMIT as u64).read_to_end(&mut bytes)?;
            Contents::Read(bytes)
        } else {
            // SAFETY: another program can change these bytes, which no map can prevent. No bound is
            // checked against them twice: they are read as plain values, and `check` reports the change.
            let map = unsafe { MmapOptions::new().len(len).map(&file) };
            Contents::Mapped { map: Guarded::new(map, len)?, file }
        };
        Ok(Self::whole(Shared { path: path.into(), stamp: Some(stamp), contents }))
    }

    /// Bytes that were read, or decoded, from the file at `path`.
    pub fn in_memory(path: &Path, bytes: Vec<u8>) -> Self {
        Self::whole(Shared { path: path.into(), stamp: None, contents: Contents::Read(bytes) })
    }

    fn whole(source: Shared) -> Self {
        Self { range: 0..source.bytes().len(), source: Arc::new(source) }
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        self.source.stamp
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// `len` bytes from `start`, if there are that many.
    pub fn slice(&self, start: usize, len: usize) -> Option<Self> {
        let end = start.checked_add(len).filter(|&end| end <= self.range.len())?;
        Some(Self { source: Arc::clone(&self.source), range: self.range.start + start..self.range.start + end })
    }

    /// Fails if the file was changed in place. One that was renamed over or deleted is still whole.
    pub fn check(&self) -> Result<()> {
        let Contents::Mapped { map, file } = &self.source.contents else { return Ok(()) };
        if map.guard.has_faulted() || !file.metadata().is_ok_and(|now| Some(Stamp::of(&now)) == self.stamp()) {
            return Err(self.changed());
        }
        Ok(())
    }

    /// Takes a scanned range out of the resident memory. Reading it again maps it again.
    pub fn release(&self, range: Range<usize>) {
        #[cfg(unix)]
        if let Contents::Mapped { map, .. } = &self.source.contents {
            // A fault also maps pages before its address, which an earlier call has let go of.
            let start = (self.range.start + range.start).saturating_sub(FAULT_AROUND);
            let len = self.range.start + range.end.min(self.len()) - start;
            // SAFETY: the map is shared and read-only, so its pages come back with the same bytes.
            unsafe { map.pages.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, len) }.ok();
        }
        #[cfg(not(unix))]
        let _ = range;
    }

    fn changed(&self) -> Error {
        let path = self.path();
        error!("{} changed on disk after it was opened, so its old values are gone", text::path(path))
            .with_fix(format!("reload it: load({path:?})"))
    }

    /// The bytes as the memory of a storage, whose writes never reach the file.
    pub fn into_host_bytes(self) -> impl HostBytes {
        CopyOnWrite::Shared(self)
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.source.bytes()[self.range.clone()]
    }
}

impl AsRef<[u8]> for FileBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

enum CopyOnWrite {
    Shared(FileBytes),
    Copied(Vec<u8>),
    /// Pages that were not written still come from the file.
    Private(Guarded<MmapMut>, FileBytes),
}

impl CopyOnWrite {
    fn writable(shared: &FileBytes) -> Result<Self> {
        let writable = match &shared.source.contents {
            Contents::Mapped { file, .. } if shared.len() > COPY_LIMIT => {
                let mut options = MmapOptions::new();
                // A private map that reserves swap is refused when it is larger than memory.
                options.offset(shared.range.start as u64).len(shared.len()).no_reserve_swap();
                // SAFETY: as in `FileBytes::open`; writes go to private pages.
                Self::Private(Guarded::new(unsafe { options.map_copy(file) }, shared.len())?, shared.clone())
            }
            _ => Self::Copied(shared.to_vec()),
        };
        shared.check()?;
        Ok(writable)
    }
}

impl HostBytes for CopyOnWrite {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Shared(bytes) => bytes,
            Self::Copied(bytes) => bytes,
            Self::Private(map, _) => &map.pages,
        }
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        match self {
            Self::Shared(bytes) => {
                *self = Self::writable(bytes)?;
                self.bytes_mut()
            }
            Self::Copied(bytes) => Ok(bytes),
            Self::Private(map, _) => Ok(&mut map.pages),
        }
    }

    fn check(&self) -> Result<()> {
        match self {
            Self::Private(map, bytes) if map.guard.has_faulted() => Err(bytes.changed()),
            Self::Shared(bytes) | Self::Private(_, bytes) => bytes.check(),
            Self::Copied(_) => Ok(()),
        }
    }

    fn is_private(&self) -> bool {
        match self {
            Self::Shared(bytes) => matches!(bytes.source.contents, Contents::Read(_)),
            Self::Copied(_) => true,
            Self::Private(..) => false,
        }
    }

    fn release(&self, range: Range<usize>) {
        if let Self::Shared(bytes) = self {
            bytes.release(range);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::SystemTime;

    use tempfile::NamedTempFile;

    use super::*;

    const LARGE: usize = 3 * COPY_LIMIT;

    fn file_of_sevens(len: usize) -> (NamedTempFile, FileBytes) {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, vec![7; len]).unwrap();
        let bytes = FileBytes::open(file.path()).unwrap();
        (file, bytes)
    }

    #[test]
    fn a_write_reaches_neither_the_file_nor_another_range() {
        for (file_len, len) in [(100, 10), (LARGE, 10), (LARGE, LARGE - 3)] {
            let (file, bytes) = file_of_sevens(file_len);
            let mut memory = bytes.slice(3, len).unwrap().into_host_bytes();
            memory.bytes_mut().unwrap()[0] = 9;
            assert_eq!((&memory.bytes()[..2], memory.bytes().len()), (&[9, 7][..], len));
            assert_eq!((bytes[3], fs::read(&file).unwrap()[3]), (7, 7));
            memory.check().unwrap();
        }
    }

    #[test]
    fn a_small_file_outlives_its_truncation() {
        let (file, bytes) = file_of_sevens(100);
        file.as_file().set_len(0).unwrap();
        assert_eq!(bytes[99], 7);
        bytes.check().unwrap();
    }

    #[test]
    fn a_rewrite_of_the_same_size_is_noticed() {
        let (file, bytes) = file_of_sevens(LARGE);
        file.as_file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert!(bytes.check().unwrap_err().fix().unwrap().starts_with("reload it"));
    }

    #[cfg(unix)]
    #[test]
    fn truncation_is_survived_and_remembered() {
        let (file, bytes) = file_of_sevens(LARGE);
        let modified = file.as_file().metadata().unwrap().modified().unwrap();
        let mut written = bytes.slice(5, LARGE - 5).unwrap().into_host_bytes();
        written.bytes_mut().unwrap()[0] = 9;

        file.as_file().set_len(10).unwrap();
        written.bytes_mut().unwrap()[LARGE / 2] = 1;
        assert_eq!((bytes[0], bytes[LARGE - 1], bytes[LARGE / 2]), (7, 0, 0));

        file.as_file().set_len(LARGE as u64).unwrap();
        file.as_file().set_modified(modified).unwrap();
        assert!(bytes.check().unwrap_err().message().contains("changed on disk"));
        assert!(written.check().is_err());
    }
}
