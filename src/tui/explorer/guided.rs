//! A lesson or a lecture, leading the explorer.

use super::Explorer;
use crate::lesson::{Card, Guide, Stage};
use crate::tui::panes::transcript::Transcript;
use crate::tui::tree::Tree;
use crate::workspace::{Failure, Workspace};

pub struct Guided {
    guide: Box<dyn Guide>,
    pub card: Card,
    /// The user's own work, which `:learn` put aside and `:leave` brings back.
    put_aside: Option<Box<Workspace>>,
}

impl Explorer {
    /// Hands the prompt to `guide`, at its first page.
    pub fn follow(mut self, guide: impl Guide + 'static) -> Self {
        self.begin(Box::new(guide), None);
        self
    }

    /// Follows `guide` in a workspace of its own.
    pub(super) fn visit(&mut self, guide: impl Guide + 'static) {
        let mut workspace = Workspace::new();
        (workspace.interactive, workspace.context_mut().task) = (true, self.task());
        let own = std::mem::replace(&mut self.workspace, workspace);
        self.begin(Box::new(guide), Some(Box::new(own)));
    }

    fn begin(&mut self, guide: Box<dyn Guide>, put_aside: Option<Box<Workspace>>) {
        self.prompt.end_tour();
        self.guided = Some(Guided { guide, card: Card::default(), put_aside });
        self.lead("", |guide, stage| guide.begin(stage));
    }

    pub(super) fn enter_guided(&mut self, source: &str) {
        let leaving = self.guided.take_if(|guided| guided.put_aside.is_some() && source.trim() == ":leave");
        let Some(own) = leaving.and_then(|guided| guided.put_aside) else {
            return self.lead(source, |guide, stage| guide.enter(stage, source));
        };
        self.workspace = *own;
        self.clear_screen();
        self.run("");
    }

    /// Drops what was shown of a workspace that has been replaced.
    fn clear_screen(&mut self) {
        (self.transcript, self.tree, self.selected) = (Transcript::default(), Tree::default(), None);
        (self.stepper, self.view.hides_inputs, self.view.scheme) = (None, false, None);
    }

    /// Lets the guide act, if there is one. `source` is what was entered.
    pub(super) fn lead(&mut self, source: &str, act: impl FnOnce(&mut dyn Guide, &mut Stage) -> Result<(), Failure>) {
        let Some(Guided { mut guide, put_aside, .. }) = self.guided.take() else { return };
        // What happened is told only once it is known whether the old output still belongs on the screen.
        let mut events = Vec::new();
        self.before_running();
        let mut stage =
            Stage { workspace: &mut self.workspace, on_event: &mut |event| events.push(event), is_new: false };
        let result = act(&mut *guide, &mut stage);
        let is_new = stage.is_new;
        if is_new {
            self.clear_screen();
        }
        self.tell(if is_new { "" } else { source }, |_, on_event| {
            events.into_iter().for_each(on_event);
            result
        });
        let mut card = guide.card();
        card.keys.extend(put_aside.as_ref().map(|_| (":leave", "")));
        self.guided = Some(Guided { card, guide, put_aside });
    }

    /// Starts again if the script has been saved, and says whether it was.
    pub(super) fn follow_edits(&mut self) -> bool {
        let is_stale = self.guided.as_ref().is_some_and(|guided| guided.guide.is_stale());
        if is_stale {
            self.lead("", |guide, stage| guide.begin(stage));
        }
        is_stale
    }

    pub(super) fn card(&self) -> Option<&Card> {
        self.guided.as_ref().map(|guided| &guided.card)
    }
}
