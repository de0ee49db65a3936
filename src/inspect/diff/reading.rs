//! Other ways to read b's bits.

use itertools::iproduct;

use crate::backend::TaskHandle;
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::layout::Layout;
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

    /// The real part of an element of contiguous `bytes`.
    pub(super) fn value(self, bytes: &[u8], nth: usize) -> f64 {
        if self.is_plain() {
            return Scalar::read(self.dtype, &bytes[nth * self.dtype.size()..]).to_f64();
        }
        let mut element = [0; 16];
        self.recode(bytes, nth, &mut element[..self.dtype.size()]);
        Scalar::read(self.dtype, &element).to_f64()
    }

    /// Whether all of b's values, and not only the sample, could have come from the mistaken dtype.
    pub(super) fn keeps_all(self, bytes: &[u8], task: &TaskHandle) -> Result<bool> {
        if self.mistaken != self.stored {
            for element in bytes.chunks(self.stored.size()) {
                task.check()?;
                if !survives(Scalar::read(self.stored, element).to_f64(), self.mistaken) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Reads all of b, which is contiguous and has these `bytes`.
    pub(super) fn apply(self, b: &Tensor, bytes: &[u8], task: &TaskHandle) -> Result<Tensor> {
        if self.is_plain() {
            return Ok(b.clone());
        }
        let layout = Layout::contiguous(&self.shape(b.shape()))?;
        let mut recoded = vec![0; layout.count() * self.dtype.size()];
        for (nth, element) in recoded.chunks_mut(self.dtype.size()).enumerate() {
            task.check()?;
            self.recode(bytes, nth, element);
        }
        Tensor::wrap(recoded, self.dtype, layout)
    }

    fn recode(self, bytes: &[u8], nth: usize, element: &mut [u8]) {
        if self.mistaken == self.stored {
            element.copy_from_slice(&bytes[nth * element.len()..][..element.len()]);
        } else {
            Scalar::read(self.stored, &bytes[nth * self.stored.size()..]).write(self.mistaken, element);
        }
        if self.swapped {
            element.chunks_mut(self.dtype.real().size()).for_each(<[u8]>::reverse);
        }
    }
}

fn survives(value: f64, dtype: DType) -> bool {
    let converted = Scalar::Float(value).cast(dtype).to_f64();
    converted == value || (converted.is_nan() && value.is_nan())
}
