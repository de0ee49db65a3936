//! What a pickle describes, as nodes that refer to each other by number, so sharing and cycles cost nothing.

use std::collections::HashMap;
use std::fmt::Write;

use itertools::Itertools;

use super::machine;
use crate::error::Result;
use crate::formats::account::MIN_UNREAD;
use crate::formats::blob::Blob;
use crate::formats::cursor::Cursor;
use crate::layout::MAX_RANK;

pub type Id = u32;

pub enum Node {
    None,
    Bool(bool),
    Int(i128),
    /// An integer of more than 128 bits.
    Huge,
    Float(f64),
    Str(String),
    /// Python 2's strings are these too, and have their `text`.
    Bytes {
        blob: Box<Blob>,
        text: Option<Box<str>>,
    },
    Tuple(Vec<Id>),
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// A class, function or constant, as `module.name`.
    Global(String),
    /// A reference to something outside the pickle, which is how PyTorch stores a storage.
    Persistent(Id),
    Call(Box<Call>),
}

/// A call that was not made, and what the pickle went on to do with its result.
pub struct Call {
    pub callee: Id,
    pub arguments: Id,
    pub state: Option<Id>,
    pub appended: Vec<Id>,
    /// Keys and values in turn.
    pub assigned: Vec<Id>,
}

pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub root: Id,
    /// The file that it was read from.
    pub source: Blob,
    /// The pickle's size in bytes.
    pub len: usize,
}

impl Graph {
    /// Reads one pickle, and leaves the cursor after it.
    pub fn read(input: &mut Cursor) -> Result<Self> {
        machine::read(input)
    }

    pub(super) fn node(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        0..self.nodes.len() as Id
    }

    pub fn int(&self, id: Id) -> Option<i128> {
        match *self.node(id) {
            Node::Int(number) => Some(number),
            Node::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }

    pub fn size(&self, id: Id) -> Option<usize> {
        self.int(id)?.try_into().ok()
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        match self.node(id) {
            Node::Str(text) => Some(text),
            Node::Bytes { text, .. } => text.as_deref(),
            _ => None,
        }
    }

    /// The name of a class, function or constant.
    pub fn global(&self, id: Id) -> Option<&str> {
        match self.node(id) {
            Node::Global(name) => Some(name),
            // A legacy file stores a module's class as `("module", class, file, source)`.
            &Node::Persistent(parts) => match (self.items(parts)?, self.node(*self.items(parts)?.get(1)?)) {
                (&[kind, ..], Node::Global(name)) if self.text(kind) == Some("module") => Some(name),
                _ => None,
            },
            _ => None,
        }
    }

    /// The items of a tuple or a list.
    pub fn items(&self, id: Id) -> Option<&[Id]> {
        match self.node(id) {
            Node::Tuple(items) | Node::List(items) => Some(items),
            _ => None,
        }
    }

    /// A shape or strides. One item past the limit on rank is enough for them to be refused.
    pub fn numbers<T: TryFrom<i128>>(&self, id: Id) -> Option<Vec<T>> {
        let id = match self.call(id) {
            Some(("torch.Size", &[sizes], _)) => sizes,
            _ => id,
        };
        self.items(id)?.iter().take(MAX_RANK + 1).map(|&item| self.int(item)?.try_into().ok()).collect()
    }

    /// The name of the class or function that is called, and the arguments.
    pub(super) fn call(&self, id: Id) -> Option<(&str, &[Id], &Call)> {
        let Node::Call(call) = self.node(id) else { return None };
        let (callee, arguments) = (self.global(call.callee).unwrap_or("unnamed"), self.items(call.arguments)?);
        // Before protocol 2, these helpers stand in for the opcode that makes an instance.
        Some(match (callee.split_once('.'), arguments) {
            (Some(("copyreg" | "copy_reg", "_reconstructor")), [class, _, rest @ ..])
            | (Some(("copyreg" | "copy_reg", "__newobj__")), [class, rest @ ..]) => (self.global(*class)?, rest, call),
            _ => (callee, arguments, call),
        })
    }

    pub fn class(&self, id: Id) -> Option<&str> {
        Some(self.call(id)?.0)
    }

    /// What an object's `__getstate__` gave.
    pub fn state(&self, id: Id) -> Option<Id> {
        self.call(id)?.2.state
    }

    /// The keys and values of a dict, or of one of its kin in `collections`.
    pub fn pairs(&self, id: Id) -> Option<impl Iterator<Item = (Id, Id)>> {
        let (given, assigned) = match (self.node(id), self.call(id)) {
            (Node::Dict(items), _) => (&[][..], items),
            (_, Some(("collections.OrderedDict" | "collections.defaultdict", arguments, call))) => {
                (arguments.first().and_then(|&pairs| self.items(pairs)).unwrap_or_default(), &call.assigned)
            }
            _ => return None,
        };
        let given = given.iter().map_while(|&pair| self.items(pair)?.iter().copied().collect_tuple());
        Some(given.chain(assigned.iter().copied().tuples()))
    }

    /// The value under `key` in a dict, if it is among its first few.
    pub fn field(&self, id: Id, key: &str) -> Option<Id> {
        self.pairs(id)?.take(64).find(|&(name, _)| self.text(name) == Some(key)).map(|(_, value)| value)
    }

    pub fn attribute(&self, id: Id, name: &str) -> Option<Id> {
        self.field(self.state(id)?, name)
    }

    /// The text by which protocols 0 to 2 spell a string of bytes, each as the character of that number.
    pub(super) fn spelled_bytes(&self, id: Id) -> Option<&str> {
        match self.call(id)? {
            ("_codecs.encode" | "__builtin__.bytearray", &[text, _], _) => self.text(text),
            ("builtins.bytes" | "__builtin__.bytes", [], _) => Some(""),
            _ => None,
        }
    }

    /// Whether this is a string of bytes that is long enough to be a tensor's data.
    pub(super) fn is_long_bytes(&self, id: Id) -> bool {
        match self.node(id) {
            Node::Bytes { blob, text: None } => blob.len() >= MIN_UNREAD,
            _ => self.spelled_bytes(id).is_some_and(|text| text.chars().nth(MIN_UNREAD - 1).is_some()),
        }
    }

    fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        let (single, lists): ([Option<Id>; 3], [&[Id]; 2]) = match self.node(id) {
            Node::Tuple(items) | Node::List(items) | Node::Dict(items) => ([None; 3], [items, &[]]),
            Node::Call(call) => {
                ([Some(call.callee), Some(call.arguments), call.state], [&call.appended, &call.assigned])
            }
            _ => Default::default(),
        };
        single.into_iter().flatten().chain(lists.into_iter().flatten().copied())
    }

    /// For each node, whether one that `is_wanted` can be reached from it.
    pub(super) fn leading_to(&self, is_wanted: impl Fn(Id) -> bool) -> Vec<bool> {
        let edges = self.ids().flat_map(|id| self.children(id).map(move |child| (child, id)));
        let parents = edges.sorted_unstable().collect_vec();
        let mut leads = vec![false; self.nodes.len()];
        let mut pending = self.ids().filter(|&id| is_wanted(id)).collect_vec();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut leads[id as usize], true) {
                let own = parents[parents.partition_point(|&(child, _)| child < id)..].iter();
                pending.extend(own.take_while(|&&(child, _)| child == id).map(|&(_, parent)| parent));
            }
        }
        leads
    }

    /// Text that is the same for two objects only if they hold the same. Each byte of it uses up one of `fuel`.
    pub(super) fn fingerprint(&self, id: Id, fuel: &mut usize) -> Option<String> {
        let (mut text, mut pending, mut seen) = (String::new(), vec![id], HashMap::new());
        while let Some(id) = pending.pop() {
            let (before, count) = (text.len(), seen.len());
            match self.node(id) {
                Node::None => write!(text, "None "),
                Node::Bool(truth) => write!(text, "{truth} "),
                Node::Int(number) => write!(text, "{number} "),
                Node::Float(number) => write!(text, "{number:?} "),
                Node::Str(own) => write!(text, "{own:?} "),
                Node::Bytes { blob, .. } => write!(text, "b\"{}\" ", blob.read().ok()?.escape_ascii()),
                _ if let Some(name) = self.global(id) => write!(text, "{name} "),
                Node::Huge | Node::Persistent(_) => return None,
                _ if *seen.entry(id).or_insert(count) < count => write!(text, "#{} ", seen[&id]),
                _ => {
                    let waiting = pending.len();
                    pending.extend(self.children(id));
                    *fuel = fuel.saturating_sub(pending.len() - waiting);
                    write!(text, "({}) ", pending.len() - waiting)
                }
            }
            .ok()?;
            *fuel = fuel.saturating_sub(text.len() - before);
            if *fuel == 0 {
                return None;
            }
        }
        Some(text)
    }
}
