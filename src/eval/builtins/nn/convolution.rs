//! Convolutions of each rank, as one matrix product with the input's patches (im2col), and that step alone.

use itertools::Itertools;

use super::window::{Window, columns_shape};
use super::{Images, check_same_dtype, is_channels_last, per_axis};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::Value;
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::{Computes, Copies};
use crate::eval::builtins::shaping::padding::padded_in_mode;
use crate::eval::builtins::shaping::with_rank;
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::layout::{Layout, channels_last, row_major};
use crate::tensor::{Record, StepKind, Tensor};
use crate::text;

const PLAIN: &str = "x|input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1";
const TRANSPOSED: &str = "x|input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "F.conv1d torch.conv1d", signature: PLAIN, effect: Computes,
        summary: "Slides [out, in, k] weights over [N, C, L]; padding may be \"same\" or \"valid\".",
        example: "F.conv1d(torch.arange(8.0).view(1, 2, 4), torch.ones(3, 2, 2), padding=\"same\")", run: |call| convolve(call, 1) },
    row! { spellings: "F.conv2d torch.conv2d", signature: PLAIN, effect: Computes,
        summary: "Slides [out, in, kh, kw] weights over [N, C, H, W]; channels_last if either is.",
        example: "F.conv2d(torch.ones(1, 3, 4, 4), torch.ones(8, 3, 2, 2), stride=2)", run: |call| convolve(call, 2) },
    row! { spellings: "F.conv3d torch.conv3d", signature: PLAIN, effect: Computes,
        summary: "Slides [out, in, kd, kh, kw] weights over [N, C, D, H, W].",
        example: "F.conv3d(torch.arange(27.0).view(1, 1, 3, 3, 3), torch.ones(2, 1, 2, 2, 2))", run: |call| convolve(call, 3) },
    row! { spellings: "F.conv_transpose1d torch.conv_transpose1d", signature: TRANSPOSED, effect: Computes,
        summary: "Each element of [N, C, L] adds [in, out, k] weights to a window of the result.",
        example: "F.conv_transpose1d(torch.arange(3.0).view(1, 1, 3), torch.ones(1, 2, 3), stride=2)",
        run: |call| convolve_transposed(call, 1) },
    row! { spellings: "F.conv_transpose2d torch.conv_transpose2d", signature: TRANSPOSED, effect: Computes,
        summary: "Each pixel of [N, C, H, W] adds [in, out, kh, kw] weights to a window of the result.",
        example: "F.conv_transpose2d(torch.arange(4.0).view(1, 1, 2, 2), torch.ones(1, 1, 2, 2))",
        run: |call| convolve_transposed(call, 2) },
    row! { spellings: "F.conv_transpose3d torch.conv_transpose3d", signature: TRANSPOSED, effect: Computes,
        summary: "Each voxel of [N, C, D, H, W] adds [in, out, kd, kh, kw] weights to a window of the result.",
        example: "F.conv_transpose3d(torch.arange(2.0).view(1, 1, 2, 1, 1), torch.ones(1, 1, 2, 2, 2))",
        run: |call| convolve_transposed(call, 3) },
    row! { spellings: "F.unfold", signature: "x|input, kernel_size, dilation=1, padding=0, stride=1", effect: Copies,
        summary: "im2col: each patch of [N, C, H, W] becomes a column of [N, C·kh·kw, patches].",
        example: "F.unfold(torch.arange(9.0).view(1, 1, 3, 3), 2)", run: unfold },
    row! { spellings: "F.fold", signature: "x|input, output_size, kernel_size, dilation=1, padding=0, stride=1",
        effect: Computes,
        summary: "col2im: adds each column back onto its patch.",
        example: "F.fold(torch.ones(1, 4, 4), (3, 3), 2)", run: fold },
];

/// The tensors of a convolution.
struct Operands {
    images: Images,
    weight: Tensor,
    bias: Option<Tensor>,
    groups: usize,
}

impl Operands {
    fn new(call: &mut Call, rank: usize) -> Result<Self> {
        let (images, weight, bias) = (Images::new(call, rank)?, call.tensor("weight")?, call.optional_tensor("bias")?);
        let groups = call.get::<usize>("groups")?;
        if weight.rank() != rank + 2 {
            bail!("{} takes a weight of {} axes, not {}", call.name, rank + 2, weight.summary());
        }
        if groups == 0 || weight.shape()[0] == 0 || weight.shape()[0] % groups != 0 {
            bail!("a weight of {} cannot be split into {groups} groups", weight.summary());
        }
        check_same_dtype(&images.batch, [&weight].into_iter().chain(&bias))?;
        Ok(Self { images, weight, bias, groups })
    }

    fn check_channels(&self, inputs: usize, outputs: usize) -> Result<()> {
        let (x, channels) = (&self.images.given, self.images.batch.shape()[1]);
        if channels != inputs {
            let (weight, groups) = (self.weight.summary(), self.groups);
            let refusal = error!(
                "{} has {channels} channels, and a weight of {weight} with groups={groups} takes {inputs}",
                x.summary()
            );
            let is_channels_last = x.shape().last() == Some(&inputs);
            return Err(if is_channels_last {
                refusal.with_fix("channels come before the spatial axes: permute x")
            } else {
                refusal
            });
        }
        match &self.bias {
            Some(bias) if bias.shape() != [outputs] => {
                bail!("the bias must have shape [{outputs}], not {}", text::list(bias.shape()))
            }
            _ => Ok(()),
        }
    }

    /// Channels last if either operand is, but PyTorch's plain kernel for 3 spatial axes is row-major.
    fn result_order(&self) -> Vec<usize> {
        let (x, rank) = (&self.images.batch, self.weight.rank());
        // PyTorch hands all but small problems to oneDNN, which has no doubles.
        let has_wide_kernel = self.weight.shape()[rank - 2..].iter().all(|&size| size > 3);
        let is_large = x.shape()[0] > 1 || self.groups > 1 || has_wide_kernel || x.count() > 20480;
        let is_kept = rank < 5 || (x.dtype().is_inexact() && x.dtype() != DType::F64 && is_large);
        // For one spatial axis, it first makes the input contiguous.
        let follows_input = (rank > 3 || x.layout().is_contiguous()) && is_channels_last(x);
        if is_kept && (follows_input || is_channels_last(&self.weight)) { channels_last(rank) } else { row_major(rank) }
    }

    /// Runs `product` on the input and on the weight as `[groups, rows, rest]`, and adds the bias before any rounding.
    fn apply(
        &self,
        call: &mut Call,
        product: impl FnOnce(&mut Math, &Tensor, &Tensor) -> Result<Tensor>,
    ) -> Result<Value> {
        let biased = |math: &mut Math, x: &Tensor| {
            let (rows, rest) = (self.weight.shape()[0], self.weight.shape()[1..].iter().product());
            let weight = math.converted(&self.weight, x.dtype())?;
            let weight =
                weight.reshape(math.context, &[self.groups, rows / self.groups, rest], math.rules.reshape())?;
            let result = product(math, x, &weight)?;
            let Some(bias) = &self.bias else { return Ok(result) };
            math.evaluate(term(result) + (2..x.rank()).try_fold(bias.clone(), |bias, _| bias.unsqueeze(1))?)
        };
        call.returns_fused(|math| {
            let x = &self.images.batch;
            let result = if x.dtype().is_inexact() { math.upcast(x, biased)? } else { biased(math, x)? };
            self.images.finish(math, result, &self.result_order())
        })
    }
}

/// The window of a kernel, where `padding` may also be a word.
pub fn padded_window(call: &mut Call, kernel: &[usize]) -> Result<Window> {
    let Value::Str(word) = call.value("padding") else { return Window::with_kernel(call, kernel) };
    let mut window = Window::new(call, kernel, &vec![0; kernel.len()])?;
    for axis in &mut window.axes {
        axis.padding = match &*word {
            "valid" => [0, 0],
            "same" if axis.stride > 1 => bail!("padding=\"same\" needs a stride of 1"),
            "same" => [(axis.span() - 1) / 2, axis.span() / 2],
            _ => bail!("padding is a number, \"same\" or \"valid\", not {word:?}"),
        };
    }
    Ok(window)
}

pub fn convolve(call: &mut Call, rank: usize) -> Result<Value> {
    let mut operands = Operands::new(call, rank)?;
    let (groups, shape) = (operands.groups, operands.weight.shape().to_vec());
    operands.check_channels(shape[1].saturating_mul(groups), shape[0])?;
    let mut window = padded_window(call, &shape[2..])?;
    // Only a layer has a mode.
    if let Some(mode) = call.optional::<String>("padding_mode")?.filter(|mode| mode != "zeros") {
        let widths = window.axes.iter_mut().rev().flat_map(|axis| std::mem::take(&mut axis.padding));
        let widths = widths.map(|width| width as isize).collect_vec();
        let padded = padded_in_mode(call, &operands.images.given, &widths, &mode, Scalar::Int(0))?;
        operands.images.batch = with_rank(padded, rank + 2)?;
    }
    operands.apply(call, |math, x, weight| {
        let (patches, rule) = (window.patches(math, x, Scalar::Int(0))?, math.rules.reshape());
        let [batch, rows, places] = columns_shape(patches.shape());
        let columns = patches.reshape(math.context, &[batch, groups, rows / groups, places], rule)?;
        math.matmul(weight, &columns)?.reshape_view(&[&[batch, shape[0]], &patches.shape()[rank + 2..]].concat(), rule)
    })
}

pub fn convolve_transposed(call: &mut Call, rank: usize) -> Result<Value> {
    let operands = Operands::new(call, rank)?;
    let (groups, weight) = (operands.groups, operands.weight.shape());
    let mut shape = vec![operands.images.batch.shape()[0], weight[1] * groups];
    operands.check_channels(weight[0], shape[1])?;
    let window = Window::with_kernel(call, &weight[2..])?;
    let extras = per_axis::<usize>(call, "output_padding", rank)?.unwrap_or_default();
    for ((axis, &size), extra) in window.axes.iter().zip(operands.images.spatial_shape()).zip(extras) {
        if extra >= axis.stride.max(axis.dilation) {
            bail!("output_padding must be less than the stride or the dilation, and is {extra}");
        }
        let reach = size.saturating_sub(1).saturating_mul(axis.stride).saturating_add(axis.span() + extra);
        match reach.saturating_sub(axis.padded(0)) {
            length if length > 0 && size > 0 => shape.push(length),
            _ => bail!("an axis of length {size} leaves no result with a padding of {}", axis.padding[0]),
        }
    }
    operands.apply(call, |math, x, weight| {
        let (places, rule) = (x.shape()[2..].iter().product(), math.rules.reshape());
        let inputs = x.reshape(math.context, &[shape[0], groups, weight.shape()[1], places], rule)?;
        let columns = math.matmul(&weight.swap_axes(1, 2)?, &inputs)?;
        let parts = columns.reshape_view(&[&shape[..2], &window.kernel(), &x.shape()[2..]].concat(), rule)?;
        window.overlap_add(math, &parts, &shape)
    })
}

pub fn unfold(call: &mut Call) -> Result<Value> {
    let (images, window) = (Images::new(call, 2)?, Window::from_arguments(call, 2)?);
    let record = Record {
        fix: Some("x.unfold(2, kh, stride).unfold(3, kw, stride) shows the patches as a view".to_owned()),
        ..Record::new(StepKind::Copy, "unfold", "each patch is written out as a column, so shared pixels are repeated")
    };
    call.returns_fused(|math| {
        let patches = window.patches(math, &images.batch, Scalar::Int(0))?;
        let layout = Layout::contiguous(&columns_shape(patches.shape())[4 - images.given.rank()..])?;
        patches.merged_copy(math.context, layout)?.retold(record, &[&images.given])
    })
}

pub fn fold(call: &mut Call) -> Result<Value> {
    let (x, window) = (call.x()?, Window::from_arguments(call, 2)?);
    let (Some(size), 2 | 3) = (per_axis::<usize>(call, "output_size", 2)?, x.rank()) else {
        bail!("fold takes [N, C·kh·kw, patches] and an output size");
    };
    let columns = with_rank(x.clone(), 3)?;
    let shape = [columns.shape()[0], columns.shape()[1] / window.kernel().iter().product::<usize>(), size[0], size[1]];
    let patches = [&shape[..2], &window.kernel(), &window.counts(&size)?].concat();
    if columns.shape() != columns_shape(&patches) {
        bail!("these patches make shape {}, not {}", text::list(columns_shape(&patches)), text::list(columns.shape()));
    }
    call.returns_fused(|math| {
        let sums = window.overlap_add(math, &columns.reshape_view(&patches, math.rules.reshape())?, &shape)?;
        let result = sums.merged_copy(math.context, Layout::contiguous(&shape[3 - x.rank()..])?)?;
        result.retold(Record::new(StepKind::Compute, "fold", "overlapping patches are summed"), &[&x])
    })
}
