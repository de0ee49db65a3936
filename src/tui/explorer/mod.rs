//! The explorer's state. Events go in through [`Explorer::handle`], and frames come out of
//! [`Explorer::snapshot`]; neither knows of a terminal.

mod actions;
mod frame;
mod guided;
mod input;
mod pairs;
mod pane_contents;
mod preview;
mod prompt;
mod running;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

pub use frame::Snapshot;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::colouring::Scheme;
use super::editor::Editor;
use super::fetching::Fetching;
use super::graphics::Graphics;
use super::lens;
use super::nudge::{Field, Nudged};
use super::pairs::Pairs;
use super::panes::Pane;
use super::panes::map::Maps;
use super::panes::stats::Statistics;
use super::panes::transcript::Transcript;
use super::play::Play;
use super::scene::Scene;
use super::screen::Target;
use super::stepper::Stepper;
use super::theme::Palette;
use super::tree::Tree;
use crate::backend::TaskHandle;
use crate::error::Error;
use crate::tensor::Exhibit;
use crate::workspace::{History, Workspace};
use guided::Guided;
use preview::LivePreview;
use prompt::Prompt;

/// How often a frame shows how far background work has come.
const WHILE_WORKING: Duration = Duration::from_millis(50);

/// How often the files are looked at, to see whether they have changed.
const WHILE_IDLE: Duration = Duration::from_millis(500);

pub struct Explorer {
    workspace: Workspace,
    tree: Tree,
    /// Those of the last two models that were compared.
    pairs: Option<Pairs>,
    prompt: Prompt,
    transcript: Transcript,
    /// What the panes show, unless the line being typed has a tensor of its own.
    selected: Option<Scene>,
    preview: Option<LivePreview>,
    /// What the last run gave to be shown.
    exhibits: Vec<Exhibit>,
    /// The function that the last run called, or the block that it ran.
    stepper: Option<Stepper>,
    guided: Option<Guided>,
    focus: Pane,
    overlay: Option<Overlay>,
    /// The answer to the last key, which the next one clears.
    reply: Option<Line<'static>>,
    view: View,
    palette: Palette,
    clipboard: Option<String>,
    has_quit: bool,
}

/// What takes the keys until it is closed.
enum Overlay {
    /// With the rows that have been scrolled past.
    Help(usize),
    Question(Question, Editor),
}

#[derive(Clone, Copy, PartialEq)]
enum Question {
    Index,
    Name,
}

/// How the panes are set, whichever tensor they show.
#[derive(Default)]
struct View {
    shows_bits: bool,
    hides_inputs: bool,
    /// `None` leaves the choice to the tensor.
    scheme: Option<Scheme>,
    lens: lens::Settings,
    field: Field,
    nudged: Option<Nudged>,
    play: Option<Play>,
    /// The rows scrolled past in the focused pane, if it is only text.
    scroll: usize,
    statistics: Statistics,
    maps: Maps,
    fetching: Fetching,
    /// The rows that the panes took in the last frame.
    pane_rows: usize,
    /// What the parts of the last frame mean to the mouse.
    targets: Vec<(Rect, Target)>,
    /// Whether the last frame waits for background work.
    is_unfinished: bool,
}

impl Explorer {
    pub(super) fn new(mut workspace: Workspace, history: History, palette: Palette) -> Self {
        workspace.interactive = true;
        let is_bare = workspace.bindings().next().is_none();
        let mut explorer = Self {
            prompt: Prompt::new(history, is_bare),
            stepper: None,
            guided: None,
            workspace,
            tree: Tree::default(),
            pairs: None,
            transcript: Transcript::default(),
            selected: None,
            preview: None,
            exhibits: Vec::new(),
            focus: Pane::Prompt,
            overlay: None,
            reply: None,
            view: View::default(),
            palette,
            clipboard: None,
            has_quit: false,
        };
        // Running nothing brings out the notes that opening the files left.
        explorer.run("");
        explorer
    }

    pub(super) fn palette(&self) -> Palette {
        self.palette
    }

    pub(super) fn task(&self) -> TaskHandle {
        self.workspace.task()
    }

    pub(super) fn has_quit(&self) -> bool {
        self.has_quit
    }

    pub(super) fn use_graphics(&mut self, graphics: Option<Graphics>) {
        self.view.maps.graphics = graphics;
    }

    /// After a panic: reports it, and drops the line and the tensor on show, which could cause it again.
    pub(super) fn recover(&mut self, error: &Error) {
        self.transcript.begin();
        self.transcript.failure(&error.clone().into());
        self.prompt.edited().set("");
        (self.selected, self.preview, self.overlay, self.view.play) = (None, None, None, None);
        self.focus = Pane::Prompt;
    }

    /// How long [`Self::tick`] can wait.
    pub(super) fn timeout(&self, now: Instant) -> Duration {
        let usual = if self.view.is_unfinished || self.tree.is_scanning() { WHILE_WORKING } else { WHILE_IDLE };
        self.view.play.as_ref().and_then(Play::due).map_or(usual, |due| usual.min(due.saturating_duration_since(now)))
    }

    /// Does what is due without an event, and says whether a new frame would differ.
    pub(super) fn tick(&mut self, now: Instant) -> bool {
        let changed = self.workspace.changed_files();
        if !changed.is_empty() {
            self.transcript.begin();
            changed.iter().for_each(|note| self.transcript.note(note));
        }
        let scene = shown(&mut self.preview, &mut self.selected);
        let played =
            self.view.play.as_mut().zip(scene).is_some_and(|(play, scene)| play.advance(&mut scene.subject, now));
        self.follow_edits() || self.tree.scan() || played || self.view.is_unfinished || !changed.is_empty()
    }

    fn scene(&self) -> Option<&Scene> {
        self.preview.as_ref().and_then(|preview| preview.scene.as_ref()).or(self.selected.as_ref())
    }

    fn is_previewing(&self) -> bool {
        self.preview.as_ref().is_some_and(|preview| preview.scene.is_some())
    }

    /// Moves through the lines of the function on show, and shows what the new line made.
    fn step_through(&mut self, step: impl FnOnce(&mut Stepper)) {
        let Some(stepper) = &mut self.stepper else { return };
        step(stepper);
        let scene = stepper.outcome().and_then(|outcome| Scene::of(&outcome, &self.tree, self.selected.as_ref()));
        self.selected = scene.or(self.selected.take());
        if let Some(preview) = &mut self.preview {
            preview.scene = None;
        }
    }

    /// Shows what the cursor in the list of tensors is on.
    fn select_from_tree(&mut self) {
        let item = self.tree.current();
        let array = item.and_then(|item| Some((self.tree.expression(item), self.tree.row(item)?.array()?)));
        self.selected = array.map(|(label, array)| Scene::new(label, array, self.selected.as_ref()));
        if let Some(preview) = &mut self.preview {
            preview.scene = None;
        }
    }
}

/// The scene in the panes. It borrows no more of the explorer than it must.
fn shown<'a>(preview: &'a mut Option<LivePreview>, selected: &'a mut Option<Scene>) -> Option<&'a mut Scene> {
    preview.as_mut().and_then(|preview| preview.scene.as_mut()).or(selected.as_mut())
}
