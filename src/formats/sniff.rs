//! Telling a file's format by its content.

use std::path::Path;

use super::blob::Blob;
use super::npy_header;
use crate::error::{Error, Result, error};

const SAMPLE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileType {
    Npy,
    Zip,
    Safetensors,
    Pickle,
    Gguf,
    Onnx,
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
const CONVERT: &str = "save its arrays as .npz or .safetensors";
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
    (b"\x89HDF\r\n", FileType::Foreign("an HDF5 file, which tx does not read", CONVERT)),
    (b"MATLAB 5.0", FileType::Foreign("a MATLAB file, which tx does not read", CONVERT)),
    (b"GIF89a", FileType::Foreign("a GIF picture, which tx does not read", TO_PNG)),
    (b"tjgg", FileType::Foreign("a GGML file from before GGUF", "convert it to GGUF")),
    (b"lmgg", FileType::Foreign("a GGML file from before GGUF", "convert it to GGUF")),
];

pub fn kind(file: &Blob) -> Result<FileType> {
    Ok(kind_of(&file.head(SAMPLE)?, file.path(), || file.tail(1).is_ok_and(|last| last == b".")))
}

/// The extension settles only what the content leaves open.
fn kind_of(sample: &[u8], path: &Path, is_stopped: impl Fn() -> bool) -> FileType {
    // A header's length comes first here, and could spell any signature.
    if let [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] = sample {
        return FileType::Safetensors;
    }
    if let Some(&(_, kind)) = SIGNATURES.iter().find(|(signature, _)| sample.starts_with(signature)) {
        return kind;
    }
    let (text, ..) = encoding_rs::UTF_8.decode(sample);
    let is_text = !text.contains(|c: char| c < ' ' && !c.is_whitespace() && c != '\x1a');
    let named = |extension: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    match sample {
        [] => FileType::Empty,
        [_, _, _, _, _, _, _, ..b'\t' | 0x0e..b' ' | 0x7f.., b'{', b'"' | b'}' | b' ' | b'\n' | b'\r' | b'\t', ..] => {
            FileType::Safetensors
        }
        // An opcode that can start a pickle follows the protocol.
        [0x80, 2..=5, next, ..] if b"\x8a\x8c\x95c}]()XKMJGN".contains(next) => FileType::Pickle,
        // Before protocol 2 nothing announces a pickle, which starts with a call or a container and ends in a stop.
        [b'c', ..] if text.lines().nth(2).is_some_and(|line| line.starts_with(['(', 'p', 'q'])) && is_stopped() => {
            FileType::Pickle
        }
        [b'(', b'd' | b'l', b'p', ..] | [b'}' | b']', b'q', 0 | 1, ..] if is_stopped() => FileType::Pickle,
        // The version is field 1, and another field of the model follows it.
        [0x08, 1..=30, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..] => FileType::Onnx,
        _ if is_text => match text.trim_start().as_bytes().first() {
            Some(b'{') => FileType::Json,
            Some(b'<') if text.to_ascii_lowercase().contains("html") => {
                FileType::Foreign("a web page, not the data itself", "download it again, from the link to the raw file")
            }
            _ => FileType::Table,
        },
        _ if sample.get(257..262) == Some(b"ustar") => FileType::Foreign("a tar archive", UNPACK),
        _ if named("safetensors") && sample.get(4..8) == Some(&[0; 4]) => FileType::Safetensors,
        _ if named("onnx") => FileType::Onnx,
        _ => FileType::Unknown,
    }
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
