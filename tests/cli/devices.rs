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

    /// Runs tx on the machine that one setting describes.
    fn machine(setting: &str, value: &str) -> impl Fn(&[&str]) -> Outcome {
        let settings = stand_in::environment().map(|(name, path)| (name.to_owned(), path)).into_iter();
        let settings = settings.chain([(setting.to_owned(), value.into())]);
        move |arguments| Sandbox::new().command(arguments).envs(settings.clone()).output().unwrap().into()
    }

    #[test]
    fn the_scripts_pass_with_memory_pools_and_without() {
        run_scripts(machine("STAND_IN_POOLS", "1"), "gpu", ON_A_GPU);
        run_scripts(machine("STAND_IN_POOLS", "0"), "cuda:1", ON_A_GPU);
    }

    #[test]
    fn each_thing_that_is_missing_is_named() {
        for (setting, value, code, words) in [
            ("GPUS", "0", "ones(2).cuda()", "the driver finds no GPU"),
            ("VERSION", "11080", "ones(2).cuda()", "the driver is too old: it supports CUDA 11.8"),
            ("START", "34", "ones(2).cuda()", "the toolkit's stub, not a driver"),
            ("START", "803", "ones(2).cuda()", "the driver did not start: the stand-in refused a call"),
            ("START", "12345", "ones(2).cuda()", "the driver did not start: error 12345"),
            ("BREAK", "ret;=exit;", "-ones(2).cuda()", "unknown instruction exit"),
            ("GPUS", "1", "ones(2).cuda(1)", "there is no cuda:1: this machine has 1 GPU"),
            ("BYTES", "4096", "x = empty(600).cuda(); x.clone()", "cuda:0 is out of memory: it cannot hold 2.3 KiB"),
            ("GPUS", "2", "ones(2).cuda(0) + ones(2).cuda(1)", "two devices, cuda:0 and cuda:1"),
            ("GPUS", "2", "ones(2).cuda()[[2]]", "index 2 is out of range"),
        ] {
            machine(&format!("STAND_IN_{setting}"), value)(&["-e", code]).failure(1, words);
        }
    }

    #[test]
    fn a_toolkits_stub_does_not_hide_the_driver() {
        let (sandbox, [(_, driver), _]) = (tempfile::tempdir().unwrap(), stand_in::environment());
        let stub = ["-shared", "-x", "c++", "/dev/null", "-o", "libcuda.so"];
        assert!(std::process::Command::new("c++").args(stub).current_dir(&sandbox).status().unwrap().success());
        let stub_first = std::env::join_paths([sandbox.path(), &driver]).unwrap();
        machine("LD_LIBRARY_PATH", stub_first.to_str().unwrap())(&["-e", "ones(2).cuda()"]).success();
    }

    #[test]
    fn a_fault_loses_that_gpu_and_nothing_else() {
        let sandbox = Sandbox::new();
        sandbox.write("typed", "h = ones(3); x = h.cuda()\ny = x + x\ny.cpu()\nx.cpu()\nh.cuda(1).cpu().tolist()\n");
        let mut command = sandbox.command(&["repl"]);
        command.envs(stand_in::environment()).env("STAND_IN_BREAK", "st.global=st.shared");
        let done = Outcome::from(command.stdin(std::fs::File::open(sandbox.path("typed")).unwrap()).output().unwrap());
        assert_eq!(done.err.matches("cuda:0 is lost").count(), 2, "{done:?}");
        assert!(done.err.contains("every tensor on it are gone") && done.out.contains("[1.0, 1.0, 1.0]"), "{done:?}");
    }

    #[test]
    fn a_cublas_that_was_asked_for_has_to_work() {
        let product = ["-e", "x = ones(9, 9).cuda(); print((x @ x).sum().item())"];
        machine("TX_CUBLAS", "nowhere.so")(&product).failure(1, "nowhere.so cannot be loaded");
        assert_eq!(machine("TX_CUBLAS", "off")(&product).success(), "729.0\n");
    }

    #[test]
    fn pinned_memory_is_dropped_without_a_wait_and_reused_by_size() {
        let trace = |code| machine("STAND_IN_TRACE", "1")(&["-e", code]).err;
        let upload = trace("y = ones(9000).pin_memory().to('cuda', non_blocking=True)");
        assert!(upload.contains("pinned") && !upload.contains("upload"), "{upload}");
        let sizes = trace("[ones(n).pin_memory().shape for n in [9000, 50000, 9001, 50001]]");
        assert_eq!(sizes.matches("driver: pinned").count(), 2, "{sizes}");
    }

    /// An H100 issues about 11 instructions for each byte that it reads or writes.
    #[test]
    fn common_work_needs_under_half_the_instructions_that_a_gpu_has_time_for() {
        let works = [
            ("x + x", 3),
            ("x * x[0]", 2),
            ("x.sum()", 1),
            ("x.sum(0)", 1),
            ("x.argmax(1)", 1),
            ("x.var(1)", 1),
            ("x.softmax(1)", 2),
            ("x @ x[0]", 1),
            ("x[1:, 1:].T.contiguous()", 2),
        ];
        for ((work, passes), (dtype, width)) in
            itertools::iproduct!(works, [("float32", 4), ("float16", 2), ("bfloat16", 2)])
        {
            let code = format!("x = zeros(120, 4096, dtype={dtype}, device='cuda'); y = {work}; synchronize()");
            let trace = machine("STAND_IN_TRACE", "1")(&["-e", &code]).err;
            let counts = trace.lines().filter_map(|line| line.strip_suffix(" instructions")?.rsplit(' ').next());
            let each_byte =
                counts.map(|count| count.parse::<f64>().unwrap()).sum::<f64>() / f64::from(120 * 4096 * width * passes);
            assert!(each_byte > 0.0 && each_byte < 5.5, "{work} in {dtype}: {each_byte}");
        }
    }

    #[test]
    fn memory_whose_release_is_still_queued_can_be_had() {
        machine("STAND_IN_BYTES", "4096")(&["-e", "empty(600, device='cuda').shape; empty(600, device='cuda').shape"])
            .success();
    }

    #[test]
    fn the_driver_starts_only_when_a_gpu_is_asked_for() {
        let trace = |code| machine("STAND_IN_TRACE", "1")(&["-e", code]).err;
        assert_eq!(trace("mirror(ones(2) + 1, 'sim:0').on_device(); torch.device('cuda'); synchronize()"), "");
        assert!(trace("x = ones(2).cuda()").contains("driver: started"));
    }

    #[test]
    fn printing_downloads_only_what_is_shown_and_logs_nothing() {
        let done = machine("STAND_IN_TRACE", "1")(&["-e", "zeros(1000, 1000, device='cuda').T; len(transfers())"]);
        let sizes = done.err.lines().filter_map(|line| line.split_once("download of ")?.1.strip_suffix(" bytes"));
        let downloaded: usize = sizes.map(|size| size.parse::<usize>().unwrap()).sum();
        assert!((1..1000).contains(&downloaded) && done.out.ends_with("\n0\n"), "{done:?}");
    }

    #[test]
    fn work_without_a_kernel_says_so_and_is_logged() {
        for work in ["x.cumsum(0)", "x * 1j", "x.nonzero()", "x[x > 0]", "x.index_add(0, tensor([0, 0, 1]).cuda(), x)"]
        {
            let code = format!("x = ones(3, device='cuda'); y = {work}; print(transfers()[-1]['cause'])");
            let done = machine("STAND_IN_GPUS", "1")(&["-e", &code]);
            assert!(done.err.contains("so it went through the host") && done.out == "no kernel\n", "{work}: {done:?}");
        }
    }
}
