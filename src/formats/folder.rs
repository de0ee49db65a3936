//! A folder as one container: the checkpoint in it, or else its files, each under its path.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::blob::Blob;
use super::sniff::{self, FileType};
use super::torch::distributed;
use super::{Entry, Opened, account, place, shards};
use crate::backend::TaskHandle;
use crate::error::{Result, bail, error};
use crate::text;

/// How the files that stand for a checkpoint end, from the most telling to the least.
const CHECKPOINT_ENDINGS: [&str; 5] = [".safetensors.index.json", ".safetensors", ".index.json", ".bin", ".gguf"];

/// The extensions of files that are expected to hold tensors.
const TENSOR_FILES: &str =
    "bin ckpt gguf h5 hdf5 joblib keras mat msgpack npy npz onnx pb pkl pt pt2 pth raw safetensors";

const MAX_FILES: usize = 100_000;

/// A file of a folder that is no checkpoint.
pub struct Loose {
    /// Its path within the folder, without the extension unless another file differs only in that.
    pub name: String,
    pub path: PathBuf,
}

enum Contents {
    Distributed,
    /// The files that stand for it, and the other files that may hold tensors.
    Checkpoint(Vec<String>, Vec<String>),
    Loose(Vec<Loose>),
}

/// The files of a folder in counting order, or `None` if it is a checkpoint.
pub fn loose_files(folder: &Path) -> Result<Option<Vec<Loose>>> {
    let contents = super::naming(folder, || contents(folder))?;
    Ok(if let Contents::Loose(files) = contents { Some(files) } else { None })
}

/// Whether the folder is known for a checkpoint by its own names alone.
pub fn is_checkpoint(folder: &Path) -> bool {
    place::list(folder).is_ok_and(|names| !checkpoint_files(&names).is_empty() && is_declared(&names))
}

pub fn open(folder: &Path, task: &TaskHandle) -> Result<Opened> {
    match contents(folder)? {
        Contents::Distributed => super::open_file(&folder.join(distributed::INDEX), task),
        Contents::Loose(files) => open_loose(files, task),
        Contents::Checkpoint(found, others) => {
            let Some(mut opened) = shards::open_checkpoint(folder, &found, task)? else {
                return open_loose(named(folder, walk(folder)?)?, task);
            };
            let is_shard = |name: &str| shards::Numbered::parse(name).is_some() && found[0].contains(extension(name));
            let others = others.iter().filter(|name| !opened.files.contains(&folder.join(name)) && !is_shard(name));
            let others = others.take(8).join(", ");
            let note = format!("the checkpoint is read from {}; these files are not opened: {others}", found[0]);
            opened.notes.extend((!others.is_empty()).then_some(note));
            Ok(opened)
        }
    }
}

fn contents(folder: &Path) -> Result<Contents> {
    let names = place::list(folder)?;
    if names.iter().any(|name| name == distributed::INDEX) && is_distributed(folder) {
        return Ok(Contents::Distributed);
    }
    let found = checkpoint_files(&names);
    let is_other = |name: &&String| !name.starts_with('.') && is_tensor_file(name) && !found.contains(name);
    if !found.is_empty() && is_declared(&names) {
        let others = names.iter().filter(is_other).cloned().sorted().collect();
        return Ok(Contents::Checkpoint(found, others));
    }
    let files = walk(folder)?;
    if let Some(first) = found.first()
        && !files.iter().any(|name| is_other(&name))
        && (!extension(first).eq_ignore_ascii_case("bin") || super::has_header(&folder.join(first))?)
    {
        return Ok(Contents::Checkpoint(found, Vec::new()));
    }
    named(folder, files).map(Contents::Loose)
}

fn is_distributed(folder: &Path) -> bool {
    let kind = Blob::open(&folder.join(distributed::INDEX)).and_then(|index| sniff::kind(&index));
    kind.is_ok_and(|kind| kind == FileType::DistributedIndex)
}

/// Whether a model's configuration or an index says that the folder is a checkpoint.
fn is_declared(names: &[String]) -> bool {
    names
        .iter()
        .map(|name| name.to_ascii_lowercase())
        .any(|name| name.ends_with("config.json") || name.ends_with(".index.json"))
}

fn checkpoint_files(names: &[String]) -> Vec<String> {
    let is_weights = |name: &str| !name.starts_with('.') && (!name.ends_with(".bin") || name.contains("model"));
    let ending_in = |ending| {
        let is_wanted = |name: &&String| {
            Some(name.to_ascii_lowercase()).is_some_and(|name| is_weights(&name) && name.ends_with(ending))
        };
        names.iter().filter(is_wanted).cloned().sorted().collect_vec()
    };
    CHECKPOINT_ENDINGS.into_iter().map(ending_in).find(|found| !found.is_empty()).unwrap_or_default()
}

fn extension(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn is_tensor_file(name: &str) -> bool {
    TENSOR_FILES.split(' ').any(|known| extension(name).eq_ignore_ascii_case(known))
}

/// The paths within the folder of all but hidden files and texts. A distributed checkpoint counts as one file.
/// Links to files are followed. Links to folders are not, since they can form a loop.
fn walk(root: &Path) -> Result<Vec<String>> {
    let (mut files, mut pending, mut seen) = (Vec::new(), vec![String::new()], 0);
    while let Some(within) = pending.pop() {
        for name in place::list(&root.join(&within))?.into_iter().filter(|name| !name.starts_with('.')) {
            seen += 1;
            if seen > MAX_FILES {
                return Err(error!("the folder is past the limit of {} files", text::grouped(MAX_FILES))
                    .with_fix("name a folder in it"));
            }
            let name = format!("{within}{name}");
            match root.join(&name) {
                path if !place::is_folder(&path) => files.extend((!account::is_text_file(&name)).then_some(name)),
                path if is_distributed(&path) => files.push(name),
                path if !path.is_symlink() => pending.push(name + "/"),
                _ => {}
            }
        }
    }
    Ok(files)
}

fn named(folder: &Path, files: Vec<String>) -> Result<Vec<Loose>> {
    if files.is_empty() {
        bail!("the folder holds no tensor files");
    }
    let stem = |file: &str| Path::new(file).with_extension("").to_string_lossy().into_owned();
    let stems = files.iter().counts_by(|file| stem(file));
    let files = files.into_iter().sorted_by_cached_key(|file| crate::text::counting_order(file));
    Ok(files
        .map(|file| Loose {
            path: folder.join(&file),
            name: Some(stem(&file)).filter(|stem| stems[stem] == 1).unwrap_or(file),
        })
        .collect())
}

/// A file that cannot be opened is an unread entry, and damage too if it seemed to be of a known format.
fn open_loose(files: Vec<Loose>, task: &TaskHandle) -> Result<Opened> {
    let paths = files.iter().map(|file| file.path.clone()).collect_vec();
    let parts = place::side_by_side(&paths, |path| open_part(path, task));
    task.check()?;
    let mut opened = Opened::new("folder", Entry::None);
    let (mut entries, mut failures) = (Vec::new(), Vec::new());
    for (Loose { name, path }, part) in files.into_iter().zip(parts) {
        let mut part = match part {
            Ok(part) => part,
            Err(error) => {
                failures.push((name, path, error));
                continue;
            }
        };
        let tensors = part.root.leaves().into_iter().filter_map(|(_, entry)| entry.as_tensor());
        opened.numpy_tensors.extend(tensors.filter(|_| part.numpy).map(|tensor| tensor.step().id));
        opened.metadata.extend(part.metadata.drain(..).map(|(key, value)| (format!("{name}/{key}"), value)));
        match opened.absorb(&name, part) {
            Entry::Dict(dict) => entries.extend(dict.into_iter().map(|(key, entry)| (format!("{name}/{key}"), entry))),
            entry => entries.push((name, entry)),
        }
    }
    // A model's external data has no header, and has been read through the model.
    failures.retain(|(_, path, _)| !opened.files.contains(path));
    for (name, path, error) in failures {
        let file = Blob::open(&path).ok();
        let kind = file.as_ref().and_then(|file| sniff::kind(file).ok());
        let stored = file.map(|file| super::Stored::new("bytes", file)).transpose()?;
        let reason = format!("a file that tx cannot open ({})", error.message());
        let is_prose =
            matches!(kind, Some(FileType::Table | FileType::Json | FileType::Empty)) && path.extension().is_none();
        if !is_prose
            && !matches!(kind, Some(FileType::Unknown | FileType::Foreign(..) | FileType::Table | FileType::Json))
        {
            opened.damage.push(error.about(format_args!("{name:?}")));
        }
        entries.push((name, if is_prose { Entry::opaque(reason, stored) } else { Entry::unread(reason, stored) }));
    }
    Ok(Opened { root: Entry::named(entries)?, ..opened })
}

fn open_part(path: &Path, task: &TaskHandle) -> Result<Opened> {
    if place::is_folder(path) {
        return open(path, task);
    }
    let file = Blob::open(path)?;
    let mut opened = super::open_alone(&file, task)?;
    opened.files.insert(&file);
    Ok(opened)
}
