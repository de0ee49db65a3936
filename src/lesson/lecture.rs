//! Any script as a lecture: its comments are the slides, and each statement is a step.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::guide::{Card, Guide, Stage, Tone, Turn};
use super::{outline, run_spans};
use crate::error::ErrorKind;
use crate::syntax::ast::{Span, StatementKind};
use crate::tensor::Mode;
use crate::workspace::{Event, Failure, read_script};

pub struct Lecture {
    path: PathBuf,
    /// The file as it was last read.
    stamp: Stamp,
    script: Script,
    step: usize,
    /// Why the file could not be read again.
    trouble: Option<String>,
}

/// When a file was changed and how long it is, if it is there.
type Stamp = Option<(SystemTime, u64)>;

struct Script {
    source: String,
    slides: Vec<String>,
    /// Never empty.
    steps: Vec<Cue>,
}

struct Cue {
    slide: usize,
    /// `None` on a slide with no code.
    code: Option<Span>,
    /// Whether later steps can depend on it, as they cannot on `:time` or `:save`.
    has_bearing: bool,
}

fn stamp(path: &Path) -> Stamp {
    let facts = path.metadata().ok()?;
    Some((facts.modified().ok()?, facts.len()))
}

impl Script {
    fn read(path: &Path) -> Result<Self, Failure> {
        let source = read_script(Some(path))?;
        let mut sections = outline::sections(&source).map_err(|error| Failure::new(error, &source, 0).within(path))?;
        if sections.is_empty() {
            sections.push(outline::Section::default());
        }
        let (mut slides, mut steps) = (Vec::new(), Vec::new());
        for (slide, section) in sections.iter().enumerate() {
            let mut text = String::new();
            section.comments.iter().for_each(|comment| outline::append_line(&mut text, comment.text));
            slides.push(text);
            steps.extend(section.statements.is_empty().then_some(Cue { slide, code: None, has_bearing: false }));
            steps.extend(section.statements.iter().map(|statement| {
                let has_bearing = match &statement.kind {
                    StatementKind::Command { name, .. } => matches!(name.as_str(), "run" | "undo"),
                    _ => true,
                };
                Cue { slide, code: Some(statement.span.clone()), has_bearing }
            }));
        }
        Ok(Self { source, slides, steps })
    }
}

impl Lecture {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Ok(Self { path: path.to_owned(), stamp: stamp(path), script: Script::read(path)?, step: 0, trouble: None })
    }

    fn run_step(&self, stage: &mut Stage) -> Result<(), Failure> {
        run_spans(stage.workspace, &self.script.source, &self.script.steps[self.step].code, stage.on_event)
    }

    /// Runs the script from the top. A step that fails is passed over, since a lecture may show a refusal.
    fn replay(&self, stage: &mut Stage, writes_files: bool) -> Result<(), Failure> {
        stage.restart()?;
        stage.workspace.context_mut().mode = if writes_files { Mode::Run } else { Mode::Grade };
        let mut earlier = self.script.steps[..self.step].iter().filter(|step| step.has_bearing);
        let mut on_event = |event| {
            if matches!(event, Event::Ran(_)) {
                (stage.on_event)(event);
            }
        };
        let replayed = earlier.try_for_each(|step| {
            match run_spans(stage.workspace, &self.script.source, &step.code, &mut on_event) {
                Err(failure) if failure.error.kind() == ErrorKind::Interrupted => Err(failure),
                _ => Ok(()),
            }
        });
        let ran = replayed.and_then(|()| self.run_step(stage));
        stage.workspace.context_mut().mode = Mode::Run;
        ran
    }
}

impl Guide for Lecture {
    fn card(&self) -> Card {
        let Script { source, slides, steps } = &self.script;
        let mut card = Card {
            title: self.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            page: (self.step + 1, steps.len()),
            keys: vec![("Enter", "next"), ("PgUp", "back")],
            ..Card::default()
        };
        let slide = steps[self.step].slide;
        card.say(Tone::Notice, self.trouble.as_deref().unwrap_or_default());
        card.say(Tone::Prose, &slides[slide]);
        for (step, tone) in
            steps[self.step..].iter().take_while(|step| step.slide == slide).zip([Tone::Ran, Tone::Coming])
        {
            card.paragraphs.extend(step.code.clone().map(|span| (tone, crate::text::one_line(&source[span], 400))));
        }
        card
    }

    fn begin(&mut self, stage: &mut Stage) -> Result<(), Failure> {
        if self.is_stale() {
            self.stamp = stamp(&self.path);
            self.trouble = Some("The saved script cannot be read, so this is the one before.".to_owned());
            self.script = Script::read(&self.path)?;
            (self.step, self.trouble) = (self.step.min(self.script.steps.len() - 1), None);
        }
        self.replay(stage, true)
    }

    fn turn(&mut self, stage: &mut Stage, turn: Turn) -> Result<(), Failure> {
        match turn {
            Turn::Back => {
                self.step = self.step.saturating_sub(1);
                self.replay(stage, false)
            }
            Turn::Forward if self.step + 1 == self.script.steps.len() => Ok(()),
            Turn::Forward => {
                self.step += 1;
                self.run_step(stage)
            }
        }
    }

    fn enter(&mut self, stage: &mut Stage, line: &str) -> Result<(), Failure> {
        match line.trim() {
            "" | ":next" => self.turn(stage, Turn::Forward),
            ":back" => self.turn(stage, Turn::Back),
            _ => stage.workspace.run(line, stage.on_event),
        }
    }

    fn is_stale(&self) -> bool {
        stamp(&self.path) != self.stamp
    }
}
