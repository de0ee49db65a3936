//! How two tensors differ, and why.
//!
//! [`Gap`] measures the difference on every element. If there is one, `families` lists a few ways to
//! rearrange b and `recover` works out others from the data. `search` tries them against a few hundred
//! probes of a, `candidate` adds a scale or a rounding to those that survive, and `diagnosis` measures
//! the best of them on every element again. `model` does this for all the tensors of two models.

mod candidate;
mod diagnosis;
mod explanation;
mod families;
mod gap;
mod lazy;
pub mod model;
mod moves;
mod probes;
mod reading;
mod recover;
mod region;
mod rounding;
mod scale;
mod search;
mod tolerance;
mod values;

pub use diagnosis::Diagnosis;
pub use explanation::{Cause, Explanation};
pub use gap::{Gap, Mismatch};
pub use moves::{Motion, Move, Progression, progressions};
pub use reading::Reading;
pub use rounding::Rounding;
pub use scale::{Operation, Scale};
pub use tolerance::Tolerance;

use crate::backend::TaskHandle;
use crate::error::Result;
use crate::tensor::Tensor;
use diagnosis::Effort;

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
    let mut diff = Diff::measure(a, b, options, task)?;
    if !diff.is_equal() && !options.shapes_only {
        diff.diagnosis = diff.diagnose(Effort::Thorough, 0.0, task)?;
    }
    Ok(diff)
}

impl Diff {
    /// How the two differ, without why.
    fn measure(a: &Tensor, b: &Tensor, options: Options, task: &TaskHandle) -> Result<Self> {
        let tolerance = Tolerance::between(a.dtype(), b.dtype(), options);
        let is_measured = a.shape() == b.shape() && !options.shapes_only;
        let gap = is_measured.then(|| Gap::measure(a, b, tolerance, task)).transpose()?;
        Ok(Self { a: a.clone(), b: b.clone(), tolerance, gap, diagnosis: None })
    }

    pub fn is_equal(&self) -> bool {
        self.a.shape() == self.b.shape() && self.gap.as_ref().is_none_or(|gap| gap.mismatches == 0)
    }
}
