//! The tree that the parser builds. Spans are byte ranges of the source that was parsed.

use std::sync::Arc;

pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StatementKind {
    /// A bare expression, or `return` with one outside all blocks.
    Expr(Expr),
    /// `a = b = value`. A target is a name, attribute or subscript, or a tuple or list of
    /// targets, one of which may be starred.
    Assign {
        targets: Vec<Expr>,
        value: Expr,
    },
    /// `target += value` and its kin.
    Update {
        target: Expr,
        op: BinaryOp,
        value: Expr,
    },
    Assert {
        test: Expr,
        message: Option<Expr>,
    },
    Delete(Vec<Expr>),
    /// `if` and each `elif`.
    If {
        branches: Vec<(Expr, Block)>,
        otherwise: Block,
    },
    For {
        target: Expr,
        items: Expr,
        body: Block,
        otherwise: Block,
    },
    While {
        test: Expr,
        body: Block,
        otherwise: Block,
    },
    /// Each context manager has the target after its `as`.
    With {
        managers: Vec<(Expr, Option<Expr>)>,
        body: Block,
    },
    Def(Arc<Function>),
    Return(Option<Expr>),
    Break,
    Continue,
    Raise(Expr),
    Global(Vec<String>),
    Nonlocal(Vec<String>),
    /// `:name argument`; the argument is the rest of the line, trimmed. `%timeit` is named `time`.
    Command {
        name: String,
        argument: Span,
    },
}

pub type Block = Vec<Statement>;

/// A `def`, or a `lambda`, whose body is one `return`.
#[derive(Debug, PartialEq)]
pub struct Function {
    /// `None` for a `lambda`.
    pub name: Option<String>,
    pub parameters: Vec<Parameter>,
    pub body: Block,
    /// The parameters come first, in their order.
    pub variables: Arc<Variables>,
    pub span: Span,
}

/// The names in a function or a comprehension.
#[derive(Debug, Default, PartialEq)]
pub struct Variables {
    pub locals: Vec<String>,
    /// Those declared `global`.
    pub globals: Vec<String>,
    /// Those that it reads from outside.
    pub free: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub kind: ParameterKind,
    pub default: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    PositionalOnly,
    Either,
    /// `*args`.
    Rest,
    KeywordOnly,
    /// `**kwargs`.
    Keywords,
}

#[derive(Debug, PartialEq)]
pub struct Comprehension {
    pub collects: Collects,
    /// For a dict, a tuple of the key and the value.
    pub element: Expr,
    /// At least one.
    pub clauses: Vec<Clause>,
    pub variables: Arc<Variables>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collects {
    List,
    Set,
    Dict,
    /// A generator expression.
    Lazily,
}

/// `for target in items if a if b`.
#[derive(Debug, PartialEq)]
pub struct Clause {
    pub target: Expr,
    pub items: Expr,
    pub conditions: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    None,
    Ellipsis,
    Bool(bool),
    Int(i128),
    Float(f64),
    Imaginary(f64),
    Str(String),
    Format(Vec<FormatPart>),
    Name(String),
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    Set(Vec<Expr>),
    Dict(Vec<DictItem>),
    Comprehension(Arc<Comprehension>),
    Lambda(Arc<Function>),
    /// `name := value`.
    Named(String, Box<Expr>),
    /// `*items` in a tuple, list, subscript or target.
    Starred(Box<Expr>),
    Slice {
        start: Option<Box<Expr>>,
        stop: Option<Box<Expr>>,
        step: Option<Box<Expr>>,
    },
    Unary(UnaryOp, Box<Expr>),
    /// `first op a op b …`, applied from the left. Flat, so that a long sum is no deep tree.
    Binary {
        first: Box<Expr>,
        rest: Vec<(BinaryOp, Expr)>,
    },
    /// `a < b <= c`.
    Compare {
        first: Box<Expr>,
        rest: Vec<(CompareOp, Expr)>,
    },
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Conditional {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// `head.name(…)[…]`, with one link or more. Flat, so that a chain can be walked.
    Chain {
        head: Box<Expr>,
        links: Vec<Link>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub kind: LinkKind,
    /// With the dot or the brackets.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LinkKind {
    Attribute(String),
    Call(Vec<Argument>),
    /// Several indices are one tuple.
    Subscript(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// May be starred.
    Positional(Expr),
    Keyword(String, Expr),
    /// `**keywords`.
    Spread(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum DictItem {
    Pair(Expr, Expr),
    /// `**other`.
    Spread(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum FormatPart {
    /// Literal text. `{x=}` is the text `x=` and then a field.
    Text(String),
    /// `{value!r:spec}`. The spec may have fields of its own.
    Field { value: Expr, repr: bool, spec: Vec<FormatPart> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Minus,
    Invert,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Rem,
    Pow,
    MatMul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    NotIn,
    Is,
    IsNot,
}

impl Statement {
    /// Whether it has a block of statements under it.
    pub fn is_block(&self) -> bool {
        use StatementKind::{Def, For, If, While, With};
        matches!(self.kind, If { .. } | For { .. } | While { .. } | With { .. } | Def(_))
    }
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::FloorDiv => "//",
            Self::Rem => "%",
            Self::Pow => "**",
            Self::MatMul => "@",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::Shl => "<<",
            Self::Shr => ">>",
        }
    }
}

impl CompareOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::In => "in",
            Self::NotIn => "not in",
            Self::Is => "is",
            Self::IsNot => "is not",
        }
    }
}
