//! What a comparison gives a screen to show.

use super::Tensor;

/// b and its reference a, which may differ in shape, with the tolerance between them.
#[derive(Clone)]
pub struct Compared {
    pub a: Tensor,
    pub b: Tensor,
    pub rtol: f64,
    pub atol: f64,
}

/// Two containers. All the text is safe to print.
pub struct ComparedModels {
    /// The verdict, in a line.
    pub headline: String,
    pub conventions: Vec<String>,
    pub entries: Vec<ComparedEntry>,
    /// The place of the first culprit.
    pub culprit: Option<usize>,
}

/// A pair, or an entry that has no counterpart.
pub struct ComparedEntry {
    pub name: String,
    /// The start of the name that says which layer it is in.
    pub layer: Option<String>,
    /// `rel_l2`: infinite for a NaN or an infinity out of place, and `None` if there is no measuring it.
    pub error: Option<f64>,
    pub severity: Severity,
    /// What is said of it, line by line.
    pub remarks: Vec<String>,
    pub tensors: Option<Compared>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Sound,
    Doubtful,
    Culprit,
}
