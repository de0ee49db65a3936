//! Finding the tensors that resemble a given one, without comparing it with all.
//!
//! A tensor's fingerprints are the lines of values that leave its first and its last corner along each
//! axis. Whatever is done to the other axes leaves such a line as it is, and noise or a scale leaves it
//! correlated. Lines are filed under samples of their signs, so that a look-up meets few strangers.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use crate::dtype::Scalar;
use crate::error::Result;
use crate::inspect::diff::lazy;
use crate::inspect::diff::moves::long_axes;
use crate::inspect::diff::probes::Fit;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// The most values in a line, and the fewest along an axis that make one.
const LONGEST: usize = 64;
const SHORTEST: usize = 8;

/// How many samples of its signs a line is filed under. Noise must spare one of them.
const KEYS: usize = 12;

/// The most lines that a look-up reads under one key. More only occur where a tensor is repeated.
const MOST_ALIKE: usize = 24;

/// The share of a line's variation that noise may be.
const MOST_UNEXPLAINED: f64 = 0.25;

/// The logarithm of the odds against chance that a match needs, beyond those of the search.
const LEAST_EVIDENCE: f64 = 10.0;

pub struct Line {
    is_last: bool,
    values: Vec<f32>,
}

impl Line {
    pub fn all_of(tensor: &Tensor) -> Result<Vec<Self>> {
        let (layout, count) = (tensor.layout(), tensor.count());
        let mut lines = Vec::new();
        let mut add = |is_last, line: Tensor, first: usize| -> Result<()> {
            let mut bytes = vec![0; LONGEST.min(line.count()) * line.dtype().size()];
            lazy::read(&line, first, &mut bytes)?;
            let values = bytes.chunks(line.dtype().size()).map(|one| Scalar::read(line.dtype(), one).to_f64() as f32);
            lines.push(Self { is_last, values: values.collect() });
            Ok(())
        };
        if count < 3 {
            return Ok(lines);
        }
        let axes = long_axes(tensor.shape());
        let last_corner = layout.position(&layout.unravel(count - 1));
        for &axis in axes.iter().filter(|&&axis| tensor.shape()[axis] >= SHORTEST).take(4) {
            let (size, stride) = (tensor.shape()[axis], layout.strides()[axis]);
            add(false, tensor.window(Layout::new(&[size], &[stride], layout.offset())?)?, 0)?;
            add(true, tensor.window(Layout::new(&[size], &[-stride], last_corner)?)?, 0)?;
        }
        // Short rows say little, and the flat order survives a reshape.
        if axes.last().is_some_and(|&axis| tensor.shape()[axis] < if axes.len() > 1 { LONGEST } else { SHORTEST }) {
            add(false, tensor.clone(), 0)?;
        }
        lines.retain(|line| line.changes(LONGEST) >= 2);
        Ok(lines)
    }

    pub fn is_last(&self) -> bool {
        self.is_last
    }

    /// How often the first `length` values differ from the one before.
    fn changes(&self, length: usize) -> usize {
        self.values
            .iter()
            .take(length)
            .tuple_windows()
            .filter(|(a, b)| a != b && a.is_finite() && b.is_finite())
            .count()
    }

    /// Which of the first `length` values lie above their median.
    fn signs(&self, length: usize) -> u64 {
        let values = &self.values[..length];
        let median = *values.to_vec().select_nth_unstable_by(length / 2, f32::total_cmp).1;
        values.iter().rfold(0, |signs, &value| signs << 1 | u64::from(value > median))
    }

    /// The logarithm of the odds against `other` starting like this line by chance.
    fn evidence(&self, other: &Self) -> f64 {
        let fit = Fit::of(self.values.iter().zip(&other.values).map(|(&a, &b)| (a.into(), b.into())));
        if fit.unexplained() > MOST_UNEXPLAINED || fit.misses > 0 {
            return 0.0;
        }
        // Of two lines that correlate as well, the one with the very values is the better.
        let bonus = if fit.wants_scale() { 0.0 } else { 2.0 };
        bonus - 0.5 * (self.changes(LONGEST) - 1) as f64 * fit.unexplained().max(1e-14).ln()
    }
}

pub struct Index {
    /// Each with the entry that it is from.
    lines: Vec<(usize, Line)>,
    lengths: BTreeSet<usize>,
    masks: Vec<u64>,
    filed: HashMap<(usize, usize, u64), Vec<usize>>,
}

impl Index {
    pub fn new(lines: Vec<(usize, Line)>) -> Self {
        let bits = (lines.len().max(1).ilog2() as usize + 1).clamp(6, 18);
        let mut random = Pcg64::seed_from_u64(0);
        let mask = |_| rand::seq::index::sample(&mut random, LONGEST, bits).into_iter().map(|bit| 1 << bit).sum();
        let lengths = lines.iter().map(|(_, line)| line.values.len()).collect();
        let mut index = Self { lines, lengths, masks: (0..KEYS).map(mask).collect(), filed: HashMap::new() };
        let keys = index
            .lines
            .iter()
            .enumerate()
            .flat_map(|(nth, (_, line))| index.keys(line, line.values.len()).zip(std::iter::repeat(nth)));
        index.filed = keys.into_group_map();
        index
    }

    fn keys(&self, line: &Line, length: usize) -> impl Iterator<Item = (usize, usize, u64)> {
        // The signs of a short line repeat, so that every mask samples as many.
        let signs = line.signs(length);
        let repeated = (0..LONGEST).step_by(length).fold(0, |repeated, shift| repeated | signs << shift);
        self.masks.iter().enumerate().map(move |(nth, mask)| (length, nth, repeated & mask))
    }

    /// The entries that share a line with these, each with the evidence at its two corners together.
    pub fn matches<'a>(&self, lines: impl Iterator<Item = &'a Line>) -> Vec<(usize, f64)> {
        let least = LEAST_EVIDENCE + (self.lines.len() as f64).ln();
        let mut found = HashMap::<usize, [f64; 2]>::new();
        for line in lines {
            let keys = self.lengths.range(..=line.values.len()).flat_map(|&length| self.keys(line, length));
            let alike = keys.filter_map(|key| self.filed.get(&key)).flat_map(|filed| filed.iter().take(MOST_ALIKE));
            for (entry, other) in alike.unique().map(|&nth| &self.lines[nth]) {
                if let Some(evidence) = Some(other.evidence(line)).filter(|&evidence| evidence > least) {
                    let best = &mut found.entry(*entry).or_default()[usize::from(line.is_last)];
                    *best = best.max(evidence);
                }
            }
        }
        let totals = found.into_iter().map(|(entry, [first, last])| (entry, first + last));
        totals.sorted_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0))).collect()
    }
}
