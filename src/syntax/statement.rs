//! Statements of one line, and commands.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::ast::{Expr, ExprKind, LinkKind, Statement, StatementKind};
use super::input::{Depth, Input, Parsed, commas, expect, name, symbol};
use super::lexer::{Lexeme, Lexer};
use super::operators::{expression, target, update_operator, value};
use super::primary::expression_list;
use super::quoted::Quoted;
use super::{advice, display};
use crate::error::{Result, error};

/// What a statement stands in.
#[derive(Clone, Copy, Default)]
pub struct Enclosing {
    pub blocks: usize,
    pub is_loop: bool,
}

impl Enclosing {
    pub fn in_loop(self) -> Self {
        Self { is_loop: true, ..self }
    }

    pub fn in_function(self) -> Self {
        Self { is_loop: false, ..self }
    }
}

/// `None` if the statement does nothing.
pub fn simple(lexemes: &[Lexeme], enclosing: Enclosing) -> Result<Option<Statement>> {
    if is_ignored(lexemes, enclosing) {
        return Ok(None);
    }
    if let Some(error) = advice::unsupported_statement(&lexemes[0]).or_else(|| advice::misplaced(lexemes, enclosing)) {
        return Err(error);
    }
    Input::new(lexemes, Depth::default()).finish(|input| statement(input, enclosing))
}

/// `lexer` is just past `head`.
pub fn command(head: &Lexeme, lexer: &mut Lexer) -> Result<Statement> {
    let name = match head.text.strip_prefix(':') {
        Some(name) => name,
        None if matches!(head.text, "%timeit" | "%time") => "time",
        None => return Err(advice::outside("IPython magics other than `%timeit`", "see `:help`").at(head.span())),
    };
    let argument = lexer.rest_of_line();
    let end = if argument.is_empty() { head.end() } else { argument.end };
    Ok(Statement { span: head.start..end, kind: StatementKind::Command { name: name.to_owned(), argument } })
}

fn is_ignored(lexemes: &[Lexeme], enclosing: Enclosing) -> bool {
    match lexemes {
        [_end] => true,
        [only, _end] => {
            let is_docstring = Quoted::scan(only.text).is_some_and(|text| text.is_triple() && !text.has_prefix('f'));
            is_docstring || only.text == "pass" || (only.text == "return" && enclosing.blocks == 0)
        }
        _ => matches!(lexemes[0].text, "import" | "from"),
    }
}

/// `None` for an annotation without a value.
fn statement(input: Input<'_>, enclosing: Enclosing) -> Parsed<'_, Option<Statement>> {
    let (rest, kind) = match input.peek().text {
        "return" if enclosing.blocks > 0 => {
            opt(expression_list).map(StatementKind::Return).map(Some).parse(input.skip())
        }
        "break" => Ok((input.skip(), Some(StatementKind::Break))),
        "continue" => Ok((input.skip(), Some(StatementKind::Continue))),
        "raise" => raising.map(Some).parse(input.skip()),
        "global" => names.map(StatementKind::Global).map(Some).parse(input.skip()),
        "nonlocal" => names.map(StatementKind::Nonlocal).map(Some).parse(input.skip()),
        "return" => values.map(StatementKind::Expr).map(Some).parse(input.skip()),
        "assert" => assertion.map(Some).parse(input.skip()),
        "del" => deletion.map(Some).parse(input.skip()),
        _ => assignment_or_expression(input),
    }?;
    Ok((rest, kind.map(|kind| Statement { kind, span: input.span_to(rest) })))
}

fn values(input: Input<'_>) -> Parsed<'_, Expr> {
    expect("a value", expression_list)(input)
}

fn raising(input: Input<'_>) -> Parsed<'_, StatementKind> {
    (value, opt((symbol("from"), value))).map(|(exception, _)| StatementKind::Raise(exception)).parse(input)
}

fn names(input: Input<'_>) -> Parsed<'_, Vec<String>> {
    expect("a name", name)(input)?;
    commas(input, |input| name.map(str::to_owned).parse(input)).map(|(rest, list)| (rest, list.items))
}

/// The targets of a `for`.
pub fn target_list(input: Input<'_>) -> Parsed<'_, Expr> {
    let (rest, list) = commas(input, target)?;
    if list.items.is_empty() {
        return Err(advice::unexpected(input, "a name").into());
    }
    let (rest, targets) = input.node(rest, display::one_or_tuple(list)?)?;
    check_target(&targets, "assign to")?;
    Ok((rest, targets))
}

fn assertion(input: Input<'_>) -> Parsed<'_, StatementKind> {
    (value, opt(preceded(symbol(","), value)))
        .map(|(test, message)| StatementKind::Assert { test, message })
        .parse(input)
}

fn deletion(input: Input<'_>) -> Parsed<'_, StatementKind> {
    let (rest, list) = commas(input, expression)?;
    if list.items.is_empty() {
        return Err(advice::unexpected(input, "a name").into());
    }
    list.items.iter().try_for_each(|target| check_target(target, "delete"))?;
    Ok((rest, StatementKind::Delete(list.items)))
}

fn assignment_or_expression(input: Input<'_>) -> Parsed<'_, Option<StatementKind>> {
    let (rest, mut last) = values(input)?;
    if let (rest, Some((op, value))) = opt((update_operator, values)).parse(rest)? {
        check_single_target(&last, "update")?;
        return Ok((rest, Some(StatementKind::Update { target: last, op, value })));
    }
    let (mut rest, annotation) = opt(preceded(symbol(":"), expect("a type", expression))).parse(rest)?;
    if annotation.is_some() {
        check_single_target(&last, "annotate")?;
    }
    let mut targets = Vec::new();
    while let (after, Some(next)) = opt(preceded(symbol("="), values)).parse(rest)? {
        check_target(&last, "assign to")?;
        targets.push(std::mem::replace(&mut last, next));
        rest = after;
    }
    if targets.is_empty() {
        return Ok((rest, annotation.is_none().then_some(StatementKind::Expr(last))));
    }
    Ok((rest, Some(StatementKind::Assign { targets, value: last })))
}

fn check_target(target: &Expr, verb: &str) -> Result<()> {
    let (ExprKind::Tuple(items) | ExprKind::List(items)) = &target.kind else {
        return check_single_target(target, verb);
    };
    if let Some(second) = items.iter().filter(|item| matches!(item.kind, ExprKind::Starred(_))).nth(1) {
        return Err(error!("only one target can have a `*`").with_fix("remove this one's").at(second.span.clone()));
    }
    items.iter().try_for_each(|item| match &item.kind {
        ExprKind::Starred(inner) => check_target(inner, verb),
        _ => check_target(item, verb),
    })
}

fn check_single_target(target: &Expr, verb: &str) -> Result<()> {
    let what = match &target.kind {
        ExprKind::Name(_) => return Ok(()),
        ExprKind::Chain { links, .. } => match links.last().map(|link| &link.kind) {
            Some(LinkKind::Call(_)) => "the result of a call",
            _ => return Ok(()),
        },
        ExprKind::Tuple(_) | ExprKind::List(_) => "several targets at once",
        _ => "a value",
    };
    let fix = "use a name or a subscript, such as `x` or `x[...]`; `==` compares";
    Err(error!("cannot {verb} {what}").with_fix(fix).at(target.span.clone()))
}
