//! Safetensors: the length of a JSON header, the header, and then every tensor's bytes.

mod header;

use std::cmp::Reverse;
use std::fmt;
use std::io::Write;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::blob::{self, Blob};
use super::narrow::{self, Narrow, StoredType};
use super::write::Sink;
use super::{Entry, Opened, limits};
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;
use header::{Header, METADATA, Row};

const DTYPES: [(&str, DType); 16] = [
    ("BOOL", DType::Bool),
    ("I8", DType::I8),
    ("I16", DType::I16),
    ("I32", DType::I32),
    ("I64", DType::I64),
    ("U8", DType::U8),
    ("U16", DType::U16),
    ("U32", DType::U32),
    ("U64", DType::U64),
    ("F8_E4M3", DType::F8E4M3FN),
    ("F8_E5M2", DType::F8E5M2),
    ("F16", DType::F16),
    ("BF16", DType::BF16),
    ("F32", DType::F32),
    ("F64", DType::F64),
    ("C64", DType::C64),
];

static NARROW_TYPES: [&Narrow; 4] = [&narrow::E8M0, &narrow::E4M3_FNUZ, &narrow::E5M2_FNUZ, &narrow::E2M1];

pub fn open(file: &Blob) -> Result<Opened> {
    let header_len = file.head(8)?.first_chunk().map_or(0, |len| u64::from_le_bytes(*len) as usize);
    limits::check_header_size(header_len)?;
    let header = file.part(8, header_len, "the header")?.read()?;
    limits::check_text(&header)?;
    let Header { rows, metadata } =
        serde_json::from_slice(&header).map_err(|cause| error!("the safetensors header is damaged: {cause}"))?;
    let (start, data) = (8 + header_len, file.after(8 + header_len));

    let extents = rows.iter().map(|(_, row)| row.offsets[0]..row.offsets[1]).collect_vec();
    let tensor = |(name, row): (String, Row)| match tensor(&row, &data) {
        Ok(entry) => Ok((name, entry)),
        Err(error) => Err(error.about(format_args!("{name:?}"))),
    };
    let entries = Entry::try_named(rows.into_iter().map(tensor))?;
    blob::check_disjoint(&extents, &entries)?;
    let opened = Opened { metadata: json_metadata(&metadata), ..Opened::new("safetensors", Entry::Dict(entries)) };
    Ok(opened.claiming_up_to(start).claiming(extents.iter().map(|extent| start + extent.start..start + extent.end)))
}

/// The fields of a JSON object, as text.
pub fn json_metadata(object: &Value) -> Vec<(String, Entry)> {
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    object.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), Entry::Str(shown(value)))).collect()
}

fn tensor(row: &Row, data: &Blob) -> Result<Entry> {
    let &Row { dtype: ref code, ref shape, offsets: [start, end] } = row;
    let backwards = || error!("the header is wrong: its offsets {start} to {end} run backwards");
    let len = end.checked_sub(start).ok_or_else(backwards)?;
    let form = fmt::from_fn(|f| write!(f, "{} {}", text::escape_controls(code), text::list(shape)));
    let plain = DTYPES.iter().find(|(known, _)| known == code).map(|&(_, dtype)| StoredType::Plain(dtype));
    let narrow = || NARROW_TYPES.into_iter().find(|narrow| narrow.name == code).map(StoredType::Narrow);
    let Some(element) = plain.or_else(narrow) else {
        return Entry::of_unknown_dtype(form.to_string(), data.part(start, len, &form)?);
    };
    let layout = Layout::contiguous(shape)?;
    let needed = element.bytes(layout.count());
    if needed != len {
        bail!("the header is wrong: {form} takes {needed} bytes, and its offsets {start} to {end} give {len}");
    }
    let bytes = element.decode(data.part(start, len, format_args!("{form} at offset {start}"))?, layout.count());
    blob::loaded(bytes.into_storage(), element.dtype(), layout, data.path()).map(Entry::Tensor)
}

pub fn write(
    out: &mut dyn Write,
    tensors: &[(String, Tensor)],
    metadata: &[(String, String)],
    sink: &Sink,
) -> Result<()> {
    let mut header = Map::new();
    if !metadata.is_empty() {
        header.insert(METADATA.into(), metadata.iter().cloned().collect());
    }
    for (name, tensor) in tensors {
        let Some((code, _)) = DTYPES.iter().find(|(_, dtype)| *dtype == tensor.dtype()) else {
            return Err(error!("{name:?}: safetensors has no {}", tensor.dtype()).with_fix("save it as .npz"));
        };
        if name == METADATA {
            bail!("safetensors keeps the name {METADATA:?} for itself");
        }
        header.insert(name.clone(), json!({ "dtype": code, "shape": tensor.layout().shape() }));
    }
    // Wide elements go first, so that every tensor is aligned with no padding between them.
    let in_file_order = tensors.iter().sorted_by_key(|(_, tensor)| Reverse(tensor.dtype().size())).collect_vec();
    let mut start = 0;
    for (name, tensor) in &in_file_order {
        let end = start + tensor.nbytes();
        header[name]["data_offsets"] = json!([start, end]);
        start = end;
    }
    let mut header = Value::Object(header).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    in_file_order.iter().try_for_each(|(_, tensor)| sink.elements(out, tensor))
}
