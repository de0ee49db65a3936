//! Reading values to the host. Only what is asked for is touched, in a file or on a GPU alike.

use super::Tensor;
use crate::backend::{self, TaskHandle};
use crate::dtype::Scalar;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::text;

const CHUNK_BYTES: usize = 1 << 20;

/// The most values that are turned into a list at once.
const MAX_VALUES: usize = 1 << 26;

impl Tensor {
    /// The elements' little-endian bytes, in row-major order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.fetch(&TaskHandle::default())
    }

    /// As [`Tensor::to_bytes`], but cancellable.
    pub(crate) fn fetch(&self, task: &TaskHandle) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.has_data() {
            if bytes.try_reserve_exact(self.nbytes()).is_err() {
                bail!("this machine cannot hold {}", text::bytes(self.nbytes()));
            }
            bytes.resize(self.nbytes(), 0);
        }
        backend::fetch(self.plain(task)?.operand(), &mut bytes, task)?;
        Ok(bytes)
    }

    /// Shows `visit` the elements' bytes in row-major order: in place if they lie that way, or else in `scratch`.
    pub(crate) fn peek<T>(
        &self,
        scratch: &mut Vec<u8>,
        task: &TaskHandle,
        visit: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        backend::peek(self.plain(task)?.operand(), scratch, task, visit)
    }

    /// Streams the elements' bytes in row-major order, in constant memory.
    pub(crate) fn for_each_chunk(&self, task: &TaskHandle, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut buffer = Vec::new();
        for piece in pieces(&self.layout, CHUNK_BYTES / self.dtype.size()) {
            task.check()?;
            let piece = self.window(piece?)?;
            buffer.resize(piece.nbytes(), 0);
            backend::fetch(piece.plain(task)?.operand(), &mut buffer, task)?;
            visit(&buffer)?;
        }
        Ok(())
    }

    pub(crate) fn for_each_value(&self, task: &TaskHandle, mut visit: impl FnMut(Scalar) -> Result<()>) -> Result<()> {
        self.for_each_chunk(task, |bytes| {
            bytes.chunks_exact(self.dtype.size()).try_for_each(|element| visit(Scalar::read(self.dtype, element)))
        })
    }

    /// Every value, in row-major order.
    pub(crate) fn values(&self, task: &TaskHandle) -> Result<Vec<Scalar>> {
        if self.count() > MAX_VALUES && self.has_data() {
            bail!("{} values is past the limit of {MAX_VALUES} that can be listed at once", self.count());
        }
        let mut values = Vec::new();
        self.for_each_value(task, |value| {
            values.push(value);
            Ok(())
        })?;
        Ok(values)
    }

    /// The value at an index within the shape.
    pub(crate) fn value_at(&self, index: &[usize]) -> Result<Scalar> {
        let element = self.window(Layout::new(&[], &[], self.layout.position(index))?)?;
        Ok(Scalar::read(self.dtype, &element.to_bytes()?))
    }
}

/// Cuts a layout into consecutive pieces, in row-major order, of at most `limit` elements.
fn pieces(layout: &Layout, limit: usize) -> Box<dyn Iterator<Item = Result<Layout>>> {
    let layout = layout.clone();
    if layout.count() <= limit {
        return Box::new([Ok(layout)].into_iter());
    }
    let rows = layout.shape()[0];
    match limit / (layout.count() / rows) {
        0 => Box::new((0..rows).flat_map(move |row| pieces(&layout.select(0, row), limit))),
        step => Box::new((0..rows).step_by(step).map(move |row| layout.slice(0, row, step.min(rows - row), 1))),
    }
}
