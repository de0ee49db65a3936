//! Builtins, operators and subscripts against known answers, of which every row has at least one.

mod worked_out;

use std::cell::RefCell;
use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::shaping::properties::nest;
use crate::eval::testing::{run_in, try_run};
use crate::eval::{Value, show};
use crate::tensor::{Context, Tensor};

/// Written by `scripts/check/layouts --record`.
const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/layouts.jsonl");

/// Written by `scripts/record-examples`.
const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/examples.jsonl");

/// Sums and functions of `float32` may round differently.
const TOLERANCE: f64 = 2e-5;

thread_local! {
    /// The spellings of the rows that have given an answer.
    pub static ANSWERED: RefCell<HashSet<&'static str>> = RefCell::default();
}

fn cases(path: &str) -> Vec<Json> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A value as the scripts describe it. A tensor says whether it shares the storage of `x`.
fn described(value: &Value, x: Option<&Tensor>) -> Json {
    let mut context = Context::default();
    let mut as_json = |value: &Value| serde_json::from_str::<Json>(&show::json(&mut context, value).unwrap()).unwrap();
    match value {
        _ if let Some(items) = value.as_sequence() => items.iter().map(|item| described(item, x)).collect(),
        Value::Dict(items) => items.get().iter().map(|(key, item)| (key.to_string(), described(item, x))).collect(),
        Value::Array(array) => {
            let (array, mut facts) = (array.get(), as_json(value));
            facts["values"] = as_json(&nest(array.shape(), &array.values(&Default::default()).unwrap()));
            facts["shared"] = json!(x.is_some_and(|x| array.shares_storage(x)));
            facts
        }
        _ => as_json(value),
    }
}

/// A record leaves out, or gives as null, what the library does not specify.
fn agrees(recorded: &Json, found: &Json) -> bool {
    match (recorded, found) {
        (Json::Object(facts), _) => facts.iter().all(|(name, fact)| agrees(fact, &found[name])),
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_null() || agrees(a, b))
        }
        (Json::Number(a), Json::Number(b)) if a.is_f64() && b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= TOLERANCE * (1.0 + a.abs()))
        }
        _ => recorded == found,
    }
}

#[test]
fn every_recorded_program_gives_the_answer_of_its_library() {
    assert!(cases(PROGRAMS).len() > 500);
    for case in cases(PROGRAMS) {
        let code = case["code"].as_str().unwrap();
        match (try_run(&format!("{code}\n(x, y)")), case.get("refused")) {
            (Ok((value, _)), None) => {
                let [x, y] = &value.parts()[..] else { unreachable!() };
                let found = described(y, Some(&x.as_array().unwrap()));
                assert!(agrees(&case["y"], &found), "{code}\ngave {found}\nnot {}", case["y"]);
            }
            (Ok(_), Some(why)) => panic!("{code}\nis refused by the library: {why}"),
            (Err(error), None) => panic!("{code}\nfailed: {error}"),
            (Err(_), Some(_)) => {}
        }
    }
}

#[test]
fn every_row_gives_a_known_answer() {
    let mut faults = Vec::new();
    for case in cases(EXAMPLES) {
        let code = case["code"].as_str().unwrap();
        match run_in(&mut Context::default(), code).map(|(value, printed)| (described(&value, None), json!(printed))) {
            Ok((found, printed))
                if agrees(&case["y"], &found) && printed == *case.get("printed").unwrap_or(&json!([])) => {}
            Ok((found, printed)) => {
                faults.push(format!("{code}\n  gave {found} and printed {printed}, not {}", case["y"]))
            }
            Err(error) => faults.push(format!("{code}\n  failed: {error}")),
        }
    }
    let folder = tempfile::tempdir().unwrap();
    for (code, expected) in worked_out::ANSWERS {
        let mut context = Context::default();
        let found = run_in(&mut context, &format!("folder = {:?}\n{code}", folder.path()))
            .and_then(|(value, printed)| Ok(printed.into_iter().chain([show::repr(&mut context, &value)?]).join("\n")));
        match found {
            Ok(found) if found == *expected => {}
            Ok(found) => faults.push(format!("{code}\n  gave {found}, not {expected}")),
            Err(error) => faults.push(format!("{code}\n  failed: {error}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let mut answered = ANSWERED.take();
    // It succeeds only with a driver, so `tests/cli/devices.rs` checks it against the stand-in.
    answered.insert("Tensor.cuda");
    let lacking = super::all().filter(|row| !answered.contains(row.spellings)).map(|row| row.spellings).collect_vec();
    assert!(
        lacking.is_empty(),
        "These rows have no known answer:\n  {}\n\
         If Python can run the row's example, build tx and run `scripts/record-examples target/debug/tx`.\n\
         If not, work out an answer without tx, and add it to src/eval/builtins/answers/worked_out.rs.",
        lacking.join("\n  ")
    );
}
