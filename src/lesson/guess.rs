//! Predictions. A guess is read as a person would write it, and can ask tx for nothing.

use itertools::Itertools;

use super::Verdict;
use super::compare::same_plain;
use crate::eval::{Value, show};
use crate::workspace::Workspace;
use crate::{syntax, text};

/// Marks `typed`, which may start with `name =`.
pub fn mark(typed: &str, name: &str, wanted: &Value) -> Verdict {
    let typed = typed.trim();
    let typed = typed.strip_prefix(name).and_then(|rest| rest.trim_start().strip_prefix('=')).unwrap_or(typed).trim();
    let Some(guess) = read(typed, wanted) else {
        return Verdict::Wrong(format!("nothing is run during a prediction: type {}", form(wanted)));
    };
    let (right, given) = (wanted.parts().to_vec(), guess.parts().to_vec());
    let faults = right.iter().zip(&given).positions(|(right, given)| !same_plain(right, given)).collect_vec();
    Verdict::Wrong(match faults[..] {
        _ if right.len() != given.len() => format!("the answer is {}, and you gave {}", form(wanted), given.len()),
        [] => return Verdict::Right,
        [only] if right.len() > 1 => format!("all but the {} is right", show::brief(&given[only])),
        _ => format!("it is not {typed}"),
    })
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

fn read(typed: &str, wanted: &Value) -> Option<Value> {
    let lower = typed.to_lowercase();
    let word = lower.trim_matches(['"', '\'', '.']).trim_start_matches("a ").trim_start_matches("torch.");
    match (wanted, word) {
        (Value::Bool(_), "yes" | "y" | "true") => Some(true.into()),
        (Value::Bool(_), "no" | "n" | "false") => Some(false.into()),
        (Value::Bool(_), _) => None,
        (Value::Tuple(_) | Value::List(_), _) => {
            literal(typed).or_else(|| literal(&word.split([' ', 'x', '×']).filter(|part| !part.is_empty()).join(",")))
        }
        _ if wanted.as_scalar().is_some() => {
            let number = word.trim_end_matches("bytes").trim_end_matches('b').trim_end();
            literal(&number.replace('×', "*")).or_else(|| number.parse().ok().map(Value::Float))
        }
        (Value::Array(_) | Value::Dict(_) | Value::None, _) => None,
        _ if written(wanted).to_lowercase() == word => Some(wanted.clone()),
        _ => (!word.contains(['(', '[', '.'])).then(|| word.into()),
    }
}

/// The value of an expression that names nothing, such as `2*6 + 3` or `(1, 6)`.
fn literal(code: &str) -> Option<Value> {
    let statement = syntax::parse(code).ok()?.into_iter().exactly_one().ok()?;
    statement.names_read().is_empty().then(|| Workspace::new().preview(code).result.ok()??.value)?
}
