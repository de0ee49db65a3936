//! One binding in the tree: a tensor, or a container with its entries grouped by their dotted names.

use std::collections::HashMap;

use itertools::Itertools;

use super::background::{Background, JobState};
use super::grouping::{Node, group, numbered};
use super::tree::is_same;
use crate::eval::listing::Listing;
use crate::eval::{self, Array, Value};
use crate::inspect::{self, Health};
use crate::tensor::Context;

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

pub struct Branch {
    pub name: String,
    /// What gives the listed entries: the name, or `dequantize` of it.
    pub code: String,
    pub value: Value,
    pub is_remote: bool,
    revision: u64,
    pub listing: Listing,
    /// The first is the root.
    pub nodes: Vec<Node>,
    /// The node of each row.
    pub leaves: Vec<usize>,
    rows_by_storage: HashMap<u64, Vec<usize>>,
    /// The first row that has not been scanned, and the last write that the scan knows of.
    unscanned: (usize, u64),
    scanning: Background<(usize, u64), Vec<Option<Trouble>>>,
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
    /// A quantised checkpoint is listed by its real weights.
    pub fn new(name: &str, value: &Value, context: &mut Context) -> Option<Self> {
        let real = value.origin().and_then(|_| eval::dequantize(context, value).ok()).filter(|real| real.weights > 0);
        let (code, listed) =
            real.map_or_else(|| (name.into(), value.clone()), |real| (format!("dequantize({name})"), real.value));
        let listing = is_listed(value).then(|| Listing::of(&listed))?;
        let stored = listing.rows.iter().enumerate().filter_map(|(nth, row)| Some((row.array()?.storage().id(), nth)));
        let (nodes, leaves) = group(name, &listing);
        let (name, value, rows_by_storage) = (name.to_owned(), value.clone(), stored.into_group_map());
        Some(Self {
            revision: value.revision(),
            is_remote: listing.rows.iter().filter_map(|row| row.array()).any(|array| array.storage().is_remote()),
            name,
            code,
            value,
            listing,
            nodes,
            leaves,
            rows_by_storage,
            unscanned: (0, 0),
            scanning: Background::default(),
        })
    }

    /// Whether this lists `value` as it is now.
    pub fn is_current(&self, value: &Value) -> bool {
        // A weight cannot be read once one of its parts has been written to.
        let is_whole = || {
            self.code == self.name
                || self.listing.rows.iter().filter_map(|row| row.array()).all(|array| array.storage().check().is_ok())
        };
        let step = |value: &Value| value.shown_as().map(|array| array.step().id);
        is_same(&self.value, value)
            && self.revision == value.revision()
            && is_whole()
            && step(&self.value) == step(value)
    }

    pub fn is_container(&self) -> bool {
        self.nodes[0].row.is_none()
    }

    /// A leaf's name within its container.
    pub fn whole_name(&self, node: usize) -> &str {
        self.nodes[node].row.filter(|_| node > 0).map_or(&self.name, |row| &self.listing.rows[row].name)
    }

    pub fn path(&self, node: usize) -> String {
        let named = self.ancestry(node).filter(|&above| above == node || !self.nodes[above].is_repeat);
        named.collect_vec().into_iter().rev().map(|node| &self.nodes[node].name).join(".")
    }

    pub fn holders(&self, storage_id: u64) -> impl Iterator<Item = (String, &Array)> {
        let rows = self.rows_by_storage.get(&storage_id).into_iter().flatten().map(|&row| &self.listing.rows[row]);
        rows.filter_map(|row| Some((format!("{}{}", self.code, row.subscript()), row.array()?)))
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
            if by_name {
                children.sort_by_key(|&child| numbered(&self.nodes[child].name));
            }
            pending.extend(children.into_iter().rev());
        }
        listed
    }

    /// The leaves under a node, folded or not.
    pub fn leaves_under(&self, node: usize) -> Vec<usize> {
        let mut pending = vec![node];
        let nodes =
            std::iter::from_fn(|| pending.pop().inspect(|&it| pending.extend(self.nodes[it].children.iter().rev())));
        nodes.filter(|&node| self.nodes[node].row.is_some()).collect()
    }

    /// How many rows have been scanned, while some remain. Only local files are scanned unasked.
    pub fn scanned(&self) -> Option<usize> {
        Some(self.unscanned.0)
            .filter(|&done| done < self.leaves.len() && self.value.origin().is_some() && !self.is_remote)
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
    holds_tensor || value.origin().is_some() || value.shown_as().is_some()
}
