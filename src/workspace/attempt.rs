//! Running code so that all that it does can be taken back: for a statement, a preview or a timing.

use std::panic::{self, AssertUnwindSafe};

use super::undo::UndoRecord;
use crate::error::{Result, error};
use crate::eval::{Changes, Heap, Runtime, Scope};
use crate::tensor::{Context, Transaction};

/// What some code did. Its new bindings are not made yet, and `record` takes back the rest.
pub struct Attempt<T> {
    pub result: Result<T>,
    pub changes: Changes,
    pub record: UndoRecord,
}

/// Does `work` in a new transaction of `context`.
pub fn attempt<T>(
    scope: &Scope,
    heap: &Heap,
    context: &mut Context,
    print: &dyn Fn(&str),
    work: impl FnOnce(&mut Context, &Runtime) -> Result<T>,
) -> Attempt<T> {
    context.transaction = Transaction::default();
    let (mut record, runtime) = (UndoRecord::before(context), Runtime::new(scope, heap, print));
    // The journals are written before what they cover, so they hold after a panic too.
    let result = panic::catch_unwind(AssertUnwindSafe(|| work(context, &runtime))).unwrap_or_else(|cause| {
        let cause = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
        Err(error!("a fault in tx stopped this: {}", cause.unwrap_or("a panic")).with_fix("please report it"))
    });
    record.backups = std::mem::take(&mut context.transaction.journal.backups);
    (record.edits, record.moves_tensors) = (heap.take_edits(), runtime.has_moved_tensors.get());
    Attempt { result, changes: runtime.take_changes(), record }
}
