//! Numbers as Python writes them.

use crate::dtype::{DType, Scalar};

/// A number with the fewest digits that read back as it; as an element of `dtype`, if one is given.
pub fn scalar(number: Scalar, dtype: Option<DType>) -> String {
    let part = |value: f64| float(dtype.map_or(value, |dtype| shortest(value, dtype.real())));
    match number {
        Scalar::Bool(value) => if value { "True" } else { "False" }.to_owned(),
        Scalar::Int(value) => value.to_string(),
        Scalar::Float(value) => part(value),
        Scalar::Complex(value) => {
            let [re, im] = [value.re, value.im].map(|value| part(value).trim_end_matches(".0").to_owned());
            if re == "0" {
                format!("{im}j")
            } else {
                format!("({re}{}{im}j)", if im.starts_with('-') { "" } else { "+" })
            }
        }
    }
}

/// Python's `repr` of a float.
pub fn float(value: f64) -> String {
    match value.abs() {
        _ if value.is_nan() => "nan".to_owned(),
        0.0 | 1e-4..1e16 | f64::INFINITY => format!("{value:?}"),
        _ => python_exponent(&format!("{value:e}")),
    }
}

/// `1e-7` as `1e-07`, and `1e20` as `1e+20`.
pub(super) fn python_exponent(rust: &str) -> String {
    match rust.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => rust.to_lowercase(),
    }
}

/// The decimal of fewest digits that rounds to `value` in `dtype`.
fn shortest(value: f64, dtype: DType) -> f64 {
    let rounded = (0..17).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    rounded.into_iter().find(|&short| Scalar::Float(short).cast(dtype) == Scalar::Float(value)).unwrap_or(value)
}
