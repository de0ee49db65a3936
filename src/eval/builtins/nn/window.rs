//! A window that slides over the last axes of a tensor: what convolution, pooling, `unfold` and `fold` share.

use itertools::Itertools;

use super::per_axis;
use crate::backend::Binary;
use crate::dtype::Scalar;
use crate::error::{Error, Result, bail};
use crate::eval::arithmetic::Math;
use crate::eval::builtins::shaping::padding::with_border;
use crate::eval::call::Call;
use crate::layout::{Layout, row_major};
use crate::tensor::{Selection, Tensor};
use crate::text;

/// PyTorch keeps these settings in 32 bits. Within that, sums and products of them cannot overflow.
const MAX_SETTING: usize = i32::MAX as usize;

/// What one pass of [`Window::overlap_add`] costs a preview, besides its elements.
const BYTES_PER_PASS: usize = 4 << 10;

pub struct Window {
    pub axes: Vec<WindowAxis>,
}

#[derive(Clone, Copy)]
pub struct WindowAxis {
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Before and after the input.
    pub padding: [usize; 2],
}

impl WindowAxis {
    /// From the kernel's first element to just past its last.
    pub fn span(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    pub fn padded(&self, size: usize) -> usize {
        size.saturating_add(self.padding[0] + self.padding[1])
    }
}

impl Window {
    /// With the call's `stride` and `dilation`. Without a stride, windows lie side by side.
    pub fn new(call: &mut Call, kernel: &[usize], padding: &[usize]) -> Result<Self> {
        let stride = per_axis(call, "stride", kernel.len())?.unwrap_or(kernel.to_vec());
        let dilation = per_axis(call, "dilation", kernel.len())?.unwrap_or(vec![1; kernel.len()]);
        let settings =
            [("kernel size", kernel, 1), ("stride", &stride, 1), ("dilation", &dilation, 1), ("padding", padding, 0)];
        for (name, values, least) in settings {
            if values.iter().any(|value| !(least..=MAX_SETTING).contains(value)) {
                bail!("the {name} must be from {least} to {MAX_SETTING}, not {}", text::tuple(values));
            }
        }
        let axis = |n: usize| WindowAxis {
            kernel: kernel[n],
            stride: stride[n],
            dilation: dilation[n],
            padding: [padding[n]; 2],
        };
        Ok(Self { axes: (0..kernel.len()).map(axis).collect() })
    }

    /// With the call's `padding` too.
    pub fn with_kernel(call: &mut Call, kernel: &[usize]) -> Result<Self> {
        let padding = per_axis(call, "padding", kernel.len())?.unwrap_or(vec![0; kernel.len()]);
        Self::new(call, kernel, &padding)
    }

    /// With the call's `kernel_size` too, over `rank` axes.
    pub fn from_arguments(call: &mut Call, rank: usize) -> Result<Self> {
        let Some(kernel) = per_axis(call, "kernel_size", rank)? else { bail!("{} needs a kernel size", call.name) };
        Self::with_kernel(call, &kernel)
    }

    pub fn kernel(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.kernel).collect()
    }

    /// The windows of `x`, padded with `fill`, as a view `[N, C, kernel…, windows…]`.
    pub fn patches(&self, math: &mut Math, x: &Tensor, fill: Scalar) -> Result<Tensor> {
        let counts = self.counts(&x.shape()[2..])?;
        if self.axes.iter().all(|axis| axis.padding == [0, 0]) {
            return self.view(x, &counts);
        }
        let widths =
            [[0, 0]; 2].into_iter().chain(self.axes.iter().map(|axis| axis.padding.map(|width| width as isize)));
        let fills = vec![[fill; 2]; x.rank()];
        self.view(&with_border(math.context, x, &widths.collect_vec(), &fills, &row_major(x.rank()))?, &counts)
    }

    /// How many windows fit along each spatial axis of these sizes.
    pub fn counts(&self, sizes: &[usize]) -> Result<Vec<usize>> {
        let count = |(axis, &size): (&WindowAxis, &usize)| match axis.padded(size).checked_sub(axis.span()) {
            Some(slack) => Ok(slack / axis.stride + 1),
            None => {
                bail!("the kernel spans {}, and an axis has only {} with its padding", axis.span(), axis.padded(size))
            }
        };
        self.axes.iter().zip(sizes).map(count).collect()
    }

    /// The first `counts` windows of a tensor that has its padding.
    fn view(&self, padded: &Tensor, counts: &[usize]) -> Result<Tensor> {
        let (mut layout, rank) = (padded.layout().clone(), padded.rank());
        for (n, axis) in self.axes.iter().enumerate() {
            layout = layout.windows(2 + n, axis.span(), axis.stride)?.slice(2 + n, 0, counts[n], 1)?;
            layout = layout.slice(rank + n, 0, axis.kernel, axis.dilation as isize)?;
        }
        padded.window(layout.permute(&(0..2).chain(rank..layout.rank()).chain(2..rank).collect_vec()))
    }

    /// The reverse of [`Self::patches`]: adds each of `parts` to its window of a tensor of `shape`.
    pub fn overlap_add(&self, math: &mut Math, parts: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let padded = self.axes.iter().zip(&shape[2..]).map(|(axis, &size)| axis.padded(size));
        let layout = Layout::contiguous(&shape[..2].iter().copied().chain(padded).collect_vec())?;
        let offsets = Layout::contiguous(&self.kernel())?;
        math.context.spend(if parts.has_data() { offsets.count().saturating_mul(BYTES_PER_PASS) } else { usize::MAX });
        let sums = Tensor::zeros(math.context, parts.device(), parts.dtype(), &layout)?;
        let patches = self.view(&sums, &parts.shape()[shape.len()..])?;
        // At one offset within the kernel, no two windows meet.
        for nth in 0..if sums.has_data() && parts.count() > 0 { offsets.count() } else { 0 } {
            let at = |x: &Tensor| {
                x.window(offsets.unravel(nth).iter().fold(x.layout().clone(), |rest, &at| rest.select(2, at)))
            };
            let (place, scratch) = (at(&patches)?, &mut math.context.unaccounted());
            let total = Math { context: scratch, rules: math.rules }.binary(Binary::Add, &place, at(parts)?)?;
            if !total.has_data() {
                return Err(Error::known_after_enter());
            }
            Selection::whole(&place).initialise(scratch, &total)?;
        }
        let crop = |x: Tensor, (n, axis): (usize, &WindowAxis)| x.narrow(2 + n, axis.padding[0], shape[2 + n]);
        self.axes.iter().enumerate().try_fold(sums.computed_from(&[parts])?, crop)
    }
}

/// The shape of patches once each is one column.
pub fn columns_shape(patches: &[usize]) -> [usize; 3] {
    let middle = patches.len() / 2 + 1;
    [0..1, 1..middle, middle..patches.len()].map(|axes| patches[axes].iter().copied().fold(1, usize::saturating_mul))
}
