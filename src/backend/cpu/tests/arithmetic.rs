//! Casts, elementwise work, reductions, running totals and matrix products.

use itertools::Itertools;
use rand::RngExt;

use super::{Array, Dice, check};
use crate::backend::cpu::ops::Operation;
use crate::backend::cpu::run;
use crate::backend::{Binary, Kernel, Lane, MapOp, ReduceOp, TaskHandle, Unary};
use crate::dtype::DType::{self, *};
use crate::dtype::{Family, Scalar};
use crate::layout::Layout;

fn line(dice: &mut Dice, dtype: DType, len: usize) -> Array {
    dice.array(dtype, Layout::contiguous(&[len]).unwrap())
}

/// Values on and beside the limits of each integer and the ties of each float, then random bits.
fn hard_values(dice: &mut Dice, dtype: DType) -> Array {
    let ties = [1.0, 1.0625, 1.125, 1.75, 1.8125, 1.875, 1.0 + 1.0 / 256.0, 1.0 + 1.0 / 2048.0, 2.0 - 1.0 / 2048.0];
    let exponents = [-150, -134, -127, -25, -24, -17, -15, -10, -7, 0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 127, 128];
    let edges = exponents.into_iter().cartesian_product(ties).map(|(exponent, tie)| libm::ldexp(tie, exponent));
    let near = edges.flat_map(|edge| [edge, -edge, edge.next_up(), edge.next_down()]);
    let mut values = near.chain([0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]).map(Scalar::Float);
    let noise = line(dice, dtype, 1101);
    let mut noise_values = noise.stored();
    noise.clone().filled(|| values.next().or_else(|| noise_values.next()).unwrap())
}

#[test]
fn every_cast_is_the_scalar_cast() {
    let mut dice = Dice::new(1);
    for from in DType::ALL {
        let input = if from.size() == 1 { line(&mut dice, from, 1101) } else { hard_values(&mut dice, from) };
        for to in DType::ALL {
            check(Kernel::Map(MapOp::Cast, Lane::of(from)), &line(&mut dice, to, 1101), &[&input], 0.0);
        }
    }
}

#[test]
fn every_operation_gives_the_same_bits_with_every_instruction_set() {
    use {Binary::*, Unary::*};
    let unary = [
        Neg, Abs, Sign, Not, Floor, Ceil, Round, Trunc, Sqrt, Rsqrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin,
        Cos, Tanh, Sigmoid, Erf, IsNan, IsInf, IsFinite, Conj,
    ];
    let binary = [Add, Sub, Mul, Div, TruncDiv, Pow, Min, Max, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le, Gt, Ge];
    let ops = unary.map(|op| (MapOp::Unary(op), 1)).into_iter().chain(binary.map(|op| (MapOp::Binary(op), 2)));
    let mut dice = Dice::new(2);
    for dtype in [Bool, U8, I8, I16, U16, I32, I64, U64, F16, BF16, F32, F64, C64, C128] {
        let inputs = [hard_values(&mut dice, dtype), line(&mut dice, dtype, 1101), line(&mut dice, dtype, 1101)];
        for (op, arity) in ops.clone().chain([(MapOp::Where, 3)]) {
            if let Ok(step) = Operation::new(op, Lane::of(dtype)) {
                let out = line(&mut dice, if step.result == Bool { Bool } else { dtype }, 1101);
                check(Kernel::Map(op, Lane::of(dtype)), &out, &inputs.each_ref()[..arity], 0.0);
            }
        }
    }
}

#[test]
fn short_integers_of_mixed_dtypes_give_what_64_bits_would() {
    use Binary::*;
    let mut dice = Dice::new(10);
    for _ in 0..400 {
        let [a, b, out] = [(); 3].map(|()| {
            let dtype = dice.pick(&[Bool, U8, I8, I16, U16, I32, U32, F32]);
            line(&mut dice, dtype, 150)
        });
        check(Kernel::Map(MapOp::Binary(dice.pick(&[Add, Sub, Mul, Max, Lt])), Lane::I64), &out, &[&a, &b], 0.0);
    }
}

#[test]
fn elementwise_work_on_random_layouts_and_dtypes() {
    let mut dice = Dice::new(3);
    for _ in 0..120 {
        let (shape, lane) = (dice.shape(6000), dice.pick(&[Lane::I64, Lane::F32, Lane::F64, Lane::C64]));
        let (op, arity) = dice.pick(&[(MapOp::Cast, 1), (MapOp::Binary(Binary::Sub), 2), (MapOp::Where, 3)]);
        let [out, dtypes @ ..] = [(); 4].map(|()| dice.pick(&[lane.dtype(), lane.dtype(), U8, Bool, F16, F64]));
        let inputs = dtypes[..arity].iter().map(|&dtype| dice.input(dtype, &shape)).collect_vec();
        check(Kernel::Map(op, lane), &dice.output(out, &shape), &inputs.iter().collect_vec(), 0.0);
    }
}

#[test]
fn reductions_on_random_layouts() {
    use ReduceOp::*;
    let mut dice = Dice::new(4);
    let variance = Variance { correction: 1.0, root: true };
    for op in [Sum, Prod, Mean, Min, Max, ArgMin, ArgMax, Any, All, variance].into_iter().cycle().take(300) {
        let (dtype, shape) = match op {
            Prod => (dice.pick(&[I8, F64]), dice.shape(300)),
            Min | Max | ArgMin | ArgMax => (dice.pick(&[U8, I32, U64, F16, F32, F64]), dice.shape(10_000)),
            Mean | Variance { .. } => (dice.pick(&[F32, F64, C64]), dice.shape(10_000)),
            _ => (dice.pick(&[Bool, I16, F32, F64, C128]), dice.shape(10_000)),
        };
        let is_exact = !matches!(op, Sum | Prod | Mean | Variance { .. });
        let input =
            if is_exact && dice.0.random() { dice.input(dtype, &shape) } else { dice.small_numbers(dtype, &shape) };
        let result = match op {
            ArgMin | ArgMax => I64,
            Any | All => Bool,
            _ => Lane::of(dtype).dtype(),
        };
        let kept = dice.0.random_range(0..=shape.len());
        let tolerance = if is_exact { f64::MIN_POSITIVE } else { 1e-6 };
        check(Kernel::Reduce(op, Lane::of(dtype)), &dice.output(result, &shape[..kept]), &[&input], tolerance);
    }
}

#[test]
fn a_long_fold_is_split_into_parts_and_merged_in_order() {
    let mut dice = Dice::new(5);
    let mut input = line(&mut dice, F32, 300_001);
    input.target().bytes.fill(0);
    for at in [170_000, 290_000] {
        Scalar::Float(5.0).write(F32, &mut input.target().bytes[4 * at..]);
    }
    for (op, dtype) in [(ReduceOp::ArgMax, I64), (ReduceOp::Variance { correction: 0.0, root: true }, F32)] {
        check(Kernel::Reduce(op, Lane::F32), &dice.output(dtype, &[]), &[&input], 1e-8);
    }
}

#[test]
fn sums_keep_their_accuracy_over_many_terms() {
    let mut dice = Dice::new(6);
    for (dtype, kept, tolerance) in [(F32, 1, 1e-7), (F32, 16, 1e-7), (F64, 1, 1e-14), (F64, 16, 1e-14)] {
        let layout = Layout::new(&[kept, 100_000], &[1, kept as isize], 0).unwrap();
        let mut tenth = [0; 8];
        Scalar::Float(0.1).write(dtype, &mut tenth);
        let input = Array { memory: tenth[..dtype.size()].repeat(layout.count()), skew: 0, dtype, layout };
        let mut out = line(&mut dice, dtype, kept);
        run(Kernel::Reduce(ReduceOp::Sum, Lane::of(dtype)), out.target(), &[input.source()], &TaskHandle::default())
            .unwrap();
        assert!(out.stored().all(|sum| (sum.to_f64() / 1e4 - 1.0).abs() < tolerance), "{dtype} {kept}");
    }
}

#[test]
fn folding_no_elements_gives_the_neutral_value() {
    let mut dice = Dice::new(7);
    for op in [ReduceOp::Sum, ReduceOp::Prod, ReduceOp::Mean, ReduceOp::Any, ReduceOp::All] {
        for shape in [[3, 0, 5], [3, 5, 0]] {
            check(Kernel::Reduce(op, Lane::F32), &dice.output(F32, &[3]), &[&dice.input(F32, &shape)], 0.0);
        }
    }
}

#[test]
fn running_totals_on_random_layouts() {
    let mut dice = Dice::new(8);
    for _ in 0..80 {
        let (dtype, shape) = (dice.pick(&[I8, I64, F32, F64, C64]), dice.shape(8000));
        let op = if dtype.family() == Family::Integer && dice.0.random() { ReduceOp::Prod } else { ReduceOp::Sum };
        let input = dice.small_numbers(dtype, &shape);
        check(Kernel::Scan(op, Lane::of(dtype)), &dice.output(dtype, &shape), &[&input], 0.0);
    }
}

#[test]
fn softmax_on_random_layouts() {
    let mut dice = Dice::new(10);
    for _ in 0..40 {
        let ((dtype, tolerance), shape) = (dice.pick(&[(F16, 1e-3), (F32, 3e-7), (F64, 1e-13)]), dice.shape(6000));
        let (kernel, input) = (Kernel::Softmax { as_logarithm: dice.0.random() }, dice.small_numbers(dtype, &shape));
        check(kernel, &dice.output(dtype, &shape), &[&input], tolerance);
    }
}

#[test]
fn matrix_products_thin_and_thick() {
    let mut dice = Dice::new(9);
    let sizes = [[1, 1, 0], [3, 3, 3], [1, 40, 70], [40, 1, 70], [17, 19, 33], [5, 6, 530], [530, 5, 2], [2, 1030, 3]];
    for ([m, n, k], dtype) in sizes.into_iter().cartesian_product([Bool, I32, F16, F32, F32, F64, C64, C128]) {
        let batch = dice.pick(&[1, 2]);
        let (a, b) = (dice.small_numbers(dtype, &[batch, m, k]), dice.small_numbers(dtype, &[batch, k, n]));
        check(Kernel::Matmul(Lane::of(dtype)), &dice.output(dtype, &[batch, m, n]), &[&a, &b], f64::MIN_POSITIVE);
    }
}
