//! NumPy's constructors that are written with square brackets.

use itertools::Itertools;

use super::{joins, ranges, with_rank};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::arithmetic::Operand;
use crate::eval::builtins::Effect::{Answers, Copies, Creates};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::value::Slice;
use crate::tensor::Tensor;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "np.mgrid", signature: "subscript", effect: Creates,
        summary: "The coordinates that slices of ints span, as stacked grids.",
        example: "np.mgrid[:2, :3]", run: dense_grid },
    row! { spellings: "np.ogrid", signature: "subscript", effect: Creates,
        summary: "The coordinates that slices of ints span, as one vector along each axis.",
        example: "np.ogrid[:2, :3]", run: open_grid },
    row! { spellings: "np.r_", signature: "subscript", effect: Copies,
        summary: "Arrays, numbers and slices of ints, joined along the first axis.",
        example: "np.r_[0, np.arange(3), 5:7]", run: |call| joined(call, false) },
    row! { spellings: "np.c_", signature: "subscript", effect: Copies,
        summary: "Arrays, numbers and slices of ints, joined as columns.",
        example: "np.c_[np.arange(3), 5:8]", run: |call| joined(call, true) },
    row! { spellings: "np.s_", signature: "subscript", effect: Answers,
        summary: "The subscript itself, to keep in a variable.",
        example: "np.arange(6)[np.s_[1::2]]", run: |call| call.get("subscript") },
];

fn items(subscript: &Value) -> &[Value] {
    if let Value::Tuple(items) = subscript { items } else { std::slice::from_ref(subscript) }
}

fn slice_range(call: &mut Call, Slice { start, stop, step }: Slice) -> Result<Tensor> {
    let Some(stop) = stop else { bail!("a slice in {} needs an end", call.name) };
    let [start, stop, step] = [start.unwrap_or(0), stop, step.unwrap_or(1)].map(|number| number as i128);
    let count = ranges::steps_between(Scalar::Int(start), Scalar::Int(stop), Scalar::Int(step), call.rules)?;
    let device = call.context.default_device();
    Tensor::generate(call.context, device, DType::I64, &[count], |_, n| Ok(Scalar::Int(start + n as i128 * step)))
}

/// What each slice counts, as a vector along an axis of its own.
fn coordinates(call: &mut Call) -> Result<Vec<Tensor>> {
    let subscript = call.value("subscript");
    let vector = |(axis, item): (usize, &Value)| {
        let &Value::Slice(slice) = item else { bail!("{} takes slices, not {}", call.name, item.type_name()) };
        let vector = slice_range(call, slice)?;
        ranges::along(call, &vector, axis, items(&subscript).len())
    };
    items(&subscript).iter().enumerate().map(vector).collect()
}

fn open_grid(call: &mut Call) -> Result<Value> {
    let mut vectors = coordinates(call)?;
    match call.value("subscript") {
        Value::Slice(_) => call.returns(vectors.remove(0)),
        _ => Ok(call.returns_each(vectors)),
    }
}

fn dense_grid(call: &mut Call) -> Result<Value> {
    if let Value::Slice(_) = call.value("subscript") {
        return open_grid(call);
    }
    let vectors = coordinates(call)?;
    let shape = [1].into_iter().chain(vectors.iter().map(Tensor::count)).collect_vec();
    let grids: Vec<_> = vectors.iter().map(|vector| vector.broadcast_to(&shape)).try_collect()?;
    let order = crate::layout::row_major(shape.len());
    Tensor::concatenate(call.context, &grids, 0, DType::I64, &order).and_then(|result| call.returns(result))
}

fn joined(call: &mut Call, as_columns: bool) -> Result<Value> {
    let subscript = call.get::<Value>("subscript")?;
    let operand = |item: &Value| match (item, item.as_scalar()) {
        (&Value::Slice(slice), _) => slice_range(call, slice).map(Operand::from),
        (_, Some(number)) => Ok(number.into()),
        _ => call.convert::<Tensor>(item).map(Operand::from),
    };
    let operands: Vec<_> = items(&subscript).iter().map(operand).try_collect()?;
    let mut parts = Vec::new();
    for operand in &operands {
        let part = match operand {
            Operand::Tensor(tensor) => tensor.clone(),
            Operand::Number(number) => {
                Tensor::scalar(*number, call.math().common_dtype(&operands.iter().collect_vec()))?
            }
        };
        let part = with_rank(part, 1)?;
        parts.push(if as_columns && part.rank() == 1 { part.unsqueeze(1)? } else { part });
    }
    joins::join_along(call, &parts, &Value::Int(-i128::from(as_columns)))
}
