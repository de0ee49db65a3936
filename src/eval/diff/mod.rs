//! A comparison as its user meets it: a dict for programs, and a report for people.

mod report;
mod spelling;
mod story;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use indexmap::IndexMap;

use super::listing::Listing;
use super::{Array, Key, Rules, Value, show};
use crate::error::{Error, Result, bail};
use crate::inspect::diff::{self, Diff, Item, KeyedDiff, Options, Pair, PairResult};
use crate::tensor::Context;

pub struct Comparison {
    pub is_equal: bool,
    pub fields: Value,
    /// Its first line is the verdict. It holds ANSI styles, and no other control characters.
    pub report: String,
}

/// What a and b stand for, such as their files. They are safe to print.
pub type Labels<'a> = [&'a str; 2];

/// The leaves of a container under their dotted names.
pub type Leaves = IndexMap<String, Value>;

/// A diff, with the rules under which its expressions in a and in b are written.
#[derive(Clone, Copy)]
struct Worded<'a> {
    diff: &'a Diff,
    a_rules: Rules,
    b_rules: Rules,
}

/// A keyed diff, with the rules of each side's tensors by name.
struct WordedKeys<'a> {
    keyed: &'a KeyedDiff,
    rules: [HashMap<&'a str, Rules>; 2],
}

impl Comparison {
    pub fn of_arrays(context: &mut Context, a: &Array, b: &Array, options: Options, labels: Labels) -> Result<Self> {
        let diff = diff::diff(a, b, options, &context.task)?;
        let worded = Worded { diff: &diff, a_rules: a.rules, b_rules: b.rules };
        Ok(Self { is_equal: diff.is_equal(), fields: Value::record(worded.fields()), report: worded.report(labels) })
    }

    pub fn of_leaves(context: &mut Context, a: &Leaves, b: &Leaves, options: Options, labels: Labels) -> Result<Self> {
        let (a_items, b_items) = (items(context, a)?, items(context, b)?);
        let keyed = diff::keyed_diff(a_items, b_items, options, &context.task)?;
        let rules = [a, b].map(|leaves| {
            leaves.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_array()?.rules))).collect()
        });
        let worded = WordedKeys { keyed: &keyed, rules };
        Ok(Self { is_equal: keyed.is_equal(), fields: worded.fields(), report: worded.report(labels) })
    }

    fn plain_report(&self) -> String {
        anstream::adapter::strip_str(&self.report).to_string()
    }

    /// The dict, which prints as the report.
    pub fn into_value(self) -> Value {
        let caption = self.plain_report();
        self.fields.with_caption(caption)
    }

    pub fn assert(&self) -> Result<()> {
        if self.is_equal {
            return Ok(());
        }
        let report = self.plain_report();
        let mut lines = report.lines().filter(|line| !line.is_empty());
        let verdict = Error::new(lines.next().unwrap_or_default());
        Err(lines.fold(verdict, |error, line| error.with_detail(line.strip_prefix("  ").unwrap_or(line))))
    }
}

pub fn leaves(container: &Value) -> Result<Leaves> {
    let mut leaves = Leaves::new();
    for row in Listing::of(container).rows {
        if let (place, Some(_)) = leaves.insert_full(row.name, row.value) {
            bail!("two entries have the dotted name {:?}", leaves.keys()[place]);
        }
    }
    Ok(leaves)
}

fn items(context: &mut Context, leaves: &Leaves) -> Result<IndexMap<String, Item>> {
    let mut item = |value: &Value| -> Result<Item> {
        Ok(match value {
            Value::Array(array) => Item::Tensor(array.get().tensor.clone()),
            Value::Object(object) => Item::Unread(object.describe()),
            _ => Item::Plain(show::repr(context, value)?),
        })
    };
    leaves.iter().map(|(name, value)| Ok((name.clone(), item(value)?))).collect()
}

impl Worded<'_> {
    fn fields(self) -> Vec<(&'static str, Value)> {
        let Diff { a, b, tolerance, gap, diagnosis } = self.diff;
        let (gap, diagnosis) = (gap.as_ref(), diagnosis.as_ref());
        let causes = diagnosis.map(|found| found.explanation.causes()).unwrap_or_default();
        vec![
            ("equal", self.diff.is_equal().into()),
            ("mismatches", gap.map(|gap| gap.mismatches).into()),
            ("first", gap.and_then(|gap| Some(&gap.first.as_ref()?.index[..])).into()),
            ("worst", gap.and_then(|gap| Some(&gap.worst.as_ref()?.index[..])).into()),
            ("where", gap.and_then(|gap| gap.region.as_deref()).into()),
            ("max_abs", gap.map(|gap| gap.max_abs).into()),
            ("mean_abs", gap.map(|gap| gap.mean_abs).into()),
            ("rel_l2", gap.map(|gap| gap.rel_l2).into()),
            ("cosine", gap.map(|gap| gap.cosine).into()),
            ("causes", Value::list(causes.into_iter().map(|cause| cause.name()))),
            ("fix", diagnosis.map(|found| self.fix(&found.explanation)).into()),
            ("matches", diagnosis.map(|found| self.matches(&found.explanation)).into()),
            ("residual", diagnosis.map(|found| found.residual.rel_l2).into()),
            ("summary", self.verdict().into()),
            ("shapes", Value::tuple([a.shape(), b.shape()])),
            ("dtypes", Value::tuple([a.dtype(), b.dtype()])),
            ("rtol", tolerance.rtol.into()),
            ("atol", tolerance.atol.into()),
        ]
    }
}

impl WordedKeys<'_> {
    fn worded<'d>(&self, pair: &Pair, diff: &'d Diff) -> Worded<'d> {
        Worded { diff, a_rules: self.rules[0][pair.a_name.as_str()], b_rules: self.rules[1][pair.b_name.as_str()] }
    }

    fn fields(&self) -> Value {
        let KeyedDiff { shared, renamed, only_a, only_b } = self.keyed;
        let entry = |pair: &Pair| {
            let fields = match &pair.outcome {
                PairResult::Tensors(diff) => self.worded(pair, diff).fields(),
                PairResult::Others(..) => {
                    vec![("equal", pair.outcome.is_equal().into()), ("summary", self.remark(pair).into())]
                }
            };
            (Key::Str(pair.a_name.clone()), Value::record(fields))
        };
        let new_name = |pair: &Pair| (Key::Str(pair.a_name.clone()), pair.b_name.as_str().into());
        Value::record([
            ("equal", self.keyed.is_equal().into()),
            ("first", self.keyed.differing().next().map(|pair| pair.a_name.as_str()).into()),
            ("different", Value::list(self.keyed.differing().map(|pair| pair.a_name.as_str()))),
            ("renamed", Value::dict(renamed.iter().map(new_name))),
            ("only_a", Value::list(only_a.keys().map(String::as_str))),
            ("only_b", Value::list(only_b.keys().map(String::as_str))),
            ("entries", Value::dict(shared.iter().chain(renamed).map(entry))),
        ])
    }
}
