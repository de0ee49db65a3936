//! `tx learn`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use super::wrong_call;
use crate::lesson::{self, Entry, Lesson, Milestone, Progress, Tutor, Verdict};
use crate::syntax::{self, ast::Statement};
use crate::workspace::{Failure, Workspace, read_script};
use crate::{console, text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("mode").multiple(false))]
pub struct Arguments {
    /// A lesson's number or name, or a .tx file [default: where you left off]
    #[arg(value_name = "LESSON")]
    lesson: Option<PathBuf>,

    /// List the lessons, with your progress
    #[arg(long, group = "mode")]
    list: bool,

    /// Prove that each solution of the lesson, or of the course, passes, and that doing nothing does not
    #[arg(long, group = "mode")]
    check: bool,

    /// Print the lesson without its solutions, as a file for answers
    #[arg(long, group = "mode", requires = "lesson")]
    sheet: bool,

    /// Mark a file of answers to the lesson; exit 1 unless all are right
    #[arg(long, group = "mode", requires = "lesson", value_name = "ANSWERS.tx")]
    grade: Option<PathBuf>,

    /// Forget your progress in the lesson, or in the whole course
    #[arg(long, group = "mode")]
    reset: bool,
}

impl Arguments {
    pub fn run(self, workspace: &Workspace) -> anyhow::Result<ExitCode> {
        let (entries, chosen) = self.entries()?;
        let selected = chosen.map_or(&entries[..], |number| &entries[number..=number]);
        let progress = Progress::stored()?;
        // Lessons say where their tensors go, whatever `--device` does.
        let mut model = Workspace::new();
        model.context_mut().task = workspace.task();
        let in_lesson = |failure: Failure| failure.within(self.lesson.as_deref().unwrap_or(Path::new("")));
        let Entry { lesson, .. } = &selected[0];
        if self.list {
            list(&entries, &progress, workspace.json)?;
        } else if self.check {
            selected.iter().try_for_each(|entry| check(&entry.lesson, &model, workspace.json)).map_err(in_lesson)?;
        } else if self.sheet {
            console::print(text::escape_lines(lesson.sheet().trim_end()));
        } else if let Some(path) = &self.grade {
            let (source, statements) = readable_answers(path)?;
            return Ok(report(&lesson.grade(&source, &statements, &model).map_err(in_lesson)?, workspace.json));
        } else if self.reset {
            selected.iter().try_for_each(|entry| progress.record(&entry.key, Milestone::Reset))?;
            console::print(format!("{} reset", text::counted(selected.len(), "lesson", "lessons")));
        } else {
            super::guided(model, Tutor::new(entries, chosen, progress))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The lessons to choose from, and the one that was asked for.
    fn entries(&self) -> Result<(Vec<Entry>, Option<usize>), Failure> {
        let course = lesson::course()?;
        let Some(path) = &self.lesson else { return Ok((course, None)) };
        match lesson::find(&course, &path.to_string_lossy()) {
            Ok(number) => Ok((course, Some(number))),
            Err(error) if path.extension().is_none() && !path.exists() => wrong_call(error),
            Err(_) => Ok((vec![Entry::read(path)?], Some(0))),
        }
    }
}

/// A file of answers without the lines that do not parse, so that a slip costs only its own question.
fn readable_answers(path: &Path) -> Result<(String, Vec<Statement>), Failure> {
    const MOST_SLIPS: usize = 100;
    let mut source = read_script(Some(path))?;
    for _ in 0..MOST_SLIPS {
        let mut parsed_up_to = 0;
        let slip = syntax::statements(&source).find_map(|parsed| parsed.map(|it| parsed_up_to = it.span.end).err());
        let Some(slip) = slip else { break };
        let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
        let Some(line) = source[parsed_up_to..].lines().find(is_code) else { break };
        let start = line.as_ptr().addr() - source.as_ptr().addr();
        let (number, end) = (1 + source[..start].matches('\n').count(), start + line.len());
        console::note(&format!("line {number} is left out: {}", text::escape_controls(slip.message())));
        source.replace_range(start..end, "");
    }
    let statements = syntax::parse(&source).map_err(|error| Failure::new(error, &source, 0).within(path))?;
    Ok((source, statements))
}

fn check(lesson: &Lesson, model: &Workspace, as_json: bool) -> Result<(), Failure> {
    lesson.check(model)?;
    let (pages, questions) = (lesson.pages.len(), lesson.questions().count());
    let counts = [text::counted(pages, "page", "pages"), text::counted(questions, "question", "questions")];
    console::print(match as_json {
        true => json!({ "pages": pages, "questions": questions }).to_string(),
        false => format!("{}: {}, all sound", text::escape_controls(&lesson.title), counts.join(", ")),
    });
    Ok(())
}

fn list(entries: &[Entry], progress: &Progress, as_json: bool) -> Result<(), Failure> {
    if !as_json {
        console::print(lesson::list(entries, progress)?);
        return Ok(());
    }
    for Entry { key, lesson } in entries {
        let standing = progress.standing(key)?;
        let (solved, questions) = standing.score(lesson);
        let line = json!({ "name": key, "title": lesson.title, "questions": questions, "solved": solved,
            "finished": standing.finished, "skipped": standing.skipped });
        console::print(text::escape_json(line.to_string()));
    }
    Ok(())
}

fn report(verdicts: &[(&str, Verdict)], as_json: bool) -> ExitCode {
    for (name, verdict) in verdicts {
        let fault = if let Verdict::Wrong(fault) = verdict { Some(fault) } else { None };
        console::print(match fault {
            _ if as_json => {
                text::escape_json(json!({ "question": name, "right": fault.is_none(), "fault": fault }).to_string())
            }
            Some(fault) => format!("wrong  {name}: {}", text::escape_controls(fault)),
            None => format!("right  {name}"),
        });
    }
    let right = verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Right).count();
    if !as_json {
        console::print(format!("{right} of {} right", verdicts.len()));
    }
    ExitCode::from(u8::from(right < verdicts.len()))
}
