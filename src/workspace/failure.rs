//! An error with its place in the source, as every front end shows it.

use std::sync::Arc;

use annotate_snippets::renderer::DecorStyle;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

use crate::error::Error;
use crate::syntax::ast::Span;
use crate::{syntax, text};

/// The most bytes of source that are shown on either side of the culprit, and of the culprit.
const MARGIN: usize = 400;
const MAX_LISTED: usize = 40;
const MAX_CALLS: usize = 6;

#[derive(Clone, Debug)]
pub struct Failure(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub error: Error,
    /// The script's path, if the source came from one.
    pub origin: Option<String>,
    /// In the statement that failed.
    pub excerpt: Option<Excerpt>,
    /// In the functions that it was calling, innermost first. A long recursion keeps only its ends.
    pub calls: Vec<CallExcerpt>,
    /// The source from the failed statement on, for a retry.
    pub rest: String,
    /// The names that the rest reads and that nothing binds.
    pub unbound: Vec<String>,
}

/// Where one call was when the error came.
#[derive(Clone, Debug)]
pub struct CallExcerpt {
    pub function: String,
    pub excerpt: Excerpt,
    /// How many calls in a row were there.
    pub times: usize,
    /// How many calls between this and the next are left out.
    pub omitted: usize,
}

/// The lines around a culprit, safe to put on a terminal.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub text: String,
    pub culprit: Span,
    pub first_line: usize,
}

impl std::ops::Deref for Failure {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Failure {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Failure {}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let repeats =
            error.calls().iter().dedup_by_with_count(|a, b| a.span == b.span && Arc::ptr_eq(&a.source, &b.source));
        let repeats = repeats.collect_vec();
        // Of a long chain, the innermost calls and the outermost say most.
        let left_out = MAX_CALLS - 1..repeats.len().max(MAX_CALLS) - 1;
        let kept = repeats.iter().enumerate().filter(|(nth, _)| !left_out.contains(nth));
        let calls = kept.map(|(nth, &(times, call))| CallExcerpt {
            function: text::escape_controls(&call.function).into_owned(),
            excerpt: Excerpt::around(&call.source, call.span.clone()),
            times,
            omitted: if nth + 1 == left_out.start {
                repeats.iter().take(left_out.end).skip(nth + 1).map(|(times, _)| times).sum()
            } else {
                0
            },
        });
        let calls = calls.collect();
        Self(Box::new(Details { error, origin: None, excerpt: None, calls, rest: String::new(), unbound: Vec::new() }))
    }
}

impl Failure {
    /// An error whose span is in `source`, which has run up to `done`.
    pub fn new(error: Error, source: &str, done: usize) -> Self {
        let mut failure = Self::from(error);
        failure.excerpt = failure.error.span().map(|span| Excerpt::around(source, span));
        failure.rest = source[done..].trim_start_matches([';', '\r', '\n']).to_owned();
        failure
    }

    /// Places the failure of a statement, unless it already has a place in some other source.
    pub(super) fn placed(mut self, source: &str, statement: Span) -> Self {
        if self.excerpt.is_none() {
            self.excerpt = Some(Excerpt::around(source, self.error.span().unwrap_or(statement.clone())));
        }
        // A block is read by the indentation of its first line too.
        let (start, is_one_line) =
            (syntax::line_start(source, statement.start), !source[statement.clone()].contains('\n'));
        let follows_another = source[start..statement.start].contains(';');
        self.rest = source[if is_one_line || follows_another { statement.start } else { start }..].to_owned();
        self
    }

    /// Names the script that failed, unless one that it ran is already named.
    pub fn within(mut self, path: &std::path::Path) -> Self {
        self.origin.get_or_insert_with(|| path.display().to_string());
        self
    }

    /// The culprit, and then each call that led to it, with words that say which it is.
    pub fn places(&self) -> impl Iterator<Item = (Option<String>, &Excerpt)> {
        let calls = self.calls.iter().enumerate().map(|(nth, CallExcerpt { function, excerpt, times, omitted })| {
            let place = if nth == 0 { format!("in {function}") } else { format!("called here, in {function}") };
            let more = if *omitted > 0 { format!(", within {omitted} more calls") } else { String::new() };
            let again = if *times > 1 { format!(", {times} times") } else { String::new() };
            (Some(place + &again + &more), excerpt)
        });
        calls
            .chain(self.excerpt.iter().map(|excerpt| ((!self.calls.is_empty()).then(|| "called here".into()), excerpt)))
    }

    /// The whole message, with the culprit underlined; with ANSI styles if `styled`.
    pub fn render(&self, styled: bool) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(text::escape_controls(self.error.message())));
        for (nth, (label, Excerpt { text, culprit, first_line })) in self.places().enumerate() {
            // A function may come from another source than the script.
            let origin = self.origin.as_deref().filter(|_| nth == self.calls.len()).map(text::escape_controls);
            let kind = if nth == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let snippet = Snippet::source(text).line_start(*first_line).path(origin);
            group = group.element(snippet.annotation(kind.span(culprit.clone()).label(label)));
        }
        let details = self.error.details().iter().map(|line| text::escape_lines(line)).join("\n");
        let more = if self.unbound.len() > MAX_LISTED { ", …" } else { "" };
        let unbound = format!("{}{more}", self.unbound.iter().take(MAX_LISTED).join(", "));
        let fix = text::escape_controls(self.error.fix().unwrap_or_default()).into_owned();
        let remarks = [
            (Level::NOTE.no_name(), details),
            (Level::HELP.with_name("fix"), fix),
            (Level::NOTE.with_name("not bound"), unbound),
        ];
        let remarks = remarks.into_iter().filter(|(_, text)| !text.is_empty()).map(|(level, text)| level.message(text));
        let renderer = if styled { Renderer::styled() } else { Renderer::plain() };
        renderer.decor_style(DecorStyle::Unicode).render(&[group.elements(remarks)])
    }
}

impl Excerpt {
    fn around(source: &str, span: Span) -> Self {
        let start = source.floor_char_boundary(span.start);
        let end = source.floor_char_boundary(span.end.clamp(start, start + MARGIN));
        let before = &source[source.floor_char_boundary(start.saturating_sub(MARGIN))..start];
        let after = &source[end..source.floor_char_boundary(end + MARGIN)];
        let (before, after) = (before.rsplit(['\n', '\r']).next(), after.split(['\n', '\r']).next());
        let [before, culprit, after] = [before, Some(&source[start..end]), after]
            .map(|part| text::escape_lines(&part.unwrap_or_default().replace('\r', "")).into_owned());
        Self {
            culprit: before.len()..before.len() + culprit.len(),
            text: format!("{before}{culprit}{after}"),
            first_line: 1 + source[..start].matches('\n').count(),
        }
    }
}
