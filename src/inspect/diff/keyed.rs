//! Two collections of tensors, compared name by name. Those without a namesake are paired by content.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::diagnosis::is_close;
use super::{Diff, Options, THOROUGH};
use crate::backend::TaskHandle;
use crate::error::Result;
use crate::inspect::stats::{Summary, summary};
use crate::tensor::Tensor;

/// The most tensors of b that one of a is compared with in the search for its new name.
const SUITORS: usize = 4;

#[derive(Clone, Debug)]
pub enum Item {
    Tensor(Tensor),
    /// Any other value, as text.
    Plain(String),
    /// Why it cannot be read.
    Unread(String),
}

#[derive(Clone, Debug)]
pub enum PairResult {
    Tensors(Box<Diff>),
    /// At least one is no tensor.
    Others(Box<[Item; 2]>),
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub a_name: String,
    pub b_name: String,
    pub outcome: PairResult,
}

#[derive(Clone, Debug)]
pub struct KeyedDiff {
    /// Those of one name, in a's order.
    pub shared: Vec<Pair>,
    pub renamed: Vec<Pair>,
    pub only_a: IndexMap<String, Item>,
    pub only_b: IndexMap<String, Item>,
}

impl PairResult {
    pub fn diff(&self) -> Option<&Diff> {
        match self {
            Self::Tensors(diff) => Some(diff),
            Self::Others(..) => None,
        }
    }

    /// `None` if there is no telling.
    pub fn is_equal(&self) -> Option<bool> {
        match self {
            Self::Tensors(diff) => Some(diff.is_equal()),
            Self::Others(items) => match &**items {
                [Item::Plain(a), Item::Plain(b)] => Some(a == b),
                [Item::Unread(a), Item::Unread(b)] if a == b => None,
                _ => Some(false),
            },
        }
    }
}

impl KeyedDiff {
    pub fn differing(&self) -> impl Iterator<Item = &Pair> {
        self.shared.iter().filter(|pair| pair.outcome.is_equal() == Some(false))
    }

    pub fn is_equal(&self) -> bool {
        self.differing().count() + self.renamed.len() + self.only_a.len() + self.only_b.len() == 0
    }
}

pub fn keyed_diff(
    a: IndexMap<String, Item>,
    b: IndexMap<String, Item>,
    options: Options,
    task: &TaskHandle,
) -> Result<KeyedDiff> {
    let running =
        task.begin("comparing", tensors(&a).map(|(_, tensor)| tensor.nbytes()).fold(0, usize::saturating_add));
    // Past the first few differences the search takes time in proportion to the data.
    let mut explained = 0;
    let mut compare = |a: &Tensor, b: &Tensor| -> Result<Diff> {
        let effort = if explained < 4 { THOROUGH } else { (a.count() >> 9).clamp(1 << 10, THOROUGH) };
        let diff = Diff::new(a, b, options, effort, task)?;
        explained += usize::from(!diff.is_equal());
        Ok(diff)
    };

    let only_b: IndexMap<_, _> = b.clone().into_iter().filter(|(name, _)| !a.contains_key(name)).collect();
    let mut result = KeyedDiff { shared: Vec::new(), renamed: Vec::new(), only_a: IndexMap::new(), only_b };
    for (name, item) in a {
        let outcome = match (item, b.get(&name)) {
            (Item::Tensor(a), Some(Item::Tensor(b))) => {
                let diff = compare(&a, b).map_err(|error| error.about(&name))?;
                running.advance(a.nbytes());
                PairResult::Tensors(Box::new(diff))
            }
            (Item::Plain(_), Some(Item::Plain(_))) if options.shapes_only => continue,
            (a, Some(b)) => PairResult::Others(Box::new([a, b.clone()])),
            (a, None) => {
                result.only_a.insert(name, a);
                continue;
            }
        };
        result.shared.push(Pair { a_name: name.clone(), b_name: name, outcome });
    }
    if options.shapes_only {
        return Ok(result);
    }

    let counts = tensors(&result.only_a).counts_by(|(_, tensor)| tensor.count());
    let mut unpaired = HashMap::<usize, Vec<Suitor>>::new();
    for (name, tensor) in tensors(&result.only_b).filter(|(_, tensor)| counts.contains_key(&tensor.count())) {
        let summary = summary(tensor, task).map_err(|error| error.about(name))?;
        unpaired.entry(tensor.count()).or_default().push(Suitor { name, tensor, summary });
    }
    for (name, tensor) in tensors(&result.only_a) {
        if let Some(suitors) = unpaired.get_mut(&tensor.count()) {
            let own = Suitor { name, tensor, summary: summary(tensor, task).map_err(|error| error.about(name))? };
            result.renamed.extend(own.find_among(suitors, &mut compare)?);
        }
        running.advance(tensor.nbytes());
    }
    let (a_names, b_names) =
        (result.renamed.iter().counts_by(|pair| &pair.a_name), result.renamed.iter().counts_by(|pair| &pair.b_name));
    result.only_a.retain(|name, _| !a_names.contains_key(name));
    result.only_b.retain(|name, _| !b_names.contains_key(name));
    Ok(result)
}

fn tensors(items: &IndexMap<String, Item>) -> impl Iterator<Item = (&String, &Tensor)> {
    items.iter().filter_map(|(name, item)| match item {
        Item::Tensor(tensor) => Some((name, tensor)),
        _ => None,
    })
}

/// A tensor without a namesake, and what no rearrangement of it changes.
struct Suitor<'a> {
    name: &'a str,
    tensor: &'a Tensor,
    summary: Summary,
}

impl Suitor<'_> {
    /// Takes its counterpart out of `others`, which have as many elements.
    fn find_among(
        &self,
        others: &mut Vec<Self>,
        compare: &mut impl FnMut(&Tensor, &Tensor) -> Result<Diff>,
    ) -> Result<Option<Pair>> {
        let distances =
            others.iter().map(|other| self.distance(other)).enumerate().filter(|&(_, distance)| distance < 1.0);
        // Only the names tell constant tensors apart.
        let shared_ending =
            |other: &Self| self.name.bytes().rev().zip(other.name.bytes().rev()).take_while(|(a, b)| a == b).count();
        let nearest = distances.k_smallest_by_key(SUITORS, |&(place, distance)| {
            (distance.to_bits(), usize::MAX - shared_ending(&others[place]), place)
        });
        for (place, _) in nearest {
            let diff = compare(self.tensor, others[place].tensor)?;
            let residual = diff.diagnosis.as_ref().filter(|found| found.explanation.scale.is_none());
            if diff.is_equal()
                || residual.is_some()
                || diff.gap.as_ref().is_some_and(|gap| is_close(gap.error(), &self.summary))
            {
                let (a_name, b_name) = (self.name.to_owned(), others.remove(place).name.to_owned());
                return Ok(Some(Pair { a_name, b_name, outcome: PairResult::Tensors(Box::new(diff)) }));
            }
        }
        Ok(None)
    }

    /// 0 for a rearrangement, and under 1 for anything that noise could have made of one.
    fn distance(&self, other: &Self) -> f64 {
        let (own, other) = (self.summary.moments, other.summary.moments);
        let bulk = (own.mean - other.mean).abs() + (own.std() - other.std()).abs();
        let ends = (own.min - other.min).abs() + (own.max - other.max).abs();
        let range = own.max - own.min + own.mean.abs() / 100.0;
        let distance = 4.0 * bulk / (own.std() + own.mean.abs() / 100.0) + ends / range;
        if distance.is_nan() { 0.0 } else { distance }
    }
}
