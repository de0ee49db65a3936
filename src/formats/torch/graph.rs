//! Asking a pickle's nodes what they are.

use itertools::Itertools;

use super::pickle::{self, Call, Id, Node, Pickle};
use crate::error::Result;
use crate::formats::blob::Blob;
use crate::formats::cursor::Cursor;
use crate::layout::MAX_RANK;

/// A pickle, with the bytes that it was read from.
pub struct Graph {
    pickle: Pickle,
    pub source: Blob,
    /// The pickle's size in bytes.
    pub len: usize,
}

impl Graph {
    pub fn read(source: &Blob, input: &mut Cursor) -> Result<Self> {
        let start = input.position;
        Ok(Self { pickle: pickle::read(input)?, source: source.clone(), len: input.position - start })
    }

    pub fn root(&self) -> Id {
        self.pickle.root
    }

    pub fn node(&self, id: Id) -> &Node {
        &self.pickle.nodes[id as usize]
    }

    pub fn persistent_ids(&self) -> impl Iterator<Item = Id> {
        (0..).zip(&self.pickle.nodes).filter(|(_, node)| matches!(node, Node::Persistent(_))).map(|(id, _)| id)
    }

    pub fn int(&self, id: Id) -> Option<i128> {
        match *self.node(id) {
            Node::Int(number) => Some(number),
            Node::Bool(truth) => Some(truth.into()),
            _ => None,
        }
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
            &Node::Persistent(parts) => match self.node(*self.items(parts)?.get(1)?) {
                Node::Global(name) => Some(name),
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

    /// The callee's name and the arguments of a call.
    pub fn call(&self, id: Id) -> Option<(&str, &[Id], &Call)> {
        let Node::Call(call) = self.node(id) else { return None };
        Some((self.global(call.callee)?, self.items(call.arguments)?, call))
    }

    /// The keys and values of a dict, or of one of its kin in `collections`.
    pub fn pairs(&self, id: Id) -> Option<impl Iterator<Item = (Id, Id)>> {
        let (given, assigned) = match (self.node(id), self.call(id)) {
            (Node::Dict(items), _) => (&[][..], items),
            (_, Some(("collections.OrderedDict" | "collections.defaultdict", arguments, call))) => {
                (arguments.first().and_then(|&pairs| self.items(pairs)).unwrap_or_default(), &call.items)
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
}
