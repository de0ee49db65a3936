//! Copies that move the pixels of a batch of pictures between channels and space.

use itertools::Itertools;

use super::needs_rank;
use crate::error::{Result, bail};
use crate::eval::Value;
use crate::eval::builtins::Effect::Copies;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::layout::Layout;
use crate::tensor::{Record, StepKind, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.pixel_shuffle torch.pixel_shuffle", signature: "x|input, upscale_factor", effect: Copies,
        summary: "Spreads each r² channels over r × r pixels: [C·r², H, W] becomes [C, H·r, W·r].",
        example: "F.pixel_shuffle(torch.arange(16).view(1, 4, 2, 2), 2)", run: pixel_shuffle },
    row! { spellings: "F.pixel_unshuffle torch.pixel_unshuffle", signature: "x|input, downscale_factor",
        effect: Copies,
        summary: "Folds each r × r pixels into r² channels: [C, H·r, W·r] becomes [C·r², H, W].",
        example: "F.pixel_unshuffle(torch.arange(16).view(1, 1, 4, 4), 2)", run: pixel_unshuffle },
    row! { spellings: "F.channel_shuffle torch.channel_shuffle", signature: "x|input, groups", effect: Copies,
        summary: "Deals the channels out: the first of each group, then the second of each, and so on.",
        example: "F.channel_shuffle(torch.arange(4).view(1, 4, 1), 2)", run: channel_shuffle },
];

/// The tensor, the sizes of its last three axes, and the factor.
fn picture(call: &mut Call, factor: &str) -> Result<(Tensor, [usize; 3], usize)> {
    let (x, factor) = (call.x()?, call.get::<usize>(factor)?);
    needs_rank(call, &x, 3)?;
    if factor == 0 {
        bail!("the factor must be at least 1");
    }
    let sizes = [3, 2, 1].map(|from_end| x.shape()[x.rank() - from_end]);
    Ok((x, sizes, factor))
}

pub fn pixel_shuffle(call: &mut Call) -> Result<Value> {
    let (x, [channels, height, width], r) = picture(call, "upscale_factor")?;
    let block = r.saturating_mul(r);
    if channels % block != 0 {
        bail!("{channels} channels cannot be divided by {r}² = {block}");
    }
    let merged = [channels / block, height.saturating_mul(r), width.saturating_mul(r)];
    rearranged(call, &x, [channels / block, r, r, height, width], [0, 3, 1, 4, 2], merged)
}

pub fn pixel_unshuffle(call: &mut Call) -> Result<Value> {
    let (x, [channels, height, width], r) = picture(call, "downscale_factor")?;
    if height % r != 0 || width % r != 0 {
        bail!("{height} × {width} pixels make no whole blocks of {r} × {r}");
    }
    let merged = [channels.saturating_mul(r).saturating_mul(r), height / r, width / r];
    rearranged(call, &x, [channels, height / r, r, width / r, r], [0, 2, 4, 1, 3], merged)
}

/// A copy in which the last three axes are split, moved and merged again.
fn rearranged(call: &mut Call, x: &Tensor, split: [usize; 5], moved: [usize; 5], merged: [usize; 3]) -> Result<Value> {
    let batch = &x.shape()[..x.rank() - 3];
    let order = (0..batch.len()).chain(moved.map(|axis| axis + batch.len())).collect_vec();
    let blocks = x.reshape_view(&[batch, &split].concat(), call.rules.reshape())?.permute(&order)?;
    let layout = Layout::dense(&[batch, &merged].concat(), &MemoryFormat::suggested_by(x.layout()).order(x.rank())?)?;
    let record =
        Record::new(StepKind::Copy, call.name, "channels and pixels trade places, and the new axes cannot merge");
    let result = blocks.merged_copy(call.context, layout)?.retold(record.keeping_axes(x.rank()), &[x])?;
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
