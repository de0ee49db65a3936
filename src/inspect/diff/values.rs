//! Reading a tensor's values one at a time and in any order, whatever it is stored as.

use std::cell::RefCell;
use std::collections::HashMap;

use super::{Reading, lazy};
use crate::backend::{Device, TaskHandle};
use crate::error::Result;
use crate::tensor::Tensor;

/// A tensor that cannot be read in place is copied up to this size, and read in pages above it.
const MOST_COPIED: usize = 4 << 20;

/// A multiple of every item size.
const PAGE_BYTES: usize = 128;
const MOST_PAGES: usize = 1 << 15;

/// A tensor's bytes in row-major order.
pub struct Bytes<'a> {
    pub tensor: &'a Tensor,
    whole: Option<&'a [u8]>,
    pages: RefCell<HashMap<usize, [u8; PAGE_BYTES]>>,
}

impl Bytes<'_> {
    pub fn with<T>(tensor: &Tensor, task: &TaskHandle, visit: impl FnOnce(&Bytes) -> Result<T>) -> Result<T> {
        let is_in_place = tensor.device() == Device::Cpu && !tensor.storage().is_encoded() && tensor.is_contiguous();
        if !is_in_place && tensor.nbytes() > MOST_COPIED {
            return visit(&Bytes { tensor, whole: None, pages: RefCell::default() });
        }
        let visit = |bytes: &[u8]| visit(&Bytes { tensor, whole: Some(bytes), pages: RefCell::default() });
        tensor.peek(&mut Vec::new(), task, visit)?
    }

    /// The `nth` run of `out.len()` bytes, which is an item size.
    pub fn read(&self, nth: usize, out: &mut [u8]) {
        let start = nth * out.len();
        if let Some(bytes) = self.whole {
            return out.copy_from_slice(&bytes[start..start + out.len()]);
        }
        let mut pages = self.pages.borrow_mut();
        if pages.len() == MOST_PAGES {
            pages.clear();
        }
        let page = pages.entry(start / PAGE_BYTES).or_insert_with(|| {
            let (mut page, from) = ([0; PAGE_BYTES], start - start % PAGE_BYTES);
            let filled = &mut page[..PAGE_BYTES.min(self.tensor.nbytes() - from)];
            // These reads only guide the search. A failure is reported when a fix is measured.
            lazy::read(self.tensor, from / self.tensor.dtype().size(), filled).ok();
            page
        });
        out.copy_from_slice(&page[start % PAGE_BYTES..][..out.len()]);
    }
}

/// Real parts under a reading, times a factor and plus an offset.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub bytes: &'a Bytes<'a>,
    pub reading: Reading,
    pub factor: f64,
    pub offset: f64,
}

impl<'a> Values<'a> {
    pub fn of(bytes: &'a Bytes) -> Self {
        Self { bytes, reading: Reading::plain(bytes.tensor.dtype()), factor: 1.0, offset: 0.0 }
    }

    pub fn shape(self) -> Vec<usize> {
        self.reading.shape(self.bytes.tensor.shape())
    }

    pub fn get(self, nth: usize) -> f64 {
        self.reading.value(self.bytes, nth) * self.factor + self.offset
    }
}

/// Whether two values are equal, where NaN equals NaN.
pub fn same(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}
