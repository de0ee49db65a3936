use miniz_oxide::deflate::compress_to_vec;

use super::*;

fn npy(dict: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(dict.len() as u16).to_le_bytes()[..], dict.as_bytes(), data].concat()
}

pub fn array(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n"), data)
}

fn matrix() -> Vec<u8> {
    array("'<f4'", "(2, 3)", &counting(6))
}

/// An archive of one member that is said to be deflated, and to give `len` bytes with that checksum.
fn claiming(stream: &[u8], len: usize, crc: u32) -> Vec<u8> {
    let mut archive = zip(CompressionMethod::STORE, &[("x.npy", stream)]);
    let directory = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    for method in [8, directory + 10] {
        archive[method] = 8;
        archive[method + 6..][..4].copy_from_slice(&crc.to_le_bytes());
        archive[method + 14..][..4].copy_from_slice(&(len as u32).to_le_bytes());
    }
    archive
}

fn deflated(member: &[u8]) -> Vec<u8> {
    claiming(&compress_to_vec(member, 1), member.len(), crc32fast::hash(member))
}

pub fn samples() -> Vec<Vec<u8>> {
    let records = array("[('a', '<i2', (2,)), ('b', [('c', '|u1')])]", "(1,)", &[0; 5]);
    let stored = zip(CompressionMethod::STORE, &[("x.npy", &matrix()), ("records.npy", &records)]);
    vec![matrix(), array("'>c8'", "(3,)", &counting(6)), stored, deflated(&matrix())]
}

#[test]
fn a_header_is_any_spelling_of_its_dict() {
    for dict in [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }      \n",
        "{\"shape\":(2,3,),\"fortran_order\":False,\"descr\":\"float32\"}",
        "{u'descr': u'=f',\n 'fortran_order': False, 'shape': (2L, 3L)}\0\0",
    ] {
        let version_2 = [b"\x93NUMPY\x02\0", &(dict.len() as u32).to_le_bytes()[..], dict.as_bytes(), &counting(6)];
        for opened in [open(npy(dict, &counting(6))), open(version_2.concat())] {
            assert_eq!(opened.tensor("").summary(), "f32 [2, 3]");
            assert_eq!(opened.values(""), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
            assert!(opened.numpy && opened.notes.is_empty());
        }
    }
}

#[test]
fn fortran_order_is_strides_and_no_copy() {
    let opened = open(npy("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3)}", &counting(6)));
    assert_eq!(opened.tensor("").layout().strides(), [1, 2]);
    assert_eq!(opened.values(""), [0.0, 2.0, 4.0, 1.0, 3.0, 5.0]);
}

#[test]
fn no_axes_and_no_elements_are_arrays_too() {
    assert_eq!(open(array("'|i1'", "()", &[255])).values(""), [-1.0]);
    assert_eq!(open(array("'<f8'", "(3, 0)", &[])).tensor("").summary(), "f64 [3, 0]");
}

#[test]
fn what_is_not_read_as_it_lies_gets_a_note() {
    for (descr, data, value, note) in [
        ("'>i2'", &[1, 2][..], 258.0, "big-endian"),
        ("'|V2'", &[0xc0, 0x3f], 1.5, "bfloat16"),
        ("'|u1'", &[7, 0, 0], 7.0, "2 unused trailing bytes"),
    ] {
        let opened = open(array(descr, "(1,)", data));
        assert_eq!(opened.values(""), [value]);
        opened.assert_noted(note);
    }
}

#[test]
fn a_lying_header_is_refused() {
    assert_refused(array("'<f4'", "(1000000, 1000000)", &[0; 4]), "needs 4000000000000 bytes, and 4 are left");
    assert_refused(array("'<f4'", "(4294967296, 4294967296)", &[]), "limit");
    assert_refused(array("'<f4'", &format!("({})", "1,".repeat(65)), &[0; 4]), "64");
    assert_refused(array("'<f4'", "(-1,)", &[]), "its shape is impossible");
    assert_refused(array(&"[".repeat(50_000), "()", &[]), "header is damaged");
    assert_refused(b"\x93NUMPY\x02\0\xff\xff\xff\xff{", "past the limit of 256.0 MiB");
}

#[test]
fn members_that_tx_cannot_represent_do_not_stop_the_others() {
    let (words, void) = (array("'<U1'", "(1,)", b"a\0\0\0"), array("'|V1'", "(1,)", b"a"));
    let members = [("words.npy", &words[..]), ("void.npy", &void), ("notes.txt", b"hi"), ("x.npy", &matrix())];
    let opened = open(zip(CompressionMethod::STORE, &members));
    opened.assert_opaque("words", "strings");
    opened.assert_unread("void", "untyped bytes");
    opened.assert_opaque("notes.txt", "not a .npy file");
    assert_eq!(opened.values("x")[5], 5.0);
}

#[test]
fn a_deflated_member_is_inflated_when_it_is_read() {
    let opened = open(deflated(&matrix()));
    assert!(opened.tensor("x").storage().is_encoded());
    assert_eq!(opened.values("x"), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}

#[test]
fn a_wrong_checksum_is_damage() {
    let wrong = open(claiming(&compress_to_vec(&matrix(), 1), matrix().len(), 1));
    assert_fails(wrong.tensor("x").to_bytes(), "its checksum is wrong");

    let mut stored = zip(CompressionMethod::STORE, &[("x.npy", &matrix())]);
    open(&stored).verify(&TaskHandle::default()).unwrap();
    let five = stored.windows(4).position(|bytes| bytes == 5f32.to_le_bytes()).unwrap();
    stored[five] ^= 1;
    assert_fails(open(&stored).verify(&TaskHandle::default()), "its checksum is wrong");
}

#[test]
fn a_zip_bomb_is_refused_before_it_is_inflated() {
    assert_refused(claiming(&[0; 100], 1 << 30, 0), "zip bomb");
    assert_refused(claiming(&vec![0; 3 << 20], 3 << 30, 0), "3.0 MiB would inflate to 3.0 GiB");
    let padded = [compress_to_vec(&matrix(), 1), vec![0; 1 << 16]].concat();
    assert_refused(claiming(&padded, 1 << 25, 0), "more than its array");

    let mut twins = zip(CompressionMethod::STORE, &[("a.npy", &matrix()), ("b.npy", &matrix())]);
    let second = twins.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    twins[second + 42..][..4].fill(0);
    assert_refused(twins, "zip bomb");
}
