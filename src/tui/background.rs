//! Reading that is too long for a frame, and that nobody waits for.

use std::sync::{Arc, LazyLock, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::TaskHandle;
use crate::error::{ErrorKind, Result};

/// Work on fewer elements than this fits in a frame.
pub const QUICK: usize = 1 << 16;

/// A result that is worked out for one key at a time. Asking for another key stops the work.
pub struct Background<Key, T>(Option<(Key, Job<T>)>);

struct Job<T> {
    task: TaskHandle,
    result: Arc<OnceLock<Result<T>>>,
}

pub enum JobState<'a, T> {
    /// With the percentage that is done.
    Pending(usize),
    Done(&'a Result<T>),
}

impl<Key, T> Default for Background<Key, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.task.cancel();
    }
}

impl<Key: PartialEq, T: Send + Sync + 'static> Background<Key, T> {
    /// Starts `work`, which reads `elements`, unless it has been started for this key.
    pub fn get(
        &mut self,
        key: Key,
        elements: usize,
        work: impl FnOnce(&TaskHandle) -> Result<T> + Send + 'static,
    ) -> JobState<'_, T> {
        // Quick work on a remote tensor is tried again once the frame's misses have been fetched.
        let was_early =
            |job: &Job<T>| matches!(job.result.get(), Some(Err(error)) if error.kind() == ErrorKind::KnownAfterEnter);
        self.0.take_if(|(current, job)| *current != key || was_early(job));
        let (_, job) = self.0.get_or_insert_with(|| {
            let job = Job { task: TaskHandle::default(), result: Arc::default() };
            let (task, result) = (job.task.clone(), Arc::clone(&job.result));
            let work = move || drop(result.set(super::panics::caught(|| work(&task)).flatten()));
            if elements < QUICK {
                work()
            } else {
                spawn(work)
            }
            (key, job)
        });
        let percent = || job.task.progress().map_or(0, |progress| progress.done / progress.total.div_ceil(100).max(1));
        job.result.get().map_or_else(|| JobState::Pending(percent()), JobState::Done)
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.as_ref().is_some_and(|(current, _)| current == key)
    }

    /// Stops work that is not finished, so that it holds no tensor and takes no time from the user's.
    pub fn pause(&mut self) {
        self.0.take_if(|(_, job)| job.result.get().is_none());
    }
}

/// Runs `work` on half of the cores, in a pool where it cannot keep a frame or a statement waiting.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        ThreadPoolBuilder::new().num_threads((cores / 2).clamp(1, 4)).build().ok()
    });
    match &*POOL {
        Some(pool) => pool.spawn(work),
        None => work(),
    }
}
