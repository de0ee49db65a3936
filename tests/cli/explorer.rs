//! The explorer and the course, on a real terminal.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use portable_pty::PtySize;

use crate::support::{Sandbox, TX};
use crate::terminal::Terminal;

fn assert_restored(terminal: &Terminal) {
    let screen = terminal.parser.screen();
    assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
}

#[test]
fn it_previews_runs_resizes_remembers_and_gives_the_terminal_back() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.wait_for("the tensor explorer").send("arange(6).view(2, 3).T.reshape(6").wait_for("cannot merge");
    terminal.send(")\r").wait_for("Values");
    terminal.master.resize(PtySize { rows: 10, cols: 30, ..PtySize::default() }).unwrap();
    terminal.wait_until(|screen| screen.contents().lines().next().is_some_and(|top| top.chars().count() == 30));
    assert_eq!(terminal.send("\x04").finish(), 0);
    assert_restored(&terminal);
    Terminal::start(&sandbox, &["repl"]).wait_for("tx>").send("\x1b[A").wait_for("T.reshape(6)");
}

#[test]
fn a_burst_of_keys_is_taken_whole() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal
        .wait_for("the tensor explorer")
        .send(&format!("n = len('{}')\r\x0cn + 1\r", "a".repeat(3000)))
        .wait_for("3001");
}

#[test]
fn it_ends_when_its_terminal_closes_without_a_signal() {
    let sandbox = Sandbox::new();
    let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(TX);
    command.env("TX_STATE_DIR", sandbox.path(".state"));
    command.set_controlling_tty(false);
    let mut child = pair.slave.spawn_command(command).unwrap();
    let output = BufReader::new(pair.master.try_clone_reader().unwrap());
    assert!(output.split(b'?').any(|code| code.unwrap().starts_with(b"1049h")));
    drop(pair);
    let has_ended = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        child.try_wait().unwrap().is_some()
    });
    child.kill().ok();
    assert!(has_ended);
}

#[test]
fn a_map_asks_the_terminal_nothing_and_loses_no_key() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.master.resize(PtySize { pixel_width: 800, pixel_height: 480, ..PtySize::default() }).unwrap();
    terminal.wait_for("the tensor explorer").send("rand(200, 200)\r\tv").wait_for("mean of each");
    // A pause is when a terminal could be asked about graphics.
    std::thread::sleep(Duration::from_millis(600));
    terminal.send("i700 + 42\r").wait_for("742");
}

#[test]
fn devices_lists_every_buffer_that_it_counts() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.wait_for("the tensor explorer").send("x = arange(6)\rx = x.repeat(2)\r\x1b[Z");
    terminal.wait_for("144 B, 2 buffers").wait_for("96 B  x").wait_for("48 B  1 more, unnamed");
}

#[test]
fn ctrl_c_stops_long_work_and_keeps_the_variables() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal
        .wait_for("the tensor explorer")
        .send("kept = 40\r(ones(1).expand(10**7, 10**7)).std()\r")
        .wait_for("Ctrl-C stops");
    terminal.send("\x03").wait_for("interrupted").send("kept + 702\r").wait_for("742");
}

#[test]
fn a_file_that_is_cut_short_under_it_gets_a_message_and_can_be_reloaded() {
    let sandbox = Sandbox::new();
    sandbox.tx(&["-e", "save(ones(3000, 3000), 'x.npy'); save(arange(7), 'next.npy')"]).success();
    let mut terminal = Terminal::start(&sandbox, &["x.npy"]);
    terminal.wait_for("[3000,3000]");
    sandbox.write("x.npy", std::fs::read(sandbox.path("next.npy")).unwrap());
    terminal.send("\tG").wait_for("has changed on disk").send("\x0f").wait_for("i64 [7]");
}

#[test]
fn signals_give_the_terminal_back() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    let id = terminal.child.process_id().unwrap().to_string();
    terminal.wait_for("the tensor explorer").send("\x1a").wait_until(|screen| !screen.alternate_screen());
    let signal = |name: &str| {
        assert!(
            std::process::Command::new("sh").args(["-c", &format!("kill -{name} {id}")]).status().unwrap().success()
        )
    };
    signal("CONT");
    terminal.wait_for("the tensor explorer");
    signal("TERM");
    assert_ne!(terminal.finish(), 0);
    assert_restored(&terminal);
}

#[test]
fn a_lesson_is_played_with_wrong_answers_and_a_hint_and_its_progress_is_kept() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["learn", "reshape"]);
    terminal.wait_for("When reshape copies").send("\r\r").wait_for("Predict").send("view\r").wait_for("Not yet");
    terminal.send(":hint\r").wait_for("Is that one stride?").send("copy\r").wait_for("Right.");
    terminal
        .send("\rview\r\r")
        .wait_for("Make pairs")
        .send("pairs = left.clone().reshape(4, 2, 2)\r")
        .wait_for("you copied 128 B");
    terminal.send("pairs = left.reshape(4, 2, 2)\r").wait_for("The axis of stride 1 became two");
    terminal.send("\r\reverything = t.T.reshape(24)\r\r").wait_for("You answered 4 of its 4");
    assert_eq!(terminal.send("\x04").finish(), 0);
    let listed = sandbox.tx(&["learn", "--list", "--json"]).success();
    assert_eq!(listed.lines().filter(|line| line.contains(r#""finished":true"#)).count(), 1);
}

#[test]
fn the_course_opens_from_the_explorer_which_keeps_its_variables() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.wait_for("the tensor explorer").send("x = 4321\r:learn nope\r").wait_for("no lesson");
    terminal.send(":learn aliasing\r").wait_for("Aliasing and writes").send("\r:next\r:next\r").wait_for("last column");
    // An experiment that went wrong does not spoil the answer after it.
    terminal.send("x = x.clone()\r").wait_for("Not yet").send("x[:, -1] = -1\r").wait_for("Right.");
    terminal.send(":leave\rx + 1\r").wait_for("4322");
    sandbox.tx(&["-e", ":learn"]).failure(1, "run tx learn");
}

#[test]
fn a_question_has_its_tensor_on_the_screen() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["learn", "windows"]);
    terminal.wait_for("Sliding windows").send(&":next\r".repeat(6)).wait_for("Overlap makes writes");
    terminal
        .wait_until(|screen| screen.contents().lines().any(|row| row.contains("Values") && row.contains("windows")));
}

#[test]
fn a_sheet_is_marked_and_exits_1_until_it_is_right() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "quiz.tx",
        "# Some text.\nx = arange(50, 56).view(2, 3)\n\n# @exercise Make `t`, the transpose.\nt = x.T\n",
    );
    sandbox.tx(&["learn", "--check", "quiz.tx"]).success();
    let sheet = sandbox.tx(&["learn", "quiz.tx", "--sheet"]).success();
    for (answer, code) in [("", 1), ("t = x.T.contiguous()", 1), ("u = (x\nfor i in x: pass\nt = x.permute(1, 0)", 0)] {
        sandbox.write("answers.tx", format!("{sheet}\n{answer}\n"));
        assert_eq!(sandbox.tx(&["learn", "quiz.tx", "--grade", "answers.tx"]).code, Some(code), "{answer}");
    }
}
