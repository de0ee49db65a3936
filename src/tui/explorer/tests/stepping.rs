//! Functions and blocks at the prompt, and the walk through their lines.

use super::User;

const FUNCTIONS: &str = "def flat(x):
    return x.reshape(-1)

def f(x, scale=None):
    rows, columns = x.shape
    y = x.T
    if scale:
        y = y * scale
    for i in range(3):
        y[0] += 1
    return flat(y)
";

fn after_a_call() -> User {
    let mut user = User::new();
    user.enter(FUNCTIONS).enter("z = f(arange(6).view(2, 3))");
    user
}

#[test]
fn each_line_has_its_layout_and_cost_beside_it() {
    insta::assert_snapshot!(after_a_call().sized(100, 40).screen());
}

#[test]
fn the_panes_follow_the_walk_into_a_call_and_out() {
    let mut user = after_a_call().sized(100, 40);
    user.press("Tab Home j").sees("▸  3     y = x.T").sees("written to afterwards").sees("→ i64 [3, 2]  view");
    user.press("End l").sees("f › flat").sees("cannot merge").misses("y = x.T");
    user.press("h").sees("▸  8     return flat(y)");
    user.press("Esc").enter("z").misses("Source");
}

#[test]
fn a_failure_opens_at_its_line() {
    let mut user = User::new().sized(100, 40);
    user.enter(&FUNCTIONS.replace("reshape", "view")).enter("f(ones(2, 3))");
    user.sees("f › flat").sees("✗ failed").sees("in flat: return x.view(-1)");
}

#[test]
fn a_block_is_typed_with_its_indentation_and_recalled_whole() {
    let mut user = User::new();
    user.enter("for i in range(2):").enter("if i:").enter("print('odd')").press("Backspace").enter("n = i");
    user.misses("  odd").press("Enter").sees("  odd").enter("n + 41").sees("42");
    user.press("↑ ↑");
    assert_eq!(
        user.explorer.prompt.editor.text().trim_end(),
        "for i in range(2):\n    if i:\n        print('odd')\n    n = i"
    );
}
