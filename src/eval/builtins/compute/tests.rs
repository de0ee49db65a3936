//! What the recorded answers of the libraries cannot show: wording, accounting and edge cases.

use crate::eval::testing::{assert_refused, assert_shown, notes};

#[test]
fn a_product_that_does_not_fit_names_the_shapes() {
    assert_refused(&[
        ("ones(2, 3) @ ones(4, 3)", "rows of 3 meet columns of 4"),
        ("torch.bmm(ones(2, 2, 2), ones(1, 2, 2))", "two stacks of as many matrices"),
        ("einsum('ij,jk', ones(2, 3), ones(4, 5))", "j is 3 long in one operand, and 4 in another"),
        ("einsum('ij->ik', ones(2, 3))", "an axis k, which no operand has"),
        ("einsum('ijk', ones(2, 3))", "names 3 axes"),
    ]);
}

#[test]
fn numpy_scalars_and_vectors_serve_where_model_code_uses_them() {
    let scaled = "y = np.sqrt(4) * ones(2, 3).bfloat16(); y.transpose(0, 1).shape, y.dtype == torch.bfloat16";
    assert_shown(&[
        (scaled, "((3, 2), True)"),
        ("np.zeros(np.array([2, 3])).transpose(np.argsort([1, 0])).shape", "(3, 2)"),
        ("np.lib.stride_tricks.as_strided(np.arange(6), (2, 2), 8 * np.array([2, 1])).tolist()", "[[0, 1], [2, 3]]"),
        ("order = [0, 1, 2]; order.insert(0, order.pop()); order", "[2, 0, 1]"),
    ]);
    assert_eq!(notes(scaled), [""; 0]);
    assert_refused(&[("torch.tensor([300], dtype=uint8)", "300 is out of range for uint8")]);
}

#[test]
fn einsum_views_where_it_only_reorders() {
    assert_shown(&[("x = arange(9).view(3, 3); einsum('ii->i', x)[...] = 0; x.trace().item()", "0")]);
}

#[test]
fn sorting_is_stable_and_puts_nan_last() {
    assert_shown(&[
        ("tensor([nan, 0.0, -inf, -0.0, 1]).argsort().tolist()", "[2, 1, 3, 4, 0]"),
        ("tensor([2**63 - 1, -2**63, 2**63 - 2]).topk(2).indices.tolist()", "[0, 2]"),
    ]);
}

#[test]
fn einops_keeps_the_steps_that_it_stands_for() {
    let steps = "h = history(rearrange(ones(2, 6), 'a (b c) -> (c a) b', c=2)); h[-2].op, h[-1].op, h[-1].kind";
    assert_shown(&[(steps, "('permute', 'reshape', 'copy')")]);
}

#[test]
fn edge_values_are_those_of_each_library() {
    assert_shown(&[
        ("torch.sign(tensor(nan)).item(), np.sign(np.nan).item()", "(0.0, nan)"),
        ("np.angle(np.array(-0.0)).item(), tensor(-0.0).angle().item()", "(3.141592653589793, 0.0)"),
        ("tensor([1000 + 1j]).tanh().real.tolist(), tensor([1 - 1000j]).tan().imag.tolist()", "([1.0], [-1.0])"),
    ]);
}

#[test]
fn a_string_cannot_change_how_many_axes_were_given() {
    assert_refused(&[
        ("np.expand_dims(np.zeros((2, 3)), ('', -1))", "expected an int"),
        ("np.expand_dims(np.zeros((2, 3)).named('ab'), 'ab')", "expected an int"),
        ("torch.diag_embed(ones(2, 3), dim1='')", "does not name one axis"),
        ("torch.diag_embed(ones(2, 3).named('ab'), dim1='ab')", "does not name one axis"),
        ("ones(2, 3).sum(' ')", "names no axis"),
    ]);
}
