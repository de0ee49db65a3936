//! Every builtin, with arguments that make no sense. `TX_FUZZ_ROUNDS` makes it run longer.

use std::panic::{self, AssertUnwindSafe};

use itertools::Itertools;
use rand::prelude::*;
use rand_pcg::Pcg64;

use super::{Builtin, Effect};
use crate::eval::{show, testing};
use crate::tensor::Context;

#[rustfmt::skip]
const TENSORS: &[&str] = &[
    "arange(6).view(2, 3)", "arange(24.0).view(1, 2, 3, 4)", "ones(3, 3).T", "arange(3)", "tensor(2)", "tensor(0.5)", "zeros(0)",
    "zeros(2, 0, 3)", "zeros(0, 2, 0, 2)", "tensor([True, False])", "tensor([1j, nan])", "tensor([-2**63, 2**63 - 1])", "ones(1).expand(2, 2)",
    "np.arange(6).reshape(2, 3)[::-1]", "np.uint8(3)", "np.zeros((0, 2))", "np.array([inf, nan], dtype='f2')", "ones(2, 3, device='sim:0')",
    "empty(2, 3, device='meta')", "empty(2**30, 2**30, device='meta')", "empty(1, 2**20, 2**20, 2**20, device='meta', dtype=u8)",
    "empty(0, 2**40, 2**20)", "ones([1] * 64)",
];

#[rustfmt::skip]
const OTHERS: &[&str] = &[
    "0", "0", "1", "1", "2", "3", "-1", "-1", "-2", "2**62", "-2**63", "2**63 - 1", "2**64", "2**126", "-2**126", "0.5", "-0.0", "1e300", "nan", "inf",
    "1j", "True", "False", "None", "...", "()", "(1,)", "(0, 1)", "(2, 3)", "(-1, 2)", "(2**62, 2**62)", "(0, 2**62)", "[[1, 2], [3]]", "[0, 0]",
    "[ones(2), ones(2)]", "((1, 1), (0, 2))", "{}", "{'a': ones(2)}", "''", "'界'", "'F'", "'ij,jk'", "'a b -> b a'", "'meta'", "f16", "u8",
    "complex64", "bool", "slice(None, None, -1)", "torch.channels_last",
];

fn call_of(builtin: &Builtin, random: &mut Pcg64) -> String {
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
    let keywords =
        builtin.signature.as_str().split(", ").filter_map(|parameter| parameter.split_once('=')?.0.split('|').next());
    let mut arguments = (0..random.random_range(0..=4))
        .map(|nth| value(random, if nth == 0 { 0.6 } else { 0.3 }).to_owned())
        .collect_vec();
    for keyword in keywords {
        arguments.extend(random.random_bool(0.15).then(|| format!("{keyword}={}", value(random, 0.1))));
    }
    let layer_input = if owner == "nn" { format!("({})", value(random, 1.0)) } else { String::new() };
    if builtin.is_property() { callee } else { format!("{callee}({}){layer_input}", arguments.join(", ")) }
}

fn succeeds(code: &str, mut context: Context) -> bool {
    testing::run_in(&mut context, code).and_then(|(value, _)| show::repr(&mut context, &value)).is_ok()
}

#[test]
fn no_arguments_cause_a_panic() {
    let rounds = std::env::var("TX_FUZZ_ROUNDS").map_or(20, |rounds| rounds.parse().unwrap());
    let (mut accepted, mut panicked) = (0, Vec::new());
    for builtin in super::all().filter(|builtin| builtin.effect != Effect::Acts) {
        for seed in 0..rounds {
            let code = call_of(builtin, &mut Pcg64::new(seed, builtin.summary.len() as u128));
            let both_ways =
                || [Context::default().preview(), Context::default()].map(|context| succeeds(&code, context));
            match panic::catch_unwind(AssertUnwindSafe(both_ways)) {
                Ok([_, ran]) => accepted += u128::from(ran),
                Err(_) => panicked.push(code),
            }
        }
    }
    assert!(panicked.is_empty(), "{}", panicked.join("\n"));
    // Calls that were all refused at the door would prove little.
    assert!(accepted > 10 * rounds, "only {accepted} calls were accepted");
}
