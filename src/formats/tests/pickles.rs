use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::torch::{
    Opcodes, call, dict, global, int, ints, legacy, pickle, storage, string, tuple, view, with_state, zipped,
};
use super::*;

fn bytes(data: &[u8]) -> Opcodes {
    [b"B", &(data.len() as u32).to_le_bytes()[..], data].concat()
}

fn dtype(code: &str) -> Opcodes {
    with_state(call("numpy.dtype", &[string(code)]), tuple(&[int(3), string("<")]))
}

fn array(code: &str, shape: &[i32], data: Opcodes) -> Opcodes {
    with_state(
        call("numpy.core.multiarray._reconstruct", &[]),
        tuple(&[int(1), ints(shape), dtype(code), vec![0x89], data]),
    )
}

fn floats(count: u16) -> Opcodes {
    array("f4", &[count.into()], bytes(&counting(count)))
}

/// Protocol 0, with the bytes 200, 10, 92 and 0 spelled as `data`.
fn text_pickle(data: &[u8]) -> Vec<u8> {
    let head = b"(dp0\nS'x'\np1\ncnumpy.core.multiarray\n_reconstruct\n(tR(I1\n(I4\ntcnumpy\ndtype\n(Vu1\ntR(I3\nS'|'\ntbI00\n";
    [head, data, b"tbs."].concat()
}

fn joblib() -> Vec<u8> {
    let fields = [
        ("shape", ints(&[2, 3])),
        ("order", string("F")),
        ("dtype", dtype("f4")),
        ("numpy_array_alignment_bytes", int(16)),
    ];
    let wrapper = with_state(call("joblib.numpy_pickle.NumpyArrayWrapper", &[]), dict(&fields));
    pickle(&dict(&[("x", [wrapper, vec![2, 0xff, 0xff], counting(6)].concat()), ("after", int(1))]))
}

fn compressed(file: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(file).unwrap();
    encoder.finish().unwrap()
}

fn objects() -> Vec<u8> {
    let x = || view(&[6], &[1], 0);
    let assigned = |object: Opcodes| [object, string("item"), x(), b"s".into()].concat();
    let scheme = tuple(&[global("torch.per_tensor_affine"), [b"G", &0.5f64.to_be_bytes()[..]].concat(), int(3)]);
    zipped(&dict(&[
        ("plain", with_state(call("a.Plain", &[]), dict(&[("x", x()), ("size", int(6))]))),
        ("slots", with_state(call("a.Slots", &[]), tuple(&[b"N".into(), dict(&[("x", x())])]))),
        ("pair", call("a.Pair", &[int(1), x()])),
        ("output", with_state(assigned(call("a.Output", &[])), dict(&[("item", x()), ("more", x())]))),
        ("old", call("copy_reg._reconstructor", &[global("a.Old"), global("__builtin__.dict"), dict(&[("x", x())])])),
        ("top", call("torch.return_types.topk", &[tuple(&[x(), x()]), dict(&[])])),
        ("q", call("torch._utils._rebuild_qtensor", &[storage(), int(0), ints(&[6]), ints(&[1]), scheme])),
    ]))
}

fn embedded() -> Vec<u8> {
    let storage = call("torch.storage._load_from_bytes", &[bytes(&legacy(&storage()))]);
    pickle(&call("torch._utils._rebuild_tensor_v2", &[storage, int(1), ints(&[2]), ints(&[3])]))
}

fn npy_of_a_dict() -> Vec<u8> {
    let objects = array("O8", &[], [b"]", &dict(&[("x", floats(3))])[..], b"a"].concat());
    numpy::array("'|O'", "()", &pickle(&objects))
}

pub fn samples() -> Vec<Vec<u8>> {
    vec![
        text_pickle(b"S'\\xc8\\n\\\\\\x00'\n"),
        joblib(),
        compressed(&joblib()),
        objects(),
        embedded(),
        npy_of_a_dict(),
    ]
}

#[test]
fn protocol_0_spells_bytes_in_latin_1_or_as_python_2_did() {
    for data in [&b"c_codecs\nencode\n(V\xc8\\u000a\\u005c\\u0000\nVlatin1\ntR"[..], b"S\"\\310\\n\\\\\\0\"\n"] {
        assert_eq!(open(text_pickle(data)).values("x"), [200.0, 10.0, 92.0, 0.0]);
    }
}

#[test]
fn joblib_puts_an_arrays_data_in_the_middle_of_the_pickle() {
    for opened in [joblib(), compressed(&joblib())].map(open) {
        assert_eq!(opened.names(), ["x", "after"]);
        assert_eq!(opened.values("x"), [0.0, 2.0, 4.0, 1.0, 3.0, 5.0]);
    }
}

#[test]
fn tensors_are_found_in_any_object() {
    let opened = open(objects());
    let names = "plain.x plain.size slots.x pair.0 pair.1 output.item output.more old.x top.0 top.1 q.int_repr q.q_scale q.q_zero_point";
    assert_eq!(opened.names().join(" "), names);
    assert_eq!([opened.values("q.q_scale"), opened.values("q.q_zero_point")], [[0.5], [3.0]]);
    assert_eq!(open(embedded()).values(""), [1.0, 4.0]);
    assert_eq!(open(npy_of_a_dict()).values("x"), [0.0, 1.0, 2.0]);
}

#[test]
fn several_pickles_are_a_list_and_a_cut_one_is_unread() {
    let [first, second] = [3, 9].map(|count| pickle(&floats(count)));
    let opened = open([&first[..], &second, &second[..50]].concat());
    assert_eq!([opened.values("0").len(), opened.values("1").len()], [3, 9]);
    opened.assert_unread("the end of the file", "50 unused trailing bytes");
}

#[test]
fn data_that_no_entry_leads_to_is_unread() {
    open(zipped(&dict(&[]))).assert_unread("storage 0", "no tensor");
    let opened =
        open(pickle(&[floats(9), b"0".into(), dict(&[("raw", bytes(&counting(9))), ("word", bytes(b"a"))])].concat()));
    assert_eq!(opened.unread.len(), 1);
    opened.assert_unread("raw", "36 bytes");
    opened.assert_opaque("word", "1 byte");
}

#[test]
fn objects_without_tensors_can_still_be_told_apart() {
    let stored = |rate| match open(pickle(&with_state(call("a.Settings", &[]), dict(&[("rate", int(rate))])))).root {
        Entry::Opaque(opaque) => opaque.stored.unwrap().bytes.to_bytes().unwrap(),
        other => panic!("{other:?}"),
    };
    assert_eq!(stored(1), stored(1));
    assert_ne!(stored(1), stored(2));
}

#[test]
fn objects_that_share_each_other_are_listed_once_and_followed_only_so_deep() {
    let doubled = |depth| [global("a.B"), b"q\0".into(), floats(1), b"q\x010h\0h\x01h\x01\x86R".repeat(depth)].concat();
    let leaves = |depth| {
        let opened = open(pickle(&doubled(depth)));
        (opened.names().len(), opened.root.leaves().iter().filter(|(_, entry)| entry.as_tensor().is_some()).count())
    };
    assert_eq!(leaves(60), (61, 2));
    assert_eq!(leaves(5000).1, 0);
}

#[test]
fn a_module_has_its_other_tensors_too_but_none_twice() {
    let (weight, recalled) = ([view(&[6], &[1], 0), b"q\0".into()].concat(), b"h\0".into());
    let parts = [("_parameters", dict(&[("w", weight)])), ("_buffers", dict(&[])), ("_modules", dict(&[]))];
    let others = [("flat", tuple(&[recalled])), ("mask", view(&[2], &[1], 0)), ("size", int(6))];
    let module = with_state(call("a.Module", &[]), dict(&[parts, others].concat()));
    assert_eq!(open(zipped(&module)).names(), ["w", "mask"]);
}
