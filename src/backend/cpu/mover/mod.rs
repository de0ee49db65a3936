//! Moving one tile between two layouts. Every copy, and every load and store of the other kernels, ends here.
//!
//! Elements are only bytes here. Axes that lie alike on both sides merge into one wider *item*, and
//! what is left picks the method:
//!
//! - a short pattern that repeats (RGB to BGR, channels to planes, a flip, a step) is a [`Shuffle`];
//! - two sides that run along different axes are a [`Transpose`];
//! - anything else is a loop over items.

mod items;
#[cfg(target_arch = "x86_64")]
mod shuffle;
mod stream;
mod transpose;
mod vector;

use std::cmp::Reverse;
use std::ops::Range;

pub use items::each as move_items;
use itertools::Itertools;
#[cfg(target_arch = "x86_64")]
use shuffle::Shuffle;
pub use stream::finish_streaming;
use transpose::Transpose;

use super::isa::Isa;
use super::memory::{Scratch, Shared};

/// Fewer items than this do not repay preparing a vector method.
const WORTH_VECTORS: usize = 256;

/// One loop of a move, with its strides in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub size: usize,
    pub to: isize,
    pub from: isize,
}

/// Distances in bytes, in the output and in the input.
#[derive(Clone, Copy, Default)]
struct Offset {
    to: isize,
    from: isize,
}

enum Method {
    Items(Axis),
    #[cfg(target_arch = "x86_64")]
    Shuffle(Shuffle),
    Transpose(Transpose),
}

/// A move of one shape, prepared once and run at many places.
pub struct Mover {
    isa: Isa,
    width: usize,
    streams: bool,
    method: Method,
    /// Where the method is applied.
    starts: Vec<Offset>,
    /// The bytes around a tile's first element that are written, and those that may be read.
    reach: [Range<isize>; 2],
}

impl Mover {
    /// A move of elements of `width` bytes. One that `streams` writes long runs past the cache.
    pub fn new(isa: Isa, axes: impl Iterator<Item = Axis>, width: usize, streams: bool) -> Self {
        let axes = axes.filter(|axis| axis.size != 1).collect_vec();
        let reach = [reach(&axes, width, |axis| axis.to), reach(&axes, width, |axis| axis.from)];
        let (mut axes, width, mut origin) = simplify(axes, width);
        let is_large = axes.iter().map(|axis| axis.size).product::<usize>() >= WORTH_VECTORS;
        let vector_method = is_large.then(|| {
            #[cfg(target_arch = "x86_64")]
            if let Some(shuffle) = Shuffle::take(isa, &mut axes, width) {
                return Some(Method::Shuffle(shuffle));
            }
            Transpose::take(&mut axes, width, &mut origin).map(Method::Transpose)
        });
        let method = vector_method.flatten().unwrap_or_else(|| Method::Items(items::take(&mut axes, width)));
        Self { isa, width, streams, method, starts: offsets(&axes, origin), reach }
    }

    /// Moves the tile whose first element is at byte `from` of `input` to byte `to` of `out`.
    ///
    /// # Safety
    /// No other thread uses the bytes of the tile's elements in `out`.
    pub unsafe fn run(&self, out: Shared, to: isize, input: &[u8], from: isize, scratch: &mut Scratch) {
        let fits =
            |reach: &Range<isize>, at: isize, len: usize| at + reach.start >= 0 && at + reach.end <= len as isize;
        assert!(fits(&self.reach[0], to, out.len()) && fits(&self.reach[1], from, input.len()));
        for start in &self.starts {
            // SAFETY: each method writes only the tile's elements and reads only within its reach,
            // and both were just found to be in bounds.
            unsafe {
                let (to, from) = (out.start().offset(to + start.to), input.as_ptr().offset(from + start.from));
                match &self.method {
                    Method::Items(axis) => items::run(self.isa, to, from, *axis, self.width, self.streams),
                    #[cfg(target_arch = "x86_64")]
                    Method::Shuffle(shuffle) => shuffle.run(to, from),
                    Method::Transpose(transpose) => transpose.run(self.isa, to, from, self.streams, scratch),
                }
            }
        }
    }
}

fn reach(axes: &[Axis], width: usize, stride: fn(&Axis) -> isize) -> Range<isize> {
    let spans = axes.iter().map(|axis| (axis.size as isize - 1) * stride(axis));
    spans.fold(0..width as isize, |reach, span| reach.start + span.min(0)..reach.end + span.max(0))
}

impl Axis {
    const ONCE: Self = Self { size: 1, to: 0, from: 0 };

    /// Walks the axis from its other end, to which `origin` moves.
    fn reverse(&mut self, origin: &mut Offset) {
        origin.to += (self.size as isize - 1) * self.to;
        origin.from += (self.size as isize - 1) * self.from;
        (self.to, self.from) = (-self.to, -self.from);
    }
}

/// The fewest axes that go upwards through the output, outermost first; the item's width; and the first item.
fn simplify(mut axes: Vec<Axis>, mut width: usize) -> (Vec<Axis>, usize, Offset) {
    let mut origin = Offset::default();
    axes.iter_mut().filter(|axis| axis.to < 0).for_each(|axis| axis.reverse(&mut origin));
    axes.sort_by_key(|axis| Reverse(axis.to));
    axes.dedup_by(|inner, outer| {
        let merges = (outer.to, outer.from) == (inner.to * inner.size as isize, inner.from * inner.size as isize);
        if merges {
            *outer = Axis { size: outer.size * inner.size, ..*inner };
        }
        merges
    });
    if let Some(run) = axes.pop_if(|axis| axis.to == width as isize && axis.from == width as isize) {
        width *= run.size;
    }
    (axes, width, origin)
}

/// Every place that `axes` visit, in their order.
fn offsets(axes: &[Axis], origin: Offset) -> Vec<Offset> {
    axes.iter().fold(vec![origin], |outer, axis| {
        let along = |at: Offset| {
            (0..axis.size as isize).map(move |i| Offset { to: at.to + i * axis.to, from: at.from + i * axis.from })
        };
        outer.into_iter().flat_map(along).collect()
    })
}
