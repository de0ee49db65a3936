//! How narrow codes lie in words, and what they stand for.

use std::array::from_fn;

use super::field::Field;
use crate::backend::with_best_instructions;
use crate::formats::narrow::Narrow;

/// Codes that are taken from the lowest bits up.
pub const IN_ORDER: &[usize] = &[0];

/// Codes that are narrower than a word, and follow each other along `axis`. One may span two words.
#[derive(Clone, Copy)]
pub struct Packed {
    pub axis: usize,
    pub bits: usize,
    /// Where each code of a word lies, counted in codes from the lowest bits. Only 4-bit codes may be out of order.
    pub order: &'static [usize],
}

impl Packed {
    /// The bit, along the axis, at which the `nth` code starts.
    pub fn start(self, nth: usize) -> usize {
        let within = nth % self.order.len();
        (nth - within + self.order[within]) * self.bits
    }

    /// Moves the codes of whole words so that each byte has two neighbours, and the bytes are in order.
    pub fn pair_up(self, bytes: &mut [u8]) {
        if self.order.len() <= 2 {
            return;
        }
        let starts: [usize; 8] = from_fn(|nth| self.start(nth));
        let words = bytes.as_chunks_mut().0;
        let reorder = |word: &mut [u8; 4]| {
            let code = |nth: usize| (u32::from_le_bytes(*word) >> starts[nth] & 15) << (4 * nth);
            *word = (0..8).fold(0, |codes, nth| codes | code(nth)).to_le_bytes();
        };
        with_best_instructions(
            #[inline(always)]
            || {
                for word in words {
                    reorder(word);
                }
            },
        );
    }

    /// The bit at which the first, or the second, of a pair of 4-bit codes starts in its byte.
    pub fn start_in_pair(self, nth: usize) -> usize {
        if self.order.len() == 2 { self.start(nth) } else { 4 * nth }
    }
}

/// What a code stands for.
pub enum Levels {
    /// Itself, plus this.
    Integer(f32),
    Float(&'static Narrow),
    /// An entry of a table in the file.
    Table(Box<Field>),
}
