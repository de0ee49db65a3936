//! The product of two blocks. The `gemm` crate packs its inputs first, which only repays when both
//! are reused, so integers, and small or thin blocks, take plain loops.

use num_complex::{Complex32, Complex64};

use super::algebra::{Ring, STRANDS, fold_strands, read_ahead};
use super::isa::{Isa, vectorised};

/// With this few rows or columns, a product is thin.
pub const THIN: usize = 4;

/// With at most this many multiplications, a product is small.
pub const SMALL: usize = 4096;

#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    values: &'a [T],
    first: isize,
    size: [usize; 2],
    strides: [isize; 2],
}

impl<'a, T: Copy> Matrix<'a, T> {
    pub fn new(values: &'a [T], first: isize, size: [usize; 2], strides: [isize; 2]) -> Self {
        let spans = [0, 1].map(|axis| (size[axis] as isize - 1) * strides[axis]);
        assert!(first + spans[0].min(0) + spans[1].min(0) >= 0);
        assert!(first + spans[0].max(0) + spans[1].max(0) < values.len() as isize);
        Self { values, first, size, strides }
    }

    fn transposed(self) -> Self {
        Self { size: [self.size[1], self.size[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    #[inline(always)]
    fn position(&self, row: usize, column: usize) -> usize {
        (self.first + row as isize * self.strides[0] + column as isize * self.strides[1]) as usize
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> T {
        self.values[self.position(row, column)]
    }

    /// Whether rows are runs that are worth a vector loop.
    fn has_long_rows(&self) -> bool {
        self.strides[1] == 1 && self.size[1] >= 8
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &'a [T] {
        &self.values[self.position(row, 0)..][..self.size[1]]
    }
}

pub trait Gemm: Ring {
    /// Whether the library has a kernel for the type.
    const IS_PACKED: bool = true;
}

impl Gemm for f32 {}
impl Gemm for f64 {}
impl Gemm for Complex32 {}
impl Gemm for Complex64 {}

impl Gemm for i64 {
    const IS_PACKED: bool = false;
}

/// Adds `a @ b` to the row-major `sums`.
pub fn multiply<T: Gemm>(isa: Isa, sums: &mut [T], a: Matrix<T>, b: Matrix<T>) {
    let [m, n] = [a.size[0], b.size[1]];
    if m * n * a.size[1] <= SMALL && n <= 32 && a.size[1] <= 64 && b.strides[1] == 1 {
        vectorised!(isa, {
            let done = in_registers::<T, 16>(sums, a, b, 0);
            let done = in_registers::<T, 8>(sums, a, b, done);
            let done = in_registers::<T, 4>(sums, a, b, done);
            in_registers::<T, 1>(sums, a, b, done)
        });
    } else if T::IS_PACKED && m.min(n) > THIN {
        packed(sums, a, b);
    } else if a.has_long_rows() && b.transposed().has_long_rows() {
        let (few, many, steps) = if m <= n { (a, b.transposed(), [n, 1]) } else { (b.transposed(), a, [1, n]) };
        vectorised!(isa, {
            let done = by_dots::<T, THIN>(sums, steps, few, many, 0);
            let done = by_dots::<T, 2>(sums, steps, few, many, done);
            by_dots::<T, 1>(sums, steps, few, many, done)
        });
    } else if b.has_long_rows() {
        vectorised!(isa, by_rows(sums, a, b));
    } else if n == 1 && a.transposed().has_long_rows() {
        vectorised!(isa, by_rows(sums, b.transposed(), a.transposed()));
    } else if T::IS_PACKED && m * n * a.size[1] >= 1024 {
        packed(sums, a, b);
    } else {
        for (i, sums) in sums.chunks_exact_mut(n).enumerate() {
            for (j, sum) in sums.iter_mut().enumerate() {
                *sum = (0..a.size[1]).fold(*sum, |sum, k| sum.plus(a.at(i, k).times(b.at(k, j))));
            }
        }
    }
}

fn packed<T: Gemm>(sums: &mut [T], a: Matrix<T>, b: Matrix<T>) {
    let ([m, k], n) = (a.size, b.size[1]);
    assert!(sums.len() == m * n && b.size[0] == k);
    let (reads_sums, conjugates) = (true, false);
    // SAFETY: a `Matrix` lies within its values, and the sizes were just checked.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            m, n, k,
            sums.as_mut_ptr(), 1, n as isize, reads_sums,
            a.values.as_ptr().offset(a.first), a.strides[1], a.strides[0],
            b.values.as_ptr().offset(b.first), b.strides[1], b.strides[0],
            T::ONE, T::ONE, conjugates, conjugates, conjugates, gemm::Parallelism::None,
        );
    };
}

/// Works out the columns from `first` on, `N` at a time, and gives the first that is left. The rows of `b` are runs.
#[inline(always)]
fn in_registers<T: Ring, const N: usize>(sums: &mut [T], a: Matrix<T>, b: Matrix<T>, mut first: usize) -> usize {
    while first + N <= b.size[1] {
        for (i, sums) in sums.chunks_exact_mut(b.size[1]).enumerate() {
            let mut held = [T::ZERO; N];
            for k in 0..a.size[1] {
                let (scale, values) = (a.at(i, k), &b.values[b.position(k, first)..][..N]);
                held = std::array::from_fn(|j| held[j].plus(scale.times(values[j])));
            }
            sums[first..].iter_mut().zip(held).for_each(|(sum, held)| *sum = sum.plus(held));
        }
        first += N;
    }
    first
}

/// Adds the dot products of the rows of `few` from `first` on, `N` at a time, with each row of `many`, which is so
/// read only once. It gives the first row that is left. `steps` are the strides of the sums along the two.
#[inline(always)]
fn by_dots<T: Ring, const N: usize>(
    sums: &mut [T],
    steps: [usize; 2],
    few: Matrix<T>,
    many: Matrix<T>,
    mut first: usize,
) -> usize {
    while first + N <= few.size[0] {
        let rows: [_; N] = std::array::from_fn(|i| few.row(first + i).as_chunks::<STRANDS>());
        for j in 0..many.size[0] {
            let (other, mut strands) = (many.row(j).as_chunks::<STRANDS>(), [[T::ZERO; STRANDS]; N]);
            for (at, other) in other.0.iter().enumerate() {
                read_ahead(other);
                for (strands, row) in strands.iter_mut().zip(&rows) {
                    let row = &row.0[at];
                    for nth in 0..STRANDS {
                        strands[nth] = strands[nth].plus(row[nth].times(other[nth]));
                    }
                }
            }
            for (i, (strands, row)) in strands.into_iter().zip(rows).enumerate() {
                let sum = &mut sums[(first + i) * steps[0] + j * steps[1]];
                let rest = row.1.iter().zip(other.1).fold(*sum, |sum, (&a, &b)| sum.plus(a.times(b)));
                *sum = rest.plus(fold_strands(strands, T::plus));
            }
        }
        first += N;
    }
    first
}

/// Each row of sums gains every row of `b`, scaled. Several are read side by side, which memory serves faster.
#[inline(always)]
fn by_rows<T: Ring>(sums: &mut [T], a: Matrix<T>, b: Matrix<T>) {
    let done = add_rows::<T, 8>(sums, a, b, 0);
    add_rows::<T, 1>(sums, a, b, done);
}

/// Adds the rows of `b` from `first` on, `N` at a time, and gives the first that is left.
#[inline(always)]
fn add_rows<T: Ring, const N: usize>(sums: &mut [T], a: Matrix<T>, b: Matrix<T>, mut first: usize) -> usize {
    while first + N <= a.size[1] {
        for (i, sums) in sums.chunks_exact_mut(b.size[1]).enumerate() {
            let (mut scales, mut rows) = ([T::ZERO; N], [&b.values[..0]; N]);
            for k in 0..N {
                (scales[k], rows[k]) = (a.at(i, first + k), &b.row(first + k)[..sums.len()]);
            }
            for j in 0..sums.len() {
                let mut gain = scales[0].times(rows[0][j]);
                for k in 1..N {
                    gain = gain.plus(scales[k].times(rows[k][j]));
                }
                sums[j] = sums[j].plus(gain);
            }
        }
        first += N;
    }
    first
}
