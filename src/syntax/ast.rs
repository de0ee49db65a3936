//! The tree that the parser builds. Spans are byte ranges of the source that was parsed.

pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StatementKind {
    /// A bare expression, or `return` with one.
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
    /// `:name argument`; the argument is the rest of the line, trimmed. `%timeit` is named `time`.
    Command {
        name: String,
        argument: Span,
    },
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
    Dict(Vec<DictItem>),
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
    /// `{value!r:spec}`.
    Field { value: Expr, repr: bool, spec: String },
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
