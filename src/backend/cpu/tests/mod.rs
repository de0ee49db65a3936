//! Every kernel, with every instruction set that this processor has, against a plain reference.

mod arithmetic;
mod movement;
mod reference;
mod selection;

use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::isa::Isa;
use super::{Cpu, Source, Target};
use crate::backend::{Kernel, TaskHandle};
use crate::dtype::{DType, Scalar};
use crate::layout::{Layout, row_major};

/// Elements in a storage with no byte to spare at either end, so that memory checkers see any overrun.
#[derive(Clone)]
struct Array {
    memory: Vec<u8>,
    /// The bytes before the storage, which put it off alignment.
    skew: usize,
    dtype: DType,
    layout: Layout,
}

impl Array {
    fn source(&self) -> Source<'_> {
        Source { bytes: &self.memory[self.skew..], dtype: self.dtype, layout: &self.layout }
    }

    fn target(&mut self) -> Target<'_> {
        Target { bytes: &mut self.memory[self.skew..], dtype: self.dtype, layout: &self.layout }
    }

    /// Every element of the storage, gaps included.
    fn stored(&self) -> impl Iterator<Item = Scalar> {
        self.source().bytes.chunks(self.dtype.size()).map(|bytes| Scalar::read(self.dtype, bytes))
    }

    fn filled(mut self, mut value: impl FnMut() -> Scalar) -> Self {
        let dtype = self.dtype;
        self.target().bytes.chunks_mut(dtype.size()).for_each(|bytes| value().write(dtype, bytes));
        self
    }
}

struct Dice(Pcg64);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(Pcg64::seed_from_u64(seed))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    /// Up to `most` elements, on axes whose lengths fall on both sides of registers and tiles.
    fn shape(&mut self, most: usize) -> Vec<usize> {
        loop {
            let lengths = [1, 2, 3, 3, 4, 5, 7, 8, 15, 16, 17, 31, 33, 64, 65, 100, 129, 330, 700, 5200];
            let shape = (0..self.pick(&[1, 2, 2, 2, 3, 3, 4, 6])).map(|_| self.pick(&lengths)).collect_vec();
            if shape.iter().try_fold(1, |count, size| Some(count * size).filter(|&count| count <= most)).is_some() {
                return shape;
            }
        }
    }

    /// Any order of axes, some reversed, stepped or padded, and with `may_repeat` some broadcast.
    fn layout(&mut self, shape: &[usize], may_repeat: bool) -> Layout {
        let mut order = row_major(shape.len());
        if self.0.random() {
            order.shuffle(&mut self.0);
        }
        let (mut strides, mut dense, mut offset) = (vec![0; shape.len()], 1, 0);
        for &axis in order.iter().rev() {
            let size = shape[axis].max(1) as isize;
            let (step, padding) = match self.0.random_range(0..16) {
                0 if may_repeat => continue,
                1 | 2 => (-1, 0),
                3 => (self.pick(&[2, 3, -2]), 0),
                4 => (1, 1),
                _ => (1, 0),
            };
            strides[axis] = step * dense;
            offset -= (strides[axis] * (size - 1)).min(0);
            dense *= size * step.abs() + padding;
        }
        Layout::new(shape, &strides, offset).unwrap()
    }

    /// Random bytes.
    fn array(&mut self, dtype: DType, layout: Layout) -> Array {
        let skew = self.pick(&[0, 0, 1, 3, 8]);
        let mut memory = vec![0u8; skew + layout.extent().end as usize * dtype.size()];
        self.0.fill(&mut memory[..]);
        Array { memory, skew, dtype, layout }
    }

    fn input(&mut self, dtype: DType, shape: &[usize]) -> Array {
        let layout = self.layout(shape, true);
        self.array(dtype, layout)
    }

    fn output(&mut self, dtype: DType, shape: &[usize]) -> Array {
        let layout = if self.0.random() { self.layout(shape, false) } else { Layout::contiguous(shape).unwrap() };
        self.array(dtype, layout)
    }

    /// Whole numbers so small that their sums are exact in any order.
    fn small_numbers(&mut self, dtype: DType, shape: &[usize]) -> Array {
        self.input(dtype, shape).filled(|| {
            let [re, im] = self.0.random::<[u8; 2]>().map(|byte| f64::from(byte % 7) - 3.0);
            Scalar::Complex(num_complex::Complex64::new(re, im))
        })
    }
}

/// Each instruction set, as it would write a small result and a large one.
fn every_cpu(task: &TaskHandle) -> impl Iterator<Item = Cpu<'_>> {
    Isa::available().cartesian_product([false, true]).map(move |(isa, streams)| Cpu { isa, streams, task })
}

/// Fails unless every instruction set leaves the whole of `out`'s storage as the reference does:
/// bit for bit, but for the bits of a computed NaN and for a relative `tolerance`.
fn check(kernel: Kernel, out: &Array, inputs: &[&Array], tolerance: f64) {
    let (sources, mut expected) = (inputs.iter().map(|input| input.source()).collect_vec(), out.clone());
    reference::run(kernel, expected.target(), &sources).unwrap();
    let is_close = |a: f64, b: f64| {
        a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()) || (a - b).abs() < tolerance * (1.0 + b.abs())
    };
    let agree = |a: Scalar, b: Scalar| {
        let (computes, a, b) =
            (!matches!(kernel, Kernel::Copy | Kernel::Gather | Kernel::Scatter), a.to_complex(), b.to_complex());
        computes && is_close(a.re, b.re) && is_close(a.im, b.im)
    };
    for cpu in every_cpu(&TaskHandle::default()) {
        let (mut actual, Cpu { isa, streams, .. }) = (out.clone(), cpu);
        cpu.run(kernel, actual.target(), &sources).unwrap();
        let layouts = || inputs.iter().chain([&out]).map(|array| (array.dtype, &array.layout)).collect_vec();
        if actual.memory != expected.memory {
            let difference = actual.stored().zip(expected.stored()).find_position(|&(a, b)| !agree(a, b));
            assert!(
                difference.is_none() && out.dtype.is_inexact(),
                "{kernel:?} {isa:?} {streams} {difference:?} {:?}",
                layouts()
            );
        }
    }
}
