//! The lesson file: a script whose comments are its text, and whose `# @word` lines make questions.
//!
//! Every `@word` that is not known is refused, so a later release can add one without changing
//! what any lesson means.

use itertools::Itertools;

use super::outline::{self, Comment, Section};
use super::{Aspect, Lesson, Mistake, Page, Question, Task};
use crate::error::{Result, bail, error};
use crate::syntax::ast::{Expr, ExprKind, Statement, StatementKind};

const DIRECTIVES: [&str; 8] = ["title", "try", "exercise", "predict", "hint", "why", "wrong", "ignore"];

/// A directive with its text, which runs on to the next one.
struct Directive<'a> {
    word: &'a str,
    text: String,
    line: &'a Comment<'a>,
}

impl Lesson {
    /// `title` stands unless the file has its own.
    pub fn parse(source: &str, title: &str) -> Result<Self> {
        let mut lesson = Self { title: title.to_owned(), source: source.to_owned(), pages: Vec::new() };
        let mut next = Page::default();
        for section in outline::sections(source)? {
            let leftover = lesson.read_section(&section, &mut next)?;
            if !next.text.is_empty() || !next.tries.is_empty() || next.question.is_some() {
                lesson.pages.push(std::mem::take(&mut next));
            }
            next.code.extend(leftover.iter().map(|statement| statement.span.clone()));
        }
        if !next.code.is_empty() {
            lesson.pages.push(next);
        }
        if lesson.pages.is_empty() {
            bail!("this lesson has no text and no code");
        }
        Ok(lesson)
    }

    /// Fills in `page`, and gives back the statements that belong to the page after it.
    fn read_section<'a>(&mut self, section: &'a Section, page: &mut Page) -> Result<&'a [Statement]> {
        let mut rest = &section.statements[..];
        for directive in directives(&section.comments, &mut page.text)? {
            let place = directive.line.span.clone();
            match (directive.word, &mut page.question) {
                ("title", _) => self.title = directive.text,
                ("try", _) => page.tries.push((directive.text, place)),
                ("exercise" | "predict", Some(_)) => {
                    let error = error!("the question above this one has no solution").at(place);
                    return Err(error.with_fix("put the code that answers it between the two"));
                }
                ("exercise" | "predict", None) => {
                    let gaps = rest.iter().tuple_windows().map(|(a, b)| &self.source[a.span.end..b.span.start]);
                    let length = gaps.take_while(|gap| !outline::has_blank_line(gap)).count() + 1;
                    let code;
                    (code, rest) = rest.split_at(length.min(rest.len()));
                    page.question = Some(self.question(directive, code)?);
                }
                ("hint", Some(question)) => question.hints.push(directive.text),
                ("why", Some(question)) => outline::append_line(&mut question.why, &directive.text),
                ("wrong", Some(question)) => question.mistakes.push(mistake(&directive)?),
                ("ignore", Some(question)) => question.ignored.extend(aspects(&directive)?),
                (word, _) => {
                    let error = error!("this @{word} belongs to no question").at(place);
                    return Err(error.with_fix("put it under an @exercise or a @predict, with no empty line between"));
                }
            }
        }
        if page.question.is_none() {
            page.code.extend(std::mem::take(&mut rest).iter().map(|statement| statement.span.clone()));
        }
        Ok(rest)
    }

    fn question(&self, directive: Directive, code: &[Statement]) -> Result<Question> {
        let place = directive.line.span.clone();
        let is_assertion = |statement: &&Statement| matches!(statement.kind, StatementKind::Assert { .. });
        let (solution, checks) = code.split_at(code.len() - code.iter().rev().take_while(is_assertion).count());
        let Some(last) = solution.last() else {
            let error = error!("this question has no solution").at(place);
            return Err(error.with_fix("put the code that answers it on the next line"));
        };
        let Some(name) = assigned(last) else {
            let error = error!("a solution must end by assigning to one name, which holds the answer");
            return Err(error.at(last.span.clone()).with_fix("write `answer = …`, or `x[…] = …` to write in place"));
        };
        if self.questions().any(|(_, earlier)| earlier.name == name) {
            let error = error!("an earlier question already has its answer in `{name}`").at(last.span.clone());
            return Err(error.with_fix("use another name: progress and grading know a question by it"));
        }
        let spans = |statements: &[Statement]| statements.iter().map(|statement| statement.span.clone()).collect();
        Ok(Question {
            task: if directive.word == "predict" { Task::Predict } else { Task::Exercise },
            text: directive.text,
            name: name.to_owned(),
            place,
            hints: Vec::new(),
            why: String::new(),
            ignored: Vec::new(),
            mistakes: Vec::new(),
            solution: spans(solution),
            checks: spans(checks),
        })
    }
}

/// The directives among `comments`. The lines before the first go to `prose`.
fn directives<'a>(comments: &'a [Comment], prose: &mut String) -> Result<Vec<Directive<'a>>> {
    let mut found: Vec<Directive> = Vec::new();
    for line in comments {
        let Some(rest) = line.text.strip_prefix('@').filter(|rest| rest.starts_with(char::is_alphabetic)) else {
            let open = found.last_mut().filter(|last| !matches!(last.word, "title" | "try" | "ignore"));
            outline::append_line(open.map_or(&mut *prose, |last| &mut last.text), line.text);
            continue;
        };
        let (word, text) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if !DIRECTIVES.contains(&word) {
            let error = error!("lessons have no @{word}").at(line.span.clone());
            let known = format!("there are @{}", DIRECTIVES.join(", @"));
            return Err(error.with_detail(known).suggesting(word, DIRECTIVES));
        }
        found.push(Directive { word, text: text.trim().to_owned(), line });
    }
    match found.iter().find(|directive| directive.text.is_empty()) {
        Some(empty) => Err(error!("@{} needs text after it", empty.word).at(empty.line.span.clone())),
        None => Ok(found),
    }
}

fn mistake(directive: &Directive) -> Result<Mistake> {
    let place = directive.line.span.clone();
    let parts = directive.text.strip_prefix('`').and_then(|rest| rest.split_once('`'));
    let Some((answer, diagnosis)) = parts.filter(|(_, diagnosis)| !diagnosis.trim().is_empty()) else {
        let error = error!("@wrong takes an answer between backticks, and then what to say to it").at(place);
        return Err(error.with_fix("# @wrong `65` that is the value, not the address"));
    };
    Ok(Mistake { answer: answer.to_owned(), diagnosis: diagnosis.trim().trim_end_matches('.').to_owned(), place })
}

fn aspects(directive: &Directive) -> Result<Vec<Aspect>> {
    let aspect = |word: &str| {
        let known = Aspect::ALL.into_iter().find(|(name, _)| *name == word).map(|(_, aspect)| aspect);
        let choices = Aspect::ALL.map(|(name, _)| name).join(", ");
        known.ok_or_else(|| error!("@ignore takes {choices}, not {word}").at(directive.line.span.clone()))
    };
    directive.text.split([' ', ',']).filter(|word| !word.is_empty()).map(aspect).collect()
}

/// The name that a statement binds, or writes into.
fn assigned(statement: &Statement) -> Option<&str> {
    match &statement.kind {
        StatementKind::Assign { targets, .. } => root(targets.first()?),
        StatementKind::Update { target, .. } => root(target),
        _ => None,
    }
}

/// The name that a statement starts with: `y` in `y = x.T`, `y[0] = 1` and `y.zero_()`.
pub fn subject(statement: &Statement) -> Option<&str> {
    if let StatementKind::Expr(expression) = &statement.kind { root(expression) } else { assigned(statement) }
}

fn root(expression: &Expr) -> Option<&str> {
    match &expression.kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Chain { head, .. } => root(head),
        _ => None,
    }
}
