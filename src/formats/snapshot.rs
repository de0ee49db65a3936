//! Snapshots and recordings from Python: safetensors files whose metadata holds an index, which gives
//! the order and nesting of the tensors and lays each over its storage. `docs/python.md` has the format.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::{Entry, Key, Opened, Unread, limits};
use crate::backend::{self, Device, Kernel, Operand, Storage, TaskHandle};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;

/// The key of the index in the metadata.
const INDEX: &str = "tensor_explorer";

const VERSION: u64 = 1;

/// The most characters of a list of names in a note.
const MAX_NAMES: usize = 60;

/// The file as its index describes it. Without an index that can be followed, it stays as it is stored.
pub fn interpret(mut opened: Opened) -> Opened {
    let Some(at) = opened.metadata.iter().position(|(key, _)| key == INDEX) else { return opened };
    if let (_, Entry::Str(index)) = opened.metadata.remove(at)
        && let Err(error) = follow(&index, &mut opened)
    {
        let reason = format!("an index of layouts that tx cannot follow, so the tensors are as stored ({error})");
        opened.unread.push((INDEX.into(), Unread { reason, stored: None }));
    }
    opened
}

/// Changes nothing if it fails.
fn follow(index: &str, opened: &mut Opened) -> Result<()> {
    limits::check_text(index.as_bytes())?;
    let index: Value = serde_json::from_str(index).map_err(|cause| error!("{cause}"))?;
    let version = index["version"].as_u64().ok_or_else(|| lacks("version"))?;
    if version > VERSION {
        bail!("its version, {version}, needs a later tx");
    }
    let Entry::Dict(stored) = &opened.root else { return Ok(()) };
    let format = if index["kind"] == "recording" { "recording" } else { "snapshot" };
    let (storages, used, numpy_tensors, partial) = Default::default();
    let mut reader = Reader { format, stored, storages, used, numpy_tensors, partial };
    reader.storages = items(&index, "storages")?.iter().map(|storage| reader.storage(storage)).try_collect()?;
    let Entry::Dict(mut root) = reader.entry(&index["tree"], "")? else { return Err(lacks("tree")) };

    // Another program may have added tensors and kept the metadata.
    for (key, entry) in stored.iter().filter(|(key, _)| !reader.used.contains(key)) {
        if root.insert(key.clone(), entry.clone()).is_some() {
            bail!("it does not account for the tensor {:?}", key.to_string());
        }
    }
    let Reader { numpy_tensors, partial, .. } = reader;
    let notes = items(&index, "notes")?.iter().filter_map(Value::as_str).map(str::to_owned);
    // Only the first few notes are shown, and this one must be.
    if !partial.is_empty() {
        let names = text::one_line(&partial.join(", "), MAX_NAMES);
        opened.notes.push(format!("the memory around {names} was too large to save, and reads as zeros"));
    }
    opened.notes.extend(notes);
    opened.is_ordered = true;
    (opened.root, opened.format, opened.numpy_tensors) = (Entry::Dict(root), format, numpy_tensors);
    Ok(())
}

struct Reader<'a> {
    format: &'static str,
    stored: &'a IndexMap<Key, Entry>,
    /// Each with whether its tensors bring their own values.
    storages: Vec<(Arc<Storage>, bool)>,
    /// The stored tensors that the index has named.
    used: HashSet<Key>,
    numpy_tensors: HashSet<u64>,
    /// The tensors that came without the rest of their storages.
    partial: Vec<String>,
}

impl<'a> Reader<'a> {
    /// The stored tensor that holds the bytes of a storage or the values of a tensor. Each serves once.
    fn data(&mut self, description: &Value) -> Result<Option<&'a Tensor>> {
        let Some(name) = description["data"].as_str() else { return Ok(None) };
        let key = Key::Str(name.into());
        match self.stored.get(&key).and_then(Entry::as_tensor) {
            Some(tensor) if self.used.insert(key) => Ok(Some(tensor)),
            Some(_) => bail!("it uses the tensor {name:?} twice"),
            None => bail!("it needs the tensor {name:?}, which is missing"),
        }
    }

    fn storage(&mut self, description: &Value) -> Result<(Arc<Storage>, bool)> {
        let len = number(description, "bytes")?;
        let device = description["device"].as_str().ok_or_else(|| lacks("device"))?;
        let (storage, is_partial) = match self.data(description)? {
            Some(whole) if whole.nbytes() == len => (Arc::clone(whole.storage()), false),
            Some(whole) => bail!("it gives {len} bytes to a storage that has {}", whole.nbytes()),
            None if device == "meta" => (Arc::new(Storage::absent(Device::Meta, len)), false),
            None => (Arc::new(Storage::boxed(backend::sparse_host_memory(len)?)), true),
        };
        if !matches!(device, "cpu" | "meta") {
            storage.origin.get_or_init(|| text::escape_controls(&text::one_line(device, 24)).into_owned());
        }
        Ok((storage, is_partial))
    }

    /// JSON's own limit on nesting bounds the recursion.
    fn entry(&mut self, node: &Value, name: &str) -> Result<Entry> {
        let (kind, content) = node.as_object().and_then(|node| node.iter().next()).ok_or_else(|| lacks("tree"))?;
        let below = |key: &Key| if name.is_empty() { key.to_string() } else { format!("{name}.{key}") };
        Ok(match (kind.as_str(), content) {
            ("tensor", _) => {
                Entry::Tensor(self.tensor(content, name).map_err(|error| error.about(format!("{name:?}")))?)
            }
            ("dict", Value::Array(pairs)) => {
                let mut dict = IndexMap::new();
                for pair in pairs {
                    let key = pair[0].as_str().map(|key| Key::Str(key.into()));
                    let key = key.or(pair[0].as_i64().map(|key| Key::Int(key.into()))).ok_or_else(|| lacks("key"))?;
                    if dict.insert(key.clone(), self.entry(&pair[1], &below(&key))?).is_some() {
                        bail!("it uses the name {:?} twice", below(&key));
                    }
                }
                Entry::Dict(dict)
            }
            ("list" | "tuple", Value::Array(nodes)) => {
                let entries = (0..).zip(nodes).map(|(index, node)| self.entry(node, &below(&Key::Int(index))));
                (if kind == "list" { Entry::List } else { Entry::Tuple })(entries.try_collect()?)
            }
            ("value", Value::Null) => Entry::None,
            ("value", &Value::Bool(flag)) => Entry::Scalar(Scalar::Bool(flag)),
            ("value", _) => Entry::Scalar(Scalar::Int(number::<i64>(node, "value")?.into())),
            ("float", Value::String(digits)) => {
                Entry::Scalar(Scalar::Float(digits.parse().map_err(|_| lacks("float"))?))
            }
            _ => return Err(lacks("tree")),
        })
    }

    fn tensor(&mut self, description: &Value, name: &str) -> Result<Tensor> {
        let dtype = DType::ALL.into_iter().find(|dtype| description["dtype"] == dtype.name());
        let dtype = dtype.ok_or_else(|| lacks("dtype"))?;
        let (shape, strides) = (numbers(description, "shape")?, numbers(description, "strides")?);
        let layout = Layout::new(&shape, &strides, number(description, "offset")?)?;
        let storage = self.storages.get(number::<usize>(description, "storage")?).cloned();
        let (storage, is_partial) = storage.ok_or_else(|| lacks("storage"))?;

        let place = storage.origin.get().map(|device| format!(", where it was on {device}")).unwrap_or_default();
        let tensor =
            Tensor::from_storage(storage, dtype, layout, "load", &format!("a {} from Python{place}", self.format))?;
        if is_partial {
            scatter(self.data(description)?.ok_or_else(|| lacks("data"))?, &tensor)?;
            self.partial.push(name.to_owned());
        }
        if description["rules"] == "numpy" {
            self.numpy_tensors.insert(tensor.step().id);
        }
        Ok(if description["read_only"] == true { tensor.into_read_only("it was so in Python") } else { tensor })
    }
}

/// Puts the values, which are stored in row-major order, where `target` has its elements.
fn scatter(values: &Tensor, target: &Tensor) -> Result<()> {
    if values.nbytes() != target.nbytes() {
        bail!("its values take {} bytes, not {}", values.nbytes(), target.nbytes());
    }
    let (dtype, packed) = (target.dtype(), Layout::contiguous(target.shape())?);
    let out = Operand { storage: target.storage(), dtype, layout: target.layout() };
    let source = Operand { storage: values.storage(), dtype, layout: &packed };
    backend::run(Kernel::Copy, out, &[source], &TaskHandle::default())
}

fn lacks(field: &str) -> Error {
    error!("it lacks a valid {field:?}")
}

fn items<'a>(object: &'a Value, field: &str) -> Result<&'a Vec<Value>> {
    object[field].as_array().ok_or_else(|| lacks(field))
}

fn number<T: TryFrom<i64>>(object: &Value, field: &str) -> Result<T> {
    convert(&object[field]).ok_or_else(|| lacks(field))
}

fn numbers<T: TryFrom<i64>>(object: &Value, field: &str) -> Result<Vec<T>> {
    items(object, field)?.iter().map(|item| convert(item).ok_or_else(|| lacks(field))).collect()
}

fn convert<T: TryFrom<i64>>(number: &Value) -> Option<T> {
    number.as_i64()?.try_into().ok()
}
