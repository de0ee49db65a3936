//! Loading and saving, as the library offers them.

use std::path::Path;

use super::{Entry, Format};
use crate::backend::TaskHandle;
use crate::error::{Result, bail};
use crate::tensor::Tensor;
use crate::text;

/// Every tensor in a file, an index of shards or a checkpoint's folder, in the file's order.
///
/// The format is told by content. The file is mapped, and writing to a tensor never changes it.
/// Nested entries get dotted names, such as `model.0.weight`; a lone tensor's name is empty.
/// Entries that are not tensors are left out.
pub fn load(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>> {
    let opened = super::open(path.as_ref(), &TaskHandle::default())?;
    let leaves = opened.root.leaves().into_iter();
    Ok(leaves.filter_map(|(name, entry)| Some((name, entry.as_tensor()?.clone()))).collect())
}

/// Writes named tensors as `.npz` or `.safetensors`, by the path's extension, whole or not at all.
pub fn save<'a>(path: impl AsRef<Path>, tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>) -> Result<()> {
    let entries = tensors.into_iter().map(|(name, tensor)| (name.to_owned(), Entry::Tensor(tensor.clone())));
    write(path.as_ref(), &Entry::named(entries)?)
}

impl Tensor {
    /// The tensor in a file that holds exactly one. See [`load`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        match <[_; 1]>::try_from(load(&path)?) {
            Ok([(_, tensor)]) => Ok(tensor),
            Err(tensors) => bail!("{}: it holds {} tensors, not one", text::path(path.as_ref()), tensors.len()),
        }
    }

    /// Writes `.npy`, `.npz`, `.safetensors`, `.png` or `.csv`, by the path's extension, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &Entry::Tensor(self.clone()))
    }
}

fn write(path: &Path, root: &Entry) -> Result<()> {
    super::save(path, Format::of(path)?, root, &[], &TaskHandle::default())
}
