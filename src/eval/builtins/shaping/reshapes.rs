//! The same elements in another shape: a view where strides allow, or else a copy or a refusal.

use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::builtins::Effect::{Copies, Views, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::layout::{ReshapeRule, infer_shape};
use crate::tensor::{Record, StepKind, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.view", signature: "x, *shape|size|dtype", effect: Views,
        summary: "Another shape, or another dtype, over the same memory; refused where that would take a copy.",
        example: "torch.arange(6).view(2, -1)", run: view },
    row! { spellings: "ndarray.view", signature: "x, *shape|dtype", effect: Views,
        summary: "The same bytes, read as another dtype.", example: "np.arange(2).view(np.int32)", run: view_of_array },
    row! { spellings: "Tensor.view_as", signature: "x, other", effect: Views,
        summary: "A view with the shape of another tensor.",
        example: "torch.arange(6).view_as(torch.zeros(2, 3))", run: view },
    row! { spellings: ".reshape", signature: "x, *shape, order=\"C\", copy=None", effect: ViewsOrCopies,
        summary: "Another shape: a view if the axes that merge step evenly, or else a copy.",
        example: "torch.arange(6).view(2, 3).T.reshape(-1)", run: reshape },
    row! { spellings: "*.reshape", signature: "x|input|a, shape|newshape, order=\"C\", *, copy=None",
        effect: ViewsOrCopies,
        summary: "Another shape: a view if the axes that merge step evenly, or else a copy.",
        example: "np.reshape(np.arange(6), (2, 3), order=\"F\")", run: reshape },
    row! { spellings: "Tensor.reshape_as", signature: "x, other", effect: ViewsOrCopies,
        summary: "Reshapes to the shape of another tensor.",
        example: "torch.arange(6).reshape_as(torch.zeros(2, 3))", run: reshape },
    row! { spellings: "Tensor.flatten torch.flatten", signature: "x|input, start_dim=0, end_dim=-1",
        effect: ViewsOrCopies,
        summary: "Merges a run of axes into one, and copies only if reshape would.",
        example: "torch.zeros(2, 3, 4).flatten(1)", run: flatten },
    row! { spellings: "ndarray.flatten", signature: "x, order=\"C\"", effect: Copies,
        summary: "The elements along one axis, always in new memory.",
        example: "np.zeros((2, 3)).flatten()", run: |call| ravel(call, true) },
    row! { spellings: ".ravel *.ravel", signature: "x|input|a, order=\"C\"", effect: ViewsOrCopies,
        summary: "The elements along one contiguous axis: a view only if they already lie so.",
        example: "np.zeros((2, 3)).T.ravel(\"K\")", run: |call| ravel(call, false) },
    row! { spellings: "Tensor.unflatten torch.unflatten", signature: "x|input, dim, sizes", effect: Views,
        summary: "Splits one axis into several.",
        example: "torch.zeros(2, 12).unflatten(1, (3, -1))", run: |call| unflatten(call, "sizes") },
];

fn wanted_shape(call: &mut Call) -> Result<Vec<isize>> {
    match call.optional::<Tensor>("other")? {
        Some(other) => Ok(other.shape().iter().map(|&size| size as isize).collect()),
        None if call.given("shape").is_none() => bail!("{} needs a shape", call.name),
        None => call.integers("shape"),
    }
}

/// The dtype, if that is what stands in place of a shape.
fn wanted_dtype(call: &mut Call) -> Result<Option<DType>> {
    match call.optional::<Vec<Value>>("shape")?.as_deref() {
        Some([dtype @ (Value::DType(_) | Value::Str(_) | Value::Function(_))]) => call.convert(dtype).map(Some),
        _ => Ok(None),
    }
}

fn view(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let Some(dtype) = wanted_dtype(call)? else {
        let shape = infer_shape(x.shape(), &wanted_shape(call)?)?;
        return call.returns(x.reshape_view(&shape, call.rules.reshape())?);
    };
    match x.layout().strides().last() {
        Some(&stride) if stride != 1 && dtype.size() != x.dtype().size() => {
            Err(error!("changing the item size needs a last axis of stride 1, and its stride is {stride}")
                .with_fix("copy it first, with .clone(memory_format=torch.contiguous_format)"))
        }
        _ => call.returns(x.reinterpret(dtype)?),
    }
}

fn view_of_array(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    match wanted_dtype(call)? {
        Some(dtype) => call.returns(x.reinterpret(dtype)?),
        None if call.given("shape").is_none() => call.returns(x.alias("view", "a new array over the same memory")?),
        None => {
            Err(error!("NumPy's view takes a dtype, not a shape").with_fix("reshape(…, copy=False) insists on a view"))
        }
    }
}

fn rule_of(call: &Call, format: MemoryFormat) -> Result<ReshapeRule> {
    match format {
        MemoryFormat::RowMajor => Ok(call.rules.reshape()),
        MemoryFormat::ColumnMajor => Ok(ReshapeRule::ColumnMajor),
        _ => bail!("the order of {} is \"C\", \"F\" or \"A\"", call.name),
    }
}

fn reshape(call: &mut Call) -> Result<Value> {
    let (x, wanted) = (call.x()?, wanted_shape(call)?);
    let format = call.get_or("order", MemoryFormat::RowMajor)?.settled_for(x.layout());
    let (shape, rule) = (infer_shape(x.shape(), &wanted)?, rule_of(call, format)?);
    let result = match call.optional("copy")? {
        Some(true) => {
            x.reshape_copy(call.context, &shape, rule, Record::new(StepKind::Copy, "reshape", "copy=True"))?
        }
        _ if call.is_numpy() && shape == x.shape() && !wanted.contains(&-1) => {
            x.alias("reshape", "the shape is the one that it has")?
        }
        Some(false) => x.reshape_view(&shape, rule)?,
        None => x.reshape(call.context, &shape, rule)?,
    };
    call.returns(result)
}

pub fn flatten(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let (first, last) = (call.axis_allowing_0d("start_dim", &x)?, call.axis_allowing_0d("end_dim", &x)?);
    let result = if first > last {
        bail!("the first axis to merge, {first}, comes after the last, {last}");
    } else if x.rank() == 0 {
        x.unsqueeze(0)?
    } else if first == last {
        x.itself("flatten", "one axis is already flat")?
    } else {
        let mut shape = x.shape().to_vec();
        shape.splice(first..=last, [x.shape()[first..=last].iter().product()]);
        x.reshape(call.context, &shape, call.rules.reshape())?
    };
    call.returns(result)
}

fn ravel(call: &mut Call, always_copies: bool) -> Result<Value> {
    let mut x = call.x()?;
    let mut format = call.get::<MemoryFormat>("order")?.settled_for(x.layout());
    if format == MemoryFormat::Preserve {
        let is_packed = x.layout().is_dense();
        let order = if is_packed { x.layout().memory_order() } else { call.rules.result_order(&[x.layout().clone()]) };
        (x, format) = (x.permute(&order)?, MemoryFormat::RowMajor);
    }
    let (shape, rule) = ([x.count()], rule_of(call, format)?);
    let has_view = x.reshape_view(&shape, rule).is_ok();
    let reason = match x.layout().is_dense_in(&format.order(x.rank())?) {
        _ if always_copies => "NumPy's flatten always copies",
        false if has_view => {
            "ravel gives a contiguous result, and these elements have gaps between them or run backwards"
        }
        _ => return x.reshape(call.context, &shape, rule).and_then(|result| call.returns(result)),
    };
    let fix = has_view.then(|| "reshape(-1) gives a view here".to_owned());
    let result =
        x.reshape_copy(call.context, &shape, rule, Record { fix, ..Record::new(StepKind::Copy, "ravel", reason) })?;
    call.returns(result)
}

/// The elements along one axis, in index order.
pub(super) fn flat(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    x.reshape(call.context, &[x.count()], call.rules.reshape())
}

pub fn unflatten(call: &mut Call, sizes: &str) -> Result<Value> {
    let x = call.x()?;
    let (axis, sizes) = (call.axis("dim", &x)?, call.get::<Vec<isize>>(sizes)?);
    if sizes.is_empty() {
        bail!("unflatten needs at least one size");
    }
    let about = format!("axis {} of shape {}", x.axis_label(axis), text::list(x.shape()));
    let mut shape = x.shape().to_vec();
    shape.splice(axis..=axis, infer_shape(&x.shape()[axis..=axis], &sizes).map_err(|error| error.about(about))?);
    call.returns(x.reshape_view(&shape, call.rules.reshape())?)
}
