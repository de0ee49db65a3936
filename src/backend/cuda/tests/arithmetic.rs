//! Casts, elementwise operations, reductions and products.

use itertools::iproduct;

use super::array::{Array, check, dense, layouts};
use crate::backend::{Binary, Kernel, Lane, MapOp, ReduceOp, Unary};
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;

const LANES: [Lane; 5] = [Lane::I64, Lane::U64, Lane::F32, Lane::F64, Lane::C64];

/// Values at the edges of each dtype's range, and ties that show a second rounding.
fn edges() -> Vec<Scalar> {
    let floats = [0.0, 0.1, 0.5, 1.5, 2.5, 464.0, 465.0, 2_049.000_000_1, 65520.0, 6e-8, 1e-40, 3e9, 1e19, 1e39];
    let floats = floats.into_iter().chain([f64::INFINITY, f64::NAN]).flat_map(|x| [x, -x]).map(Scalar::Float);
    let integers = [1, 2, 3, 7, 63, 64, 257, (1 << 24) + (1 << 16) + 1, (1 << 53) + 1, 1 << 63];
    floats.chain(integers.into_iter().flat_map(|n| [n, -n]).map(Scalar::Int)).collect()
}

/// Small whole numbers, whose sums are exact in any order.
fn small(dtype: DType, layout: &Layout) -> Array {
    Array::of(dtype, layout, (0..1009).map(|n| Scalar::Int((n * n + n / 7) % 9 - 4)))
}

/// A GPU's `exp` and its kin are a few units in the last place from the CPU's.
fn last_places(lane: Lane) -> f64 {
    lane.dtype().float_format().map_or(0.0, |format| 16.0 * format.epsilon())
}

#[test]
#[ignore = "needs a GPU"]
fn casts_between_all_dtypes() {
    for (from, to) in iproduct!(DType::ALL, DType::ALL) {
        let cast = Kernel::Map(MapOp::Cast, Lane::of(from));
        let (edges, noise) = (Array::of(from, &dense(&[53]), edges()), Array::noise(from, &dense(&[2000]), 1));
        for input in [edges, noise] {
            check(cast, (to, &input.layout), &[&input], 0.0);
        }
    }
    for (from, lane) in iproduct!(DType::ALL, LANES) {
        let input = Array::of(from, &dense(&[52]), edges());
        check(Kernel::Map(MapOp::Cast, lane), (lane.dtype(), &input.layout), &[&input], 0.0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_elementwise_operation_in_every_lane() {
    use {Binary::*, Unary::*};
    let exact_unary = [Neg, Abs, Sign, Not, Floor, Ceil, Round, Trunc, Sqrt, IsNan, IsInf, IsFinite, Conj];
    let curves = [Rsqrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin, Acos, Atan];
    let more_curves = [Sinh, Cosh, Tanh, Sigmoid, Erf, Angle];
    let arithmetic = [Add, Sub, Mul, Div, FloorDiv, TruncDiv, Rem, Fmod, Min, Max];
    let logic = [And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le, Gt, Ge];
    let square = [edges().len(); 2];
    for lane in LANES {
        let along = |shape: &[usize]| Array::of(lane.dtype(), &dense(shape).broadcast_to(&square).unwrap(), edges());
        let (a, b) = (along(&[square[0], 1]), along(&[square[0]]));
        let map = |op, inputs: &[&Array], tolerance| {
            check(Kernel::Map(op, lane), (lane.dtype(), &layouts(&square)[3]), inputs, tolerance);
        };
        exact_unary.iter().for_each(|&op| map(MapOp::Unary(op), &[&a], 0.0));
        curves.iter().chain(&more_curves).for_each(|&op| map(MapOp::Unary(op), &[&a], last_places(lane)));
        arithmetic.iter().chain(&logic).for_each(|&op| map(MapOp::Binary(op), &[&a, &b], 0.0));
        [Pow, Atan2].iter().for_each(|&op| map(MapOp::Binary(op), &[&a, &b], last_places(lane)));
        map(MapOp::Where, &[&small(DType::Bool, &layouts(&square)[1]), &a, &b], 0.0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_reduction_however_the_work_is_shared() {
    use ReduceOp::*;
    let spreads = [Variance { correction: 1.0, root: false }, Variance { correction: 0.0, root: true }];
    let shapes: [(&[usize], usize); 7] =
        [(&[9001], 0), (&[3, 5000], 1), (&[70, 3], 1), (&[4, 5, 6, 7], 2), (&[3, 1], 1), (&[3], 1), (&[2, 0], 1)];
    for (op, (shape, kept)) in iproduct!([Sum, Mean, Min, Max, ArgMin, ArgMax, Any, All].iter().chain(&spreads), shapes)
    {
        if shape.contains(&0) && matches!(op, Min | Max | ArgMin | ArgMax) {
            continue;
        }
        for (dtype, layout) in [DType::F32, DType::F64, DType::I8, DType::U64].into_iter().zip(layouts(shape)) {
            let lane = if matches!(op, Mean | Variance { .. }) { Lane::F64 } else { Lane::of(dtype) };
            let result = if matches!(op, ArgMin | ArgMax) { DType::I64 } else { lane.dtype() };
            let tolerance = if matches!(op, Variance { .. }) { 1e-12 } else { 0.0 };
            check(
                Kernel::Reduce(*op, lane),
                (result, &layouts(&shape[..kept])[3]),
                &[&small(dtype, &layout)],
                tolerance,
            );
        }
    }
    let awkward =
        [1.0, f64::NAN, 2.0, f64::NAN, -3.0, f64::INFINITY, 0.5, 0.5, 2.0, -4.0, 2.0, -4.0].map(Scalar::Float);
    for (op, dtype) in iproduct!([Sum, Prod, Min, Max, ArgMin, ArgMax, All, spreads[0]], [DType::F16, DType::I32]) {
        let input = Array::of(dtype, &dense(&[3, 4]), awkward);
        check(Kernel::Reduce(op, Lane::of(dtype)), (dtype, &dense(&[3])), &[&input], 0.0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn matrix_products() {
    let dtypes = [DType::F32, DType::BF16, DType::F64, DType::I8, DType::U64, DType::Bool, DType::C64];
    let sizes = [(66, 19, 70), (1, 40, 1), (3, 0, 2)];
    for (nth, (dtype, (m, k, n))) in iproduct!(dtypes, sizes).enumerate() {
        let a = small(dtype, &layouts(&[2, m, k])[nth % 4]);
        let b = small(dtype, &layouts(&[k, n])[nth / 2 % 4].broadcast_to(&[2, k, n]).unwrap());
        check(Kernel::Matmul(Lane::of(dtype)), (dtype, &layouts(&[2, m, n])[nth / 3 % 4]), &[&a, &b], 0.0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn scans_go_through_the_host() {
    for layout in layouts(&[4, 9]) {
        check(Kernel::Scan(ReduceOp::Sum, Lane::I64), (DType::I64, &layout), &[&small(DType::I8, &layout)], 0.0);
    }
}
