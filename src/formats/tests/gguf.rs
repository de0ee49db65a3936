use half::f16;

use super::*;
use crate::dtype::Scalar;

const F32: u32 = 0;
const Q4_0: u32 = 2;
const Q8_0: u32 = 8;

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

fn field(key: &str, kind: u32, value: &[u8]) -> Vec<u8> {
    [&string(key)[..], &kind.to_le_bytes(), value].concat()
}

fn array(kind: u32, len: u64, items: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &len.to_le_bytes(), items].concat()
}

/// A row of the table of tensors. The sizes are in the file's order, innermost first.
fn info(name: &str, sizes: &[u64], kind: u32, offset: u64) -> Vec<u8> {
    let (rank, sizes) = (sizes.len() as u32, bytemuck::cast_slice(sizes));
    [&string(name)[..], &rank.to_le_bytes(), sizes, &kind.to_le_bytes(), &offset.to_le_bytes()].concat()
}

fn file(fields: &[Vec<u8>], infos: &[Vec<u8>], data: &[u8]) -> Vec<u8> {
    let counts = [infos.len(), fields.len()].map(|count| (count as u64).to_le_bytes()).concat();
    let mut header = [b"GGUF\x03\0\0\0".into(), counts, fields.concat(), infos.concat()].concat();
    header.resize(header.len().next_multiple_of(32), 0);
    [&header, data].concat()
}

fn block(scale: f32, levels: impl IntoIterator<Item = u8>) -> Vec<u8> {
    f16::from_f32(scale).to_le_bytes().into_iter().chain(levels).collect()
}

pub fn samples() -> Vec<Vec<u8>> {
    let fields = [
        field("name", 8, &string("tiny")),
        field("epsilon", 6, &1e-5f32.to_le_bytes()),
        field("tokens", 9, &array(8, 2, &[string("a"), string("b")].concat())),
    ];
    let infos = [info("w", &[4, 2], F32, 0), info("new", &[32], 999, 32), info("q", &[32, 2], Q8_0, 64)];
    vec![file(&fields, &infos, &[counting(16), block(0.5, 0..32), block(-2.0, 224..=255)].concat())]
}

#[test]
fn shapes_are_reversed_and_metadata_is_typed() {
    let opened = open(&samples()[0]);
    assert_eq!(opened.tensor("w").summary(), "f32 [2, 4]");
    assert_eq!(opened.values("w")[7], 7.0);
    let stored = opened.assert_unread("new", "unknown quantisation: type 999 [32]").stored.as_ref().unwrap();
    assert_eq!(stored.bytes.to_bytes().unwrap(), counting(16)[32..]);
    assert!(matches!(opened.metadata[1].1, Entry::Scalar(Scalar::Float(1e-5))));
    assert!(matches!(&opened.metadata[2].1, Entry::List(tokens) if tokens.len() == 2));
}

#[test]
fn blocks_are_decoded_only_where_they_are_looked_at() {
    let opened = open(&samples()[0]);
    let quantised = opened.tensor("q");
    assert_eq!(quantised.summary(), "f32 [2, 32]");
    assert_eq!(quantised.value_at(&[1, 31]).unwrap(), Scalar::Float(2.0));
    assert_eq!(values(quantised)[30..34], [15.0, 15.5, 64.0, 62.0]);
    assert!(quantised.storage().is_encoded());
}

#[test]
fn the_low_halves_of_a_block_come_before_the_high_ones() {
    let opened = open(file(&[], &[info("q", &[32], Q4_0, 0)], &block(2.0, (0..16).map(|low| 0xf0 | low))));
    let expected = (-8..8).chain([7; 16]).map(|level| f64::from(2 * level));
    assert_eq!(opened.values("q"), expected.collect_vec());
}

#[test]
fn a_big_endian_file_swaps_the_scales_of_its_blocks() {
    let numbers = |numbers: &[u64]| numbers.iter().flat_map(|number| number.to_be_bytes()).collect_vec();
    let info = [&numbers(&[1])[..], b"q", &1u32.to_be_bytes(), &numbers(&[32]), &Q8_0.to_be_bytes(), &[0; 8]].concat();
    let mut file = [&b"GGUF\0\0\0\x03"[..], &numbers(&[1, 0]), &info].concat();
    file.resize(64, 0);
    file.extend(f16::from_f32(0.5).to_be_bytes().into_iter().chain(0..32));
    assert_eq!(open(file).values("q")[..4], [0.0, 0.5, 1.0, 1.5]);
}

/// The sums are those of `gguf.dequantize` on the same bytes, each value weighted by its place.
#[test]
fn every_quantisation_agrees_with_the_reference() {
    let bytes =
        (0..256u32).map(|n| (n * n * 31 + n * 7 + 3) as u8 & if n % 2 == 1 { 0xbb } else { 0xff }).collect_vec();
    for (kind, elements, expected) in [
        (2, 32, -37.7445068359375),
        (3, 32, 168.53854370117188),
        (6, 32, -27.79937744140625),
        (7, 32, 315.0530090332031),
        (8, 32, -404.6962890625),
        (10, 256, -393150.11669921875),
        (11, 256, -20218.609130859375),
        (12, 256, 81019.87890625),
        (13, 256, 235168.44482421875),
        (14, 256, -287622.47265625),
        (20, 32, -521.9626770019531),
        (23, 256, 73779.50857543945),
        (39, 32, 1.0744018366515708e-35),
        (16, 256, -470.69533920288086),
        (17, 256, 9814.379329681396),
        (18, 256, 4714.754837036133),
        (19, 256, 421.924072265625),
        (21, 256, 1255.0440063476562),
        (22, 256, 63.233795166015625),
        (29, 256, 21.094358444213867),
        (34, 256, -2.7864761352539062),
        (35, 256, 625.1014709472656),
        (40, 64, -183.599609375),
    ] {
        let values = open(file(&[], &[info("q", &[elements], kind, 0)], &bytes)).values("q");
        let sum: f64 = values.iter().zip(1..).map(|(value, place)| value * f64::from(place)).sum();
        assert_eq!(sum, expected, "type {kind}");
    }
}

#[test]
fn any_part_of_a_split_model_opens_all_of_it() {
    let folder = Folder::new();
    let part = |name| file(&[field("split.count", 2, &[2, 0])], &[info(name, &[2], F32, 0)], &counting(2));
    folder.write("m-00002-of-00002.gguf", part("b"));
    for alone in ["m-00002-of-00002.gguf", ""].map(|name| folder.open(name).unwrap()) {
        assert_eq!(alone.values("b"), [0.0, 1.0]);
        alone.assert_unread("m-00001-of-00002.gguf", "missing");
    }
    folder.write("m-00001-of-00002.gguf", part("a"));
    for name in ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf", ""] {
        assert_eq!(folder.open(name).unwrap().names(), ["a", "b"]);
    }
}

#[test]
fn a_lying_header_is_refused() {
    let refused = |info, words| assert_refused(file(&[], &[info], &counting(16)), words);
    refused(info("w", &[17], F32, 0), "\"w\": the file is cut short");
    refused(info("w", &[1], F32, u64::MAX), "\"w\": the file is cut short");
    refused(info("w", &[1 << 40, 1 << 40], F32, 0), "limit");
    refused(info("w", &[1; 65], F32, 0), "64");
    refused(info("w", &[33], Q8_0, 0), "not whole blocks of 32");

    let refused = |field, words| assert_refused(file(&[field], &[], &[]), words);
    refused(field("a", 9, &array(4, 1 << 60, &[])), "it claims 1152921504606846976 array items");
    refused(field("a", 8, &u64::MAX.to_le_bytes()), "past the limit");
    refused(field("a", 9, &array(9, 1, &[]).repeat(300)), "nested past the limit");
    refused(field("general.alignment", 4, &[0; 4]), "no power of two");
}
