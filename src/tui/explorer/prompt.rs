//! The prompt: editing, earlier lines, completion and suggestions.

use itertools::Itertools;

use super::Explorer;
use crate::syntax::{INDENT, Indenter};
use crate::text;
use crate::tui::editor::{Edit, Editor};
use crate::tui::panes::welcome::TOUR;
use crate::workspace::History;

/// The most entries of a container that are offered for part of a name.
const MAX_ENTRIES: usize = 50;

pub struct Prompt {
    pub editor: Editor,
    indenter: Indenter,
    history: History,
    /// While going through earlier lines: which is shown, and what had been typed.
    recalled: Option<(usize, String)>,
    /// While Tab goes through them.
    pub choices: Option<Choices>,
    /// What is left of a paste that failed.
    pub rest: Option<String>,
    /// The next line of the tour, until the user leaves it.
    tour: Option<usize>,
}

pub struct Choices {
    /// Where the word that they replace starts.
    start: usize,
    pub words: Vec<String>,
    pub chosen: Option<usize>,
}

impl Prompt {
    pub fn new(history: History, offers_tour: bool) -> Self {
        let (editor, indenter, recalled, choices, rest) = Default::default();
        Self { editor, indenter, history, recalled, choices, rest, tour: offers_tour.then_some(0) }
    }

    pub fn end_tour(&mut self) {
        self.tour = None;
    }

    /// The line that → takes.
    pub fn suggestion(&self) -> Option<&'static str> {
        Some(TOUR.get(self.tour.filter(|_| self.editor.text().is_empty())?)?.0)
    }

    /// The editor, for a change that ends a recall or a completion.
    pub fn edited(&mut self) -> &mut Editor {
        (self.recalled, self.choices) = (None, None);
        &mut self.editor
    }

    pub fn edit(&mut self, edit: Edit) {
        match self.suggestion().filter(|_| edit == Edit::Right) {
            Some(line) => self.edited().set(line),
            None if edit == Edit::Backspace && self.indenter.backspace(self.editor.before_caret()) => {
                INDENT.chars().for_each(|_| self.edited().apply(edit));
            }
            None => self.edited().apply(edit),
        }
    }

    /// Types or pastes `text`.
    pub fn insert(&mut self, text: &str) {
        if self.editor.is_blank() {
            self.indenter = Indenter::default();
        }
        let is_blank = text.bytes().all(|byte| byte == b' ');
        let blanks = is_blank.then(|| self.indenter.blank(self.editor.before_caret(), text)).flatten();
        self.edited().insert(blanks.unwrap_or(text));
    }

    /// Goes to the line above or below, or else to an earlier or later entry that holds what was typed.
    pub fn recall(&mut self, direction: isize) {
        self.choices = None;
        if self.recalled.is_none() && self.editor.change_line(direction) {
            return;
        }
        let entries = self.history.entries();
        let (at, typed) = self.recalled.take().unwrap_or_else(|| (entries.len(), self.editor.text().to_owned()));
        let fits = |&nth: &usize| entries[nth].contains(&typed) && entries[nth] != self.editor.text();
        match if direction < 0 { (0..at).rfind(fits) } else { (at + 1..entries.len()).find(fits) } {
            Some(nth) => {
                self.editor.set(&entries[nth]);
                self.recalled = Some((nth, typed));
            }
            None if direction < 0 => self.recalled = Some((at, typed)),
            None => self.editor.set(&typed),
        }
    }

    /// The source to run; `None` if a bracket or a block is open, and the text goes on in a new line.
    pub fn submit(&mut self) -> Option<String> {
        if let Some(line) = self.indenter.enter(self.editor.text(), self.editor.caret()) {
            self.edited().insert(&line);
            return None;
        }
        let line = self.edited().take();
        if line.trim().is_empty() {
            return Some(self.rest.take().unwrap_or_default());
        }
        self.history.add(&line);
        self.tour = self.tour.and(TOUR.iter().position(|&(code, _)| code == line)).map(|nth| nth + 1);
        Some(line)
    }

    pub fn keep(&mut self, rest: &str) {
        self.history.add(rest);
        self.rest = Some(rest.to_owned());
    }
}

impl Explorer {
    /// What could finish the word in front of the caret. Part of an entry's name finds the entry.
    pub(super) fn choices(&self) -> Choices {
        let editor = &self.prompt.editor;
        let (start, words) = self.workspace.complete(editor.text(), editor.caret());
        let typed = editor.before_caret();
        let name = typed.trim_end_matches(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.')).len();
        if !words.is_empty() || name == typed.len() || typed[..name].ends_with([')', ']', '"', '\'']) {
            return Choices { start, words, chosen: None };
        }
        let entries = self.tree.arrays().filter(|(_, row, _)| row.name.contains(&typed[name..]));
        let words = entries.map(|(branch, row, _)| format!("{}{}", branch.name, row.subscript()));
        let words = words.filter(|word| !word.contains(text::steers)).take(MAX_ENTRIES).collect();
        Choices { start: name, words, chosen: None }
    }

    /// Types what all choices start with, and after that each of them in turn.
    pub(super) fn complete(&mut self) {
        if let Some(blanks) = self.prompt.indenter.blank(self.prompt.editor.before_caret(), INDENT) {
            return self.prompt.edited().insert(blanks);
        }
        let Choices { start, words, chosen } = self.prompt.choices.take().unwrap_or_else(|| self.choices());
        let Some(first) = words.first() else { return };
        let editor = self.prompt.edited();
        let is_shared = |&length: &usize| words.iter().all(|word| word.get(..length) == first.get(..length));
        let shared = &first[..first.floor_char_boundary((0..=first.len()).take_while(is_shared).last().unwrap_or(0))];
        let typed = &editor.text()[start..editor.caret()];
        let extends = chosen.is_none() && shared.len() > typed.len() && shared.starts_with(typed);
        let chosen = (!extends).then(|| chosen.map_or(0, |nth| (nth + 1) % words.len()));
        editor.replace(start..editor.caret(), chosen.map_or(shared, |nth| &words[nth]));
        self.prompt.choices = words.iter().exactly_one().is_err().then_some(Choices { start, words, chosen });
    }
}
