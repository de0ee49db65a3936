//! One element outside any storage. Its conversions are the reference for every kernel's.

use num_complex::Complex64;

use super::{DType, Family};

/// A value wide enough to hold an element of any dtype exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(Complex64),
}

impl Scalar {
    pub fn family(self) -> Family {
        match self {
            Self::Bool(_) => Family::Bool,
            Self::Int(_) => Family::Integer,
            Self::Float(_) => Family::Float,
            Self::Complex(_) => Family::Complex,
        }
    }

    pub fn is_nonzero(self) -> bool {
        self.to_complex() != Complex64::ZERO
    }

    /// The real part.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => f64::from(value),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
            Self::Complex(value) => value.re,
        }
    }

    /// What statistics and colours go by: a complex number counts by its magnitude.
    pub fn real_or_magnitude(self) -> f64 {
        if let Self::Complex(value) = self { value.norm() } else { self.to_f64() }
    }

    pub fn to_complex(self) -> Complex64 {
        match self {
            Self::Complex(value) => value,
            real => real.to_f64().into(),
        }
    }

    /// The value, if it is a bool or an integer.
    pub fn as_integer(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            _ => None,
        }
    }

    /// Decodes the first element of `bytes`, which need not be aligned.
    pub fn read(dtype: DType, bytes: &[u8]) -> Self {
        let size = dtype.size();
        if dtype.family() == Family::Complex {
            let part = |at: usize| Self::read(dtype.real(), &bytes[at..]).to_f64();
            return Self::Complex(Complex64::new(part(0), part(size / 2)));
        }
        let mut word = [0; 8];
        word[..size].copy_from_slice(&bytes[..size]);
        let bits = u64::from_le_bytes(word);
        let unused = 64 - 8 * size;
        match (dtype, dtype.float_format()) {
            (DType::Bool, _) => Self::Bool(bits != 0),
            (DType::F32, _) => Self::Float(f32::from_bits(bits as u32).into()),
            (DType::F64, _) => Self::Float(f64::from_bits(bits)),
            (_, Some(format)) => Self::Float(format.decode(bits)),
            _ if dtype.is_unsigned() => Self::Int(bits.into()),
            _ => Self::Int((((bits << unused) as i64) >> unused).into()),
        }
    }

    /// Encodes the value at the start of `bytes`. Integers wrap, and floats round once.
    pub fn write(self, dtype: DType, bytes: &mut [u8]) {
        let size = dtype.size();
        if dtype.family() == Family::Complex {
            let value = self.to_complex();
            Self::Float(value.re).write(dtype.real(), bytes);
            return Self::Float(value.im).write(dtype.real(), &mut bytes[size / 2..]);
        }
        let bits = match (dtype, dtype.float_format(), self.as_integer()) {
            (DType::Bool, ..) => self.is_nonzero().into(),
            (DType::F32, _, Some(integer)) => (integer as f32).to_bits().into(),
            (DType::F32, ..) => (self.to_f64() as f32).to_bits().into(),
            (DType::F64, ..) => self.to_f64().to_bits(),
            (_, Some(format), _) => format.encode(self.to_f64()),
            (_, None, Some(integer)) => integer as u64,
            (_, None, None) => dtype.truncate(self.to_f64()),
        };
        bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    /// The value that storing this one as `dtype` leaves.
    pub fn cast(self, dtype: DType) -> Self {
        let mut bytes = [0; 16];
        self.write(dtype, &mut bytes);
        Self::read(dtype, &bytes)
    }
}

impl DType {
    /// A float's bits as this integer type. C leaves the out-of-range cases undefined; these are
    /// the answers of x86-64, where the libraries' results are usually seen.
    #[inline]
    pub(crate) fn truncate(self, value: f64) -> u64 {
        const TWO_31: f64 = (1u64 << 31) as f64;
        const TWO_63: f64 = (1u64 << 63) as f64;
        match self {
            Self::U64 if (TWO_63..2.0 * TWO_63).contains(&value) => value as u64,
            Self::U64 if value >= TWO_63 => 0,
            Self::I64 | Self::U64 | Self::U32 if value.abs() < TWO_63 => value as i64 as u64,
            Self::I64 | Self::U64 | Self::U32 => i64::MIN as u64,
            _ if value.abs() < TWO_31 => value as i32 as u64,
            _ => i32::MIN as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_and_never_pass_through_a_float() {
        assert_eq!(Scalar::Int(-129).cast(DType::I8), Scalar::Int(127));
        assert_eq!(Scalar::Int(-1).cast(DType::U64), Scalar::Int(u64::MAX.into()));
        assert_eq!(Scalar::Int((1 << 53) + 1).cast(DType::I64), Scalar::Int((1 << 53) + 1));
        assert_eq!(Scalar::Float(-2.5).cast(DType::U8), Scalar::Int(254));
    }

    #[test]
    fn any_nonzero_byte_is_true() {
        assert_eq!(Scalar::read(DType::Bool, &[2]), Scalar::Bool(true));
    }
}
