//! A container's entries as a tree: grouped by their dotted names, with layers of one shape under one node.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;

use super::branch::Trouble;
use crate::eval::listing::{Listing, Totals};

/// What follows this many dots in a name stays in one piece.
const DEEPEST: usize = 8;

/// Groups start unfolded, from the top down, while the tree has at most this many rows.
const UNFOLDED_ROWS: usize = 32;

/// The fewest layers of one shape that share a row.
const FEWEST_REPEATS: usize = 3;

#[derive(Default)]
pub struct Node {
    pub name: String,
    pub depth: usize,
    /// The root is its own.
    pub parent: usize,
    pub children: Vec<usize>,
    /// A leaf's row in the listing.
    pub row: Option<usize>,
    /// Whether it stands for its children, which are numbered layers of one shape. It is no part of their names.
    pub is_repeat: bool,
    pub totals: Totals,
    /// The worst that the scan has found here or below.
    pub trouble: Option<Trouble>,
    pub is_open: bool,
}

/// The nodes of a listing, of which the first is the root, and the node of each row.
pub fn group(name: &str, listing: &Listing) -> (Vec<Node>, Vec<usize>) {
    let mut nodes = vec![Node { name: name.to_owned(), totals: listing.totals, ..Node::default() }];
    if matches!(&listing.rows[..], [only] if only.keys.is_empty()) {
        nodes[0].row = Some(0);
        return (nodes, vec![0]);
    }
    let leaves = by_name(&mut nodes, listing);
    // A child comes after its parent, so going backwards finds its shape ready.
    let mut shapes = vec![0; nodes.len()];
    for node in (0..shapes.len()).rev() {
        sort_numbered(&mut nodes, node);
        let mut hasher = DefaultHasher::new();
        let row = nodes[node].row.map(|row| &listing.rows[row]);
        row.map(|row| (row.dtype(), row.array().map(|array| array.shape().to_vec()))).hash(&mut hasher);
        // Files list the entries of their layers in any order.
        let children = nodes[node].children.iter().map(|&child| (&nodes[child].name, shapes[child]));
        children.sorted().for_each(|child| child.hash(&mut hasher));
        shapes[node] = hasher.finish();
        gather_repeats(&mut nodes, node, &shapes, listing.rows.len() > UNFOLDED_ROWS);
    }
    unfold(&mut nodes);
    (nodes, leaves)
}

/// Adds a node for each row and for each group. A group that would hold one entry is left out.
fn by_name(nodes: &mut Vec<Node>, listing: &Listing) -> Vec<usize> {
    fn prefixes(name: &str) -> impl Iterator<Item = &str> {
        name.match_indices('.').take(DEEPEST).map(|(dot, _)| &name[..dot])
    }
    let sizes = listing.rows.iter().flat_map(|row| prefixes(&row.name)).counts();
    let add = |nodes: &mut Vec<Node>, parent: usize, name: &str, row| {
        let node = nodes.len();
        nodes[parent].children.push(node);
        nodes.push(Node { name: name.to_owned(), parent, row, ..Node::default() });
        node
    };
    let (mut groups, mut leaves) = (HashMap::new(), Vec::new());
    for (nth, row) in listing.rows.iter().enumerate() {
        let (totals, mut parent, mut start) = (Totals::of([row]), 0, 0);
        for prefix in prefixes(&row.name).filter(|prefix| sizes[prefix] > 1) {
            parent = *groups.entry(prefix).or_insert_with(|| add(nodes, parent, &prefix[start..], None));
            start = prefix.len() + 1;
            nodes[parent].totals = sum(nodes[parent].totals, totals);
        }
        let leaf = add(nodes, parent, &row.name[start..], Some(nth));
        nodes[leaf].totals = totals;
        leaves.push(leaf);
    }
    leaves
}

fn sum(mut a: Totals, b: Totals) -> Totals {
    a.tensors += b.tensors;
    a.parameters = a.parameters.saturating_add(b.parameters);
    a.bytes = a.bytes.saturating_add(b.bytes);
    a
}

/// What comes before a name's first number, that number, and what comes after it.
pub fn numbered(name: &str) -> (&str, Option<u64>, &str) {
    let (before, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    (before, rest[..rest.len() - after.len()].parse().ok(), after)
}

/// Puts layer 10 after layer 9, since files often sort their names as text. Other names keep their places.
fn sort_numbered(nodes: &mut [Node], parent: usize) {
    let mut children = std::mem::take(&mut nodes[parent].children);
    for run in children.chunk_by_mut(|&a, &b| numbered(&nodes[a].name).0 == numbered(&nodes[b].name).0) {
        run.sort_by_key(|&child| numbered(&nodes[child].name).1);
    }
    nodes[parent].children = children;
}

fn gather_repeats(nodes: &mut Vec<Node>, parent: usize, shapes: &[u64], gathers_leaves: bool) {
    let children = std::mem::take(&mut nodes[parent].children);
    let repeats = |&a: &usize, &b: &usize| {
        let ((before, number, after), next) = (numbered(&nodes[a].name), numbered(&nodes[b].name));
        let is_next = number.is_some_and(|number| next == (before, number.checked_add(1), after));
        is_next && shapes[a] == shapes[b] && (gathers_leaves || nodes[a].row.is_none())
    };
    for run in children.chunk_by(repeats).collect_vec() {
        if run.len() < FEWEST_REPEATS {
            nodes[parent].children.extend(run);
            continue;
        }
        let [(before, first, after), (_, last, _)] = [run[0], run[run.len() - 1]].map(|end| numbered(&nodes[end].name));
        let name = format!("{before}{}–{}{after}", first.unwrap_or(0), last.unwrap_or(0));
        let (totals, node) = (run.iter().map(|&child| nodes[child].totals).fold(Totals::default(), sum), nodes.len());
        nodes.push(Node { name, parent, children: run.to_vec(), is_repeat: true, totals, ..Node::default() });
        run.iter().for_each(|&child| nodes[child].parent = node);
        nodes[parent].children.push(node);
    }
}

/// Sets each node's depth, and opens as many whole levels as fit.
fn unfold(nodes: &mut [Node]) {
    let (mut level, mut rows) = (vec![0], 1);
    for depth in 0.. {
        let can_open = |node: &Node| !node.is_repeat && (depth == 0 || nodes[node.parent].is_open);
        let opening = level.iter().copied().filter(|&node| can_open(&nodes[node])).collect_vec();
        rows += opening.iter().map(|&node| nodes[node].children.len()).sum::<usize>();
        opening.into_iter().for_each(|node| nodes[node].is_open = depth == 0 || rows <= UNFOLDED_ROWS);
        level.iter().for_each(|&node| nodes[node].depth = depth);
        level = level.iter().flat_map(|&node| &nodes[node].children).copied().collect();
        if level.is_empty() {
            break;
        }
    }
}
