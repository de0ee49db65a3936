//! `tx diff`.

use crate::support::Sandbox;

fn saved(code: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.tx(&["-e", &format!("a = randn(6, 8); {code}")]).success();
    sandbox
}

#[test]
fn it_exits_0_if_equal_1_if_not_and_2_on_trouble() {
    let sandbox = saved("save(a, 'a.npy'); save(a.T, 't.npy'); save(a + 1e-3, 'near.npy')");
    sandbox.tx(&["diff", "a.npy", "a.npy"]).success();
    sandbox.tx(&["diff", "a.npy", "near.npy", "--atol", "0.01"]).success();
    let turned = sandbox.tx(&["diff", "a.npy", "t.npy"]);
    assert!(turned.code == Some(1) && turned.out.contains("permute"), "{turned:?}");
    sandbox.tx(&["diff", "a.npy", "missing.npy"]).failure(2, "missing.npy");
}

#[test]
fn a_dump_is_read_like_the_other_file_or_its_size_is_explained() {
    let sandbox = saved("save(a, 'a.npy'); a.tofile('same.bin'); a[:5].tofile('short.bin')");
    sandbox.tx(&["diff", "a.npy", "same.bin"]).success();
    let short = sandbox.tx(&["diff", "a.npy", "short.bin"]);
    assert!(short.code != Some(0) && format!("{}{}", short.out, short.err).contains("5,8"), "{short:?}");
}

#[test]
fn containers_go_key_by_key_across_formats_and_renamings() {
    let sandbox = saved(
        "b = randn(9); save({'same': b, 'old': a, 'gone': ones(3)}, 'a.safetensors'); save({'same': b, 'new': a.T}, 'b.npz')",
    );
    let outcome = sandbox.tx(&["diff", "a.safetensors", "b.npz"]);
    let renamed = outcome.out.lines().any(|line| line.contains("old") && line.contains("new"));
    assert!(outcome.code == Some(1) && renamed && outcome.out.contains("gone"), "{outcome:?}");
    sandbox.tx(&["diff", "a.safetensors", "b.npz", "--only", "^same$"]).success();
}

/// Twelve layers as `a`, and as `b` under other names.
const LAYERS: &str =
    "a = {f'h.{n}.w': randn(8, 8) for n in range(12)}; b = {k.replace('h.', 'blk_'): w for k, w in a.items()}";

#[test]
fn an_equivalent_model_exits_0_only_if_that_is_asked_for() {
    let sandbox = saved(&format!("{LAYERS}; save(a, 'a.npz'); save(b, 'b.npz')"));
    assert_eq!(sandbox.tx(&["diff", "a.npz", "b.npz"]).code, Some(1));
    sandbox.tx(&["diff", "a.npz", "b.npz", "--equivalent"]).success();
    let all = sandbox.tx(&["diff", "a.npz", "b.npz", "--all"]);
    assert_eq!(all.out.matches("equal exactly").count(), 12, "{all:?}");
}

#[test]
fn only_picks_from_the_pairs_and_map_pairs_by_hand() {
    let broken = "b['blk_7.w'] = randn(8, 8); c = {k: -w.abs() for k, w in b.items()}";
    let sandbox = saved(&format!("{LAYERS}; {broken}; save(a, 'a.npz'); save(b, 'b.npz'); save(c, 'c.npz')"));
    sandbox.tx(&["diff", "a.npz", "b.npz", "--equivalent", "--only", r"h\.3"]).success();
    let picked = sandbox.tx(&["diff", "a.npz", "b.npz", "--json", "--only", r"h\.7"]);
    assert!(picked.out.contains(r#""renamed":{"h.7.w":"blk_7.w"},"only_a":[],"only_b":[]"#), "{picked:?}");
    let mapped = sandbox.tx(&["diff", "a.npz", "c.npz", "--json", "--map", r"h\.(\d+)=blk_\1"]);
    assert!(mapped.out.contains(r#""only_a":[],"only_b":[]"#), "{mapped:?}");
    sandbox.tx(&["diff", "a.npz", "c.npz", "--map", "x=y"]).failure(2, "no name");
}

#[test]
fn where_no_order_is_stored_numbers_in_names_count_as_numbers() {
    let later = "b = {k: w + 1 if k in ['h.7.w', 'h.10.w'] else w for k, w in sorted(a.items())}";
    let sandbox =
        saved(&format!("{LAYERS}; {later}; save(dict(sorted(a.items())), 'a.safetensors'); save(b, 'b.safetensors')"));
    let outcome = sandbox.tx(&["diff", "a.safetensors", "b.safetensors", "--json"]);
    assert!(outcome.out.contains(r#""first":"h.7.w""#), "{outcome:?}");
}

/// A safetensors file of one sound tensor, and one of a dtype that tx lacks.
fn undecodable(dtype: &str, bytes: [u8; 2], version: u8) -> Vec<u8> {
    let header = format!(
        r#"{{"__metadata__":{{"version":"{version}"}},"w":{{"dtype":"U8","shape":[1],"data_offsets":[0,1]}},"s":{{"dtype":"{dtype}","shape":[2],"data_offsets":[1,3]}}}}"#
    );
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[7], &bytes].concat()
}

#[test]
fn what_is_not_decoded_is_compared_by_its_bytes_or_makes_the_verdict_unknown() {
    let sandbox = Sandbox::new();
    sandbox.write("a", undecodable("X8", [1, 2], 1));
    for (b, code, says) in [
        (undecodable("X8", [1, 2], 1), 0, "not read"),
        (undecodable("X8", [1, 2], 2), 0, "metadata differs in version"),
        (undecodable("X8", [1, 3], 1), 1, "bytes differ"),
        (undecodable("Y8", [1, 2], 1), 2, "cannot tell"),
    ] {
        sandbox.write("b", b);
        let outcome = sandbox.tx(&["diff", "a", "b", "--equivalent"]);
        assert!(outcome.code == Some(code) && outcome.out.contains(says), "{outcome:?}");
    }
}

#[test]
fn a_dump_with_padding_inside_gets_its_fix() {
    let sandbox = saved("save(a, 'a.npy'); F.pad(a.T, (0, 2)).tofile('b.bin')");
    let outcome = sandbox.tx(&["diff", "a.npy", "b.bin"]);
    assert!(outcome.code == Some(1) && outcome.out.contains("matches  a exactly"), "{outcome:?}");
}
