//! The files are as version 1 of the Python module wrote them, and must never be written again.

use serde_json::{Value, json};

use super::*;
use crate::backend::Device;
use crate::dtype::Scalar;

const SNAPSHOT: &[u8] = include_bytes!("../../../tests/data/python/snapshot-v1.safetensors");
const RECORDING: &[u8] = include_bytes!("../../../tests/data/python/recording-v1.safetensors");

pub fn samples() -> Vec<Vec<u8>> {
    vec![edited(|_| {})]
}

/// The snapshot with its index changed, and without the padding after its header.
fn edited(edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let (len, rest) = SNAPSHOT.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*len) as usize);
    let mut header: Value = serde_json::from_slice(header).unwrap();
    let text = &mut header["__metadata__"]["tensor_explorer"];
    let mut index = serde_json::from_str(text.as_str().unwrap()).unwrap();
    edit(&mut index);
    *text = index.to_string().into();
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[track_caller]
fn assert_layout(tensor: &Tensor, shape: &[usize], strides: &[isize], offset: isize) {
    assert_eq!((tensor.shape(), tensor.layout().strides(), tensor.layout().offset()), (shape, strides, offset));
}

#[test]
fn a_snapshot_keeps_order_layouts_and_sharing() {
    let opened = open(SNAPSHOT);
    let names = "y x a row part plan z gpu cache.0.0 cache.0.1 cache.more.0 cache.more.1 B";
    assert_eq!((opened.format, opened.names().join(" ").as_str()), ("snapshot", names));
    assert_layout(opened.tensor("y"), &[1, 4, 2], &[12, 1, 8], 12);
    assert_eq!(opened.values("y"), [12.0, 20.0, 13.0, 21.0, 14.0, 22.0, 15.0, 23.0]);
    assert_layout(opened.tensor("a"), &[3], &[-2], 5);
    assert_eq!(opened.values("a"), [5.0, 3.0, 1.0]);
    let shares = |a, b| opened.tensor(a).shares_storage(opened.tensor(b));
    assert!(shares("x", "y") && shares("x", "cache.0.0") && shares("a", "row") && !shares("x", "a"));
    assert_eq!(opened.tensor("z").dtype(), DType::C128);
    assert!(matches!(opened.entry("cache.more.0"), Entry::Scalar(Scalar::Float(0.5))));
    assert!(matches!(opened.entry("B"), Entry::Scalar(Scalar::Int(2))));
    assert!(opened.metadata.is_empty() && opened.unread.is_empty());
    opened.assert_noted("sparse is skipped: it is a sparse tensor");
}

#[test]
fn a_snapshot_keeps_rules_and_devices() {
    let opened = open(SNAPSHOT);
    let is_numpy = |name| opened.numpy_tensors.contains(&opened.tensor(name).step().id);
    assert_eq!(["a", "row", "x"].map(is_numpy), [true, true, false]);
    assert_eq!(["a", "row"].map(|name| opened.tensor(name).is_read_only()), [false, true]);
    assert_eq!(["gpu", "x"].map(|name| opened.tensor(name).storage().place()), ["cpu (from cuda:1)", "cpu"]);
    assert_eq!(opened.tensor("plan").device(), Device::Meta);
    assert_layout(opened.tensor("plan"), &[1000, 990], &[1, 1000], 10_000);
}

#[test]
fn a_small_part_of_a_large_storage_lies_where_it_did() {
    let opened = open(SNAPSHOT);
    assert_layout(opened.tensor("part"), &[3], &[2], 2_048_006);
    assert_eq!((opened.values("part"), opened.tensor("part").storage().len()), (vec![1.0, 3.0, 5.0], 32 << 20));
    opened.assert_noted("the memory around part was too large to save");
}

#[test]
fn a_recording_is_in_the_order_of_execution() {
    let opened = open(RECORDING);
    assert_eq!((opened.format, opened.names().join(" ").as_str()), ("recording", "input.0 up act down act#2 output"));
    assert_eq!([opened.values("up"), opened.values("down")], [vec![1.0, -2.0, 3.0], vec![-5.0]]);
}

#[test]
fn an_index_that_cannot_be_followed_is_named_and_the_stored_tensors_open() {
    let cases = [
        ("/version", json!(2), "its version, 2, needs a later tx"),
        ("/storages/0/bytes", json!(100), "100 bytes to a storage that has 96"),
        ("/storages/0/data", json!("gone"), "\"gone\", which is missing"),
        ("/storages/1/data", json!("x"), "uses the tensor \"x\" twice"),
        ("/tree/dict/0/1/tensor/offset", json!(13), "leaves its storage"),
        ("/tree/dict/0/1/tensor/storage", json!(99), "valid \"storage\""),
        ("/tree/dict/4/1/tensor/shape", json!([4]), "12 bytes, not 16"),
        ("/tree/dict/1/0", json!("y"), "the name \"y\" twice"),
    ];
    for (field, value, words) in cases {
        let opened = open(edited(|index| *index.pointer_mut(field).unwrap() = value));
        assert!(opened.unread[0].1.reason.contains(words), "{}", opened.unread[0].1.reason);
        assert_eq!((opened.format, opened.values("x").len()), ("safetensors", 24));
    }
}

#[test]
fn a_tensor_that_the_index_leaves_out_is_not_hidden() {
    let opened = open(edited(|index| drop(index["tree"]["dict"].as_array_mut().unwrap().remove(4))));
    assert_eq!((opened.format, opened.values("part")), ("snapshot", vec![1.0, 3.0, 5.0]));
}
