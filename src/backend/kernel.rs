//! The handful of kernels that every device offers, and what each one means.
//!
//! A kernel's output never shares a storage with an input, and every layout was checked against
//! its storage. Layouts may have negative and zero strides, and host bytes need not be aligned.
//! An output may overlap itself; which write lands last is then unspecified.

use crate::dtype::{DType, Family};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// `out = input`, of one dtype and shape, bit for bit.
    Copy,
    /// `out = op(inputs…)`, all of one shape. Each input is converted to the lane type, and the
    /// result to the output's dtype, both as `Scalar::cast` does.
    Map(MapOp, Lane),
    /// Folds the input's trailing axes; `out` has the shape of its leading ones.
    Reduce(ReduceOp, Lane),
    /// A running [`ReduceOp::Sum`] or [`ReduceOp::Prod`] along the last axis. The total stays in
    /// the lane type, and only what is stored is rounded to the output's dtype.
    Scan(ReduceOp, Lane),
    /// `exp(input)`, scaled to sum to 1 along the last axis, or the logarithm of that. Both have one
    /// shape and one real float dtype, and only the result is rounded to it.
    Softmax { as_logarithm: bool },
    /// `out[i]` is the element at `source.position(i) + offsets[i]`. The inputs are the source and
    /// the `int64` offsets, all of one shape. The caller keeps every sum inside the source's storage.
    Gather,
    /// The reverse: the element at `out.position(i) + offsets[i]` becomes `source[i]`. Where two
    /// land on one element, on the CPU the later in row-major order wins.
    Scatter,
    /// `out[…, m, n] = a[…, m, k] @ b[…, k, n]`, all of one dtype and with equal leading axes.
    Matmul(Lane),
}

/// The types that arithmetic is done in. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    I64,
    U64,
    F32,
    F64,
    C64,
    C128,
}

impl Lane {
    /// The narrowest lane that holds every value of `dtype`.
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::U64 => Self::U64,
            DType::F64 => Self::F64,
            DType::C64 => Self::C64,
            DType::C128 => Self::C128,
            _ if dtype.family() == Family::Float => Self::F32,
            _ => Self::I64,
        }
    }

    pub fn dtype(self) -> DType {
        match self {
            Self::I64 => DType::I64,
            Self::U64 => DType::U64,
            Self::F32 => DType::F32,
            Self::F64 => DType::F64,
            Self::C64 => DType::C64,
            Self::C128 => DType::C128,
        }
    }
}

/// An operation that a lane has no meaning for (`Shl` on floats, `Lt` on complex) is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapOp {
    /// The conversions alone.
    Cast,
    Unary(Unary),
    Binary(Binary),
    /// `if condition != 0 { a } else { b }`.
    Where,
}

/// Tests give 0 or 1. On integers, rounding changes nothing; `Not` inverts their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Neg,
    Abs,
    Sign,
    Not,
    Floor,
    Ceil,
    /// Ties go to even.
    Round,
    Trunc,
    Sqrt,
    Rsqrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Sigmoid,
    Erf,
    IsNan,
    IsInf,
    IsFinite,
    Conj,
    Angle,
}

/// Comparisons give 0 or 1. An integer divided by zero gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// Python's `//`.
    FloorDiv,
    TruncDiv,
    /// Python's `%`, with the sign of the divisor.
    Rem,
    /// C's `%`, with the sign of the dividend.
    Fmod,
    /// An integer to a negative power is 0, unless it is 1 or -1.
    Pow,
    /// NaN wins, here and in `Max`.
    Min,
    Max,
    Atan2,
    And,
    Or,
    Xor,
    /// A count that is negative, or 64 and over, shifts every bit out; so for `Shr`.
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// NaN wins an extreme. The caller never asks for an extreme of no elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReduceOp {
    Sum,
    Prod,
    Mean,
    Min,
    Max,
    /// The first extreme's place, counted in row-major order over the folded axes.
    ArgMin,
    ArgMax,
    Any,
    All,
    /// Squared distances from the mean, over `max(count - correction, 0)`; with `root`, the square root.
    Variance {
        correction: f64,
        root: bool,
    },
}
