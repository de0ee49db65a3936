use super::*;

/// The printed lines and the notes of some source that must succeed.
#[track_caller]
fn run(workspace: &mut Workspace, source: &str) -> (String, Vec<String>) {
    let (mut printed, mut notes) = (Vec::new(), Vec::new());
    let result = workspace.run(source, &mut |event| match event {
        Event::Value { text, .. } | Event::Text(text) => printed.push(text),
        Event::Note(note) => notes.push(note),
        Event::Exhibit(_) | Event::Traced(_) | Event::Learn(_) | Event::Ran(_) | Event::Quit => {}
    });
    assert!(result.is_ok(), "{}", result.unwrap_err().render(false));
    (printed.join("\n"), notes)
}

#[track_caller]
fn after(source: &str) -> Workspace {
    let mut workspace = Workspace::new();
    run(&mut workspace, source);
    workspace
}

#[track_caller]
fn failure(workspace: &mut Workspace, source: &str) -> Failure {
    workspace.run(source, &mut |_| {}).unwrap_err()
}

#[test]
fn a_failed_statement_changes_no_binding_value_or_random_state() {
    let mut workspace = after("x = arange(3); y = 1");
    failure(&mut workspace, "y, x[0], x[9] = randn(1), 7, 7");
    failure(&mut workspace, "x.add_(1).view(2)");
    let expected = run(&mut Workspace::new(), "[0, 1, 2], 1, randn(1).item()").0;
    assert_eq!(run(&mut workspace, "x.tolist(), y, randn(1).item()").0, expected);
}

#[test]
fn undo_takes_back_bindings_and_writes_and_skips_mere_looks() {
    let mut workspace = after("x = arange(4); x[x > 1] = 9; x = x[::2]; x.shape");
    assert_eq!(run(&mut workspace, ":undo\nx.tolist()\n:undo\nx.tolist()\n:undo").0, "[0, 1, 9, 9]\n[0, 1, 2, 3]");
    assert!(workspace.get("x").is_none());
    assert_eq!(failure(&mut workspace, ":undo").error.message(), "there is nothing to undo");
}

#[test]
fn many_indices_pick_and_write_as_few_do() {
    let mut workspace = after("x = arange(36_000).view(3, 100, 120); m = x[0] % 7 == 0; i = arange(9000).flip(0)");
    for (many, plain) in [
        ("x[:, m]", "x.view(3, -1)[:, ::7]"),
        ("x[x % 5 == 0]", "x.view(-1)[::5]"),
        ("x[1].T[m.T]", "x[1].T.reshape(-1)[m.T.reshape(-1)]"),
        ("x.view(-1)[::2][i.int()]", "(2 * i)"),
        ("x.view(-1)[i - 9000]", "(i + 27_000)"),
    ] {
        assert_eq!(run(&mut workspace, &format!("equal({many}, {plain})")).0, "True", "{many}");
    }
    assert!(failure(&mut workspace, "x.view(-1)[:8999][i]").error.message().contains("index 8999"));
    // The write changes its own indices, and undo must still find the places.
    let source = "i[i] = 2 * arange(9000)\nequal(i, 2 * arange(9000).flip(0))\n:undo\nequal(i, arange(9000).flip(0))";
    assert_eq!(run(&mut workspace, source).0, "True\nTrue");
}

/// Edits of every kind, in a loop long enough to pass from single entries to snapshots.
const EDITS: &str =
    "for i in range(1500):\n  s.append(i); s[0] = i; d[i] = d.pop('k', 0); o.n = next(g); x[i % 3] += 1; x.t_(); up()";
const TO_EDIT: &str =
    "s = [1]; d = dict(j=1, k=2, l=3); o = SimpleNamespace(); g = iter(range(9999)); x = zeros(3, 3)[:, :3]
def counter(n=0):\n  def up():\n    nonlocal n; n += 1; return n\n  return up\nup = counter()";

#[test]
fn rollback_undo_and_the_preview_leave_no_trace_of_edits() {
    let state = "s, d, o, x.tolist(), x.stride(), next(g), up()";
    let expected = run(&mut after(TO_EDIT), state).0;
    let mut failed = after(TO_EDIT);
    failure(&mut failed, &format!("{EDITS}\nelse: x.t_(); missing"));
    let mut undone = after(&format!("{TO_EDIT}\n{EDITS}\n:undo"));
    let mut previewed = after(TO_EDIT);
    assert_eq!(previewed.preview(EDITS).result.err().map(|error| error.kind()), Some(ErrorKind::KnownAfterEnter));
    let shown = previewed.preview("s.append(2); x.t_(); s, x").result.unwrap().unwrap().value.unwrap();
    assert_eq!(show::brief(&shown), "([1, 2], <f32 [3, 3] on cpu>)");
    for workspace in [&mut failed, &mut undone, &mut previewed] {
        assert_eq!(run(workspace, state).0, expected);
    }
}

#[test]
fn only_a_statement_that_succeeds_names_a_step() {
    let mut workspace = after("d = [ones(2)]");
    workspace.preview("ghost = d[0]");
    failure(&mut workspace, "ghost, d[5] = d[0], 0");
    run(&mut workspace, "real = d[0]");
    assert_eq!(workspace.get("real").unwrap().as_array().unwrap().step().name.get().unwrap(), "real");
}

#[test]
fn objects_that_only_hold_each_other_are_freed() {
    let mut workspace = Workspace::new();
    let x = crate::tensor::Tensor::scalar(crate::dtype::Scalar::Int(1), crate::dtype::DType::U8).unwrap();
    let storage = Arc::downgrade(x.storage());
    workspace.set("x", eval::Rules::Torch.value(x));
    let cycles =
        "def f(x):\n  a = [x]; a.append((a, a.pop)); o = SimpleNamespace(x=x); o.me = {1: o}\n  def g(): return g, x";
    run(&mut workspace, &format!("{cycles}\nkept = [7]; kept.append(kept); f(x)"));
    workspace.set("x", Value::None);
    assert!(storage.upgrade().is_some());
    assert_eq!(run(&mut workspace, "for _ in range(1000): pass\nkept[1][1][0]").0, "7");
    assert!(storage.upgrade().is_none());
}

#[test]
fn an_edit_names_the_other_variables_that_show_it() {
    let mut workspace = after("a = [1]; b = a; d = dict(k=a); c = [1]");
    assert_eq!(run(&mut workspace, "b.append(2)").1, ["this write also changes a, d['k']: the list is shared"]);
    assert_eq!(run(&mut workspace, "c.append(2)").1, [""; 0]);
}

#[test]
fn the_note_on_a_write_counts_every_alias() {
    let views = (0..50).map(|nth| format!("v{nth} = x[:]")).join("\n");
    let note = run(&mut after(&format!("x = zeros(2)\n{views}")), "x[0] = 1").1.concat();
    assert!(note.contains(" and 42 more: "), "{note}");
}

#[test]
fn a_return_in_a_block_ends_the_script_and_an_expression_there_prints_nothing() {
    assert_eq!(run(&mut Workspace::new(), "return 1\nfor i in (2, 3):\n  9\n  print(i)\n  return 4\n5").0, "1\n2\n4");
}

#[test]
fn a_line_is_printed_once_it_is_whole() {
    let code = "for i in range(3): print(i, end=' ')\nprint('|'); print('a', end=''); 7; print('b', end='')";
    assert_eq!(run(&mut Workspace::new(), code).0, "0 1 2 |\na\n7\nb");
}

#[test]
fn a_failure_in_a_function_shows_its_line_and_the_calls() {
    let mut workspace = after("def flat(x):\n    return x.view(-1)");
    let failed =
        failure(&mut workspace, "def f(x, n):\n    return f(x, n - 1) if n else flat(x.T)\ny = f(ones(2, 3), 9)");
    insta::assert_snapshot!(failed.render(false));
    run(&mut workspace, "def g(x): return x * scale + self.bias");
    assert_eq!(failure(&mut workspace, "g(1)").unbound, ["scale", "bias"]);
}

#[test]
fn an_indented_block_is_saved_and_retried_whole() {
    let mut workspace = Workspace::new();
    let failed = failure(&mut workspace, "    s = 1\n    if n:\n        s = '''a\n    b'''\n    else:\n        s = 2");
    run(&mut workspace, &format!("n = 1\n{}", failed.rest));
    assert_eq!(workspace.script().last().unwrap(), "if n:\n    s = '''a\n    b'''\nelse:\n    s = 2");
}

#[test]
fn an_interrupt_stops_a_loop_and_restores_the_variables() {
    let mut workspace = after("s = [0]; n = 0");
    let task = workspace.task();
    let failed = workspace.run("while True: s.append(1); n += 1; print(n)", &mut |_| task.cancel()).unwrap_err();
    assert_eq!((failed.error.kind(), run(&mut workspace, "s, n").0.as_str()), (ErrorKind::Interrupted, "([0], 0)"));
}

#[test]
fn a_key_of_an_open_file_is_suggested_for_a_missing_name() {
    let (folder, mut workspace) = (tempfile::tempdir().unwrap(), Workspace::new());
    let path = folder.path().join("dbg.safetensors");
    after(&format!("save(dict(q=ones(2)), {path:?})"));
    workspace.open(&path).unwrap();
    assert_eq!(failure(&mut workspace, "q.T").error.fix(), Some("did you mean dbg.q?"));
}

#[test]
fn undo_lets_go_of_what_is_past_its_budget_and_says_so() {
    let mut workspace = after("x = empty(300 << 20, dtype=uint8)");
    let storage = std::sync::Arc::downgrade(workspace.get("x").unwrap().as_array().unwrap().storage());
    run(&mut workspace, "del x");
    assert!(storage.upgrade().is_none());
    assert!(failure(&mut workspace, ":undo").error.to_string().contains("256.0 MiB"));
}

#[test]
fn a_paste_keeps_its_rest_and_lists_every_unbound_name() {
    let mut workspace = Workspace::new();
    let failed = failure(&mut workspace, "a = 1\nq = x.view(a, self.n_head)\nk = F.relu(q) * scale");
    assert_eq!(failed.unbound, ["x", "n_head", "scale"]);
    assert_eq!(failed.rest, "q = x.view(a, self.n_head)\nk = F.relu(q) * scale");
    assert!(workspace.get("a").is_some());
}

#[test]
fn a_failure_is_shown_with_its_line_evidence_and_fix() {
    let failed = failure(&mut Workspace::new(), "x = ones(2, 3)\ny = x.T.view(6)  # flat");
    insta::assert_snapshot!(failed.render(false));
}

#[test]
fn a_write_names_the_other_variables_that_it_changes() {
    let mut workspace = after("x = arange(6); even = x[::2]; odd = x[1::2]; copy = x.clone()");
    assert_eq!(run(&mut workspace, "even += 1").1, ["this write also changes x: the memory is shared"]);
    assert_eq!(run(&mut workspace, "x[[1, 3]] = 0").1, ["this write also changes odd: the memory is shared"]);
    assert_eq!(run(&mut workspace, "copy[0] = 1").1, [""; 0]);
}

#[test]
fn a_small_view_that_keeps_a_large_storage_is_pointed_out() {
    let mut workspace = Workspace::new();
    assert_eq!(run(&mut workspace, "x = empty(1024, 1024); row = x[0]").1, [""; 0]);
    assert!(
        run(&mut workspace, "del x").1[0].starts_with("row keeps a storage of 4.0 MiB alive for the sake of 4.0 KiB")
    );
}

#[test]
fn a_preview_tells_and_does_nothing() {
    let mut workspace = after("x = arange(6).view(2, 3); big = empty(4096, 4096)");
    let verdict = |line: &str| workspace.preview(line).result.unwrap().unwrap().verdict().unwrap();
    assert_eq!(verdict("y = x[:, 1:"), "view, 0 B");
    assert!(verdict("x.T.reshape(-1").starts_with("copy, 48 B: axes 0 and 1 cannot merge"));
    assert_eq!(verdict("x[0] = 9"), "write in place, 24 B");
    let planned = workspace.preview("big.T.contiguous()").result.unwrap().unwrap().value.unwrap();
    assert!(!planned.as_array().unwrap().has_data());
    for line in ["big.sum().item()", "save(x, 'never.npy')", "x[0] = 9; x.tolist()", ":undo"] {
        assert_eq!(workspace.preview(line).result.err().map(|error| error.kind()), Some(ErrorKind::KnownAfterEnter));
    }
    assert!(workspace.get("y").is_none());
    assert_eq!(run(&mut workspace, "x.tolist()").0, "[[0, 1, 2], [3, 4, 5]]");
}

#[test]
fn timing_reports_the_bytes_and_leaves_no_trace() {
    let mut workspace = after("x = ones(4, 4)");
    workspace.json = true;
    let (printed, _) = run(&mut workspace, ":time y = x.add_(1).T.contiguous()\nx.sum().item()");
    let (timing, sum) = printed.split_once('\n').unwrap();
    let timing: serde_json::Value = serde_json::from_str(timing).unwrap();
    assert!(timing["best_seconds"].as_f64() <= timing["median_seconds"].as_f64() && timing["runs"].as_u64() >= Some(3));
    assert_eq!((timing["bytes"].as_u64(), sum, workspace.get("y").is_none()), (Some(128), "16.0", true));
    assert!(run(&mut workspace, "%timeit x.to('sim:0')").0.starts_with(r#"{"best_seconds":null"#));
}

#[test]
fn timing_takes_back_writes_that_move_from_run_to_run() {
    let mut workspace = after("x = zeros(4)\n:time x[x.argmin()] = 1");
    assert_eq!(run(&mut workspace, "x.tolist()").0, "[0.0, 0.0, 0.0, 0.0]");
}

#[test]
fn a_reload_is_a_step_of_its_own_for_undo() {
    let (folder, mut workspace) = (tempfile::tempdir().unwrap(), Workspace::new());
    let path = folder.path().join("r.npy");
    after(&format!("save(tensor(1), {path:?})"));
    workspace.open(&path).unwrap();
    after(&format!("save(tensor(5), {path:?})"));
    assert_eq!(run(&mut workspace, "r = r * 2\n:reload\nr.item()\n:undo\nr.item()").0, "5\n2");
}

#[test]
fn python_is_exact_with_large_ints_and_evaluates_a_subscript_once() {
    let code = "l = [1, 2]; i = [0, 1]; l[i.pop()] += 10; l, i, sorted([2**53 + 1, 2**53])[0] % 2, round(2**60 + 3, -1) % 100, round(-25, -1)";
    assert_eq!(run(&mut Workspace::new(), code).0, "([1, 12], [0], 0, 80, -20)");
}

#[test]
fn an_interrupt_stops_a_script_between_statements() {
    let mut workspace = Workspace::new();
    let task = workspace.task();
    let failed = workspace.run("a = 1; b = 2", &mut |_| task.cancel()).unwrap_err();
    assert_eq!((failed.error.kind(), workspace.get("a").is_some()), (ErrorKind::Interrupted, true));
    assert!(workspace.get("b").is_none());
}

#[test]
fn completion_knows_names_members_keys_and_commands() {
    let workspace = after("weights = {'h.0.attn': ones(2), 'wte.weight': ones(2)}");
    let complete = |line: &str| workspace.complete(line, line.len());
    assert_eq!(complete("1 + weig"), (4, vec!["weights".to_owned()]));
    assert_eq!(complete("weights['attn").1, ["h.0.attn']"]);
    assert_eq!(complete("f(weights['wte.weight'].T.is_cont").1, ["is_contiguous"]);
    assert_eq!(complete("np.lib.stride_tricks.as_").1, ["as_strided"]);
    assert_eq!(complete(":un").1, ["undo"]);
}

#[test]
fn help_gives_the_effect_and_an_example_for_every_name() {
    for (owner, name) in eval::builtins::all().flat_map(|row| row.names()) {
        let text = help::on(&format!("{owner}.{name}")).unwrap();
        assert!(text.starts_with(name) && text.contains("memory:") && text.contains("example:"), "{text}");
    }
    assert_eq!(help::on("trasnpose").unwrap_err().fix(), Some("did you mean transpose?"));
}

#[test]
fn the_reference_page_is_current() {
    assert_page_is_current("reference.md", &help::reference_page());
}

#[track_caller]
pub fn assert_page_is_current(name: &str, page: &str) {
    let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("TX_UPDATE_DOCS").is_some() {
        std::fs::write(&path, page).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page;
    assert!(is_current, "rewrite it with: TX_UPDATE_DOCS=1 cargo test reference");
}
