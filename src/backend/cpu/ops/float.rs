//! Real arithmetic.

use libm::Libm;

use super::{Binary, DType, Isa, Number, Step, Unary, map1, map2};

macro_rules! float_lane {
    ($float:ident, $dtype:ident) => {
        impl Number for $float {
            const DTYPE: DType = DType::$dtype;

            fn unary(op: Unary) -> Option<Step> {
                Some(match op {
                    Unary::Neg => step!(|x: Self| -x),
                    Unary::Abs => step!(|x: Self| x.abs()),
                    Unary::Sign => step!(|x: Self| if x == 0.0 { 0.0 } else { x.signum() }),
                    Unary::Not => return None,
                    Unary::Floor => step!(|x: Self| x.floor()),
                    Unary::Ceil => step!(|x: Self| x.ceil()),
                    Unary::Round => step!(|x: Self| x.round_ties_even()),
                    Unary::Trunc => step!(|x: Self| x.trunc()),
                    Unary::Sqrt => step!(|x: Self| x.sqrt()),
                    Unary::Rsqrt => step!(|x: Self| x.sqrt().recip()),
                    Unary::Exp => scalar_step!(|x: Self| x.exp()),
                    Unary::Exp2 => scalar_step!(|x: Self| x.exp2()),
                    Unary::Expm1 => scalar_step!(|x: Self| x.exp_m1()),
                    Unary::Log => scalar_step!(|x: Self| x.ln()),
                    Unary::Log2 => scalar_step!(|x: Self| x.log2()),
                    Unary::Log10 => scalar_step!(|x: Self| x.log10()),
                    Unary::Log1p => scalar_step!(|x: Self| x.ln_1p()),
                    Unary::Sin => scalar_step!(|x: Self| x.sin()),
                    Unary::Cos => scalar_step!(|x: Self| x.cos()),
                    Unary::Tan => scalar_step!(|x: Self| x.tan()),
                    Unary::Asin => scalar_step!(|x: Self| x.asin()),
                    Unary::Acos => scalar_step!(|x: Self| x.acos()),
                    Unary::Atan => scalar_step!(|x: Self| x.atan()),
                    Unary::Sinh => scalar_step!(|x: Self| x.sinh()),
                    Unary::Cosh => scalar_step!(|x: Self| x.cosh()),
                    Unary::Tanh => scalar_step!(|x: Self| x.tanh()),
                    Unary::Sigmoid => scalar_step!(|x: Self| (1.0 + (-x).exp()).recip()),
                    Unary::Erf => scalar_step!(|x: Self| Libm::<Self>::erf(x)),
                    Unary::IsNan => test!(|x: Self| x.is_nan()),
                    Unary::IsInf => test!(|x: Self| x.is_infinite()),
                    Unary::IsFinite => test!(|x: Self| x.is_finite()),
                    Unary::Conj => Step::identity::<Self>(),
                    Unary::Angle => scalar_step!(|x: Self| Self::atan2(0.0, x + 0.0)),
                })
            }

            fn binary(op: Binary) -> Option<Step> {
                Some(match op {
                    Binary::Add => step!(|a: Self, b| a + b),
                    Binary::Sub => step!(|a: Self, b| a - b),
                    Binary::Mul => step!(|a: Self, b| a * b),
                    Binary::Div => step!(|a: Self, b| a / b),
                    Binary::TruncDiv => step!(|a: Self, b| (a / b).trunc()),
                    // Flooring `a / b` would be off by one where the division rounds up to an integer.
                    Binary::FloorDiv => scalar_step!(|a: Self, b| {
                        let remainder = a % b;
                        let borrow = remainder != 0.0 && (remainder < 0.0) != (b < 0.0);
                        let quotient = (a - remainder) / b - Self::from(borrow);
                        if b == 0.0 {
                            a / b
                        } else if quotient == 0.0 {
                            quotient.copysign(a / b)
                        } else {
                            quotient.floor() + Self::from(quotient - quotient.floor() > 0.5)
                        }
                    }),
                    Binary::Rem => scalar_step!(|a: Self, b| match a % b {
                        0.0 => Self::copysign(0.0, b),
                        remainder if (remainder < 0.0) != (b < 0.0) => remainder + b,
                        remainder => remainder,
                    }),
                    Binary::Fmod => scalar_step!(|a: Self, b| a % b),
                    Binary::Pow => scalar_step!(|a: Self, b| if b == 2.0 { a * a } else { a.powf(b) }),
                    Binary::Min => step!(|a: Self, b| if a <= b || a.is_nan() { a } else { b }),
                    Binary::Max => step!(|a: Self, b| if a >= b || a.is_nan() { a } else { b }),
                    Binary::Atan2 => scalar_step!(|a: Self, b| a.atan2(b)),
                    _ => return Step::ordering::<Self>(op),
                })
            }
        }
    };
}

float_lane!(f32, F32);
float_lane!(f64, F64);
