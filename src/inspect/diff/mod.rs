//! How two tensors differ, and why.
//!
//! [`Gap`] measures the difference on every element. If there is one, `search` tries many ways to
//! rearrange b against a few hundred probes of a, `candidate` adds a scale or a rounding to those
//! that survive, and `diagnosis` measures the best of them on every element again.

mod candidate;
mod diagnosis;
mod families;
mod gap;
mod keyed;
mod moves;
mod probes;
mod reading;
mod region;
mod rounding;
mod scale;
mod search;
mod tolerance;

pub use candidate::{Cause, Explanation};
pub use diagnosis::Diagnosis;
pub use gap::{Gap, Mismatch};
pub use keyed::{Item, KeyedDiff, Pair, PairResult, keyed_diff};
pub use moves::{Motion, Move};
pub use reading::Reading;
pub use rounding::Rounding;
pub use scale::Scale;
pub use tolerance::Tolerance;

use crate::backend::TaskHandle;
use crate::error::Result;
use crate::tensor::Tensor;

/// The arrangements that are tried of each family, when one pair of tensors has all the time.
const THOROUGH: usize = 1 << 17;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// `None` stands for the dtypes' default.
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    pub shapes_only: bool,
}

/// b compared with the reference a.
#[derive(Clone, Debug)]
pub struct Diff {
    pub a: Tensor,
    pub b: Tensor,
    pub tolerance: Tolerance,
    /// `None` if the shapes differ, or if only they were compared.
    pub gap: Option<Gap>,
    pub diagnosis: Option<Diagnosis>,
}

pub fn diff(a: &Tensor, b: &Tensor, options: Options, task: &TaskHandle) -> Result<Diff> {
    Diff::new(a, b, options, THOROUGH, task)
}

impl Diff {
    fn new(a: &Tensor, b: &Tensor, options: Options, effort: usize, task: &TaskHandle) -> Result<Self> {
        let tolerance = Tolerance::between(a.dtype(), b.dtype(), options);
        let mut diff = Self { a: a.clone(), b: b.clone(), tolerance, gap: None, diagnosis: None };
        if options.shapes_only {
            return Ok(diff);
        }
        if a.shape() == b.shape() {
            diff.gap = Some(Gap::measure(a, b, tolerance, task)?);
        }
        if !diff.is_equal() {
            diff.diagnosis = diagnosis::diagnose(&diff, effort, task)?;
        }
        Ok(diff)
    }

    pub fn is_equal(&self) -> bool {
        self.a.shape() == self.b.shape() && self.gap.as_ref().is_none_or(|gap| gap.mismatches == 0)
    }
}
