//! The report on two containers: the first difference in full, and a line for each of the others.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::report::{BAD, CODE, FAINT, GOOD, closeness, field, figure, share};
use super::{Labels, WordedKeys};
use crate::inspect::diff::{Diff, Item, KeyedDiff, Pair, PairResult};
use crate::text;

const HEADING: anstyle::Style = anstyle::Style::new().bold();

/// The most characters of a name that others are padded to, and of a value that is shown.
const WIDEST: usize = 72;

impl WordedKeys<'_> {
    pub fn report(&self, labels: Labels) -> String {
        let KeyedDiff { shared, renamed, only_a, only_b } = self.keyed;
        let style = if self.keyed.is_equal() { GOOD } else { BAD };
        let mut sections = vec![format!("{style}{}{style:#}", self.verdict())];
        if labels != ["", ""] {
            sections.push(format!("{}\n{}", field("a", labels[0]), field("b", labels[1])));
        }
        if let Some(first @ Pair { outcome: PairResult::Tensors(diff), .. }) = self.keyed.differing().next() {
            let worded = self.worded(first, diff);
            sections.push(text::escape_controls(&format!("{}: {}", first.a_name, worded.verdict())).into_owned());
            sections.extend(worded.sections(["", ""]));
        }
        let shown_in_full = |pair: &&Pair| matches!(pair.outcome, PairResult::Tensors(_));
        let is_told = self.keyed.differing().exactly_one().ok().filter(shown_in_full).is_some();
        let remarked = |pair: &Pair| (pair.a_name.clone(), self.styled_remark(pair));
        let differing = self.keyed.differing().filter(|_| !is_told).map(remarked);
        let moved = renamed.iter().map(|pair| (format!("{} → {}", pair.a_name, pair.b_name), self.styled_remark(pair)));
        let unread = shared.iter().filter(|pair| pair.outcome.is_equal().is_none()).map(remarked);
        let alone = |(name, item): (&String, &Item)| (name.clone(), format!("{FAINT}{}{FAINT:#}", brief(item)));
        let tables = [
            table("different", differing.collect()),
            table("renamed, and matched by content", moved.collect()),
            table("only in a", only_a.iter().map(alone).collect()),
            table("only in b", only_b.iter().map(alone).collect()),
            table("not compared", unread.collect()),
        ];
        sections.into_iter().chain(tables.into_iter().flatten()).join("\n\n")
    }

    fn verdict(&self) -> String {
        let KeyedDiff { shared, renamed, only_a, only_b } = self.keyed;
        let count = |wanted| shared.iter().filter(|pair| pair.outcome.is_equal() == wanted).count();
        let diffs = || shared.iter().filter_map(|pair| pair.outcome.diff());
        let manner = match diffs().filter_map(|diff| diff.gap.as_ref()).collect_vec() {
            gaps if gaps.is_empty() && diffs().count() > 0 => " in shape",
            gaps if gaps.iter().any(|gap| gap.mismatches == 0 && !gap.is_exact()) => " within tolerance",
            _ => "",
        };
        let tallies = [
            (count(Some(false)), "different".to_owned()),
            (count(Some(true)), format!("equal{manner}")),
            (renamed.len(), "renamed".to_owned()),
            (only_a.len(), "only in a".to_owned()),
            (only_b.len(), "only in b".to_owned()),
            (count(None), "not compared".to_owned()),
        ];
        let tallies = tallies
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{} {what}", text::grouped(*count)))
            .join(", ");
        match self.keyed.differing().next() {
            Some(first) => format!("b differs from a, first at {}: {tallies}", text::escape_controls(&first.a_name)),
            None if !self.keyed.is_equal() => format!("b has other names than a: {tallies}"),
            None if tallies.is_empty() => "both are empty".to_owned(),
            None => format!("b matches a: {tallies}"),
        }
    }

    /// What became of one entry, in a few words.
    pub fn remark(&self, pair: &Pair) -> String {
        anstream::adapter::strip_str(&self.styled_remark(pair)).to_string()
    }

    fn styled_remark(&self, pair: &Pair) -> String {
        let diff = match &pair.outcome {
            PairResult::Tensors(diff) => diff,
            PairResult::Others(items) if pair.outcome.is_equal() != Some(false) => return brief(&items[0]),
            PairResult::Others(items) => return format!("{} in a, {} in b", brief(&items[0]), brief(&items[1])),
        };
        let (worded, Diff { gap, diagnosis, .. }) = (self.worded(pair, diff), &**diff);
        match (gap, diagnosis) {
            (_, Some(found)) => {
                let (fix, matches) = (worded.fix(&found.explanation), worded.matches(&found.explanation));
                format!("{CODE}{fix}{CODE:#} matches {CODE}{matches}{CODE:#} {}", closeness(&found.residual))
            }
            (Some(gap), _) if gap.mismatches == 0 => format!("equal {}", closeness(gap)),
            (Some(gap), _) => {
                let region = text::escape_controls(gap.region.as_deref().unwrap_or_default());
                format!("rel_l2 {}: {}, {region}", figure(gap.rel_l2), share(gap))
            }
            (None, _) => worded.verdict(),
        }
    }
}

fn brief(item: &Item) -> String {
    match item {
        Item::Tensor(tensor) => tensor.summary(),
        Item::Plain(text) | Item::Unread(text) => text::escape_controls(&text::one_line(text, WIDEST)).into_owned(),
    }
}

/// Rows of a name and a remark that is safe to print.
fn table(title: &str, rows: Vec<(String, String)>) -> Option<String> {
    let rows = rows.iter().map(|(name, remark)| (text::escape_controls(name), remark)).collect_vec();
    let width = rows.iter().map(|(name, _)| name.width()).max()?.min(WIDEST);
    let mut lines = rows
        .iter()
        .map(|(name, remark)| format!("  {name}{}  {remark}", " ".repeat(width.saturating_sub(name.width()))));
    Some(format!("{HEADING}{title}{HEADING:#}\n{}", lines.join("\n")))
}
