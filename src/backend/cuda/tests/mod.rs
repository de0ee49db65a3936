//! The CUDA backend against the CPU's. The cases are marked `ignore` because they need a GPU, and
//! the tests here run them in a child process: with the stand-in driver, and with a real one.

mod array;
mod elementwise;
mod movement;
mod products;
mod reductions;
#[path = "../../../../tests/stand_in/mod.rs"]
mod stand_in;

use std::process::Command;

use itertools::Itertools;

use super::jit::{ENTRY, PTX};

fn cases(filter: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([filter, "--ignored"]);
    command
}

/// Whether some cases ran and all passed, and their output.
fn outcome(cases: &mut Command) -> (bool, String) {
    let done = cases.output().unwrap();
    let output = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    (done.status.success() && !output.contains("running 0 tests"), output)
}

fn assert_pass(cases: &mut Command) -> String {
    let (passed, output) = outcome(cases);
    assert!(
        passed,
        "{}",
        output.lines().filter(|line| !line.contains(" instructions") && !line.ends_with(" bytes")).join("\n")
    );
    output
}

pub fn assert_passes_under_the_stand_in(filter: &str) {
    assert_pass(cases(filter).envs(stand_in::environment()));
}

#[test]
fn every_case_passes_under_the_stand_in_driver_and_every_kernel_runs() {
    let environment = || stand_in::environment().into_iter().chain([("STAND_IN_TRACE", "1".into())]);
    let trace = assert_pass(cases("cuda::tests").envs(environment()))
        + &assert_pass(cases("cuda::tests::products").envs(environment()).env("TX_CUBLAS", "off"));
    let kernels = PTX.iter().flat_map(|file| file.split(ENTRY).skip(1)).filter_map(|entry| entry.split('(').next());
    let unused = kernels.filter(|name| !trace.contains(&format!("ran {name} "))).collect_vec();
    assert!(unused.is_empty() && trace.contains("ran cuBLAS"), "{unused:?}");
}

#[test]
fn every_case_passes_on_a_real_gpu_where_there_is_one() {
    if super::gpu_count().is_ok() {
        assert_pass(&mut cases("cuda::tests"));
        assert_pass(cases("cuda::tests::products").env("TX_CUBLAS", "off"));
    }
}

#[test]
fn broken_ptx_fails_the_cases() {
    for (change, complaint) in [
        ("shf.r.wrap.b32=and.b32", "differs from the CPU's"),
        ("bar.sync=//", "two threads race for shared memory"),
        ("st.global.u32=st.global.u64", "an access is misaligned"),
        ("prmt=lop3", "unknown instruction lop3.b32"),
    ] {
        let (passed, output) =
            outcome(cases("transposes_of_words").envs(stand_in::environment()).env("STAND_IN_BREAK", change));
        assert!(!passed && output.contains(complaint), "{change}: {output}");
    }
}
