//! Converting runs of elements between dtypes, exactly as `Scalar::cast` does.
//!
//! Only some pairs have a loop of their own. The others go through a dtype that changes no result.

use num_complex::{Complex32, Complex64};

use super::elements::map1;
use super::isa::Isa;
use super::narrow;
use crate::dtype::{DType, Family, FloatFormat};

type Pass = fn(Isa, &mut [u8], &[u8]);

/// The elements that go through all passes at once.
const BATCH: usize = 256;

pub struct Conversion {
    pub from: DType,
    pub to: DType,
    isa: Isa,
    /// Each with the size of the elements that it gives.
    passes: Vec<(Pass, usize)>,
}

impl Conversion {
    pub fn new(isa: Isa, from: DType, to: DType) -> Self {
        Self { from, to, isa, passes: route(from, to) }
    }

    /// Converts the elements of `input`, filling `out`.
    pub fn run(&self, out: &mut [u8], input: &[u8]) {
        let [(first, size), ref between @ .., (last, _)] = self.passes[..] else {
            return self.passes[0].0(self.isa, out, input);
        };
        let [mut held, mut spare] = [&mut [0; 16 * BATCH], &mut [0; 16 * BATCH]];
        for (out, input) in out.chunks_mut(BATCH * self.to.size()).zip(input.chunks(BATCH * self.from.size())) {
            let count = input.len() / self.from.size();
            let mut len = count * size;
            first(self.isa, &mut held[..len], input);
            for &(pass, size) in between {
                pass(self.isa, &mut spare[..count * size], &held[..len]);
                (held, spare, len) = (spare, held, count * size);
            }
            last(self.isa, out, &held[..len]);
        }
    }
}

/// Converts the elements of `input`, filling `out`.
pub fn convert(to: DType, out: &mut [u8], from: DType, input: &[u8]) {
    Conversion::new(Isa::best(), from, to).run(out, input);
}

fn route(from: DType, to: DType) -> Vec<(Pass, usize)> {
    use DType::*;
    if let Some(pass) = direct(from, to) {
        return vec![(pass, to.size())];
    }
    let through = match (from, to) {
        (C64 | C128, _) => from.real(),
        (F8E4M3FN | F8E5M2 | F16 | BF16, _) => F32,
        (F32 | F64, I8 | U8 | I16 | U16) => I32,
        (F32 | F64, U32) => I64,
        (F64, C64) => F32,
        (F64, _) => return vec![(|isa, out, input| map1(isa, out, input, narrow::round_to_odd), 4), route(F32, to)[0]],
        (Bool | I8 | U8 | I16 | U16, _) if to.is_inexact() => F32,
        (U32, F64) => I64,
        _ if to.is_inexact() || from == F32 => F64,
        (Bool | I8 | U8 | I16 | U16, _) => I32,
        _ => I64,
    };
    [route(from, through), route(through, to)].concat()
}

fn direct(from: DType, to: DType) -> Option<Pass> {
    use DType::*;
    macro_rules! pass {
        ($function:expr) => {
            |isa, out, input| map1(isa, out, input, $function)
        };
    }
    macro_rules! widen {
        ($from:ty, $value:expr) => {
            match to {
                I32 | U32 => pass!(|x: $from| $value(x) as i32),
                I64 | U64 => pass!(|x: $from| $value(x) as i64),
                F32 => pass!(|x: $from| $value(x) as f32),
                _ => return None,
            }
        };
    }
    // Out of range gives the least integer, as `DType::truncate` has it.
    macro_rules! truncate {
        ($float:ty, $integer:ty) => {
            pass!(|x: $float| {
                let least = <$integer>::MIN as $float;
                // SAFETY: the value is within the integer's range; NaN fails the comparison.
                unsafe { (if x.abs() < -least { x } else { least }).to_int_unchecked::<$integer>() }
            })
        };
    }
    let are_integers = from.family() == Family::Integer && to.family() == Family::Integer;
    Some(match (from, to) {
        (Bool | I8 | U8, Bool) | (Bool, I8 | U8) => pass!(|x: u8| u8::from(x != 0)),
        _ if from == to || (are_integers && from.size() == to.size()) => |_, out, input| out.copy_from_slice(input),
        (Bool, _) => widen!(u8, |x| u8::from(x != 0)),
        (I8, _) => widen!(i8, |x| x),
        (U8, _) => widen!(u8, |x| x),
        (I16, _) => widen!(i16, |x| x),
        (U16, _) => widen!(u16, |x| x),
        (I32 | U32, Bool) => pass!(|x: u32| u8::from(x != 0)),
        (I32 | U32, I8 | U8) => pass!(|x: u32| x as u8),
        (I32 | U32, I16 | U16) => pass!(|x: u32| x as u16),
        (I32, I64 | U64) => pass!(|x: i32| i64::from(x)),
        (I32, F32) => pass!(|x: i32| x as f32),
        (I32, F64) => pass!(|x: i32| f64::from(x)),
        (U32, I64 | U64) => pass!(|x: u32| u64::from(x)),
        (I64 | U64, Bool) => pass!(|x: u64| u8::from(x != 0)),
        (I64 | U64, I8 | U8) => pass!(|x: u64| x as u8),
        (I64 | U64, I16 | U16) => pass!(|x: u64| x as u16),
        (I64 | U64, I32 | U32) => pass!(|x: u64| x as u32),
        (I64, F32) => pass!(|x: i64| x as f32),
        (I64, F64) => pass!(|x: i64| x as f64),
        (U64, F32) => pass!(|x: u64| x as f32),
        (U64, F64) => pass!(|x: u64| x as f64),
        (F8E4M3FN, F32) => pass!(|x: u8| narrow::decode(FloatFormat::E4M3, x.into())),
        (F8E5M2, F32) => pass!(|x: u8| narrow::decode(FloatFormat::E5M2, x.into())),
        (F16, F32) => narrow::decode_halves,
        (BF16, F32) => pass!(|x: u16| u32::from(x) << 16),
        (F32, F8E4M3FN) => pass!(|x| narrow::encode(FloatFormat::E4M3, x) as u8),
        (F32, F8E5M2) => pass!(|x| narrow::encode(FloatFormat::E5M2, x) as u8),
        (F32, F16) => narrow::encode_halves,
        (F32, BF16) => pass!(narrow::encode_brain),
        (F32, Bool) => pass!(|x: f32| u8::from(x != 0.0)),
        (F32, I32) => truncate!(f32, i32),
        (F32, I64) => truncate!(f32, i64),
        (F32, F64) => pass!(|x: f32| f64::from(x)),
        (F32, C64) => pass!(|x: f32| Complex32::from(x)),
        (F64, Bool) => pass!(|x: f64| u8::from(x != 0.0)),
        (F64, I32) => truncate!(f64, i32),
        (F64, I64) => truncate!(f64, i64),
        (F64, U64) => pass!(|x: f64| U64.truncate(x)),
        (F64, F32) => pass!(|x: f64| x as f32),
        (F64, C128) => pass!(|x: f64| Complex64::from(x)),
        (C64, Bool) => pass!(|z: Complex32| u8::from(z != Complex32::ZERO)),
        (C64, F32) => pass!(|z: Complex32| z.re),
        (C64, C128) => return direct(F32, F64),
        (C128, Bool) => pass!(|z: Complex64| u8::from(z != Complex64::ZERO)),
        (C128, F64) => pass!(|z: Complex64| z.re),
        (C128, C64) => return direct(F64, F32),
        _ => return None,
    })
}
