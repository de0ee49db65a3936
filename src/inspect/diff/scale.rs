//! A constant factor and offset, in the roundest numbers that fit: people divide by 255, not by 254.99998.

use itertools::Itertools;

use super::probes::Fit;
use crate::backend::{Binary, Lane, MapOp};
use crate::dtype::{DType, Family, Scalar};
use crate::error::Result;
use crate::tensor::{Context, Tensor};

/// The arithmetic that takes b back to a.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    /// What b is converted to first.
    pub dtype: DType,
    /// `Add`, `Sub`, `Mul` or `Div`, with the constant.
    pub steps: Vec<(Binary, f64)>,
}

impl Scale {
    /// From pairs of a value of a and one of b.
    pub(super) fn fit(pairs: &[(f64, f64)], a: DType, b: DType) -> Option<Self> {
        let finite = pairs.iter().copied().filter(|(a, b)| a.is_finite() && b.is_finite()).collect_vec();
        let fit = Fit::of(finite.iter().copied());
        let (a_mean, b_mean) = fit.means();
        let slope = fit.slope().unwrap_or(if a_mean == 0.0 { 1.0 } else { b_mean / a_mean });
        if !slope.is_normal() {
            return None;
        }
        let error = |steps: &[(Binary, f64)]| Fit::of(finite.iter().map(|&(a, b)| (a, run(steps, b)))).error();
        // A line always fits a few points better than the truth does.
        let slack = 1.07 + 2.0 / finite.len() as f64;
        let centred = |factor: (Binary, f64)| [factor, (Binary::Add, a_mean - run(&[factor], b_mean))];
        let allowed = slack * error(&centred((Binary::Div, slope)))
            + b.float_format().map_or(0.0, |format| format.epsilon() / 2.0).clamp(1e-15, 1e-7);

        let factors = roundings([(Binary::Div, slope), (Binary::Mul, slope.recip())]);
        let factor =
            [(Binary::Mul, 1.0)].into_iter().chain(factors).find(|&factor| error(&centred(factor)) <= allowed)?;
        let after = centred(factor)[1].1;
        let offsets = roundings([(false, after), (true, after / run(&[factor], 1.0))]).map(|(is_first, offset)| {
            let offset = (if offset < 0.0 { Binary::Sub } else { Binary::Add }, offset.abs());
            if is_first { vec![offset, factor] } else { vec![factor, offset] }
        });
        let mut steps = [vec![factor]].into_iter().chain(offsets).find(|steps| error(steps) <= allowed)?;
        steps.retain(|step| !matches!(step, (Binary::Mul | Binary::Div, 1.0)));

        let stays_whole =
            steps.iter().all(|&(op, constant)| op != Binary::Div && constant.fract() == 0.0 && constant.abs() < 1e9);
        let dtype = match b.family() {
            Family::Complex => b,
            _ if b == DType::I64 && stays_whole => b,
            Family::Integer if b.size() >= 4 => DType::F64,
            _ if b == DType::F64 || (a == DType::F64 && b != DType::F32) => DType::F64,
            _ => DType::F32,
        };
        (!steps.is_empty()).then_some(Self { dtype, steps })
    }

    pub(super) fn value(&self, value: f64) -> f64 {
        Scalar::Float(run(&self.steps, value)).cast(self.dtype).to_f64()
    }

    pub(super) fn apply(&self, context: &mut Context, b: &Tensor) -> Result<Tensor> {
        self.steps.iter().try_fold(b.clone(), |so_far, &(op, constant)| {
            let inputs = [&so_far, &Tensor::scalar(Scalar::Float(constant), self.dtype)?];
            Tensor::map(
                context,
                MapOp::Binary(op),
                Lane::of(self.dtype),
                self.dtype,
                &inputs,
                &b.layout().memory_order(),
            )
        })
    }
}

fn run(steps: &[(Binary, f64)], start: f64) -> f64 {
    steps.iter().fold(start, |value, &(op, constant)| match op {
        Binary::Add => value + constant,
        Binary::Sub => value - constant,
        Binary::Mul => value * constant,
        _ => value / constant,
    })
}

/// Both numbers to one significant digit, then to two, and so on. Of two as long, the larger is first.
fn roundings<Tag: Copy>(mut numbers: [(Tag, f64); 2]) -> impl Iterator<Item = (Tag, f64)> {
    numbers.sort_by_key(|(_, number)| number.abs() < 1.0);
    let rounded = |number: f64, decimals: usize| format!("{number:.decimals$e}").parse().unwrap_or(number);
    (0..17).flat_map(move |decimals| numbers.map(|(tag, number)| (tag, rounded(number, decimals))))
}
