//! Freed memory, kept for a moment in case a result of the same size follows.
//!
//! Having the system clear fresh pages costs about as much as the copy that then overwrites them.
//! Spare memory never raises the peak, since a fresh allocation first releases as much as it takes,
//! and it goes back to the system soon after it was last used.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Region;

const LIFETIME: Duration = Duration::from_millis(500);

const MOST_REGIONS: usize = 32;

struct Spare {
    /// Each with the time at which it expires, the soonest first.
    regions: VecDeque<(Instant, Region)>,
    has_sweeper: bool,
}

static SPARE: Mutex<Spare> = Mutex::new(Spare { regions: VecDeque::new(), has_sweeper: false });

pub fn keep(region: Region) {
    let mut spare = SPARE.lock();
    spare.has_sweeper = spare.has_sweeper || thread::Builder::new().stack_size(64 << 10).spawn(sweep).is_ok();
    if spare.regions.len() == MOST_REGIONS {
        spare.regions.pop_front();
    }
    if spare.has_sweeper {
        spare.regions.push_back((Instant::now() + LIFETIME, region));
    }
}

/// The last freed region of this size, which is the likeliest to be in cache.
pub fn take(len: usize) -> Option<Region> {
    let regions = &mut SPARE.lock().regions;
    let nth = regions.iter().rposition(|(_, region)| region.len == len)?;
    regions.remove(nth).map(|(_, region)| region)
}

/// Gives at least `bytes` back to the system, or else all there is.
pub fn release(mut bytes: usize) {
    let regions = &mut SPARE.lock().regions;
    while bytes > 0
        && let Some((_, region)) = regions.pop_front()
    {
        bytes = bytes.saturating_sub(region.len);
    }
}

/// Releases regions as they expire, until there are none.
fn sweep() {
    loop {
        let mut spare = SPARE.lock();
        spare.regions.retain(|(expiry, _)| *expiry > Instant::now());
        let Some(&(next, _)) = spare.regions.front() else {
            spare.has_sweeper = false;
            return;
        };
        drop(spare);
        thread::sleep(next.saturating_duration_since(Instant::now()));
    }
}
