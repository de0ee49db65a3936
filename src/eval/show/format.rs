//! Python's format specifications: what follows the colon in an f-string's field.

use super::number::{float, python_exponent};
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::tensor::Context;

const MAX_WIDTH: usize = 1000;

/// `[[fill]align][sign][#][0][width][grouping][.precision][kind]`.
struct Spec {
    fill: char,
    align: Option<char>,
    sign: Option<char>,
    has_prefix: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

pub fn format(context: &mut Context, value: &Value, spec: &str) -> Result<String> {
    let number = match value.as_array() {
        Some(array) if array.rank() == 0 && array.has_data() => Some(array.item(context)?),
        _ => value.as_scalar(),
    };
    if spec.is_empty() {
        return super::text(context, &number.map_or_else(|| value.clone(), Value::from));
    }
    let spec = Spec::parse(spec).ok_or_else(|| error!("{spec:?} is no format, or is wider than {MAX_WIDTH}"))?;
    match (number, spec.kind) {
        (None | Some(Scalar::Complex(_)), None | Some('s')) => {
            let text = super::text(context, value)?;
            Ok(spec.pad("", &text.chars().take(spec.precision.unwrap_or(usize::MAX)).collect::<String>(), '<'))
        }
        (None | Some(Scalar::Complex(_)), Some(kind)) => bail!("the format {kind} needs a real number"),
        (Some(number), _) => spec.number(number),
    }
}

impl Spec {
    fn parse(text: &str) -> Option<Self> {
        const ALIGNS: &str = "<>^=";
        let explicit_fill = text.chars().nth(1).is_some_and(|second| ALIGNS.contains(second));
        let mut rest = text.chars().peekable();
        let fill = rest.next_if(|_| explicit_fill);
        let mut one_of = |letters: &str| rest.next_if(|letter| letters.contains(*letter));
        let (align, sign, has_prefix, zero) = (one_of(ALIGNS), one_of("+- "), one_of("#").is_some(), one_of("0"));
        let count = |one_of: &mut dyn FnMut(&str) -> Option<char>| {
            let digits: String = std::iter::from_fn(|| one_of("0123456789")).collect();
            format!("0{digits}").parse().ok().filter(|&count| count <= MAX_WIDTH)
        };
        let (width, grouping) = (count(&mut one_of)?, one_of(",_"));
        let precision = if one_of(".").is_some() { Some(count(&mut one_of)?) } else { None };
        let kind = one_of("sdxXobfFeEgG%");
        let (fill, align) = (fill.or(zero).unwrap_or(' '), align.or(zero.map(|_| '=')));
        rest.next().is_none().then_some(Self { fill, align, sign, has_prefix, width, grouping, precision, kind })
    }

    fn number(&self, number: Scalar) -> Result<String> {
        let (real, decimals) = (number.to_f64().abs(), self.precision.unwrap_or(6));
        let kind = self.kind.map(|kind| kind.to_ascii_lowercase());
        let (prefix, digits) = match (kind, number.as_integer().map(i128::unsigned_abs)) {
            (None | Some('d'), Some(integer)) => ("", integer.to_string()),
            (Some('x'), Some(integer)) => ("0x", format!("{integer:x}")),
            (Some('o'), Some(integer)) => ("0o", format!("{integer:o}")),
            (Some('b'), Some(integer)) => ("0b", format!("{integer:b}")),
            (Some(kind @ ('d' | 'x' | 'o' | 'b' | 's')), _) => bail!("the format {kind} does not fit this number"),
            _ if !real.is_finite() => ("", float(real)),
            (Some('f'), _) => ("", format!("{real:.decimals$}")),
            (Some('%'), _) => ("", format!("{:.decimals$}%", real * 100.0)),
            (Some('e'), _) => ("", python_exponent(&format!("{real:.decimals$e}"))),
            (None, _) if self.precision.is_none() => ("", float(real)),
            (None, _) => ("", general(real, decimals.max(1), true)),
            _ => ("", general(real, decimals.max(1), false)),
        };
        let is_negative = number.to_f64().is_sign_negative() && !real.is_nan();
        let sign = if is_negative { Some('-') } else { self.sign.filter(|&sign| sign != '-') };
        let lead = format!("{}{}", String::from_iter(sign), if self.has_prefix { prefix } else { "" });
        let text = self.pad(&lead, &self.grouped(digits, prefix.is_empty()), '>');
        Ok(if kind == self.kind { text } else { text.to_uppercase() })
    }

    fn grouped(&self, mut digits: String, is_decimal: bool) -> String {
        let Some(separator) = self.grouping else { return digits };
        let whole = digits.find(|letter: char| is_decimal && !letter.is_ascii_digit()).unwrap_or(digits.len());
        for at in (1..=whole).rev().step_by(if is_decimal { 3 } else { 4 }).skip(1) {
            digits.insert(at, separator);
        }
        digits
    }

    fn pad(&self, lead: &str, body: &str, usual: char) -> String {
        let room = self.width.saturating_sub(lead.len() + body.chars().count());
        let fill = |count: usize| self.fill.to_string().repeat(count);
        match self.align.unwrap_or(usual) {
            '<' => format!("{lead}{body}{}", fill(room)),
            '^' => format!("{}{lead}{body}{}", fill(room / 2), fill(room - room / 2)),
            '=' => format!("{lead}{}{body}", fill(room)),
            _ => format!("{}{lead}{body}", fill(room)),
        }
    }
}

/// The `g` format: so many significant digits, without trailing zeros.
fn general(value: f64, significant: usize, keeps_point: bool) -> String {
    let scientific = format!("{value:.*e}", significant - 1);
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let exponent: isize = exponent.parse().unwrap_or(0);
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    if !(-4..significant as isize - isize::from(keeps_point)).contains(&exponent) {
        return format!("{}e{exponent:+03}", trimmed(digits));
    }
    let fixed = trimmed(&format!("{value:.*}", (significant as isize - 1 - exponent) as usize));
    if keeps_point && !fixed.contains('.') { fixed + ".0" } else { fixed }
}
