//! Element types of a byte or less that tx has no dtype for. Each is decoded to one that holds it exactly.

use std::ops::Range;
use std::sync::OnceLock;

use super::blob::Blob;
use crate::backend::{Packing, Source};
use crate::dtype::{DType, FloatFormat, Scalar};
use crate::error::Result;

/// Elements follow each other from the lowest bit of the first byte.
pub struct Narrow {
    pub name: &'static str,
    pub bits: usize,
    /// What the elements are decoded to.
    pub dtype: DType,
    pub value: fn(u8) -> f64,
    /// The decoded bytes of each bit pattern.
    table: OnceLock<[[u8; 4]; 256]>,
}

pub static E8M0: Narrow = Narrow::new("F8_E8M0", 8, DType::F32, power_of_two);
pub static E4M3_FNUZ: Narrow = Narrow::new("F8_E4M3FNUZ", 8, DType::F32, fnuz::<4, 3>);
pub static E5M2_FNUZ: Narrow = Narrow::new("F8_E5M2FNUZ", 8, DType::F32, fnuz::<5, 2>);
pub static E2M3: Narrow = Narrow::new("F6_E2M3", 6, DType::F32, finite::<2, 3>);
pub static E3M2: Narrow = Narrow::new("F6_E3M2", 6, DType::F32, finite::<3, 2>);
pub static E2M1: Narrow = Narrow::new("F4", 4, DType::F32, finite::<2, 1>);
pub static INT4: Narrow = Narrow::new("INT4", 4, DType::I8, signed::<4>);
pub static UINT4: Narrow = Narrow::new("UINT4", 4, DType::U8, f64::from);
pub static INT2: Narrow = Narrow::new("INT2", 2, DType::I8, signed::<2>);
pub static UINT2: Narrow = Narrow::new("UINT2", 2, DType::U8, f64::from);

fn power_of_two(bits: u8) -> f64 {
    if bits == u8::MAX { f64::NAN } else { libm::ldexp(1.0, i32::from(bits) - 127) }
}

/// A float whose every bit pattern is a number.
fn finite<const EXPONENT: u32, const FRACTION: u32>(bits: u8) -> f64 {
    // A spare exponent bit keeps the patterns clear of NaN. It raises the bias, which the factor undoes.
    let wider = FloatFormat { exponent_bits: EXPONENT + 1, fraction_bits: FRACTION, has_infinity: true };
    let sign = 1 << (EXPONENT + FRACTION);
    let magnitude = libm::ldexp(wider.decode((bits & !sign).into()), 1 << (EXPONENT - 1));
    if bits & sign == 0 { magnitude } else { -magnitude }
}

/// The bias is one higher, and NaN takes the place of negative zero.
fn fnuz<const EXPONENT: u32, const FRACTION: u32>(bits: u8) -> f64 {
    if bits == 0x80 { f64::NAN } else { finite::<EXPONENT, FRACTION>(bits) / 2.0 }
}

fn signed<const BITS: u32>(bits: u8) -> f64 {
    ((bits << (8 - BITS)) as i8 >> (8 - BITS)).into()
}

impl Narrow {
    const fn new(name: &'static str, bits: usize, dtype: DType, value: fn(u8) -> f64) -> Self {
        Self { name, bits, dtype, value, table: OnceLock::new() }
    }

    fn table(&self) -> &[[u8; 4]; 256] {
        self.table.get_or_init(|| {
            let mut table = [[0; 4]; 256];
            for (bits, bytes) in (0..=u8::MAX).zip(&mut table).take(1 << self.bits) {
                Scalar::Float((self.value)(bits)).write(self.dtype, bytes);
            }
            table
        })
    }

    /// The fewest elements that fill whole bytes.
    fn packing(&self) -> Packing {
        let elements = 8 / num_integer::gcd(self.bits, 8);
        Packing { name: self.name, elements, bytes: elements * self.bits / 8 }
    }
}

/// The type of the elements in a file.
#[derive(Clone, Copy)]
pub enum StoredType {
    Plain(DType),
    Narrow(&'static Narrow),
}

impl StoredType {
    /// The type that PyTorch and `ml_dtypes` call `name`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "float8_e8m0fnu" => Self::Narrow(&E8M0),
            "float8_e4m3fnuz" => Self::Narrow(&E4M3_FNUZ),
            "float8_e5m2fnuz" => Self::Narrow(&E5M2_FNUZ),
            "float4_e2m1fn_x2" => Self::Narrow(&E2M1),
            _ => Self::Plain(DType::ALL.into_iter().find(|dtype| dtype.name() == name)?),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain(dtype) => dtype.name(),
            Self::Narrow(narrow) => narrow.name,
        }
    }

    /// The dtype that the elements are read as.
    pub fn dtype(self) -> DType {
        match self {
            Self::Plain(dtype) => dtype,
            Self::Narrow(narrow) => narrow.dtype,
        }
    }

    pub fn bits(self) -> usize {
        match self {
            Self::Plain(dtype) => 8 * dtype.size(),
            Self::Narrow(narrow) => narrow.bits,
        }
    }

    /// What `count` elements take in the file.
    pub fn bytes(self, count: usize) -> usize {
        (count as u128 * self.bits() as u128).div_ceil(8) as usize
    }

    /// The `count` elements in `stored`, as the bytes of [`Self::dtype`].
    pub fn decode(self, stored: Blob, count: usize) -> Blob {
        match self {
            Self::Plain(_) => stored,
            Self::Narrow(narrow) => stored.clone().decoded(count * narrow.dtype.size(), Widened { stored, narrow }),
        }
    }
}

struct Widened {
    stored: Blob,
    narrow: &'static Narrow,
}

impl Widened {
    /// The decoded size of the fewest elements that fill whole bytes, and their stored size.
    fn group(&self) -> (usize, usize) {
        let packing = self.narrow.packing();
        (packing.elements * self.narrow.dtype.size(), packing.bytes)
    }
}

impl Source for Widened {
    fn read_at(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let ((decoded_group, stored_group), skipped) = (self.group(), start % self.group().0);
        let groups = (skipped + out.len()).div_ceil(decoded_group);
        let stored = self.stored.scan(start / decoded_group * stored_group, groups * stored_group)?;
        let mut decoded = vec![0; groups * decoded_group];
        match self.narrow.dtype.size() {
            1 => widen::<1>(self.narrow, &stored, &mut decoded),
            _ => widen::<4>(self.narrow, &stored, &mut decoded),
        }
        out.copy_from_slice(&decoded[skipped..][..out.len()]);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.stored.check()
    }

    fn release(&self, range: Range<usize>) {
        let (decoded, stored) = self.group();
        self.stored.release(range.start / decoded * stored..range.end / decoded * stored);
    }

    fn packing(&self) -> Option<Packing> {
        Some(self.narrow.packing())
    }
}

fn widen<const SIZE: usize>(narrow: &Narrow, stored: &[u8], out: &mut [u8]) {
    let (table, bits) = (narrow.table(), narrow.bits);
    let byte = |at: usize| stored.get(at).map_or(0, |&byte| usize::from(byte));
    for (index, element) in out.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        let (at, shift) = (index * bits / 8, index * bits % 8);
        let pattern = (byte(at) | byte(at + 1) << 8) >> shift & ((1 << bits) - 1);
        element.copy_from_slice(&table[pattern & 0xff][..SIZE]);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn limits_are_the_published_ones() {
        for (narrow, least, greatest) in [
            (&E2M1, (1, 0.5), (7, 6.0)),
            (&E2M3, (1, 0.125), (31, 7.5)),
            (&E3M2, (1, 0.0625), (31, 28.0)),
            (&E4M3_FNUZ, (1, 2f64.powi(-10)), (127, 240.0)),
            (&E5M2_FNUZ, (1, 2f64.powi(-17)), (127, 57344.0)),
            (&E8M0, (0, 2f64.powi(-127)), (254, 2f64.powi(127))),
            (&INT4, (8, -8.0), (7, 7.0)),
            (&INT2, (2, -2.0), (1, 1.0)),
        ] {
            let value = |bits: usize| Scalar::read(narrow.dtype, &narrow.table()[bits]).to_f64();
            assert_eq!([value(least.0), value(greatest.0)], [least.1, greatest.1], "{}", narrow.name);
        }
        assert!(fnuz::<4, 3>(0x80).is_nan() && power_of_two(0xff).is_nan());
        assert_eq!(finite::<2, 1>(0b1011), -1.5);
    }

    #[test]
    fn any_range_of_elements_that_cross_bytes_can_be_read() {
        // The patterns 8, 16, 40, 63 and 1.
        let stored = Blob::in_memory(Path::new("x"), vec![0b0000_1000, 0b1000_0100, 0b1111_1110, 1]);
        let decoded = StoredType::Narrow(&E2M3).decode(stored, 5);
        let expected: &[u8] = bytemuck::cast_slice(&[1.0f32, 2.0, -1.0, -7.5, 0.125]);
        for (start, end) in itertools::iproduct!(0..=20, 0..=20).filter(|(start, end)| start <= end) {
            assert_eq!(decoded.part(start, end - start, "it").unwrap().read().unwrap(), expected[start..end]);
        }
    }
}
