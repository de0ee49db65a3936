//! What a front end needs from a lesson or a lecture.

use crate::workspace::{Event, Failure, Workspace};

/// Leads through a script, in a workspace that a front end shows.
pub trait Guide: Send {
    fn card(&self) -> Card;

    /// Opens the first page.
    fn begin(&mut self, stage: &mut Stage) -> Result<(), Failure>;

    fn turn(&mut self, stage: &mut Stage, turn: Turn) -> Result<(), Failure>;

    /// Takes every line that is entered, the empty one included.
    fn enter(&mut self, stage: &mut Stage, line: &str) -> Result<(), Failure>;

    /// Whether the script has changed on disk, so that [`Guide::begin`] should be called again.
    fn is_stale(&self) -> bool {
        false
    }
}

pub struct Stage<'a> {
    pub workspace: &'a mut Workspace,
    pub on_event: &'a mut dyn FnMut(Event),
    /// Whether the workspace was replaced, so that nothing shown from the old one holds.
    pub is_new: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Back,
    Forward,
}

/// The words beside the panes. They come from files and from the student, and are not yet escaped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    pub title: String,
    /// The page, from 1, and how many there are.
    pub page: (usize, usize),
    pub paragraphs: Vec<(Tone, String)>,
    /// What to press or type next, each with what it does.
    pub keys: Vec<(&'static str, &'static str)>,
    /// A prediction is waiting, which a preview would give away.
    pub awaits_guess: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Prose,
    Try,
    Question(super::Task),
    Hint,
    Right,
    Wrong,
    Solution,
    /// A statement of a lecture: the one that has just run, or one that is still to come.
    Ran,
    Coming,
    Notice,
}

impl Stage<'_> {
    pub(super) fn restart(&mut self) -> Result<(), Failure> {
        *self.workspace = self.workspace.fresh()?;
        self.is_new = true;
        Ok(())
    }
}

impl Card {
    pub(super) fn say(&mut self, tone: Tone, text: &str) {
        let tones = std::iter::once(tone).chain(std::iter::repeat(Tone::Prose));
        self.paragraphs.extend(tones.zip(text.lines().map(str::to_owned)));
    }
}
