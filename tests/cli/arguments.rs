//! The ways to run code, the flags, the streams and the exit codes.

use std::io::Read;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

#[test]
fn code_runs_from_a_flag_a_script_a_shebang_file_and_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.write("sum.tx", "a = 1\na + 1\n");
    sandbox.write("tool", "#!/usr/bin/env tx\n1 + 1\n");
    for arguments in [&["-e", "a = 1\na + 1"][..], &["-e", "-1 + 3"], &["sum.tx"], &["tool"]] {
        assert_eq!(sandbox.tx(arguments).success(), "2\n");
    }
    assert_eq!(sandbox.tx_with_input(&[], "1 + 1").success(), "2\n");
}

#[test]
fn a_script_runs_as_editors_save_it() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> = "\u{feff}a = 1\r\na + 1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [&b"\xef\xbb\xbfa = 1\r\na + 1"[..], b"# caf\xe9\n\ta = 1 \n\n\ta + 1\n", &utf16] {
        sandbox.write("saved.tx", saved);
        assert_eq!(sandbox.tx(&["saved.tx"]).success(), "2\n");
    }
}

#[test]
fn files_are_bound_to_valid_and_unique_names() {
    let sandbox = Sandbox::new();
    let files = ["a.npy", "a.safetensors", "2nd try.npy", "class.npy", "np.npy"];
    files.iter().for_each(|file| drop(sandbox.tx(&["-e", &format!("save(ones(2), '{file}')")]).success()));
    let listed = sandbox.tx(&[&files[..], &["--json", "-e", ":vars"]].concat()).success();
    let listed: serde_json::Map<String, Value> = serde_json::from_str(&listed).unwrap();
    assert_eq!(Vec::from_iter(listed.keys()), ["a", "a_2", "_2nd_try", "class_", "np_"]);
}

#[test]
fn a_failure_exits_1_and_a_wrong_call_2() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.tx", "1\nassert 1 + 1 == 3, 'sums'\n2\n");
    let failed = sandbox.tx(&["bad.tx"]);
    assert_eq!(failed.out, "1\n");
    failed.failure(1, "bad.tx:2:8");
    sandbox.tx(&["missing.npy", "-e", "1"]).failure(1, "missing.npy");
    sandbox.tx(&["missing.tx"]).failure(1, "missing.tx");
    sandbox.tx(&["--threads", "0", "-e", "1"]).failure(2, "--threads");
    sandbox.tx(&["--device", "tpu", "-e", "1"]).failure(2, "no device");
    sandbox.tx(&["--frobnicate"]).failure(2, "--frobnicate");
}

#[test]
fn json_is_one_line_a_value() {
    let code = "x = arange(24).reshape(2, 3, 4)\nx[:, ::2].transpose(1, 2)\nx.clone()\nNone\nprint('hi')\n\
                (0.1 + 0.2, float('nan'), -inf, 1 + 2j, x.dtype, x.device, {1: None}, 2 ** 63)";
    let printed = Sandbox::new().tx(&["--json", "-e", code]).success();
    let lines: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let view = json!({"dtype": "int64", "shape": [2, 4, 2], "strides": [12, 1, 8], "offset": 0, "storage": 1,
                      "contiguous": false, "device": "cpu", "rules": "torch"});
    let plain = json!([0.300_000_000_000_000_04, "nan", "-inf", [1.0, 2.0], "int64", "cpu", {"1": null}, 1u64 << 63]);
    assert_eq!((&lines[0], &lines[1]["storage"], &lines[2..]), (&view, &json!(2), &[json!("hi"), plain][..]));
}

#[test]
fn colour_comes_only_when_asked_for_or_on_a_terminal() {
    let sandbox = Sandbox::new();
    let has_colour = |flags: &[&str]| sandbox.tx(&[flags, &["-e", "nothing"]].concat()).err.contains('\x1b');
    assert_eq!([&[][..], &["--color", "never"], &["--color", "always"]].map(has_colour), [false, false, true]);
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let code =
        "s = 'a\\x1b[2J\\x9b'\ns\nprint(s)\n{s: ones(2).named([s])}\nones(2).named([s])\n:vars\nassert 0, s # \x1b[2J";
    for flags in [&[][..], &["--json"]] {
        let Outcome { out, err, .. } = Sandbox::new().tx(&[flags, &["-e", code]].concat());
        assert!(err.contains("assertion failed") && !(out + &err).contains(['\x1b', '\u{9b}']), "{err}");
    }
}

#[test]
fn a_closed_pipe_ends_tx_quietly() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&["-e", "range(200000)\nrange(200000)"]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 1]).unwrap();
    let outcome = Outcome::from(child.wait_with_output().unwrap());
    assert_eq!((outcome.code, &*outcome.err), (Some(0), ""));
}

#[test]
fn a_script_past_the_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge.tx")).unwrap().set_len(1 << 30).unwrap();
    sandbox.tx(&["huge.tx"]).failure(1, "limit of 16 MiB");
}

#[test]
fn saved_statements_run_again_and_leave_out_what_failed_or_was_undone() {
    let sandbox = Sandbox::new();
    sandbox.tx(&["-e", "save(arange(3), 'data.npy')"]).success();
    sandbox.tx(&["data.npy", "-e", "a = data * 2\nb = 1\n:undo\na[0] = 7\n:save kept.tx"]).success();
    assert_eq!(
        std::fs::read_to_string(sandbox.path("kept.tx")).unwrap(),
        "data = load('data.npy')\na = data * 2\na[0] = 7\n"
    );
    assert_eq!(sandbox.tx(&["-e", ":run kept.tx\na.tolist()"]).success(), "[7, 2, 4]\n");
    sandbox.write("loop.tx", ":run loop.tx");
    sandbox.tx(&["loop.tx"]).failure(1, "16 deep");
}

#[test]
fn completions_name_the_flags() {
    assert!(Sandbox::new().tx(&["completions", "bash"]).success().contains("--threads"));
}
