//! The product of two blocks. `matrixmultiply` packs its inputs first, which only repays when both
//! are reused, so integers and thin blocks take plain loops.

use matrixmultiply::CGemmOption::Standard;
use num_complex::{Complex32, Complex64};

use super::algebra::{Ring, STRANDS, fold_strands, read_ahead};
use super::isa::{Isa, vectorised};

/// With this few rows or columns, a product is thin.
pub const THIN: usize = 4;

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
    /// Adds `a @ b` to the row-major `sums`, if the library has a kernel for the type.
    fn packed(_sums: &mut [Self], _a: Matrix<Self>, _b: Matrix<Self>) -> bool {
        false
    }
}

impl Gemm for i64 {}

macro_rules! gemm {
    ($lane:ty, $gemm:ident($($option:expr),*), $one:expr) => {
        impl Gemm for $lane {
            fn packed(sums: &mut [Self], a: Matrix<Self>, b: Matrix<Self>) -> bool {
                let ([m, k], n) = (a.size, b.size[1]);
                assert!(sums.len() == m * n && b.size[0] == k);
                // SAFETY: a `Matrix` lies within its values, and the sizes were just checked.
                unsafe {
                    matrixmultiply::$gemm(
                        $($option,)* m, k, n, $one,
                        a.values.as_ptr().offset(a.first).cast(), a.strides[0], a.strides[1],
                        b.values.as_ptr().offset(b.first).cast(), b.strides[0], b.strides[1],
                        $one, sums.as_mut_ptr().cast(), n as isize, 1,
                    );
                }
                true
            }
        }
    };
}

gemm!(f32, sgemm(), 1.0);
gemm!(f64, dgemm(), 1.0);
gemm!(Complex32, cgemm(Standard, Standard), [1.0, 0.0]);
gemm!(Complex64, zgemm(Standard, Standard), [1.0, 0.0]);

/// Adds `a @ b` to the row-major `sums`.
pub fn multiply<T: Gemm>(isa: Isa, sums: &mut [T], a: Matrix<T>, b: Matrix<T>) {
    let [m, n] = [a.size[0], b.size[1]];
    if m.min(n) > THIN && T::packed(sums, a, b) {
        return;
    }
    if a.has_long_rows() && b.transposed().has_long_rows() {
        vectorised!(isa, by_dots(sums, a, b.transposed()));
    } else if b.has_long_rows() {
        vectorised!(isa, by_rows(sums, a, b));
    } else if n == 1 && a.transposed().has_long_rows() {
        vectorised!(isa, by_rows(sums, b.transposed(), a.transposed()));
    } else if m * n * a.size[1] < 1024 || !T::packed(sums, a, b) {
        for (i, sums) in sums.chunks_exact_mut(n).enumerate() {
            for (j, sum) in sums.iter_mut().enumerate() {
                *sum = (0..a.size[1]).fold(*sum, |sum, k| sum.plus(a.at(i, k).times(b.at(k, j))));
            }
        }
    }
}

/// Each sum gains the dot product of a row of `a` and one of `columns`.
#[inline(always)]
fn by_dots<T: Ring>(sums: &mut [T], a: Matrix<T>, columns: Matrix<T>) {
    for (i, sums) in sums.chunks_exact_mut(columns.size[0]).enumerate() {
        for (j, sum) in sums.iter_mut().enumerate() {
            let (row, column) = (a.row(i).as_chunks::<STRANDS>(), columns.row(j).as_chunks::<STRANDS>());
            let mut strands = [T::ZERO; STRANDS];
            for (row, column) in row.0.iter().zip(column.0) {
                read_ahead(row);
                read_ahead(column);
                for nth in 0..STRANDS {
                    strands[nth] = strands[nth].plus(row[nth].times(column[nth]));
                }
            }
            let rest = row.1.iter().zip(column.1).fold(*sum, |sum, (&a, &b)| sum.plus(a.times(b)));
            *sum = rest.plus(fold_strands(strands, T::plus));
        }
    }
}

/// Each row of sums gains every row of `b`, scaled.
#[inline(always)]
fn by_rows<T: Ring>(sums: &mut [T], a: Matrix<T>, b: Matrix<T>) {
    for (i, sums) in sums.chunks_exact_mut(b.size[1]).enumerate() {
        for k in 0..a.size[1] {
            let scale = a.at(i, k);
            for (sum, &value) in sums.iter_mut().zip(b.row(k)) {
                *sum = sum.plus(scale.times(value));
            }
        }
    }
}
