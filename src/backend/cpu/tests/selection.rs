use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::backend::{Ranking, SetFlags, TaskHandle};
use crate::dtype::{DType, Scalar};

fn as_indices(bytes: &[u8]) -> Vec<usize> {
    bytes.as_chunks().0.iter().map(|&index| i64::from_le_bytes(index) as usize).collect()
}

#[test]
fn a_ranking_is_that_of_a_stable_sort() {
    let mut random = Pcg64::seed_from_u64(1);
    for dtype in [DType::Bool, DType::I8, DType::U32, DType::I64, DType::U64, DType::F16, DType::F32, DType::F64] {
        for (length, count) in [(1, 1), (9, 9), (300, 300), (300, 100), (300, 7), (2100, 2100), (2100, 1)] {
            let mut bytes = vec![0; 2 * length * dtype.size()];
            for slot in bytes.chunks_mut(dtype.size()) {
                // Any bits, near ties and true ties.
                match random.random_range(0..4) {
                    0 if dtype != DType::Bool => random.fill(slot),
                    1 if dtype.is_inexact() => {
                        let special = [f64::NAN, -f64::NAN, -0.0, f64::INFINITY, 1.0 + 1e-15, 1.0 + 2e-15];
                        Scalar::Float(special[random.random_range(0..special.len())]).write(dtype, slot);
                    }
                    _ => Scalar::Int(random.random_range(-3..3)).cast(dtype).write(dtype, slot),
                }
            }
            for descending in [false, true] {
                let mut out = vec![0; 2 * count * 8];
                Ranking { dtype, length, count, descending }.run(&mut out, &bytes, &TaskHandle::default()).unwrap();
                let expected = bytes.chunks(length * dtype.size()).flat_map(|row| {
                    let values = row.chunks(dtype.size()).map(|bytes| Scalar::read(dtype, bytes)).collect_vec();
                    let compare = |a: Scalar, b: Scalar| {
                        let (x, y) = (a.to_f64(), b.to_f64());
                        let as_floats = x.partial_cmp(&y).unwrap_or(x.is_nan().cmp(&y.is_nan()));
                        a.as_integer().zip(b.as_integer()).map_or(as_floats, |(a, b)| a.cmp(&b))
                    };
                    let order = |&a: &usize, &b: &usize| match descending {
                        true => compare(values[b], values[a]),
                        false => compare(values[a], values[b]),
                    };
                    (0..length).sorted_by(order).take(count)
                });
                assert_eq!(as_indices(&out), expected.collect_vec(), "{dtype} {length} {count} {descending}");
            }
        }
    }
}

#[test]
fn set_flags_are_found_along_every_axis() {
    let (mut random, task) = (Pcg64::seed_from_u64(2), TaskHandle::default());
    for (shape, share) in [(&[0, 3][..], 1.0), (&[70], 0.5), (&[1, 5, 1], 1.0), (&[37, 3, 701], 0.3), (&[70_000], 1.0)]
    {
        let flags = (0..shape.iter().product()).map(|_| u8::from(random.random_bool(share)) * 2).collect_vec();
        let set = SetFlags::among(&flags, &task).unwrap();
        for (axis, &size) in shape.iter().enumerate() {
            let (step, mut out) = (shape[axis + 1..].iter().product(), vec![0; 8 * set.count()]);
            set.indices(&mut out, size, step, &task).unwrap();
            let expected = flags.iter().positions(|&flag| flag != 0).map(|nth| nth / step % size);
            assert_eq!(as_indices(&out), expected.collect_vec(), "{shape:?} {axis}");
        }
    }
}
