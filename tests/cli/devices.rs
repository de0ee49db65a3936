//! One body of scripts on every device, and what tx says about machines that it cannot use.

use crate::support::{Outcome, Sandbox, in_project};

fn tx(arguments: &[&str]) -> Outcome {
    Sandbox::new().tx(arguments)
}

fn run_scripts(tx: impl Fn(&[&str]) -> Outcome, device: &str, scripts: &[&str]) {
    for script in scripts {
        tx(&["--device", device, in_project("tests/devices").join(script).to_str().unwrap()]).success();
    }
}

const ON_A_GPU: &[&str] = &["values.tx", "moves.tx", "mirror.tx"];

#[test]
fn the_scripts_pass_on_the_host() {
    run_scripts(tx, "cpu", &["values.tx"]);
}

#[test]
fn the_scripts_pass_on_a_simulated_gpu() {
    run_scripts(tx, "sim:0", ON_A_GPU);
}

#[test]
fn a_real_gpu_passes_the_scripts_or_its_absence_is_explained() {
    let moved = tx(&["-e", "ones(2).cuda()"]);
    if moved.code == Some(0) {
        return run_scripts(tx, "cuda:0", ON_A_GPU);
    }
    assert!(moved.err.contains("\"sim:0\" is a pretend GPU"), "{moved:?}");
    moved.failure(1, "CUDA is not available: ");
    let aliased = tx(&["--device", "gpu", "-e", "print(ones(2).device)"]);
    assert!(aliased.err.contains("\"gpu\" is the simulated sim:0 here"), "{aliased:?}");
    assert_eq!(aliased.success(), "sim:0\n");
}

#[cfg(target_os = "linux")]
#[path = "../stand_in/mod.rs"]
mod stand_in;

#[cfg(target_os = "linux")]
mod under_the_stand_in_driver {
    use super::*;

    /// Runs tx on the machine that one of the stand-in's settings describes.
    fn machine(setting: &str, value: &str) -> impl Fn(&[&str]) -> Outcome {
        let settings = [
            ("LD_LIBRARY_PATH".to_owned(), stand_in::driver_folder(|source| source).into_os_string()),
            (format!("STAND_IN_{setting}"), value.into()),
        ];
        move |arguments| Sandbox::new().command(arguments).envs(settings.clone()).output().unwrap().into()
    }

    #[test]
    fn the_scripts_pass_with_memory_pools_and_without() {
        run_scripts(machine("POOLS", "1"), "gpu", ON_A_GPU);
        run_scripts(machine("POOLS", "0"), "cuda:1", ON_A_GPU);
    }

    #[test]
    fn each_thing_that_is_missing_is_named() {
        for (setting, value, code, words) in [
            ("GPUS", "0", "ones(2).cuda()", "the driver finds no GPU"),
            ("VERSION", "11080", "ones(2).cuda()", "the driver is too old: it supports CUDA 11.8"),
            ("START", "34", "ones(2).cuda()", "the toolkit's stub, not a driver"),
            ("START", "803", "ones(2).cuda()", "the driver did not start: the stand-in refused a call"),
            ("GPUS", "1", "ones(2).cuda(1)", "there is no cuda:1: this machine has 1 GPU"),
            ("BYTES", "4096", "x = empty(600).cuda(); x.clone()", "cuda:0 is out of memory: it cannot hold 2.3 KiB"),
            ("GPUS", "2", "ones(2).cuda(0) + ones(2).cuda(1)", "two devices, cuda:0 and cuda:1"),
            ("GPUS", "2", "ones(2).cuda()[[2]]", "index 2 is out of range"),
        ] {
            machine(setting, value)(&["-e", code]).failure(1, words);
        }
    }

    #[test]
    fn memory_whose_release_is_still_queued_can_be_had() {
        machine("BYTES", "4096")(&["-e", "empty(600, device='cuda').shape; empty(600, device='cuda').shape"]).success();
    }

    #[test]
    fn the_driver_starts_only_when_a_gpu_is_asked_for() {
        let trace = |code| machine("TRACE", "1")(&["-e", code]).err;
        assert_eq!(trace("mirror(ones(2) + 1, 'sim:0').on_device(); torch.device('cuda'); synchronize()"), "");
        assert!(trace("x = ones(2).cuda()").contains("driver: started"));
    }

    #[test]
    fn printing_downloads_only_what_is_shown_and_logs_nothing() {
        let done = machine("TRACE", "1")(&["-e", "zeros(1000, 1000, device='cuda').T; len(transfers())"]);
        let sizes = done.err.lines().filter_map(|line| line.split_once("download of ")?.1.strip_suffix(" bytes"));
        let downloaded: usize = sizes.map(|size| size.parse::<usize>().unwrap()).sum();
        assert!((1..1000).contains(&downloaded) && done.out.ends_with("\n0\n"), "{done:?}");
    }

    #[test]
    fn work_without_a_kernel_says_so_and_is_logged() {
        for work in ["x.cumsum(0)", "x * 1j", "x.nonzero()", "x[x > 0]", "x.index_add(0, tensor([0, 0, 1]).cuda(), x)"]
        {
            let code = format!("x = ones(3, device='cuda'); y = {work}; print(transfers()[-1]['cause'])");
            let done = machine("GPUS", "1")(&["-e", &code]);
            assert!(done.err.contains("so it went through the host") && done.out == "no kernel\n", "{work}: {done:?}");
        }
    }
}
