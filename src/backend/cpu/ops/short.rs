//! The common operations on integers of under 64 bits, which fit many more to a register.

use super::{Binary, DType, MapOp, Number, Operation, Unary, map1, map2};
use crate::dtype::Family;

macro_rules! short_lane {
    ($($lane:ty: $dtype:ident),*) => {$(
        impl Number for $lane {
            const DTYPE: DType = DType::$dtype;

            fn unary(op: Unary) -> Option<Operation> {
                Some(match op {
                    Unary::Neg => step!(|x: Self| x.wrapping_neg()),
                    Unary::Abs => step!(|x: Self| x.abs_diff(0) as Self),
                    Unary::Not => step!(|x: Self| !x),
                    _ => return None,
                })
            }

            fn binary(op: Binary) -> Option<Operation> {
                Some(match op {
                    Binary::Add => step!(|a: Self, b| a.wrapping_add(b)),
                    Binary::Sub => step!(|a: Self, b| a.wrapping_sub(b)),
                    Binary::Mul => step!(|a: Self, b| a.wrapping_mul(b)),
                    Binary::And => step!(|a: Self, b| a & b),
                    Binary::Or => step!(|a: Self, b| a | b),
                    Binary::Xor => step!(|a: Self, b| a ^ b),
                    Binary::Min => step!(|a: Self, b| a.min(b)),
                    Binary::Max => step!(|a: Self, b| a.max(b)),
                    _ => return Operation::ordering::<Self>(op),
                })
            }
        }
    )*};
}

short_lane!(u8: U8, i16: I16, i32: I32);

impl Operation {
    /// A step in the narrowest type that stores to `out` what one in `i64` would, and that type.
    pub fn short(op: MapOp, inputs: &[DType], out: DType) -> Option<(Self, DType)> {
        let lanes = [
            (Self::find::<u8>(op), DType::U8),
            (Self::find::<i16>(op), DType::I16),
            (Self::find::<i32>(op), DType::I32),
        ];
        lanes.into_iter().filter(|&(_, lane)| holds(lane, inputs)).find_map(|(step, lane)| {
            let loses_no_carry = match out.family() {
                Family::Integer => out.size() <= lane.size(),
                _ => out == DType::Bool && inputs.iter().all(|&input| input == DType::Bool),
            };
            Some((step.filter(|step| step.result == DType::Bool || loses_no_carry)?, lane))
        })
    }
}

/// Whether every value of `dtypes` is one of the integer `lane`.
pub fn holds(lane: DType, dtypes: &[DType]) -> bool {
    let fits = |dtype: DType| {
        let ranges = dtype.integer_range().zip(lane.integer_range());
        dtype == DType::Bool || ranges.is_some_and(|(narrow, wide)| wide.0 <= narrow.0 && narrow.1 <= wide.1)
    };
    dtypes.iter().copied().all(fits)
}
