//! Reductions, softmax and scans.

use itertools::iproduct;

use super::array::{Array, FLOATS, check, dense, layouts, rounding, small, varied};
use crate::backend::{Kernel, Lane, ReduceOp};
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;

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

/// Inputs that between them take every form of the specialised kernels, with the axes that they keep.
fn specialised_cases() -> [(Layout, usize); 11] {
    [
        (Layout::new(&[70_001], &[1], 3).unwrap(), 0),
        (dense(&[5, 1031]), 1),
        (dense(&[70, 8]), 1),
        (dense(&[70, 3]), 1),
        (dense(&[600, 12]).permute(&[1, 0]), 1),
        (dense(&[9000, 4]).permute(&[1, 0]), 1),
        (dense(&[2, 5, 1100]).permute(&[0, 2, 1]), 2),
        (dense(&[300, 37]).permute(&[1, 0]), 1),
        (dense(&[3, 5, 49]).permute(&[1, 0, 2]), 1),
        (Layout::new(&[8, 3, 40], &[1, 400, 8], 0).unwrap(), 1),
        (dense(&[3, 700]).flip(1), 1),
    ]
}

#[test]
#[ignore = "needs a GPU"]
fn specialised_reductions_in_every_form() {
    use ReduceOp::*;
    let ops = [Sum, Mean, Min, ArgMax, Variance { correction: 1.0, root: true }];
    for (op, dtype, (layout, kept)) in iproduct!(ops, FLOATS, specialised_cases()) {
        let (input, tolerance) = match op {
            Sum => (small(dtype, &layout), 0.0),
            Mean => (small(dtype, &layout), rounding(dtype, 0.0)),
            Variance { .. } => (varied(dtype, &layout), rounding(dtype, 4.0)),
            _ => (varied(dtype, &layout), 0.0),
        };
        let out = (if op == ArgMax { DType::I64 } else { dtype }, &layouts(&layout.shape()[..kept])[3]);
        check(Kernel::Reduce(op, Lane::F32), out, &[&input], tolerance);
    }
    check(Kernel::Reduce(Sum, Lane::F32), (DType::F32, &dense(&[9])), &[&small(DType::BF16, &dense(&[9, 600]))], 0.0);
}

#[test]
#[ignore = "needs a GPU"]
fn an_awkward_value_counts_wherever_it_lies() {
    use ReduceOp::*;
    let ops = [Sum, Max, ArgMin, ArgMax, Variance { correction: 0.0, root: false }];
    // Each row has the value one place further on, and every other has it twice.
    for (op, value) in iproduct!(ops, [f64::NAN, f64::INFINITY, f64::NEG_INFINITY]) {
        let values = (0..75 * 75).map(|n| Scalar::Float(if n % 76 == 0 || n % 150 == 70 { value } else { 0.1 }));
        let (input, dtype) = (Array::of(DType::F32, &dense(&[75, 75]), values), DType::F32);
        let result = if matches!(op, ArgMin | ArgMax) { DType::I64 } else { dtype };
        check(Kernel::Reduce(op, Lane::F32), (result, &dense(&[75])), &[&input], 0.0);
    }
    let tenths = Array::of(DType::F32, &dense(&[2, 1003]), [Scalar::Float(0.1)]);
    check(Kernel::Reduce(ops[4], Lane::F32), (DType::F32, &dense(&[2])), &[&tenths], 0.0);
}

#[test]
#[ignore = "needs a GPU"]
fn softmax_of_rows_of_every_length() {
    let shapes = [[70, 1], [40, 10], [33, 64], [5, 1031], [2, 8200], [1, 39_999], [1, 40_001]];
    for (nth, (shape, dtype)) in iproduct!(shapes, FLOATS.into_iter().chain([DType::F64])).enumerate() {
        let kernel = Kernel::Softmax { as_logarithm: (nth + nth / 4) % 2 == 1 };
        // A logarithm near 0 is the difference of larger numbers.
        let tolerance =
            if dtype == DType::F64 { 1e-9 } else { rounding(dtype, if shape[1] == 10 { 1e4 } else { 32.0 }) };
        for layout in layouts(&shape).iter().take(if shape[0] > 2 { 4 } else { 1 }) {
            check(kernel, (dtype, layout), &[&varied(dtype, layout)], tolerance);
        }
    }
    let (hidden, nan) = (f64::NEG_INFINITY, f64::NAN);
    let rows = [[hidden, hidden], [hidden, 3.0], [nan, 1.0], [-hidden, 1.0], [-6e4, -6e4], [0.0, -90.0]];
    for (dtype, as_logarithm) in iproduct!(FLOATS, [false, true]) {
        let values = rows.into_iter().flat_map(|[most, last]| [most; 200].into_iter().chain([last]));
        let input = Array::of(dtype, &dense(&[6, 201]), values.map(Scalar::Float));
        check(Kernel::Softmax { as_logarithm }, (dtype, &input.layout), &[&input], rounding(dtype, 8.0));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn scans_go_through_the_host() {
    for layout in layouts(&[4, 9]) {
        check(Kernel::Scan(ReduceOp::Sum, Lane::I64), (DType::I64, &layout), &[&small(DType::I8, &layout)], 0.0);
    }
}
