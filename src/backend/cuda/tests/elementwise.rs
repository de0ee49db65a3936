//! Casts and elementwise operations.

use itertools::iproduct;

use super::array::{Array, FLOATS, GPU, check, dense, layouts, small};
use crate::backend::{Binary, Kernel, Lane, MapOp, TaskHandle, Unary, cuda};
use crate::dtype::DType::{self, BF16, Bool, F16, F32, F64};
use crate::dtype::Scalar;
use crate::layout::Layout;

const LANES: [Lane; 5] = [Lane::I64, Lane::U64, Lane::F32, Lane::F64, Lane::C64];

/// Values at the edges of each dtype's range, and ties that show a second rounding.
fn edges() -> Vec<Scalar> {
    let floats = [0.0, 0.1, 0.5, 1.5, 2.5, 464.0, 465.0, 2_049.000_000_1, 65520.0, 6e-8, 1e-40, 3e9, 1e19, 1e39];
    let floats = floats.into_iter().chain([f64::INFINITY, f64::NAN]).flat_map(|x| [x, -x]).map(Scalar::Float);
    let integers = [1, 2, 3, 7, 63, 64, 257, (1 << 24) + (1 << 16) + 1, (1 << 53) + 1, 1 << 63];
    floats.chain(integers.into_iter().flat_map(|n| [n, -n]).map(Scalar::Int)).collect()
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
    // The last of these is the one that takes whole packs.
    for (lane, out) in LANES.map(|lane| (lane, 3)).into_iter().chain([(Lane::F32, 0)]) {
        let along = |shape: &[usize]| Array::of(lane.dtype(), &dense(shape).broadcast_to(&square).unwrap(), edges());
        let (a, b) = (along(&[square[0], 1]), along(&[square[0]]));
        let map = |op, inputs: &[&Array], tolerance| {
            check(Kernel::Map(op, lane), (lane.dtype(), &layouts(&square)[out]), inputs, tolerance);
        };
        exact_unary.iter().for_each(|&op| map(MapOp::Unary(op), &[&a], 0.0));
        curves.iter().chain(&more_curves).for_each(|&op| map(MapOp::Unary(op), &[&a], last_places(lane)));
        arithmetic.iter().chain(&logic).for_each(|&op| map(MapOp::Binary(op), &[&a, &b], 0.0));
        [Pow, Atan2].iter().for_each(|&op| map(MapOp::Binary(op), &[&a, &b], last_places(lane)));
        map(MapOp::Where, &[&small(Bool, &layouts(&square)[out / 2]), &a, &b], 0.0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn packs_of_every_specialised_dtype_however_they_lie() {
    let (add, dtypes) = (Kernel::Map(MapOp::Binary(Binary::Add), Lane::F32), [F32, F16, BF16, Bool]);
    for (out, a, b) in iproduct!(dtypes, dtypes, dtypes) {
        let [a, b] = [(a, 1), (b, 2)].map(|(dtype, seed)| Array::noise(dtype, &dense(&[203]), seed));
        check(add, (out, &a.layout), &[&a, &b], 0.0);
    }
    for (shape, dtype) in iproduct!([[2, 8200], [37, 12], [5, 263]], FLOATS) {
        let padded = |offset| Layout::new(&shape, &[shape[1].next_multiple_of(4) as isize + 4, 1], offset).unwrap();
        let repeated = [&[][..], &[shape[1]], &[shape[0], 1]].map(|small| dense(small).broadcast_to(&shape).unwrap());
        let a = Array::noise(dtype, &padded(8), 1);
        for layout in [&layouts(&shape)[..], &repeated, &[padded(4), padded(2)]].concat() {
            check(add, (dtype, &padded(0)), &[&a, &Array::noise(dtype, &layout, 2)], 0.0);
        }
        check(add, (dtype, &padded(1)), &[&a, &a], 0.0);
        check(Kernel::Map(MapOp::Cast, Lane::F32), (BF16, &padded(0)), &[&a], 0.0);
        let (mask, number) = (small(Bool, &padded(0)), small(F32, &repeated[0]));
        check(Kernel::Map(MapOp::Where, Lane::F32), (dtype, &padded(0)), &[&mask, &a, &number], 0.0);
        let two = Array::of(dtype, &repeated[0], [Scalar::Int(2)]);
        check(Kernel::Map(MapOp::Binary(Binary::Pow), Lane::F32), (dtype, &padded(0)), &[&a, &two], 0.0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_interruption_stops_long_work_between_launches() {
    let (task, x) = (TaskHandle::default(), small(F64, &dense(&[1 << 14])).on(GPU));
    let out = x.on(GPU);
    task.cancel();
    let negate = Kernel::Map(MapOp::Unary(Unary::Neg), Lane::F64);
    assert_eq!(cuda::run(negate, out.operand(), &[x.operand()], &task).unwrap_err().message(), "interrupted");
    let (before, after) = (x.bytes(), out.bytes());
    assert!(before[..8] != after[..8] && before[1 << 16..] == after[1 << 16..]);
}
