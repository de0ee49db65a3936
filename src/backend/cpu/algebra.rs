//! What sums, products and extremes need of a lane.

use std::marker::PhantomData;

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};

use super::elements::Unaligned;
use super::memory::LINE;
use super::mover::prefetch;

/// A type with addition and multiplication. `i64` wraps, and so serves for `u64` too.
pub trait Ring: Pod + Send + Sync {
    /// What long totals are kept in.
    type Wide: Ring;

    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;

    fn times(self, other: Self) -> Self;

    fn widen(self) -> Self::Wide;
}

macro_rules! ring {
    ($lane:ty, $wide:ty, $zero:expr, $one:expr, $plus:expr, $times:expr, $widen:expr) => {
        impl Ring for $lane {
            type Wide = $wide;

            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn widen(self) -> $wide {
                $widen(self)
            }
        }
    };
    ($lane:ty, $wide:ty, $zero:expr, $one:expr, $widen:expr) => {
        ring!($lane, $wide, $zero, $one, std::ops::Add::add, std::ops::Mul::mul, $widen);
    };
}

ring!(i64, i64, 0, 1, i64::wrapping_add, i64::wrapping_mul, i64::from);
ring!(f32, f64, 0.0, 1.0, f64::from);
ring!(f64, f64, 0.0, 1.0, f64::from);
ring!(Complex32, Complex64, Complex32::ZERO, Complex32::ONE, |z: Self| Complex64::new(z.re.into(), z.im.into()));
ring!(Complex64, Complex64, Complex64::ZERO, Complex64::ONE, Complex64::from);

/// A type with an order, and its two ends.
pub trait Ordered: Pod + PartialOrd + Send + Sync {
    const ENDS: [Self; 2];

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! ordered {
    ($($lane:ty: $least:ident $greatest:ident),*) => {
        $(impl Ordered for $lane {
            const ENDS: [Self; 2] = [Self::$least, Self::$greatest];
        })*
    };
}

ordered!(u8: MIN MAX, i32: MIN MAX, i64: MIN MAX, u64: MIN MAX, f32: NEG_INFINITY INFINITY, f64: NEG_INFINITY INFINITY);

/// A way to combine values whose grouping does not matter, rounding aside.
pub trait Monoid {
    type Value: Pod;
    type Total: Pod + Send;

    const NEUTRAL: Self::Total;

    fn lift(value: Self::Value) -> Self::Total;

    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;
}

pub struct Sum<T>(PhantomData<T>);

pub struct Product<T>(PhantomData<T>);

macro_rules! ring_monoid {
    ($name:ident, $neutral:ident, $combine:ident) => {
        impl<T: Ring> Monoid for $name<T> {
            type Value = T;
            type Total = T::Wide;

            const NEUTRAL: T::Wide = T::Wide::$neutral;

            #[inline(always)]
            fn lift(value: T) -> T::Wide {
                value.widen()
            }

            #[inline(always)]
            fn combine(a: T::Wide, b: T::Wide) -> T::Wide {
                a.$combine(b)
            }
        }
    };
}

ring_monoid!(Sum, ZERO, plus);
ring_monoid!(Product, ONE, times);

/// The greatest value if `MAX`, else the least. NaN wins.
pub struct Extreme<T, const MAX: bool>(PhantomData<T>);

impl<T: Ordered, const MAX: bool> Extreme<T, MAX> {
    #[inline(always)]
    pub fn beats(new: T, old: T) -> bool {
        let is_no_better = if MAX { new <= old } else { new >= old };
        !is_no_better & !old.is_nan()
    }
}

impl<T: Ordered, const MAX: bool> Monoid for Extreme<T, MAX> {
    type Value = T;
    type Total = T;

    const NEUTRAL: T = T::ENDS[!MAX as usize];

    #[inline(always)]
    fn lift(value: T) -> T {
        value
    }

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        if Self::beats(b, a) { b } else { a }
    }
}

/// Enough separate totals to keep the vector units busy.
pub const STRANDS: usize = 32;

/// Asks for the values that come some way after these. The processor's own guesses lag behind a loop this quick.
#[inline(always)]
pub fn read_ahead<T>(values: &[T; STRANDS]) {
    const DISTANCE: usize = 2 << 10;
    for line in (0..size_of_val(values)).step_by(LINE) {
        prefetch(values.as_ptr().cast::<u8>().wrapping_add(DISTANCE + line));
    }
}

/// Combines the `term` of each value in a row.
#[inline(always)]
pub fn fold_row<M: Monoid, T: Pod>(row: &[Unaligned<T>], term: impl Fn(T) -> M::Total) -> M::Total {
    let (mut strands, (chunks, rest)) = ([M::NEUTRAL; STRANDS], row.as_chunks::<STRANDS>());
    for chunk in chunks {
        read_ahead(chunk);
        for (strand, value) in strands.iter_mut().zip(chunk) {
            *strand = M::combine(*strand, term(value.0));
        }
    }
    let mut total = fold_strands(strands, M::combine);
    for value in rest {
        total = M::combine(total, term(value.0));
    }
    total
}

#[inline(always)]
pub fn fold_strands<T: Copy>(strands: [T; STRANDS], combine: impl Fn(T, T) -> T) -> T {
    // Hidden from the optimiser, which would narrow the loop that made them to suit the last steps here.
    let mut strands = std::hint::black_box(strands);
    for half in [16, 8, 4, 2, 1] {
        for i in 0..half {
            strands[i] = combine(strands[i], strands[i + half]);
        }
    }
    strands[0]
}
