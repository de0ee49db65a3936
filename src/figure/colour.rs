//! What colours mean. All are backgrounds that bring their own ink, so any theme can show them.

use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rgb(pub u8, pub u8, pub u8);

/// From the lowest address to the highest, at an even lightness.
const ADDRESSES: [Rgb; 6] = [
    Rgb(255, 217, 128),
    Rgb(180, 224, 134),
    Rgb(116, 218, 198),
    Rgb(126, 192, 250),
    Rgb(188, 168, 250),
    Rgb(250, 160, 198),
];

/// The ramps of a second, a third and a fourth storage in one picture. The second has the hues of the first, but deep.
const LATER_ADDRESSES: [&[Rgb]; 3] = [
    &[Rgb(158, 104, 16), Rgb(76, 124, 36), Rgb(16, 124, 112), Rgb(34, 100, 178), Rgb(102, 74, 190), Rgb(168, 54, 116)],
    &[Rgb(232, 234, 238), Rgb(146, 154, 170)],
    &[Rgb(150, 104, 84), Rgb(84, 48, 44)],
];

/// From the least to the greatest of values that are not negative.
const WARM: [Rgb; 5] = [Rgb(244, 242, 238), Rgb(250, 212, 140), Rgb(238, 142, 84), Rgb(190, 50, 54), Rgb(96, 16, 60)];

/// Round the colour wheel, for things that are counted rather than measured.
const HUES: [Rgb; 8] = [
    Rgb(250, 134, 122),
    Rgb(255, 180, 84),
    Rgb(240, 222, 80),
    Rgb(140, 212, 108),
    Rgb(84, 208, 196),
    Rgb(108, 174, 250),
    Rgb(174, 150, 248),
    Rgb(244, 140, 208),
];

/// From the most negative value, through zero, to the most positive.
const HEAT: [Rgb; 5] = [Rgb(28, 72, 160), Rgb(112, 166, 222), Rgb(244, 242, 238), Rgb(238, 142, 104), Rgb(168, 24, 40)];

impl Rgb {
    pub const NAN: Self = Self(230, 0, 230);
    pub const INFINITY: Self = Self(0, 200, 90);
    /// Elements that differ, or that have no partner.
    pub const MISMATCH: Self = Self(200, 30, 60);
    /// Memory outside the addresses that have colours.
    pub const NEUTRAL: Self = Self(200, 202, 208);

    /// An element of which the colours have nothing to say.
    pub const BLANK: Self = Self(240, 241, 244);
    pub const WHITE: Self = Self(255, 255, 255);

    /// The colour that makes a NaN or an infinity stand out.
    pub fn of_non_finite(value: f64) -> Option<Self> {
        (!value.is_finite()).then_some(if value.is_nan() { Self::NAN } else { Self::INFINITY })
    }

    /// A colour for each of 32 banks or threads, in their order. Four share a hue, as four banks hold 16 bytes.
    pub fn of_lane(lane: usize) -> Self {
        HUES[lane / 4 % HUES.len()].towards(Self::WHITE, 0.19 * (lane % 4) as f64)
    }

    /// The same 32 colours, in an order that sets neighbours far apart.
    pub fn of_class(class: usize) -> Self {
        Self::of_lane((5 + class * 3) % HUES.len() * 4 + (1 + class / HUES.len()) % 4)
    }

    /// From 0 for black to 1 for white.
    pub fn lightness(self) -> f64 {
        (0.299 * f64::from(self.0) + 0.587 * f64::from(self.1) + 0.114 * f64::from(self.2)) / 255.0
    }

    /// The colour of text that is legible on this one.
    pub fn ink(self) -> Self {
        if self.lightness() > 0.5 { Self(20, 22, 28) } else { Self(255, 255, 255) }
    }

    pub fn towards(self, other: Self, share: f64) -> Self {
        let mix = |from: u8, to: u8| (f64::from(from) + share * (f64::from(to) - f64::from(from))).round() as u8;
        Self(mix(self.0, other.0), mix(self.1, other.1), mix(self.2, other.2))
    }

    fn along(stops: &[Self], fraction: f64) -> Self {
        let place = fraction.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
        let below = (place as usize).min(stops.len() - 2);
        stops[below].towards(stops[below + 1], place - below as f64)
    }
}

impl fmt::Display for Rgb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }
}

/// Colours by address, spread over a range of positions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shading(pub Range<isize>);

impl Shading {
    /// Spreads the colours over the whole storage, unless that would leave all that is `shown` in one.
    pub fn new(storage_elements: usize, shown: Range<isize>) -> Self {
        Self(if storage_elements <= 4 * shown.len().max(64) { 0..storage_elements as isize } else { shown })
    }

    pub fn colour(&self, position: isize) -> Rgb {
        self.colour_in(0, position)
    }

    /// The colour in the ramp of the `nth` of several storages.
    pub fn colour_in(&self, nth: usize, position: isize) -> Rgb {
        if !self.0.contains(&position) {
            return Rgb::NEUTRAL;
        }
        let ramp = (nth % 4).checked_sub(1).map_or(&ADDRESSES[..], |later| LATER_ADDRESSES[later]);
        Rgb::along(ramp, (position - self.0.start) as f64 / (self.0.len() - 1).max(1) as f64)
    }
}

/// Colours by value: centred on zero, or one-sided for values of one sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeatScale {
    /// The values at which the colours end.
    pub low: f64,
    pub high: f64,
    pub ignores_sign: bool,
}

impl HeatScale {
    /// Leaves out the outer hundredths, so that a few outliers cannot bleach the rest.
    pub fn fitting(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<_> = values.into_iter().filter(|value| value.is_finite()).collect();
        let mut sizes: Vec<_> = values.iter().filter(|value| value.is_normal()).map(|value| value.abs()).collect();
        let Some(last) = sizes.len().checked_sub(1) else { return Self { low: 0.0, high: 1.0, ignores_sign: false } };
        let [least, most] =
            [last / 100, last - last / 100].map(|nth| *sizes.select_nth_unstable_by(nth, f64::total_cmp).1);
        // Round ends read well in a legend, and hold still while a window scrolls.
        let unit = |spread: f64| 10f64.powf(spread.log10().floor()) / 2.0;
        let is_far_from_zero = sizes.len() == values.len() && least > most / 4.0 && least < most;
        let unit = unit(if is_far_from_zero { most - least } else { most });
        let near = if is_far_from_zero { (least / unit).floor() * unit } else { 0.0 };
        let far = ((most / unit).ceil() * unit).min(f64::MAX);
        let (low, high) = match [-1.0, 1.0].map(|sign| values.iter().any(|value| value * sign > 0.0)) {
            [true, true] => (-far, far),
            [true, false] => (-far, 0.0 - near),
            [false, _] => (near, far),
        };
        Self { low, high, ignores_sign: false }
    }

    pub fn colour(self, value: f64) -> Rgb {
        let value = if self.ignores_sign { value.abs() } else { value };
        let fraction = (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        let ramp = match () {
            () if self.low >= 0.0 => &WARM[..],
            () if self.high <= 0.0 => &HEAT[..3],
            () => &HEAT[..],
        };
        Rgb::of_non_finite(value).unwrap_or_else(|| Rgb::along(ramp, fraction))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_does_not_set_the_heat_scale() {
        let scale = HeatScale::fitting((0..500).map(|n| f64::from(n % 3) - 1.0).chain([1e9, f64::NAN]));
        assert_eq!((scale.low, scale.high), (-1.0, 1.0));
        assert_eq!([-1.0, 0.0, 1e9].map(|value| scale.colour(value)), [HEAT[0], HEAT[2], HEAT[4]]);
    }

    #[test]
    fn values_of_one_sign_get_a_one_sided_scale() {
        let ends = |values: &[f64]| Some(HeatScale::fitting(values.iter().copied())).map(|it| (it.low, it.high));
        assert_eq!(ends(&[0.0, 3.0, 8.0]), Some((0.0, 8.0)));
        assert_eq!(ends(&[100.0, 104.0]), Some((100.0, 104.0)));
        assert_eq!(ends(&[-2.0, -0.1]), Some((-2.0, 0.0)));
        assert_eq!(ends(&[5.0, 5.0]), Some((0.0, 5.0)));
    }

    #[test]
    fn a_small_window_on_a_large_storage_gets_every_colour() {
        assert_eq!(Shading::new(24, 12..14), Shading(0..24));
        let shading = Shading::new(1 << 30, 1000..1100);
        assert_eq!([1000, 1099, 1100].map(|at| shading.colour(at)), [ADDRESSES[0], ADDRESSES[5], Rgb::NEUTRAL]);
    }
}
