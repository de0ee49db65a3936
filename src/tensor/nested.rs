//! Tensors whose addresses come from a nested or swizzled layout.
//!
//! Such a tensor has a [`Remap`], and its flat layout only numbers its elements. Views need no more than
//! that. Kernels know strides alone, so they read a plain copy, and writes become scatters.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::{Context, Record, Selection, Step, StepKind, Tensor};
use crate::backend::{Device, Storage, TaskHandle};
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::layout::nested::{AddressMap, ComposedLayout, NestedLayout, Remap, Role};
use crate::layout::{Layout, row_major};

/// The most elements whose addresses are compared one by one.
const MOST_COMPARED: usize = 1 << 18;

/// Thread t reads `vector` elements of the storage, from where the t-th of `elements` lies.
#[derive(Clone)]
pub struct WarpRead {
    pub tensor: Tensor,
    /// By their places in row-major order.
    pub elements: Vec<usize>,
    pub vector: usize,
}

impl WarpRead {
    /// Where each thread starts.
    pub fn addresses(&self) -> impl Iterator<Item = isize> {
        let layout = &self.tensor.layout;
        self.elements.iter().map(|&nth| self.tensor.address_of(layout.position(&layout.unravel(nth))))
    }

    /// Each thread with each element of the tensor that its vector covers.
    pub fn elements_read(&self) -> Vec<(usize, usize)> {
        let map = self.tensor.address_map();
        let at = |address| Some(self.tensor.layout.ravel(&map.indices_at(address, 1).pop()?));
        let threads = self.elements.iter().zip(self.addresses()).enumerate();
        let vectors = threads.flat_map(|(thread, (&first, start))| {
            let later = (start + 1..start + self.vector as isize).filter_map(at);
            [first].into_iter().chain(later).map(move |element| (thread, element))
        });
        vectors.collect()
    }
}

impl Tensor {
    /// This storage through `layout`, whose offset 0 lies at element `origin`.
    pub(crate) fn through(&self, origin: isize, layout: ComposedLayout, record: Record) -> Result<Self> {
        let remap = match layout.swizzle {
            Some(_) => Remap::new(origin, layout)?,
            None => Remap::new(origin + layout.offset, layout.layout.into())?,
        };
        let (Range { start, end }, elements) = (remap.extent(), self.storage.len() / self.dtype.size());
        if start < 0 || end as usize > elements {
            let refusal = error!(
                "the layout leaves its storage: it spans elements {start} to {end}, and the storage has {elements}"
            );
            return Err(refusal.with_detail(format!("layout {}, from element {origin}", remap.layout)));
        }
        match remap.layout.as_plain().filter(|layout| layout.tree().depth() <= 1).and(remap.lowered()) {
            Some(flat) => self.view_of_storage(self.dtype, flat, record),
            None => self.view_with(self.dtype, remap.whole()?, Some(Arc::new(remap)), record),
        }
    }

    /// A layout as a tensor without data, so that whatever shows or explains tensors can show it.
    /// One that `record` calls a view shares the offsets of its source, if it stays among them.
    pub(crate) fn of_layout(
        layout: ComposedLayout,
        role: Role,
        dtype: DType,
        record: Record,
        sources: &[&Self],
    ) -> Result<Self> {
        let Range { start, end } = layout.extent()?;
        let mut remap = Remap::new(-start.min(0), layout)?;
        remap.role = role;
        let bytes = (remap.origin + end) as usize * dtype.size();
        let holds_it = |source: &&&Self| {
            let has_origin = source.remap.as_ref().is_some_and(|own| own.origin == remap.origin);
            record.kind == StepKind::View && source.is_layout() && has_origin && bytes <= source.storage.len()
        };
        let (storage, kind) = match sources.first().filter(holds_it) {
            Some(source) => (Arc::clone(&source.storage), StepKind::View),
            None => (
                Arc::new(Storage::absent(Device::Meta, bytes)),
                if sources.is_empty() { StepKind::Source } else { StepKind::Compute },
            ),
        };
        let record = Record { kind, bytes: Some(0), ..record };
        Self::bind_with(storage, dtype, remap.whole()?, Some(Arc::new(remap)), record, sources)
    }

    /// Whether it only stands for a layout, and so has neither a dtype nor a device to speak of.
    pub(crate) fn is_layout(&self) -> bool {
        self.step.is_layout()
    }

    /// If it stands for a thread-value layout, the shape of the tile.
    pub(crate) fn fragment_tile(&self) -> Option<&[usize]> {
        if let Role::Fragment(tile) = &self.remap.as_ref()?.role { Some(tile) } else { None }
    }

    /// This shape without data, where each element's position is its place in row-major order.
    pub(crate) fn numbering(&self) -> Result<Self> {
        let device = if self.device() == Device::Meta { Device::Cpu } else { self.device() };
        let storage = Arc::new(Storage::absent(device, self.count()));
        Self::from_storage(storage, DType::U8, Layout::contiguous(self.shape())?, "numbering", "it holds no data")
    }

    pub(crate) fn is_remapped(&self) -> bool {
        self.remap.is_some()
    }

    pub(crate) fn address_map(&self) -> AddressMap {
        AddressMap::new(&self.layout, self.remap.as_deref())
    }

    /// The element of the storage that a position of the flat layout stands for.
    pub(crate) fn address_of(&self, position: isize) -> isize {
        self.remap.as_ref().map_or(position, |remap| remap.address(position))
    }

    /// The element of the storage at which the tensor starts.
    pub(crate) fn first_address(&self) -> isize {
        self.address_of(self.layout.offset())
    }

    pub(crate) fn is_swizzled(&self) -> bool {
        self.remap.as_ref().is_some_and(|remap| remap.lowered().is_none())
    }

    /// The strides and offset in the storage, unless none give these addresses.
    pub(crate) fn strided(&self) -> Result<Cow<'_, Layout>> {
        if self.remap.is_none() {
            return Ok(Cow::Borrowed(&self.layout));
        }
        let map = self.address_map();
        map.strided().map(Cow::Owned).ok_or_else(|| {
            error!("no strides describe this tensor: it has {map}")
                .with_fix("cute.layout_of(x) gives its layout, and x.contiguous() a copy that has strides")
        })
    }

    /// Whether the axes lie in the storage in `order`, outermost first, without gaps.
    pub(crate) fn is_dense_in(&self, order: &[usize]) -> bool {
        self.strided().is_ok_and(|layout| layout.is_dense_in(order))
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        self.is_dense_in(&row_major(self.rank()))
    }

    /// Whether both have one shape, and the same strides or the same nested layout.
    pub(crate) fn steps_like(&self, other: &Self) -> bool {
        match (self.strided(), other.strided()) {
            (Ok(a), Ok(b)) => a.axes().eq(b.axes()),
            _ if self.remap == other.remap && self.layout == other.layout => true,
            _ => self.nested().is_ok_and(|a| other.nested().is_ok_and(|b| a.layout == b.layout)),
        }
    }

    /// The layout as CuTe would state it, with the element that it counts from.
    pub(crate) fn nested(&self) -> Result<Remap> {
        if self.remap.is_none() || self.count() == 0 {
            return Remap::new(self.layout.offset(), NestedLayout::from_flat(&self.layout)?.into());
        }
        let map = self.address_map();
        map.nested().cloned().ok_or_else(|| {
            error!("tx finds no layout for this view: it has {map}")
                .with_fix("slice at the borders of its tiles, or take .contiguous()")
        })
    }

    /// Any flat layout over the storage itself. It is no step in a history.
    pub(crate) fn window_of_storage(&self, layout: Layout) -> Result<Self> {
        Self { remap: None, ..self.clone() }.window(layout)
    }

    /// The same values where strides alone describe them: this tensor, or else a working copy.
    pub(super) fn plain(&self, task: &TaskHandle) -> Result<Cow<'_, Self>> {
        if self.remap.is_none() {
            return Ok(Cow::Borrowed(self));
        }
        if !self.has_data() {
            return self.window_of_storage(Layout::scalar().broadcast_to(self.shape())?).map(Cow::Owned);
        }
        let unrepeated = self.layout.axes().map(|(size, stride)| if stride == 0 { size.min(1) } else { size });
        let once = self.window(Layout::new(&unrepeated.collect_vec(), self.layout.strides(), self.layout.offset())?)?;
        let mut context = Context { task: task.clone(), ..Context::default() };
        let copy = match once.address_map().lowered() {
            Some(flat) => self.window_of_storage(flat)?.merged_copy(&mut context, Layout::contiguous(once.shape())?)?,
            None => Selection::whole(&once).in_storage(&mut context)?.read(&mut context)?,
        };
        copy.window(copy.layout.broadcast_to(self.shape())?).map(Cow::Owned)
    }

    /// [`Tensor::overlaps`] for two views of one storage, of which one is remapped.
    pub(super) fn remapped_overlaps(&self, other: &Self) -> Option<bool> {
        let (maps, sizes) = ([self, other].map(Self::address_map), [self, other].map(|x| x.dtype.size()));
        if let [Some(a), Some(b)] = maps.each_ref().map(AddressMap::lowered) {
            return a.overlaps(sizes[0], &b, sizes[1]);
        }
        if self.span().start.max(other.span().start) >= self.span().end.min(other.span().end) {
            return Some(false);
        }
        // Sizes are powers of two, so an element of either lies within one of the wider.
        let wider = sizes[0].max(sizes[1]);
        let units = |nth: usize| maps[nth].addresses().map(move |address| address as usize * sizes[nth] / wider);
        (self.count().max(other.count()) <= MOST_COMPARED).then(|| {
            let own = units(0).sorted().collect_vec();
            units(1).any(|unit| own.binary_search(&unit).is_ok())
        })
    }
}

impl Step {
    pub fn is_layout(&self) -> bool {
        self.remap.as_ref().is_some_and(|remap| remap.role != Role::Data)
    }

    pub fn address_map(&self) -> AddressMap {
        AddressMap::new(&self.layout, self.remap.as_deref())
    }
}
