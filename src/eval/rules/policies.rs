//! Differences between the libraries that many operations share.

use super::Rules;
use crate::dtype::DType;
use crate::error::{Result, error};

impl Rules {
    /// Whether a list or a number may stand for a tensor.
    pub fn takes_array_likes(self) -> bool {
        self == Self::NumPy
    }

    /// Whether tensors that must share a dtype are converted to one: factors, and the source of a scatter.
    pub fn converts_implicitly(self) -> bool {
        self == Self::NumPy
    }

    /// Without them, reversing an axis takes a copy.
    pub fn has_negative_strides(self) -> bool {
        self == Self::NumPy
    }

    /// Whether broadcast views and diagonals are read-only.
    pub fn has_read_only_views(self) -> bool {
        self == Self::NumPy
    }

    /// Whether `axis=None` means the flattened tensor, and not the default axis.
    pub fn flattens_without_axis(self) -> bool {
        self == Self::NumPy
    }

    /// Whether a number that would wrap round, or round to infinity, is refused.
    pub fn checks_number_range(self) -> bool {
        self == Self::Torch
    }

    /// How many axes of a tensor can be named: PyTorch lets a 0-d one have an axis 0 or -1.
    pub fn nameable_axes(self, rank: usize) -> usize {
        rank.max(self.either(1, 0))
    }

    /// NumPy takes the nonzero elements of any dtype for true.
    pub fn check_mask(self, what: &str, dtype: DType) -> Result<()> {
        if self == Self::Torch && dtype != DType::Bool {
            return Err(error!("PyTorch needs a {what} of bools, not {dtype}")
                .with_fix(format!("compare, as in {what} == 0, or convert with .bool()")));
        }
        Ok(())
    }

    /// Refuses integers where `what` does not convert them to floats.
    pub fn check_floats(self, what: &str, dtype: DType) -> Result<()> {
        if self == Self::Torch && !dtype.is_inexact() {
            return Err(error!("PyTorch needs floats for {what}, not {dtype}").with_fix("convert first: x.float()"));
        }
        Ok(())
    }

    /// The fix for indices of the wrong dtype.
    pub fn index_conversion(self) -> &'static str {
        self.either("convert them with .long()", "convert them with .astype(int)")
    }
}
