//! The grammar's input, a cursor over one statement's lexemes, and the combinators built on it.
//!
//! One lexeme of lookahead picks every rule, so nothing is parsed twice and time stays linear.

use nom::combinator::opt;
use nom::error::ParseError;
use nom::{IResult, Parser};

use super::ast::{Expr, ExprKind, Span};
use super::lexer::{Lexeme, TokenKind};
use super::{MAX_NESTING, advice};
use crate::error::{Error, Result};

pub type Parsed<'a, T> = IResult<Input<'a>, T, Stop>;

/// Why a parser stopped. Without an error it merely does not apply, and another may.
pub struct Stop(Option<Error>);

impl<I> ParseError<I> for Stop {
    fn from_error_kind(_: I, _: nom::error::ErrorKind) -> Self {
        Self(None)
    }

    fn append(_: I, _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

impl From<Error> for nom::Err<Stop> {
    fn from(error: Error) -> Self {
        Self::Failure(Stop(Some(error)))
    }
}

/// How deep the parser has recursed. The limits also protect whoever walks the tree.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    brackets: u8,
    operators: u8,
}

#[derive(Clone, Copy)]
pub enum Nesting {
    Brackets,
    Operators,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// Ends with [`TokenKind::End`], which is never consumed.
    lexemes: &'a [Lexeme<'a>],
    at: u32,
    pub depth: Depth,
}

impl<'a> Input<'a> {
    pub fn new(lexemes: &'a [Lexeme<'a>], depth: Depth) -> Self {
        Self { lexemes, at: 0, depth }
    }

    pub fn peek(self) -> &'a Lexeme<'a> {
        &self.lexemes[self.at as usize]
    }

    pub fn previous(self) -> Option<&'a Lexeme<'a>> {
        self.lexemes[..self.at as usize].last()
    }

    pub fn is_at_end(self) -> bool {
        self.peek().kind == TokenKind::End
    }

    pub fn is_at(self, text: &str) -> bool {
        !self.is_at_end() && self.peek().text == text
    }

    pub fn skip(self) -> Self {
        Self { at: self.at + u32::from(!self.is_at_end()), ..self }
    }

    /// The text consumed between here and `rest`.
    pub fn span_to(self, rest: Self) -> Span {
        let start = self.peek().start;
        start..rest.previous().map_or(start, |last| last.end().max(start))
    }

    /// The result of a rule that began here and left `rest`.
    pub fn node(self, rest: Self, kind: ExprKind) -> Parsed<'a, Expr> {
        Ok((rest, Expr { kind, span: self.span_to(rest) }))
    }

    /// Runs `parser` one level deeper.
    pub fn nested<T>(self, nesting: Nesting, parser: impl FnOnce(Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        let mut deeper = self;
        let (level, what) = match nesting {
            Nesting::Brackets => (&mut deeper.depth.brackets, "brackets"),
            Nesting::Operators => (&mut deeper.depth.operators, "operators"),
        };
        if usize::from(*level) == MAX_NESTING {
            return Err(advice::too_deep(what).at(self.peek().span()).into());
        }
        *level += 1;
        crate::with_room_to_recurse(|| parser(deeper))
            .map(|(rest, output)| (Self { depth: self.depth, ..rest }, output))
    }

    /// The lexemes from here on.
    pub fn lexemes(self) -> &'a [Lexeme<'a>] {
        &self.lexemes[self.at as usize..]
    }

    /// Runs `parser`, which must apply.
    pub fn start<T>(self, parser: impl FnOnce(Self) -> Parsed<'a, T>) -> Result<(Self, T)> {
        parser(self).map_err(|stop| match stop {
            nom::Err::Failure(Stop(Some(error))) => error,
            _ => advice::unexpected(self, "a value"),
        })
    }

    /// Runs `parser`, which must consume everything.
    pub fn finish<T>(self, parser: impl FnOnce(Self) -> Parsed<'a, T>) -> Result<T> {
        match self.start(parser)? {
            (rest, output) if rest.is_at_end() => Ok(output),
            (rest, _) => Err(advice::unexpected(rest, "an operator or the end of the statement")),
        }
    }
}

impl Depth {
    /// Within one more pair of brackets, which [`Input::nested`] has already allowed.
    pub fn deeper(self) -> Self {
        Self { brackets: self.brackets + 1, ..self }
    }
}

pub fn no_match<'a, T>() -> Parsed<'a, T> {
    Err(nom::Err::Error(Stop(None)))
}

/// A keyword or punctuation.
pub fn symbol<'a>(text: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |input| if input.is_at(text) { Ok((input.skip(), ())) } else { no_match() }
}

pub fn name(input: Input<'_>) -> Parsed<'_, &str> {
    if input.peek().kind == TokenKind::Name { Ok((input.skip(), input.peek().text)) } else { no_match() }
}

/// Like nom's `cut`, with a message that says `what` had to come here.
pub fn expect<'a, T>(
    what: &'static str,
    mut parser: impl FnMut(Input<'a>) -> Parsed<'a, T>,
) -> impl FnMut(Input<'a>) -> Parsed<'a, T> {
    move |input| match parser(input) {
        Err(nom::Err::Error(_)) => Err(advice::unexpected(input, what).into()),
        result => result,
    }
}

pub struct Items<T> {
    pub items: Vec<T>,
    pub has_comma: bool,
}

/// Any number of `item`s between commas, and perhaps a trailing comma.
pub fn commas<'a, T>(mut input: Input<'a>, item: fn(Input<'a>) -> Parsed<'a, T>) -> Parsed<'a, Items<T>> {
    let mut list = Items { items: Vec::new(), has_comma: false };
    while let (rest, Some(next)) = opt(item).parse(input)? {
        list.items.push(next);
        if !rest.is_at(",") {
            return Ok((rest, list));
        }
        list.has_comma = true;
        input = rest.skip();
    }
    Ok((input, list))
}

/// [`commas`] between the opening bracket that `input` is at and its partner.
pub fn bracketed<'a, T>(input: Input<'a>, item: fn(Input<'a>) -> Parsed<'a, T>) -> Parsed<'a, Items<T>> {
    let (rest, list) = input.skip().nested(Nesting::Brackets, |inside| commas(inside, item))?;
    if rest.peek().is_closer() {
        return Ok((rest.skip(), list));
    }
    let awaits_item = list.items.is_empty() || rest.previous().is_some_and(|last| last.text == ",");
    Err(advice::unexpected(rest, if awaits_item { "a value" } else { "a comma or a closing bracket" }).into())
}
