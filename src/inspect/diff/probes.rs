//! A few telling elements of a, against which a guess is refuted in a handful of reads.

use std::ops::Range;

use itertools::Itertools;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::lazy;
use super::values::{Values, same};
use crate::backend::TaskHandle;
use crate::error::Result;
use crate::inspect::lanes::{self, BLOCK};
use crate::tensor::Tensor;

const SEGMENTS: usize = 64;
const AT_RANDOM: usize = 192;

/// An element by its place in row-major order.
#[derive(Clone, Copy)]
pub struct Probe {
    pub nth: usize,
    pub value: f64,
}

/// A high and a low value from all over the tensor, so that even a sparse one shows its content,
/// and then values at random. They come times a power of two that keeps their squares in range.
pub fn choose(values: Values, task: &TaskHandle) -> Result<(Vec<Probe>, f64)> {
    let tensor = values.bytes.tensor;
    let (count, mut random, mut telling) = (tensor.count(), Pcg64::seed_from_u64(0), Vec::new());
    let segments = SEGMENTS.min(count.div_ceil(4));
    for segment in 0..segments {
        let (start, end) = (count * segment / segments, count * (segment + 1) / segments);
        let middle = if end - start > BLOCK { random.random_range(start..end) } else { start };
        for from in (middle..end).step_by(BLOCK).chain((start..middle).step_by(BLOCK)) {
            let mut found = Vec::new();
            for_each_block(tensor, from..end.min(from + BLOCK), task, |start, block| found = landmarks(start, block))?;
            if found.len() > 1 {
                telling.push(found);
                break;
            }
        }
    }
    telling.shuffle(&mut random);
    let places = telling.into_iter().flatten().chain(anywhere(count)).unique().collect_vec();
    let sizes = places.iter().map(|&nth| values.get(nth).abs()).filter(|size| size.is_normal());
    let factor = match sizes.max_by(f64::total_cmp) {
        None | Some(1e-100..1e100) => 1.0,
        Some(peak) => (-peak.log2().round()).exp2(),
    };
    Ok((places.into_iter().map(|nth| Probe { nth, value: values.get(nth) * factor }).collect(), factor))
}

/// Shows `visit` the values at these places, a block at a time, with the place of each block.
pub fn for_each_block(
    tensor: &Tensor,
    places: Range<usize>,
    task: &TaskHandle,
    mut visit: impl FnMut(usize, &[f64]),
) -> Result<()> {
    const CHUNK: usize = 64 * BLOCK;
    let (dtype, mut bytes, mut block) = (tensor.dtype(), Vec::new(), [0.0; BLOCK]);
    for first in places.clone().step_by(CHUNK) {
        task.check()?;
        bytes.resize(CHUNK.min(places.end - first) * dtype.size(), 0);
        lazy::read(tensor, first, &mut bytes)?;
        for (start, piece) in (first..).step_by(BLOCK).zip(bytes.chunks(BLOCK * dtype.size())) {
            visit(start, lanes::widen(dtype, piece, &mut block));
        }
    }
    Ok(())
}

/// The same places every time, and all of them if they are few.
pub fn anywhere(count: usize) -> impl Iterator<Item = usize> {
    rand::seq::index::sample(&mut Pcg64::seed_from_u64(1), count, count.min(AT_RANDOM)).into_iter()
}

/// The distinct places of the least and the greatest finite value, and of one that is not finite.
fn landmarks(start: usize, block: &[f64]) -> Vec<usize> {
    let finite = (start..).zip(block).filter(|(_, value)| value.is_finite());
    let ends = finite.minmax_by(|one, other| one.1.total_cmp(other.1)).into_option();
    let ends = ends.into_iter().flat_map(|(least, greatest)| [least, greatest]).dedup_by(|one, other| one.1 == other.1);
    let odd = block.iter().position(|value| !value.is_finite()).map(|place| start + place);
    ends.map(|(nth, _)| nth).chain(odd).collect()
}

/// How well one run of values follows another, as it is and on the best straight line.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    pub count: usize,
    /// The pairs where a NaN or an infinity meets anything else.
    pub misses: usize,
    finite: f64,
    means: (f64, f64),
    /// These three are sums of products of distances from the means.
    a_spread: f64,
    b_spread: f64,
    joint_spread: f64,
    squares: f64,
    a_squares: f64,
}

impl Fit {
    pub fn of(pairs: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let mut fit = Self::default();
        pairs.into_iter().for_each(|(a, b)| fit.add(a, b));
        fit
    }

    pub fn add(&mut self, a: f64, b: f64) {
        self.count += 1;
        if !(a.is_finite() && b.is_finite()) {
            self.misses += usize::from(!same(a, b));
            return;
        }
        self.finite += 1.0;
        let (a_step, b_step, share) = (a - self.means.0, b - self.means.1, self.finite.recip());
        self.means = (self.means.0 + a_step * share, self.means.1 + b_step * share);
        self.a_spread += a_step * (a - self.means.0);
        self.b_spread += b_step * (b - self.means.1);
        self.joint_spread += a_step * (b - self.means.1);
        self.squares += (a - b) * (a - b);
        self.a_squares += a * a;
    }

    /// The share of a's variation that the best line leaves unexplained.
    pub fn unexplained(&self) -> f64 {
        match self.joint_spread / self.a_spread * (self.joint_spread / self.b_spread) {
            _ if self.a_spread == 0.0 => 0.0,
            explained if explained.is_finite() => (1.0 - explained).max(0.0),
            _ => 1.0,
        }
    }

    /// The squared error that the best line leaves. More pairs can only add to it.
    pub fn leftover(&self) -> f64 {
        self.unexplained() * self.a_spread
    }

    /// Whether the best line does much better than the values as they are.
    pub fn wants_scale(&self) -> bool {
        self.squares > 4.0 * self.leftover()
    }

    /// Whether the best line fits, and could halve an error of this size.
    pub fn is_worth_scaling(&self, error: f64) -> bool {
        self.unexplained() <= super::search::MOST_UNEXPLAINED && 3.0 * self.leftover() < error * error * self.a_squares
    }

    /// Of a.
    pub fn variance(&self) -> f64 {
        self.a_spread / self.finite.max(1.0)
    }

    /// The factor of the best line from a to b, if a varies.
    pub fn slope(&self) -> Option<f64> {
        (self.a_spread > 0.0).then(|| self.joint_spread / self.a_spread)
    }

    pub fn means(&self) -> (f64, f64) {
        self.means
    }

    /// An estimate of `Gap::error`.
    pub fn error(&self) -> f64 {
        let finite = if self.squares == 0.0 { 0.0 } else { self.squares / self.a_squares };
        (finite + 2.0 * self.misses as f64 / self.count.max(1) as f64).sqrt()
    }
}
