//! Products of matrices and vectors.

use itertools::Itertools;

use super::Math;
use crate::error::{Result, bail, error};
use crate::layout::{broadcast_shapes, row_major};
use crate::tensor::Tensor;
use crate::text;

impl Math<'_> {
    /// `a @ b`: a vector is a row on the left and a column on the right, and leading axes broadcast.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        check_inner_sizes(a.shape(), b.shape())?;
        if a.rank() == 2 && b.rank() == 2 && a.dtype() == b.dtype() {
            return a.matmul(self.context, b, &[]);
        }
        let (a, b) = self.of_one_dtype(a, b)?;
        let left = if a.rank() == 1 { a.unsqueeze(0)? } else { a.clone() };
        let right = if b.rank() == 1 { b.unsqueeze(1)? } else { b.clone() };
        let batches = [&left, &right].map(|x| x.layout().permute(&row_major(x.rank() - 2)));
        let batch = broadcast_shapes(&[batches[0].shape(), batches[1].shape()])
            .map_err(|error| error.about("the axes before the last two"))?;
        let stretched: Vec<_> = batches.iter().map(|layout| layout.broadcast_to(&batch)).try_collect()?;
        let order = self.rules.reduction_order(&stretched);
        let product = left.matmul(self.context, &right, &order)?;
        let added = [(a.rank() == 1).then_some(batch.len()), (b.rank() == 1).then_some(batch.len() + 1)];
        match added.into_iter().flatten().collect_vec()[..] {
            [] => Ok(product),
            ref added => product.squeeze(added),
        }
    }

    /// Sums the products over pairs of axes. The result has the other axes of `a`, then those of `b`.
    pub fn contract(&mut self, a: &Tensor, b: &Tensor, of_a: &[usize], of_b: &[usize]) -> Result<Tensor> {
        let sizes = |x: &Tensor, axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).collect_vec();
        if sizes(a, of_a) != sizes(b, of_b) {
            let (of_a, of_b) = (text::list(of_a), text::list(of_b));
            bail!("axes {of_a} of {} and axes {of_b} of {} differ in size", a.summary(), b.summary());
        }
        let others = |x: &Tensor, axes: &[usize]| (0..x.rank()).filter(|axis| !axes.contains(axis)).collect_vec();
        let (rows, columns) = (others(a, of_a), others(b, of_b));
        let (left, right) = (self.grouped(a, &[&rows, of_a])?, self.grouped(b, &[of_b, &columns])?);
        self.matmul(&left, &right)?.reshape_view(&[sizes(a, &rows), sizes(b, &columns)].concat(), self.rules.reshape())
    }

    /// `x` with one axis for each group of its own. The groups name every axis once.
    pub fn grouped(&mut self, x: &Tensor, groups: &[&[usize]]) -> Result<Tensor> {
        let shape = groups.iter().map(|axes| axes.iter().map(|&axis| x.shape()[axis]).product()).collect_vec();
        x.permute(&groups.concat())?.reshape(self.context, &shape, self.rules.reshape())
    }

    /// NumPy promotes the factors of a product, and PyTorch wants them to agree.
    pub fn of_one_dtype(&mut self, a: &Tensor, b: &Tensor) -> Result<(Tensor, Tensor)> {
        let common = self.rules.promote(a.dtype(), b.dtype());
        if !self.rules.converts_implicitly() && a.dtype() != b.dtype() {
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
    let refusal = error!("cannot multiply {}: rows of {row} meet columns of {column}", shapes())
        .with_clashes([(a.to_vec(), vec![a.len() - 1]), (b.to_vec(), vec![b.len().saturating_sub(2)])]);
    Err(if b.last() == Some(row) { refusal.with_fix("transpose the second: b.mT") } else { refusal })
}
