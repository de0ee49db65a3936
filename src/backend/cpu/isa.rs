//! Choosing instructions at run time, so that one binary runs everywhere.
//!
//! A loop is written once, as plain Rust, and compiled once for each instruction set.

use std::sync::LazyLock;

/// An instruction set that this processor has. Holding one is the proof.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// With byte permutes, which leaves out the early chips that slow their clock for it.
    #[cfg(target_arch = "x86_64")]
    Avx512,
    /// Portable loops are compiled to it anyway; this adds the shuffles that are written by hand.
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Isa {
    pub const PORTABLE: Self = Self(Level::Portable);

    /// Every set that this processor has, the best last.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            Some(Level::Portable),
            #[cfg(target_arch = "x86_64")]
            has_avx2().then_some(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            has_avx512().then_some(Level::Avx512),
            #[cfg(target_arch = "aarch64")]
            std::arch::is_aarch64_feature_detected!("neon").then_some(Level::Neon),
        ];
        levels.into_iter().flatten().map(Self)
    }

    pub fn best() -> Self {
        static BEST: LazyLock<Isa> = LazyLock::new(|| Isa::available().last().unwrap_or(Isa::PORTABLE));
        *BEST
    }

    pub fn level(self) -> Level {
        self.0
    }

    /// Runs `work` compiled for this set. Only code that is inlined into it gains.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
            Level::Portable => work(),
            // SAFETY: `available` found these instructions.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { with_avx512(work) },
            #[cfg(target_arch = "aarch64")]
            Level::Neon => work(),
        }
    }
}

/// Runs an `#[inline(always)]` closure with the best instructions that this processor has.
#[inline(always)]
pub fn with_best_instructions<R>(work: impl FnOnce() -> R) -> R {
    Isa::best().run(work)
}

/// Evaluates an expression with the instructions of an [`Isa`].
macro_rules! vectorised {
    ($isa:expr, $work:expr) => {
        $isa.run(
            #[inline(always)]
            || $work,
        )
    };
}

pub(super) use vectorised;

macro_rules! instruction_set {
    ($has:ident, $with:ident: $($feature:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        fn $has() -> bool {
            $(is_x86_feature_detected!($feature))&&*
        }

        #[cfg(target_arch = "x86_64")]
        $(#[target_feature(enable = $feature)])*
        pub fn $with<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
    };
}

instruction_set!(has_avx2, with_avx2: "avx2" "fma" "f16c");
instruction_set!(has_avx512, with_avx512: "avx2" "fma" "f16c" "avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vbmi");
