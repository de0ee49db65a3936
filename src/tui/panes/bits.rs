//! The bits of one element, split into their fields.

use itertools::Itertools;
use ratatui::text::{Line, Span};

use super::faint;
use crate::dtype::{FloatFormat, Scalar};
use crate::error::Result;
use crate::figure;
use crate::layout::Layout;
use crate::tui::subject::Subject;
use crate::tui::theme;

pub fn lines(subject: &Subject) -> Result<Vec<Line<'static>>> {
    let dtype = subject.array.dtype();
    let bytes = subject
        .array
        .window(Layout::new(&[], &[], subject.array.layout().position(&subject.cursor.index))?)?
        .to_bytes()?;
    let value = Span::styled(figure::exact(Scalar::read(dtype, &bytes), dtype), theme::STRONG);
    let mut lines =
        vec![Line::from(vec![value, faint("  bytes "), format!("{:02x}", bytes.iter().format(" ")).into()])];
    for part in bytes.chunks(dtype.real().size()) {
        let octets = part.iter().rev().map(|byte| format!("{byte:08b}"));
        match dtype.float_format() {
            Some(format) => {
                lines.extend(float(&octets.collect::<String>(), format, Scalar::read(dtype.real(), part).to_f64()))
            }
            None => lines.push(Line::styled(octets.format(" ").to_string(), theme::ACCENT)),
        }
    }
    Ok(lines)
}

fn float(bits: &str, format: FloatFormat, value: f64) -> [Line<'static>; 2] {
    let (sign, rest) = bits.split_at(1);
    let (exponent, fraction) = rest.split_at(format.exponent_bits as usize);
    let stored = i32::from_str_radix(exponent, 2).unwrap_or_default();
    let power = stored.max(1) - format.bias();
    let fields = |sign: String, exponent: String, fraction: String| {
        Line::from(vec![
            Span::styled(sign, theme::SPECIAL),
            Span::styled(exponent, theme::NOTICE),
            Span::styled(fraction, theme::ACCENT),
        ])
    };
    let meaning = match value.is_finite() {
        true => fields(
            if sign == "1" { "− " } else { "+ " }.to_owned(),
            format!("2^({}−{}) ", stored.max(1), format.bias()),
            format!(
                "× {}{}",
                value.abs() / 2f64.powi(power),
                if stored == 0 && value != 0.0 { " (subnormal)" } else { "" }
            ),
        ),
        false => {
            faint(format!("an exponent of all ones: {}", if value.is_nan() { "not a number" } else { "infinity" }))
                .into()
        }
    };
    [fields(format!("{sign} "), format!("{exponent} "), fraction.to_owned()), meaning]
}
