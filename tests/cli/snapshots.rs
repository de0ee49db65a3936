//! A file that the Python module wrote, through the binary.

use crate::support::{Sandbox, in_project};

fn with_snapshot() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.safetensors", std::fs::read(in_project("tests/data/python/snapshot-v1.safetensors")).unwrap());
    sandbox
}

#[test]
fn unpacked_tensors_are_variables_under_their_own_rules() {
    let code = "x[1, 0, 0] = -1; y[0, 0, 0].item(), a[::-1].tolist(), x.view(B, -1).stride(); :save again.tx";
    let sandbox = with_snapshot();
    let printed = sandbox.tx(&["--unpack", "s.safetensors", "-e", &code.replace("; ", "\n")]).success();
    assert_eq!(printed, "(-1.0, [1, 3, 5], (12, 1))\n");
    assert_eq!(sandbox.tx(&["again.tx"]).success(), printed);
    sandbox.tx(&["--unpack", "s.safetensors", "-e", "x[::-1]"]).failure(1, "step");
    sandbox.tx(&["--unpack", "s.safetensors", "-e", "row[0] = 1"]).failure(1, "read-only");
}

#[test]
fn only_a_container_can_be_unpacked() {
    let sandbox = Sandbox::new();
    sandbox.tx(&["-e", "save(ones(2), 'x.npy')"]).success();
    sandbox.tx(&["--unpack", "x.npy", "-e", "1"]).failure(1, "no named entries");
}

#[test]
fn the_device_of_origin_shows_wherever_the_device_does() {
    let sandbox = with_snapshot();
    let printed = |arguments: &[&str]| sandbox.tx(&[&["s.safetensors"], arguments].concat()).success();
    assert!(printed(&[]).contains("strides [1, 3], from cuda:1"));
    assert!(printed(&["-e", "s['gpu'][0]"]).contains("cpu (from cuda:1)"));
    assert!(printed(&["--json", "-e", "s['gpu']"]).contains(r#""origin":"cuda:1""#));
    assert!(!printed(&["-e", "s['gpu'] + 1"]).contains("cuda"));
}
