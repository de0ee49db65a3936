//! Copies that move the pixels of a batch of pictures: between channels and space, into columns, or to another size.

use itertools::Itertools;

use super::padding::framed;
use super::{index_vector, needs_rank, resampled, with_rank};
use crate::backend::ReduceOp;
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::builtins::Effect::{Computes, Copies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::convert::FromValue;
use crate::eval::rules::MemoryFormat;
use crate::layout::{Layout, row_major};
use crate::tensor::{Record, Selection, StepKind, Tensor};
use crate::text;

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.pixel_shuffle torch.pixel_shuffle", signature: "x|input, factor|upscale_factor",
        effect: Copies,
        summary: "Spreads each r² channels over r × r pixels: [C·r², H, W] becomes [C, H·r, W·r].",
        example: "F.pixel_shuffle(torch.arange(16).view(1, 4, 2, 2), 2)", run: pixel_shuffle },
    row! { spellings: "F.pixel_unshuffle torch.pixel_unshuffle", signature: "x|input, factor|downscale_factor",
        effect: Copies,
        summary: "Folds each r × r pixels into r² channels: [C, H·r, W·r] becomes [C·r², H, W].",
        example: "F.pixel_unshuffle(torch.arange(16).view(1, 1, 4, 4), 2)", run: pixel_shuffle },
    row! { spellings: "F.channel_shuffle torch.channel_shuffle", signature: "x|input, groups", effect: Copies,
        summary: "Deals the channels out: the first of each group, then the second of each, and so on.",
        example: "F.channel_shuffle(torch.arange(4).view(1, 4, 1), 2)", run: channel_shuffle },
    row! { spellings: "F.unfold", signature: "x|input, kernel_size, dilation=1, padding=0, stride=1", effect: Copies,
        summary: "im2col: each patch of [N, C, H, W] becomes a column of [N, C·kh·kw, patches].",
        example: "F.unfold(torch.arange(9.0).view(1, 1, 3, 3), 2)", run: unfold },
    row! { spellings: "F.fold", signature: "x|input, output_size, kernel_size, dilation=1, padding=0, stride=1",
        effect: Computes,
        summary: "col2im: adds each column back onto its patch.",
        example: "F.fold(torch.ones(1, 4, 4), (3, 3), 2)", run: fold },
    row! { spellings: "F.max_pool2d F.avg_pool2d", signature: "x|input, kernel_size, stride=None, padding=0",
        effect: Computes,
        summary: "The greatest value, or the mean, of each patch; without a stride, patches do not overlap.",
        example: "F.max_pool2d(torch.arange(16.0).view(1, 1, 4, 4), 2)", run: pool },
    row! { spellings: "F.interpolate",
        signature: "x|input, size=None, scale_factor=None, mode=\"nearest\", align_corners=None", effect: Copies,
        summary: "Resizes the axes after the first two, taking the nearest pixel.",
        example: "F.interpolate(torch.arange(4.0).view(1, 1, 2, 2), scale_factor=2)", run: interpolate },
];

fn pixel_shuffle(call: &mut Call) -> Result<Value> {
    let (x, r) = (call.x()?, call.get::<usize>("factor")?);
    needs_rank(call, &x, 3)?;
    let (batch, picture) = x.shape().split_at(x.rank() - 3);
    let (channels, height, width, block) = (picture[0], picture[1], picture[2], r.saturating_mul(r));
    let (split, moved, merged) = match call.name {
        _ if r == 0 => bail!("the factor must be at least 1"),
        "pixel_shuffle" if channels % block != 0 => bail!("{channels} channels cannot be divided by {r}² = {block}"),
        "pixel_shuffle" => {
            let (tall, wide) = (height.saturating_mul(r), width.saturating_mul(r));
            ([channels / block, r, r, height, width], [0, 3, 1, 4, 2], [channels / block, tall, wide])
        }
        _ if height % r != 0 || width % r != 0 => bail!("{height} × {width} pixels make no whole blocks of {r} × {r}"),
        _ => {
            let merged = [channels.saturating_mul(block), height / r, width / r];
            ([channels, height / r, r, width / r, r], [0, 2, 4, 1, 3], merged)
        }
    };
    let order = (0..batch.len()).chain(moved.map(|axis| axis + batch.len())).collect_vec();
    let blocks = x.reshape_view(&[batch, &split].concat(), call.rules.reshape())?.permute(&order)?;
    let layout = Layout::dense(&[batch, &merged].concat(), &MemoryFormat::suggested_by(x.layout()).order(x.rank())?)?;
    let record =
        Record::new(StepKind::Copy, call.name, "channels and pixels trade places, and the new axes cannot merge");
    let result = blocks.merged_copy(call.context, layout)?.retold(record.keeping_axes(x.rank()), &[&x])?;
    call.returns(result)
}

fn channel_shuffle(call: &mut Call) -> Result<Value> {
    let (x, groups) = (call.x()?, call.get::<usize>("groups")?);
    needs_rank(call, &x, 3)?;
    let Some(each) = x.shape()[1].checked_div(groups).filter(|each| each * groups == x.shape()[1]) else {
        bail!("{} channels make no {groups} equal groups", x.shape()[1]);
    };
    let split = [&[x.shape()[0], groups, each], &x.shape()[2..]].concat();
    let dealt = x.reshape_view(&split, call.rules.reshape())?.swap_axes(1, 2)?;
    let layout = Layout::dense(x.shape(), &MemoryFormat::suggested_by(x.layout()).order(x.rank())?)?;
    let record = Record::new(StepKind::Copy, call.name, "the new order of the channels is not evenly spaced");
    let result = dealt.merged_copy(call.context, layout)?.retold(record.keeping_axes(x.rank()), &[&x])?;
    call.returns(result)
}

/// One value for all of `count` axes, or one for each.
fn per_axis<T: FromValue + Clone>(call: &mut Call, parameter: &str, count: usize) -> Result<Option<Vec<T>>> {
    match call.optional::<Vec<T>>(parameter)? {
        Some(values) if values.len() == 1 => Ok(Some(vec![values[0].clone(); count])),
        Some(values) if values.len() != count => bail!("{parameter} takes one number or {count}, not {}", values.len()),
        values => Ok(values),
    }
}

fn margins(call: &mut Call) -> Result<Vec<usize>> {
    Ok(per_axis(call, "padding", 2)?.unwrap_or(vec![0; 2]))
}

/// The patches of padded pictures `[N, C, H, W]`, as a view `[N, C, kh, kw, rows, columns]`.
fn patches(call: &mut Call, pictures: &Tensor) -> Result<Tensor> {
    let step = if call.name.ends_with("pool2d") && call.given("stride").is_none() { "kernel_size" } else { "stride" };
    let mut setting = |parameter| per_axis::<usize>(call, parameter, 2).map(|pair| pair.unwrap_or(vec![1; 2]));
    let (kernel, dilation, stride) = (setting("kernel_size")?, setting("dilation")?, setting(step)?);
    if kernel.contains(&0) || dilation.contains(&0) {
        bail!("the kernel's size and dilation must be at least 1");
    }
    let mut layout = pictures.layout().clone();
    for n in 0..2 {
        let reach = (kernel[n] - 1).saturating_mul(dilation[n]).saturating_add(1);
        layout = layout.windows(2 + n, reach, stride[n])?.slice(4 + n, 0, kernel[n], dilation[n] as isize)?;
    }
    pictures.window(layout.permute(&[0, 1, 4, 5, 2, 3]))
}

fn columns_shape(patches: &Tensor) -> [usize; 3] {
    [0..1, 1..4, 4..6].map(|axes| patches.shape()[axes].iter().product())
}

/// As [`patches`], of `x` with margins that hold `fill`.
fn padded_patches(call: &mut Call, x: &Tensor, fill: Scalar) -> Result<Tensor> {
    if !matches!(x.rank(), 3 | 4) {
        bail!("{} takes [N, C, H, W] or [C, H, W], not {}", call.name, text::list(x.shape()));
    }
    let (mut pictures, margins) = (with_rank(x.clone(), 4)?, margins(call)?);
    if margins != [0, 0] {
        let widths = [0, 0, margins[0], margins[1]].map(|width| [width as isize; 2]);
        pictures = framed(call, &pictures, &widths, &[[fill; 2]; 4], &row_major(4))?;
    }
    patches(call, &pictures)
}

fn pool(call: &mut Call) -> Result<Value> {
    let (x, name) = (call.x()?, call.name);
    call.math().need_floats(name, x.dtype())?;
    let (op, fill) = if name == "max_pool2d" { (ReduceOp::Max, f64::NEG_INFINITY) } else { (ReduceOp::Mean, 0.0) };
    let patches = padded_patches(call, &x, Scalar::Float(fill))?;
    if margins(call)?.iter().zip(&patches.shape()[2..]).any(|(margin, kernel)| *margin > kernel / 2) {
        bail!("the padding may be at most half the kernel's size");
    }
    let pooled = call.math().fold(op, &patches, &[2, 3])?.squeeze(&[2, 3])?;
    let pooled = if x.rank() == 3 { pooled.squeeze(&[0])? } else { pooled };
    let result = call.math().laid_out(pooled, &MemoryFormat::suggested_by(x.layout()).order(x.rank())?)?;
    call.returns(result.computed_from(&[&x])?)
}

fn unfold(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let patches = padded_patches(call, &x, Scalar::Int(0))?;
    let layout = Layout::contiguous(&columns_shape(&patches)[4 - x.rank()..])?;
    let record = Record {
        fix: Some("x.unfold(2, kh, stride).unfold(3, kw, stride) shows the patches as a view".to_owned()),
        ..Record::new(StepKind::Copy, "unfold", "each patch is written out as a column, so shared pixels are repeated")
    };
    let result = patches.merged_copy(call.context, layout)?.retold(record, &[&x])?;
    call.returns(result)
}

fn fold(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let (columns, margins) = (with_rank(x.clone(), 3)?, margins(call)?);
    let (size, kernel) = (per_axis::<usize>(call, "output_size", 2)?, per_axis::<usize>(call, "kernel_size", 2)?);
    let (Some(size), Some(kernel), 2 | 3) = (size, kernel, x.rank()) else {
        bail!("fold takes [N, C·kh·kw, patches], an output size and a kernel size");
    };
    let channels = columns.shape()[1] / kernel[0].saturating_mul(kernel[1]).max(1);
    let padded = |n: usize| size[n].saturating_add(margins[n].saturating_mul(2));
    let layout = Layout::contiguous(&[columns.shape()[0], channels, padded(0), padded(1)])?;
    let sums = Tensor::zeros(call.context, x.device(), x.dtype(), &layout)?;
    let patches = patches(call, &sums)?;
    if columns.shape() != columns_shape(&patches) {
        bail!("these patches make shape {}, not {}", text::list(columns_shape(&patches)), text::list(columns.shape()));
    }
    let (place, columns) = (Selection::whole(&patches), columns.reshape_view(patches.shape(), call.rules.reshape())?);
    let totals = place.totals(call.context, &columns)?;
    place.initialise(call.context, &totals)?;
    let inside = sums.narrow(2, margins[0], size[0])?.narrow(3, margins[1], size[1])?;
    let result = inside.merged_copy(call.context, Layout::contiguous(&inside.shape()[3 - x.rank()..])?)?;
    call.returns(result.retold(Record::new(StepKind::Compute, "fold", "overlapping patches are summed"), &[&x])?)
}

fn interpolate(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    needs_rank(call, &x, 3)?;
    let centre = match call.get_or("mode", "nearest".to_owned())?.as_str() {
        "nearest" => 0.0,
        "nearest-exact" => 0.5,
        mode => return Err(error!("tx resizes by the nearest pixel only, not {mode:?}").with_fix("mode=\"nearest\"")),
    };
    if call.given("align_corners").is_some() {
        bail!("align_corners has no meaning for the nearest pixel");
    }
    let old = &x.shape()[2..];
    let resized = match (per_axis::<usize>(call, "size", old.len())?, per_axis::<f64>(call, "scale_factor", old.len())?)
    {
        (Some(sizes), None) => sizes.iter().zip(old).map(|(&new, &old)| (new, old as f32 / new as f32)).collect_vec(),
        (None, Some(factors)) => {
            factors.iter().zip(old).map(|(by, &old)| ((old as f64 * by) as usize, by.recip() as f32)).collect()
        }
        _ => bail!("interpolate takes either size or scale_factor"),
    };
    let mut indices = Vec::new();
    for (&old, (new, scale)) in old.iter().zip(resized) {
        if old == 0 || new == 0 {
            bail!("an axis of length {old} cannot be resized to {new}");
        }
        indices.push(index_vector(call, x.device(), new, |n| (((n as f32 + centre) * scale) as usize).min(old - 1))?);
    }
    let order = MemoryFormat::suggested_by(x.layout()).order(x.rank())?;
    resampled(call, &x, 2, &indices, &order, "pixels are repeated or left out").and_then(|result| call.returns(result))
}
