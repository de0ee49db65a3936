//! The pairs of two compared models, as a tree by layer.

use std::ops::Range;

use itertools::Itertools;

use super::keys::Motion;
use crate::tensor::{ComparedEntry, ComparedModels, Severity};

/// Up to this many entries, every layer starts unfolded.
const FEW: usize = 16;

pub struct Pairs {
    pub models: ComparedModels,
    /// Runs of entries that share a layer, in order. An entry outside the layers is a run of its own.
    pub groups: Vec<Group>,
    /// What is not folded away.
    pub rows: Vec<Row>,
    pub cursor: usize,
    /// The first row in sight, and how many are.
    pub sight: (usize, usize),
    /// Whether it is the latest result, and so shows while the prompt has the focus.
    pub is_latest: bool,
}

pub struct Group {
    pub entries: Range<usize>,
    pub is_open: bool,
}

/// A group's own row, or that of one of its entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Row {
    pub group: usize,
    pub entry: Option<usize>,
}

impl Pairs {
    /// With the cursor on the first culprit.
    pub fn new(models: ComparedModels) -> Self {
        let runs = models.entries.chunk_by(|one, next| one.layer.is_some() && one.layer == next.layer);
        let ends = runs.scan(0, |end, run| Some(std::mem::replace(end, *end + run.len())..*end));
        let is_few = models.entries.len() <= FEW;
        let groups = ends.map(|entries| Group { entries, is_open: is_few }).collect();
        let mut pairs = Self { models, groups, rows: Vec::new(), cursor: 0, sight: (0, 0), is_latest: true };
        pairs.list();
        if let Some(culprit) = pairs.models.culprit {
            pairs.reveal(culprit);
        }
        pairs
    }

    pub fn current(&self) -> Option<Row> {
        self.rows.get(self.cursor).copied()
    }

    /// The entries that a row stands for.
    pub fn entries(&self, row: Row) -> &[ComparedEntry] {
        &self.models.entries[row.entry.map_or(self.groups[row.group].entries.clone(), |entry| entry..entry + 1)]
    }

    pub fn travel(&mut self, motion: Motion) {
        let Some(row) = self.current() else { return };
        match motion {
            Motion::Left | Motion::Right => self.fold(row.group, motion == Motion::Right),
            _ => self.cursor = self.cursor.saturating_add_signed(motion.rows(self.sight.1)).min(self.rows.len() - 1),
        }
    }

    /// Folds or unfolds the layer whose own row the cursor is on.
    pub fn toggle(&mut self) {
        if let Some(Row { group, entry: None }) = self.current() {
            self.fold(group, !self.groups[group].is_open);
        }
    }

    /// Goes to the next culprit, and round from the last. Says whether there is one.
    pub fn next_culprit(&mut self) -> bool {
        let after =
            self.current().map_or(0, |row| row.entry.map_or(self.groups[row.group].entries.start, |entry| entry + 1));
        let culprits = self.models.entries.iter().positions(|entry| entry.severity == Severity::Culprit);
        culprits.min_by_key(|&entry| (entry < after, entry)).map(|entry| self.reveal(entry)).is_some()
    }

    fn reveal(&mut self, entry: usize) {
        let group = self.groups.partition_point(|group| group.entries.end <= entry);
        self.fold(group, true);
        self.cursor = self.rows.iter().position(|row| row.entry == Some(entry)).unwrap_or(0);
    }

    fn fold(&mut self, group: usize, is_open: bool) {
        let before = self.current();
        self.groups[group].is_open = is_open;
        self.list();
        let place = |is_wanted: &dyn Fn(&Row) -> bool| self.rows.iter().position(is_wanted);
        self.cursor = place(&|&row| Some(row) == before).or(place(&|row| row.group == group)).unwrap_or(0);
    }

    fn list(&mut self) {
        let rows = |(nth, group): (usize, &Group)| {
            let is_layer = group.entries.len() > 1;
            let entries = group.entries.clone().filter(|_| group.is_open || !is_layer).map(Some);
            is_layer.then_some(None).into_iter().chain(entries).map(|entry| Row { group: nth, entry }).collect_vec()
        };
        self.rows = self.groups.iter().enumerate().flat_map(rows).collect();
    }
}
