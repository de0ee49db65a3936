//! What a tensor holds, from a stream over its elements in memory order.

use std::ops::ControlFlow;

use itertools::Itertools;

use super::histogram::{BINS, Bins, Histogram, Tally};
use super::lanes::{self, BLOCK};
use super::tiles::{Tile, Tiles};
use crate::backend::{TaskHandle, with_best_instructions};
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// Figures over the finite values, which are NaN if there are none. Complex values count by magnitude.
#[derive(Clone, Debug, PartialEq)]
pub struct Stats {
    /// An exact integer for an integer or bool tensor.
    pub min: Scalar,
    pub max: Scalar,
    pub mean: f64,
    /// Of the population.
    pub std: f64,
    pub health: Health,
    pub histogram: Histogram,
}

/// Counts of the values that usually mean trouble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub count: usize,
    pub nan: usize,
    pub inf: usize,
    pub zeros: usize,
}

impl Health {
    pub fn is_all_zeros(self) -> bool {
        self.count > 0 && self.zeros == self.count
    }

    #[inline(always)]
    fn of(values: &[f64]) -> Self {
        let count = |is: fn(f64) -> bool| values.iter().filter(|&&value| is(value)).count();
        let not_finite = count(|value| !value.is_finite());
        let nan = if not_finite > 0 { count(f64::is_nan) } else { 0 };
        Self { count: values.len(), nan, inf: not_finite - nan, zeros: count(|value| value == 0.0) }
    }

    /// Of a tile of `float32`, by their bits.
    fn of_singles(bytes: &[u8]) -> Self {
        let (singles, infinity) = (bytes.as_chunks().0, f32::INFINITY.to_bits());
        let [zeros, inf, nan] = with_best_instructions(
            #[inline(always)]
            || {
                let (mut zeros, mut inf, mut nan) = (0u32, 0u32, 0u32);
                for single in singles {
                    let magnitude = u32::from_le_bytes(*single) & (u32::MAX >> 1);
                    zeros += u32::from(magnitude == 0);
                    inf += u32::from(magnitude == infinity);
                    nan += u32::from(magnitude > infinity);
                }
                [zeros as usize, inf as usize, nan as usize]
            },
        );
        Self { count: singles.len(), nan, inf, zeros }
    }

    fn add(&mut self, other: Self, times: usize) {
        self.count += other.count * times;
        self.nan += other.nan * times;
        self.inf += other.inf * times;
        self.zeros += other.zeros * times;
    }
}

/// Two passes: the bins of the histogram depend on the first.
pub fn stats(tensor: &Tensor, task: &TaskHandle) -> Result<Stats> {
    let stream = Stream::new(tensor, task)?;
    let running = task.begin("stats", 2 * stream.distinct.nbytes());
    let progress = |bytes| running.advance(bytes);
    let Summary { health, moments, integers } = stream.summary(progress)?;
    if moments.count == 0.0 {
        let nan = Scalar::Float(f64::NAN);
        return Ok(Stats {
            min: nan,
            max: nan,
            mean: f64::NAN,
            std: f64::NAN,
            health,
            histogram: Histogram::default(),
        });
    }
    let (min, max) = match integers {
        Some((min, max)) => (Scalar::Int(min), Scalar::Int(max)),
        None if tensor.dtype().family() <= Family::Integer => {
            (Scalar::Int(moments.min as i128), Scalar::Int(moments.max as i128))
        }
        None => (Scalar::Float(moments.min), Scalar::Float(moments.max)),
    };
    let histogram = stream.histogram(Bins::between(moments.min, moments.max), progress)?;
    Ok(Stats { min, max, mean: moments.mean, std: moments.std(), health, histogram })
}

/// One cheap pass.
pub fn health(tensor: &Tensor, task: &TaskHandle) -> Result<Health> {
    let stream = Stream::new(tensor, task)?;
    let running = task.begin("checking", stream.distinct.nbytes());
    let mut total = Health::default();
    if tensor.dtype() == DType::F32 {
        // What is quantised decodes to this, and would take as long again to widen.
        stream.fold_tiles(
            |bytes| running.advance(bytes),
            Health::of_singles,
            |tile| total.add(tile, stream.repeats),
        )?;
        return Ok(total);
    }
    stream.fold(
        |bytes| running.advance(bytes),
        Health::default,
        #[inline(always)]
        |health, values, _| health.add(Health::of(values), 1),
        |tile| total.add(tile, stream.repeats),
    )?;
    Ok(total)
}

/// What no rearrangement of a tensor changes.
pub fn summary(tensor: &Tensor, task: &TaskHandle) -> Result<Summary> {
    Stream::new(tensor, task)?.summary(|_| ())
}

#[derive(Clone, Copy, Debug)]
pub struct Moments {
    count: f64,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl Default for Moments {
    fn default() -> Self {
        Self { count: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY, mean: 0.0, squares: 0.0 }
    }
}

impl Moments {
    pub fn std(self) -> f64 {
        (self.squares / self.count.max(1.0)).sqrt()
    }

    #[inline(always)]
    fn of(finite: &[f64]) -> Self {
        let (count, min, max) = (finite.len() as f64, lanes::min(finite), lanes::max(finite));
        // Dividing by a power of two is exact, and keeps the sum from overflowing.
        let mean =
            if min == max { min } else { lanes::sum(finite, |value| value / BLOCK as f64) / count * BLOCK as f64 };
        Self { count, min, max, mean, squares: lanes::sum(finite, |value| (value - mean) * (value - mean)) }
    }

    /// Chan's update, which stays accurate when the mean dwarfs the spread.
    fn add(&mut self, other: Self) {
        if other.count == 0.0 {
            return;
        }
        let (gap, share) = (other.mean - self.mean, other.count / (self.count + other.count));
        self.squares += other.squares + self.count * share * gap * gap;
        self.mean += gap * share;
        self.count += other.count;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub health: Health,
    pub moments: Moments,
    /// The extremes of 64-bit integers, which `f64` would round.
    integers: Option<(i128, i128)>,
}

impl Summary {
    #[inline(always)]
    fn of(dtype: DType, values: &mut [f64], bytes: &[u8]) -> Self {
        let health = Health::of(values);
        let finite = match health.nan + health.inf {
            0 => values.len(),
            _ => itertools::partition(values.iter_mut(), |value| value.is_finite()),
        };
        let words = bytes.as_chunks().0.iter();
        let integers = match dtype {
            DType::I64 => words.map(|&word| i64::from_le_bytes(word).into()).minmax().into_option(),
            DType::U64 => words.map(|&word| u64::from_le_bytes(word).into()).minmax().into_option(),
            _ => None,
        };
        Self { health, moments: Moments::of(&values[..finite]), integers }
    }

    fn add(&mut self, other: Self, times: usize) {
        self.health.add(other.health, times);
        self.moments.add(other.moments);
        self.integers = self.integers.into_iter().chain(other.integers).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

struct Stream<'a> {
    /// The elements in memory order, without the axes that only repeat them.
    distinct: Tensor,
    repeats: usize,
    task: &'a TaskHandle,
}

impl<'a> Stream<'a> {
    fn new(tensor: &Tensor, task: &'a TaskHandle) -> Result<Self> {
        let sorted = tensor.layout().permute(&tensor.layout().memory_order());
        let moving = sorted.axes().filter(|&(size, stride)| stride != 0 || size == 0);
        let (shape, strides): (Vec<_>, Vec<_>) = moving.map(|(size, stride)| (size, stride.abs())).unzip();
        let distinct = tensor.window(Layout::new(&shape, &strides, sorted.extent().start)?)?;
        Ok(Self { repeats: tensor.count() / distinct.count().max(1), distinct, task })
    }

    fn summary(&self, progress: impl Fn(usize) + Sync) -> Result<Summary> {
        let dtype = self.distinct.dtype();
        let mut total = Summary::default();
        self.fold(
            progress,
            Summary::default,
            #[inline(always)]
            |summary, values, bytes| summary.add(Summary::of(dtype, values, bytes), 1),
            |tile| total.add(tile, self.repeats),
        )?;
        Ok(total)
    }

    fn histogram(&self, bins: Bins, progress: impl Fn(usize) + Sync) -> Result<Histogram> {
        let mut counts = vec![0; BINS];
        self.fold(
            progress,
            Tally::new,
            #[inline(always)]
            |tally, values, _| bins.count(values, tally),
            |tile| {
                counts.iter_mut().zip(tile.totals()).for_each(|(total, count)| *total += count * self.repeats);
            },
        )?;
        Ok(Histogram { edges: bins.edges(), counts })
    }

    /// Gathers each tile's blocks into a `T`, and hands those to `merge`.
    fn fold<T: Send>(
        &self,
        progress: impl Fn(usize) + Sync,
        start: impl Fn() -> T + Sync,
        of_block: impl Fn(&mut T, &mut [f64], &[u8]) + Sync,
        merge: impl FnMut(T),
    ) -> Result<()> {
        let dtype = self.distinct.dtype();
        let of_tile = |bytes: &[u8]| {
            let (mut result, mut block) = (start(), [0.0; BLOCK]);
            for bytes in bytes.chunks(BLOCK * dtype.size()) {
                let values = lanes::widen(dtype, bytes, &mut block);
                with_best_instructions(
                    #[inline(always)]
                    || of_block(&mut result, values, bytes),
                );
            }
            result
        };
        self.fold_tiles(progress, of_tile, merge)
    }

    /// Hands `merge` what `of_bytes` makes of each tile. No mapped file is left resident.
    fn fold_tiles<T: Send>(
        &self,
        progress: impl Fn(usize) + Sync,
        of_bytes: impl Fn(&[u8]) -> T + Sync,
        mut merge: impl FnMut(T),
    ) -> Result<()> {
        let of_tile = |scratch: &mut Vec<u8>, tile: Tile| {
            let result = tile.read(&self.distinct, scratch, self.task, &of_bytes);
            progress(tile.count() * self.distinct.dtype().size());
            tile.release(&self.distinct)?;
            result
        };
        Tiles::new(&[self.distinct.layout()])?.fold(self.task, of_tile, |tile| {
            merge(tile);
            ControlFlow::Continue(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::fixtures::{normal, of_scalars, tensor};

    fn stats_of(tensor: &Tensor) -> Stats {
        stats(tensor, &TaskHandle::default()).unwrap()
    }

    #[test]
    fn a_strided_view_of_many_tiles_agrees_with_the_definitions() {
        let whole = tensor(DType::F64, &[300, 501], normal(1).map(|value| 1e9 + (value * 4.0).round()));
        let view = whole.narrow(1, 1, 500).unwrap().flip(&[0]).unwrap().permute(&[1, 0]).unwrap();
        let values = view.values(&TaskHandle::default()).unwrap().into_iter().map(Scalar::to_f64).collect_vec();
        let mean = values.iter().sum::<f64>() / 150_000.0;
        let std = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 150_000.0).sqrt();
        let found = stats_of(&view);
        assert!((found.mean - mean).abs() < 1e-5 && (found.std - std).abs() < 1e-7, "{found:?}");
        let Histogram { edges, counts } = found.histogram;
        let bin_of = |value: &f64| edges[1..BINS].partition_point(|edge| edge <= value);
        let expected = values.iter().counts_by(bin_of);
        assert_eq!(counts, (0..BINS).map(|bin| expected.get(&bin).copied().unwrap_or(0)).collect_vec());
    }

    #[test]
    fn what_is_not_finite_is_counted_apart() {
        let row = tensor(DType::F16, &[6], [f64::NAN, -0.0, f64::INFINITY, 4.0, f64::NEG_INFINITY, 2.0]);
        let repeated = row.broadcast_to(&[1_000_000_000_000, 6]).unwrap();
        let found = stats_of(&repeated);
        assert_eq!((found.min, found.max, found.mean), (Scalar::Float(0.0), Scalar::Float(4.0), 2.0));
        assert_eq!(found.histogram.counts.iter().sum::<usize>(), 3_000_000_000_000);
        assert_eq!(stats_of(&row).health, Health { count: 6, nan: 1, inf: 2, zeros: 1 });
        let singles = tensor(DType::F32, &[6], [f64::NAN, -0.0, f64::INFINITY, 4.0, f64::NEG_INFINITY, 2.0]);
        assert_eq!(health(&singles, &TaskHandle::default()).unwrap(), stats_of(&row).health);
        assert_eq!(health(&repeated, &TaskHandle::default()).unwrap(), found.health);
    }

    #[test]
    fn extreme_values_stay_exact() {
        let big = (1 << 62) + 1;
        let integers = stats_of(&of_scalars(DType::I64, &[2], [big, -big].map(Scalar::Int)));
        assert_eq!((integers.min, integers.max), (Scalar::Int(-big), Scalar::Int(big)));
        let widest = stats_of(&tensor(DType::F64, &[3], [f64::MIN, f64::MAX, f64::MAX])).histogram;
        assert_eq!((widest.counts[0], widest.counts[BINS - 1]), (1, 2));
        let constant = stats_of(&tensor(DType::F64, &[3], [0.1; 3]));
        assert_eq!((constant.mean, constant.std), (0.1, 0.0));
        assert!(stats_of(&tensor(DType::F32, &[0, 3], [])).mean.is_nan());
    }

    #[test]
    fn a_cancelled_scan_stops() {
        let task = TaskHandle::default();
        task.cancel();
        assert_eq!(stats(&tensor(DType::F32, &[4], normal(1)), &task).unwrap_err().message(), "interrupted");
    }
}
