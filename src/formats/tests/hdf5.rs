use super::*;
use crate::dtype::Scalar;

/// `data/make_hdf5.py` wrote these, and says what they hold.
const FILES: [&[u8]; 2] = [include_bytes!("data/earliest.h5"), include_bytes!("data/latest.h5")];

pub fn samples() -> Vec<Vec<u8>> {
    FILES.map(Vec::from).into()
}

#[test]
fn datasets_go_by_their_path_and_attributes_are_metadata() {
    for opened in FILES.map(open) {
        let summaries = ["layer/big", "flags", "complex", "bfloat16"].map(|name| opened.tensor(name).summary());
        assert_eq!(summaries, ["i16 [5]", "bool [2]", "c64 []", "bf16 [5]"]);
        assert_eq!([opened.values("layer/big"), opened.values("bfloat16")], [[0.0, 1.0, 2.0, 3.0, 4.0]; 2]);
        assert!(!opened.tensor("flags").storage().is_encoded());
        let [(title, Entry::Str(tiny)), (step, Entry::Scalar(Scalar::Int(7)))] = &opened.metadata[..] else {
            panic!("{:?}", opened.metadata);
        };
        assert_eq!([title, tiny, step], ["title", "tiny", "layer/big@step"]);
    }
}

#[test]
fn chunks_are_joined_and_those_never_written_are_filled() {
    for opened in FILES.map(open) {
        assert_eq!(opened.tensor("gzip").value_at(&[3, 4]).unwrap(), Scalar::Float(19.0));
        assert_eq!(opened.tensor("gzip").to_bytes().unwrap(), counting(20));
        assert_eq!(opened.values("lzf"), [0.0, 1.0, 2.0].repeat(20));
        assert_eq!(opened.values("holes"), [7.0, 7.0, 1.0, 7.0]);
    }
}

#[test]
fn every_link_is_accounted_for() {
    for opened in FILES.map(open) {
        assert_eq!(opened.values("alias"), [1.0, 0.0]);
        opened.assert_opaque("words", "strings");
        opened.assert_opaque("loop", "a link");
        opened.assert_unread("records", "records");
        opened.assert_unread("outside", "b.h5");
        assert!(opened.damage.is_empty());
    }
}

#[test]
fn a_keras_archive_is_its_weights() {
    let members = [("config.json", &[b' '; 99][..]), ("model.weights.h5", FILES[0]), ("more.bin", &counting(9))];
    let opened = open(zip(CompressionMethod::STORE, &members));
    assert_eq!(opened.values("holes").len(), 4);
    assert_eq!(opened.unread.iter().map(|(name, _)| name).collect_vec(), ["more.bin"]);
}

#[test]
fn a_layout_of_version_2_is_read_from_its_true_address() {
    let mut file = FILES[0].to_vec();
    let is_layout_of_big = |bytes: &[u8]| bytes[..2] == [3, 1] && bytes[10..] == 10u64.to_le_bytes();
    let at = file.windows(18).position(is_layout_of_big).unwrap();
    let old = [&[2, 2, 1, 0, 0, 0, 0, 0], &file[at + 2..][..8], &[5, 0, 0, 0, 2, 0, 0, 0]].concat();
    file[at..][..24].copy_from_slice(&old);
    assert_eq!(open(file).values("layer/big"), [0.0, 1.0, 2.0, 3.0, 4.0]);
}
