//! The functions that networks spend their time in, without branches or calls so that their loops vectorise.
//!
//! Each reduces its argument to a short range and sums a polynomial there. Fused multiply-adds make
//! the results the same on every processor.

/// Evaluates the polynomial with these coefficients, lowest power first.
macro_rules! polynomial {
    ($x:ident; $last:expr) => { $last };
    ($x:ident; $first:expr, $($rest:expr),+) => { $x.mul_add(polynomial!($x; $($rest),+), $first) };
}

macro_rules! exp_and_log {
    ($float:ident, $bits:ident, $signed:ident, ln_2_rest: $ln_2_rest:expr, factorials: [$($factorial:literal),*], odd: [$($odd:literal),*]) => {
        use std::$float::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

        const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
        const BIAS: $signed = $float::MAX_EXP as $signed - 1;

        /// What `LN_2` lacks of the true value.
        const LN_2_REST: $float = $ln_2_rest;

        /// Adding this rounds a small number to an integer, and leaves that in the low bits.
        pub(super) const ROUNDER: $float = (3u64 << (FRACTION_BITS - 1)) as $float;

        #[inline(always)]
        fn power_of_two(exponent: $signed) -> $float {
            $float::from_bits((exponent.wrapping_add(BIAS) as $bits) << FRACTION_BITS)
        }

        /// `(n, r, s)` such that `exp(x) = 2ⁿ (1 + r + s)`, with `s` much the smallest.
        #[inline(always)]
        fn split_exp(x: $float) -> ($signed, $float, $float) {
            let shifted = x.mul_add(LOG2_E, ROUNDER);
            let n = shifted - ROUNDER;
            let (exact, correction) = (n.mul_add(-LN_2, x), n * -LN_2_REST);
            let r = exact + correction;
            let small = (r * r).mul_add(polynomial!(r; $(1.0 / $factorial),*), correction);
            (shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as $signed, exact, small)
        }

        #[inline(always)]
        pub fn exp(x: $float) -> $float {
            // Past this, results have long been zero or infinite.
            const LIMIT: $float = BIAS as $float;
            let (n, r, small) = split_exp(x.clamp(-LIMIT, LIMIT));
            let head = 1.0 + r;
            let sum = head + ((1.0 - head + r) + small);
            // A product that is subnormal stalls some processors thirtyfold, so such a result is made from its
            // bits: they count the least subnormal, and adding a number whose last place is 1 rounds that count.
            const RULER: $float = (1u64 << FRACTION_BITS) as $float;
            let count = sum * power_of_two(n.clamp(-2 * BIAS, 2 - BIAS) + BIAS - 1 + FRACTION_BITS as $signed);
            let subnormal = $float::from_bits((count + RULER).to_bits().wrapping_sub(RULER.to_bits()));
            let n = if count < RULER { 0 } else { n };
            // Two factors reach infinity, which one could not.
            let normal = sum * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
            if count < RULER { subnormal } else { normal }
        }

        /// The factor in [`scaled_exp`], which keeps every result that matters from being subnormal.
        pub const EXP_SCALE: f64 = (1u128 << SCALE_BITS) as f64;
        const SCALE_BITS: $signed = 64;

        /// `EXP_SCALE × exp(x)` for `x ≤ 0`, or 0 where `exp(x)` is. It takes half the steps of [`exp`].
        #[inline(always)]
        pub fn scaled_exp(x: $float) -> $float {
            const LEAST: $float = -((BIAS + FRACTION_BITS as $signed + 1) as $float) * LN_2;
            let (n, r, small) = split_exp(x);
            let scale = if x < LEAST { 0.0 } else { power_of_two(n.wrapping_add(SCALE_BITS)) };
            scale.mul_add(if x < LEAST { 0.0 } else { r + small }, scale)
        }

        #[inline(always)]
        pub fn log(x: $float) -> $float {
            let is_tiny = x < $float::MIN_POSITIVE;
            let bits = (if is_tiny { x * power_of_two(FRACTION_BITS as $signed) } else { x }).to_bits();
            // x = 2ⁿ (1 + f), with 1 + f between √½ and √2.
            let n = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) as $signed >> FRACTION_BITS;
            let f = $float::from_bits(bits.wrapping_sub((n as $bits) << FRACTION_BITS)) - 1.0;
            let n = (n as i32 - if is_tiny { FRACTION_BITS as i32 } else { 0 }) as $float;
            // log(1 + f) = 2 atanh(s), arranged so that the rounded terms are small beside f.
            let s = f / (2.0 + f);
            let (square, half_f_squared) = (s * s, 0.5 * f * f);
            let series = square.mul_add(polynomial!(square; $(2.0 / $odd),*), half_f_squared);
            let finite = n.mul_add(LN_2, f - (half_f_squared - s.mul_add(series, n * LN_2_REST)));
            let special = if x == 0.0 { $float::NEG_INFINITY } else if x < 0.0 { $float::NAN } else { x };
            if (x > 0.0) & (x < $float::INFINITY) { finite } else { special }
        }
    };
}

pub mod double {
    exp_and_log!(
        f64, u64, i64,
        ln_2_rest: 2.319_046_813_846_299_6e-17,
        factorials: [2., 6., 24., 120., 720., 5040., 40320., 362880., 3628800., 39916800., 479001600., 6227020800.],
        odd: [3., 5., 7., 9., 11., 13., 15., 17., 19., 21.]
    );

    // Doubles are shown to the last digit, so these keep the C library's accuracy rather than gain speed.
    pub use libm::erf;

    pub fn tanh(x: f64) -> f64 {
        x.tanh()
    }
}

pub mod single {
    use std::f64::consts::{FRAC_1_PI, PI};

    use super::double;

    exp_and_log!(
        f32, u32, i32,
        ln_2_rest: -1.904_654_3e-9,
        factorials: [2., 6., 24., 120., 720., 5040.],
        odd: [3., 5., 7., 9.]
    );

    /// The largest angle that [`sin`] and [`cos`] reduce accurately.
    pub const LARGEST_ANGLE: f32 = 1e9;

    #[inline(always)]
    pub fn tanh(x: f32) -> f32 {
        let (n, r, small) = split_exp((2.0 * x.abs()).clamp(0.0, 20.0));
        let scale = power_of_two(n);
        let exp_minus_one = scale.mul_add(r + small, scale - 1.0);
        (exp_minus_one / (exp_minus_one + 2.0)).copysign(x)
    }

    /// The coefficients are least-squares fits at Chebyshev points: of `erf(x) / x - 1` in `x²`
    /// below 1, and from there to 4 of `log(erfc(x))` in `x - 1`, weighted by `erfc(x)`.
    #[inline(always)]
    pub fn erf(x: f32) -> f32 {
        let (square, past_one) = (x * x, x.abs().clamp(0.0, 4.0) - 1.0);
        let near = polynomial!(square; 0.128_379_17, -0.376_126_26, 0.112_835_97, -0.026_854_329, 0.005_189_312, -8.018_855e-4, 7.882_497e-5);
        let far = polynomial!(past_one; -1.849_605_6, -2.638_967_5, -0.843_107_46, -0.041_561_04, 0.010_039_862, -0.002_003_509, 2.844_873_5e-4, -2.057_275_2e-5);
        let (n, r, small) = split_exp(far);
        let far = (1.0 + (r + small)).mul_add(-power_of_two(n), 1.0);
        if square < 1.0 { near.mul_add(x, x) } else { far.copysign(x) }
    }

    #[inline(always)]
    pub fn sin(x: f32) -> f32 {
        if x == 0.0 { x } else { shifted_sine(x.into(), 0.0) }
    }

    #[inline(always)]
    pub fn cos(x: f32) -> f32 {
        shifted_sine(x.into(), 0.5)
    }

    /// `sin(x + shift π)`.
    #[inline(always)]
    fn shifted_sine(x: f64, shift: f64) -> f32 {
        const PI_REST: f64 = 1.224_646_799_147_353_2e-16;
        let shifted = x.mul_add(FRAC_1_PI, shift) + double::ROUNDER;
        let half_turns = shifted - double::ROUNDER - shift;
        let r = half_turns.mul_add(-PI_REST, half_turns.mul_add(-PI, x));
        let square = r * r;
        let sine = r
            * polynomial!(square; 1.0, -1. / 6., 1. / 120., -1. / 5040., 1. / 362880., -1. / 39916800., 1. / 6227020800.);
        f64::from_bits(sine.to_bits() ^ shifted.to_bits() << 63) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Floats from all over the range, more where networks live, and the special ones.
    fn singles() -> impl Iterator<Item = f32> {
        let everywhere = (0..u32::MAX).step_by(214_741).map(f32::from_bits);
        let usual = (-11_000..9_000).map(|step| step as f32 * 0.010_03);
        everywhere.chain(usual).chain([0.0, -0.0, 1.0, f32::MAX, f32::INFINITY, f32::NEG_INFINITY])
    }

    #[test]
    fn singles_are_within_a_few_last_places() {
        let assert_within = |places: u32, ours: fn(f32) -> f32, exact: fn(f64) -> f64, largest: f32| {
            for x in singles().filter(|x| x.abs() <= largest || x.is_nan()) {
                let (ours, exact) = (ours(x), exact(x.into()) as f32);
                let is_close = ours.to_bits().abs_diff(exact.to_bits()) <= places;
                assert!(if exact.is_nan() { ours.is_nan() } else { is_close }, "at {x}: {ours}, not {exact}");
            }
        };
        assert_within(1, single::exp, f64::exp, f32::INFINITY);
        assert_within(1, single::log, f64::ln, f32::INFINITY);
        assert_within(2, single::tanh, f64::tanh, f32::INFINITY);
        assert_within(1, single::erf, libm::erf, f32::INFINITY);
        assert_within(1, single::sin, f64::sin, single::LARGEST_ANGLE);
        assert_within(1, single::cos, f64::cos, single::LARGEST_ANGLE);
    }

    #[test]
    fn doubles_are_within_one_last_place() {
        let everywhere = (0..u64::MAX).step_by(1_844_674_407_370_957).map(f64::from_bits);
        for x in everywhere.chain(singles().map(|x| f64::from(x) * 8.1)) {
            for (ours, exact) in [(double::exp(x), x.exp()), (double::log(x), x.ln())] {
                let is_close = ours.to_bits().abs_diff(exact.to_bits()) <= 1;
                assert!(if exact.is_nan() { ours.is_nan() } else { is_close }, "at {x}: {ours}, not {exact}");
            }
        }
    }

    #[test]
    fn scaled_powers_are_close_and_never_subnormal() {
        for x in singles().filter(|x| *x <= 0.0) {
            let (ours, exact) = (single::scaled_exp(x), f64::from(x).exp() * single::EXP_SCALE);
            let is_close = ours.to_bits().abs_diff((exact as f32).to_bits()) <= 1;
            assert!(if ours == 0.0 { x.exp() == 0.0 } else { is_close && ours.is_normal() }, "at {x}: {ours}");
            let (x, wide) = (f64::from(x) * 7.1, double::scaled_exp(f64::from(x) * 7.1));
            let error = (wide / double::EXP_SCALE).to_bits().abs_diff(x.exp().to_bits());
            assert!(error <= 1 && !wide.is_subnormal(), "at {x}: {wide}");
        }
        assert!(single::scaled_exp(f32::NAN).is_nan());
    }

    #[test]
    fn well_known_values_are_exact() {
        use std::f64::consts::{E, LN_2, LN_10};
        assert_eq!([0.0, 1.0].map(double::exp), [1.0, E]);
        assert_eq!([1.0, 2.0, 10.0, E].map(double::log), [0.0, LN_2, LN_10, 1.0]);
        assert_eq!([single::exp(0.0), single::cos(0.0), single::tanh(20.0), single::erf(4.0)], [1.0; 4]);
    }
}
