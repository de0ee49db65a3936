//! Replacing a file whole or not at all.
//!
//! The new file is written beside the old one, synced, and renamed over it. Whoever has the old one
//! mapped keeps its bytes.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use tempfile::{Builder, TempPath};

use crate::error::{Result, bail, error};

/// Gives `write` a new file, which takes the place of `path` only if all goes well.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    super::naming(path, || {
        if super::place::is_remote(path) {
            bail!("a URL cannot be written to");
        }
        // A link stays a link: what it points to is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = target.metadata().ok();
        match &old {
            Some(old) if old.is_dir() => bail!("it is a folder, not a file"),
            Some(old) if !old.is_file() => bail!("it is a pipe or a device, which cannot be replaced whole"),
            Some(old) if old.permissions().readonly() => bail!("the file is read-only"),
            _ => {}
        }
        let folder = target.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| error!("its folder does not exist"))?;
        let (file, name) = draft(folder)?;
        if let Some(old) = old {
            // Some file systems have no permissions to keep.
            file.set_permissions(old.permissions()).ok();
        }
        let mut out = BufWriter::new(&file);
        write(&mut out)?;
        out.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
        let name = match name {
            Some(name) => name,
            None => hidden_name(folder, |name| unnamed::link(&file, name))?.1,
        };
        Ok(name.persist(target).map_err(|failure| failure.error)?)
    })
}

/// An empty file in `folder`. Where the system allows, it has no name yet, so a kill leaves nothing behind.
fn draft(folder: &Path) -> io::Result<(File, Option<TempPath>)> {
    match unnamed::create(folder) {
        Some(file) => Ok((file, None)),
        None => hidden_name(folder, |name| File::create_new(name)).map(|(file, name)| (file, Some(name))),
    }
}

fn hidden_name<T>(folder: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    Ok(Builder::new().prefix(".tx-saving-").make_in(folder, make)?.into_parts())
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{File, Path, io};

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(open(folder, flags, Mode::from(0o666)).ok()?);
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_folder: &Path) -> Option<File> {
        None
    }

    pub fn link(_file: &File, _name: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
