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

    /// The name without its index.
    pub(crate) fn kind(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda(_) => "cuda",
            Self::Sim(_) => "sim",
            Self::Meta => "meta",
        }
    }

    /// The index of a GPU, real or simulated.
    pub(crate) fn index(self) -> Option<usize> {
        match self {
            Self::Cuda(index) | Self::Sim(index) => Some(index),
            Self::Cpu | Self::Meta => None,
        }
    }

    /// The name for people, which never lets a pretend GPU pass for a real one.
    pub(crate) fn labelled(self) -> String {
        if self.is_simulated() { format!("{self} (simulated)") } else { self.to_string() }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind())?;
        self.index().map_or(Ok(()), |index| write!(f, ":{index}"))
    }
}
