//! Every builtin, with random arguments and with mutations of its example. `TX_FUZZ_ROUNDS` makes it run longer.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use itertools::Itertools;
use rand::prelude::*;
use rand_pcg::Pcg64;

use super::{Builtin, Effect};
use crate::backend::Device;
use crate::eval::{show, testing};
use crate::tensor::{Context, Mode};

#[rustfmt::skip]
const TENSORS: &[&str] = &[
    "arange(6).view(2, 3)", "arange(24.0).view(1, 2, 3, 4)", "ones(3, 3).T", "arange(3)", "tensor(2)", "tensor(0.5)", "zeros(0)",
    "zeros(2, 0, 3)", "zeros(0, 2, 0, 2)", "tensor([True, False])", "tensor([1j, nan])", "tensor([-2**63, 2**63 - 1])", "ones(1).expand(2, 2)",
    "np.arange(6).reshape(2, 3)[::-1]", "np.uint8(3)", "np.zeros((0, 2))", "np.array([inf, nan], dtype='f2')", "ones(2, 3, device='sim:0')",
    "empty(2, 3, device='meta')", "empty(2**28, 2**28, device='meta')", "empty(1, 2**18, 2**19, 2**19, device='meta')",
    "empty(2**56, device='meta', dtype=int64)", "empty(0, 2**36, 2**20)", "ones([1] * 64)", "ones(2, 3).named('a b')",
];

#[rustfmt::skip]
const OTHERS: &[&str] = &[
    "0", "0", "1", "1", "2", "3", "-1", "-1", "-2", "2**62", "-2**63", "2**63 - 1", "2**64", "2**126", "-2**126", "0.5", "-0.0", "1e300", "nan", "inf",
    "1j", "True", "False", "None", "...", "()", "(1,)", "(0, 1)", "(2, 3)", "(-1, 2)", "(2**62, 2**62)", "(0, 2**62)", "[[1, 2], [3]]", "[0, 0]",
    "[ones(2), ones(2)]", "((1, 1), (0, 2))", "{}", "{'a': ones(2)}", "''", "'界'", "'F'", "'ij,jk'", "'a b -> b a'", "'meta'", "f16", "u8",
    "complex64", "bool", "slice(None, None, -1)", "torch.channels_last", "'ab'", "('', -1)", "('ab', 0)",
];

/// What may take the place of an int in an example. The last two are only for tensors without data.
const INTS: &[&str] = &["0", "1", "1", "2", "2", "3", "4", "-1", "2**27", "2**28"];

/// What may follow a tensor in an example.
#[rustfmt::skip]
const CHANGES: &[&str] = &[
    ".half()", ".double()", ".int()", ".bool()", ".cfloat()", ".T", "[None]", "[..., :0]", "[..., :1]", "[..., ::2]", ".flip(-1)",
    ".numpy()", ".to('sim:0')", ".to('meta')", ".to('meta')[None].repeat_interleave(2**40, 0)", ".to('meta').repeat_interleave(2**40, -1)",
];

fn keywords(builtin: &Builtin) -> impl Iterator<Item = &str> {
    builtin
        .signature
        .parameters()
        .iter()
        .filter(|parameter| parameter.default.is_some())
        .map(|parameter| parameter.name)
}

fn random_call(builtin: &Builtin, random: &mut Pcg64) -> String {
    let (owner, name) = builtin.names().choose(random).unwrap();
    let value =
        |random: &mut Pcg64, odds| *if random.random_bool(odds) { TENSORS } else { OTHERS }.choose(random).unwrap();
    let callee = match owner {
        "" => name.to_owned(),
        "Tensor" | "ndarray" => format!("({}).{name}", value(random, 1.0)),
        "Module" => format!("nn.Linear(3, 2).{name}"),
        "Generator" => format!("np.random.default_rng().{name}"),
        "dict" | "list" | "tuple" | "str" => format!("({}).{name}", value(random, 0.0)),
        module => format!("{module}.{name}"),
    };
    let mut arguments = (0..random.random_range(0..=4))
        .map(|nth| value(random, if nth == 0 { 0.6 } else { 0.3 }).to_owned())
        .collect_vec();
    for keyword in keywords(builtin) {
        arguments.extend(random.random_bool(0.15).then(|| format!("{keyword}={}", value(random, 0.1))));
    }
    let layer_input = if owner == "nn" { format!("({})", value(random, 1.0)) } else { String::new() };
    if builtin.is_property() { callee } else { format!("{callee}({}){layer_input}", arguments.join(", ")) }
}

/// The places of the items between brackets and commas, at any depth, without their keywords.
fn items_in(code: &str) -> Vec<Range<usize>> {
    let (mut items, mut starts, mut in_string) = (Vec::new(), Vec::new(), false);
    for (at, letter) in code.char_indices() {
        in_string ^= letter == '"';
        match letter {
            _ if in_string => {}
            '(' | '[' | '{' => starts.push(at + 1),
            ')' | ']' | '}' => items.extend(starts.pop().map(|start| start..at)),
            ',' | '=' if let Some(start) = starts.last_mut() => {
                items.extend((letter == ',').then_some(*start..at));
                *start = at + 1;
            }
            _ => {}
        }
    }
    items
}

/// The row's example with one item changed, or with one more keyword.
fn mutated_example(builtin: &Builtin, random: &mut Pcg64, has_data: bool) -> Option<String> {
    let code = builtin.example;
    let place = items_in(code).into_iter().choose(random)?;
    let (old, ints) = (code[place.clone()].trim(), &INTS[..INTS.len() - if has_data { 2 } else { 0 }]);
    let (keyword, is_last) = (keywords(builtin).choose(random), code[place.end..].len() == 1);
    let (place, new) = match (random.random_range(0..10), keyword) {
        (..3, Some(keyword)) if is_last => {
            let comma = if old.is_empty() { "" } else { ", " };
            (place.end..place.end, format!("{comma}{keyword}={}", OTHERS.choose(random)?))
        }
        (..8, _) if old.parse::<f64>().is_ok() => {
            (place, ints.iter().filter(|int| **int != old).choose(random)?.to_string())
        }
        (..7, _) if code[place.end..].starts_with(')') && !is_last && !old.ends_with(')') => {
            (place.end + 1..place.end + 1, CHANGES.choose(random)?.to_string())
        }
        (..7, _) if old.ends_with(')') => (place.end..place.end, CHANGES.choose(random)?.to_string()),
        _ => (place, if old.ends_with(')') { TENSORS } else { OTHERS }.choose(random)?.to_string()),
    };
    Some([&code[..place.start], &new, &code[place.end..]].concat())
}

/// If the code is accepted, the most elements in a tensor of its result.
fn outcome(code: &str, mut context: Context) -> Option<usize> {
    let (value, mut most) = (testing::run_in(&mut context, code).ok()?.0, 0);
    value.for_each_array(&mut |array| most = most.max(array.count()));
    show::repr(&mut context, &value).ok().map(|_| most)
}

#[test]
fn every_value_that_is_tried_can_be_built() {
    for code in TENSORS.iter().chain(OTHERS) {
        testing::run(code);
    }
}

#[test]
fn no_arguments_cause_a_panic() {
    let rounds = std::env::var("TX_FUZZ_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let (mut outcomes, mut panicked) = (Vec::new(), Vec::new());
    for builtin in super::all().filter(|builtin| builtin.effect != Effect::Acts && !builtin.example.contains("://")) {
        for seed in 0..rounds {
            let random = &mut Pcg64::new(seed, crc32fast::hash(builtin.spellings.as_bytes()).into());
            let device = if seed % 4 == 1 { Device::Meta } else { Device::Cpu };
            let mutated = (seed % 4 != 0).then(|| mutated_example(builtin, random, device != Device::Meta)).flatten();
            let code = mutated.unwrap_or_else(|| random_call(builtin, random));
            // An example may save a file, and in this mode does not.
            let mut context = Context { mode: Mode::Grade, ..Context::default() };
            context.state.device = device;
            match panic::catch_unwind(AssertUnwindSafe(|| [context.preview(), context].map(|it| outcome(&code, it)))) {
                Ok([_, outcome]) => outcomes.push(outcome),
                Err(_) => panicked.push(format!("{code}  # on {device}")),
            }
        }
    }
    assert!(panicked.is_empty(), "{}", panicked.join("\n"));
    // Calls that were all refused, or all small, would prove little.
    let accepted = outcomes.iter().flatten().count();
    let huge = outcomes.iter().flatten().filter(|&&count| count >= 1 << 27).count();
    println!("{accepted} of {} calls were accepted, {huge} with a huge result", outcomes.len());
    assert!(4 * accepted >= outcomes.len() && 200 * huge >= outcomes.len());
}
