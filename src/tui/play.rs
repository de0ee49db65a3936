//! The walk through a tensor in index order, and the cache lines that it has touched.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::subject::Subject;
use crate::inspect::CACHE_LINE;

/// A walk takes about this long, within the slowest and the quickest pace.
const WHOLE_WALK: Duration = Duration::from_secs(8);
const SLOWEST: Duration = Duration::from_millis(350);
const QUICKEST: Duration = Duration::from_millis(40);

pub struct Play {
    pub touched: HashSet<usize>,
    pace: Duration,
    /// When the next element is due; `None` while paused, and at the end.
    due: Option<Instant>,
}

impl Play {
    /// The tensor must have elements.
    pub fn start(subject: &mut Subject, now: Instant) -> Self {
        let pace = WHOLE_WALK.div_f64(subject.array.count() as f64).clamp(QUICKEST, SLOWEST);
        let mut play = Self { touched: HashSet::new(), pace, due: None };
        play.visit(subject, 0, now);
        play
    }

    /// Pauses, goes on, or starts again from the end.
    pub fn toggle(&mut self, subject: &mut Subject, now: Instant) {
        match self.due.take() {
            Some(_) => {}
            None if subject.nth() + 1 == subject.array.count() => *self = Self::start(subject, now),
            None => self.due = Some(now),
        }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Takes the next step if it is due, and says whether it was.
    pub fn advance(&mut self, subject: &mut Subject, now: Instant) -> bool {
        self.due.is_some_and(|due| due <= now).then(|| self.visit(subject, subject.nth() + 1, now)).is_some()
    }

    fn visit(&mut self, subject: &mut Subject, nth: usize, now: Instant) {
        subject.go_to_nth(nth);
        self.touched.insert(subject.position() as usize * subject.array.dtype().size() / CACHE_LINE);
        self.due = (nth + 1 < subject.array.count()).then(|| now + self.pace);
    }
}
