//! Help for a line that is still being typed.

use super::ast::Span;
use super::lexer::{Lexer, TokenKind};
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
        TokenKind::Name => Some(Token::Name),
        TokenKind::Keyword => Some(Token::Keyword),
        TokenKind::Number => Some(Token::Number),
        TokenKind::Str | TokenKind::OpenStr => Some(Token::Str),
        TokenKind::Comment | TokenKind::Prompt => Some(Token::Comment),
        TokenKind::Command => Some(Token::Command),
        TokenKind::Punctuation | TokenKind::Join | TokenKind::Stray => Some(Token::Punctuation),
        TokenKind::Newline | TokenKind::End => None,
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
        Some((TokenKind::OpenStr, Some(quoted))) => closed.push_str(&quoted.missing),
        Some((TokenKind::Comment | TokenKind::Join, _)) if !open.is_empty() => closed.push('\n'),
        _ => {}
    }
    closed.extend(open.into_iter().rev());
    closed
}

/// The text of a statement, made to stand alone: its lines lose the prompts and the indentation of its first.
pub fn standalone(source: &str, span: &Span) -> String {
    if !source[span.clone()].contains('\n') {
        return source[span.clone()].to_owned();
    }
    let start = line_start(source, span.start);
    let (margin, text) = (source[start..span.start].chars().count(), &source[start..span.end]);
    let (mut kept, mut from) = (String::new(), span.start - start);
    let mut lexemes = Lexer::new(text).peekable();
    // Only the lexer can tell a line's end from one within a string.
    while let Some(newline) = lexemes.find(|lexeme| lexeme.kind == TokenKind::Newline) {
        kept.push_str(&text[from..newline.end()]);
        lexemes.next_if(|lexeme| lexeme.kind == TokenKind::Prompt);
        let lead = &text[newline.end()..lexemes.peek().map_or(text.len(), |first| first.start)];
        from = newline.end() + lead.chars().take(margin).map(char::len_utf8).sum::<usize>();
    }
    kept + &text[from..]
}

/// Where the line that holds a position starts.
pub fn line_start(source: &str, position: usize) -> usize {
    source[..position].rfind(['\n', '\r']).map_or(0, |end| end + 1)
}
