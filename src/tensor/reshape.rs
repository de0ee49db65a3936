//! Reshaping, and the account of why one copies or is refused.

use itertools::Itertools;

use super::{Context, Kind, Record, Step, Tensor};
use crate::error::{Error, Result, error};
use crate::layout::{Layout, ReshapeRule, Unmergeable, column_major, row_major};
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

    /// A view of `shape` if there is one, or else a copy.
    pub(crate) fn reshape(&self, context: &mut Context, shape: &[usize], rule: ReshapeRule) -> Result<Self> {
        match self.layout.reshape(&Layout::contiguous(shape)?, rule) {
            Ok(layout) => self.reshaped_to(layout),
            Err(axes) => {
                let record = Record {
                    axes: Some([axes.outer.min(axes.inner), axes.outer.max(axes.inner)]),
                    cause: cause(&self.step, axes),
                    fix: Some(self.way_around(axes)),
                    ..Record::new(Kind::Copy, "reshape", self.conflict(axes))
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
        let reason = match self.layout.is_contiguous() {
            true => "contiguous memory fits any shape",
            false => "not contiguous, but every axis that merges steps exactly over the next",
        };
        let record = Record::new(Kind::View, "reshape", reason).with_origins(kept_axes(self.shape(), layout.shape()));
        self.view(layout, record)
    }

    fn conflict(&self, Unmergeable { outer, inner }: Unmergeable) -> String {
        let (has, size, stride) = (self.layout.strides()[outer], self.shape()[inner], self.layout.strides()[inner]);
        let (first, second) = (self.axis_label(outer.min(inner)), self.axis_label(outer.max(inner)));
        let needs = size as isize * stride;
        format!("axes {first} and {second} cannot merge (stride {has}, but {size}×{stride} = {needs} is needed)")
    }

    fn way_around(&self, Unmergeable { outer, inner }: Unmergeable) -> String {
        if self.layout.strides()[outer] == 0 || self.layout.strides()[inner] == 0 {
            return format!("keep axes {outer} and {inner} apart, and let broadcasting do the repeating");
        }
        if self.layout.can_merge(inner, outer) {
            return format!("swap axes {outer} and {inner} first if their order may change; they merge that way round");
        }
        format!("keep axes {outer} and {inner} apart, or make the copy once, earlier, and reuse it")
    }

    fn refusal(&self, shape: &[usize], axes: Unmergeable) -> Error {
        let (old, strides) = (text::tuple(self.shape()), text::tuple(self.layout.strides()));
        let refusal = error!("no view has shape {}: {}", text::list(shape), self.conflict(axes));
        cause(&self.step, axes)
            .into_iter()
            .fold(refusal, Error::with_detail)
            .with_detail(format!("this layout is empty_strided({old}, {strides})"))
            .with_fix(format!("use .reshape(…), or .contiguous() first; either copies {}", text::bytes(self.nbytes())))
    }
}

/// For each new axis, the old one with the same size and the same place in flat order.
fn kept_axes(old: &[usize], new: &[usize]) -> Vec<Option<usize>> {
    let place = |shape: &[usize], axis: usize| (shape[axis], shape[axis..].iter().product::<usize>());
    let mut unclaimed = 0;
    let claim = |axis| {
        let origin = (unclaimed..old.len()).find(|&origin| place(old, origin) == place(new, axis))?;
        unclaimed = origin + 1;
        Some(origin)
    };
    (0..new.len()).map(claim).collect()
}

/// Names the earliest step from which the two axes have been neighbours that cannot merge.
fn cause(mut step: &Step, mut axes: Unmergeable) -> Option<String> {
    for _ in 0..LONGEST_SEARCH {
        let Some(earlier) = step.sources.first().and_then(|source| Some((source, same_conflict(step, source, axes)?)))
        else {
            let place = step.name.get().map(|name| format!(", which made {name}")).unwrap_or_default();
            return Some(format!("caused by {}{place}: {}", step.title(), step.record.reason));
        };
        (step, axes) = (earlier.0, earlier.1);
    }
    None
}

/// The axes of `source` that `axes` of `step` continue, if they were already in conflict there.
fn same_conflict(step: &Step, source: &Step, axes: Unmergeable) -> Option<Unmergeable> {
    let (first, second) = (axes.outer.min(axes.inner), axes.outer.max(axes.inner));
    let origin = |axis: usize| step.record.origins.get(axis).copied().flatten();
    let cut = |layout: &Layout, axis: usize| layout.shape()[axis..].iter().product::<usize>();
    let is_reshape = || step.storage_id == source.storage_id && step.layout.count() == source.layout.count();
    let long_axes = (0..source.layout.rank()).filter(|&axis| source.layout.shape()[axis] > 1);
    let (a, b) = long_axes.tuple_windows().find(|&(a, b)| match origin(first).zip(origin(second)) {
        Some(origins) => origins == (a, b),
        None => is_reshape() && cut(&source.layout, b) == cut(&step.layout, second),
    })?;
    let (outer, inner) = if axes.outer < axes.inner { (a, b) } else { (b, a) };
    (!source.layout.can_merge(outer, inner)).then_some(Unmergeable { outer, inner })
}
