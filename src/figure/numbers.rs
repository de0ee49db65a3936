//! Numbers short enough for a cell.

use crate::dtype::{DType, Scalar};

/// Floats from this size on take an exponent.
const LARGE: f64 = 1e6;
const SIGNIFICANT_DIGITS: i32 = 4;

/// One way of writing all the values of a window, so that their points line up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notation {
    decimals: usize,
}

impl Notation {
    /// The fewest decimals that serve `values`.
    pub fn fitting(values: impl IntoIterator<Item = Scalar>) -> Self {
        let parts = values.into_iter().map(Scalar::to_complex).flat_map(|value| [value.re.abs(), value.im.abs()]);
        let parts: Vec<_> = parts.filter(|&part| part < LARGE).collect();
        let whole_digits = parts.iter().copied().fold(1.0, f64::max).log10() as i32 + 1;
        let most = (SIGNIFICANT_DIGITS - whole_digits).max(1);
        let suffices = |decimals: &i32| {
            let scaled = parts.iter().map(|part| part * 10f64.powi(*decimals));
            scaled.into_iter().all(|part| (part - part.round()).abs() <= part * 1e-7)
        };
        Self { decimals: (0..most).find(suffices).unwrap_or(most) as usize }
    }

    pub fn write(self, value: Scalar) -> String {
        written(value, |float| {
            let vanishes = float != 0.0 && float.abs() < 10f64.powi(-(self.decimals as i32));
            match float.abs() >= LARGE {
                true => format!("{float:.2e}"),
                false if vanishes => format!("{float:.0e}"),
                false => format!("{float:.*}", self.decimals),
            }
        })
    }
}

/// A value with every digit that its dtype holds.
pub fn exact(value: Scalar, dtype: DType) -> String {
    written(
        value,
        |float| if dtype.real() == DType::F64 { format!("{float:?}") } else { format!("{:?}", float as f32) },
    )
}

fn written(value: Scalar, finite: impl Fn(f64) -> String) -> String {
    let float = |float: f64| if float.is_finite() { finite(float) } else { float.to_string().to_lowercase() };
    match value {
        Scalar::Bool(value) => if value { "True" } else { "False" }.to_owned(),
        Scalar::Int(value) => value.to_string(),
        Scalar::Float(value) => float(value),
        Scalar::Complex(value) => {
            format!("{}{}{}j", float(value.re), if value.im < 0.0 { '-' } else { '+' }, float(value.im.abs()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(values: &[f32]) -> String {
        let values = values.iter().map(|&value| Scalar::Float(value.into()));
        let notation = Notation::fitting(values.clone());
        values.map(|value| notation.write(value)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_window_takes_only_the_decimals_it_needs() {
        assert_eq!(window(&[1.0, -20.0]), "1 -20");
        assert_eq!(window(&[0.1, 2.25]), "0.10 2.25");
        assert_eq!(window(&[0.123456, 12.0]), "0.12 12.00");
    }

    #[test]
    fn extremes_stand_alone_and_nothing_passes_for_zero() {
        assert_eq!(window(&[0.5, -1e9, 3e-7, 0.0]), "0.500 -1.00e9 3e-7 0.000");
        assert_eq!(window(&[f32::NAN, f32::NEG_INFINITY]), "nan -inf");
    }
}
