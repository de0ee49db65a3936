//! `x += y`, `x.add_(y)` and `out=`: a result that is stored in a tensor which exists.

use super::{Math, Operand};
use crate::error::{Result, error};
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
        if self.is_torch() && inputs.iter().filter_map(|input| input.as_tensor()).any(|x| overlaps_in_part(target, x)) {
            return Err(error!("an input shares some of its memory with the tensor that is written")
                .with_detail("PyTorch refuses, since it would read elements that it has already overwritten")
                .with_fix("give it a .clone() of the input"));
        }
        // The library needs no temporary, so this one counts as no copy of the user's.
        let copied = self.context.bytes_copied;
        let result = compute(self)?;
        self.context.bytes_copied = copied;
        if !self.rules.may_store(result.dtype(), target.dtype()) {
            return Err(error!(
                "the result is {}, which cannot be stored in place in {}",
                result.dtype(),
                target.dtype()
            )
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

/// PyTorch's test, which looks only at tensors without gaps.
fn overlaps_in_part(a: &Tensor, b: &Tensor) -> bool {
    let is_same = a.span() == b.span() && a.layout().strides() == b.layout().strides();
    a.layout().is_dense() && b.layout().is_dense() && !is_same && a.overlaps(b) == Some(true)
}
