//! GGML's block quantisations, and how a block of each becomes `float32`.
//!
//! A block is a few scales and a run of small integers. The integers are packed across bytes: the
//! first 32 of a block might be the low halves of 32 bytes, and the next 32 their high halves.
//! [`unpack`] undoes that for every scheme. Each product is formed in the order that GGML forms it,
//! so that the values agree to the bit.

use std::array::from_fn;

use half::f16;

use super::codebooks::{iq1_m, iq1_s, iq2_s, iq2_xs, iq2_xxs, iq3_s, iq3_xxs};
use crate::dtype::FloatFormat;

/// The most values in a block.
pub const SUPER_BLOCK: usize = 256;

/// Fills a block's values from its bytes.
type Expand = fn(&[u8], &mut [f32]);

/// The fields that GGML declares wider than a byte, which a big-endian file swaps: start, end and word size.
type Words = &'static [(usize, usize, usize)];

pub struct Scheme {
    pub kind: usize,
    pub name: &'static str,
    /// The values, and the bytes, of a block.
    pub elements: usize,
    pub bytes: usize,
    pub expand: Expand,
    pub words: Words,
}

const fn scheme(
    kind: usize,
    name: &'static str,
    elements: usize,
    bytes: usize,
    expand: Expand,
    words: Words,
) -> Scheme {
    Scheme { kind, name, elements, bytes, expand, words }
}

pub static SCHEMES: [Scheme; 24] = [
    scheme(2, "Q4_0", 32, 18, q4_0, &[(0, 2, 2)]),
    scheme(3, "Q4_1", 32, 20, q4_1, &[(0, 4, 2)]),
    scheme(6, "Q5_0", 32, 22, q5_0, &[(0, 2, 2)]),
    scheme(7, "Q5_1", 32, 24, q5_1, &[(0, 4, 2)]),
    scheme(8, "Q8_0", 32, 34, q8_0, &[(0, 2, 2)]),
    scheme(10, "Q2_K", 256, 84, q2_k, &[(80, 84, 2)]),
    scheme(11, "Q3_K", 256, 110, q3_k, &[(108, 110, 2)]),
    scheme(12, "Q4_K", 256, 144, q4_k, &[(0, 4, 2)]),
    scheme(13, "Q5_K", 256, 176, q5_k, &[(0, 4, 2)]),
    scheme(14, "Q6_K", 256, 210, q6_k, &[(208, 210, 2)]),
    scheme(15, "Q8_K", 256, 292, q8_k, &[(0, 4, 4)]),
    scheme(16, "IQ2_XXS", 256, 66, iq2_xxs, &[(0, 66, 2)]),
    scheme(17, "IQ2_XS", 256, 74, iq2_xs, &[(0, 66, 2)]),
    scheme(18, "IQ3_XXS", 256, 98, iq3_xxs, &[(0, 2, 2)]),
    scheme(19, "IQ1_S", 256, 50, iq1_s, &[(0, 2, 2), (34, 50, 2)]),
    scheme(20, "IQ4_NL", 32, 18, iq4_nl, &[(0, 2, 2)]),
    scheme(21, "IQ3_S", 256, 110, iq3_s, &[(0, 2, 2)]),
    scheme(22, "IQ2_S", 256, 82, iq2_s, &[(0, 2, 2)]),
    scheme(23, "IQ4_XS", 256, 136, iq4_xs, &[(0, 4, 2)]),
    scheme(29, "IQ1_M", 256, 56, iq1_m, &[]),
    scheme(34, "TQ1_0", 256, 54, tq1_0, &[(52, 54, 2)]),
    scheme(35, "TQ2_0", 256, 66, tq2_0, &[(64, 66, 2)]),
    scheme(39, "MXFP4", 32, 17, mxfp4, &[]),
    scheme(40, "NVFP4", 64, 36, nvfp4, &[]),
];

const NON_LINEAR_LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// Twice the value of each 4-bit float.
const FLOAT4_LEVELS: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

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

pub fn half(bytes: &[u8]) -> f32 {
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

fn nvfp4(block: &[u8], values: &mut [f32]) {
    // The scales are unsigned 8-bit floats, and GGML reads their NaN as 0.
    let scale = |bits: u8| match bits {
        0x7f => 0.0,
        0xff => 480.0,
        _ => FloatFormat::E4M3.decode((bits & 0x7f).into()) as f32,
    };
    let groups: [_; 4] = from_fn(|group| (scale(block[group]) / 2.0, 0.0));
    fill(values, &unpack::<64>(&block[4..], 4, 8), looked_up(FLOAT4_LEVELS), &groups);
}

/// A byte is a fraction of 256 with five ternary digits. Multiplying by 3 brings the next digit to the top.
fn tq1_0(block: &[u8], values: &mut [f32]) {
    let lanes = [(&block[..32], 5), (&block[32..48], 5), (&block[48..52], 4)];
    let rows = lanes.into_iter().flat_map(|(lane, digits)| (0..digits).map(move |digit| (lane, 3u8.pow(digit))));
    let mut digits =
        rows.flat_map(|(lane, power)| lane.iter().map(move |byte| (u16::from(byte.wrapping_mul(power)) * 3) >> 8));
    let fields: [u8; 256] = from_fn(|_| digits.next().unwrap_or(0) as u8);
    fill(values, &fields, less(1), &[(half(&block[52..]), 0.0)]);
}

fn tq2_0(block: &[u8], values: &mut [f32]) {
    fill(values, &unpack::<256>(block, 2, 32), less(1), &[(half(&block[64..]), 0.0)]);
}
