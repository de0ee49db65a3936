//! What colours mean. All are backgrounds that bring their own ink, so any theme can show them.

use std::fmt;
use std::ops::Range;

use super::storage_elements;
use crate::tensor::Tensor;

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

/// From the most negative value, through zero, to the most positive.
const HEAT: [Rgb; 5] = [Rgb(28, 72, 160), Rgb(112, 166, 222), Rgb(244, 242, 238), Rgb(238, 142, 104), Rgb(168, 24, 40)];

impl Rgb {
    pub const NAN: Self = Self(230, 0, 230);
    pub const INFINITY: Self = Self(0, 200, 90);
    /// Memory outside the addresses that have colours.
    pub const NEUTRAL: Self = Self(200, 202, 208);

    /// A colour for the `nth` of several things, far from those of its neighbours.
    pub fn distinct(nth: usize) -> Self {
        ADDRESSES[[3, 0, 5, 1, 4, 2][nth % ADDRESSES.len()]]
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

    /// The colours for a view of which all is shown.
    pub fn of(tensor: &Tensor) -> Self {
        Self::new(storage_elements(tensor), tensor.layout().extent())
    }

    pub fn colour(&self, position: isize) -> Rgb {
        if !self.0.contains(&position) {
            return Rgb::NEUTRAL;
        }
        Rgb::along(&ADDRESSES, (position - self.0.start) as f64 / (self.0.len() - 1).max(1) as f64)
    }
}

/// Colours by value, centred on zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeatScale {
    /// The magnitude that gets the strongest colour.
    pub limit: f64,
}

impl HeatScale {
    /// Leaves out the largest hundredth, so that a few outliers cannot bleach the rest.
    pub fn fitting(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sizes: Vec<_> = values.into_iter().filter(|value| value.is_normal()).map(f64::abs).collect();
        let Some(last) = sizes.len().checked_sub(1) else { return Self { limit: 1.0 } };
        Self { limit: *sizes.select_nth_unstable_by(last - last / 100, f64::total_cmp).1 }
    }

    pub fn colour(self, value: f64) -> Rgb {
        match value {
            _ if value.is_nan() => Rgb::NAN,
            _ if value.is_infinite() => Rgb::INFINITY,
            _ => Rgb::along(&HEAT, 0.5 + value / self.limit / 2.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_does_not_set_the_heat_scale() {
        let scale = HeatScale::fitting((0..500).map(|n| f64::from(n % 3) - 1.0).chain([1e9, f64::NAN]));
        assert_eq!(scale.limit, 1.0);
        assert_eq!([-1.0, 0.0, 1e9].map(|value| scale.colour(value)), [HEAT[0], HEAT[2], HEAT[4]]);
    }

    #[test]
    fn a_small_window_on_a_large_storage_gets_every_colour() {
        assert_eq!(Shading::new(24, 12..14), Shading(0..24));
        let shading = Shading::new(1 << 30, 1000..1100);
        assert_eq!([1000, 1099, 1100].map(|at| shading.colour(at)), [ADDRESSES[0], ADDRESSES[5], Rgb::NEUTRAL]);
    }
}
