//! Arithmetic on floats of 16 bits that widens, computes and rounds in one pass instead of three.

use super::{Binary, DType, Isa, MapOp, Operation, Run, map2};
use crate::backend::cpu::narrow;
use crate::dtype::FloatFormat;

macro_rules! arithmetic {
    ($op:expr, $each:ident) => {
        match $op {
            MapOp::Binary(Binary::Add) => |isa, out, [a, b, _]| $each(isa, out, a, b, |a, b| a + b),
            MapOp::Binary(Binary::Sub) => |isa, out, [a, b, _]| $each(isa, out, a, b, |a, b| a - b),
            MapOp::Binary(Binary::Mul) => |isa, out, [a, b, _]| $each(isa, out, a, b, |a, b| a * b),
            _ => return None,
        }
    };
}

impl Operation {
    /// A step that stores what one in `f32` would, where the inputs and the result all have `dtype`.
    pub fn of_halves(op: MapOp, dtype: DType) -> Option<Self> {
        let run: Run = match dtype {
            DType::F16 => arithmetic!(op, halves),
            DType::BF16 => arithmetic!(op, brains),
            _ => return None,
        };
        Some(Self { run, result: dtype })
    }
}

#[inline(always)]
fn brains(isa: Isa, out: &mut [u8], a: &[u8], b: &[u8], f: impl Fn(f32, f32) -> f32) {
    let widen = |bits: u16| f32::from_bits(u32::from(bits) << 16);
    map2(isa, out, a, b, |a, b| narrow::encode_brain(f(widen(a), widen(b))));
}

#[inline(always)]
fn halves(isa: Isa, out: &mut [u8], a: &[u8], b: &[u8], f: impl Fn(f32, f32) -> f32) {
    let done = if cfg!(target_arch = "x86_64") && isa != Isa::PORTABLE { out.len() / 16 * 16 } else { 0 };
    #[cfg(target_arch = "x86_64")]
    map2(
        isa,
        &mut out[..done],
        &a[..done],
        &b[..done],
        #[inline(always)]
        |a, b| {
            use std::arch::x86_64::*;
            // SAFETY: the runs are empty unless the set has F16C, as every one but the portable does.
            unsafe {
                let (a, b): ([f32; 8], [f32; 8]) =
                    (bytemuck::cast(_mm256_cvtph_ps(a)), bytemuck::cast(_mm256_cvtph_ps(b)));
                let results: [f32; 8] = std::array::from_fn(|nth| f(a[nth], b[nth]));
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(results))
            }
        },
    );
    let widen = |bits: u16| narrow::decode(FloatFormat::HALF, bits.into());
    let one = |a, b| narrow::encode(FloatFormat::HALF, f(widen(a), widen(b))) as u16;
    map2(Isa::PORTABLE, &mut out[done..], &a[done..], &b[done..], one);
}
