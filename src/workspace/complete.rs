//! What may follow the text in front of the cursor.

use std::path::Path;

use itertools::Itertools;

use super::Workspace;
use super::commands::COMMANDS;
use crate::eval::builtins::{self, Builtin};
use crate::eval::{self, Key, Value};
use crate::syntax::{self, Token};
use crate::text;

/// The most entries of a folder that are looked at.
const MAX_FILES: usize = 10_000;

impl Workspace {
    /// Where the word under the cursor starts, and what could stand in its place, best first.
    pub fn complete(&self, line: &str, cursor: usize) -> (usize, Vec<String>) {
        let typed = &line[..line.floor_char_boundary(cursor)];
        let word = typed.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        let command = typed.trim_start().strip_prefix(':').map(|rest| rest.split_once(' '));
        let (start, candidates) = match (command, open_string(typed)) {
            (Some(None), _) => (word, COMMANDS.iter().map(|command| command.name.to_owned()).collect()),
            (Some(Some(("run" | "save", path))), _) => in_folder(typed, path.trim_start()),
            (Some(Some(("help", _))), _) => {
                (word, sorted(builtins::all().flat_map(Builtin::names).map(|(_, name)| name)))
            }
            (_, Some(quote)) => return self.in_string(typed, quote),
            _ => match typed[..word].strip_suffix('.') {
                Some(receiver) => (
                    word,
                    self.value_before(receiver).map(|value| sorted(eval::attributes_of(&value))).unwrap_or_default(),
                ),
                None => (word, sorted(self.scope.names()).into_iter().chain(sorted(eval::names_in(""))).collect()),
            },
        };
        let fitting = candidates.into_iter().filter(|candidate| candidate.starts_with(&typed[start..]));
        (start, fitting.filter(|candidate| !candidate.contains(text::steers)).unique().collect())
    }

    /// A dict's keys inside a subscript, which any part of them finds; elsewhere, files.
    fn in_string(&self, typed: &str, quote: usize) -> (usize, Vec<String>) {
        let (closer, part) = (&typed[quote..=quote], &typed[quote + 1..]);
        let Some(items) = typed[..quote].strip_suffix('[').and_then(|dict| self.value_before(dict)?.as_dict()) else {
            return in_folder(typed, part);
        };
        let keys = items.keys().filter_map(Key::as_str);
        let plain = keys.filter(|key| !key.contains(text::steers) && !key.contains(['\\', '"', '\'']));
        let (starting, others): (Vec<_>, Vec<_>) =
            plain.filter(|key| key.contains(part)).partition(|key| key.starts_with(part));
        let found = if starting.is_empty() { others } else { starting };
        (quote + 1, found.into_iter().map(|key| format!("{key}{closer}]")).collect())
    }

    /// The value of the chain that `typed` ends with.
    fn value_before(&self, typed: &str) -> Option<Value> {
        let (mut start, mut depth) = (typed.len(), 0);
        for (span, token) in syntax::tokens(typed).into_iter().rev() {
            match (&typed[span.clone()], token) {
                (")" | "]" | "}", _) if depth > 0 || span.end == start => depth += 1,
                ("(" | "[" | "{", _) if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                (".", _) | (_, Token::Name | Token::Str) if span.end == start => {}
                _ => break,
            }
            start = span.start;
        }
        self.preview(&typed[start..]).result.ok()??.value
    }
}

fn sorted(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).sorted().collect()
}

/// Where the quote is that opens a string which `typed` ends in.
fn open_string(typed: &str) -> Option<usize> {
    let (span, Token::Str) = syntax::tokens(typed).pop()? else { return None };
    let string = &typed[span.start..];
    (syntax::close_brackets(string) != string).then(|| Some(span.start + string.find(['"', '\''])?))?
}

/// The files whose path starts with `path`, the end of `typed`.
fn in_folder(typed: &str, path: &str) -> (usize, Vec<String>) {
    let (folder, part) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten().take(MAX_FILES);
    let names = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let is_wanted =
            name.starts_with(part) && !name.contains(text::steers) && name.starts_with('.') == part.starts_with('.');
        is_wanted.then(|| if entry.path().is_dir() { name + "/" } else { name })
    });
    (typed.len() - part.len(), sorted(names))
}
