//! The thread that owns the workspace. Events go in, and finished frames come out.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::layout::Size;

use super::explorer::{Explorer, Snapshot};
use super::panics::caught;

/// A flood of events still gets a frame this often.
const LONGEST_BATCH: Duration = Duration::from_millis(30);

/// Runs until the user quits. `show` gets each frame, with the number of events that went into it.
pub fn serve(explorer: &mut Explorer, mut size: Size, events: &Receiver<Event>, show: impl Fn(Snapshot, usize)) {
    show(frame(explorer, size), 0);
    loop {
        let first = match events.recv_timeout(explorer.timeout(Instant::now())) {
            Ok(event) => Some(event),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let (started, mut handled) = (Instant::now(), 0);
        for event in first.into_iter().chain(events.try_iter()) {
            handled += 1;
            match event {
                Event::Resize(width, height) => size = Size { width, height },
                event => _ = guarded(explorer, |explorer| explorer.handle(event)),
            }
            if explorer.has_quit() {
                return;
            }
            if started.elapsed() > LONGEST_BATCH {
                break;
            }
        }
        if guarded(explorer, |explorer| explorer.tick(Instant::now())).unwrap_or(true) || handled > 0 {
            show(frame(explorer, size), handled);
        }
    }
}

/// A frame that panics is drawn again without what it showed.
fn frame(explorer: &mut Explorer, size: Size) -> Snapshot {
    (0..2).find_map(|_| guarded(explorer, |explorer| explorer.snapshot(size))).unwrap_or_default()
}

pub fn guarded<T>(explorer: &mut Explorer, work: impl FnOnce(&mut Explorer) -> T) -> Option<T> {
    caught(|| work(explorer)).inspect_err(|error| explorer.recover(error)).ok()
}
