//! The value of a string literal: escapes, and the fields of an f-string.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while_m_n};
use nom::character::complete::{char, line_ending, one_of};
use nom::combinator::{map_opt, opt};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use super::advice;
use super::ast::{ExprKind, FormatPart, Span};
use super::input::{Depth, Input, Nesting, Parsed};
use super::lexer::{Lexeme, Lexer, TokenKind};
use super::primary::expression_list;
use super::quoted::Quoted;
use super::reader::read;
use crate::error::{Result, error};

/// String literals side by side, which make one string.
pub fn adjacent(mut input: Input<'_>) -> Parsed<'_, ExprKind> {
    let mut joined = Joined { parts: Vec::new(), text: String::new(), depth: input.depth };
    while let Some(quoted) = Quoted::scan(input.peek().text) {
        joined.add(input.peek(), &quoted)?;
        input = input.skip();
    }
    if joined.parts.is_empty() {
        return Ok((input, ExprKind::Str(joined.text)));
    }
    joined.end_text();
    Ok((input, ExprKind::Format(joined.parts)))
}

struct Joined {
    parts: Vec<FormatPart>,
    /// The text since the last field.
    text: String,
    depth: Depth,
}

impl Joined {
    fn add(&mut self, lexeme: &Lexeme, quoted: &Quoted) -> Result<()> {
        if quoted.has_prefix('b') {
            let instead = "drop the `b`, or use `tensor([…], dtype=uint8)` for raw bytes";
            return Err(advice::outside("bytes literals", instead).at(lexeme.span()));
        }
        let (is_raw, has_fields) = (quoted.has_prefix('r'), quoted.has_prefix('f'));
        let end = lexeme.start + quoted.body.end;
        let mut rest = &lexeme.text[quoted.body.clone()];
        while let Some(c) = rest.chars().next() {
            let (at, after) = (end - rest.len(), &rest[c.len_utf8()..]);
            let decoded;
            (rest, decoded) = match c {
                '\\' if !is_raw => escape(after, at..at + 2)?,
                '\r' => (after.strip_prefix('\n').unwrap_or(after), Some('\n')),
                '{' | '}' if has_fields && after.starts_with(c) => (&after[1..], Some(c)),
                '{' if has_fields => (self.add_field(after, at + 1)?, None),
                '}' if has_fields => {
                    return Err(error!("this `}}` closes no field").with_fix("write `}}` for a brace").at(at..at + 1));
                }
                _ => (after, Some(c)),
            };
            self.text.extend(decoded);
        }
        Ok(())
    }

    /// Reads the field that `text` starts with, after its `{`, and returns what follows its `}`.
    fn add_field<'a>(&mut self, text: &'a str, start: usize) -> Result<&'a str> {
        let ends = |lexeme: &Lexeme| {
            lexeme.kind == TokenKind::Punctuation && matches!(lexeme.text, "}" | "!" | "=" | ":" | ":=")
        };
        let lexemes = read(&mut Lexer::fragment(text, start), ends)?;
        let value =
            Input::new(&lexemes, self.depth).finish(|input| input.nested(Nesting::Brackets, expression_list))?;
        let tail = &text[lexemes.last().map_or(0, |end| end.start - start)..];
        let echoed = tail.strip_prefix('=').map(str::trim_start);
        let options = echoed.unwrap_or(tail);
        let malformed = || {
            let error = error!("a field is written `{{value!r:spec}}`");
            error.with_fix("write it as in `{x:8.3f}`").at(start - 1..start + text.len() - options.len())
        };
        let (rest, (conversion, has_spec)) = field_options(options).map_err(|_| malformed())?;
        let (mut rest, mut spec) = (rest, Self { parts: Vec::new(), text: String::new(), depth: self.depth.deeper() });
        while let Some(letter) = rest.chars().next().filter(|&letter| has_spec && letter != '}') {
            rest = &rest[letter.len_utf8()..];
            match letter {
                '{' => rest = spec.add_field(rest, start + text.len() - rest.len())?,
                _ => spec.text.push(letter),
            }
        }
        if echoed.is_some() {
            self.text.push_str(&text[..text.len() - options.len()]);
        }
        let repr = conversion.map_or(echoed.is_some() && !has_spec, |letter| letter != 's');
        self.end_text();
        spec.end_text();
        self.parts.push(FormatPart::Field { value, repr, spec: spec.parts });
        rest.strip_prefix('}').ok_or_else(malformed)
    }

    fn end_text(&mut self) {
        if !self.text.is_empty() {
            self.parts.push(FormatPart::Text(std::mem::take(&mut self.text)));
        }
    }
}

/// The letter of `!r`, and whether a colon follows.
fn field_options(input: &str) -> IResult<&str, (Option<char>, bool)> {
    (opt(preceded(char('!'), one_of("rsa"))), opt(char(':')).map(|colon| colon.is_some())).parse(input)
}

/// Decodes what follows a backslash. As in Python, an unknown escape keeps its backslash.
fn escape(input: &str, span: Span) -> Result<(&str, Option<char>)> {
    match known_escape(input) {
        Ok(decoded) => Ok(decoded),
        Err(_) if input.starts_with(['x', 'u', 'U', 'N']) => {
            Err(error!("tx cannot read this `\\{}` escape", &input[..1])
                .with_fix("type the character itself; for a Windows path, put `r` before the quote")
                .at(span))
        }
        Err(_) => Ok((input, Some('\\'))),
    }
}

fn known_escape(input: &str) -> IResult<&str, Option<char>> {
    let code = |fewest, most, radix| {
        map_opt(take_while_m_n(fewest, most, move |c: char| c.is_digit(radix)), move |digits| {
            char::from_u32(u32::from_str_radix(digits, radix).ok()?)
        })
    };
    let letter = one_of("abfnrtv\\'\"").map(|letter| match letter {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        itself => itself,
    });
    let character = alt((
        letter,
        code(1, 3, 8),
        preceded(tag("x"), code(2, 2, 16)),
        preceded(tag("u"), code(4, 4, 16)),
        preceded(tag("U"), code(8, 8, 16)),
    ));
    alt((character.map(Some), line_ending.map(|_| None))).parse(input)
}
