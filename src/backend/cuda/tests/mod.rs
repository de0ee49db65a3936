//! The CUDA backend against the CPU's. The cases are marked `ignore` because they need a GPU, and
//! the tests here run them in a child process: with the stand-in driver, and with a real one.

mod arithmetic;
mod array;
mod movement;
#[path = "../../../../tests/stand_in/mod.rs"]
mod stand_in;

use std::path::Path;
use std::process::Command;

/// Runs the cases whose names hold `filter`. Returns whether some ran and all passed, and their output.
fn run_cases(filter: &str, driver: Option<&Path>) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([filter, "--ignored"]);
    command.envs(driver.map(|folder| ("LD_LIBRARY_PATH", folder)));
    let done = command.output().unwrap();
    let output = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    (done.status.success() && !output.contains("running 0 tests"), output)
}

pub fn assert_passes_under_the_stand_in(filter: &str) {
    let (passed, output) = run_cases(filter, Some(&stand_in::driver_folder(|source| source)));
    assert!(passed, "{output}");
}

#[test]
fn every_case_passes_under_the_stand_in_driver() {
    assert_passes_under_the_stand_in("cuda::tests");
}

#[test]
fn every_case_passes_on_a_real_gpu_where_there_is_one() {
    if super::gpu_count().is_ok() {
        let (passed, output) = run_cases("cuda::tests", None);
        assert!(passed, "{output}");
    }
}

#[test]
fn a_broken_kernel_index_fails_the_cases() {
    let take_the_neighbour = |source: String| source.replace("staged[out.slot]", "staged[out.slot ^ 1]");
    let (passed, output) = run_cases("movement::transposes", Some(&stand_in::driver_folder(take_the_neighbour)));
    assert!(!passed && output.contains("differs from the CPU's"), "{output}");
}
