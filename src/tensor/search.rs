//! Indices that depend on values: those of a sort, and those of the elements that are not zero. The host finds them.

use itertools::Itertools;

use super::{Context, Tensor};
use crate::backend::{self, Ranking, SetFlags};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;

impl Tensor {
    /// For each axis, the indices along it of the elements that are not zero.
    pub(crate) fn nonzero(&self, context: &mut Context) -> Result<Vec<Self>> {
        context.may_read(self)?;
        let (flags, task) = (self.in_row_major_order(context, DType::Bool)?, context.task.clone());
        let indices: Vec<_> = flags.peek(&mut Vec::new(), &task, |flags| {
            let set = SetFlags::among(flags, &task)?;
            let along = |axis: usize| {
                let (size, step) = (self.shape()[axis], self.shape()[axis + 1..].iter().product());
                let fill = |_: &mut Context, out: &mut [u8]| set.indices(out, size, step, &task);
                Self::filled_on_host(context, self.device(), DType::I64, &[set.count()], fill)?.computed_from(&[self])
            };
            (0..self.rank()).map(along).try_collect()
        })??;
        context.went_through_host("finding the elements that are not zero", &[self], &indices);
        Ok(indices)
    }

    /// The first `count` indices along the last axis, in the order of their values, which are real.
    pub(crate) fn ranking(&self, context: &mut Context, count: usize, descending: bool) -> Result<Self> {
        context.may_read(self)?;
        let (rows, length) = (&self.shape()[..self.rank() - 1], self.shape()[self.rank() - 1]);
        let shape = [rows, &[count]].concat();
        let indices = Self::filled_on_host(context, self.device(), DType::I64, &shape, |context, out| {
            // A row is sorted in up to four words for each value.
            if length > 1 << 20 {
                backend::check_room(32 * length)?;
            }
            let (values, ranking) = (
                self.in_row_major_order(context, self.dtype)?,
                Ranking { dtype: self.dtype, length, count, descending },
            );
            values.peek(&mut Vec::new(), &context.task, |values| ranking.run(out, values, &context.task))?
        })?;
        context.went_through_host("sorting", &[self], std::slice::from_ref(&indices));
        Ok(indices)
    }

    /// A size that the machine cannot hold is refused.
    fn in_row_major_order(&self, context: &Context, dtype: DType) -> Result<Self> {
        if self.dtype == dtype && self.layout.is_contiguous() {
            return Ok(self.clone());
        }
        self.copy(&mut context.unaccounted(), dtype, Layout::contiguous(self.shape())?, "a working copy")
    }
}
