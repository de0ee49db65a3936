//! The initialisers of an ONNX model.

mod messages;

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use prost::bytes::Bytes;

use super::blob::{self, Blob};
use super::{Entry, Opened, limits, place};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::text;
use messages::{Attribute, Graph, Initialiser, Model, Node, OperatorSet, Property, decode};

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
        (17, F8E4M3FN),
        (19, F8E5M2),
    ]
};

pub fn open(file: &Blob) -> Result<Opened> {
    let contents = Bytes::from_owner(file.contents()?);
    let model: Model = decode(contents.clone())?;
    let graph = model.graph.ok_or_else(|| error!("the ONNX model is cut short or damaged: it has no graph"))?;
    let mut reader = Reader { file, contents, external: HashMap::new(), entries: Vec::new() };
    reader.graph(graph, "", 0)?;

    let mut opened = Opened::new("onnx", Entry::named(reader.entries)?);
    let number = |number: i64| Entry::Scalar(Scalar::Int(number.into()));
    let producer = format!("{} {}", model.producer_name, model.producer_version).trim().to_owned();
    opened.metadata.push(("ir_version".into(), number(model.ir_version)));
    opened.metadata.extend((!producer.is_empty()).then(|| ("producer".into(), Entry::Str(producer))));
    for OperatorSet { domain, version } in model.operator_sets {
        opened.metadata.push((format!("opset {domain}").trim().into(), number(version)));
    }
    opened.metadata.extend(model.properties.into_iter().map(|Property { key, value }| (key, Entry::Str(value))));
    reader.external.values().for_each(|file| opened.files.insert(file));
    Ok(opened.claiming_up_to(file.len()))
}

struct Reader<'a> {
    file: &'a Blob,
    contents: Bytes,
    /// The files of external data, by location.
    external: HashMap<String, Blob>,
    entries: Vec<(String, Entry)>,
}

impl Reader<'_> {
    /// Inner graphs may use the same names, so theirs follow the node's output and the attribute that holds them.
    fn graph(&mut self, graph: Graph, prefix: &str, depth: usize) -> Result<()> {
        limits::check_nesting(depth)?;
        for bytes in graph.initialisers {
            let initialiser: Initialiser = decode(bytes)?;
            let name = format!("{prefix}{}", initialiser.name);
            let entry = self.entry(&initialiser).map_err(|error| error.about(format_args!("{name:?}")))?;
            self.entries.push((name, entry));
        }
        for sparse in graph.sparse_initialisers {
            let name = format!("{prefix}{}", decode::<Initialiser>(sparse.values)?.name);
            self.entries.push((name, Entry::unread("a sparse tensor", None)));
        }
        for bytes in graph.nodes {
            let Node { outputs, attributes } = decode(bytes)?;
            let output = outputs.iter().find(|output| !output.is_empty()).map_or("", String::as_str);
            for Attribute { name, graph } in attributes {
                let Some(inner) = graph else { continue };
                self.graph(decode(inner)?, &format!("{prefix:.600}{output:.200}.{name:.40}."), depth + 1)?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, initialiser: &Initialiser) -> Result<Entry> {
        let shape: Result<Vec<usize>, _> = initialiser.dims.iter().map(|&size| size.try_into()).collect();
        let shape = shape.map_err(|_| error!("the header is wrong: a size in its shape is negative"))?;
        let dtype = match (initialiser.data_type, DTYPES.iter().find(|(code, _)| *code == initialiser.data_type)) {
            (_, Some(&(_, dtype))) => dtype,
            (..=0, _) => bail!("the header is damaged: it has no data type"),
            (STRING, _) => return Ok(Entry::opaque("a tensor of strings", None)),
            (code, _) => {
                return Ok(Entry::unread(format!("a tensor of a dtype that tx lacks: ONNX type {code}"), None));
            }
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
        bytes.into_tensor(dtype, &shape).map(Entry::Tensor)
    }

    fn own_data(&self, initialiser: &Initialiser, dtype: DType) -> Result<Blob> {
        let Initialiser { raw_data, float_data, double_data, int32_data, int64_data, uint64_data, .. } = initialiser;
        if let Some(bytes) = [raw_data, float_data, double_data].into_iter().find(|bytes| !bytes.is_empty()) {
            return self.file.part(bytes.as_ptr().addr() - self.contents.as_ptr().addr(), bytes.len(), "the data");
        }
        // A narrower element, even a float, is the low bytes of its integer.
        let signed = int32_data.iter().map(|&number| number.into()).chain(int64_data.iter().copied());
        let words = signed.map(i64::to_le_bytes).chain(uint64_data.iter().map(|number| number.to_le_bytes()));
        Ok(Blob::in_memory(self.file.path(), words.flat_map(|word| word.into_iter().take(dtype.size())).collect()))
    }

    fn external_data(&mut self, properties: &[Property], needed: usize, described: &str) -> Result<Blob> {
        let get = |key| properties.iter().find(|property| property.key == key).map(|property| &property.value);
        let number = |key, default| {
            get(key).map_or(Ok(default), |text| text.parse().map_err(|_| error!("its external {key} is {text:?}")))
        };
        let location = get("location").ok_or_else(|| error!("its data is external, and it names no file"))?;
        let file = match self.external.entry(location.clone()) {
            Occupied(opened) => opened.into_mut(),
            Vacant(slot) => {
                let path = place::beside(self.file.path(), location, "external data")?;
                slot.insert(super::naming(location.as_ref(), || Blob::open(&path))?)
            }
        };
        let (offset, len) = (number("offset", 0)?, number("length", needed)?);
        super::naming(location.as_ref(), || file.part(offset, len, format_args!("{described} at offset {offset}")))
    }
}
