//! NumPy's arrays and scalars within a pickle: the metrics and random states of a training checkpoint.

use super::entries::Reader;
use super::pickle::{Id, Node};
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::formats::blob::{self, Blob};
use crate::formats::{Element, Entry, element};
use crate::layout::{self, Layout};
use crate::text;

impl Reader<'_> {
    /// The result of NumPy's function `name`, if it is one that makes an array or a scalar.
    pub fn array(&mut self, name: &str, arguments: &[Id], state: Option<Id>) -> Result<Option<Entry>> {
        let graph = self.graph;
        let (data, dtype, shape, fortran) = match (name, arguments, state.and_then(|state| graph.items(state))) {
            ("_reconstruct", _, Some(&[_, shape, dtype, fortran, data])) => {
                (data, dtype, graph.numbers(shape), graph.int(fortran) == Some(1))
            }
            ("_frombuffer", &[data, dtype, shape, order], _) => {
                (data, dtype, graph.numbers(shape), graph.text(order) == Some("F"))
            }
            ("scalar", &[dtype, data], _) => (data, dtype, Some(Vec::new()), false),
            _ => return Ok(None),
        };
        let Some((shape, code)) = shape.zip(self.type_string(dtype)) else { return Ok(None) };
        let Element { dtype, big_endian } = match element(&code) {
            Ok(element) => element,
            Err(_) => return crate::formats::npy::undecoded(&code, &shape, fortran, None).map(Some),
        };
        let Some(bytes) = self.bytes(data)? else { return Ok(None) };
        let needed = blob::byte_size(dtype, &shape)?;
        if bytes.len() != needed {
            bail!(
                "its pickle is damaged: {dtype} {} takes {needed} bytes, and has {}",
                text::list(&shape),
                bytes.len()
            );
        }
        let bytes = bytes.native(dtype, big_endian);
        if name == "scalar" {
            return Ok(Some(Entry::Scalar(Scalar::read(dtype, &bytes.read()?))));
        }
        let order = if fortran { layout::column_major(shape.len()) } else { layout::row_major(shape.len()) };
        self.bind(bytes.into_storage(), dtype, Layout::dense(&shape, &order)?).map(Some)
    }

    /// A pickled dtype as a string such as `<f4`.
    fn type_string(&self, id: Id) -> Option<String> {
        let ("numpy.dtype", &[code, ..], call) = self.graph.call(id)? else { return None };
        let order = self.graph.text(*self.graph.items(call.state?)?.get(1)?)?;
        Some(format!("{order:.1}{:.16}", self.graph.text(code)?))
    }

    fn bytes(&mut self, id: Id) -> Result<Option<Blob>> {
        let graph = self.graph;
        let copied = match (graph.node(id), graph.call(id)) {
            (Node::Bytes { blob, .. }, _) => return Ok(Some(Blob::clone(blob))),
            // Protocol 2 has no bytes: it spells each as the character of that number.
            (_, Some(("_codecs.encode", &[text, _], _))) => graph.text(text),
            (_, Some(("builtins.bytes" | "__builtin__.bytes", [], _))) => Some(""),
            _ => None,
        };
        self.spend(copied.map_or(0, str::len))?;
        Ok(copied.map(|text| Blob::in_memory(graph.source.path(), text.chars().map(|c| c as u8).collect())))
    }
}
