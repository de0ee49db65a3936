//! `x += y`, `x.add_(y)` and `out=`: a result that is stored in a tensor which exists.

use super::{Math, Operand};
use crate::error::{Result, error};
use crate::eval::indexing::{check_write_source, check_write_target};
use crate::tensor::Tensor;
use crate::text;

impl Math<'_> {
    /// Stores what `compute` makes of `inputs` in `target`, where the library would.
    pub fn in_place(
        &mut self,
        target: &Tensor,
        inputs: &[&Operand],
        compute: impl FnOnce(&mut Math) -> Result<Tensor>,
    ) -> Result<()> {
        let target = self.rules.array(target.clone());
        check_write_target(self.context, &target)?;
        for input in inputs.iter().filter_map(|input| input.as_tensor()) {
            check_write_source(self.context, &target, input)?;
        }
        // The library needs no temporary, so this one counts as no copy of the user's.
        let copied = self.context.transaction.bytes_copied;
        let result = compute(self)?;
        self.context.transaction.bytes_copied = copied;
        if !self.rules.may_store(result.dtype(), target.dtype()) {
            let (result, target) = (result.dtype(), target.dtype());
            return Err(error!("the result is {result}, which cannot be stored in place in {target}")
                .with_fix("make a new tensor, as in x = x / 2 for x /= 2, or convert x first"));
        }
        if result.shape() != target.shape() {
            let (result, target) = (text::list(result.shape()), text::list(target.shape()));
            return Err(error!("the result has shape {result}, and in place it must keep shape {target}")
                .with_fix("make a new tensor, as in x = x + y for x += y"));
        }
        target.write(self.context, &result)
    }
}
