//! Gathers the lexemes of one statement: joins its lines, pairs its brackets and drops its comments.

use super::MAX_NESTING;
use super::advice;
use super::lexer::{Lexeme, Lexer, TokenKind};
use super::quoted::Quoted;
use crate::error::{Error, ErrorKind, Result, error};

/// Reads up to the first lexeme outside all brackets that `ends` accepts, or to the end of the text.
/// The last lexeme of the result is that one, with the kind [`TokenKind::End`].
pub fn read<'a>(lexer: &mut Lexer<'a>, ends: impl Fn(&Lexeme) -> bool) -> Result<Vec<Lexeme<'a>>> {
    let mut lexemes = Vec::new();
    let mut open: Vec<Lexeme> = Vec::new();
    let mut dangling_join = None;
    for lexeme in lexer.by_ref() {
        if open.is_empty() && ends(&lexeme) {
            lexemes.push(Lexeme { kind: TokenKind::End, ..lexeme });
            return Ok(lexemes);
        }
        dangling_join = (lexeme.kind == TokenKind::Join).then_some(lexeme);
        match lexeme.kind {
            TokenKind::Comment | TokenKind::Prompt | TokenKind::Newline | TokenKind::Join => continue,
            TokenKind::OpenStr => return Err(unclosed_string(&lexeme)),
            TokenKind::Stray => return Err(advice::stray(&lexeme)),
            _ if lexeme.is_closer() => check_pair(open.pop(), &lexeme)?,
            _ if lexeme.closer().is_none() => {}
            _ if open.len() == MAX_NESTING => return Err(advice::too_deep("brackets").at(lexeme.span())),
            _ => open.push(lexeme),
        }
        lexemes.push(lexeme);
    }
    if let Some(bracket) = open.last() {
        let closers: String = open.iter().rev().filter_map(Lexeme::closer).collect();
        let error = error!("this `{}` is never closed", bracket.text).with_fix(format!("add `{closers}`"));
        return Err(error.of_kind(ErrorKind::Incomplete).at(bracket.span()));
    }
    if let Some(join) = dangling_join {
        let error = error!("no line follows this backslash").with_fix("remove it, or add the rest of the statement");
        return Err(error.of_kind(ErrorKind::Incomplete).at(join.start..join.start + 1));
    }
    lexemes.push(Lexeme { kind: TokenKind::End, text: "", start: lexer.offset() });
    Ok(lexemes)
}

fn check_pair(opener: Option<Lexeme>, closer: &Lexeme) -> Result<()> {
    let error = match opener.and_then(|opener| Some((opener.text, opener.closer()?))) {
        Some((_, awaited)) if closer.text.starts_with(awaited) => return Ok(()),
        Some((opener, awaited)) => error!("`{}` does not close the open `{opener}`", closer.text)
            .with_fix(format!("close it with `{awaited}`")),
        None => error!("this `{}` closes nothing", closer.text).with_fix("remove it, or add the opening bracket"),
    };
    Err(error.at(closer.span()))
}

fn unclosed_string(lexeme: &Lexeme) -> Error {
    let error = error!("this string is never closed").at(lexeme.span());
    match Quoted::scan(lexeme.text) {
        Some(quoted) if quoted.is_triple() || lexeme.text.trim_end().ends_with('\\') => error
            .with_fix(format!("end it with {}", quoted.missing.trim_start_matches('\\')))
            .of_kind(ErrorKind::Incomplete),
        Some(quoted) if quoted.missing.contains('}') => {
            error.with_fix("close each `{` with `}`, or write `{{` for a brace")
        }
        Some(quoted) => error.with_fix(format!("end it with {}", quoted.missing)),
        None => error,
    }
}
