//! Tensor files: one module for each format, behind [`open`] and [`save`].
//!
//! A reader looks at the header alone, holds every size in it against the file, and leaves the data
//! where it lies. Only text and pictures have to be decoded to be opened.

mod account;
mod archive;
mod atomic;
mod blob;
mod cursor;
pub mod dequantize;
mod entry;
pub mod folder;
mod gguf;
mod hdf5;
mod jpeg;
mod library;
mod limits;
mod narrow;
mod npy;
mod npy_header;
mod onnx;
mod pickle;
mod picture;
pub mod place;
pub mod raw;
mod remote;
mod safetensors;
mod shards;
mod snapshot;
mod sniff;
pub mod table;
#[cfg(test)]
mod tests;
mod tiles;
mod torch;
mod write;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

pub use account::{Opaque, Stored, Unread};
pub use atomic::write_atomically;
pub use entry::{Entry, Key};
pub use gguf::{BlockOrigin, BlockPart, block_origin};
pub use library::{load, save as save_named};
pub use npy_header::{Element, element};
pub use onnx::Node;
pub use write::{Format, save};

use crate::backend::{Stamps, TaskHandle};
use crate::error::{Error, Result, bail, error};
use crate::text;
use blob::Blob;
use picture::Palette;
use sniff::FileType;

/// What a preview may decode to open a file.
const QUICK_TO_DECODE: usize = 32 << 10;

/// What a file, or a checkpoint of several, holds.
#[derive(Default)]
pub struct Opened {
    pub root: Entry,
    pub format: &'static str,
    /// Whether its tensors follow NumPy's rules.
    pub numpy: bool,
    /// Where only some do, the ids of their steps.
    pub numpy_tensors: HashSet<u64>,
    pub metadata: Vec<(String, Entry)>,
    pub notes: Vec<String>,
    /// Whether the entries are in the order that their author made them, and no library has sorted them.
    pub is_ordered: bool,
    /// The nodes of an ONNX model's graph.
    pub nodes: Vec<Node>,
    /// The unread parts that have no place in `root`, by name.
    pub unread: Vec<(String, Unread)>,
    /// What is wrong with parts that the rest could be opened without.
    pub damage: Vec<Error>,
    /// The files that were read, as they were then.
    pub files: Stamps,
    checksummed: Vec<archive::Member>,
    /// The bytes of the file that the reader has explained.
    claimed: Vec<Range<usize>>,
}

impl Opened {
    fn new(format: &'static str, root: Entry) -> Self {
        Self { format, root, ..Self::default() }
    }

    /// Holds the data against the checksums that the format keeps, if any.
    pub fn verify(&self, task: &TaskHandle) -> Result<()> {
        let running = task.begin("checksums", self.checksummed.iter().map(|member| member.len).sum());
        self.checksummed.iter().try_for_each(|member| member.verify(task).map(|()| running.advance(member.len)))
    }
}

/// Opens a file of any format, an index of shards, or the folder of a checkpoint.
pub fn open(path: &Path, task: &TaskHandle) -> Result<Opened> {
    match examine(path, task)? {
        Opened { root: Entry::Opaque(Opaque { reason, .. }) | Entry::Unread(Unread { reason, .. }), .. } => {
            bail!("{}: it holds {reason}, which tx cannot represent", text::path(path))
        }
        opened => Ok(opened),
    }
}

/// As [`open`], but a file that holds nothing that tx can represent is no error.
pub fn examine(path: &Path, task: &TaskHandle) -> Result<Opened> {
    let open = || if place::is_folder(path) { folder::open(path, task) } else { open_file(path, task) };
    task.lend(|| naming(path, open))
}

/// As [`open`], but a picture with a palette gives its indices.
pub fn open_indices(path: &Path, task: &TaskHandle) -> Result<Opened> {
    let file = naming(path, || Blob::open(path))?;
    if naming(path, || sniff::kind(&file))? != FileType::Png {
        return open(path, task);
    }
    let mut opened = naming(path, || picture::open_png(&file.contents()?, Palette::Indices, task))?;
    opened.files.insert(&file);
    Ok(opened)
}

/// Whether the file says what it holds, as a raw dump does not.
pub fn has_header(path: &Path) -> Result<bool> {
    Ok(place::is_folder(path) || naming(path, || sniff::kind(&Blob::open(path)?))? != FileType::Unknown)
}

/// Whether opening costs no more than a preview can afford.
pub fn opens_quickly(path: &Path) -> bool {
    if place::is_remote(path) || path.is_dir() {
        return !place::is_remote(path) && folder::is_checkpoint(path);
    }
    !Blob::open(path).is_ok_and(|file| {
        file.len() > QUICK_TO_DECODE
            && matches!(
                sniff::kind(&file),
                Ok(FileType::CompressedPickle | FileType::Png | FileType::Jpeg | FileType::Table | FileType::Unknown)
            )
    })
}

fn open_file(path: &Path, task: &TaskHandle) -> Result<Opened> {
    let file = Blob::open(path)?;
    let mut opened = match sniff::kind(&file)? {
        FileType::Json => shards::open_index(&file, task)?,
        FileType::Gguf => gguf::open_with_splits(&file, task)?,
        _ => open_alone(&file, task)?,
    };
    opened.files.insert(&file);
    Ok(opened)
}

/// Reads one file, and follows it to no other shard.
fn open_alone(file: &Blob, task: &TaskHandle) -> Result<Opened> {
    task.check()?;
    let opened = match sniff::kind(file)? {
        FileType::Npy => npy::open(file),
        FileType::Zip => open_archive(file, task),
        FileType::Safetensors => safetensors::open(file).map(snapshot::interpret),
        FileType::Pickle => pickle::open(file),
        FileType::CompressedPickle => pickle::open_compressed(file, task),
        FileType::DistributedIndex => torch::distributed::open(file, task),
        FileType::Gguf => gguf::open(file),
        FileType::Onnx => onnx::open(file),
        FileType::OnnxTensor => onnx::open_tensor(file),
        FileType::Hdf5 => hdf5::open(file, task),
        FileType::Png => picture::open_png(&file.contents()?, Palette::Colours, task),
        FileType::Jpeg => jpeg::open(&file.contents()?, task),
        FileType::Table => table::open(&file.contents()?, table::Dialect::default(), task)
            .map(|table| table.claiming_up_to(file.len())),
        FileType::Json => Err(error!("it is JSON, and holds no tensors")),
        FileType::Foreign(what, fix) => Err(error!("it is {what}").with_fix(fix)),
        FileType::Empty => Err(error!("the file is empty: it was cut short, or is still being written")),
        FileType::Unknown => Err(sniff::unknown(file)),
    };
    // A file that changed under the reader explains any other failure.
    file.check()?;
    opened?.settle(file)
}

/// Reads what `torch.save` or `pickle` wrote into a part of another file. It can hold no further part.
fn open_within(part: &Blob, task: &TaskHandle) -> Result<Opened> {
    task.check()?;
    let opened = match sniff::kind(part)? {
        FileType::Pickle => pickle::open(part),
        FileType::Safetensors => safetensors::open(part),
        _ => archive::open(part, |members| {
            let folder = torch::folder_of(members, torch::PICKLE);
            torch::open_archive(members, &folder.ok_or_else(|| error!("it is no PyTorch checkpoint"))?)
        }),
    };
    opened?.settle(part)
}

fn open_archive(file: &Blob, task: &TaskHandle) -> Result<Opened> {
    archive::open(file, |members| {
        let has = |ending: &str| members.keys().any(|name| name.to_ascii_lowercase().ends_with(ending));
        let (is_torch, is_npz) = (has("/version") || has("/.data/serialization_id"), members.is_empty() || has(".npy"));
        if let Some(folder) = torch::export::MARKERS.iter().find_map(|marker| torch::folder_of(members, marker)) {
            torch::export::open(members, &folder, task)
        } else if let Some(folder) = torch::folder_of(members, torch::PICKLE) {
            torch::open_archive(members, &folder)
        } else if is_torch {
            bail!("it is a PyTorch checkpoint without its data.pkl: torch.save did not finish")
        } else if let Some(weights) = members.swap_remove(hdf5::KERAS_WEIGHTS) {
            let weights = weights.contents();
            Ok(Opened { format: "keras", ..hdf5::open(&weights, task)?.settle(&weights)? })
        } else if is_npz {
            npy::open_archive(std::mem::take(members))
        } else {
            bail!("it is a zip archive that holds no .npy file, no PyTorch checkpoint and no Keras weights")
        }
    })
}

/// Puts the path in front of a failure.
fn naming<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| error.about(text::path(path)))
}
