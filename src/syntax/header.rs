//! What stands between a keyword and its colon, and the parameters of a function.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::advice;
use super::ast::{Expr, ExprKind, Parameter, ParameterKind, Span};
use super::input::{Input, Parsed, bracketed, commas, expect, name, no_match, symbol};
use super::operators::{expression, value};
use super::primary::expression_list;
use super::statement::target_list;
use crate::error::{Result, error};

pub fn up_to_colon<'a, T>(input: Input<'a>, parse: fn(Input<'a>) -> Parsed<'a, T>) -> Parsed<'a, T> {
    let (rest, header) = parse(input)?;
    expect("`:`", symbol(":"))(rest).map(|(rest, ())| (rest, header))
}

pub fn condition(input: Input<'_>) -> Parsed<'_, Expr> {
    value(input)
}

pub fn for_loop(input: Input<'_>) -> Parsed<'_, (Expr, Expr)> {
    (target_list, preceded(expect("`in`", symbol("in")), expect("a value", expression_list))).parse(input)
}

/// Each context manager, with the target after its `as`.
pub fn with(input: Input<'_>) -> Parsed<'_, Vec<(Expr, Option<Expr>)>> {
    let (rest, list) = commas(input, |input| (expression, opt(preceded(symbol("as"), alias))).parse(input))?;
    if list.items.is_empty() { Err(advice::unexpected(input, "a value").into()) } else { Ok((rest, list.items)) }
}

fn alias(input: Input<'_>) -> Parsed<'_, Expr> {
    let (rest, name) = expect("a name", name)(input)?;
    input.node(rest, ExprKind::Name(name.to_owned()))
}

pub fn def(input: Input<'_>) -> Parsed<'_, (String, Vec<Parameter>)> {
    let (rest, name) = expect("a name", name)(input)?;
    expect("`(`", symbol("("))(rest)?;
    let (rest, list) = bracketed(rest, |input| parameter(input, true))?;
    let (rest, _) = opt((symbol("-"), symbol(">"), expect("a type", expression))).parse(rest)?;
    Ok((rest, (name.to_owned(), parameters(list.items)?)))
}

/// The parameters of a `lambda`, which can have no annotations.
pub fn lambda(input: Input<'_>) -> Parsed<'_, Vec<Parameter>> {
    let (rest, list) = commas(input, |input| parameter(input, false))?;
    Ok((rest, parameters(list.items)?))
}

/// An item of a parameter list as it is written.
struct Written {
    /// `*`, `**`, `/` or nothing.
    mark: &'static str,
    name: Option<String>,
    default: Option<Expr>,
    span: Span,
}

fn parameter(input: Input<'_>, is_annotated: bool) -> Parsed<'_, Written> {
    let mark = ["*", "**", "/"].into_iter().find(|mark| input.is_at(mark));
    let (rest, name) = match mark {
        None => name.map(Some).parse(input)?,
        Some("/") => (input.skip(), None),
        Some("*") => opt(name).parse(input.skip())?,
        Some(_) => expect("a name", name).map(Some).parse(input.skip())?,
    };
    let annotation = |input| if is_annotated { preceded(symbol(":"), value).parse(input) } else { no_match() };
    let default = |input| if mark.is_none() { preceded(symbol("="), value).parse(input) } else { no_match() };
    let (rest, (_, default)) = (opt(annotation), opt(default)).parse(rest)?;
    Ok((rest, Written { mark: mark.unwrap_or(""), name: name.map(str::to_owned), default, span: input.span_to(rest) }))
}

fn parameters(written: Vec<Written>) -> Result<Vec<Parameter>> {
    let (mut parameters, mut is_past_star) = (Vec::<Parameter>::new(), false);
    for Written { mark, name, default, span } in written {
        let last = parameters.last();
        let fault = match mark {
            _ if last.is_some_and(|last| last.kind == ParameterKind::Keywords) => "nothing can follow `**`",
            _ if parameters.iter().any(|earlier| Some(&earlier.name) == name.as_ref()) => "this name is used twice",
            "*" | "/" if is_past_star => "this cannot follow `*`",
            "" if !is_past_star && default.is_none() && last.is_some_and(|last| last.default.is_some()) => {
                "one without a default cannot follow one with a default"
            }
            _ => "",
        };
        if !fault.is_empty() {
            return Err(error!("among the parameters, {fault}").with_fix("reorder or rename them").at(span));
        }
        let kind = match mark {
            "*" => ParameterKind::Rest,
            "**" => ParameterKind::Keywords,
            _ if is_past_star => ParameterKind::KeywordOnly,
            _ => ParameterKind::Either,
        };
        is_past_star |= mark == "*";
        if mark == "/" {
            parameters.iter_mut().for_each(|earlier| earlier.kind = ParameterKind::PositionalOnly);
        }
        parameters.extend(name.map(|name| Parameter { name, kind, default }));
    }
    Ok(parameters)
}
