//! For teachers: proving a lesson, printing its questions, and grading a file of answers.

use std::collections::HashMap;

use itertools::Itertools;

use super::parse::subject;
use super::{Lesson, Question, Task, Verdict, guess, run_spans};
use crate::error::error;
use crate::syntax::ast::{Span, Statement, StatementKind};
use crate::workspace::{Failure, Workspace};

impl Lesson {
    /// Proves that the script and its `@try` lines run, and that each solution passes, while doing nothing and
    /// each `@wrong` answer do not.
    pub fn check(&self, model: &Workspace) -> Result<(), Failure> {
        model.fresh()?.run(&self.source, &mut drop)?;
        let flaw = |error: crate::Error, place: &Span| Failure::new(error.at(place.clone()), &self.source, 0);
        for (number, page) in self.pages.iter().enumerate() {
            for (line, place) in &page.tries {
                let mut workspace = model.fresh()?;
                run_spans(&mut workspace, &self.source, self.statements_up_to(number), &mut drop)?;
                let tried = workspace.run(line, &mut drop);
                tried.map_err(|failure| flaw(error!("this @try fails: {}", failure.error.message()), place))?;
            }
            let Some(question) = &page.question else { continue };
            if let Verdict::Wrong(fault) = self.judge(number, &self.answer_to(number, question, model)?, model)? {
                let error = match question.task {
                    Task::Exercise => error!("the solution does not pass: {fault}"),
                    Task::Predict => error!("the answer to this prediction cannot be typed")
                        .with_fix("make it a number, a tuple of numbers, a word or a bool; .item() gives a number"),
                };
                return Err(flaw(error, &question.place));
            }
            for mistake in &question.mistakes {
                let error = match self.judge(number, &mistake.answer, model)? {
                    Verdict::Wrong(said) if said == mistake.diagnosis => continue,
                    Verdict::Wrong(said) => error!("this @wrong is never said, since its answer is told: {said}"),
                    Verdict::Right => error!("the answer of this @wrong is right"),
                };
                return Err(flaw(error, &mistake.place));
            }
            if self.judge(number, "", model)? == Verdict::Right {
                let error = error!("this exercise is solved before the student types anything");
                return Err(flaw(
                    error.with_fix(format!("leave `{}` for the student to make", question.name)),
                    &question.place,
                ));
            }
        }
        Ok(())
    }

    /// What a student could type to answer the question on `page`.
    pub(super) fn answer_to(&self, page: usize, question: &Question, model: &Workspace) -> Result<String, Failure> {
        Ok(match question.task {
            Task::Exercise => self.code(&question.solution),
            Task::Predict => guess::written(&self.solution_value(page, model)?),
        })
    }

    /// The lesson as a handout without its solutions, which filled in is a file of answers.
    pub fn sheet(&self) -> String {
        let commented = |text: &str| text.lines().map(|line| format!("# {line}\n")).join("");
        let pages = self.pages.iter().map(|page| {
            let code = self.code(&page.code).lines().map(|line| format!("#     {line}\n")).join("");
            let question = page.question.iter().map(|question| {
                let (text, name) = (commented(&question.text), &question.name);
                format!(
                    "{text}# ({}: answer below, ending with a line that starts with `{name}`.)\n",
                    question.task.name()
                )
            });
            format!("{}{code}{}", commented(&page.text), question.format(""))
        });
        format!("# {}\n\n{}", self.title, pages.format("\n"))
    }

    /// Each question's verdict. An answer ends with a statement that starts with its question's name.
    pub fn grade(
        &self,
        answers: &str,
        statements: &[Statement],
        model: &Workspace,
    ) -> Result<Vec<(&str, Verdict)>, Failure> {
        // A student who works in a copy of the lesson repeats its code, which would replace the givens.
        let own = self.pages.iter().flat_map(|page| &page.code).map(|span| &self.source[span.clone()]).collect_vec();
        let (mut by_name, mut pending) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for statement in statements {
            let code = &answers[statement.span.clone()];
            if own.contains(&code)
                || matches!(statement.kind, StatementKind::Command { .. } | StatementKind::Assert { .. })
            {
                continue;
            }
            pending.push(code);
            if let Some(name) = subject(statement).filter(|name| self.questions().any(|(_, asked)| asked.name == *name))
            {
                by_name.entry(name).or_default().append(&mut pending);
            }
        }
        let verdict = |page, question: &Question| match (by_name.get(question.name.as_str()), question.task) {
            (None, _) => Ok(Verdict::Wrong("not answered".to_owned())),
            (Some(lines), Task::Predict) => self.judge(page, lines.last().unwrap_or(&""), model),
            (Some(lines), Task::Exercise) => self.judge(page, &lines.join("\n"), model),
        };
        self.questions().map(|(page, question)| Ok((question.name.as_str(), verdict(page, question)?))).collect()
    }
}
