//! A few telling elements of a, against which a guess is refuted in a handful of reads.

use std::ops::Range;

use itertools::Itertools;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::Reading;
use crate::dtype::DType;
use crate::inspect::lanes::{self, BLOCK};

const SEGMENTS: usize = 64;
const AT_RANDOM: usize = 192;

/// An element by its place in row-major order.
#[derive(Clone, Copy)]
pub struct Probe {
    pub nth: usize,
    pub value: f64,
}

/// A high and a low value from all over the tensor, so that even a sparse one shows its content,
/// and then values at random.
pub fn choose(dtype: DType, bytes: &[u8]) -> Vec<Probe> {
    let count = bytes.len() / dtype.size();
    let mut random = Pcg64::seed_from_u64(0);
    let segments = SEGMENTS.min(count.div_ceil(4));
    let varied_block = |segment: usize| {
        let (start, end) = (count * segment / segments, count * (segment + 1) / segments);
        let middle = random.random_range(start..end);
        let blocks = (middle..end).step_by(BLOCK).chain((start..=middle).step_by(BLOCK));
        blocks.map(|from| landmarks(dtype, bytes, from..end.min(from + BLOCK))).find(|found| found.len() > 1)
    };
    let mut telling = (0..segments).filter_map(varied_block).collect_vec();
    telling.shuffle(&mut random);
    let places = telling.into_iter().flatten().chain(anywhere(count)).unique();
    places.map(|nth| Probe { nth, value: Reading::plain(dtype).value(bytes, nth) }).collect()
}

/// The same places every time, and all of them if they are few.
pub fn anywhere(count: usize) -> impl Iterator<Item = usize> {
    rand::seq::index::sample(&mut Pcg64::seed_from_u64(1), count, count.min(AT_RANDOM)).into_iter()
}

/// The distinct places of the least and the greatest finite value, and of one that is not finite.
pub fn landmarks(dtype: DType, bytes: &[u8], places: Range<usize>) -> Vec<usize> {
    let (mut least, mut greatest, mut odd) = ((f64::INFINITY, None), (f64::NEG_INFINITY, None), None);
    let mut block = [0.0; BLOCK];
    let pieces = bytes[places.start * dtype.size()..places.end * dtype.size()].chunks(BLOCK * dtype.size());
    for (start, piece) in places.step_by(BLOCK).zip(pieces) {
        for (nth, &mut value) in (start..).zip(lanes::widen(dtype, piece, &mut block)) {
            if !value.is_finite() {
                odd = Some(nth);
                continue;
            }
            least = if value < least.0 { (value, Some(nth)) } else { least };
            greatest = if value > greatest.0 { (value, Some(nth)) } else { greatest };
        }
    }
    [least.1, greatest.1, odd].into_iter().flatten().dedup().collect()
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
            self.misses += usize::from(a != b && !(a.is_nan() && b.is_nan()));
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
