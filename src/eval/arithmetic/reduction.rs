//! Reductions and running totals.

use super::Math;
use crate::backend::{Lane, ReduceOp};
use crate::dtype::{DType, Family, Scalar};
use crate::error::{Result, error};
use crate::layout::row_major;
use crate::tensor::Tensor;

impl Math<'_> {
    /// Reduces `axes` down to length 1, into the dtype that the library chooses.
    pub fn reduce(&mut self, op: ReduceOp, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let dtype = self.dtype_to_reduce(op, x.dtype())?;
        self.reduce_in(op, x, axes, dtype)
    }

    /// As [`Self::reduce`], with the elements taken as values of `dtype`.
    pub fn reduce_in(&mut self, op: ReduceOp, x: &Tensor, axes: &[usize], dtype: DType) -> Result<Tensor> {
        let result = match op {
            ReduceOp::ArgMin | ReduceOp::ArgMax => DType::I64,
            // PyTorch still takes uint8 for a mask here.
            ReduceOp::Any | ReduceOp::All if self.is_torch() && dtype == DType::U8 => dtype,
            ReduceOp::Any | ReduceOp::All => DType::Bool,
            ReduceOp::Variance { .. } => dtype.real(),
            _ => dtype,
        };
        let order = match op {
            ReduceOp::ArgMin | ReduceOp::ArgMax => row_major(x.rank()),
            _ => self.rules.reduction_order(std::slice::from_ref(x.layout())),
        };
        self.rounded(&x.into(), dtype)?.reduce(self.context, op, Lane::of(dtype), result, axes, &order)
    }

    /// Reduces every axis, and reads the one value that is left.
    pub fn reduce_all(&mut self, op: ReduceOp, x: &Tensor) -> Result<Scalar> {
        let reduced = self.reduce(op, x, &row_major(x.rank()))?;
        self.rules.array(reduced).item(self.context)
    }

    /// A running sum or product along `axis`, in `dtype` if one is asked for.
    pub fn scan(&mut self, op: ReduceOp, x: &Tensor, axis: usize, dtype: Option<DType>) -> Result<Tensor> {
        let dtype = dtype.map_or_else(|| self.dtype_to_reduce(op, x.dtype()), Ok)?;
        let lane = match dtype {
            // PyTorch keeps the running total in double precision.
            DType::F32 if self.is_torch() => Lane::F64,
            _ => Lane::of(dtype),
        };
        let order = self.rules.reduction_order(std::slice::from_ref(x.layout()));
        let x = if x.dtype() == dtype { x.clone() } else { self.rounded(&x.into(), dtype)?.into_owned() };
        x.scan(self.context, op, lane, dtype, axis, &order)
    }

    fn dtype_to_reduce(&self, op: ReduceOp, dtype: DType) -> Result<DType> {
        use ReduceOp::*;
        Ok(match op {
            Min | Max | ArgMin | ArgMax if dtype.family() == Family::Complex => {
                return Err(error!("complex numbers have no order").with_fix("take abs(x), x.real or x.imag first"));
            }
            ArgMin | ArgMax if self.is_torch() && dtype == DType::Bool => {
                return Err(error!("PyTorch finds no argmax or argmin of bools").with_fix("convert first: x.int()"));
            }
            _ if dtype.is_inexact() => dtype,
            Sum | Prod if dtype.is_unsigned() && !self.is_torch() => DType::U64,
            Sum | Prod => DType::I64,
            Mean | Variance { .. } => self.rules.check_floats("a mean or a variance", dtype).map(|()| DType::F64)?,
            _ => dtype,
        })
    }
}
