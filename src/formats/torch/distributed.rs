//! Checkpoints of `torch.distributed.checkpoint`: a pickled index, and files of saved pieces.
//!
//! Each rank saves its pieces of a tensor. They are joined as they are read.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use crate::backend::TaskHandle;
use crate::error::{Error, Result, bail, error};
use crate::formats::blob::Blob;
use crate::formats::cursor::Cursor;
use crate::formats::pickle::{Graph, Id};
use crate::formats::tiles::{self, Paste, Region, Tiles};
use crate::formats::{self, Entry, Opened, Stored, place};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;

/// The index's name in its folder.
pub const INDEX: &str = ".metadata";

/// The module of the index's class, which its first bytes name.
pub const SIGNATURE: &[u8] = b"torch.distributed.checkpoint.metadata";

/// Where a piece is saved.
struct Location<'a> {
    origin: Vec<usize>,
    file: &'a str,
    offset: usize,
    len: usize,
    /// Whether it is compressed or encrypted.
    is_transformed: bool,
}

fn damaged() -> Error {
    error!("the index of the distributed checkpoint is damaged")
}

pub fn open(index: &Blob, task: &TaskHandle) -> Result<Opened> {
    let mut input = Cursor::new(index, 0);
    let graph = &Graph::read(&mut input)?;
    let table = |name| graph.attribute(graph.root, name).and_then(|table| graph.pairs(table)).ok_or_else(damaged);
    let locations: Option<Vec<_>> = table("storage_data")?.map(|(key, value)| location(graph, key, value)).collect();
    let locations = locations.ok_or_else(damaged)?;

    let mut reader = Reader { opened: Opened::new("torch (distributed)", Entry::None), files: HashMap::new(), task };
    for name in locations.iter().map(|(_, location)| location.file).unique() {
        if let Some(path) = place::beside_if_there(index.path(), name, "part")? {
            let file = formats::naming(Path::new(name), || Blob::open(&path))?;
            reader.opened.files.insert(&file);
            reader.files.insert(name, file);
        }
    }
    let mut locations = locations.into_iter().into_group_map();
    let mut entries = Vec::new();
    for (name, description) in table("state_dict_metadata")? {
        let name = graph.text(name).ok_or_else(damaged)?;
        let shape = graph.attribute(description, "size").map(|size| graph.numbers(size).ok_or_else(damaged));
        let entry = reader.entry(name, shape.transpose()?, &locations.remove(name).unwrap_or_default());
        entries.push((name.to_owned(), entry.map_err(|error| error.about(format_args!("{name:?}")))?));
    }
    if !locations.is_empty() {
        return Err(damaged().with_detail("it has pieces of tensors that it does not list"));
    }
    Ok(Opened { root: Entry::named(entries)?, ..reader.opened }.claiming_up_to(input.position))
}

/// A piece's location, with the name of its tensor.
fn location(graph: &Graph, key: Id, value: Id) -> Option<(&str, Location<'_>)> {
    let size = |name| graph.size(graph.attribute(value, name)?);
    let transforms = graph.attribute(value, "transform_descriptors").and_then(|list| graph.items(list));
    let location = Location {
        origin: graph.attribute(key, "offset").and_then(|origin| graph.numbers(origin)).unwrap_or_default(),
        file: graph.text(graph.attribute(value, "relative_path")?)?,
        offset: size("offset")?,
        len: size("length")?,
        is_transformed: transforms.is_some_and(|transforms| !transforms.is_empty()),
    };
    Some((graph.text(graph.attribute(key, "fqn")?)?, location))
}

struct Reader<'a> {
    opened: Opened,
    /// The parts that are there, by name.
    files: HashMap<&'a str, Blob>,
    task: &'a TaskHandle,
}

impl Reader<'_> {
    /// A tensor of `shape`, or without one any other value.
    fn entry(&mut self, name: &str, shape: Option<Vec<usize>>, locations: &[Location]) -> Result<Entry> {
        let mut pieces = Vec::new();
        for Location { origin, file, offset, len, is_transformed } in locations {
            let Some(bytes) = self.files.get(file) else {
                return Ok(Entry::unread(format!("saved in {file:?}, which is missing"), None));
            };
            let bytes = formats::naming(Path::new(file), || bytes.part(*offset, *len, "a piece"))?;
            if *is_transformed {
                let stored = (locations.len() == 1).then(|| Stored::new("bytes", bytes)).transpose()?;
                return Ok(Entry::unread("saved through a compressing or encrypting extension", stored));
            }
            let piece = formats::naming(Path::new(file), || formats::open_within(&bytes, self.task))?;
            match (self.opened.absorb(name, piece), &shape) {
                (Entry::Tensor(tensor), Some(_)) => pieces.push((tiles::region(origin, tensor.shape()), tensor)),
                (value, _) if locations.len() == 1 => return Ok(value),
                _ => return Ok(Entry::unread("a value in several pieces that tx cannot join", None)),
            }
        }
        join(pieces, &shape.ok_or_else(damaged)?, locations.first().and_then(|first| self.files.get(first.file)))
    }
}

fn join(mut pieces: Vec<(Vec<Range<usize>>, Tensor)>, shape: &[usize], file: Option<&Blob>) -> Result<Entry> {
    let (Some((_, first)), Some(file)) = (pieces.first(), file) else {
        return Ok(Entry::unread("a tensor of which no piece was saved", None));
    };
    if pieces.len() == 1 && first.shape() == shape {
        return Ok(Entry::Tensor(first.clone()));
    }
    let (dtype, count) = (first.dtype(), Layout::contiguous(shape)?.count());
    pieces.retain(|(_, tensor)| tensor.count() > 0);
    let fits = |(region, tensor): &(Vec<Range<usize>>, Tensor)| {
        let is_within = region.iter().zip(shape).all(|(range, &size)| range.end <= size);
        is_within
            && region.len() == shape.len()
            && tensor.rank() == shape.len()
            && tensor.dtype() == dtype
            && tensor.has_data()
    };
    let overlap = |[(a, _), (b, _)]: [&(Vec<_>, Tensor); 2]| tiles::intersection(a, b).is_some();
    if !pieces.iter().all(fits) || pieces.iter().array_combinations().any(overlap) {
        bail!("the index is wrong: its pieces overlap, or do not fit {dtype} {}", text::list(shape));
    }
    let covered: usize = pieces.iter().map(|(_, tensor)| tensor.count()).sum();
    if covered < count {
        return Ok(Entry::unread(format!("a tensor with only {covered} of its {count} elements saved"), None));
    }
    tiles::joined(file, dtype.size(), shape, Pieces(pieces))?.into_tensor(dtype, shape).map(Entry::Tensor)
}

struct Pieces(Vec<(Vec<Range<usize>>, Tensor)>);

impl Tiles for Pieces {
    fn visit(&self, wanted: &Region, paste: &mut Paste) -> Result<()> {
        for (region, tensor) in &self.0 {
            let Some(shared) = tiles::intersection(region, wanted) else { continue };
            let mut part = tensor.clone();
            for (axis, (shared, own)) in shared.iter().zip(region).enumerate() {
                part = part.narrow(axis, shared.start - own.start, shared.len())?;
            }
            paste(&shared, &part.to_bytes()?);
            part.storage().release(part.span().start as usize..part.span().end as usize);
        }
        Ok(())
    }
}
