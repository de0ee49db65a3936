//! Where files are: what readers ask about a path, which may be a URL.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, iter, thread};

use itertools::Itertools;

use super::remote;
use crate::backend::TaskHandle;
use crate::error::{Result, bail, error};

pub fn is_remote(path: &Path) -> bool {
    path.to_str().is_some_and(remote::is_url)
}

pub fn is_folder(path: &Path) -> bool {
    if is_remote(path) { remote::is_folder(path) } else { path.is_dir() }
}

pub fn exists(path: &Path) -> Result<bool> {
    if is_remote(path) { remote::exists(path) } else { Ok(path.try_exists()?) }
}

/// The names in a folder, in no order.
pub fn list(folder: &Path) -> Result<Vec<String>> {
    if is_remote(folder) {
        return remote::list(folder);
    }
    Ok(fs::read_dir(folder)?.map_ok(|entry| entry.file_name().to_string_lossy().into_owned()).try_collect()?)
}

/// The file that the one at `path` refers to as `name`. Links are followed, but a name may not leave the folder.
pub fn beside(path: &Path, name: &str, role: &str) -> Result<PathBuf> {
    let path = within_folder(path, name, role)?;
    // Opening a remote file will tell, and that is done side by side.
    if !is_remote(&path) && !exists(&path)? {
        return Err(error!("the {role} {name:?} is missing").with_fix("put it in the same folder"));
    }
    Ok(path)
}

/// As [`beside`], for a file that the rest can do without.
pub fn beside_if_there(path: &Path, name: &str, role: &str) -> Result<Option<PathBuf>> {
    let path = within_folder(path, name, role)?;
    Ok(exists(&path)?.then_some(path))
}

fn within_folder(path: &Path, name: &str, role: &str) -> Result<PathBuf> {
    if name.starts_with(['/', '\\']) || name.get(1..2) == Some(":") || remote::is_url(name) {
        bail!("the {role} {name:?} is refused: its path is absolute");
    }
    if name.split(['/', '\\']).any(|part| part == "..") {
        bail!("the {role} {name:?} is refused: its path holds \"..\", and could lead outside the folder");
    }
    Ok(path.with_file_name(name))
}

/// What `open` gives for each path, in order.
pub fn side_by_side<T: Send>(paths: &[PathBuf], open: impl Fn(&Path) -> T + Sync) -> Vec<T> {
    in_order(paths, paths.first().is_some_and(|path| is_remote(path)), |path| open(path))
}

/// What `work` gives for each item. Work that waits for a server is done on several threads.
pub fn in_order<'a, I: Sync, T: Send>(items: &'a [I], waits: bool, work: impl Fn(&'a I) -> T + Sync) -> Vec<T> {
    if !waits || items.len() < 2 {
        return items.iter().map(work).collect();
    }
    let (task, next) = (TaskHandle::lent(), AtomicUsize::new(0));
    let take = || Some(next.fetch_add(1, Relaxed)).filter(|&nth| nth < items.len());
    let share = || task.lend(|| iter::from_fn(take).map(|nth| (nth, work(&items[nth]))).collect_vec());
    let done = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let helpers = (1..items.len().min(remote::CONNECTIONS)).filter_map(spawn).collect_vec();
        let mut done = share();
        done.extend(helpers.into_iter().flat_map(|helper| helper.join().expect("the work does not panic")));
        done
    });
    done.into_iter().sorted_by_key(|(nth, _)| *nth).map(|(_, outcome)| outcome).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cannot_send_its_reader_to_a_url() {
        let refusal = within_folder(Path::new("index.json"), "hf://o/r/shard", "shard").unwrap_err();
        assert!(refusal.message().contains("its path is absolute"));
    }
}
