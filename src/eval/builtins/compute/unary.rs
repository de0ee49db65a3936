//! Functions of each element.

use std::f64::consts::PI;

use crate::backend::Binary::{Div, Eq, Gt, Lt, Max, Min, Mul, Pow};
use crate::backend::Unary::{self, *};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail};
use crate::eval::arithmetic::term;
use crate::eval::builtins::Effect::{Computes, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value};
use crate::tensor::Tensor;

/// A row for a function of `owner` that is also a method of PyTorch's, with any other spellings.
macro_rules! each {
    ($owner:literal $name:literal $($other:literal)?, $summary:literal, $run:expr) => {
        row! { spellings: concat!($owner, ".", $name, " Tensor.", $name $(, " ", $other)?),
            signature: "x|input, *, out=None", effect: Computes,
            summary: $summary, example: concat!("torch.", $name, "(torch.tensor([0.25, 1.0]))"), run: $run }
    };
}

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    each!("*" "abs" "*.absolute Tensor.absolute", "The magnitude of each element.", |call| apply(call, Abs)),
    each!("*" "negative" "torch.neg Tensor.neg", "Each element with the other sign.", |call| apply(call, Neg)),
    each!("*" "sign" "torch.sgn Tensor.sgn", "-1, 0 or 1, by the sign of each element.", |call| apply(call, Sign)),
    each!("*" "floor", "Rounds down.", |call| apply(call, Floor)),
    each!("*" "ceil", "Rounds up.", |call| apply(call, Ceil)),
    each!("*" "trunc" "*.fix Tensor.fix", "Rounds towards zero.", |call| apply(call, Trunc)),
    row! { spellings: "*.round .round np.around", signature: "x|input|a, decimals=0, *, out=None", effect: Computes,
        summary: "Rounds to the nearest, and a tie to the even neighbour.",
        example: "torch.tensor([0.5, 1.5, 2.5]).round()", run: round },
    row! { spellings: "np.rint", signature: "x, *, out=None", effect: Computes,
        summary: "Rounds to the nearest whole number, as a float.",
        example: "np.rint([0.5, 1.5])", run: |call| call.returns_upcast(|x| term(x).apply(Round)) },
    each!("torch" "frac", "What is left after rounding towards zero.", |call| {
        let x = call.tensor("x")?;
        call.returns_formula(term(&x) - term(&x).apply(Trunc))
    }),
    each!("*" "square", "Each element times itself.", |call| {
        let x = call.tensor("x")?;
        let is_numpy_bool = x.dtype() == DType::Bool && call.rules == Rules::NumPy;
        call.returns_formula(term(x).with(Pow, if is_numpy_bool { term(true) } else { term(2) }))
    }),
    each!("*" "sqrt", "The square root.", |call| apply(call, Sqrt)),
    each!("torch" "rsqrt", "One over the square root.", |call| apply(call, Rsqrt)),
    each!("*" "reciprocal", "One over each element; NumPy keeps integers, and so gives mostly 0.", reciprocal),
    each!("*" "exp", "e to the power of each element.", |call| apply(call, Exp)),
    each!("*" "exp2", "2 to the power of each element.", |call| apply(call, Exp2)),
    each!("*" "expm1", "exp(x) - 1, accurate near 0.", |call| apply(call, Expm1)),
    each!("*" "log", "The natural logarithm.", |call| apply(call, Log)),
    each!("*" "log2", "The logarithm to base 2.", |call| apply(call, Log2)),
    each!("*" "log10", "The logarithm to base 10.", |call| apply(call, Log10)),
    each!("*" "log1p", "log(1 + x), accurate near 0.", |call| apply(call, Log1p)),
    each!("*" "sin", "The sine of angles in radians.", |call| apply(call, Sin)),
    each!("*" "cos", "The cosine of angles in radians.", |call| apply(call, Cos)),
    each!("*" "tan", "The tangent of angles in radians.", |call| apply(call, Tan)),
    each!("*" "asin" "*.arcsin Tensor.arcsin", "The inverse sine.", |call| apply(call, Asin)),
    each!("*" "acos" "*.arccos Tensor.arccos", "The inverse cosine.", |call| apply(call, Acos)),
    each!("*" "atan" "*.arctan Tensor.arctan", "The inverse tangent.", |call| apply(call, Atan)),
    each!("*" "sinh", "The hyperbolic sine.", |call| apply(call, Sinh)),
    each!("*" "cosh", "The hyperbolic cosine.", |call| apply(call, Cosh)),
    each!("*" "tanh" "F.tanh", "The hyperbolic tangent.", |call| apply(call, Tanh)),
    each!("*" "atanh" "*.arctanh Tensor.arctanh", "The inverse hyperbolic tangent.",
        |call| call.returns_upcast(|x| (term(x).apply(Log1p) - (-term(x)).apply(Log1p)) / 2)),
    each!("torch" "sigmoid" "F.sigmoid", "1 / (1 + exp(-x)).", |call| apply(call, Sigmoid)),
    each!("torch" "erf", "The error function.", |call| apply(call, Erf)),
    each!("*" "deg2rad" "np.radians", "Degrees as radians.", |call| call.returns_upcast(|x| term(x) * (PI / 180.0))),
    each!("*" "rad2deg" "np.degrees", "Radians as degrees.", |call| call.returns_upcast(|x| term(x) * (180.0 / PI))),
    each!("*" "isnan", "Which elements are NaN.", |call| apply(call, IsNan)),
    each!("*" "isinf", "Which elements are infinite.", |call| apply(call, IsInf)),
    each!("*" "isfinite", "Which elements are neither NaN nor infinite.", |call| apply(call, IsFinite)),
    each!("*" "isposinf", "Which elements are +inf.", |call| {
        let x = call.tensor("x")?;
        call.returns_formula(term(&x).apply(IsInf) & term(&x).with(Gt, 0))
    }),
    each!("*" "isneginf", "Which elements are -inf.", |call| {
        let x = call.tensor("x")?;
        call.returns_formula(term(&x).apply(IsInf) & term(&x).with(Lt, 0))
    }),
    each!("*" "logical_not", "Which elements are zero.", |call| {
        let x = call.tensor("x")?;
        call.returns_formula(term(x).with(Eq, false))
    }),
    row! { spellings: "*.bitwise_not Tensor.bitwise_not np.invert np.bitwise_invert",
        signature: "x|input, *, out=None", effect: Computes,
        summary: "~x: inverts a mask, or every bit of an integer.",
        example: "torch.bitwise_not(torch.arange(3))", run: |call| apply(call, Not) },
    row! { spellings: "*.positive Tensor.positive", signature: "x|input", effect: ViewsOrCopies,
        summary: "+x: the tensor itself in PyTorch, a copy in NumPy.",
        example: "np.positive([1, -2])", run: |call| {
        let x = call.tensor("x")?;
        let result = call.math().positive(&x)?;
        call.returns(result)
    } },
    row! { spellings: "torch.conj .conj ndarray.conjugate torch.conj_physical Tensor.conj_physical",
        signature: "x|input", effect: ViewsOrCopies,
        summary: "The complex conjugate; a real tensor is handed back as it is.",
        example: "torch.tensor([1 + 2j]).conj()", run: conjugate },
    row! { spellings: "np.conj np.conjugate", signature: "x|input", effect: Computes,
        summary: "The complex conjugate, in new memory.",
        example: "np.conj([1 + 2j])", run: |call| apply(call, Conj) },
    each!("*" "angle", "The angle of each complex number, in radians.", |call| apply(call, Angle)),
    row! { spellings: "*.nan_to_num Tensor.nan_to_num", signature: "x|input, nan=0.0, posinf=None, neginf=None",
        effect: Computes,
        summary: "Replaces NaN by a number, and infinities by the largest finite values.",
        example: "torch.nan_to_num(torch.tensor([1.0, 0.0]) / 0)", run: nan_to_num },
    row! { spellings: "torch.logit Tensor.logit torch.special.logit", signature: "x|input, eps=None",
        effect: Computes,
        summary: "The inverse of sigmoid, with x kept eps away from 0 and 1.",
        example: "torch.logit(torch.tensor([0.0, 0.75]), 0.1)", run: |call| {
        let eps = call.optional::<f64>("eps")?;
        let share = |x: &Tensor| eps.iter().fold(term(x), |x, eps| x.with(Max, *eps).with(Min, 1.0 - eps));
        call.returns_upcast(|x| (share(x) / (term(1) - share(x))).apply(Log))
    } },
    each!("*" "sinc", "sin(πx) / πx, and 1 at 0.",
        |call| call.returns_upcast(|x| term(x).with(Eq, 0).choose(1, (term(x) * PI).apply(Sin) / (term(x) * PI)))),
];

fn apply(call: &mut Call, op: Unary) -> Result<Value> {
    let x = call.tensor("x")?;
    call.returns_formula(term(x).apply(op))
}

fn round(call: &mut Call) -> Result<Value> {
    let (x, decimals) = (call.tensor("x")?, call.get::<isize>("decimals")?);
    if decimals == 0 || (decimals > 0 && !x.dtype().is_inexact()) {
        return apply(call, Round);
    }
    let scale = 10f64.powf(decimals.abs() as f64);
    let (there, back) = if decimals > 0 { (Mul, Div) } else { (Div, Mul) };
    let rounded = |x: &_| term(x).with(there, scale).apply(Round).with(back, scale);
    if call.rules == Rules::Torch && x.dtype().is_inexact() {
        return call.returns_upcast(rounded);
    }
    let mut math = call.math();
    let result = math.evaluate(rounded(&x)).and_then(|result| math.converted(&result, x.dtype()))?;
    call.returns_via_out(result)
}

fn reciprocal(call: &mut Call) -> Result<Value> {
    let x = call.tensor("x")?;
    let stays_whole = call.rules == Rules::NumPy && !x.dtype().is_inexact();
    call.returns_formula(term(true).with(if stays_whole { crate::backend::Binary::TruncDiv } else { Div }, x))
}

fn conjugate(call: &mut Call) -> Result<Value> {
    let x = call.tensor("x")?;
    if x.dtype().family() != Family::Complex {
        return call.returns(x.alias("conj", "a real number is its own conjugate")?);
    }
    apply(call, Conj)
}

fn nan_to_num(call: &mut Call) -> Result<Value> {
    let x = call.tensor("x")?;
    let Some(format) = x.dtype().float_format() else {
        let copy = call.math().cast(&x, x.dtype())?;
        return call.returns(copy);
    };
    if x.dtype().family() == Family::Complex {
        bail!("nan_to_num takes real numbers here: apply it to x.real and x.imag");
    }
    let (nan, largest) = (call.get::<f64>("nan")?, format.max());
    let (high, low) = (call.get_or("posinf", largest)?, call.get_or("neginf", -largest)?);
    let is = |infinity: f64| term(&x).with(Eq, Scalar::Float(infinity));
    let finite = is(f64::INFINITY).choose(high, is(f64::NEG_INFINITY).choose(low, &x));
    call.returns_formula(term(&x).apply(IsNan).choose(nan, finite))
}
