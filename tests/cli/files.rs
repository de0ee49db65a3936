//! Listing, checking and saving files, and what happens when the files or the disk misbehave.

use serde_json::{Value, json};

use crate::support::Sandbox;

const FAULTY: &str = "save({'ok': ones(2, 3), 'layer': {'nan': tensor([1, math.nan, math.inf]), 'zero': zeros(2)}}, \
                      'm.safetensors', {'step': 7})";

fn after(code: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.tx(&["-e", code]).success();
    sandbox
}

fn json_lines(out: &str) -> Vec<Value> {
    out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn piped_output_gets_a_listing() {
    let sandbox = after(&format!("{FAULTY}; save(arange(6).view(2, 3).T, 't.npy')"));
    assert_eq!(
        sandbox.tx(&["m.safetensors", "t.npy"]).success(),
        "m.safetensors: safetensors, 3 tensors, 11 parameters, 44 B\n  step: 7\n\
         ok          f32  [2, 3]  24 B\n\
         layer.nan   f32  [3]     12 B\n\
         layer.zero  f32  [2]      8 B\n\n\
         t.npy: 1 tensor, 6 parameters, 48 B\n\
         t  i64  [3, 2]  48 B  strides [1, 3]\n"
    );
    let lines = json_lines(&sandbox.tx(&["m.safetensors", "t.npy", "--json"]).success());
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["name"])), ["ok", "layer.nan", "layer.zero", "t"]);
    assert_eq!([&lines[3]["strides"], &lines[3]["rules"]], [&json!([1, 3]), &json!("numpy")]);
}

#[test]
fn check_fails_on_nan_infinity_and_damage_but_not_on_zeros() {
    let sandbox = after(&format!("{FAULTY}; save(zeros(2), 'zero.npy')"));
    let faulty = sandbox.tx(&["check", "m.safetensors"]);
    assert_eq!(faulty.code, Some(1));
    assert_eq!(
        faulty.out,
        "layer.nan  f32 [3]  1 NaN, 1 infinite of 3\nlayer.zero  f32 [2]  only zeros\n\
         m.safetensors: 3 tensors read, 1 with NaN, 1 with infinity, 1 all zeros\n"
    );
    let found = json_lines(&sandbox.tx(&["check", "--json", "zero.npy"]).success());
    assert_eq!(found, [json!({ "name": "zero", "count": 2, "nan": 0, "inf": 0, "zeros": 2, "file": "zero.npy" })]);

    sandbox.write("cut.npy", &std::fs::read(sandbox.path("zero.npy")).unwrap()[..130]);
    let both = sandbox.tx(&["check", "cut.npy", "zero.npy"]);
    assert!(both.out.contains("zero.npy: 1 tensor read"), "{}", both.out);
    both.failure(1, "cut.npy: the file is cut short");
}

#[cfg(unix)]
#[test]
fn escape_sequences_in_names_metadata_and_paths_are_spelled_out() {
    let (nasty, literal) = ("\x1b]0;x\x07\u{9b}2J\r", r"'\x1b]0;x\x07\x9b2J\r'");
    let sandbox = after(&format!("n = {literal}; save({{n: zeros(1)}}, n + '.safetensors', {{n: n}})"));
    let (file, broken) = (format!("{nasty}.safetensors"), format!("{nasty}.json"));
    sandbox.write(&broken, json!({ "weight_map": { nasty: nasty } }).to_string());
    let code = format!("f = load({literal} + '.safetensors'); f; metadata(f); explain(f[{literal}]); f['x']");
    for arguments in [&[&*file][..], &["check", &file], &[&broken], &["check", &broken], &[nasty], &["-e", &code]] {
        for flag in ["--color=always", "--json"] {
            let outcome = sandbox.tx(&[arguments, &[flag]].concat());
            let shown = outcome.out + &outcome.err;
            assert!(shown.contains("]0;x"), "{arguments:?}: {shown:?}");
            assert!(!shown.contains("\x1b]") && !shown.contains(['\x07', '\u{9b}', '\r']), "{arguments:?}: {shown:?}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_save_that_runs_out_of_room_leaves_the_old_file() {
    use crate::support::{Outcome, TX};

    for name in ["x.npy", "x.npz", "x.safetensors", "x.csv", "x.png"] {
        let sandbox = Sandbox::new();
        sandbox.write(name, "old");
        let code = format!("save((arange(40000).view(200, 200) ** 3 % 65521).to(uint16), '{name}')");
        let mut limited = std::process::Command::new("sh");
        limited.args(["-c", "ulimit -f 8 && exec \"$0\" -e \"$1\"", TX, &code]).current_dir(sandbox.path(""));
        let outcome = Outcome::from(limited.output().unwrap());
        assert!(outcome.err.starts_with(&format!("error: {name}: ")), "{}", outcome.err);
        outcome.failure(1, "file too large");
        assert_eq!(std::fs::read(sandbox.path(name)).unwrap(), b"old");
        assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 1);
    }
}

#[test]
fn check_exits_with_2_when_a_part_was_not_read() {
    let sandbox = after("save(ones(2), 'one.npy'); save(ones(2) / 0, 'inf.npy')");
    let [one, infinite] = ["one.npy", "inf.npy"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    sandbox.write("two.npy", [one, infinite].concat());
    let partial = sandbox.tx(&["check", "two.npy"]);
    assert_eq!(partial.out, "two.npy: 1 tensor read, with no fault; 1 part not checked\n");
    partial.failure(2, "136 unused trailing bytes");
    assert_eq!(sandbox.tx(&["check", "inf.npy", "two.npy"]).code, Some(1));
}

#[test]
fn using_an_unread_entry_gives_its_reason() {
    let sandbox = after("");
    let header = br#"{"w":{"dtype":"F5","shape":[1],"data_offsets":[0,1]}}"#;
    sandbox.write("m.safetensors", [&(header.len() as u64).to_le_bytes()[..], header, &[0]].concat());
    assert!(sandbox.tx(&["m.safetensors"]).success().contains("1 part not read"));
    for code in ["m['w'].shape", "m['w'] + 1", "m['w'][0]", "stats(m['w'])", "save(m, 'm.npz')"] {
        sandbox.tx(&["m.safetensors", "-e", code]).failure(1, "a dtype that tx lacks: F5 [1]");
    }
}
