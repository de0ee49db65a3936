//! Elements picked by index tensors, which no strides can describe.

use itertools::Itertools;

use super::{Context, Kind, Record, Tensor};
use crate::backend::{Binary, Device, Kernel, Lane, MapOp, Watch};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::layout::{Layout, broadcast_shapes, row_major};

/// Elements of one storage, to read or to write: those of `base`, each moved by its jump.
#[derive(Clone)]
pub struct Selection {
    pub base: Tensor,
    /// Distances in elements, with the shape of `base`.
    pub jumps: Option<Tensor>,
    /// The tensor that was indexed, and the indices.
    sources: Vec<Tensor>,
}

impl Selection {
    pub fn whole(tensor: &Tensor) -> Self {
        Self { base: tensor.clone(), jumps: None, sources: vec![tensor.clone()] }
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
        let mut jumps = Tensor::scalar(Scalar::Int(0), DType::I64)?;
        for (axis, index) in picks {
            let more = tensor.jumps_along(&mut scratch, *axis, index, !picked.contains(&0))?;
            let order = row_major(more.rank().max(jumps.rank()));
            jumps =
                Tensor::map(&mut scratch, MapOp::Binary(Binary::Add), Lane::I64, DType::I64, &[&jumps, &more], &order)?;
        }
        let jumps = jumps.beside(&mut scratch, tensor.device())?;
        let lined_up =
            (place..left.len()).try_fold(jumps.layout.clone(), |layout, _| layout.insert_axis(layout.rank(), 1, 0))?;
        let jumps = jumps.window(lined_up.broadcast_to(base.shape())?)?;
        let sources = [tensor].into_iter().chain(picks.iter().map(|(_, index)| index)).cloned().collect();
        Ok(Self { base: tensor.window(base)?, jumps: Some(jumps), sources })
    }

    /// The tensor whose elements are selected.
    pub fn origin(&self) -> &Tensor {
        &self.sources[0]
    }

    /// `Some(true)` if some selected element is part of `other`, and `Some(false)` if one may be.
    pub fn reaches(&self, other: &Tensor) -> Option<bool> {
        const CHECKED_ONE_BY_ONE: usize = 256;
        let verdict = |overlaps: Option<bool>| overlaps.map_or(Some(false), |overlaps| overlaps.then_some(true));
        let Some(jumps) = &self.jumps else { return verdict(self.base.overlaps(other)) };
        verdict(self.origin().overlaps(other))?;
        let few = (jumps.count() <= CHECKED_ONE_BY_ONE).then(|| jumps.values(&Watch::default()).ok());
        let Some(jumps) = few.flatten() else { return Some(false) };
        let reach = |(position, jump): (isize, Scalar)| {
            let element = Layout::new(&[], &[], position + jump.as_integer()? as isize).ok()?;
            verdict(self.base.window(element).ok()?.overlaps(other))
        };
        self.base.layout.positions().zip(jumps).filter_map(reach).max()
    }

    /// Copies the elements out, with the result's axes in memory in `order`.
    pub fn gather(&self, context: &mut Context, order: &[usize]) -> Result<Tensor> {
        let Self { base, jumps, sources } = self;
        let layout = Layout::dense(base.shape(), order)?;
        let Some(jumps) = jumps else { return base.copy(context, base.dtype, layout, "a working copy") };
        if !jumps.has_data() {
            context.spend(usize::MAX);
        }
        let record = Record::new(Kind::Copy, "index", "indices can pick any elements, which no strides could describe");
        let result =
            Tensor::allocate(context, base.device(), base.dtype, layout, record, &sources.iter().collect_vec())?;
        result.run(context, Kernel::Gather, &[base, jumps])?;
        Ok(result)
    }

    pub(super) fn read(&self, context: &mut Context) -> Result<Tensor> {
        self.gather(context, &self.base.layout.memory_order())
    }
}

impl Tensor {
    /// Each index as a distance from index 0, checked against the axis if any index will be used.
    fn jumps_along(&self, context: &mut Context, axis: usize, index: &Self, used: bool) -> Result<Self> {
        if ![Device::Cpu, self.device()].contains(&index.device()) {
            return Err(error!("the indices are on {}, and the tensor is on {}", index.device(), self.device())
                .with_fix("indices must be on the CPU or beside the tensor"));
        }
        if index.device() == Device::Meta || context.may_read(index).is_err() {
            context.spend(usize::MAX);
            return Self::zeros(context, self.device(), DType::I64, &Layout::contiguous(index.shape())?);
        }
        let (size, stride) = (self.shape()[axis] as i128, self.layout.strides()[axis] as i128);
        let values = index.values(&context.watch)?;
        Self::generate(context, self.device(), DType::I64, index.shape(), |_, n| match values[n].as_integer() {
            Some(at) if (-size..size).contains(&at) => Ok(Scalar::Int(at.rem_euclid(size) * stride)),
            Some(at) if used => {
                bail!("index {at} is out of range for axis {}, which has length {size}", self.axis_label(axis))
            }
            Some(_) => Ok(Scalar::Int(0)),
            None => bail!("indices must be integers or bools, not {}", index.dtype),
        })
    }

    /// For each axis, the indices along it of the elements that are not zero.
    pub(crate) fn nonzero(&self, context: &mut Context) -> Result<Vec<Self>> {
        context.may_read(self)?;
        let (mut found, mut nth) = (Vec::new(), 0);
        self.for_each_value(&context.watch, |value| {
            found.extend(value.is_nonzero().then_some(nth));
            nth += 1;
            Ok(())
        })?;
        let along = |axis: usize| {
            let (size, step) = (self.shape()[axis], self.shape()[axis + 1..].iter().product::<usize>());
            let at = |_: &mut Context, n: usize| Ok(Scalar::Int((found[n] / step % size) as i128));
            Self::generate(context, self.device(), DType::I64, &[found.len()], at)?.computed_from(&[self])
        };
        (0..self.rank()).map(along).collect()
    }
}
