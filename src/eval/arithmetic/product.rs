//! Products of matrices and vectors.

use itertools::Itertools;

use super::Math;
use crate::error::{Result, error};
use crate::layout::{broadcast_shapes, row_major};
use crate::tensor::Tensor;
use crate::text;

impl Math<'_> {
    /// `a @ b`: a vector is a row on the left and a column on the right, and leading axes broadcast.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        check_inner_sizes(a.shape(), b.shape())?;
        let (a, b) = self.of_one_dtype(a, b)?;
        let left = if a.rank() == 1 { a.unsqueeze(0)? } else { a.clone() };
        let right = if b.rank() == 1 { b.unsqueeze(1)? } else { b.clone() };
        let batches = [&left, &right].map(|x| x.layout().permute(&row_major(x.rank() - 2)));
        let batch = broadcast_shapes(&[batches[0].shape(), batches[1].shape()])
            .map_err(|error| error.about("the axes before the last two"))?;
        let stretched: Vec<_> = batches.iter().map(|layout| layout.broadcast_to(&batch)).try_collect()?;
        let order = self.rules.either(row_major(batch.len()), self.rules.result_order(&stretched));
        let product = left.matmul(self.context, &right, &order)?;
        let added = [(a.rank() == 1).then_some(batch.len()), (b.rank() == 1).then_some(batch.len() + 1)];
        match added.into_iter().flatten().collect_vec()[..] {
            [] => Ok(product),
            ref added => product.squeeze(added),
        }
    }

    /// NumPy promotes the factors of a product, and PyTorch wants them to agree.
    pub fn of_one_dtype(&mut self, a: &Tensor, b: &Tensor) -> Result<(Tensor, Tensor)> {
        let common = self.rules.promote(a.dtype(), b.dtype());
        if self.is_torch() && a.dtype() != b.dtype() {
            return Err(error!("PyTorch multiplies matrices of one dtype, not {} and {}", a.dtype(), b.dtype())
                .with_fix(format!("convert the other with .to(torch.{common})")));
        }
        Ok((a.converted(self.context, common)?, b.converted(self.context, common)?))
    }
}

fn check_inner_sizes(a: &[usize], b: &[usize]) -> Result<()> {
    let shapes = || format!("{} @ {}", text::list(a), text::list(b));
    let (Some(row), Some(column)) = (a.last(), b.get(b.len().saturating_sub(2))) else {
        return Err(error!("cannot multiply {}: both need an axis", shapes()).with_fix("* scales by a number"));
    };
    if row == column {
        return Ok(());
    }
    let refusal = error!("cannot multiply {}: rows of {row} meet columns of {column}", shapes());
    Err(if b.last() == Some(row) { refusal.with_fix("transpose the second: b.mT") } else { refusal })
}
