//! Blocks of values as `f64`, and folds over them that the compiler turns into vector code.

use crate::backend;
use crate::dtype::{DType, Family, Scalar};

/// Values in a block. A few blocks fit in the first-level cache together.
pub const BLOCK: usize = 1024;

const LANES: usize = 16;

/// Converts at most a block of elements. A complex one becomes its magnitude.
pub fn widen<'a>(dtype: DType, bytes: &[u8], block: &'a mut [f64; BLOCK]) -> &'a mut [f64] {
    let values = &mut block[..bytes.len() / dtype.size()];
    if dtype.family() == Family::Complex {
        for (value, element) in values.iter_mut().zip(bytes.chunks_exact(dtype.size())) {
            let number = Scalar::read(dtype, element).to_complex();
            *value = if number.is_nan() { f64::NAN } else { number.norm() };
        }
    } else {
        backend::convert(DType::F64, bytemuck::cast_slice_mut(values), dtype, bytes);
    }
    values
}

/// Combines `term` of every pair. The order is fixed, but is not left to right.
#[inline(always)]
fn fold(a: &[f64], b: &[f64], start: f64, term: impl Fn(f64, f64) -> f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [start; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(a[lane], b[lane]));
        }
    }
    let tail = a_tail.iter().zip(b_tail).map(|(&a, &b)| term(a, b));
    lanes.into_iter().chain(tail).fold(start, combine)
}

#[inline(always)]
pub fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    fold(values, values, 0.0, |value, _| term(value), |total, term| total + term)
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    fold(a, b, 0.0, |a, b| a * b, |total, term| total + term)
}

#[inline(always)]
pub fn min(values: &[f64]) -> f64 {
    fold(values, values, f64::INFINITY, |value, _| value, |least, value| if least < value { least } else { value })
}

#[inline(always)]
pub fn max(values: &[f64]) -> f64 {
    fold(values, values, f64::NEG_INFINITY, |value, _| value, |most, value| if most > value { most } else { value })
}
