//! Marking a prediction.

use itertools::Itertools;

use super::compare::same_plain;
use super::slips::Slip;
use super::{Verdict, spelling};
use crate::eval::{Value, show};
use crate::text;

/// Marks `typed`, which may start with `name =`. The first slip that it matches has the word.
pub fn mark(typed: &str, name: &str, wanted: &Value, slips: &[Slip]) -> Verdict {
    let typed = typed.trim();
    let typed = typed.strip_prefix(name).and_then(|rest| rest.trim_start().strip_prefix('=')).unwrap_or(typed).trim();
    let Some(guess) = spelling::read(typed, wanted) else {
        return Verdict::Wrong(format!("nothing is run during a prediction: type {}", form(wanted)));
    };
    let (right, given) = (wanted.parts().to_vec(), guess.parts().to_vec());
    let agree = |(right, given): (&Value, &Value)| same_plain(right, given) || is_rounded(right, given);
    let faults = right.iter().zip(&given).positions(|pair| !agree(pair)).collect_vec();
    let sorted = |parts: &[Value]| parts.iter().map(show::brief).sorted().collect_vec();
    Verdict::Wrong(match faults[..] {
        [] if right.len() == given.len() => return Verdict::Right,
        _ if let Some(slip) = slips.iter().find(|slip| same_plain(&slip.answer, &guess)) => slip.diagnosis.clone(),
        _ if right.len() != given.len() => format!("the answer is {}, and you gave {}", form(wanted), given.len()),
        _ if right.iter().rev().zip(&given).all(agree) => "the right numbers, reversed: axis 0 comes first".to_owned(),
        _ if sorted(&right) == sorted(&given) => "the right numbers, in the wrong order".to_owned(),
        [only] if right.len() > 1 => format!("all but the {} is right", show::brief(&given[only])),
        _ => format!("it is not {}", written(&guess)),
    })
}

/// Whether `given` is `right` to as many decimals as it has. One digit says too little, as in 0.1 for 0.09998.
fn is_rounded(right: &Value, given: &Value) -> bool {
    let (Some(right), Some(given)) = (right.as_scalar(), given.as_scalar()) else { return false };
    let digits = given.to_f64().to_string();
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let significant = digits.trim_start_matches(['-', '0', '.']).matches(char::is_numeric).count();
    significant > 1 && format!("{:.decimals$}", right.to_f64()) == digits
}

/// A value as a guess.
pub fn written(value: &Value) -> String {
    match value {
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.to_owned(),
        Value::Str(word) => word.to_string(),
        _ => show::brief(value),
    }
}

/// What to type for a value like this one.
fn form(wanted: &Value) -> String {
    match wanted {
        Value::Bool(_) => "yes or no".to_owned(),
        _ if let Some(items) = wanted.as_sequence() => text::counted(items.len(), "number", "numbers"),
        _ if wanted.as_scalar().is_some() => "one number".to_owned(),
        _ => "one word".to_owned(),
    }
}
