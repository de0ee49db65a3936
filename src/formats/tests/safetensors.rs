use serde_json::{Value, json};

use super::*;

fn file(header: Value, data: &[u8]) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn row(dtype: &str, shape: &[u64], offsets: [u64; 2]) -> Value {
    json!({ "dtype": dtype, "shape": shape, "data_offsets": offsets })
}

pub fn shard(name: &str, value: u8) -> Vec<u8> {
    file(json!({ name: row("U8", &[], [0, 1]) }), &[value])
}

fn index(weight_map: Value) -> String {
    json!({ "metadata": { "total_size": 2 }, "weight_map": weight_map }).to_string()
}

pub fn samples() -> Vec<Vec<u8>> {
    let header = json!({
        "__metadata__": { "step": "7" },
        "flag": row("BOOL", &[], [0, 1]),
        "unaligned": row("F32", &[2, 2], [1, 17]),
        "empty": row("BF16", &[0, 3], [17, 17]),
        "packed": row("F4", &[2], [17, 18]),
        "new": row("F5", &[2], [18, 20]),
    });
    vec![file(header, &[&[1], &counting(4)[..], &[0xf3, 0, 0]].concat())]
}

#[test]
fn tensors_keep_their_order_and_need_no_alignment() {
    let opened = open(&samples()[0]);
    assert_eq!(opened.names(), ["flag", "unaligned", "empty", "packed", "new"]);
    assert_eq!(opened.values("unaligned"), [0.0, 1.0, 2.0, 3.0]);
    assert_eq!(opened.tensor("empty").summary(), "bf16 [0, 3]");
    assert_eq!(opened.values("packed"), [1.5, -6.0]);
    opened.assert_unread("new", "F5 [2]");
    assert!(matches!(&opened.metadata[..], [(key, Entry::Str(value))] if key == "step" && value == "7"));
}

#[test]
fn a_lying_header_is_refused_with_the_tensor_named() {
    let refused = |row, words| assert_refused(file(json!({ "w": row }), &counting(2)), words);
    refused(row("F32", &[3], [0, 8]), "\"w\": the header is wrong: F32 [3] takes 12 bytes");
    refused(row("F32", &[2], [8, 0]), "run backwards");
    refused(row("F32", &[2], [u64::MAX - 8, u64::MAX]), "\"w\": the file is cut short");
    refused(row("F32", &[1 << 32, 1 << 32], [0, 0]), "limit");
    refused(json!({ "dtype": "F32", "shape": [-2], "data_offsets": [0, 8] }), "lacks a valid");
    let overlapping = json!({ "a": row("F32", &[2], [0, 8]), "b": row("F32", &[1], [4, 8]) });
    assert_refused(file(overlapping, &counting(2)), "\"a\" and \"b\" overlap");
    for len in [(256 << 20) + 1, 1 << 40, 1 << 60, u64::MAX] {
        assert_refused([&len.to_le_bytes()[..], b"{\"w\":{}}"].concat(), "past the limit of 256.0 MiB");
    }
}

#[test]
fn shards_open_through_their_index_or_their_folder() {
    let folder = Folder::new();
    let [first, second] = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];
    folder.write(first, shard("a", 1));
    assert_fails(folder.open(""), &format!("{second:?} is missing"));
    folder.write(second, shard("b", 2));
    assert_eq!(folder.open("").unwrap().names(), ["a", "b"]);

    folder.write("consolidated.safetensors", shard("a", 9));
    folder.write("model.safetensors.index.json", index(json!({ "b": second, "a": first })));
    for opened in ["", "model.safetensors.index.json"].map(|name| folder.open(name).unwrap()) {
        assert_eq!([opened.values("a"), opened.values("b")], [[1.0], [2.0]]);
    }
    folder.write(second, &shard("b", 2)[..20]);
    assert_fails(folder.open(""), &format!("{second}: the file is cut short"));
}

#[test]
fn an_index_reaches_only_files_in_its_folder() {
    let folder = Folder::new();
    fs::create_dir(folder.path("model")).unwrap();
    folder.write("outside", shard("a", 1));
    folder.write("model/inside", shard("b", 1));
    let open = |shard: &str| {
        folder.write("model/index.json", index(json!({ "a": shard })));
        folder.open("model/index.json")
    };
    assert_fails(open("../outside"), "\"../outside\" is refused");
    assert_fails(open("..\\outside"), "is refused");
    assert_fails(open(folder.path("outside").to_str().unwrap()), "its path is absolute");
    assert_fails(open("index.json"), "holds no tensors");
    assert_fails(open("inside"), "puts \"a\" in the shard \"inside\", which does not hold it");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../outside", folder.path("model/link")).unwrap();
        assert_eq!(open("link").unwrap().values("a"), [1.0]);
    }
}
