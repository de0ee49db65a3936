//! What a run tells its front end.

use std::collections::HashSet;
use std::mem::take;

use super::Outcome;
use crate::eval::Value;
use crate::eval::trace::Trace;
use crate::tensor::Exhibit;
use crate::text;

/// Printed text waits for the end of its line up to this many bytes.
const LONGEST_UNFINISHED: usize = 1 << 16;

/// What running some source has to tell, in order. All text is safe to put on a terminal.
pub enum Event {
    /// The value of an expression statement, as text or as a line of JSON.
    Value {
        value: Value,
        text: String,
    },
    /// What `print` or a command wrote.
    Text(String),
    Note(String),
    /// Only for a workspace with a screen. It comes before its statement's other events.
    Exhibit(Exhibit),
    /// Likewise: the lines of the block that a statement ran, or of the last function that it called.
    Traced(Trace),
    /// A statement that is no command has succeeded.
    Ran(Outcome),
    /// `:learn`, with the lesson that it names, if any.
    Learn(String),
    /// Nothing after `:quit` runs.
    Quit,
}

/// Where the events of one run go.
pub struct Listener<'a> {
    pub on_event: &'a mut dyn FnMut(Event),
    /// A note is worth making once, however many lines earn it.
    notes_made: HashSet<String>,
    json: bool,
    unfinished_line: String,
    pub has_quit: bool,
}

impl<'a> Listener<'a> {
    pub fn new(on_event: &'a mut dyn FnMut(Event), json: bool) -> Self {
        Self { on_event, notes_made: HashSet::new(), json, unfinished_line: String::new(), has_quit: false }
    }

    pub fn write(&mut self, text: &str) {
        self.unfinished_line.push_str(text.strip_suffix('\n').unwrap_or(text));
        if text.ends_with('\n') || self.unfinished_line.len() > LONGEST_UNFINISHED {
            let line = take(&mut self.unfinished_line);
            self.print(&line);
        }
    }

    /// Ends a line that `print(…, end="")` left open.
    pub fn finish_line(&mut self) {
        if !self.unfinished_line.is_empty() {
            self.write("\n");
        }
    }

    pub fn print(&mut self, text: &str) {
        (self.on_event)(Event::Text(match self.json {
            true => text::escape_json(serde_json::Value::from(text).to_string()),
            false => text::escape_lines(text).into_owned(),
        }));
    }

    pub fn note(&mut self, note: String) {
        if self.notes_made.insert(note.clone()) {
            (self.on_event)(Event::Note(text::escape_lines(&note).into_owned()));
        }
    }
}
