//! Pickles, read as data: plain ones, joblib's, and those within PyTorch's and NumPy's files.
//!
//! A pickle is a program for a stack machine that can call anything. The [`machine`] here calls
//! nothing: it records a [`Graph`] of the calls, in which the [`Reader`] knows a few by name.

mod arrays;
mod entries;
mod escapes;
mod graph;
mod machine;
mod objects;
mod storages;
mod tensors;

use std::io::Read;
use std::path::Path;

use flate2::read::{MultiGzDecoder, ZlibDecoder};

pub use entries::Reader;
pub use graph::{Graph, Id};
pub use storages::Storages;
pub use tensors::view;

use super::blob::Blob;
use super::cursor::Cursor;
use super::{Entry, Opened, archive, limits};
use crate::backend::TaskHandle;
use crate::error::{Result, bail, error};
use crate::text;

/// How much is inflated between two looks at Ctrl-C.
const STEP: u64 = 4 << 20;

/// Whether a file that starts with `sample` is a pickle.
pub fn is_pickle(sample: &[u8]) -> bool {
    match sample {
        [0x80, 2..=5, next, ..] => b"\x88\x89\x8a\x8c\x8f\x95c}]()BUTXKMJGN".contains(next),
        // Before protocol 2 nothing announces a pickle, so the sample is tried as one.
        [b'(' | b'c' | b'}' | b']', ..] => machine::runs(&Blob::in_memory(Path::new(""), sample.into())),
        _ => false,
    }
}

/// Whether it is a pickle within zlib or gzip, as joblib and `gzip.open` write.
pub fn is_compressed_pickle(sample: &[u8]) -> bool {
    let mut head = Vec::new();
    // The sample may end before the stream does.
    inflater(sample, sample).is_some_and(|stream| {
        stream.take(256).read_to_end(&mut head).ok();
        is_pickle(&head)
    })
}

fn inflater<'a>(start: &[u8], stream: impl Read + 'a) -> Option<Box<dyn Read + 'a>> {
    match start {
        [0x1f, 0x8b, ..] => Some(Box::new(MultiGzDecoder::new(stream))),
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(Box::new(ZlibDecoder::new(stream))),
        _ => None,
    }
}

pub fn open_compressed(file: &Blob, task: &TaskHandle) -> Result<Opened> {
    let mut stream = inflater(&file.head(2)?, file.reader()).ok_or_else(|| error!("it is not compressed"))?;
    let mut bytes = Vec::new();
    let damaged = |cause| error!("the compressed pickle is cut short or damaged").with_detail(format!("{cause}"));
    while stream.by_ref().take(STEP).read_to_end(&mut bytes).map_err(damaged)? > 0 {
        task.check()?;
        archive::check_inflation(file.len(), bytes.len())?;
    }
    let inflated = Blob::in_memory(file.path(), bytes);
    Ok(open(&inflated)?.settle(&inflated)?.claiming_up_to(file.len()))
}

/// The value of a pickle, or a list if several were written one after another.
pub fn open(file: &Blob) -> Result<Opened> {
    let (mut input, mut spent) = (Cursor::new(file, 0), 0);
    let first = next(&mut input, &mut spent)?;
    let (mut later, mut end) = (Vec::new(), input.position);
    // What does not read as a pickle is left unclaimed.
    while input.left() > 0
        && let Ok(part) = next(&mut input, &mut spent)
    {
        later.push(part);
        end = input.position;
    }
    if later.is_empty() {
        return Ok(first.claiming_up_to(end));
    }
    let mut opened = Opened { is_ordered: true, ..Opened::new(first.format, Entry::None) };
    opened.notes.push(format!("it holds {} pickles, which are read as a list", text::grouped(later.len() + 1)));
    let parts = Some(first).into_iter().chain(later).enumerate();
    opened.root = Entry::List(parts.map(|(index, part)| opened.absorb(&index.to_string(), part)).collect());
    Ok(opened.claiming_up_to(end))
}

/// Reads a plain pickle, or the row of pickles and storages that `torch.save` wrote before its zip format.
fn next(input: &mut Cursor, spent: &mut usize) -> Result<Opened> {
    let first = Graph::read(input)?;
    let (format, (graph, storages)) = match storages::is_legacy_magic(&first) {
        true => ("torch (legacy)", storages::read_legacy(input)?),
        false => ("pickle", (first, Storages::default())),
    };
    let mut reader = Reader::new(&graph, storages);
    let root = reader.entry(graph.root)?;
    *spent += reader.spent;
    limits::check_values(*spent)?;
    reader.finish(format, root)
}

/// The array of Python objects that a `.npy` file pickles after its header.
pub fn open_objects(data: &Blob) -> Result<Opened> {
    if !is_pickle(&data.head(256)?) {
        bail!("its array of Python objects is cut short or damaged: it is no pickle");
    }
    open(data)?.settle(data)
}
