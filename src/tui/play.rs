//! The walk through a tensor in index order, and the cache lines that it has touched; or the turns of a warp's read.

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
    /// If it is a warp's read that plays: the turn on show, and how many there are.
    turns: Option<(usize, usize)>,
    pace: Duration,
    /// When the next element is due; `None` while paused, and at the end.
    due: Option<Instant>,
}

impl Play {
    /// Plays so many turns, or else walks. The tensor must have elements.
    pub fn start(subject: &mut Subject, turns: Option<usize>, now: Instant) -> Self {
        let pace = WHOLE_WALK.div_f64(turns.unwrap_or(subject.array.count()) as f64).clamp(QUICKEST, SLOWEST);
        let mut play = Self { touched: HashSet::new(), turns: turns.map(|turns| (0, turns)), pace, due: None };
        play.visit(subject, 0, now);
        play
    }

    /// Pauses, goes on, or starts again from the end.
    pub fn toggle(&mut self, subject: &mut Subject, now: Instant) {
        let (nth, count) = self.progress(subject);
        match self.due.take() {
            Some(_) => {}
            None if nth + 1 == count => *self = Self::start(subject, self.turns.map(|_| count), now),
            None => self.due = Some(now),
        }
    }

    pub fn turn(&self) -> Option<usize> {
        self.turns.map(|(turn, _)| turn)
    }

    fn progress(&self, subject: &Subject) -> (usize, usize) {
        self.turns.unwrap_or((subject.nth(), subject.array.count()))
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Takes the next step if it is due, and says whether it was.
    pub fn advance(&mut self, subject: &mut Subject, now: Instant) -> bool {
        self.due.is_some_and(|due| due <= now).then(|| self.visit(subject, self.progress(subject).0 + 1, now)).is_some()
    }

    fn visit(&mut self, subject: &mut Subject, nth: usize, now: Instant) {
        if let Some((turn, _)) = &mut self.turns {
            *turn = nth;
        } else {
            subject.go_to_nth(nth);
            self.touched.insert(subject.position() as usize * subject.array.dtype().size() / CACHE_LINE);
        }
        self.due = (nth + 1 < self.progress(subject).1).then(|| now + self.pace);
    }
}
