//! Recording, as a kernel runs, which of its inputs' elements make each element of a fresh result.

use std::cmp::Reverse;
use std::sync::Arc;

use super::Tensor;
use crate::backend::{Kernel, MapOp};
use crate::dtype::DType;
use crate::layout::{Input, Layout, Location};

/// A gather of more elements is not traced, since its offsets would have to be kept.
const MAX_TRACED_OFFSETS: usize = 1024;

impl Tensor {
    /// The place of the element at an `address` of the storage, from which it can be traced back.
    pub(crate) fn location(&self, address: isize) -> Location {
        let item_size = self.dtype.size();
        Location { provenance: Arc::clone(&self.step.provenance), byte: address as usize * item_size, item_size }
    }

    /// Writes in place are not recorded, since undo can take them back.
    pub(super) fn record_kernel(&self, kernel: Kernel, inputs: &[&Self]) -> Option<()> {
        (self.storage.version() == 0 && !inputs.iter().any(|input| input.is_remapped())).then_some(())?;
        let record = |output: &Layout, input: &Self, layout: &Layout, offsets, is_main| {
            let input =
                Input { provenance: &input.step.provenance, layout, item_size: input.dtype.size(), offsets, is_main };
            self.step.provenance.record(output, self.dtype.size(), input);
        };
        match (kernel, inputs) {
            (Kernel::Copy | Kernel::Map(MapOp::Cast, _), [input]) => {
                record(&self.layout, input, &input.layout, None, true)
            }
            (Kernel::Map(..), _) => {
                // The result continues the largest input that is no mask.
                let varying = || inputs.iter().filter(|input| input.layout.unrepeated_count() > 1).enumerate();
                let (main, _) =
                    varying().min_by_key(|(_, it)| (it.dtype == DType::Bool, Reverse(it.layout.unrepeated_count())))?;
                varying().for_each(|(nth, input)| record(&self.layout, input, &input.layout, None, nth == main));
            }
            (Kernel::Gather, [input, offsets])
                if offsets.count() <= MAX_TRACED_OFFSETS && !offsets.device().is_cuda() =>
            {
                let bytes = offsets.to_bytes().ok()?;
                let offsets = bytes.as_chunks().0.iter().map(|&offset| i64::from_le_bytes(offset) as isize).collect();
                record(&self.layout, input, &input.layout, Some(offsets), true);
            }
            (Kernel::Reduce(..), [input]) => {
                let stretch = |layout: Layout, axis| layout.insert_axis(axis, input.shape()[axis], 0);
                let output = (self.rank()..input.rank()).try_fold(self.layout.clone(), stretch).ok()?;
                record(&output, input, &input.layout, None, false);
            }
            (Kernel::Matmul(_), [a, b]) => {
                // The index space is […, rows, inner, columns].
                let inner = self.rank() - 1;
                let output = self.layout.insert_axis(inner, a.shape()[inner], 0).ok()?;
                record(&output, a, &a.layout.insert_axis(inner + 1, self.shape()[inner], 0).ok()?, None, false);
                record(&output, b, &b.layout.insert_axis(inner - 1, self.shape()[inner - 1], 0).ok()?, None, false);
            }
            (Kernel::Scatter, _) => self.step.provenance.forget(),
            _ => {}
        }
        Some(())
    }
}

#[cfg(test)]
mod tests;
