//! From a pickle's graph to a tree of entries.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::graph::{Graph, Id, Node};
use super::storages::Storages;
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::formats::account::MIN_UNREAD;
use crate::formats::blob::{self, Blob};
use crate::formats::{Entry, Key, Opened, Stored, limits};
use crate::text;

/// A tree repeats what a graph shares. It may have this many entries for each byte of the pickle, and a few more.
const ENTRIES_PER_BYTE: usize = 4;
const SPARE_ENTRIES: usize = 1 << 16;

/// How much text counts as one entry.
const TEXT_PER_ENTRY: usize = 64;

/// A longer string of bytes is not looked into for text.
const MAX_TEXT: usize = 64 << 10;

pub struct Reader<'a> {
    pub(super) graph: &'a Graph,
    pub(super) storages: Storages,
    pub(super) notes: IndexSet<String>,
    /// The tensors made so far, so that one which is named twice is one tensor.
    tensors: HashMap<Id, Entry>,
    /// The containers around the node being read.
    pub(super) open: Vec<Id>,
    /// The length of that node's dotted name.
    name_len: usize,
    pub(super) spent: usize,
    /// The nodes that have been read.
    pub(super) visited: Vec<bool>,
    /// The objects whose attributes have been read.
    pub(super) expanded: HashSet<Id>,
    pub(super) holds_data: OnceCell<Vec<bool>>,
    /// What is left for the fingerprints of opaque objects.
    pub(super) fuel: usize,
}

impl<'a> Reader<'a> {
    pub fn new(graph: &'a Graph, storages: Storages) -> Self {
        let (tensors, open, expanded, holds_data) = Default::default();
        let notes = IndexSet::from_iter(storages.big_endian.then(|| blob::BIG_ENDIAN_NOTE.into()));
        let (visited, fuel) = (vec![false; graph.nodes.len()], (graph.len * 16).min(limits::MAX_HEADER));
        Self { graph, storages, notes, tensors, open, name_len: 0, spent: 0, visited, expanded, holds_data, fuel }
    }

    pub fn open(mut self, format: &'static str) -> Result<Opened> {
        let root = self.entry(self.graph.root)?;
        self.finish(format, root)
    }

    /// Accounts for the storages and the bytes that no entry led to.
    pub(super) fn finish(mut self, format: &'static str, root: Entry) -> Result<Opened> {
        let (graph, mut opened) = (self.graph, Opened::new(format, root));
        for (key, bytes) in self.storages.unused() {
            let stored = Stored::new("bytes", bytes)?;
            opened.add_unread(format!("storage {key}"), "data of no tensor that tx could list", Some(stored));
        }
        for id in graph.ids() {
            if !self.visited[id as usize] && graph.is_long_bytes(id) {
                let stored = self.bytes(id)?.map(|bytes| Stored::new("bytes", bytes)).transpose()?;
                opened.add_unread(format!("value {id}"), "data of no array that tx could list", stored);
            }
        }
        Ok(Opened { notes: self.notes.into_iter().collect(), is_ordered: true, ..opened })
    }

    pub(super) fn entry(&mut self, id: Id) -> Result<Entry> {
        self.spend(self.name_len)?;
        if let Some(tensor) = self.tensors.get(&id) {
            return Ok(tensor.clone());
        }
        if self.open.contains(&id) {
            return self.reference("a reference to a container around it");
        }
        limits::check_nesting(self.open.len() + 1)?;
        self.open.push(id);
        self.visited[id as usize] = true;
        let entry = self.fresh_entry(id)?;
        self.open.pop();
        if let Entry::Tensor(_) = entry {
            self.tensors.insert(id, entry.clone());
        }
        Ok(entry)
    }

    pub(super) fn reference(&self, reason: &str) -> Result<Entry> {
        Entry::reference(reason, self.graph.source.path())
    }

    /// Accounts for an entry with `text_len` bytes of text.
    pub(super) fn spend(&mut self, text_len: usize) -> Result<()> {
        self.spent += 1 + text_len / TEXT_PER_ENTRY;
        if self.spent > SPARE_ENTRIES + self.graph.len * ENTRIES_PER_BYTE {
            bail!("its pickle repeats itself past the limit of {ENTRIES_PER_BYTE} entries for each of its bytes");
        }
        limits::check_values(self.spent)
    }

    fn fresh_entry(&mut self, id: Id) -> Result<Entry> {
        let graph = self.graph;
        if let Some(pairs) = graph.pairs(id) {
            return self.dict(pairs).map(Entry::Dict);
        }
        match graph.node(id) {
            Node::Tuple(items) => self.sequence(items).map(Entry::Tuple),
            Node::List(items) => self.sequence(items).map(Entry::List),
            Node::Call(_) if graph.spelled_bytes(id).is_none() => self.object(id),
            _ => self.leaf(id),
        }
    }

    fn leaf(&mut self, id: Id) -> Result<Entry> {
        let graph = self.graph;
        if let Some(text) = graph.text(id) {
            self.spend(text.len())?;
            return Ok(Entry::Str(text.into()));
        }
        if let Some(bytes) = self.bytes(id)? {
            return self.byte_string(bytes);
        }
        Ok(match (graph.node(id), graph.global(id)) {
            (Node::None, _) => Entry::None,
            (&Node::Bool(truth), _) => Entry::Scalar(Scalar::Bool(truth)),
            (&Node::Int(number), _) => Entry::Scalar(Scalar::Int(number)),
            (&Node::Float(number), _) => Entry::Scalar(Scalar::Float(number)),
            (Node::Huge, _) => Entry::opaque("an integer of more than 128 bits", None),
            (_, Some(name)) if name.strip_prefix("torch.").is_some_and(|name| !name.contains('.')) => {
                Entry::Str(name.into())
            }
            (_, Some(name)) => self.reference(&format!("a Python class or function ({name})"))?,
            _ => self.whole_storage(id)?,
        })
    }

    /// Any tensor can be pickled as bytes, so only text and short strings are known to hold none.
    fn byte_string(&mut self, bytes: Blob) -> Result<Entry> {
        let len = bytes.len();
        self.spend(len.min(MAX_TEXT))?;
        let is_text =
            |bytes| String::from_utf8(bytes).is_ok_and(|text| text.chars().all(|c| c >= ' ' || c.is_whitespace()));
        let is_harmless = len < MIN_UNREAD || (len <= MAX_TEXT && is_text(bytes.read()?));
        let reason = format!("a string of {}", text::counted(len, "byte", "bytes"));
        let stored = Some(Stored::new("bytes", bytes)?);
        Ok(if is_harmless { Entry::opaque(reason, stored) } else { Entry::unread(reason, stored) })
    }

    pub(super) fn bytes(&mut self, id: Id) -> Result<Option<Blob>> {
        let graph = self.graph;
        self.visited[id as usize] = true;
        if let Node::Bytes { blob, .. } = graph.node(id) {
            return Ok(Some(Blob::clone(blob)));
        }
        let Some(text) = graph.spelled_bytes(id) else { return Ok(None) };
        self.spend(text.len())?;
        Ok(Some(self.in_memory(text.chars().map(|c| c as u8).collect())))
    }

    pub(super) fn in_memory(&self, bytes: Vec<u8>) -> Blob {
        Blob::in_memory(self.graph.source.path(), bytes)
    }

    pub(super) fn sequence(&mut self, items: &[Id]) -> Result<Vec<Entry>> {
        items.iter().map(|&item| self.entry(item)).collect()
    }

    pub(super) fn dict(&mut self, pairs: impl Iterator<Item = (Id, Id)>) -> Result<IndexMap<Key, Entry>> {
        let mut dict = IndexMap::new();
        for (key, value) in pairs {
            let key = self.key(key, &mut dict)?;
            let entry = self.under(&key.to_string(), value)?;
            dict.insert(key, entry);
        }
        Ok(dict)
    }

    /// A key that is no plain data is numbered. If it holds tensors, it becomes an entry of `dict` itself.
    fn key(&mut self, id: Id, dict: &mut IndexMap<Key, Entry>) -> Result<Key> {
        let (entry, number) = (self.entry(id)?, dict.len());
        if let Entry::Scalar(Scalar::Int(number)) = entry {
            return Ok(Key::Int(number));
        }
        Ok(Key::Str(spelled(&entry).unwrap_or_else(|| {
            if self.holds_data(id) {
                dict.insert(Key::Str(format!("<key {number} itself>")), entry);
            }
            format!("<key {number}>")
        })))
    }

    pub(super) fn under(&mut self, name: &str, id: Id) -> Result<Entry> {
        self.name_len += name.len();
        let entry = self.entry(id);
        self.name_len -= name.len();
        entry.map_err(|error| if self.open.len() > 8 { error } else { error.about(format_args!("{name:?}")) })
    }
}

/// Plain data as text, which stands for a key that is neither a string nor an int.
pub fn spelled(entry: &Entry) -> Option<String> {
    Some(match entry {
        Entry::Str(text) => text.clone(),
        Entry::None => "None".into(),
        Entry::Scalar(Scalar::Bool(truth)) => if *truth { "True" } else { "False" }.into(),
        Entry::Scalar(Scalar::Int(number)) => number.to_string(),
        Entry::Scalar(Scalar::Float(number)) => format!("{number:?}"),
        Entry::Tuple(items) => text::tuple(&items.iter().map(spelled).collect::<Option<Vec<_>>>()?),
        _ => return None,
    })
}
