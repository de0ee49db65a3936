//! Elementwise functions of two operands that broadcast: the operators by name, and their neighbours.

use crate::backend::Binary::{self, *};
use crate::backend::Unary::{Abs, Cos, Exp, IsInf, IsNan, Log, Log1p, Sin, Sqrt};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::arithmetic::{Formula, Math, Operand, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value};
use crate::layout::broadcast_shapes;
use crate::tensor::Tensor;

/// A row for a function of both libraries that is also a method of PyTorch's, with any other spellings.
macro_rules! pair {
    ($name:literal $($other:literal)?, $summary:literal, $run:expr) => {
        row! { spellings: concat!("*.", $name, " Tensor.", $name $(, " ", $other)?),
            signature: "x|input, other|exponent, *, out=None, dtype=None", effect: Computes,
            summary: $summary, example: concat!("np.", $name, "(np.arange(4), 2)"), run: $run }
    };
}

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.add Tensor.add", signature: "x|input, other, *, alpha=1, out=None, dtype=None",
        effect: Computes,
        summary: "x + alpha * other.", example: "torch.add(torch.arange(3), 10)", run: |call| scaled(call, Add) },
    row! { spellings: "*.subtract Tensor.subtract torch.sub Tensor.sub",
        signature: "x|input, other, *, alpha=1, out=None, dtype=None", effect: Computes,
        summary: "x - alpha * other.", example: "torch.arange(3).sub(1)", run: |call| scaled(call, Sub) },
    pair!("multiply" "torch.mul Tensor.mul", "x * other.", |call| apply(call, Mul)),
    row! { spellings: "*.divide *.true_divide torch.div Tensor.divide Tensor.true_divide Tensor.div",
        signature: "x|input, other, *, rounding_mode=None, out=None, dtype=None", effect: Computes,
        summary: "x / other, which rounding_mode can round: \"floor\" or \"trunc\".",
        example: "torch.div(torch.arange(5), 2, rounding_mode=\"floor\")", run: divide },
    pair!("floor_divide", "x // other, rounded down.", |call| apply(call, FloorDiv)),
    pair!("remainder" "np.mod", "x % other, with the sign of other.", |call| apply(call, Rem)),
    pair!("fmod", "C's remainder, with the sign of x.", |call| apply(call, Fmod)),
    pair!("pow" "np.power", "x ** other.", |call| apply(call, Pow)),
    pair!("maximum", "The greater of each pair; NaN wins.", |call| apply(call, Max)),
    pair!("minimum", "The lesser of each pair; NaN wins.", |call| apply(call, Min)),
    pair!("fmax", "The greater of each pair; NaN loses.", |call| ignoring_nan(call, Max)),
    pair!("fmin", "The lesser of each pair; NaN loses.", |call| ignoring_nan(call, Min)),
    pair!("atan2" "*.arctan2 Tensor.arctan2", "The angle of the point (other, x).", |call| apply(call, Atan2)),
    pair!("hypot", "The length of (x, other).", |call| in_floats(call, hypotenuse)),
    pair!("logaddexp", "log(exp(x) + exp(other)), without overflow.", |call| in_floats(call, log_of_sum)),
    pair!("bitwise_and", "x & other.", |call| apply(call, And)),
    pair!("bitwise_or", "x | other.", |call| apply(call, Or)),
    pair!("bitwise_xor", "x ^ other.", |call| apply(call, Xor)),
    pair!("bitwise_left_shift" "np.left_shift", "x << other.", |call| apply(call, Shl)),
    pair!("bitwise_right_shift" "np.right_shift", "x >> other.", |call| apply(call, Shr)),
    pair!("logical_and", "Where both are nonzero.", |call| logical(call, And)),
    pair!("logical_or", "Where either is nonzero.", |call| logical(call, Or)),
    pair!("logical_xor", "Where exactly one is nonzero.", |call| logical(call, Xor)),
    row! { spellings: "torch.eq Tensor.eq np.equal", signature: "x|input, other, *, out=None", effect: Computes,
        summary: "x == other, for each element.", example: "torch.arange(4).eq(2)", run: |call| apply(call, Eq) },
    pair!("not_equal" "torch.ne Tensor.ne", "x != other.", |call| apply(call, Ne)),
    pair!("less" "torch.lt Tensor.lt", "x < other.", |call| apply(call, Lt)),
    pair!("less_equal" "torch.le Tensor.le", "x <= other.", |call| apply(call, Le)),
    pair!("greater" "torch.gt Tensor.gt", "x > other.", |call| apply(call, Gt)),
    pair!("greater_equal" "torch.ge Tensor.ge", "x >= other.", |call| apply(call, Ge)),
    row! { spellings: "torch.xlogy Tensor.xlogy torch.special.xlogy", signature: "x|input, other, *, out=None",
        effect: Computes,
        summary: "x * log(other), and 0 where x is 0.",
        example: "torch.xlogy(torch.arange(3), torch.arange(3.0))",
        run: |call| in_floats(call, |x, y| (term(x).with(Eq, 0) & !term(y).apply(IsNan)).choose(0, term(x) * term(y).apply(Log))) },
    row! { spellings: "torch.lerp Tensor.lerp", signature: "x|input, end, weight", effect: Computes,
        summary: "x + weight * (end - x).",
        example: "torch.lerp(torch.zeros(3), torch.ones(3), 0.25)", run: |call| {
        let [x, end, weight] = call.operands(["x", "end", "weight"])?;
        call.returns_formula(term(&x) + (term(end) - x) * weight)
    } },
    row! { spellings: "torch.addcmul Tensor.addcmul", signature: "x|input, tensor1, tensor2, *, value=1",
        effect: Computes,
        summary: "x + value * tensor1 * tensor2.",
        example: "torch.addcmul(torch.ones(3), torch.ones(3), torch.arange(3.0), value=2)",
        run: |call| add_scaled(call, Mul) },
    row! { spellings: "torch.addcdiv Tensor.addcdiv", signature: "x|input, tensor1, tensor2, *, value=1",
        effect: Computes,
        summary: "x + value * tensor1 / tensor2.",
        example: "torch.addcdiv(torch.ones(3), torch.arange(3.0), torch.tensor(4.0), value=2)",
        run: |call| add_scaled(call, Div) },
    row! { spellings: "torch.complex", signature: "real, imag", effect: Computes,
        summary: "Complex numbers from their real and imaginary parts.",
        example: "torch.complex(torch.ones(2), torch.arange(2.0))", run: |call| {
        let parts = complex_parts(call, ["real", "imag"])?;
        let result = call.math().fused(|math| interleave(math, parts))?;
        call.returns(result)
    } },
    row! { spellings: "torch.polar", signature: "abs, angle", effect: Computes,
        summary: "Complex numbers from their magnitudes and angles.",
        example: "torch.polar(torch.ones(4), torch.arange(4) * math.pi / 2)", run: |call| {
        let [length, angle] = complex_parts(call, ["abs", "angle"])?;
        let result = call.math().fused(|math| {
            let [real, imaginary] = [Cos, Sin].map(|op| math.evaluate(term(&length) * term(&angle).apply(op)));
            interleave(math, [real?, imaginary?])
        })?;
        call.returns(result)
    } },
];

/// Both operands, converted if NumPy's `dtype` says what to compute in.
fn pair(call: &mut Call) -> Result<[Operand; 2]> {
    let operands = call.operands(["x", "other"])?;
    let Some(dtype) = call.optional::<DType>("dtype")? else { return Ok(operands) };
    let [a, b] = operands.map(|operand| match operand {
        _ if operand.dtype(call.rules).family() > dtype.family() => {
            bail!("{} cannot compute with {} as {dtype}", call.name, operand.dtype(call.rules))
        }
        Operand::Number(number) => Tensor::scalar(number, dtype),
        Operand::Tensor(x) => call.math().converted(&x, dtype),
    });
    Ok([a?.into(), b?.into()])
}

fn apply(call: &mut Call, op: Binary) -> Result<Value> {
    let [a, b] = pair(call)?;
    if call.rules == Rules::Torch && matches!(op, Min | Max) && (a.as_tensor().is_none() || b.as_tensor().is_none()) {
        return Err(error!("PyTorch's {} needs two tensors", call.name).with_fix("x.clamp(min=…, max=…) takes numbers"));
    }
    call.returns_formula(term(a).with(op, b))
}

fn scaled(call: &mut Call, op: Binary) -> Result<Value> {
    let Some(alpha) = call.optional::<Scalar>("alpha")? else { return apply(call, op) };
    let [a, b] = pair(call)?;
    let dtype = call.math().common_dtype(&[&a, &b]);
    if alpha.family() > dtype.family() {
        bail!("alpha is of a higher kind than the result, which is {dtype}");
    }
    let mut math = call.math();
    let result = math.evaluate(term(a).with(op, term(b) * alpha)).and_then(|sum| math.converted(&sum, dtype))?;
    call.returns_via_out(result)
}

fn add_scaled(call: &mut Call, op: Binary) -> Result<Value> {
    let ([x, a, b], value) = (call.operands(["x", "tensor1", "tensor2"])?, call.get::<Scalar>("value")?);
    call.returns_formula(term(x) + (term(a) * value).with(op, b))
}

fn divide(call: &mut Call) -> Result<Value> {
    match call.optional::<String>("rounding_mode")?.as_deref() {
        None => apply(call, Div),
        Some("floor") => apply(call, FloorDiv),
        Some("trunc") => apply(call, TruncDiv),
        Some(other) => bail!("rounding_mode is None, \"floor\" or \"trunc\", not {other:?}"),
    }
}

fn logical(call: &mut Call, op: Binary) -> Result<Value> {
    let [a, b] = pair(call)?.map(|operand| term(operand).with(Ne, false));
    call.returns_formula(a.with(op, b))
}

fn ignoring_nan(call: &mut Call, op: Binary) -> Result<Value> {
    let [a, b] = pair(call)?;
    let unless_nan = |x: &Operand, other: &Operand| term(x).apply(IsNan).choose(other, x);
    call.returns_formula(unless_nan(&a, &b).with(op, unless_nan(&b, &a)))
}

/// A formula of both operands in double precision, rounded to the float that they promote to.
fn in_floats(call: &mut Call, formula: fn(&Tensor, &Tensor) -> Formula) -> Result<Value> {
    let [a, b] = pair(call)?;
    let result = call.math().fused(|math| {
        let dtype = math.float_dtype(&a, &b);
        if dtype.family() == Family::Complex {
            bail!("this function takes real numbers, not {dtype}");
        }
        let [a, b] = [a, b].map(|x| x.into_tensor(Rules::NumPy).and_then(|x| math.converted(&x, DType::F64)));
        let result = math.evaluate(formula(&a?, &b?))?;
        math.converted(&result, dtype)
    })?;
    call.returns_via_out(result)
}

/// Scaling by the longer side keeps the squares from overflowing.
fn hypotenuse(a: &Tensor, b: &Tensor) -> Formula {
    let side = |op| term(a).apply(Abs).with(op, term(b).apply(Abs));
    let length = side(Max) * ((side(Min) / side(Max)).with(Pow, 2) + 1).apply(Sqrt);
    (term(a).apply(IsInf) | term(b).apply(IsInf)).choose(f64::INFINITY, side(Max).with(Eq, 0).choose(0, length))
}

fn log_of_sum(a: &Tensor, b: &Tensor) -> Formula {
    let gap = term(a).with(Eq, b).choose(0, (term(a) - b).apply(Abs));
    term(a).with(Max, b) + (-gap).apply(Exp).apply(Log1p)
}

fn complex_parts(call: &mut Call, parameters: [&str; 2]) -> Result<[Tensor; 2]> {
    let (a, b) = (call.tensor(parameters[0])?, call.tensor(parameters[1])?);
    if a.dtype() != b.dtype() || !matches!(a.dtype(), DType::F32 | DType::F64) {
        return Err(error!(
            "{} needs two float32 or two float64 tensors, not {} and {}",
            call.name,
            a.dtype(),
            b.dtype()
        )
        .with_fix("convert both with .float()"));
    }
    Ok([a, b])
}

/// Lays the parts side by side: `real + 1j * imag` would turn an infinity into NaN.
fn interleave(math: &mut Math, parts: [Tensor; 2]) -> Result<Tensor> {
    let shape = broadcast_shapes(&[parts[0].shape(), parts[1].shape()])?;
    let [real, imaginary] = parts.map(|part| part.broadcast_to(&shape));
    let (real, imaginary, last) = (real?, imaginary?, shape.len());
    let mut order = math.rules.result_order(&[real.layout().clone(), imaginary.layout().clone()]);
    order.push(last);
    let pairs = [real.unsqueeze(last)?, imaginary.unsqueeze(last)?];
    let dtype = math.rules.promote(real.dtype(), DType::C64);
    Tensor::concatenate(math.context, &pairs, last, real.dtype(), &order)?.reinterpret(dtype)?.squeeze(&[last])
}
