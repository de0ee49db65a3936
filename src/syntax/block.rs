//! Statements that span lines: their headers, and the indented blocks under them.

use std::sync::Arc;

use super::ast::{Block, Expr, Function, Statement, StatementKind};
use super::input::{Depth, Input, Parsed};
use super::lexer::{Lexeme, Lexer, TokenKind};
use super::reader::read;
use super::statement::{self, Enclosing};
use super::{advice, header};
use crate::error::{Error, ErrorKind, Result, error};

/// As in Python.
const MAX_BLOCKS: usize = 100;
const TAB: usize = 8;

/// Reads a source's statements, one at a time.
pub struct Blocks<'a> {
    source: &'a str,
    lexer: Lexer<'a>,
    /// Where the last statement that was read ends.
    end: usize,
    /// Whether a `;` ended it.
    is_mid_line: bool,
}

/// The start of the next statement.
struct Upcoming<'a> {
    first: Lexeme<'a>,
    /// `None` after a `;`.
    indent: Option<usize>,
}

impl<'a> Blocks<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, lexer: Lexer::new(source), end: 0, is_mid_line: false }
    }

    /// The next statement that does something, or `None` at the end of the text.
    /// Outside all blocks any indentation will do, since a paste may come from anywhere.
    pub fn next(&mut self) -> Result<Option<Statement>> {
        while let Some(upcoming) = self.peek() {
            if let Some(statement) = self.statement(&upcoming, Enclosing::default())? {
                return Ok(Some(statement));
            }
        }
        Ok(None)
    }

    /// Passes over blank lines, comments and prompts.
    fn peek(&mut self) -> Option<Upcoming<'a>> {
        loop {
            let mut ahead = self.lexer.clone();
            let first = ahead.next()?;
            match first.kind {
                TokenKind::Newline => self.is_mid_line = false,
                TokenKind::Comment | TokenKind::Prompt => {}
                _ => return Some(Upcoming { first, indent: (!self.is_mid_line).then(|| self.indent_at(first.start)) }),
            }
            self.lexer = ahead;
        }
    }

    fn indent_at(&self, start: usize) -> usize {
        let before = self.source[..start].trim_end_matches(|c: char| c.is_whitespace() && !matches!(c, '\n' | '\r'));
        let advance =
            |column: usize, blank| if blank == '\t' { (column + 1).next_multiple_of(TAB) } else { column + 1 };
        let blanks = &self.source[before.len()..start];
        // The space after a prompt is part of it.
        let has_prompt = !before.is_empty() && !before.ends_with(['\n', '\r', '\u{feff}']);
        blanks.chars().skip(usize::from(has_prompt)).fold(0, advance)
    }

    /// The lexemes up to the next `;` or the end of the line.
    fn lexemes(&mut self) -> Result<Vec<Lexeme<'a>>> {
        let lexemes = read(&mut self.lexer, |lexeme| lexeme.kind == TokenKind::Newline || lexeme.text == ";")?;
        self.end = lexemes.iter().rev().nth(1).map_or(self.end, Lexeme::end);
        self.is_mid_line = lexemes.last().is_some_and(|end| end.text == ";");
        Ok(lexemes)
    }

    /// `None` if it does nothing.
    fn statement(&mut self, upcoming: &Upcoming, enclosing: Enclosing) -> Result<Option<Statement>> {
        let first = &upcoming.first;
        if let Some(error) = advice::unsupported_statement(first) {
            return Err(error);
        }
        let kind = match (first.text, upcoming.indent) {
            _ if first.kind == TokenKind::Command => return self.command(first, enclosing).map(Some),
            ("@", _) => return self.decorator(first).map(|()| None),
            ("if", Some(indent)) => self.branches(indent, enclosing)?,
            ("for", Some(indent)) => {
                let ((target, items), body) = self.clause(header::for_loop, indent, enclosing.in_loop())?;
                StatementKind::For { target, items, body, otherwise: self.otherwise(indent, enclosing)? }
            }
            ("while", Some(indent)) => {
                let (test, body) = self.clause(header::condition, indent, enclosing.in_loop())?;
                StatementKind::While { test, body, otherwise: self.otherwise(indent, enclosing)? }
            }
            ("with", Some(indent)) => {
                let (managers, body) = self.clause(header::with, indent, enclosing)?;
                StatementKind::With { managers, body }
            }
            ("def", Some(indent)) => {
                let ((name, parameters), body) = self.clause(header::def, indent, enclosing.in_function())?;
                StatementKind::Def(Arc::new(Function::new(Some(name), parameters, body, first.start..self.end)))
            }
            _ => return statement::simple(&self.lexemes()?, enclosing),
        };
        Ok(Some(Statement { kind, span: first.start..self.end }))
    }

    fn command(&mut self, head: &Lexeme, enclosing: Enclosing) -> Result<Statement> {
        if enclosing.blocks > 0 {
            let error = error!("a command cannot stand in a block").with_fix("put it after the block, unindented");
            return Err(error.at(head.span()));
        }
        self.lexer.next();
        statement::command(head, &mut self.lexer)
    }

    fn decorator(&mut self, at: &Lexeme) -> Result<()> {
        self.lexemes()?;
        match self.peek().map(|next| next.first.text) {
            Some("@" | "def" | "class" | "async") => Ok(()),
            next => Err(unfinished(error!("a decorator needs a `def` under it"), next.is_none()).at(at.span())),
        }
    }

    fn branches(&mut self, indent: usize, enclosing: Enclosing) -> Result<StatementKind> {
        let mut branches: Vec<(Expr, Block)> = vec![self.clause(header::condition, indent, enclosing)?];
        while self.continues_with("elif", indent) {
            branches.push(self.clause(header::condition, indent, enclosing)?);
        }
        Ok(StatementKind::If { branches, otherwise: self.otherwise(indent, enclosing)? })
    }

    fn otherwise(&mut self, indent: usize, enclosing: Enclosing) -> Result<Block> {
        match self.continues_with("else", indent) {
            true => Ok(self.clause(|input| Ok((input, ())), indent, enclosing)?.1),
            false => Ok(Block::new()),
        }
    }

    fn continues_with(&mut self, keyword: &str, indent: usize) -> bool {
        self.peek().is_some_and(|next| next.first.text == keyword && next.indent == Some(indent))
    }

    /// A keyword, what `parse` reads after it, a colon and a block.
    fn clause<T>(
        &mut self,
        parse: fn(Input<'_>) -> Parsed<'_, T>,
        indent: usize,
        enclosing: Enclosing,
    ) -> Result<(T, Block)> {
        let (lexemes, enclosing) = (self.lexemes()?, Enclosing { blocks: enclosing.blocks + 1, ..enclosing });
        let keyword = lexemes[0];
        if enclosing.blocks > MAX_BLOCKS {
            let error = error!("blocks nest deeper than the limit of {MAX_BLOCKS}");
            return Err(error.with_fix("move the inner ones to a function").at(keyword.span()));
        }
        let (rest, header) =
            Input::new(&lexemes, Depth::default()).skip().start(|input| header::up_to_colon(input, parse))?;
        let block = match rest.is_at_end() {
            true => self.indented(&keyword, indent, enclosing)?,
            false => self.inline(rest.lexemes(), enclosing)?,
        };
        if let Some(next) = self.peek().filter(|next| next.indent > Some(indent)) {
            return Err(advice::misaligned(&next.first));
        }
        Ok((header, block))
    }

    /// The statements on the header's own line.
    fn inline(&mut self, first: &[Lexeme], enclosing: Enclosing) -> Result<Block> {
        let mut block = Block::from_iter(statement::simple(first, enclosing)?);
        while let Some(next) = self.peek().filter(|next| next.indent.is_none()) {
            block.extend(self.statement(&next, enclosing)?);
        }
        Ok(block)
    }

    fn indented(&mut self, keyword: &Lexeme, outer: usize, enclosing: Enclosing) -> Result<Block> {
        let first = self.peek();
        let Some(indent) = first.as_ref().and_then(|first| first.indent).filter(|&indent| indent > outer) else {
            let error = error!("this `{}` has no indented block under it", keyword.text);
            return Err(
                unfinished(error.with_fix("indent its body, or write `pass`"), first.is_none()).at(keyword.span())
            );
        };
        let mut block = Block::new();
        while let Some(next) = self.peek().filter(|next| next.indent.is_none_or(|own| own == indent)) {
            block.extend(self.statement(&next, enclosing)?);
        }
        Ok(block)
    }
}

fn unfinished(error: Error, is_at_end: bool) -> Error {
    if is_at_end { error.of_kind(ErrorKind::Incomplete) } else { error }
}
