use insta::assert_snapshot;

use super::User;

/// Six layers of activations, of which b's go wrong in the fourth.
fn comparing() -> User {
    let mut user = User::new().sized(100, 24);
    user.enter(
        "torch.manual_seed(0); a = {f'h.{n}.{part}': randn(4, 6) for n in range(6) for part in ['attn', 'act', 'mlp']}",
    );
    user.enter("b = {k: x + randn(4, 6) * (1 if n > 9 else 1e-6) for n, (k, x) in enumerate(a.items())}")
        .enter("diff(a, b)");
    user
}

#[test]
fn two_models_show_as_a_tree_of_pairs_with_the_culprit_selected() {
    assert_snapshot!(comparing().screen());
}

#[test]
fn enter_opens_the_pair_and_escape_comes_back() {
    let mut user = comparing();
    user.press("Enter").sees("mismatches").sees("b['h.3.act']").press("Esc").sees("Verdict");
    user.press("j")
        .sees("downstream")
        .press("h")
        .sees("3 entries: 1 sound, 1 culprit")
        .press("Home n")
        .sees("the error jumps");
    user.press("Esc").enter("arange(3)").sees("Memory");
}
