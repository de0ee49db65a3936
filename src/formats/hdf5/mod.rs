//! HDF5, and so Keras's weights and MATLAB 7.3: every dataset by its path, with attributes as metadata.
//!
//! `hdf5_reader` parses the structures. Groups are walked here, link by link, because its own listing drops
//! the links that it cannot follow, and fails whole on one dataset that it cannot parse.

mod chunks;
mod dataset;
mod links;

use std::collections::HashMap;
use std::sync::Arc;

use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::link::LinkTarget;
use hdf5_reader::{Attribute, Hdf5File, RangeRequestStorage};
use indexmap::IndexMap;

use super::blob::{self, Blob};
use super::{Entry, Key, Opened, limits};
use crate::backend::TaskHandle;
use crate::error::{Error, Result, error};
use crate::text;

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// The member of a `.keras` archive that holds the weights.
pub const KERAS_WEIGHTS: &str = "model.weights.h5";

/// Whether the signature is at the start, or after a block for the user, as MATLAB has.
pub fn is_hdf5(sample: &[u8]) -> bool {
    [0, 512, 1024, 2048].iter().any(|&start| sample.get(start..).is_some_and(|rest| rest.starts_with(SIGNATURE)))
}

#[doc(hidden)]
impl From<hdf5_reader::error::Error> for Error {
    fn from(cause: hdf5_reader::error::Error) -> Self {
        match cause {
            hdf5_reader::error::Error::UnsupportedLayoutClass(3) => error!("virtual datasets are unsupported"),
            _ => error!("its HDF5 cannot be read: {:.200}", text::escape_controls(&cause.to_string())),
        }
    }
}

/// An open file, which the datasets that are decoded later share.
struct File {
    parsed: Hdf5File,
    /// The bytes from which addresses count.
    bytes: Blob,
}

impl File {
    /// The widths of an address and of a length.
    fn widths(&self) -> (u8, u8) {
        (self.parsed.superblock().offset_size, self.parsed.superblock().length_size)
    }

    fn is_undefined(&self, address: u64) -> bool {
        hdf5_reader::io::Cursor::is_undefined_offset(address, self.widths().0)
    }
}

pub fn open(file: &Blob, task: &TaskHandle) -> Result<Opened> {
    let source = file.clone();
    let read = move |start, len| {
        let bytes = limits::check_header_size(len).and_then(|()| source.after(start as usize).head(len));
        bytes.map_err(|cause| std::io::Error::other(cause).into())
    };
    let parsed = Hdf5File::from_storage(Arc::new(RangeRequestStorage::new(file.len() as u64, read)))?;
    let (base, end) = (parsed.superblock().base_address as usize, parsed.superblock().eof_address as usize);
    if end > file.len() {
        return Err(blob::cut_short("the HDF5 data", end, file.len()));
    }
    let (root, file) = (parsed.root_group()?, Arc::new(File { parsed, bytes: file.after(base) }));
    let mut walk =
        Walk { file, opened: Opened::new("hdf5", Entry::None), entries: IndexMap::new(), paths: HashMap::new(), task };
    walk.paths.insert(root.address(), String::new());
    walk.group(&root, "", 0)?;
    if walk.opened.metadata.iter().any(|(key, _)| key.ends_with("@MATLAB_class")) {
        walk.opened.notes.push("arrays are shown as stored; MATLAB shows their axes in the reverse order".into());
    }
    Ok(Opened { root: Entry::Dict(walk.entries), ..walk.opened }.claiming_up_to(end))
}

struct Walk<'a> {
    file: Arc<File>,
    opened: Opened,
    entries: IndexMap<Key, Entry>,
    /// The first path that led to each object, by its address.
    paths: HashMap<u64, String>,
    task: &'a TaskHandle,
}

impl Walk<'_> {
    fn group(&mut self, group: &Group, path: &str, depth: usize) -> Result<()> {
        limits::check_nesting(depth)?;
        self.attributes(path, group.attributes()?)?;
        for (name, target) in links::of(&self.file, group.address())? {
            self.task.check()?;
            limits::check_values(self.entries.len() + self.opened.metadata.len() + path.len())?;
            let path = if path.is_empty() { name.clone() } else { format!("{path}/{name}") };
            let entry = match target {
                LinkTarget::Hard { address } => self.object(group, &name, address, &path, depth),
                LinkTarget::Soft { path: target } => self.soft_link(group, &name, &target),
                LinkTarget::External { filename, path } => {
                    Ok(Some(Entry::unread(format!("a link to {path:?} in the file {filename:?}"), None)))
                }
            };
            self.task.check()?;
            let entry = entry.unwrap_or_else(|error| Some(self.failed(&path, error)));
            self.entries.extend(entry.map(|entry| (Key::Str(path), entry)));
        }
        Ok(())
    }

    /// An object that cannot be read does not stop the others. It is damage unless it only needs what tx lacks.
    fn failed(&mut self, path: &str, error: Error) -> Entry {
        let entry = Entry::unread(format!("an object that tx cannot decode ({})", error.message()), None);
        if !error.message().contains("unsupported") {
            self.opened.damage.push(error.about(format_args!("{path:?}")));
        }
        entry
    }

    /// A dataset's entry. A group adds its own, and a named type has none.
    fn object(&mut self, parent: &Group, name: &str, address: u64, path: &str, depth: usize) -> Result<Option<Entry>> {
        if let Some(first) = self.paths.get(&address) {
            let again = self.entries.get(&Key::Str(first.clone())).cloned();
            return again.map_or_else(|| self.link_to(first), Ok).map(Some);
        }
        self.paths.insert(address, path.into());
        let header = self.file.parsed.get_or_parse_header(address)?;
        let has = |is_wanted: fn(&HdfMessage) -> bool| header.messages.iter().any(is_wanted);
        if has(|message| matches!(message, HdfMessage::SymbolTable(_) | HdfMessage::LinkInfo(_))) {
            return self.group(&parent.group(name)?, path, depth + 1).map(|()| None);
        }
        if has(|message| matches!(message, HdfMessage::Datatype(_)))
            && !has(|message| matches!(message, HdfMessage::Dataspace(_)))
        {
            return Ok(None);
        }
        let dataset = parent.dataset(name)?;
        self.attributes(path, dataset.attributes())?;
        dataset::entry(&self.file, &dataset).map(Some)
    }

    /// What a soft link leads to is listed under its own path, so a link to anything but a dataset is only named.
    fn soft_link(&mut self, parent: &Group, name: &str, target: &str) -> Result<Option<Entry>> {
        parent
            .dataset(name)
            .map_or_else(|_| self.link_to(target), |dataset| dataset::entry(&self.file, &dataset))
            .map(Some)
    }

    fn link_to(&self, target: &str) -> Result<Entry> {
        Entry::reference(&format!("a link to {target:?}"), self.file.bytes.path())
    }

    fn attributes(&mut self, path: &str, attributes: Vec<Attribute>) -> Result<()> {
        for attribute in attributes {
            let key = if path.is_empty() { attribute.name.clone() } else { format!("{path}@{}", attribute.name) };
            self.opened.metadata.push((key, dataset::attribute(attribute, self.file.bytes.path())?));
        }
        Ok(())
    }
}
