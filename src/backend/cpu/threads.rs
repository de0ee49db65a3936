//! The worker threads, which start when large work first needs them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// 0 stands for one thread a core.
static WANTED: AtomicUsize = AtomicUsize::new(0);

/// Limits the threads that kernels use. It has no effect once they have started.
pub fn set_threads(count: usize) {
    WANTED.store(count, Relaxed);
}
