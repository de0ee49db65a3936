//! Reading without waiting for a server: what is not cached is noted, and can be fetched elsewhere.

use std::cell::RefCell;
use std::sync::Arc;

use super::{Operand, Source, TaskHandle, decode};
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result};
use crate::layout::Layout;

/// A window that could not be read without a request.
#[derive(Clone)]
pub struct Missed {
    source: Arc<dyn Source>,
    dtype: DType,
    layout: Layout,
}

thread_local! {
    /// What a missed read fails with, and those so far.
    static MISSED: RefCell<Option<(Error, Vec<Missed>)>> = const { RefCell::new(None) };
}

/// Runs `work`, in which a read that needs a request fails with `excuse`.
pub fn without_requests<T>(excuse: Error, work: impl FnOnce() -> T) -> (T, Vec<Missed>) {
    MISSED.set(Some((excuse, Vec::new())));
    let result = TaskHandle::default().offline().lend(work);
    (result, MISSED.take().map(|(_, missed)| missed).unwrap_or_default())
}

/// The error to give for a failed read of `window`.
pub(super) fn noting(error: Error, source: &Arc<dyn Source>, window: Operand) -> Error {
    MISSED.with_borrow_mut(|deferring| match deferring {
        Some((excuse, missed)) if error.kind() == ErrorKind::KnownAfterEnter => {
            let (source, layout) = (Arc::clone(source), window.layout.clone());
            missed.push(Missed { source, dtype: window.dtype, layout });
            excuse.clone()
        }
        _ => error,
    })
}

impl Missed {
    /// Brings the window into the cache.
    pub fn fetch(&self, task: &TaskHandle) -> Result<()> {
        decode::stage(&*self.source, self.dtype, &self.layout, task).map(drop)
    }
}

impl PartialEq for Missed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && (self.dtype, &self.layout) == (other.dtype, &other.layout)
    }
}
