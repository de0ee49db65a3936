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
fn python_functions_give_pythons_answers() {
    assert_shown(&[
        ("range(5, 0, -2), len('né'), int(-3.7), int('ff', 16), divmod(-7, 2)", "([5, 3, 1], 2, -3, 255, (-4, 1))"),
        ("round(2.5), round(2.675, 2), round(1250, -2), abs(-3 + 4j)", "(2, 2.67, 1200, 5.0)"),
        ("min(3, 1, 2), max([1, 2.5]), sum([[1], [2]], []), any([]), all([])", "(1, 2.5, [1, 2], False, True)"),
        ("sorted((3, 1, 2), reverse=True), zip('ab', (1, 2, 3))", "([3, 2, 1], [('a', 1), ('b', 2)])"),
        ("math.ceil(7 / 2), math.prod((2, 3)), math.lcm(4, 6), math.log(8, 2)", "(4, 6, 12, 3.0)"),
        ("torch.finfo(float16).max, np.iinfo(np.int8).min", "(65504.0, -128)"),
        ("isinstance(ones(1), torch.Tensor), isinstance(2.0, (int, tuple))", "(True, False)"),
        ("max(arange(3)).item(), abs(tensor(-2)).item()", "(2, 2)"),
    ]);
    assert_refused(&[("math.sqrt(-1)", "no finite value"), ("range(10 ** 12)", "past the limit")]);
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
