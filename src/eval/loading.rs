//! A file's entries as values, and values as entries to save.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use parking_lot::Mutex;

use super::convert::FromValue;
use super::{Object, Rules, Value};
use crate::backend::TaskHandle;
use crate::error::{Error, Result};
use crate::formats::{self, Entry, Opaque, Opened, Unread};
use crate::tensor::{Context, Tensor};
use crate::text;

/// The notes of one file that are shown; the rest are counted.
const MAX_NOTES: usize = 5;

/// The file that a container was loaded from.
#[derive(Clone)]
pub struct Origin {
    pub path: PathBuf,
    pub format: &'static str,
    pub metadata: Vec<(String, Value)>,
    /// Whether the entries are in the order that their author made them, and no library has sorted them.
    pub is_ordered: bool,
    /// The nodes of an ONNX model's graph.
    pub nodes: Vec<formats::Node>,
    /// The parts of the file that were not read, and that have no place in the container.
    pub unread: Vec<(String, Unread)>,
}

impl Object for Opaque {
    fn type_name(&self) -> &'static str {
        with_reason("opaque", &self.reason)
    }

    fn describe(&self) -> String {
        format!("<opaque: {}>", text::escape_controls(&self.reason))
    }
}

impl Object for Unread {
    fn type_name(&self) -> &'static str {
        with_reason("unread", &self.reason)
    }

    fn describe(&self) -> String {
        format!("<unread: {}>", text::escape_controls(&self.reason))
    }
}

/// The name of an entry's type holds its reason, so that every refusal to use the entry gives it.
/// Such names are static, so each is made once and kept.
fn with_reason(kind: &str, reason: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let (name, mut names) = (format!("{kind} entry ({})", text::escape_controls(reason)), NAMES.lock());
    let kept = names.get(&*name).copied().unwrap_or_else(|| name.leak());
    names.insert(kept);
    kept
}

/// What the file holds, under the rules of the library that writes its format.
pub fn load(context: &mut Context, path: &Path) -> Result<Value> {
    load_with(context, path, formats::open)
}

pub fn load_with(
    context: &mut Context,
    path: &Path,
    open: impl FnOnce(&Path, &TaskHandle) -> Result<Opened>,
) -> Result<Value> {
    afford(context, path)?;
    let opened = open(path, &context.task)?;
    Ok(adopt(context, path, opened))
}

fn afford(context: &Context, path: &Path) -> Result<()> {
    if context.is_preview() && !formats::opens_quickly(path) { Err(Error::known_after_enter()) } else { Ok(()) }
}

/// The value of an opened file. Its notes go to the context, which also starts to watch it.
pub fn adopt(context: &mut Context, path: &Path, opened: Opened) -> Value {
    let is_numpy = |tensor: &Tensor| opened.numpy || opened.numpy_tensors.contains(&tensor.step().id);
    let rules = &|tensor: &Tensor| if is_numpy(tensor) { Rules::NumPy } else { Rules::Torch };
    let metadata = opened.metadata.into_iter().map(|(key, entry)| (key, to_value(entry, rules))).collect();
    let unread = opened.unread.iter().map(|(name, part)| format!("{name:?} is not read: it is {}", part.reason));
    let notes = unread.chain(opened.notes).collect_vec();
    let Opened { format, is_ordered, nodes, unread, .. } = opened;
    let origin = Origin { path: path.into(), format, metadata, is_ordered, nodes, unread };

    let more = notes.len().checked_sub(MAX_NOTES + 1).map(|more| format!("and {} more notes", more + 1));
    for note in notes.iter().take(MAX_NOTES).chain(&more) {
        context.note(format!("{}: {}", text::path(path), text::escape_controls(note)));
    }
    context.state.files.extend(opened.files);
    to_value(opened.root, rules).with_origin(origin)
}

fn to_value(entry: Entry, rules: &dyn Fn(&Tensor) -> Rules) -> Value {
    let inner = |entry| to_value(entry, rules);
    match entry {
        Entry::Tensor(tensor) => rules(&tensor).value(tensor),
        Entry::Dict(dict) => Value::dict(dict.into_iter().map(|(key, entry)| (key.into(), inner(entry)))),
        Entry::List(items) => Value::list(items.into_iter().map(inner)),
        Entry::Tuple(items) => Value::tuple(items.into_iter().map(inner)),
        Entry::Scalar(number) => number.into(),
        Entry::Str(text) => text.into(),
        Entry::None => Value::None,
        Entry::Opaque(opaque) => Value::object(opaque),
        Entry::Unread(unread) => Value::object(unread),
    }
}

/// A number, or a sequence of numbers, becomes a tensor. So does a sequence of tensors if `stack` is set.
pub fn to_entry(context: &mut Context, value: &Value, rules: Rules, stack: bool) -> Result<Entry> {
    let mut inner = |value: &Value| to_entry(context, value, rules, stack);
    Ok(match value {
        Value::Dict(dict) => Entry::Dict(
            dict.get().iter().map(|(key, value)| Ok::<_, Error>((key.into(), inner(value)?))).try_collect()?,
        ),
        _ if let Some(items) = value.as_sequence().filter(|_| !stack && !is_numeric(value)) => {
            Entry::List(items.iter().map(inner).try_collect()?)
        }
        Value::Array(array) => Entry::Tensor(array.get().tensor.clone()),
        _ if stack || is_numeric(value) => Entry::Tensor(Tensor::from_value(value, context, rules)?),
        _ => Entry::opaque(value.type_name(), None),
    })
}

fn is_numeric(value: &Value) -> bool {
    value.as_sequence().map_or(value.as_scalar().is_some(), |items| items.iter().all(is_numeric))
}
