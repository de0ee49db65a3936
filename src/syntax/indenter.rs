//! Indentation at a prompt: what Enter, Space, Tab and Backspace do within a block.

use super::editing::{Token, line_start, tokens};
use super::lexer::{Lexer, TokenKind};
use crate::error::ErrorKind;

pub const INDENT: &str = "    ";

/// Follows one entry at a prompt.
///
/// It indents each new line, unless the user shows that they do so themselves, as a terminal does
/// when it sends a paste as keys. Then the spaces that it has already put in are not doubled.
#[derive(Default)]
pub struct Indenter {
    is_by_hand: bool,
    /// The spaces of this line that it put in, and that the user has not typed over.
    provisional: usize,
}

impl Indenter {
    /// What Enter types at `caret`; `None` if the text is ready to run. As at Python's prompt, a block
    /// goes on until an empty line.
    pub fn enter(&mut self, text: &str, caret: usize) -> Option<String> {
        let (start, ends_in_string) = (line_start(text, text.len()), ends_in_string(text));
        let is_open = match super::parse(text) {
            Err(error) => error.kind() == ErrorKind::Incomplete,
            Ok(statements) => statements.last().is_some_and(|last| last.is_block() && last.span.start < start),
        };
        if !is_open || (text[start..].trim().is_empty() && !ends_in_string) {
            *self = Self::default();
            return None;
        }
        let indent = if self.is_by_hand || ends_in_string { String::new() } else { indent_after(&text[..caret]) };
        self.provisional = indent.len();
        Some(format!("\n{indent}"))
    }

    /// What Space or Tab types for `blanks` after `before`; `None` if that is no part of an indentation.
    pub fn blank<'a>(&mut self, before: &str, blanks: &'a str) -> Option<&'a str> {
        indentation(before)?;
        let typed_over = self.provisional.min(blanks.len());
        (self.is_by_hand, self.provisional) = (true, self.provisional - typed_over);
        Some(&blanks[typed_over..])
    }

    /// Whether Backspace after `before` takes a whole level of indentation.
    pub fn backspace(&mut self, before: &str) -> bool {
        self.provisional = 0;
        indentation(before).is_some_and(|spaces| spaces > 0 && spaces % INDENT.len() == 0)
    }
}

/// How many spaces `before` ends in, if they are all of a line other than its first.
fn indentation(before: &str) -> Option<usize> {
    let (_, line) = before.rsplit_once('\n')?;
    line.bytes().all(|byte| byte == b' ').then_some(line.len())
}

fn indent_after(before: &str) -> String {
    let line = &before[line_start(before, before.len())..];
    let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
    let words = tokens(line).into_iter().filter(|(_, token)| *token != Token::Comment).map(|(span, _)| &line[span]);
    match Vec::from_iter(words)[..] {
        [.., ":" | "(" | "[" | "{"] => format!("{indent}{INDENT}"),
        ["return" | "pass" | "break" | "continue" | "raise", ..] => indent.strip_suffix(INDENT).unwrap_or("").into(),
        _ => indent.to_owned(),
    }
}

fn ends_in_string(text: &str) -> bool {
    Lexer::new(text).last().is_some_and(|last| last.kind == TokenKind::OpenStr)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text that these keys submit.
    fn submitted(keys: &str) -> Option<String> {
        let (mut indenter, mut text) = (Indenter::default(), String::new());
        for key in keys.chars() {
            match key {
                '\r' => match indenter.enter(&text, text.len()) {
                    Some(line) => text += &line,
                    None => return Some(text.trim_end().to_owned()),
                },
                ' ' => text += indenter.blank(&text, " ").unwrap_or(" "),
                '<' => text.truncate(text.len() - if indenter.backspace(&text) { INDENT.len() } else { 1 }),
                _ => text.push(key),
            }
        }
        None
    }

    #[test]
    fn a_block_is_indented_for_whoever_does_not_do_it() {
        let block = "def f(x):\n    if x:\n        return 1\n    y = 2\nf(0)";
        assert_eq!(submitted("def f(x):\rif x:\rreturn 1\ry = 2\r<f(0)\r").as_deref(), Some(block));
        assert_eq!(submitted(&(block.replace('\n', "\r") + "\r")).as_deref(), Some(block));
    }

    #[test]
    fn a_block_of_several_lines_runs_at_an_empty_one() {
        assert_eq!(submitted("for i in a:\rf(i)\r"), None);
        assert_eq!(submitted("for i in a:\rf(i)\r\r").as_deref(), Some("for i in a:\n    f(i)"));
        assert_eq!(submitted("for i in a: f(i)\r").as_deref(), Some("for i in a: f(i)"));
        assert_eq!(submitted("s = '''a:\r\rb'''\r").as_deref(), Some("s = '''a:\n\nb'''"));
    }
}
