//! The one error type, which carries what a good message needs: cause, evidence, fix and place.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// A result whose error is tx's own.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The failures that a caller reacts to, rather than just reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    Refused,
    /// The text stops in the middle of a statement: more input could complete it.
    Incomplete,
    /// The answer depends on data or effects that a preview leaves out.
    KnownAfterEnter,
    Interrupted,
}

/// Why something was refused or failed. Its `Display` is a complete message for a person.
#[derive(Clone, Debug)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug)]
struct Report {
    kind: ErrorKind,
    message: String,
    details: Vec<String>,
    fix: Option<String>,
    span: Option<Range<usize>>,
    calls: Vec<CallSite>,
    clashes: Vec<Clash>,
    /// Tensors, which this module cannot name. They are only looked at, so a panic cannot spoil them.
    operands: Option<Arc<AssertUnwindSafe<Box<dyn Any + Send + Sync>>>>,
}

/// An operand's shape, and those of its axes that do not fit.
pub(crate) type Clash = (Vec<usize>, Vec<usize>);

/// Where in a function an error came.
#[derive(Clone, Debug)]
pub(crate) struct CallSite {
    pub function: String,
    pub source: Arc<str>,
    pub span: Range<usize>,
}

/// Builds an [`Error`] from a format string.
macro_rules! error {
    ($($format:tt)*) => { $crate::error::Error::new(format!($($format)*)) };
}

/// Returns an [`Error`] built from a format string.
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error::error!($($format)*)) };
}

pub(crate) use {bail, error};

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Report {
            kind: ErrorKind::Refused,
            message: message.into(),
            details: Vec::new(),
            fix: None,
            span: None,
            calls: Vec::new(),
            clashes: Vec::new(),
            operands: None,
        }))
    }

    pub(crate) fn known_after_enter() -> Self {
        Self::new("known after Enter").of_kind(ErrorKind::KnownAfterEnter)
    }

    pub(crate) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Adds a line of evidence. Lines are shown one under another, so they can be aligned.
    pub(crate) fn with_detail(mut self, line: impl Into<String>) -> Self {
        self.0.details.push(line.into());
        self
    }

    pub(crate) fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    pub(crate) fn with_clashes(mut self, clashes: impl IntoIterator<Item = Clash>) -> Self {
        self.0.clashes = clashes.into_iter().collect();
        self
    }

    /// Keeps what the refused operation was given, unless a more precise one is already known.
    pub(crate) fn with_operands(mut self, operands: impl Any + Send + Sync) -> Self {
        self.0.operands.get_or_insert_with(|| Arc::new(AssertUnwindSafe(Box::new(operands))));
        self
    }

    pub(crate) fn clashes(&self) -> &[Clash] {
        &self.0.clashes
    }

    pub(crate) fn operands<T: Any>(&self) -> Option<&T> {
        self.0.operands.as_ref()?.0.downcast_ref()
    }

    /// Offers the candidate that `typed` may be a slip for, if there is one.
    pub(crate) fn suggesting<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match crate::text::nearest(typed, candidates) {
            Some(nearest) => self.with_fix(format!("did you mean {nearest}?")),
            None => self,
        }
    }

    /// Names the culprit's bytes in the source, unless a more precise place is already known.
    pub(crate) fn at(mut self, span: Range<usize>) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Records the culprit as a place in a function, so that the call of that function can be named next.
    pub(crate) fn leaving(mut self, function: &str, source: &Arc<str>) -> Self {
        let call = |span| CallSite { function: function.to_owned(), source: Arc::clone(source), span };
        self.0.calls.extend(self.0.span.take().map(call));
        self
    }

    /// The functions that it came through, innermost first.
    pub(crate) fn calls(&self) -> &[CallSite] {
        &self.0.calls
    }

    /// Puts `subject` (a path, an entry's name) in front of the message.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        if self.0.kind == ErrorKind::Refused {
            self.0.message = format!("{subject}: {}", self.0.message);
        }
        self
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn details(&self) -> &[String] {
        &self.0.details
    }

    /// What to do instead, where that is known.
    pub fn fix(&self) -> Option<&str> {
        self.0.fix.as_deref()
    }

    pub(crate) fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        for line in self.details() {
            write!(f, "\n  {line}")?;
        }
        self.fix().map_or(Ok(()), |fix| write!(f, "\n  fix: {fix}"))
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        let words = match cause.downcast::<Self>() {
            Ok(own) => return own,
            Err(cause) => cause.to_string(),
        };
        Self::new(words.split(" (os error").next().unwrap_or_default().to_lowercase())
    }
}
