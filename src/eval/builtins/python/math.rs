//! Python's `math` module, and the limits of each dtype.

use super::basics::truncated;
use super::iteration::fold;
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::{Answers, Iterates};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value, show};
use crate::syntax::ast::BinaryOp;
use crate::tensor::Tensor;

/// A row for a function of `math` that `$apply` runs, with the arguments of its example.
macro_rules! math {
    ($name:ident $arguments:tt, $signature:literal, $summary:literal, $apply:ident($function:expr)) => {
        row! { spellings: concat!("math.", stringify!($name)), signature: $signature, effect: Answers, summary: $summary,
        example: concat!("math.", stringify!($name), stringify!($arguments)), run: |call| $apply(call, $function) }
    };
    (of_one $name:ident $function:expr) => {
        math!($name(0.5), "x", "A function of one number.", of_one($function))
    };
    (of_two $name:ident $function:expr) => {
        math!($name(3, 4), "x, y", "A function of two numbers.", of_two($function))
    };
}

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    math!(of_one sqrt f64::sqrt),
    math!(of_one exp f64::exp),
    math!(of_one log2 f64::log2),
    math!(of_one log10 f64::log10),
    math!(of_one sin f64::sin),
    math!(of_one cos f64::cos),
    math!(of_one tan f64::tan),
    math!(of_one asin f64::asin),
    math!(of_one acos f64::acos),
    math!(of_one atan f64::atan),
    math!(of_one sinh f64::sinh),
    math!(of_one cosh f64::cosh),
    math!(of_one tanh f64::tanh),
    math!(of_one log1p f64::ln_1p),
    math!(of_one expm1 f64::exp_m1),
    math!(of_one erf libm::erf),
    math!(of_one fabs f64::abs),
    math!(of_one radians f64::to_radians),
    math!(of_one degrees f64::to_degrees),
    math!(of_two pow f64::powf),
    math!(of_two atan2 f64::atan2),
    math!(of_two hypot f64::hypot),
    math!(of_two fmod libm::fmod),
    math!(of_two copysign f64::copysign),
    row! { spellings: "math.log", signature: "x, base=e", effect: Answers,
        summary: "The logarithm.", example: "math.log(1024, 2)", run: log },
    math!(floor(-3.5), "x", "Rounds to an int.", to_integer(f64::floor)),
    math!(ceil(-3.5), "x", "Rounds to an int.", to_integer(f64::ceil)),
    math!(trunc(-3.5), "x", "Rounds to an int.", to_integer(f64::trunc)),
    math!(isnan(math.inf), "x", "What kind of float a number is.", classify(f64::is_nan)),
    math!(isinf(math.inf), "x", "What kind of float a number is.", classify(f64::is_infinite)),
    math!(isfinite(math.inf), "x", "What kind of float a number is.", classify(f64::is_finite)),
    row! { spellings: "math.isclose", signature: "a, b, *, rel_tol=1e-9, abs_tol=0.0", effect: Answers,
        summary: "Whether two numbers are nearly equal.", example: "math.isclose(0.1 + 0.2, 0.3)", run: is_close },
    row! { spellings: "math.prod", signature: "x, *, start=1", effect: Iterates,
        summary: "The product of a sequence.", example: "math.prod(ones(2, 3).shape)",
        run: |call| call.iter("x").and_then(|factors| fold(call, BinaryOp::Mul, call.value("start"), factors)) },
    row! { spellings: "math.gcd", signature: "*integers", effect: Answers,
        summary: "The greatest common divisor.", example: "math.gcd(12, 8)",
        run: |call| Ok(magnitudes(call)?.fold(0, num_integer::gcd).into()) },
    row! { spellings: "math.lcm", signature: "*integers", effect: Answers,
        summary: "The least common multiple.", example: "math.lcm(4, 6)", run: least_common_multiple },
    row! { spellings: "math.factorial", signature: "n", effect: Answers,
        summary: "The product of the ints up to n.", example: "math.factorial(5)", run: |call| {
            let product = (1..=call.get::<usize>("n")? as i128).try_fold(1, i128::checked_mul);
            product.map(Value::Int).ok_or_else(|| error!("the result does not fit in 128 bits"))
        } },
    row! { spellings: "float.is_integer int.is_integer", signature: "x", effect: Answers,
        summary: "Whether a number is whole.", example: "(2.5).is_integer()",
        run: |call| classify(call, |x| x.fract() == 0.0) },
    row! { spellings: "math.isqrt", signature: "n", effect: Answers,
        summary: "The square root of an int, rounded down.",
        example: "math.isqrt(196)", run: |call| Ok(call.get::<usize>("n")?.isqrt().into()) },
    row! { spellings: "*.finfo", signature: "dtype=float32", effect: Answers,
        summary: "A float dtype's `min`, `max`, `eps`, `tiny` and `bits`.",
        example: "torch.finfo(bfloat16).max", run: float_limits },
    row! { spellings: "*.iinfo", signature: "dtype", effect: Answers,
        summary: "An integer dtype's `min`, `max` and `bits`.", example: "torch.iinfo(int8).min", run: integer_limits },
];

/// Python raises an error where C would give a NaN or an infinity that was not put in.
fn checked(call: &Call, inputs: &[f64], result: f64) -> Result<Value> {
    let is_new = |kind: fn(f64) -> bool| kind(result) && !inputs.iter().copied().any(kind);
    if is_new(f64::is_nan) || is_new(f64::is_infinite) {
        let shown: Vec<_> = inputs.iter().map(|&input| show::float(input)).collect();
        bail!("math.{}({}) has no finite value", call.name, shown.join(", "));
    }
    Ok(result.into())
}

fn of_one(call: &mut Call, function: fn(f64) -> f64) -> Result<Value> {
    let x = call.get("x")?;
    checked(call, &[x], function(x))
}

fn of_two(call: &mut Call, function: fn(f64, f64) -> f64) -> Result<Value> {
    let (x, y) = (call.get("x")?, call.get("y")?);
    checked(call, &[x, y], function(x, y))
}

fn log(call: &mut Call) -> Result<Value> {
    let x: f64 = call.get("x")?;
    match call.optional::<f64>("base")? {
        Some(base) => checked(call, &[x, base], x.ln() / base.ln()),
        None => checked(call, &[x], x.ln()),
    }
}

fn to_integer(call: &mut Call, round: fn(f64) -> f64) -> Result<Value> {
    call.get::<Scalar>("x")?.as_integer().map_or_else(|| truncated(round(call.get("x")?)), |integer| Ok(integer.into()))
}

fn classify(call: &mut Call, test: fn(f64) -> bool) -> Result<Value> {
    Ok(test(call.get("x")?).into())
}

fn is_close(call: &mut Call) -> Result<Value> {
    let (a, b): (f64, f64) = (call.get("a")?, call.get("b")?);
    let allowed = (call.get::<f64>("rel_tol")? * a.abs().max(b.abs())).max(call.get("abs_tol")?);
    Ok((a == b || (a.is_finite() && b.is_finite() && (a - b).abs() <= allowed)).into())
}

fn magnitudes(call: &mut Call) -> Result<impl Iterator<Item = usize> + use<>> {
    Ok(call.get_or("integers", Vec::new())?.into_iter().map(isize::unsigned_abs))
}

fn least_common_multiple(call: &mut Call) -> Result<Value> {
    let multiple = magnitudes(call)?.try_fold(1, |a, b| (a / num_integer::gcd(a, b).max(1)).checked_mul(b));
    Ok(multiple.ok_or_else(|| error!("the result does not fit in 64 bits"))?.into())
}

fn float_limits(call: &mut Call) -> Result<Value> {
    let dtype = call.get::<DType>("dtype")?.real();
    let format = dtype.float_format().ok_or_else(|| error!("{dtype} is no float dtype").with_fix("use iinfo"))?;
    let (max, tiny) = (format.max(), format.smallest_normal());
    let limits = [("min", -max), ("max", max), ("eps", format.epsilon()), ("tiny", tiny), ("smallest_normal", tiny)];
    let mut fields = vec![("bits", Value::from(8 * dtype.size()))];
    for (name, limit) in limits {
        // NumPy's are scalars of the dtype, which matters to promotion.
        let scalar = || Tensor::scalar(Scalar::Float(limit), dtype).map(|scalar| Rules::NumPy.value(scalar));
        fields.push((name, if call.rules == Rules::Torch { limit.into() } else { scalar()? }));
    }
    Ok(Value::record(fields))
}

fn integer_limits(call: &mut Call) -> Result<Value> {
    let dtype: DType = call.get("dtype")?;
    let range = dtype.integer_range().filter(|_| dtype.family() == Family::Integer);
    let (min, max) = range.ok_or_else(|| error!("{dtype} is no integer dtype").with_fix("use finfo"))?;
    Ok(Value::record([("bits", (8 * dtype.size()).into()), ("min", min.into()), ("max", max.into())]))
}
