//! Python objects: a few classes are known by name, and any other is searched for tensors.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use num_complex::Complex64;

use super::entries::{Reader, spelled};
use super::graph::{Call, Graph, Id, Node};
use super::{arrays, tensors};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::formats::{Entry, Key, Stored, limits};

/// Objects are followed only so deep, which leaves the rest of the limit to the containers within them.
const MAX_DEPTH: usize = limits::MAX_NESTING / 2;

const MODULE_PARTS: [&str; 3] = ["_parameters", "_buffers", "_modules"];

impl Reader<'_> {
    pub(super) fn object(&mut self, id: Id) -> Result<Entry> {
        let graph = self.graph;
        let Some((class, arguments, call)) = graph.call(id) else {
            return Ok(Entry::unread("a Python object that is made in an unknown way", None));
        };
        let (module, name) = class.rsplit_once('.').unwrap_or_default();
        let known = match (module, name, arguments, call.state) {
            _ if tensors::is_rebuilder(class) => self.rebuilt(id, name, arguments)?,
            _ if arrays::is_maker(class) => self.array(name, arguments, call)?,
            ("torch", "Size", &[inner], _)
            | ("collections", "Counter", &[inner], _)
            | ("torch.serialization", "_get_layout", &[inner], _)
            | ("torch.jit._pickle" | "torch.return_types", _, &[inner, ..], _)
            | ("builtins" | "__builtin__", "set" | "frozenset" | "bytearray", &[inner], _) => Some(self.entry(inner)?),
            ("collections", "deque", ..) if !call.appended.is_empty() || !self.holds_data(id) => {
                Some(Entry::List(self.sequence(&call.appended)?))
            }
            ("torch", "device", ..) => {
                let parts: Option<Vec<_>> = self.sequence(arguments)?.iter().map(spelled).collect();
                parts.map(|parts| Entry::Str(parts.join(":")))
            }
            ("builtins" | "__builtin__", "complex", &[re, im], _) => match (graph.node(re), graph.node(im)) {
                (&Node::Float(re), &Node::Float(im)) => Some(Entry::Scalar(Scalar::Complex(Complex64::new(re, im)))),
                _ => None,
            },
            // The attributes of a TorchScript module.
            (.., Some(state)) if class.starts_with("__torch__.") => Some(self.entry(state)?),
            (.., Some(state)) => self.module(id, state)?,
            _ => None,
        };
        known.map_or_else(|| self.unknown_object(id, class, arguments, call), Ok)
    }

    /// Whether a tensor, or bytes that could be one, can be reached from the node.
    pub(super) fn holds_data(&self, id: Id) -> bool {
        let graph = self.graph;
        let is_data = |id| match graph.class(id) {
            _ if graph.is_long_bytes(id) => true,
            Some(class) => tensors::is_rebuilder(class) || (arrays::is_maker(class) && !class.ends_with(".scalar")),
            None => matches!(graph.node(id), Node::Persistent(_)) && graph.global(id).is_none(),
        };
        self.holds_data.get_or_init(|| graph.leading_to(is_data))[id as usize]
    }

    /// An object with tensors is a dict of its items and attributes, or else a tuple of its parts.
    fn unknown_object(&mut self, id: Id, class: &str, arguments: &[Id], call: &Call) -> Result<Entry> {
        let (graph, reason) = (self.graph, format!("a Python object ({class})"));
        if call.assigned.is_empty() && !self.holds_data(id) {
            let fingerprint = graph.fingerprint(id, &mut self.fuel);
            let stored = fingerprint.map(|text| Stored::new("object", self.in_memory(text.into())));
            return Ok(Entry::opaque(reason, stored.transpose()?));
        }
        if self.open.len() > MAX_DEPTH {
            return Ok(Entry::unread(format!("{reason} within more than {MAX_DEPTH} others"), None));
        }
        // Objects that all point at each other would otherwise be listed along every path.
        if !self.expanded.insert(id) {
            return self.reference(&format!("another reference to {reason} that is listed above"));
        }

        let (dicts, others) = parts(graph, class, arguments, call);
        let mut named = self.dict(call.assigned.iter().copied().tuples())?;
        let is_item = |key| graph.text(key).is_some_and(|key| named.contains_key(&Key::Str(key.into())));
        let attributes = dicts.into_iter().flat_map(|dict| graph.pairs(dict)).flatten();
        let attributes = attributes.filter(|&(key, _)| !is_item(key)).collect_vec();
        named.extend(self.dict(attributes.into_iter())?);
        // What is called may itself hold tensors, as a bound method does.
        let others = others.into_iter().chain(self.holds_data(call.callee).then_some(call.callee)).collect_vec();
        if named.is_empty() {
            let items = others.iter().exactly_one().ok().and_then(|&only| graph.items(only));
            return self.sequence(items.unwrap_or(&others)).map(Entry::Tuple);
        }
        for (index, part) in (0..).zip(others) {
            if self.holds_data(part) && !self.visited[part as usize] {
                let entry = self.entry(part)?;
                named.entry(Key::Int(index)).or_insert(entry);
            }
        }
        Ok(Entry::Dict(named))
    }

    /// A whole `nn.Module` as its `state_dict()` would name it, and the tensors among its other attributes.
    fn module(&mut self, id: Id, state: Id) -> Result<Option<Entry>> {
        let graph = self.graph;
        let [Some(parameters), Some(buffers), Some(children)] = MODULE_PARTS.map(|part| graph.field(state, part))
        else {
            return Ok(None);
        };
        self.notes.insert("a whole module is read as its parameters and buffers; its code is not run".into());
        let mut flat = IndexMap::new();
        for part in [parameters, buffers, children] {
            let part = self.entry(part)?;
            self.flatten(&part, |entry| !matches!(entry, Entry::None), &mut flat)?;
        }
        if self.expanded.insert(id) {
            let is_other = |&(_, value): &(Id, Id)| !self.visited[value as usize] && self.holds_data(value);
            let others = graph.pairs(state).into_iter().flatten().filter(is_other).collect_vec();
            if others.is_empty() {
                return Ok(Some(Entry::Dict(flat)));
            }
            let others = Entry::Dict(self.dict(others.into_iter())?);
            let listed: HashSet<_> =
                flat.values().filter_map(Entry::as_tensor).map(|tensor| tensor.step().id).collect();
            let is_new = |entry: &Entry| match entry {
                Entry::Tensor(tensor) => !listed.contains(&tensor.step().id),
                other => matches!(other, Entry::Unread(_)),
            };
            self.flatten(&others, is_new, &mut flat)?;
        }
        Ok(Some(Entry::Dict(flat)))
    }

    fn flatten(&mut self, tree: &Entry, keep: impl Fn(&Entry) -> bool, flat: &mut IndexMap<Key, Entry>) -> Result<()> {
        for (name, entry) in tree.leaves().into_iter().filter(|(_, entry)| keep(entry)) {
            self.spend(0)?;
            flat.insert(Key::Str(name), entry.clone());
        }
        Ok(())
    }
}

/// What an object is made from: the dicts of its attributes, and its other parts.
fn parts(graph: &Graph, class: &str, arguments: &[Id], call: &Call) -> (Vec<Id>, Vec<Id>) {
    let is_dict = |part: &Id| graph.pairs(*part).is_some();
    let states = match call.state.and_then(|state| graph.items(state)) {
        // With `__slots__`, the state is a pair of dicts.
        Some(pair @ [_, slots]) if is_dict(slots) => pair,
        _ => call.state.as_slice(),
    };
    let states = states.iter().filter(|&&state| !matches!(graph.node(state), Node::None));
    let (mut dicts, states): (Vec<Id>, Vec<Id>) = states.copied().partition(is_dict);
    let arguments = match arguments {
        // Before protocol 2, a helper is called, and the items of a dict's subclass are its one argument.
        [items] if is_dict(items) && graph.global(call.callee) != Some(class) => {
            dicts.insert(0, *items);
            &[]
        }
        _ => arguments,
    };
    (dicts, [arguments, &call.appended, &states].concat())
}
