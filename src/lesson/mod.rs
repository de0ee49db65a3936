//! Lessons and lectures: scripts whose comments are their text.
//!
//! What a page shows is whatever the script has bound by then, so every page is reached by running
//! the script again from the top. Answers are marked the same way, in workspaces of their own.

mod compare;
mod course;
mod guess;
mod guide;
mod judge;
mod lecture;
mod marking;
mod outline;
mod parse;
mod progress;
mod slips;
mod spelling;
#[cfg(test)]
mod tests;
mod tutor;

pub use course::{Entry, course, find, list};
pub use guide::{Card, Guide, Stage, Tone, Turn};
pub use judge::Verdict;
pub use lecture::Lecture;
pub use progress::{Milestone, Progress, Standing};
pub use tutor::Tutor;

use itertools::Itertools;

use crate::syntax::ast::Span;
use crate::workspace::{Event, Failure, Workspace};

pub struct Lesson {
    pub title: String,
    /// What every span in the lesson points into.
    pub source: String,
    /// Never empty.
    pub pages: Vec<Page>,
}

#[derive(Default)]
pub struct Page {
    /// Paragraphs, between line breaks.
    pub text: String,
    /// The statements that run as the page opens.
    pub code: Vec<Span>,
    /// Lines that the student is invited to type, each with the place of its directive.
    pub tries: Vec<(String, Span)>,
    pub question: Option<Question>,
}

pub struct Question {
    pub task: Task,
    pub text: String,
    /// The variable that holds the answer. No other question of the lesson has the same.
    pub name: String,
    /// The line of its directive.
    pub place: Span,
    pub hints: Vec<String>,
    /// Shown once the question is answered.
    pub why: String,
    pub ignored: Vec<Aspect>,
    pub mistakes: Vec<Mistake>,
    /// Never empty.
    pub solution: Vec<Span>,
    /// Assertions that an answer must pass too.
    pub checks: Vec<Span>,
}

/// A wrong answer that the author foresaw.
pub struct Mistake {
    /// As a student would type it.
    pub answer: String,
    pub diagnosis: String,
    /// The line of its directive.
    pub place: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Write code that gives what the solution gives.
    Exercise,
    /// Say what the solution will give, without running anything.
    Predict,
}

/// What an answer has in common with the solution, besides its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Values,
    /// Which value stands at which index.
    Order,
    DType,
    Device,
    Strides,
    /// Which of the given tensors it is a view of, if any.
    Storage,
}

impl Task {
    pub fn name(self) -> &'static str {
        match self {
            Self::Exercise => "Exercise",
            Self::Predict => "Predict",
        }
    }
}

impl Aspect {
    const ALL: [(&str, Self); 6] = [
        ("values", Self::Values),
        ("order", Self::Order),
        ("dtype", Self::DType),
        ("device", Self::Device),
        ("strides", Self::Strides),
        ("storage", Self::Storage),
    ];
}

impl Lesson {
    /// Each with the number of its page, from 0.
    pub fn questions(&self) -> impl Iterator<Item = (usize, &Question)> {
        self.pages.iter().enumerate().filter_map(|(number, page)| Some((number, page.question.as_ref()?)))
    }

    /// The statements that have run once `page` is open: its own code, and all before it with the solutions.
    pub fn statements_up_to(&self, page: usize) -> impl Iterator<Item = &Span> {
        let earlier = self.pages[..page]
            .iter()
            .flat_map(|page| page.code.iter().chain(page.question.iter().flat_map(|question| &question.solution)));
        earlier.chain(self.pages.get(page).into_iter().flat_map(|page| &page.code))
    }

    /// The statements, one on each line.
    pub fn code(&self, statements: &[Span]) -> String {
        statements.iter().map(|span| &self.source[span.clone()]).join("\n")
    }
}

/// Runs some statements of `source`. A failure is placed at its line in the whole.
fn run_spans<'a>(
    workspace: &mut Workspace,
    source: &str,
    spans: impl IntoIterator<Item = &'a Span>,
    on_event: &mut dyn FnMut(Event),
) -> Result<(), Failure> {
    spans.into_iter().try_for_each(|span| {
        workspace.run(&source[span.clone()], on_event).map_err(|mut failure| {
            let is_own = failure.origin.is_none();
            if let Some(excerpt) = failure.excerpt.as_mut().filter(|_| is_own) {
                excerpt.first_line += source[..span.start].matches('\n').count();
            }
            failure.rest.clear();
            failure
        })
    })
}
