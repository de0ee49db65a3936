//! The running state of each kind of reduction, for the kept places of one tile.

use std::ops::{Add, Div, Mul, Sub};

use num_complex::Complex64;

use super::algebra::{Extreme, Monoid, Ordered, Ring, Sum, fold_row};
use super::blocks::Orientation;
use super::elements::{Unaligned, elements, elements_mut};

/// Methods that take values are inlined into a caller compiled for the instruction set.
pub trait Fold: Send + Sized {
    type Value: bytemuck::Pod;

    fn new(places: usize) -> Self;

    /// Takes in a row of `length` values for each place.
    fn rows(&mut self, values: &[Unaligned<Self::Value>], length: usize);

    /// Takes in one value for each place.
    fn column(&mut self, values: &[Unaligned<Self::Value>]);

    /// Takes in the state of the values that come after these.
    fn merge(&mut self, later: Self);

    #[inline(always)]
    fn block(&mut self, block: &[u8], places: usize, orientation: Orientation) {
        let values = elements(block);
        match orientation {
            Orientation::Rows => self.rows(values, values.len() / places),
            Orientation::Columns => {
                for column in values.chunks_exact(places) {
                    self.column(column);
                }
            }
        }
    }

    /// Takes in blocks of one shape that follow one another, and lie as columns.
    #[inline(always)]
    fn group(&mut self, blocks: [&[u8]; GROUP], places: usize) {
        for block in blocks {
            self.block(block, places, Orientation::Columns);
        }
    }
}

/// How many blocks are best read side by side.
pub const GROUP: usize = 4;

/// Writes a result for each place.
pub fn write<T: bytemuck::Pod>(out: &mut [u8], results: impl IntoIterator<Item = T>) {
    elements_mut(out).iter_mut().zip(results).for_each(|(out, result)| out.0 = result);
}

pub struct Totals<M: Monoid>(pub Vec<M::Total>);

impl<M: Monoid> Fold for Totals<M> {
    type Value = M::Value;

    fn new(places: usize) -> Self {
        Self(vec![M::NEUTRAL; places])
    }

    #[inline(always)]
    fn rows(&mut self, values: &[Unaligned<M::Value>], length: usize) {
        for (total, row) in self.0.iter_mut().zip(values.chunks_exact(length)) {
            *total = M::combine(*total, fold_row::<M, _>(row, M::lift));
        }
    }

    #[inline(always)]
    fn column(&mut self, values: &[Unaligned<M::Value>]) {
        for (total, value) in self.0.iter_mut().zip(values) {
            *total = M::combine(*total, M::lift(value.0));
        }
    }

    /// Each total is loaded and stored once for the whole group.
    #[inline(always)]
    fn group(&mut self, blocks: [&[u8]; GROUP], places: usize) {
        let (totals, blocks) = (&mut self.0[..places], blocks.map(elements::<M::Value>));
        for start in (0..blocks[0].len()).step_by(places) {
            let [a, b, c, d] = blocks.map(|block| &block[start..][..places]);
            for ((((total, a), b), c), d) in totals.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                let (first, second) = (M::combine(M::lift(a.0), M::lift(b.0)), M::combine(M::lift(c.0), M::lift(d.0)));
                *total = M::combine(*total, M::combine(first, second));
            }
        }
    }

    fn merge(&mut self, later: Self) {
        self.0.iter_mut().zip(later.0).for_each(|(total, later)| *total = M::combine(*total, later));
    }
}

/// Where the first extreme is.
pub struct Winners<T, const MAX: bool> {
    best: Vec<T>,
    pub indices: Vec<i64>,
    seen: i64,
}

impl<T: Ordered, const MAX: bool> Fold for Winners<T, MAX> {
    type Value = T;

    fn new(places: usize) -> Self {
        Self { best: vec![Extreme::<T, MAX>::NEUTRAL; places], indices: vec![0; places], seen: 0 }
    }

    #[inline(always)]
    fn rows(&mut self, values: &[Unaligned<T>], length: usize) {
        const STRIDE: usize = 32;
        for ((best, index), row) in self.best.iter_mut().zip(&mut self.indices).zip(values.chunks_exact(length)) {
            let extreme = fold_row::<Extreme<T, MAX>, _>(row, |value| value);
            if Extreme::<T, MAX>::beats(extreme, *best) {
                let is_it = |value: &Unaligned<T>| ({ value.0 } == extreme) | { value.0 }.is_nan();
                let mut skipped = 0;
                for chunk in row.as_chunks::<STRIDE>().0 {
                    if chunk.iter().fold(false, |found, value| found | is_it(value)) {
                        break;
                    }
                    skipped += STRIDE;
                }
                let within = skipped + row[skipped..].iter().take_while(|value| !is_it(value)).count();
                (*best, *index) = (extreme, self.seen + within as i64);
            }
        }
        self.seen += length as i64;
    }

    #[inline(always)]
    fn column(&mut self, values: &[Unaligned<T>]) {
        let seen = self.seen;
        for ((best, index), value) in self.best.iter_mut().zip(&mut self.indices).zip(values) {
            let wins = Extreme::<T, MAX>::beats(value.0, *best);
            (*best, *index) = (if wins { value.0 } else { *best }, if wins { seen } else { *index });
        }
        self.seen += 1;
    }

    fn merge(&mut self, later: Self) {
        for (place, (best, index)) in later.best.into_iter().zip(later.indices).enumerate() {
            if Extreme::<T, MAX>::beats(best, self.best[place]) {
                (self.best[place], self.indices[place]) = (best, self.seen + index);
            }
        }
        self.seen += later.seen;
    }
}

/// A wide type that has a mean.
pub trait Field:
    Ring + Add<Output = Self> + Sub<Output = Self> + Mul<f64, Output = Self> + Div<f64, Output = Self>
{
    fn squared_length(self) -> f64;
}

impl Field for f64 {
    #[inline(always)]
    fn squared_length(self) -> f64 {
        self * self
    }
}

impl Field for Complex64 {
    #[inline(always)]
    fn squared_length(self) -> f64 {
        self.norm_sqr()
    }
}

/// Means and the summed squares of the distances from them, updated as Chan, Golub and LeVeque
/// do: in one pass over memory, and without cancellation.
pub struct Moments<T: Ring> {
    means: Vec<T::Wide>,
    pub squares: Vec<f64>,
    seen: f64,
}

/// Adds a group of `count` values, with their own mean and squares, to the moments of `seen` others.
#[inline(always)]
fn pool<W: Field>((mean, squares): (&mut W, &mut f64), seen: f64, group: (W, f64), count: f64) {
    let (distance, share) = (group.0 - *mean, count / (seen + count));
    *mean = *mean + distance * share;
    *squares += group.1 + (distance * (seen * share).sqrt()).squared_length();
}

impl<T: Ring<Wide: Field>> Fold for Moments<T> {
    type Value = T;

    fn new(places: usize) -> Self {
        Self { means: vec![T::Wide::ZERO; places], squares: vec![0.0; places], seen: 0.0 }
    }

    #[inline(always)]
    fn rows(&mut self, values: &[Unaligned<T>], length: usize) {
        for (moments, row) in self.means.iter_mut().zip(&mut self.squares).zip(values.chunks_exact(length)) {
            let mean = fold_row::<Sum<T>, _>(row, T::widen) / length as f64;
            let squares = fold_row::<Sum<f64>, _>(row, |value| (value.widen() - mean).squared_length());
            pool(moments, self.seen, (mean, squares), length as f64);
        }
        self.seen += length as f64;
    }

    #[inline(always)]
    fn column(&mut self, values: &[Unaligned<T>]) {
        let seen = self.seen;
        for (moments, value) in self.means.iter_mut().zip(&mut self.squares).zip(values) {
            pool(moments, seen, ({ value.0 }.widen(), 0.0), 1.0);
        }
        self.seen += 1.0;
    }

    fn merge(&mut self, later: Self) {
        let groups = later.means.into_iter().zip(later.squares);
        for (moments, group) in self.means.iter_mut().zip(&mut self.squares).zip(groups) {
            pool(moments, self.seen, group, later.seen);
        }
        self.seen += later.seen;
    }
}
