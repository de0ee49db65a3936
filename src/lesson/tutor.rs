//! A student's way through the lessons: pages, answers, hints and progress.

use itertools::Itertools;

use super::guide::{Card, Guide, Stage, Tone, Turn};
use super::{Entry, Lesson, Milestone, Progress, Question, Standing, Task, Verdict, course, run_spans};
use crate::error::error;
use crate::workspace::{Event, Failure, Outcome, Workspace};

/// The commands that a lesson adds to the workspace's own.
const COMMANDS: &str = "\
:hint       a nudge, and then a stronger one
:solution   shows the answer
:next       the next page, answered or not (also PageDown)
:back       the page before (also PageUp)
:skip       the next lesson
:reset      starts this lesson afresh, and forgets your answers to it
:lessons    lists the lessons; with a name or a number, goes to one";

/// How many of the student's latest lines an answer may start at, besides the first of the page.
const MOST_FRESH_STARTS: usize = 8;

pub struct Tutor {
    entries: Vec<Entry>,
    progress: Progress,
    current: usize,
    standing: Standing,
    /// One past the last page is the lesson's end.
    page: usize,
    /// How many statements the workspace had run when the page opened. The rest are the student's.
    opened_at: usize,
    hints_shown: usize,
    /// What was said about the last thing typed.
    remark: Option<(Tone, String)>,
    is_answered: bool,
    /// Trouble with the progress file, which does not stop a lesson.
    trouble: Option<String>,
}

impl Tutor {
    /// Starts at the `first` entry, or else at the first that the student has not put behind.
    pub fn new(entries: Vec<Entry>, first: Option<usize>, progress: Progress) -> Self {
        let standings = progress.standings().unwrap_or_default();
        let is_ahead = |entry: &Entry| !standings.get(&entry.key).is_some_and(Standing::is_behind);
        let current = first.or_else(|| entries.iter().position(is_ahead)).unwrap_or(0);
        let (standing, remark, trouble) = Default::default();
        Self {
            entries,
            progress,
            current,
            standing,
            page: 0,
            opened_at: 0,
            hints_shown: 0,
            remark,
            is_answered: false,
            trouble,
        }
    }

    /// The course, at the lesson with this name or number, or else where the student left off.
    pub fn of_course(lesson: &str) -> Result<Self, Failure> {
        let entries = course::course()?;
        let first =
            Some(lesson).filter(|name| !name.is_empty()).map(|name| course::find(&entries, name)).transpose()?;
        Ok(Self::new(entries, first, Progress::stored()?))
    }

    fn lesson(&self) -> &Lesson {
        &self.entries[self.current].lesson
    }

    /// The page's question, while it waits for an answer.
    fn open_question(&self) -> Option<&Question> {
        self.lesson().pages.get(self.page)?.question.as_ref().filter(|_| !self.is_answered)
    }

    fn reach(&mut self, milestone: Milestone) {
        self.standing.reach(milestone);
        self.trouble =
            self.progress.record(&self.entries[self.current].key, milestone).err().map(|error| error.to_string());
    }

    fn start_lesson(&mut self, stage: &mut Stage, number: usize) -> Result<(), Failure> {
        self.current = number;
        let stored = self.progress.standing(&self.entries[number].key);
        self.trouble = stored.as_ref().err().map(ToString::to_string);
        self.standing = stored.unwrap_or_default();
        self.open(stage, self.standing.resume_at(self.lesson()))
    }

    fn open(&mut self, stage: &mut Stage, page: usize) -> Result<(), Failure> {
        (self.page, self.hints_shown, self.remark, self.is_answered) = (page, 0, None, false);
        if page == self.lesson().pages.len() && !self.standing.finished {
            self.reach(Milestone::Finished);
        }
        stage.restart()?;
        let lesson = self.lesson();
        let mut statements = lesson.statements_up_to(page).collect_vec();
        let own = statements.split_off(statements.len() - lesson.pages.get(page).map_or(0, |page| page.code.len()));
        // Earlier pages set the scene without a word, and leave in view the tensor that the question names, or
        // else their last.
        let mut last_tensor = None;
        let mut keep = |event| match event {
            Event::Ran(outcome) if has_tensor(&outcome) => last_tensor = Some(outcome),
            _ => {}
        };
        let earlier = run_spans(stage.workspace, &lesson.source, statements, &mut keep).and_then(|()| {
            let asked = self.open_question().filter(|_| own.is_empty());
            let subject = asked.and_then(|question| tensor_named_in(&question.text, stage.workspace));
            subject.map_or(Ok(()), |name| stage.workspace.run(name, &mut keep))
        });
        last_tensor.into_iter().for_each(|outcome| (stage.on_event)(Event::Ran(outcome)));
        let ran = earlier.and_then(|()| run_spans(stage.workspace, &lesson.source, own, stage.on_event));
        self.opened_at = stage.workspace.script().len();
        ran
    }

    fn command(&mut self, stage: &mut Stage, line: &str) -> Result<(), Failure> {
        let (name, argument) = line.split_once(' ').map_or((line, ""), |(name, rest)| (name, rest.trim()));
        match (name, argument) {
            (":next", "") => return self.turn(stage, Turn::Forward),
            (":back", "") => return self.turn(stage, Turn::Back),
            (":hint", "") => self.hint(),
            (":solution", "") => return self.show_solution(stage),
            (":skip", "") => {
                self.reach(Milestone::Skipped);
                return self.leave_lesson(stage);
            }
            (":reset", "") => {
                self.reach(Milestone::Reset);
                return self.open(stage, 0);
            }
            (":lessons" | ":lesson", "") => (stage.on_event)(Event::Text(course::list(&self.entries, &self.progress)?)),
            (":lessons" | ":lesson", wanted) => return self.start_lesson(stage, course::find(&self.entries, wanted)?),
            (":help", "") => (stage.on_event)(Event::Text(format!("{COMMANDS}\n:help NAME  explains a builtin"))),
            (":time" | ":run", _) if self.card().awaits_guess => {
                return Err(error!("predict first, or type :next").into());
            }
            _ => return self.run(stage, line),
        }
        Ok(())
    }

    fn hint(&mut self) {
        let count = self.open_question().map_or(0, |question| question.hints.len());
        self.remark = (self.hints_shown == count)
            .then(|| match self.open_question() {
                Some(_) => (Tone::Notice, "There are no more hints. `:solution` shows the answer.".to_owned()),
                None => (Tone::Notice, "No question is waiting. Enter goes on.".to_owned()),
            })
            .or(self.remark.take().filter(|_| self.is_answered));
        self.hints_shown = count.min(self.hints_shown + 1);
    }

    fn show_solution(&mut self, stage: &mut Stage) -> Result<(), Failure> {
        let Some(question) = self.open_question() else { return Err(error!("no question is waiting").into()) };
        let answer = self.lesson().answer_to(self.page, question, stage.workspace)?;
        self.reveal(stage, Tone::Solution, format!("`{}`", answer.replace('\n', "; ")))
    }

    /// Runs the solution in the page's own state, for the panes to show.
    fn reveal(&mut self, stage: &mut Stage, tone: Tone, remark: String) -> Result<(), Failure> {
        self.open(stage, self.page)?;
        let solution = self.open_question().map_or(&[][..], |question| &question.solution);
        run_spans(stage.workspace, &self.lesson().source, solution, stage.on_event)?;
        (self.remark, self.is_answered) = (Some((tone, remark)), true);
        Ok(())
    }

    fn guess(&mut self, stage: &mut Stage, line: &str, name: &str) -> Result<(), Failure> {
        match self.lesson().judge(self.page, line, stage.workspace)? {
            Verdict::Wrong(fault) => self.remark = Some((Tone::Wrong, format!("{fault}."))),
            Verdict::Right => {
                self.reach(Milestone::Solved(name));
                self.reveal(stage, Tone::Right, format!("`{line}`."))?;
            }
        }
        Ok(())
    }

    /// Runs the student's code, and marks it if it was an attempt at the open exercise.
    fn run(&mut self, stage: &mut Stage, line: &str) -> Result<(), Failure> {
        let (mut last, line_starts_at) = (None, stage.workspace.script().len().saturating_sub(self.opened_at));
        self.remark.take_if(|_| !self.is_answered);
        stage.workspace.run(line, &mut |event| {
            if let Event::Ran(outcome) = &event {
                last = Some(outcome.clone());
            }
            (stage.on_event)(event);
        })?;
        let Some(typed) = stage.workspace.script().get(self.opened_at..) else {
            self.open(stage, self.page)?;
            return Err(error!("there is nothing of yours to undo on this page").into());
        };
        let Some((question, outcome)) = self.open_question().zip(last) else { return Ok(()) };
        let (name, mut answer) = (question.name.clone(), typed.to_vec());
        let is_named = outcome.target.as_ref() == Some(&name) || outcome.bytes_written.is_some();
        if !is_named {
            // The right tensor counts under any name, or under none.
            let (true, Some(last)) = (has_tensor(&outcome), answer.last_mut()) else { return Ok(()) };
            *last = outcome
                .target
                .as_ref()
                .map_or(format!("{name} = {last}"), |target| format!("{last}\n{name} = {target}"));
        }
        let judge_from = |start: usize| self.lesson().judge(self.page, &answer[start..].join("\n"), stage.workspace);
        let mut verdict = judge_from(0)?;
        // An earlier experiment, such as `x = x.clone()`, must not spoil every answer after it.
        for start in (1..=line_starts_at.min(answer.len())).rev().take(MOST_FRESH_STARTS) {
            if verdict != Verdict::Right && judge_from(start)? == Verdict::Right {
                verdict = Verdict::Right;
            }
        }
        match verdict {
            Verdict::Right => {
                self.reach(Milestone::Solved(&name));
                (self.remark, self.is_answered) = (Some((Tone::Right, String::new())), true);
            }
            Verdict::Wrong(fault) if is_named || outcome.target.is_none() => {
                self.remark = Some((Tone::Wrong, format!("{fault}.")));
            }
            Verdict::Wrong(_) => {}
        }
        Ok(())
    }

    fn leave_lesson(&mut self, stage: &mut Stage) -> Result<(), Failure> {
        match self.current + 1 {
            next if next < self.entries.len() => self.start_lesson(stage, next),
            _ => Err(error!("this is the last lesson").with_fix("Ctrl-D quits").into()),
        }
    }

    fn ending(&self) -> String {
        let (solved, asked) = self.standing.score(self.lesson());
        let score =
            if asked == 0 { String::new() } else { format!(" You answered {solved} of its {asked} questions.") };
        let next = match self.entries.get(self.current + 1) {
            Some(next) => format!("Enter starts the next: {}.", next.lesson.title),
            None if self.entries.len() > 1 => "That was the last. Now open a tensor of your own: `tx FILE`.".to_owned(),
            None => String::new(),
        };
        format!("That is the end of this lesson.{score}\n{next}")
    }
}

/// The first tensor that `text` names between backticks: on its own, or else at the start of some code.
fn tensor_named_in<'a>(text: &'a str, workspace: &Workspace) -> Option<&'a str> {
    let quoted = text.split('`').skip(1).step_by(2);
    let heads = quoted.clone().filter_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    quoted.chain(heads).find(|name| workspace.get(name).is_some_and(|value| value.as_array().is_some()))
}

fn has_tensor(outcome: &Outcome) -> bool {
    outcome.value.as_ref().is_some_and(|value| value.as_array().is_some())
}

impl Guide for Tutor {
    fn card(&self) -> Card {
        let (lesson, question) = (self.lesson(), self.open_question());
        let number = if self.entries.len() > 1 { format!("{}. ", self.current + 1) } else { String::new() };
        let mut card = Card {
            title: format!("{number}{}", lesson.title),
            page: (lesson.pages.len().min(self.page + 1), lesson.pages.len()),
            awaits_guess: question.is_some_and(|question| question.task == Task::Predict),
            keys: match question {
                Some(_) => vec![(":hint", ""), (":solution", ""), (":next", ""), (":back", ""), (":help", "")],
                None => vec![("Enter", "next"), (":back", ""), (":lessons", ""), (":help", "")],
            },
            ..Card::default()
        };
        match lesson.pages.get(self.page) {
            None => card.say(Tone::Prose, &self.ending()),
            Some(_) if self.is_answered => {}
            Some(page) => {
                card.say(Tone::Prose, &page.text);
                card.say(Tone::Try, &page.tries.iter().map(|(line, _)| format!("`{line}`")).join(" and "));
            }
        }
        if let Some(question) = question {
            card.say(Tone::Question(question.task), &question.text);
            card.say(Tone::Hint, question.hints[..self.hints_shown].last().map_or("", String::as_str));
        }
        if let Some((tone, remark)) = &self.remark {
            let asked = lesson.pages.get(self.page).and_then(|page| page.question.as_ref());
            let why = asked.filter(|_| self.is_answered).map_or("", |question| &question.why);
            card.say(*tone, &format!("{} ", format!("{remark} {why}").trim()));
        }
        card.say(Tone::Notice, self.trouble.as_deref().unwrap_or_default());
        card
    }

    fn begin(&mut self, stage: &mut Stage) -> Result<(), Failure> {
        self.start_lesson(stage, self.current)
    }

    fn turn(&mut self, stage: &mut Stage, turn: Turn) -> Result<(), Failure> {
        match turn {
            Turn::Back => self.open(stage, self.page.saturating_sub(1)),
            Turn::Forward if self.page < self.lesson().pages.len() => self.open(stage, self.page + 1),
            Turn::Forward => self.leave_lesson(stage),
        }
    }

    fn enter(&mut self, stage: &mut Stage, line: &str) -> Result<(), Failure> {
        let asked = self.open_question().map(|question| (question.task, question.name.clone()));
        match (line.trim(), asked) {
            ("", Some((_, name))) if !self.standing.solved.contains(&name) => {
                self.remark =
                    Some((Tone::Notice, "Type your answer at the prompt, or `:next` to go on without.".into()));
                Ok(())
            }
            ("", _) => self.turn(stage, Turn::Forward),
            (line, _) if line.starts_with(':') => self.command(stage, line),
            (line, Some((Task::Predict, name))) => self.guess(stage, line, &name),
            _ => self.run(stage, line),
        }
    }
}
