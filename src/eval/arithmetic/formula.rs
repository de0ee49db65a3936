//! Operations that take several kernels, written as the formulas that they are.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::{Math, Operand};
use crate::backend::{Binary, Lane, Unary};
use crate::error::Result;
use crate::tensor::Tensor;

pub enum Formula {
    Term(Operand),
    Unary(Unary, Box<Self>),
    Binary(Binary, Box<[Self; 2]>),
    Choice(Box<[Self; 3]>),
}

/// Starts a formula.
pub fn term(operand: impl Into<Operand>) -> Formula {
    Formula::Term(operand.into())
}

impl<T: Into<Operand>> From<T> for Formula {
    fn from(operand: T) -> Self {
        term(operand)
    }
}

impl Formula {
    pub fn apply(self, op: Unary) -> Self {
        Self::Unary(op, Box::new(self))
    }

    pub fn with(self, op: Binary, other: impl Into<Self>) -> Self {
        Self::Binary(op, Box::new([self, other.into()]))
    }

    /// `a` where this holds, and `b` elsewhere.
    pub fn choose(self, a: impl Into<Self>, b: impl Into<Self>) -> Self {
        Self::Choice(Box::new([self, a.into(), b.into()]))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<T: Into<Self>> $trait<T> for Formula {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(Binary::$op, other)
            }
        }
    )*};
}

operators! { Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, }

impl Neg for Formula {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Unary::Neg)
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        self.apply(Unary::Not)
    }
}

impl Math<'_> {
    pub fn evaluate(&mut self, formula: Formula) -> Result<Tensor> {
        self.fused(|math| math.value_of(formula)?.into_tensor(math.rules))
    }

    fn value_of(&mut self, formula: Formula) -> Result<Operand> {
        Ok(Operand::Tensor(match formula {
            Formula::Term(operand) => return Ok(operand),
            Formula::Unary(op, x) => {
                let x = self.value_of(*x)?.into_tensor(self.rules)?;
                self.unary(op, &x)?
            }
            Formula::Binary(op, operands) => {
                let [a, b] = operands.map(|operand| self.value_of(operand));
                self.binary(op, a?, b?)?
            }
            Formula::Choice(operands) => {
                let [condition, a, b] = operands.map(|operand| self.value_of(operand));
                self.choose(&condition?.into_tensor(self.rules)?, a?, b?)?
            }
        }))
    }

    /// Counts only the result as written, since the library does in one kernel what takes several here.
    pub fn fused(&mut self, compute: impl FnOnce(&mut Math) -> Result<Tensor>) -> Result<Tensor> {
        let before = self.context.transaction.bytes_copied;
        let result = compute(self)?;
        self.context.transaction.bytes_copied =
            self.context.transaction.bytes_copied.min(before.saturating_add(result.nbytes()));
        Ok(result)
    }

    /// Computes from `x` as floats of at least 32 bits, and rounds to its own precision once, at the end.
    pub fn upcast(&mut self, x: &Tensor, compute: impl FnOnce(&mut Math, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
        let dtype = self.rules.float_for(x.dtype());
        self.fused(|math| {
            let wide = math.converted(x, Lane::of(dtype).dtype())?;
            let result = compute(math, &wide)?;
            if dtype == wide.dtype() { Ok(result) } else { math.converted(&result, dtype) }
        })
    }
}
