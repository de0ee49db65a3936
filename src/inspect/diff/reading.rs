//! Other ways to read b's bits.

use itertools::iproduct;

use super::lazy;
use super::values::{Bytes, same};
use crate::backend::TaskHandle;
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// b's own dtype.
    pub stored: DType,
    /// The dtype that the bits were mistaken for, if they were converted to `stored` afterwards.
    pub mistaken: DType,
    pub swapped: bool,
    pub dtype: DType,
}

impl Reading {
    pub(super) fn plain(dtype: DType) -> Self {
        Self { stored: dtype, mistaken: dtype, swapped: false, dtype }
    }

    pub fn is_plain(self) -> bool {
        self == Self::plain(self.stored)
    }

    /// The readings of b that could give a, the simplest first. `sample` holds some of b's values.
    pub(super) fn others(a: &Tensor, b: &Tensor, sample: &[f64]) -> Vec<Self> {
        use DType::*;
        let stored = b.dtype();
        let holds = |dtype: DType| {
            dtype != stored
                && dtype.size() <= stored.size()
                && stored.family() != Family::Complex
                && sample.iter().all(|&value| survives(value, dtype))
        };
        let mistaken =
            [stored].into_iter().chain([I8, U8, I16, U16, F16, BF16, I32, U32, F32].into_iter().filter(|&d| holds(d)));
        let dtypes = [a.dtype()].into_iter().chain(DType::ALL.into_iter().filter(|&d| d != a.dtype() && d != Bool));
        let is_possible = |reading: &Self| {
            let Self { mistaken, swapped, dtype, .. } = *reading;
            let resizes = dtype.size() != mistaken.size();
            let fits = !resizes || (mistaken == stored && a.count() * dtype.size() == b.nbytes());
            fits && if swapped { dtype.size() > 1 && mistaken == stored } else { dtype != mistaken }
        };
        iproduct!(mistaken, [false, true], dtypes)
            .map(|(mistaken, swapped, dtype)| Self { stored, mistaken, swapped, dtype })
            .filter(is_possible)
            .collect()
    }

    /// Whether a tensor of this shape must be flattened before its elements can change size.
    pub fn flattens(self, shape: &[usize]) -> bool {
        let resizes = self.dtype.size() != self.mistaken.size();
        resizes && shape.last().is_none_or(|last| !(last * self.mistaken.size()).is_multiple_of(self.dtype.size()))
    }

    pub fn shape(self, stored: &[usize]) -> Vec<usize> {
        let mut shape = if self.flattens(stored) { vec![stored.iter().product()] } else { stored.to_vec() };
        if let Some(last) = shape.last_mut() {
            *last = *last * self.mistaken.size() / self.dtype.size();
        }
        shape
    }

    /// The real part of an element.
    pub(super) fn value(self, bytes: &Bytes, nth: usize) -> f64 {
        let mut element = [0; 16];
        let size = if self.mistaken == self.stored { self.dtype.size() } else { self.stored.size() };
        bytes.read(nth, &mut element[..size]);
        if self.mistaken != self.stored {
            Scalar::read(self.stored, &element).write(self.mistaken, &mut element);
        }
        self.unswap(&mut element[..self.dtype.size()]);
        Scalar::read(self.dtype, &element).to_f64()
    }

    /// Whether all of b's values, and not only the sample, could have come from the mistaken dtype.
    pub(super) fn keeps_all(self, b: &Tensor, task: &TaskHandle) -> Result<bool> {
        let mut keeps_all = true;
        if self.mistaken != self.stored {
            b.for_each_value(task, |value| {
                keeps_all &= survives(value.to_f64(), self.mistaken);
                Ok(())
            })?;
        }
        Ok(keeps_all)
    }

    pub(super) fn apply(self, b: &Tensor) -> Result<Tensor> {
        if self.is_plain() {
            return Ok(b.clone());
        }
        let input = if self.mistaken == self.stored { b.clone() } else { lazy::mapped(b, self.mistaken, |_, _| ())? };
        lazy::computed(self.dtype, &self.shape(b.shape()), move |first, out| {
            let (start, size) = (first * self.dtype.size(), self.mistaken.size());
            let mut bytes = vec![0; (start % size + out.len()).next_multiple_of(size)];
            lazy::read(&input, start / size, &mut bytes)?;
            out.copy_from_slice(&bytes[start % size..][..out.len()]);
            self.unswap(out);
            Ok(())
        })
    }

    fn unswap(self, elements: &mut [u8]) {
        if self.swapped {
            elements.chunks_mut(self.dtype.real().size()).for_each(<[u8]>::reverse);
        }
    }
}

/// Whether the dtype holds this very value.
pub fn survives(value: f64, dtype: DType) -> bool {
    same(Scalar::Float(value).cast(dtype).to_f64(), value)
}
