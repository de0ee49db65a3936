use crate::eval::builtins;
use crate::eval::testing::{assert_refused, assert_shown, notes, refusal, run_in, try_run};
use crate::tensor::Context;

#[test]
fn assignment_unpacks_as_python_does() {
    assert_shown(&[
        ("B, *rest = ones(2, 3, 4).shape; B, rest", "(2, [3, 4])"),
        ("(a, b), *c, d = (1, 2), 3; a, b, c, d", "(1, 2, [], 3)"),
        ("a = b = 2; a += 1; a, b", "(3, 2)"),
        ("q, k = arange(4).view(2, 2); k.storage_offset()", "2"),
        ("s = [1, [2, 3]]; s[1][0] = 5; s[0] += 1; del s[1][1]; s", "[2, [5]]"),
        ("s = [1, 2]; s.append(3); s.insert(0, s.pop()); s[1:] = (7,); s", "[3, 7]"),
        ("d = {'a': 1, **{'b': 2}}; d['c'] = d.a; d", "{'a': 1, 'b': 2, 'c': 1}"),
    ]);
    assert_refused(&[
        ("B, T, C = ones(2, 3).shape", "2 values cannot be unpacked into 3 names"),
        ("t = (1, 2); t[0] = 3", "a tuple cannot be changed"),
        ("a = 1; del a; a", "a is not defined"),
    ]);
}

#[test]
fn an_update_writes_through_a_view_and_back_through_a_copy() {
    assert_shown(&[
        ("x = arange(4); y = x[1:]; y += 10; x.tolist()", "[0, 11, 12, 13]"),
        ("x = arange(4); x[::2] += 10; x.tolist()", "[10, 1, 12, 3]"),
        ("x = arange(4); x[[0, 0, 3]] += 10; x.tolist()", "[10, 1, 2, 13]"),
        ("x = np.arange(4); x[1] *= 5; x.tolist()", "[0, 5, 2, 3]"),
    ]);
}

#[test]
fn members_of_self_mean_plain_names_until_they_are_assigned() {
    assert_shown(&[
        ("n_head = 2; self.n_head, config.n_head, self.config.n_head", "(2, 2, 2)"),
        ("n_head = 2; self.n_head = 3; self.n_head, n_head", "(3, 2)"),
        ("config.n_head = 4; self.config.n_head", "4"),
        ("T = 9; w = ones(2, 3); self.w.T.shape", "(3, 2)"),
        ("self.attn.heads = 3; self.attn.heads += 1; self.attn.heads", "4"),
        ("self.cache = zeros(2); self.cache[1] = 5; self.cache.tolist()", "[0.0, 5.0]"),
        ("self.training", "False"),
    ]);
    assert_refused(&[("T = 9; self.w.T", "w is not defined")]);
}

#[test]
fn a_call_finds_a_builtin_that_a_tensor_hides() {
    assert_shown(&[("ones = zeros(2); ones(3).tolist(), ones.tolist()", "([1.0, 1.0, 1.0], [0.0, 0.0])")]);
    assert_refused(&[("ones(2) * size", "size is not defined"), ("weights = 1; wieghts", "did you mean weights?")]);
}

#[test]
fn numpy_values_meet_containers_as_in_python() {
    assert_shown(&[
        ("len(set(np.array([1, 1, 2]))), len(set(tensor([1, 1, 2])))", "(2, 3)"),
        ("{(1, 2): 'a'}[tuple(np.arange(1, 3))]", "'a'"),
        ("s = [1, 2]; s += np.arange(2); s.tolist()", "[1, 3]"),
        ("(1,) * np.prod([1, 3]), np.sum([2]) * [0]", "((1, 1, 1), [0, 0])"),
        ("{np.sum: 'np', torch.sum: 'torch'}[np.sum]", "'np'"),
    ]);
    assert_refused(&[("isinstance(np.ones(2).sum(), float)", "cannot tell")]);
    assert!(notes("sum(np.array([1, 2]), -1)")[0].contains("second argument"));
}

#[test]
fn what_python_would_not_do_is_refused() {
    assert_refused(&[
        ("d = dict(a=1, b=2)\nfor k in d: d['m.' + k] = d.pop(k)", "keys changed"),
        ("def f(softmax=None): return softmax(ones(2), 0)\nf()", "None"),
    ]);
    assert_shown(&[("dict(pairs=1), round(1e300, -299)", "({'pairs': 1}, 1e+300)")]);
}

#[test]
fn a_spelling_is_lent_with_a_note_and_mixing_gets_one() {
    assert_eq!(
        notes("ones(2).strides"),
        ["PyTorch has no .strides: tx lends it from NumPy; in PyTorch write .stride(), which counts elements"]
    );
    assert!(notes("np.ones(2) + torch.ones(2)")[0].contains("follows NumPy's rules"));
    assert_eq!(notes("torch.from_numpy(np.ones(2)) + torch.ones(2)"), [""; 0]);
}

#[test]
fn only_the_branch_that_is_taken_runs() {
    assert_shown(&[
        ("1 if True else missing", "1"),
        ("0 and missing, 2 or missing", "(0, 2)"),
        ("3 < 2 < missing", "False"),
    ]);
}

#[test]
fn an_error_points_at_its_culprit() {
    for (code, culprit) in [
        ("ones(2, 3).T.view(6).sum()", ".view(6)"),
        ("1 + (ones(2) + ones(3))", "ones(2) + ones(3)"),
        ("ones(2)[5]", "[5]"),
        ("ones(2, missing)", "missing"),
        ("ones(2).shaep[0]", ".shaep"),
    ] {
        assert_eq!(code[refusal(code).span().unwrap()].trim_matches(['(', ')']), culprit.trim_matches(['(', ')']));
    }
    assert_refused(&[("assert ones(2, 3).shape == (3, 2)", "ones(2, 3).shape is (2, 3)")]);
}

#[test]
fn objects_have_identity_and_a_target_is_resolved_once() {
    assert_shown(&[
        ("m = [[0], [1]]; s = [0, 1]; m[s.pop()][0] = 5; m, s", "([[0], [5]], [0])"),
        ("a = [1]; b = a; b += (2,); b *= 2; c = a + []; a, a is b, a is c", "([1, 2, 1, 2], True, False)"),
        ("s = list(range(5)); s[::2] = 'abc'; del s[1::2]; s", "['a', 'b', 'c']"),
        ("a = SimpleNamespace(n=1); b = a; b.n += 1; b.me = a; a", "namespace(n=2, me=namespace(...))"),
        ("m = nn.Linear(2, 2); w = m.weight; m.weight.data = ones(1); w.tolist()", "[1.0]"),
    ]);
}

#[test]
fn a_tensor_is_an_object_with_a_base() {
    assert_shown(&[
        (
            "x = zeros(2, 3); held = [x]; x.t_(); x._is_view(), held[0].shape, x[0][1:]._base is x",
            "(False, (3, 2), True)",
        ),
        ("x = zeros(2); y = x.contiguous().float(); y.unsqueeze_(0); y is x, x.shape", "(True, (1, 2))"),
        (
            "x = zeros(2); x.detach() is x, x.detach()._base, x.view(2) is x, x.add_(1) is x",
            "(False, None, False, True)",
        ),
        ("x = np.zeros(4); y = x; x.shape = 2, 2; y.shape, x.T.base is x, np.asarray(x) is x", "((2, 2), True, True)"),
    ]);
}

#[test]
fn a_container_that_holds_itself_is_refused_by_whatever_would_never_end() {
    let cyclic = |code: &str| format!("a = []; a.append(a); b = []; b.append(b); {code}");
    assert_shown(&[(&cyclic("a, len(a), a == a, a[0][0] is a"), "([[...]], 1, True, True)")]);
    for code in ["a == b", "a < b", "tensor(a)", "ones(2)[a]", "np.ones(2) + a", "cat(a)", "{(a,)}", "diff(a, a)"] {
        assert_refused(&[(&cyclic(code), "itself")]);
    }
    assert_refused(&[
        ("a = [0]\nfor _ in range(80): a = [a, a]\ntensor(a)", "past the limit"),
        ("a = ()\nfor _ in range(50000): a = (a,)\nstr(a)", "deeper than the limit"),
    ]);
}

#[test]
fn blocks_pass_control_as_in_python() {
    assert_shown(&[
        (
            "s = ''\nfor c in 'abcd':\n  if c == 'b': continue\n  elif c == 'd': break\n  s += c\nelse:\n  s = 0\ns, c",
            "('ac', 'd')",
        ),
        ("n = 3\nwhile (n := n - 1): pass\nelse: n = 'whole'\nn", "'whole'"),
        ("def f():\n  for i in range(3):\n    while True:\n      if i: return i\n      break\nf()", "1"),
        (
            "x = 5; [x for x in range(2)], {k: v for k, *v in ['abc']}, [(y := i) for i in (7,)], x, y",
            "([0, 1], {'a': ['b', 'c']}, [7], 5, 7)",
        ),
    ]);
    assert_refused(&[
        ("raise ValueError(f'no {1 + 1}') from None", "ValueError: no 2"),
        ("raise KeyError", "KeyError"),
    ]);
}

#[test]
fn functions_bind_arguments_and_close_over_variables() {
    let f = |call: &str| format!("def f(a, /, b=[], *c, d, e=5, **k): return a, b, c, d, e, k\n{call}");
    assert_shown(&[
        (&f("f(1, d=4), f(*'xyz', **dict(d=0, a=9))"), "((1, [], (), 4, 5, {}), ('x', 'y', ('z',), 0, 5, {'a': 9}))"),
        (
            "def counter():\n  n = 0\n  def up():\n    nonlocal n\n    n += 1\n    return n\n  return up\nc = counter(); c(), c(), counter()()",
            "(1, 2, 1)",
        ),
        ("n = 1\ndef f():\n  global n\n  n += 1\nf(); n, [g() for g in [lambda: i for i in range(2)]]", "(2, [1, 1])"),
        ("def down(n): return n and down(n - 1)\ndown(999)", "0"),
        ("n = 2\ndef half(self, x): return x // self.n\ndef f(self, x): return self.half(x)\nf(self, 8)", "4"),
        ("f = relu; f(tensor(-1)).item(), [g(ones(2)).item() for g in (sum, mean)]", "(0, [2.0, 1.0])"),
    ]);
    assert_refused(&[
        (&f("f(1)"), "f needs its argument d"),
        (&f("f(1, 2, b=3, d=4)"), "got its argument b twice"),
        (&f("f(1, d=2, **dict(d=3))"), "d is given twice"),
        ("(lambda scale: 0)(scael=1)", "did you mean scale?"),
        ("n = 1\ndef f(): n += 1\nf()", "n is read before it is assigned"),
        ("def f(): return f()\nf()", "limit of 1000 calls"),
        ("if dropout is not None: pass", "dropout is not defined"),
    ]);
}

#[test]
fn a_loop_keeps_a_bounded_history_whose_last_turn_is_whole() {
    let code = "x = first = zeros(2)\nfor i in range(1000):\n  x = (x + 1).flip(0)\nh = history(x)\n";
    let asked = "len(h) < 200, h[0].id == explain(first).id, h[1].op, [step.op for step in h[-2:]], x.tolist()";
    assert_shown(&[(&format!("{code}{asked}"), "(True, True, 'loop', ['+', 'flip'], [1000.0, 1000.0])")]);
}

#[test]
fn numbers_and_fields_are_written_as_python_writes_them() {
    assert_shown(&[
        ("1e16, 1e-5, 0.0001, -0.0, 1j, 1.5 - 2j", "(1e+16, 1e-05, 0.0001, -0.0, 1j, (1.5-2j))"),
        ("f'{3.14159:.2f}|{1234567:,}|{255:#06x}|{0.25:.0%}|{12345.678:.3e}'", "'3.14|1,234,567|0x00ff|25%|1.235e+04'"),
        ("f'{1e6:g}|{100.0:.3}|{2.0:.3}|{-5:+04}|{\"a\":*^5}|{\"a\"!r}'", "\"1e+06|1e+02|2.0|-005|**a**|'a'\""),
        ("n = tensor(2.5); f'{n=:.1f} {n}'", "'n=2.5 2.5'"),
    ]);
}

#[test]
fn a_printed_tensor_evaluates_to_itself() {
    for code in [
        "arange(6).view(2, 3)",
        "tensor([[0.5, -inf], [nan, 2.25]], dtype=bfloat16)",
        "np.array([1e-7, 3.0], dtype='f4')",
        "np.array([[True], [False]])",
        "tensor([1 + 2j])",
        "tensor(7, dtype=uint8)",
    ] {
        let printed = crate::eval::testing::shown(code);
        assert_shown(&[(&printed, &printed)]);
    }
    assert_shown(&[("arange(2000)", "tensor([   0,    1,    2, ..., 1997, 1998, 1999])")]);
}

#[test]
fn a_call_is_one_step_of_a_history() {
    let steps = "h = history(arange(6).view(2, 3).T.reshape(6) * 2)";
    assert_shown(&[
        (&format!("{steps}; len(h), h[3].op, h[3].kind, h[3].bytes, h[3].axes"), "(5, 'reshape', 'copy', 48, [0, 1])"),
        (
            &format!("{steps}; h[3].sources == [h[2].id], h[3].inputs[0].strides, h[4].kind"),
            "(True, (1, 3), 'compute')",
        ),
    ]);
}

#[test]
fn no_spelling_is_in_the_table_twice() {
    use itertools::Itertools;
    assert_eq!(builtins::all().flat_map(|row| row.names()).duplicates().collect_vec(), []);
}

/// Examples that reach outside run in a folder of their own, in the tests of the binary.
#[test]
fn every_example_runs_and_previews() {
    for row in builtins::all() {
        match run_in(&mut Context::default().preview(), row.example).map(drop) {
            Err(error) => {
                assert_eq!(error.kind(), crate::error::ErrorKind::KnownAfterEnter, "{}: {error}", row.example)
            }
            Ok(()) => assert!(try_run(row.example).is_ok(), "{}", row.example),
        }
    }
}
