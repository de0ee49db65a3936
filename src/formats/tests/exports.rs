//! TorchScript, `.pt2` archives and distributed checkpoints.

use serde_json::json;

use super::torch::{Opcodes, call, dict, int, ints, pickle, string, tuple, view, with_state, zipped};
use super::*;

fn object(class: &str, attributes: &[(&str, Opcodes)]) -> Opcodes {
    with_state(call(class, &[]), dict(attributes))
}

fn frozen() -> Vec<u8> {
    let (module, constants) = (object("__torch__.M", &[]), tuple(&[view(&[2], &[1], 4)]));
    let (module, constants, data) = (pickle(&module), pickle(&constants), counting(6));
    let members = [
        ("m/data.pkl", &module[..]),
        ("m/code/m.py.debug_pkl", &data),
        ("m/constants.pkl", &constants),
        ("m/constants/0", &data),
    ];
    zip(CompressionMethod::STORE, &members)
}

fn exported() -> Vec<u8> {
    let row = |sizes: &[i32], strides: &[i32], offset: i32| {
        let ints = |numbers: &[i32]| numbers.iter().map(|number| json!({ "as_int": number })).collect_vec();
        let meta = json!({ "dtype": 7, "sizes": ints(sizes), "strides": ints(strides), "storage_offset": { "as_int": offset } });
        json!({ "path_name": "weight_0", "use_pickle": false, "tensor_meta": meta })
    };
    let table = json!({ "config": { "w": row(&[2, 3], &[3, 1], 0), "column": row(&[2], &[3], 1) } }).to_string();
    let members = [
        ("m/archive_format", &b"pt2"[..]),
        ("m/data/weights/model_weights_config.json", table.as_bytes()),
        ("m/data/weights/weight_0", &counting(6)),
        ("m/data/sample_inputs/model.pt", &zipped(&view(&[3], &[1], 0))),
    ];
    zip(CompressionMethod::STORE, &members)
}

/// The index of a `[2, 4]` tensor whose pieces of `[2, 2]` start at these columns, each in its own file.
fn index(columns: &[i32], len: usize) -> Vec<u8> {
    let piece = |&column: &i32| {
        let key = object("a.MetadataIndex", &[("fqn", string("w")), ("offset", ints(&[0, column]))]);
        let place =
            [("relative_path", string(&format!("{column}.distcp"))), ("offset", int(0)), ("length", int(len as i32))];
        [key, object("a._StorageInfo", &place)].concat()
    };
    let tensors = dict(&[("w", object("a.TensorStorageMetadata", &[("size", ints(&[2, 4]))]))]);
    let pieces = [b"}(", &columns.iter().map(piece).concat()[..], b"u"].concat();
    pickle(&object(
        "torch.distributed.checkpoint.metadata.Metadata",
        &[("state_dict_metadata", tensors), ("storage_data", pieces)],
    ))
}

pub fn samples() -> Vec<Vec<u8>> {
    vec![frozen(), exported(), index(&[0, 2], 9)]
}

/// The files of a distributed checkpoint, with its index first.
pub fn distributed(columns: &[i32]) -> Vec<(String, Vec<u8>)> {
    let piece = |column| zipped(&view(&[2, 2], &[1, 2], column));
    let pieces = columns.iter().map(|&column| (format!("{column}.distcp"), piece(column)));
    Some((".metadata".into(), index(columns, piece(0).len()))).into_iter().chain(pieces).collect()
}

#[test]
fn a_frozen_script_has_its_weights_among_its_constants() {
    assert_eq!(open(frozen()).values("CONSTANTS.c0"), [4.0, 5.0]);
}

#[test]
fn an_exported_program_keeps_its_views_and_has_its_inputs_as_metadata() {
    let opened = open(exported());
    assert_eq!(opened.values("column"), [1.0, 4.0]);
    assert!(opened.tensor("column").shares_storage(opened.tensor("w")));
    assert!(matches!(&opened.metadata[..], [(key, Entry::Tensor(_))] if key == "sample_inputs"));
}

#[test]
fn the_pieces_of_a_distributed_checkpoint_are_joined_only_if_they_cover_the_tensor() {
    let open = |columns: &[i32], files| {
        let folder = Folder::new();
        distributed(columns).iter().take(files).for_each(|(name, bytes)| folder.write(name, bytes));
        folder.open("")
    };
    assert_eq!(open(&[0, 2], 3).unwrap().values("w"), [0.0, 2.0, 2.0, 4.0, 1.0, 3.0, 3.0, 5.0]);
    open(&[0, 2], 2).unwrap().assert_unread("w", "\"2.distcp\", which is missing");
    open(&[0], 2).unwrap().assert_unread("w", "only 4 of its 8 elements");
    assert_fails(open(&[0, 1], 3), "its pieces overlap");
}
