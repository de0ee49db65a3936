//! Every tensor of an ONNX model: initialisers, constants and other attributes, in all its graphs and functions.

mod tensor;
mod wire;

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

pub use tensor::is_tensor;

use super::account::MIN_UNREAD;
use super::blob::Blob;
use super::{Entry, Key, Opened, Stored, limits};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use wire::{Field, Message, Wire};

/// The numbers of each message's fields. One past `LAST` is from a later version, and counts as unread.
mod model {
    pub const IR_VERSION: u32 = 1;
    pub const PRODUCER: [u32; 2] = [2, 3];
    pub const GRAPH: u32 = 7;
    pub const OPERATOR_SETS: u32 = 8;
    pub const PROPERTIES: u32 = 14;
    pub const TRAINING: u32 = 20;
    pub const FUNCTIONS: u32 = 25;
    pub const LAST: u32 = 26;
}

mod graph {
    pub const NODES: u32 = 1;
    pub const INITIALISERS: u32 = 5;
    pub const SPARSE_INITIALISERS: u32 = 15;
    pub const LAST: u32 = 16;
}

mod function {
    pub const NAME: u32 = 1;
    pub const NODES: u32 = 7;
    pub const DEFAULTS: u32 = 11;
    pub const OVERLOAD: u32 = 13;
    pub const LAST: u32 = 14;
}

mod node {
    pub const INPUTS: u32 = 1;
    pub const OUTPUTS: u32 = 2;
    pub const OP: u32 = 4;
    pub const ATTRIBUTES: u32 = 5;
    pub const LAST: u32 = 10;
}

/// Of two numbers, the first holds one value and the second a list.
mod attribute {
    pub const NAME: u32 = 1;
    pub const FLOATS: [u32; 2] = [2, 7];
    pub const INTS: [u32; 2] = [3, 8];
    pub const STRING: u32 = 4;
    pub const TENSORS: [u32; 2] = [5, 10];
    pub const GRAPHS: [u32; 2] = [6, 11];
    pub const SPARSE_TENSORS: [u32; 2] = [22, 23];
    pub const LAST: u32 = 23;
}

/// A string attribute from this length on that is no text is taken for data, such as a compiled engine.
const MIN_PAYLOAD: usize = 256;

/// A node of the graph, which tells how quantised weights are used.
#[derive(Clone, Debug)]
pub struct Node {
    pub op: String,
    /// One that is left out has an empty name.
    pub inputs: Vec<String>,
    /// The attributes that are one integer.
    pub ints: Vec<(String, i64)>,
}

struct Reader {
    wire: Wire,
    /// The files of external data by location, and `None` for those that are missing.
    external: HashMap<String, Option<Blob>>,
    entries: IndexMap<Key, Entry>,
    opened: Opened,
}

pub fn open(file: &Blob) -> Result<Opened> {
    let mut reader = Reader::new(file);
    reader.model()?;
    let root = Entry::Dict(std::mem::take(&mut reader.entries));
    Ok(reader.finish(root))
}

/// A lone `TensorProto`, as ONNX's test data has.
pub fn open_tensor(file: &Blob) -> Result<Opened> {
    let mut reader = Reader::new(file);
    let (_, root) = reader.tensor(0..file.len())?;
    Ok(reader.finish(root))
}

impl Reader {
    fn new(file: &Blob) -> Self {
        let (external, entries) = Default::default();
        Self { wire: Wire::new(file), external, entries, opened: Opened::new("onnx", Entry::None) }
    }

    fn finish(mut self, root: Entry) -> Opened {
        self.external.values().flatten().for_each(|file| self.opened.files.insert(file));
        Opened { root, ..self.opened }.claiming_up_to(self.wire.file().len())
    }

    /// Splits a message, and accounts for its fields past the `last` that tx knows.
    fn message(&mut self, range: Range<usize>, last: u32) -> Result<Message> {
        let message = self.wire.message(range)?;
        for (number, field) in message.0.iter().filter(|(number, _)| *number > last) {
            if let Field::Bytes(range) = field
                && range.len() >= MIN_UNREAD
            {
                let stored = Stored::new("bytes", self.wire.blob(range.clone())?)?;
                let reason = format!("a field that tx does not know, number {number}");
                self.opened.add_unread(format!("offset {}", range.start), reason, Some(stored));
            }
        }
        Ok(message)
    }

    fn model(&mut self) -> Result<()> {
        let model = self.message(0..self.wire.file().len(), model::LAST)?;
        if model.ranges(model::GRAPH).next().is_none() {
            return Err(wire::damaged().with_detail("it has no graph"));
        }
        model.ranges(model::GRAPH).try_for_each(|graph| self.graph(graph, "", 0))?;
        model.ranges(model::FUNCTIONS).try_for_each(|function| self.function(function))?;
        for (index, training) in model.ranges(model::TRAINING).enumerate() {
            let training = self.message(training, 4)?;
            for (number, name) in [(1, "initialization"), (2, "algorithm")] {
                let prefix = format!("training_info.{index}.{name}.");
                training.ranges(number).try_for_each(|graph| self.graph(graph, &prefix, 1))?;
            }
        }
        self.metadata(&model)
    }

    fn metadata(&mut self, model: &Message) -> Result<()> {
        let number = |number: Option<i64>| Entry::Scalar(Scalar::Int(number.unwrap_or(0).into()));
        let (wire, metadata) = (&mut self.wire, &mut self.opened.metadata);
        metadata.push(("ir_version".into(), number(model.int(model::IR_VERSION))));
        let [name, version] = model::PRODUCER.map(|number| wire.text(model, number));
        let producer = format!("{} {}", name?, version?).trim().to_owned();
        metadata.extend((!producer.is_empty()).then(|| ("producer".into(), Entry::Str(producer))));
        for set in model.ranges(model::OPERATOR_SETS) {
            let set = wire.message(set)?;
            metadata.push((format!("opset {}", wire.text(&set, 1)?).trim().into(), number(set.int(2))));
        }
        metadata.extend(
            wire.properties(model, model::PROPERTIES)?.into_iter().map(|(key, value)| (key, Entry::Str(value))),
        );
        Ok(())
    }

    /// Inner graphs may use the same names, so theirs follow the node's output and the attribute that holds them.
    fn graph(&mut self, range: Range<usize>, prefix: &str, depth: usize) -> Result<()> {
        limits::check_nesting(depth)?;
        let graph = self.message(range, graph::LAST)?;
        self.initialisers(&graph, prefix)?;
        graph.ranges(graph::NODES).try_for_each(|node| self.node(node, prefix, depth))
    }

    fn initialisers(&mut self, graph: &Message, prefix: &str) -> Result<()> {
        let dense = graph.ranges(graph::INITIALISERS).map(|range| (range, false));
        for (range, is_sparse) in dense.chain(graph.ranges(graph::SPARSE_INITIALISERS).map(|range| (range, true))) {
            let (name, entry) = if is_sparse { self.sparse_tensor(range) } else { self.tensor(range) }?;
            if self.entries.insert(Key::Str(format!("{prefix}{name}")), entry).is_some() {
                bail!("the name {name:?} is used twice");
            }
        }
        Ok(())
    }

    fn function(&mut self, range: Range<usize>) -> Result<()> {
        let function = self.message(range, function::LAST)?;
        let (name, overload) =
            (self.wire.text(&function, function::NAME)?, self.wire.text(&function, function::OVERLOAD)?);
        let name = format!("{name:.200}{}{overload:.40}", if overload.is_empty() { "" } else { ":" });
        function
            .ranges(function::DEFAULTS)
            .try_for_each(|default| self.attribute(default, &name, false, 1).map(drop))?;
        function.ranges(function::NODES).try_for_each(|node| self.node(node, &format!("{name}."), 1))
    }

    fn node(&mut self, range: Range<usize>, prefix: &str, depth: usize) -> Result<()> {
        let message = self.message(range, node::LAST)?;
        let op = self.wire.text(&message, node::OP)?;
        let (inputs, outputs) = (self.wire.texts(&message, node::INPUTS)?, self.wire.texts(&message, node::OUTPUTS)?);
        let output = outputs.iter().find(|output| !output.is_empty()).map_or("", String::as_str);
        let (owner, mut ints) = (format!("{prefix:.600}{output:.400}"), Vec::new());
        for attribute in message.ranges(node::ATTRIBUTES) {
            ints.extend(self.attribute(attribute, &owner, op == "Constant", depth)?);
        }
        self.opened.nodes.extend((depth == 0).then_some(Node { op, inputs, ints }));
        Ok(())
    }

    /// Adds an attribute's tensors, and gives its integer. A constant's value goes by the name of its output.
    fn attribute(
        &mut self,
        range: Range<usize>,
        owner: &str,
        is_constant: bool,
        depth: usize,
    ) -> Result<Option<(String, i64)>> {
        let message = self.message(range, attribute::LAST)?;
        let own_name = self.wire.text(&message, attribute::NAME)?;
        let name = if is_constant { owner.to_owned() } else { format!("{owner}.{own_name:.80}") };
        let named = |[one, many]: [u32; 2]| {
            let several = message.ranges(many).enumerate().map(|(index, range)| (format!("{name}.{index}"), range));
            message.ranges(one).map(|range| (name.clone(), range)).chain(several)
        };
        for (name, range) in named(attribute::GRAPHS) {
            self.graph(range, &format!("{name}."), depth + 1)?;
        }
        self.attribute_data(
            &message,
            &name,
            is_constant,
            [attribute::TENSORS, attribute::SPARSE_TENSORS].map(|fields| named(fields).collect()),
        )?;
        Ok(message.int(attribute::INTS[0]).map(|value| (own_name, value)))
    }

    fn attribute_data(
        &mut self,
        message: &Message,
        name: &str,
        is_constant: bool,
        tensors: [Vec<(String, Range<usize>)>; 2],
    ) -> Result<()> {
        for (tensors, read) in tensors.into_iter().zip([Self::tensor, Self::sparse_tensor]) {
            for (name, range) in tensors {
                let (_, entry) = read(self, range).map_err(|error| error.about(format_args!("{name:?}")))?;
                self.add(name, entry);
            }
        }
        // Lists of floats are the weights of the classical models. Other numbers are settings, except in a constant.
        for (fields, dtype) in [(attribute::FLOATS, DType::F32), (attribute::INTS, DType::I64)] {
            for (rank, number) in
                fields.into_iter().enumerate().filter(|&(_, number)| message.all(number).next().is_some())
            {
                let bytes = match dtype {
                    DType::F32 if is_constant || rank == 1 => self.wire.joined(message, number)?,
                    DType::I64 if is_constant => self.integers(message, &[number], 64)?,
                    _ => continue,
                };
                let count = bytes.len() / dtype.size();
                self.add(name.into(), Entry::Tensor(bytes.into_tensor(dtype, &[count][..rank])?));
            }
        }
        for range in message.ranges(attribute::STRING).filter(|range| range.len() >= MIN_PAYLOAD) {
            let bytes = self.wire.blob(range)?;
            if bytes.head(MIN_PAYLOAD)?.iter().any(|&byte| byte < b'\t') {
                self.add(name.into(), Entry::unread("an attribute of binary data", Some(Stored::new("bytes", bytes)?)));
            }
        }
        Ok(())
    }

    /// A sparse tensor as a dict of its dense parts, with its name.
    fn sparse_tensor(&mut self, range: Range<usize>) -> Result<(String, Entry)> {
        let message = self.message(range, 3)?;
        let mut part = |number| self.tensor(message.ranges(number).last().ok_or_else(wire::damaged)?);
        let ((name, values), (_, indices)) = (part(1)?, part(2)?);
        let dims = self.shape(&message, 3)?.into_iter().map(|size| Entry::Scalar(Scalar::Int(size as i128)));
        let parts = [("values", values), ("indices", indices), ("dims", Entry::Tuple(dims.collect()))];
        Ok((name, Entry::named(parts.map(|(name, entry)| (name.to_owned(), entry)))?))
    }

    /// A name that is taken, as it can be in functions, gets the entry's number.
    fn add(&mut self, mut name: String, entry: Entry) {
        while self.entries.contains_key(&Key::Str(name.clone())) {
            name = format!("{name}#{}", self.entries.len());
        }
        self.entries.insert(Key::Str(name), entry);
    }
}
