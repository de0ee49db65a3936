//! A lesson or a lecture, leading the explorer.

use super::Explorer;
use crate::lesson::{Card, Guide, Stage};
use crate::tui::panes::transcript::Transcript;
use crate::tui::tree::Tree;
use crate::workspace::Failure;

pub struct Guided {
    guide: Box<dyn Guide>,
    pub card: Card,
}

impl Explorer {
    /// Hands the prompt to `guide`, at its first page.
    pub fn follow(mut self, guide: impl Guide + 'static) -> Self {
        self.prompt.end_tour();
        self.guided = Some(Guided { guide: Box::new(guide), card: Card::default() });
        self.lead("", |guide, stage| guide.begin(stage));
        self
    }

    /// Lets the guide act, if there is one. `source` is what was entered.
    pub(super) fn lead(&mut self, source: &str, act: impl FnOnce(&mut dyn Guide, &mut Stage) -> Result<(), Failure>) {
        let Some(Guided { mut guide, .. }) = self.guided.take() else { return };
        // What happened is told only once it is known whether the old output still belongs on the screen.
        let mut events = Vec::new();
        self.before_running();
        let mut stage =
            Stage { workspace: &mut self.workspace, on_event: &mut |event| events.push(event), is_new: false };
        let result = act(&mut *guide, &mut stage);
        let is_new = stage.is_new;
        if is_new {
            (self.transcript, self.tree, self.selected) = (Transcript::default(), Tree::default(), None);
            (self.view.hides_inputs, self.view.scheme) = (false, None);
        }
        self.tell(if is_new { "" } else { source }, |_, on_event| {
            events.into_iter().for_each(on_event);
            result
        });
        self.guided = Some(Guided { card: guide.card(), guide });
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
