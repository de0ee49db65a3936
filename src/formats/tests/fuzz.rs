//! Sound files with seeded damage: each must open or be refused, and never panic.
//!
//! `TX_FUZZ_ROUNDS` sets the mutations of each file, and `TX_FUZZ_FOLDER` names other files to start from.

use std::{env, panic};

use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;

const ROUNDS: u64 = 300;

/// The most elements that are read: a stride of 0 lets a small file state any number.
const MAX_READ: usize = 1 << 16;

const NUMBERS: [u64; 10] = [0, 1, 65, 0xff, 0xffff, 1 << 31, u32::MAX as u64, 1 << 56, i64::MAX as u64, u64::MAX];
const WORDS: [&str; 14] = [",", ";", ".", "\n", "\"", " ", "-", "(", "[", "#", "e", "é", "0", "9223372036854775807"];

fn mutate(bytes: &mut Vec<u8>, random: &mut Pcg64) {
    let at = random.random_range(0..bytes.len());
    let end = bytes.len().min(at + (1 << random.random_range(0..4)));
    match random.random_range(0..8) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        1 => bytes[at] = random.random(),
        2 => bytes[at] = *bytes.choose(random).unwrap(),
        3 => bytes[at] = bytes[at].wrapping_add_signed(random.random_range(-3..=3)),
        4 => bytes[at..end].copy_from_slice(&NUMBERS.choose(random).unwrap().to_le_bytes()[..end - at]),
        5 => drop(bytes.splice(at..at, WORDS.choose(random).unwrap().bytes())),
        6 => {
            let piece = bytes[random.random_range(0..bytes.len())..].iter().take(random.random_range(1..40));
            bytes.splice(at..at, piece.copied().collect_vec());
        }
        _ => drop(bytes.drain(at.max(1)..end)),
    }
}

/// Whether the file opened, once all that it offers has been read.
fn exercise(path: &Path, bytes: &[u8]) -> bool {
    let file = Blob::in_memory(path, bytes.into());
    let Ok(opened) = crate::formats::open_alone(&file, &TaskHandle::default()) else { return false };
    let tensors = opened.root.leaves().into_iter().filter_map(|(_, entry)| entry.as_tensor());
    tensors.filter(|tensor| tensor.count() <= MAX_READ).for_each(|tensor| drop(tensor.to_bytes()));
    opened.verify(&TaskHandle::default()).ok();
    true
}

#[test]
fn damaged_files_open_or_are_refused() {
    let rounds = env::var("TX_FUZZ_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    // The index of a distributed checkpoint needs its parts beside it.
    let (folder, checkpoint) = (Folder::new(), exports::distributed(&[0, 2]));
    checkpoint.iter().for_each(|(name, bytes)| folder.write(name, bytes));
    let originals = match env::var_os("TX_FUZZ_FOLDER") {
        Some(folder) => fs::read_dir(folder).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect(),
        None => [samples(), tables::SAVED.map(Vec::from).into(), vec![checkpoint[0].1.clone()]].concat(),
    };
    let (path, mut opened) = (folder.path("file"), 0);
    for (seed, original) in (0..rounds).cartesian_product(&originals) {
        let (mut bytes, mut random) = (original.clone(), Pcg64::seed_from_u64(seed));
        (0..random.random_range(1..=4)).for_each(|_| mutate(&mut bytes, &mut random));
        let outcome = panic::catch_unwind(|| exercise(&path, &bytes));
        opened += usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}: b\"{}\"", bytes.escape_ascii())));
    }
    // Mutations that every reader refused at once, or that none noticed, would prove little.
    let total = rounds as usize * originals.len();
    assert!((total / 100..total * 99 / 100).contains(&opened), "{opened} of {total} opened");
}
