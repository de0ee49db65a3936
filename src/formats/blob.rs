//! A tensor's bytes as a file keeps them, and the steps from there to a tensor.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::Entry;
use crate::backend::{Decoder, FileBytes, Packing, Storage};
use crate::dtype::DType;
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;

pub const BIG_ENDIAN_NOTE: &str = "the data is big-endian; its values are shown in native byte order";

/// A run of bytes that nothing has read yet.
#[derive(Clone)]
pub enum Blob {
    Plain(FileBytes),
    Encoded { decoder: Arc<dyn Decoder>, start: usize, len: usize },
}

impl Blob {
    pub fn encoded(len: usize, decoder: impl Decoder + 'static) -> Self {
        Self::Encoded { decoder: Arc::new(decoder), start: 0, len }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Plain(bytes) => bytes.len(),
            Self::Encoded { len, .. } => *len,
        }
    }

    /// The `len` bytes from `start` that `what` needs.
    pub fn part(&self, start: usize, len: usize, what: &str) -> Result<Self> {
        match self {
            Self::Plain(bytes) => part(bytes, start, len, what).map(Self::Plain),
            _ if start.saturating_add(len) > self.len() => Err(cut_short(what, len, self.len().saturating_sub(start))),
            Self::Encoded { decoder, start: base, .. } => {
                Ok(Self::Encoded { decoder: Arc::clone(decoder), start: base + start, len })
            }
        }
    }

    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        if let Self::Plain(bytes) = self {
            return Ok(Cow::Borrowed(bytes));
        }
        let mut bytes = reserve(self.len())?;
        bytes.resize(self.len(), 0);
        self.decode(0, &mut bytes)?;
        Ok(Cow::Owned(bytes))
    }

    /// The bytes with `change` applied to each `word` of them as it is read.
    pub fn with_each_word(self, word: usize, change: fn(&mut [u8])) -> Self {
        Self::encoded(self.len(), Wordwise { source: self, word, change })
    }

    /// Elements of `dtype` in native byte order.
    pub fn native(self, dtype: DType, big_endian: bool) -> Self {
        let word = dtype.real().size();
        if big_endian && word > 1 { self.with_each_word(word, <[u8]>::reverse) } else { self }
    }

    pub fn into_storage(self) -> Arc<Storage> {
        Arc::new(match self {
            Self::Plain(bytes) => Storage::host(bytes.into_host_bytes()),
            encoded => Storage::encoded(encoded.len(), encoded),
        })
    }

    /// A row-major tensor with a storage of its own.
    pub fn into_tensor(self, dtype: DType, shape: &[usize], path: &Path) -> Result<Tensor> {
        loaded(self.into_storage(), dtype, Layout::contiguous(shape)?, path)
    }
}

impl Decoder for Blob {
    fn decode(&self, start: usize, out: &mut [u8]) -> Result<()> {
        match self {
            Self::Plain(bytes) => out.copy_from_slice(&bytes[start..][..out.len()]),
            Self::Encoded { decoder, start: base, .. } => decoder.decode(base + start, out)?,
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        match self {
            Self::Plain(bytes) => bytes.check(),
            Self::Encoded { decoder, .. } => decoder.check(),
        }
    }

    fn release(&self, range: Range<usize>) {
        match self {
            Self::Plain(bytes) => bytes.release(range),
            Self::Encoded { decoder, start, .. } => decoder.release(start + range.start..start + range.end),
        }
    }

    fn packing(&self) -> Option<Packing> {
        match self {
            Self::Plain(_) => None,
            Self::Encoded { decoder, .. } => decoder.packing(),
        }
    }
}

struct Wordwise {
    source: Blob,
    word: usize,
    change: fn(&mut [u8]),
}

impl Decoder for Wordwise {
    fn decode(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let skipped = start % self.word;
        let end = (start + out.len()).next_multiple_of(self.word).min(self.source.len());
        if skipped == 0 && end == start + out.len() {
            self.source.decode(start, out)?;
            out.chunks_exact_mut(self.word).for_each(self.change);
        } else {
            let mut words = vec![0; end - start + skipped];
            self.decode(start - skipped, &mut words)?;
            out.copy_from_slice(&words[skipped..][..out.len()]);
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.source.check()
    }

    fn release(&self, range: Range<usize>) {
        self.source.release(range);
    }
}

/// Binds a layout to a storage that came from `path`.
pub fn loaded(storage: Arc<Storage>, dtype: DType, layout: Layout, path: &Path) -> Result<Tensor> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let how = if storage.is_encoded() { "decoded as it is read from" } else { "loaded from" };
    Tensor::from_storage(storage, dtype, layout, "load", &format!("{how} {}", text::escape_controls(&name)))
}

/// The `len` bytes from `start` that `what` needs.
pub fn part(file: &FileBytes, start: usize, len: usize, what: &str) -> Result<FileBytes> {
    file.slice(start, len).ok_or_else(|| cut_short(what, len, file.len().saturating_sub(start)))
}

pub fn cut_short(what: &str, needed: usize, left: usize) -> Error {
    error!("the file is cut short: {what} needs {needed} bytes, and {left} are left")
        .with_fix("download or save it again")
}

/// Refuses a header that gives two entries, which lie at `extents`, the same bytes.
pub fn check_disjoint(extents: &[Range<usize>], entries: &[(String, Entry)]) -> Result<()> {
    let used = extents.iter().zip(entries).filter(|(extent, _)| !extent.is_empty());
    let mut neighbours = used.sorted_by_key(|(extent, _)| extent.start).tuple_windows();
    match neighbours.find(|((first, _), (second, _))| second.start < first.end) {
        Some(((_, (first, _)), (_, (second, _)))) => {
            bail!("the header is wrong: the bytes of {first:?} and {second:?} overlap")
        }
        None => Ok(()),
    }
}

/// The size of a gapless tensor.
pub fn byte_size(dtype: DType, shape: &[usize]) -> Result<usize> {
    Ok(Layout::contiguous(shape)?.count() * dtype.size())
}

/// An empty buffer with room for `len` bytes, where the size comes from a file.
pub fn reserve(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| error!("this machine cannot hold its {} decoded", text::bytes(len)))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_swapped_words_can_be_read() {
        let file = FileBytes::in_memory(Path::new("x"), (0..10).collect());
        let swapped = Blob::Plain(file).native(DType::C64, true);
        let expected = [3, 2, 1, 0, 7, 6, 5, 4, 8, 9];
        for (start, end) in itertools::iproduct!(0..=10, 0..=10).filter(|(start, end)| start <= end) {
            assert_eq!(*swapped.part(start, end - start, "it").unwrap().read().unwrap(), expected[start..end]);
        }
    }
}
