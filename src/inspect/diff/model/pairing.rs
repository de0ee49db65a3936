//! Finding each entry's counterpart: by hand, by name, by content, and by the rules that content teaches.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use regex::Regex;

use super::compare::Comparer;
use super::content::{self, Pool};
use super::names::{family, last_part};
use super::rules::{self, Rule};
use super::{Item, Lone, Model, Pair, Part, Slice, Standing};
use crate::error::{Result, bail};
use crate::tensor::Tensor;

/// What a framework computes again when it builds the model, and exporters leave out.
const BUFFERS: [&str; 4] = ["num_batches_tracked", "position_ids", "inv_freq", "masked_bias"];

pub struct Pairing<'a> {
    models: [&'a Model; 2],
    /// Each with the rule that made it.
    pairs: Vec<([Part; 2], Option<usize>)>,
    rules: Vec<Rule>,
    /// For each side, the parts of each entry that are in a pair.
    taken: [HashMap<String, Vec<Option<Slice>>>; 2],
}

impl<'a> Pairing<'a> {
    pub fn by_name(models @ [a, b]: [&'a Model; 2], maps: &[(Regex, String)]) -> Result<Self> {
        let mut pairing = Self { models, pairs: Vec::new(), rules: Vec::new(), taken: Default::default() };
        let pair = |a: &str, b: &str| [a, b].map(|name| Part { name: name.to_owned(), slice: None });
        let mapped = |name: &String| {
            let replace = |name: String, (pattern, replacement): &(Regex, String)| {
                pattern.replace(&name, replacement).into_owned()
            };
            let alone = maps.iter().map(|map| replace(name.clone(), map));
            let mut names = [maps.iter().fold(name.clone(), replace)].into_iter().chain(alone);
            names.find(|new| new != name && b.entries.contains_key(new)).map(|new| pair(name, &new))
        };
        let by_hand = a.entries.keys().filter_map(mapped).collect_vec();
        if let Some((idle, _)) = maps.iter().find(|_| by_hand.is_empty()) {
            bail!("--map {:?} turns no name of a into a name of b", idle.as_str());
        }
        for (rule, places) in rules::learn(&by_hand) {
            pairing.add_under(rule, places.into_iter().map(|nth| by_hand[nth].clone()));
        }
        a.entries.keys().for_each(|name| pairing.add(pair(name, name), None));
        Ok(pairing)
    }

    /// Whether the part exists, and is in no pair.
    fn is_free(&self, side: usize, Part { name, slice }: &Part) -> bool {
        let Some(item) = self.models[side].entries.get(name) else { return false };
        let mut taken = self.taken[side].get(name).into_iter().flatten();
        let Some(Slice { axis, range }) = slice else { return taken.next().is_none() };
        let is_apart =
            |other: &Slice| other.axis == *axis && (other.range.end <= range.start || range.end <= other.range.start);
        item.tensor().and_then(|tensor| tensor.shape().get(*axis)).is_some_and(|&size| range.end <= size)
            && taken.all(|other| other.as_ref().is_some_and(is_apart))
    }

    fn add(&mut self, pair: [Part; 2], rule: Option<usize>) {
        if self.is_free(0, &pair[0]) && self.is_free(1, &pair[1]) {
            for (taken, part) in self.taken.iter_mut().zip(&pair) {
                taken.entry(part.name.clone()).or_default().push(part.slice.clone());
            }
            self.pairs.push((pair, rule));
        }
    }

    fn add_under(&mut self, rule: Rule, pairs: impl IntoIterator<Item = [Part; 2]>) {
        pairs.into_iter().for_each(|pair| self.add(pair, Some(self.rules.len())));
        self.rules.push(rule);
    }

    /// The entries that are not in pairs, or only in part.
    fn left(&self, side: usize) -> impl Iterator<Item = (&'a str, &'a Item)> {
        let is_left = move |&(name, item): &(&String, &Item)| {
            let Some(parts) = self.taken[side].get(name) else { return true };
            let covered: usize = parts.iter().flatten().map(|slice| slice.range.len()).sum();
            parts[0].as_ref().zip(item.tensor()).is_some_and(|(slice, tensor)| covered < tensor.shape()[slice.axis])
        };
        self.models[side].entries.iter().filter(is_left).map(|(name, item)| (name.as_str(), item))
    }

    pub fn by_content(&mut self, comparer: &mut Comparer) -> Result<()> {
        for method in content::METHODS {
            let pool: Pool = [0, 1].map(|side| tensors(self.left(side)));
            if pool.iter().all(|side| !side.is_empty()) {
                self.generalise(method(&pool, comparer)?);
            }
        }
        Ok(())
    }

    /// Pairs by the rules that these pairs teach. A rule wins over a few pairs that contradict it: that is
    /// how two weights that were swapped in one layer are told from a renaming.
    fn generalise(&mut self, found: Vec<[Part; 2]>) {
        let learned = rules::learn(&found);
        let partners: HashMap<_, _> = found.iter().map(|[a, b]| (a, b)).collect();
        let mut names = self.left(0).map(|(name, _)| name).collect_vec();
        for (rule, _) in &learned {
            let made =
                names.iter().filter_map(|name| rule.apply(name)).filter(|pair| self.is_free(1, &pair[1])).collect_vec();
            let agreements = made.iter().filter_map(|[a, b]| Some(*partners.get(a)? == b)).counts();
            if agreements.get(&true) >= agreements.get(&false) {
                self.add_under(rule.clone(), made);
                names.retain(|&name| self.taken[0].get(name).is_none_or(|parts| parts[0].is_some()));
            }
        }
        for (rule, places) in learned {
            self.add_under(rule, places.into_iter().map(|nth| found[nth].clone()));
        }
    }

    /// Whether every wanted entry has a counterpart, and equals it.
    pub fn is_all_equal(&self, comparer: &mut Comparer, is_wanted: impl Fn(&str) -> bool) -> Result<bool> {
        if self.left(0).chain(self.left(1)).any(|(name, _)| is_wanted(name)) {
            return Ok(false);
        }
        for (pair, _) in self.pairs.iter().filter(|(pair, _)| pair.iter().any(|part| is_wanted(&part.name))) {
            if comparer.compare(pair)?.is_equal() != Some(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.pairs.retain(|(pair, _)| pair.iter().any(|part| is_wanted(&part.name)));
    }

    /// The entries of each side that have no counterpart.
    pub fn lone(&self, comparer: &mut Comparer) -> Result<[Vec<Lone>; 2]> {
        Ok([self.lone_in(0, comparer)?, self.lone_in(1, comparer)?])
    }

    fn lone_in(&self, side: usize, comparer: &mut Comparer) -> Result<Vec<Lone>> {
        let left = self.left(side).collect_vec();
        if left.is_empty() {
            return Ok(Vec::new());
        }
        // What only some layers lack is no convention.
        let paired: HashSet<_> = self.taken[side].keys().map(|name| family(name)).collect();
        let is_everywhere = |name: &str| !paired.contains(&family(name));
        let own =
            tensors(left.iter().copied().filter(|(name, _)| is_everywhere(name) && !comparer.options.shapes_only));
        let counts: HashSet<_> = own.iter().map(|(_, tensor)| tensor.count()).collect();
        let others = self.models[1 - side].entries.iter().filter(|(name, _)| self.taken[1 - side].contains_key(*name));
        let mut pool = [own, tensors(others.map(|(name, item)| (name.as_str(), item)))];
        pool[1].retain(|(_, tensor)| counts.contains(&tensor.count()));
        let has_copies = !pool[1].is_empty();
        pool.swap(0, side);
        let copies = if has_copies { content::by_lines(&pool, comparer)? } else { Vec::new() };
        let mut copy_of = HashMap::new();
        for pair in &copies {
            if comparer.compare(pair)?.is_sound_as_stored() {
                copy_of.insert(pair[side].name.as_str(), pair[1 - side].name.clone());
            }
        }
        let may_be_unread = self.left(1 - side).any(|(_, item)| item.unread().is_some());
        let lone = |(name, item): (&str, &Item)| {
            let standing = match item.tensor() {
                None if item.unread().is_some() => Standing::Unread,
                None => Standing::Convention,
                Some(_) if copy_of.contains_key(name) => Standing::Convention,
                Some(tensor) if is_buffer(name, tensor) && is_everywhere(name) => Standing::Convention,
                Some(_) if may_be_unread => Standing::Unread,
                Some(_) => Standing::Changed,
            };
            Lone { name: name.to_owned(), item: item.clone(), standing, copy_of: copy_of.get(name).cloned() }
        };
        Ok(left.into_iter().map(lone).collect())
    }

    /// Compares the pairs that are not yet, in a's order.
    pub fn into_pairs(mut self, comparer: &mut Comparer) -> Result<(Vec<Pair>, Vec<Rule>)> {
        let entries = &self.models[0].entries;
        self.pairs.sort_by_key(|([a, _], _)| {
            (entries.get_index_of(&a.name), a.slice.as_ref().map(|slice| slice.range.start))
        });
        let is_plain =
            |pair: &[Part; 2]| (0..2).all(|side| matches!(self.models[side].entries[&pair[side].name], Item::Plain(_)));
        self.pairs.retain(|(pair, _)| !(comparer.options.shapes_only && is_plain(pair)));
        let pairs = self.pairs.iter().map(|(pair, rule)| Ok(Pair { rule: *rule, ..comparer.take(pair)? }));
        Ok((pairs.collect::<Result<_>>()?, self.rules))
    }
}

fn tensors<'a>(entries: impl Iterator<Item = (&'a str, &'a Item)>) -> Vec<(&'a str, &'a Tensor)> {
    entries.filter_map(|(name, item)| Some((name, item.tensor()?))).collect()
}

/// GPT-2 and its kin call their causal mask `bias`, and an ONNX graph holds its sizes and factors as constants.
fn is_buffer(name: &str, tensor: &Tensor) -> bool {
    BUFFERS.contains(&last_part(name))
        || (last_part(name).starts_with("Constant_") && tensor.count() <= 8)
        || (last_part(name) == "bias" && matches!(tensor.shape(), [1, 1, rows, columns] if rows == columns))
}
