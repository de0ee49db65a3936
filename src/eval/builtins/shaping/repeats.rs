//! Copies that repeat elements, or turn an axis round.

use itertools::Itertools;

use super::reshapes::flat;
use super::{index_vector, resampled, with_rank};
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::builtins::Effect::Copies;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::layout::{Layout, row_major};
use crate::tensor::{Record, StepKind, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "Tensor.repeat", signature: "x, *counts|repeats", effect: Copies,
        summary: "Repeats the whole tensor along each axis, as NumPy's tile does.",
        example: "torch.arange(3).repeat(2, 2)", run: repeat },
    row! { spellings: "*.tile Tensor.tile", signature: "x|input|A, *counts|dims|reps", effect: Copies,
        summary: "Repeats the whole tensor along its last axes.", example: "np.tile(np.arange(3), 2)", run: tile },
    row! { spellings: "np.repeat ndarray.repeat torch.repeat_interleave Tensor.repeat_interleave",
        signature: "x|input|a, counts|repeats, dim|axis=None, *, output_size=None", effect: Copies,
        summary: "Repeats each index of an axis, one number of times or its own; without an axis, each element.",
        example: "torch.arange(3).repeat_interleave(2)", run: repeat_each },
    row! { spellings: "np.resize", signature: "x|a, shape|new_shape", effect: Copies,
        summary: "Any shape, filled by going round the flat elements.",
        example: "np.resize(np.arange(3), (2, 4))", run: resize },
    row! { spellings: "*.roll Tensor.roll", signature: "x|input|a, shifts|shift, dims|axis=None", effect: Copies,
        summary: "Shifts along axes, and what falls off one end comes back at the other; without an axis, in flat order.",
        example: "torch.arange(5).roll(2)", run: roll },
];

/// A copy in which each axis is repeated `counts[axis]` times: as a whole, or index by index.
fn repeated(call: &mut Call, x: &Tensor, counts: &[usize], as_a_whole: bool, order: &[usize]) -> Result<Tensor> {
    let shape = x.shape().iter().zip(counts).map(|(size, &count)| size.saturating_mul(count)).collect_vec();
    let layout = Layout::dense(&shape, order)?;
    let pair = |(axis, &count)| if as_a_whole { [(count, 0), axis] } else { [axis, (count, 0)] };
    let (sizes, strides): (Vec<_>, Vec<_>) =
        x.layout().axes().zip(counts).flat_map(pair).filter(|&(size, _)| size != 1).unzip();
    let only_stretches = x.shape().iter().zip(counts).all(|(&size, &count)| size == 1 || count == 1);
    let stretch = call.rules.either("expand", "np.broadcast_to");
    let record = Record {
        fix: (only_stretches && layout.count() > x.count())
            .then(|| format!("{stretch} repeats an axis of length 1 without copying")),
        ..Record::new(StepKind::Copy, "repeat", "every repeat gets memory of its own").keeping_axes(x.rank())
    };
    x.window(Layout::new(&sizes, &strides, x.layout().offset())?)?
        .merged_copy(call.context, layout)?
        .retold(record, &[x])
}

fn repeat(call: &mut Call) -> Result<Value> {
    let (x, counts) = (call.x()?, call.sizes("counts")?);
    if counts.len() < x.rank() {
        let (given, shape) = (text::tuple(&counts), text::list(x.shape()));
        return Err(error!("PyTorch's repeat needs a count for each axis of shape {shape}, and got {given}").with_fix(
            "tile counts from the last axis; repeat_interleave repeats each element, as NumPy's repeat does",
        ));
    }
    tile(call)
}

fn tile(call: &mut Call) -> Result<Value> {
    let (x, mut counts) = (call.x()?, call.sizes("counts")?);
    let x = with_rank(x, counts.len())?;
    counts.splice(..0, vec![1; x.rank() - counts.len()]);
    let order = match call.is_numpy() && counts.iter().all(|&count| count == 1) {
        true => call.rules.copy_layout(x.layout(), MemoryFormat::Preserve)?.memory_order(),
        false => row_major(x.rank()),
    };
    repeated(call, &x, &counts, true, &order).and_then(|result| call.returns(result))
}

fn repeat_each(call: &mut Call) -> Result<Value> {
    let (x, axis) = call.axis_or_flat("dim")?;
    let (counts, order) = (call.sizes("counts")?, row_major(x.rank()));
    let result = match counts[..] {
        [count] => {
            let counts = order.iter().map(|&other| if other == axis { count } else { 1 }).collect_vec();
            repeated(call, &x, &counts, false, &order)?
        }
        _ if counts.len() == x.shape()[axis] => {
            let mut total = 0usize;
            let ends = counts
                .iter()
                .map(|&count| {
                    total = total.saturating_add(count);
                    total
                })
                .collect_vec();
            let index = index_vector(call, x.device(), total, |n| ends.partition_point(|&end| end <= n))?;
            resampled(call, &x, axis, &[index], &order, "every repeat gets memory of its own")?
        }
        _ => bail!("axis {} has length {}, and there are {} counts", x.axis_label(axis), x.shape()[axis], counts.len()),
    };
    call.returns(result)
}

fn resize(call: &mut Call) -> Result<Value> {
    let (x, layout) = (call.x()?, Layout::contiguous(&call.sizes("shape")?)?);
    if x.count() == 0 {
        return Tensor::zeros(call.context, x.device(), x.dtype(), &layout).and_then(|zeros| call.returns(zeros));
    }
    let (vector, turns) = (flat(call, &x)?, layout.count().div_ceil(x.count()));
    let enough = repeated(call, &vector, &[turns], true, &[0])?.narrow(0, 0, layout.count())?;
    call.returns(enough.reshape_view(layout.shape(), call.rules.reshape())?)
}

/// The two pieces of `axis`, joined the other way round.
fn rolled(call: &mut Call, x: &Tensor, axis: usize, shift: isize, order: &[usize]) -> Result<Tensor> {
    let size = x.shape()[axis];
    let tail = shift.rem_euclid(size.max(1) as isize) as usize;
    let pieces = [x.narrow(axis, size - tail, tail)?, x.narrow(axis, 0, size - tail)?];
    let torch_order = call.rules.joined_order(&[pieces[0].layout(), pieces[1].layout()], x.rank())?;
    Tensor::concatenate(call.context, &pieces, axis, x.dtype(), call.rules.either(&torch_order, order))
}

fn roll(call: &mut Call) -> Result<Value> {
    let (x, shifts) = (call.x()?, call.integers("shifts")?);
    let axes = call.optional::<Vec<Value>>("dims")?.filter(|axes| !axes.is_empty());
    let source = if axes.is_some() { x.clone() } else { flat(call, &x)? };
    let axes = call.repeatable_axes(&axes.unwrap_or(vec![Value::Int(0)]), &source)?;
    let is_broadcast = call.is_numpy() && shifts.len().min(axes.len()) == 1;
    if shifts.len() != axes.len() && !is_broadcast {
        bail!("each axis needs one shift, and {} are for {}", shifts.len(), text::counted(axes.len(), "axis", "axes"));
    }
    let order = call.rules.copy_layout(source.layout(), MemoryFormat::Preserve)?.memory_order();
    let mut result = source.clone();
    for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(shifts.len().max(axes.len())) {
        result = rolled(call, &result, axis, shift, &order)?;
    }
    let reason = "indices that wrap round are not evenly spaced, so no stride describes them";
    let result = result.reshape_view(x.shape(), call.rules.reshape())?;
    call.returns(result.retold(Record::new(StepKind::Copy, "roll", reason).keeping_axes(x.rank()), &[&x])?)
}
