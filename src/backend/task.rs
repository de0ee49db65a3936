//! A handle on long work, by which another thread cancels it and reads its progress.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::{Error, ErrorKind, Result};

/// A handle that every clone shares.
#[derive(Clone, Debug, Default)]
pub struct TaskHandle {
    cancelled: Arc<AtomicBool>,
    state: Arc<State>,
    is_offline: bool,
}

thread_local! {
    static LENT: RefCell<Option<TaskHandle>> = const { RefCell::new(None) };
}

#[derive(Debug, Default)]
struct State {
    label_and_total: Mutex<Option<(String, usize)>>,
    done: AtomicUsize,
}

/// How far the running task has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub label: String,
    pub done: usize,
    pub total: usize,
}

/// Reports a task's progress until it is dropped.
#[must_use]
pub struct Running<'a>(Option<&'a State>);

impl TaskHandle {
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Forgets a cancellation, before new work starts.
    pub fn resume(&self) {
        self.cancelled.store(false, Relaxed);
    }

    /// The flag behind [`Self::cancel`], for a signal handler to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.cancelled)
    }

    /// Long loops call this every few milliseconds.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::new("interrupted").of_kind(ErrorKind::Interrupted));
        }
        Ok(())
    }

    /// A handle on the same task, for work that may make no request.
    pub fn offline(&self) -> Self {
        Self { is_offline: true, ..self.clone() }
    }

    pub fn is_offline(&self) -> bool {
        self.is_offline
    }

    /// Makes this the task of any request that `work` causes, unless the thread has one already. A request can lie
    /// under any reader or decoder, and none of them has other use for the task.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Loan;
        impl Drop for Loan {
            fn drop(&mut self) {
                LENT.set(None);
            }
        }
        let _loan = LENT.with_borrow(Option::is_none).then(|| {
            LENT.set(Some(self.clone()));
            Loan
        });
        work()
    }

    /// The task that was lent to this thread, or else one that nobody can cancel.
    pub fn lent() -> Self {
        LENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    /// Starts a task of `total` bytes. One that starts inside another reports nothing.
    pub fn begin(&self, label: &str, total: usize) -> Running<'_> {
        let mut current = self.state.label_and_total.lock();
        if current.is_some() {
            return Running(None);
        }
        self.state.done.store(0, Relaxed);
        *current = Some((label.to_owned(), total));
        Running(Some(&self.state))
    }

    pub fn progress(&self) -> Option<Progress> {
        let (label, total) = self.state.label_and_total.lock().clone()?;
        Some(Progress { label, done: self.state.done.load(Relaxed).min(total), total })
    }
}

impl Running<'_> {
    pub fn advance(&self, bytes: usize) {
        if let Some(state) = self.0 {
            state.done.fetch_add(bytes, Relaxed);
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(state) = self.0 {
            *state.label_and_total.lock() = None;
        }
    }
}
