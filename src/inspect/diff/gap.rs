//! The difference between two tensors of one shape, measured on every element in constant memory.

use std::ops::ControlFlow;

use itertools::{Itertools, izip};

use super::region::Region;
use super::tolerance::{Tolerance, distance};
use crate::backend::TaskHandle;
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::inspect::lanes::{self, BLOCK};
use crate::inspect::tiles::{Tile, Tiles};
use crate::layout::Layout;
use crate::tensor::Tensor;

/// The figures are over the places where both are finite.
#[derive(Clone, Debug, Default)]
pub struct Gap {
    pub count: usize,
    pub mismatches: usize,
    /// The mismatches where either is NaN or infinite.
    pub not_finite: usize,
    /// Of those, the ones where b is NaN, and where it is infinite.
    pub nan: usize,
    pub inf: usize,
    pub first: Option<Mismatch>,
    /// The farthest mismatch; one that is not finite is farther than any.
    pub worst: Option<Mismatch>,
    /// Where the mismatches lie, in words.
    pub region: Option<String>,
    pub max_abs: f64,
    pub mean_abs: f64,
    pub rel_l2: f64,
    pub cosine: f64,
}

#[derive(Clone, Debug)]
pub struct Mismatch {
    pub index: Vec<usize>,
    pub a: Scalar,
    pub b: Scalar,
}

impl Gap {
    pub(super) fn measure(a: &Tensor, b: &Tensor, tolerance: Tolerance, task: &TaskHandle) -> Result<Self> {
        let both = Both { a, b, tiles: Tiles::new(&[a.layout(), b.layout()])?, task };
        if a.dtype() == b.dtype() && both.have_equal_bytes()? {
            return Ok(Self { count: a.count(), cosine: 1.0, ..Self::default() });
        }
        let (mut sums, mut region) = (Sums::default(), Region::new(a.shape()));
        let of_tile = |tile: &Tile, a_bytes: &[u8], b_bytes: &[u8]| {
            let (mut sums, mask) = Sums::of((a.dtype(), a_bytes), (b.dtype(), b_bytes), tolerance);
            let within = Layout::contiguous(&tile.shape)?;
            for nth in sums.first.iter_mut().chain(sums.worst.iter_mut().map(|(_, nth)| nth)) {
                *nth =
                    a.layout().ravel(&izip!(within.unravel(*nth), &tile.corner).map(|(at, to)| at + to).collect_vec());
            }
            let marks = (sums.mismatches > 0).then(|| Region::marks(tile, mask));
            Ok((sums, marks))
        };
        both.fold(of_tile, |(more, marks)| {
            sums.add(more);
            marks.into_iter().for_each(|marks| region.add(marks));
            ControlFlow::Continue(())
        })?;

        let mismatch = |nth: usize| -> Result<_> {
            let index = a.layout().unravel(nth);
            Ok(Mismatch { a: a.value_at(&index)?, b: b.value_at(&index)?, index })
        };
        let Lengths { a: a_length, b: b_length, between, cosine } = sums.lengths;
        let is_exact = between == 0.0;
        Ok(Self {
            count: a.count(),
            mismatches: sums.mismatches,
            not_finite: sums.not_finite,
            nan: sums.nan,
            inf: sums.inf,
            first: sums.first.map(mismatch).transpose()?,
            worst: sums.worst.map(|(_, nth)| mismatch(nth)).transpose()?,
            region: (sums.mismatches > 0)
                .then(|| region.describe(sums.mismatches, |axis| a.axis_label(axis).to_string())),
            max_abs: sums.max,
            mean_abs: sums.distances / sums.finite.max(1) as f64,
            rel_l2: if is_exact { 0.0 } else { between / a_length },
            cosine: if a_length > 0.0 && b_length > 0.0 && !is_exact {
                cosine.clamp(-1.0, 1.0)
            } else {
                is_exact.into()
            },
        })
    }

    /// `rel_l2`, where a NaN or an infinity out of place weighs as much as an unrelated value.
    pub fn error(&self) -> f64 {
        self.rel_l2.hypot((2.0 * self.not_finite as f64 / self.count.max(1) as f64).sqrt())
    }

    pub fn is_exact(&self) -> bool {
        self.mismatches == 0 && self.max_abs == 0.0
    }
}

struct Both<'a> {
    a: &'a Tensor,
    b: &'a Tensor,
    tiles: Tiles,
    task: &'a TaskHandle,
}

impl Both<'_> {
    /// The common case, at the speed of memory.
    fn have_equal_bytes(&self) -> Result<bool> {
        let mut equal = true;
        self.fold(
            |_, a, b| Ok(a == b),
            |tile_is_equal| {
                equal = tile_is_equal;
                if equal { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            },
        )?;
        Ok(equal)
    }

    fn fold<T: Send>(
        &self,
        map: impl Fn(&Tile, &[u8], &[u8]) -> Result<T> + Sync,
        merge: impl FnMut(T) -> ControlFlow<()>,
    ) -> Result<()> {
        let running = self.task.begin("comparing", self.a.nbytes());
        let of_tile = |(for_a, for_b): &mut (Vec<u8>, Vec<u8>), tile: Tile| {
            running.advance(tile.count() * self.a.dtype().size());
            tile.read(self.a, for_a, self.task, |a| tile.read(self.b, for_b, self.task, |b| map(&tile, a, b)))??
        };
        self.tiles.fold(self.task, of_tile, merge)
    }
}

type Elements<'a> = (DType, &'a [u8]);

#[derive(Default)]
struct Sums {
    finite: usize,
    mismatches: usize,
    not_finite: usize,
    nan: usize,
    inf: usize,
    /// Places count in row-major order.
    first: Option<usize>,
    worst: Option<(f64, usize)>,
    max: f64,
    distances: f64,
    lengths: Lengths,
}

/// Norms, which stay in range where their squares would not.
#[derive(Clone, Copy, Default)]
struct Lengths {
    a: f64,
    b: f64,
    between: f64,
    cosine: f64,
}

impl Lengths {
    #[inline(always)]
    fn of(a: &[f64], b: &[f64], distances: &[f64]) -> Self {
        let [a_length, b_length, between] =
            [lanes::dot(a, a), lanes::dot(b, b), lanes::dot(distances, distances)].map(f64::sqrt);
        Self { a: a_length, b: b_length, between, cosine: ratio(lanes::dot(a, b), a_length * b_length) }
    }

    /// For finite values of any size: each run is divided by its largest first.
    fn of_scaled(mut runs: [Vec<f64>; 3]) -> Self {
        let [a, b, between] = runs.each_mut().map(|run| {
            let peak = run.iter().fold(0.0, |peak, value| value.abs().max(peak));
            let unit = if peak == 0.0 || (1e-100..1e100).contains(&peak) { 1.0 } else { peak.min(f64::MAX) };
            run.iter_mut().for_each(|value| *value /= unit);
            unit
        });
        let scaled = Self::of(&runs[0], &runs[1], &runs[2]);
        Self { a: a * scaled.a, b: b * scaled.b, between: between * scaled.between, ..scaled }
    }

    fn add(&mut self, other: Self) {
        let (a, b) = (self.a.hypot(other.a), self.b.hypot(other.b));
        let cosine = [*self, other].iter().map(|part| part.cosine * ratio(part.a, a) * ratio(part.b, b)).sum();
        *self = Self { a, b, between: self.between.hypot(other.between), cosine };
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Sums {
    /// The sums of a tile, and which of its elements mismatch.
    fn of((a_dtype, a): Elements, (b_dtype, b): Elements, tolerance: Tolerance) -> (Self, Vec<bool>) {
        let (mut sums, mut mask) = (Self::default(), vec![false; a.len() / a_dtype.size()]);
        let mut blocks = [[0.0; BLOCK]; 3];
        let [for_a, for_b, distances] = &mut blocks;
        let family = a_dtype.family().max(b_dtype.family());
        // Below this length every value is finite, no square overflows, and `f64` holds every integer.
        let longest = if family <= Family::Integer { 2f64.powi(52) } else { 1e100 };
        let pieces = izip!(a.chunks(BLOCK * a_dtype.size()), b.chunks(BLOCK * b_dtype.size()), mask.chunks_mut(BLOCK));
        for (number, (a, b, mask)) in pieces.enumerate() {
            let distances = &mut distances[..mask.len()];
            let (a_values, b_values) = (lanes::widen(a_dtype, a, for_a), lanes::widen(b_dtype, b, for_b));
            let mut block = Self::of_reals(a_values, b_values, tolerance, distances, mask);
            let is_in_range = |length: f64| {
                length < longest
                    && (length > 1e-100 || a_dtype.size().max(b_dtype.size()) < 8 || family <= Family::Integer)
            };
            let is_plain = family != Family::Complex && is_in_range(block.lengths.a) && is_in_range(block.lengths.b);
            if !is_plain {
                block = Self::of_scalars((a_dtype, a), (b_dtype, b), tolerance, distances, mask);
            }
            block.mismatches = mask.iter().map(|&differs| usize::from(differs)).sum();
            let mut places = mask.iter().positions(|&differs| differs).map(|at| (distances[at], number * BLOCK + at));
            if block.mismatches > 0 && sums.worst.is_none_or(|(farthest, _)| block.max > farthest || !is_plain) {
                block.first = places.clone().next().map(|(_, nth)| nth);
                block.worst = places.by_ref().reduce(farther);
            }
            sums.add(block);
        }
        (sums, mask)
    }

    #[inline(always)]
    fn of_reals(a: &[f64], b: &[f64], tolerance: Tolerance, distances: &mut [f64], mask: &mut [bool]) -> Self {
        for (distance, differs, a, b) in izip!(&mut *distances, mask, a, b) {
            *distance = (a - b).abs();
            *differs = tolerance.is_exceeded(*distance, *a);
        }
        Self {
            finite: a.len(),
            max: lanes::max(distances),
            distances: lanes::sum(distances, |distance| distance),
            lengths: Lengths::of(a, b, distances),
            ..Self::default()
        }
    }

    fn of_scalars(a: Elements, b: Elements, tolerance: Tolerance, distances: &mut [f64], mask: &mut [bool]) -> Self {
        let (mut sums, mut runs) = (Self::default(), [(); 3].map(|()| Vec::with_capacity(2 * mask.len())));
        let [a, b] = [a, b].map(|(dtype, bytes)| bytes.chunks(dtype.size()).map(move |one| Scalar::read(dtype, one)));
        for (slot, differs, a, b) in izip!(distances, mask, a, b) {
            *differs = !tolerance.accepts(a, b);
            let Some(distance) = distance(a, b) else {
                *slot = f64::INFINITY;
                sums.not_finite += usize::from(*differs);
                sums.nan += usize::from(*differs && b.to_complex().is_nan());
                sums.inf += usize::from(*differs && b.to_complex().is_infinite());
                continue;
            };
            let (a, b) = (a.to_complex(), b.to_complex());
            *slot = distance;
            (sums.finite, sums.max, sums.distances) =
                (sums.finite + 1, sums.max.max(distance), sums.distances + distance);
            runs[0].extend([a.re, a.im]);
            runs[1].extend([b.re, b.im]);
            runs[2].push(distance);
        }
        Self { lengths: Lengths::of_scaled(runs), ..sums }
    }

    fn add(&mut self, other: Self) {
        self.finite += other.finite;
        self.mismatches += other.mismatches;
        self.not_finite += other.not_finite;
        self.nan += other.nan;
        self.inf += other.inf;
        self.first = self.first.into_iter().chain(other.first).min();
        self.worst = self.worst.into_iter().chain(other.worst).reduce(farther);
        self.max = self.max.max(other.max);
        self.distances += other.distances;
        self.lengths.add(other.lengths);
    }
}

/// Of two distances with their places, the greater, or else the earlier.
fn farther(one: (f64, usize), other: (f64, usize)) -> (f64, usize) {
    if other.0 > one.0 || (other.0 == one.0 && other.1 < one.1) { other } else { one }
}
