//! Taking statements back, within a budget of memory.

use std::collections::{HashMap, VecDeque};

use crate::error::{Result, bail, error};
use crate::eval::{Changes, Edits, Scope, Value};
use crate::tensor::{Backups, Context, Streams, Tensor, UNDO_BUDGET};
use crate::text;

const MAX_STATEMENTS: usize = 1000;

/// A smaller storage counts as kept for undo, without a search for a variable that holds it too.
const WORTH_A_SEARCH: usize = 64 << 10;

/// All that one statement replaced.
#[derive(Default)]
pub struct UndoRecord {
    pub bindings: Changes,
    pub backups: Backups,
    pub edits: Edits,
    /// Whether an edit gave some tensor another storage.
    pub moves_tensors: bool,
    rng: Streams,
    transfers: usize,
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
    /// For a statement that is about to run.
    pub fn before(context: &Context) -> Self {
        Self { rng: context.state.rng.clone(), transfers: context.state.transfers.len(), ..Self::default() }
    }

    pub fn changes_anything(&self, context: &Context) -> bool {
        !self.bindings.is_empty() || !self.backups.is_empty() || !self.edits.is_empty() || self.rng != context.state.rng
    }

    /// Takes back a statement that has bound nothing yet, with the transfers that it logged.
    pub fn roll_back(self, context: &mut Context) -> Result<()> {
        context.state.transfers.truncate(self.transfers);
        self.restore(context)
    }

    fn undo(mut self, scope: &mut Scope, context: &mut Context) -> Result<()> {
        let moves_tensors = self.moves_tensors;
        scope.apply(std::mem::take(&mut self.bindings));
        let restored = self.restore(context);
        if moves_tensors {
            scope.reindex();
        }
        restored
    }

    fn restore(self, context: &mut Context) -> Result<()> {
        context.state.rng = self.rng;
        self.edits.revert();
        self.backups.restore()
    }

    /// The memory that only this keeps alive.
    fn bytes(&self, scope: &Scope) -> usize {
        let (mut storages, mut values) = (HashMap::new(), 0);
        let mut keep = |tensor: &Tensor| storages.insert(tensor.storage().id(), tensor.storage().private_bytes());
        self.backups.targets().for_each(|target| _ = keep(target));
        let mut count = |old: &Value| {
            old.for_each(|value| {
                values += 1;
                value.as_array().and_then(|array| keep(&array));
            })
        };
        // `x += y` binds x to the object that it had.
        let is_replaced = |name: &str, old: &Value| scope.get(name).and_then(Value::object_id) != old.object_id();
        let replaced = self.bindings.iter().filter_map(|(name, old)| old.as_ref().filter(|old| is_replaced(name, old)));
        replaced.for_each(&mut count);
        let entries = self.edits.visit_kept(&mut count);
        storages.retain(|&id, &mut bytes| bytes < WORTH_A_SEARCH || !scope.holds(id));
        storages.into_values().sum::<usize>() + values * size_of::<Value>() + entries + self.backups.bytes()
    }
}

impl Undo {
    pub fn push(&mut self, record: UndoRecord, code: &str, line: usize, scope: &Scope) {
        let bytes = if record.backups.is_whole() { record.bytes(scope) } else { UNDO_BUDGET + 1 };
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
        entry.record.undo(scope, context)?;
        Ok((entry.title, entry.line))
    }

    /// The memory that is alive only for the sake of undo.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
