//! What a release stored must open in every later one. `tests/data/56fdd95` is in that commit's formats.

use crate::support::{Sandbox, in_project};

/// A sandbox with the stored files, and with the history and the progress as its state.
fn stored() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path(".state")).unwrap();
    for entry in std::fs::read_dir(in_project("tests/data/56fdd95")).unwrap() {
        let name = entry.as_ref().unwrap().file_name().into_string().unwrap();
        let folder = if matches!(name.as_str(), "history" | "progress.jsonl") { ".state" } else { "" };
        std::fs::copy(entry.unwrap().path(), sandbox.path(folder).join(name)).unwrap();
    }
    sandbox
}

#[test]
fn saved_tensors_and_scripts_give_the_same_values() {
    let sandbox = stored();
    for tensor in
        ["x", "y", "load('saved.npy')", "load('saved.csv')", "load('saved.npz').x", "load('saved.safetensors').y"]
    {
        let printed = sandbox.tx(&["script.tx", "-e", &format!("print({tensor}.long().tolist())")]).success();
        assert_eq!(printed.lines().last(), Some("[[51, 54], [51, 54], [52, 55]]"), "{tensor}");
    }
}

#[test]
fn a_lesson_file_is_still_sound() {
    assert!(stored().tx(&["learn", "--check", "lesson.tx"]).success().contains("6 questions, all sound"));
}

#[test]
fn every_question_that_was_solved_stays_solved() {
    let sandbox = stored();
    let listed = sandbox.tx(&["learn", "--list", "--json"]).success();
    let solved = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["solved"].as_u64().unwrap();
    let recorded = std::fs::read_to_string(sandbox.path(".state/progress.jsonl")).unwrap().lines().count();
    assert_eq!(listed.lines().map(solved).sum::<u64>(), recorded as u64);
}

#[cfg(unix)]
#[test]
fn the_history_is_recalled() {
    let sandbox = stored();
    let mut terminal = crate::terminal::Terminal::start(&sandbox, &["repl"]);
    terminal.wait_for("tx>").send(&"\x1b[A".repeat(7)).wait_for("x = arange(50, 56).view(2, 3).T");
}
