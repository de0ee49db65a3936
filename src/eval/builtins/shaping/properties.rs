//! What a tensor is: its shape, strides, dtype, names and values.

use itertools::Itertools;

use crate::dtype::{Family, Scalar};
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::builtins::Effect::{Answers, Views};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::eval::sequence;
use crate::layout::{Layout, broadcast_shapes};
use crate::tensor::Tensor;
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: ".shape", signature: "self", effect: Answers,
        summary: "The size of each axis.",
        example: "torch.zeros(2, 3).shape", run: |call| Ok(call.subject()?.shape().into()) },
    row! { spellings: "np.shape", signature: "x|a", effect: Answers,
        summary: "The size of each axis of an array or of nested lists.",
        example: "np.shape([[1, 2, 3]])", run: |call| Ok(call.x()?.shape().into()) },
    row! { spellings: "Tensor.size", signature: "x, dim=None", effect: Answers,
        summary: "The shape, or the size of one axis.",
        example: "torch.zeros(2, 3).size(-1)", run: |call| per_axis(call, |x| Ok(x.shape().to_vec())) },
    row! { spellings: "ndarray.size", signature: "self", effect: Answers,
        summary: "The number of elements.", example: "np.zeros((2, 3)).size", run: count },
    row! { spellings: "Tensor.numel Tensor.nelement torch.numel", signature: "x|input", effect: Answers,
        summary: "The number of elements.", example: "torch.zeros(2, 3).numel()", run: count, counterpart: ".size" },
    row! { spellings: "np.size", signature: "x|a, dim|axis=None", effect: Answers,
        summary: "The number of elements, or the size of one axis.",
        example: "np.size(np.zeros((2, 3)), 0)",
        run: |call| if call.given("dim").is_some() { per_axis(call, |x| Ok(x.shape().to_vec())) } else { count(call) } },
    row! { spellings: "tuple.numel", signature: "shape", effect: Answers,
        summary: "The number of elements of a shape.",
        example: "torch.zeros(2, 3).shape.numel()",
        run: |call| Ok(Layout::contiguous(&call.get::<Vec<_>>("shape")?)?.count().into()) },
    row! { spellings: ".ndim", signature: "self", effect: Answers,
        summary: "The number of axes.", example: "torch.zeros(2, 3).ndim", run: rank },
    row! { spellings: "Tensor.dim Tensor.ndimension np.ndim", signature: "x|a", effect: Answers,
        summary: "The number of axes.", example: "torch.zeros(2, 3).dim()", run: rank, counterpart: ".ndim" },
    row! { spellings: "Tensor.stride", signature: "x, dim=None", effect: Answers,
        summary: "How many elements apart neighbours lie, along each axis or one.",
        example: "torch.zeros(2, 3).T.stride()", run: |call| per_axis(call, |x| Ok(x.strided()?.strides().to_vec())),
        counterpart: ".strides, which counts bytes" },
    row! { spellings: "ndarray.strides", signature: "self", effect: Answers,
        summary: "How many bytes apart neighbours lie along each axis.",
        example: "np.zeros((2, 3)).T.strides", run: byte_strides, counterpart: ".stride(), which counts elements" },
    row! { spellings: "Tensor.storage_offset", signature: "x", effect: Answers,
        summary: "Where the first element lies in the storage, in elements.",
        example: "torch.zeros(2, 3)[1].storage_offset()", run: |call| Ok(call.x()?.first_address().into()) },
    row! { spellings: "Tensor.is_contiguous", signature: "x, memory_format=contiguous_format", effect: Answers,
        summary: "Whether the elements lie in the format's order, without gaps.",
        example: "torch.zeros(2, 3).T.is_contiguous()", run: is_contiguous, counterpart: ".flags.c_contiguous" },
    row! { spellings: "Tensor.dim_order", signature: "x", effect: Answers,
        summary: "The axes in the order that they lie in memory, outermost first.",
        example: "torch.zeros(2, 3).T.dim_order()", run: dim_order },
    row! { spellings: "ndarray.flags", signature: "self", effect: Answers,
        summary: "Whether it is C_CONTIGUOUS, F_CONTIGUOUS, WRITEABLE, and made its own storage (OWNDATA).",
        example: "np.zeros((2, 3)).T.flags[\"F_CONTIGUOUS\"]", run: flags, counterpart: ".is_contiguous()" },
    row! { spellings: "np.isfortran", signature: "x|a", effect: Answers,
        summary: "Whether it is contiguous in Fortran's order, and not in C's.",
        example: "np.isfortran(np.zeros((2, 3)).T)",
        run: |call| Ok((MemoryFormat::Any.settled_for(call.x()?.layout()) == MemoryFormat::ColumnMajor).into()) },
    row! { spellings: "Tensor.layout", signature: "self", effect: Answers,
        summary: "torch.strided: tx has no sparse tensors.",
        example: "torch.zeros(2).layout", run: |_| Ok(Value::Symbol("strided")) },
    row! { spellings: ".dtype", signature: "self", effect: Answers,
        summary: "The type of the elements.",
        example: "torch.zeros(2).dtype", run: |call| Ok(call.subject()?.dtype().into()) },
    row! { spellings: ".typestr", signature: "self", effect: Answers,
        summary: "The dtype as NumPy's array interface spells it, such as \"<f4\".",
        example: "torch.zeros(2).typestr", run: |call| Ok(call.subject()?.dtype().typestr().into()) },
    row! { spellings: ".itemsize", signature: "self", effect: Answers,
        summary: "The bytes of one element.", example: "np.zeros(2).itemsize", run: item_size },
    row! { spellings: "Tensor.element_size", signature: "x", effect: Answers,
        summary: "The bytes of one element.", example: "torch.zeros(2).element_size()", run: item_size,
        counterpart: ".itemsize" },
    row! { spellings: "Tensor.is_floating_point torch.is_floating_point", signature: "x|input", effect: Answers,
        summary: "Whether the dtype is a real float.",
        example: "torch.zeros(2).is_floating_point()",
        run: |call| Ok((call.x()?.dtype().family() == Family::Float).into()) },
    row! { spellings: "Tensor.is_complex torch.is_complex np.iscomplexobj", signature: "x|input", effect: Answers,
        summary: "Whether the dtype is complex.",
        example: "torch.zeros(2).is_complex()",
        run: |call| Ok((call.x()?.dtype().family() == Family::Complex).into()) },
    row! { spellings: "torch.is_tensor", signature: "obj", effect: Answers,
        summary: "Whether a value is a tensor under PyTorch's rules.",
        example: "torch.is_tensor([1])",
        run: |call| Ok(call.get::<Value>("obj")?.as_array().is_some_and(|x| x.rules == call.rules).into()) },
    row! { spellings: ".device", signature: "self", effect: Answers,
        summary: "Where the storage lives.",
        example: "torch.zeros(2).device", run: |call| Ok(call.subject()?.device().into()) },
    row! { spellings: "Tensor.requires_grad", signature: "self", effect: Answers,
        summary: "False: there are no gradients here.",
        example: "torch.zeros(2).requires_grad", run: |_| Ok(false.into()) },
    row! { spellings: ".tolist", signature: "x", effect: Answers,
        summary: "The values, as nested lists.", example: "torch.eye(2).tolist()", run: to_list },
    row! { spellings: ".item", signature: "x, *index", effect: Answers,
        summary: "The one value, or the one at a flat or full index, as a Python number.",
        example: "torch.ones(1).item()", run: item },
    row! { spellings: ".named Tensor.refine_names Tensor.rename", signature: "x, *names", effect: Views,
        summary: "Names the axes, a letter or a word each. Names follow views, and stand wherever an axis does.",
        example: "torch.zeros(2, 3, 4, 5).named(\"NCHW\").permute(\"NHWC\").names", run: named },
    row! { spellings: ".names", signature: "self", effect: Answers,
        summary: "The name of each axis, or None.",
        example: "torch.zeros(2, 3).named(\"batch dim\").names", run: names },
    row! { spellings: "*.broadcast_shapes", signature: "*shapes", effect: Answers,
        summary: "The shape that all the given ones stretch to.",
        example: "torch.broadcast_shapes((2, 1), (3,))", run: common_shape },
];

fn per_axis<T: Into<Value>>(call: &mut Call, read: fn(&Tensor) -> Result<Vec<T>>) -> Result<Value> {
    let x = call.x()?;
    Ok(match call.given("dim") {
        Some(_) => read(&x)?.swap_remove(call.axis("dim", &x)?).into(),
        None => Value::tuple(read(&x)?),
    })
}

fn count(call: &mut Call) -> Result<Value> {
    Ok(call.subject()?.count().into())
}

fn rank(call: &mut Call) -> Result<Value> {
    Ok(call.subject()?.rank().into())
}

fn item_size(call: &mut Call) -> Result<Value> {
    Ok(call.subject()?.dtype().size().into())
}

fn byte_strides(call: &mut Call) -> Result<Value> {
    let x = call.subject()?;
    Ok(Value::tuple(x.strided()?.byte_strides(x.dtype().size())))
}

fn is_contiguous(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let order = match call.get("memory_format")? {
        MemoryFormat::Preserve => MemoryFormat::RowMajor.order(x.rank()),
        format => format.order(x.rank()),
    };
    Ok(order.is_ok_and(|order| x.is_dense_in(&order)).into())
}

fn dim_order(call: &mut Call) -> Result<Value> {
    let layout = call.x()?.strided()?.into_owned();
    let mut formats = [MemoryFormat::RowMajor, MemoryFormat::ChannelsLast { rank: 4 }].into_iter();
    let known = formats.find_map(|format| format.order(layout.rank()).ok().filter(|order| layout.is_dense_in(order)));
    Ok(Value::tuple(known.unwrap_or_else(|| call.rules.result_order(&[layout]))))
}

fn flags(call: &mut Call) -> Result<Value> {
    let x = call.subject()?;
    Ok(Value::record([
        ("C_CONTIGUOUS", x.is_contiguous().into()),
        ("F_CONTIGUOUS", x.strided().is_ok_and(|layout| layout.is_column_major()).into()),
        ("OWNDATA", super::identity::base(call)?.is_none().into()),
        ("WRITEABLE", (!x.is_read_only()).into()),
    ]))
}

fn to_list(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let levels = x.shape().iter().scan(1usize, |items, &size| {
        *items = items.saturating_mul(size);
        Some(*items)
    });
    // A list takes about as much room as four numbers, and the numbers are held twice on the way.
    let weights = (1..=x.rank()).map(|depth| if depth == x.rank() { 2 } else { 4 });
    let room = levels.clone().zip(weights).map(|(items, weight)| items.saturating_mul(weight));
    sequence::within_limit(levels.fold(0, usize::saturating_add))?;
    sequence::find_room(call.context, room.fold(0, usize::saturating_add))?;
    call.context.may_read(&x)?;
    Ok(nest(x.shape(), &x.values(&call.context.task)?))
}

pub fn nest(shape: &[usize], values: &[Scalar]) -> Value {
    let Some((&size, inner)) = shape.split_first() else { return values[0].into() };
    let step = values.len() / size.max(1);
    Value::list((0..size).map(|index| nest(inner, &values[index * step..][..step])))
}

fn item(call: &mut Call) -> Result<Value> {
    let x = call.target()?;
    let index = match call.optional::<Vec<i128>>("index")?.as_deref() {
        None => return Ok(x.item(call.context)?.into()),
        Some(&[flat]) if x.rank() != 1 => {
            let count = x.count() as i128;
            if !(-count..count).contains(&flat) {
                bail!("index {flat} is out of range for {}", text::counted(x.count(), "element", "elements"));
            }
            x.layout().unravel(flat.rem_euclid(count) as usize)
        }
        Some(index) => full_index(&x, index)?,
    };
    let element = x.window(Layout::new(&[], &[], x.layout().position(&index))?)?;
    Ok(call.rules.array(element).item(call.context)?.into())
}

/// One index for each axis, counted from the end where negative.
pub(super) fn full_index(x: &Tensor, index: &[i128]) -> Result<Vec<usize>> {
    if index.len() != x.rank() {
        let given = text::counted(index.len(), "index", "indices");
        bail!("an element of shape {} takes one index for each axis, not {given}", text::list(x.shape()));
    }
    index.iter().enumerate().map(|(axis, &at)| x.index_along(axis, at)).collect()
}

fn named(call: &mut Call) -> Result<Value> {
    let (x, given) = (call.x()?, call.get::<Vec<Value>>("names")?);
    let names: Vec<Option<&str>> = match &given[..] {
        [Value::None] => vec![None; x.rank()],
        [Value::Str(text)] => match text.split([' ', ',']).filter(|word| !word.is_empty()).collect_vec()[..] {
            [letters] if x.rank() != 1 => letters.split_inclusive(|_| true).map(Some).collect(),
            ref words => words.iter().copied().map(Some).collect(),
        },
        _ => given.iter().map(axis_name).try_collect()?,
    };
    call.returns(x.with_names(&names)?)
}

fn axis_name(value: &Value) -> Result<Option<&str>> {
    match value {
        Value::Str(name) => Ok(Some(name)),
        Value::None => Ok(None),
        _ => bail!("the name of an axis is a string or None, not {}", value.type_name()),
    }
}

fn names(call: &mut Call) -> Result<Value> {
    let x = call.subject()?;
    Ok(Value::tuple((0..x.rank()).map(|axis| x.axis_name(axis))))
}

fn common_shape(call: &mut Call) -> Result<Value> {
    let given = call.get::<Value>("shapes")?.as_sequence().unwrap_or_default();
    let layouts = given.iter().map(|shape| Layout::contiguous(&call.convert::<Vec<_>>(shape)?));
    let layouts: Vec<_> = layouts.try_collect()?;
    Ok(Value::tuple(broadcast_shapes(&layouts.iter().map(Layout::shape).collect_vec())?))
}
