//! What the recorded answers of the libraries cannot show: wording, accounting and layers as values.

use crate::eval::testing::{assert_refused, assert_shown, notes};

#[test]
fn a_product_that_does_not_fit_names_the_shapes() {
    assert_refused(&[
        ("ones(2, 3) @ ones(4, 3)", "rows of 3 meet columns of 4"),
        ("torch.bmm(ones(2, 2, 2), ones(1, 2, 2))", "two stacks of as many matrices"),
        ("nn.Linear(4, 2)(ones(5, 3))", "f32 [5, 3] does not fit a weight of f32 [2, 4]"),
        ("nn.Linear(3, 2)(ones(3).half())", "one dtype"),
        ("einsum('ij,jk', ones(2, 3), ones(4, 5))", "j is 3 long in one operand, and 4 in another"),
        ("einsum('ij->ik', ones(2, 3))", "an axis k, which no operand has"),
        ("einsum('ijk', ones(2, 3))", "names 3 axes"),
        ("F.embedding(tensor([-1]), ones(3, 2))", "no negative index"),
    ]);
}

#[test]
fn a_layer_is_one_step_and_shows_its_settings_and_weights() {
    assert_shown(&[
        ("nn.Linear(3, 4, bias=False)", "Linear(in_features=3, out_features=4)"),
        (
            "l = nn.Linear(3, 4); l.weight.shape, l.out_features, list(l.state_dict())",
            "((4, 3), 4, ['weight', 'bias'])",
        ),
        ("e = explain(nn.LayerNorm(3)(ones(2, 3))); e.op, e.kind, e.bytes", "('LayerNorm', 'compute', 24)"),
        ("x = ones(3); nn.Dropout(0.9)(x) is x, nn.Identity(5, a=1)(x) is x", "(True, True)"),
        ("nn.Linear(3, 4).to('sim:0')(ones(3, device='sim:0')).device.type", "'sim'"),
        ("nn.Linear(10**6, 10**6, device='meta')(empty(7, 10**6, device='meta')).shape", "(7, 1000000)"),
    ]);
}

#[test]
fn a_layer_takes_new_weights() {
    let code = "l = nn.Linear(2, 2); l.weight = nn.Parameter(eye(2)); l.bias.data = ones(2); l(ones(2)).tolist()";
    assert_shown(&[(code, "[2.0, 2.0]")]);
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
fn a_default_that_surprises_gets_a_note() {
    assert!(notes("F.softmax(ones(2, 2, 2))")[0].contains("along axis 0"));
    assert!(notes("F.dropout(ones(4))")[0].contains("training=False"));
}

#[test]
fn einops_keeps_the_steps_that_it_stands_for() {
    let steps = "h = history(rearrange(ones(2, 6), 'a (b c) -> (c a) b', c=2)); h[-2].op, h[-1].op, h[-1].kind";
    assert_shown(&[(steps, "('permute', 'reshape', 'copy')")]);
}
