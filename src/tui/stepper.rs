//! A walk through the lines of a function that was called, and into the functions that they called.

use crate::eval::trace::{Line, Trace};
use crate::workspace::Outcome;

pub struct Stepper {
    root: Trace,
    /// For each call that has been stepped into: the line that made it, and which of that line's calls it is.
    path: Vec<(usize, usize)>,
    /// The line on show, by its place among those of the innermost call that ran.
    at: usize,
    /// The first row in sight.
    pub scroll: usize,
}

impl Stepper {
    /// At the line that failed, however deep, or else at the last that ran.
    pub fn new(root: Trace) -> Self {
        let mut stepper = Self { root, path: Vec::new(), at: 0, scroll: 0 };
        stepper.go_to_end();
        while let Some(last) = stepper.line().filter(|line| line.has_failed).and_then(failed_callee) {
            stepper.path.push((stepper.at, last));
            stepper.go_to_end();
        }
        stepper
    }

    /// The calls that have been stepped into, outermost first.
    pub fn calls(&self) -> impl Iterator<Item = &Trace> {
        let mut path = self.path.iter();
        std::iter::successors(Some(&self.root), move |trace| {
            let &(line, call) = path.next()?;
            trace.lines.values().nth(line)?.callees.get(call)
        })
    }

    pub fn trace(&self) -> &Trace {
        self.calls().last().unwrap_or(&self.root)
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn line(&self) -> Option<&Line> {
        self.trace().lines.values().nth(self.at)
    }

    /// What the line on show gave.
    pub fn outcome(&self) -> Option<Outcome> {
        Outcome::of_line(self.trace(), self.line()?)
    }

    pub fn go_to(&mut self, nth: usize) {
        self.at = nth.min(self.trace().lines.len().saturating_sub(1));
    }

    fn go_to_end(&mut self) {
        let failed = self.trace().lines.values().position(|line| line.has_failed);
        self.go_to(failed.unwrap_or(usize::MAX));
    }

    /// Goes into the line's first call. From a line that makes none, goes on to the caller's next call on its line.
    pub fn step_in(&mut self) {
        let next = match (self.line(), self.path.last()) {
            (Some(line), _) if !line.callees.is_empty() => (self.at, 0),
            (_, Some(&(line, call))) if call + 1 < self.siblings() => {
                self.path.pop();
                (line, call + 1)
            }
            _ => return,
        };
        self.path.push(next);
        (self.at, self.scroll) = (0, 0);
    }

    pub fn step_out(&mut self) {
        self.at = self.path.pop().map_or(self.at, |(line, _)| line);
    }

    /// How many calls the line that was stepped into made.
    fn siblings(&self) -> usize {
        let caller = self.calls().nth(self.path.len().saturating_sub(1)).zip(self.path.last());
        caller.and_then(|(caller, &(line, _))| caller.lines.values().nth(line)).map_or(0, |line| line.callees.len())
    }
}

fn failed_callee(line: &Line) -> Option<usize> {
    line.callees.iter().rposition(|callee| callee.lines.values().any(|line| line.has_failed))
}
