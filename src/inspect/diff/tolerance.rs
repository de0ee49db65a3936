//! When two elements count as equal.

use super::Options;
use crate::dtype::{DType, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

impl Tolerance {
    /// What the options give, or else the default of `torch.testing.assert_close` for the coarser dtype.
    pub fn between(a: DType, b: DType, options: Options) -> Self {
        let [a, b] = [a, b].map(|dtype| match dtype.real() {
            DType::F16 => (1e-3, 1e-5),
            DType::BF16 => (1.6e-2, 1e-5),
            DType::F32 => (1.3e-6, 1e-5),
            DType::F64 => (1e-7, 1e-7),
            _ => (0.0f64, 0.0f64),
        });
        Self { rtol: options.rtol.unwrap_or(a.0.max(b.0)), atol: options.atol.unwrap_or(a.1.max(b.1)) }
    }

    /// NaN matches NaN, and an infinity only itself.
    pub fn accepts(self, a: Scalar, b: Scalar) -> bool {
        let (reference, other) = (a.to_complex(), b.to_complex());
        match distance(a, b) {
            Some(distance) => !self.is_exceeded(distance, reference.norm()),
            None => reference == other || (reference.is_nan() && other.is_nan()),
        }
    }

    #[inline(always)]
    pub(super) fn is_exceeded(self, distance: f64, reference: f64) -> bool {
        distance > self.atol + self.rtol * reference.abs()
    }
}

/// `|a - b|` if both are finite. Integers are subtracted before they are rounded.
pub fn distance(a: Scalar, b: Scalar) -> Option<f64> {
    if let (Some(a), Some(b)) = (a.as_integer(), b.as_integer()) {
        return Some(a.abs_diff(b) as f64);
    }
    let (a, b) = (a.to_complex(), b.to_complex());
    (a.is_finite() && b.is_finite()).then(|| (a - b).norm())
}
