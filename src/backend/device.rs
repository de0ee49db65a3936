//! Where a storage lives.

use std::fmt;

/// The place of a tensor's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Device {
    /// Host memory.
    #[default]
    Cpu,
    /// An NVIDIA GPU, by index.
    Cuda(usize),
    /// A pretend GPU: memory of its own and real copies, run by the CPU.
    Sim(usize),
    /// Layout without data.
    Meta,
}

impl Device {
    pub(crate) fn is_cuda(self) -> bool {
        matches!(self, Self::Cuda(_))
    }

    pub(crate) fn is_simulated(self) -> bool {
        matches!(self, Self::Sim(_))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
            Self::Sim(index) => write!(f, "sim:{index}"),
            Self::Meta => f.write_str("meta"),
        }
    }
}
