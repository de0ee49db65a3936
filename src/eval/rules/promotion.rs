//! The dtype that two dtypes promote to.

use super::Rules;
use crate::dtype::{DType, Family, Scalar};

/// An operand's priority in type promotion, lowest first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Number,
    ZeroD,
    HasAxes,
}

impl Rules {
    pub fn default_float(self) -> DType {
        self.either(DType::F32, DType::F64)
    }

    /// The dtype that a Python number has on its own.
    pub fn dtype_of_number(self, number: Scalar) -> DType {
        match number {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Int(value) if self == Self::NumPy && value > i64::MAX.into() => DType::U64,
            Scalar::Int(_) => DType::I64,
            Scalar::Float(_) => self.default_float(),
            Scalar::Complex(_) => self.either(DType::C64, DType::C128),
        }
    }

    /// The common dtype of two tensors with axes. NumPy widens until both fit; PyTorch lets a
    /// float of any width absorb an integer.
    pub fn promote(self, a: DType, b: DType) -> DType {
        let (low, high) = if a.family() <= b.family() { (a, b) } else { (b, a) };
        if low == high || (self == Self::Torch && high.is_inexact() && !low.is_inexact()) {
            return high;
        }
        let is_standard = |dtype: &DType| !matches!(dtype, DType::F8E4M3FN | DType::F8E5M2 | DType::BF16);
        let mut candidates = [high, low].into_iter().chain(DType::ALL.into_iter().filter(is_standard));
        let widest = if high.family() == Family::Complex { DType::C128 } else { DType::F64 };
        candidates.find(|&common| holds(common, low) && holds(common, high)).unwrap_or(widest)
    }

    /// The common dtype of several operands. One of lower priority counts only if it is of a higher
    /// family. In NumPy 2 a 0-d array has the priority of any other.
    pub fn result_type(self, operands: impl Iterator<Item = (Priority, DType)> + Clone) -> DType {
        let counted_as =
            |priority| if priority == Priority::ZeroD { self.either(priority, Priority::HasAxes) } else { priority };
        let common_of = |priority| {
            let peers = operands.clone().filter(|&(other, _)| counted_as(other) == priority);
            peers.map(|(_, dtype)| dtype).reduce(|a, b| self.promote(a, b))
        };
        let groups = [Priority::Number, Priority::ZeroD, Priority::HasAxes].into_iter().filter_map(common_of);
        let defer = |weak: DType, strong: DType| match (strong.family(), weak.family()) {
            (Family::Float, Family::Complex) => self.promote(strong, DType::C64),
            (ours, theirs) if theirs > ours => weak,
            _ => strong,
        };
        groups.reduce(defer).unwrap_or(self.default_float())
    }

    /// The dtype of a function such as `sqrt`. NumPy takes the narrowest float that holds the input.
    pub fn float_for(self, dtype: DType) -> DType {
        if dtype.is_inexact() { dtype } else { self.either(DType::F32, self.promote(dtype, DType::F16)) }
    }

    /// Whether an in-place operation may store a `result` in a `target`: never in a lower family,
    /// and in NumPy never a signed integer in an unsigned one.
    pub fn may_store(self, result: DType, target: DType) -> bool {
        let loses_sign = target.is_unsigned() && result.family() == Family::Integer && !result.is_unsigned();
        result.family() <= target.family() && !(self == Self::NumPy && loses_sign)
    }
}

/// Whether every value of `narrow` is a value of `wide`.
pub fn holds(wide: DType, narrow: DType) -> bool {
    if wide.family() < narrow.family() {
        return false;
    }
    match (wide.float_format(), narrow.float_format(), narrow.integer_range()) {
        (Some(wide), Some(narrow), _) => {
            wide.exponent_bits >= narrow.exponent_bits && wide.fraction_bits >= narrow.fraction_bits
        }
        (Some(wide), _, Some((_, most))) => most <= 2 << wide.fraction_bits,
        (.., range) => {
            wide.integer_range().zip(range).is_some_and(|(wide, narrow)| wide.0 <= narrow.0 && narrow.1 <= wide.1)
        }
    }
}
