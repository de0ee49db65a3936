//! ONNX's `TensorProto`: its types, and the three places where its data can be.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::ops::Range;

use super::Reader;
use super::wire::{self, Message};
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::formats::blob::Blob;
use crate::formats::narrow::{self, StoredType};
use crate::formats::{self, Entry, Stored, place};
use crate::layout::{Layout, MAX_RANK};
use crate::text;

const DIMS: u32 = 1;
const DATA_TYPE: u32 = 2;
const STRING_DATA: u32 = 6;
pub const NAME: u32 = 8;
const EXTERNAL_DATA: u32 = 13;
const DATA_LOCATION: u32 = 14;
const LAST_FIELD: u32 = 16;

/// `raw_data`, `float_data` and `double_data`, which all hold little-endian bytes.
const BYTE_FIELDS: [u32; 3] = [9, 4, 10];

/// `int32_data`, `int64_data` and `uint64_data`.
const INTEGER_FIELDS: [u32; 3] = [5, 7, 11];

const STRING: i64 = 8;
const EXTERNAL: i64 = 1;

fn stored_type(code: i64) -> Option<StoredType> {
    use DType::*;
    use StoredType::{Narrow, Plain};
    Some(match code {
        1..=7 => Plain([F32, U8, I8, U16, I16, I32, I64][code as usize - 1]),
        9..=17 => Plain([Bool, F16, F64, U32, U64, C64, C128, BF16, F8E4M3FN][code as usize - 9]),
        18 => Narrow(&narrow::E4M3_FNUZ),
        19 => Plain(F8E5M2),
        20 => Narrow(&narrow::E5M2_FNUZ),
        21 => Narrow(&narrow::UINT4),
        22 => Narrow(&narrow::INT4),
        23 => Narrow(&narrow::E2M1),
        24 => Narrow(&narrow::E8M0),
        25 => Narrow(&narrow::UINT2),
        26 => Narrow(&narrow::INT2),
        27 => Narrow(&narrow::E2M3),
        28 => Narrow(&narrow::E3M2),
        _ => return None,
    })
}

/// Whether a file that starts with `sample` is a lone tensor: its sizes, its type, and then its name or data.
pub fn is_tensor(sample: &[u8]) -> bool {
    let mut bytes = sample.iter().copied();
    for _ in 0..=MAX_RANK {
        match (bytes.next(), wire::varint(&mut bytes)) {
            (Some(0x08), Some(0..)) => {}
            (Some(0x10), Some(code)) if code == STRING || stored_type(code).is_some() => {
                return bytes
                    .next()
                    .is_some_and(|key| key & 7 == 2 && (4..=EXTERNAL_DATA).contains(&(key >> 3).into()));
            }
            _ => return false,
        }
    }
    false
}

impl Reader {
    /// The tensor in `range`, with its own name.
    pub fn tensor(&mut self, range: Range<usize>) -> Result<(String, Entry)> {
        let message = self.message(range, LAST_FIELD)?;
        let name = self.wire.text(&message, NAME)?;
        let entry = self.tensor_entry(&message).map_err(|error| error.about(format_args!("{name:?}")))?;
        Ok((name, entry))
    }

    pub fn shape(&mut self, message: &Message, number: u32) -> Result<Vec<usize>> {
        let mut sizes = Vec::new();
        self.wire.each_int(message, number, |size| sizes.extend((sizes.len() <= MAX_RANK).then_some(size)))?;
        let shape: Result<_, _> = sizes.into_iter().map(usize::try_from).collect();
        shape.map_err(|_| error!("the header is wrong: a size in its shape is negative"))
    }

    fn tensor_entry(&mut self, message: &Message) -> Result<Entry> {
        let (shape, code) = (self.shape(message, DIMS)?, message.int(DATA_TYPE).unwrap_or(0));
        let count = Layout::contiguous(&shape)?.count();
        let stored_type = stored_type(code);
        let form = match stored_type {
            Some(known) => format!("{} {}", known.name(), text::list(&shape)),
            None if code <= 0 => bail!("the header is damaged: it has no data type"),
            None if code == STRING => {
                let strings = format!("{:?}", self.wire.texts(message, STRING_DATA)?).into();
                let stored = Stored::new(text::list(&shape), Blob::in_memory(self.wire.file().path(), strings))?;
                return Ok(Entry::opaque("a tensor of strings", Some(stored)));
            }
            None => format!("ONNX type {code} {}", text::list(&shape)),
        };
        let needed = stored_type.map(|known| known.bytes(count));
        let bytes = match message.int(DATA_LOCATION) {
            Some(EXTERNAL) => match self.external_data(message, needed, &form)? {
                Ok(bytes) => bytes,
                Err(file) => {
                    return Ok(Entry::unread(format!("{form}, whose external data {file:?} is missing"), None));
                }
            },
            _ => self.own_data(message, stored_type.map_or(64, StoredType::bits))?,
        };
        let Some((stored_type, needed)) = stored_type.zip(needed) else { return Entry::of_unknown_dtype(form, bytes) };
        if bytes.len() != needed {
            bail!("the header is wrong: {form} takes {needed} bytes, and its data has {}", bytes.len());
        }
        stored_type.decode(bytes, count).into_tensor(stored_type.dtype(), &shape).map(Entry::Tensor)
    }

    fn own_data(&mut self, message: &Message, bits: usize) -> Result<Blob> {
        let is_used = |&number: &u32| message.ranges(number).any(|range| !range.is_empty());
        match BYTE_FIELDS.into_iter().find(is_used) {
            Some(number) => self.wire.joined(message, number),
            // Two 4-bit or four 2-bit elements share an integer, and any other has its own.
            None => self.integers(message, &INTEGER_FIELDS, if bits < 6 { 8 } else { bits.min(64) }),
        }
    }

    /// The lowest `bits` of each integer in the fields, one after another. That is how narrow floats are kept too.
    pub fn integers(&mut self, message: &Message, fields: &[u32], bits: usize) -> Result<Blob> {
        let (mut bytes, mut pending, mut pending_bits) = (Vec::new(), 0u128, 0);
        for &number in fields {
            self.wire.each_int(message, number, |value| {
                pending |= (value as u128 & ((1 << bits) - 1)) << pending_bits;
                let whole = (pending_bits + bits) / 8;
                bytes.extend(&pending.to_le_bytes()[..whole]);
                (pending, pending_bits) = (pending >> (8 * whole), (pending_bits + bits) % 8);
            })?;
        }
        bytes.extend((pending_bits > 0).then_some(pending as u8));
        Ok(Blob::in_memory(self.wire.file().path(), bytes))
    }

    /// The data, or the name of its file if that is missing.
    fn external_data(&mut self, message: &Message, needed: Option<usize>, form: &str) -> Result<Result<Blob, String>> {
        let properties = self.wire.properties(message, EXTERNAL_DATA)?;
        let get = |wanted| properties.iter().find(|(key, _)| key == wanted).map(|(_, value)| value);
        let number =
            |key| get(key).map(|text| text.parse().map_err(|_| error!("its external {key} is {text:?}"))).transpose();
        let location = get("location").ok_or_else(|| error!("its data is external, and it names no file"))?;
        let file = match self.external.entry(location.clone()) {
            Occupied(opened) => opened.into_mut(),
            Vacant(slot) => {
                let path = place::beside_if_there(self.wire.file().path(), location, "external data")?;
                slot.insert(path.map(|path| formats::naming(location.as_ref(), || Blob::open(&path))).transpose()?)
            }
        };
        let Some(file) = file else { return Ok(Err(location.clone())) };
        let offset = number("offset")?.unwrap_or(0);
        let len = number("length")?.or(needed).unwrap_or(file.after(offset).len());
        formats::naming(location.as_ref(), || file.part(offset, len, format_args!("{form} at offset {offset}"))).map(Ok)
    }
}
