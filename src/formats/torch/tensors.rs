//! The functions by which PyTorch rebuilds a tensor, read as the layouts that their arguments state.

use std::sync::Arc;

use super::entries::Reader;
use super::graph::Graph;
use super::pickle::{Id, Node};
use crate::backend::{Device, Storage};
use crate::dtype::{DType, Family};
use crate::error::{Error, Result, bail, error};
use crate::formats::Entry;
use crate::formats::blob;
use crate::layout::Layout;

/// Each class of storage, less the word `Storage`, with its dtype if tx has it, and its item size.
const STORAGE_CLASSES: [(&str, Option<DType>, usize); 18] = [
    ("Untyped", Some(DType::U8), 1),
    ("Bool", Some(DType::Bool), 1),
    ("Byte", Some(DType::U8), 1),
    ("Char", Some(DType::I8), 1),
    ("Short", Some(DType::I16), 2),
    ("Int", Some(DType::I32), 4),
    ("Long", Some(DType::I64), 8),
    ("Half", Some(DType::F16), 2),
    ("BFloat16", Some(DType::BF16), 2),
    ("Float", Some(DType::F32), 4),
    ("Double", Some(DType::F64), 8),
    ("ComplexFloat", Some(DType::C64), 8),
    ("ComplexDouble", Some(DType::C128), 16),
    ("QInt8", None, 1),
    ("QInt32", None, 4),
    ("QUInt8", None, 1),
    ("QUInt4x2", None, 1),
    ("QUInt2x4", None, 1),
];

/// Whether a tensor shows its storage with the sign of the real, and of the imaginary part, flipped.
type Flips = [bool; 2];

/// How the pickle names a storage: `("storage", class, key, device, count)`.
pub struct Reference<'a> {
    pub key: &'a str,
    pub item_size: usize,
    dtype: Option<DType>,
    device: &'a str,
    count: usize,
    /// In the oldest files, a storage can be a view of another, from this element on.
    start: isize,
}

impl<'a> Reference<'a> {
    pub fn read(graph: &'a Graph, id: Id) -> Option<Self> {
        let &Node::Persistent(parts) = graph.node(id) else { return None };
        let &[_, class, key, device, count, ref view @ ..] = graph.items(parts)? else { return None };
        let class = graph.global(class)?.rsplit('.').next()?.strip_suffix("Storage")?;
        let &(_, dtype, item_size) = STORAGE_CLASSES.iter().find(|(name, ..)| *name == class)?;
        let start = view.first().and_then(|&view| graph.int(*graph.items(view)?.get(1)?)).unwrap_or(0);
        let (count, start) = (graph.int(count)?.try_into().ok()?, start.try_into().ok()?);
        Some(Self { key: graph.text(key)?, item_size, dtype, device: graph.text(device)?, count, start })
    }
}

fn damaged() -> Error {
    error!("its pickle is damaged: a tensor lacks a valid storage, shape, strides or offset")
}

impl<'a> Reader<'a> {
    /// The result of the function `name` of `torch._utils` or `torch._tensor`, if it is a known one.
    pub fn rebuilt(&mut self, name: &str, arguments: &[Id]) -> Result<Option<Entry>> {
        let graph = self.graph;
        let (name, arguments) = match (name, arguments) {
            // A subclass, or a tensor with attributes, wraps the plain call.
            ("_rebuild_from_type" | "_rebuild_from_type_v2", &[function, _, arguments, _]) => {
                let name = graph.global(function).and_then(|name| name.strip_prefix("torch._utils."));
                (name.unwrap_or_default(), graph.items(arguments).unwrap_or_default())
            }
            plain => plain,
        };
        let opaque = |what: &str| Entry::unread(what, None);
        Ok(Some(match (name, arguments) {
            ("_rebuild_tensor" | "_rebuild_tensor_v2", &[storage, offset, shape, strides, ref rest @ ..]) => {
                self.view(storage, [offset, shape, strides], None, rest.get(2))?
            }
            ("_rebuild_tensor_v3", &[storage, offset, shape, strides, _, _, dtype, ref rest @ ..]) => {
                match self.dtype(dtype) {
                    Ok(dtype) => self.view(storage, [offset, shape, strides], Some(dtype), rest.first())?,
                    Err(lacking) => lacking,
                }
            }
            ("_rebuild_meta_tensor_no_storage", &[dtype, shape, strides, ..]) => match self.dtype(dtype) {
                Ok(dtype) => {
                    let layout = self.layout(shape, strides, 0)?;
                    let storage = Storage::absent(Device::Meta, layout.extent().end.max(0) as usize * dtype.size());
                    self.bind(Arc::new(storage), dtype, layout)?
                }
                Err(lacking) => lacking,
            },
            (
                "_rebuild_parameter"
                | "_rebuild_parameter_with_state"
                | "_rebuild_device_tensor_from_cpu_tensor"
                | "_rebuild_device_tensor_from_numpy",
                &[data, ..],
            ) => self.entry(data)?,
            ("_rebuild_qtensor", _) => opaque("a tensor in one of PyTorch's quantised dtypes"),
            ("_rebuild_sparse_tensor" | "_rebuild_sparse_csr_tensor", _) => opaque("a sparse tensor"),
            ("_rebuild_nested_tensor", _) => opaque("a nested tensor"),
            ("_rebuild_wrapper_subclass", &[class, ..]) => {
                opaque(&format!("a tensor subclass ({})", graph.global(class).unwrap_or("unnamed")))
            }
            _ => return Ok(None),
        }))
    }

    /// A storage that was saved by itself, as one axis.
    pub fn whole_storage(&mut self, id: Id) -> Result<Entry> {
        match Reference::read(self.graph, id) {
            Some(reference @ Reference { dtype: Some(dtype), count, .. }) => {
                let storage = self.storage(&reference, dtype, Flips::default())?;
                self.bind(storage, dtype, Layout::contiguous(&[count])?)
            }
            _ => Ok(Entry::unread("a reference to something outside the pickle", None)),
        }
    }

    /// The dtype, or the entry that stands for a tensor of one that tx lacks.
    #[allow(clippy::result_large_err)]
    fn dtype(&self, id: Id) -> Result<DType, Entry> {
        let name = self.graph.global(id).unwrap_or("unnamed");
        let dtype = DType::ALL.into_iter().find(|dtype| name.strip_prefix("torch.") == Some(dtype.name()));
        dtype.ok_or_else(|| Entry::unread(format!("a tensor of a dtype that tx lacks: {name}"), None))
    }

    fn layout(&self, shape: Id, strides: Id, offset: isize) -> Result<Layout> {
        let (shape, strides) = self.graph.numbers(shape).zip(self.graph.numbers(strides)).ok_or_else(damaged)?;
        Layout::new(&shape, &strides, offset)
    }

    fn view(&mut self, storage: Id, placement: [Id; 3], dtype: Option<DType>, flags: Option<&Id>) -> Result<Entry> {
        let (graph, [offset, shape, strides]) = (self.graph, placement);
        if let Some(("torch.storage._load_from_bytes", ..)) = graph.call(storage) {
            return Ok(Entry::unread("a tensor saved by pickle.dump instead of torch.save", None));
        }
        let reference = Reference::read(graph, storage).ok_or_else(damaged)?;
        let dtype = dtype.or(reference.dtype).ok_or_else(damaged)?;
        let offset = graph.int(offset).and_then(|offset| reference.start.checked_add(offset.try_into().ok()?));
        let layout = self.layout(shape, strides, offset.filter(|&offset| offset >= 0).ok_or_else(damaged)?)?;

        // `x.conj()` and `x.conj().imag` only set a flag, and it is saved as one.
        let is_set = |flag| flags.and_then(|&flags| graph.int(graph.field(flags, flag)?)) == Some(1);
        let (negated, conjugated) = (is_set("neg"), is_set("conj") && dtype.family() == Family::Complex);
        if negated && !dtype.is_inexact() {
            return Ok(Entry::unread("an integer tensor with a pending negation", None));
        }
        let storage = self.storage(&reference, dtype, [negated, negated != conjugated])?;
        self.bind(storage, dtype, layout)
    }

    fn storage(&mut self, reference: &Reference<'a>, dtype: DType, flips: Flips) -> Result<Arc<Storage>> {
        let &Reference { key, device, count, item_size, .. } = reference;
        self.spend(key.len() + device.len())?;
        if let Some(storage) = self.storages.get(&(key, flips)) {
            return Ok(Arc::clone(storage));
        }
        let stored =
            self.stored.get(key).ok_or_else(|| error!("the file is incomplete: storage {key:?} is missing"))?;
        if count.checked_mul(item_size) != Some(stored.len()) {
            bail!("the header is wrong: storage {key:?} claims {count} × {item_size} bytes, and has {}", stored.len());
        }
        if device != "cpu" {
            self.notes.insert(format!("tensors that were saved from {device:.40} are mapped on the cpu"));
        }
        let mut bytes = stored.clone().native(dtype, self.big_endian);
        let part = dtype.real().size();
        bytes = match flips {
            [false, false] => bytes,
            [true, true] => bytes.with_each_word(part, flip_sign),
            [false, true] => bytes.with_each_word(2 * part, flip_sign),
            [true, false] => bytes.with_each_word(part, flip_sign).with_each_word(2 * part, flip_sign),
        };
        Ok(Arc::clone(self.storages.entry((key, flips)).or_insert(bytes.into_storage())))
    }

    pub fn bind(&self, storage: Arc<Storage>, dtype: DType, layout: Layout) -> Result<Entry> {
        blob::loaded(storage, dtype, layout, self.graph.source.path()).map(Entry::Tensor)
    }
}

/// Negates the last float in `word`.
fn flip_sign(word: &mut [u8]) {
    word[word.len() - 1] ^= 0x80;
}
