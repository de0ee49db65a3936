//! A comparison as its user meets it: a dict for programs, and a report for people.

mod exhibit;
mod fields;
mod overview;
mod plot;
mod remarks;
mod report;
mod sentence;
mod side;
mod spelling;
#[cfg(test)]
mod tests;

pub use side::{Leaves, Side};

use super::{Array, Rules, Value};
use crate::error::{Error, Result};
use crate::inspect::diff::model::{self, ModelDiff, Pair, Request, Verdict};
use crate::inspect::diff::{self, Diff, Options};
use crate::tensor::Context;

/// What a and b stand for, such as their files. They are safe to print.
pub type Labels<'a> = [&'a str; 2];

pub enum Comparison {
    Tensors(Box<Diff>, [Rules; 2]),
    Models(Box<Models>),
}

pub struct Models {
    diff: ModelDiff,
    sides: [Side; 2],
    /// The keys whose values differ, and those.
    metadata: Vec<(String, [Value; 2])>,
}

/// A diff, with the rules under which its expressions in a and in b are written.
#[derive(Clone, Copy)]
struct Worded<'a> {
    diff: &'a Diff,
    a_rules: Rules,
    b_rules: Rules,
}

impl Comparison {
    pub fn of_arrays(context: &mut Context, a: &Array, b: &Array, options: Options) -> Result<Self> {
        Ok(Self::Tensors(Box::new(diff::diff(a, b, options, &context.task)?), [a.rules, b.rules]))
    }

    pub fn of_sides(context: &mut Context, sides: [Side; 2], request: &Request) -> Result<Self> {
        let a = sides[0].model(&sides[1], context, request.options)?;
        let b = sides[1].model(&sides[0], context, request.options)?;
        let diff = model::compare(&a, &b, request, &context.task)?;
        let metadata = sides[0].differing_metadata(&sides[1], context)?;
        Ok(Self::Models(Box::new(Models { diff, sides, metadata })))
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Tensors(diff, _) if diff.is_equal() => Verdict::Equal,
            Self::Tensors(..) => Verdict::Different,
            Self::Models(models) => models.diff.verdict(),
        }
    }

    pub fn fields(&self) -> Value {
        match self {
            &Self::Tensors(ref diff, [a_rules, b_rules]) => Value::record(Worded { diff, a_rules, b_rules }.fields()),
            Self::Models(models) => models.fields(),
        }
    }

    /// Its first line is the verdict. It holds ANSI styles, and no other control characters.
    pub fn report(&self, labels: Labels, lists_all: bool) -> String {
        match self {
            &Self::Tensors(ref diff, [a_rules, b_rules]) => Worded { diff, a_rules, b_rules }.report(labels),
            Self::Models(models) => models.report(labels, lists_all),
        }
    }

    /// The dict, which prints as the report.
    pub fn to_value(&self) -> Value {
        self.fields().with_caption(unstyled(&self.report(["", ""], false)))
    }

    pub fn assert(&self, labels: Labels) -> Result<()> {
        if self.verdict() == Verdict::Equal {
            return Ok(());
        }
        let report = unstyled(&self.report(labels, false));
        let mut lines = report.lines().filter(|line| !line.is_empty());
        let verdict = Error::new(lines.next().unwrap_or_default());
        Err(lines.fold(verdict, |error, line| error.with_detail(line.strip_prefix("  ").unwrap_or(line))))
    }
}

impl Models {
    fn worded<'d>(&self, pair: &Pair, diff: &'d Diff) -> Worded<'d> {
        Worded { diff, a_rules: self.sides[0].rules(&pair.a.name), b_rules: self.sides[1].rules(&pair.b.name) }
    }
}

fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}
