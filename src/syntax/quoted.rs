//! Finds where a string literal ends, without interpreting what is in it.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while_m_n};
use nom::combinator::verify;
use nom::{IResult, Parser};

use super::ast::Span;
use super::lexer::{closer, is_line_end};

const PREFIXES: [&str; 9] = ["", "r", "u", "b", "f", "rb", "br", "rf", "fr"];

/// The outline of a string literal. Positions count from its first character.
pub struct Quoted<'a> {
    prefix: &'a str,
    quote: &'a str,
    pub body: Span,
    pub len: usize,
    /// The text that would close it; empty when it is closed.
    pub missing: String,
}

impl<'a> Quoted<'a> {
    /// The literal that `input` starts with. An unclosed one runs as far as its quotes allow.
    pub fn scan(input: &'a str) -> Option<Self> {
        let (_, (prefix, quote)) = opening(input).ok()?;
        let start = prefix.len() + quote.len();
        let mut quoted = Self { prefix, quote, body: start..input.len(), len: input.len(), missing: String::new() };
        let has_fields = quoted.has_prefix('f');
        // The closers of the brackets and quotes that are open inside an f-string's field.
        let mut open = Vec::new();
        let mut chars = input[start..].char_indices().map(|(at, c)| (start + at, c)).peekable();
        while let Some((at, c)) = chars.next() {
            match (open.last().copied(), c) {
                (_, '\\') => match chars.next_if(|&(_, next)| !matches!(next, '{' | '}')) {
                    Some((_, '\r')) => drop(chars.next_if(|&(_, next)| next == '\n')),
                    None if chars.peek().is_none() => quoted.missing.push('\\'),
                    _ => {}
                },
                _ if is_line_end(c) && !quoted.is_triple() => {
                    (quoted.body.end, quoted.len) = (at, at);
                    break;
                }
                (None, _) if input[at..].starts_with(quote) => {
                    (quoted.body.end, quoted.len) = (at, at + quote.len());
                    return Some(quoted);
                }
                (None, '{') if has_fields && chars.next_if(|&(_, next)| next == '{').is_none() => open.push('}'),
                (Some(awaited), _) if awaited == c => drop(open.pop()),
                (None | Some('"' | '\''), _) => {}
                (Some(_), '"' | '\'') => open.push(c),
                (Some(_), _) => open.extend(closer(c)),
            }
        }
        quoted.missing.extend(open.into_iter().rev().chain(quote.chars()));
        Some(quoted)
    }

    pub fn is_closed(&self) -> bool {
        self.missing.is_empty()
    }

    pub fn is_triple(&self) -> bool {
        self.quote.len() == 3
    }

    pub fn has_prefix(&self, letter: char) -> bool {
        self.prefix.chars().any(|c| c.eq_ignore_ascii_case(&letter))
    }
}

fn opening(input: &str) -> IResult<&str, (&str, &str)> {
    let letters = take_while_m_n(0, 2, |c: char| c.is_ascii_alphabetic());
    let prefix = verify(letters, |found: &str| PREFIXES.iter().any(|known| known.eq_ignore_ascii_case(found)));
    (prefix, alt((tag("\"\"\""), tag("'''"), tag("\""), tag("'")))).parse(input)
}
