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
mod tests {
    use itertools::Itertools;

    use crate::backend::TaskHandle;
    use crate::eval::testing::run;

    /// In an `arange`, an element's value is its first address.
    #[test]
    fn every_kind_of_copy_is_traced_to_the_first_address() {
        for code in [
            "x[:, ::2].transpose(1, 2).reshape(2, 8)",
            "x.numpy().reshape(6, 4, order='F')",
            "x.flip(0, 2).roll(1, 1).double().mT.contiguous()",
            "cat([x[1], x[0].T.reshape(3, 4)], 1).to('sim:0').T.flatten()",
            "stack([x[0], x[1]], -1).repeat(2, 1, 2)",
            "x[[1, 0, 1], :, [3, 3, 0]]",
            "x[x % 5 == 0]",
            "x.gather(2, x % 3)",
            "F.pad(x.float(), (2, 1), mode='reflect')",
            "F.pixel_shuffle(x.view(1, 4, 2, 3), 2)",
            "rearrange(x, 'a b (c d) -> (d b) (c a)', d=2)",
            "x.repeat_interleave(2, 1)",
            "where(x >= 0, x, 0)",
            "x.mT.contiguous().view(torch.int32).clone().view(torch.int64) * 1",
        ] {
            let value = run(&format!("x = arange(24).view(2, 3, 4); {code}"));
            let y = value.as_array().unwrap();
            let origins =
                y.layout().positions().map(|at| y.location(at).trail().last().unwrap().position() as f64).collect_vec();
            let values = y.values(&TaskHandle::default()).unwrap().into_iter().map(|value| value.to_f64());
            assert_eq!(origins, values.collect_vec(), "{code}");
        }
    }

    #[test]
    fn a_sum_and_a_product_are_traced_to_all_their_terms() {
        let terms = |code: &str, position| {
            let value = run(&format!("x = arange(12.).view(3, 4); {code}"));
            let ancestors = value.as_array().unwrap().location(position).ancestors(|_| false, 99).unwrap();
            let first = ancestors.iter().map(|location| location.key().0).min().unwrap();
            ancestors.iter().filter(|it| it.key().0 == first).map(|it| it.position()).sorted().collect_vec()
        };
        assert_eq!(terms("x.sum(0)", 1), [1, 5, 9]);
        assert_eq!(terms("x[:2, :2] @ x[1:, 2:]", 1), [0, 1, 7, 11]);
        assert_eq!(terms("x[:, :1] + x[2]", 6), [4, 10]);
    }
}
