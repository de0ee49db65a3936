//! Frees objects that only hold each other, which counting references cannot.
//!
//! The method is CPython's trial deletion, and needs no list of roots. From the objects that were ever
//! edited, find all that they reach, and count the references among those. Whatever has more than that
//! is held from outside, and lives, with all that it reaches. The rest is emptied, which breaks its cycles.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};

use super::Value;

/// The least work between two searches.
const LEAST_CREDIT: usize = 256;

/// An allocation that can lie on a cycle.
pub type Node = Arc<dyn Holder>;

/// Something that holds values. A reference that it does not report can cause a leak, and nothing worse.
pub trait Holder: Send + Sync + 'static {
    fn visit_values(&self, _visit: &mut dyn FnMut(&Value)) {}

    /// Shows `visit` each node that it holds, once for each reference.
    fn visit(&self, visit: &mut dyn FnMut(Node)) {
        self.visit_values(&mut |value| value.node().into_iter().for_each(&mut *visit));
    }

    /// Lets go of all that it holds, if it can be edited.
    fn clear(&self) {}
}

#[derive(Default)]
pub struct Collector {
    tracked: Vec<Weak<dyn Holder>>,
    /// The work that is still to be done before the next search: as much as the last one took.
    credit: usize,
}

struct Vertex {
    node: Node,
    children: Vec<usize>,
    /// The references to it that the graph accounts for, this one included.
    known: usize,
}

impl Collector {
    pub fn track(&mut self, object: Weak<dyn Holder>) {
        // Most are short-lived, and need no search to be forgotten.
        if self.tracked.len() == self.tracked.capacity() {
            self.tracked.retain(|object| object.strong_count() > 0);
            self.tracked.reserve(self.tracked.len());
        }
        self.tracked.push(object);
    }

    pub fn collect_if_due(&mut self, work: usize) {
        self.credit = self.credit.checked_sub(work).unwrap_or_else(|| self.collect());
    }

    /// Gives the number of values that it had to look at and keep.
    fn collect(&mut self) -> usize {
        self.tracked.retain(|object| object.strong_count() > 0);
        let graph = self.graph();
        let mut is_live: Vec<_> = graph.iter().map(|vertex| Arc::strong_count(&vertex.node) > vertex.known).collect();
        let mut pending: Vec<_> = (0..graph.len()).filter(|&nth| is_live[nth]).collect();
        let mut cost = LEAST_CREDIT;
        while let Some(nth) = pending.pop() {
            cost += 8;
            graph[nth].node.visit_values(&mut |_| cost += 1);
            let children = graph[nth].children.iter().copied();
            pending.extend(children.filter(|&child| !std::mem::replace(&mut is_live[child], true)));
        }
        graph.iter().zip(is_live).filter(|(_, is_live)| !is_live).for_each(|(vertex, _)| vertex.node.clear());
        cost
    }

    fn graph(&self) -> Vec<Vertex> {
        let mut places = HashMap::new();
        let mut place = |graph: &mut Vec<Vertex>, node: Node| match places.entry(Arc::as_ptr(&node).addr()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                graph.push(Vertex { node, children: Vec::new(), known: 1 });
                *new.insert(graph.len() - 1)
            }
        };
        let mut graph = Vec::new();
        for object in self.tracked.iter().filter_map(Weak::upgrade) {
            place(&mut graph, object);
        }
        let mut next = 0;
        while let Some(parent) = graph.get(next).map(|vertex| Arc::clone(&vertex.node)) {
            parent.visit(&mut |child| {
                let child = place(&mut graph, child);
                graph[child].known += 1;
                graph[next].children.push(child);
            });
            next += 1;
        }
        graph
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.collect();
    }
}
