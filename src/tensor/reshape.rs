//! Reshaping, and the account of why one copies or is refused.

use itertools::Itertools;

use super::{Context, Record, Step, StepKind, Tensor};
use crate::error::{Error, Result, error};
use crate::layout::{Layout, PerAxis, ReshapeRule, Unmergeable, aligned, column_major, row_major};
use crate::text;

/// Bounds the search for a cause, which every keystroke of a preview repeats.
const LONGEST_SEARCH: usize = 200;

impl Tensor {
    /// A view of `shape`, which has as many elements, or else the reason that there is none.
    pub(crate) fn reshape_view(&self, shape: &[usize], rule: ReshapeRule) -> Result<Self> {
        match self.layout.reshape(&Layout::contiguous(shape)?, rule) {
            Ok(layout) => self.reshaped_to(layout),
            Err(axes) => Err(self.refusal(shape, axes)),
        }
    }

    /// The earlier step that keeps the elements from lying in row-major order, if axes are to blame.
    pub(super) fn cause_of_disorder(&self) -> Option<String> {
        let flat = Layout::contiguous(&[self.count()]).ok()?;
        cause(&self.step, self.layout.reshape(&flat, ReshapeRule::LastStride).err()?)
    }

    /// A view of `shape` if there is one, or else a copy.
    pub(crate) fn reshape(&self, context: &mut Context, shape: &[usize], rule: ReshapeRule) -> Result<Self> {
        match self.layout.reshape(&Layout::contiguous(shape)?, rule) {
            Ok(layout) => self.reshaped_to(layout),
            Err(axes) => {
                let record = Record {
                    axes: Some([axes.outer.min(axes.inner), axes.outer.max(axes.inner)]),
                    cause: cause(&self.step, axes),
                    fix: Some(self.way_around(axes)),
                    ..Record::new(StepKind::Copy, "reshape", self.conflict(axes))
                };
                self.reshape_copy(context, shape, rule, record)
            }
        }
    }

    /// A copy of `shape`, with the elements in the rule's flat order.
    pub(crate) fn reshape_copy(
        &self,
        context: &mut Context,
        shape: &[usize],
        rule: ReshapeRule,
        record: Record,
    ) -> Result<Self> {
        let order = if rule == ReshapeRule::ColumnMajor { column_major } else { row_major };
        let layout = Layout::dense(shape, &order(shape.len()))?;
        let record = record.with_origins(kept_axes(self.shape(), shape));
        let result = Self::allocate(context, self.device(), self.dtype, layout, record, &[self])?.named_after(self);
        result.window(Layout::dense(self.shape(), &order(self.rank()))?)?.fill_from(context, self)?;
        Ok(result)
    }

    fn reshaped_to(&self, layout: Layout) -> Result<Self> {
        let long_sizes = |shape: &[usize]| shape.iter().copied().filter(|&size| size > 1).collect::<PerAxis<_>>();
        let (old, new) = (long_sizes(self.shape()), long_sizes(layout.shape()));
        let reason = match self.layout.is_contiguous() {
            _ if old != new && old.len() == new.len() && old.iter().sorted().eq(new.iter().sorted()) => {
                "the sizes trade places, but the elements keep their flat order: this is no transpose"
            }
            true => "contiguous memory fits any shape",
            false => "not contiguous, but every axis that merges steps exactly over the next",
        };
        let record =
            Record::new(StepKind::View, "reshape", reason).with_origins(kept_axes(self.shape(), layout.shape()));
        self.view(layout, record)
    }

    fn conflict(&self, Unmergeable { outer, inner }: Unmergeable) -> String {
        let (has, size, stride) = (self.layout.strides()[outer], self.shape()[inner], self.layout.strides()[inner]);
        let (first, second) = (self.axis_label(outer.min(inner)), self.axis_label(outer.max(inner)));
        if self.is_remapped() {
            return format!("axes {first} and {second} were not neighbours in the nested layout, and cannot merge");
        }
        let needs = size as isize * stride;
        format!("axes {first} and {second} cannot merge (stride {has}, but {size}×{stride} = {needs} is needed)")
    }

    fn way_around(&self, Unmergeable { outer, inner }: Unmergeable) -> String {
        let axes = format!("axes {} and {}", self.axis_label(outer.min(inner)), self.axis_label(outer.max(inner)));
        if self.layout.strides()[outer] == 0 || self.layout.strides()[inner] == 0 {
            return format!("keep {axes} apart, and let broadcasting do the repeating");
        }
        if self.layout.can_merge(inner, outer) {
            return format!("if the order of the elements may change, swap {axes} first: they merge that way round");
        }
        format!("keep {axes} apart, or make the copy once, earlier, and reuse it")
    }

    fn refusal(&self, shape: &[usize], axes: Unmergeable) -> Error {
        let (sizes, strides) = (self.shape().iter().map(|&size| size as isize).collect(), self.layout.strides());
        let table = aligned(&[sizes, strides.to_vec()], &[axes.outer, axes.inner]);
        let table = ["shape", "strides", ""].iter().zip(table).map(|(title, row)| format!("{title:8}{row}"));
        let remake = format!("this layout is empty_strided({}, {})", text::tuple(self.shape()), text::tuple(strides));
        let refusal = error!("no view has shape {}: {}", text::list(shape), self.conflict(axes));
        let (sizes, bytes) = (shape.iter().join(", "), text::bytes(self.nbytes()));
        let details = table.chain(cause(&self.step, axes)).chain([remake]).filter(|_| !self.is_remapped());
        (details.fold(refusal, Error::with_detail))
            .with_clashes([(self.shape().to_vec(), vec![axes.outer, axes.inner])])
            .with_fix(format!("a plain .reshape({sizes}) makes a contiguous copy, of {bytes}"))
    }
}

/// For each new axis, the old one with the same size and the same place in flat order.
fn kept_axes(old: &[usize], new: &[usize]) -> impl Iterator<Item = Option<usize>> {
    let place = |shape: &[usize], axis: usize| (shape[axis], shape[axis..].iter().product::<usize>());
    let mut unclaimed = 0;
    let claim = move |axis| {
        let origin = (unclaimed..old.len()).find(|&origin| place(old, origin) == place(new, axis))?;
        unclaimed = origin + 1;
        Some(origin)
    };
    (0..new.len()).map(claim)
}

/// Names the earliest step from which the two axes have been neighbours that cannot merge.
fn cause(mut step: &Step, mut axes: Unmergeable) -> Option<String> {
    let mut last_copy = None;
    for _ in 0..LONGEST_SEARCH {
        let Some(earlier) = step.sources.first().and_then(|source| Some((source, same_conflict(step, source, axes)?)))
        else {
            return Some(blame(step, last_copy));
        };
        last_copy = last_copy.or((step.record.kind != StepKind::View).then_some(step));
        (step, axes) = (earlier.0, earlier.1);
    }
    None
}

fn blame(step: &Step, copy: Option<&Step>) -> String {
    let place = step.name.get().map(|name| format!(", which made {name}")).unwrap_or_default();
    let how = match step.record.kind {
        StepKind::View => step.record.reason.to_string(),
        _ => format!("its result has strides {}", text::list(step.layout.strides())),
    };
    let passed_on = copy.map(|copy| format!("; {} kept that order in new memory", copy.title())).unwrap_or_default();
    format!("caused by {}{place}: {how}{passed_on}", step.title())
}

/// The axes of `source` that `axes` of `step` continue, if they were already in conflict there.
fn same_conflict(step: &Step, source: &Step, axes: Unmergeable) -> Option<Unmergeable> {
    let (first, second) = (axes.outer.min(axes.inner), axes.outer.max(axes.inner));
    let origin = |axis: usize| step.record.origins.get(axis).copied().flatten();
    let cut = |layout: &Layout, axis: usize| layout.shape()[axis..].iter().product::<usize>();
    let is_view = step.storage_id == source.storage_id;
    let is_reshape = is_view && step.layout.count() == source.layout.count();
    let long_axes = (0..source.layout.rank()).filter(|&axis| source.layout.shape()[axis] > 1);
    let (a, b) = long_axes.tuple_windows().find(|&(a, b)| match origin(first).zip(origin(second)) {
        Some(origins) => origins == (a, b),
        None => is_reshape && cut(&source.layout, b) == cut(&step.layout, second),
    })?;
    let (outer, inner) = if axes.outer < axes.inner { (a, b) } else { (b, a) };
    // A copy closes gaps, so only the order of its source's axes can be to blame.
    let packed = Layout::dense(source.layout.shape(), &source.layout.memory_order()).ok()?;
    let inherited = if is_view { &source.layout } else { &packed };
    (!inherited.can_merge(outer, inner)).then_some(Unmergeable { outer, inner })
}
