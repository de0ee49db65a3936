//! From a pickle's graph to a tree of entries, by a short list of names that are known to mean data.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use num_complex::Complex64;

use super::graph::Graph;
use super::pickle::{Id, Node};
use crate::backend::Storage;
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::formats::blob::{self, Blob};
use crate::formats::{Entry, Key, Opened, limits};
use crate::text;

/// A tree repeats what a graph shares. It may have this many entries for each byte of the pickle, and a few more.
const ENTRIES_PER_BYTE: usize = 4;
const SPARE_ENTRIES: usize = 1 << 16;

/// How much text counts as one entry.
const TEXT_PER_ENTRY: usize = 64;

pub struct Reader<'a> {
    pub graph: &'a Graph,
    pub stored: HashMap<String, Blob>,
    pub big_endian: bool,
    /// The storages in use, by key and by the signs that their tensors flip.
    pub storages: HashMap<(&'a str, [bool; 2]), Arc<Storage>>,
    pub notes: IndexSet<String>,
    /// The tensors made so far, so that one which is named twice is one tensor.
    tensors: HashMap<Id, Entry>,
    /// The containers around the node being read.
    open: Vec<Id>,
    /// The length of that node's dotted name.
    name_len: usize,
    spent: usize,
}

impl<'a> Reader<'a> {
    pub fn new(graph: &'a Graph, stored: HashMap<String, Blob>, big_endian: bool) -> Self {
        let (storages, tensors, open) = Default::default();
        let notes = IndexSet::from_iter(big_endian.then(|| blob::BIG_ENDIAN_NOTE.into()));
        Self { graph, stored, big_endian, storages, notes, tensors, open, name_len: 0, spent: 0 }
    }

    pub fn open(mut self, format: &'static str) -> Result<Opened> {
        let root = self.entry(self.graph.root())?;
        Ok(Opened { notes: self.notes.into_iter().collect(), ..Opened::new(format, root) })
    }

    pub fn entry(&mut self, id: Id) -> Result<Entry> {
        self.spend(self.name_len)?;
        if let Some(tensor) = self.tensors.get(&id) {
            return Ok(tensor.clone());
        }
        if self.open.contains(&id) {
            return Ok(Entry::opaque("a reference to a container around it", None));
        }
        limits::check_nesting(self.open.len() + 1)?;
        self.open.push(id);
        let entry = self.fresh_entry(id)?;
        self.open.pop();
        if let Entry::Tensor(_) = entry {
            self.tensors.insert(id, entry.clone());
        }
        Ok(entry)
    }

    /// Accounts for an entry with `text_len` bytes of text.
    pub fn spend(&mut self, text_len: usize) -> Result<()> {
        self.spent += 1 + text_len / TEXT_PER_ENTRY;
        if self.spent > SPARE_ENTRIES + self.graph.len * ENTRIES_PER_BYTE {
            bail!("its pickle repeats itself past the limit of {ENTRIES_PER_BYTE} entries for each of its bytes");
        }
        limits::check_values(self.spent)
    }

    fn fresh_entry(&mut self, id: Id) -> Result<Entry> {
        let graph = self.graph;
        if let Some(pairs) = graph.pairs(id) {
            return self.dict(pairs);
        }
        if let Some(text) = graph.text(id) {
            self.spend(text.len())?;
            return Ok(Entry::Str(text.into()));
        }
        Ok(match *graph.node(id) {
            Node::None => Entry::None,
            Node::Bool(truth) => Entry::Scalar(Scalar::Bool(truth)),
            Node::Int(number) => Entry::Scalar(Scalar::Int(number)),
            Node::Float(number) => Entry::Scalar(Scalar::Float(number)),
            Node::Huge => Entry::opaque("an integer of more than 128 bits", None),
            Node::Bytes { ref blob, .. } => {
                self.spend(blob.len())?;
                Entry::unread(format!("a string of {}", text::counted(blob.len(), "byte", "bytes")), None)
            }
            Node::Tuple(ref items) => Entry::Tuple(self.sequence(items)?),
            Node::List(ref items) => Entry::List(self.sequence(items)?),
            Node::Global(ref name) if name.strip_prefix("torch.").is_some_and(|name| !name.contains('.')) => {
                Entry::Str(name.clone())
            }
            Node::Global(ref name) => Entry::opaque(format!("a Python class or function ({name})"), None),
            Node::Persistent(_) => self.whole_storage(id)?,
            _ => self.object(id)?,
        })
    }

    fn sequence(&mut self, items: &[Id]) -> Result<Vec<Entry>> {
        items.iter().map(|&item| self.entry(item)).collect()
    }

    fn dict(&mut self, pairs: impl Iterator<Item = (Id, Id)>) -> Result<Entry> {
        let mut dict = IndexMap::new();
        for (key, value) in pairs {
            let key = match self.entry(key)? {
                Entry::Scalar(Scalar::Int(number)) => Key::Int(number),
                other => Key::Str(spelled(other).unwrap_or_else(|| format!("<key {}>", dict.len()))),
            };
            let entry = self.under(&key.to_string(), value)?;
            dict.insert(key, entry);
        }
        Ok(Entry::Dict(dict))
    }

    fn under(&mut self, name: &str, id: Id) -> Result<Entry> {
        self.name_len += name.len();
        let entry = self.entry(id);
        self.name_len -= name.len();
        entry.map_err(|error| if self.open.len() > 8 { error } else { error.about(format_args!("{name:?}")) })
    }

    fn object(&mut self, id: Id) -> Result<Entry> {
        let graph = self.graph;
        let Some((callee, arguments, call)) = graph.call(id) else {
            return Ok(Entry::unread("a Python object", None));
        };
        let (module, name) = callee.rsplit_once('.').unwrap_or_default();
        let found = match (module, name, arguments) {
            ("torch._utils" | "torch._tensor" | "torch.tensor", ..) => self.rebuilt(name, arguments)?,
            _ if module.starts_with("numpy.") => self.array(name, arguments, call.state)?,
            ("torch", "Size", &[inner])
            | ("collections", "Counter", &[inner])
            | ("builtins" | "__builtin__", "set" | "frozenset", &[inner]) => Some(self.entry(inner)?),
            ("collections", "deque", _) => Some(Entry::List(self.sequence(&call.items)?)),
            ("torch", "device", _) => {
                let parts: Option<Vec<_>> = self.sequence(arguments)?.into_iter().map(spelled).collect();
                parts.map(|parts| Entry::Str(parts.join(":")))
            }
            ("builtins" | "__builtin__", "complex", &[re, im]) => match (graph.node(re), graph.node(im)) {
                (&Node::Float(re), &Node::Float(im)) => Some(Entry::Scalar(Scalar::Complex(Complex64::new(re, im)))),
                _ => None,
            },
            ("_codecs", "encode", _) => Some(Entry::unread("a string of bytes", None)),
            _ => call.state.map(|state| self.module(callee, state)).transpose()?.flatten(),
        };
        Ok(found.unwrap_or_else(|| Entry::unread(format!("a Python object ({callee})"), None)))
    }

    /// A whole `nn.Module` as its `state_dict()` would name it, or the attributes of a scripted one.
    fn module(&mut self, class: &str, state: Id) -> Result<Option<Entry>> {
        if class.starts_with("__torch__.") {
            return self.entry(state).map(Some);
        }
        let parts = ["_parameters", "_buffers", "_modules"].map(|part| self.graph.field(state, part));
        let [Some(parameters), Some(buffers), Some(children)] = parts else { return Ok(None) };
        self.notes.insert("a whole module is read as its parameters and buffers; its code is not run".into());
        let mut flat = IndexMap::new();
        for part in [parameters, buffers, children] {
            let part = self.entry(part)?;
            let kept = part.leaves().into_iter().filter(|(_, entry)| !matches!(entry, Entry::None));
            for (name, entry) in kept {
                self.spend(0)?;
                flat.insert(Key::Str(name), entry.clone());
            }
        }
        Ok(Some(Entry::Dict(flat)))
    }
}

/// Plain data as text, which stands for a key that is neither a string nor an int.
fn spelled(entry: Entry) -> Option<String> {
    Some(match entry {
        Entry::Str(text) => text,
        Entry::None => "None".into(),
        Entry::Scalar(Scalar::Bool(truth)) => if truth { "True" } else { "False" }.into(),
        Entry::Scalar(Scalar::Int(number)) => number.to_string(),
        Entry::Scalar(Scalar::Float(number)) => format!("{number:?}"),
        Entry::Tuple(items) => text::tuple(&items.into_iter().map(spelled).collect::<Option<Vec<_>>>()?),
        _ => return None,
    })
}
