//! Whether b is the same model as a, and if not, where it breaks.
//!
//! `pairing` finds each entry's counterpart, and `compare` measures and diagnoses the pairs. `pattern`
//! sets aside the rearrangements that layers share. What error is left is judged by `weights`, where
//! each tensor stands alone, or by `activations`, where an error flows on to all that follows.

mod activations;
mod compare;
mod content;
mod conventions;
mod fingerprint;
mod names;
mod pairing;
mod pattern;
mod rules;
mod weights;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

pub use conventions::Convention;
pub use names::{family, layer};

use super::{Diff, Options};
use crate::backend::TaskHandle;
use crate::error::Result;
use crate::tensor::Tensor;
use compare::Comparer;
use pairing::Pairing;

#[derive(Clone, Debug)]
pub enum Item {
    Tensor(Tensor, Option<Quantisation>),
    /// Any other value, as text.
    Plain(String),
    /// `stored` is the form of its bytes, and those.
    Undecoded {
        reason: String,
        may_hold_tensors: bool,
        stored: Option<(String, Tensor)>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Quantisation {
    pub name: &'static str,
    /// The `rel_l2` that its rounding is expected to leave.
    pub error: f64,
}

/// What the order of a model's entries means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Nothing: they are sorted by name.
    Sorted,
    Stored,
    /// They are activations, in order of execution.
    Recorded,
}

pub struct Model {
    pub entries: IndexMap<String, Item>,
    pub order: Order,
}

#[derive(Clone, Default)]
pub struct Request {
    pub options: Options,
    /// What is reported: the entries with a match in either name.
    pub only: Option<Regex>,
    /// Each turns names of a into names of b.
    pub maps: Vec<(Regex, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Equal,
    Equivalent,
    Different,
    Unknown,
}

/// An entry, or a part of one that fuses several.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub name: String,
    pub slice: Option<Slice>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub axis: usize,
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Tensors(Box<Diff>),
    /// At least one is no tensor. `None` if there is no telling whether they are equal.
    Others(Box<[Item; 2]>, Option<bool>),
}

/// What a pair or an entry without a counterpart means for the verdict, from the mildest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    Equal,
    /// It differs no more than the dtypes or the quantisation explain.
    Noise,
    /// It does so once a convention is undone.
    Convention,
    Unread,
    /// It differs because of a culprit before it.
    Downstream,
    /// It differs, but does not stand out.
    Changed,
    Culprit,
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub a: Part,
    pub b: Part,
    pub outcome: Outcome,
    pub standing: Standing,
    /// The coarser of the two, if either is quantised.
    pub quantisation: Option<Quantisation>,
    /// The `rel_l2` once conventions are undone: infinite for a NaN or an infinity out of place, and
    /// `None` where nothing lines the two up.
    pub error: Option<f64>,
    /// The largest error that is noise.
    pub allowed: f64,
    pub fault: Option<Fault>,
    /// The name in b of the tensor that has a's values instead.
    pub found_at: Option<String>,
    /// The renaming rule that paired it.
    rule: Option<usize>,
    /// Whether its diagnosis is a convention.
    pub follows_convention: bool,
}

/// Why a culprit is one, where its own diagnosis does not say it all.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The largest error before it.
    Jump(f64),
    /// The error ends too large, and it grows most here.
    Drift(f64),
    /// How its siblings are rearranged, if they are.
    Unlike(Option<Box<Diff>>),
    /// The error that its siblings have.
    Outlier(f64),
}

/// An entry without a counterpart.
#[derive(Clone, Debug)]
pub struct Lone {
    pub name: String,
    pub item: Item,
    pub standing: Standing,
    /// The entry of the other side that has its values too, as tied weights do.
    pub copy_of: Option<String>,
}

pub struct ModelDiff {
    /// In a's order.
    pub pairs: Vec<Pair>,
    /// Those of a, and those of b.
    pub lone: [Vec<Lone>; 2],
    /// Names in a, the most telling first.
    pub culprits: Vec<String>,
    pub conventions: Vec<Convention>,
    pub are_activations: bool,
    pub order: Order,
}

pub fn compare(a: &Model, b: &Model, request: &Request, task: &TaskHandle) -> Result<ModelDiff> {
    let is_wanted = |name: &str| request.only.as_ref().is_none_or(|only| only.is_match(name));
    let are_activations = !request.options.shapes_only && activations::are_in([a, b]);
    let mut comparer = Comparer::new([a, b], request.options, are_activations, task);
    let mut pairing = Pairing::by_name([a, b], &request.maps)?;
    // Where all that is asked for is equal, the rest need not be read.
    if request.only.is_some() && pairing.is_all_equal(&mut comparer, is_wanted)? {
        pairing.retain(is_wanted);
    } else if !request.options.shapes_only {
        pairing.by_content(&mut comparer)?;
    }
    let lone = pairing.lone(&mut comparer)?;
    let (mut pairs, rules) = pairing.into_pairs(&mut comparer)?;

    pattern::undo_conventions(&mut pairs, are_activations, task)?;
    let blamed =
        if are_activations { activations::judge(&mut pairs, a.order, task)? } else { weights::judge(&mut pairs) };
    comparer.examine_culprits(&mut pairs, &blamed)?;

    let culprits =
        blamed.iter().map(|&nth| &pairs[nth]).filter(|pair| is_wanted(&pair.a.name) || is_wanted(&pair.b.name));
    let mut culprits = culprits.map(|pair| pair.a.name.clone()).unique().collect_vec();
    pairs.retain(|pair| is_wanted(&pair.a.name) || is_wanted(&pair.b.name));
    let mut lone = lone.map(|side| side.into_iter().filter(|entry| is_wanted(&entry.name)).collect_vec());
    if culprits.is_empty()
        && let Some(first) = pairs.iter_mut().find(|pair| pair.standing > Standing::Unread)
    {
        first.standing = Standing::Culprit;
        culprits.push(first.a.name.clone());
    }
    // Two runs often record different modules, which is less telling than a jump.
    if !are_activations || culprits.is_empty() {
        for missing in lone[0].iter_mut().filter(|entry| entry.standing == Standing::Changed) {
            missing.standing = Standing::Culprit;
            culprits.push(missing.name.clone());
        }
    }
    let conventions = conventions::list(&pairs, &rules);
    Ok(ModelDiff { pairs, lone, culprits, conventions, are_activations, order: a.order })
}

impl ModelDiff {
    pub fn verdict(&self) -> Verdict {
        let lone = || self.lone.iter().flatten().map(|entry| entry.standing);
        match self.pairs.iter().map(|pair| pair.standing).chain(lone()).max().unwrap_or(Standing::Equal) {
            Standing::Equal if !self.pairs.iter().any(Pair::is_renamed) => Verdict::Equal,
            Standing::Equal | Standing::Noise | Standing::Convention => Verdict::Equivalent,
            Standing::Unread => Verdict::Unknown,
            Standing::Downstream | Standing::Changed | Standing::Culprit => Verdict::Different,
        }
    }

    /// The names of what could not be decoded, each with the reason.
    pub fn unread(&self) -> Vec<(&str, &str)> {
        let paired = self.pairs.iter().filter_map(|pair| match &pair.outcome {
            Outcome::Others(items, _) => Some([(&pair.a.name, &items[0]), (&pair.b.name, &items[1])]),
            Outcome::Tensors(_) => None,
        });
        let all = paired.flatten().chain(self.lone.iter().flatten().map(|entry| (&entry.name, &entry.item)));
        let mut seen = HashSet::new();
        all.filter_map(|(name, item)| Some((name.as_str(), item.unread()?)))
            .filter(|(name, _)| seen.insert(*name))
            .collect()
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Equal => "equal",
            Self::Equivalent => "equivalent",
            Self::Different => "different",
            Self::Unknown => "unknown",
        }
    }
}

impl Item {
    pub fn tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor, _) = self { Some(tensor) } else { None }
    }

    /// Why it is not read, if it may hold tensors.
    fn unread(&self) -> Option<&str> {
        if let Self::Undecoded { reason, may_hold_tensors: true, .. } = self { Some(reason) } else { None }
    }
}

impl Pair {
    pub fn diff(&self) -> Option<&Diff> {
        if let Outcome::Tensors(diff) = &self.outcome { Some(diff) } else { None }
    }

    /// `None` if there is no telling.
    pub fn is_equal(&self) -> Option<bool> {
        match &self.outcome {
            Outcome::Tensors(diff) => Some(diff.is_equal()),
            Outcome::Others(_, is_equal) => *is_equal,
        }
    }

    pub fn is_renamed(&self) -> bool {
        self.a != self.b
    }

    /// The standing of a pair whose error is no fault.
    fn innocent(&self) -> Standing {
        match self.is_equal() {
            Some(true) => Standing::Equal,
            Some(false) if self.follows_convention => Standing::Convention,
            Some(false) => Standing::Noise,
            None => Standing::Unread,
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.slice.iter().join(""))
    }
}

impl fmt::Display for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}{}:{}]", ":, ".repeat(self.axis), self.range.start, self.range.end)
    }
}
