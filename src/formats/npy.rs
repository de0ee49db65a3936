//! NumPy's `.npy` files, and the `.npz` archives of them.

use std::io::{self, Seek, Write};
use std::mem::ManuallyDrop;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::archive::{Member, Members};
use super::blob::{self, Blob};
use super::npy_header::{self, Element, Header};
use super::write::Sink;
use super::{Entry, Opened};
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::layout::{self, Layout};
use crate::tensor::Tensor;
use crate::text;

/// How much more than its array a deflated member may hold.
const MAX_DEFLATED_SURPLUS: usize = 1 << 20;

pub fn open(file: &Blob) -> Result<Opened> {
    let mut notes = Vec::new();
    let root = array(read_header(|len| file.head(len))?, file, false, &mut |note| notes.push(note))?;
    Ok(Opened { numpy: true, notes, ..Opened::new("npy", root) })
}

pub fn open_archive(members: &Members) -> Result<Opened> {
    let (mut entries, mut notes) = (Vec::new(), Vec::new());
    for (name, member) in members {
        let name = name.strip_suffix(".npy").unwrap_or(name);
        let entry = member_array(member, &mut |note| notes.push(format!("{name:?}: {note}")));
        entries.push((name.to_owned(), entry.map_err(|error| error.about(format_args!("{name:?}")))?));
    }
    Ok(Opened { numpy: true, notes, ..Opened::new("npz", Entry::named(entries)?) })
}

fn member_array(member: &Member, note: &mut dyn FnMut(String)) -> Result<Entry> {
    if member.head(npy_header::MAGIC.len())? != npy_header::MAGIC {
        return Ok(Entry::Opaque("a member that is not a .npy file".into()));
    }
    array(read_header(|len| member.head(len))?, &member.contents(), member.deflated, note)
}

fn read_header(head: impl Fn(usize) -> Result<Vec<u8>>) -> Result<Header> {
    npy_header::parse(&head(npy_header::extent(&head(npy_header::PREAMBLE)?)?.end)?)
}

fn array(header: Header, contents: &Blob, deflated: bool, note: &mut dyn FnMut(String)) -> Result<Entry> {
    let Header { element, fortran, shape, data_start } = header;
    let Element { dtype, big_endian } = match element {
        Ok(element) => element,
        Err(reason) => return Ok(Entry::Opaque(reason)),
    };
    let len = blob::byte_size(dtype, &shape)?;
    let data = contents.part(data_start, len, &format!("{dtype} {}", text::list(&shape)))?;
    match contents.len() - data_start - len {
        0 => {}
        surplus if deflated && surplus > MAX_DEFLATED_SURPLUS => {
            bail!("it looks like a zip bomb: it inflates to {} more than its array", text::bytes(surplus))
        }
        surplus => note(format!(
            "the array is followed by {}",
            text::counted(surplus, "unused trailing byte", "unused trailing bytes")
        )),
    }
    if big_endian {
        note(blob::BIG_ENDIAN_NOTE.into());
    }
    if dtype == DType::BF16 {
        note("two-byte void elements are read as bfloat16, which NumPy saves that way".into());
    }
    let order = if fortran { layout::column_major(shape.len()) } else { layout::row_major(shape.len()) };
    let storage = data.native(dtype, big_endian).into_storage();
    blob::loaded(storage, dtype, Layout::dense(&shape, &order)?, contents.path()).map(Entry::Tensor)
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
