use png::{BitDepth, ColorType};

use super::*;

fn png(width: u32, colour: ColorType, depth: BitDepth, row: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, 2);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette(&[1, 2, 3, 4, 5, 6]);
    }
    encoder.write_header().unwrap().write_image_data(&row.repeat(2)).unwrap();
    bytes
}

/// Each block of 8 × 8 takes a byte: one code for a brightness 16 above the last, and one for its end.
fn jpeg(height: u16, width: u16, components: u8, blocks: usize) -> Vec<u8> {
    let segment = |marker, body: &[u8]| [&[0xff, marker], &(body.len() as u16 + 2).to_be_bytes(), body].concat();
    let each = |rest: &[u8]| (1..=components).map(|id| [&[id], rest].concat()).concat();
    let one_code = |class, symbol| segment(0xc4, &[&[class, 1][..], &[0; 15], &[symbol]].concat());
    let frame = [&[8][..], &height.to_be_bytes(), &width.to_be_bytes(), &[components], &each(&[0x11, 0])];
    let scan = [&[components][..], &each(&[0]), &[0, 63, 0]];
    let tables = [segment(0xdb, &[&[0][..], &[4; 64]].concat()), one_code(0, 6), one_code(0x10, 0)].concat();
    let headers = [tables, segment(0xc0, &frame.concat()), segment(0xda, &scan.concat())].concat();
    [vec![0xff, 0xd8], headers, vec![0b0100_0000; blocks], vec![0xff, 0xd9]].concat()
}

pub fn samples() -> Vec<Vec<u8>> {
    let (rgb, palette) = (ColorType::Rgb, ColorType::Indexed);
    vec![png(1, rgb, BitDepth::Eight, &[1, 2, 3]), png(2, palette, BitDepth::One, &[0x80]), jpeg(8, 8, 3, 3)]
}

#[test]
fn a_png_is_height_width_and_channels_at_its_own_depth() {
    for (file, summary, row) in [
        (png(3, ColorType::Grayscale, BitDepth::Eight, &[1, 2, 3]), "u8 [2, 3]", &[1.0, 2.0, 3.0][..]),
        (png(1, ColorType::GrayscaleAlpha, BitDepth::Sixteen, &[1, 2, 0, 3]), "u16 [2, 1, 2]", &[258.0, 3.0]),
        (png(2, ColorType::Indexed, BitDepth::One, &[0x80]), "u8 [2, 2, 3]", &[4.0, 5.0, 6.0, 1.0, 2.0, 3.0]),
    ] {
        let opened = open(file);
        assert_eq!((opened.tensor("").summary(), opened.values("")), (summary.into(), row.repeat(2)));
    }
}

#[test]
fn a_jpeg_is_grey_or_rgb() {
    let grey = open(jpeg(1, 9, 1, 2));
    assert_eq!(grey.tensor("").summary(), "u8 [1, 9]");
    assert_eq!(grey.values("")[7..], [144.0, 160.0]);
    let colour = open(jpeg(2, 8, 3, 3));
    assert_eq!(colour.tensor("").summary(), "u8 [2, 8, 3]");
    assert_eq!(colour.values("")[..3], [166.0, 127.0, 172.0]);
}

#[test]
fn a_picture_that_its_file_cannot_hold_is_refused_before_it_is_allocated() {
    assert_refused(jpeg(60_000, 60_000, 1, 1), "too small to hold 60000 × 60000 pixels");
    let mut huge = png(1, ColorType::Rgb, BitDepth::Eight, &[1, 2, 3]);
    huge[16..24].copy_from_slice(&[0, 1, 0, 0, 0, 1, 0, 0]);
    let crc = crc32fast::hash(&huge[12..29]);
    huge[29..33].copy_from_slice(&crc.to_be_bytes());
    assert_refused(huge, "too small to hold 65536 × 65536 pixels");
}

#[test]
fn a_palette_can_give_its_indices() {
    let folder = Folder::new();
    folder.write("mask.png", png(9, ColorType::Indexed, BitDepth::One, &[0b1011_0000, 0x80]));
    let opened = crate::formats::open_indices(&folder.path("mask.png"), &TaskHandle::default()).unwrap();
    assert_eq!(opened.tensor("").to_bytes().unwrap(), [1, 0, 1, 1, 0, 0, 0, 0, 1].repeat(2));
}

#[test]
fn stray_bytes_in_a_jpeg_are_passed_over_and_its_orientation_is_noted() {
    let plain = jpeg(1, 9, 1, 2);
    let exif = b"\xff\xe1\0\x22Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let opened = open([&plain[..2], exif, b"\0\0\0stray", &plain[2..]].concat());
    assert_eq!(opened.values(""), open(plain).values(""));
    opened.assert_noted("EXIF orientation is 6");
}

#[test]
fn a_whole_jpeg_that_breaks_the_standard_opens_as_damaged() {
    let opened = open(jpeg(8, 40, 1, 2));
    opened.assert_noted("breaks the standard");
    assert_eq!((opened.values("")[0], opened.damage.len()), (144.0, 1));
}
