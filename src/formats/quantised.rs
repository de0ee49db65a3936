//! GGML's block quantisations, decoded to `float32` a block at a time.
//!
//! A block is a few scales and a run of small integers. The integers are packed across bytes: the
//! first 32 of a block might be the low halves of 32 bytes, and the next 32 their high halves.
//! [`unpack`] undoes that for every scheme. Each product is formed in the order that GGML forms it,
//! so that the values agree to the bit.

use std::array::from_fn;
use std::ops::Range;

use half::f16;

use super::blob::Blob;
use crate::backend::{Packing, Source};
use crate::error::Result;

/// Fills a block's values from its bytes.
pub type Expand = fn(&[u8], &mut [f32]);

/// The most values in a block.
const SUPER_BLOCK: usize = 256;

/// The type's number, name, values and bytes per block, and its decoder if tx has one.
const SCHEMES: [(usize, &str, usize, usize, Option<Expand>); 25] = [
    (2, "Q4_0", 32, 18, Some(q4_0)),
    (3, "Q4_1", 32, 20, Some(q4_1)),
    (6, "Q5_0", 32, 22, Some(q5_0)),
    (7, "Q5_1", 32, 24, Some(q5_1)),
    (8, "Q8_0", 32, 34, Some(q8_0)),
    (10, "Q2_K", 256, 84, Some(q2_k)),
    (11, "Q3_K", 256, 110, Some(q3_k)),
    (12, "Q4_K", 256, 144, Some(q4_k)),
    (13, "Q5_K", 256, 176, Some(q5_k)),
    (14, "Q6_K", 256, 210, Some(q6_k)),
    (15, "Q8_K", 256, 292, Some(q8_k)),
    (16, "IQ2_XXS", 256, 66, None),
    (17, "IQ2_XS", 256, 74, None),
    (18, "IQ3_XXS", 256, 98, None),
    (19, "IQ1_S", 256, 50, None),
    (20, "IQ4_NL", 32, 18, Some(iq4_nl)),
    (21, "IQ3_S", 256, 110, None),
    (22, "IQ2_S", 256, 82, None),
    (23, "IQ4_XS", 256, 136, Some(iq4_xs)),
    (29, "IQ1_M", 256, 56, None),
    (34, "TQ1_0", 256, 54, None),
    (35, "TQ2_0", 256, 66, None),
    (39, "MXFP4", 32, 17, Some(mxfp4)),
    (40, "NVFP4", 64, 36, None),
    (41, "Q1_0", 128, 18, None),
];

const NON_LINEAR_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// Twice the value of each 4-bit float.
const FLOAT4_LEVELS: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

pub fn scheme(kind: usize) -> Option<(Packing, Option<Expand>)> {
    let &(_, name, elements, bytes, expand) = SCHEMES.iter().find(|scheme| scheme.0 == kind)?;
    Some((Packing { name, elements, bytes }, expand))
}

pub struct Blocks {
    pub bytes: Blob,
    pub packing: Packing,
    pub expand: Expand,
}

impl Blocks {
    fn decoded_block_size(&self) -> usize {
        self.packing.elements * size_of::<f32>()
    }
}

impl Source for Blocks {
    fn read_at(&self, start: usize, mut out: &mut [u8]) -> Result<()> {
        let mut values = [0.0; SUPER_BLOCK];
        let values = &mut values[..self.packing.elements];
        let mut skipped = start % self.decoded_block_size();
        let blocks = (skipped + out.len()).div_ceil(self.decoded_block_size());
        let stored = self.bytes.after(start / self.decoded_block_size() * self.packing.bytes);
        for block in stored.head(blocks * self.packing.bytes)?.chunks_exact(self.packing.bytes) {
            (self.expand)(block, values);
            let decoded = &bytemuck::cast_slice(values)[skipped..];
            let (filled, rest) = out.split_at_mut(decoded.len().min(out.len()));
            filled.copy_from_slice(&decoded[..filled.len()]);
            (out, skipped) = (rest, 0);
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.bytes.check()
    }

    fn release(&self, range: Range<usize>) {
        let stored = |decoded: usize| decoded / self.decoded_block_size() * self.packing.bytes;
        self.bytes.release(stored(range.start)..stored(range.end));
    }

    fn packing(&self) -> Option<Packing> {
        Some(self.packing)
    }
}

/// `N` fields of `bits` each. Every `lane` bytes give all their lowest fields, then their next, and so on.
#[inline(always)]
fn unpack<const N: usize>(bytes: &[u8], bits: usize, lane: usize) -> [u8; N] {
    let mut fields = [0; N];
    for (number, row) in fields.chunks_exact_mut(lane).enumerate() {
        let (group, shift) = (number * bits / 8, number * bits % 8);
        row.iter_mut().zip(&bytes[group * lane..]).for_each(|(field, byte)| *field = byte >> shift & ((1 << bits) - 1));
    }
    fields
}

/// Puts `high` above the `bits` of `low`.
#[inline(always)]
fn joined<const N: usize>(low: [u8; N], bits: usize, high: [u8; N]) -> [u8; N] {
    from_fn(|n| low[n] | high[n] << bits)
}

/// Splits the values into equal groups, and sets each to `scale × level(field) − minimum`.
#[inline(always)]
fn fill(values: &mut [f32], fields: &[u8], level: impl Fn(u8) -> i8, groups: &[(f32, f32)]) {
    let len = fields.len() / groups.len();
    for ((values, fields), (scale, minimum)) in values.chunks_exact_mut(len).zip(fields.chunks_exact(len)).zip(groups) {
        values.iter_mut().zip(fields).for_each(|(value, &field)| *value = scale * f32::from(level(field)) - minimum);
    }
}

fn less(zero: i8) -> impl Fn(u8) -> i8 {
    move |field| field as i8 - zero
}

fn half(bytes: &[u8]) -> f32 {
    f16::from_le_bytes([bytes[0], bytes[1]]).to_f32()
}

fn five_bits(bytes: &[u8]) -> [u8; 32] {
    joined(unpack(&bytes[4..], 4, 16), 4, unpack(bytes, 1, 1))
}

fn q4_0(block: &[u8], values: &mut [f32]) {
    fill(values, &unpack::<32>(&block[2..], 4, 16), less(8), &[(half(block), 0.0)]);
}

fn q4_1(block: &[u8], values: &mut [f32]) {
    fill(values, &unpack::<32>(&block[4..], 4, 16), less(0), &[(half(block), -half(&block[2..]))]);
}

fn q5_0(block: &[u8], values: &mut [f32]) {
    fill(values, &five_bits(&block[2..]), less(16), &[(half(block), 0.0)]);
}

fn q5_1(block: &[u8], values: &mut [f32]) {
    fill(values, &five_bits(&block[4..]), less(0), &[(half(block), -half(&block[2..]))]);
}

fn q8_0(block: &[u8], values: &mut [f32]) {
    fill(values, &block[2..], less(0), &[(half(block), 0.0)]);
}

/// The scale and minimum of each group, as multiples of the two halves in `factors`.
fn scaled<const N: usize>(factors: &[u8], multiples: impl Fn(usize) -> (u8, u8)) -> [(f32, f32); N] {
    let (scale, minimum) = (half(factors), half(&factors[2..]));
    from_fn(multiples).map(|multiples| (scale * f32::from(multiples.0), minimum * f32::from(multiples.1)))
}

/// Groups with no minimum, whose scales are signed multiples of the half in `factor`.
fn symmetric<const N: usize>(factor: &[u8], multiples: [i8; N]) -> [(f32, f32); N] {
    let scale = half(factor);
    multiples.map(|multiple| (scale * f32::from(multiple), 0.0))
}

fn q2_k(block: &[u8], values: &mut [f32]) {
    let groups = scaled::<16>(&block[80..], |group| (block[group] & 15, block[group] >> 4));
    fill(values, &unpack::<256>(&block[16..], 2, 32), less(0), &groups);
}

fn q3_k(block: &[u8], values: &mut [f32]) {
    let multiples = joined::<16>(unpack(&block[96..], 4, 8), 4, unpack(&block[104..], 2, 4)).map(less(32));
    let fields = joined::<256>(unpack(&block[32..], 2, 32), 2, unpack(block, 1, 32));
    fill(values, &fields, less(4), &symmetric(&block[108..], multiples));
}

/// Eight pairs of six bits in twelve bytes: the last four borrow the spare bits of the first four.
fn six_bit_groups(block: &[u8]) -> [(f32, f32); 8] {
    let packed = &block[4..16];
    scaled(block, |group| match group {
        0..4 => (packed[group] & 63, packed[group + 4] & 63),
        _ => (packed[group + 4] & 15 | packed[group - 4] >> 6 << 4, packed[group + 4] >> 4 | packed[group] >> 6 << 4),
    })
}

fn q4_k(block: &[u8], values: &mut [f32]) {
    fill(values, &unpack::<256>(&block[16..], 4, 32), less(0), &six_bit_groups(block));
}

fn q5_k(block: &[u8], values: &mut [f32]) {
    let fields = joined::<256>(unpack(&block[48..], 4, 32), 4, unpack(&block[16..], 1, 32));
    fill(values, &fields, less(0), &six_bit_groups(block));
}

fn q6_k(block: &[u8], values: &mut [f32]) {
    let fields = joined::<256>(unpack(block, 4, 64), 4, unpack(&block[128..], 2, 32));
    fill(values, &fields, less(32), &symmetric::<16>(&block[208..], from_fn(|group| block[192 + group] as i8)));
}

fn q8_k(block: &[u8], values: &mut [f32]) {
    fill(values, &block[4..260], less(0), &[(f32::from_le_bytes(from_fn(|n| block[n])), 0.0)]);
}

fn looked_up(levels: [i8; 16]) -> impl Fn(u8) -> i8 {
    move |field| levels[usize::from(field & 15)]
}

fn iq4_nl(block: &[u8], values: &mut [f32]) {
    fill(values, &unpack::<32>(&block[2..], 4, 16), looked_up(NON_LINEAR_LEVELS), &[(half(block), 0.0)]);
}

fn iq4_xs(block: &[u8], values: &mut [f32]) {
    let multiples = joined::<8>(unpack(&block[4..], 4, 1), 4, unpack(&block[2..], 2, 1)).map(less(32));
    fill(values, &unpack::<256>(&block[8..], 4, 16), looked_up(NON_LINEAR_LEVELS), &symmetric(block, multiples));
}

fn mxfp4(block: &[u8], values: &mut [f32]) {
    let half_scale = libm::ldexpf(1.0, i32::from(block[0]) - 128);
    fill(values, &unpack::<32>(&block[1..], 4, 16), looked_up(FLOAT4_LEVELS), &[(half_scale, 0.0)]);
}
