//! Cuts any text into lexemes. It never fails: what is wrong becomes a lexeme that says so.

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_till, take_while, take_while1};
use nom::character::complete::{anychar, char, digit1, line_ending, one_of, satisfy, space0};
use nom::combinator::{eof, opt, peek, recognize, value};
use nom::{IResult, Parser};

use super::ast::Span;
use super::quoted::Quoted;

const KEYWORDS: [&str; 35] = [
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue", "def", "del",
    "elif", "else", "except", "finally", "for", "from", "global", "if", "import", "in", "is", "lambda", "nonlocal",
    "not", "or", "pass", "raise", "return", "try", "while", "with", "yield",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    Keyword,
    /// With any letters that stick to it, so that `1.0f` is reported whole.
    Number,
    Str,
    /// A string whose closing quote is missing.
    OpenStr,
    Punctuation,
    Comment,
    /// `>>>` and its kin, at the start of a line.
    Prompt,
    /// `:name` or `%name`, at the start of a line.
    Command,
    Newline,
    /// A backslash that joins two lines.
    Join,
    /// A character that has no use in Python.
    Stray,
    /// Closes a statement's lexemes; the lexer never makes one.
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Lexeme<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
}

impl Lexeme<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn span(&self) -> Span {
        self.start..self.end()
    }

    /// The bracket that closes this one.
    pub fn closer(&self) -> Option<char> {
        self.text.parse().ok().and_then(closer)
    }

    pub fn is_closer(&self) -> bool {
        matches!(self.text, ")" | "]" | "}")
    }
}

pub fn closer(opener: char) -> Option<char> {
    match opener {
        '(' => Some(')'),
        '[' => Some(']'),
        '{' => Some('}'),
        _ => None,
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a str,
    position: usize,
    open_brackets: usize,
    place: Place,
    /// Whether the text is a pasted session, where a leading `...` is a prompt.
    transcript: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    LineStart,
    AfterPrompt,
    MidLine,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { rest: source, position: 0, open_brackets: 0, place: Place::LineStart, transcript: false }
    }

    /// Reads text from the middle of a line, which stands at `position` in its source.
    pub fn fragment(text: &'a str, position: usize) -> Self {
        Self { position, place: Place::MidLine, ..Self::new(text) }
    }

    pub fn offset(&self) -> usize {
        self.position
    }

    /// Skips what is left of the line and returns its span, trimmed.
    pub fn rest_of_line(&mut self) -> Span {
        self.advance_to(self.rest.trim_start_matches(is_blank));
        let line = self.rest.split(is_line_end).next().unwrap_or_default().trim_end();
        let start = self.position;
        self.advance_to(&self.rest[line.len()..]);
        start..self.position
    }

    fn advance_to(&mut self, rest: &'a str) {
        self.position += self.rest.len() - rest.len();
        self.rest = rest;
    }

    fn line_opener(&self) -> Option<(&'a str, TokenKind)> {
        let outermost = self.open_brackets == 0;
        if self.place == Place::LineStart {
            let dots = |rest: &str| {
                self.transcript || outermost && rest.trim_start_matches(is_blank).starts_with(is_name_start)
            };
            let found = prompt(self.rest).ok().or_else(|| dots_prompt(self.rest).ok().filter(|(rest, _)| dots(rest)));
            if let Some((rest, _)) = found.filter(|(_, text)| outermost || text.starts_with('.')) {
                return Some((rest, TokenKind::Prompt));
            }
        }
        command(self.rest).ok().filter(|_| outermost && self.place != Place::MidLine)
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Lexeme<'a>;

    fn next(&mut self) -> Option<Lexeme<'a>> {
        self.advance_to(self.rest.trim_start_matches(is_blank));
        let (rest, kind) = self.line_opener().or_else(|| lexeme(self.rest).ok())?;
        let lexeme = Lexeme { kind, text: &self.rest[..self.rest.len() - rest.len()], start: self.position };
        self.advance_to(rest);
        self.transcript |= kind == TokenKind::Prompt;
        self.place = match kind {
            TokenKind::Newline => Place::LineStart,
            TokenKind::Join if self.transcript => Place::LineStart,
            TokenKind::Prompt => Place::AfterPrompt,
            _ => Place::MidLine,
        };
        if lexeme.closer().is_some() {
            self.open_brackets += 1;
        } else if lexeme.is_closer() {
            self.open_brackets = self.open_brackets.saturating_sub(1);
        }
        Some(lexeme)
    }
}

/// Whether `text` can name a variable.
pub fn is_identifier(text: &str) -> bool {
    word(text) == Ok(("", TokenKind::Name))
}

pub fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

/// Includes what web pages and editors slip into text: odd spaces and the byte-order mark.
fn is_blank(c: char) -> bool {
    c.is_whitespace() && !is_line_end(c) || matches!(c, '\u{feff}' | '\u{200b}')
}

fn is_name_start(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn lexeme(input: &str) -> IResult<&str, TokenKind> {
    if let Some(quoted) = Quoted::scan(input) {
        return Ok((&input[quoted.len..], if quoted.is_closed() { TokenKind::Str } else { TokenKind::OpenStr }));
    }
    alt((
        word,
        value(TokenKind::Number, number),
        value(TokenKind::Punctuation, punctuation),
        value(TokenKind::Newline, satisfy(is_line_end)),
        value(TokenKind::Comment, (char('#'), take_till(is_line_end))),
        value(TokenKind::Join, (char('\\'), space0, alt((line_ending, eof)))),
        value(TokenKind::Stray, anychar),
    ))
    .parse(input)
}

fn word(input: &str) -> IResult<&str, TokenKind> {
    recognize((satisfy(is_name_start), take_while(is_name_part)))
        .map(|word| if KEYWORDS.contains(&word) { TokenKind::Keyword } else { TokenKind::Name })
        .parse(input)
}

fn number(input: &str) -> IResult<&str, &str> {
    let digits = || (digit1, take_while(|c: char| c.is_ascii_digit() || c == '_'));
    let mantissa = alt((recognize((digits(), opt((char('.'), opt(digits()))))), recognize((char('.'), digits()))));
    let exponent = (tag_no_case("e"), opt(one_of("+-")), digits());
    recognize((mantissa, opt(exponent), take_while(is_name_part))).parse(input)
}

fn punctuation(input: &str) -> IResult<&str, &str> {
    let doubled = alt((tag("**"), tag("//"), tag("<<"), tag(">>")));
    let operator = alt((doubled, recognize(one_of("+-*/%@&|^<>=!:"))));
    alt((recognize(one_of("()[]{},;~")), tag("..."), tag("."), recognize((operator, opt(char('=')))))).parse(input)
}

/// The prompts of Python, IPython and their debuggers.
fn prompt(input: &str) -> IResult<&str, &str> {
    let cell = recognize((alt((tag("In ["), tag("Out["))), digit1, tag("]:")));
    alt((tag(">>>"), tag("...:"), cell, tag("(Pdb)"), tag("ipdb>"))).parse(input)
}

fn dots_prompt(input: &str) -> IResult<&str, &str> {
    recognize((tag("..."), peek(alt((tag(" "), line_ending, eof))))).parse(input)
}

fn command(input: &str) -> IResult<&str, TokenKind> {
    value(TokenKind::Command, (alt((tag(":"), tag("%%"), tag("%"))), take_while1(is_name_part))).parse(input)
}
