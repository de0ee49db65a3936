//! Builtins, operators and subscripts, against answers recorded from PyTorch and NumPy.

use serde_json::{Value as Json, json};

use crate::eval::testing::try_run;
use crate::eval::{Value, show};
use crate::tensor::Tensor;

/// Written by `scripts/compare_layouts.py --record`.
const RECORDED: &str = include_str!("../../../../tests/data/layouts.jsonl");

/// Sums and functions of `float32` may round differently.
const TOLERANCE: f64 = 2e-5;

fn described(value: &Value, x: &Tensor) -> Json {
    let mut context = Default::default();
    let mut as_json = |value: &Value| serde_json::from_str::<Json>(&show::json(&mut context, value).unwrap()).unwrap();
    match (value.as_sequence(), value.as_array()) {
        (Some(items), _) => items.iter().map(|item| described(item, x)).collect(),
        (_, Some(array)) => {
            let mut facts = as_json(value);
            let values = array.values(&Default::default()).unwrap();
            facts["values"] = as_json(&super::properties::nest(array.shape(), &values));
            facts["shared"] = json!(array.shares_storage(x));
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
fn every_recorded_answer_of_the_libraries_is_given() {
    assert!(RECORDED.lines().count() > 500);
    for case in RECORDED.lines().map(|line| serde_json::from_str::<Json>(line).unwrap()) {
        let code = case["code"].as_str().unwrap();
        match (try_run(&format!("{code}\n(x, y)")), case.get("refused")) {
            (Ok((value, _)), None) => {
                let [x, y] = &value.parts()[..] else { unreachable!() };
                let found = described(y, &x.as_array().unwrap());
                assert!(agrees(&case["y"], &found), "{code}\ngave {found}\nnot {}", case["y"]);
            }
            (Ok(_), Some(why)) => panic!("{code}\nis refused by the library: {why}"),
            (Err(error), None) => panic!("{code}\nfailed: {error}"),
            (Err(_), Some(_)) => {}
        }
    }
}
