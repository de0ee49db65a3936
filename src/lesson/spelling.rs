//! A guess as a person writes it: `it copies`, `three`, `96 B`, `torch.Size([4, 6])`.
//!
//! A guess can ask tx for nothing, so no name in it is looked up.

use itertools::Itertools;

use crate::eval::Value;
use crate::syntax;
use crate::workspace::Workspace;

const UNDER_TWENTY: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
                            fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";

/// Words that add nothing to an answer of one word.
const FILLERS: &str = "a an the it its s that this i think is be will does do makes gives returns has to must on in \
                       just only still side memory torch np numpy";
const NEGATIONS: &str = "no not never without doesn isn won t";

/// What `typed` says, as a value of the same kind as `wanted`.
pub fn read(typed: &str, wanted: &Value) -> Option<Value> {
    let lower = typed.to_lowercase();
    let lower = lower.trim_end_matches(['.', '!', '?']).trim_matches(['"', '\'', '`']);
    match wanted {
        Value::Bool(_) => yes_or_no(lower).map(Value::from),
        Value::Tuple(_) | Value::List(_) => numbers(lower),
        _ if wanted.as_scalar().is_some() => number(lower),
        Value::Array(_) | Value::Dict(_) | Value::None => None,
        _ if super::guess::written(wanted).to_lowercase() == lower => Some(wanted.clone()),
        _ => {
            let word = one_word(lower)?;
            let right = super::guess::written(wanted).to_lowercase();
            Some(if stem(&word) == stem(right.trim_start_matches("torch.")) { wanted.clone() } else { word.into() })
        }
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').contains(word)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// As in "no idea", which is neither a no nor a zero.
fn is_a_shrug(text: &str) -> bool {
    words(text).any(|word| is_among("idea clue sure know", word))
}

fn yes_or_no(text: &str) -> Option<bool> {
    let answer = |word| match word {
        "yes" | "y" | "true" | "yeah" | "yep" => Some(true),
        "no" | "n" | "false" | "nope" | "never" => Some(false),
        _ => None,
    };
    let first = answer(words(text).next().filter(|_| !is_a_shrug(text))?)?;
    words(text).filter_map(answer).all(|later| later == first).then_some(first)
}

/// The one word that a sentence comes to.
fn one_word(text: &str) -> Option<String> {
    if text.contains(['(', '[']) {
        return None;
    }
    let clause = |clause| {
        let (denials, rest): (Vec<_>, Vec<_>) =
            words(clause).filter(|word| !is_among(FILLERS, word)).partition(|word| is_among(NEGATIONS, word));
        match (stem(rest.into_iter().exactly_one().ok()?), denials.is_empty()) {
            (word, true) => Some(word),
            (word, false) if word == "copy" => Some("view".to_owned()),
            (word, false) => (word == "view").then(|| "copy".to_owned()),
        }
    };
    text.split([',', ';']).map(clause).all_equal_value().ok()?
}

/// One form for a word's inflections and synonyms.
fn stem(word: &str) -> String {
    let word = match word {
        "copies" | "copied" | "copying" => "copy",
        "cpu" => "host",
        "gpu" => "device",
        "sync" | "both" => "synced",
        _ => word.strip_suffix('s').filter(|stem| !stem.ends_with('s')).unwrap_or(word),
    };
    word.to_owned()
}

fn number(text: &str) -> Option<Value> {
    let is_grouped =
        text.split(',').skip(1).all(|group| group.find(|c: char| !c.is_numeric()).unwrap_or(group.len()) == 3);
    let code = in_digits(&if is_grouped { text.replace(',', "") } else { text.to_owned() }, "*")?;
    literal(&code).or_else(|| code.replace(' ', "").parse().ok().filter(|x: &f64| !x.is_finite()).map(Value::Float))
}

fn numbers(text: &str) -> Option<Value> {
    let code = in_digits(&text.replace("torch.size", ""), ",")?;
    literal(&code).or_else(|| literal(&code.split([' ', ',']).filter(|part| !part.is_empty()).join(",")))
}

/// `text` with its numbers in digits and its other words dropped. An `x` or a `×` becomes `times`.
/// It gives nothing for code that names something, or for a denial.
fn in_digits(text: &str, times: &str) -> Option<String> {
    let text = text.replace('×', " x ").replace("-way", "").replace("ty-", "ty ").replace('≈', "");
    let runs = text.chars().chunk_by(|c| c.is_alphabetic() || matches!(c, '_' | '\''));
    let runs = runs.into_iter().map(|(is_word, run)| (is_word, String::from_iter(run))).collect_vec();
    let (mut code, mut follows_tens) = (String::new(), false);
    for (nth, (is_word, run)) in runs.iter().enumerate() {
        if !is_word {
            code += run;
            continue;
        }
        if runs.get(nth + 1).is_some_and(|(_, next)| next.starts_with(['.', '(', '['])) {
            return None;
        }
        let place = |list: &str| list.split(' ').position(|word| word == run);
        let tens = place(TENS).map(|place| 20 + 10 * place);
        match (run.as_str(), place(UNDER_TWENTY).or(tens)) {
            (_, Some(value)) if follows_tens => code += &format!("+{value}"),
            (_, Some(value)) => code += &value.to_string(),
            ("no" | "none" | "nothing", _) => code += "0",
            ("once", _) => code += "1",
            ("twice", _) => code += "2",
            ("minus", _) => code += "-",
            ("x", _) => code += times,
            ("kb" | "kib", _) => code += "*1024",
            ("mb" | "mib", _) => code += "*1024**2",
            ("inf" | "infinity" | "infinite", _) => code += "inf",
            ("nan" | "e", _) => code += run,
            ("not" | "or" | "than" | "hundred" | "thousand", _) => return None,
            _ if run.ends_with("n't") || is_a_shrug(run) => return None,
            _ => {}
        }
        follows_tens = tens.is_some();
    }
    Some(code.trim().to_owned())
}

/// The value of an expression that names nothing, such as `2*6 + 3` or `(1, 6)`.
fn literal(code: &str) -> Option<Value> {
    let statement = syntax::parse(code).ok()?.into_iter().exactly_one().ok()?;
    let value = statement.names_read().is_empty().then(|| Workspace::new().preview(code).result.ok()??.value)??;
    (value.as_scalar().is_some() && !matches!(value, Value::Bool(_)) || value.as_sequence().is_some()).then_some(value)
}
