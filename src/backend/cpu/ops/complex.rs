//! Complex arithmetic. Beyond the four operations, `complex64` is computed wide and rounded once.

use std::f64::consts::{LN_2, LN_10};

use num_complex::{Complex32, Complex64};

use super::{Binary, DType, Isa, Number, Operation, Unary, map1, map2};

macro_rules! complex_lane {
    ($complex:ident, $dtype:ident) => {
        impl Number for $complex {
            const DTYPE: DType = DType::$dtype;

            fn unary(op: Unary) -> Option<Operation> {
                macro_rules! wide {
                    ($function:expr) => {
                        scalar_step!(|z: Self| Self::narrow($function(z.wide())))
                    };
                }
                Some(match op {
                    Unary::Neg => step!(|z: Self| -z),
                    Unary::Conj => step!(|z: Self| z.conj()),
                    Unary::Abs => scalar_step!(|z: Self| z.norm().into()),
                    Unary::Angle => scalar_step!(|z: Self| z.arg().into()),
                    Unary::Sign => scalar_step!(|z: Self| if z == Self::ZERO { z } else { z / z.norm() }),
                    Unary::Round => scalar_step!(|z: Self| Self::new(z.re.round_ties_even(), z.im.round_ties_even())),
                    Unary::Sqrt => wide!(Complex64::sqrt),
                    Unary::Rsqrt => wide!(|z: Complex64| divide(Complex64::ONE, z.sqrt())),
                    Unary::Exp => wide!(Complex64::exp),
                    Unary::Exp2 => wide!(Complex64::exp2),
                    Unary::Expm1 => wide!(|z: Complex64| z.exp() - 1.0),
                    Unary::Log => wide!(Complex64::ln),
                    Unary::Log2 => wide!(|z: Complex64| z.ln() / LN_2),
                    Unary::Log10 => wide!(|z: Complex64| z.ln() / LN_10),
                    Unary::Log1p => wide!(|z: Complex64| (z + 1.0).ln()),
                    Unary::Sin => wide!(Complex64::sin),
                    Unary::Cos => wide!(Complex64::cos),
                    Unary::Tan => wide!(tan),
                    Unary::Asin => wide!(Complex64::asin),
                    Unary::Acos => wide!(Complex64::acos),
                    Unary::Atan => wide!(Complex64::atan),
                    Unary::Sinh => wide!(Complex64::sinh),
                    Unary::Cosh => wide!(Complex64::cosh),
                    Unary::Tanh => wide!(tanh),
                    Unary::Sigmoid => wide!(|z: Complex64| divide(Complex64::ONE, (-z).exp() + 1.0)),
                    Unary::IsNan => test!(|z: Self| z.is_nan()),
                    Unary::IsInf => test!(|z: Self| z.re.is_infinite() || z.im.is_infinite()),
                    Unary::IsFinite => test!(|z: Self| z.is_finite()),
                    Unary::Not | Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Erf => return None,
                })
            }

            fn binary(op: Binary) -> Option<Operation> {
                Some(match op {
                    Binary::Add => step!(|a: Self, b| a + b),
                    Binary::Sub => step!(|a: Self, b| a - b),
                    Binary::Mul => step!(|a: Self, b| a * b),
                    Binary::Div => scalar_step!(|a: Self, b| Self::narrow(divide(a.wide(), b.wide()))),
                    Binary::Pow => scalar_step!(|a: Self, b| Self::narrow(power(a.wide(), b.wide()))),
                    _ => return None,
                })
            }
        }

        impl Widen for $complex {
            fn wide(self) -> Complex64 {
                Complex64::new(self.re.into(), self.im.into())
            }

            fn narrow(z: Complex64) -> Self {
                Self::new(z.re as _, z.im as _)
            }
        }
    };
}

trait Widen {
    fn wide(self) -> Complex64;

    fn narrow(z: Complex64) -> Self;
}

complex_lane!(Complex32, C64);
complex_lane!(Complex64, C128);

/// Smith's division, which does not overflow by squaring the divisor.
fn divide(a: Complex64, b: Complex64) -> Complex64 {
    if b == Complex64::ZERO {
        a / 0.0
    } else if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex64::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex64::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im)
    }
}

/// Small whole powers are multiplied out, so that `1j ** 2` is exactly -1.
fn power(base: Complex64, exponent: Complex64) -> Complex64 {
    if exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() < 100.0 {
        base.powi(exponent.re as i32)
    } else {
        base.powc(exponent)
    }
}

/// Far from the imaginary axis, the usual quotient is infinity over infinity.
fn tanh(z: Complex64) -> Complex64 {
    match z.re.abs() {
        20.0.. => Complex64::new(z.re.signum(), 2.0 * (2.0 * z.im).sin() * (-2.0 * z.re.abs()).exp()),
        _ => z.tanh(),
    }
}

fn tan(z: Complex64) -> Complex64 {
    let turned = tanh(Complex64::new(-z.im, z.re));
    Complex64::new(turned.im, -turned.re)
}
