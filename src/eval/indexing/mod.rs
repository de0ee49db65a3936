//! Subscripts. Ints, slices, `None` and `...` make a view; masks and index tensors then pick from it.

mod items;
mod plan;
mod write;

pub use write::{check_write_source, check_write_target, fill, note_write_hazard, storable, write};

use super::{Array, Rules, Value};
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::{Context, Record, Selection, StepKind};
use plan::Plan;

/// `x[index]`.
pub fn read(context: &mut Context, x: &Array, index: &Value) -> Result<Array> {
    let plan = Plan::new(context, x, index)?;
    let (copy, reason, origins) = if let Some(picked) = plan.pick(context)? {
        (picked.selection.gather(context, &picked.order)?, picked.reason, picked.origins)
    } else if let Some(reason) = plan.copies_anyway {
        let layout = Layout::dense(plan.view.shape(), &plan.view.layout().memory_order())?;
        (plan.view.copy(context, x.dtype(), layout, reason)?, reason, plan.view.step().record.origins.to_vec())
    } else {
        return Ok(x.rules.array(plan.view));
    };
    let sources: Vec<_> = [&x.tensor].into_iter().chain(&plan.index_tensors).collect();
    let record = Record::new(StepKind::Copy, "index", reason).with_origins(origins);
    Ok(x.rules.array(copy.retold(record, &sources)?))
}

/// The elements that `x[index]` names.
pub fn selection(context: &mut Context, x: &Array, index: &Value) -> Result<Selection> {
    let plan = Plan::new(context, x, index)?;
    Ok(plan.pick(context)?.map_or_else(|| Selection::whole(&plan.view), |picked| picked.selection))
}

impl Rules {
    /// The stride of an axis that `None` puts in front of `axis`.
    pub fn new_axis_stride(self, layout: &Layout, axis: usize) -> isize {
        self.either(layout.stride_over(axis), 0)
    }
}
