//! JPEG pictures. What libjpeg forgives is forgiven, but one that is cut short is refused and not filled with grey.

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Opened;
use super::picture::{check_size, damaged, orientation_note, picture};
use crate::backend::{FileBytes, TaskHandle};
use crate::dtype::DType;
use crate::error::Result;

/// A JPEG spends at least a bit on each block of 8 × 8.
const MAX_PIXELS_PER_BYTE: usize = 8 * 64;

const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;

pub fn open(file: &FileBytes, task: &TaskHandle) -> Result<Opened> {
    let bytes = without_strays(file);
    let opened = decode(file, &bytes, true, task).or_else(|fault| {
        if !bytes.ends_with(&[0xff, END_OF_IMAGE]) {
            return Err(fault);
        }
        let mut opened = decode(file, &bytes, false, task)?;
        let cause = fault.details().join(" ");
        opened.notes.push(format!("it breaks the standard ({cause:.100}), so other decoders may give other pixels"));
        opened.damage.push(fault);
        Ok(opened)
    });
    Ok(opened?.claiming_up_to(file.len()))
}

fn decode(file: &FileBytes, bytes: &[u8], is_strict: bool, task: &TaskHandle) -> Result<Opened> {
    let damaged = |cause: zune_jpeg::errors::DecodeErrors| task.check().err().unwrap_or_else(|| damaged("JPEG", cause));
    let largest = u16::MAX.into();
    let options = DecoderOptions::default().set_strict_mode(is_strict).set_max_width(largest).set_max_height(largest);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.output_dimensions().unwrap_or_default();
    check_size(height, width, file.len() * MAX_PIXELS_PER_BYTE)?;
    let components = decoder.info().map(|info| info.components);
    let colours = if components == Some(1) { ColorSpace::Luma } else { ColorSpace::RGB };
    let mut notes = Vec::from_iter((components == Some(4)).then(|| "its CMYK is converted to RGB".into()));
    notes.extend(decoder.exif().and_then(|exif| orientation_note(exif)));

    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options.jpeg_set_out_colorspace(colours));
    let own_task = task.clone();
    decoder.set_cancel(move || own_task.check().is_err());
    let shape = [height, width, colours.num_components()];
    let root = picture(file, DType::U8, shape, |pixels| decoder.decode_into(pixels).map_err(damaged))?;
    Ok(Opened { notes, ..Opened::new("jpeg", root) })
}

/// The picture up to its end, without the stray bytes between segments that libjpeg passes over.
fn without_strays(file: &[u8]) -> Vec<u8> {
    let (mut kept, mut rest, mut is_in_scan) = (Vec::with_capacity(file.len()), file, false);
    // Within a scan, 0xff is followed by 0 or by a restart marker.
    while let Some(at) = rest.windows(2).position(|pair| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd7 | 0xff))
    {
        let (before, marker) = (&rest[..at], rest[at + 1]);
        let stated = rest.get(at + 2..at + 4).filter(|_| !matches!(marker, 0x01 | 0xd8 | END_OF_IMAGE));
        let end = at + 2 + stated.map_or(0, |len| usize::from(u16::from_be_bytes([len[0], len[1]])));
        let end = end.min(rest.len());
        kept.extend(if is_in_scan { before } else { &[] });
        kept.extend(&rest[at..end]);
        (rest, is_in_scan) = (&rest[end..], marker == START_OF_SCAN);
        if marker == END_OF_IMAGE {
            return kept;
        }
    }
    kept.extend(rest);
    kept
}
