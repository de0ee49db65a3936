use super::*;
use crate::dtype::Scalar;

pub type Opcodes = Vec<u8>;

pub fn string(text: &str) -> Opcodes {
    [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
}

pub fn int(number: i32) -> Opcodes {
    [b"J", &number.to_le_bytes()[..]].concat()
}

pub fn global(name: &str) -> Opcodes {
    let (module, name) = name.rsplit_once('.').unwrap();
    format!("c{module}\n{name}\n").into()
}

pub fn tuple(items: &[Opcodes]) -> Opcodes {
    [b"(", &items.concat()[..], b"t"].concat()
}

pub fn ints(numbers: &[i32]) -> Opcodes {
    tuple(&numbers.iter().copied().map(int).collect_vec())
}

pub fn dict(pairs: &[(&str, Opcodes)]) -> Opcodes {
    [b"}(", &pairs.iter().map(|(key, value)| [&string(key)[..], value].concat()).concat()[..], b"u"].concat()
}

pub fn call(callee: &str, arguments: &[Opcodes]) -> Opcodes {
    [global(callee), tuple(arguments), b"R".into()].concat()
}

pub fn with_state(object: Opcodes, state: Opcodes) -> Opcodes {
    [object, state, b"b".into()].concat()
}

pub fn pickle(value: &[u8]) -> Vec<u8> {
    [b"\x80\x02", value, b"."].concat()
}

/// The one storage of six floats that these files have.
pub fn storage() -> Opcodes {
    let id = tuple(&[string("storage"), global("torch.FloatStorage"), string("0"), string("cuda:0"), int(6)]);
    [id, b"Q".into()].concat()
}

pub fn view(shape: &[i32], strides: &[i32], offset: i32) -> Opcodes {
    call(
        "torch._utils._rebuild_tensor_v2",
        &[storage(), int(offset), ints(shape), ints(strides), vec![0x89], dict(&[])],
    )
}

pub fn zipped(value: &[u8]) -> Vec<u8> {
    zip(CompressionMethod::STORE, &[("a/data.pkl", &pickle(value)), ("a/data/0", &counting(6))])
}

pub fn legacy(value: &[u8]) -> Vec<u8> {
    let magic = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    let order = [b"]", &string("0")[..], b"a"].concat();
    let pickles = [magic, &int(1001)[..], &dict(&[]), value, &order].map(pickle).concat();
    [pickles, 6u64.to_le_bytes().into(), counting(6)].concat()
}

fn checkpoint() -> Opcodes {
    let dtype = with_state(call("numpy.dtype", &[string("i2")]), tuple(&[int(3), string(">")]));
    let state = tuple(&[int(1), ints(&[2]), dtype, vec![0x89], b"C\x04\0\x01\0\x02".into()]);
    let parameter = call("torch._utils._rebuild_parameter", &[view(&[2, 3], &[3, 1], 0), vec![0x88]]);
    dict(&[
        ("model", dict(&[("w", parameter), ("turned", view(&[2, 2], &[1, 3], 1))])),
        ("optimiser", [&b"}"[..], &int(0), &dict(&[("step", view(&[], &[], 5))]), b"s"].concat()),
        ("history", tuple(&[int(-3), b"N".into(), string("done")])),
        ("scores", with_state(call("numpy.core.multiarray._reconstruct", &[]), state)),
        ("arguments", with_state(call("argparse.Namespace", &[]), dict(&[("lr", int(1))]))),
    ])
}

pub fn samples() -> Vec<Vec<u8>> {
    vec![zipped(&checkpoint()), legacy(&checkpoint())]
}

#[test]
fn a_checkpoint_keeps_its_nesting_strides_offsets_and_sharing() {
    for opened in samples().iter().map(open) {
        let turned = opened.tensor("model.turned");
        assert_eq!((turned.layout().strides(), turned.layout().offset()), (&[1, 3][..], 1));
        assert_eq!(values(turned), [1.0, 4.0, 2.0, 5.0]);
        assert!(turned.shares_storage(opened.tensor("model.w")));
        assert_eq!(opened.values("optimiser.0.step"), [5.0]);
        assert_eq!(opened.values("scores"), [1.0, 2.0]);
        assert!(matches!(opened.entry("history.0"), Entry::Scalar(Scalar::Int(-3))));
        opened.assert_opaque("arguments", "argparse.Namespace");
        opened.assert_noted("saved from cuda:0");
    }
}

#[test]
fn a_pickle_that_names_a_command_runs_nothing() {
    let folder = Folder::new();
    let command = format!("touch {}", folder.path("ran").display());
    let hostile = call("os.system", &[string(&command)]);
    let opened = open(zipped(&dict(&[("payload", hostile.clone()), ("w", view(&[6], &[1], 0))])));
    opened.assert_opaque("payload", "os.system");
    assert_eq!(opened.values("w").len(), 6);

    let as_text = format!("cos\nsystem\n(S'{command}'\ntR.").into();
    let from_the_stack = [b"\x80\x04\x8c\x02os\x8c\x06system\x93", &string(&command)[..], b"\x85R."].concat();
    open(legacy(&dict(&[("payload", hostile.clone()), ("w", view(&[6], &[1], 0))])))
        .assert_opaque("payload", "os.system");
    for file in [zipped(&hostile), pickle(&hostile), as_text, from_the_stack] {
        open(file).assert_opaque("", "os.system");
    }
    assert_eq!(folder.names(), [""; 0]);
}

#[test]
fn a_view_must_lie_within_its_storage() {
    let refused = |view, words| assert_refused(zipped(&dict(&[("w", view)])), words);
    refused(view(&[2, 3], &[3, 1], 1), "\"w\": ");
    refused(view(&[2], &[-1], 0), "\"w\": ");
    refused(view(&[2], &[1], -1), "lacks a valid");
    refused(view(&[i32::MAX; 3], &[0; 3], 0), "limit");
    let pickle = pickle(&view(&[1], &[1], 0));
    assert_refused(zip(CompressionMethod::STORE, &[("data.pkl", &pickle)]), "storage \"0\" is missing");
    assert_refused(zip(CompressionMethod::STORE, &[("data.pkl", &pickle), ("data/0", &[0; 4])]), "claims 6 × 4 bytes");
}

#[test]
fn cycles_depth_and_repetition_are_bounded() {
    open(pickle(b"]q\0h\0a")).assert_opaque("0", "a container around it");
    assert_refused(pickle(&[&b"N"[..], &[0x85; 100_000]].concat()), "nested past the limit of 200");
    assert_refused(pickle(&[&b"N"[..], &b"2\x86".repeat(60)].concat()), "repeats itself past the limit");
}
