//! The bound tensors as a tree by name: folded, sorted or searched, and scanned for trouble.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};

use super::branch::Branch;
use super::grouping::Node;
use super::keys::Motion;
use crate::eval::listing::Row;
use crate::eval::{Array, Value};
use crate::tensor::{Context, Step};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    File,
    Name,
    Size,
    Trouble,
}

/// A node of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    pub branch: usize,
    pub node: usize,
}

#[derive(Default)]
pub struct Tree {
    pub branches: Vec<Branch>,
    /// What is not folded away, in order.
    pub items: Vec<Item>,
    pub cursor: Option<usize>,
    /// The first item in sight, and how many are.
    pub sight: (usize, usize),
    pub order: Order,
    pub query: String,
}

impl Tree {
    /// Follows the bindings, and says whether they have changed. A container that has not keeps its folds and its scan.
    pub fn update<'a>(&mut self, bindings: impl Iterator<Item = (&'a str, &'a Value)>, context: &mut Context) -> bool {
        let current = self.current().map(|item| self.expression(item));
        let mut old: HashMap<_, _> = self.branches.drain(..).map(|branch| (branch.name.clone(), branch)).collect();
        let (count, mut unchanged) = (old.len(), 0);
        for (name, value) in bindings {
            let kept = old.remove(name).filter(|branch| branch.is_current(value)).map(Branch::noticing_writes);
            unchanged += usize::from(kept.is_some());
            self.branches.extend(kept.or_else(|| Branch::new(name, value, context)));
        }
        self.cursor = None;
        self.list();
        self.point_at(&current.unwrap_or_default());
        unchanged < count.max(self.branches.len())
    }

    pub fn has_container(&self) -> bool {
        self.branches.iter().any(Branch::is_container)
    }

    /// Whether items go by their whole names, rather than under their groups.
    pub fn is_flat(&self) -> bool {
        !self.query.is_empty() || matches!(self.order, Order::Size | Order::Trouble)
    }

    pub fn current(&self) -> Option<Item> {
        self.items.get(self.cursor?).copied()
    }

    pub fn node(&self, item: Item) -> &Node {
        &self.branches[item.branch].nodes[item.node]
    }

    pub fn row(&self, item: Item) -> Option<&Row> {
        Some(&self.branches[item.branch].listing.rows[self.node(item).row?])
    }

    /// The code for a leaf or a whole binding. A group within a container has only its dotted name.
    pub fn expression(&self, item: Item) -> String {
        let branch = &self.branches[item.branch];
        self.row(item).map_or_else(|| branch.path(item.node), |row| format!("{}{}", branch.code, row.subscript()))
    }

    /// Every tensor, with the branch and the row that hold it.
    pub fn arrays(&self) -> impl Iterator<Item = (&Branch, &Row, &Array)> {
        let rows = self.branches.iter().flat_map(|branch| branch.listing.rows.iter().map(move |row| (branch, row)));
        rows.filter_map(|(branch, row)| Some((branch, row, row.array()?)))
    }

    /// The code for each tensor in a storage.
    pub fn holders(&self, storage_id: u64) -> impl Iterator<Item = (String, &Array)> {
        self.branches.iter().flat_map(move |branch| branch.holders(storage_id))
    }

    pub fn name_of(&self, step: &Step) -> Option<String> {
        self.holders(step.storage_id).find(|(_, array)| array.step().id == step.id).map(|(name, _)| name)
    }

    /// Puts the cursor on the item with this expression, unfolding what hides it, or else on nothing.
    pub fn point_at(&mut self, expression: &str) {
        let candidates = self
            .branches
            .iter()
            .enumerate()
            .filter(|(_, branch)| [&branch.name, &branch.code].iter().any(|start| expression.starts_with(*start)));
        let mut items =
            candidates.flat_map(|(branch, held)| (0..held.nodes.len()).map(move |node| Item { branch, node }));
        let found = items.find(|&item| self.expression(item) == expression);
        if let Some(item) = found.filter(|item| !self.items.contains(item)) {
            self.branches[item.branch].reveal(item.node);
            self.list();
        }
        self.cursor = self.items.iter().position(|&item| Some(item) == found);
    }

    pub fn point_at_value(&mut self, value: &Value) {
        let holds = |item: &Item| item.node == 0 && is_same(&self.branches[item.branch].value, value);
        self.cursor = self.items.iter().position(holds).or(self.cursor);
    }

    /// Leaves the cursor where it is, or else puts it on the latest binding.
    pub fn point_at_something(&mut self) {
        self.cursor = self.cursor.or(self.items.iter().rposition(|item| item.node == 0));
    }

    /// Goes to an item. A group that the cursor is on already is folded or unfolded.
    pub fn click(&mut self, nth: usize) {
        let Some(&item) = self.items.get(nth) else { return };
        if self.cursor.replace(nth) == Some(nth) {
            self.branches[item.branch].nodes[item.node].is_open ^= true;
            self.list();
        }
    }

    /// Lists only the entries whose names fit `query`, and says whether the cursor has gone to the best.
    pub fn search(&mut self, query: &str) -> bool {
        if self.query == query {
            return false;
        }
        let current = self.current().map(|item| self.expression(item));
        query.clone_into(&mut self.query);
        self.list();
        match query {
            "" => self.point_at(&current.unwrap_or_default()),
            _ => self.cursor = (!self.items.is_empty()).then_some(0),
        }
        !query.is_empty()
    }

    pub fn sort_differently(&mut self) {
        self.order = match self.order {
            Order::File => Order::Name,
            Order::Name => Order::Size,
            Order::Size => Order::Trouble,
            Order::Trouble => Order::File,
        };
        self.list();
        self.cursor = (!self.items.is_empty()).then_some(0);
    }

    pub fn travel(&mut self, motion: Motion) {
        let (Some(at), Some(item)) = (self.cursor, self.current()) else {
            self.cursor = (!self.items.is_empty()).then_some(0);
            return;
        };
        let node = &mut self.branches[item.branch].nodes[item.node];
        let target = match motion {
            Motion::Left | Motion::Right if node.row.is_none() && node.is_open == (motion == Motion::Left) => {
                node.is_open ^= true;
                return self.list();
            }
            Motion::Left => {
                self.items.iter().position(|&other| other == Item { node: node.parent, ..item }).unwrap_or(at)
            }
            Motion::Right => at + usize::from(node.row.is_none()),
            _ => at.saturating_add_signed(motion.rows(self.sight.1)),
        };
        self.cursor = Some(target.min(self.items.len() - 1));
    }

    pub fn is_scanning(&self) -> bool {
        self.branches.iter().any(|branch| branch.scanned().is_some())
    }

    pub fn pause_scan(&mut self) {
        self.branches.iter_mut().for_each(Branch::pause_scan);
    }

    /// Carries on looking for trouble, and says whether there was any looking left to do.
    pub fn scan(&mut self) -> bool {
        let scanned = self.branches.iter_mut().find(|branch| branch.scanned().is_some()).map(Branch::scan).is_some();
        if scanned && self.order == Order::Trouble {
            self.list();
        }
        scanned
    }

    fn list(&mut self) {
        let current = self.current();
        let nodes = |(branch, held): (usize, &Branch)| {
            let nodes = if self.is_flat() { held.leaves_under(0) } else { held.unfolded(self.order == Order::Name) };
            nodes.into_iter().map(move |node| Item { branch, node })
        };
        let mut items = self.branches.iter().enumerate().flat_map(nodes).collect_vec();
        match self.order {
            _ if !self.query.is_empty() => items = self.matches(items),
            Order::Size => items.sort_by_key(|&item| Reverse(self.node(item).totals.bytes)),
            Order::Trouble => items.sort_by_key(|&item| Reverse(self.node(item).trouble)),
            Order::File | Order::Name => {}
        }
        self.cursor = items.iter().position(|&item| Some(item) == current);
        self.items = items;
    }

    /// Names that hold the query as it is come before those that only hold its letters.
    fn matches(&self, items: Vec<Item>) -> Vec<Item> {
        let pattern = Pattern::new(&self.query, CaseMatching::Smart, Normalization::Never, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::default(), Vec::new());
        let ranked = items.into_iter().filter_map(|item| {
            let name = self.branches[item.branch].whole_name(item.node);
            let score = pattern.score(Utf32Str::new(name, &mut buffer), &mut matcher)?;
            Some(((name != self.query, !name.contains(&self.query), Reverse(score)), item))
        });
        ranked.sorted_by_key(|&(rank, _)| rank).map(|(_, item)| item).collect()
    }
}

pub fn is_same(a: &Value, b: &Value) -> bool {
    a.object_id().is_some_and(|id| b.object_id() == Some(id))
}
