//! The IQ1, IQ2 and IQ3 quantisations, which keep each 4 or 8 values as the number of a point in a codebook.
//!
//! A block of 256 is eight groups of 32, each with its own scale. The codebooks are in `codebooks.txt`.

use std::array::from_fn;
use std::sync::LazyLock;

use half::f16;

use super::schemes::half;

type Codebook<const N: usize> = LazyLock<Vec<[f32; N]>>;

const IQ2_LEVELS: [i8; 3] = [8, 25, 43];

static IQ1: Codebook<8> = LazyLock::new(|| codebook("IQ1", &[-1, 0, 1]));
static IQ2_XXS: Codebook<8> = LazyLock::new(|| codebook("IQ2_XXS", &IQ2_LEVELS));
static IQ2_XS: Codebook<8> = LazyLock::new(|| codebook("IQ2_XS", &IQ2_LEVELS));
static IQ2_S: Codebook<8> = LazyLock::new(|| codebook("IQ2_S", &IQ2_LEVELS));
static IQ3_XXS: Codebook<4> = LazyLock::new(|| codebook("IQ3_XXS", &[4, 12, 20, 28, 36, 44, 52, 62]));
static IQ3_S: Codebook<4> = LazyLock::new(|| codebook("IQ3_S", &[1, 3, 5, 7, 9, 11, 13, 15]));

fn codebook<const N: usize>(name: &str, levels: &[i8]) -> Vec<[f32; N]> {
    let words = include_str!("codebooks.txt").lines().skip_while(|line| *line != name).skip(1);
    let points = words.take_while(|line| !line.is_empty()).flat_map(|line| line.split(' '));
    points.map(|digits| from_fn(|n| levels[usize::from(digits.as_bytes()[n] - b'0')].into())).collect()
}

/// The little-endian integer of `N` bytes at `at`.
fn word<const N: usize>(block: &[u8], at: usize) -> usize {
    block[at..][..N].iter().rfold(0, |word, &byte| word << 8 | usize::from(byte))
}

/// The `index`th field of `bits`, counted from the lowest bit of the first byte.
fn field(bytes: &[u8], bits: usize, index: usize) -> usize {
    usize::from(bytes[index * bits / 8]) >> (index * bits % 8) & ((1 << bits) - 1)
}

/// Seven sign bits, and an eighth that makes their number even.
fn with_parity(signs: usize) -> usize {
    let signs = signs & 127;
    signs | (signs.count_ones() as usize & 1) << 7
}

/// Sets each run of eight values from its scale, its point and its sign bits.
#[inline(always)]
fn fill(values: &mut [f32], run: impl Fn(usize) -> (f32, [f32; 8], usize)) {
    for (number, values) in values.as_chunks_mut().0.iter_mut().enumerate() {
        let (scale, point, signs) = run(number);
        *values = from_fn::<_, 8, _>(|n| if signs >> n & 1 == 0 { scale * point[n] } else { -(scale * point[n]) });
    }
}

fn iq2_scale(block: &[u8], multiple: usize) -> f32 {
    half(block) * (0.5 + multiple as f32) * 0.25
}

fn pair(codebook: &Codebook<4>, number: impl Fn(usize) -> usize) -> [f32; 8] {
    bytemuck::cast([codebook[number(0)], codebook[number(1)]])
}

pub fn iq2_xxs(block: &[u8], values: &mut [f32]) {
    fill(values, |run| {
        let (group, within) = (2 + run / 4 * 8, run % 4);
        let rest = word::<4>(block, group + 4);
        (iq2_scale(block, rest >> 28), IQ2_XXS[word::<1>(block, group + within)], with_parity(rest >> (7 * within)))
    });
}

pub fn iq2_xs(block: &[u8], values: &mut [f32]) {
    fill(values, |run| {
        let code = word::<2>(block, 2 + 2 * run);
        (iq2_scale(block, field(&block[66..], 4, run / 2)), IQ2_XS[code & 511], with_parity(code >> 9))
    });
}

pub fn iq2_s(block: &[u8], values: &mut [f32]) {
    fill(values, |run| {
        let number = word::<1>(block, 2 + run) | field(&block[66..], 2, run) << 8;
        (iq2_scale(block, field(&block[74..], 4, run / 2)), IQ2_S[number], word::<1>(block, 34 + run))
    });
}

pub fn iq3_xxs(block: &[u8], values: &mut [f32]) {
    fill(values, |run| {
        let rest = word::<4>(block, 66 + run / 4 * 4);
        let point = pair(&IQ3_XXS, |side| word::<1>(block, 2 + 2 * run + side));
        (half(block) * (0.5 + (rest >> 28) as f32) * 0.5, point, with_parity(rest >> (7 * (run % 4))))
    });
}

pub fn iq3_s(block: &[u8], values: &mut [f32]) {
    fill(values, |run| {
        let point =
            pair(&IQ3_S, |side| word::<1>(block, 2 + 2 * run + side) | field(&block[66..], 1, 2 * run + side) << 8);
        (half(block) * (1 + 2 * field(&block[106..], 4, run / 4)) as f32, point, word::<1>(block, 74 + run))
    });
}

/// A point of IQ1, moved an eighth up or down, with its scale.
fn iq1_run(scale: f32, multiple: usize, number: usize, is_lowered: bool) -> (f32, [f32; 8], usize) {
    let shift = if is_lowered { -0.125 } else { 0.125 };
    (scale * (2 * (multiple & 7) + 1) as f32, IQ1[number].map(|level| level + shift), 0)
}

pub fn iq1_s(block: &[u8], values: &mut [f32]) {
    fill(values, |run| {
        let rest = word::<2>(block, 34 + run / 4 * 2);
        let number = word::<1>(block, 2 + run) | (rest >> (3 * (run % 4)) & 7) << 8;
        iq1_run(half(block), rest >> 12, number, rest >> 15 == 1)
    });
}

pub fn iq1_m(block: &[u8], values: &mut [f32]) {
    // The block's scale is spread over the top four bits of four words.
    let words: [usize; 4] = from_fn(|n| word::<2>(block, 48 + 2 * n));
    let scale = f16::from_bits(words.iter().rfold(0, |bits, word| bits << 4 | (word >> 12) as u16)).to_f32();
    fill(values, |run| {
        let rest = field(&block[32..], 4, run);
        iq1_run(scale, words[run / 8] >> (3 * (run / 2 % 4)), word::<1>(block, run) | (rest & 7) << 8, rest >> 3 == 1)
    });
}
