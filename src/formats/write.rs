//! Saving: choosing the writer, and streaming elements to it.

use std::io::Write;
use std::path::Path;

use super::atomic::write_atomically;
use super::{Entry, npy, picture, safetensors, table};
use crate::backend::{Running, TaskHandle};
use crate::error::{Result, bail, error};
use crate::tensor::Tensor;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
    Png,
    Csv,
}

const EXTENSIONS: [(&str, Format); 5] = [
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("safetensors", Format::Safetensors),
    ("png", Format::Png),
    ("csv", Format::Csv),
];

impl Format {
    /// The format that a path's extension asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default();
        let known = EXTENSIONS.iter().find(|(name, _)| extension.eq_ignore_ascii_case(name));
        known.map(|&(_, format)| format).ok_or_else(|| {
            let names = EXTENSIONS.map(|(name, _)| format!(".{name}")).join(", ");
            error!("{}: its extension names no format that tx writes", text::path(path))
                .with_fix(format!("use one of {names}; x.tofile(path) writes a raw dump"))
        })
    }

    /// Whether it holds several tensors by name.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Npz | Self::Safetensors)
    }
}

/// Writes a tensor, or the tensors of a container under their dotted names, whole or not at all.
pub fn save(path: &Path, format: Format, root: &Entry, metadata: &[(String, String)], task: &TaskHandle) -> Result<()> {
    write_atomically(path, |out| {
        if !metadata.is_empty() && format != Format::Safetensors {
            bail!("only .safetensors keeps metadata");
        }
        let tensors = named_tensors(root, format)?;
        let sink = Sink::new(tensors.iter().map(|(_, tensor)| tensor), task);
        match format {
            Format::Npz => npy::write_archive(out, &tensors, &sink),
            Format::Safetensors => safetensors::write(out, &tensors, metadata, &sink),
            Format::Png => picture::write_png(out, &tensors[0].1, &sink),
            Format::Csv => table::write(out, &tensors[0].1, &sink),
            Format::Npy => npy::write(out, &tensors[0].1, &sink),
        }
    })
}

fn named_tensors(root: &Entry, format: Format) -> Result<Vec<(String, Tensor)>> {
    if let Entry::Tensor(tensor) = root {
        return Ok(vec![(if format == Format::Npz { "arr_0" } else { "tensor" }.into(), tensor.clone())]);
    }
    if !format.is_container() {
        return Err(error!("this format holds one tensor, not several").with_fix("save them as .npz or .safetensors"));
    }
    let leaves = root.leaves();
    Entry::named(leaves.iter().map(|(name, _)| (name.clone(), Entry::None)))?;
    let tensor = |(name, entry): (String, &Entry)| match entry.as_tensor() {
        Some(tensor) => Ok((name, tensor.clone())),
        None => {
            let kind = if let Entry::Opaque(other) = entry {
                format!(": its type is {}", other.reason)
            } else {
                String::new()
            };
            Err(error!("{name:?} is not a tensor{kind}").with_fix("save a dict that leaves it out"))
        }
    };
    leaves.into_iter().map(tensor).collect()
}

/// Streams tensors of any strides in constant memory, with progress.
pub struct Sink<'a> {
    task: &'a TaskHandle,
    running: Running<'a>,
}

impl<'a> Sink<'a> {
    pub fn new<'t>(tensors: impl IntoIterator<Item = &'t Tensor>, task: &'a TaskHandle) -> Self {
        let total = tensors.into_iter().map(Tensor::nbytes).fold(0, usize::saturating_add);
        Self { task, running: task.begin("saving", total) }
    }

    /// Shows `visit` the elements' bytes, in row-major order.
    pub fn chunks(&self, tensor: &Tensor, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        tensor.for_each_chunk(self.task, |bytes| {
            self.running.advance(bytes.len());
            visit(bytes)
        })
    }

    pub fn elements(&self, out: &mut dyn Write, tensor: &Tensor) -> Result<()> {
        self.chunks(tensor, |bytes| Ok(out.write_all(bytes)?))
    }
}
