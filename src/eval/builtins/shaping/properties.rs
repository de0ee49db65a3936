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
    row(".shape", "self", Answers, "The size of each axis.",
        "torch.zeros(2, 3).shape", |call| Ok(call.subject()?.shape().into())),
    row("np.shape", "x|a", Answers, "The size of each axis of an array or of nested lists.",
        "np.shape([[1, 2, 3]])", |call| Ok(call.x()?.shape().into())),
    row("Tensor.size", "x, dim=None", Answers, "The shape, or the size of one axis.",
        "torch.zeros(2, 3).size(-1)", |call| per_axis(call, |x| x.shape().to_vec())),
    row("ndarray.size", "self", Answers, "The number of elements.",
        "np.zeros((2, 3)).size", count),
    row("Tensor.numel Tensor.nelement torch.numel", "x|input", Answers, "The number of elements.",
        "torch.zeros(2, 3).numel()", count),
    row("np.size", "x|a, dim|axis=None", Answers, "The number of elements, or the size of one axis.",
        "np.size(np.zeros((2, 3)), 0)",
        |call| if call.given("dim").is_some() { per_axis(call, |x| x.shape().to_vec()) } else { count(call) }),
    row("tuple.numel", "shape", Answers, "The number of elements of a shape.",
        "torch.zeros(2, 3).shape.numel()", |call| Ok(Layout::contiguous(&call.get::<Vec<_>>("shape")?)?.count().into())),
    row(".ndim", "self", Answers, "The number of axes.",
        "torch.zeros(2, 3).ndim", rank),
    row("Tensor.dim Tensor.ndimension np.ndim", "x|a", Answers, "The number of axes.",
        "torch.zeros(2, 3).dim()", rank),
    row("Tensor.stride", "x, dim=None", Answers, "How many elements apart neighbours lie, along each axis or one.",
        "torch.zeros(2, 3).T.stride()", |call| per_axis(call, |x| x.layout().strides().to_vec())),
    row("ndarray.strides", "self", Answers, "How many bytes apart neighbours lie along each axis.",
        "np.zeros((2, 3)).T.strides", byte_strides),
    row("Tensor.storage_offset", "x", Answers, "Where the first element lies in the storage, in elements.",
        "torch.zeros(2, 3)[1].storage_offset()", |call| Ok(call.x()?.layout().offset().into())),
    row("Tensor.is_contiguous", "x, memory_format=contiguous_format", Answers,
        "Whether the elements lie in the format's order, without gaps.",
        "torch.zeros(2, 3).T.is_contiguous()", is_contiguous),
    row("Tensor.dim_order", "x", Answers, "The axes in the order that they lie in memory, outermost first.",
        "torch.zeros(2, 3).T.dim_order()", dim_order),
    row("ndarray.flags", "self", Answers,
        "Whether it is C_CONTIGUOUS, F_CONTIGUOUS, WRITEABLE, and made its own storage (OWNDATA).",
        "np.zeros((2, 3)).T.flags[\"F_CONTIGUOUS\"]", flags),
    row("np.isfortran", "x|a", Answers, "Whether it is contiguous in Fortran's order, and not in C's.",
        "np.isfortran(np.zeros((2, 3)).T)",
        |call| Ok((MemoryFormat::Any.settled_for(call.x()?.layout()) == MemoryFormat::ColumnMajor).into())),
    row("Tensor.layout", "self", Answers, "torch.strided: tx has no sparse tensors.",
        "torch.zeros(2).layout", |_| Ok(Value::Symbol("strided"))),
    row(".dtype", "self", Answers, "The type of the elements.",
        "torch.zeros(2).dtype", |call| Ok(call.subject()?.dtype().into())),
    row(".typestr", "self", Answers, "The dtype as NumPy's array interface spells it, such as \"<f4\".",
        "torch.zeros(2).typestr", |call| Ok(call.subject()?.dtype().typestr().into())),
    row(".itemsize", "self", Answers, "The bytes of one element.",
        "np.zeros(2).itemsize", item_size),
    row("Tensor.element_size", "x", Answers, "The bytes of one element.",
        "torch.zeros(2).element_size()", item_size),
    row("Tensor.is_floating_point torch.is_floating_point", "x|input", Answers, "Whether the dtype is a real float.",
        "torch.zeros(2).is_floating_point()", |call| Ok((call.x()?.dtype().family() == Family::Float).into())),
    row("Tensor.is_complex torch.is_complex np.iscomplexobj", "x|input", Answers, "Whether the dtype is complex.",
        "torch.zeros(2).is_complex()", |call| Ok((call.x()?.dtype().family() == Family::Complex).into())),
    row("torch.is_tensor", "obj", Answers, "Whether a value is a tensor under PyTorch's rules.",
        "torch.is_tensor([1])",
        |call| Ok(call.get::<Value>("obj")?.as_array().is_some_and(|x| x.rules == call.rules).into())),
    row(".device", "self", Answers, "Where the storage lives.",
        "torch.zeros(2).device", |call| Ok(call.subject()?.device().into())),
    row("Tensor.requires_grad", "self", Answers, "False: there are no gradients here.",
        "torch.zeros(2).requires_grad", |_| Ok(false.into())),
    row(".tolist", "x", Answers, "The values, as nested lists.",
        "torch.eye(2).tolist()", to_list),
    row(".item", "x, *index", Answers, "The one value, or the one at a flat or full index, as a Python number.",
        "torch.ones(1).item()", item),
    row(".named Tensor.refine_names Tensor.rename", "x, *names", Views,
        "Names the axes, a letter or a word each. Names follow views, and stand wherever an axis does.",
        "torch.zeros(2, 3, 4, 5).named(\"NCHW\").permute(\"NHWC\").names", named),
    row(".names", "self", Answers, "The name of each axis, or None.",
        "torch.zeros(2, 3).named(\"batch dim\").names", names),
    row("*.broadcast_shapes", "*shapes", Answers, "The shape that all the given ones stretch to.",
        "torch.broadcast_shapes((2, 1), (3,))", common_shape),
];

fn per_axis<T: Into<Value>>(call: &mut Call, read: fn(&Tensor) -> Vec<T>) -> Result<Value> {
    let x = call.x()?;
    Ok(match call.given("dim") {
        Some(_) => read(&x).swap_remove(call.axis("dim", &x, 0)?).into(),
        None => Value::tuple(read(&x)),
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
    Ok(Value::tuple(x.layout().byte_strides(x.dtype().size())))
}

fn is_contiguous(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let order = match call.get_or("memory_format", MemoryFormat::RowMajor)? {
        MemoryFormat::Preserve => MemoryFormat::RowMajor.order(x.rank()),
        format => format.order(x.rank()),
    };
    Ok(order.is_ok_and(|order| x.layout().is_dense_in(&order)).into())
}

fn dim_order(call: &mut Call) -> Result<Value> {
    let layout = call.x()?.layout().clone();
    let mut formats = [MemoryFormat::RowMajor, MemoryFormat::ChannelsLast { rank: 4 }].into_iter();
    let known = formats.find_map(|format| format.order(layout.rank()).ok().filter(|order| layout.is_dense_in(order)));
    Ok(Value::tuple(known.unwrap_or_else(|| call.rules.result_order(&[layout]))))
}

fn flags(call: &mut Call) -> Result<Value> {
    let x = call.subject()?;
    Ok(Value::record([
        ("C_CONTIGUOUS", x.layout().is_contiguous().into()),
        ("F_CONTIGUOUS", x.layout().is_column_major().into()),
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

pub(super) fn nest(shape: &[usize], values: &[Scalar]) -> Value {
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
