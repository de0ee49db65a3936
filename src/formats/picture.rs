//! PNG and JPEG pictures, as height × width × channels, or height × width for grey.

use std::io::{Cursor, Write};
use std::sync::Arc;

use png::{BitDepth, ColorType, Transformations};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::archive::MAX_DEFLATE_RATIO;
use super::write::Sink;
use super::{Entry, Opened, blob};
use crate::backend::{self, FileBytes, Storage, TaskHandle};
use crate::dtype::DType;
use crate::error::{Error, Result, bail, error};
use crate::layout::Layout;
use crate::tensor::Tensor;
use crate::text;

/// A JPEG spends at least a bit on each block of 8 × 8.
const MAX_JPEG_PIXELS_PER_BYTE: usize = 8 * 64;

const COLOUR_TYPES: [ColorType; 4] = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];

pub fn open_png(file: &FileBytes, task: &TaskHandle) -> Result<Opened> {
    let damaged = |cause: png::DecodingError| damaged("PNG", cause);
    let mut decoder = png::Decoder::new(Cursor::new(&**file));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let info = decoder.read_header_info().map_err(damaged)?;
    let (height, width, interlaced) = (info.height as usize, info.width as usize, info.interlaced);
    check_size(height, width, file.len() * MAX_DEFLATE_RATIO * 8 / info.bits_per_pixel())?;
    let widened = match (info.color_type, info.bit_depth) {
        (ColorType::Indexed, _) => Some("its palette's numbers are replaced by their colours".into()),
        (_, BitDepth::Eight | BitDepth::Sixteen) => None,
        (_, depth) => Some(format!("its {}-bit greys are stretched to 0–255", depth as u8)),
    };
    decoder.set_transformations(if widened.is_some() { Transformations::EXPAND } else { Transformations::IDENTITY });

    let mut reader = decoder.read_info().map_err(damaged)?;
    let (colour, depth) = reader.output_color_type();
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    let root = picture(file, dtype, [height, width, colour.samples()], |pixels| {
        if interlaced {
            reader.next_frame(pixels).map_err(damaged)?;
        } else {
            for row in pixels.chunks_exact_mut(pixels.len() / height) {
                task.check()?;
                let read = reader.read_row(row).map_err(damaged)?;
                read.ok_or_else(|| error!("the PNG is cut short: rows are missing"))?;
            }
        }
        pixels.chunks_exact_mut(dtype.size()).filter(|_| dtype == DType::U16).for_each(<[u8]>::reverse);
        reader.finish().map_err(damaged)
    })?;
    let mut opened = Opened { notes: widened.into_iter().collect(), ..Opened::new("png", root) };
    if reader.info().is_animated() {
        opened.add_unread("later frames", "the rest of an animated picture", None);
    }
    Ok(opened.claiming_up_to(file.len()))
}

pub fn open_jpeg(file: &FileBytes, task: &TaskHandle) -> Result<Opened> {
    let damaged = |cause: zune_jpeg::errors::DecodeErrors| task.check().err().unwrap_or_else(|| damaged("JPEG", cause));
    let largest = u16::MAX.into();
    let options = DecoderOptions::default().set_strict_mode(true).set_max_width(largest).set_max_height(largest);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&**file), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.output_dimensions().unwrap_or_default();
    check_size(height, width, file.len() * MAX_JPEG_PIXELS_PER_BYTE)?;
    let components = decoder.info().map(|info| info.components);
    let colours = if components == Some(1) { ColorSpace::Luma } else { ColorSpace::RGB };
    let notes = Vec::from_iter((components == Some(4)).then(|| "its CMYK is converted to RGB".into()));

    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&**file), options.jpeg_set_out_colorspace(colours));
    let own_watch = task.clone();
    decoder.set_cancel(move || own_watch.check().is_err());
    let shape = [height, width, colours.num_components()];
    let root = picture(file, DType::U8, shape, |pixels| decoder.decode_into(pixels).map_err(damaged))?;
    Ok(Opened { notes, ..Opened::new("jpeg", root) }.claiming_up_to(file.len()))
}

fn damaged(format: &str, cause: impl ToString) -> Error {
    error!("the {format} is cut short or damaged").with_detail(text::escape_controls(cause.to_string().trim()))
}

fn check_size(height: usize, width: usize, most_pixels: usize) -> Result<()> {
    if height * width > most_pixels {
        bail!("the file is cut short, or its header is wrong: it is too small to hold {width} × {height} pixels");
    }
    Ok(())
}

fn picture(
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
