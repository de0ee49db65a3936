//! Integer arithmetic, which wraps and never traps.

use super::{Binary, DType, Isa, Number, Operation, Unary, map1, map2};

impl Number for i64 {
    const DTYPE: DType = DType::I64;

    fn unary(op: Unary) -> Option<Operation> {
        match op {
            Unary::Abs => Some(step!(|x: i64| x.wrapping_abs())),
            Unary::Sign => Some(step!(|x: i64| x.signum())),
            _ => signless_unary(op, Self::DTYPE),
        }
    }

    fn binary(op: Binary) -> Option<Operation> {
        Some(match op {
            Binary::Div | Binary::TruncDiv => scalar_step!(|a: i64, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
            Binary::FloorDiv => scalar_step!(|a: i64, b| floor_div_rem(a, b).0),
            Binary::Rem => scalar_step!(|a: i64, b| floor_div_rem(a, b).1),
            Binary::Fmod => scalar_step!(|a: i64, b| a.checked_rem(b).unwrap_or(0)),
            Binary::Pow => {
                scalar_step!(|a: i64, b| if b < 0 && a.unsigned_abs() != 1 {
                    0
                } else {
                    power(a as u64, b as u64) as i64
                })
            }
            Binary::Min => step!(|a: i64, b| a.min(b)),
            Binary::Max => step!(|a: i64, b| a.max(b)),
            Binary::Shr => step!(|a: i64, b| a >> (b as u64).min(63)),
            _ => return Operation::ordering::<Self>(op).or(signless_binary(op, Self::DTYPE)),
        })
    }
}

impl Number for u64 {
    const DTYPE: DType = DType::U64;

    fn unary(op: Unary) -> Option<Operation> {
        match op {
            Unary::Abs => Some(Operation::identity::<Self>()),
            Unary::Sign => Some(step!(|x: u64| x.min(1))),
            _ => signless_unary(op, Self::DTYPE),
        }
    }

    fn binary(op: Binary) -> Option<Operation> {
        Some(match op {
            Binary::Div | Binary::TruncDiv | Binary::FloorDiv => {
                scalar_step!(|a: u64, b| a.checked_div(b).unwrap_or(0))
            }
            Binary::Rem | Binary::Fmod => scalar_step!(|a: u64, b| a.checked_rem(b).unwrap_or(0)),
            Binary::Pow => scalar_step!(|a: u64, b| power(a, b)),
            Binary::Min => step!(|a: u64, b| a.min(b)),
            Binary::Max => step!(|a: u64, b| a.max(b)),
            Binary::Shr => step!(|a: u64, b| if b < 64 { a >> b } else { 0 }),
            _ => return Operation::ordering::<Self>(op).or(signless_binary(op, Self::DTYPE)),
        })
    }
}

/// The operations whose bits are the same with a sign as without.
fn signless_unary(op: Unary, result: DType) -> Option<Operation> {
    let step = match op {
        Unary::Neg => step!(|x: u64| x.wrapping_neg()),
        Unary::Not => step!(|x: u64| !x),
        Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc | Unary::Conj => Operation::identity::<u64>(),
        Unary::IsNan | Unary::IsInf => step!(|_x: u64| 0),
        Unary::IsFinite => step!(|_x: u64| 1),
        _ => return None,
    };
    Some(Operation { result, ..step })
}

fn signless_binary(op: Binary, result: DType) -> Option<Operation> {
    let step = match op {
        Binary::Add => step!(|a: u64, b| a.wrapping_add(b)),
        Binary::Sub => step!(|a: u64, b| a.wrapping_sub(b)),
        Binary::Mul => step!(|a: u64, b| a.wrapping_mul(b)),
        Binary::And => step!(|a: u64, b| a & b),
        Binary::Or => step!(|a: u64, b| a | b),
        Binary::Xor => step!(|a: u64, b| a ^ b),
        Binary::Shl => step!(|a: u64, b| if b < 64 { a << b } else { 0 }),
        _ => return None,
    };
    Some(Operation { result, ..step })
}

fn floor_div_rem(a: i64, b: i64) -> (i64, i64) {
    if b == 0 {
        return (0, 0);
    }
    let (quotient, remainder) = (a.wrapping_div(b), a.wrapping_rem(b));
    if remainder != 0 && (remainder < 0) != (b < 0) { (quotient - 1, remainder + b) } else { (quotient, remainder) }
}

/// `u64::wrapping_pow` takes only a 32-bit exponent.
fn power(mut base: u64, mut exponent: u64) -> u64 {
    let mut result = 1u64;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent >>= 1;
    }
    result
}
