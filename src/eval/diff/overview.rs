//! The report on two models: the answer, the conventions, the culprits, a plot, and the rest in brief.

use anstyle::{AnsiColor, Style};
use indexmap::IndexMap;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::remarks::{brief, folded, names};
use super::report::{BAD, CODE, FAINT, GOOD, field, figure};
use super::{Labels, Models, plot, unstyled};
use crate::eval::show;
use crate::inspect::diff::model::{Fault, ModelDiff, Order, Pair, Standing, Verdict};
use crate::text::{self, escape_controls, grouped};

const HEADING: Style = Style::new().bold();
const UNSURE: Style = AnsiColor::Yellow.on_default().bold();

/// The most characters of a name that others are padded to.
const WIDEST: usize = 48;

/// How many culprits are described in full, and the most rows of a table.
const DESCRIBED: usize = 3;
const MOST_CONVENTIONS: usize = 14;
const MOST_ROWS: usize = 5;

/// A name and a remark, both safe to print.
type Row = (String, String);

impl Models {
    pub fn report(&self, labels: Labels, lists_all: bool) -> String {
        let style = match self.diff.verdict() {
            Verdict::Equal | Verdict::Equivalent if self.metadata.is_empty() => GOOD,
            Verdict::Different => BAD,
            _ => UNSURE,
        };
        let most = |rows: usize| if lists_all { usize::MAX } else { rows };
        let counted =
            |count: usize| if count > 1 { format!("{FAINT}×{}{FAINT:#}", grouped(count)) } else { String::new() };
        let conventions =
            self.conventions().into_iter().map(|(line, count)| (format!("{line} {}", counted(count)), String::new()));
        let lone = |side: usize| {
            let entries = self.diff.lone[side]
                .iter()
                .filter(|entry| entry.standing >= Standing::Unread && entry.item.tensor().is_some());
            let rows =
                folded(entries, |entry| &entry.name, |entry| (brief(&entry.item), lists_all.then_some(&entry.name)));
            rows.into_iter()
                .map(|(name, (item, _), all)| {
                    (escape_controls(&name).into_owned(), format!("{item} {}", counted(all.len())))
                })
                .collect()
        };
        let unread = self
            .diff
            .unread()
            .into_iter()
            .map(|(name, reason)| (escape_controls(name).into_owned(), escape_controls(reason).into_owned()));
        let metadata = self.metadata.iter().map(|(key, values)| {
            let [a, b] =
                values.each_ref().map(|value| escape_controls(&text::one_line(&show::brief(value), 32)).into_owned());
            (escape_controls(key).into_owned(), format!("{a} in a, {b} in b"))
        });
        let every_pair = self.diff.pairs.iter().filter(|_| lists_all).map(|pair| (names(pair), self.remark(pair)));
        let sections = [
            Some(format!("{style}{}{style:#}", self.headline())),
            (labels != ["", ""]).then(|| format!("{}\n{}", field("a", labels[0]), field("b", labels[1]))),
            table("conventions", conventions.collect(), most(MOST_CONVENTIONS)),
            self.culprits(most(MOST_ROWS)),
            table("only in a", lone(0), most(MOST_ROWS)),
            table("only in b", lone(1), most(MOST_ROWS)),
            table("not read", unread.collect(), most(MOST_ROWS)),
            table("metadata that differs", metadata.collect(), most(MOST_ROWS)),
            plot::errors(&self.diff).map(|plot| format!("{HEADING}rel_l2 by layer{HEADING:#}\n{plot}")),
            table("pairs", self.tallies(), usize::MAX).filter(|_| self.diff.verdict() != Verdict::Equal),
            table("every pair", every_pair.collect(), usize::MAX),
        ];
        sections.into_iter().flatten().join("\n\n")
    }

    /// The answer, in a line that is safe to print.
    pub fn headline(&self) -> String {
        let ModelDiff { pairs, lone, culprits, are_activations, .. } = &self.diff;
        let entries = |count| text::counted(count, "entry", "entries");
        let answer = match self.diff.verdict() {
            Verdict::Equal if pairs.is_empty() => "both are empty".to_owned(),
            Verdict::Equal => format!("b matches a: {} equal{}", grouped(pairs.len()), manner(pairs.iter())),
            Verdict::Equivalent => format!("b is equivalent to a: they differ only by {}", self.harmless_differences()),
            Verdict::Unknown => {
                let standings =
                    pairs.iter().map(|pair| pair.standing).chain(lone.iter().flatten().map(|entry| entry.standing));
                let unknown = standings.filter(|&standing| standing == Standing::Unread).count();
                format!(
                    "tx cannot tell: nothing that it compared differs, but {} could not be compared",
                    entries(unknown)
                )
            }
            Verdict::Different => match culprits.first() {
                Some(first) => {
                    let why = self.culprit(first).map_or("it is missing from b".to_owned(), |pair| self.fault(pair));
                    let others = match culprits.len() - 1 {
                        0 => String::new(),
                        more => format!(" (and {} more)", grouped(more)),
                    };
                    let verb = if *are_activations { "breaks" } else { "differs from a" };
                    format!("b {verb} at {}{others}: {}", escape_controls(first), unstyled(&why))
                }
                None => {
                    let extra = lone[1].iter().filter(|entry| entry.standing == Standing::Changed).count();
                    format!("b differs from a: it has {} that a lacks", entries(extra))
                }
            },
        };
        match &self.metadata[..] {
            [] => answer,
            [(key, _)] => format!("{answer}; their metadata differs in {}", escape_controls(key)),
            all => format!("{answer}; their metadata differs in {} keys", all.len()),
        }
    }

    fn harmless_differences(&self) -> String {
        let pairs = &self.diff.pairs;
        let noisy = pairs.iter().filter(|pair| pair.standing != Standing::Equal && pair.error > Some(0.0));
        let kinds = [
            pairs.iter().any(Pair::is_renamed).then_some("names"),
            pairs.iter().any(|pair| pair.a.slice != pair.b.slice).then_some("fused tensors"),
            pairs.iter().any(|pair| pair.follows_convention).then_some("conventions"),
            self.diff.lone.iter().any(|side| !side.is_empty()).then_some("entries that need not be stored"),
        ];
        let noises = noisy.map(|pair| pair.quantisation.map_or("rounding", |scheme| scheme.name)).unique();
        let mut words = kinds.into_iter().flatten().chain(noises).collect_vec();
        let last = words.pop().unwrap_or("rounding");
        if words.is_empty() { last.to_owned() } else { format!("{} and {last}", words.join(", ")) }
    }

    fn culprit(&self, name: &str) -> Option<&Pair> {
        self.diff.pairs.iter().find(|pair| pair.standing == Standing::Culprit && pair.a.name == name)
    }

    /// The lines that back up what is said of a culprit.
    pub fn evidence(&self, pair: &Pair) -> Vec<String> {
        match (pair.diff(), &pair.fault) {
            (_, Some(Fault::Unlike(Some(usual)))) => {
                let fix = usual.diagnosis.iter().map(|found| self.worded(pair, usual).fix(&found.explanation));
                fix.map(|fix| format!("  in its siblings, {CODE}{fix}{CODE:#} matches a")).collect()
            }
            (Some(diff), _) if pair.found_at.is_none() && !diff.is_equal() => self.worded(pair, diff).findings(),
            _ => Vec::new(),
        }
    }

    /// Those that are missing are in a table of their own.
    fn culprits(&self, most_rows: usize) -> Option<String> {
        let blamed = self
            .diff
            .pairs
            .iter()
            .filter(|pair| pair.standing == Standing::Culprit)
            .into_group_map_by(|pair| &pair.a.name);
        let pairs = self.diff.culprits.iter().filter_map(|name| blamed.get(name)).flatten().copied().collect_vec();
        let (first, rest) = pairs.split_at(if pairs.len() > DESCRIBED { 1 } else { pairs.len() });
        let describe = |(nth, pair): (usize, &&Pair)| {
            let heading = format!("  {}: {}", names(pair), self.fault(pair));
            let lines = match nth {
                1.. if pair.fault.is_none() && pair.found_at.is_none() && pair.diff().is_some() => {
                    vec![format!("  {}", self.remark(pair))]
                }
                _ => self.evidence(pair),
            };
            [heading].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).join("\n")
        };
        let shape_of_remark = |pair: &&Pair| {
            let words = self.fault(pair).replace(|c: char| c.is_ascii_digit() || ".,-e".contains(c), "");
            (words, (most_rows == usize::MAX).then(|| pair.a.clone()))
        };
        let rows =
            folded(rest.iter().copied(), |pair| &pair.a.name, shape_of_remark).into_iter().map(|(name, _, all)| {
                match all.len() {
                    1 => (escape_controls(&name).into_owned(), self.fault(all[0])),
                    count => (
                        format!("{} {FAINT}×{count}{FAINT:#}", escape_controls(&name)),
                        format!("at worst, {}", self.fault(all[0])),
                    ),
                }
            });
        let guess = (self.diff.are_activations && self.diff.order == Order::Sorted && self.diff.pairs.len() > 1)
            .then(|| format!("  {FAINT}a stores no order of execution, so the layers are taken in the order of their numbers{FAINT:#}"));
        let lines = first.iter().enumerate().map(describe).chain(aligned(rows.collect(), most_rows)).chain(guess);
        (!pairs.is_empty()).then(|| format!("{HEADING}culprits{HEADING:#}\n{}", lines.format("\n")))
    }

    /// A row for all the pairs that stand alike.
    fn tallies(&self) -> Vec<Row> {
        let mut groups = IndexMap::<_, Vec<&Pair>>::new();
        for pair in self.diff.pairs.iter().sorted_by_key(|pair| pair.standing) {
            let key = match pair.standing {
                Standing::Convention
                    if pair
                        .diff()
                        .and_then(|diff| diff.diagnosis.as_ref())
                        .is_some_and(|found| found.residual.mismatches == 0) =>
                {
                    (Standing::Equal, None)
                }
                Standing::Noise | Standing::Convention => {
                    (Standing::Noise, pair.quantisation.map(|scheme| scheme.name))
                }
                other => (other, None),
            };
            groups.entry(key).or_default().push(pair);
        }
        let row = |((standing, scheme), pairs): (_, Vec<&Pair>)| {
            let odd = pairs.iter().filter(|pair| pair.error == Some(f64::INFINITY)).count();
            let odd = (odd > 0).then(|| format!("NaN or infinity in {}", grouped(odd)));
            let finite = span(pairs.iter().filter_map(|pair| pair.error)).map(|span| format!("rel_l2 {span}"));
            let errors = finite.into_iter().chain(odd).reduce(|one, other| format!("{one}, and {other}"));
            let errors = errors.unwrap_or("the shapes differ".to_owned());
            let undone =
                if pairs.iter().any(|pair| pair.follows_convention) { " once the conventions are undone" } else { "" };
            let words = match (standing, scheme) {
                (Standing::Equal, _) => format!("equal{}{undone}", manner(pairs.iter().copied())),
                (Standing::Noise, Some(name)) => {
                    let normal =
                        span(pairs.iter().filter_map(|pair| Some(pair.quantisation?.error))).unwrap_or_default();
                    format!("normal for {name}: {errors}, where {normal} is expected")
                }
                (Standing::Noise | Standing::Convention, _) => {
                    format!("within the rounding of their dtypes: {errors}")
                }
                (Standing::Unread, _) => "not compared".to_owned(),
                (Standing::Downstream, _) => format!("downstream of a culprit: {errors}"),
                (Standing::Changed, _) => format!("changed too: {errors}"),
                (Standing::Culprit, _) => if pairs.len() > 1 { "culprits" } else { "culprit" }.to_owned(),
            };
            (grouped(pairs.len()), words)
        };
        groups.into_iter().map(row).collect()
    }
}

/// How a run of equal pairs is equal, if not exactly.
fn manner<'a>(pairs: impl Iterator<Item = &'a Pair>) -> &'static str {
    match pairs.filter(|pair| pair.diff().is_some()).map(|pair| pair.error).collect_vec() {
        errors if errors.contains(&None) => " in shape",
        errors if errors.iter().any(|&error| error > Some(0.0)) => " within tolerance",
        _ => "",
    }
}

/// `0.01 to 0.03`, of those that are finite.
fn span(errors: impl Iterator<Item = f64>) -> Option<String> {
    let (least, most) = errors.filter(|error| error.is_finite()).minmax_by(f64::total_cmp).into_option()?;
    Some([least, most].map(figure).into_iter().dedup().join(" to "))
}

fn table(title: &str, rows: Vec<Row>, most: usize) -> Option<String> {
    (!rows.is_empty()).then(|| format!("{HEADING}{title}{HEADING:#}\n{}", aligned(rows, most).join("\n")))
}

fn aligned(rows: Vec<Row>, most: usize) -> Vec<String> {
    let shown = if rows.len() > most { &rows[..most - 1] } else { &rows };
    let width = |name: &str| unstyled(name).width();
    let widest = shown.iter().map(|(name, _)| width(name)).max().unwrap_or(0).min(WIDEST);
    let line = |(name, remark): &Row| {
        format!("  {name}{}  {remark}", " ".repeat(widest.saturating_sub(width(name)))).trim_end().to_owned()
    };
    let more = (rows.len() > most)
        .then(|| format!("  {FAINT}and {} more; tx diff --all lists them{FAINT:#}", grouped(rows.len() - shown.len())));
    shown.iter().map(line).chain(more).collect()
}
