//! What a container holds, row by row: the model behind the piped listing and the explorer's tree.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{Array, Key, Value, show};
use crate::backend::Packing;
use crate::formats::{Opaque, Unread};
use crate::text;

/// The most characters of a value that a row or a line of metadata shows.
const BRIEF: usize = 100;

pub struct Listing {
    /// Everything that is not a container, in order. A sequence of plain values is one row.
    pub rows: Vec<Row>,
    /// That of the file which the container was loaded from.
    pub format: Option<&'static str>,
    /// The file's metadata, as short lines that are safe to print.
    pub metadata: Vec<(String, String)>,
    pub totals: Totals,
    /// How many entries and other parts of the file may hold tensors, and were not read.
    pub unread: usize,
}

pub struct Row {
    /// The subscripts from the container to the value. A lone value has none.
    pub keys: Vec<Key>,
    /// The keys between dots, as the file has them: print it through `text::escape_controls`.
    pub name: String,
    pub value: Value,
    array: Option<Arc<Array>>,
    packing: Option<Packing>,
    pub sharing: Option<Sharing>,
    /// Elements that no other row counts.
    own: usize,
}

/// How a tensor relates to another in the same storage, by that one's name.
#[derive(Clone, Debug, PartialEq)]
pub enum Sharing {
    /// The same elements in the same layout, as tied weights are.
    Tied(String),
    /// A view within the other's elements.
    ViewOf(String),
    /// Another part of the storage.
    Beside(String),
}

/// Tied weights and views of other rows count as tensors, but their elements count once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub tensors: usize,
    pub parameters: usize,
    pub bytes: usize,
}

impl Listing {
    pub fn of(value: &Value) -> Self {
        let mut rows = Vec::new();
        if value.check_nesting().is_ok() {
            collect(value, &mut Vec::new(), &mut rows);
        }
        mark_sharing(&mut rows);
        let origin = value.origin();
        let metadata = origin.iter().flat_map(|origin| &origin.metadata);
        let unread = rows.iter().filter(|row| row.value.as_object::<Unread>().is_some()).count();
        Self {
            unread: unread + value.origin().map_or(0, |origin| origin.unread.len()),
            format: value.origin().map(|origin| origin.format),
            metadata: metadata.map(|(key, value)| (shortened(key), brief(value))).collect(),
            totals: Totals::of(&rows),
            rows,
        }
    }

    /// `safetensors, 160 tensors, 137,022,720 parameters, 522.7 MiB`.
    pub fn headline(&self) -> String {
        let Totals { tensors, parameters, bytes } = self.totals;
        let count = |count, noun| format!("{} {noun}{}", text::grouped(count), if count == 1 { "" } else { "s" });
        let figures = [count(tensors, "tensor"), count(parameters, "parameter"), text::bytes(bytes)];
        let unread = (self.unread > 0).then(|| format!("{} not read", count(self.unread, "part")));
        let is_quantised = parameters > 0 && self.rows.iter().any(|row| row.quantisation().is_some());
        let bits = is_quantised.then(|| format!("{:.2} bits a parameter", 8.0 * bytes as f64 / parameters as f64));
        self.format.map(str::to_owned).into_iter().chain(figures).chain(bits).chain(unread).join(", ")
    }
}

impl Totals {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        rows.into_iter().filter(|row| row.array().is_some()).fold(Self::default(), |sum, row| Self {
            tensors: sum.tensors + 1,
            parameters: sum.parameters.saturating_add(row.own),
            bytes: sum.bytes.saturating_add(row.bytes_of(row.own)),
        })
    }
}

impl Row {
    pub fn array(&self) -> Option<&Array> {
        self.array.as_deref()
    }

    /// What follows the container's name to reach this value: `["model"]["0.weight"]`.
    pub fn subscript(&self) -> String {
        let subscript = |key: &Key| match key {
            Key::Str(name) => format!("[{}]", show::quoted(name)),
            _ => format!("[{key}]"),
        };
        self.keys.iter().map(subscript).collect()
    }

    /// How the file stores a quantised tensor, such as `Q4_K`.
    pub fn quantisation(&self) -> Option<&'static str> {
        Some(self.packing?.name)
    }

    /// What each element of a quantised tensor takes, with its share of the scales.
    pub fn bits(&self) -> Option<f64> {
        Some(self.packing?.bits())
    }

    /// `f32`, or the quantisation. It is empty for what is no tensor.
    pub fn dtype(&self) -> &'static str {
        self.quantisation()
            .or(self.array().map(|array| if array.is_layout() { "layout" } else { array.dtype().short_name() }))
            .unwrap_or_default()
    }

    /// Elements × item size, or what a quantised tensor takes in its file.
    pub fn bytes(&self) -> usize {
        self.bytes_of(self.array().map_or(0, |array| array.count()))
    }

    fn bytes_of(&self, count: usize) -> usize {
        self.array().map_or(0, |array| match self.packing {
            Some(packing) => packing.bytes_for(count),
            None => count * array.dtype().size(),
        })
    }

    /// Why tx cannot represent the entry, if it cannot.
    pub fn opaque(&self) -> Option<&str> {
        let unread = self.value.as_object::<Unread>().map(|unread| unread.reason.as_str());
        unread.or_else(|| Some(&self.value.as_object::<Opaque>()?.reason))
    }

    /// A tensor's sharing and unusual strides, or any other value in brief. It is safe to print.
    pub fn remark(&self) -> String {
        let Some(array) = self.array() else { return brief(&self.value) };
        let sharing = self.sharing.as_ref().map(|sharing| match sharing {
            Sharing::Tied(name) => format!("tied to {}", shortened(name)),
            Sharing::ViewOf(name) => format!("view of {}", shortened(name)),
            Sharing::Beside(name) => format!("shares a storage with {}", shortened(name)),
        });
        let Ok(layout) = array.strided() else { return array.address_map().to_string() };
        let strides = (!layout.is_contiguous()).then(|| format!("strides {}", text::list(layout.strides())));
        let offset = (layout.offset() != 0).then(|| format!("offset {}", layout.offset()));
        let bits = self.bits().map(|bits| format!("{bits:.2} bits"));
        let place = (!array.has_data()).then(|| array.device().to_string());
        let origin = array.storage().origin.get().map(|device| format!("from {device}"));
        [bits, sharing, strides, offset, place, origin].into_iter().flatten().join(", ")
    }
}

fn collect(value: &Value, keys: &mut Vec<Key>, rows: &mut Vec<Row>) {
    let mut descend = |key, value: &Value| {
        keys.push(key);
        collect(value, keys, rows);
        keys.pop();
    };
    match value {
        Value::Dict(dict) => dict.get().iter().for_each(|(key, value)| descend(key.clone(), value)),
        _ if let Some(items) = value.as_sequence().filter(|_| !is_plain(value)) => {
            (0..).zip(items.iter()).for_each(|(index, value)| descend(Key::Int(index), value));
        }
        _ => {
            let array = value.shown_as();
            rows.push(Row {
                keys: keys.clone(),
                name: if let [Key::Str(name)] = &keys[..] { String::from(&**name) } else { keys.iter().join(".") },
                value: value.clone(),
                packing: array.as_ref().and_then(|array| array.storage().packing()),
                sharing: None,
                own: value.as_array().map_or(0, |array| array.count()),
                array,
            });
        }
    }
}

fn is_plain(value: &Value) -> bool {
    let is_leaf = !matches!(value, Value::Array(_) | Value::Dict(_) | Value::Object(_));
    value.as_sequence().map_or(is_leaf, |items| items.iter().all(is_plain))
}

/// Relates each tensor to the first with its very layout, or else to the widest in its storage.
fn mark_sharing(rows: &mut [Row]) {
    let arrays =
        rows.iter().enumerate().filter(|(_, row)| row.own > 0).filter_map(|(index, row)| Some((index, row.array()?)));
    let by_storage = arrays.sorted_by_cached_key(|(_, array)| Arc::as_ptr(array.storage())).collect_vec();
    let mut marks = Vec::new();
    for group in by_storage.chunk_by(|(_, a), (_, b)| a.shares_storage(b)).filter(|group| group.len() > 1) {
        let widest = group.iter().rev().max_by_key(|(_, array)| (array.span().len(), array.layout().is_dense()));
        let Some(&(base_index, base)) = widest else { continue };
        let mut first_with_layout = HashMap::new();
        for &(index, array) in group {
            let first = *first_with_layout.entry((array.dtype(), array.layout())).or_insert(index);
            let is_within = base.span().start <= array.span().start && array.span().end <= base.span().end;
            let base_name = || rows[base_index].name.clone();
            marks.push(match () {
                () if first != index => (index, Sharing::Tied(rows[first].name.clone())),
                () if index == base_index => continue,
                () if is_within && base.layout().is_dense() => (index, Sharing::ViewOf(base_name())),
                () => (index, Sharing::Beside(base_name())),
            });
        }
    }
    for (index, sharing) in marks {
        if !matches!(sharing, Sharing::Beside(_)) {
            rows[index].own = 0;
        }
        rows[index].sharing = Some(sharing);
    }
}

fn brief(value: &Value) -> String {
    match value {
        Value::Str(text) => shortened(text),
        Value::Object(object) => object.describe(),
        other => show::brief(other),
    }
}

fn shortened(words: &str) -> String {
    text::escape_controls(&text::one_line(words, BRIEF)).into_owned()
}
