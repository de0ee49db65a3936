//! A range of a file's bytes, wherever the file is, and the steps from there to a tensor.

use std::any::Any;
use std::fmt::Display;
use std::io::{Read, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::cursor::{Cursor, Reader};
use super::place;
use super::remote::{self, Opening, RemoteFile};
use super::{Entry, Key};
use crate::backend::{FileBytes, Packing, Source, Stamps, Storage};
use crate::dtype::DType;
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;

pub const BIG_ENDIAN_NOTE: &str = "the data is big-endian; its values are shown in native byte order";

/// A run of bytes that nothing has read yet. It lends no slice: another program can change a mapped
/// file, so a header is copied out before it is parsed.
#[derive(Clone)]
pub struct Blob(Bytes);

#[derive(Clone)]
enum Bytes {
    Local(FileBytes),
    Indirect { source: Behind, path: Arc<Path>, start: usize, len: usize },
}

#[derive(Clone)]
enum Behind {
    Url(Arc<RemoteFile>),
    Decoder(Arc<dyn Source>),
}

impl Blob {
    pub fn open(path: &Path) -> Result<Self> {
        if !place::is_remote(path) {
            return FileBytes::open(path).map(|file| Self(Bytes::Local(file)));
        }
        Ok(match remote::open(path)? {
            Opening::Whole(bytes) => Self::in_memory(path, bytes),
            Opening::Ranged(file) => {
                Self(Bytes::Indirect { len: file.len(), source: Behind::Url(file), path: path.into(), start: 0 })
            }
        })
    }

    /// Bytes that were decoded from the file at `path`.
    pub fn in_memory(path: &Path, bytes: Vec<u8>) -> Self {
        Self(Bytes::Local(FileBytes::in_memory(path, bytes)))
    }

    /// The `len` bytes that `source` makes of this file.
    pub fn decoded(&self, len: usize, source: impl Source + 'static) -> Self {
        Self(Bytes::Indirect { source: Behind::Decoder(Arc::new(source)), path: self.path().into(), start: 0, len })
    }

    /// The decoder that gives these bytes, from its first on, if it is a `T`.
    pub fn decoder<T: Source>(&self) -> Option<Arc<T>> {
        let Bytes::Indirect { source: Behind::Decoder(source), start: 0, .. } = &self.0 else { return None };
        (Arc::clone(source) as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn path(&self) -> &Path {
        match &self.0 {
            Bytes::Local(bytes) => bytes.path(),
            Bytes::Indirect { path, .. } => path,
        }
    }

    pub fn len(&self) -> usize {
        match &self.0 {
            Bytes::Local(bytes) => bytes.len(),
            Bytes::Indirect { len, .. } => *len,
        }
    }

    /// The `len` bytes from `start` that `what` needs.
    pub fn part(&self, start: usize, len: usize, what: impl Display) -> Result<Self> {
        self.slice(start, len).ok_or_else(|| cut_short(what, len, self.len().saturating_sub(start)))
    }

    /// What follows the first `start` bytes, if anything does.
    pub fn after(&self, start: usize) -> Self {
        let start = start.min(self.len());
        self.slice(start, self.len() - start).expect("the range is within the blob")
    }

    fn slice(&self, start: usize, len: usize) -> Option<Self> {
        start.checked_add(len).filter(|&end| end <= self.len())?;
        Some(Self(match &self.0 {
            Bytes::Local(bytes) => Bytes::Local(bytes.slice(start, len)?),
            Bytes::Indirect { source, path, start: base, .. } => {
                Bytes::Indirect { source: source.clone(), path: Arc::clone(path), start: base + start, len }
            }
        }))
    }

    /// From a URL, it may fetch ahead as far as the blob goes.
    pub fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let left = self.len().saturating_sub(start);
        match &self.0 {
            _ if out.len() > left => return Err(cut_short("the data", out.len(), left)),
            _ if out.is_empty() => {}
            Bytes::Local(bytes) => out.copy_from_slice(&bytes[start..][..out.len()]),
            Bytes::Indirect { source: Behind::Url(file), start: base, len, .. } => {
                file.read_at(base + start, out, &(*base..base + len))?;
            }
            Bytes::Indirect { source: Behind::Decoder(source), start: base, .. } => {
                source.read_at(base + start, out)?
            }
        }
        Ok(())
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        self.head(self.len())
    }

    /// The first `len` bytes, or as many as there are. Nothing is fetched ahead of them.
    pub fn head(&self, len: usize) -> Result<Vec<u8>> {
        let len = len.min(self.len());
        let mut bytes = reserve(len)?;
        bytes.resize(len, 0);
        self.part(0, len, "the data")?.read_at(0, &mut bytes).map(|()| bytes)
    }

    /// Up to `len` bytes from `start`, as one step of a scan: a remote file is fetched ahead of them.
    pub fn scan(&self, start: usize, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(self.len().saturating_sub(start))];
        self.read_at(start, &mut bytes).map(|()| bytes)
    }

    /// Fetches a few bytes at each of `starts` side by side, if they are remote. A failure is left for the read.
    pub fn prefetch(&self, starts: impl Iterator<Item = usize>) {
        if let Bytes::Indirect { source: Behind::Url(_), .. } = self.0 {
            place::in_order(&starts.collect_vec(), true, |&start| Cursor::new(self, start).take(1).is_ok());
        }
    }

    pub fn reader(&self) -> impl Read + Seek + use<> {
        Reader(Cursor::new(self, 0))
    }

    /// All of the bytes at once, for text and pictures, which have to be decoded whole.
    pub fn contents(&self) -> Result<FileBytes> {
        match &self.0 {
            Bytes::Local(bytes) => Ok(bytes.clone()),
            Bytes::Indirect { path, .. } => Ok(FileBytes::in_memory(path, self.read()?)),
        }
    }

    /// Fails if the file has changed since it was opened.
    pub fn check(&self) -> Result<()> {
        match &self.0 {
            Bytes::Local(bytes) => bytes.check(),
            Bytes::Indirect { source: Behind::Decoder(source), .. } => source.check(),
            // Each reply is held against the first.
            Bytes::Indirect { source: Behind::Url(_), .. } => Ok(()),
        }
    }

    /// The bytes with `change` applied to each `word` of them as it is read.
    pub fn with_each_word(self, word: usize, change: fn(&mut [u8])) -> Self {
        self.decoded(self.len(), Wordwise { source: self.clone(), word, change })
    }

    /// Elements of `dtype` in native byte order.
    pub fn native(self, dtype: DType, big_endian: bool) -> Self {
        let word = dtype.real().size();
        if big_endian && word > 1 { self.with_each_word(word, <[u8]>::reverse) } else { self }
    }

    pub fn into_storage(self) -> Arc<Storage> {
        Arc::new(match self.0 {
            Bytes::Local(bytes) => Storage::host(bytes.into_host_bytes()),
            Bytes::Indirect { len, .. } => Storage::encoded(len, self),
        })
    }

    /// A row-major tensor with a storage of its own.
    pub fn into_tensor(self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        loaded(self.clone().into_storage(), dtype, Layout::contiguous(shape)?, self.path())
    }
}

impl From<&Blob> for Stamps {
    fn from(blob: &Blob) -> Self {
        Self::of(blob.path(), if let Bytes::Local(bytes) = &blob.0 { Some(bytes) } else { None })
    }
}

impl Source for Blob {
    fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        self.read_at(start, out)
    }

    fn check(&self) -> Result<()> {
        self.check()
    }

    fn release(&self, range: Range<usize>) {
        match &self.0 {
            Bytes::Local(bytes) => bytes.release(range),
            Bytes::Indirect { source: Behind::Decoder(source), start, .. } => {
                source.release(start + range.start..start + range.end)
            }
            Bytes::Indirect { source: Behind::Url(_), .. } => {}
        }
    }

    fn packing(&self) -> Option<Packing> {
        match &self.0 {
            Bytes::Indirect { source: Behind::Decoder(source), .. } => source.packing(),
            _ => None,
        }
    }

    fn is_remote(&self) -> bool {
        place::is_remote(self.path())
    }
}

struct Wordwise {
    source: Blob,
    word: usize,
    change: fn(&mut [u8]),
}

impl Source for Wordwise {
    fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let skipped = start % self.word;
        let end = (start + out.len()).next_multiple_of(self.word).min(self.source.len());
        if skipped == 0 && end == start + out.len() {
            self.source.read_at(start, out)?;
            out.chunks_exact_mut(self.word).for_each(self.change);
        } else {
            let mut words = vec![0; end - start + skipped];
            self.read_at(start - skipped, &mut words)?;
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
    let how = match storage.is_encoded() {
        true if place::is_remote(path) => "fetched as it is read from",
        true => "decoded as it is read from",
        false => "loaded from",
    };
    Tensor::from_storage(storage, dtype, layout, "load", &[how, " ", &text::escape_controls(&name)].concat())
}

pub fn cut_short(what: impl Display, needed: usize, left: usize) -> Error {
    error!("the file is cut short: {what} needs {needed} bytes, and {left} are left")
        .with_fix("download or save it again")
}

/// Refuses a header that gives two entries, which lie at `extents`, the same bytes.
pub fn check_disjoint(extents: &[Range<usize>], entries: &IndexMap<Key, Entry>) -> Result<()> {
    let used = extents.iter().zip(entries.keys()).filter(|(extent, _)| !extent.is_empty());
    let mut neighbours = used.sorted_by_key(|(extent, _)| extent.start).tuple_windows();
    match neighbours.find(|((first, _), (second, _))| second.start < first.end) {
        Some(((_, first), (_, second))) => {
            let (first, second) = (first.to_string(), second.to_string());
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
        let file = Blob::in_memory(Path::new("x"), (0..10).collect());
        let swapped = file.native(DType::C64, true);
        let expected = [3, 2, 1, 0, 7, 6, 5, 4, 8, 9];
        for (start, end) in itertools::iproduct!(0..=10, 0..=10).filter(|(start, end)| start <= end) {
            assert_eq!(*swapped.part(start, end - start, "it").unwrap().read().unwrap(), expected[start..end]);
        }
    }
}
