//! The names that a statement reads and binds.

use itertools::Itertools;

use super::ast::{Argument, DictItem, Expr, ExprKind, FormatPart, Link, LinkKind, Statement, StatementKind};

/// Objects whose attributes stand for plain names: `self.n_head` means `n_head`.
pub const NAMESPACES: [&str; 2] = ["self", "config"];

/// In `self.weight.shape`, the name is `weight`.
const TENSOR_ATTRIBUTES: [&str; 7] = ["shape", "ndim", "dtype", "device", "data", "T", "mT"];

impl Statement {
    /// Each name that must be bound for this statement to run, once, builtins included.
    pub fn names_read(&self) -> Vec<&str> {
        Names::of(self).read.into_iter().unique().collect()
    }

    /// Those of them that follow `self.` or `config.`, which no builtin can stand for.
    pub fn members_read(&self) -> Vec<&str> {
        Names::of(self).members
    }

    /// Whether it binds nothing and is no block, so that a write is all that it could be for.
    pub fn is_lone_write(&self) -> bool {
        self.names_bound().is_empty()
    }

    pub fn names_bound(&self) -> Vec<&str> {
        Names::of(self).bound.into_iter().unique().collect()
    }
}

#[derive(Default)]
struct Names<'a> {
    read: Vec<&'a str>,
    members: Vec<&'a str>,
    bound: Vec<&'a str>,
}

impl<'a> Names<'a> {
    fn of(statement: &'a Statement) -> Self {
        let mut names = Self::default();
        match &statement.kind {
            StatementKind::Expr(value) => names.read(value),
            StatementKind::Assign { targets, value } => {
                names.read(value);
                targets.iter().for_each(|target| names.bind(target));
            }
            StatementKind::Update { target, value, .. } => {
                names.read_all([target, value]);
                names.bind(target);
            }
            StatementKind::Assert { test, message } => names.read_all([test].into_iter().chain(message)),
            StatementKind::Delete(targets) => names.read_all(targets),
            StatementKind::Command { .. } => {}
        }
        names
    }

    fn bind(&mut self, target: &'a Expr) {
        match &target.kind {
            ExprKind::Name(name) => self.bound.push(name),
            ExprKind::Starred(inner) => self.bind(inner),
            ExprKind::Tuple(items) | ExprKind::List(items) => items.iter().for_each(|item| self.bind(item)),
            ExprKind::Chain { head, links } if links.iter().all(|link| attribute(link).is_some()) => {
                match member(head, links) {
                    Some(name) => self.bound.push(name),
                    None => self.read(head),
                }
            }
            _ => self.read(target),
        }
    }

    fn read_all(&mut self, values: impl IntoIterator<Item = &'a Expr>) {
        values.into_iter().for_each(|value| self.read(value));
    }

    fn read(&mut self, value: &'a Expr) {
        use ExprKind as E;
        match &value.kind {
            E::None | E::Ellipsis | E::Bool(_) | E::Int(_) | E::Float(_) | E::Imaginary(_) | E::Str(_) => {}
            E::Name(name) => self.read.push(name),
            E::Format(parts) => self.read_all(parts.iter().filter_map(|part| match part {
                FormatPart::Field { value, .. } => Some(value),
                FormatPart::Text(_) => None,
            })),
            E::Tuple(items) | E::List(items) | E::And(items) | E::Or(items) => self.read_all(items),
            E::Dict(items) => items.iter().for_each(|item| match item {
                DictItem::Pair(key, value) => self.read_all([key, value]),
                DictItem::Spread(other) => self.read(other),
            }),
            E::Starred(inner) | E::Unary(_, inner) => self.read(inner),
            E::Slice { start, stop, step } => {
                self.read_all([start, stop, step].into_iter().filter_map(Option::as_deref))
            }
            E::Binary { first, rest } => self.read_operands(first, rest),
            E::Compare { first, rest } => self.read_operands(first, rest),
            E::Conditional { test, then, otherwise } => self.read_all([&**then, test, otherwise]),
            E::Chain { head, links } => self.read_chain(head, links),
        }
    }

    fn read_operands<Op>(&mut self, first: &'a Expr, rest: &'a [(Op, Expr)]) {
        self.read(first);
        rest.iter().for_each(|(_, operand)| self.read(operand));
    }

    fn read_chain(&mut self, head: &'a Expr, links: &'a [Link]) {
        match member(head, links) {
            Some(name) => [&mut self.read, &mut self.members].into_iter().for_each(|names| names.push(name)),
            None => self.read(head),
        }
        for link in links {
            match &link.kind {
                LinkKind::Attribute(_) => {}
                LinkKind::Subscript(index) => self.read(index),
                LinkKind::Call(arguments) => self.read_all(arguments.iter().map(|argument| match argument {
                    Argument::Positional(value) | Argument::Keyword(_, value) | Argument::Spread(value) => value,
                })),
            }
        }
    }
}

fn attribute(link: &Link) -> Option<&str> {
    if let LinkKind::Attribute(name) = &link.kind { Some(name) } else { None }
}

/// The plain name that a chain such as `self.config.n_head` or `self.bias.view(…)` begins with.
pub fn member<'a>(head: &Expr, links: &'a [Link]) -> Option<&'a str> {
    if !matches!(&head.kind, ExprKind::Name(name) if NAMESPACES.contains(&name.as_str())) {
        return None;
    }
    let path: Vec<&str> = links.iter().map_while(attribute).collect();
    let is_called = matches!(links.get(path.len()), Some(Link { kind: LinkKind::Call(_), .. }));
    let first = path.iter().position(|name| !NAMESPACES.contains(name)).or(path.len().checked_sub(1))?;
    let others = path.get(first + 1..path.len() - usize::from(is_called)).unwrap_or_default();
    Some(others.iter().take_while(|name| !TENSOR_ATTRIBUTES.contains(name)).last().unwrap_or(&path[first]))
}
