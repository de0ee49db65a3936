use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::ast::*;
use super::*;
use crate::error::ErrorKind;

/// The tree with every grouping spelled out.
fn show(expr: &Expr) -> String {
    let all = |items: &[Expr], between| items.iter().map(show).join(between);
    let bound = |bound: &Option<Box<Expr>>| bound.as_deref().map(show).unwrap_or_default();
    match &expr.kind {
        ExprKind::Name(name) => name.clone(),
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Str(text) => format!("{text:?}"),
        ExprKind::Format(parts) => show_parts(parts),
        ExprKind::Tuple(items) => format!("tuple({})", all(items, ", ")),
        ExprKind::List(items) => format!("[{}]", all(items, ", ")),
        ExprKind::Dict(items) => {
            let item = |item: &DictItem| match item {
                DictItem::Pair(key, value) => format!("{}: {}", show(key), show(value)),
                DictItem::Spread(other) => format!("**{}", show(other)),
            };
            format!("{{{}}}", items.iter().map(item).join(", "))
        }
        ExprKind::Starred(inner) => format!("*{}", show(inner)),
        ExprKind::Slice { start, stop, step } => format!("{}:{}:{}", bound(start), bound(stop), bound(step)),
        ExprKind::Unary(op, inner) => format!("{op:?}({})", show(inner)),
        ExprKind::Binary { first, rest } => {
            format!("({} {})", show(first), rest.iter().map(|(op, e)| format!("{} {}", op.symbol(), show(e))).join(" "))
        }
        ExprKind::Compare { first, rest } => {
            format!("({} {})", show(first), rest.iter().map(|(op, e)| format!("{} {}", op.symbol(), show(e))).join(" "))
        }
        ExprKind::And(items) => format!("({})", all(items, " and ")),
        ExprKind::Or(items) => format!("({})", all(items, " or ")),
        ExprKind::Conditional { test, then, otherwise } => {
            format!("({} ? {} : {})", show(test), show(then), show(otherwise))
        }
        ExprKind::Chain { head, links } => show(head) + &links.iter().map(show_link).join(""),
        constant => format!("{constant:?}"),
    }
}

fn show_parts(parts: &[FormatPart]) -> String {
    let show_part = |part: &FormatPart| match part {
        FormatPart::Text(text) => format!("{text:?}"),
        FormatPart::Field { value, repr, spec } => {
            format!("<{}|{repr}|{}>", show(value), show_parts(spec).replace('"', ""))
        }
    };
    parts.iter().map(show_part).join("")
}

fn show_link(link: &Link) -> String {
    let argument = |argument: &Argument| match argument {
        Argument::Positional(value) => show(value),
        Argument::Keyword(name, value) => format!("{name}={}", show(value)),
        Argument::Spread(value) => format!("**{}", show(value)),
    };
    match &link.kind {
        LinkKind::Attribute(name) => format!(".{name}"),
        LinkKind::Call(arguments) => format!("({})", arguments.iter().map(argument).join(", ")),
        LinkKind::Subscript(index) => format!("[{}]", show(index)),
    }
}

#[track_caller]
fn assert_trees(cases: &[(&str, &str)]) {
    for &(source, expected) in cases {
        let show_statement = |statement: Statement| match statement.kind {
            StatementKind::Expr(value) => show(&value),
            StatementKind::Assign { targets, value } => targets.iter().chain([&value]).map(show).join(" = "),
            StatementKind::Update { target, op, value } => format!("{} {op:?}= {}", show(&target), show(&value)),
            StatementKind::Assert { test, message } => {
                format!("assert {}", [test].iter().chain(&message).map(show).join(", "))
            }
            StatementKind::Delete(targets) => format!("del {}", targets.iter().map(show).join(", ")),
            StatementKind::Command { name, argument } => format!(":{name}<{}>", &source[argument]),
            _ => format!("«{}»", standalone(source, &statement.span)),
        };
        let parsed = parse(source).unwrap_or_else(|error| panic!("{source:?}: {error}"));
        assert_eq!(parsed.into_iter().map(show_statement).join("; "), expected, "{source:?}");
    }
}

#[test]
fn operators_group_as_in_python() {
    assert_trees(&[
        ("1 + 2 * 3 - 4", "(1 + (2 * 3) - 4)"),
        ("a * b + c @ d // e", "((a * b) + (c @ d // e))"),
        ("-a ** -b ** c * d", "(Minus((a ** Minus((b ** c)))) * d)"),
        ("a | b ^ c & d << 1 + e", "(a | (b ^ (c & (d << (1 + e)))))"),
        ("not a == b and not not c or d", "((Not((a == b)) and Not(Not(c))) or d)"),
        ("a < b <= c not in d is not None", "(a < b <= c not in d is not None)"),
        ("a if b or c else d if e else f", "((b or c) ? a : (e ? d : f))"),
        ("~m & (x > 0)", "(Invert(m) & (x > 0))"),
    ]);
}

#[test]
fn brackets_take_stars_slices_and_trailing_commas() {
    assert_trees(&[
        ("(); (1); (1,); 1, *a,", "tuple(); 1; tuple(1); tuple(1, *a)"),
        ("x[:, ::2, 1:-1, ..., None]", "x[tuple(::, ::2, 1:Minus(1):, Ellipsis, None)]"),
        ("x[*a]; x[0,]; x[(0)]", "x[tuple(*a)]; x[tuple(0)]; x[0]"),
        ("f(a, *b, c=1, *d, **e,).T", "f(a, *b, c=1, *d, **e).T"),
        ("{'a': [1,], **b,}; {}", "{\"a\": [1], **b}; {}"),
        ("tensor([1.], grad_fn=<AddBackward0>)", "tensor([Float(1.0)])"),
    ]);
}

#[test]
fn literals_have_pythons_values() {
    assert_trees(&[
        ("0x_fF, 0o17, 0B11, 1_000, 00, 0xe+1", "tuple(255, 15, 3, 1000, 0, (14 + 1))"),
        (
            "1., .5, 1e-3, 1.E+2, 0_1.5, 2j",
            "tuple(Float(1.0), Float(0.5), Float(0.001), Float(100.0), Float(1.5), Imaginary(2.0))",
        ),
        (r#"'a' "b\n\x41\101\u00e9\d" R'\n\''"#, r#""ab\nAAé\\d\\n\\'""#),
        ("s = '''a\r\n'b\\\r\n'''", r#"s = "a\n'b""#),
        (r#"f"{{{x!r:>8}}} {d["k"][1:]}" '!'"#, r#""{"<x|true|>8>"} "<d["k"][1::]|false|>"!""#),
        ("f'{x = }{y=:.2f}{a != b}'", r#""x = "<x|true|>"y="<y|false|.2f><(a != b)|false|>"#),
        ("f'{f'{x}'}'; f'plain'", r#"<<x|false|>|false|>; "plain""#),
    ]);
}

#[test]
fn statements_and_commands() {
    assert_trees(&[
        ("a = B, *rest = x.shape", "a = tuple(B, *rest) = x.shape"),
        ("x[0] **= 2; self.n >>= 1", "x[0] Pow= 2; self.n Shr= 1"),
        ("assert a, 'b'; del a, b[0]; return a, b", "assert a, \"b\"; del a, b[0]; tuple(a, b)"),
        (":run my file's.tx \r\n  :vars\n%timeit x.T", ":run<my file's.tx>; :vars<>; :time<x.T>"),
        ("x[\n:n]", "x[:n:]"),
    ]);
}

#[test]
fn pasted_code_loses_what_does_nothing() {
    assert_trees(&[
        ("\u{feff}#!/usr/bin/env tx\r\nimport torch.nn as nn\r\nfrom a import (b,\r\n c)\r\n\tx\u{a0}= 1\r\n", "x = 1"),
        ("  '''Doc's.\n  '''\n  y: Float[Tensor, 'b n'] = x # why\n  z: int\n  pass\n  return", "y = x"),
        (">>> f(1,\n...   2)\n...\n>>> :vars", "f(1, 2); :vars<>"),
        ("In [12]: f(1,\n    ...: 2)\n(Pdb) x", "f(1, 2); x"),
        ("x[\n... , 0] + \\\r\n 1", "(x[tuple(Ellipsis, 0)] + 1)"),
    ]);
}

#[test]
fn a_block_ends_where_its_indentation_does() {
    assert_trees(&[
        (">>> for i in a:\n...     b\n...\n>>> c", "«for i in a:\n    b»; c"),
        (
            "@torch.no_grad()\r\ndef f(x: int = 1) -> a | None:\r\n  ...\r\nf",
            "«def f(x: int = 1) -> a | None:\r\n  ...»; f",
        ),
    ]);
    let spans =
        parse("  if a: b; c\n  else:\n\td\n\n# e\n\tf\n g").unwrap().into_iter().map(|statement| statement.span);
    assert_eq!(spans.collect_vec(), [2..31, 33..34]);
}

#[test]
fn errors_name_the_cause_the_culprit_and_a_fix() {
    for (source, message, culprit, fix) in [
        ("match x:", "`match` statements are outside", "match", "elif"),
        ("class A:", "class definitions are outside", "class", "forward"),
        ("if a: try", "`try` blocks are outside", "try", "body alone"),
        ("def f():\n  yield 1", "generator functions are outside", "yield", "list"),
        ("if a:\nb", "no indented block", "if", "pass"),
        ("if a:\n    b\n  c", "indented like no block", "c", "line it up"),
        ("if a:\n  b\n    c", "indented like no block", "c", "line it up"),
        ("a\nelse: b", "continues nothing", "else", "its `if`"),
        ("for a in b:\n  def f(): break", "in no loop", "break", "paste the loop"),
        ("if a:\n  :vars", "cannot stand in a block", ":vars", "after the block"),
        ("def f(a=1, b): pass", "without a default", "b", "reorder"),
        ("f(a for a in b, 1)", "alone in its brackets", "a", "brackets of its own"),
        ("{1: 2, 3}", "has no value", "3", "key: value"),
        ("%matplotlib inline", "IPython magics", "%matplotlib", ":help"),
        ("load(“a”)", "typographic quote", "“", "straight"),
        ("x = <torch.Generator object at 0x7f>", "how Python prints an object", "<", "remove it"),
        ("array([1 2])", "nothing joins `1` and `2`", "2", "comma"),
        ("a && b", "`&&` is not Python", "&", "and"),
        ("x +\n1", "expected a value after `+`", "+", "open brackets"),
        ("a if b", "expected `else` after `b`", "b", "finish"),
        ("x = in", "`in` is a keyword", "in", "in_"),
        ("f(a]", "`]` does not close the open `(`", "]", "`)`"),
        ("f(x) = 1", "cannot assign to the result of a call", "f(x)", "=="),
        ("*a, *b = c", "only one target", "*b", "remove"),
        ("f(a=1, a=2)", "`a` is given twice", "a=2", "remove"),
        ("f(a=1, 2)", "cannot follow a keyword", "2", "name it"),
        ("x[]", "the subscript is empty", "[]", "..."),
        ("1.0f", "`1.0f` is not a number", "1.0f", "letters"),
        ("1__0", "is not a number", "1__0", "underscore"),
        ("012", "cannot start with 0", "012", "0o12"),
        ("'abc\nx", "this string is never closed", "'abc", "'"),
        (r"'C:\Users'", r"`\U` escape", r"\U", "Windows path"),
        ("f'é{a +}'", "expected a value after `+`", "+", "finish"),
        ("f'{a!x}'", "a field is written", "{a", "8.3f"),
    ] {
        let error = parse(source).unwrap_err();
        assert!(error.message().contains(message), "{source:?}: {error}");
        assert!(error.fix().is_some_and(|found| found.contains(fix)), "{source:?}: {error}");
        assert_eq!((&source[error.span().unwrap()], error.kind()), (culprit, ErrorKind::Refused), "{source:?}");
    }
}

#[test]
fn unfinished_text_is_incomplete_and_can_be_closed() {
    for source in ["f(a, [1,\n", "s = '''a\n", "a + \\", "a + \\\n", "if a:\n  # why", "@cached"] {
        assert_eq!(parse(source).unwrap_err().kind(), ErrorKind::Incomplete, "{source:?}");
    }
    for (line, closers) in [("f(m['a(", "'])"), ("x[0]", ""), ("f(1 # )", "\n)"), ("f'{g(x", ")}'"), ("'a\\", "\\'")] {
        assert_eq!(close_brackets(line), format!("{line}{closers}"));
    }
}

#[test]
fn statements_before_an_error_are_delivered() {
    let outcomes = statements("a = 1; b\ntry\nc").map(|outcome| outcome.map(|statement| statement.span).ok());
    assert_eq!(outcomes.collect_vec(), [Some(0..5), Some(7..8), None]);
}

#[test]
fn tokens_cover_broken_text() {
    use Token::*;
    let kinds = |line| tokens(line).into_iter().map(|(_, token)| token).collect_vec();
    assert_eq!(kinds(":time not x$1 # c"), [Command, Keyword, Name, Punctuation, Number, Comment]);
    assert_eq!(tokens("é 'ab"), [(0..2, Name), (3..6, Str)]);
    assert_eq!(["é_1", "1a", "for", "a b", ""].map(is_identifier), [true, false, false, false, false]);
}

#[test]
fn names_see_through_self_and_config() {
    for (source, read, bound) in [
        ("q, *k = self.c_attn(x).split(self.config.n_embd, dim=d)", "c_attn x n_embd d", "q k"),
        ("self.n = self.bias[:T].sum() + self.mask.view(T) * self.w.shape[0]", "bias T mask w", "n"),
        ("y[i] += f'{z}'", "y i z", ""),
        ("for i in a:\n  b = [j + c for j in i if (k := j)]", "a c", "i k b"),
    ] {
        let statement = &parse(source).unwrap()[0];
        assert_eq!((statement.names_read().join(" "), statement.names_bound().join(" ")), (read.into(), bound.into()));
    }
}

#[test]
fn limits_hold_on_an_8_mib_stack() {
    let check = || {
        let costliest = ("f(k=a < ", ")");
        let nestings = [
            ("(", ")"),
            ("x[1:", "]"),
            ("{1:", "}"),
            ("-", ""),
            ("2**", ""),
            ("lambda: ", ""),
            ("[0 for a in ", "]"),
            ("a if b else ", ""),
            costliest,
        ];
        for (open, close) in nestings {
            let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
            assert!(parse(&nested(200)).unwrap()[0].names_read().len() < 10);
            assert!(parse(&nested(201)).unwrap_err().message().contains("limit of 200"), "{open}");
        }
        let every_level = format!("{}1{}", "f(a or b and c < d | e ^ f & g << h + i * -".repeat(200), ")".repeat(200));
        assert!(parse(&every_level).unwrap_err().message().contains("operators nest deeper"));
        let blocks: String = (0..=100).map(|depth| format!("{}if a:\n", " ".repeat(depth))).collect();
        assert!(parse(&blocks).unwrap_err().message().contains("limit of 100"));
        assert!(parse(&"(".repeat(1000)).unwrap_err().message().contains("limit of 200"));
        assert_eq!(parse(&format!("x{}", ".T + 1 * x".repeat(5000))).unwrap().len(), 1);
        assert!(parse(&" ".repeat(MAX_SCRIPT + 1)).unwrap_err().message().contains("limit of 16 MiB"));
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(check).unwrap().join().unwrap();
}

/// `TX_FUZZ_ROUNDS` makes it run longer.
#[test]
fn random_text_gives_a_tree_or_a_placed_error() {
    let words = "( ) [ ] { } , : ; = == * ** - . ... >>> ' \" ''' f' f\"{ r' \\ # ! !r é “ x self 1 0x 1e 1_ .5 j if else not in \
                 is and del assert return def with while elif break @ / for lambda grad_fn < > := += :time %timeit";
    let pieces = words.split(' ').chain([" ", " ", "\n  ", ":\n ", "\n", "\r\n", "\0"]).collect_vec();
    let rounds = std::env::var("TX_FUZZ_ROUNDS").map_or(5_000, |rounds| rounds.parse().unwrap());
    let mut random = rand_pcg::Pcg64::seed_from_u64(2);
    for _ in 0..rounds {
        let typed: String = (0..random.random_range(1..12)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        for source in [close_brackets(&typed), typed] {
            let mut spans = tokens(&source).into_iter().map(|(span, _)| span).collect_vec();
            spans.extend(
                statements(&source).map(|outcome| outcome.map_or_else(|error| error.span().unwrap(), |ok| ok.span)),
            );
            assert!(spans.into_iter().all(|span| source.get(span).is_some()), "{source:?}");
        }
    }
}
