//! Moving one tile between two layouts. Every copy, and every load and store of the other kernels, ends here.
//!
//! Elements are only bytes here. Axes that lie alike on both sides merge into one wider *item*, and
//! what is left picks the method:
//!
//! - a short pattern that repeats (RGB to BGR, channels to planes, a flip, a step) is a [`Shuffle`];
//! - two sides that run along different axes are a [`Transpose`];
//! - anything else is a loop over items.
//!
//! A method that would write memory in scattered or small pieces fills a buffer instead, which a
//! [`Drain`] then empties in long runs.

mod drain;
mod items;
mod shuffle;
mod stream;
mod transpose;
mod vector;

use std::cmp::Reverse;
use std::ops::Range;

use drain::Drain;
pub use items::each as move_items;
use itertools::Itertools;
use shuffle::Shuffle;
pub use stream::{finish_streaming, prefetch};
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
    drain: Option<Drain>,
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
        let drain = is_large.then(|| Drain::divert(&mut axes, width, &mut origin, streams)).flatten();
        let vector_method = is_large.then(|| match Shuffle::take(isa, &mut axes, width) {
            Some(shuffle) => Some(Method::Shuffle(shuffle)),
            None => Transpose::take(&mut axes, width, &mut origin).map(Method::Transpose),
        });
        let method = vector_method.flatten().unwrap_or_else(|| Method::Items(items::take(&mut axes, width)));
        Self { isa, width, streams, method, starts: offsets(&axes, origin), drain, reach }
    }

    /// Moves the tile whose first element is at byte `from` of `input` to byte `to` of `out`.
    ///
    /// # Safety
    /// No other thread uses the bytes of the tile's elements in `out`.
    pub unsafe fn run(&self, out: Shared, to: isize, input: &[u8], from: isize, scratch: &mut Scratch) {
        let fits =
            |reach: &Range<isize>, at: isize, len: usize| at + reach.start >= 0 && at + reach.end <= len as isize;
        assert!(fits(&self.reach[0], to, out.len()) && fits(&self.reach[1], from, input.len()));
        // SAFETY: a method or a drain writes only the tile's elements, or their places in a buffer of
        // the drain's size, and reads only within its reach. Both reaches were just found to be in bounds.
        unsafe {
            let (to, from) = (out.start().offset(to), input.as_ptr().offset(from));
            let Some(drain) = &self.drain else { return self.apply(to, from, self.streams) };
            let buffer = scratch.bytes(drain.buffer_len()).as_mut_ptr();
            self.apply(buffer, from, false);
            drain.run(self.isa, to, buffer, self.streams);
        }
    }

    /// # Safety
    /// The tile's elements can be written around `to`, and its reach read around `from`.
    unsafe fn apply(&self, to: *mut u8, from: *const u8, streams: bool) {
        let starts = self.starts.iter().map(|start| (to.wrapping_offset(start.to), from.wrapping_offset(start.from)));
        // SAFETY: the caller's.
        unsafe {
            match &self.method {
                Method::Items(axis) => {
                    starts.for_each(|(to, from)| items::run(self.isa, to, from, *axis, self.width, streams));
                }
                Method::Shuffle(shuffle) => shuffle.run(starts),
                Method::Transpose(transpose) => transpose.run(self.isa, starts),
            }
        }
    }
}

/// Pairs of an address to write at and one to read at.
pub trait Places: Iterator<Item = (*mut u8, *const u8)> {}

impl<T: Iterator<Item = (*mut u8, *const u8)>> Places for T {}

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
