//! Binary floats described by their field widths, so that one codec serves every narrow format.
//!
//! Encoding goes straight from `f64` and rounds once, to nearest even. Going through `f32` would
//! round twice and differ on ties.

/// A sign bit, `exponent_bits` and `fraction_bits`, in that order from the top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    /// Without infinity, the top exponent holds numbers too, and only all ones is NaN.
    pub has_infinity: bool,
}

impl FloatFormat {
    pub const E4M3: Self = Self { has_infinity: false, ..Self::ieee(4, 3) };
    pub const E5M2: Self = Self::ieee(5, 2);
    pub const HALF: Self = Self::ieee(5, 10);
    pub const BRAIN: Self = Self::ieee(8, 7);
    pub const SINGLE: Self = Self::ieee(8, 23);
    pub const DOUBLE: Self = Self::ieee(11, 52);

    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self { exponent_bits, fraction_bits, has_infinity: true }
    }

    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The first bit pattern past the finite numbers.
    pub const fn overflow(self) -> u64 {
        self.sign_bit() - if self.has_infinity { 1 << self.fraction_bits } else { 1 }
    }

    /// What a number past the finite ones becomes: infinity, or else, as in PyTorch, the largest.
    pub const fn ceiling(self) -> u64 {
        self.overflow() - !self.has_infinity as u64
    }

    pub fn max(self) -> f64 {
        self.decode(self.overflow() - 1)
    }

    pub fn epsilon(self) -> f64 {
        libm::ldexp(1.0, -(self.fraction_bits as i32))
    }

    pub fn smallest_normal(self) -> f64 {
        libm::ldexp(1.0, 1 - self.bias())
    }

    pub fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let value = if magnitude == self.overflow() && self.has_infinity {
            f64::INFINITY
        } else if magnitude >= self.overflow() {
            f64::NAN
        } else {
            let exponent = (magnitude >> self.fraction_bits).max(1);
            let significand = magnitude - ((exponent - 1) << self.fraction_bits);
            libm::ldexp(significand as f64, exponent as i32 - self.bias() - self.fraction_bits as i32)
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }

    pub fn encode(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if value.is_nan() {
            return sign | self.overflow() | 1 << (self.fraction_bits - 1);
        }
        if value.is_infinite() {
            return sign | self.ceiling();
        }
        let exponent = libm::ilogb(value).max(1 - self.bias());
        let significand = libm::ldexp(value.abs(), self.fraction_bits as i32 - exponent).round_ties_even();
        // A significand that rounds up to the next power of two carries into the exponent.
        let magnitude = (((exponent + self.bias() - 1) as u64) << self.fraction_bits) + significand as u64;
        sign | magnitude.min(self.ceiling())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_bit_pattern_survives_a_round_trip() {
        for format in [FloatFormat::E4M3, FloatFormat::E5M2, FloatFormat::HALF, FloatFormat::BRAIN] {
            for bits in (0..format.sign_bit() * 2).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits, "{format:?}");
            }
        }
    }

    #[test]
    fn limits_are_the_published_ones() {
        assert_eq!(FloatFormat::E4M3.max(), 448.0);
        assert_eq!(FloatFormat::E5M2.max(), 57344.0);
        assert_eq!(FloatFormat::HALF.max(), 65504.0);
        assert_eq!(FloatFormat::DOUBLE.max(), f64::MAX);
    }

    #[test]
    fn rounding_happens_once_and_ties_go_to_even() {
        let half = |value| FloatFormat::HALF.decode(FloatFormat::HALF.encode(value));
        assert_eq!(half(2049.0), 2048.0);
        assert_eq!(half(2_049.000_000_1), 2050.0);
        assert_eq!(half(65519.0), 65504.0);
        assert_eq!(half(65520.0), f64::INFINITY);
        let eighth = |value| FloatFormat::E4M3.decode(FloatFormat::E4M3.encode(value));
        assert_eq!([470.0, f64::NEG_INFINITY].map(eighth), [448.0, -448.0]);
    }
}
