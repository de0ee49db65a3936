//! The storages that PyTorch keeps beside a pickle, and how the pickle refers to them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::graph::{Graph, Id, Node};
use crate::backend::Storage;
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::formats::blob::Blob;
use crate::formats::cursor::Cursor;
use crate::formats::narrow::StoredType;

/// The first pickle of a legacy file.
const LEGACY_MAGIC: i128 = 0x1950_a86a_20f9_469c_fc6c;

/// Each class of storage, less the word `Storage`, with its dtype.
const CLASSES: [(&str, DType); 18] = [
    ("Untyped", DType::U8),
    ("Bool", DType::Bool),
    ("Byte", DType::U8),
    ("Char", DType::I8),
    ("Short", DType::I16),
    ("Int", DType::I32),
    ("Long", DType::I64),
    ("Half", DType::F16),
    ("BFloat16", DType::BF16),
    ("Float", DType::F32),
    ("Double", DType::F64),
    ("ComplexFloat", DType::C64),
    ("ComplexDouble", DType::C128),
    ("QInt8", DType::I8),
    ("QInt32", DType::I32),
    ("QUInt8", DType::U8),
    ("QUInt4x2", DType::U8),
    ("QUInt2x4", DType::U8),
];

/// Whether a tensor shows its storage with the sign of the real, and of the imaginary part, flipped.
pub type Flips = [bool; 2];

/// How the pickle names a storage: `("storage", class, key, device, count)`.
pub struct Reference {
    pub key: String,
    pub class: &'static str,
    pub dtype: DType,
    pub device: String,
    pub count: usize,
    /// In the oldest files, a storage can be a view of another, from this element on.
    pub start: isize,
}

impl Reference {
    pub fn read(graph: &Graph, id: Id) -> Option<Self> {
        let &Node::Persistent(parts) = graph.node(id) else { return None };
        let &[_, class, key, device, count, ref view @ ..] = graph.items(parts)? else { return None };
        let class = graph.global(class)?.rsplit('.').next()?.strip_suffix("Storage")?;
        let &(class, dtype) = CLASSES.iter().find(|(name, _)| *name == class)?;
        let start = view.first().and_then(|&view| graph.int(*graph.items(view)?.get(1)?)).unwrap_or(0);
        let (key, device) = (format!("{:.200}", graph.text(key)?), format!("{:.40}", graph.text(device)?));
        Some(Self { key, class, dtype, device, count: graph.size(count)?, start: start.try_into().ok()? })
    }
}

#[derive(Default)]
pub struct Storages {
    stored: IndexMap<String, Blob>,
    pub big_endian: bool,
    used: HashSet<usize>,
    /// By place in `stored`, flipped signs and narrow type, so that views share what they shared.
    made: HashMap<(usize, Flips, &'static str), Arc<Storage>>,
}

impl Storages {
    pub fn new(stored: impl IntoIterator<Item = (String, Blob)>, big_endian: bool) -> Self {
        Self { stored: stored.into_iter().collect(), big_endian, ..Self::default() }
    }

    pub(super) fn insert(&mut self, key: String, bytes: Blob) {
        self.stored.entry(key).or_insert(bytes);
    }

    fn claim(&mut self, key: &str) -> Result<(usize, Blob)> {
        let missing = || error!("the file is incomplete: storage {key:?} is missing");
        let (index, _, bytes) = self.stored.get_full(key).ok_or_else(missing)?;
        self.used.insert(index);
        Ok((index, bytes.clone()))
    }

    pub fn bytes(&mut self, key: &str) -> Result<Blob> {
        Ok(self.claim(key)?.1)
    }

    pub(super) fn check_size(&mut self, reference: &Reference) -> Result<()> {
        let Reference { key, count, dtype, .. } = reference;
        let (len, item_size) = (self.bytes(key)?.len(), dtype.size());
        if count.checked_mul(item_size) != Some(len) {
            bail!("the header is wrong: storage {key:?} claims {count} × {item_size} bytes, and has {len}");
        }
        Ok(())
    }

    pub(super) fn storage(&mut self, key: &str, stored_type: StoredType, flips: Flips) -> Result<Arc<Storage>> {
        let (index, bytes) = self.claim(key)?;
        let narrow = if let StoredType::Narrow(_) = stored_type { stored_type.name() } else { "" };
        let make = || {
            let (dtype, count) = (stored_type.dtype(), bytes.len() * 8 / stored_type.bits());
            let bytes = stored_type.decode(bytes, count).native(dtype, self.big_endian && narrow.is_empty());
            let part = dtype.real().size();
            let bytes = match flips {
                [false, false] => bytes,
                [true, true] => bytes.with_each_word(part, flip_sign),
                [false, true] => bytes.with_each_word(2 * part, flip_sign),
                [true, false] => bytes.with_each_word(part, flip_sign).with_each_word(2 * part, flip_sign),
            };
            bytes.into_storage()
        };
        Ok(Arc::clone(self.made.entry((index, flips, narrow)).or_insert_with(make)))
    }

    pub fn unused(&self) -> impl Iterator<Item = (&str, Blob)> {
        let unused =
            self.stored.iter().enumerate().filter(|(index, (_, bytes))| !self.used.contains(index) && bytes.len() > 0);
        unused.map(|(_, (key, bytes))| (key.as_str(), bytes.clone()))
    }
}

/// Negates the last float in `word`.
fn flip_sign(word: &mut [u8]) {
    word[word.len() - 1] ^= 0x80;
}

pub fn is_legacy_magic(first: &Graph) -> bool {
    first.int(first.root) == Some(LEGACY_MAGIC)
}

/// What follows the magic number of a legacy file: four more pickles, and then the storages.
pub fn read_legacy(input: &mut Cursor) -> Result<(Graph, Storages)> {
    let mut next = || Graph::read(input);
    let (_version, _system, graph, order) = (next()?, next()?, next()?, next()?);
    let references = graph.ids().filter_map(|id| Reference::read(&graph, id));
    let dtypes: HashMap<_, _> = references.map(|reference| (reference.key, reference.dtype)).collect();

    // Each storage is its count of elements and then those, little-endian on any machine.
    let mut storages = Storages::default();
    for &key in order.items(order.root).unwrap_or_default() {
        let known = order.text(key).and_then(|key| dtypes.get_key_value(key));
        let (key, dtype) = known.ok_or_else(|| error!("it lists a storage of no known type"))?;
        let len = input.unsigned(8)?.saturating_mul(dtype.size());
        storages.insert(key.clone(), graph.source.part(input.position, len, format_args!("the storage {key:?}"))?);
        input.position += len;
    }
    Ok((graph, storages))
}
