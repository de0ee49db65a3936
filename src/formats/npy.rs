//! NumPy's `.npy` files, and the `.npz` archives of them.

use std::io::{self, Seek, Write};
use std::mem::ManuallyDrop;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::archive::{Member, Members};
use super::blob::{self, Blob};
use super::npy_header::{self, Element, Header};
use super::write::Sink;
use super::{Entry, Opened, Stored, pickle};
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::layout::{self, Layout};
use crate::tensor::Tensor;
use crate::text;

/// How much more than its array a deflated member may hold.
const MAX_DEFLATED_SURPLUS: usize = 1 << 20;

pub fn open(file: &Blob) -> Result<Opened> {
    array(read_header(|len| file.head(len))?, file, false)
}

pub fn open_archive(members: Members) -> Result<Opened> {
    let mut opened = Opened { numpy: true, is_ordered: true, ..Opened::new("npz", Entry::None) };
    let mut entries = Vec::new();
    for (name, member) in &members {
        let stem = name.strip_suffix(".npy").unwrap_or(name);
        let part = open_member(name, member).map_err(|error| error.about(format_args!("{stem:?}")))?;
        entries.push((stem.to_owned(), opened.absorb(stem, part)));
    }
    Ok(Opened { root: Entry::named(entries)?, ..opened })
}

fn open_member(name: &str, member: &Member) -> Result<Opened> {
    let contents = member.contents();
    if member.head(npy_header::MAGIC.len())? != npy_header::MAGIC {
        return Ok(Opened::new("npy", Entry::of_unknown_file(name, "a member that is not a .npy file", contents)?));
    }
    array(read_header(|len| member.head(len))?, &contents, member.deflated)?.settle(&contents)
}

fn read_header(head: impl Fn(usize) -> Result<Vec<u8>>) -> Result<Header> {
    npy_header::parse(&head(npy_header::extent(&head(npy_header::PREAMBLE)?)?.end)?)
}

fn array(header: Header, contents: &Blob, deflated: bool) -> Result<Opened> {
    let Header { descr, fortran, shape, data_start } = header;
    let opened = |root, end| Opened { numpy: true, ..Opened::new("npy", root) }.claiming_up_to(end);
    if descr == "|O" {
        let objects = pickle::open_objects(&contents.after(data_start))?;
        return Ok(Opened { format: "npy", numpy: true, ..objects }.claiming_up_to(contents.len()));
    }
    let Ok(Element { dtype, big_endian }) = npy_header::element(&descr) else {
        let root = undecoded(&descr, &shape, fortran, Some(contents.after(data_start)))?;
        return Ok(opened(root, contents.len()));
    };
    let len = blob::byte_size(dtype, &shape)?;
    let data = contents.part(data_start, len, format_args!("{dtype} {}", text::list(&shape)))?;
    let surplus = contents.len() - data_start - len;
    if deflated && surplus > MAX_DEFLATED_SURPLUS {
        bail!("it looks like a zip bomb: it inflates to {} more than its array", text::bytes(surplus));
    }
    let order = if fortran { layout::column_major(shape.len()) } else { layout::row_major(shape.len()) };
    let storage = data.native(dtype, big_endian).into_storage();
    let tensor = blob::loaded(storage, dtype, Layout::dense(&shape, &order)?, contents.path())?;
    let notes = [
        big_endian.then_some(blob::BIG_ENDIAN_NOTE),
        (dtype == DType::BF16).then_some("two-byte void elements are read as bfloat16, which NumPy saves that way"),
    ];
    let notes = notes.into_iter().flatten().map(str::to_owned).collect();
    Ok(Opened { notes, ..opened(Entry::Tensor(tensor), data_start + len) })
}

/// An array whose dtype string names no dtype of tx's.
pub fn undecoded(descr: &str, shape: &[usize], fortran: bool, bytes: Option<Blob>) -> Result<Entry> {
    let form = format!("{descr} {}{}", text::list(shape), if fortran { " in Fortran order" } else { "" });
    let stored = bytes.map(|bytes| Stored::new(form, bytes)).transpose()?;
    let array_of = |kind: &str| format!("an array of {kind} (dtype {descr:?})");
    Ok(match descr.trim_start_matches(npy_header::BYTE_ORDERS).chars().next() {
        Some('U' | 'S' | 'a' | 'T') => Entry::opaque(array_of("strings"), stored),
        Some('M' | 'm') => Entry::opaque(array_of("dates or times"), stored),
        Some('[') => Entry::unread("an array of records (a structured dtype)", stored),
        Some('O') => Entry::unread(array_of("Python objects"), stored),
        Some('V') => Entry::unread(array_of("untyped bytes or records"), stored),
        _ => Entry::unread(array_of("a type that tx lacks"), stored),
    })
}

pub fn write(out: &mut dyn Write, tensor: &Tensor, sink: &Sink) -> Result<()> {
    let (dtype, layout) = (tensor.dtype(), tensor.layout());
    if matches!(dtype, DType::F8E4M3FN | DType::F8E5M2) {
        return Err(error!("NumPy's files cannot record {dtype}").with_fix("save it as .safetensors, or as float32"));
    }
    // As NumPy does, so that the strides survive.
    let reversed = layout::column_major(layout.rank());
    let fortran = !layout.is_contiguous() && layout.is_dense_in(&reversed);
    out.write_all(&npy_header::encode(dtype, fortran, layout.shape()))?;
    if fortran { sink.elements(out, &tensor.window(layout.permute(&reversed))?) } else { sink.elements(out, tensor) }
}

pub fn write_archive(out: impl Write + Seek, tensors: &[(String, Tensor)], sink: &Sink) -> Result<()> {
    // Dropped after a failure, the writer would try to finish the archive, and complain on standard error.
    let mut archive = ManuallyDrop::new(ZipWriter::new(out));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::STORE);
    for (name, tensor) in tensors {
        archive
            .start_file(format!("{name}.npy"), options.large_file(true).with_alignment(64))
            .map_err(io::Error::from)?;
        write(&mut *archive, tensor, sink).map_err(|error| error.about(format_args!("{name:?}")))?;
        archive.flush()?;
    }
    ManuallyDrop::into_inner(archive).finish().map_err(io::Error::from)?;
    Ok(())
}
