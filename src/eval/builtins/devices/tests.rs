//! Refusals, previews and failures. What succeeds is in `tests/devices`, which runs on every device.

use crate::eval::show;
use crate::eval::testing::{assert_refused, assert_shown, notes};
use crate::workspace::Workspace;

fn after(code: &str) -> Workspace {
    let mut workspace = Workspace::new();
    assert!(workspace.run(code, &mut |_| {}).is_ok(), "{code}");
    workspace
}

fn value_in(workspace: &mut Workspace, expression: &str) -> String {
    assert!(workspace.run(&format!("answer = {expression}"), &mut |_| {}).is_ok(), "{expression}");
    let answer = workspace.get("answer").unwrap().clone();
    show::repr(workspace.context_mut(), &answer).unwrap()
}

#[test]
fn a_device_has_a_type_and_an_index_whether_or_not_it_is_here() {
    assert_shown(&[
        ("d = torch.device('cuda', 7); (d.type, d.index)", "('cuda', 7)"),
        ("d = torch.device('cpu'); (d.type, d.index)", "('cpu', None)"),
        ("(ones(1).get_device(), ones(1, device='sim:2').get_device())", "(-1, 2)"),
    ]);
}

#[test]
fn refusals_name_the_devices() {
    assert_refused(&[
        ("ones(2) + ones(2, device='sim:1')", "two devices, cpu and sim:1"),
        ("cat([ones(2, device='sim:0'), ones(2)])", "device= says where the result goes"),
        ("cat([ones(2), ones(2, device='meta')], device='cpu')", "no values to move to cpu"),
        ("ones(2).copy_(ones(2, device='meta'))", "no values to move to cpu"),
        ("ones(2, device='sim:0').pin_memory()", "this tensor is on sim:0"),
        ("ones(2, device='sim:0').numpy()", "NumPy cannot reach memory on sim:0"),
        ("ones(2).cuda('sim:0')", "sim:0 is none"),
        ("torch.device('cuda:-1')", "is no device"),
        ("mirror(ones(2), 'cpu')", "cpu is none"),
        ("mirror(ones(2, device='sim:1'), 'sim:0')", "cannot start from a tensor on sim:1"),
    ]);
}

#[test]
fn a_write_that_a_sync_discards_is_pointed_out() {
    let both = "m = mirror(zeros(2), 'sim:0'); d = m.on_device(); d[0] = 1; m.host_side[1] = 2; m.on_device()";
    assert_eq!(notes(both), ["both sides of the mirror were written: cpu, the later, replaces what sim:0 held"]);
    assert_shown(&[(&format!("{both}.tolist()"), "[0.0, 2.0]")]);
    assert!(notes("m = mirror(zeros(2), 'sim:0'); m.on_device()[0] = 1; m.on_host()[1] = 2; m.on_device()").is_empty());
}

#[test]
fn a_failed_statement_takes_back_a_sync() {
    let mut workspace = after("m = mirror(arange(2), 'sim:0')");
    assert!(workspace.run("m.on_device().fill_(7).missing", &mut |_| {}).is_err());
    assert_eq!(value_in(&mut workspace, "m.state, m.device_side.tolist(), transfers()"), "('host', [0, 0], [])");
    assert_eq!(value_in(&mut workspace, "m.on_device().tolist()"), "[0, 1]");
}

#[test]
fn a_preview_neither_syncs_a_mirror_nor_shows_its_stale_values() {
    let mut workspace = after("m = mirror(arange(2), 'sim:0')");
    let previewed = workspace.preview("m.on_device()").result.unwrap().unwrap().value;
    assert!(previewed.and_then(|side| side.as_array()).is_some_and(|side| side.shape() == [2] && !side.has_data()));
    assert!(workspace.preview("m.on_device(); m.state").result.is_err());
    assert_eq!(value_in(&mut workspace, "m.state, m.device_side.tolist(), transfers()"), "('host', [0, 0], [])");
}

#[cfg(target_os = "linux")]
#[test]
fn a_preview_never_starts_the_driver() {
    crate::backend::assert_passes_under_the_stand_in("previews_with_a_driver_installed");
}

#[test]
#[ignore = "needs a driver that nothing has started"]
fn previews_with_a_driver_installed() {
    let workspace = after("x = ones(2, 3)");
    for line in ["x.cuda().T.contiguous()", "x.to('gpu') + 1", "x.pin_memory()", "mirror(x).on_device()"] {
        assert!(workspace.preview(line).result.is_ok(), "{line}");
    }
    for line in ["devices()", "torch.cuda.is_available()", "torch.cuda.get_device_name()", "x.cuda().tolist()"] {
        assert!(workspace.preview(line).result.is_err(), "{line}");
    }
    assert!(crate::backend::driver_awaits_start());
}
