//! How each library turns random bits into numbers, so that a seed gives the values that it gives there.

use std::f64::consts::TAU;

use super::Rules;
use crate::backend::TaskHandle;
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::tensor::Stream;

/// PyTorch makes the normal values of a tensor this large a block at a time.
const BLOCK: usize = 16;

pub struct Sampler {
    pub stream: Stream,
    rules: Rules,
    block: [f64; BLOCK],
    /// The element that the block starts at.
    block_start: usize,
}

impl Sampler {
    pub fn new(stream: Stream, rules: Rules) -> Self {
        Self { stream, rules, block: [0.0; BLOCK], block_start: 0 }
    }

    /// A value in [0, 1) that `dtype` holds exactly.
    pub fn uniform(&mut self, dtype: DType) -> f64 {
        let digits = dtype.float_format().map_or(53, |format| format.fraction_bits + 1);
        let bits = match self.rules {
            Rules::Torch if digits > 32 => self.stream.bits64(),
            Rules::Torch => self.stream.bits32(),
            Rules::NumPy => (self.stream.bits32() >> 5 << 26 | self.stream.bits32() >> 6) >> (53 - digits),
        };
        (bits & ((1 << digits) - 1)) as f64 / (1u64 << digits) as f64
    }

    /// The `nth` of `count` standard normal values, which are asked for in order.
    pub fn normal(&mut self, dtype: DType, nth: usize, count: usize) -> f64 {
        if self.rules == Rules::NumPy || count < BLOCK {
            return self.stream.spare_normal.take().unwrap_or_else(|| {
                let (first, second) = self.normal_pair();
                self.stream.spare_normal = Some(second);
                first
            });
        }
        let dtype = if dtype == DType::F64 { dtype } else { DType::F32 };
        let starts_last = nth + BLOCK == count;
        if nth.is_multiple_of(BLOCK) && nth + BLOCK <= count {
            self.fill_block(dtype, nth);
        } else if starts_last {
            // What is left over after the whole blocks is drawn, dropped, and covered by one more block.
            (0..count % BLOCK).for_each(|_| _ = self.uniform(dtype));
            self.fill_block(dtype, nth);
        }
        self.block[nth - self.block_start]
    }

    fn fill_block(&mut self, dtype: DType, start: usize) {
        let uniforms = [(); BLOCK].map(|()| self.uniform(dtype));
        for low in 0..BLOCK / 2 {
            let high = low + BLOCK / 2;
            (self.block[low], self.block[high]) = box_muller(uniforms[low], uniforms[high]);
        }
        self.block_start = start;
    }

    fn normal_pair(&mut self) -> (f64, f64) {
        loop {
            let [a, b] = [(); 2].map(|()| self.uniform(DType::F64));
            if self.rules == Rules::Torch {
                return box_muller(b, a);
            }
            // Marsaglia's polar method.
            let (x, y) = (2.0 * a - 1.0, 2.0 * b - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let scale = (-2.0 * square.ln() / square).sqrt();
                return (scale * y, scale * x);
            }
        }
    }

    /// An integer from 0 to `most`.
    pub fn up_to(&mut self, most: u64) -> u64 {
        if self.rules == Rules::Torch {
            let bits = if most >= (1 << 28) - 1 { self.stream.bits64() } else { self.stream.bits32() };
            return most.checked_add(1).map_or(bits, |count| bits % count);
        }
        let Some(mask) = u64::MAX.checked_shr(most.leading_zeros()) else { return 0 };
        loop {
            let bits = mask & if most > u32::MAX.into() { self.stream.bits64() } else { self.stream.bits32() };
            if bits <= most {
                return bits;
            }
        }
    }

    /// Fisher and Yates's shuffle, which PyTorch runs forwards and NumPy backwards.
    pub fn permutation(&mut self, count: usize, task: &TaskHandle) -> Result<Vec<usize>> {
        let mut items = Vec::new();
        items.try_reserve_exact(count).map_err(|_| error!("this machine cannot shuffle {count} indices"))?;
        items.extend(0..count);
        for left in (1..count).rev() {
            task.check()?;
            let (drawn, done) = (self.up_to(left as u64) as usize, count - 1 - left);
            let (a, b) = self.rules.either((done, done + drawn), (left, drawn));
            items.swap(a, b);
        }
        Ok(items)
    }
}

fn box_muller(for_radius: f64, for_angle: f64) -> (f64, f64) {
    let (radius, (sine, cosine)) = ((-2.0 * (1.0 - for_radius).ln()).sqrt(), (TAU * for_angle).sin_cos());
    (radius * cosine, radius * sine)
}
