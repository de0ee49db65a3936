//! Running source, and showing what came of it.

use super::Explorer;
use crate::eval::Value;
use crate::eval::listing::Listing;
use crate::lesson::Tutor;
use crate::syntax;
use crate::tensor::{ComparedModels, Exhibit};
use crate::tui::branch::is_listed;
use crate::tui::panes::Pane;
use crate::tui::panes::explanation;
use crate::tui::scene::Scene;
use crate::tui::stepper::Stepper;
use crate::tui::theme;
use crate::tui::tree::is_same;
use crate::workspace::{Event, Failure, Outcome, Workspace};

impl Explorer {
    pub(super) fn enter(&mut self) {
        if let Some(source) = self.prompt.submit() {
            self.run(&source);
        }
    }

    /// Runs `source` as if it had been entered.
    pub(super) fn run(&mut self, source: &str) {
        if self.guided.is_some() {
            return self.enter_guided(source);
        }
        self.before_running();
        let mut tutor = None;
        let failure = self.tell(source, |workspace, on_event| {
            let mut lesson = None;
            workspace.run(source, &mut |event| match event {
                Event::Learn(name) => lesson = Some(name),
                event => on_event(event),
            })?;
            tutor = lesson.map(|name| Tutor::of_course(&name)).transpose()?;
            Ok(())
        });
        if let Some(tutor) = tutor {
            return self.visit(tutor);
        }
        let clash = failure.as_ref().map(|failure| &failure.error).filter(|error| !error.clashes().is_empty());
        self.selected = clash.and_then(|error| Scene::refusing(error, &self.tree)).or(self.selected.take());
        if let Some(failure) = failure.filter(|_| syntax::statements(source).nth(1).is_some()) {
            self.prompt.keep(&failure.rest);
        }
    }

    pub(super) fn before_running(&mut self) {
        self.view.statistics.pause();
        self.view.maps.pause();
        self.tree.pause_scan();
        self.workspace.context_mut().state.has_screen = true;
        self.exhibits.clear();
    }

    /// Lets `work` loose on the workspace, records what it tells, and selects its last result.
    pub(super) fn tell(
        &mut self,
        source: &str,
        work: impl FnOnce(&mut Workspace, &mut dyn FnMut(Event)) -> Result<(), Failure>,
    ) -> Option<Failure> {
        self.transcript.begin();
        let (transcript, has_quit, exhibits) = (&mut self.transcript, &mut self.has_quit, &mut self.exhibits);
        let (mut featured, mut has_ended) = (None, false);
        let (mut last, mut has_run, mut traced) = (None, false, None);
        let mut models = None::<Box<ComparedModels>>;
        let result = work(&mut self.workspace, &mut |event| match event {
            Event::Value { value: Value::Array(array), .. } if array.get().rank() > 0 => {}
            Event::Value { value: Value::Array(_), text } => {
                transcript.text(text.lines().next().unwrap_or_default(), theme::PLAIN)
            }
            // Its statement says what it is.
            Event::Value { value, .. } if value.shown_as().is_some() => {}
            Event::Value { value, .. } if value.origin().is_some() => {
                transcript.text(&Listing::of(&value).headline(), theme::PLAIN)
            }
            // The panes show the rest of the report.
            Event::Value { text, .. }
                if let Some(shown) = models.as_ref().filter(|it| text.starts_with(&it.headline)) =>
            {
                transcript.text(&shown.headline, theme::PLAIN)
            }
            Event::Value { text, .. } | Event::Text(text) => transcript.text(&text, theme::PLAIN),
            Event::Note(note) => transcript.note(&note),
            Event::Ran(outcome) => {
                transcript.statement(&outcome.code, explanation::of_statement(&outcome));
                has_run = true;
                // Only the last statement's comparison or read is shown.
                featured.take_if(|_| std::mem::replace(&mut has_ended, true));
                last = Some(outcome).filter(|outcome| outcome.value.as_ref().is_some_and(is_listed)).or(last.take());
            }
            Event::Exhibit(exhibit @ (Exhibit::Compared(_) | Exhibit::Read(_))) => {
                (featured, has_ended) = (Some(exhibit), false)
            }
            Event::Exhibit(Exhibit::Models(both)) => models = Some(both),
            Event::Exhibit(exhibit) => exhibits.push(exhibit),
            Event::Traced(trace) => traced = Some(trace),
            Event::Learn(_) => transcript.note("a lesson is open already; :lessons lists the course"),
            Event::Quit => *has_quit = true,
        });
        match &result {
            Err(failure) => self.transcript.failure(failure),
            Ok(()) if !has_run => self.transcript.statement(source.trim(), None),
            Ok(()) => {}
        }
        self.follow_comparison(models, last.is_some() || featured.is_some() || traced.is_some());
        self.select_result(last.as_ref(), featured);
        self.stepper = traced.map(Stepper::new).or(self.stepper.take().filter(|_| !has_run && source.is_empty()));
        if self.stepper.is_none() && self.focus == Pane::Source {
            self.focus = Pane::Prompt;
        }
        result.err()
    }

    fn select_result(&mut self, outcome: Option<&Outcome>, featured: Option<Exhibit>) {
        let unnamed = self.workspace.get("_").filter(|value| value.shown_as().is_none() && !self.is_bound(value));
        let mut context = self.workspace.context().unaccounted();
        let has_changed =
            self.tree.update(self.workspace.bindings().chain(unnamed.map(|value| ("_", value))), &mut context);
        context.take_notes().iter().for_each(|note| self.transcript.note(note));
        let featured = featured.and_then(|featured| Scene::exhibiting(&featured, &self.tree));
        let scene = featured.or_else(|| Scene::of(outcome?, &self.tree, self.scene()));
        (self.preview, self.view.play) = (None, None);
        if let Some(scene) = scene {
            self.tree.point_at(&scene.subject.label);
            self.selected = Some(scene);
        } else if let Some(value) = outcome.and_then(|outcome| outcome.value.as_ref()) {
            self.tree.point_at_value(value);
            self.select_from_tree();
        } else if has_changed {
            self.tree.point_at_something();
            self.select_from_tree();
        }
    }

    fn is_bound(&self, value: &Value) -> bool {
        self.workspace.bindings().any(|(_, bound)| is_same(bound, value))
    }
}
