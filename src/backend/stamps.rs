//! Noticing that a file which was loaded is no longer the one on disk.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;

use super::FileBytes;

/// A file's size and time.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(pub u64, Option<SystemTime>);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.len(), metadata.modified().ok())
    }
}

/// Paths, each with its size and time when it was opened.
#[derive(Default)]
pub struct Stamps(IndexMap<PathBuf, Option<Stamp>>);

impl Stamps {
    /// One path. It has no stamp unless its `file` is on a disk.
    pub fn of(path: &Path, file: Option<&FileBytes>) -> Self {
        Self([(path.into(), file.and_then(FileBytes::stamp))].into())
    }

    pub fn insert(&mut self, file: impl Into<Self>) {
        self.extend(file.into());
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn extend(&mut self, newer: Self) {
        self.0.extend(newer.0);
    }

    pub fn forget(&mut self, path: &Path) {
        self.0.shift_remove(path);
    }

    /// The files that were rewritten, replaced or removed. Each is reported once, until it is loaded again.
    pub fn changed(&mut self) -> Vec<PathBuf> {
        let now = |path: &Path| path.metadata().ok().as_ref().map(Stamp::of);
        self.0.extract_if(.., |path, stamp| stamp.is_some() && now(path) != *stamp).map(|(path, _)| path).collect()
    }
}
