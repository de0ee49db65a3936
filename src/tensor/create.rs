//! Tensors made from nothing, or over a caller's memory.

use std::sync::Arc;

use super::{Context, Place, Record, StepKind, Tensor};
use crate::backend::{self, Device, HostBytes, Storage};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail};
use crate::layout::Layout;

pub(super) const NEW_STORAGE: &str = "a new storage";

/// Elements made between two looks at the cancel flag.
const GENERATE_CHUNK: usize = 1 << 16;

struct Borrowed<Owner>(Owner);

impl<Owner: AsRef<[u8]> + Send + Sync> HostBytes for Borrowed<Owner> {
    fn bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        bail!("this memory was wrapped for reading only")
    }
}

struct Lent<Owner>(Owner);

impl<Owner: AsRef<[u8]> + AsMut<[u8]> + Send + Sync> HostBytes for Lent<Owner> {
    fn bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(self.0.as_mut())
    }
}

impl Tensor {
    /// A read-only tensor over `owner`'s little-endian bytes, which need not be aligned.
    ///
    /// Nothing is copied. The owner is dropped with the last view of it, and must show the same
    /// number of bytes until then.
    pub fn wrap(owner: impl AsRef<[u8]> + Send + Sync + 'static, dtype: DType, layout: Layout) -> Result<Self> {
        Ok(Self::foreign(Borrowed(owner), dtype, layout)?.into_read_only("its memory was wrapped for reading only"))
    }

    /// As [`Tensor::wrap`], but writes go through to the owner's bytes.
    pub fn wrap_mut(
        owner: impl AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static,
        dtype: DType,
        layout: Layout,
    ) -> Result<Self> {
        Self::foreign(Lent(owner), dtype, layout)
    }

    fn foreign(bytes: impl HostBytes + 'static, dtype: DType, layout: Layout) -> Result<Self> {
        Self::from_storage(
            Arc::new(Storage::host(bytes)),
            dtype,
            layout,
            "wrap",
            "memory that another owner keeps alive",
        )
    }

    /// Zeros with any strides, in a storage of exactly their span.
    pub(crate) fn zeros(context: &mut Context, device: Device, dtype: DType, layout: &Layout) -> Result<Self> {
        let extent = layout.extent();
        let layout = Layout::new(layout.shape(), layout.strides(), layout.offset() - extent.start)?;
        let bytes = extent.len() * dtype.size();
        let storage = match context.will_compute(device, bytes, &[]) {
            true => Storage::zeroed(device, bytes)?,
            false => Storage::absent(device, bytes),
        };
        Self::bind(Arc::new(storage), dtype, layout, Record::new(StepKind::Source, "zeros", NEW_STORAGE), &[])
    }

    /// One value throughout a dense layout.
    pub(crate) fn full(
        context: &mut Context,
        place: impl Into<Place>,
        dtype: DType,
        layout: Layout,
        value: Scalar,
    ) -> Result<Self> {
        let result =
            Self::allocate(context, place, dtype, layout, Record::new(StepKind::Source, "full", NEW_STORAGE), &[])?;
        if result.has_data() {
            let value = Self::scalar(value, dtype)?.on_device(context, result.device())?;
            result.fill_from(context, &value.window(value.layout.broadcast_to(result.shape())?)?)?;
        }
        Ok(result)
    }

    /// A 0-d tensor on the host.
    pub(crate) fn scalar(value: Scalar, dtype: DType) -> Result<Self> {
        let mut bytes = vec![0; dtype.size()];
        value.write(dtype, &mut bytes);
        let record = Record { bytes: Some(0), ..Record::new(StepKind::Source, "scalar", NEW_STORAGE) };
        Self::bind(Arc::new(Storage::host(bytes)), dtype, Layout::scalar(), record, &[])
    }

    /// A contiguous tensor whose `n`th element is `element(context, n)`, called in order.
    pub(crate) fn generate(
        context: &mut Context,
        device: Device,
        dtype: DType,
        shape: &[usize],
        mut element: impl FnMut(&mut Context, usize) -> Result<Scalar>,
    ) -> Result<Self> {
        Self::filled_on_host(context, device, dtype, shape, |context, bytes| {
            for (n, slot) in bytes.chunks_exact_mut(dtype.size()).enumerate() {
                if n % GENERATE_CHUNK == 0 {
                    context.task.check()?;
                }
                element(context, n)?.write(dtype, slot);
            }
            Ok(())
        })
    }

    /// A contiguous tensor whose bytes `fill` writes, unless it is only planned.
    pub(crate) fn filled_on_host(
        context: &mut Context,
        device: Device,
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut Context, &mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        let (bytes, record) = (layout.count() * dtype.size(), Record::new(StepKind::Source, "generate", NEW_STORAGE));
        if !context.will_compute(device, layout.count().saturating_mul(16), &[]) {
            return Self::bind(Arc::new(Storage::absent(device, bytes)), dtype, layout, record, &[]);
        }
        let mut memory = backend::host_memory(bytes)?;
        fill(context, memory.bytes_mut()?)?;
        Self::bind(Arc::new(Storage::boxed(memory)), dtype, layout, record, &[])?.on_device(context, device)
    }
}
