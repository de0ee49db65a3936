//! Keeps a history bounded in a loop: the steps of earlier turns become one.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{Record, Step, Tensor};

/// The longest chain of steps that a loop leaves unfolded.
const MAX_UNFOLDED: usize = 128;

/// The most tensors from before the loop that a folded step names as its sources.
const MAX_SOURCES: usize = 16;

#[derive(Clone, Copy)]
pub struct LoopMarks {
    /// The steps of the outermost loop have at least this id.
    pub start: u64,
    /// And those of the innermost loop's present turn, this.
    pub turn: u64,
}

impl Step {
    pub fn is_due_to_fold(&self) -> bool {
        self.unfolded > MAX_UNFOLDED
    }

    /// One step for this one and those that led to it since `mark`.
    fn folded(self: &Arc<Self>, mark: u64) -> Arc<Self> {
        let inner = self.history_since(mark);
        let kind = inner.iter().map(|step| step.record.kind).max().unwrap_or(self.record.kind);
        let older = inner.iter().flat_map(|step| &step.sources).filter(|source| source.id < mark);
        // A view's first source is the tensor that it views.
        let viewed = self.lineage().find(|step| step.id < mark);
        let sources =
            viewed.into_iter().chain(older).unique_by(|source| source.id).take(MAX_SOURCES).cloned().collect();
        let record = Record::new(kind, "loop", "the steps of the loop's earlier turns, folded into one");
        Arc::new(self.retold(record, sources))
    }
}

impl Tensor {
    /// Folds the steps of earlier turns, and leaves those of the present turn as they were.
    pub(crate) fn fold_earlier_turns(&mut self, marks: LoopMarks) {
        let mut copies = HashMap::new();
        for step in self.step.history_since(marks.turn) {
            let mut copy_of = |source: &Arc<Step>| {
                let is_earlier = source.id >= marks.start;
                let copy = || if is_earlier { source.folded(marks.start) } else { Arc::clone(source) };
                Arc::clone(copies.entry(source.id).or_insert_with(copy))
            };
            let mut copy = step.retold(step.record.clone(), step.sources.iter().map(&mut copy_of).collect());
            copy.code.clone_from(&step.code);
            copies.insert(step.id, Arc::new(copy));
        }
        if let Some(copy) = copies.remove(&self.step.id) {
            self.step = copy;
        }
    }
}
