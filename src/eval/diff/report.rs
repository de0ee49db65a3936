//! The report on two tensors: the verdict, the fix, and then the evidence.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::{Labels, Worded};
use crate::eval::show;
use crate::inspect::diff::{Diagnosis, Diff, Gap, Mismatch};
use crate::text;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CODE: Style = AnsiColor::Cyan.on_default();
pub const FAINT: Style = Style::new().dimmed();

impl Worded<'_> {
    pub fn report(self, labels: Labels) -> String {
        let style = if self.diff.is_equal() { GOOD } else { BAD };
        let verdict = format!("{style}{}{style:#}", text::escape_controls(&self.verdict()));
        [verdict].into_iter().chain(self.sections(labels)).join("\n\n")
    }

    /// The fix if there is one, or else where and how much the two differ.
    pub fn findings(self) -> Vec<String> {
        match self.diff {
            Diff { diagnosis: Some(found), .. } => self.diagnosis(found),
            Diff { gap: Some(gap), .. } => self.measures(gap, false),
            Diff { a, b, .. } => vec![field("a", a.summary()), field("b", b.summary())],
        }
    }

    fn sections(self, labels: Labels) -> impl Iterator<Item = String> {
        let Diff { a, b, gap, diagnosis, .. } = self.diff;
        let diagnosis = diagnosis.as_ref().map(|found| self.diagnosis(found).join("\n"));
        let width = a.summary().len().max(b.summary().len());
        let operand = |(name, tensor, label): (&str, &crate::Tensor, &str)| match label {
            "" => field(name, tensor.summary()),
            _ => field(name, format!("{:width$}  {FAINT}{label}{FAINT:#}", tensor.summary())),
        };
        let operands = [("a", a, labels[0]), ("b", b, labels[1])].map(operand);
        let measures = gap.iter().filter(|gap| !gap.is_exact()).flat_map(|gap| self.measures(gap, true));
        diagnosis.into_iter().chain([operands.into_iter().chain(measures).join("\n")])
    }

    fn diagnosis(self, Diagnosis { explanation, residual, .. }: &Diagnosis) -> Vec<String> {
        vec![
            field("cause", explanation.causes().iter().map(|cause| cause.name()).join(" + ")),
            field("fix", format!("{CODE}{}{CODE:#}", shortened(&self.fix(explanation)))),
            field("matches", format!("{CODE}{}{CODE:#} {}", self.matches(explanation), closeness(residual))),
        ]
    }

    fn measures(self, gap: &Gap, is_alone: bool) -> Vec<String> {
        let Diff { a, b, tolerance, diagnosis, .. } = self.diff;
        let mut lines = Vec::new();
        if gap.mismatches > 0 {
            let region = gap.region.as_deref().filter(|_| diagnosis.is_some() || !is_alone);
            let remarks =
                [Some(share(gap)), region.map(|region| text::escape_controls(region).into_owned()), not_finite(gap)];
            lines.push(field("differ", remarks.into_iter().flatten().join(", ")));
        }
        let element = |found: &Mismatch| {
            [text::list(&found.index), show::scalar(found.a, Some(a.dtype())), show::scalar(found.b, Some(b.dtype()))]
        };
        if let (Some(first), Some(worst)) = (gap.first.as_ref().map(element), gap.worst.as_ref().map(element)) {
            let [index_width, a_width] = [0, 1].map(|column| first[column].len().max(worst[column].len()));
            let shown = [("first", first), ("worst", worst)].into_iter().dedup_by(|one, other| one.1 == other.1);
            lines.extend(shown.map(|(name, [index, a, b])| {
                field(name, format!("{index:index_width$}  {FAINT}a{FAINT:#} {a:a_width$}  {FAINT}b{FAINT:#} {b}"))
            }));
        }
        if gap.max_abs > 0.0 {
            let rest = if gap.not_finite > 0 { ", where both are finite" } else { "" };
            let [max, mean, rel_l2] = [gap.max_abs, gap.mean_abs, gap.rel_l2].map(figure);
            lines.push(field(
                "error",
                format!("max {max} · mean {mean} · rel_l2 {rel_l2} · cosine {:.6}{rest}", gap.cosine),
            ));
        }
        if !is_alone {
            return lines;
        }
        lines.push(field("allowed", format!("{} + {}·|a|", figure(tolerance.atol), figure(tolerance.rtol))));
        if gap.mismatches > 0 && diagnosis.is_none() {
            lines.push(field("cause", "none found: no rearrangement, dtype, rounding or scale explains it"));
        }
        lines
    }
}

pub fn field(name: &str, value: impl std::fmt::Display) -> String {
    format!("  {FAINT}{name:7}{FAINT:#}  {value}")
}

/// How well a fix does.
pub fn closeness(residual: &Gap) -> String {
    match residual.mismatches {
        _ if residual.is_exact() => "exactly".to_owned(),
        0 => format!("within tolerance (rel_l2 {})", figure(residual.rel_l2)),
        _ if let Some(odd) = not_finite(residual) => format!("except that {odd}"),
        _ => format!("to rel_l2 {}, with {} still off", figure(residual.rel_l2), share(residual)),
    }
}

/// What is said of the mismatches that are not finite, if there are any.
pub fn not_finite(gap: &Gap) -> Option<String> {
    let counts = [
        (gap.nan, "b has", "NaN"),
        (gap.inf, "b has", "infinity"),
        (gap.not_finite.saturating_sub(gap.nan + gap.inf), "only a has", "NaN or infinity"),
    ];
    let phrase = |(count, who, what)| {
        format!("{who} {what} in {} place{}", text::grouped(count), if count == 1 { "" } else { "s" })
    };
    (gap.not_finite > 0).then(|| counts.into_iter().filter(|(count, ..)| *count > 0).map(phrase).join(", and "))
}

/// A fix without the middle of its long lists of constants.
pub fn shortened(fix: &str) -> String {
    const SHOWN: usize = 8;
    let piece = |piece: &str| match piece.split_once("])").filter(|(list, _)| list.split(", ").count() > SHOWN) {
        Some((list, rest)) => {
            format!("{}, … {} in all]){rest}", list.split(", ").take(3).join(", "), list.split(", ").count())
        }
        None => piece.to_owned(),
    };
    fix.split("([").map(piece).join("([")
}

/// `97 of 120 elements (81%)`. Rounding never hides that some, or not all, differ.
pub fn share(gap: &Gap) -> String {
    let percent = match 100.0 * gap.mismatches as f64 / gap.count as f64 {
        ..1.0 => "under 1".to_owned(),
        percent => percent.floor().to_string(),
    };
    format!("{} of {} elements ({percent}%)", text::grouped(gap.mismatches), text::grouped(gap.count))
}

/// Three significant digits.
pub fn figure(value: f64) -> String {
    let rounded = format!("{value:.2e}").parse().unwrap_or(value);
    match rounded {
        0.0 | 1e-3..1e6 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}
