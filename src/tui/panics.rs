//! A panic costs the work that caused it, and its report waits until the terminal has been given back.

use std::io::{Write, stderr, stdout};
use std::panic::{self, AssertUnwindSafe};

use parking_lot::Mutex;

use super::terminal::{self, DISPLAY_THREAD, INPUT_THREAD};
use crate::error::{Result, error};

/// The exit status of a Rust program that panics.
const PANICKED: i32 = 101;

const MAX_REPORTS: usize = 10;

static REPORTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Keeps the reports of panics off the screen from now on.
pub fn defer_reports() {
    panic::set_hook(Box::new(|panic| {
        let mut reports = REPORTS.lock();
        if reports.len() < MAX_REPORTS {
            reports.push(format!("tx {panic}"));
        }
        drop(reports);
        if matches!(std::thread::current().name(), Some(DISPLAY_THREAD | INPUT_THREAD)) {
            let _no_more_frames = stdout().lock();
            terminal::leave();
            print_reports();
            std::process::exit(PANICKED);
        }
    }));
}

/// Prints the reports that were kept, and later ones at once.
pub fn resume_reports() {
    drop(panic::take_hook());
    print_reports();
}

fn print_reports() {
    for report in REPORTS.lock().drain(..) {
        writeln!(stderr(), "{}", crate::text::escape_lines(&report)).ok();
    }
}

/// Turns a panic in `work` into an error.
pub fn caught<T>(work: impl FnOnce() -> T) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        error!("a bug in tx stopped this: {}", text.unwrap_or("it panicked"))
    })
}
