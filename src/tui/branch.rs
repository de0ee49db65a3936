//! One binding in the tree: a tensor, or a container with its entries grouped by their dotted names.

use std::collections::HashMap;

use itertools::Itertools;

use super::background::{JobState, Later};
use super::tree::is_same;
use crate::eval::listing::{Listing, Totals};
use crate::eval::{Array, Value};
use crate::inspect::{self, Health};

/// What follows this many dots in a name stays in one piece.
const DEEPEST: usize = 8;

/// A container with more entries starts with its inner groups folded.
const UNFOLDED_ROWS: usize = 40;

/// About how much one background job scans, so that other jobs get their turn.
const SCAN_BYTES: usize = 256 << 20;

/// From the least to the most alarming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    AllZeros,
    Infinity,
    NaN,
    Unreadable,
}

#[derive(Default)]
pub struct Node {
    pub name: String,
    pub depth: usize,
    /// The root is its own.
    pub parent: usize,
    pub children: Vec<usize>,
    /// A leaf's row in the listing.
    pub row: Option<usize>,
    pub totals: Totals,
    /// The worst that the scan has found here or below.
    pub trouble: Option<Trouble>,
    pub is_open: bool,
}

pub struct Branch {
    pub name: String,
    pub value: Value,
    revision: u64,
    pub listing: Listing,
    /// The first is the root.
    pub nodes: Vec<Node>,
    /// The node of each row.
    pub leaves: Vec<usize>,
    rows_by_storage: HashMap<u64, Vec<usize>>,
    /// The first row that has not been scanned, and the last write that the scan knows of.
    unscanned: (usize, u64),
    scanning: Later<(usize, u64), Vec<Option<Trouble>>>,
}

impl Trouble {
    fn of(health: Health) -> Option<Self> {
        [(health.nan > 0, Self::NaN), (health.inf > 0, Self::Infinity), (health.is_all_zeros(), Self::AllZeros)]
            .into_iter()
            .find_map(|(applies, trouble)| applies.then_some(trouble))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::AllZeros => "zeros",
            Self::Infinity => "inf",
            Self::NaN => "NaN",
            Self::Unreadable => "unreadable",
        }
    }
}

impl Branch {
    pub fn new(name: &str, value: &Value) -> Option<Self> {
        let listing = is_listed(value).then(|| Listing::of(value))?;
        let stored = listing.rows.iter().enumerate().filter_map(|(nth, row)| Some((row.array()?.storage().id(), nth)));
        let (nodes, leaves) = group(name, &listing);
        let (name, value, rows_by_storage) = (name.to_owned(), value.clone(), stored.into_group_map());
        Some(Self {
            revision: value.revision(),
            name,
            value,
            listing,
            nodes,
            leaves,
            rows_by_storage,
            unscanned: (0, 0),
            scanning: Later::default(),
        })
    }

    /// Whether this lists `value` as it is now.
    pub fn is_current(&self, value: &Value) -> bool {
        let step = |value: &Value| value.as_array().map(|array| array.step().id);
        is_same(&self.value, value) && self.revision == value.revision() && step(&self.value) == step(value)
    }

    pub fn is_container(&self) -> bool {
        self.nodes[0].row.is_none()
    }

    /// A leaf's name within its container.
    pub fn whole_name(&self, node: usize) -> &str {
        self.nodes[node].row.filter(|_| node > 0).map_or(&self.name, |row| &self.listing.rows[row].name)
    }

    pub fn path(&self, node: usize) -> String {
        self.ancestry(node).collect_vec().into_iter().rev().map(|node| &self.nodes[node].name).join(".")
    }

    pub fn holders(&self, storage_id: u64) -> impl Iterator<Item = (String, &Array)> {
        let rows = self.rows_by_storage.get(&storage_id).into_iter().flatten().map(|&row| &self.listing.rows[row]);
        rows.filter_map(|row| Some((format!("{}{}", self.name, row.subscript()), row.array()?)))
    }

    pub fn reveal(&mut self, node: usize) {
        self.ancestry(node).skip(1).collect_vec().into_iter().for_each(|group| self.nodes[group].is_open = true);
    }

    /// The nodes in sight, from the top.
    pub fn unfolded(&self, by_name: bool) -> Vec<usize> {
        let (mut listed, mut pending) = (Vec::new(), vec![0]);
        while let Some(node) = pending.pop() {
            listed.push(node);
            let mut children = if self.nodes[node].is_open { self.nodes[node].children.clone() } else { Vec::new() };
            // Layer 10 comes after layer 9 in either order: files often sort their names as text.
            let number = |child: &usize| self.nodes[*child].name.parse::<u64>().ok();
            children.sort_by_key(|child| (number(child), Some(&self.nodes[*child].name).filter(|_| by_name)));
            pending.extend(children.into_iter().rev());
        }
        listed
    }

    /// How many rows have been scanned, while some remain. Only files are scanned unasked.
    pub fn scanned(&self) -> Option<usize> {
        Some(self.unscanned.0).filter(|&done| done < self.leaves.len() && self.value.origin().is_some())
    }

    pub fn scan(&mut self) {
        let mut bytes = 0;
        let rows = self.listing.rows[self.unscanned.0..].iter().take_while_inclusive(|row| {
            bytes = row.bytes().saturating_add(bytes + (64 << 10)).min(SCAN_BYTES);
            bytes < SCAN_BYTES
        });
        let batch = rows.map(|row| row.array().filter(|array| array.has_data()).cloned()).collect_vec();
        let elements = batch.iter().flatten().fold(0, |sum, array| array.count().saturating_add(sum));
        let outcome = self.scanning.get(self.unscanned, elements, move |task| {
            let trouble = |array: Array| inspect::health(&array, task).map_or(Some(Trouble::Unreadable), Trouble::of);
            Ok(batch.into_iter().map(|array| array.and_then(trouble)).collect())
        });
        let JobState::Done(Ok(found)) = outcome else { return };
        for trouble in found.clone() {
            for node in self.ancestry(self.leaves[self.unscanned.0]).collect_vec() {
                self.nodes[node].trouble = self.nodes[node].trouble.max(trouble);
            }
            self.unscanned.0 += 1;
        }
    }

    pub fn pause_scan(&mut self) {
        self.scanning.pause();
    }

    /// Starts the scan again if an entry has been written, or a write undone.
    pub fn noticing_writes(mut self) -> Self {
        let versions = self.listing.rows.iter().filter_map(|row| Some(row.array()?.storage().version()));
        let latest = versions.max().unwrap_or(0);
        if latest != self.unscanned.1 {
            self.unscanned = (0, latest);
            self.nodes.iter_mut().for_each(|node| node.trouble = None);
        }
        self
    }

    fn ancestry(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| (node > 0).then(|| self.nodes[node].parent))
    }
}

/// Whether the value holds a tensor, or comes from a file.
pub fn is_listed(value: &Value) -> bool {
    let mut holds_tensor = false;
    if !matches!(value, Value::Object(_)) {
        value.for_each_array(&mut |_| holds_tensor = true);
    }
    holds_tensor || value.origin().is_some()
}

/// The nodes of a listing, and the one for each row. A group that would hold one entry is left out.
fn group(name: &str, listing: &Listing) -> (Vec<Node>, Vec<usize>) {
    let mut nodes = vec![Node { name: name.to_owned(), is_open: true, totals: listing.totals, ..Node::default() }];
    if matches!(&listing.rows[..], [only] if only.keys.is_empty()) {
        nodes[0].row = Some(0);
        return (nodes, vec![0]);
    }
    fn prefixes(name: &str) -> impl Iterator<Item = &str> {
        name.match_indices('.').take(DEEPEST).map(|(dot, _)| &name[..dot])
    }
    let sizes = listing.rows.iter().flat_map(|row| prefixes(&row.name)).counts();
    let add = |nodes: &mut Vec<Node>, parent: usize, name: &str, row| {
        let (depth, node) = (nodes[parent].depth + 1, nodes.len());
        let is_open = depth == 1 || listing.rows.len() <= UNFOLDED_ROWS;
        nodes[parent].children.push(node);
        nodes.push(Node { name: name.to_owned(), depth, parent, row, is_open, ..Node::default() });
        node
    };
    let (mut groups, mut leaves) = (HashMap::new(), Vec::new());
    for (nth, row) in listing.rows.iter().enumerate() {
        let (totals, mut parent, mut start) = (Totals::of([row]), 0, 0);
        for prefix in prefixes(&row.name).filter(|prefix| sizes[prefix] > 1) {
            parent = *groups.entry(prefix).or_insert_with(|| add(&mut nodes, parent, &prefix[start..], None));
            start = prefix.len() + 1;
            let sum = &mut nodes[parent].totals;
            sum.tensors += totals.tensors;
            sum.parameters = sum.parameters.saturating_add(totals.parameters);
            sum.bytes = sum.bytes.saturating_add(totals.bytes);
        }
        let leaf = add(&mut nodes, parent, &row.name[start..], Some(nth));
        nodes[leaf].totals = totals;
        leaves.push(leaf);
    }
    (nodes, leaves)
}
