//! Real arithmetic.

use super::elementary::{double, single};
use super::{Binary, DType, Isa, Number, Operation, Unary, map1, map2};
use crate::backend::cpu::elements::any;

macro_rules! float_lane {
    ($float:ident, $dtype:ident, $elementary:ident, $sin:expr, $cos:expr) => {
        impl Number for $float {
            const DTYPE: DType = DType::$dtype;

            fn unary(op: Unary) -> Option<Operation> {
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
                    Unary::Exp => step!(|x: Self| $elementary::exp(x)),
                    Unary::Exp2 => scalar_step!(|x: Self| x.exp2()),
                    Unary::Expm1 => scalar_step!(|x: Self| x.exp_m1()),
                    Unary::Log => step!(|x: Self| $elementary::log(x)),
                    Unary::Log2 => scalar_step!(|x: Self| x.log2()),
                    Unary::Log10 => scalar_step!(|x: Self| x.log10()),
                    Unary::Log1p => scalar_step!(|x: Self| x.ln_1p()),
                    Unary::Sin => $sin,
                    Unary::Cos => $cos,
                    Unary::Tan => scalar_step!(|x: Self| x.tan()),
                    Unary::Asin => scalar_step!(|x: Self| x.asin()),
                    Unary::Acos => scalar_step!(|x: Self| x.acos()),
                    Unary::Atan => scalar_step!(|x: Self| x.atan()),
                    Unary::Sinh => scalar_step!(|x: Self| x.sinh()),
                    Unary::Cosh => scalar_step!(|x: Self| x.cosh()),
                    Unary::Tanh => step!(|x: Self| $elementary::tanh(x)),
                    Unary::Sigmoid => step!(|x: Self| (1.0 + $elementary::exp(-x)).recip()),
                    Unary::Erf => step!(|x: Self| $elementary::erf(x)),
                    Unary::IsNan => test!(|x: Self| x.is_nan()),
                    Unary::IsInf => test!(|x: Self| x.is_infinite()),
                    Unary::IsFinite => test!(|x: Self| x.is_finite()),
                    Unary::Conj => Operation::identity::<Self>(),
                    Unary::Angle => scalar_step!(|x: Self| Self::atan2(0.0, x + 0.0)),
                })
            }

            fn binary(op: Binary) -> Option<Operation> {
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
                    Binary::Pow => Operation::of::<Self>(|isa, out, [a, b, _]| {
                        let all_are = |wanted: Self| !any(isa, b, |exponent: Self| exponent != wanted);
                        let cube = |a: Self| (f64::from(a) * f64::from(a) * f64::from(a)) as Self;
                        // A double has no wider type in which its cube would round only once.
                        let cubes = Self::DTYPE == DType::F32;
                        if all_are(2.0) {
                            map1(isa, out, a, |a: Self| a * a);
                        } else if cubes && all_are(3.0) {
                            map1(isa, out, a, cube);
                        } else {
                            map2(Isa::PORTABLE, out, a, b, |a: Self, b| match b {
                                2.0 => a * a,
                                3.0 if cubes => cube(a),
                                _ => a.powf(b),
                            });
                        }
                    }),
                    Binary::Min => step!(|a: Self, b| if a <= b || a.is_nan() { a } else { b }),
                    Binary::Max => step!(|a: Self, b| if a >= b || a.is_nan() { a } else { b }),
                    Binary::Atan2 => scalar_step!(|a: Self, b| a.atan2(b)),
                    _ => return Operation::ordering::<Self>(op),
                })
            }
        }
    };
}

/// A sine or cosine of `f32`, which leaves huge angles to the C library.
macro_rules! of_angle {
    ($function:ident) => {
        Operation::of::<f32>(|isa, out, [a, ..]| {
            let is_huge = |x: f32| x.abs() > single::LARGEST_ANGLE;
            if any(isa, a, is_huge) {
                map1(Isa::PORTABLE, out, a, |x| if is_huge(x) { x.$function() } else { single::$function(x) });
            } else {
                map1(isa, out, a, single::$function);
            }
        })
    };
}

float_lane!(f32, F32, single, of_angle!(sin), of_angle!(cos));
float_lane!(f64, F64, double, scalar_step!(|x: f64| x.sin()), scalar_step!(|x: f64| x.cos()));
