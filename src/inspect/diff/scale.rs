//! A factor and an offset, for all elements or for each index of an axis, in the roundest numbers that
//! fit: people divide by 255, not by 254.99998.

use itertools::{Itertools, izip};

use super::lazy;
use super::probes::Fit;
use crate::backend::Binary;
use crate::dtype::{DType, Family};
use crate::error::Result;
use crate::tensor::Tensor;

/// `Add`, `Sub`, `Mul` or `Div`, with one constant, or one for each channel.
pub type Operation = (Binary, Vec<f64>);

/// The arithmetic that takes b back to a.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    /// What b is converted to first.
    pub dtype: DType,
    pub steps: Vec<Operation>,
    /// The axis of a whose indices have constants of their own.
    pub axis: Option<usize>,
}

impl Scale {
    /// From pairs of a value of a and one of b, for each channel.
    pub(super) fn fit(channels: &[Vec<(f64, f64)>], axis: Option<usize>, a: DType, b: DType) -> Option<Self> {
        let fits = channels.iter().map(|pairs| Fit::of(pairs.iter().copied())).collect_vec();
        let slopes = fits.iter().map(|fit| fit.slope().unwrap_or(1.0)).collect_vec();
        if !slopes.iter().all(|slope| slope.is_normal()) {
            return None;
        }
        let error = |steps: &[Operation]| {
            let pairs = channels.iter().enumerate().flat_map(|(channel, pairs)| {
                pairs.iter().map(move |&(a, b)| (a, run(steps, channel, b, |value| value)))
            });
            Fit::of(pairs.filter(|(a, b)| a.is_finite() && b.is_finite())).error()
        };
        let scaled =
            |factor: &Operation, channel, value| run(std::slice::from_ref(factor), channel, value, |value| value);
        let offsets = |factor: &Operation| {
            let means = fits.iter().map(Fit::means).enumerate();
            means.map(|(channel, (a, b))| a - scaled(factor, channel, b)).collect_vec()
        };
        let centred = |factor: &Operation| error(&[factor.clone(), (Binary::Add, offsets(factor))]);
        // A line always fits a few points better than the truth does.
        let slack = 1.07 + 2.0 / channels[0].len() as f64;
        let allowed = slack * centred(&(Binary::Div, slopes.clone()))
            + b.float_format().map_or(0.0, |format| format.epsilon() / 2.0).clamp(1e-15, 1e-7);

        let inverses = slopes.iter().map(|slope| slope.recip()).collect();
        let factors = roundings([(Binary::Div, slopes), (Binary::Mul, inverses)]);
        let factor = [(Binary::Mul, vec![1.0])].into_iter().chain(factors).find(|factor| centred(factor) <= allowed)?;
        let after = offsets(&factor);
        let before = after.iter().enumerate().map(|(channel, offset)| offset / scaled(&factor, channel, 1.0)).collect();
        let with_offsets = roundings([(false, after), (true, before)]).map(|(is_first, offsets)| {
            let offset = match offsets[0] < 0.0 {
                true => (Binary::Sub, offsets.iter().map(|offset| -offset).collect()),
                false => (Binary::Add, offsets),
            };
            if is_first { vec![offset, factor.clone()] } else { vec![factor.clone(), offset] }
        });
        let mut steps = [vec![factor.clone()]].into_iter().chain(with_offsets).find(|steps| error(steps) <= allowed)?;
        steps.retain(|(op, constants)| !matches!((op, &constants[..]), (Binary::Mul | Binary::Div, [1.0])));

        let is_whole = |constant: &f64| constant.fract() == 0.0 && constant.abs() < 1e9;
        let stays_whole = steps.iter().all(|(op, constants)| *op != Binary::Div && constants.iter().all(is_whole));
        let dtype = match b.family() {
            Family::Complex => b,
            _ if b == DType::I64 && stays_whole && axis.is_none() => b,
            Family::Integer if b.size() >= 4 => DType::F64,
            _ if b == DType::F64 || (a == DType::F64 && b != DType::F32) => DType::F64,
            _ => DType::F32,
        };
        let axis = axis.filter(|_| steps.iter().any(|(_, constants)| constants.len() > 1));
        (!steps.is_empty()).then_some(Self { dtype, steps, axis })
    }

    pub(super) fn constants(&self) -> usize {
        self.steps.iter().map(|(_, constants)| constants.len()).sum()
    }

    /// What the `nth` element of a tensor of this shape becomes.
    pub(super) fn value(&self, shape: &[usize], nth: usize, value: f64) -> f64 {
        let channel = self.axis.map_or(0, |axis| nth / shape[axis + 1..].iter().product::<usize>() % shape[axis]);
        run(
            &self.steps,
            channel,
            value,
            |value| if self.dtype.real() == DType::F32 { (value as f32).into() } else { value },
        )
    }

    pub(super) fn apply(&self, b: &Tensor) -> Result<Tensor> {
        let (scale, shape, is_complex) = (self.clone(), b.shape().to_vec(), self.dtype.family() == Family::Complex);
        let mut imaginary = self.clone();
        imaginary.steps.retain(|(op, _)| matches!(op, Binary::Mul | Binary::Div));
        let wide = if is_complex { DType::C128 } else { DType::F64 };
        lazy::mapped(b, wide, move |first, bytes| {
            for (nth, element) in (first..).zip(bytes.chunks_exact_mut(wide.size())) {
                for (part, scale) in izip!(element.as_chunks_mut().0, [&scale, &imaginary]) {
                    *part = scale.value(&shape, nth, f64::from_le_bytes(*part)).to_le_bytes();
                }
            }
        })
    }
}

/// `round` is applied to every operand and result, as the dtype would.
fn run(steps: &[Operation], channel: usize, start: f64, round: impl Fn(f64) -> f64) -> f64 {
    steps.iter().fold(round(start), |value, (op, constants)| {
        let constant = round(constants[channel.min(constants.len() - 1)]);
        round(match op {
            Binary::Add => value + constant,
            Binary::Sub => value - constant,
            Binary::Mul => value * constant,
            _ => value / constant,
        })
    })
}

/// Both lists to one significant digit, then to two, and so on. Of two as long, the larger is first.
/// A list of equal numbers shrinks to one.
fn roundings<Tag: Copy>(mut lists: [(Tag, Vec<f64>); 2]) -> impl Iterator<Item = (Tag, Vec<f64>)> {
    lists.sort_by_key(|(_, numbers)| numbers[0].abs() < 1.0);
    (0..17).cartesian_product(0..2).map(move |(decimals, nth): (usize, usize)| {
        let (tag, numbers) = &lists[nth];
        let mut rounded =
            numbers.iter().map(|&number| format!("{number:.decimals$e}").parse().unwrap_or(number)).collect_vec();
        if rounded.iter().all_equal() {
            rounded.truncate(1);
        }
        (*tag, rounded)
    })
}
