//! The functions by which PyTorch rebuilds a tensor, read as the layouts that their arguments state.

use std::path::Path;
use std::sync::Arc;

use super::entries::Reader;
use super::graph::{Graph, Id};
use super::storages::{self, Flips, Reference, Storages};
use crate::backend::{Device, Storage};
use crate::dtype::{DType, Family};
use crate::error::{Error, Result, error};
use crate::formats::cursor::Cursor;
use crate::formats::narrow::StoredType;
use crate::formats::{Entry, Stored, blob};
use crate::layout::Layout;
use crate::text;

/// How `pickle.dump` writes a storage: as a call on a whole legacy file.
const EMBEDDED: &str = "torch.storage._load_from_bytes";

pub fn is_rebuilder(class: &str) -> bool {
    let (module, name) = class.rsplit_once('.').unwrap_or_default();
    class == EMBEDDED
        || (name.starts_with("_rebuild") && matches!(module, "torch._utils" | "torch._tensor" | "torch.tensor"))
}

fn damaged() -> Error {
    error!("its pickle is damaged: a tensor lacks a valid storage, shape, strides or offset")
}

/// A tensor of the dtype that PyTorch calls `dtype`, over the storage `key`.
pub fn view(
    storages: &mut Storages,
    key: &str,
    dtype: &str,
    layout: Layout,
    flips: Flips,
    path: &Path,
) -> Result<Entry> {
    let stored_type = StoredType::named(dtype).filter(|found| found.dtype().is_inexact() || flips == Flips::default());
    let placed = stored_type.and_then(|found| Some((found, in_elements(&layout, found)?)));
    let Some((stored_type, layout)) = placed else {
        let form = format!("{dtype} {}", text::list(layout.shape()));
        let stored = Stored::new(format!("{form}, {layout:?}, {flips:?}"), storages.bytes(key)?)?;
        return Ok(Entry::unread(format!("a tensor of a dtype that tx lacks: {form}"), Some(stored)));
    };
    blob::loaded(storages.storage(key, stored_type, flips)?, stored_type.dtype(), layout, path).map(Entry::Tensor)
}

/// PyTorch counts a pair of 4-bit floats as one element of the last axis.
fn in_elements(layout: &Layout, stored_type: StoredType) -> Option<Layout> {
    if stored_type.bits() >= 8 {
        return Some(layout.clone());
    }
    let (mut shape, mut strides) = (layout.shape().to_vec(), layout.strides().to_vec());
    let (size, stride) = (shape.pop().unwrap_or(1), strides.pop().unwrap_or(1));
    let doubled = strides.iter().map(|stride| stride.checked_mul(2));
    let strides: Vec<_> = doubled.chain([(stride == 1 || size <= 1).then_some(1)]).collect::<Option<_>>()?;
    shape.push(size.checked_mul(2)?);
    Layout::new(&shape, &strides, layout.offset().checked_mul(2)?).ok()
}

impl Reader<'_> {
    /// What the function `name` rebuilds, or `None` if its parts are to be listed as any object's are.
    pub(super) fn rebuilt(&mut self, id: Id, name: &str, arguments: &[Id]) -> Result<Option<Entry>> {
        let graph = self.graph;
        let dtype_name = |id| graph.global(id).map_or("unnamed", |name| name.trim_start_matches("torch."));
        let (name, arguments) = match (name, arguments) {
            // A subclass, or a tensor with attributes, wraps the plain call.
            ("_rebuild_from_type" | "_rebuild_from_type_v2", &[function, _, arguments, state]) => {
                match graph.global(function).and_then(|name| name.strip_prefix("torch._utils.")) {
                    Some("_rebuild_wrapper_subclass") if self.holds_data(state) => return self.entry(state).map(Some),
                    name => (name.unwrap_or_default(), graph.items(arguments).unwrap_or_default()),
                }
            }
            plain => plain,
        };
        Ok(Some(match (name, arguments) {
            ("_load_from_bytes", _) => self.whole_storage(id)?,
            ("_rebuild_tensor" | "_rebuild_tensor_v2", &[storage, offset, shape, strides, ref rest @ ..]) => {
                self.tensor([storage, offset, shape, strides], None, rest.get(2))?
            }
            ("_rebuild_tensor_v3", &[storage, offset, shape, strides, _, _, dtype, ref rest @ ..]) => {
                self.tensor([storage, offset, shape, strides], Some(dtype_name(dtype)), rest.first())?
            }
            ("_rebuild_qtensor", &[storage, offset, shape, strides, parameters, ..]) => {
                let integers = self.tensor([storage, offset, shape, strides], None, None)?;
                self.quantised(integers, graph.items(parameters).ok_or_else(damaged)?)?
            }
            ("_rebuild_meta_tensor_no_storage", &[dtype, shape, strides, ..]) => {
                self.meta_tensor(dtype_name(dtype), layout(graph, shape, strides, 0)?)?
            }
            (
                "_rebuild_parameter"
                | "_rebuild_parameter_with_state"
                | "_rebuild_device_tensor_from_cpu_tensor"
                | "_rebuild_device_tensor_from_numpy",
                &[data, ..],
            ) => self.entry(data)?,
            ("_rebuild_sparse_tensor" | "_rebuild_sparse_csr_tensor", &[kind, parts]) => self.sparse(kind, parts)?,
            ("_rebuild_wrapper_subclass", &[class, ..]) => {
                Entry::unread(format!("a tensor subclass ({})", graph.global(class).unwrap_or("unnamed")), None)
            }
            _ => return Ok(None),
        }))
    }

    /// A storage that was saved by itself, as one axis.
    pub(super) fn whole_storage(&mut self, id: Id) -> Result<Entry> {
        let Some(Reference { key, dtype, count, .. }) = self.storage(id)? else {
            return Ok(Entry::unread("a reference to something outside the pickle", None));
        };
        let (layout, path) = (Layout::contiguous(&[count])?, self.graph.source.path());
        view(&mut self.storages, &key, dtype.name(), layout, Flips::default(), path)
    }

    fn storage(&mut self, id: Id) -> Result<Option<Reference>> {
        let reference = match self.graph.call(id) {
            Some((EMBEDDED, &[file], _)) => self.embedded_storage(id, file)?,
            _ => Reference::read(self.graph, id),
        };
        let Some(reference) = reference else { return Ok(None) };
        self.storages.check_size(&reference)?;
        if reference.device != "cpu" {
            self.notes.insert(format!("tensors that were saved from {} are mapped on the cpu", reference.device));
        }
        Ok(Some(reference))
    }

    fn embedded_storage(&mut self, id: Id, file: Id) -> Result<Option<Reference>> {
        let Some(file) = self.bytes(file)? else { return Ok(None) };
        let mut input = Cursor::new(&file, 0);
        if !storages::is_legacy_magic(&Graph::read(&mut input)?) {
            return Ok(None);
        }
        let (graph, mut storages) = storages::read_legacy(&mut input)?;
        let Some(reference) = Reference::read(&graph, graph.root) else { return Ok(None) };
        let (key, bytes) = (format!("#{id}"), storages.bytes(&reference.key)?);
        self.spend(input.position - bytes.len())?;
        self.storages.insert(key.clone(), bytes);
        Ok(Some(Reference { key, ..reference }))
    }

    fn tensor(&mut self, placement: [Id; 4], dtype: Option<&str>, flags: Option<&Id>) -> Result<Entry> {
        let (graph, [storage, offset, shape, strides]) = (self.graph, placement);
        let reference = self.storage(storage)?.ok_or_else(damaged)?;
        let offset = graph.int(offset).and_then(|offset| reference.start.checked_add(offset.try_into().ok()?));
        let layout = layout(graph, shape, strides, offset.filter(|&offset| offset >= 0).ok_or_else(damaged)?)?;
        let dtype = dtype.unwrap_or(match reference.class {
            "QUInt4x2" => "quint4x2",
            "QUInt2x4" => "quint2x4",
            _ => reference.dtype.name(),
        });

        // `x.conj()` and `x.conj().imag` only set a flag, and it is saved as one.
        let is_set = |flag| flags.and_then(|&flags| graph.int(graph.field(flags, flag)?)) == Some(1);
        let (negated, conjugated) = (is_set("neg"), is_set("conj") && reference.dtype.family() == Family::Complex);
        view(&mut self.storages, &reference.key, dtype, layout, [negated, negated != conjugated], graph.source.path())
    }

    fn meta_tensor(&self, dtype: &str, layout: Layout) -> Result<Entry> {
        let Some(StoredType::Plain(dtype)) = StoredType::named(dtype) else {
            return self.reference(&format!("a meta tensor of {dtype} {}", text::list(layout.shape())));
        };
        let storage = Storage::absent(Device::Meta, layout.extent().end.max(0) as usize * dtype.size());
        blob::loaded(Arc::new(storage), dtype, layout, self.graph.source.path()).map(Entry::Tensor)
    }

    /// A quantised tensor as a dict of what is stored, under the names of the methods that give each part.
    fn quantised(&mut self, integers: Entry, parameters: &[Id]) -> Result<Entry> {
        let mut parts = vec![("int_repr".to_owned(), integers)];
        let names = [("q_scale", Some(DType::F64)), ("q_zero_point", Some(DType::I64)), ("q_axis", None)];
        for (&id, (name, dtype)) in parameters.iter().skip(1).zip(names) {
            let part = match (self.entry(id)?, dtype) {
                (Entry::Scalar(number), Some(dtype)) => self.scalar_tensor(number, dtype)?,
                (part, _) => part,
            };
            parts.push((name.into(), part));
        }
        Entry::named(parts)
    }

    /// A sparse tensor as a dict of its layout and its dense parts.
    fn sparse(&mut self, kind: Id, parts: Id) -> Result<Entry> {
        let (kind, parts) = (self.entry(kind)?, self.graph.items(parts).ok_or_else(damaged)?);
        let names = match &kind {
            Entry::Str(kind) if kind.ends_with("coo") => ["indices", "values", "size", "is_coalesced"],
            Entry::Str(kind) if kind.ends_with("sc") => ["ccol_indices", "row_indices", "values", "size"],
            _ => ["crow_indices", "col_indices", "values", "size"],
        };
        let parts = names.map(str::to_owned).into_iter().zip(self.sequence(parts)?);
        Entry::named(Some(("layout".into(), kind)).into_iter().chain(parts))
    }
}

fn layout(graph: &Graph, shape: Id, strides: Id, offset: isize) -> Result<Layout> {
    let (shape, strides) = graph.numbers(shape).zip(graph.numbers(strides)).ok_or_else(damaged)?;
    Layout::new(&shape, &strides, offset)
}
