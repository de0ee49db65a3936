//! The names that a statement reads and binds.

use std::sync::Arc;

use indexmap::IndexSet;

use super::ast::{
    Argument, Block, Clause, Collects, Comprehension, DictItem, Expr, ExprKind, FormatPart, Function, Link, LinkKind,
    Parameter, Span, Statement, StatementKind, Variables,
};

/// Objects whose attributes stand for plain names: `self.n_head` means `n_head`.
pub const NAMESPACES: [&str; 2] = ["self", "config"];

/// In `self.weight.shape`, the name is `weight`.
const TENSOR_ATTRIBUTES: [&str; 7] = ["shape", "ndim", "dtype", "device", "data", "T", "mT"];

impl Statement {
    /// Each name that must be bound for this statement to run, once, builtins included.
    pub fn names_read(&self) -> Vec<&str> {
        Names::of(self).read.into_iter().collect()
    }

    /// Those of them that follow `self.` or `config.`, which no builtin can stand for.
    pub fn members_read(&self) -> Vec<&str> {
        Names::of(self).members
    }

    /// The names that its functions will read when they are called.
    pub fn names_read_later(&self) -> Vec<&str> {
        Names::of(self).read_later
    }

    pub fn names_bound(&self) -> Vec<&str> {
        let names = Names::of(self);
        names.bound.into_iter().chain(names.members_bound).collect()
    }
}

impl Function {
    pub(super) fn new(name: Option<String>, parameters: Vec<Parameter>, body: Block, span: Span) -> Self {
        let mut names = Names::default();
        names.bound.extend(parameters.iter().map(|parameter| parameter.name.as_str()));
        names.block(&body);
        let variables = names.into_variables();
        Self { name, parameters, body, variables, span }
    }
}

impl Comprehension {
    pub(super) fn new(collects: Collects, element: Expr, clauses: Vec<Clause>) -> Self {
        let mut names = Names::default();
        clauses.iter().for_each(|clause| names.bind(&clause.target));
        let variables = names.into_variables();
        Self { collects, element, clauses, variables }
    }
}

#[derive(Default)]
struct Names<'a> {
    /// Before the code itself binds them.
    read: IndexSet<&'a str>,
    read_later: Vec<&'a str>,
    members: Vec<&'a str>,
    bound: IndexSet<&'a str>,
    members_bound: IndexSet<&'a str>,
    globals: Vec<&'a str>,
    nonlocals: Vec<&'a str>,
    /// The variables of the comprehensions around the expression that is being read.
    hidden: Vec<&'a str>,
}

impl<'a> Names<'a> {
    fn of(statement: &'a Statement) -> Self {
        let mut names = Self::default();
        names.statement(statement);
        names
    }

    fn into_variables(mut self) -> Arc<Variables> {
        self.bound.retain(|name| !self.globals.contains(name) && !self.nonlocals.contains(name));
        self.read.extend(self.read_later);
        self.read.retain(|name| !self.bound.contains(name));
        let owned = |names: &mut dyn Iterator<Item = &str>| names.map(str::to_owned).collect();
        Arc::new(Variables {
            locals: owned(&mut self.bound.into_iter()),
            globals: owned(&mut self.globals.into_iter()),
            free: owned(&mut self.read.into_iter()),
        })
    }

    fn block(&mut self, block: &'a [Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Statement) {
        match &statement.kind {
            StatementKind::Expr(value) => self.read(value),
            StatementKind::Return(value) => self.read_all(value),
            StatementKind::Assign { targets, value } => {
                self.read(value);
                targets.iter().for_each(|target| self.bind(target));
            }
            StatementKind::Update { target, value, .. } => {
                self.read_all([target, value]);
                self.bind(target);
            }
            StatementKind::Assert { test, message } => self.read_all([test].into_iter().chain(message)),
            StatementKind::Delete(targets) => {
                self.read_all(targets);
                targets.iter().for_each(|target| self.bind(target));
            }
            StatementKind::If { branches, otherwise } => {
                for (test, body) in branches {
                    self.read(test);
                    self.block(body);
                }
                self.block(otherwise);
            }
            StatementKind::For { target, items, body, otherwise } => {
                self.read(items);
                self.bind(target);
                [body, otherwise].into_iter().for_each(|block| self.block(block));
            }
            StatementKind::While { test, body, otherwise } => {
                self.read(test);
                [body, otherwise].into_iter().for_each(|block| self.block(block));
            }
            StatementKind::With { managers, body } => {
                self.read_all(managers.iter().map(|(manager, _)| manager));
                managers.iter().flat_map(|(_, target)| target).for_each(|target| self.bind(target));
                self.block(body);
            }
            StatementKind::Def(function) => {
                self.function(function);
                self.bound.extend(function.name.as_deref());
            }
            StatementKind::Global(names) => self.globals.extend(names.iter().map(String::as_str)),
            StatementKind::Nonlocal(names) => self.nonlocals.extend(names.iter().map(String::as_str)),
            // The class of an exception is only a word.
            StatementKind::Raise(_)
            | StatementKind::Break
            | StatementKind::Continue
            | StatementKind::Command { .. } => {}
        }
    }

    fn function(&mut self, function: &'a Function) {
        self.read_all(function.parameters.iter().flat_map(|parameter| &parameter.default));
        let free = function.variables.free.iter().map(String::as_str);
        self.read_later.extend(free.filter(|name| !self.hidden.contains(name)));
    }

    fn comprehension(&mut self, comprehension: &'a Comprehension) {
        let outer = self.hidden.len();
        for (nth, clause) in comprehension.clauses.iter().enumerate() {
            self.read(&clause.items);
            self.hidden.extend(comprehension.variables.locals.iter().map(String::as_str).filter(|_| nth == 0));
            self.read_all(&clause.conditions);
        }
        self.read(&comprehension.element);
        self.hidden.truncate(outer);
    }

    /// The plain name that a chain stands for, unless its `self` or `config` is a variable here.
    fn member(&self, head: &Expr, links: &'a [Link]) -> Option<&'a str> {
        member(head, links).filter(|_| !matches!(&head.kind, ExprKind::Name(name) if self.bound.contains(&**name)))
    }

    fn bind(&mut self, target: &'a Expr) {
        match &target.kind {
            ExprKind::Name(name) => _ = self.bound.insert(name),
            ExprKind::Starred(inner) => self.bind(inner),
            ExprKind::Tuple(items) | ExprKind::List(items) => items.iter().for_each(|item| self.bind(item)),
            ExprKind::Chain { head, links } if links.iter().all(|link| attribute(link).is_some()) => {
                match self.member(head, links) {
                    Some(name) => _ = self.members_bound.insert(name),
                    None => self.read(head),
                }
            }
            _ => self.read(target),
        }
    }

    fn read_fields(&mut self, parts: &'a [FormatPart]) {
        for part in parts {
            if let FormatPart::Field { value, spec, .. } = part {
                self.read(value);
                self.read_fields(spec);
            }
        }
    }

    fn read_all(&mut self, values: impl IntoIterator<Item = &'a Expr>) {
        values.into_iter().for_each(|value| self.read(value));
    }

    fn read(&mut self, value: &'a Expr) {
        use ExprKind as E;
        match &value.kind {
            E::None | E::Ellipsis | E::Bool(_) | E::Int(_) | E::Float(_) | E::Imaginary(_) | E::Str(_) => {}
            E::Name(name) if self.bound.contains(&**name) || self.hidden.contains(&&**name) => {}
            E::Name(name) => _ = self.read.insert(name),
            E::Named(name, value) => {
                self.read(value);
                self.bound.insert(name);
            }
            E::Lambda(function) => self.function(function),
            E::Comprehension(comprehension) => self.comprehension(comprehension),
            E::Format(parts) => self.read_fields(parts),
            E::Tuple(items) | E::List(items) | E::Set(items) | E::And(items) | E::Or(items) => self.read_all(items),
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
        match self.member(head, links) {
            Some(name) if self.members_bound.contains(name) => {}
            Some(name) => {
                self.read.insert(name);
                self.members.push(name);
            }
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
