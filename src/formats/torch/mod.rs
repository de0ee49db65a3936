//! `torch.save` files: a pickle that describes tensors as views, and the storages that they view.
//!
//! The zip format keeps the pickle and each storage as members. The legacy format is a row of
//! pickles followed by the storages. A plain pickle, of NumPy arrays say, is read the same way.

mod arrays;
mod entries;
mod graph;
mod pickle;
mod tensors;

use std::collections::HashMap;

use super::archive::Members;
use super::blob::Blob;
use super::cursor::Cursor;
use super::{Opened, limits};
use crate::error::{Result, error};
use entries::Reader;
use graph::Graph;
use tensors::Reference;

/// The first pickle of a legacy file.
const LEGACY_MAGIC: i128 = 0x1950_a86a_20f9_469c_fc6c;

const PICKLE: &str = "data.pkl";

/// The folder within the archive that holds the pickle, if it is PyTorch's.
pub fn archive_folder(members: &Members) -> Option<&str> {
    let folders = members.keys().filter_map(|name| name.strip_suffix(PICKLE));
    folders.filter(|folder| folder.is_empty() || folder.ends_with('/')).min_by_key(|folder| folder.len())
}

pub fn open_archive(members: &mut Members, folder: &str) -> Result<Opened> {
    let pickle = &members[&format!("{folder}{PICKLE}")];
    limits::check_header_size(pickle.len)?;
    let graph = Graph::read(&pickle.contents(), &mut Cursor::new(&pickle.contents(), 0))?;
    let stored = |(name, member): (&String, &super::archive::Member)| {
        Some((name.strip_prefix(folder)?.strip_prefix("data/")?.to_owned(), member.contents()))
    };
    let big_endian = members
        .get(&format!("{folder}byteorder"))
        .is_some_and(|order| order.head(3).is_ok_and(|order| order == b"big"));
    let opened = Reader::new(&graph, members.iter().filter_map(stored).collect(), big_endian).open("torch");
    members.retain(|name, _| !["data", ".data"].iter().any(|known| name.starts_with(&format!("{folder}{known}"))));
    opened
}

pub fn open_pickle(file: &Blob) -> Result<Opened> {
    let mut input = Cursor::new(file, 0);
    let first = Graph::read(file, &mut input)?;
    let opened = match first.int(first.root()) {
        Some(LEGACY_MAGIC) => open_legacy(file, &mut input),
        _ => Reader::new(&first, HashMap::new(), false).open("pickle"),
    };
    Ok(opened?.claiming_up_to(input.position))
}

fn open_legacy(file: &Blob, input: &mut Cursor) -> Result<Opened> {
    let mut next = || Graph::read(file, input);
    let (_version, _system, graph, order) = (next()?, next()?, next()?, next()?);
    let references = graph.persistent_ids().filter_map(|id| Reference::read(&graph, id));
    let item_sizes: HashMap<_, _> = references.map(|reference| (reference.key, reference.item_size)).collect();

    // Each storage is its count of elements and then those, little-endian on any machine.
    let mut stored = HashMap::new();
    for &key in order.items(order.root()).unwrap_or_default() {
        let known = order.text(key).and_then(|key| item_sizes.get_key_value(key));
        let (&key, &item_size) = known.ok_or_else(|| error!("it lists a storage of no known type"))?;
        let len = input.unsigned(8)?.saturating_mul(item_size);
        let bytes = file.part(input.position, len, format_args!("the storage {key:?}"))?;
        input.position += len;
        stored.insert(key.to_owned(), bytes);
    }
    Reader::new(&graph, stored, false).open("torch (legacy)")
}
