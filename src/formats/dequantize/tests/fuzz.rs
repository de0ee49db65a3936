//! Checkpoints whose shapes, dtypes, layouts and settings are damaged: each decodes or stays as it is, and none panics.

use std::{env, panic};

use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;

const ROUNDS: u64 = 200;

const NUMBERS: [i64; 10] = [-1, 0, 1, 2, 3, 4, 8, 9, 32, i64::MAX];

fn mutate(checkpoint: &mut Checkpoint, random: &mut Pcg64) {
    let number = *NUMBERS.choose(random).unwrap();
    let part = &mut checkpoint.tensors.choose_mut(random).unwrap().1;
    let (mut dtype, mut shape) = (part.dtype(), part.shape().to_vec());
    let axis = random.random_range(0..shape.len().max(1));
    match random.random_range(0..9) {
        0 => dtype = *DType::ALL.choose(random).unwrap(),
        1 if !shape.is_empty() => shape[axis] = number.clamp(0, 40) as usize,
        2 if !shape.is_empty() => drop(shape.remove(axis)),
        3 => shape.insert(axis, random.random_range(0..3)),
        4 if !shape.is_empty() => return *part = part.flip(&[axis]).unwrap(),
        5 if !shape.is_empty() => return *part = part.swap_axes(0, axis).unwrap(),
        6 => return checkpoint.settings[*["bits", "group_size", "num_bits"].choose(random).unwrap()] = number.into(),
        7 if let Some(node) = checkpoint.nodes.first_mut() => {
            let key = *["axis", "block_size", "K", "N", "bits"].choose(random).unwrap();
            return node.ints.insert(0, (key.into(), number));
        }
        _ => {}
    }
    let most = *[2.0, 200.0, 4e9].choose(random).unwrap();
    *part = tensor(dtype, &shape, &(0..50).map(|_| random.random_range(0.0..most)).collect_vec());
}

/// Whether a weight was found. Any range of it must be that part of the whole, and any element what its derivation gives.
fn exercise(checkpoint: &Checkpoint, random: &mut Pcg64) -> bool {
    let (root, report) = checkpoint.dequantized();
    for weight in root.leaves().into_iter().filter_map(|(_, entry)| entry.as_tensor()) {
        let storage = weight.storage();
        let mut whole = vec![0; storage.len()];
        if !storage.is_encoded() || whole.is_empty() || storage.read_at(0, &mut whole).is_err() {
            continue;
        }
        normal_error(weight, &TaskHandle::default()).unwrap();
        storage.release(0..whole.len());
        for _ in 0..4 {
            let start = random.random_range(0..whole.len());
            let mut part = vec![0; random.random_range(0..=whole.len() - start)];
            storage.read_at(start, &mut part).unwrap();
            assert_eq!(part, whole[start..][..part.len()]);

            let index = weight.layout().unravel(random.random_range(0..weight.count()));
            let made = derivation(weight, &index).unwrap().unwrap();
            let value = made.steps.iter().fold(made.code.number, |value, &(op, number, _)| match op {
                Op::Subtract => value - number,
                Op::Multiply => value * number,
                Op::Divide => value / number,
                Op::Add => value + number,
            });
            assert!(value.is_nan() || f64::from(value) == weight.value_at(&index).unwrap().to_f64());
            if let Some((code, Meaning::Plus(plus))) = made.code.code {
                assert_eq!(f32::from(code) + plus, made.code.number);
            }
        }
    }
    report.weights > 0
}

#[test]
fn damaged_checkpoints_decode_or_stay_as_they_are() {
    let rounds = env::var("TX_FUZZ_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    let (examples, mut decoded) = (examples(), 0);
    for (seed, (number, (original, ..))) in (0..rounds).cartesian_product(examples.iter().enumerate()) {
        let (mut checkpoint, mut random) = (original.clone(), Pcg64::seed_from_u64(seed));
        (0..random.random_range(1..=3)).for_each(|_| mutate(&mut checkpoint, &mut random));
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| exercise(&checkpoint, &mut random)));
        decoded +=
            usize::from(outcome.unwrap_or_else(|_| panic!("example {number}, seed {seed}: {:?}", checkpoint.tensors)));
    }
    let total = rounds as usize * examples.len();
    assert!((total / 10..total * 9 / 10).contains(&decoded), "{decoded} of {total} were decoded");
}
