//! A whole explanation of b, and its causes.

use itertools::Itertools;

use super::{Motion, Move, Reading, Rounding, Scale, lazy};
use crate::error::Result;
use crate::tensor::Tensor;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Permute,
    Reshape,
    Reinterpret,
    Regroup,
    Reorder,
    Flip,
    Shift,
    Interleave,
    Pitch,
    Pad,
    DType,
    Precision,
    Scale,
}

impl Cause {
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// As in "b is …".
    pub fn participle(self) -> &'static str {
        self.facts().1
    }

    /// The two words, and the place among causes that fit equally well: the most specific is first.
    fn facts(self) -> (&'static str, &'static str, usize) {
        match self {
            Self::Reshape => ("reshape", "reshaped", 0),
            Self::Permute => ("permute", "transposed", 1),
            Self::Flip => ("flip", "reversed", 2),
            Self::Shift => ("shift", "rolled", 3),
            Self::Interleave => ("interleave", "interleaved", 4),
            Self::Reinterpret => ("reinterpret", "transposed in memory", 5),
            Self::Pitch => ("pitch", "padded in each row", 6),
            Self::Pad => ("pad", "padded", 7),
            Self::Regroup => ("regroup", "regrouped", 8),
            Self::Reorder => ("reorder", "reordered in blocks", 9),
            Self::Precision => ("precision", "rounded", 10),
            Self::DType => ("dtype", "read as another dtype", 11),
            Self::Scale => ("scale", "scaled", 12),
        }
    }
}

/// b, after the reading, the moves and the scale, equals the start of a after the rounding.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    pub reading: Reading,
    pub moves: Vec<Move>,
    pub scale: Option<Scale>,
    pub rounding: Option<Rounding>,
}

impl Explanation {
    pub fn causes(&self) -> Vec<Cause> {
        self.repeated_causes().sorted().dedup().collect()
    }

    fn repeated_causes(&self) -> impl Iterator<Item = Cause> {
        let dtype = (!self.reading.is_plain()).then_some(Cause::DType);
        let of_values = [dtype, self.rounding.map(|_| Cause::Precision), self.scale.as_ref().map(|_| Cause::Scale)];
        self.moves.iter().flat_map(|step| step.causes.iter().copied()).chain(of_values.into_iter().flatten())
    }

    /// Of explanations that fit equally well, the least by this order is given.
    pub(super) fn complexity(&self) -> (usize, usize) {
        // These can imitate two plainer causes, which should then be named instead.
        let general = self.repeated_causes().filter(|cause| matches!(cause, Cause::Regroup | Cause::Reorder)).count();
        let by_channel = usize::from(self.scale.as_ref().is_some_and(|scale| scale.axis.is_some()));
        let weight = 2 * self.repeated_causes().count() + 3 * (general + by_channel);
        (weight, self.causes().iter().map(|cause| cause.facts().2).sum())
    }

    /// Whether it loses the last rows of a, which has `count` elements.
    pub fn drops_rows(&self, count: usize) -> bool {
        self.moves.iter().any(|step| matches!(step.motion, Motion::Unpad { .. }) && step.count() < count)
    }

    /// What the fix matches, and the fix, in one shape. Neither takes up memory.
    pub(super) fn apply(&self, a: &Tensor, b: &Tensor) -> Result<[Tensor; 2]> {
        let mut fixed = self.reading.apply(b)?;
        // A computed tensor is quickest to read in its own order, so a scale goes first where it can.
        if let Some(scale @ Scale { axis: None, .. }) = &self.scale {
            fixed = scale.apply(&fixed)?;
        }
        fixed = self.moves.iter().try_fold(fixed, |fixed, step| step.apply(&fixed))?;
        if let Some(scale @ Scale { axis: Some(_), .. }) = &self.scale {
            fixed = scale.apply(&lazy::reshaped(&fixed, a.shape())?)?;
        }
        let rounded = self.rounding.map_or_else(|| Ok(a.clone()), |rounding| rounding.apply(a))?;
        Ok([lazy::reshaped(&rounded, fixed.shape())?, fixed])
    }
}
