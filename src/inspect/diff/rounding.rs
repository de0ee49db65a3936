//! Narrower floats that a may have passed through on its way to b.

use super::lazy;
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    To(DType),
    /// The upper half of a `float32`: bfloat16 as a shift makes it.
    Truncated,
}

impl Rounding {
    pub const UPPER_HALF: i32 = -1 << 16;

    pub(super) fn of(dtype: DType) -> Vec<Self> {
        use DType::*;
        let narrower: &[DType] = match dtype.family() {
            Family::Complex => &[C64],
            _ => &[F32, F16, BF16, F8E4M3FN, F8E5M2],
        };
        let others = narrower.iter().filter(|&&other| other != dtype && other.size() <= dtype.size());
        others.map(|&other| Self::To(other)).chain((dtype == F32).then_some(Self::Truncated)).collect()
    }

    pub(super) fn value(self, value: f64) -> f64 {
        match self {
            Self::To(dtype) => Scalar::Float(value).cast(dtype).to_f64(),
            Self::Truncated => f32::from_bits((value as f32).to_bits() & Self::UPPER_HALF as u32).into(),
        }
    }

    pub(super) fn apply(self, a: &Tensor) -> Result<Tensor> {
        match self {
            Self::To(dtype) => lazy::mapped(a, dtype, |_, _| ()),
            Self::Truncated => {
                lazy::mapped(a, DType::F32, |_, bytes| bytes.chunks_mut(4).for_each(|one| one[..2].fill(0)))
            }
        }
    }
}
