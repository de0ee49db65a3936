//! PNG, and what all pictures share: they are height × width × channels, or height × width for grey.

use std::io::{Cursor, Write};
use std::sync::Arc;

use image::metadata::Orientation;
use png::{BitDepth, ColorType, Transformations};

use super::archive::MAX_DEFLATE_RATIO;
use super::write::Sink;
use super::{Entry, Opened, blob};
use crate::backend::{self, FileBytes, Storage, TaskHandle};
use crate::dtype::DType;
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;

/// What a picture with a palette gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Palette {
    Colours,
    Indices,
}

const COLOUR_TYPES: [ColorType; 4] = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];

pub fn open_png(file: &FileBytes, palette: Palette, task: &TaskHandle) -> Result<Opened> {
    let damaged = |cause: png::DecodingError| damaged("PNG", cause);
    let mut decoder = png::Decoder::new(Cursor::new(&**file));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let info = decoder.read_header_info().map_err(damaged)?;
    let (height, width, interlaced) = (info.height as usize, info.width as usize, info.interlaced);
    check_size(height, width, file.len() * MAX_DEFLATE_RATIO * 8 / info.bits_per_pixel())?;
    let widened = match (info.color_type, info.bit_depth) {
        (ColorType::Indexed, _) if palette == Palette::Indices => None,
        (ColorType::Indexed, _) => {
            Some("its palette's numbers are replaced by their colours; palette=False keeps them".into())
        }
        (_, BitDepth::Eight | BitDepth::Sixteen) => None,
        (_, depth) => Some(format!("its {}-bit greys are stretched to 0–255", depth as u8)),
    };
    decoder.set_transformations(if widened.is_some() { Transformations::EXPAND } else { Transformations::IDENTITY });

    let mut reader = decoder.read_info().map_err(damaged)?;
    let (colour, depth) = reader.output_color_type();
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    let row_len = (width * colour.samples() * depth as usize).div_ceil(8);
    let root = picture(file, dtype, [height, width, colour.samples()], |pixels| {
        if interlaced {
            reader.next_frame(pixels).map_err(damaged)?;
        } else {
            for row in pixels.chunks_exact_mut(row_len).take(height) {
                task.check()?;
                let read = reader.read_row(row).map_err(damaged)?;
                read.ok_or_else(|| error!("the PNG is cut short: rows are missing"))?;
            }
        }
        if (depth as usize) < 8 {
            spread(pixels, width, depth as usize);
        }
        pixels.chunks_exact_mut(dtype.size()).filter(|_| dtype == DType::U16).for_each(<[u8]>::reverse);
        reader.finish().map_err(damaged)
    })?;
    let mut opened = Opened { notes: widened.into_iter().collect(), ..Opened::new("png", root) };
    opened.notes.extend(reader.info().exif_metadata.as_deref().and_then(orientation_note));
    if reader.info().is_animated() {
        opened.add_unread("later frames", "the rest of an animated picture", None);
    }
    Ok(opened.claiming_up_to(file.len()))
}

/// Pixels are given as they are stored, so a tag that tells viewers to turn them is worth a note.
pub fn orientation_note(exif: &[u8]) -> Option<String> {
    let orientation = Orientation::from_exif_chunk(exif)?;
    let shown = match orientation {
        Orientation::NoTransforms => return None,
        Orientation::Rotate90 => "a quarter turn clockwise",
        Orientation::Rotate180 => "a half turn",
        Orientation::Rotate270 => "a quarter turn anticlockwise",
        Orientation::FlipHorizontal => "left and right swapped",
        Orientation::FlipVertical => "top and bottom swapped",
        Orientation::Rotate90FlipH => "rows and columns swapped",
        Orientation::Rotate270FlipH => "rows and columns swapped, and a half turn",
    };
    Some(format!(
        "its EXIF orientation is {}: viewers and OpenCV show it with {shown}; tx and Pillow do not",
        orientation.to_exif()
    ))
}

/// Gives each index of `bits` a byte of its own. The rows lie packed at the start of `pixels`.
fn spread(pixels: &mut [u8], width: usize, bits: usize) {
    let packed_row = (width * bits).div_ceil(8);
    for at in (0..pixels.len()).rev() {
        let (row, bit) = (at / width, at % width * bits);
        pixels[at] = pixels[row * packed_row + bit / 8] << (bit % 8) >> (8 - bits);
    }
}

pub fn damaged(format: &str, cause: impl ToString) -> Error {
    error!("the {format} is cut short or damaged").with_detail(text::escape_controls(cause.to_string().trim()))
}

pub fn check_size(height: usize, width: usize, most_pixels: usize) -> Result<()> {
    if height * width > most_pixels {
        bail!("the file is cut short, or its header is wrong: it is too small to hold {width} × {height} pixels");
    }
    Ok(())
}

pub fn picture(
    file: &FileBytes,
    dtype: DType,
    shape: [usize; 3],
    decode: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<Entry> {
    let shape = shape.strip_suffix(&[1]).unwrap_or(&shape);
    let mut pixels = backend::host_memory(blob::byte_size(dtype, shape)?)?;
    decode(pixels.bytes_mut()?)?;
    blob::loaded(Arc::new(Storage::boxed(pixels)), dtype, Layout::contiguous(shape)?, file.path()).map(Entry::Tensor)
}

pub fn write_png(out: &mut dyn Write, tensor: &Tensor, sink: &Sink) -> Result<()> {
    let refusal = |needs: &str| error!("a PNG needs {needs}, and this is {}", tensor.summary());
    let (height, width, channels) = match *tensor.shape() {
        [height, width] => (height, width, 1),
        [height, width, channels @ 1..=4] => (height, width, channels),
        [1..=4, _, _] => {
            return Err(refusal("its 1 to 4 channels last").with_fix("x.permute(1, 2, 0) makes CHW into HWC"));
        }
        _ => return Err(refusal("the shape [height, width] or [height, width, 1 to 4 channels]")),
    };
    let (Ok(height @ 1..), Ok(width @ 1..)) = (i32::try_from(height), i32::try_from(width)) else {
        return Err(refusal("a height and a width from 1 to 2^31"));
    };
    let depth = match tensor.dtype() {
        DType::U8 | DType::Bool => BitDepth::Eight,
        DType::U16 => BitDepth::Sixteen,
        _ => {
            let fix = "for values from 0 to 1, save (x * 255).round().clamp(0, 255).to(uint8)";
            return Err(refusal("uint8, uint16 or bool").with_fix(fix));
        }
    };
    let failed = |cause: png::EncodingError| Error::from(std::io::Error::from(cause));
    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(COLOUR_TYPES[channels - 1]);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header().map_err(failed)?;
    let mut rows = writer.stream_writer().map_err(failed)?;
    sink.chunks(tensor, |bytes| {
        let mut samples = bytes.to_vec();
        match tensor.dtype() {
            DType::Bool => samples.iter_mut().for_each(|sample| *sample = if *sample == 0 { 0 } else { 255 }),
            DType::U16 => samples.chunks_exact_mut(2).for_each(<[u8]>::reverse),
            _ => {}
        }
        Ok(rows.write_all(&samples)?)
    })?;
    rows.finish().map_err(failed)?;
    writer.finish().map_err(failed)
}
