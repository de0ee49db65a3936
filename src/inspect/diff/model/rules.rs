//! Renaming rules, learned from names that were paired by content.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::names::{SEPARATORS, numbers, stands_alone};
use super::{Part, Slice};

/// The most numbers in a name that are tried as variables.
const MOST_NUMBERS: usize = 5;

/// Replaces the start of a name. Each side is the text around its numbers, which carry over in order.
/// Names get a dot at their end first, so that a rule for a module covers what is in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    from: Vec<String>,
    to: Vec<String>,
    slices: [Option<Slice>; 2],
}

impl Rule {
    /// The pair that it makes of a name in a.
    pub fn apply(&self, name: &str) -> Option<[Part; 2]> {
        if !name.starts_with(self.from[0].trim_end_matches('.')) {
            return None;
        }
        let dotted = format!("{name}.");
        let (mut rest, mut renamed) = (dotted.strip_prefix(&self.from[0])?, self.to[0].clone());
        for (from, to) in self.from.iter().zip(&self.to).skip(1) {
            let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).filter(|&end| end > 0)?);
            rest = after.strip_prefix(from)?;
            renamed.extend([number, to]);
        }
        renamed.push_str(rest);
        renamed.pop();
        let [a, b] = self.slices.clone();
        Some([Part { name: name.to_owned(), slice: a }, Part { name: renamed, slice: b }])
    }

    /// Each side with N for its numbers. A rule for whatever starts a certain way ends in a star.
    pub fn patterns(&self, is_open: bool) -> [String; 2] {
        [(&self.from, &self.slices[0]), (&self.to, &self.slices[1])].map(|(texts, slice)| {
            let start = texts.join("N");
            let name = if is_open { format!("{start}*") } else { start.trim_end_matches(SEPARATORS).to_owned() };
            Part { name, slice: slice.clone() }.to_string()
        })
    }

    /// How many of a name's parts follow what the rule replaces.
    pub fn parts_after(&self, name: &str) -> usize {
        let replaced: usize = self.from.iter().map(|text| text.matches(SEPARATORS).count()).sum();
        (name.matches(SEPARATORS).count() + 1).saturating_sub(replaced)
    }
}

/// Each pair takes, of the rules that would make it, the one that makes the most others. Returns those
/// rules, the most used first, with the places of their pairs.
pub fn learn(pairs: &[[Part; 2]]) -> Vec<(Rule, Vec<usize>)> {
    let possible = pairs.iter().map(rules_for).collect_vec();
    let votes = possible.iter().flatten().map(|(rule, _)| rule).counts();
    let chosen = possible.iter().filter_map(|rules| rules.iter().max_by_key(|(rule, fitness)| (votes[rule], *fitness)));
    let groups = chosen.map(|(rule, _)| rule.clone()).zip(0..).into_group_map();
    groups.into_iter().sorted_by_key(|(_, places)| (Reverse(places.len()), places[0])).collect()
}

/// One for each way in which numbers could carry over, with how natural that way is.
fn rules_for([a, b]: &[Part; 2]) -> Vec<(Rule, isize)> {
    let (from, to) = (format!("{}.", a.name), format!("{}.", b.name));
    let parts = |name| str::split_inclusive(name, SEPARATORS).rev();
    let shared: usize = parts(&from).zip(parts(&to)).take_while(|(a, b)| a == b).map(|(part, _)| part.len()).sum();
    let (from, to) = (&from[..from.len() - shared], &to[..to.len() - shared]);
    let choices = |name| numbers(name).into_iter().take(MOST_NUMBERS).powerset().collect_vec();
    let is_same = |(own, other): &(Vec<Range<usize>>, Vec<Range<usize>>)| {
        own.iter().map(|number| &from[number.clone()]).eq(other.iter().map(|number| &to[number.clone()]))
    };
    let rule = |(own, other): (Vec<Range<usize>>, Vec<Range<usize>>)| {
        let fitness = own.iter().map(|number| if stands_alone(from, number) { 1 } else { -1 }).sum();
        (Rule { from: around(from, &own), to: around(to, &other), slices: [a.slice.clone(), b.slice.clone()] }, fitness)
    };
    choices(from).into_iter().cartesian_product(choices(to)).filter(is_same).map(rule).collect()
}

fn around(name: &str, numbers: &[Range<usize>]) -> Vec<String> {
    let cuts = [0].into_iter().chain(numbers.iter().flat_map(|number| [number.start, number.end])).chain([name.len()]);
    cuts.tuples().map(|(start, end)| name[start..end].to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learned(pairs: &[[&str; 2]]) -> Vec<Rule> {
        let pairs = pairs.iter().map(|names| names.map(|name| Part { name: name.into(), slice: None })).collect_vec();
        learn(&pairs).into_iter().map(|(rule, _)| rule).collect()
    }

    #[test]
    fn a_rule_carries_over_the_numbers_that_vary_and_covers_its_module() {
        let rules = learned(&[["h.1.ln_1.weight", "blk.1.norm1.weight"], ["h.2.ln_1.weight", "blk.2.norm1.weight"]]);
        assert_eq!(rules.iter().map(|rule| rule.patterns(false)).collect_vec(), [["h.N.ln_1", "blk.N.norm1"]]);
        assert_eq!(rules[0].apply("h.10.ln_1.bias").unwrap()[1].name, "blk.10.norm1.bias");
        assert_eq!(rules[0].apply("h.10.ln_12.bias"), None);
    }

    #[test]
    fn a_prefix_can_come_and_go() {
        assert_eq!(learned(&[["module.fc.weight", "fc.weight"]])[0].apply("module.x").unwrap()[1].name, "x");
        assert_eq!(learned(&[["fc.weight", "module.fc.weight"]])[0].apply("x").unwrap()[1].name, "module.x");
    }
}
