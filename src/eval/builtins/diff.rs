//! Comparing tensors, and containers of them.

use super::Effect::Answers;
use super::{Builtin, row};
use crate::error::{Result, bail, error};
use crate::eval::call::Call;
use crate::eval::diff::{Comparison, Labels, Side};
use crate::eval::{Array, Value};
use crate::inspect::diff::Options;
use crate::inspect::diff::model::Request;
use crate::inspect::{self, Tolerance};
use crate::tensor::{Compared, Context, Exhibit};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "diff", signature: "a, b, rtol=None, atol=None", effect: Answers,
        summary: "How b differs from the reference a, with the cause and an expression that undoes it; for dicts, whether b is the same model, and where it breaks.",
        example: "diff(arange(6).view(2, 3), arange(6).view(2, 3).T)[\"fix\"]", run: diff },
    row! { spellings: "assert_close", signature: "a, b, rtol=None, atol=None", effect: Answers,
        summary: "Fails with the report of `diff` unless b equals the reference a within tolerance.",
        example: "assert_close(ones(3), ones(3) + 1e-7)", run: assert_close },
    row! { spellings: "torch.testing.assert_close",
        signature: "actual, expected, *, rtol=None, atol=None, equal_nan=False, check_device=True, check_dtype=True, \
         check_stride=False, msg=None", effect: Answers,
        summary: "As `assert_close`, but the reference comes second, NaN matches nothing, and dtypes and devices must agree.",
        example: "torch.testing.assert_close(ones(3) + 1e-7, ones(3))", run: torch_assert_close },
    row! { spellings: "np.testing.assert_allclose",
        signature: "actual, desired, rtol=1e-7, atol=0, equal_nan=True, err_msg=''", effect: Answers,
        summary: "As `assert_close`, but the reference comes second, and a single number stands for any shape.",
        example: "np.testing.assert_allclose(np.ones(3), 1)", run: numpy_assert_allclose },
    row! { spellings: "np.testing.assert_array_equal", signature: "actual, desired, err_msg=''", effect: Answers,
        summary: "As `np.testing.assert_allclose`, with no tolerance.",
        example: "np.testing.assert_array_equal(np.arange(3), [0, 1, 2])", run: |call| numpy_assert(call, 0.0) },
];

/// A preview spends this much of its budget on each element, for the search that may follow.
const COST_OF_AN_ELEMENT: usize = 256;

fn diff(call: &mut Call) -> Result<Value> {
    let (options, [a, b]) = (options(call)?, operands(call, ["a", "b"])?);
    Ok(compare(call.context, &a, &b, options)?.to_value())
}

fn assert_close(call: &mut Call) -> Result<Value> {
    let (options, [a, b]) = (options(call)?, operands(call, ["a", "b"])?);
    compare(call.context, &a, &b, options)?.assert(["", ""]).map(Value::from)
}

fn torch_assert_close(call: &mut Call) -> Result<Value> {
    let (options, [a, b]) = (options(call)?, operands(call, ["expected", "actual"])?);
    if options.rtol.is_some() != options.atol.is_some() {
        bail!("PyTorch takes both rtol and atol, or neither");
    }
    let (expected, actual) = (Side::as_stored(&a)?.leaves, Side::as_stored(&b)?.leaves);
    let arrays = expected.iter().filter_map(|(name, a)| a.as_array().zip(actual.get(name)?.as_array()));
    for (a, b) in arrays {
        let attributes = [
            ("check_device", a.device().to_string(), b.device().to_string()),
            ("check_dtype", a.dtype().to_string(), b.dtype().to_string()),
            ("check_stride", format!("{:?}", a.layout().strides()), format!("{:?}", b.layout().strides())),
        ];
        for (flag, expected, actual) in attributes {
            if call.get::<bool>(flag)? && expected != actual {
                let refusal = error!("the {} is {actual}, and {expected} is expected", &flag["check_".len()..]);
                return Err(refusal.with_fix(format!("{flag}=False compares the values alone")));
            }
        }
    }
    let equal_nan = call.get("equal_nan")?;
    assert_as_library(call, [a, b], options, equal_nan, ["expected", "actual"], "msg")
}

fn numpy_assert_allclose(call: &mut Call) -> Result<Value> {
    numpy_assert(call, 1e-7)
}

fn numpy_assert(call: &mut Call, rtol: f64) -> Result<Value> {
    let given = options(call)?;
    let options = Options { rtol: given.rtol.or(Some(rtol)), atol: given.atol.or(Some(0.0)), ..given };
    let (a, b): (Array, Array) = (call.get("desired")?, call.get("actual")?);
    let stretched = |own: &Array, other: &Array| -> Result<Value> {
        Ok(own.rules.value(if own.rank() == 0 { own.broadcast_to(other.shape())? } else { own.tensor.clone() }))
    };
    let equal_nan = call.get_or("equal_nan", true)?;
    assert_as_library(
        call,
        [stretched(&a, &b)?, stretched(&b, &a)?],
        options,
        equal_nan,
        ["desired", "actual"],
        "err_msg",
    )
}

fn assert_as_library(
    call: &mut Call,
    [a, b]: [Value; 2],
    options: Options,
    equal_nan: bool,
    labels: Labels,
    message_parameter: &str,
) -> Result<Value> {
    let mut outcome = compare(call.context, &a, &b, options)?.assert(labels);
    for array in Side::as_stored(&a)?.leaves.values().filter_map(Value::as_array).filter(|_| !equal_nan) {
        if outcome.is_ok() && inspect::health(&array, &call.context.task)?.nan > 0 {
            outcome = Err(error!("both hold NaN, which matches nothing").with_fix("equal_nan=True lets NaN match NaN"));
        }
    }
    match call.optional::<String>(message_parameter)?.filter(|message| !message.is_empty()) {
        Some(message) => outcome.map_err(|error| error.about(message)),
        None => outcome,
    }
    .map(Value::from)
}

fn options(call: &mut Call) -> Result<Options> {
    let mut tolerance = |name: &str| match call.optional::<f64>(name)? {
        Some(value) if value.is_nan() || value < 0.0 => Err(error!("{name} must be 0 or more, not {value}")),
        value => Ok(value),
    };
    Ok(Options { rtol: tolerance("rtol")?, atol: tolerance("atol")?, shapes_only: false })
}

/// Two containers of tensors, or else two tensors.
fn operands(call: &mut Call, names: [&str; 2]) -> Result<[Value; 2]> {
    let is_container = |value: &Value| match value.as_sequence() {
        Some(items) => items.iter().any(|item| matches!(item, Value::Array(_) | Value::Dict(_))),
        None => matches!(value, Value::Dict(_)),
    };
    match names.map(|name| call.given(name).filter(is_container)) {
        [Some(a), Some(b)] => Ok([a, b]),
        _ => Ok([call.get::<Array>(names[0])?.into(), call.get::<Array>(names[1])?.into()]),
    }
}

fn compare(context: &mut Context, a: &Value, b: &Value, options: Options) -> Result<Comparison> {
    if let (Some(a), Some(b)) = (a.as_array(), b.as_array()) {
        let Tolerance { rtol, atol } = Tolerance::between(a.dtype(), b.dtype(), options);
        context.exhibit(Exhibit::Compared(Box::new(Compared { a: a.tensor.clone(), b: b.tensor.clone(), rtol, atol })));
    }
    let sides = [Side::of(context, a)?, Side::of(context, b)?];
    for array in sides.iter().flat_map(|side| side.leaves.values()).filter_map(Value::as_array) {
        context.spend(array.count().saturating_mul(COST_OF_AN_ELEMENT));
        context.may_read(&array)?;
    }
    match (a.as_array(), b.as_array()) {
        (Some(a), Some(b)) => Comparison::of_arrays(context, &a, &b, options),
        _ => {
            let comparison = Comparison::of_sides(context, sides, &Request { options, ..Request::default() })?;
            if context.state.has_screen {
                context.exhibit(comparison.exhibit());
            }
            Ok(comparison)
        }
    }
}
