//! Taking statements back, within a budget of memory.

use std::collections::{HashMap, VecDeque};

use crate::error::{Result, bail, error};
use crate::eval::{Changes, Scope};
use crate::tensor::{Context, Overwritten, Streams, UNDO_BUDGET};
use crate::text;

const MAX_STATEMENTS: usize = 1000;

/// All that one statement replaced.
pub struct UndoRecord {
    pub bindings: Changes,
    pub writes: Vec<Overwritten>,
    rng: Streams,
}

#[derive(Default)]
pub struct Undo {
    /// Oldest first.
    entries: VecDeque<Entry>,
    bytes: usize,
    /// The newest statement that is out of reach.
    forgotten: Option<String>,
}

struct Entry {
    record: UndoRecord,
    title: String,
    /// The statement's place in the script that `:save` writes.
    line: usize,
    bytes: usize,
}

impl UndoRecord {
    pub fn new(writes: Vec<Overwritten>, rng: Streams) -> Self {
        Self { bindings: Changes::new(), writes, rng }
    }

    pub fn changes_anything(&self, context: &Context) -> bool {
        !self.bindings.is_empty() || !self.writes.is_empty() || self.rng != context.rng
    }

    pub fn restore(self, scope: &mut Scope, context: &mut Context) -> Result<()> {
        scope.apply(self.bindings);
        context.rng = self.rng;
        self.writes.iter().rev().try_for_each(Overwritten::restore)
    }

    /// The memory that only this keeps alive.
    fn bytes(&self, scope: &Scope) -> usize {
        let mut storages = HashMap::new();
        let mut count = |tensor: &crate::tensor::Tensor| {
            let storage = tensor.storage();
            if scope.holders(storage.id()).next().is_none() {
                storages.insert(storage.id(), storage.private_bytes());
            }
        };
        self.bindings.values().flatten().for_each(|old| old.for_each_array(&mut |array| count(array)));
        self.writes.iter().for_each(|write| count(&write.place.base));
        let containers = self.bindings.values().flatten().map(|old| old.total_items() * size_of_val(old));
        storages.into_values().chain(containers).chain(self.writes.iter().map(Overwritten::bytes_kept)).sum()
    }
}

impl Undo {
    pub fn push(&mut self, record: UndoRecord, code: &str, line: usize, scope: &Scope) {
        let is_whole = record.writes.iter().all(Overwritten::can_restore);
        let bytes = if is_whole { record.bytes(scope) } else { UNDO_BUDGET + 1 };
        self.entries.push_back(Entry { record, title: text::one_line(code, 60), line, bytes });
        self.bytes += bytes;
        while let Some(oldest) = (self.bytes > UNDO_BUDGET || self.entries.len() > MAX_STATEMENTS)
            .then(|| self.entries.pop_front())
            .flatten()
        {
            self.bytes -= oldest.bytes;
            self.forgotten = Some(oldest.title);
        }
    }

    /// Takes the newest change back, and gives its title and its line in the script.
    pub fn take_back(&mut self, scope: &mut Scope, context: &mut Context) -> Result<(String, usize)> {
        let Some(entry) = self.entries.pop_back() else {
            let Some(title) = &self.forgotten else { bail!("there is nothing to undo") };
            let budget = text::bytes(UNDO_BUDGET);
            return Err(error!("{title} cannot be undone")
                .with_detail(format!("undo keeps at most {budget} and {MAX_STATEMENTS} statements")));
        };
        self.bytes -= entry.bytes;
        entry.record.restore(scope, context)?;
        Ok((entry.title, entry.line))
    }

    /// The memory that is alive only for the sake of undo.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
