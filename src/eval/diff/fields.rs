//! A comparison as a dict.

use itertools::Itertools;

use super::{Models, Worded, unstyled};
use crate::eval::{Key, Value};
use crate::inspect::diff::Diff;
use crate::inspect::diff::model::{ModelDiff, Pair, Part, Standing, Verdict};

impl Worded<'_> {
    pub fn fields(self) -> Vec<(&'static str, Value)> {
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
            ("not_finite", gap.map(|gap| gap.not_finite).into()),
        ]
    }
}

impl Models {
    pub fn fields(&self) -> Value {
        let ModelDiff { pairs, lone, culprits, .. } = &self.diff;
        let key = |part: &Part| Key::Str(part.to_string());
        let differing = pairs.iter().filter(|pair| !pair.is_renamed() && pair.is_equal() == Some(false));
        let differing = differing.map(|pair| pair.a.name.as_str()).collect_vec();
        let renamed =
            pairs.iter().filter(|pair| pair.is_renamed()).map(|pair| (key(&pair.a), pair.b.to_string().into()));
        let [only_a, only_b] = lone.each_ref().map(|side| Value::list(side.iter().map(|entry| entry.name.as_str())));
        let metadata = self.metadata.iter().map(|(key, values)| (Key::Str(key.clone()), Value::tuple(values.clone())));
        Value::record([
            ("equal", (self.diff.verdict() == Verdict::Equal).into()),
            ("first", differing.first().copied().into()),
            ("different", Value::list(differing)),
            ("renamed", Value::dict(renamed)),
            ("only_a", only_a),
            ("only_b", only_b),
            ("verdict", self.diff.verdict().name().into()),
            ("culprits", Value::list(culprits.iter().map(String::as_str))),
            ("conventions", Value::list(self.conventions().iter().map(|(line, _)| unstyled(line)))),
            ("unread", Value::list(self.diff.unread().into_iter().map(|(name, _)| name))),
            ("metadata", Value::dict(metadata)),
            ("summary", self.headline().into()),
            ("entries", Value::dict(pairs.iter().map(|pair| (key(&pair.a), self.entry(pair))))),
        ])
    }

    fn entry(&self, pair: &Pair) -> Value {
        let own = match pair.diff() {
            Some(diff) => self.worded(pair, diff).fields(),
            None => vec![("equal", pair.is_equal().into()), ("summary", unstyled(&self.remark(pair)).into())],
        };
        let standing = match pair.standing {
            Standing::Equal => "equal",
            Standing::Noise => "noise",
            Standing::Convention => "convention",
            Standing::Unread => "unread",
            Standing::Downstream => "downstream",
            Standing::Changed => "changed",
            Standing::Culprit => "culprit",
        };
        Value::record(own.into_iter().chain([("standing", standing.into()), ("error", pair.error.into())]))
    }
}
