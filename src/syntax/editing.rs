//! Help for a line that is still being typed.

use super::ast::Span;
use super::lexer::{Kind, Lexer};
use super::quoted::Quoted;

/// What a piece of text is, for highlighting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Name,
    Keyword,
    Number,
    Str,
    Comment,
    Command,
    Punctuation,
}

/// The pieces of any text, in order, without the blanks between them.
pub fn tokens(line: &str) -> Vec<(Span, Token)> {
    let token = |kind| match kind {
        Kind::Name => Some(Token::Name),
        Kind::Keyword => Some(Token::Keyword),
        Kind::Number => Some(Token::Number),
        Kind::Str | Kind::OpenStr => Some(Token::Str),
        Kind::Comment | Kind::Prompt => Some(Token::Comment),
        Kind::Command => Some(Token::Command),
        Kind::Punctuation | Kind::Join | Kind::Stray => Some(Token::Punctuation),
        Kind::Newline | Kind::End => None,
    };
    Lexer::new(line).filter_map(|lexeme| Some((lexeme.span(), token(lexeme.kind)?))).collect()
}

/// `line`, followed by whatever closes its open string and brackets.
pub fn close_brackets(line: &str) -> String {
    let mut open = Vec::new();
    let mut last = None;
    for lexeme in Lexer::new(line) {
        if lexeme.is_closer() {
            open.pop();
        }
        open.extend(lexeme.closer());
        last = Some(lexeme);
    }
    let mut closed = line.to_owned();
    match last.map(|last| (last.kind, Quoted::scan(last.text))) {
        Some((Kind::OpenStr, Some(quoted))) => closed.push_str(&quoted.missing),
        Some((Kind::Comment | Kind::Join, _)) if !open.is_empty() => closed.push('\n'),
        _ => {}
    }
    closed.extend(open.into_iter().rev());
    closed
}
