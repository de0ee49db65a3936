//! What stands in brackets: tuples, lists, sets and dicts, written out or as comprehensions.

use std::sync::Arc;

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::ast::{Clause, Collects, Comprehension, DictItem, Expr, ExprKind};
use super::input::{Input, Items, Parsed, bracketed, expect, symbol};
use super::operators::{starrable, test, value};
use super::statement::target_list;
use crate::error::{Error, Result, error};

/// An item, with the clauses that follow it if it is a comprehension's.
pub type Generated<T> = (T, Vec<Clause>);

pub fn parenthesised(input: Input<'_>) -> Parsed<'_, ExprKind> {
    let (rest, list) = bracketed(input, |input| generated(input, starrable))?;
    Ok((rest, collect(list, Collects::Lazily, one_or_tuple)?))
}

pub fn list(input: Input<'_>) -> Parsed<'_, ExprKind> {
    let (rest, list) = bracketed(input, |input| generated(input, starrable))?;
    Ok((rest, collect(list, Collects::List, |list| Ok(ExprKind::List(list.items)))?))
}

pub fn braced(input: Input<'_>) -> Parsed<'_, ExprKind> {
    let (rest, Items { items, has_comma }) = bracketed(input, |input| generated(input, entry))?;
    let (mut members, mut entries) = (Vec::new(), Vec::new());
    for (entry, clauses) in items {
        match entry {
            Entry::Member(member) => members.push((member, clauses)),
            Entry::Item(DictItem::Pair(key, value)) if !clauses.is_empty() => {
                let pair = Expr { span: key.span.start..value.span.end, kind: ExprKind::Tuple(vec![key, value]) };
                return Ok((rest, comprehension(pair, clauses, Collects::Dict, has_comma)?));
            }
            Entry::Item(DictItem::Spread(other)) if !clauses.is_empty() => return Err(unpacked(&other).into()),
            Entry::Item(item) => entries.push(item),
        }
    }
    let kind = match members.first() {
        None => ExprKind::Dict(entries),
        Some((member, _)) if !entries.is_empty() => {
            return Err(error!("this key has no value").with_fix("write `key: value`").at(member.span.clone()).into());
        }
        Some(_) => collect(Items { items: members, has_comma }, Collects::Set, |list| Ok(ExprKind::Set(list.items)))?,
    };
    Ok((rest, kind))
}

enum Entry {
    Member(Expr),
    Item(DictItem),
}

fn entry(input: Input<'_>) -> Parsed<'_, Entry> {
    if input.is_at("**") {
        return value.map(DictItem::Spread).map(Entry::Item).parse(input.skip());
    }
    let (rest, (key, item)) = (starrable, opt(preceded(symbol(":"), value))).parse(input)?;
    Ok((
        rest,
        match item {
            Some(item) => Entry::Item(DictItem::Pair(key, item)),
            None => Entry::Member(key),
        },
    ))
}

pub fn generated<'a, T>(input: Input<'a>, item: fn(Input<'a>) -> Parsed<'a, T>) -> Parsed<'a, Generated<T>> {
    let (mut rest, item) = item(input)?;
    let mut clauses = Vec::new();
    while rest.is_at("for") {
        let (after, (target, items)) =
            (target_list, preceded(expect("`in`", symbol("in")), test)).parse(rest.skip())?;
        let (after, conditions) = conditions(after)?;
        clauses.push(Clause { target, items, conditions });
        rest = after;
    }
    Ok((rest, (item, clauses)))
}

fn conditions(mut input: Input<'_>) -> Parsed<'_, Vec<Expr>> {
    let mut conditions = Vec::new();
    while let (rest, Some(condition)) = opt(preceded(symbol("if"), test)).parse(input)? {
        conditions.push(condition);
        input = rest;
    }
    Ok((input, conditions))
}

fn collect(
    list: Items<Generated<Expr>>,
    collects: Collects,
    written_out: fn(Items<Expr>) -> Result<ExprKind>,
) -> Result<ExprKind> {
    let mut items = Vec::with_capacity(list.items.len());
    for (item, clauses) in list.items {
        if !clauses.is_empty() {
            return comprehension(item, clauses, collects, list.has_comma);
        }
        items.push(item);
    }
    written_out(Items { items, has_comma: list.has_comma })
}

pub fn comprehension(element: Expr, clauses: Vec<Clause>, collects: Collects, has_comma: bool) -> Result<ExprKind> {
    match element.kind {
        ExprKind::Starred(_) => Err(unpacked(&element)),
        _ if has_comma => Err(error!("a comprehension must be alone in its brackets")
            .with_fix("give it, or the tuple that it makes, brackets of its own")
            .at(element.span)),
        _ => Ok(ExprKind::Comprehension(Arc::new(Comprehension::new(collects, element, clauses)))),
    }
}

fn unpacked(element: &Expr) -> Error {
    error!("a comprehension cannot unpack its element").with_fix("add a second `for`").at(element.span.clone())
}

pub fn one_or_tuple(Items { mut items, has_comma }: Items<Expr>) -> Result<ExprKind> {
    match items.pop_if(|_| !has_comma) {
        Some(Expr { kind: ExprKind::Starred(_), span }) => {
            Err(error!("`*` unpacks only into a tuple, a list or a call").with_fix("add a comma after it").at(span))
        }
        Some(only) => Ok(only.kind),
        None => Ok(ExprKind::Tuple(items)),
    }
}
