//! Converting runs of elements between dtypes, exactly as [`Scalar::cast`] does.

use super::elements::map1;
use crate::backend::Lane;
use crate::dtype::{DType, Scalar};

/// Converts the elements of `input`, filling `out`.
pub fn convert(to: DType, out: &mut [u8], from: DType, input: &[u8]) {
    use DType::*;
    match (from, to) {
        (Bool, I64) => map1(out, input, |x: u8| i64::from(x != 0)),
        (U8, I64) => map1(out, input, |x: u8| i64::from(x)),
        (I32, I64) => map1(out, input, |x: i32| i64::from(x)),
        (F32, F64) => map1(out, input, |x: f32| f64::from(x)),
        (F64, F32) => map1(out, input, |x: f64| x as f32),
        _ if from == to && Lane::of(to).dtype() == to => out.copy_from_slice(input),
        _ => {
            for (out, input) in out.chunks_exact_mut(to.size()).zip(input.chunks_exact(from.size())) {
                Scalar::read(from, input).write(to, out);
            }
        }
    }
}
