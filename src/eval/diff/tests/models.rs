use crate::eval::show;
use crate::eval::testing::{shown, try_run};

/// Six layers of weights, and `export`, which renames them and interleaves every q.
const WEIGHTS: &str = "torch.manual_seed(1)
a = {f'model.layers.{n}.{part}.weight': randn(16, 16) for n in range(6) for part in ['q', 'gate', 'up']}
def woven(w): return w.view(2, 2, 4, 16).swapaxes(1, 2).reshape(16, 16)
def export(m): return {k.replace('model.layers', 'blk').replace('.w', '_x.w'): woven(w) if '.q.' in k else w for k, w in m.items()}
";

/// `run` gives the activations of six residual layers, with `bug` applied to the `act` of layer 3.
const ACTIVATIONS: &str = "torch.manual_seed(1)
start, weights = randn(6, 16), [randn(16, 16) / 4 for _ in range(6)]
def run(bug=lambda h: h, dtype=torch.float32):
    x, out = start.to(dtype), {}
    for n, w in enumerate(weights):
        h = (x @ w.to(dtype)).tanh()
        out[f'h.{n}.act'] = h = bug(h) if n == 3 else h
        out[f'h.{n}'] = x = x + h
    return out
a = run()
";

#[track_caller]
fn assert_judged(setup: &str, cases: &[(&str, &str)]) {
    for (b, expected) in cases {
        assert_eq!(shown(&format!("{setup}{b}\nd = diff(a, b); d.verdict, d.culprits")), *expected, "{b}");
    }
}

const EQUIVALENT: &str = "('equivalent', [])";

#[test]
fn weights_that_follow_the_conventions_are_equivalent() {
    let fuse = "b = {f'{n}.all.weight': cat([w for k, w in a.items() if f'.{n}.' in k]) for n in range(6)}";
    assert_judged(
        WEIGHTS,
        &[
            ("b = {k: w.bfloat16() for k, w in a.items()}", "('equal', [])"),
            ("b = export(a)", EQUIVALENT),
            ("b = {k: w.T.bfloat16() for k, w in export(a).items()}", EQUIVALENT),
            ("b = {k: w - 1 if 'up' in k else w for k, w in a.items()}", EQUIVALENT),
            (fuse, EQUIVALENT),
            (&format!("{fuse}; a, b = b, a"), EQUIVALENT),
            ("b = dict(a); a['head.weight'] = a['model.layers.0.up.weight']", EQUIVALENT),
            ("a['model.layers.2.up.bias'] = zeros(16); b = {k[6:]: w for k, w in a.items()}", EQUIVALENT),
        ],
    );
    let conventions = shown(&format!("{WEIGHTS}diff(a, export(a)).conventions[0]"));
    assert_eq!(conventions, "'model.layers.N.q → blk.N.q_x, interleaved'");
}

#[test]
fn a_weight_that_breaks_the_pattern_is_the_culprit() {
    let (q, gate, up) = ("'model.layers.4.q.weight'", "'model.layers.4.gate.weight'", "'model.layers.4.up.weight'");
    let only = |name: &str| format!("('different', [{name}])");
    assert_judged(
        WEIGHTS,
        &[
            (&format!("b = export(a); b['blk.4.q_x.weight'] = a[{q}]"), &only(q)),
            (&format!("b = dict(a); b[{up}] = a[{up}].T"), &only(up)),
            (&format!("b = dict(a); b[{up}] = a[{up}] * 2"), &only(up)),
            ("b = export(a); del b['blk.4.up_x.weight']", &only(up)),
            ("b = export(a); b['blk.4.up_x.weight'] = randn(16, 16)", &only(up)),
            (&format!("a[{up}][0, 0] = 1e6; b = {{k: w.half().float() for k, w in a.items()}}"), &only(up)),
            (&format!("b = {{k: w + randn(16, 16) / 99 for k, w in a.items()}}; b[{up}] = randn(16, 16)"), &only(up)),
            ("b = dict(a); b['extra.weight'] = randn(4, 4)", &only("")),
        ],
    );
    let swapped = format!("{WEIGHTS}b = dict(a); b[{gate}], b[{up}] = a[{up}], a[{gate}]; d = diff(a, export(b))");
    assert_eq!(
        shown(&format!("{swapped}; sorted(d.culprits), 'instead' in d.summary")),
        format!("([{gate}, {up}], True)")
    );
}

#[test]
fn in_activations_the_culprit_is_where_the_error_jumps() {
    let act = "('different', ['h.3.act'])";
    assert_judged(
        ACTIVATIONS,
        &[
            ("b = run(dtype=torch.bfloat16)", EQUIVALENT),
            ("b = {k: x.float() for k, x in run(dtype=torch.bfloat16).items()}", EQUIVALENT),
            ("b = {k: x.T for k, x in run().items()}", EQUIVALENT),
            ("b = run(lambda h: h + 1e-3)", act),
            ("b = run(lambda h: h.flip(1), torch.bfloat16)", act),
            ("b = run(lambda h: h * nan)", act),
            ("b = {k.replace('h.', 'block_'): x.T for k, x in run(lambda h: h.relu()).items()}", act),
        ],
    );
}

#[test]
fn faults_that_do_not_flow_on_are_each_a_culprit() {
    let setup = "a = {f'x{n}': randn(40) for n in range(8)}; b = dict(a)\n";
    assert_judged(setup, &[("b['x1'], b['x4'] = randn(40), randn(40)", "('different', ['x1', 'x4'])")]);
}

#[test]
fn a_rename_needs_evidence() {
    for (a, b) in
        [("zeros(48)", "zeros(48)"), ("randn(4, 4)", "randn(4, 4)"), ("1 + randn(64) / 50", "1 + randn(64) / 50")]
    {
        assert_eq!(shown(&format!("diff({{'x': {a}}}, {{'y': {b}}}).renamed")), "{}", "{a}");
    }
    let regrouped = "x = randn(12, 20); diff({'x': x}, {'y': x.view(3, 4, 4, 5).permute(3, 1, 2, 0)}).renamed";
    assert_eq!(shown(regrouped), "{'x': 'y'}");
}

#[test]
fn the_report_starts_with_the_answer_and_folds_the_rest() {
    let code = format!("{WEIGHTS}b = export(a); b['blk.4.q_x.weight'] = a['model.layers.4.q.weight']\ndiff(a, b)");
    let (report, mut context) = try_run(&code).unwrap();
    insta::assert_snapshot!(show::pretty(&mut context, &report).unwrap());
}
