//! Narrower floats that a may have passed through on its way to b.

use crate::backend::{Binary, Lane, MapOp};
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::layout::row_major;
use crate::tensor::{Context, Tensor};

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

    pub(super) fn apply(self, context: &mut Context, a: &Tensor) -> Result<Tensor> {
        if let Self::To(dtype) = self {
            return a.converted(context, dtype);
        }
        let inputs = [&a.reinterpret(DType::I32)?, &Tensor::scalar(Scalar::Int(Self::UPPER_HALF.into()), DType::I32)?];
        let and = MapOp::Binary(Binary::And);
        Tensor::map(context, and, Lane::I64, DType::I32, &inputs, &row_major(a.rank()))?.reinterpret(DType::F32)
    }
}
