//! Atoms, and the attributes, calls and subscripts that follow them.

use std::collections::HashSet;

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::sequence::terminated;

use super::ast::{Argument, Collects, Expr, ExprKind, Link, LinkKind, Span};
use super::input::{Input, Items, Parsed, bracketed, commas, expect, name, no_match, symbol};
use super::lexer::TokenKind;
use super::operators::{expression, starrable, starred, value};
use super::{display, number, string};
use crate::error::{Result, error};

/// Expressions between commas, without brackets: a tuple if there is a comma.
pub fn expression_list(input: Input<'_>) -> Parsed<'_, Expr> {
    let (rest, list) = commas(input, starrable)?;
    if list.items.is_empty() { no_match() } else { input.node(rest, display::one_or_tuple(list)?) }
}

pub fn chain(input: Input<'_>) -> Parsed<'_, Expr> {
    let (mut rest, head) = atom(input)?;
    let mut links = Vec::new();
    loop {
        let (after, kind) = match rest.peek().text {
            "." => attribute(rest),
            "(" => call(rest),
            "[" => subscript(rest),
            _ => break,
        }?;
        links.push(Link { kind, span: rest.span_to(after) });
        rest = after;
    }
    if links.is_empty() { Ok((rest, head)) } else { input.node(rest, ExprKind::Chain { head: Box::new(head), links }) }
}

fn atom(input: Input<'_>) -> Parsed<'_, Expr> {
    let (rest, kind) = match input.peek().text {
        "(" => display::parenthesised(input),
        "[" => display::list(input),
        "{" => display::braced(input),
        _ if input.peek().kind == TokenKind::Str => string::adjacent(input),
        _ => single_lexeme(input),
    }?;
    input.node(rest, kind)
}

fn single_lexeme(input: Input<'_>) -> Parsed<'_, ExprKind> {
    let lexeme = input.peek();
    let kind = match (lexeme.kind, lexeme.text) {
        (TokenKind::Name, name) => ExprKind::Name(name.to_owned()),
        (TokenKind::Number, text) => number::parse(text).map_err(|error| error.at(lexeme.span()))?,
        (_, "None") => ExprKind::None,
        (_, "True") => ExprKind::Bool(true),
        (_, "False") => ExprKind::Bool(false),
        (_, "...") => ExprKind::Ellipsis,
        _ => return no_match(),
    };
    Ok((input.skip(), kind))
}

fn attribute(input: Input<'_>) -> Parsed<'_, LinkKind> {
    expect("a name", name).map(|name| LinkKind::Attribute(name.to_owned())).parse(input.skip())
}

fn call(input: Input<'_>) -> Parsed<'_, LinkKind> {
    let (rest, list) = bracketed(input, |input| display::generated(input, argument))?;
    let mut arguments = Vec::with_capacity(list.items.len());
    for (argument, clauses) in list.items {
        arguments.extend(match argument {
            _ if clauses.is_empty() => argument,
            Some((Argument::Positional(element), span)) => {
                let kind = display::comprehension(element, clauses, Collects::Lazily, list.has_comma)?;
                Some((Argument::Positional(Expr { kind, span: input.span_to(rest) }), span))
            }
            _ => {
                let error = error!("a generator that is a keyword's value needs brackets of its own");
                return Err(error.with_fix("add them").at(input.span_to(rest)).into());
            }
        });
    }
    check_order(&arguments)?;
    Ok((rest, LinkKind::Call(arguments.into_iter().map(|(argument, _)| argument).collect())))
}

/// `None` for the `grad_fn=<…>` of a printed tensor, which says nothing about its values.
fn argument(input: Input<'_>) -> Parsed<'_, Option<(Argument, Span)>> {
    let (rest, argument) = match opt(terminated(name, symbol("="))).parse(input)? {
        (rest, Some("grad_fn")) if rest.is_at("<") => {
            let mut class = (symbol("<"), expect("a name", name), expect("`>`", symbol(">")));
            return class.parse(rest).map(|(rest, _)| (rest, None));
        }
        (rest, Some(keyword)) => value(rest).map(|(rest, given)| (rest, Argument::Keyword(keyword.to_owned(), given))),
        _ if input.is_at("**") => value.map(Argument::Spread).parse(input.skip()),
        _ => starrable.map(Argument::Positional).parse(input),
    }?;
    Ok((rest, Some((argument, input.span_to(rest)))))
}

fn check_order(arguments: &[(Argument, Span)]) -> Result<()> {
    let mut keywords = HashSet::new();
    let mut keywords_began = false;
    for (argument, span) in arguments {
        let error = match argument {
            Argument::Keyword(keyword, _) if !keywords.insert(keyword) => {
                error!("`{keyword}` is given twice").with_fix("remove one")
            }
            Argument::Keyword(..) | Argument::Spread(_) => {
                keywords_began = true;
                continue;
            }
            Argument::Positional(given) if keywords_began && !matches!(given.kind, ExprKind::Starred(_)) => {
                error!("a positional argument cannot follow a keyword").with_fix("move it forward, or name it too")
            }
            Argument::Positional(_) => continue,
        };
        return Err(error.at(span.clone()));
    }
    Ok(())
}

fn subscript(input: Input<'_>) -> Parsed<'_, LinkKind> {
    let (rest, Items { mut items, has_comma }) = bracketed(input, |input| alt((starred, index)).parse(input))?;
    let (Some(first), Some(last)) = (items.first(), items.last()) else {
        let error = error!("the subscript is empty").with_fix("give an index, or `...` for everything");
        return Err(error.at(input.span_to(rest)).into());
    };
    let span = first.span.start..last.span.end;
    let only = items.pop_if(|last| !has_comma && !matches!(last.kind, ExprKind::Starred(_)));
    Ok((rest, LinkKind::Subscript(only.unwrap_or(Expr { kind: ExprKind::Tuple(items), span }))))
}

fn index(input: Input<'_>) -> Parsed<'_, Expr> {
    match opt(expression).parse(input)? {
        (rest, start) if rest.is_at(":") => slice(input, start, rest.skip()),
        (rest, Some(index)) => Ok((rest, index)),
        (_, None) => no_match(),
    }
}

fn slice<'a>(beginning: Input<'a>, start: Option<Expr>, input: Input<'a>) -> Parsed<'a, Expr> {
    let bound = |input| opt(expression).parse(input).map(|(rest, bound)| (rest, bound.map(Box::new)));
    let (rest, stop) = bound(input)?;
    let (rest, step) = if rest.is_at(":") { bound(rest.skip())? } else { (rest, None) };
    beginning.node(rest, ExprKind::Slice { start: start.map(Box::new), stop, step })
}
