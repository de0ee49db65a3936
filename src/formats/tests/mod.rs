//! Each reader against files that are built here, byte by byte, from the formats' specifications.
//! `scripts/check/formats` holds the same readers against the libraries that own the formats.

mod exports;
mod folders;
mod fuzz;
mod gguf;
mod hdf5;
mod numpy;
mod onnx;
mod pickles;
mod pictures;
mod safetensors;
mod saving;
mod snapshots;
mod tables;
mod torch;

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::blob::Blob;
use super::{Entry, Opened, Unread};
use crate::backend::TaskHandle;
use crate::dtype::DType;
use crate::error::Result;
use crate::tensor::Tensor;

/// Opens bytes under a name that gives no hint of their format.
fn try_open(bytes: impl AsRef<[u8]>) -> Result<Opened> {
    super::open_alone(&Blob::in_memory(Path::new("file"), bytes.as_ref().into()), &TaskHandle::default())
}

#[track_caller]
fn open(bytes: impl AsRef<[u8]>) -> Opened {
    try_open(bytes).unwrap()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let Err(error) = outcome else { panic!("it was to be refused with: {words}") };
    assert!(error.to_string().contains(words), "{error}\nlacks: {words}");
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, words: &str) {
    assert_fails(try_open(bytes), words);
}

impl Opened {
    fn names(&self) -> Vec<String> {
        self.root.leaves().into_iter().map(|(name, _)| name).collect()
    }

    #[track_caller]
    fn entry(&self, name: &str) -> &Entry {
        self.root.leaves().into_iter().find(|(own, _)| own == name).expect(name).1
    }

    #[track_caller]
    fn tensor(&self, name: &str) -> &Tensor {
        self.entry(name).as_tensor().expect(name)
    }

    #[track_caller]
    fn values(&self, name: &str) -> Vec<f64> {
        values(self.tensor(name))
    }

    #[track_caller]
    fn assert_opaque(&self, name: &str, words: &str) {
        let entry = self.entry(name);
        assert!(matches!(entry, Entry::Opaque(it) if it.reason.contains(words)), "{entry:?}\nlacks: {words}");
    }

    /// An entry, or another part of the file.
    #[track_caller]
    fn assert_unread(&self, name: &str, words: &str) -> &Unread {
        let unread = match self.unread.iter().find(|(own, _)| own == name) {
            Some((_, part)) => part,
            None if let Entry::Unread(unread) = self.entry(name) => unread,
            None => panic!("{name:?} is {:?}", self.entry(name)),
        };
        assert!(unread.reason.contains(words), "{unread:?}\nlacks: {words}");
        unread
    }

    #[track_caller]
    fn assert_noted(&self, words: &str) {
        assert!(self.notes.iter().any(|note| note.contains(words)), "{:?}\nlacks: {words}", self.notes);
    }
}

#[track_caller]
fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.values(&TaskHandle::default()).unwrap().iter().map(|value| value.to_f64()).collect()
}

/// The bytes of the `float32`s from 0 to `count`.
fn counting(count: u16) -> Vec<u8> {
    (0..count).flat_map(|number| f32::from(number).to_le_bytes()).collect()
}

fn zip(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn open(&self, name: &str) -> Result<Opened> {
        super::open(&self.path(name), &TaskHandle::default())
    }

    fn names(&self) -> Vec<String> {
        fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
    }
}

/// A sound file of each binary format.
fn samples() -> Vec<Vec<u8>> {
    [
        numpy::samples,
        safetensors::samples,
        snapshots::samples,
        torch::samples,
        pickles::samples,
        exports::samples,
        hdf5::samples,
        gguf::samples,
        onnx::samples,
        pictures::samples,
    ]
    .iter()
    .flat_map(|samples| samples())
    .collect()
}

#[test]
fn a_file_that_is_no_tensor_file_is_named_for_what_it_seems_to_be() {
    assert_refused("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer");
    assert_refused("<!DOCTYPE html>\n<html>404</html>", "a web page");
    assert_refused(b"\x1f\x8b\x08\0\0\0\0\0", "gzip");
    assert_refused("", "empty");
    assert_refused("Dear reader,\nthis is prose.\n", "no table of numbers");
    assert_refused(counting(9), "np.fromfile");
    for bright in [(32..=255).collect_vec(), vec![b'7'; 99], [b"{x\n".into(), vec![200; 99]].concat()] {
        assert_refused(bright, "np.fromfile");
    }
}

#[test]
fn a_file_that_is_cut_short_says_so() {
    for sample in samples() {
        for len in [sample.len() / 3, sample.len() / 2, sample.len() * 3 / 4] {
            assert_refused(&sample[..len], "cut short");
        }
    }
}

#[test]
fn a_sound_file_is_claimed_whole_and_what_follows_it_is_unread() {
    for sample in samples() {
        let opened = open(&sample);
        assert!(opened.unread.is_empty() && !opened.notes.iter().any(|note| note.contains("unused")), "{sample:?}");
    }
    for sample in [numpy::samples, safetensors::samples].map(|samples| samples().remove(0)) {
        let opened = open([&sample[..], &counting(9)].concat());
        let stored = opened.assert_unread("the end of the file", "36 unused trailing bytes").stored.as_ref().unwrap();
        assert_eq!(stored.bytes.to_bytes().unwrap(), counting(9));
        assert!(open([&sample[..], &[0; 36]].concat()).unread.is_empty());
    }
}

#[test]
fn a_raw_dump_is_read_from_an_offset_in_either_byte_order() {
    let folder = Folder::new();
    folder.write("dump", [9, 0, 1, 0, 2, 0, 3, 9]);
    let open =
        |big_endian, count, offset| super::raw::open(&folder.path("dump"), DType::U16, big_endian, count, offset);
    assert_eq!(values(&open(true, None, 1).unwrap()), [1.0, 2.0, 3.0]);
    assert_eq!(values(&open(false, Some(2), 2).unwrap()), [1.0, 2.0]);
    assert_fails(open(false, None, 9), "offset 9 is past the end of its 8 bytes");
}
