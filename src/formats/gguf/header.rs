//! The header of a GGUF file: typed metadata, and the table of tensors.

use itertools::Itertools;

use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::formats::blob::Blob;
use crate::formats::cursor::Cursor;
use crate::formats::{Entry, Stored, limits};
use crate::layout::{MAX_RANK, rank_limit};
use crate::text;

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

/// One row of the table of tensors.
pub struct Info {
    pub name: String,
    pub shape: Vec<usize>,
    pub kind: usize,
    pub offset: usize,
}

pub struct Header {
    pub metadata: Vec<(String, Entry)>,
    pub infos: Vec<Info>,
    pub big_endian: bool,
    pub len: usize,
}

pub fn read(file: &Blob) -> Result<Header> {
    let mut parser = Parser { cursor: Cursor::new(file, 4), big_endian: false, kept: 0 };
    match parser.unsigned(4)? {
        2 | 3 => {}
        0x0200_0000 | 0x0300_0000 => parser.big_endian = true,
        version => bail!("its GGUF version is {version}; tx reads 2 and 3"),
    }
    let (tensor_count, metadata_count) = (parser.count("tensors")?, parser.count("metadata entries")?);
    let metadata = (0..metadata_count).map(|_| parser.field()).try_collect()?;
    let infos = (0..tensor_count).map(|_| parser.info()).try_collect()?;
    Ok(Header { metadata, infos, big_endian: parser.big_endian, len: parser.cursor.position })
}

struct Parser {
    cursor: Cursor,
    big_endian: bool,
    /// The values that have been given memory.
    kept: usize,
}

impl Parser {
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
        let start = self.cursor.position;
        let items = if kind == STRING {
            (0..len).try_for_each(|_| self.string().map(drop))?;
            "strings"
        } else {
            self.cursor.skip(len * value_type(kind)?.size())?;
            "numbers"
        };
        let bytes = self.cursor.source().part(start, self.cursor.position - start, "the array")?;
        let stored = Stored::new(format!("type {kind}, big-endian: {}", self.big_endian), bytes)?;
        Ok(Entry::opaque(format!("an array of {} {items}", text::grouped(len)), Some(stored)))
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
