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
mod gguf;
mod library;
mod limits;
mod narrow;
mod npy;
mod npy_header;
mod onnx;
mod picture;
pub mod place;
mod quantised;
pub mod raw;
mod remote;
mod safetensors;
mod shards;
mod snapshot;
mod sniff;
pub mod table;
#[cfg(test)]
mod tests;
mod torch;
mod write;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

pub use account::{Opaque, Stored, Unread};
pub use atomic::write_atomically;
pub use dequantize::Node;
pub use entry::{Entry, Key};
pub use library::{load, save as save_named};
pub use npy_header::{Element, element};
pub use write::{Format, save};

use crate::backend::{Stamps, TaskHandle};
use crate::error::{Error, Result, bail, error};
use crate::text;
use blob::Blob;
use sniff::FileType;

/// What a preview may decode to open a file.
const QUICK_TO_DECODE: usize = 32 << 10;

/// What a file, or a checkpoint of several, holds.
pub struct Opened {
    pub root: Entry,
    pub format: &'static str,
    /// Whether its tensors follow NumPy's rules.
    pub numpy: bool,
    /// Where only some do, the ids of their steps.
    pub numpy_tensors: HashSet<u64>,
    pub metadata: Vec<(String, Entry)>,
    pub notes: Vec<String>,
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
        let (metadata, notes, unread, damage, files, checksummed, claimed) = Default::default();
        let (numpy, numpy_tensors) = Default::default();
        Self { root, format, numpy, numpy_tensors, metadata, notes, unread, damage, files, checksummed, claimed }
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
    let open = || if place::is_folder(path) { shards::open_folder(path, task) } else { open_file(path, task) };
    task.lend(|| naming(path, open))
}

/// Whether the file says what it holds, as a raw dump does not.
pub fn has_header(path: &Path) -> Result<bool> {
    Ok(place::is_folder(path) || naming(path, || sniff::kind(&Blob::open(path)?))? != FileType::Unknown)
}

/// Whether opening costs no more than a preview can afford.
pub fn opens_quickly(path: &Path) -> bool {
    !place::is_remote(path)
        && !Blob::open(path).is_ok_and(|file| {
            file.len() > QUICK_TO_DECODE
                && matches!(
                    sniff::kind(&file),
                    Ok(FileType::Png | FileType::Jpeg | FileType::Table | FileType::Unknown)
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
        FileType::Zip => open_archive(file),
        FileType::Safetensors => safetensors::open(file).map(snapshot::interpret),
        FileType::Pickle => torch::open_pickle(file),
        FileType::Gguf => gguf::open(file),
        FileType::Onnx => onnx::open(file),
        FileType::Png => picture::open_png(&file.contents()?, task),
        FileType::Jpeg => picture::open_jpeg(&file.contents()?, task),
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

fn open_archive(file: &Blob) -> Result<Opened> {
    let (mut members, extents) = archive::members(file)?;
    let checksummed = members.values().cloned().collect();
    let opened = match torch::archive_folder(&members).map(str::to_owned) {
        Some(folder) => torch::open_archive(&mut members, &folder)?,
        None if members.keys().any(|name| name.ends_with("/version") || name.ends_with("/.data/serialization_id")) => {
            bail!("it is a PyTorch checkpoint without its data.pkl: torch.save did not finish")
        }
        None if !members.is_empty() && !members.keys().any(|name| name.ends_with(".npy")) => {
            bail!("it is a zip archive that holds no .npy file and no PyTorch checkpoint")
        }
        None => npy::open_archive(std::mem::take(&mut members))?,
    };
    Opened { checksummed, ..opened }.claiming(extents).settle_members(members)
}

/// Puts the path in front of a failure.
fn naming<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| error.about(text::path(path)))
}
