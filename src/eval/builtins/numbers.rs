//! Python's `math` module, and the limits of each dtype.

use super::Effect::Answers;
use super::python::truncated;
use super::{Builtin, row};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::call::Call;
use crate::eval::{Rules, Value, arithmetic, sequence, show};
use crate::syntax::ast::BinaryOp;
use crate::tensor::Tensor;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "math.sqrt math.exp math.log2 math.log10 math.log1p math.sin math.cos math.tan math.asin math.acos math.atan math.tanh math.erf math.fabs math.radians math.degrees",
        signature: "x", effect: Answers,
        summary: "A function of one number.", example: "1 / math.sqrt(64)", run: of_one },
    row! { spellings: "math.pow math.atan2 math.hypot math.fmod math.copysign", signature: "x, y", effect: Answers,
        summary: "A function of two numbers.", example: "math.hypot(3, 4)", run: of_two },
    row! { spellings: "math.log", signature: "x, base=e", effect: Answers,
        summary: "The logarithm.", example: "math.log(1024, 2)", run: log },
    row! { spellings: "math.floor math.ceil math.trunc", signature: "x", effect: Answers,
        summary: "Rounds to an int.", example: "math.ceil(7 / 2)", run: to_integer },
    row! { spellings: "math.isnan math.isinf math.isfinite", signature: "x", effect: Answers,
        summary: "What kind of float a number is.", example: "math.isinf(float(\"inf\"))", run: classify },
    row! { spellings: "math.isclose", signature: "a, b, *, rel_tol=1e-9, abs_tol=0.0", effect: Answers,
        summary: "Whether two numbers are nearly equal.", example: "math.isclose(0.1 + 0.2, 0.3)", run: is_close },
    row! { spellings: "math.prod", signature: "x, *, start=1", effect: Answers,
        summary: "The product of a sequence.", example: "math.prod(ones(2, 3).shape)", run: product },
    row! { spellings: "math.gcd math.lcm", signature: "*integers", effect: Answers,
        summary: "The greatest common divisor, or the least common multiple.",
        example: "math.gcd(12, 8)", run: common },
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

fn of_one(call: &mut Call) -> Result<Value> {
    let x: f64 = call.get("x")?;
    let function: fn(f64) -> f64 = match call.name {
        "sqrt" => f64::sqrt,
        "exp" => f64::exp,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "log1p" => f64::ln_1p,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "tanh" => f64::tanh,
        "erf" => libm::erf,
        "radians" => f64::to_radians,
        "degrees" => f64::to_degrees,
        _ => f64::abs,
    };
    checked(call, &[x], function(x))
}

fn of_two(call: &mut Call) -> Result<Value> {
    let (x, y): (f64, f64) = (call.get("x")?, call.get("y")?);
    let result = match call.name {
        "pow" => x.powf(y),
        "atan2" => x.atan2(y),
        "hypot" => x.hypot(y),
        "fmod" => x % y,
        _ => x.copysign(y),
    };
    checked(call, &[x, y], result)
}

fn log(call: &mut Call) -> Result<Value> {
    let x: f64 = call.get("x")?;
    match call.optional::<f64>("base")? {
        Some(base) => checked(call, &[x, base], x.ln() / base.ln()),
        None => checked(call, &[x], x.ln()),
    }
}

fn to_integer(call: &mut Call) -> Result<Value> {
    if let Some(integer) = call.get::<Scalar>("x")?.as_integer() {
        return Ok(integer.into());
    }
    let x: f64 = call.get("x")?;
    truncated(match call.name {
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        _ => x,
    })
}

fn classify(call: &mut Call) -> Result<Value> {
    let x: f64 = call.get("x")?;
    Ok(Value::Bool(match call.name {
        "isnan" => x.is_nan(),
        "isinf" => x.is_infinite(),
        _ => x.is_finite(),
    }))
}

fn is_close(call: &mut Call) -> Result<Value> {
    let (a, b): (f64, f64) = (call.get("a")?, call.get("b")?);
    let allowed = (call.get_or("rel_tol", 1e-9)? * a.abs().max(b.abs())).max(call.get_or("abs_tol", 0.0)?);
    Ok((a == b || (a.is_finite() && b.is_finite() && (a - b).abs() <= allowed)).into())
}

fn product(call: &mut Call) -> Result<Value> {
    let (factors, start) = (call.get("x")?, call.get_or("start", Value::Int(1))?);
    let factors = sequence::items(call.context, &factors)?;
    factors.iter().try_fold(start, |so_far, factor| arithmetic::binary(call.context, BinaryOp::Mul, &so_far, factor))
}

fn common(call: &mut Call) -> Result<Value> {
    let gcd = num_integer::gcd;
    let mut numbers = call.get_or("integers", Vec::new())?.into_iter().map(isize::unsigned_abs);
    let lcm = |a: usize, b: usize| (a / gcd(a, b).max(1)).checked_mul(b);
    let result = if call.name == "gcd" { Some(numbers.fold(0, gcd)) } else { numbers.try_fold(1, lcm) };
    Ok(result.ok_or_else(|| error!("the result does not fit in 64 bits"))?.into())
}

fn float_limits(call: &mut Call) -> Result<Value> {
    let dtype = call.get_or("dtype", DType::F32)?.real();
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
