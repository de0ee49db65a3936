//! Views of a part of one axis.

use itertools::Itertools;

use super::needs_rank;
use crate::error::{Error, Result, bail, error};
use crate::eval::Value;
use crate::eval::builtins::Effect::Views;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::value::Slice;
use crate::tensor::Tensor;
use crate::text;

/// Every piece is a tensor with a history of its own.
const MAX_PIECES: usize = 1 << 20;
const BYTES_PER_PIECE: usize = 1 << 10;

const CUTS: &str = "x|ary|input, cuts|indices_or_sections|sections|indices";
const CUTS_ALONG: &str = "x|ary|input, cuts|indices_or_sections|sections|indices, dim|axis=0";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.narrow torch.narrow", signature: "x|input, dim, start, length", effect: Views,
        summary: "Keeps a run of one axis.", example: "torch.arange(12).view(3, 4).narrow(1, 1, 2)", run: narrow },
    row! { spellings: "Tensor.select torch.select", signature: "x|input, dim, index", effect: Views,
        summary: "Fixes one axis at an index, and drops it.",
        example: "torch.arange(12).view(3, 4).select(1, 2)", run: select },
    row! { spellings: "Tensor.split torch.split Tensor.split_with_sizes",
        signature: "x|tensor, sizes|split_size|split_size_or_sections|split_sizes, dim=0", effect: Views,
        summary: "Cuts an axis into pieces of one length, or of the listed lengths.",
        example: "torch.arange(10).split(4)", run: split },
    row! { spellings: "Tensor.chunk torch.chunk", signature: "x|input, chunks, dim=0", effect: Views,
        summary: "Cuts an axis into at most that many pieces, of one length but for the last.",
        example: "torch.arange(10).chunk(3)", run: chunk, counterpart: "np.array_split" },
    row! { spellings: "np.array_split Tensor.tensor_split torch.tensor_split", signature: CUTS_ALONG, effect: Views,
        summary: "Cuts an axis into that many pieces, or at the listed indices.",
        example: "np.array_split(np.arange(10), 3)",
        run: |call| tensor_and_axis(call).and_then(|(x, axis)| sections(call, &x, axis, false)) },
    row! { spellings: "np.split", signature: CUTS_ALONG, effect: Views,
        summary: "As array_split, but a number of pieces must divide the axis.",
        example: "np.split(np.arange(6), 3)",
        run: |call| tensor_and_axis(call).and_then(|(x, axis)| sections(call, &x, axis, true)) },
    row! { spellings: "*.hsplit Tensor.hsplit", signature: CUTS, effect: Views,
        summary: "As np.split, along axis 1, or along a vector.",
        example: "np.hsplit(np.zeros((2, 4)), 2)", run: |call| split_along(call, 1, 1) },
    row! { spellings: "*.vsplit Tensor.vsplit", signature: CUTS, effect: Views,
        summary: "As np.split, along axis 0.",
        example: "np.vsplit(np.zeros((2, 4)), 2)", run: |call| split_along(call, 0, 2) },
    row! { spellings: "*.dsplit Tensor.dsplit", signature: CUTS, effect: Views,
        summary: "As np.split, along axis 2.",
        example: "np.dsplit(np.zeros((1, 2, 4)), 2)", run: |call| split_along(call, 2, 3) },
    row! { spellings: "Tensor.unbind torch.unbind np.unstack", signature: "x|input, dim|axis=0", effect: Views,
        summary: "One view for each index of an axis.", example: "torch.arange(6).view(2, 3).unbind(1)", run: unbind },
];

fn tensor_and_axis(call: &mut Call) -> Result<(Tensor, usize)> {
    let x = call.x()?;
    needs_rank(call, &x, 1)?;
    let axis = call.axis("dim", &x)?;
    Ok((x, axis))
}

fn narrow(call: &mut Call) -> Result<Value> {
    let (x, axis) = tensor_and_axis(call)?;
    let (given, length, size): (isize, usize, usize) = (call.get("start")?, call.get("length")?, x.shape()[axis]);
    match usize::try_from(if given < 0 { given + size as isize } else { given }) {
        Ok(start) if start + length <= size => call.returns(x.narrow(axis, start, length)?),
        _ => bail!("{length} indices from {given} do not fit axis {}, which has length {size}", x.axis_label(axis)),
    }
}

fn select(call: &mut Call) -> Result<Value> {
    let (x, axis) = tensor_and_axis(call)?;
    let index = x.index_along(axis, call.get("index")?)?;
    call.returns(x.select(axis, index)?)
}

fn check_piece_count(call: &mut Call, pieces: usize) -> Result<()> {
    if pieces > MAX_PIECES {
        bail!("{pieces} pieces is past the limit of {MAX_PIECES}");
    }
    // A few pieces cost nothing, even once a preview's budget is spent.
    if pieces > 64 && !call.context.spend(pieces * BYTES_PER_PIECE) { Err(Error::known_after_enter()) } else { Ok(()) }
}

/// The `count` runs of `axis` whose starts and lengths `run` gives.
fn pieces(
    call: &mut Call,
    x: &Tensor,
    axis: usize,
    count: usize,
    mut run: impl FnMut(usize) -> (usize, usize),
) -> Result<Value> {
    check_piece_count(call, count)?;
    let piece = |(start, length)| call.context.task.check().and_then(|()| x.narrow(axis, start, length));
    let views: Vec<_> = (0..count).map(&mut run).map(piece).try_collect()?;
    let views = views.into_iter().map(|view| call.rules.value(view));
    Ok(if call.is_numpy() { Value::list(views) } else { Value::tuple(views) })
}

fn pieces_of_length(call: &mut Call, x: &Tensor, axis: usize, count: usize, length: usize) -> Result<Value> {
    pieces(call, x, axis, count, |n| (n * length, length.min(x.shape()[axis] - n * length)))
}

fn split(call: &mut Call) -> Result<Value> {
    let (x, axis) = tensor_and_axis(call)?;
    let (size, label) = (x.shape()[axis], x.axis_label(axis));
    if call.get::<Value>("sizes")?.as_sequence().is_none() {
        return match call.get::<usize>("sizes")? {
            0 if size > 0 => bail!("pieces of length 0 cannot cover axis {label}, which has length {size}"),
            length => pieces_of_length(call, &x, axis, size.div_ceil(length.max(1)).max(1), length),
        };
    }
    let lengths: Vec<usize> = call.get("sizes")?;
    let total: u128 = lengths.iter().map(|&length| length as u128).sum();
    if total != size as u128 {
        return Err(error!("the lengths add up to {total}, and axis {label} has length {size}")
            .with_fix("PyTorch's split takes lengths; tensor_split takes the indices to cut at"));
    }
    let mut end = 0;
    pieces(call, &x, axis, lengths.len(), |n| {
        end += lengths[n];
        (end - lengths[n], lengths[n])
    })
}

fn piece_count(call: &mut Call, parameter: &str) -> Result<usize> {
    Some(call.get(parameter)?).filter(|&count| count > 0).ok_or_else(|| error!("there must be at least one piece"))
}

fn chunk(call: &mut Call) -> Result<Value> {
    let (x, axis) = tensor_and_axis(call)?;
    let (wanted, size) = (piece_count(call, "chunks")?, x.shape()[axis]);
    let length = size.div_ceil(wanted);
    let count = if size == 0 { wanted } else { size.div_ceil(length) };
    if count < wanted {
        let made = text::counted(count, "piece", "pieces");
        call.context.note(format!("chunks of {length} cover {size} in {made}, not {wanted}; tensor_split gives all"));
    }
    pieces_of_length(call, &x, axis, count, length)
}

fn split_along(call: &mut Call, axis: usize, least_rank: usize) -> Result<Value> {
    let x = call.x()?;
    needs_rank(call, &x, least_rank)?;
    sections(call, &x, axis.min(x.rank() - 1), true)
}

fn sections(call: &mut Call, x: &Tensor, axis: usize, must_be_equal: bool) -> Result<Value> {
    let (size, given) = (x.shape()[axis], call.get::<Value>("cuts")?);
    if given.as_sequence().is_some() || given.as_array().is_some_and(|cuts| cuts.rank() > 0) {
        let cuts = call.integers("cuts")?;
        return pieces(call, x, axis, cuts.len() + 1, |n| {
            let slice = Slice { start: n.checked_sub(1).map(|n| cuts[n]), stop: cuts.get(n).copied(), step: None };
            slice.resolve(size).map_or((0, 0), |(start, length, _)| (start, length))
        });
    }
    let count = piece_count(call, "cuts")?;
    let (length, longer) = (size / count, size % count);
    if longer > 0 && must_be_equal {
        return Err(error!("axis {} has length {size}, which makes no {count} equal pieces", x.axis_label(axis))
            .with_fix(format!("{} allows unequal ones", call.rules.either("tensor_split", "np.array_split"))));
    }
    pieces(call, x, axis, count, |n| (n * length + n.min(longer), length + usize::from(n < longer)))
}

/// One view for each index of `axis`.
pub(super) fn slices(call: &mut Call, x: &Tensor, axis: usize) -> Result<Vec<Tensor>> {
    check_piece_count(call, x.shape()[axis])?;
    let piece = |index| call.context.task.check().and_then(|()| x.select(axis, index));
    (0..x.shape()[axis]).map(piece).collect()
}

fn unbind(call: &mut Call) -> Result<Value> {
    let (x, axis) = tensor_and_axis(call)?;
    let views = slices(call, &x, axis)?;
    Ok(call.returns_each(views))
}
