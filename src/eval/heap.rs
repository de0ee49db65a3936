//! Objects with identity: they are shared, edited in place, and put back by rollback and undo.
//!
//! A reader takes a snapshot of an object's contents, and holds no lock. Every edit goes through the
//! [`Heap`], which journals its inverse, as the context journals a write to a storage.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Value;
use super::cycles::{Collector, Holder, Node};

/// Gives objects their ids and versions.
static CLOCK: AtomicU64 = AtomicU64::new(1);

/// A statement's first edits to an object are journalled one by one, and the rest by one snapshot.
const EDITS_LISTED: usize = 16;

/// What an object holds.
pub trait Contents: Holder + Clone + Default {
    type Edit: Send + Sync;

    /// Makes an edit, and gives the one that takes it back.
    fn apply(&mut self, edit: Self::Edit) -> Self::Edit;

    /// Shows `visit` the values that an edit would put in.
    fn visit_edit(_edit: &Self::Edit, _visit: &mut dyn FnMut(&Value)) {}

    /// How many values a snapshot has to copy.
    fn size(&self) -> usize {
        1
    }
}

/// A handle on an object.
pub struct Shared<T>(Arc<Object<T>>);

struct Object<T> {
    id: u64,
    state: Mutex<State<T>>,
}

struct State<T> {
    contents: Arc<T>,
    /// The time of the last edit, or else the id.
    version: u64,
    /// How many more edits of the running statement go into the journal.
    entries_left: usize,
    is_tracked: bool,
}

/// The objects of one workspace: the running statement's edits, and the search for unreachable cycles.
#[derive(Default)]
pub struct Heap(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    /// When the running statement began.
    start: u64,
    edits: Edits,
    collector: Collector,
}

/// What takes back one statement's edits, oldest first.
#[derive(Default)]
pub struct Edits(Vec<Box<dyn Entry>>);

trait Entry: Send + Sync {
    fn object_id(&self) -> Option<u64>;
    fn revert(self: Box<Self>);
    fn visit_kept(&self, visit: &mut dyn FnMut(&Value)) -> usize;
}

struct Earlier<T: Contents> {
    /// An object that nothing else holds needs no putting back.
    object: Weak<Object<T>>,
    version: u64,
    past: Past<T>,
}

enum Past<T: Contents> {
    Inverse(T::Edit),
    Snapshot(Arc<T>),
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Contents> Shared<T> {
    pub fn new(contents: T) -> Self {
        let id = CLOCK.fetch_add(1, Relaxed);
        let state = State { contents: Arc::new(contents), version: id, entries_left: 0, is_tracked: false };
        Self(Arc::new(Object { id, state: Mutex::new(state) }))
    }

    /// The contents as they are now. An edit has to copy them for as long as this is held.
    pub fn get(&self) -> Arc<T> {
        Arc::clone(&self.0.state.lock().contents)
    }

    /// A quick look, which must not reach the object again.
    pub fn with<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.0.state.lock().contents)
    }

    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// Changes with each edit, and changes back when that is undone.
    pub fn version(&self) -> u64 {
        self.0.state.lock().version
    }

    pub fn node(&self) -> Node {
        Arc::clone(&self.0) as Node
    }

    /// Changes an object that nothing else has seen yet.
    pub fn prepare(&self, change: impl FnOnce(&mut T)) {
        change(Arc::make_mut(&mut self.0.state.lock().contents));
    }

    pub fn edit(&self, heap: &Heap, edit: T::Edit) {
        let (mut ledger, mut state) = (heap.0.lock(), self.0.state.lock());
        // Only an edit can close a cycle.
        if !std::mem::replace(&mut state.is_tracked, true) {
            ledger.collector.track(Arc::downgrade(&self.0) as _);
        }
        let version = std::mem::replace(&mut state.version, CLOCK.fetch_add(1, Relaxed));
        if version < ledger.start {
            state.entries_left = EDITS_LISTED + state.contents.size() / 8;
        }
        let snapshot = (state.entries_left == 1).then(|| Arc::clone(&state.contents));
        let inverse = Arc::make_mut(&mut state.contents).apply(edit);
        if let Some(left) = state.entries_left.checked_sub(1) {
            state.entries_left = left;
            let past = snapshot.map_or(Past::Inverse(inverse), Past::Snapshot);
            ledger.edits.0.push(Box::new(Earlier { object: Arc::downgrade(&self.0), version, past }));
        }
    }
}

impl<T: Contents> Holder for Object<T> {
    fn visit(&self, visit: &mut dyn FnMut(Node)) {
        let contents = Arc::clone(&self.state.lock().contents);
        visit(contents);
    }

    fn clear(&self) {
        self.state.lock().contents = Arc::default();
    }
}

impl Heap {
    /// Starts a statement. Objects made from now on have no past, and their edits are not journalled.
    pub fn begin(&self) {
        self.0.lock().start = CLOCK.load(Relaxed);
    }

    /// Ends a statement.
    pub fn take_edits(&self) -> Edits {
        std::mem::take(&mut self.0.lock().edits)
    }

    /// Counts work that may have left cycles behind, and frees them once enough has been done to pay for the search.
    pub fn collect_if_due(&self, work: usize) {
        self.0.lock().collector.collect_if_due(work);
    }
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The objects that were edited, some more than once.
    pub fn object_ids(&self) -> impl Iterator<Item = u64> {
        self.0.iter().filter_map(|entry| entry.object_id())
    }

    /// Shows `visit` the values that were replaced, and gives the memory of the entries themselves.
    pub fn visit_kept(&self, visit: &mut dyn FnMut(&Value)) -> usize {
        self.0.iter().map(|entry| entry.visit_kept(visit)).sum()
    }

    pub fn revert(self) {
        self.0.into_iter().rev().for_each(Entry::revert);
    }
}

impl<T: Contents> Entry for Earlier<T> {
    fn object_id(&self) -> Option<u64> {
        Some(self.object.upgrade()?.id)
    }

    fn revert(self: Box<Self>) {
        let Some(object) = self.object.upgrade() else { return };
        let mut state = object.state.lock();
        state.version = self.version;
        match self.past {
            Past::Inverse(edit) => drop(Arc::make_mut(&mut state.contents).apply(edit)),
            Past::Snapshot(contents) => state.contents = contents,
        }
    }

    fn visit_kept(&self, visit: &mut dyn FnMut(&Value)) -> usize {
        match &self.past {
            Past::Inverse(edit) => T::visit_edit(edit, visit),
            Past::Snapshot(contents) => contents.visit_values(visit),
        }
        size_of::<Self>()
    }
}
