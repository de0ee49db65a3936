//! The thread that owns the workspace. Events go in, and finished frames come out.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::layout::Size;
use ratatui_image::picker::Picker;

use super::explorer::{Explorer, Snapshot};

/// A flood of events still gets a frame this often.
const LONGEST_BATCH: Duration = Duration::from_millis(30);

pub enum Request {
    Event(Event),
    Graphics(Picker),
}

/// Runs until the user quits. `show` gets each frame, with the number of events that went into it.
pub fn serve(explorer: &mut Explorer, mut size: Size, requests: &Receiver<Request>, show: impl Fn(Snapshot, usize)) {
    show(explorer.snapshot(size), 0);
    loop {
        let first = match requests.recv_timeout(explorer.timeout(Instant::now())) {
            Ok(request) => Some(request),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let (started, idle, mut events) = (Instant::now(), first.is_none(), 0);
        for request in first.into_iter().chain(requests.try_iter()) {
            events += usize::from(matches!(request, Request::Event(_)));
            match request {
                Request::Event(Event::Resize(width, height)) => size = Size { width, height },
                Request::Event(event) => explorer.handle(event),
                Request::Graphics(picker) => explorer.use_graphics(picker),
            }
            if explorer.has_quit() {
                return;
            }
            if started.elapsed() > LONGEST_BATCH {
                break;
            }
        }
        if explorer.tick(Instant::now()) || !idle {
            show(explorer.snapshot(size), events);
        }
    }
}
