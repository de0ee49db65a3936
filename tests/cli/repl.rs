//! `tx repl`.

use crate::support::Sandbox;
use crate::terminal::Terminal;

/// Keys that are typed while a line runs would be read before the editor is listening.
fn at_prompt(terminal: &mut Terminal) -> &mut Terminal {
    terminal.wait_until(|screen| screen.contents().trim_end().ends_with("tx>"))
}

#[test]
fn it_hints_completes_continues_and_remembers() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["repl"]);
    at_prompt(&mut terminal).send("x = arange(6).reshape(2,\r3)\r").wait_for("x: i64 [2, 3]");
    at_prompt(&mut terminal).send("x.T.resha\t").wait_for("x.T.reshape").send("(6").wait_for("→ i64 [6]  copy, 48 B");
    terminal.send(").tolist()\r").wait_for("\n[0, 3, 1, 4, 2, 5]");
    assert_eq!(at_prompt(&mut terminal).send("\x04").finish(), 0);

    let mut again = Terminal::start(&sandbox, &["repl"]);
    at_prompt(&mut again).send("\x1b[A").wait_for("tx> x.T.reshape(6).tolist()");
}

#[test]
fn a_block_is_indented_and_runs_at_an_empty_line() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["repl"]);
    at_prompt(&mut terminal).send("def f(n):\rif n:\rn += 1\r\x7freturn n * 7\r\r").wait_for("\n    return n * 7");
    at_prompt(&mut terminal).send("for i in (0, 5):\r    print(f(i))\r\r").wait_for("\n0\n42");
}

#[test]
fn ctrl_c_stops_a_loop_and_leaves_the_variables() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["repl"]);
    at_prompt(&mut terminal).send("s = [6 * 7]; s\r").wait_for("\n[42]");
    at_prompt(&mut terminal).send("while s.append(1) or len(s) > 2 or not print('on', 'its way'): pass\r");
    terminal.wait_for("\non its way").send("\x03").wait_for("interrupted");
    at_prompt(&mut terminal).send("len(s), s\r").wait_for("\n(1, [42])");
}

#[test]
fn a_paste_that_fails_is_kept_for_a_retry() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["repl"]);
    at_prompt(&mut terminal).send("\x1b[200~a = 20\nb = a + n\nb * m\x1b[201~\r").wait_for("not bound: n, m");
    at_prompt(&mut terminal).send("n, m = 1, 2; 'bound'.split()\r").wait_for("['bound']");
    at_prompt(&mut terminal).send("\r").wait_for("\n42");
}
