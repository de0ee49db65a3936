//! The line between long work and whoever waits for it: cancellation one way, progress the other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::{Error, ErrorKind, Result};

/// A handle that every clone shares.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    cancelled: Arc<AtomicBool>,
    task: Arc<Task>,
}

#[derive(Debug, Default)]
struct Task {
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
pub struct Running<'a>(Option<&'a Task>);

impl Watch {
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

    /// Starts a task of `total` bytes. One that starts inside another reports nothing.
    pub fn begin(&self, label: &str, total: usize) -> Running<'_> {
        let mut current = self.task.label_and_total.lock();
        if current.is_some() {
            return Running(None);
        }
        self.task.done.store(0, Relaxed);
        *current = Some((label.to_owned(), total));
        Running(Some(&self.task))
    }

    pub fn progress(&self) -> Option<Progress> {
        let (label, total) = self.task.label_and_total.lock().clone()?;
        Some(Progress { label, done: self.task.done.load(Relaxed).min(total), total })
    }
}

impl Running<'_> {
    pub fn advance(&self, bytes: usize) {
        if let Some(task) = self.0 {
            task.done.fetch_add(bytes, Relaxed);
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(task) = self.0 {
            *task.label_and_total.lock() = None;
        }
    }
}
