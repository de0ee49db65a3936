//! GGUF: typed metadata, a table of tensors, and then their aligned data.

mod blocks;
mod codebooks;
mod header;
mod origins;
mod schemes;

use std::ops::Range;

use itertools::Itertools;

use super::blob::{self, Blob};
use super::shards::{self, Numbered};
use super::{Entry, Opened, Stored, place};
use crate::backend::TaskHandle;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::text;
use blocks::Blocks;
use header::{Header, Info};
pub use origins::{BlockOrigin, BlockPart, block_origin};
use schemes::SCHEMES;

const DEFAULT_ALIGNMENT: usize = 32;

const PLAIN_TYPES: [(usize, DType); 8] = {
    use DType::*;
    [(0, F32), (1, F16), (24, I8), (25, I16), (26, I32), (27, I64), (28, F64), (30, BF16)]
};

/// Opens a file, with the others of its series if it is one of a split model. Missing ones are unread.
pub fn open_with_splits(file: &Blob, task: &TaskHandle) -> Result<Opened> {
    let mut opened = super::open_alone(file, task)?;
    let Some(count @ 2..) = number(&opened.metadata, "split.count") else { return Ok(opened) };
    let name = file.path().file_name().unwrap_or_default().to_string_lossy();
    let Some(numbered) = Numbered::parse(&name) else {
        let reason = format!("the rest of a model in {count} parts, to which this one's name does not lead");
        opened.add_unread("the other parts", reason, None);
        return Ok(opened);
    };
    let (mut paths, mut missing) = (Vec::new(), Vec::new());
    for name in numbered.names() {
        match place::beside_if_there(file.path(), &name, "part")? {
            Some(path) => paths.push(path),
            None => missing.push(name),
        }
    }
    opened = shards::merge(&paths, task)?;
    missing.into_iter().for_each(|name| opened.add_unread(name, "a part of the model that is missing", None));
    Ok(opened)
}

pub fn open(file: &Blob) -> Result<Opened> {
    let Header { metadata, infos, big_endian, len } = header::read(file)?;
    let alignment = number(&metadata, "general.alignment").unwrap_or(DEFAULT_ALIGNMENT);
    if !alignment.is_power_of_two() {
        bail!("the header is wrong: its alignment of {alignment} is no power of two");
    }
    let data_start = len.next_multiple_of(alignment);
    let data = Data {
        bytes: file.after(data_start),
        big_endian,
        offsets: infos.iter().map(|info| info.offset).sorted().collect(),
    };
    let (mut entries, mut extents) = (Vec::new(), Vec::new());
    for info in infos {
        let (entry, extent) = data.tensor(&info).map_err(|error| error.about(format_args!("{:?}", info.name)))?;
        entries.push((info.name, entry));
        extents.push(extent);
    }
    let entries = Entry::try_named(entries.into_iter().map(Ok))?;
    blob::check_disjoint(&extents, &entries)?;
    let notes = Vec::from_iter(big_endian.then(|| blob::BIG_ENDIAN_NOTE.into()));
    let padded = |extent: Range<usize>| {
        data_start + extent.start..data_start.saturating_add(extent.end.next_multiple_of(alignment))
    };
    let opened = Opened { metadata, notes, ..Opened::new("gguf", Entry::Dict(entries)) };
    Ok(opened.claiming_up_to(data_start).claiming(extents.into_iter().map(padded)))
}

fn number(metadata: &[(String, Entry)], key: &str) -> Option<usize> {
    match metadata.iter().find(|(name, _)| name == key)? {
        &(_, Entry::Scalar(Scalar::Int(number))) => number.try_into().ok(),
        _ => None,
    }
}

struct Data {
    bytes: Blob,
    big_endian: bool,
    /// Where the tensors start, in order.
    offsets: Vec<usize>,
}

impl Data {
    fn tensor(&self, info: &Info) -> Result<(Entry, Range<usize>)> {
        let (&Info { ref shape, kind, offset, .. }, big_endian) = (info, self.big_endian);
        let count = Layout::contiguous(shape)?.count();
        let form = |name: &str| format!("{name} {}", text::list(shape));
        let stored = |name, len| self.bytes.part(offset, len, format_args!("{} at offset {offset}", form(name)));

        let (len, entry) = if let Some(&(_, dtype)) = PLAIN_TYPES.iter().find(|(known, _)| *known == kind) {
            let bytes = stored(dtype.name(), count * dtype.size())?.native(dtype, big_endian);
            (bytes.len(), Entry::Tensor(bytes.into_tensor(dtype, shape)?))
        } else if let Some(scheme) = SCHEMES.iter().find(|scheme| scheme.kind == kind) {
            if !shape.last().is_some_and(|row| row.is_multiple_of(scheme.elements)) {
                bail!("the header is wrong: rows of {} are not whole blocks of {}", form(scheme.name), scheme.elements);
            }
            let bytes = stored(scheme.name, count / scheme.elements * scheme.bytes)?;
            let (len, blocks) = (bytes.len(), Blocks { bytes, scheme, big_endian });
            (len, Entry::Tensor(self.bytes.decoded(count * DType::F32.size(), blocks).into_tensor(DType::F32, shape)?))
        } else {
            // Its size is unknown, so it is taken to reach the next tensor.
            let name = format!("type {kind}");
            let next = self.offsets.get(self.offsets.partition_point(|&start| start <= offset));
            let len = next.unwrap_or(&self.bytes.len()).saturating_sub(offset);
            let stored = Stored::new(form(&name), stored(&name, if count == 0 { 0 } else { len })?)?;
            (stored.bytes.count(), Entry::unread(format!("an unknown quantisation: {}", form(&name)), Some(stored)))
        };
        Ok((entry, offset..offset + len))
    }
}
