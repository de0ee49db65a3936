//! Telling a file's format by its content.

use std::path::Path;

use itertools::Itertools;

use super::blob::Blob;
use super::torch::distributed;
use super::{hdf5, npy_header, onnx, pickle};
use crate::error::{Error, Result, error};

const SAMPLE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileType {
    Npy,
    Zip,
    Safetensors,
    Pickle,
    CompressedPickle,
    DistributedIndex,
    Gguf,
    Onnx,
    OnnxTensor,
    Hdf5,
    Png,
    Jpeg,
    Json,
    Table,
    /// Something that tx knows and does not read: what it is, and what to do.
    Foreign(&'static str, &'static str),
    Empty,
    Unknown,
}

const UNPACK: &str = "unpack it first";
const TO_PNG: &str = "convert it to PNG";

const SIGNATURES: [(&[u8], FileType); 16] = [
    (npy_header::MAGIC, FileType::Npy),
    (b"PK\x03\x04", FileType::Zip),
    (b"PK\x05\x06", FileType::Zip),
    (b"GGUF", FileType::Gguf),
    (b"\x89PNG", FileType::Png),
    (b"\xff\xd8\xff", FileType::Jpeg),
    (b"version https://git-lfs", FileType::Foreign("a Git LFS pointer, not the data itself", "fetch it: git lfs pull")),
    (b"/annex/objects/", FileType::Foreign("a git-annex pointer, not the data itself", "fetch it: git annex get")),
    (b"\x1f\x8b\x08", FileType::Foreign("compressed with gzip", UNPACK)),
    (b"\x28\xb5\x2f\xfd", FileType::Foreign("compressed with zstd", UNPACK)),
    (b"\xfd7zXZ\0", FileType::Foreign("compressed with xz", UNPACK)),
    (b"\x04\x22\x4d\x18", FileType::Foreign("compressed with LZ4", UNPACK)),
    (b"MATLAB 5.0", FileType::Foreign("a MATLAB file from before version 7.3", "in MATLAB, save it with '-v7.3'")),
    (b"GIF89a", FileType::Foreign("a GIF picture, which tx does not read", TO_PNG)),
    (b"tjgg", FileType::Foreign("a GGML file from before GGUF", "convert it to GGUF")),
    (b"lmgg", FileType::Foreign("a GGML file from before GGUF", "convert it to GGUF")),
];

pub fn kind(file: &Blob) -> Result<FileType> {
    Ok(kind_of(&file.head(SAMPLE)?, file.path()))
}

/// The extension settles only what the content leaves open.
fn kind_of(sample: &[u8], path: &Path) -> FileType {
    // A header's length comes first here, and could spell any signature.
    if let [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] = sample {
        return FileType::Safetensors;
    }
    if pickle::is_compressed_pickle(sample) {
        return FileType::CompressedPickle;
    }
    if let Some(&(_, kind)) = SIGNATURES.iter().find(|(signature, _)| sample.starts_with(signature)) {
        return kind;
    }
    let (text, ..) = encoding_rs::UTF_8.decode(sample);
    let is_text = !text.contains(|c: char| c < ' ' && !c.is_whitespace() && c != '\x1a');
    let named = |extension: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    match sample {
        [] => FileType::Empty,
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => FileType::Foreign("compressed with bzip2", UNPACK),
        [_, _, _, _, _, _, _, ..b'\t' | 0x0e..b' ' | 0x7f.., b'{', b'"' | b'}' | b' ' | b'\n' | b'\r' | b'\t', ..] => {
            FileType::Safetensors
        }
        _ if pickle::is_pickle(sample) => {
            match sample.windows(distributed::SIGNATURE.len()).take(16).contains(&distributed::SIGNATURE) {
                true => FileType::DistributedIndex,
                false => FileType::Pickle,
            }
        }
        _ if hdf5::is_hdf5(sample) || sample.starts_with(b"MATLAB 7.3") => FileType::Hdf5,
        _ if onnx::is_tensor(sample) => FileType::OnnxTensor,
        // The version is field 1, and another field of the model follows it.
        [0x08, 1..=30, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..] => FileType::Onnx,
        _ if is_text => match text.trim_start().as_bytes().first() {
            Some(b'{') if text.trim_start()[1..].trim_start().starts_with(['"', '}']) => FileType::Json,
            Some(b'<') if text.to_ascii_lowercase().contains("html") => {
                FileType::Foreign("a web page, not the data itself", "download it again, from the link to the raw file")
            }
            _ if could_be_table(&text, named) => FileType::Table,
            _ => FileType::Unknown,
        },
        _ if sample.get(257..262) == Some(b"ustar") => FileType::Foreign("a tar archive", UNPACK),
        _ if named("safetensors") && sample.get(4..8) == Some(&[0; 4]) => FileType::Safetensors,
        [0xff, 0xd8, ..] if named("jpg") || named("jpeg") => FileType::Jpeg,
        _ if named("onnx") => FileType::Onnx,
        _ => FileType::Unknown,
    }
}

/// A dump may happen to have no control character, as a bright picture does. Text also has lines, or numbers.
fn could_be_table(text: &str, named: impl Fn(&str) -> bool) -> bool {
    let share = |is_counted: fn(char) -> bool| {
        text.chars().filter(|&c| is_counted(c)).count() * 10 / text.chars().count().max(1)
    };
    let has_cells = text.len() < 64 || text.contains([',', ';', '|', ' ', '\t', '\r', '\n']);
    let is_numeric = has_cells && share(|c| c.is_ascii_digit() || c.is_whitespace() || "+-.,;|eE\"".contains(c)) >= 9;
    let has_lines = text.contains(['\n', '\r']) && share(|c| c == char::REPLACEMENT_CHARACTER) < 3;
    is_numeric || ["csv", "tsv", "txt"].into_iter().any(&named) || (has_lines && !named("raw") && !named("bin"))
}

/// Why a file of no known format cannot be opened.
pub fn unknown(file: &Blob) -> Error {
    let (start, path) = (file.head(12).unwrap_or_default(), file.path());
    if file.len() < 10 {
        return error!("the file is cut short: it has {} bytes, too few for a header", file.len());
    }
    let start = start.escape_ascii();
    error!("it has no header that tx knows: it is a raw dump, damaged, or in another format")
        .with_detail(format!("it has {} bytes, and starts with b\"{start}\"", file.len()))
        .with_fix(format!("for a raw dump, name the dtype: np.fromfile({path:?}, dtype=np.float32)"))
}
