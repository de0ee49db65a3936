//! Where files are: what readers ask about paths.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::error::{Result, bail, error};

pub fn is_folder(path: &Path) -> bool {
    path.is_dir()
}

pub fn exists(path: &Path) -> Result<bool> {
    Ok(path.try_exists()?)
}

/// The names in a folder, in no order.
pub fn list(folder: &Path) -> Result<Vec<String>> {
    Ok(fs::read_dir(folder)?.map_ok(|entry| entry.file_name().to_string_lossy().into_owned()).try_collect()?)
}

/// The file that the one at `path` refers to as `name`. Links are followed, but a name may not leave the folder.
pub fn beside(path: &Path, name: &str, role: &str) -> Result<PathBuf> {
    if name.starts_with(['/', '\\']) || name.get(1..2) == Some(":") {
        bail!("the {role} {name:?} is refused: its path is absolute");
    }
    if name.split(['/', '\\']).any(|part| part == "..") {
        bail!("the {role} {name:?} is refused: its path holds \"..\", and could lead outside the folder");
    }
    let path = path.with_file_name(name);
    if !exists(&path)? {
        return Err(error!("the {role} {name:?} is missing").with_fix("put it in the same folder"));
    }
    Ok(path)
}

/// What `open` gives for each path, in order.
pub fn side_by_side<T: Send>(paths: &[PathBuf], open: impl Fn(&Path) -> T + Sync) -> Vec<T> {
    paths.iter().map(|path| open(path)).collect()
}
