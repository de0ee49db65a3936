//! The initialisers of an ONNX model. Only the fields that lead to them are decoded.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use prost::Message;
use prost::bytes::Bytes;

use super::blob::{self, Blob};
use super::{Entry, Opened, shards};
use crate::backend::FileBytes;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::text;

const STRING: i32 = 8;
const EXTERNAL: i32 = 1;

const DTYPES: [(i32, DType); 17] = {
    use DType::*;
    [
        (1, F32),
        (2, U8),
        (3, I8),
        (4, U16),
        (5, I16),
        (6, I32),
        (7, I64),
        (9, Bool),
        (10, F16),
        (11, F64),
        (12, U32),
        (13, U64),
        (14, C64),
        (15, C128),
        (16, BF16),
        (17, F8E4M3),
        (19, F8E5M2),
    ]
};

#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(string, tag = "2")]
    producer_name: String,
    #[prost(string, tag = "3")]
    producer_version: String,
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    operator_sets: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    properties: Vec<Property>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(string, tag = "1")]
    domain: String,
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
struct Property {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Graph {
    /// Decoded one at a time, so that a file of empty ones fails at the first.
    #[prost(bytes = "bytes", repeated, tag = "5")]
    initialisers: Vec<Bytes>,
    #[prost(message, repeated, tag = "15")]
    sparse_initialisers: Vec<Sparse>,
}

#[derive(Message)]
struct Sparse {
    #[prost(bytes = "bytes", tag = "1")]
    values: Bytes,
}

/// Packed floats are little-endian bytes already, so they are mapped as raw data is.
#[derive(Message)]
struct Initialiser {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(bytes = "bytes", tag = "4")]
    float_data: Bytes,
    #[prost(int32, repeated, tag = "5")]
    int32_data: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes = "bytes", tag = "9")]
    raw_data: Bytes,
    #[prost(bytes = "bytes", tag = "10")]
    double_data: Bytes,
    #[prost(uint64, repeated, tag = "11")]
    uint64_data: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    external_data: Vec<Property>,
    #[prost(int32, tag = "14")]
    data_location: i32,
}

pub fn open(file: &FileBytes) -> Result<Opened> {
    let model: Model = decode(Bytes::from_owner(file.clone()))?;
    let graph = model.graph.ok_or_else(|| error!("the ONNX model is cut short or damaged: it has no graph"))?;
    let mut reader = Reader { file, external: HashMap::new() };
    let mut entries = Vec::new();
    for bytes in graph.initialisers {
        let initialiser: Initialiser = decode(bytes)?;
        let entry = reader.entry(&initialiser).map_err(|error| error.about(format_args!("{:?}", initialiser.name)))?;
        entries.push((initialiser.name, entry));
    }
    for sparse in graph.sparse_initialisers {
        entries.push((decode::<Initialiser>(sparse.values)?.name, Entry::Opaque("a sparse tensor".into())));
    }

    let mut opened = Opened::new("onnx", Entry::named(entries)?);
    let number = |number: i64| Entry::Scalar(Scalar::Int(number.into()));
    let producer = format!("{} {}", model.producer_name, model.producer_version).trim().to_owned();
    opened.metadata.push(("ir_version".into(), number(model.ir_version)));
    opened.metadata.extend((!producer.is_empty()).then(|| ("producer".into(), Entry::Str(producer))));
    for OperatorSet { domain, version } in model.operator_sets {
        opened.metadata.push((format!("opset {domain}").trim().into(), number(version)));
    }
    opened.metadata.extend(model.properties.into_iter().map(|Property { key, value }| (key, Entry::Str(value))));
    reader.external.values().for_each(|file| opened.files.insert(file));
    Ok(opened)
}

fn decode<T: Message + Default>(bytes: Bytes) -> Result<T> {
    T::decode(bytes).map_err(|cause| error!("the ONNX model is cut short or damaged").with_detail(cause.to_string()))
}

struct Reader<'a> {
    file: &'a FileBytes,
    /// The files of external data, by location.
    external: HashMap<String, FileBytes>,
}

impl Reader<'_> {
    fn entry(&mut self, initialiser: &Initialiser) -> Result<Entry> {
        let shape: Result<Vec<usize>, _> = initialiser.dims.iter().map(|&size| size.try_into()).collect();
        let shape = shape.map_err(|_| error!("the header is wrong: a size in its shape is negative"))?;
        let dtype = match (initialiser.data_type, DTYPES.iter().find(|(code, _)| *code == initialiser.data_type)) {
            (_, Some(&(_, dtype))) => dtype,
            (..=0, _) => bail!("the header is damaged: it has no data type"),
            (STRING, _) => return Ok(Entry::Opaque("a tensor of strings".into())),
            (code, _) => return Ok(Entry::Opaque(format!("a tensor of a dtype that tx lacks: ONNX type {code}"))),
        };
        let needed = blob::byte_size(dtype, &shape)?;
        let described = format!("{dtype} {}", text::list(&shape));
        let bytes = match initialiser.data_location {
            EXTERNAL => self.external_data(&initialiser.external_data, needed, &described)?,
            _ => self.own_data(initialiser, dtype)?,
        };
        if bytes.len() != needed {
            bail!("the header is wrong: {described} takes {needed} bytes, and its data has {}", bytes.len());
        }
        Blob::Plain(bytes).into_tensor(dtype, &shape, self.file.path()).map(Entry::Tensor)
    }

    fn own_data(&self, initialiser: &Initialiser, dtype: DType) -> Result<FileBytes> {
        let Initialiser { raw_data, float_data, double_data, int32_data, int64_data, uint64_data, .. } = initialiser;
        if let Some(bytes) = [raw_data, float_data, double_data].into_iter().find(|bytes| !bytes.is_empty()) {
            return blob::part(self.file, bytes.as_ptr().addr() - self.file.as_ptr().addr(), bytes.len(), "the data");
        }
        // A narrower element, even a float, is the low bytes of its integer.
        let signed = int32_data.iter().map(|&number| number.into()).chain(int64_data.iter().copied());
        let words = signed.map(i64::to_le_bytes).chain(uint64_data.iter().map(|number| number.to_le_bytes()));
        Ok(FileBytes::in_memory(self.file.path(), words.flat_map(|word| word.into_iter().take(dtype.size())).collect()))
    }

    fn external_data(&mut self, properties: &[Property], needed: usize, described: &str) -> Result<FileBytes> {
        let get = |key| properties.iter().find(|property| property.key == key).map(|property| &property.value);
        let number = |key, default| {
            get(key).map_or(Ok(default), |text| text.parse().map_err(|_| error!("its external {key} is {text:?}")))
        };
        let location = get("location").ok_or_else(|| error!("its data is external, and it names no file"))?;
        let file = match self.external.entry(location.clone()) {
            Occupied(opened) => opened.into_mut(),
            Vacant(slot) => {
                let path = shards::beside(self.file.path(), location, "external data")?;
                slot.insert(super::naming(location.as_ref(), || FileBytes::open(&path))?)
            }
        };
        let (offset, len) = (number("offset", 0)?, number("length", needed)?);
        super::naming(location.as_ref(), || blob::part(file, offset, len, &format!("{described} at offset {offset}")))
    }
}
