//! Tensors whose elements are computed as they are read, so that a fix is measured in constant memory.

use crate::backend::{self, Source, Storage, TaskHandle};
use crate::dtype::DType;
use crate::error::Result;
use crate::inspect::tiles::Tile;
use crate::layout::{Layout, ReshapeRule};
use crate::tensor::Tensor;

struct Computed<F> {
    dtype: DType,
    fill: F,
}

impl<F: Fn(usize, &mut [u8]) -> Result<()> + Send + Sync + 'static> Source for Computed<F> {
    fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        (self.fill)(start / self.dtype.size(), out)
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// `fill` writes whole elements in row-major order, from the one that it is given on.
pub fn computed(
    dtype: DType,
    shape: &[usize],
    fill: impl Fn(usize, &mut [u8]) -> Result<()> + Send + Sync + 'static,
) -> Result<Tensor> {
    let layout = Layout::contiguous(shape)?;
    let storage = Storage::encoded(layout.count() * dtype.size(), Computed { dtype, fill });
    Tensor::from_storage(storage.into(), dtype, layout, "diff", "")
}

/// The tensor as `dtype`, with `change` applied to each run of elements and told where the run starts.
pub fn mapped(
    tensor: &Tensor,
    dtype: DType,
    change: impl Fn(usize, &mut [u8]) + Send + Sync + 'static,
) -> Result<Tensor> {
    let input = tensor.clone();
    computed(dtype, tensor.shape(), move |first, out| {
        let mut bytes = vec![0; out.len() / dtype.size() * input.dtype().size()];
        read(&input, first, &mut bytes)?;
        backend::convert(dtype, out, input.dtype(), &bytes);
        change(first, out);
        Ok(())
    })
}

/// The first elements in row-major order, in `shape`: a view if the strides allow one.
pub fn reshaped(tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let (own, packed) = (tensor.layout(), Layout::contiguous(shape)?);
    if own.is_contiguous() {
        return tensor.window(Layout::new(shape, packed.strides(), own.offset())?);
    }
    if own.count() == packed.count()
        && let Ok(view) = own.reshape(&packed, ReshapeRule::LastStride)
    {
        return tensor.window(view);
    }
    let input = tensor.clone();
    computed(tensor.dtype(), shape, move |first, out| read(&input, first, out))
}

/// Fills `out` with the elements from the `first` on, in row-major order. It is for short runs.
pub fn read(tensor: &Tensor, mut first: usize, mut out: &mut [u8]) -> Result<()> {
    let (task, size) = (&TaskHandle::default(), tensor.dtype().size());
    if tensor.layout().is_contiguous() {
        let run = Layout::new(&[out.len() / size], &[1], tensor.layout().offset() + first as isize)?;
        return tensor.window(run)?.peek(&mut Vec::new(), task, |bytes| out.copy_from_slice(bytes));
    }
    while !out.is_empty() {
        let mut tile = Tile { corner: tensor.layout().unravel(first), shape: vec![1; tensor.rank()] };
        for (axis, &length) in tensor.shape().iter().enumerate().rev() {
            tile.shape[axis] = (out.len() / size / tile.count()).min(length - tile.corner[axis]);
            if tile.shape[axis] < length {
                break;
            }
        }
        let (filled, rest) = out.split_at_mut(tile.count() * size);
        tile.read(tensor, &mut Vec::new(), task, |bytes| filled.copy_from_slice(bytes))?;
        (first, out) = (first + tile.count(), rest);
    }
    Ok(())
}
