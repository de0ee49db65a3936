//! The live preview: what the line being typed would do.

use ratatui::text::{Line, Span};

use super::{Explorer, Overlay, Question};
use crate::error::{Error, ErrorKind};
use crate::tensor::{Context, Exhibit};
use crate::text;
use crate::tui::panes::{self, Pane, explanation, faint};
use crate::tui::scene::Scene;
use crate::tui::theme;
use crate::workspace::{COMMANDS, Preview};

pub struct LivePreview {
    line: String,
    /// While the line is unfinished, that of the last one which was not, so that the panes hold still.
    pub scene: Option<Scene>,
    pub words: Vec<Line<'static>>,
    /// Numbers the scene's storage, and keeps the inputs of its steps.
    pub context: Context,
}

impl LivePreview {
    /// Whether `line` is this one with its end typed or erased, rather than another.
    fn goes_on_as(&self, line: &str) -> bool {
        let is_refusal = self.scene.as_ref().is_some_and(|scene| scene.refusal().is_some());
        !is_refusal && (line.starts_with(&self.line) || self.line.starts_with(line))
    }
}

impl Explorer {
    /// Brings the preview up to date with the line.
    pub(super) fn update_preview(&mut self) {
        let line = self.prompt.editor.text().to_owned();
        if self.preview.as_ref().is_some_and(|preview| preview.line == line) {
            return;
        }
        if self.prompt.editor.is_blank() || self.card().is_some_and(|card| card.awaits_guess || line.starts_with(':')) {
            self.preview = None;
            return;
        }
        let Preview { result, notes, context } = self.workspace.preview(&line);
        let outcome = result.as_ref().ok().and_then(Option::as_ref);
        // Arguments that are still being typed are no refusal yet.
        let refusal = result.as_ref().err().filter(|error| {
            error.kind() == ErrorKind::Refused && (!error.clashes().is_empty() || line.trim_end().ends_with(')'))
        });
        let read = context.transaction.exhibits.iter().rfind(|exhibit| matches!(exhibit, Exhibit::Read(_)));
        let read = read.filter(|_| outcome.is_some()).and_then(|read| Scene::exhibiting(read, &self.tree));
        let scene = match refusal {
            Some(error) => Scene::refusing(error, &self.tree),
            None => read.or_else(|| Scene::of(outcome?, &self.tree, self.scene())),
        };
        let mut words = match &result {
            _ if line.trim_start().starts_with(':') => self.on_command(line.trim_start()),
            Ok(outcome) => outcome.iter().flat_map(explanation::of_outcome).collect(),
            Err(error) => self.on_refusal(error),
        };
        words.extend(notes.iter().map(|note| Line::styled(format!("note: {note}"), theme::NOTICE)));
        self.preview = Some(match self.preview.take() {
            Some(earlier) if scene.is_none() && refusal.is_none() && earlier.goes_on_as(&line) => {
                LivePreview { line, words, ..earlier }
            }
            _ => LivePreview { line, scene, words, context },
        });
    }

    /// A word that is still being typed is no mistake yet.
    fn on_refusal(&self, error: &Error) -> Vec<Line<'static>> {
        let editor = &self.prompt.editor;
        let typed = &editor.text()[..editor.caret()];
        let is_mid_word = typed.ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '"' | '\''));
        let is_blamed = error.span().is_some_and(|span| span.end >= typed.len());
        let choices =
            if is_mid_word && is_blamed && error.clashes().is_empty() { self.choices().words } else { Vec::new() };
        match error.kind() {
            _ if choices.iter().any(|word| !typed.ends_with(word)) => vec![panes::prompt::choices(&choices, None)],
            ErrorKind::Incomplete => Vec::new(),
            ErrorKind::KnownAfterEnter => vec![faint(format!("→ {}", error.message())).into()],
            ErrorKind::Refused | ErrorKind::Interrupted => panes::report(error),
        }
    }

    fn on_command(&self, line: &str) -> Vec<Line<'static>> {
        let name = line[1..].split_whitespace().next().unwrap_or_default();
        match COMMANDS.iter().filter(|command| command.name.starts_with(name)).collect::<Vec<_>>()[..] {
            [command] => {
                let usage = Span::styled(format!(":{} {} ", command.name, command.argument), theme::SPECIAL);
                vec![vec![usage, faint(command.summary)].into()]
            }
            _ => vec![panes::prompt::choices(&self.choices().words, None)],
        }
    }

    /// What stands under the prompt.
    pub(super) fn remarks(&self) -> Vec<Line<'static>> {
        if let Some(reply) = &self.reply {
            return vec![reply.clone()];
        }
        match (&self.overlay, &self.prompt.choices, &self.preview, self.scene()) {
            (Some(Overlay::Question(Question::Name, _)), ..) => {
                let chosen = self.selected.iter().map(|scene| Line::styled(scene.subject.label.clone(), theme::STRONG));
                chosen.chain([faint("↑↓ choose, Enter opens, Esc gives up").into()]).collect()
            }
            (Some(Overlay::Question(Question::Index, _)), .., Some(scene)) => {
                let shape = text::list(scene.subject.array.shape());
                vec![faint(format!("an index within {shape}; -1 is the last")).into()]
            }
            (_, Some(choices), ..) => vec![panes::prompt::choices(&choices.words, choices.chosen)],
            (.., Some(preview), scene) if scene.is_none_or(Scene::is_at_result) => preview.words.clone(),
            _ if let Some(stepper) = self.stepper.as_ref().filter(|_| self.focus == Pane::Source) => {
                stepper.outcome().iter().flat_map(explanation::of_outcome).collect()
            }
            // The list has to shorten long names.
            (.., Some(scene)) if self.focus == Pane::Tensors && self.tree.has_container() => {
                vec![Line::styled(scene.subject.label.clone(), theme::STRONG)]
            }
            (.., Some(scene)) if self.focus == Pane::Tensors || !scene.is_at_result() => {
                explanation::of_scene(scene, &self.tree)
            }
            _ => Vec::new(),
        }
    }
}
