//! Views that reorder axes, or add and drop those of length 1.

use itertools::Itertools;

use super::needs_rank;
use crate::error::{Result, bail, error};
use crate::eval::builtins::Effect::Views;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value, convert};
use crate::layout::{column_major, row_major};
use crate::tensor::{Context, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.transpose torch.transpose *.swapaxes .swapaxes Tensor.swapdims torch.swapdims",
        signature: "x|input|a, dim0|axis0|axis1, dim1|axis2, *more", effect: Views,
        summary: "Swaps two axes, by swapping their sizes and strides.",
        example: "torch.zeros(2, 3, 4).transpose(1, 2)", run: swap },
    row! { spellings: "Tensor.permute torch.permute", signature: "x|input, *dims", effect: Views,
        summary: "Puts the axes in the given order.", example: "torch.zeros(2, 3, 4).permute(2, 0, 1)", run: permute,
        counterpart: ".transpose(…)" },
    row! { spellings: "ndarray.transpose np.transpose np.permute_dims", signature: "x|a, *dims|axes", effect: Views,
        summary: "Puts the axes in the given order, or reverses them.",
        example: "np.zeros((2, 3, 4)).transpose(2, 0, 1)",
        run: |call| if is_left_out(call, "dims") { reversed(call) } else { permute(call) } },
    row! { spellings: ".T", signature: "self", effect: Views,
        summary: "Reverses the order of the axes.", example: "torch.zeros(2, 3).T", run: reversed },
    row! { spellings: "Tensor.t torch.t", signature: "x|input", effect: Views,
        summary: "Transposes a matrix.", example: "torch.zeros(2, 3).t()", run: transpose_matrix, counterpart: ".T" },
    row! { spellings: ".mT", signature: "self", effect: Views,
        summary: "Swaps the last two axes.", example: "torch.zeros(2, 3, 4).mT", run: matrix_transpose },
    row! { spellings: "np.matrix_transpose", signature: "x", effect: Views,
        summary: "Swaps the last two axes.",
        example: "np.matrix_transpose(np.zeros((2, 3, 4)))", run: matrix_transpose },
    row! { spellings: "Tensor.mH", signature: "self", effect: Views,
        summary: "Swaps the last two axes; complex values are conjugated, in a copy.",
        example: "torch.zeros(2, 3, 4).mH", run: adjoint },
    row! { spellings: "Tensor.H", signature: "self", effect: Views,
        summary: "As .mH, for one matrix.",
        example: "torch.zeros(2, 3).H", run: |call| match call.subject()?.rank() {
        ..=2 => adjoint(call),
        rank => Err(error!(".H takes a matrix, not {rank} axes").with_fix(".mH takes a stack of them")),
    } },
    row! { spellings: "Tensor.adjoint torch.adjoint", signature: "x|input", effect: Views,
        summary: "As .mH.", example: "torch.zeros(2, 3).adjoint()", run: adjoint },
    row! { spellings: "Tensor.movedim torch.movedim Tensor.moveaxis *.moveaxis",
        signature: "x|input|a, source, destination", effect: Views,
        summary: "Moves axes to new places; the others keep their order.",
        example: "torch.zeros(2, 3, 4).movedim(0, -1)", run: move_axes },
    row! { spellings: "np.rollaxis", signature: "x|a, axis, start=0", effect: Views,
        summary: "Moves an axis to just before another.",
        example: "np.rollaxis(np.zeros((2, 3, 4)), 2)", run: roll_axis },
    row! { spellings: ".squeeze *.squeeze", signature: "x|input|a, *dim|axis", effect: Views,
        summary: "Drops axes of length 1: the given ones, or all.",
        example: "torch.zeros(1, 3, 1).squeeze()", run: squeeze },
    row! { spellings: "Tensor.unsqueeze torch.unsqueeze", signature: "x|input, dim|axis", effect: Views,
        summary: "Adds an axis of length 1.", example: "torch.zeros(2, 3).unsqueeze(1)", run: unsqueeze,
        counterpart: "np.expand_dims(x, axis)" },
    row! { spellings: "np.expand_dims", signature: "x|a, axis", effect: Views,
        summary: "Adds axes of length 1.", example: "np.expand_dims(np.zeros((2, 3)), (0, -1))", run: expand_dims,
        counterpart: ".unsqueeze(dim)" },
    row! { spellings: "*.atleast_1d", signature: "*tensors", effect: Views,
        summary: "Adds axes of length 1 until there are that many.",
        example: "np.atleast_1d(np.array(4))", run: |call| at_least(call, 1) },
    row! { spellings: "*.atleast_2d", signature: "*tensors", effect: Views,
        summary: "Adds axes of length 1 until there are that many.",
        example: "np.atleast_2d(np.zeros(4))", run: |call| at_least(call, 2) },
    row! { spellings: "*.atleast_3d", signature: "*tensors", effect: Views,
        summary: "Adds axes of length 1 until there are that many.",
        example: "np.atleast_3d(np.zeros(4))", run: |call| at_least(call, 3) },
];

pub(super) fn swap(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    if call.given("more").is_some() {
        return Err(error!("{}'s {} swaps two axes", call.rules.library(), call.name)
            .with_fix(format!("{} takes the order of them all", call.rules.either("permute", "transpose"))));
    }
    let (a, b) = (call.axis_allowing_0d("dim0", &x)?, call.axis_allowing_0d("dim1", &x)?);
    call.returns(if x.rank() == 0 { x.permute(&[])? } else { x.swap_axes(a, b)? })
}

/// Whether a `*axes` parameter got nothing, or `None`.
pub(super) fn is_left_out(call: &Call, parameter: &str) -> bool {
    call.given(parameter).is_none_or(|axes| matches!(axes.parts()[..], [Value::None]))
}

fn permute(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    if is_left_out(call, "dims") {
        bail!("permute needs the order of the axes");
    }
    let order = call.axes("dims", &x)?.unwrap_or_default();
    let view = x.permute(&order).map_err(|refusal| match order[..] {
        [a, b] => refusal.with_fix(format!("{}({a}, {b}) swaps two axes", call.rules.either("transpose", "swapaxes"))),
        _ => refusal,
    });
    call.returns(view?)
}

pub(super) fn transpose_matrix(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    if x.rank() > 2 {
        return Err(error!("t() takes at most 2 axes, and the shape is {}", text::list(x.shape()))
            .with_fix(".mT swaps the last two"));
    }
    reversed(call)
}

fn reversed(call: &mut Call) -> Result<Value> {
    let x = call.subject()?;
    if x.rank() > 2 && !call.is_numpy() {
        call.context.note(".T reverses every axis, which PyTorch deprecates past 2; .mT swaps the last two");
    }
    call.returns(x.permute(&column_major(x.rank()))?)
}

fn last_two_swapped(call: &mut Call) -> Result<Tensor> {
    let x = call.subject()?;
    if x.rank() == 0 && !call.is_numpy() {
        return x.permute(&[]);
    }
    needs_rank(call, &x, 2)?;
    x.swap_axes(x.rank() - 2, x.rank() - 1)
}

fn matrix_transpose(call: &mut Call) -> Result<Value> {
    last_two_swapped(call).and_then(|view| call.returns(view))
}

fn adjoint(call: &mut Call) -> Result<Value> {
    let mut result = last_two_swapped(call)?;
    if result.dtype() != result.dtype().real() {
        result = call.math().unary(crate::backend::Unary::Conj, &result)?;
    }
    call.returns(result)
}

/// Each of `sources` goes to its destination, and the other axes fill the gaps in order.
fn moved(x: &Tensor, sources: &[usize], destinations: &[usize]) -> Result<Tensor> {
    let mut order = (0..x.rank()).filter(|axis| !sources.contains(axis)).collect_vec();
    for (&destination, &source) in destinations.iter().zip(sources).sorted() {
        order.insert(destination, source);
    }
    x.permute(&order)
}

fn move_axes(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let sources = call.axes_allowing_0d("source", &x)?.unwrap_or_default();
    let destinations = call.axes_allowing_0d("destination", &x)?.unwrap_or_default();
    if sources.len() != destinations.len() {
        bail!("each axis needs one destination, and {} go to {}", text::tuple(&sources), text::tuple(&destinations));
    }
    call.returns(moved(&x, &sources, &destinations)?)
}

fn roll_axis(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let axis = call.axis("axis", &x)?;
    let is_past_last = matches!(call.given("start"), Some(Value::Int(start)) if start == x.rank() as i128);
    let before = if is_past_last { x.rank() } else { call.axis("start", &x)? };
    call.returns(moved(&x, &[axis], &[before - usize::from(axis < before)])?)
}

pub(super) fn squeeze(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let is_all = is_left_out(call, "dim");
    // Here NumPy too lets a 0-d array have an axis.
    let rules = std::mem::replace(&mut call.rules, Rules::Torch);
    let given = if is_all { None } else { call.axes_allowing_0d("dim", &x)? };
    call.rules = rules;
    if let Some(&axis) = given.iter().flatten().find(|&&axis| x.shape()[axis] != 1) {
        let fact = format!("axis {} has length {}", x.axis_label(axis), x.shape()[axis]);
        match rules {
            Rules::NumPy => bail!("{fact}, and only one of length 1 can be squeezed"),
            Rules::Torch => call.context.note(format!("{fact}, so PyTorch's squeeze leaves it")),
        }
    }
    call.returns(x.squeeze(&given.unwrap_or(row_major(x.rank())))?)
}

pub(super) fn unsqueeze(call: &mut Call) -> Result<Value> {
    let (x, dim) = (call.x()?, call.get("dim")?);
    let axis = convert::axis(call.context, &dim, &x, x.rank() + 1)?;
    call.returns(x.unsqueeze(axis)?)
}

/// Axes of length 1 at `places` of the result, with the strides that the library gives them.
pub(super) fn with_new_axes(context: &mut Context, x: &Tensor, places: &[usize], rules: Rules) -> Result<Tensor> {
    let unsqueezed = places.iter().sorted().try_fold(x.clone(), |x, &axis| x.unsqueeze(axis))?;
    match rules {
        Rules::NumPy if !places.is_empty() => x.reshape(context, unsqueezed.shape(), rules.reshape()),
        _ => Ok(unsqueezed),
    }
}

fn expand_dims(call: &mut Call) -> Result<Value> {
    let (x, given) = (call.x()?, call.get::<Value>("axis")?);
    // An axis that is yet to be added has no name.
    let count = call.get::<Vec<isize>>("axis")?.len();
    let places = convert::axes(call.context, &given, &x, x.rank() + count)?;
    let view = with_new_axes(call.context, &x, &places, call.rules)?;
    call.returns(view)
}

/// A vector becomes a row, and a third axis comes last.
pub(super) fn with_at_least(x: &Tensor, rank: usize, rules: Rules) -> Result<Tensor> {
    let places: &[usize] = match (x.rank(), rank) {
        (0, _) => return super::with_rank(x.clone(), rank),
        (1, 2) => &[0],
        (1, 3) => &[0, 2],
        (2, 3) => &[2],
        _ => &[],
    };
    places.iter().try_fold(x.clone(), |x, &axis| x.new_axis(axis, rules.new_axis_stride(x.layout(), axis)))
}

fn at_least(call: &mut Call, rank: usize) -> Result<Value> {
    let given = call.get::<Value>("tensors")?;
    let mut views = Vec::new();
    for item in given.as_sequence().unwrap_or_default().iter() {
        views.push(with_at_least(&call.convert(item)?, rank, call.rules)?);
    }
    match &views[..] {
        [only] => call.returns(only.clone()),
        _ => Ok(call.returns_each(views)),
    }
}
