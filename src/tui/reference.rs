//! What the tensor on show was compared with, and where the two differ.

use super::background::{Background, JobState};
use super::panes::map::Sampling;
use super::seek;
use super::subject::{Cursor, Subject};
use crate::backend::TaskHandle;
use crate::error::{Result, bail};
use crate::inspect::Tolerance;
use crate::layout::Layout;
use crate::tensor::Tensor;

pub struct Reference {
    pub subject: Subject,
    tolerance: Tolerance,
    blocks: Background<(Layout, Sampling), Vec<bool>>,
}

impl Reference {
    pub fn new(subject: Subject, tolerance: Tolerance) -> Self {
        Self { subject, tolerance, blocks: Background::default() }
    }

    /// Takes the cursor of `other`, if the two have one shape, and says whether they do.
    pub fn follow(&mut self, other: &Subject) -> bool {
        let lines_up = self.subject.array.shape() == other.array.shape();
        if lines_up {
            self.subject.cursor = Cursor { digits: self.subject.cursor.digits, ..other.cursor.clone() };
        }
        lines_up
    }

    /// Whether the two differ at an index within both.
    pub fn differs(&self, other: &Tensor, index: &[usize]) -> bool {
        let values = self.subject.array.value_at(index).ok().zip(other.value_at(index).ok());
        values.is_some_and(|(a, b)| !self.tolerance.accepts(a, b))
    }

    /// The place, in row-major order, of the first mismatch after the cursor of `other`.
    pub fn next_mismatch(&self, other: &Subject, task: &TaskHandle) -> Result<usize> {
        if self.subject.array.shape() != other.array.shape() {
            bail!("the shapes differ, so no element has a counterpart");
        }
        let differs = |_, [a, b]: [_; 2]| !self.tolerance.accepts(a, b);
        match seek::find([&self.subject.array, &other.array], other.nth() + 1, differs, task)? {
            Some(nth) => Ok(nth),
            None => bail!("every element matches"),
        }
    }

    /// For each pixel of the cursor's plane, whether any element under it differs.
    pub fn mismatched_blocks(&mut self, other: &Subject, sampling: Sampling) -> Result<JobState<'_, Vec<bool>>> {
        let (a, b) = (sampling.in_sight(&self.subject.array, other)?, sampling.in_sight(&other.array, other)?);
        let (tolerance, width) = (self.tolerance, b.shape()[1]);
        Ok(self.blocks.get((b.layout().clone(), sampling), b.count(), move |task| {
            let mut blocks = vec![false; sampling.rows.count * sampling.columns.count];
            let mark = |nth: usize, [a, b]: [_; 2]| {
                let (row, column) = (nth / width / sampling.rows.step, nth % width / sampling.columns.step);
                blocks[row * sampling.columns.count + column] |= !tolerance.accepts(a, b);
                false
            };
            seek::find([&a, &b], 0, mark, task).map(|_| blocks)
        }))
    }
}
