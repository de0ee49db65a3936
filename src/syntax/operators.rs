//! Expressions, from the conditional down to the power, with Python's precedence.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::ast::{BinaryOp, CompareOp, Expr, ExprKind, Function, Statement, StatementKind, UnaryOp};
use super::header;
use super::input::{Input, Nesting, Parsed, expect, name, no_match, symbol};
use super::primary::chain;

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Conditional,
    Or,
    And,
    Not,
    Compare,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
}

/// The operators that group from the left, and so all but the power.
const BINARY: [(BinaryOp, Level); 12] = [
    (BinaryOp::Add, Level::Sum),
    (BinaryOp::Sub, Level::Sum),
    (BinaryOp::Mul, Level::Product),
    (BinaryOp::Div, Level::Product),
    (BinaryOp::FloorDiv, Level::Product),
    (BinaryOp::Rem, Level::Product),
    (BinaryOp::MatMul, Level::Product),
    (BinaryOp::Shl, Level::Shift),
    (BinaryOp::Shr, Level::Shift),
    (BinaryOp::And, Level::BitAnd),
    (BinaryOp::Xor, Level::BitXor),
    (BinaryOp::Or, Level::BitOr),
];

pub fn expression(input: Input<'_>) -> Parsed<'_, Expr> {
    if input.is_at("lambda") && !input.skip().is_at("=") {
        return lambda(input);
    } else if input.skip().is_at(":=") {
        let (rest, name) = name(input)?;
        let (rest, value) = rest.skip().nested(Nesting::Operators, value)?;
        return input.node(rest, ExprKind::Named(name.to_owned(), value.into()));
    }
    let (rest, then) = tighter_than(Level::Conditional, input)?;
    if rest.is_at("if") { conditional(input, then, rest.skip()) } else { Ok((rest, then)) }
}

/// An expression that has to be there.
pub fn value(input: Input<'_>) -> Parsed<'_, Expr> {
    expect("a value", expression)(input)
}

/// An expression that has to be there, and stops before an `if`.
pub fn test(input: Input<'_>) -> Parsed<'_, Expr> {
    operand(Level::Conditional, input)
}

/// What a `for` assigns to, which stops before its `in`.
pub fn target(input: Input<'_>) -> Parsed<'_, Expr> {
    if !input.is_at("*") {
        return chain(input);
    }
    let (rest, inner) = expect("a name", chain)(input.skip())?;
    input.node(rest, ExprKind::Starred(Box::new(inner)))
}

fn lambda(input: Input<'_>) -> Parsed<'_, Expr> {
    let parse = |input| (|input| header::up_to_colon(input, header::lambda), value).parse(input);
    let (rest, (parameters, result)) = input.skip().nested(Nesting::Operators, parse)?;
    let body = vec![Statement { span: result.span.clone(), kind: StatementKind::Return(Some(result)) }];
    input.node(rest, ExprKind::Lambda(Function::new(None, parameters, body, input.span_to(rest)).into()))
}

/// An expression, or `*` and one.
pub fn starrable(input: Input<'_>) -> Parsed<'_, Expr> {
    alt((starred, expression)).parse(input)
}

pub fn starred(input: Input<'_>) -> Parsed<'_, Expr> {
    let (rest, items) = preceded(symbol("*"), value).parse(input)?;
    input.node(rest, ExprKind::Starred(Box::new(items)))
}

/// `+=` and its kin.
pub fn update_operator(input: Input<'_>) -> Parsed<'_, BinaryOp> {
    let written = input.peek().text.strip_suffix('=');
    let mut operators = BINARY.iter().map(|&(op, _)| op).chain([BinaryOp::Pow]);
    operators.find(|op| Some(op.symbol()) == written).map_or_else(no_match, |op| Ok((input.skip(), op)))
}

fn conditional<'a>(start: Input<'a>, then: Expr, input: Input<'a>) -> Parsed<'a, Expr> {
    let (rest, test) = operand(Level::Conditional, input)?;
    let (rest, ()) = expect("`else`", symbol("else"))(rest)?;
    let (rest, otherwise) = rest.nested(Nesting::Operators, value)?;
    start.node(rest, ExprKind::Conditional { test: test.into(), then: then.into(), otherwise: otherwise.into() })
}

/// Precedence climbing: it recurses once per operator that binds tighter, not once per level.
fn tighter_than(floor: Level, input: Input<'_>) -> Parsed<'_, Expr> {
    let (mut rest, mut left) = match prefix_operator(input).filter(|&(_, level)| level >= floor) {
        Some((op, level)) => unary(op, level, input)?,
        None => power(input)?,
    };
    while let Some(level) = infix_level(rest).filter(|&level| level > floor) {
        let kind;
        (rest, kind) = match level {
            Level::Or | Level::And => logical(level, left, rest),
            Level::Compare => comparison(left, rest),
            _ => arithmetic(level, left, rest),
        }?;
        left = Expr { kind, span: input.span_to(rest) };
    }
    Ok((rest, left))
}

fn operand(floor: Level, input: Input<'_>) -> Parsed<'_, Expr> {
    input.nested(Nesting::Operators, expect("a value", |input| tighter_than(floor, input)))
}

fn prefix_operator(input: Input<'_>) -> Option<(UnaryOp, Level)> {
    match input.peek().text {
        "not" => Some((UnaryOp::Not, Level::Not)),
        "-" => Some((UnaryOp::Minus, Level::Sign)),
        "+" => Some((UnaryOp::Plus, Level::Sign)),
        "~" => Some((UnaryOp::Invert, Level::Sign)),
        _ => None,
    }
}

fn unary(op: UnaryOp, level: Level, input: Input<'_>) -> Parsed<'_, Expr> {
    let (rest, inner) = operand(level, input.skip())?;
    input.node(rest, ExprKind::Unary(op, Box::new(inner)))
}

fn power(input: Input<'_>) -> Parsed<'_, Expr> {
    let (rest, base) = chain(input)?;
    if !rest.is_at("**") {
        return Ok((rest, base));
    }
    let (rest, exponent) = operand(Level::Sign, rest.skip())?;
    input.node(rest, ExprKind::Binary { first: Box::new(base), rest: vec![(BinaryOp::Pow, exponent)] })
}

fn infix_level(input: Input<'_>) -> Option<Level> {
    match input.peek().text {
        "," | ")" | "]" => None,
        "or" => Some(Level::Or),
        "and" => Some(Level::And),
        _ if compare_operator(input).is_ok() => Some(Level::Compare),
        _ => binary_operator(input).map(|(_, level)| level),
    }
}

fn binary_operator(input: Input<'_>) -> Option<(BinaryOp, Level)> {
    BINARY.into_iter().find(|(op, _)| input.is_at(op.symbol()))
}

fn compare_operator(input: Input<'_>) -> Parsed<'_, CompareOp> {
    use CompareOp::{Eq, Ge, Gt, In, Is, IsNot, Le, Lt, Ne, NotIn};
    let after = |op: CompareOp| op.symbol().split(' ').try_fold(input, |at, word| at.is_at(word).then(|| at.skip()));
    let found = [Eq, Ne, Lt, Le, Gt, Ge, In, NotIn, IsNot, Is].into_iter().find_map(|op| Some((after(op)?, op)));
    found.map_or_else(no_match, Ok)
}

fn logical(level: Level, first: Expr, mut input: Input<'_>) -> Parsed<'_, ExprKind> {
    let mut operands = vec![first];
    while infix_level(input) == Some(level) {
        let (rest, next) = operand(level, input.skip())?;
        operands.push(next);
        input = rest;
    }
    Ok((input, if level == Level::Or { ExprKind::Or(operands) } else { ExprKind::And(operands) }))
}

fn comparison(first: Expr, mut input: Input<'_>) -> Parsed<'_, ExprKind> {
    let mut others = Vec::new();
    while let (rest, Some(op)) = opt(compare_operator).parse(input)? {
        let (rest, next) = operand(Level::Compare, rest)?;
        others.push((op, next));
        input = rest;
    }
    Ok((input, ExprKind::Compare { first: Box::new(first), rest: others }))
}

fn arithmetic(level: Level, first: Expr, mut input: Input<'_>) -> Parsed<'_, ExprKind> {
    let mut others = Vec::new();
    while let Some((op, _)) = binary_operator(input).filter(|&(_, found)| found == level) {
        let (rest, next) = operand(level, input.skip())?;
        others.push((op, next));
        input = rest;
    }
    Ok((input, ExprKind::Binary { first: Box::new(first), rest: others }))
}
