//! Tiles as arithmetic wants them: dense, and of one dtype.
//!
//! A tile that already lies so is used where it is. Any other passes through a buffer in cache, so
//! the loops that compute know nothing of layouts or of the dtypes that are stored.

use super::convert::Conversion;
use super::isa::Isa;
use super::memory::{Scratch, Shared};
use super::mover::{Axis, Mover};
use super::{Cpu, Source, Target};
use crate::backend::plan::Loop;
use crate::dtype::DType;

/// What one thread needs for one operand.
#[derive(Default)]
pub struct Buffers {
    stored: Scratch,
    computed: Scratch,
    moving: Scratch,
    /// The shape and place of the tile last loaded. A broadcast input is asked for it again and again.
    holds: Option<(usize, isize)>,
}

/// How tiles of one shape pass between an operand and a buffer.
struct Passage {
    count: usize,
    /// Absent where the tile can be used in place.
    mover: Option<Mover>,
}

/// The loops of `shape` from `operand` to a dense buffer, innermost first.
fn into_buffer(shape: &[Loop], operand: usize, width: usize) -> impl Iterator<Item = Axis> + Clone {
    shape.iter().rev().filter(|axis| axis.size != 1).scan(width, move |dense, axis| {
        let to = std::mem::replace(dense, *dense * axis.size) as isize;
        Some(Axis { size: axis.size, to, from: axis.strides[operand] * width as isize })
    })
}

impl Passage {
    fn new(isa: Isa, axes: impl Iterator<Item = Axis> + Clone, width: usize, streams: bool) -> Self {
        let count = axes.clone().map(|axis| axis.size).product();
        let moves = streams || axes.clone().any(|axis| axis.to != axis.from);
        Self { count, mover: moves.then(|| Mover::new(isa, axes, width, streams)) }
    }
}

pub struct Loader<'a> {
    input: Source<'a>,
    passages: Vec<Passage>,
    conversion: Option<Conversion>,
}

impl<'a> Loader<'a> {
    /// Loads `input`, which is `operand` in the loops of `shapes`, as `dtype`.
    pub fn new(isa: Isa, input: Source<'a>, dtype: DType, shapes: &[Vec<Loop>], operand: usize) -> Self {
        let width = input.dtype.size();
        let passage = |shape: &Vec<Loop>| Passage::new(isa, into_buffer(shape, operand, width), width, false);
        let conversion = (input.dtype != dtype).then(|| Conversion::new(isa, input.dtype, dtype));
        Self { input, passages: shapes.iter().map(passage).collect(), conversion }
    }

    /// The tile whose first element is at position `at`.
    pub fn load<'b>(&'b self, shape: usize, at: isize, buffers: &'b mut Buffers) -> &'b [u8] {
        let (Passage { count, mover }, width) = (&self.passages[shape], self.input.dtype.size());
        let is_new = buffers.holds.replace((shape, at)) != Some((shape, at));
        let stored = match mover {
            None => &self.input.bytes[at as usize * width..][..count * width],
            Some(mover) => {
                let stored = buffers.stored.bytes(count * width);
                if is_new {
                    let (out, from) = (Shared::new(stored), at * width as isize);
                    // SAFETY: the buffer is this thread's alone.
                    unsafe { mover.run(out, 0, self.input.bytes, from, &mut buffers.moving) };
                }
                stored
            }
        };
        let Some(conversion) = &self.conversion else { return stored };
        let computed = buffers.computed.bytes(count * conversion.to.size());
        if is_new {
            conversion.run(computed, stored);
        }
        computed
    }
}

pub struct Storer<'a> {
    out: Shared<'a>,
    width: usize,
    passages: Vec<Passage>,
    conversion: Option<Conversion>,
}

impl<'a> Storer<'a> {
    /// Stores values of `dtype` to `out`, which is `operand` in the loops of `shapes`.
    pub fn new(
        Cpu { isa, streams, .. }: Cpu,
        out: Target<'a>,
        dtype: DType,
        shapes: &[Vec<Loop>],
        operand: usize,
    ) -> Self {
        let width = out.dtype.size();
        let passage = |shape: &Vec<Loop>| {
            let axes = into_buffer(shape, operand, width).map(|axis| Axis { to: axis.from, from: axis.to, ..axis });
            Passage::new(isa, axes, width, streams)
        };
        let conversion = (out.dtype != dtype).then(|| Conversion::new(isa, dtype, out.dtype));
        Self { out: Shared::new(out.bytes), width, passages: shapes.iter().map(passage).collect(), conversion }
    }

    /// Has `fill` write the tile whose first element is at position `at`.
    ///
    /// # Safety
    /// No other thread uses the tile's elements.
    pub unsafe fn store(&self, shape: usize, at: isize, buffers: &mut Buffers, fill: &mut dyn FnMut(&mut [u8])) {
        let (Passage { count, mover }, width) = (&self.passages[shape], self.width);
        let stored = match mover {
            // SAFETY: these bytes are the tile's elements and nothing else.
            None => unsafe { self.out.part(at as usize * width, count * width) },
            Some(_) => buffers.stored.bytes(count * width),
        };
        match &self.conversion {
            None => fill(stored),
            Some(conversion) => {
                let computed = buffers.computed.bytes(count * conversion.from.size());
                fill(computed);
                conversion.run(stored, computed);
            }
        }
        if let Some(mover) = mover {
            // SAFETY: the caller's.
            unsafe { mover.run(self.out, at * width as isize, stored, 0, &mut buffers.moving) };
        }
    }
}
