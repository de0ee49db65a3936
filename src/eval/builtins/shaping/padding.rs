//! Borders around a tensor.

use itertools::Itertools;

use super::{index_vector, resampled};
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::builtins::Effect::Copies;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::indexing::storable;
use crate::eval::rules::MemoryFormat;
use crate::layout::{Layout, row_major};
use crate::tensor::{Context, Record, Selection, StepKind, Tensor};
use crate::text;

const REASON: &str = "the border needs memory around the elements";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.pad", signature: "x|input, pad, mode=\"constant\", value=0", effect: Copies,
        summary: "Adds a constant, reflect, replicate or circular border; the widths go in pairs, last axis first.",
        example: "F.pad(torch.ones(2, 2), (1, 1, 0, 1))", run: pad_tensor },
    row! { spellings: "np.pad", signature: "x|array, pad_width, mode=\"constant\", *, constant_values=0",
        effect: Copies,
        summary: "Adds a constant, edge, reflect, symmetric or wrap border; the widths go in pairs, first axis first.",
        example: "np.pad(np.arange(3), (2, 1), \"edge\")", run: pad_array,
        counterpart: "F.pad, whose widths start at the last axis" },
];

/// Which index of an axis of length `size` shows at `index`, which may lie outside it.
type Extension = fn(index: isize, size: isize) -> isize;

const EDGE: Extension = |index, size| index.clamp(0, size - 1);
const WRAP: Extension = isize::rem_euclid;
const REFLECT: Extension = |index, size| size - 1 - (index.rem_euclid((2 * size - 2).max(1)) - (size - 1)).abs();
const SYMMETRIC: Extension = |index, size| index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size));

/// The shape with `widths` before and after each axis. A negative width crops.
fn padded_shape(x: &Tensor, widths: &[[isize; 2]]) -> Result<Vec<usize>> {
    let size = |(axis, (&size, [before, after])): (usize, (&usize, &[isize; 2]))| {
        let cropped = (size as isize).saturating_add(*before.min(&0)).saturating_add(*after.min(&0));
        let padded = usize::try_from(cropped).map_err(|_| error!("axis {axis} has only {size} indices to crop"))?;
        Ok(padded.saturating_add(*before.max(&0) as usize).saturating_add(*after.max(&0) as usize))
    };
    x.shape().iter().zip(widths).enumerate().map(size).collect()
}

/// `values` fill the two sides of each axis; those of later axes take the corners.
pub fn with_border(
    context: &mut Context,
    x: &Tensor,
    widths: &[[isize; 2]],
    values: &[[Scalar; 2]],
    order: &[usize],
) -> Result<Tensor> {
    let layout = Layout::dense(&padded_shape(x, widths)?, order)?;
    let result = x.unwritten(context, layout, Record::new(StepKind::Copy, "pad", REASON).keeping_axes(x.rank()))?;
    let (mut inside, mut kept) = (result.clone(), x.clone());
    for (axis, (&[before, after], values)) in widths.iter().zip(values).enumerate() {
        let (size, start) = (result.shape()[axis], before.max(0) as usize);
        let end = size - after.max(0) as usize;
        for (side, &value) in [0..start, end..size].into_iter().zip(values) {
            let border = Selection::whole(&result.narrow(axis, side.start, side.len())?);
            border.initialise(context, &Tensor::scalar(value, x.dtype())?)?;
        }
        inside = inside.narrow(axis, start, end - start)?;
        kept = kept.narrow(axis, before.min(0).unsigned_abs(), end - start)?;
    }
    Selection::whole(&inside).initialise(context, &kept)?;
    Ok(result)
}

fn extended(
    call: &mut Call,
    x: &Tensor,
    widths: &[[isize; 2]],
    extension: Extension,
    order: &[usize],
) -> Result<Tensor> {
    let shape = padded_shape(x, widths)?;
    let first = widths.iter().take_while(|&&widths| widths == [0, 0]).count();
    let mut indices = Vec::new();
    for axis in first..x.rank() {
        let (size, before) = (x.shape()[axis] as isize, widths[axis][0]);
        if size == 0 && shape[axis] > 0 {
            bail!("axis {} is empty, so only a constant can pad it", x.axis_label(axis));
        }
        indices.push(index_vector(call, x.device(), shape[axis], |n| extension(n as isize - before, size) as usize)?);
    }
    resampled(call, x, first, &indices, order, REASON)
}

fn pad_tensor(call: &mut Call) -> Result<Value> {
    let (x, widths, mode, value) = (call.x()?, call.integers("pad")?, call.get::<String>("mode")?, call.get("value")?);
    padded_in_mode(call, &x, &widths, &mode, value).and_then(|result| call.returns(result))
}

/// PyTorch's padding, whose widths go in pairs from the last axis.
pub fn padded_in_mode(call: &mut Call, x: &Tensor, given: &[isize], mode: &str, value: Scalar) -> Result<Tensor> {
    let (pairs, []) = given.as_chunks::<2>() else { bail!("the widths go in pairs, and there are {}", given.len()) };
    let Some(unpadded) = x.rank().checked_sub(pairs.len()) else {
        bail!("{} pairs of widths are too many for shape {}", pairs.len(), text::list(x.shape()));
    };
    let widths = vec![[0, 0]; unpadded].into_iter().chain(pairs.iter().rev().copied()).collect_vec();
    let value = storable(value, x.dtype(), call.rules)?;
    let order = MemoryFormat::suggested_by(x.layout()).order(x.rank())?;
    // The widest border that a mode makes, as the length of the axis less this.
    let (extension, margin, order) = match mode {
        "constant" => {
            let only_crops = given.iter().all(|&width| width <= 0);
            let order = if only_crops { call.rules.result_order(&[x.layout().clone()]) } else { order };
            return with_border(call.context, x, &widths, &vec![[value; 2]; x.rank()], &order);
        }
        "reflect" => (REFLECT, Some(1), if unpadded == 2 { order } else { row_major(x.rank()) }),
        "replicate" => (EDGE, None, if unpadded == 2 { order } else { row_major(x.rank()) }),
        "circular" => (WRAP, Some(0), row_major(x.rank())),
        _ => bail!("the mode is \"constant\", \"reflect\", \"replicate\" or \"circular\", not {mode:?}"),
    };
    if value.is_nonzero() {
        bail!("only a constant border takes a value");
    }
    if !matches!((unpadded, pairs.len()), (1 | 2, 1..=3)) {
        return Err(error!(
            "PyTorch's {mode} padding is for 1 to 3 last axes, after 1 or 2 others; here {unpadded} come first"
        )
        .with_fix("pad more axes, with widths of 0, or add a leading axis with x[None]"));
    }
    for (axis, &size) in x.shape().iter().enumerate().skip(unpadded) {
        let widest = widths[axis][0].max(widths[axis][1]);
        if margin.is_some_and(|margin| widest > size as isize - margin) {
            bail!("a {mode} border of {widest} is too wide for axis {}, which has length {size}", x.axis_label(axis));
        }
    }
    extended(call, x, &widths, extension, &order)
}

/// One number, one pair, or either for each axis, as a pair for each axis.
fn pairs(call: &mut Call, parameter: &str, rank: usize) -> Result<Vec<[Scalar; 2]>> {
    let value = call.value(parameter);
    let mut scratch = call.context.unaccounted();
    let given = crate::eval::Array::from_data(&mut scratch, &value, call.rules, None, crate::Device::Cpu)?;
    let values = given.broadcast_to(&[rank, 2]).map_err(|error| error.about(parameter))?.values(&scratch.task)?;
    Ok(values.as_chunks().0.to_vec())
}

fn pad_array(call: &mut Call) -> Result<Value> {
    let (x, mode) = (call.x()?, call.get::<String>("mode")?);
    let given = pairs(call, "pad_width", x.rank())?;
    let mut width = |number: Scalar| call.convert::<usize>(&number.into()).map(|width| width as isize);
    let widths: Vec<_> = given.into_iter().map(|[a, b]| Result::<_>::Ok([width(a)?, width(b)?])).try_collect()?;
    let order = MemoryFormat::Any.settled_for(x.layout()).order(x.rank())?;
    let extension = match mode.as_str() {
        "constant" | "empty" => {
            let values = pairs(call, "constant_values", x.rank())?;
            return with_border(call.context, &x, &widths, &values, &order).and_then(|result| call.returns(result));
        }
        "edge" => EDGE,
        "reflect" => REFLECT,
        "symmetric" => SYMMETRIC,
        "wrap" => WRAP,
        _ => bail!("tx pads with \"constant\", \"edge\", \"reflect\", \"symmetric\" or \"wrap\", not {mode:?}"),
    };
    extended(call, &x, &widths, extension, &order).and_then(|result| call.returns(result))
}
