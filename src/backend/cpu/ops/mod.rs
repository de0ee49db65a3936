//! The arithmetic of each lane, as loops over runs of elements.

/// A [`Step`] that gives values of the lane, from a closure of one or two of them.
macro_rules! step {
    (|$a:ident: $lane:ty| $body:expr) => {
        Operation::of::<$lane>(|isa, out, [a, ..]| {
            map1(
                isa,
                out,
                a,
                #[inline(always)]
                |$a: $lane| -> $lane { $body },
            )
        })
    };
    (|$a:ident: $lane:ty, $b:ident| $body:expr) => {
        Operation::of::<$lane>(|isa, out, [a, b, _]| map2(isa, out, a, b, |$a: $lane, $b| -> $lane { $body }))
    };
}

/// As `step!`, compiled only once, for work that vectors cannot speed up.
macro_rules! scalar_step {
    (|$a:ident: $lane:ty| $body:expr) => {
        Operation::of::<$lane>(|_, out, [a, ..]| map1(Isa::PORTABLE, out, a, |$a: $lane| -> $lane { $body }))
    };
    (|$a:ident: $lane:ty, $b:ident| $body:expr) => {
        Operation::of::<$lane>(|_, out, [a, b, _]| map2(Isa::PORTABLE, out, a, b, |$a: $lane, $b| -> $lane { $body }))
    };
}

/// A [`Step`] that gives bools.
macro_rules! test {
    (|$a:ident: $lane:ty| $body:expr) => {
        Operation { run: |isa, out, [a, ..]| map1(isa, out, a, |$a: $lane| u8::from($body)), result: DType::Bool }
    };
    (|$a:ident: $lane:ty, $b:ident| $body:expr) => {
        Operation {
            run: |isa, out, [a, b, _]| map2(isa, out, a, b, |$a: $lane, $b| u8::from($body)),
            result: DType::Bool,
        }
    };
}

mod complex;
pub mod elementary;
mod float;
mod halves;
mod integer;
mod short;

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};

pub use short::holds;

use super::elements::{elements, elements_mut, map1, map2};
use super::isa::{Isa, vectorised};
use crate::backend::{Binary, Lane, MapOp, Unary};
use crate::dtype::DType;
use crate::error::{Result, error};

type Run = fn(Isa, &mut [u8], [&[u8]; 3]);

/// One operation on runs of equal length.
#[derive(Clone, Copy)]
pub struct Operation {
    pub run: Run,
    pub result: DType,
}

/// A type that arithmetic is done in.
pub trait Number: Pod + PartialEq + Send + Sync {
    const DTYPE: DType;

    fn unary(op: Unary) -> Option<Operation>;

    fn binary(op: Binary) -> Option<Operation>;
}

impl Operation {
    pub fn new(op: MapOp, lane: Lane) -> Result<Self> {
        let step = match lane {
            Lane::I64 => Self::find::<i64>(op),
            Lane::U64 => Self::find::<u64>(op),
            Lane::F32 => Self::find::<f32>(op),
            Lane::F64 => Self::find::<f64>(op),
            Lane::C64 => Self::find::<Complex32>(op),
            Lane::C128 => Self::find::<Complex64>(op),
        };
        step.ok_or_else(|| {
            let name = match op {
                MapOp::Unary(op) => format!("{op:?}"),
                MapOp::Binary(op) => format!("{op:?}"),
                _ => format!("{op:?}"),
            };
            error!("{} has no meaning for {}", name.to_lowercase(), lane.dtype())
        })
    }

    fn find<T: Number>(op: MapOp) -> Option<Self> {
        match op {
            MapOp::Cast => Some(Self::identity::<T>()),
            MapOp::Unary(op) => T::unary(op),
            MapOp::Binary(Binary::Eq) => Some(test!(|a: T, b| a == b)),
            MapOp::Binary(Binary::Ne) => Some(test!(|a: T, b| a != b)),
            MapOp::Binary(op) => T::binary(op),
            MapOp::Where => Some(Self::of::<T>(select::<T>)),
        }
    }

    fn of<T: Number>(run: Run) -> Self {
        Self { run, result: T::DTYPE }
    }

    fn identity<T: Number>() -> Self {
        Self::of::<T>(|_, out, [a, ..]| out.copy_from_slice(a))
    }

    fn ordering<T: Number + PartialOrd>(op: Binary) -> Option<Self> {
        Some(match op {
            Binary::Lt => test!(|a: T, b| a < b),
            Binary::Le => test!(|a: T, b| a <= b),
            Binary::Gt => test!(|a: T, b| a > b),
            Binary::Ge => test!(|a: T, b| a >= b),
            _ => return None,
        })
    }
}

fn select<T: Number>(isa: Isa, out: &mut [u8], inputs: [&[u8]; 3]) {
    let (out, [conditions, a, b]) = (elements_mut::<T>(out), inputs.map(elements::<T>));
    vectorised!(
        isa,
        for (((out, condition), a), b) in out.iter_mut().zip(conditions).zip(a).zip(b) {
            out.0 = std::hint::select_unpredictable({ condition.0 } == T::zeroed(), b.0, a.0);
        }
    );
}
