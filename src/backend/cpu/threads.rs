//! The worker threads, which start when large work first needs them.

use std::cell::Cell;
use std::num::NonZero;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, available_parallelism};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::TaskHandle;
use crate::error::Result;

/// The bytes of work that repay waking a thread.
const WORTH_A_THREAD: usize = 1 << 20;

/// The bytes of work that a thread claims at once. It looks for an interruption as often.
const CLAIM: usize = 256 << 10;

/// How long a thread waits awake. Kernels often follow one another sooner than a sleeper wakes.
const PATIENCE: Duration = Duration::from_micros(200);

/// 0 stands for one thread a core.
static WANTED: AtomicUsize = AtomicUsize::new(0);

/// The threads beside the caller's. Where the system refuses to start them, the caller works alone.
static HELPERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = available_parallelism().map_or(1, NonZero::get);
    let threads = NonZero::new(WANTED.load(Relaxed)).map_or(cores, |wanted| wanted.get().min(cores));
    (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads - 1).build().ok())?
});

thread_local! {
    /// Whether this thread is doing its share of some work, so that the others are busy too.
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
    static IS_LINGERING: Cell<bool> = const { Cell::new(false) };
}

/// Limits the threads that kernels use. It has no effect once they have started.
pub fn set_threads(count: usize) {
    WANTED.store(count, Relaxed);
}

/// The numbers of the tasks that fall to one thread. They end early on an interruption.
pub type Tasks<'a> = &'a mut dyn Iterator<Item = usize>;

/// Numbered tasks of about equal size.
#[derive(Clone, Copy)]
pub struct Work {
    pub tasks: usize,
    /// What each task reads and writes, or the bytes that could be copied in its time.
    pub bytes_each: usize,
    /// Whether the tasks must run one after another.
    pub in_order: bool,
}

impl Work {
    /// Calls `worker` once on each thread that the work is worth.
    ///
    /// Each thread starts in a stretch of its own, so that two seldom fault on one huge page, and
    /// then helps with the others'.
    pub fn run(self, handle: &TaskHandle, worker: &(dyn Fn(Tasks) + Sync)) -> Result<()> {
        if self.tasks == 1 {
            handle.check()?;
            worker(&mut (0..1));
            super::mover::finish_streaming();
            return handle.check();
        }
        let worth = (self.tasks.saturating_mul(self.bytes_each) / WORTH_A_THREAD).min(self.tasks);
        let pool = if worth > 1 && !self.in_order && !IS_SHARING.get() { HELPERS.as_ref() } else { None };
        let threads = pool.map_or(1, |pool| worth.min(pool.current_num_threads() + 1));
        let share = self.tasks.div_ceil(threads);
        let stretches: Vec<_> = (0..threads)
            .map(|nth| Stretch { next: AtomicUsize::new(nth * share), end: self.tasks.min((nth + 1) * share) })
            .collect();
        let at_once = (CLAIM / self.bytes_each.max(1)).max(1);
        let work_from = |first: usize| {
            let stretches = stretches.iter().cycle().skip(first).take(threads);
            let claims = stretches.flat_map(|stretch| std::iter::from_fn(|| stretch.claim(at_once)));
            let was_sharing = IS_SHARING.replace(threads > 1 || IS_SHARING.get());
            worker(&mut claims.take_while(|_| handle.check().is_ok()).flatten());
            IS_SHARING.set(was_sharing);
            super::mover::finish_streaming();
        };
        let busy = &AtomicUsize::new(threads - 1);
        let help = |nth| {
            work_from(nth);
            rayon::spawn(linger);
            busy.fetch_sub(1, Relaxed);
        };
        match pool {
            Some(pool) => pool.in_place_scope(|scope| {
                (1..threads).for_each(|nth| scope.spawn(move |_| help(nth)));
                work_from(0);
                wait_awake(|| busy.load(Relaxed) == 0);
            }),
            None => work_from(0),
        }
        handle.check()
    }
}

/// Says whether `is_done` came true before patience ran out.
fn wait_awake(is_done: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() > PATIENCE {
            return false;
        }
        thread::yield_now();
    }
    true
}

/// Keeps a helper taking jobs for as long as they come in quick succession.
fn linger() {
    if !IS_LINGERING.replace(true) {
        while wait_awake(|| rayon::yield_now() == Some(rayon::Yield::Executed)) {}
        IS_LINGERING.set(false);
    }
}

/// The results of `count` tasks of `bytes_each`, in order, from as many threads as they are worth.
/// Each thread has one scratch value.
pub fn in_parallel<Scratch: Default, T: Send>(
    count: usize,
    bytes_each: usize,
    handle: &TaskHandle,
    task: impl Fn(&mut Scratch, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results = Mutex::new(Vec::with_capacity(count));
    Work { tasks: count, bytes_each, in_order: false }.run(handle, &|tasks| {
        let mut scratch = Scratch::default();
        let mut mine: Vec<_> = tasks.map(|number| (number, task(&mut scratch, number))).collect();
        results.lock().append(&mut mine);
    })?;
    results.into_inner().into_iter().sorted_by_key(|&(number, _)| number).map(|(_, result)| result).collect()
}

#[repr(align(128))]
struct Stretch {
    next: AtomicUsize,
    end: usize,
}

impl Stretch {
    fn claim(&self, count: usize) -> Option<Range<usize>> {
        let start = self.next.fetch_add(count, Relaxed);
        (start < self.end).then(|| start..self.end.min(start + count))
    }
}
