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
