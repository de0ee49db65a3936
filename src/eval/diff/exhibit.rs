//! A comparison as the explorer gets it.

use std::collections::HashMap;

use super::remarks::brief;
use super::{Comparison, Models, unstyled};
use crate::eval::{Key, Value};
use crate::inspect::diff::Diff;
use crate::inspect::diff::model::{Lone, Pair, Standing, layer};
use crate::tensor::{Compared, ComparedEntry, ComparedModels, Exhibit, Severity};
use crate::text::escape_controls;

impl Comparison {
    pub fn exhibit(&self) -> Exhibit {
        match self {
            Self::Tensors(diff, _) => Exhibit::Compared(Box::new(compared(diff))),
            Self::Models(models) => Exhibit::Models(Box::new(models.exhibit())),
        }
    }

    /// a and b, with containers as flat dicts.
    pub fn operands(&self) -> [Value; 2] {
        match self {
            Self::Tensors(diff, [a, b]) => [a.value(diff.a.clone()), b.value(diff.b.clone())],
            Self::Models(models) => models.sides.each_ref().map(|side| {
                Value::dict(side.leaves.iter().map(|(name, value)| (Key::Str(name.clone()), value.clone())))
            }),
        }
    }
}

fn compared(diff: &Diff) -> Compared {
    Compared { a: diff.a.clone(), b: diff.b.clone(), rtol: diff.tolerance.rtol, atol: diff.tolerance.atol }
}

fn entry(name: &str, standing: Standing, remarks: Vec<String>) -> ComparedEntry {
    let severity = match standing {
        Standing::Equal | Standing::Noise | Standing::Convention => Severity::Sound,
        Standing::Unread | Standing::Downstream | Standing::Changed => Severity::Doubtful,
        Standing::Culprit => Severity::Culprit,
    };
    let name = escape_controls(name).into_owned();
    let remarks = remarks.iter().map(|remark| unstyled(remark)).collect();
    ComparedEntry { layer: layer(&name).map(str::to_owned), name, error: None, severity, remarks, tensors: None }
}

impl Models {
    fn exhibit(&self) -> ComparedModels {
        let paired = self.diff.pairs.iter().map(|pair| (&pair.a.name, self.paired_entry(pair)));
        let lone = self.diff.lone.iter().zip(["a", "b"]).flat_map(|(entries, side)| {
            entries.iter().map(move |Lone { name, item, standing, .. }| {
                (name, entry(name, *standing, vec![format!("only in {side}: {}", brief(item))]))
            })
        });
        let (names, entries): (Vec<_>, Vec<_>) = paired.chain(lone).unzip();
        let culprits = names.into_iter().zip(0..).filter(|&(_, nth)| entries[nth].severity == Severity::Culprit);
        let culprits: HashMap<_, _> = culprits.collect();
        ComparedModels {
            headline: self.headline(),
            conventions: self.conventions().iter().map(|(line, _)| unstyled(line)).collect(),
            culprit: self.diff.culprits.first().and_then(|name| culprits.get(name).copied()),
            entries,
        }
    }

    fn paired_entry(&self, pair: &Pair) -> ComparedEntry {
        let counterpart = pair.is_renamed().then(|| format!("in b: {}", escape_controls(&pair.b.to_string())));
        let remarks = match pair.standing {
            Standing::Culprit => [self.fault(pair)].into_iter().chain(self.evidence(pair)).collect(),
            Standing::Downstream => vec!["downstream of a culprit".to_owned(), self.remark(pair)],
            _ => vec![self.remark(pair)],
        };
        let remarks = counterpart.into_iter().chain(remarks).collect();
        ComparedEntry {
            error: pair.error,
            tensors: pair.diff().map(compared),
            ..entry(&pair.a.to_string(), pair.standing, remarks)
        }
    }
}
