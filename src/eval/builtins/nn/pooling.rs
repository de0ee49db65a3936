//! The greatest value or the mean of each window, with the windows given or fitted to a result's size.

use itertools::Itertools;

use super::resample::Taps;
use super::window::{Window, WindowAxis};
use super::{Images, is_channels_last, per_axis};
use crate::backend::Binary::Div;
use crate::backend::ReduceOp::{ArgMax, Max, Mean, Sum};
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::arithmetic::Math;
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::shaping::ranges::index_range;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::{channels_last, row_major};
use crate::tensor::{Selection, Tensor};

/// A row for the function of one rank.
macro_rules! pool {
    ($name:literal, $signature:expr, $summary:expr, $shape:literal, $run:expr) => {
        row! { spellings: concat!("F.", $name), signature: $signature, effect: Computes, summary: $summary,
        example: concat!("F.", $name, "(torch.arange(24.0).view(", $shape, "), 2)"), run: $run }
    };
}

const MAX: &str = "x|input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False";
const AVERAGE: &str =
    "x|input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None";
const ADAPTIVE_MAX: &str = "x|input, output_size, return_indices=False";
const ADAPTIVE_AVERAGE: &str = "x|input, output_size";

const GREATEST: &str = "The greatest value of each window; without a stride, windows do not overlap.";
const MEAN: &str = "The mean of each window; without a stride, windows do not overlap.";
const FITTED_GREATEST: &str = "The greatest value of each window, with as many windows as asked for.";
const FITTED_MEAN: &str = "The mean of each window, with as many windows as asked for.";

pub const ROWS: &[Builtin] = &[
    pool!("max_pool1d", MAX, GREATEST, "1, 4, 6", |call| max_pool(call, 1)),
    pool!("max_pool2d", MAX, GREATEST, "1, 1, 4, 6", |call| max_pool(call, 2)),
    pool!("max_pool3d", MAX, GREATEST, "1, 1, 2, 3, 4", |call| max_pool(call, 3)),
    pool!("avg_pool1d", AVERAGE, MEAN, "1, 4, 6", |call| average_pool(call, 1)),
    pool!("avg_pool2d", AVERAGE, MEAN, "1, 1, 4, 6", |call| average_pool(call, 2)),
    pool!("avg_pool3d", AVERAGE, MEAN, "1, 1, 2, 3, 4", |call| average_pool(call, 3)),
    pool!("adaptive_max_pool1d", ADAPTIVE_MAX, FITTED_GREATEST, "1, 8, 3", |call| adaptive_max_pool(call, 1)),
    pool!("adaptive_max_pool2d", ADAPTIVE_MAX, FITTED_GREATEST, "1, 2, 3, 4", |call| adaptive_max_pool(call, 2)),
    pool!("adaptive_max_pool3d", ADAPTIVE_MAX, FITTED_GREATEST, "1, 1, 2, 3, 4", |call| adaptive_max_pool(call, 3)),
    pool!("adaptive_avg_pool1d", ADAPTIVE_AVERAGE, FITTED_MEAN, "1, 8, 3", |call| adaptive_average_pool(call, 1)),
    pool!("adaptive_avg_pool2d", ADAPTIVE_AVERAGE, FITTED_MEAN, "1, 2, 3, 4", |call| adaptive_average_pool(call, 2)),
    pool!("adaptive_avg_pool3d", ADAPTIVE_AVERAGE, FITTED_MEAN, "1, 1, 2, 3, 4", |call| adaptive_average_pool(call, 3)),
];

fn images(call: &mut Call, rank: usize) -> Result<Images> {
    let images = Images::new(call, rank)?;
    if images.batch.shape()[1..].contains(&0) {
        bail!("only the batch may be empty in {}, and the input is {}", call.name, images.given.summary());
    }
    Ok(images)
}

/// The format of the batch `x`, if PyTorch's kernel keeps it.
pub fn pooled_order(x: &Tensor, is_kept: bool) -> Vec<usize> {
    if is_kept && is_channels_last(x) { channels_last(x.rank()) } else { row_major(x.rank()) }
}

fn result_order(images: &Images, is_kept: bool) -> Vec<usize> {
    pooled_order(&images.batch, is_kept && images.given.rank() == images.batch.rank())
}

/// The window as asked for, and with the further padding that `ceil_mode` needs for a last, partial one.
fn windows(call: &mut Call, images: &Images) -> Result<(Window, Window)> {
    let (asked, rounds_up) = (Window::from_arguments(call, images.spatial_shape().len())?, call.flag("ceil_mode")?);
    let mut axes = asked.axes.clone();
    for (axis, &size) in axes.iter_mut().zip(images.spatial_shape()) {
        if axis.padding[0] > axis.kernel / 2 {
            bail!("the padding may be at most half the kernel's size");
        }
        let Some(slack) = (axis.padded(size) + axis.stride - 1).checked_sub(axis.span()) else { continue };
        let last_start = slack / axis.stride * axis.stride;
        if rounds_up && last_start < axis.padding[0] + size {
            axis.padding[1] += last_start + axis.span() - axis.padded(size);
        }
    }
    Ok((asked, Window { axes }))
}

/// The greatest of each patch that `patches` finds, and if asked where it lies among the flattened spatial axes.
fn greatest(
    call: &mut Call,
    images: &Images,
    order: &[usize],
    patches: impl Fn(&mut Math, &Tensor, Scalar) -> Result<Tensor>,
) -> Result<Value> {
    let (x, kernel) = (&images.batch, (2..images.batch.rank()).collect_vec());
    let least = x.dtype().integer_range().map_or(Scalar::Float(f64::NEG_INFINITY), |(least, _)| Scalar::Int(least));
    let values = call.returns_fused(|math| {
        let patches = patches(math, x, least)?;
        let values = math.reduce(Max, &patches, &kernel)?.squeeze(&kernel)?;
        images.finish(math, values, order)
    })?;
    if !call.flag("return_indices")? {
        return Ok(values);
    }
    let indices = call.returns_fused(|math| {
        let (candidates, rule) = (patches(math, x, least)?, math.rules.reshape());
        let winners = math.reduce_in(ArgMax, &candidates, &kernel, x.dtype())?.squeeze(&kernel[1..])?;
        let places = index_range(math.context, x.device(), images.spatial_shape().iter().product())?;
        let places =
            patches(math, &places.reshape_view(&[&[1, 1], images.spatial_shape()].concat(), rule)?, Scalar::Int(0))?;
        let mut shape = winners.shape().to_vec();
        shape[2] = places.shape()[2..x.rank()].iter().product();
        let places = places.reshape(math.context, &shape[2..], rule)?.broadcast_to(&shape)?;
        let indices =
            Selection::along(math.context, &places, 2, &winners)?.gather(math.context, &row_major(shape.len()))?;
        images.finish(math, indices.squeeze(&[2])?, order)
    })?;
    Ok(Value::tuple([values, indices]))
}

pub fn max_pool(call: &mut Call, rank: usize) -> Result<Value> {
    let images = images(call, rank)?;
    let (_, window) = windows(call, &images)?;
    let order = result_order(&images, rank > 1 || call.flag("return_indices")?);
    greatest(call, &images, &order, |math, x, fill| window.patches(math, x, fill))
}

pub fn average_pool(call: &mut Call, rank: usize) -> Result<Value> {
    let images = images(call, rank)?;
    call.floats("x")?;
    let ((asked, window), kernel) = (windows(call, &images)?, (2..rank + 2).collect_vec());
    let (counts_padding, divisor) = (call.flag("count_include_pad")?, call.optional::<i128>("divisor_override")?);
    if rank == 3 && asked.axes.iter().zip(images.spatial_shape()).any(|(axis, &size)| size < axis.kernel) {
        bail!("PyTorch's {} needs a kernel no larger than the input, {}", call.name, images.given.summary());
    }
    if divisor == Some(0) {
        bail!("divisor_override cannot be 0");
    }
    let mean = |math: &mut Math, x: &Tensor| {
        let patches = window.patches(math, x, Scalar::Int(0))?;
        let sums = math.reduce(Sum, &patches, &kernel)?.squeeze(&kernel)?;
        if let Some(divisor) = divisor {
            return math.binary(Div, sums, Scalar::Int(divisor));
        }
        let (sizes, counts) = (images.spatial_shape(), &sums.shape()[2..]);
        let cells = Tensor::generate(math.context, x.device(), x.dtype(), counts, |_, mut nth| {
            let cells = asked.axes.iter().zip(sizes).zip(counts).rev().map(|((axis, &size), count)| {
                let (start, before) = (nth % count * axis.stride, axis.padding[0]);
                nth /= count;
                let counted = if counts_padding { 0..axis.padded(size) } else { before..before + size };
                (start + axis.kernel).min(counted.end) - start.max(counted.start)
            });
            Ok(Scalar::Float(cells.map(|cells| cells as f64).product()))
        })?;
        math.binary(Div, sums, cells)
    };
    call.returns_fused(|math| {
        let means = math.upcast(&images.batch, mean)?;
        images.finish(math, means, &result_order(&images, rank < 3))
    })
}

/// `output_size`, where `None` keeps the size of an axis.
fn output_shape(call: &mut Call, images: &Images) -> Result<Vec<usize>> {
    let sizes = images.spatial_shape();
    let Some(asked) = per_axis::<Option<usize>>(call, "output_size", sizes.len())? else {
        bail!("{} needs an output size", call.name)
    };
    Ok(asked.iter().zip(sizes).map(|(asked, &size)| asked.unwrap_or(size)).collect())
}

/// The windows that cut `size` into `outputs` as evenly as can be, and the last input of each.
fn fitted(size: usize, outputs: usize) -> (Taps<impl Fn(usize) -> isize>, impl Fn(usize) -> isize) {
    let (inputs, parts) = (size as u128, outputs.max(1) as u128);
    let width = size.div_ceil(outputs.max(1)) + usize::from(!inputs.is_multiple_of(parts));
    let first = move |output: usize| (output as u128 * inputs / parts) as isize;
    (Taps { outputs, width, first }, move |output| ((output as u128 + 1) * inputs).div_ceil(parts) as isize - 1)
}

/// The window that cuts each axis evenly, if there is one. It needs no copy.
fn even_window(sizes: &[usize], outputs: &[usize]) -> Option<Window> {
    let axis = |(&size, &outputs): (&usize, &usize)| {
        let kernel = size.checked_div(outputs).filter(|kernel| kernel * outputs == size)?;
        Some(WindowAxis { kernel, stride: kernel, dilation: 1, padding: [0, 0] })
    };
    Some(Window { axes: sizes.iter().zip(outputs).map(axis).collect::<Option<_>>()? })
}

pub fn adaptive_max_pool(call: &mut Call, rank: usize) -> Result<Value> {
    let images = images(call, rank)?;
    call.floats("x")?;
    let (outputs, sizes) = (output_shape(call, &images)?, images.spatial_shape());
    greatest(call, &images, &result_order(&images, rank < 3), |math, x, fill| {
        if let Some(window) = even_window(sizes, &outputs) {
            return window.patches(math, x, fill);
        }
        let pairs = (0..rank).try_fold(x.clone(), |x, n| {
            let (taps, last) = fitted(sizes[n], outputs[n]);
            taps.gather(math, &x, 2 + 2 * n, last)
        })?;
        pairs.permute(&(0..2).chain((3..pairs.rank()).step_by(2)).chain((2..pairs.rank()).step_by(2)).collect_vec())
    })
}

/// The means of `x`, which is `[N, C, spatial…]`, over windows fitted to `outputs`.
pub fn adaptive_means(math: &mut Math, x: &Tensor, outputs: &[usize]) -> Result<Tensor> {
    math.upcast(x, |math, x| {
        if let Some(window) = even_window(&x.shape()[2..], outputs) {
            let (patches, kernel) = (window.patches(math, x, Scalar::Int(0))?, (2..x.rank()).collect_vec());
            return math.reduce(Mean, &patches, &kernel)?.squeeze(&kernel);
        }
        outputs.iter().enumerate().try_fold(x.clone(), |x, (n, &outputs)| {
            let (taps, last) = fitted(x.shape()[2 + n], outputs);
            taps.weighted_mean(math, &x, 2 + n, |output, input| f64::from(input <= last(output)))
        })
    })
}

pub fn adaptive_average_pool(call: &mut Call, rank: usize) -> Result<Value> {
    let images = images(call, rank)?;
    call.floats("x")?;
    let outputs = output_shape(call, &images)?;
    call.returns_fused(|math| {
        let means = adaptive_means(math, &images.batch, &outputs)?;
        images.finish(math, means, &result_order(&images, rank < 3))
    })
}
