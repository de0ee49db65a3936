//! Sorting rows, as the indices that put them in order. It is stable, and NaN counts as the greatest value.
//!
//! Each value becomes an integer key of the same order. A key's leading 32 bits and its index make
//! one word, and the words are sorted by radix. Only wider keys that tie are then compared in full.

use super::convert::Conversion;
use super::elements::{elements_mut, map1};
use super::isa::{Isa, vectorised};
use super::memory::Shared;
use super::threads::Work;
use crate::backend::TaskHandle;
use crate::dtype::{DType, Family};
use crate::error::Result;

/// Shorter rows are sorted by comparison.
const WORTH_RADIX: usize = 128;

/// The counts of a wider digit would not stay in the first-level cache.
const WIDEST_DIGIT: u32 = 11;

/// The first few of a row are picked out before sorting, if they are at most this part of it.
const FEW: usize = 8;

/// Rows of `length` values, under 2^32, of which the first `count` in order are wanted.
#[derive(Clone, Copy)]
pub struct Ranking {
    pub dtype: DType,
    pub length: usize,
    pub count: usize,
    pub descending: bool,
}

#[derive(Default)]
struct Buffers {
    widened: Vec<u8>,
    keys: Vec<u64>,
    words: Vec<u64>,
    spare: Vec<u64>,
    counts: Vec<u32>,
}

impl Ranking {
    /// Fills `out` with `count` `int64` indices for each row of `values`, which are real numbers.
    pub fn run(self, out: &mut [u8], values: &[u8], task: &TaskHandle) -> Result<()> {
        assert!(u32::try_from(self.length).is_ok());
        let (row_bytes, out_bytes) = (self.length * self.dtype.size(), self.count * size_of::<i64>());
        let Some(rows) = out.len().checked_div(out_bytes).filter(|&rows| rows > 0) else { return Ok(()) };
        let (isa, out) = (Isa::best(), Shared::new(out));
        let widening = Conversion::new(isa, self.dtype, comparable(self.dtype));
        Work { tasks: rows, bytes_each: 8 * self.length + 64 * self.count, in_order: false }.run(task, &|rows| {
            let mut buffers = Buffers::default();
            for row in rows {
                self.make_keys(isa, &widening, &values[row * row_bytes..][..row_bytes], &mut buffers);
                self.sort(isa, &mut buffers, task);
                // SAFETY: each row has its own part of the output.
                let slots = elements_mut::<i64>(unsafe { out.part(row * out_bytes, out_bytes) });
                slots.iter_mut().zip(&buffers.words).for_each(|(slot, &word)| slot.0 = index_in(word) as i64);
            }
        })
    }

    fn make_keys(self, isa: Isa, widening: &Conversion, row: &[u8], buffers: &mut Buffers) {
        let Buffers { widened, keys, .. } = buffers;
        let row = if widening.from == widening.to {
            row
        } else {
            widened.resize(self.length * widening.to.size(), 0);
            widening.run(widened, row);
            widened
        };
        keys.resize(self.length, 0);
        let (keys, flip) = (bytemuck::cast_slice_mut(keys), if self.descending { u64::MAX } else { 0 });
        // Adding zero makes -0.0 the equal of 0.0. The bits of a negative float grow as it falls.
        match widening.to {
            DType::F32 => map1(isa, keys, row, |x: f32| {
                let bits = (x + 0.0).to_bits();
                flip ^ u64::from(if x.is_nan() { u32::MAX } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) })
            }),
            DType::F64 => map1(isa, keys, row, |x: f64| {
                let bits = (x + 0.0).to_bits();
                flip ^ if x.is_nan() { u64::MAX } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
            }),
            DType::U64 => map1(isa, keys, row, |x: u64| flip ^ x),
            _ => map1(isa, keys, row, |x: u64| flip ^ x ^ 1 << 63),
        }
    }

    /// Leaves the indices of the least keys, in order, at the start of `words`.
    fn sort(self, isa: Isa, Buffers { keys, words, spare, counts, .. }: &mut Buffers, task: &TaskHandle) {
        let in_full = |&word: &u64| (keys[index_in(word)], index_in(word));
        if self.count * FEW <= self.length {
            least_few(isa, keys, self.count, words);
            return words.sort_unstable_by_key(in_full);
        }
        let ends = |(least, most): (u64, u64), &key: &u64| (least.min(key), most.max(key));
        let (least, most) = vectorised!(isa, keys.iter().fold((u64::MAX, 0), ends));
        let bits = u64::BITS - (most - least).leading_zeros();
        let dropped = bits.saturating_sub(32);
        words.resize(keys.len(), 0);
        vectorised!(
            isa,
            for (index, (word, key)) in words.iter_mut().zip(keys.iter()).enumerate() {
                *word = (key - least) >> dropped << 32 | index as u64;
            }
        );
        match words.len() {
            ..WORTH_RADIX => words.sort_unstable(),
            _ => sort_by_radix(words, spare, counts, bits - dropped, task),
        }
        if dropped > 0 {
            words.chunk_by_mut(|a, b| a >> 32 == b >> 32).for_each(|tied| tied.sort_unstable_by_key(in_full));
        }
    }
}

/// The dtype whose keys are made directly, and which holds every value of `dtype`.
fn comparable(dtype: DType) -> DType {
    match dtype {
        DType::F64 | DType::U64 => dtype,
        _ if dtype.family() == Family::Float => DType::F32,
        _ => DType::I64,
    }
}

fn index_in(word: u64) -> usize {
    word as u32 as usize
}

/// Leaves in `found` the indices of the `count` least keys. Most runs of keys hold none that beats those found so far.
fn least_few(isa: Isa, keys: &[u64], count: usize, found: &mut Vec<u64>) {
    const RUN: usize = 32;
    let keep_best = |found: &mut Vec<u64>| {
        let worst = *found.select_nth_unstable_by_key(count - 1, |&index| (keys[index as usize], index)).1;
        found.truncate(count);
        keys[worst as usize]
    };
    found.clear();
    found.extend(0..count as u64);
    let mut bound = keep_best(found);
    vectorised!(
        isa,
        for (nth, run) in keys[count..].chunks(RUN).enumerate() {
            if run.iter().fold(false, |any, &key| any | (key < bound)) {
                let indices = (count + nth * RUN) as u64..;
                found.extend(indices.zip(run).filter(|&(_, &key)| key < bound).map(|(index, _)| index));
                if found.len() >= 2 * count {
                    bound = keep_best(found);
                }
            }
        }
    );
    keep_best(found);
}

/// Sorts by the `bits` above the index, the lowest digit first. If interrupted, the order is meaningless.
fn sort_by_radix(words: &mut Vec<u64>, spare: &mut Vec<u64>, counts: &mut Vec<u32>, bits: u32, task: &TaskHandle) {
    let passes = bits.div_ceil(WIDEST_DIGIT.min(words.len().ilog2()));
    let width = bits.div_ceil(passes.max(1));
    spare.resize(words.len(), 0);
    for pass in (0..passes).take_while(|_| task.check().is_ok()) {
        counts.clear();
        counts.resize(1 << width, 0);
        let (counts, to, mask) = (&mut counts[..], &mut spare[..], (1 << width) - 1);
        let digit = |word: u64| (word >> (32 + pass * width)) as usize & mask;
        words.iter().for_each(|&word| counts[digit(word)] += 1);
        counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &word in words.iter() {
            let place = &mut counts[digit(word)];
            to[*place as usize] = word;
            *place += 1;
        }
        std::mem::swap(words, spare);
    }
}
