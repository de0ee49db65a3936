//! Reading a picture between its pixels: at another size, or at given points.

use itertools::Itertools;

use super::pooling::{adaptive_means, pooled_order};
use super::resample::Taps;
use super::{check_same_dtype, dense_from, per_axis, suggested_order};
use crate::backend::Binary::{self, Ge, Le};
use crate::backend::Lane;
use crate::backend::Unary::{Abs, Floor, IsNan, Round};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::arithmetic::{Formula, Math, term};
use crate::eval::builtins::Effect::Computes;
use crate::eval::builtins::shaping::ranges::index_range;
use crate::eval::builtins::shaping::{index_vector, resampled};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::{channels_last, row_major};
use crate::tensor::{Selection, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.interpolate",
        signature: "x|input, size=None, scale_factor=None, mode=\"nearest\", align_corners=None, \
            recompute_scale_factor=None, antialias=False", effect: Computes,
        summary: "Resizes the axes after the first two: nearest, nearest-exact, area, linear, bilinear, trilinear or bicubic.",
        example: "F.interpolate(torch.arange(4.0).view(1, 1, 2, 2), scale_factor=2, mode=\"bilinear\")", run: interpolate },
    row! { spellings: "F.grid_sample",
        signature: "x|input, grid, mode=\"bilinear\", padding_mode=\"zeros\", align_corners=False", effect: Computes,
        summary: "Reads x at a grid of points from -1 to 1, last axis first: bilinear or nearest.",
        example: "F.grid_sample(torch.arange(4.0).view(1, 1, 2, 2), torch.zeros(1, 1, 1, 2), align_corners=True)",
        run: grid_sample },
];

/// How one axis is resized.
#[derive(Clone, Copy)]
struct Resize {
    old: usize,
    new: usize,
    /// Inputs for each output.
    scale: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Filter {
    Linear,
    Cubic,
}

impl Filter {
    /// How far from a point its inputs lie.
    fn radius(self) -> usize {
        if self == Self::Linear { 1 } else { 2 }
    }

    /// Keys's cubic has the slope `a` at a distance of 1.
    fn weight(self, distance: f64, a: f64) -> f64 {
        match (self, distance.abs()) {
            (Self::Linear, x) => (1.0 - x).max(0.0),
            (Self::Cubic, x @ ..1.0) => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            (Self::Cubic, x @ ..2.0) => (((x - 5.0) * x + 8.0) * x - 4.0) * a,
            (Self::Cubic, _) => 0.0,
        }
    }
}

fn resizes(call: &mut Call, sizes: &[usize]) -> Result<Vec<Resize>> {
    let recomputes = call.flag("recompute_scale_factor")?;
    let to = |old: usize, new: usize| Resize { old, new, scale: old as f64 / new as f64 };
    let by = |(&old, factor): (&usize, f64)| match to(old, (old as f64 * factor) as usize) {
        resize if recomputes => resize,
        resize => Resize { scale: factor.recip(), ..resize },
    };
    let resizes = match (per_axis(call, "size", sizes.len())?, per_axis(call, "scale_factor", sizes.len())?) {
        (Some(_), None) if recomputes => bail!("recompute_scale_factor has no meaning with a size"),
        (Some(new), None) => sizes.iter().zip(new).map(|(&old, new)| to(old, new)).collect_vec(),
        (None, Some(factors)) => sizes.iter().zip(factors).map(by).collect(),
        _ => bail!("interpolate takes either size or scale_factor"),
    };
    match resizes.iter().find(|resize| resize.old == 0 || resize.new == 0) {
        Some(Resize { old, new, .. }) => bail!("an axis of length {old} cannot be resized to {new}"),
        None => Ok(resizes),
    }
}

pub fn interpolate(call: &mut Call) -> Result<Value> {
    let (x, mode) = (call.tensor("x")?, call.get::<String>("mode")?);
    if !(3..=5).contains(&x.rank()) {
        bail!("{} takes [N, C] and 1 to 3 spatial axes, not {}", call.name, x.summary());
    }
    let resizes = resizes(call, &x.shape()[2..])?;
    let order = if mode == "area" { pooled_order(&x, x.rank() < 5) } else { suggested_order(&x) };
    let (aligns, antialias) = (call.optional::<bool>("align_corners")?, call.flag("antialias")?);
    if antialias && !matches!(&*mode, "bilinear" | "bicubic") {
        bail!("antialias is for the modes \"bilinear\" and \"bicubic\"");
    }
    let (filter, rank) = match &*mode {
        "nearest" | "nearest-exact" | "area" if aligns.is_some() => bail!("align_corners has no meaning for {mode:?}"),
        "nearest" => return nearest(call, &x, &resizes, 0.0),
        "nearest-exact" => return nearest(call, &x, &resizes, 0.5),
        "area" => (None, resizes.len()),
        "linear" => (Some(Filter::Linear), 1),
        "bilinear" => (Some(Filter::Linear), 2),
        "trilinear" => (Some(Filter::Linear), 3),
        "bicubic" => (Some(Filter::Cubic), 2),
        _ => bail!("the mode is nearest, nearest-exact, area, linear, bilinear, trilinear or bicubic, not {mode:?}"),
    };
    if rank != resizes.len() {
        return Err(error!("{mode:?} takes {} axes, not {}", rank + 2, x.summary())
            .with_fix("linear is for [N, C, L], bilinear and bicubic for [N, C, H, W], and trilinear for 5 axes"));
    }
    if !x.dtype().is_inexact() {
        return Err(error!("tx interpolates floats, not {}", x.dtype()).with_fix("convert first: x.float()"));
    }
    call.returns_fused(|math| {
        let result = match filter {
            None => adaptive_means(math, &x, &resizes.iter().map(|resize| resize.new).collect_vec())?,
            Some(filter) => math.upcast(&x, |math, x| {
                let along = |x: Tensor, (n, &resize)| {
                    filtered(math, &x, 2 + n, resize, filter, aligns == Some(true), antialias)
                };
                resizes.iter().enumerate().rev().try_fold(x.clone(), along)
            })?,
        };
        dense_from(math, result, &order, &x)
    })
}

fn nearest(call: &mut Call, x: &Tensor, resizes: &[Resize], centre: f32) -> Result<Value> {
    // PyTorch's kernel for small pictures and for many channels last ignores the factor where a size stays or doubles.
    let is_small = matches!(resizes, [rows, columns] if rows.new.saturating_add(columns.new) <= 128);
    let has_channels_last = x.rank() > 3 && x.shape()[1] > 3 && x.layout().is_dense_in(&channels_last(x.rank()));
    let snaps = centre == 0.0 && (is_small || has_channels_last);
    let index = |&Resize { old, new, scale }: &Resize| {
        let scale = if snaps && (new == old || new == 2 * old) { old as f64 / new as f64 } else { scale };
        index_vector(call, x.device(), new, |n| (((n as f32 + centre) * scale as f32) as usize).min(old - 1))
    };
    let indices: Vec<_> = resizes.iter().map(index).try_collect()?;
    let result = resampled(call, x, 2, &indices, &suggested_order(x), "pixels are repeated or left out")?;
    call.returns(result)
}

fn filtered(
    math: &mut Math,
    x: &Tensor,
    axis: usize,
    resize: Resize,
    filter: Filter,
    aligns: bool,
    antialias: bool,
) -> Result<Tensor> {
    let Resize { old, new, scale } = resize;
    if old == new && (filter == Filter::Linear || antialias) {
        return Ok(x.clone());
    }
    // PyTorch finds each position in the precision of the values.
    let round = |value: f64| Scalar::Float(value).cast(Lane::of(x.dtype()).dtype().real()).to_f64();
    let scale = round(if !aligns {
        scale
    } else if new > 1 {
        (old - 1) as f64 / (new - 1) as f64
    } else {
        0.0
    });
    let position = |output: usize| match aligns && !antialias {
        true => round(scale * output as f64),
        false => round(scale * (output as f64 + 0.5) - 0.5),
    };
    // Against aliasing the filter widens with the scale, and inputs past the ends are left out, not repeated.
    let (stretch, slope) = if antialias { (scale.max(1.0), -0.5) } else { (1.0, -0.75) };
    let radius = ((filter.radius() as f64 * stretch).ceil() as usize).min(old + 2);
    let taps = Taps {
        outputs: new,
        width: 2 * radius,
        first: |output| position(output).floor() as isize + 1 - radius as isize,
    };
    taps.weighted_mean(math, x, axis, |output, input| match antialias && !(0..old as isize).contains(&input) {
        true => 0.0,
        false => filter.weight((input as f64 - position(output)) / stretch, slope),
    })
}

fn grid_sample(call: &mut Call) -> Result<Value> {
    let (x, grid, mode) = (call.floats("x")?, call.tensor("grid")?, call.get::<String>("mode")?);
    let (padding, aligns) = (call.get::<String>("padding_mode")?, call.flag("align_corners")?);
    check_same_dtype(&x, [&grid])?;
    let fits = grid.rank() == x.rank() && grid.shape().first() == x.shape().first();
    if !matches!(x.rank(), 4 | 5) || !fits || grid.shape()[x.rank() - 1] != x.rank() - 2 || x.shape()[2..].contains(&0)
    {
        bail!(
            "grid_sample takes [N, C, H, W] and [N, h, w, 2], or those of 3 axes, not {} and {}",
            x.summary(),
            grid.summary()
        );
    }
    if !matches!(&*mode, "bilinear" | "nearest") {
        bail!("tx samples with \"bilinear\" or \"nearest\", not {mode:?}");
    }
    let sample = |math: &mut Math, x: &Tensor| {
        let (last, grid) = (x.rank() - 1, math.converted(&grid, x.dtype())?);
        let mut neighbours = Vec::new();
        for (axis, &size) in x.shape().iter().enumerate().skip(2) {
            let position = math.evaluate(position_in(&grid.select(last, last - axis)?, size, aligns, &padding)?)?;
            neighbours.push(neighbours_of(math, &position, size, mode == "nearest")?);
        }
        let batch = index_range(math.context, x.device(), x.shape()[0])?;
        let batch = (2..x.rank()).try_fold(batch, |batch, _| batch.unsqueeze(1))?;
        let mut total = term(0);
        for corner in neighbours.into_iter().multi_cartesian_product() {
            let picks =
                [(0, batch.clone())].into_iter().chain((2..).zip(corner.iter().map(|(index, _)| index.clone())));
            let values =
                Selection::new(math.context, x, &picks.collect_vec(), 0)?.gather(math.context, &row_major(x.rank()))?;
            total = total + corner.iter().fold(term(values), |values, (_, weight)| values * weight);
        }
        math.evaluate(total)?.permute(&[0, last].into_iter().chain(1..last).collect_vec())
    };
    call.returns_fused(|math| {
        let result = math.upcast(&x, sample)?;
        dense_from(math, result, &row_major(x.rank()), &x)
    })
}

/// A coordinate from -1 to 1 as a position among `size` pixels.
fn position_in(coordinate: &Tensor, size: usize, aligns: bool, padding: &str) -> Result<Formula> {
    let (low, length) = if aligns { (0.0, size as f64 - 1.0) } else { (-0.5, size as f64) };
    let from_low = (term(coordinate) + 1) * (length / 2.0);
    let inside = |position: Formula| position.with(Binary::Max, 0).with(Binary::Min, size as f64 - 1.0);
    Ok(match padding {
        "zeros" => from_low + low,
        "border" => inside(from_low + low),
        "reflection" => {
            inside(-(from_low.with(Binary::Rem, (2.0 * length).max(1.0)) - length).apply(Abs) + (length + low))
        }
        _ => bail!("padding_mode is \"zeros\", \"border\" or \"reflection\", not {padding:?}"),
    })
}

/// The pixels next to each position, with their weights on a new last axis. A pixel outside has no weight.
fn neighbours_of(math: &mut Math, position: &Tensor, size: usize, is_nearest: bool) -> Result<Vec<(Tensor, Tensor)>> {
    let neighbour = |step: i32| {
        let at = math.evaluate(term(position).apply(if is_nearest { Round } else { Floor }) + step)?;
        let is_inside = math.evaluate(term(&at).with(Ge, 0) & term(&at).with(Le, size as f64 - 1.0))?;
        let share = if is_nearest { term(1.0) } else { -(term(position) - &at).apply(Abs) + 1 };
        let weight = math.evaluate((term(&is_inside) | term(position).apply(IsNan)).choose(share, 0))?;
        let index = math.choose(&is_inside, at, 0)?;
        Ok((math.converted(&index, DType::I64)?, weight.unsqueeze(weight.rank())?))
    };
    (0..if is_nearest { 1 } else { 2 }).map(neighbour).collect()
}
