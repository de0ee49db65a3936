//! Operations that change the layout and never touch data, each with the sentence that says how.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;

use super::{Record, StepKind, Tensor};
use crate::dtype::DType;
use crate::error::{Result, bail, error};
use crate::layout::nested::{AddressMap, Remap};
use crate::layout::{Layout, PerAxis, row_major};
use crate::text;

fn view_record(op: &str, reason: impl Into<Cow<'static, str>>) -> Record {
    Record::new(StepKind::View, op, reason)
}

impl Tensor {
    /// Any layout over the same storage, refused if it leaves the storage.
    pub(crate) fn view(&self, layout: Layout, record: Record) -> Result<Self> {
        self.view_as_dtype(self.dtype, layout, record)
    }

    pub(crate) fn view_as_dtype(&self, dtype: DType, layout: Layout, record: Record) -> Result<Self> {
        let Some(remap) = &self.remap else { return self.view_of_storage(dtype, layout, record) };
        if dtype.size() != self.dtype.size() {
            return Err(error!(
                "{} counts elements of {} B, not of {} B",
                remap.layout,
                self.dtype.size(),
                dtype.size()
            )
            .with_fix("make it contiguous first"));
        }
        // The operation's own reason speaks of strides that only number the elements.
        let reason = format!("the view has {}", AddressMap::new(&layout, Some(remap))).into();
        self.view_with(dtype, layout, self.remap.clone(), Record { reason, ..record })
    }

    /// A view whose layout gives addresses in the storage, even if this tensor's does not.
    pub(crate) fn view_of_storage(&self, dtype: DType, layout: Layout, record: Record) -> Result<Self> {
        self.view_with(dtype, layout, None, record)
    }

    pub(super) fn view_with(
        &self,
        dtype: DType,
        layout: Layout,
        remap: Option<Arc<Remap>>,
        record: Record,
    ) -> Result<Self> {
        let view = Self::bind_with(Arc::clone(&self.storage), dtype, layout, remap, record, &[self])?;
        Ok(Self { read_only: self.read_only, ..view.named_after(self) })
    }

    /// A view with any strides and offset into the same storage.
    pub fn as_strided(&self, layout: Layout) -> Result<Self> {
        self.view_of_storage(self.dtype, layout, view_record("as_strided", "the strides and the offset are as given"))
    }

    /// A view whose axis `n` is this tensor's axis `order[n]`.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        if order.len() != self.rank() || !(0..self.rank()).all(|axis| order.contains(&axis)) {
            bail!("{} must name each axis of shape {} once", text::tuple(order), text::list(self.shape()));
        }
        let moved: PerAxis<_> = (0..self.rank()).filter(|&axis| order[axis] != axis).collect();
        let reason = match moved[..] {
            [] => "the axes stay in their order".to_owned(),
            [a, b] => format!("axes {} and {} swap their sizes and strides", self.axis_label(a), self.axis_label(b)),
            _ => format!("the axes take their sizes and strides to the order {}", text::tuple(order)),
        };
        self.view(
            self.layout.permute(order),
            view_record("permute", reason).with_origins(order.iter().copied().map(Some)),
        )
    }

    pub(crate) fn swap_axes(&self, a: usize, b: usize) -> Result<Self> {
        let mut order = row_major(self.rank());
        order.swap(a, b);
        self.permute(&order)
    }

    /// `length` indices of `axis` from `start`, which the caller keeps within it.
    pub(crate) fn narrow(&self, axis: usize, start: usize, length: usize) -> Result<Self> {
        let reason =
            format!("axis {} keeps indices {start}:{}; the strides stay", self.axis_label(axis), start + length);
        self.view(self.layout.slice(axis, start, length, 1)?, view_record("narrow", reason).keeping_axes(self.rank()))
    }

    /// An index within `axis`, counted from its end if negative.
    pub(crate) fn index_along(&self, axis: usize, index: i128) -> Result<usize> {
        let size = self.shape()[axis] as i128;
        if !(-size..size).contains(&index) {
            bail!("index {index} is out of range for axis {}, which has length {size}", self.axis_label(axis));
        }
        Ok(if index < 0 { index + size } else { index } as usize)
    }

    pub(crate) fn select(&self, axis: usize, index: usize) -> Result<Self> {
        let record = view_record(
            "select",
            format!("axis {} is fixed at {index}, which moves the offset", self.axis_label(axis)),
        );
        self.view(
            self.layout.select(axis, index),
            record.with_origins((0..self.rank()).filter(|&kept| kept != axis).map(Some)),
        )
    }

    /// Adds an axis of length 1, with the stride that would step over the axis after it.
    pub(crate) fn unsqueeze(&self, axis: usize) -> Result<Self> {
        self.new_axis(axis, self.layout.stride_over(axis))
    }

    pub(crate) fn new_axis(&self, axis: usize, stride: isize) -> Result<Self> {
        let origins = (0..axis).map(Some).chain([None]).chain((axis..self.rank()).map(Some));
        let record = view_record("unsqueeze", "an axis of length 1 needs no memory").with_origins(origins);
        self.view(self.layout.insert_axis(axis, 1, stride)?, record)
    }

    /// Drops those of `axes` that have length 1.
    pub(crate) fn squeeze(&self, axes: &[usize]) -> Result<Self> {
        let kept =
            (0..self.rank()).filter(|axis| self.shape()[*axis] != 1 || !axes.contains(axis)).collect::<PerAxis<_>>();
        let record = view_record("squeeze", "axes of length 1 address nothing, and can go");
        self.view(self.layout.permute(&kept), record.with_origins(kept.iter().copied().map(Some)))
    }

    pub(crate) fn flip(&self, axes: &[usize]) -> Result<Self> {
        let layout = axes.iter().fold(self.layout.clone(), |layout, &axis| layout.flip(axis));
        self.view(
            layout,
            view_record("flip", "a negative stride walks back from the far end").keeping_axes(self.rank()),
        )
    }

    /// A view with a layout that broadcasting made from this one's.
    pub(crate) fn stretch(&self, layout: Layout) -> Result<Self> {
        let reason = match layout.repeated_axis() {
            Some(axis) => format!("stride 0 repeats the same memory along axis {axis}"),
            None => "no axis has to stretch".to_owned(),
        };
        let origins = (0..layout.rank()).map(|axis| (axis + self.rank()).checked_sub(layout.rank())).collect_vec();
        self.view(layout, view_record("expand", reason).with_origins(origins))
    }

    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        self.stretch(self.layout.broadcast_to(shape)?)
    }

    pub(crate) fn diagonal(&self, shift: isize, rows: usize, columns: usize) -> Result<Self> {
        let origins = (0..self.rank()).filter(|&axis| axis != rows && axis != columns).map(Some).chain([None]);
        let record =
            view_record("diagonal", format!("the strides of axes {rows} and {columns} add up to one that walks both"));
        self.view(self.layout.diagonal(shift, rows, columns)?, record.with_origins(origins))
    }

    pub(crate) fn windows(&self, axis: usize, size: usize, step: usize) -> Result<Self> {
        let sharing = if step < size { "; they overlap, and share elements" } else { "" };
        let record = view_record("unfold", format!("a new last axis walks each window of axis {axis}{sharing}"));
        self.view(self.layout.windows(axis, size, step)?, record.with_origins((0..self.rank()).map(Some).chain([None])))
    }

    /// The same bytes read as another dtype.
    pub(crate) fn reinterpret(&self, dtype: DType) -> Result<Self> {
        let record = view_record("view", format!("the same bytes, read as {dtype}")).keeping_axes(self.rank());
        self.view_as_dtype(dtype, self.layout.with_item_size(self.dtype.size(), dtype.size())?, record)
    }

    /// The whole storage as elements of `dtype`, less any bytes left over at its end.
    pub(crate) fn whole_storage(&self, dtype: DType) -> Result<Self> {
        let layout = Layout::contiguous(&[self.storage.len() / dtype.size()])?;
        self.view_of_storage(dtype, layout, view_record("bytes", "the whole storage, in the order of its addresses"))
    }

    /// A view that refuses writes; `why` completes "it is read-only: …".
    pub(crate) fn into_read_only(self, why: &'static str) -> Self {
        Self { read_only: Some(why), ..self }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only.is_some()
    }

    pub(crate) fn into_writable(self) -> Self {
        Self { read_only: None, ..self }
    }
}
