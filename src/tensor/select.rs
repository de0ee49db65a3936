//! Elements picked by index tensors, which no strides can describe.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::create::NEW_STORAGE;
use super::placement::common_device;
use super::{Context, Record, StepKind, Tensor};
use crate::backend::{self, Binary, Device, Kernel, Lane, MapOp, ReduceOp, Storage, TaskHandle};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, bail, error};
use crate::layout::{Layout, broadcast_shapes, row_major};

/// The most indices that are read back for the sake of a remark.
const CHECKED_ONE_BY_ONE: usize = 256;

/// From this many indices or flags on, speed matters more than the detail of a history.
pub const MANY: usize = 1 << 13;

/// Elements of one storage, to read or to write: those of `base`, each moved by its jump.
#[derive(Clone)]
pub struct Selection {
    pub base: Tensor,
    /// Distances in elements, with the shape of `base`.
    pub offsets: Option<Tensor>,
    /// The tensor that was indexed, and the indices.
    sources: Vec<Tensor>,
}

impl Selection {
    pub fn whole(tensor: &Tensor) -> Self {
        Self { base: tensor.clone(), offsets: None, sources: vec![tensor.clone()] }
    }

    /// Indexes each of some axes by an integer tensor. The indices broadcast together, and their
    /// axes stand at `place` among those that are left.
    pub fn new(context: &mut Context, tensor: &Tensor, picks: &[(usize, Tensor)], place: usize) -> Result<Self> {
        let picked = broadcast_shapes(&picks.iter().map(|(_, index)| index.shape()).collect_vec())
            .map_err(|e| e.about("the indices"))?;
        let left = (0..tensor.rank()).filter(|axis| picks.iter().all(|(picked, _)| picked != axis)).collect_vec();
        let mut base = tensor.layout.permute(&left);
        for (axis, &size) in picked.iter().enumerate() {
            base = base.insert_axis(place + axis, size, 0)?;
        }
        let mut scratch = context.unaccounted();
        let mut offsets = Tensor::scalar(Scalar::Int(0), DType::I64)?;
        for (nth, (axis, index)) in picks.iter().enumerate() {
            let more = tensor.jumps_along(&mut scratch, *axis, index, !picked.contains(&0))?;
            let order = row_major(more.rank().max(offsets.rank()));
            offsets = match nth {
                0 => more,
                _ => Tensor::map(
                    &mut scratch,
                    MapOp::Binary(Binary::Add),
                    Lane::I64,
                    DType::I64,
                    &[&offsets, &more],
                    &order,
                )?,
            };
        }
        let offsets = offsets.on_device(&mut scratch, tensor.device())?;
        let lined_up = (place..left.len())
            .try_fold(offsets.layout.clone(), |layout, _| layout.insert_axis(layout.rank(), 1, 0))?;
        let offsets = offsets.window(lined_up.broadcast_to(base.shape())?)?;
        let sources = [tensor].into_iter().chain(picks.iter().map(|(_, index)| index)).cloned().collect();
        Ok(Self { base: tensor.window(base)?, offsets: Some(offsets), sources })
    }

    /// For each place in `index`, the tensor's element there, but at that index along `axis`.
    /// Along its other axes, `index` is no longer than the tensor.
    pub fn along(context: &mut Context, tensor: &Tensor, axis: usize, index: &Tensor) -> Result<Self> {
        let offsets = tensor.jumps_along(&mut context.unaccounted(), axis, index, true)?;
        let mut strides = tensor.layout.strides().to_vec();
        strides[axis] = 0;
        Self::jumping(tensor, index, &strides, offsets)
    }

    /// The elements at places in row-major order.
    pub fn flat(context: &mut Context, tensor: &Tensor, index: &Tensor) -> Result<Self> {
        let (layout, count) = (&tensor.layout, tensor.count() as i128);
        let offsets = tensor.jumps_to(&mut context.unaccounted(), index, |at| {
            if !(-count..count).contains(&at) {
                bail!("index {at} is out of range for {count} elements");
            }
            Ok(layout.position(&layout.unravel(at.rem_euclid(count) as usize)) - layout.offset())
        })?;
        Self::jumping(tensor, index, &vec![0; index.rank()], offsets)
    }

    fn jumping(tensor: &Tensor, index: &Tensor, strides: &[isize], offsets: Tensor) -> Result<Self> {
        let base = tensor.window(Layout::new(index.shape(), strides, tensor.layout.offset())?)?;
        Ok(Self { base, offsets: Some(offsets), sources: vec![tensor.clone(), index.clone()] })
    }

    /// The first `count` elements' positions in the flat layout of the tensor that was indexed.
    pub fn positions(&self, context: &mut Context, count: usize) -> Result<Vec<isize>> {
        if context.is_preview() && self.offsets.as_ref().is_some_and(|offsets| !offsets.has_data()) {
            return Err(Error::known_after_enter());
        }
        let jump = |nth| self.offsets.as_ref().map_or(Ok(Scalar::Int(0)), |all| all.value_at(&all.layout.unravel(nth)));
        let positions = self.base.layout.positions().take(count).enumerate();
        positions.map(|(nth, position)| Ok(position + jump(nth)?.as_integer().unwrap_or(0) as isize)).collect()
    }

    /// The same elements of a remapped tensor, with the address of each as its offset.
    pub(super) fn in_storage(&self, context: &mut Context) -> Result<Self> {
        let (base, everywhere) = (&self.base, Layout::scalar().broadcast_to(self.base.shape())?);
        let bytes = base.count().saturating_mul(size_of::<i64>());
        let inputs = [base].into_iter().chain(&self.offsets).collect_vec();
        let addresses = if context.unaccounted().will_compute(base.device(), bytes.saturating_mul(4), &inputs) {
            let mut memory = backend::host_memory(bytes)?;
            let jumps = self.offsets.as_ref().map(|offsets| offsets.fetch(&context.task)).transpose()?;
            let jumps = jumps.iter().flat_map(|bytes| bytes.as_chunks().0).map(|&jump| i64::from_le_bytes(jump));
            let positions = base.layout.positions().zip(jumps.chain(std::iter::repeat(0)));
            for (slot, (position, jump)) in memory.bytes_mut()?.as_chunks_mut().0.iter_mut().zip(positions) {
                context.task.check()?;
                *slot = (base.address_of(position + jump as isize) as i64).to_le_bytes();
            }
            let (storage, layout) = (Arc::new(Storage::boxed(memory)), Layout::contiguous(base.shape())?);
            Tensor::from_storage(storage, DType::I64, layout, "offsets", NEW_STORAGE)?
                .on_device(context, base.device())?
        } else {
            let storage = Arc::new(Storage::absent(base.device(), size_of::<i64>()));
            Tensor::from_storage(storage, DType::I64, everywhere.clone(), "offsets", NEW_STORAGE)?
        };
        Ok(Self { base: base.window_of_storage(everywhere)?, offsets: Some(addresses), sources: self.sources.clone() })
    }

    /// What each selected element becomes once every value of `source` that lands on it is added, in order.
    pub fn totals(&self, context: &mut Context, source: &Tensor) -> Result<Tensor> {
        let Self { base, offsets, .. } = self;
        let source = source.window(source.layout.broadcast_to(base.shape())?)?;
        let inputs = [base, &source].into_iter().chain(offsets).collect_vec();
        let device = common_device(&inputs)?;
        if device == Device::Meta || inputs.iter().any(|input| context.may_read(input).is_err()) {
            context.spend(usize::MAX);
            return Tensor::zeros(context, device, base.dtype, &Layout::contiguous(base.shape())?);
        }
        let task = context.task.clone();
        let old = self.read(&mut context.unaccounted())?.values(&task)?;
        let mut places = base.layout.positions().map(|position| position as i128).collect_vec();
        if let Some(offsets) = offsets {
            places.iter_mut().zip(offsets.values(&task)?).for_each(|(at, by)| *at += by.as_integer().unwrap_or(0));
        }
        let mut totals = HashMap::new();
        for ((place, old), more) in places.iter().zip(old).zip(source.values(&task)?) {
            task.check()?;
            let total = totals.entry(place).or_insert(old);
            *total = match total.as_integer().zip(more.as_integer()) {
                Some((a, b)) => Scalar::Int(a + b),
                None => Scalar::Complex(total.to_complex() + more.to_complex()),
            }
            .cast(base.dtype);
        }
        let result = Tensor::generate(context, device, base.dtype, base.shape(), |_, n| Ok(totals[&places[n]]))?;
        context.went_through_host("adding at indices", &[base, &source], std::slice::from_ref(&result));
        result.computed_from(&[base, &source])
    }

    /// If an index tensor serves as the offsets, the same selection with a copy, which no write can change.
    pub(super) fn with_own_offsets(&self, context: &mut Context) -> Result<Option<Self>> {
        let is_lent = |offsets: &&Tensor| self.sources.iter().any(|index| index.shares_storage(offsets));
        let Some(lent) = self.offsets.as_ref().filter(is_lent) else { return Ok(None) };
        let once = lent.layout.axes().map(|(size, stride)| if stride == 0 { size.min(1) } else { size }).collect_vec();
        let distinct = lent.window(Layout::new(&once, lent.layout.strides(), lent.layout.offset())?)?;
        let own = distinct.duplicate(&mut context.unaccounted(), DType::I64)?;
        Ok(Some(Self { offsets: Some(own.window(own.layout.broadcast_to(lent.shape())?)?), ..self.clone() }))
    }

    /// The tensor whose elements are selected.
    pub fn origin(&self) -> &Tensor {
        &self.sources[0]
    }

    /// `Some(true)` if some selected element is part of `other`, and `Some(false)` if one may be.
    pub fn reaches(&self, other: &Tensor) -> Option<bool> {
        let verdict = |overlaps: Option<bool>| overlaps.map_or(Some(false), |overlaps| overlaps.then_some(true));
        let Some(offsets) = &self.offsets else { return verdict(self.base.overlaps(other)) };
        verdict(self.origin().overlaps(other))?;
        let few = (offsets.count() <= CHECKED_ONE_BY_ONE).then(|| offsets.values(&TaskHandle::default()).ok());
        let Some(offsets) = few.flatten() else { return Some(false) };
        let reach = |(position, jump): (isize, Scalar)| {
            let element = Layout::new(&[], &[], position + jump.as_integer()? as isize).ok()?;
            verdict(self.base.window(element).ok()?.overlaps(other))
        };
        self.base.layout.positions().zip(offsets).filter_map(reach).max()
    }

    /// Whether indices name one place twice, as far as a quick look can tell.
    pub fn repeats(&self) -> bool {
        let Some(offsets) = self.offsets.as_ref().filter(|_| self.base.count() > 0) else { return false };
        // Only axes along which the base stays put can come back to a place.
        let axes = self.base.layout.strides().iter().positions(|&stride| stride == 0).collect_vec();
        let few =
            offsets.window(offsets.layout.permute(&axes)).ok().filter(|offsets| offsets.count() <= CHECKED_ONE_BY_ONE);
        let offsets = few.and_then(|offsets| offsets.values(&TaskHandle::default()).ok()).unwrap_or_default();
        !offsets.iter().map(|jump| jump.as_integer()).all_unique()
    }

    /// Copies the elements out, with the result's axes in memory in `order`.
    pub fn gather(&self, context: &mut Context, order: &[usize]) -> Result<Tensor> {
        let Self { base, offsets, sources } = self;
        let layout = Layout::dense(base.shape(), order)?;
        let Some(offsets) = offsets else { return base.copy(context, base.dtype, layout, "a working copy") };
        if base.is_remapped() {
            return self.in_storage(context)?.gather(context, order);
        }
        if !offsets.has_data() {
            context.spend(usize::MAX);
        }
        let record =
            Record::new(StepKind::Copy, "index", "indices can pick any elements, which no strides could describe");
        let result =
            Tensor::allocate(context, base.device(), base.dtype, layout, record, &sources.iter().collect_vec())?;
        result.run(context, Kernel::Gather, &[base, offsets])?;
        Ok(result)
    }

    pub(super) fn read(&self, context: &mut Context) -> Result<Tensor> {
        self.gather(context, &self.base.layout.memory_order())
    }
}

impl Tensor {
    /// Each index as a distance from index 0, checked against the axis if any index will be used.
    fn jumps_along(&self, context: &mut Context, axis: usize, index: &Self, used: bool) -> Result<Self> {
        let (size, stride) = (self.shape()[axis], self.layout.strides()[axis]);
        if let Some(index) = self.many_within(context, index, size)? {
            let (stride, order) = (Self::scalar(Scalar::Int(stride as i128), DType::I64)?, row_major(index.rank()));
            return match self.layout.strides()[axis] {
                1 => Ok(index),
                _ => Self::map(context, MapOp::Binary(Binary::Mul), Lane::I64, DType::I64, &[&index, &stride], &order),
            };
        }
        self.jumps_to(context, index, |at| match usize::try_from(at) {
            Ok(at) if at < size => Ok(at as isize * stride),
            _ if used => Ok(self.index_along(axis, at)? as isize * stride),
            _ => Ok(0),
        })
    }

    /// The indices as `int64`, if there are enough for kernels to check them quicker, and all are in `0..size`.
    fn many_within(&self, context: &mut Context, index: &Self, size: usize) -> Result<Option<Self>> {
        let is_plain = index.device() == self.device() && !index.dtype.is_inexact() && !index.is_remapped();
        if !is_plain || index.count() < MANY || !index.has_data() || context.is_preview() {
            return Ok(None);
        }
        let (index, axes) = (index.converted(context, DType::I64)?, row_major(index.rank()));
        // Read without its sign, a negative index is past any size.
        let greatest =
            index.reinterpret(DType::U64)?.reduce(context, ReduceOp::Max, Lane::U64, DType::U64, &axes, &axes)?;
        let is_within = greatest.value_at(&vec![0; axes.len()])?.as_integer().is_some_and(|at| at < size as i128);
        Ok(is_within.then_some(index))
    }

    /// The distance that each index stands for, beside this tensor; without data if the indices cannot be read.
    fn jumps_to(&self, context: &mut Context, index: &Self, jump: impl Fn(i128) -> Result<isize>) -> Result<Self> {
        if ![Device::Cpu, self.device()].contains(&index.device()) {
            return Err(error!("the indices are on {}, and the tensor is on {}", index.device(), self.device())
                .with_fix("indices must be on the CPU or beside the tensor"));
        }
        if !index.has_data() || context.may_read(index).is_err() {
            context.spend(usize::MAX);
            return Self::zeros(context, self.device(), DType::I64, &Layout::contiguous(index.shape())?);
        }
        // Made on the host, so that the indices are checked even for a tensor without data.
        if index.dtype.is_inexact() && index.count() > 0 {
            bail!("indices must be integers or bools, not {}", index.dtype);
        }
        let mut memory = backend::host_memory(index.count().saturating_mul(size_of::<i64>()))?;
        let mut unwritten = memory.bytes_mut()?;
        index.for_each_chunk(&context.task, |bytes| {
            let slots;
            (slots, unwritten) =
                std::mem::take(&mut unwritten).split_at_mut(bytes.len() / index.dtype.size() * size_of::<i64>());
            backend::convert(DType::I64, slots, index.dtype, bytes);
            for slot in slots.as_chunks_mut().0 {
                let at = if index.dtype == DType::U64 {
                    u64::from_le_bytes(*slot).into()
                } else {
                    i64::from_le_bytes(*slot).into()
                };
                *slot = (jump(at)? as i64).to_le_bytes();
            }
            Ok(())
        })?;
        let (storage, layout) = (Arc::new(Storage::boxed(memory)), Layout::contiguous(index.shape())?);
        Self::from_storage(storage, DType::I64, layout, "offsets", NEW_STORAGE)?.on_device(context, self.device())
    }
}
