//! Element types: their names, sizes and encodings.

mod minifloat;
mod scalar;

use std::fmt;

pub(crate) use minifloat::FloatFormat;
pub(crate) use scalar::Scalar;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F8E4M3FN,
    F8E5M2,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
}

/// Families of dtypes, ordered so that each can hold the values of those before it, size allowing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    Bool,
    Integer,
    Float,
    Complex,
}

impl DType {
    pub(crate) const ALL: [Self; 17] = {
        use DType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3FN, F8E5M2, F16, BF16, F32, F64, C64, C128]
    };

    /// The long name, the short name, NumPy's type letter, and the size.
    const fn facts(self) -> (&'static str, &'static str, char, usize) {
        match self {
            Self::Bool => ("bool", "bool", 'b', 1),
            Self::I8 => ("int8", "i8", 'i', 1),
            Self::I16 => ("int16", "i16", 'i', 2),
            Self::I32 => ("int32", "i32", 'i', 4),
            Self::I64 => ("int64", "i64", 'i', 8),
            Self::U8 => ("uint8", "u8", 'u', 1),
            Self::U16 => ("uint16", "u16", 'u', 2),
            Self::U32 => ("uint32", "u32", 'u', 4),
            Self::U64 => ("uint64", "u64", 'u', 8),
            Self::F8E4M3FN => ("float8_e4m3fn", "f8e4m3", 'V', 1),
            Self::F8E5M2 => ("float8_e5m2", "f8e5m2", 'V', 1),
            Self::F16 => ("float16", "f16", 'f', 2),
            Self::BF16 => ("bfloat16", "bf16", 'V', 2),
            Self::F32 => ("float32", "f32", 'f', 4),
            Self::F64 => ("float64", "f64", 'f', 8),
            Self::C64 => ("complex64", "c64", 'c', 8),
            Self::C128 => ("complex128", "c128", 'c', 16),
        }
    }

    /// The name that PyTorch and NumPy use, such as `float32`.
    pub const fn name(self) -> &'static str {
        self.facts().0
    }

    /// The name that the screen shows, such as `f32`.
    pub(crate) const fn short_name(self) -> &'static str {
        self.facts().1
    }

    /// Bytes per element.
    pub const fn size(self) -> usize {
        self.facts().3
    }

    /// NumPy's array-interface string, such as `<f4`. Types that NumPy lacks are void (`<V2`).
    pub(crate) fn typestr(self) -> String {
        let order = if self.size() == 1 { '|' } else { '<' };
        format!("{order}{}{}", self.facts().2, self.size())
    }

    /// The dtype of a NumPy code without its byte order, such as `f4`.
    pub(crate) fn from_type_code(code: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.facts().2 != 'V' && dtype.typestr()[1..] == *code)
    }

    pub(crate) const fn family(self) -> Family {
        match self.facts().2 {
            'b' => Family::Bool,
            'i' | 'u' => Family::Integer,
            'c' => Family::Complex,
            _ => Family::Float,
        }
    }

    pub(crate) const fn is_unsigned(self) -> bool {
        self.facts().2 == 'u'
    }

    /// Whether this is a float or a complex type.
    pub(crate) fn is_inexact(self) -> bool {
        self.family() >= Family::Float
    }

    /// The type of each part of a complex number; any other type is its own.
    pub(crate) const fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    /// The least and greatest value of an integer or bool type.
    pub(crate) fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.size();
        match self.family() {
            Family::Bool => Some((0, 1)),
            Family::Integer if self.is_unsigned() => Some((0, (1 << bits) - 1)),
            Family::Integer => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
            _ => None,
        }
    }

    /// How a float type, or each part of a complex one, divides its bits.
    pub(crate) const fn float_format(self) -> Option<FloatFormat> {
        match self.real() {
            Self::F8E4M3FN => Some(FloatFormat::E4M3),
            Self::F8E5M2 => Some(FloatFormat::E5M2),
            Self::F16 => Some(FloatFormat::HALF),
            Self::BF16 => Some(FloatFormat::BRAIN),
            Self::F32 => Some(FloatFormat::SINGLE),
            Self::F64 => Some(FloatFormat::DOUBLE),
            _ => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
