//! Matrix products. These run twice: with cuBLAS, and without.

use itertools::iproduct;

use super::array::{Array, FLOATS, GPU, check, dense, layouts, small};
use crate::backend::{self, Kernel, Lane, TaskHandle};
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;

fn check_product(dtype: DType, out: &Layout, factors: [&Layout; 2]) {
    let [a, b] = factors.map(|layout| small(dtype, layout));
    check(Kernel::Matmul(Lane::of(dtype)), (dtype, out), &[&a, &b], 0.0);
}

#[test]
#[ignore = "needs a GPU"]
fn of_every_dtype_and_layout() {
    let others = [DType::F64, DType::I8, DType::U64, DType::Bool, DType::F8E5M2, DType::C64];
    let sizes = [(130, 19, 70), (9, 70, 9), (1, 40, 1), (3, 0, 2), (5, 1, 20)];
    for (nth, (dtype, (m, k, n))) in iproduct!(FLOATS.into_iter().chain(others), sizes).enumerate() {
        let b = layouts(&[k, n])[nth / 2 % 4].broadcast_to(&[2, k, n]).unwrap();
        check_product(dtype, &layouts(&[2, m, n])[nth / 3 % 4], [&layouts(&[2, m, k])[nth % 4], &b]);
    }
    for (a, b, dtype) in iproduct!(layouts(&[9, 21]), layouts(&[21, 10]), [DType::F32, DType::F16, DType::F64]) {
        check_product(dtype, &dense(&[9, 10]), [&a, &b]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn of_stacks_and_of_sizes_that_are_split() {
    let heads = dense(&[3, 9, 2, 8]).permute(&[0, 2, 1, 3]);
    let weights = dense(&[8, 9]).broadcast_to(&[3, 2, 8, 9]).unwrap();
    for dtype in [DType::F32, DType::BF16, DType::I32] {
        check_product(dtype, &dense(&[3, 2, 9, 9]), [&heads, &heads.permute(&[0, 1, 3, 2])]);
        check_product(dtype, &dense(&[3, 2, 9, 9]), [&dense(&[3, 2, 9, 8]), &weights]);
        check_product(dtype, &dense(&[3, 2, 1, 9]), [&dense(&[3, 2, 1, 8]), &weights]);
    }
    for dtype in [DType::F16, DType::I32] {
        check_product(dtype, &dense(&[2, 11, 23]), [&dense(&[2, 11, 1100]), &dense(&[2, 1100, 23])]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn with_a_vector() {
    for (dtype, (long, deep)) in iproduct!(FLOATS, [(36, 520), (7, 333), (1, 9001)]) {
        for by_columns in [0, 1] {
            check_product(dtype, &dense(&[long, 1]), [&layouts(&[long, deep])[by_columns], &dense(&[deep, 1])]);
            check_product(dtype, &dense(&[1, long]), [&dense(&[1, deep]), &layouts(&[deep, long])[by_columns]]);
        }
    }
}

/// One running float32 sum of 2^18 tenths is off by 1 part in 400, and of 2^13 by 1 in 13,000.
#[test]
#[ignore = "needs a GPU"]
fn deep_sums_keep_their_accuracy() {
    let has_cublas = std::env::var_os("TX_CUBLAS").is_none_or(|setting| setting != "off");
    for (m, k, n) in [(1, 1 << 18, 1), (3, 1 << 18, 1), (1, 1 << 18, 4), (2, 1 << 16, 2), (9, 1 << 13, 9)] {
        let full = |shape: &[usize], value| Array::of(DType::F32, &dense(shape), [Scalar::Float(value)]).on(GPU);
        let (out, a, b) = (full(&[m, n], 0.0), full(&[m, k], 0.1), full(&[k, n], 1.0));
        let factors = [a.operand(), b.operand()];
        backend::run(Kernel::Matmul(Lane::F32), out.operand(), &factors, &TaskHandle::default()).unwrap();
        // cuBLAS sums in an order of its own, as it does for PyTorch.
        let tolerance = if has_cublas && m * n > 64 { 1e-4 } else { 1e-6 };
        for sum in out.bytes().chunks(4).map(|bytes| Scalar::read(DType::F32, bytes).to_f64()) {
            assert!((sum / (0.1 * k as f64) - 1.0).abs() < tolerance, "{sum} from {m}×{k} and {k}×{n}");
        }
    }
}
