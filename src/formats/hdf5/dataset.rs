//! A dataset or an attribute as an entry: its type, and where its bytes are.

use std::path::Path;
use std::sync::Arc;

use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::dataspace::DataspaceType;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{Attribute, ByteOrder, Dataset, Datatype, dtype_element_size};

use super::File;
use super::chunks::Chunks;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail};
use crate::formats::blob::Blob;
use crate::formats::{Element, Entry, Stored, tiles};
use crate::layout::Layout;
use crate::text;

/// An attribute with more numbers than this is a tensor, and not a list.
const MAX_LISTED: usize = 16;

pub fn entry(file: &Arc<File>, dataset: &Dataset) -> Result<Entry> {
    let header = file.parsed.get_or_parse_header(dataset.address())?;
    let (mut layout, mut filters) = (None, &[][..]);
    for message in &header.messages {
        match message {
            HdfMessage::DataLayout(message) => layout = Some(&message.layout),
            HdfMessage::FilterPipeline(pipeline) => filters = &pipeline.filters,
            HdfMessage::ExternalFiles(_) => return Ok(Entry::unread("a dataset that is kept in other files", None)),
            HdfMessage::Dataspace(space) if space.dataspace_type == DataspaceType::Null => {
                return Entry::reference("a dataset with no shape and no data", file.bytes.path());
            }
            _ => {}
        }
    }
    let (datatype, item_size) = (dataset.dtype(), dataset.raw_element_size()?);
    let mut shape: Vec<usize> = dataset.shape().iter().map(|&size| size as usize).collect();
    let len = Layout::contiguous(&[&shape[..], &[item_size]].concat())?.count();
    let bytes = match layout {
        Some(DataLayout::Compact { data }) => {
            Blob::in_memory(file.bytes.path(), data.clone()).part(0, len, "the data")?
        }
        Some(&DataLayout::Contiguous { address, size }) if !file.is_undefined(address) => {
            file.bytes.part(contiguous_start(address, size as usize, len)?, len, "the data")?
        }
        Some(layout) => tiles::joined(&file.bytes, item_size, &shape, Chunks::new(file, dataset, layout, filters)?)?,
        None => bail!("the dataset has no layout"),
    };

    let form = format!("{datatype:?} {}", text::list(&shape));
    let datatype = match datatype {
        Datatype::Array { base, dims } => {
            shape.extend(dims.iter().map(|&size| size as usize));
            base
        }
        plain => plain,
    };
    match element(datatype).and_then(|element| exactly(element, dataset)) {
        Some(Element { dtype, big_endian }) => {
            bytes.native(dtype, big_endian).into_tensor(dtype, &shape).map(Entry::Tensor)
        }
        // The bytes of a type of varying length only say where its values are.
        None => Ok(undecoded(datatype, is_self_contained(datatype).then(|| Stored::new(form, bytes)).transpose()?)),
    }
}

/// `hdf5_reader` 0.13 reads the fields of a version 2 layout, which older MATLABs write, two bytes early.
/// That shows as a size that is not the data's `len`, and that ends in two zero bytes as the address does.
fn contiguous_start(address: u64, size: usize, len: usize) -> Result<usize> {
    match address as usize {
        start if size == len => Ok(start),
        early if (early | size) & 0xffff == 0 => Ok(early >> 16),
        _ => bail!("the header is wrong: the dataset takes {len} bytes, and its layout gives {size}"),
    }
}

pub fn attribute(attribute: Attribute, path: &Path) -> Result<Entry> {
    if let Ok(mut texts) = attribute.read_strings() {
        return Ok(match attribute.shape[..] {
            [] => Entry::Str(texts.pop().unwrap_or_default()),
            _ => Entry::List(texts.into_iter().map(Entry::Str).collect()),
        });
    }
    let Attribute { datatype, shape, raw_data, .. } = attribute;
    let bytes = Blob::in_memory(path, raw_data);
    let Some(Element { dtype, big_endian }) = element(&datatype) else {
        let stored = is_self_contained(&datatype).then(|| Stored::new(format!("{datatype:?}"), bytes));
        return Ok(Entry::opaque("an attribute of records or references", stored.transpose()?));
    };
    let bytes = bytes.native(dtype, big_endian);
    if bytes.len() > MAX_LISTED * dtype.size() {
        return bytes
            .into_tensor(dtype, &shape.iter().map(|&size| size as usize).collect::<Vec<_>>())
            .map(Entry::Tensor);
    }
    let bytes = bytes.read()?;
    let mut numbers = bytes.chunks_exact(dtype.size()).map(|bytes| Entry::Scalar(Scalar::read(dtype, bytes)));
    Ok(if shape.is_empty() { numbers.next().unwrap_or(Entry::None) } else { Entry::List(numbers.collect()) })
}

fn element(datatype: &Datatype) -> Option<Element> {
    let plain = |kind: char, size: u8, order: ByteOrder| {
        Some(Element {
            dtype: DType::from_type_code(&format!("{kind}{size}"))?,
            big_endian: order == ByteOrder::BigEndian,
        })
    };
    match datatype {
        &Datatype::FixedPoint { size, signed, byte_order } => plain(if signed { 'i' } else { 'u' }, size, byte_order),
        &Datatype::Bitfield { size, byte_order } => plain('u', size, byte_order),
        &Datatype::FloatingPoint { size, byte_order } => plain('f', size, byte_order),
        // These two are h5py's conventions for bools and complex numbers. MATLAB spells the parts out.
        Datatype::Enum { base, members } => match element(base)? {
            Element { dtype: DType::I8, .. } if members.iter().map(|member| &member.name).eq(["FALSE", "TRUE"]) => {
                Some(Element { dtype: DType::Bool, big_endian: false })
            }
            integer => Some(integer),
        },
        Datatype::Compound { size, fields } => {
            let [re, im] = &fields[..] else { return None };
            let part = element(&re.datatype).filter(|&part| Some(part) == element(&im.datatype))?;
            let dtype = [DType::C64, DType::C128].into_iter().find(|whole| whole.real() == part.dtype)?;
            let is_complex = matches!((&*re.name, &*im.name), ("r", "i") | ("real", "imag"))
                && [re.byte_offset, im.byte_offset, *size].map(|bytes| bytes as usize)
                    == [0, dtype.size() / 2, dtype.size()];
            is_complex.then_some(Element { dtype, ..part })
        }
        _ => None,
    }
}

/// HDF5 lets a number use any bits of its bytes, and the parsed type leaves that out. This reads it from the
/// type's message, which tells `bfloat16` from `float16`, and gives `None` for a number that is not the usual one.
fn exactly(element: Element, dataset: &Dataset) -> Option<Element> {
    let number = match dataset.dtype() {
        Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. } => dataset.raw_datatype().ok()?,
        _ => return Some(element),
    };
    let fills_its_bytes = *number.get(8..12)? == [0, 0, 8 * element.dtype.size() as u8, 0];
    let has_fields = |dtype: &DType| {
        let format = dtype.float_format().filter(|_| dtype.size() == element.dtype.size());
        let fields = format.map(|it| [it.fraction_bits as u8, it.exponent_bits as u8, 0, it.fraction_bits as u8]);
        let bias = format.map(|format| format.bias().to_le_bytes());
        fields.zip(bias).is_some_and(|(fields, bias)| number.get(12..20) == Some(&[fields, bias].concat()))
    };
    let dtype = match element.dtype.family() {
        Family::Float => [element.dtype, DType::BF16].into_iter().find(has_fields)?,
        _ => element.dtype,
    };
    fills_its_bytes.then_some(Element { dtype, ..element })
}

fn is_self_contained(datatype: &Datatype) -> bool {
    match datatype {
        Datatype::Compound { fields, .. } => fields.iter().all(|field| is_self_contained(&field.datatype)),
        Datatype::Array { base, .. } => is_self_contained(base),
        Datatype::VarLen { .. } | Datatype::Reference { .. } => false,
        Datatype::String { size, .. } => matches!(size, hdf5_reader::StringSize::Fixed(_)),
        other => dtype_element_size(other).is_ok(),
    }
}

fn undecoded(datatype: &Datatype, stored: Option<Stored>) -> Entry {
    match datatype {
        Datatype::String { .. } | Datatype::VarLen { kind: hdf5_reader::VarLenKind::String, .. } => {
            Entry::opaque("a dataset of strings", stored)
        }
        Datatype::Reference { .. } => Entry::opaque("a dataset of references to others", stored),
        Datatype::Compound { .. } => Entry::unread("a dataset of records (a compound type)", stored),
        Datatype::VarLen { .. } => Entry::unread("a dataset of sequences of varying length", stored),
        _ => Entry::unread("a dataset of a type that tx lacks", stored),
    }
}
