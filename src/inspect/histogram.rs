//! Counting values into equal bins.

use super::lanes::BLOCK;

pub const BINS: usize = 32;

/// As in NumPy, a bin holds its lower edge, and the last one its upper edge too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    /// One more than the counts, or none if no value is finite.
    pub edges: Vec<f64>,
    pub counts: Vec<usize>,
}

/// The range is kept halved, so that its width cannot overflow.
#[derive(Clone, Copy)]
pub struct Bins {
    half_low: f64,
    half_step: f64,
    high: f64,
}

impl Bins {
    pub fn between(low: f64, high: f64) -> Self {
        let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
        Self { half_low: low / 2.0, half_step: (high / 2.0 - low / 2.0) / BINS as f64, high }
    }

    pub fn edges(self) -> Vec<f64> {
        (0..BINS).map(|bin| self.edge(bin as f64)).chain([self.high]).collect()
    }

    #[inline(always)]
    fn edge(self, bin: f64) -> f64 {
        2.0 * (self.half_low + bin * self.half_step)
    }

    /// Counts the finite ones of a block of values.
    #[inline(always)]
    pub fn count(self, values: &[f64], tally: &mut Tally) {
        // Adding this leaves a number's nearest integer in its low bits.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let per_step = self.half_step.recip();
        let mut bins = [0; BLOCK];
        for (bin, &value) in bins.iter_mut().zip(values) {
            // Comparing with the nearest edge is exact where truncating the quotient is not.
            let nearest = (value / 2.0 - self.half_low) * per_step + ROUNDER - ROUNDER;
            let found = if value < self.edge(nearest) { nearest - 1.0 } else { nearest };
            let found = if found < (BINS - 1) as f64 { found } else { (BINS - 1) as f64 };
            *bin = (if value.is_finite() { found } else { BINS as f64 } + ROUNDER).to_bits();
        }
        let (groups, tail) = bins[..values.len()].as_chunks::<TABLES>();
        for group in groups {
            tally.add(group);
        }
        tally.add(tail);
    }
}

/// Neighbours count into different tables, so that equal values do not wait for each other.
const TABLES: usize = 8;

/// Counts by bin. The slots past the last bin take what is not finite.
pub struct Tally([[u32; 2 * BINS]; TABLES]);

impl Tally {
    pub fn new() -> Self {
        Self([[0; 2 * BINS]; TABLES])
    }

    #[inline(always)]
    fn add(&mut self, bins: &[u64]) {
        for (table, &bin) in self.0.iter_mut().zip(bins) {
            table[bin as usize % (2 * BINS)] += 1;
        }
    }

    pub fn totals(&self) -> [usize; BINS] {
        std::array::from_fn(|bin| self.0.iter().map(|table| table[bin] as usize).sum())
    }
}
