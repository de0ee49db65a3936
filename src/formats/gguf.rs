//! GGUF: typed metadata, a table of tensors, and then their aligned data.

use std::ops::Range;

use itertools::Itertools;

use super::blob::{self, Blob};
use super::cursor::Cursor;
use super::quantised::{self, Blocks};
use super::shards::{self, Numbered};
use super::{Entry, Opened, limits};
use crate::backend::TaskHandle;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::layout::{Layout, MAX_RANK, rank_limit};
use crate::text;

const DEFAULT_ALIGNMENT: usize = 32;

/// A longer array, such as a vocabulary, is described and not kept.
const MAX_ARRAY: usize = 1024;

const STRING: usize = 8;
const ARRAY: usize = 9;

/// The types of metadata by their number, with gaps for strings and arrays.
const VALUE_TYPES: [Option<DType>; 13] = {
    use DType::*;
    [
        Some(U8),
        Some(I8),
        Some(U16),
        Some(I16),
        Some(U32),
        Some(I32),
        Some(F32),
        Some(Bool),
        None,
        None,
        Some(U64),
        Some(I64),
        Some(F64),
    ]
};

const PLAIN_TYPES: [(usize, DType); 8] = {
    use DType::*;
    [(0, F32), (1, F16), (24, I8), (25, I16), (26, I32), (27, I64), (28, F64), (30, BF16)]
};

/// One row of the table of tensors.
struct Info {
    name: String,
    shape: Vec<usize>,
    kind: usize,
    offset: usize,
}

/// Opens a file, with the others of its series if it is one of a split model.
pub fn open_with_splits(file: &Blob, task: &TaskHandle) -> Result<Opened> {
    let mut opened = super::open_alone(file, task)?;
    let Some(count @ 2..) = number(&opened.metadata, "split.count") else { return Ok(opened) };
    let name = file.path().file_name().unwrap_or_default().to_string_lossy();
    match Numbered::parse(&name) {
        Some(numbered) => opened = shards::merge(&numbered.paths(file.path())?, task)?,
        None => opened.notes.push(format!("it is one of {count} parts, and its name does not lead to the others")),
    }
    Ok(opened)
}

pub fn open(file: &Blob) -> Result<Opened> {
    let mut header = Header { cursor: Cursor::new(file, 4), big_endian: false, kept: 0 };
    match header.unsigned(4)? {
        2 | 3 => {}
        0x0200_0000 | 0x0300_0000 => header.big_endian = true,
        version => bail!("its GGUF version is {version}; tx reads 2 and 3"),
    }
    let (tensor_count, metadata_count) = (header.count("tensors")?, header.count("metadata entries")?);
    let metadata: Vec<_> = (0..metadata_count).map(|_| header.field()).try_collect()?;
    let infos: Vec<_> = (0..tensor_count).map(|_| header.info()).try_collect()?;

    let alignment = number(&metadata, "general.alignment").unwrap_or(DEFAULT_ALIGNMENT);
    if !alignment.is_power_of_two() {
        bail!("the header is wrong: its alignment of {alignment} is no power of two");
    }
    let data_start = header.cursor.position.next_multiple_of(alignment);
    let data = file.after(data_start);
    let (mut entries, mut extents) = (Vec::new(), Vec::new());
    for info in infos {
        let found = tensor(&info, &data, header.big_endian);
        let (entry, extent) = found.map_err(|error| error.about(format_args!("{:?}", info.name)))?;
        entries.push((info.name, entry));
        extents.push(extent);
    }
    blob::check_disjoint(&extents, &entries)?;
    let notes = Vec::from_iter(header.big_endian.then(|| blob::BIG_ENDIAN_NOTE.into()));
    let padded = |extent: &Range<usize>| data_start + extent.start..data_start + extent.end.next_multiple_of(alignment);
    let opened = Opened { metadata, notes, ..Opened::new("gguf", Entry::named(entries)?) };
    Ok(opened.claiming_up_to(data_start).claiming(extents.iter().map(padded)))
}

fn number(metadata: &[(String, Entry)], key: &str) -> Option<usize> {
    match metadata.iter().find(|(name, _)| name == key)? {
        &(_, Entry::Scalar(Scalar::Int(number))) => number.try_into().ok(),
        _ => None,
    }
}

fn tensor(info: &Info, data: &Blob, big_endian: bool) -> Result<(Entry, Range<usize>)> {
    let &Info { ref shape, kind, offset, .. } = info;
    let count = Layout::contiguous(shape)?.count();
    let described = |kind: &str| format!("{kind} {}", text::list(shape));
    let stored = |kind, len| data.part(offset, len, format_args!("{} at offset {offset}", described(kind)));

    if let Some(&(_, dtype)) = PLAIN_TYPES.iter().find(|(known, _)| *known == kind) {
        let bytes = stored(dtype.name(), count * dtype.size())?.native(dtype, big_endian);
        let extent = offset..offset + bytes.len();
        return Ok((Entry::Tensor(bytes.into_tensor(dtype, shape)?), extent));
    }
    let Some((packing, expand)) = quantised::scheme(kind) else {
        return Ok((
            Entry::unread(format!("an unknown quantisation: {}", described(&format!("type {kind}"))), None),
            0..0,
        ));
    };
    if !shape.last().is_some_and(|row| row.is_multiple_of(packing.elements)) {
        bail!("the header is wrong: rows of {} are not whole blocks of {}", described(packing.name), packing.elements);
    }
    let bytes = stored(packing.name, count / packing.elements * packing.bytes)?;
    let extent = offset..offset + bytes.len();
    let entry = match expand {
        Some(expand) if !big_endian => {
            let blocks = data.decoded(count * DType::F32.size(), Blocks { bytes, packing, expand });
            Entry::Tensor(blocks.into_tensor(DType::F32, shape)?)
        }
        _ => Entry::of_unknown_dtype(described(packing.name), bytes)?,
    };
    Ok((entry, extent))
}

struct Header {
    cursor: Cursor,
    big_endian: bool,
    /// The values that have been given memory.
    kept: usize,
}

impl Header {
    fn take(&mut self, len: usize) -> Result<&[u8]> {
        limits::check_header_size(self.cursor.position.saturating_add(len))?;
        self.cursor.take(len)
    }

    fn scalar(&mut self, dtype: DType) -> Result<Scalar> {
        let mut word = [0; 8];
        let word = &mut word[..dtype.size()];
        word.copy_from_slice(self.take(dtype.size())?);
        if self.big_endian {
            word.reverse();
        }
        Ok(Scalar::read(dtype, word))
    }

    fn unsigned(&mut self, width: usize) -> Result<usize> {
        let number = self.cursor.unsigned(width)?;
        Ok(if self.big_endian { number.swap_bytes() >> (8 * (size_of::<usize>() - width)) } else { number })
    }

    /// How many things follow, each of which takes at least a byte.
    fn count(&mut self, things: &str) -> Result<usize> {
        let (count, left) = (self.unsigned(8)?, self.cursor.left());
        if count > left {
            bail!("the file is cut short, or its header is wrong: it claims {count} {things} in {left} bytes");
        }
        Ok(count)
    }

    fn keep(&mut self, values: usize) -> Result<()> {
        self.kept += values;
        limits::check_values(self.kept)
    }

    fn string(&mut self) -> Result<&[u8]> {
        let len = self.unsigned(8)?;
        self.take(len)
    }

    fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.string()?).into_owned())
    }

    fn field(&mut self) -> Result<(String, Entry)> {
        let (key, kind) = (self.text()?, self.unsigned(4)?);
        let value = self.value(kind, 0).map_err(|error| error.about(format_args!("{key:?}")))?;
        Ok((key, value))
    }

    fn value(&mut self, kind: usize, depth: usize) -> Result<Entry> {
        self.keep(1)?;
        match kind {
            STRING => self.text().map(Entry::Str),
            ARRAY => self.array(depth + 1),
            // As it was typed: 1e-5, and not the double next to it.
            _ if value_type(kind)? == DType::F32 => {
                let single = self.scalar(DType::F32)?.to_f64() as f32;
                Ok(Entry::Scalar(Scalar::Float(single.to_string().parse().unwrap_or(single.into()))))
            }
            _ => self.scalar(value_type(kind)?).map(Entry::Scalar),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Entry> {
        limits::check_nesting(depth)?;
        let (kind, len) = (self.unsigned(4)?, self.count("array items")?);
        if len <= MAX_ARRAY || kind == ARRAY {
            return (0..len).map(|_| self.value(kind, depth)).try_collect().map(Entry::List);
        }
        let items = if kind == STRING {
            (0..len).try_for_each(|_| self.string().map(drop))?;
            "strings"
        } else {
            self.cursor.skip(len * value_type(kind)?.size())?;
            "numbers"
        };
        Ok(Entry::opaque(format!("an array of {} {items}", text::grouped(len)), None))
    }

    fn info(&mut self) -> Result<Info> {
        let (name, rank) = (self.text()?, self.unsigned(4)?);
        if rank > MAX_RANK {
            return Err(rank_limit(rank).about(format_args!("{name:?}")));
        }
        self.keep(4 + rank)?;
        let mut shape: Vec<_> = (0..rank).map(|_| self.unsigned(8)).try_collect()?;
        shape.reverse();
        Ok(Info { name, shape, kind: self.unsigned(4)?, offset: self.unsigned(8)? })
    }
}

fn value_type(kind: usize) -> Result<DType> {
    VALUE_TYPES.get(kind).copied().flatten().ok_or_else(|| error!("the header is damaged: {kind} is no type of value"))
}
