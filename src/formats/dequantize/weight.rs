//! A quantised weight: its codes, and the steps from a code to a value.
//!
//! Every scheme is data of this one form. The values are decoded in the order in which the codes are
//! stored, so a weight that the file keeps transposed is a transposed view.

use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, izip};

use super::codes::Levels;
use super::field::{Field, Scratch};
use super::op::{Op, combine};
use crate::backend::{Packing, Source, Storage};
use crate::dtype::DType;
use crate::error::{Result, bail};
use crate::layout::{Layout, row_major};
use crate::tensor::Tensor;

/// The most values of a row that are decoded at a time.
const RUN: usize = 16 << 10;

/// Mapped pages are let go of in steps of this size, since a tile's few codes share their pages with the next tile's.
const RELEASE_STEP: usize = 1 << 20;

const FLOAT: usize = size_of::<f32>();

pub enum Operand {
    Constant(f32),
    /// Each number serves a box of elements, of these sizes.
    Grouped(Box<Field>, Vec<usize>),
}

pub struct Weight {
    pub scheme: &'static str,
    pub codes: Field,
    pub steps: Vec<(Op, Operand)>,
    /// An axis along which the groups are not runs, and the group of each index along it.
    pub group_index: Option<(usize, Field)>,
}

/// A step's numbers for a run of elements, which the next row often shares.
#[derive(Default)]
struct Numbers {
    index: Vec<usize>,
    values: Vec<f32>,
}

impl Weight {
    pub fn new(scheme: &'static str, codes: Field) -> Self {
        Self { scheme, codes, steps: Vec::new(), group_index: None }
    }

    pub fn shape(&self) -> &[usize] {
        &self.codes.shape
    }

    pub fn constant(mut self, op: Op, number: f32) -> Self {
        self.steps.push((op, Operand::Constant(number)));
        self
    }

    /// Adds a step whose numbers each serve a box of elements, if there is a `field`. `stated` gives the sizes that
    /// a box may have along an axis, and is needed where the last box may be cut short.
    pub fn then(mut self, op: Op, field: impl Into<Option<Field>>, stated: &[&[usize]]) -> Result<Self> {
        let Some(mut field) = field.into() else { return Ok(self) };
        let rank = self.shape().len();
        if field.codes.is_none() && field.shape.len() != rank {
            // Fewer axes are the leading ones: a scale for each row, or for each expert.
            let leading = if field.count() == 1 { &[][..] } else { &field.shape };
            let shape = leading.iter().copied().pad_using(rank, |_| 1).collect_vec();
            field = field.reshaped(&shape)?;
        }
        let group = |(axis, (&size, &count)): (usize, (&usize, &usize))| {
            let stated = (axis + stated.len()).checked_sub(rank).map_or(&[][..], |nth| stated[nth]);
            match &self.group_index {
                Some((indexed, _)) if *indexed == axis => (count > 0).then_some(size.div_ceil(count.max(1))),
                _ => group_size(size, count, stated),
            }
        };
        let groups: Option<Vec<_>> = self.shape().iter().zip(&field.shape).enumerate().map(group).collect();
        let groups = groups.filter(|_| field.shape.len() == rank).ok_or_else(|| field.misfit())?;
        self.steps.push((op, Operand::Grouped(Box::new(field), groups)));
        Ok(self)
    }

    /// To be called before the steps are added.
    pub fn grouped_by(self, axis: usize, groups: Option<Field>) -> Result<Self> {
        let size = self.shape()[axis];
        Ok(Self {
            group_index: groups.map(|groups| groups.reshaped(&[size])).transpose()?.map(|groups| (axis, groups)),
            ..self
        })
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        let operands = self.steps.iter().filter_map(|(_, operand)| match operand {
            Operand::Grouped(field, _) => Some(&**field),
            Operand::Constant(_) => None,
        });
        [&self.codes].into_iter().chain(operands).chain(self.group_index.iter().map(|(_, groups)| groups))
    }

    pub fn into_tensor(self) -> Result<Tensor> {
        let layout = Layout::contiguous(self.shape())?;
        self.into_view(layout)
    }

    /// With the last two axes swapped.
    pub fn into_transposed(self) -> Result<Tensor> {
        let mut order = row_major(self.shape().len());
        order[self.shape().len().saturating_sub(2)..].reverse();
        let layout = Layout::contiguous(self.shape())?.permute(&order);
        self.into_view(layout)
    }

    /// The decoded values, through a layout that has as many.
    pub fn into_view(self, layout: Layout) -> Result<Tensor> {
        if let Some(field) = self.fields().find(|field| !field.stored.storage().is_on_host()) {
            bail!("{:?} has no values on the cpu", field.name);
        } else if self.shape().is_empty() || layout.count() != Layout::contiguous(self.shape())?.count() {
            return Err(self.codes.misfit());
        }
        let reason = format!("decoded from {} as it is read", self.scheme);
        let storage = Arc::new(Storage::encoded(layout.count() * FLOAT, self));
        Tensor::from_storage(storage, DType::F32, layout, "dequantize", &reason)
    }

    /// Where a step's `field` has its number for the element at `index`.
    pub fn place(&self, index: &[usize], field: &Field, groups: &[usize], place: &mut Vec<usize>) -> Result<()> {
        place.clear();
        place.extend(index.iter().zip(groups).map(|(at, group)| at / group));
        if let Some((axis, indices)) = &self.group_index {
            let mut group = [0.0];
            indices.fill(&[index[*axis]], &mut group, &mut Scratch::default())?;
            place[*axis] = checked_group(group[0], field.shape[*axis], indices)?;
        }
        Ok(())
    }

    /// Applies the steps that `wanted` lets through to a run of values, from `index` along the last axis.
    fn apply(
        &self,
        wanted: impl Fn(Op) -> bool,
        index: &[usize],
        values: &mut [f32],
        kept: &mut [Numbers],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (last, mut place) = (index.len() - 1, Vec::new());
        for ((op, operand), numbers) in self.steps.iter().zip(kept).filter(|((op, _), _)| wanted(*op)) {
            let (field, groups) = match operand {
                Operand::Constant(number) => {
                    combine(*op, values, &[*number], values.len(), 0);
                    continue;
                }
                Operand::Grouped(field, groups) => (field, groups),
            };
            self.place(index, field, groups, &mut place)?;
            let (group, skipped) = (groups[last], index[last] % groups[last]);
            let indices = self.group_index.as_ref().filter(|(axis, _)| *axis == last).map(|(_, indices)| indices);
            let mut count = (skipped + values.len()).div_ceil(group);
            if indices.is_some() {
                (place[last], count) = (0, field.shape[last]);
            }
            if numbers.index != place || numbers.values.len() != count {
                numbers.values.resize(count, 0.0);
                field.fill(&place, &mut numbers.values, scratch)?;
                numbers.index.clone_from(&place);
            }
            let Some(indices) = indices else {
                combine(*op, values, &numbers.values, group, skipped);
                continue;
            };
            let mut each = vec![0.0; values.len()];
            indices.fill(&[index[last]], &mut each, scratch)?;
            for number in &mut each {
                *number = numbers.values[checked_group(*number, count, indices)?];
            }
            combine(*op, values, &each, 1, 0);
        }
        Ok(())
    }

    fn no_numbers(&self) -> Vec<Numbers> {
        self.steps.iter().map(|_| Numbers::default()).collect()
    }

    /// The distance between neighbouring levels for the elements from `first` on, if the codes are integers.
    pub fn spacings(&self, first: usize, limit: usize) -> Result<Option<Vec<f32>>> {
        let is_integer = match &self.codes.codes {
            Some((_, levels)) => matches!(levels, Levels::Integer(_)),
            None => !self.codes.word.is_inexact(),
        };
        let index = Layout::contiguous(self.shape())?.unravel(first);
        let mut spacings = vec![1.0; limit.min(self.shape()[index.len() - 1] - index[index.len() - 1])];
        let is_factor = |op| matches!(op, Op::Multiply | Op::Divide);
        self.apply(is_factor, &index, &mut spacings, &mut self.no_numbers(), &mut Scratch::default())?;
        Ok(is_integer.then_some(spacings))
    }
}

impl Source for Weight {
    fn read_at(&self, start: usize, mut out: &mut [u8]) -> Result<()> {
        let (shape, mut skipped) = (self.shape(), start % FLOAT);
        let (mut scratch, mut kept, mut values) = (Scratch::default(), self.no_numbers(), Vec::new());
        let (mut index, mut element) = (vec![0; shape.len()], start / FLOAT);
        while !out.is_empty() {
            izip!(&mut index, shape).rfold(element, |rest, (at, size)| {
                *at = rest % size;
                rest / size
            });
            let left = shape[shape.len() - 1] - index[shape.len() - 1];
            let count = (skipped + out.len()).div_ceil(FLOAT).min(left).min(RUN);
            let (filled, rest) = out.split_at_mut((count * FLOAT - skipped).min(out.len()));
            let mut decode = |values: &mut [f32]| {
                self.codes.fill(&index, values, &mut scratch)?;
                self.apply(|_| true, &index, values, &mut kept, &mut scratch)
            };
            match bytemuck::try_cast_slice_mut(filled) {
                Ok(in_place) if skipped == 0 => decode(in_place)?,
                _ => {
                    values.resize(count, 0.0);
                    decode(&mut values)?;
                    filled.copy_from_slice(&bytemuck::cast_slice(&values)[skipped..][..filled.len()]);
                }
            }
            (out, skipped, element) = (rest, 0, element + count);
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.fields().try_for_each(Field::check)
    }

    /// Each part is stored in the order of the values, so the same share of it has been scanned.
    fn release(&self, range: Range<usize>) {
        let whole = (self.codes.count() * FLOAT).max(1) as u128;
        for field in self.fields() {
            let span = field.stored.span();
            let share = |at: usize| match (at as u128 * span.len() as u128 / whole) as usize {
                all if all == span.len() => all,
                part => part - part % RELEASE_STEP,
            };
            if share(range.start) < share(range.end) {
                let start = span.start as usize;
                field.stored.storage().release(start + share(range.start)..start + share(range.end));
            }
        }
    }

    fn packing(&self) -> Option<Packing> {
        let bytes = self.fields().map(Field::stored_bytes).fold(0, usize::saturating_add);
        Some(Packing { name: self.scheme, elements: self.codes.count().max(1), bytes })
    }

    fn is_remote(&self) -> bool {
        self.fields().any(|field| field.stored.storage().is_remote())
    }
}

/// How many of `size` elements share each of `count` numbers. Unless a size is stated, groups that are not a power of
/// two could as well be longer ones with a short last group, and are not guessed at.
fn group_size(size: usize, count: usize, stated: &[usize]) -> Option<usize> {
    let fitting = stated.iter().copied().find(|&group| group > 0 && size.div_ceil(group) == count);
    let even = size.checked_div(count).filter(|&group| group * count == size && group.is_power_of_two());
    if count == 1 { Some(size.max(1)) } else { fitting.or(even) }
}

fn checked_group(group: f32, count: usize, indices: &Field) -> Result<usize> {
    if !(0.0..count as f32).contains(&group) {
        bail!("{:?} is damaged: it names group {group}, and there are {count}", indices.name);
    }
    Ok(group as usize)
}
