//! From a subscript to the view that it makes, and the elements that it picks from that view.

use std::fmt::{self, Write};

use itertools::Itertools;

use super::items::{self, Item};
use crate::backend::Device;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::value::Slice;
use crate::eval::{Array, Rules, Value};
use crate::layout::{Layout, MAX_RANK, PerAxis};
use crate::tensor::{Context, MANY, Record, Selection, StepKind, Tensor};
use crate::text;

pub struct Plan {
    /// What the ints, slices and new axes leave. Axes that are picked from are still whole.
    pub view: Tensor,
    /// Why NumPy gives a copy, although the view is all that was asked for.
    pub copies_anyway: Option<&'static str>,
    /// The tensors that the subscript names.
    pub index_tensors: Vec<Tensor>,
    rules: Rules,
    items: Vec<Item>,
    /// Indices, each for one axis of the view.
    picks: Vec<(usize, Tensor)>,
}

pub struct Picked {
    pub selection: Selection,
    /// The memory order that the library gives to a copy of the selection.
    pub order: Vec<usize>,
    pub origins: Vec<Option<usize>>,
    pub reason: &'static str,
}

impl Plan {
    pub fn new(context: &mut Context, x: &Array, index: &Value) -> Result<Self> {
        let values = items::values(index, x.rules);
        if values.len() > 2 * MAX_RANK {
            bail!("{} indices is past the limit of rank {MAX_RANK}", values.len());
        }
        let items: Vec<_> = values.iter().map(|value| Item::new(context, value, x.rules)).try_collect()?;
        let mut walk = Walk::new(x, &items)?;
        items.iter().try_for_each(|item| walk.apply(context, item))?;
        let (view, picks) = walk.finish()?;
        let index_tensors = values.iter().filter_map(Value::as_array).map(|array| array.tensor.clone()).collect_vec();
        let copies_anyway = match x.rules {
            Rules::Torch => None,
            _ if view.rank() == 0 && items.iter().all(|item| matches!(item, Item::Int(_))) => {
                Some("an int for every axis gives a NumPy scalar, which holds its own value")
            }
            _ => (!index_tensors.is_empty()).then_some("NumPy copies when an index is an array, even a 0-d one"),
        };
        Ok(Self { view, copies_anyway, index_tensors, rules: x.rules, items, picks })
    }

    /// Whether one mask, and no other tensor, picks the elements.
    pub fn is_one_mask(&self) -> bool {
        matches!(self.items.iter().filter(|item| item.picks()).exactly_one(), Ok(Item::Mask(_) | Item::Flag(_)))
    }

    /// The elements that masks and index tensors pick, if there are any.
    pub fn pick(&self, context: &mut Context) -> Result<Option<Picked>> {
        let Some(&(first, _)) = self.picks.first() else { return Ok(None) };
        let place = if self.picks_are_adjacent() { first } else { 0 };
        let selection = Selection::new(context, &self.view, &self.picks, place)?;
        let is_left = |axis: &usize| self.picks.iter().all(|(picked, _)| picked != axis);
        let left = (0..self.view.rank()).filter(is_left).map(|axis| self.view.step().record.origins[axis]);
        let mut origins = left.collect_vec();
        let picked_rank = selection.base.rank() - origins.len();
        origins.splice(place..place, vec![None; picked_rank]);
        let indices = self.picks.iter().map(|(_, index)| index.layout()).collect_vec();
        let order = self.rules.picked_order(selection.base.layout(), &indices, place..place + picked_rank)?;
        let reason = match self.is_one_mask() {
            true => "a mask can pick any elements, which no strides could describe",
            false => "indices can pick any elements, which no strides could describe",
        };
        Ok(Some(Picked { selection, order, origins, reason }))
    }

    /// Picked axes stay in place if they are neighbours, and go to the front otherwise. NumPy goes
    /// by the items as written and counts an int as a pick; PyTorch applies the ints first.
    fn picks_are_adjacent(&self) -> bool {
        let places = match self.rules {
            Rules::Torch => self.picks.iter().map(|(axis, _)| *axis).collect_vec(),
            Rules::NumPy => self.items.iter().positions(|item| item.picks() || matches!(item, Item::Int(_))).collect(),
        };
        places.iter().tuple_windows().all(|(a, b)| a + 1 == *b)
    }
}

/// Applies the items from left to right.
struct Walk<'a> {
    x: &'a Array,
    layout: Layout,
    /// The axis of `x` that the next item stands for.
    axis: usize,
    /// For each finished axis of the layout, the axis of `x` that it continues.
    origins: PerAxis<Option<usize>>,
    /// The axes that no item stands for, which `...` takes.
    spare: usize,
    /// What has been done so far, between semicolons.
    reason: String,
    picks: Vec<(usize, Tensor)>,
}

impl<'a> Walk<'a> {
    fn new(x: &'a Array, items: &[Item]) -> Result<Self> {
        let used: usize = items.iter().map(Item::axes).sum();
        let Some(spare) = x.rank().checked_sub(used) else {
            let (shape, axes) = (text::list(x.shape()), text::counted(x.rank(), "axis", "axes"));
            bail!("too many indices: shape {shape} has {axes}, and the subscript is for {used}");
        };
        if items.iter().filter(|item| matches!(item, Item::Ellipsis)).count() > 1 {
            bail!("a subscript can hold only one ...");
        }
        let layout = x.layout().clone();
        Ok(Self {
            x,
            layout,
            axis: 0,
            origins: PerAxis::new(),
            spare,
            reason: String::with_capacity(96),
            picks: Vec::new(),
        })
    }

    fn apply(&mut self, context: &mut Context, item: &Item) -> Result<()> {
        let at = self.origins.len();
        match item {
            Item::Int(index) => self.select(*index)?,
            Item::Slice(slice) => self.slice(*slice)?,
            Item::Ellipsis => self.pass(self.spare),
            Item::NewAxis => self.add_axis()?,
            Item::Flag(flag) => {
                self.add_axis()?;
                let zero = |_: &mut Context, _| Ok(Scalar::Int(0));
                self.picks.push((at, Tensor::generate(context, Device::Cpu, DType::I64, &[(*flag).into()], zero)?));
            }
            Item::Indices(indices) => {
                self.picks.push((at, indices.clone()));
                self.pass(1);
            }
            Item::Mask(mask) => {
                self.check_mask(mask)?;
                if let Some(merged) = (mask.count() >= MANY).then(|| self.merged(mask)).flatten() {
                    let flat = mask.reshape(&mut context.unaccounted(), &[mask.count()], self.x.rules.reshape())?;
                    self.picks.extend((at..).zip(flat.nonzero(context)?));
                    self.origins.push(None);
                    (self.layout, self.axis) = (merged, self.axis + mask.rank());
                } else {
                    self.picks.extend((at..).zip(mask.nonzero(context)?));
                    self.pass(mask.rank());
                }
            }
        }
        Ok(())
    }

    /// The layout with the axes that `mask` covers as one, if they merge. One index then does for them all.
    fn merged(&self, mask: &Tensor) -> Option<Layout> {
        let covered = self.origins.len()..self.origins.len() + mask.rank();
        let (mut shape, mut strides) = (self.layout.shape().to_vec(), self.layout.strides().to_vec());
        let merges =
            covered.clone().tuple_windows().all(|(a, b)| strides[b].checked_mul(shape[b] as isize) == Some(strides[a]));
        shape.splice(covered.clone(), [mask.count()]);
        strides.drain(covered.start..covered.end - 1);
        Layout::new(&shape, &strides, self.layout.offset()).ok().filter(|_| merges && mask.rank() > 1)
    }

    fn pass(&mut self, axes: usize) {
        self.origins.extend((self.axis..self.axis + axes).map(Some));
        self.axis += axes;
    }

    fn add_axis(&mut self) -> Result<()> {
        let at = self.origins.len();
        self.layout = self.layout.insert_axis(at, 1, self.x.rules.new_axis_stride(&self.layout, at))?;
        self.origins.push(None);
        describe(&mut self.reason, format_args!("None adds axis {at}, of length 1"));
        Ok(())
    }

    fn select(&mut self, index: i128) -> Result<()> {
        let index = self.x.index_along(self.axis, index)?;
        self.layout = self.layout.select(self.origins.len(), index);
        describe(&mut self.reason, format_args!("axis {} is fixed at {index}", self.x.axis_label(self.axis)));
        self.axis += 1;
        Ok(())
    }

    fn slice(&mut self, slice: Slice) -> Result<()> {
        let (at, size) = (self.origins.len(), self.x.shape()[self.axis]);
        let (start, length, step) = match (self.x.rules, slice.resolve(size)?) {
            (rules, (.., ..=0)) if !rules.has_negative_strides() => {
                return Err(error!("PyTorch has no negative strides, so a slice's step must be positive")
                    .with_fix(format!("x.flip({}) reverses the axis, by copying", self.axis)));
            }
            (Rules::NumPy, (_, 0, _)) => (0, 0, 1),
            (_, resolved) => resolved,
        };
        let before = self.layout.strides()[at];
        self.layout = self.layout.slice(at, start, length, step)?;
        let (label, after) = (self.x.axis_label(self.axis), self.layout.strides()[at]);
        let restrided = format_args!("stride {before} → {after}");
        let reason = &mut self.reason;
        match step {
            1 if length == size => {}
            1 => describe(reason, format_args!("axis {label} keeps indices {start}:{}", start + length)),
            -1 => describe(reason, format_args!("axis {label} runs backwards: {restrided}")),
            ..=0 => describe(
                reason,
                format_args!("axis {label} takes every {} index backwards: {restrided}", ordinal(step)),
            ),
            _ => describe(reason, format_args!("axis {label} takes every {} index: {restrided}", ordinal(step))),
        }
        self.pass(1);
        Ok(())
    }

    fn check_mask(&self, mask: &Tensor) -> Result<()> {
        let covered = &self.x.shape()[self.axis..self.axis + mask.rank()];
        let Some(axis) = (0..mask.rank()).find(|&axis| covered[axis] != mask.shape()[axis]) else { return Ok(()) };
        let (mask_shape, shape) = (text::list(mask.shape()), text::list(self.x.shape()));
        Err(error!("a mask of shape {mask_shape} does not match shape {shape} at axis {}", self.axis + axis)
            .with_fix("a mask is not broadcast: give it the exact sizes of the axes that it covers"))
    }

    fn finish(mut self) -> Result<(Tensor, Vec<(usize, Tensor)>)> {
        self.pass(self.x.rank() - self.axis);
        let (before, after) = (self.x.layout().offset(), self.layout.offset());
        if before != after {
            describe(&mut self.reason, format_args!("offset {before} → {after}"));
        }
        let reason = if self.reason.is_empty() { "every index is kept".to_owned() } else { self.reason };
        let record = Record::new(StepKind::View, "index", reason).with_origins(self.origins);
        Ok((self.x.view(self.layout, record)?, self.picks))
    }
}

fn describe(reason: &mut String, change: fmt::Arguments) {
    reason.push_str(if reason.is_empty() { "" } else { "; " });
    _ = reason.write_fmt(change);
}

fn ordinal(step: isize) -> String {
    let number = step.unsigned_abs();
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}
