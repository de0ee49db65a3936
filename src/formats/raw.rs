//! Dumps with no header: the caller says what the bytes are.

use std::path::Path;

use super::blob::{self, Blob};
use super::write::Sink;
use super::{Element, Entry, Opened, sniff, write_atomically};
use crate::backend::TaskHandle;
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::tensor::Tensor;
use crate::text;

/// One axis of `count` elements from byte `offset`, or of as many whole ones as there are.
pub fn open(path: &Path, dtype: DType, big_endian: bool, count: Option<usize>, offset: usize) -> Result<Tensor> {
    super::naming(path, || elements(&Blob::open(path)?, Element { dtype, big_endian }, count, offset))
}

/// As [`open`], with notes on what suggests that the caller is mistaken.
pub fn open_dump(path: &Path, element: Element, count: Option<usize>, offset: usize) -> Result<Opened> {
    super::naming(path, || {
        let file = Blob::open(path)?;
        let tensor = elements(&file, element, count, offset)?;
        let (found, unused) = (tensor.count(), file.len() - offset - tensor.nbytes());
        let notes = [
            count.filter(|&count| count > found).map(|count| format!("it holds only {found} of the {count} elements")),
            (count.is_none() && unused > 0).then(|| {
                format!("{} at its end make no whole {}", text::counted(unused, "byte", "bytes"), element.dtype)
            }),
            (offset == 0 && sniff::kind(&file)? == sniff::FileType::Npy)
                .then(|| "its .npy header is read as data too; load() reads it as a header".into()),
            element.big_endian.then(|| blob::BIG_ENDIAN_NOTE.into()),
        ];
        let mut opened = Opened { numpy: true, ..Opened::new("raw", Entry::Tensor(tensor)) };
        opened.notes.extend(notes.into_iter().flatten());
        opened.files.insert(&file);
        Ok(opened)
    })
}

fn elements(file: &Blob, element: Element, count: Option<usize>, offset: usize) -> Result<Tensor> {
    let Element { dtype, big_endian } = element;
    let Some(left) = file.len().checked_sub(offset) else {
        bail!("offset {offset} is past the end of its {} bytes", file.len());
    };
    let count = count.unwrap_or(usize::MAX).min(left / dtype.size());
    let bytes = file.part(offset, count * dtype.size(), "the data")?;
    bytes.native(dtype, big_endian).into_tensor(dtype, &[count])
}

/// Writes the elements in row-major order.
pub fn save(path: &Path, tensor: &Tensor, task: &TaskHandle) -> Result<()> {
    write_atomically(path, |out| Sink::new([tensor], task).elements(out, tensor))
}
