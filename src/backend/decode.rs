//! Decoding the part of an encoded storage that a kernel or a reader is about to see, and no more.

use itertools::Itertools;

use super::transfer::Staged;
use super::{Device, Kernel, Operand, Source, TaskHandle};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;

/// The most that is decoded between two looks at the task.
const PIECE_BYTES: usize = 1 << 20;

/// To decode across a gap of this many elements costs less than to start again after it.
const MAX_GAP: usize = 15;

/// Fills `out` with the bytes from `start` on.
pub(super) fn read(source: &dyn Source, start: usize, out: &mut [u8], task: &TaskHandle) -> Result<()> {
    let running = (out.len() > PIECE_BYTES).then(|| task.begin(label(source), out.len()));
    out.chunks_mut(PIECE_BYTES).enumerate().try_for_each(|(nth, piece)| {
        task.check()?;
        task.lend(|| source.read_at(start + nth * PIECE_BYTES, piece))?;
        running.iter().for_each(|running| running.advance(piece.len()));
        Ok(())
    })
}

/// As [`super::fetch`].
pub(super) fn fetch(
    source: &dyn Source,
    dtype: DType,
    layout: &Layout,
    out: &mut [u8],
    task: &TaskHandle,
) -> Result<()> {
    match layout.is_contiguous() {
        true => read(source, layout.offset() as usize * dtype.size(), &mut out[..layout.count() * dtype.size()], task),
        false => super::fetch(stage(source, dtype, layout, task)?.operand(), out, task),
    }
}

fn label(source: &dyn Source) -> &'static str {
    if source.is_remote() { "fetching" } else { "decoding" }
}

/// The elements under `layout` in host memory, in a layout of the same shape. The source is read in its own order.
pub(super) fn stage(source: &dyn Source, dtype: DType, layout: &Layout, task: &TaskHandle) -> Result<Staged> {
    let size = dtype.size();
    if layout.count() == 0 {
        return Staged::new(Device::Cpu, dtype, Layout::contiguous(layout.shape())?);
    }
    // The axes with the shortest strides make one run. The others step from run to run.
    let (mut run, mut outer) = (1, Vec::new());
    for axis in layout.memory_order().into_iter().rev().filter(|&axis| layout.shape()[axis] > 1) {
        match layout.strides()[axis].unsigned_abs() {
            stride if outer.is_empty() && stride <= run + MAX_GAP => run += stride * (layout.shape()[axis] - 1),
            stride => outer.insert(0, (axis, stride as isize)),
        }
    }
    let (sizes, steps): (Vec<_>, Vec<_>) = outer.iter().map(|&(axis, stride)| (layout.shape()[axis], stride)).unzip();
    let starts = Layout::new(&sizes, &steps, layout.extent().start)?;
    let mut staged = Staged::new(Device::Cpu, dtype, Layout::contiguous(&[starts.count(), run])?)?;
    let running = (staged.storage.len() > PIECE_BYTES).then(|| task.begin(label(source), staged.storage.len()));
    for (start, bytes) in starts.positions().zip(staged.storage.write(task)?.chunks_mut(run * size)) {
        for (nth, piece) in bytes.chunks_mut(PIECE_BYTES).enumerate() {
            read(source, start as usize * size + nth * PIECE_BYTES, piece, task)?;
            running.iter().for_each(|running| running.advance(piece.len()));
        }
    }
    let mut strides = layout.strides().to_vec();
    for (&(axis, _), dense) in outer.iter().zip(Layout::contiguous(&sizes)?.strides()) {
        strides[axis] = strides[axis].signum() * dense * run as isize;
    }
    let lowest = Layout::new(layout.shape(), &strides, 0)?.extent().start;
    staged.layout = Layout::new(layout.shape(), &strides, -lowest)?;
    Ok(staged)
}

/// What [`Kernel::Gather`] would take from an encoded storage, in row-major order.
pub(super) fn gather(source: &dyn Source, window: Operand, offsets: Operand, task: &TaskHandle) -> Result<Staged> {
    let (dense, size) = (Layout::contiguous(window.layout.shape())?, window.dtype.size());
    let added = Staged::new(Device::Cpu, offsets.dtype, dense.clone())?;
    super::run(Kernel::Copy, added.operand(), &[offsets], task)?;
    let (added, staged) = (added.storage.read(task)?, Staged::new(Device::Cpu, window.dtype, dense)?);
    let offsets = added.as_chunks().0.iter().map(|offset| i64::from_le_bytes(*offset) as isize);
    let singles = window.layout.positions().zip(offsets).map(|(position, offset)| ((position + offset) as usize, 1));
    let runs =
        singles.coalesce(|run, next| if run.0 + run.1 == next.0 { Ok((run.0, run.1 + 1)) } else { Err((run, next)) });
    let mut filled = 0;
    let mut bytes = staged.storage.write(task)?;
    for (start, len) in runs {
        read(source, start * size, &mut bytes[filled..][..len * size], task)?;
        filled += len * size;
    }
    drop(bytes);
    Ok(staged)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use rand::prelude::*;
    use rand_pcg::Pcg64;

    use super::*;
    use crate::backend::{Lane, ReduceOp, Storage, fetch, run};

    /// Each `int64` is its own position. It counts the elements that are read.
    struct Counting(Arc<AtomicUsize>);

    impl Source for Counting {
        fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
            self.0.fetch_add(out.len() / 8, Relaxed);
            (start / 8..).zip(out.as_chunks_mut().0).for_each(|(position, out)| *out = (position as i64).to_le_bytes());
            Ok(())
        }

        fn check(&self) -> Result<()> {
            Ok(())
        }
    }

    fn counting() -> (Storage, Arc<AtomicUsize>) {
        let read = Arc::default();
        (Storage::encoded(8 << 40, Counting(Arc::clone(&read))), read)
    }

    fn numbers(window: Operand) -> Vec<isize> {
        let mut numbers = vec![0; window.layout.count()];
        fetch(window, bytemuck::cast_slice_mut(&mut numbers), &TaskHandle::default()).unwrap();
        numbers
    }

    #[test]
    fn any_window_is_read_right() {
        let ((storage, _), mut random) = (counting(), Pcg64::seed_from_u64(0));
        for _ in 0..500 {
            let shape = (0..random.random_range(0..5)).map(|_| random.random_range(0..5)).collect_vec();
            let mut stride =
                |_| [0, 1, 1, 3, 20, 100, 5000].choose(&mut random).unwrap() * [1, -1].choose(&mut random).unwrap();
            let layout = &Layout::new(&shape, &shape.iter().map(&mut stride).collect_vec(), 100_000).unwrap();
            let found = numbers(Operand { storage: &storage, dtype: DType::I64, layout });
            assert_eq!(found, layout.positions().collect_vec(), "{layout:?}");
        }
    }

    #[test]
    fn a_kernel_decodes_its_window_alone() {
        let ((storage, read), task) = (counting(), TaskHandle::default());
        let columns =
            Operand { storage: &storage, dtype: DType::I64, layout: &Layout::new(&[2, 3], &[1, 1000], 7).unwrap() };
        let sum = Staged::new(Device::Cpu, DType::I64, Layout::scalar()).unwrap();
        run(Kernel::Reduce(ReduceOp::Sum, Lane::I64), sum.operand(), &[columns], &task).unwrap();
        assert_eq!((numbers(sum.operand()), read.swap(0, Relaxed)), (vec![6045], 6));

        let picked = Staged::new(Device::Cpu, DType::I64, Layout::contiguous(&[2, 3]).unwrap()).unwrap();
        let offsets = Operand { layout: &Layout::new(&[2, 3], &[0, 0], 50).unwrap(), ..columns };
        run(Kernel::Gather, picked.operand(), &[columns, offsets], &task).unwrap();
        assert_eq!((numbers(picked.operand()), read.load(Relaxed)), (vec![57, 1057, 2057, 58, 1058, 2058], 7));
    }
}
