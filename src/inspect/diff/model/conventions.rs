//! Stating each renaming rule and shared rearrangement once.

use indexmap::IndexMap;

use super::names::family;
use super::rules::Rule;
use super::{Pair, Part, Standing};
use crate::inspect::diff::Cause;

pub struct Convention {
    /// The names in a, with N for the numbers of layers.
    pub from: String,
    /// The names in b, if they differ.
    pub to: Option<String>,
    /// The place of a pair whose diagnosis all share.
    pub example: Option<usize>,
    pub pairs: usize,
}

pub fn list(pairs: &[Pair], rules: &[Rule]) -> Vec<Convention> {
    let causes = |nth: usize| -> Vec<Cause> {
        let diff = pairs[nth].diff().filter(|_| pairs[nth].follows_convention);
        diff.and_then(|diff| diff.diagnosis.as_ref()).map(|found| found.explanation.causes()).unwrap_or_default()
    };
    let mut by_rule = IndexMap::<_, Vec<usize>>::new();
    pairs.iter().enumerate().for_each(|(nth, pair)| by_rule.entry(pair.rule).or_default().push(nth));
    let mut conventions = Vec::new();
    for (rule, members) in by_rule {
        let mut treated = IndexMap::<_, Vec<usize>>::new();
        for &nth in members.iter().filter(|&&nth| !causes(nth).is_empty()) {
            treated.entry((family(&pairs[nth].a.name), causes(nth))).or_default().push(nth);
        }
        if let Some(rule) = rule.map(|nth| &rules[nth]) {
            let [from, to] = match members[..] {
                [only] => [&pairs[only].a, &pairs[only].b].map(Part::to_string),
                _ => rule.patterns(
                    members.iter().any(|&nth| rule.parts_after(&pairs[nth].a.name) > 1)
                        || rule.patterns(false).contains(&String::new()),
                ),
            };
            // The rule and the rearrangement share a line if they go together.
            let is_untreated = |&nth: &usize| pairs[nth].standing <= Standing::Noise;
            let is_joint = treated.len() == 1 && !members.iter().any(is_untreated);
            let example = if is_joint { treated.pop().map(|(_, places)| places[0]) } else { None };
            conventions.push(Convention { from, to: Some(to), example, pairs: members.len() });
        }
        conventions.extend(treated.into_iter().map(|((family, _), places)| {
            let first = &pairs[places[0]].a;
            let name = if places.len() > 1 { family } else { first.name.clone() };
            Convention {
                from: Part { name, slice: first.slice.clone() }.to_string(),
                to: None,
                example: Some(places[0]),
                pairs: places.len(),
            }
        }));
    }
    conventions
}
