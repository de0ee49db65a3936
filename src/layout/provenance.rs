//! Which elements of older storages each element of a storage was made from.
//!
//! A kernel walks an index space, in which its output and each input have a layout. Keeping those
//! layouts answers the question for any element, in a few divisions and without any data.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Layout;

/// A longer chain of storages starts afresh, which bounds the work of tracing and of dropping.
const MAX_DEPTH: usize = 32;

/// Past this many inputs, the rest of a join is not traced.
const MAX_FLOWS: usize = 256;

/// The history of one storage's elements. It outlives the storage, and keeps no data alive.
pub struct Provenance {
    pub storage_id: u64,
    pub storage_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    flows: Vec<Flow>,
    depth: usize,
    /// Set once another storage refers to this one. No flow is added after that, so there is no cycle.
    is_sealed: bool,
}

/// A kernel's input.
pub struct Input<'a> {
    pub provenance: &'a Arc<Provenance>,
    /// Of the same shape as the output's.
    pub layout: &'a Layout,
    pub item_size: usize,
    /// For a gather, the distance that is added to each position, in row-major order.
    pub offsets: Option<Vec<isize>>,
    /// Whether an output element counts as this input's element, moved or changed.
    pub is_main: bool,
}

struct Flow {
    source: Arc<Provenance>,
    /// From the longest stride in the output to the shortest. Along those of 0, inputs are summed.
    axes: SmallVec<[Axis; 2]>,
    /// The output's, then the input's.
    starts: [isize; 2],
    item_sizes: [usize; 2],
    offsets: Option<Vec<isize>>,
    is_main: bool,
}

struct Axis {
    size: usize,
    strides: [isize; 2],
    /// Its stride in row-major order.
    rank_stride: usize,
}

/// An element's place in a storage.
#[derive(Clone)]
pub struct Location {
    pub provenance: Arc<Provenance>,
    pub byte: usize,
    pub item_size: usize,
}

impl Provenance {
    pub fn new(storage_id: u64, storage_bytes: usize) -> Arc<Self> {
        Arc::new(Self { storage_id, storage_bytes, state: Mutex::default() })
    }

    /// Notes that the elements at `output` were made from those of `input`.
    pub fn record(&self, output: &Layout, item_size: usize, input: Input) {
        if input.provenance.storage_id == self.storage_id || output.count() == 0 {
            return;
        }
        let depth = {
            let mut source = input.provenance.state.lock();
            source.is_sealed = true;
            source.depth + 1
        };
        let mut state = self.state.lock();
        if state.is_sealed || depth > MAX_DEPTH || state.flows.len() == MAX_FLOWS {
            return;
        }
        let (mut axes, mut rank_stride) = (SmallVec::<[_; 2]>::new(), 1);
        for ((size, to), &from) in output.axes().zip(input.layout.strides()).rev().filter(|((size, _), _)| *size > 1) {
            axes.push(Axis { size, strides: [to, from], rank_stride });
            rank_stride *= size;
        }
        axes.sort_by_key(|axis| Reverse(axis.strides[0]));
        state.depth = state.depth.max(depth);
        state.flows.push(Flow {
            source: Arc::clone(input.provenance),
            axes,
            starts: [output.offset(), input.layout.offset()],
            item_sizes: [item_size, input.item_size],
            offsets: input.offsets,
            is_main: input.is_main,
        });
    }

    /// For a write to places that no layout describes.
    pub fn forget(&self) {
        self.state.lock().flows.clear();
    }

    /// The earliest storages that this one's elements have been in, among those that are `known`.
    pub fn origins(self: &Arc<Self>, known: &HashSet<u64>) -> Vec<Arc<Self>> {
        let mut origins = Vec::new();
        self.find_origins(known, &mut HashMap::new(), &mut origins);
        origins
    }

    /// Says whether this storage, or one before it, is known.
    fn find_origins(
        self: &Arc<Self>,
        known: &HashSet<u64>,
        seen: &mut HashMap<u64, bool>,
        origins: &mut Vec<Arc<Self>>,
    ) -> bool {
        if let Some(&answer) = seen.get(&self.storage_id) {
            return answer;
        }
        let state = self.state.lock();
        let sources = state.flows.iter().filter(|flow| flow.is_main);
        let has_earlier = sources.filter(|flow| flow.source.find_origins(known, seen, origins)).count() > 0;
        let is_known = known.contains(&self.storage_id);
        origins.extend((is_known && !has_earlier).then(|| Arc::clone(self)));
        seen.insert(self.storage_id, is_known || has_earlier);
        is_known || has_earlier
    }
}

impl Flow {
    /// The input's position for the output's `byte`; along summed axes, the first.
    fn position(&self, byte: usize) -> Option<isize> {
        let mut rest = (byte / self.item_sizes[0]) as isize - self.starts[0];
        let (mut position, mut nth) = (self.starts[1], 0);
        for Axis { size, strides: [to, from], rank_stride } in self.axes.iter().filter(|axis| axis.strides[0] != 0) {
            let at = usize::try_from(rest.div_euclid(*to)).ok().filter(|at| at < size)?;
            (rest, position, nth) = (rest - at as isize * to, position + at as isize * from, nth + at * rank_stride);
        }
        (rest == 0).then(|| position + self.offsets.as_ref().map_or(0, |offsets| offsets[nth]))
    }

    fn location(&self, position: isize, output: &Location) -> Location {
        let [to, from] = self.item_sizes;
        // Part of an element, as a narrower dtype sees it, stays that part unless the element was converted.
        let (within, item_size) = if to == from { (output.byte % to, output.item_size) } else { (0, from) };
        Location { provenance: Arc::clone(&self.source), byte: position as usize * from + within, item_size }
    }

    /// Every input element that went into `output`.
    fn inputs(&self, output: &Location) -> Option<Layout> {
        let summed = self.axes.iter().filter(|axis| axis.strides[0] == 0);
        let (shape, strides): (Vec<_>, Vec<_>) = summed.map(|axis| (axis.size, axis.strides[1])).unzip();
        Layout::new(&shape, &strides, self.position(output.byte)?).ok()
    }
}

impl Location {
    pub fn key(&self) -> (u64, usize) {
        (self.provenance.storage_id, self.byte)
    }

    pub fn position(&self) -> isize {
        (self.byte / self.item_size) as isize
    }

    /// This place, and each earlier one that the element had.
    pub fn trail(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |here| {
            let state = here.provenance.state.lock();
            let mut latest_first = state.flows.iter().rev().filter(|flow| flow.is_main);
            latest_first.find_map(|flow| Some(flow.location(flow.position(here.byte)?, here)))
        })
    }

    /// This element and all that went into it, back to the storages where `stops`. `None` if they are over `limit`.
    pub fn ancestors(self, stops: impl Fn(u64) -> bool, limit: usize) -> Option<Vec<Self>> {
        let (mut seen, mut found, mut done) = (HashSet::from([self.key()]), vec![self], 0);
        while let Some(here) = found.get(done).cloned() {
            done += 1;
            if stops(here.provenance.storage_id) {
                continue;
            }
            let state = here.provenance.state.lock();
            let inputs = state.flows.iter().filter_map(|flow| Some((flow, flow.inputs(&here)?))).collect_vec();
            for (flow, layout) in inputs {
                if found.len().saturating_add(layout.count()) > limit {
                    return None;
                }
                let locations = layout.positions().map(|position| flow.location(position, &here));
                found.extend(locations.filter(|location| seen.insert(location.key())));
            }
        }
        Some(found)
    }
}
