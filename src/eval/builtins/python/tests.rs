//! The expected answers are CPython's, except where `range` and its kin print as lists.

use crate::eval::testing::{assert_refused, assert_shown, run_in};
use crate::tensor::Context;

#[test]
fn functions_on_single_values() {
    assert_shown(&[
        ("range(5, 0, -2), len('né'), int(-3.7), int('ff', 16), divmod(-7, 2)", "([5, 3, 1], 2, -3, 255, (-4, 1))"),
        ("round(2.5), round(2.675, 2), round(1250, -2), abs(-3 + 4j)", "(2, 2.67, 1200, 5.0)"),
        ("math.ceil(7 / 2), math.prod((2, 3)), math.lcm(4, 6), math.log(8, 2)", "(4, 6, 12, 3.0)"),
        ("torch.finfo(float16).max, np.iinfo(np.int8).min", "(65504.0, -128)"),
        (
            "str(None), str(), ord('é'), chr(97), format(5, '04b'), (64).bit_length()",
            "('None', '', 233, 'a', '0101', 7)",
        ),
        ("max(arange(3)).item(), abs(tensor(-2)).item()", "(2, 2)"),
    ]);
    assert_refused(&[("math.sqrt(-1)", "no finite value"), ("range(10 ** 12)", "past the limit")]);
}

#[test]
fn iteration_is_lazy_where_python_would_show_it() {
    assert_shown(&[
        (
            "next(i for i, n in enumerate(range(10 ** 15)) if n > 2), zip('ab', range(10 ** 15))",
            "(3, [('a', 0), ('b', 1)])",
        ),
        ("g = (n for n in range(4)); next(g), list(g), list(g), next(g, 'end')", "(0, [1, 2, 3], [], 'end')"),
        ("list(zip(*[iter(range(5))] * 2))", "[(0, 1), (2, 3)]"),
        ("seen = []; any(seen.append(n) or n for n in (0, 1, 2)), seen", "(True, [0, 1])"),
        ("s = [1, 0, 0]\nfor i, n in enumerate(s):\n  if i < 2: s[i + 1] = 2 * n\ns", "[1, 2, 4]"),
        ("list(map(pow, (2, 3), (3, 2))), list(filter(lambda n: n % 2, range(4)))", "([8, 9], [1, 3])"),
    ]);
    assert_refused(&[
        ("zip('ab', 'c', strict=True)", "differ in length"),
        ("next([1])", "iter(…)"),
        ("g = (next(g) for _ in 'a'); next(g)", "already running"),
        ("d = {1: 2}\nfor k in d: d[k + 1] = 0", "changed size"),
    ]);
}

#[test]
fn ordering_is_stable_and_takes_keys() {
    assert_shown(&[
        ("min(3, 1, 2), max([1, 2.5]), sum([[1], [2]], []), any([]), all([])", "(1, 2.5, [1, 2], False, True)"),
        ("sorted(['bb', 'a', 'cc', 'd'], key=len, reverse=True)", "['bb', 'cc', 'a', 'd']"),
        (
            "sorted([(2, 'a'), (1, 'z'), (2, '')]), max('a', 'b', key=len), min([], default=None)",
            "([(1, 'z'), (2, ''), (2, 'a')], 'a', None)",
        ),
        ("x = ones(2, 3).T; sorted(range(2), key=x.stride, reverse=True)", "[1, 0]"),
    ]);
    assert_refused(&[("sorted([1, 'a'])", "no order between")]);
}

#[test]
fn dicts_and_sets_take_any_key_that_python_can_hash() {
    assert_shown(&[
        (
            "d = {(1, 2): 'a', None: 'b', float32: 'c', True: 'd'}; d[1.0] = 'e'; d[1, 2], d[torch.float], d[True], len(d)",
            "('a', 'c', 'e', 4)",
        ),
        (
            "d = dict(a=1); d.update([('b', 2)], x=3); d.pop('a'), d.pop('a', 0), d.setdefault('b', 9), d",
            "(1, 0, 2, {'b': 2, 'x': 3})",
        ),
        (
            "a, b = {3, 1, 2}, {2, 5}; a | b, a & b, a - b, a ^ b, {2} < b, a <= b, set()",
            "({1, 2, 3, 5}, {2}, {1, 3}, {1, 3, 5}, True, False, set())",
        ),
        ("a, b = dict(q=1, k=2), dict(k=0, q=0); a.keys() == b.keys(), a.keys() - {'q'}", "(True, {'k'})"),
    ]);
    assert_refused(&[("{[1]: 2}", "cannot be a key"), ("{(1, [2])}", "cannot be a key")]);
}

#[test]
fn strings() {
    assert_shown(&[
        (
            "' a  b c '.split(None, 1), 'a.b.c'.rsplit('.', 1), 'a.b'.split('.', 0)",
            "(['a', 'b c '], ['a.b', 'c'], ['a.b'])",
        ),
        ("'aaa'.replace('a', 'b', 2), 'éx'.find('x'), 'xax'.strip('x')", "('bba', 1, 'a')"),
        ("'{1}{{{0:>3}}}{n}'.format('a', 2, n=None), f'{1.5:{2 + 4}.{2}f}'", "('2{  a}None', '  1.50')"),
    ]);
}

#[test]
fn attributes_and_types_are_pythons() {
    assert_shown(&[
        (
            "isinstance(ones(1), torch.Tensor), isinstance(2.0, (int, (tuple, str))), isinstance(True, int)",
            "(True, False, True)",
        ),
        (
            "m = nn.ReLU(); isinstance(m, nn.Module), isinstance(m, nn.ReLU), isinstance(m, nn.Linear)",
            "(True, True, False)",
        ),
        (
            "hasattr({'a': 1}, 'a'), hasattr(ones(1), 'astype'), hasattr(F, 'gelu'), getattr(config, 'eps', 1)",
            "(False, False, True, 1)",
        ),
        ("type(1) is int, type(ones(1)) is torch.Tensor, type('').__name__", "(True, True, 'str')"),
    ]);
    assert_refused(&[("isinstance((1,), torch.Size)", "cannot tell")]);
}

#[test]
fn the_library() {
    assert_shown(&[
        ("functools.reduce(operator.mul, (2, 3), 4), partial(sorted, reverse=True)((1, 2))", "(24, [2, 1])"),
        (
            "itertools.product(range(2), repeat=2), itertools.accumulate((1, 2), initial=0)",
            "([(0, 0), (0, 1), (1, 0), (1, 1)], [0, 1, 3])",
        ),
        (
            "with torch.no_grad(), torch.device('meta'): a = ones(1)\nstr(a.device), str(ones(1).device)",
            "('meta', 'cpu')",
        ),
    ]);
    assert_refused(&[
        ("with torch.autocast('cpu'): pass", "does not autocast"),
        ("itertools.permutations(range(30))", "past the limit"),
    ]);
}

#[test]
fn help_takes_a_function() {
    let printed = run_in(&mut Context::default(), "help(cat); help(np.flip)").unwrap().1;
    assert!(printed[0].starts_with("cat(") && printed[1].contains("np.flip"), "{printed:?}");
}
