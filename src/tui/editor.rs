//! The text being typed, which may have several lines, and the caret in it.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Left,
    Right,
    WordLeft,
    WordRight,
    Home,
    End,
    Backspace,
    Delete,
    EraseWord,
    EraseToStart,
    EraseToEnd,
}

#[derive(Clone, Debug, Default)]
pub struct Editor {
    text: String,
    /// In bytes.
    caret: usize,
}

fn in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn caret(&self) -> usize {
        self.caret
    }

    pub fn before_caret(&self) -> &str {
        &self.text[..self.caret]
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text
    }

    /// Types or pastes `text`. Terminals send a pasted line's end as a carriage return.
    pub fn insert(&mut self, text: &str) {
        self.replace(self.caret..self.caret, &text.replace("\r\n", "\n").replace('\r', "\n").replace('\t', "    "));
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.caret = range.start + text.len();
        self.text.replace_range(range, text);
    }

    pub fn apply(&mut self, edit: Edit) {
        let (before, after) = self.text.split_at(self.caret);
        let reach = match edit {
            Edit::Left | Edit::Backspace => self.caret - before.chars().next_back().map_or(0, char::len_utf8),
            Edit::Right | Edit::Delete => self.caret + after.chars().next().map_or(0, char::len_utf8),
            Edit::WordLeft | Edit::EraseWord => {
                before.trim_end_matches(|c| !in_word(c)).trim_end_matches(in_word).len()
            }
            Edit::WordRight => {
                self.text.len() - after.trim_start_matches(|c| !in_word(c)).trim_start_matches(in_word).len()
            }
            Edit::Home | Edit::EraseToStart => self.line_at(self.caret).start,
            Edit::End | Edit::EraseToEnd => self.line_at(self.caret).end,
        };
        match edit {
            Edit::Left | Edit::Right | Edit::WordLeft | Edit::WordRight | Edit::Home | Edit::End => self.caret = reach,
            _ => self.replace(reach.min(self.caret)..reach.max(self.caret), ""),
        }
    }

    /// Moves the caret to the line above or below, and says whether there was one.
    pub fn change_line(&mut self, direction: isize) -> bool {
        let line = self.line_at(self.caret);
        let neighbour = if direction < 0 { line.start.checked_sub(1) } else { Some(line.end + 1) };
        let Some(target) = neighbour.filter(|&at| at <= self.text.len()).map(|at| self.line_at(at)) else {
            return false;
        };
        let column = self.text[line.start..self.caret].chars().count();
        self.caret =
            self.text[target.clone()].char_indices().nth(column).map_or(target.end, |(at, _)| target.start + at);
        true
    }

    fn line_at(&self, at: usize) -> Range<usize> {
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        start..self.text[at..].find('\n').map_or(self.text.len(), |newline| at + newline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_keep_to_characters_words_and_lines() {
        let mut editor = Editor::default();
        editor.insert("é = 1\r\nx.view(größe)");
        editor.apply(Edit::EraseWord);
        assert_eq!(editor.text(), "é = 1\nx.view(");
        assert!(editor.change_line(-1) && !editor.change_line(-1));
        [Edit::Home, Edit::Delete, Edit::WordRight, Edit::Backspace].into_iter().for_each(|edit| editor.apply(edit));
        assert_eq!(editor.text(), " = \nx.view(");
    }
}
