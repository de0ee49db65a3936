//! Where PyTorch and NumPy disagree, as policies that the tensor core takes as arguments.

mod memory_format;
mod order;
mod policies;
mod promotion;
mod sampling;

pub use memory_format::MemoryFormat;
pub use promotion::{Priority, holds};
pub use sampling::Sampler;

use super::{Array, Value};
use crate::layout::ReshapeRule;
use crate::tensor::{StepKind, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    Torch,
    NumPy,
}

impl Rules {
    /// As `--json` spells it.
    pub fn name(self) -> &'static str {
        self.either("torch", "numpy")
    }

    /// As prose spells it.
    pub fn library(self) -> &'static str {
        self.either("PyTorch", "NumPy")
    }

    /// The owner of the library's functions in the builtin table.
    pub fn module(self) -> &'static str {
        self.either("torch", "np")
    }

    /// The owner of a tensor's methods in the builtin table.
    pub fn tensor_type(self) -> &'static str {
        self.either("Tensor", "ndarray")
    }

    pub fn either<T>(self, torch: T, numpy: T) -> T {
        match self {
            Self::Torch => torch,
            Self::NumPy => numpy,
        }
    }

    pub fn other(self) -> Self {
        self.either(Self::NumPy, Self::Torch)
    }

    pub fn array(self, tensor: Tensor) -> Array {
        // NumPy gives a new array without elements strides of 0, which affect the order of later results.
        let is_new_and_empty = tensor.count() == 0 && tensor.step().record.kind != StepKind::View;
        let tensor = if self == Self::NumPy && is_new_and_empty { tensor.with_zero_strides() } else { tensor };
        Array { tensor, rules: self }
    }

    pub fn value(self, tensor: Tensor) -> Value {
        self.array(tensor).into()
    }

    /// How a row-major reshape sets its strides.
    pub fn reshape(self) -> ReshapeRule {
        self.either(ReshapeRule::LastStride, ReshapeRule::LastStep)
    }
}
