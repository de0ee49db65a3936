//! Between `f32` and the narrower floats, without branches so that the loops vectorise.

use super::elements::map1;
use super::isa::Isa;
use crate::dtype::FloatFormat;

const FRACTION_BITS: u32 = 23;

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << FRACTION_BITS)
}

/// What to add to a format's exponent field, in place, to make it that of an `f32`.
#[inline(always)]
fn rebias(format: FloatFormat) -> u32 {
    ((127 - format.bias()) as u32) << FRACTION_BITS
}

/// Shifts right, rounding to nearest and ties to even.
#[inline(always)]
fn shift_rounding(bits: u32, by: u32) -> u32 {
    bits.wrapping_add((1 << (by - 1)) - 1 + (bits >> by & 1)) >> by
}

#[inline(always)]
pub fn decode(format: FloatFormat, bits: u32) -> f32 {
    let (sign_bit, overflow) = (format.sign_bit() as u32, format.overflow() as u32);
    let magnitude = bits & (sign_bit - 1);
    let normal = f32::from_bits((magnitude << (FRACTION_BITS - format.fraction_bits)) + rebias(format));
    let subnormal = magnitude as i32 as f32 * power_of_two(1 - format.bias() - format.fraction_bits as i32);
    let finite = if magnitude >> format.fraction_bits == 0 { subnormal } else { normal };
    let special = if magnitude == overflow && format.has_infinity { f32::INFINITY } else { f32::NAN };
    let value = if magnitude < overflow { finite } else { special };
    f32::from_bits(value.to_bits() | (bits & sign_bit) << sign_bit.leading_zeros())
}

#[inline(always)]
pub fn encode(format: FloatFormat, value: f32) -> u32 {
    let (sign_bit, overflow) = (format.sign_bit() as u32, format.overflow() as u32);
    let dropped = FRACTION_BITS - format.fraction_bits;
    let normal =
        shift_rounding(value.abs().to_bits().wrapping_sub(rebias(format)), dropped).min(format.ceiling() as u32);
    // Adding a number whose last place is the least subnormal leaves the rounded count of them in the low bits.
    let ruler = power_of_two(1 - format.bias() + dropped as i32);
    let subnormal = (value.abs() + ruler).to_bits().wrapping_sub(ruler.to_bits());
    let number = if value.abs() < power_of_two(1 - format.bias()) { subnormal } else { normal };
    let magnitude = if value.is_nan() { overflow | 1 << (format.fraction_bits - 1) } else { number };
    magnitude | value.to_bits() >> sign_bit.leading_zeros() & sign_bit
}

/// `bfloat16` is the top half of an `f32`.
#[inline(always)]
pub fn encode_brain(value: f32) -> u16 {
    (if value.is_nan() { value.to_bits() >> 16 | 0x40 } else { shift_rounding(value.to_bits(), 16) }) as u16
}

/// The neighbouring `f32` with an odd last bit, unless one is exact. Rounding that to a narrower
/// float gives what rounding `value` once would.
#[inline(always)]
pub fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let (is_beyond, is_short) = (f64::from(nearest).abs() > value.abs(), f64::from(nearest).abs() < value.abs());
    f32::from_bits((nearest.to_bits() - u32::from(is_beyond)) | u32::from(is_beyond | is_short))
}

/// Defines a conversion of halves that takes eight at a time where the processor has an instruction for it.
macro_rules! halves {
    ($name:ident, $from:ty => $to:ty, $eight:expr, $one:expr) => {
        pub fn $name(isa: Isa, out: &mut [u8], input: &[u8]) {
            #[cfg(target_arch = "x86_64")]
            if isa != Isa::PORTABLE {
                use std::arch::x86_64::*;
                let count = input.len() / size_of::<$from>() / 8 * 8;
                let (out, out_rest) = out.split_at_mut(count * size_of::<$to>());
                let (input, input_rest) = input.split_at(count * size_of::<$from>());
                map1(
                    isa,
                    out,
                    input,
                    #[inline(always)]
                    |x| {
                        // SAFETY: every set but the portable one has F16C.
                        unsafe { $eight(x) }
                    },
                );
                return map1(Isa::PORTABLE, out_rest, input_rest, $one);
            }
            map1(isa, out, input, $one);
        }
    };
}

halves!(decode_halves, u16 => f32, _mm256_cvtph_ps, |x: u16| decode(FloatFormat::HALF, x.into()));
halves!(encode_halves, f32 => u16, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>, |x| encode(FloatFormat::HALF, x) as u16);
