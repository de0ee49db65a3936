//! The value of a number literal.

use std::num::IntErrorKind;

use super::advice::excerpt;
use super::ast::ExprKind;
use crate::error::{Error, Result, error};

pub fn parse(text: &str) -> Result<ExprKind> {
    let lower = text.to_ascii_lowercase();
    let (radix, written) = match lower.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, lower.as_str()),
    };
    let is_digit = |c: char| c.is_digit(radix);
    let separates =
        |at: usize| (at == 0 || written[..at].ends_with(is_digit)) && written[at + 1..].starts_with(is_digit);
    if !written.match_indices('_').all(|(at, _)| separates(at)) {
        return Err(malformed(text).with_fix("an underscore goes between two digits"));
    }
    let digits = written.replace('_', "");
    if radix != 10 || digits.chars().all(is_digit) {
        return integer(text, &digits, radix);
    }
    let number = match digits.strip_suffix('j') {
        Some(digits) => digits.parse().map(ExprKind::Imaginary),
        None => digits.parse().map(ExprKind::Float),
    };
    number.map_err(|_| malformed(text).with_fix("remove the letters, or put `*` between a number and a name"))
}

fn integer(text: &str, digits: &str, radix: u32) -> Result<ExprKind> {
    match i128::from_str_radix(digits, radix) {
        Ok(value) if radix == 10 && value != 0 && digits.starts_with('0') => {
            Err(error!("an integer cannot start with 0").with_fix(format!("write {value}, or 0o{value} for octal")))
        }
        Ok(value) => Ok(ExprKind::Int(value)),
        Err(cause) if *cause.kind() == IntErrorKind::PosOverflow => {
            Err(error!("this integer is past the limit of 127 bits").with_fix("write it as a float"))
        }
        Err(_) => Err(malformed(text).with_fix(format!("use digits of base {radix}"))),
    }
}

fn malformed(text: &str) -> Error {
    error!("`{}` is not a number", excerpt(text))
}
