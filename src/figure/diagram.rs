//! A whole figure for `draw`: views beside the memory that they share, with large ones abridged.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;

use super::marking::{Drawn, Element, Emphasis, Property, Scales};
use super::sample::{Abridged, Sample, View};
use super::wrapped::wrapped;
use super::{HeatScale, Notation, Rgb, Shading, Slot, slots, storage_elements};
use crate::error::{Result, error};
use crate::inspect::warp::{BANKS, WORD};
use crate::text;

const MOST_VIEWS: usize = 8;

/// A storage is drawn whole up to this many elements, or rows of them. In a larger one, only short gaps are drawn.
const WHOLE_STORAGE: usize = 128;
const SHORT_GAP: usize = 3;

pub const WIDEST_WRAP: usize = 256;

/// How memory is to be drawn.
#[derive(Clone, Copy)]
pub enum Memory {
    Hidden,
    /// As one strip, or in rows where tiles or banks are drawn.
    Fitting,
    /// In rows of this many cells.
    Wrapped(usize),
}

/// The views of one storage, as one dtype.
pub struct Diagram {
    /// Wrapped memory is one more view, the last.
    pub views: Vec<View>,
    pub strip: Option<Strip>,
}

/// Memory in one long line, with the order in which each view reads it.
pub struct Strip {
    pub caption: String,
    /// What the labels say.
    pub label: &'static str,
    pub places: Abridged<Place>,
}

pub struct Place {
    pub element: Element,
    /// For each view, when index order first gets here, and how often if more than once: `4×2`.
    pub visits: Vec<Option<String>>,
}

pub fn check_count(views: usize) -> Result<()> {
    if !(1..=MOST_VIEWS).contains(&views) {
        let error = error!("a figure holds 1 to {MOST_VIEWS} tensors, not {views}");
        return Err(error.with_fix("name the ones that matter, as in draw([x, y])"));
    }
    Ok(())
}

/// One diagram for each memory under these tensors.
pub fn diagrams(tensors: &[Drawn], memory: Memory) -> Result<Vec<Diagram>> {
    let memory_of = |Drawn { tensor, .. }: &Drawn| (tensor.storage().id(), tensor.dtype());
    let sharing = |storage| tensors.iter().filter(|drawn| memory_of(drawn) == storage).collect_vec();
    tensors.iter().map(memory_of).unique().map(|storage| Diagram::new(&sharing(storage), memory)).collect()
}

impl Diagram {
    fn new(drawn: &[&Drawn], memory: Memory) -> Result<Self> {
        let samples: Vec<_> = drawn.iter().map(|drawn| Sample::of(drawn)).try_collect()?;
        let (first, total) = (&drawn[0].tensor, storage_elements(&drawn[0].tensor));
        let shown = || samples.iter().flat_map(Sample::addresses);
        let wrap = match memory {
            Memory::Wrapped(wrap) => Some(wrap),
            _ if matches!(drawn[0].colour, Property::Bank) => Some(BANKS * WORD / first.dtype().size()),
            _ => samples.iter().find_map(Sample::row_pitch),
        };
        let stretches = match (memory, wrap) {
            (Memory::Hidden, _) => Vec::new(),
            (_, None) => stretches(shown(), total),
            (_, Some(wrap)) => {
                let rows = stretches(shown().map(|address| address / wrap as isize), total.div_ceil(wrap));
                rows.into_iter().flatten().take(WIDEST_WRAP).map(|row| row * wrap..(row + 1) * wrap).collect()
            }
        };
        let lanes = drawn.iter().map(|drawn| stretches.iter().map(|stretch| slots(&drawn.tensor, stretch.clone())));
        let lanes: Vec<Vec<_>> = lanes.map(|lane| lane.flatten_ok().try_collect()).try_collect()?;

        let cells = samples.iter().flat_map(Sample::cells).chain(lanes[0].iter().map(|slot| slot.cell));
        let heats: Vec<_> = samples.iter().flat_map(Sample::heats).try_collect()?;
        let bounds = drawn.iter().map(|drawn| drawn.tensor.address_map().bounds());
        let bounds = bounds.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let scales = Scales {
            shading: Shading::new(total, bounds),
            heat: HeatScale::fitting(heats.into_iter().flatten().map(|value| value.to_f64())),
            notation: Notation::fitting(cells.filter_map(|cell| cell.value)),
        };

        let mut views: Vec<_> = samples.iter().map(|sample| sample.view(&scales)).try_collect()?;
        // In memory an element's place already gives its address, so it says where it comes from instead.
        let label = if matches!(drawn[0].label, Property::Address) { &Property::Index } else { &drawn[0].label };
        let place = |nth: usize| place(drawn, &lanes.iter().map(|lane| &lane[nth]).collect_vec(), label, &scales);
        let places: Vec<_> = (0..lanes[0].len()).map(place).try_collect()?;
        let caption = memory_caption(drawn[0]);
        let strip = match (memory, wrap) {
            (Memory::Hidden, _) => None,
            (_, None) => Some(Strip { caption, label: label.names()[0], places: with_gaps(places) }),
            (_, Some(wrap)) => {
                views.push(wrapped(drawn[0], places.into_iter().map(|place| place.element), wrap, caption, label));
                None
            }
        };
        Ok(Self { views, strip })
    }
}

/// One place in memory, from what each view makes of it. A view that highlights it, or else uses it, speaks for it.
fn place(drawn: &[&Drawn], slots: &[&Slot], label: &Property, scales: &Scales) -> Result<Place> {
    let users = drawn.iter().zip(slots).filter_map(|(drawn, slot)| Some((drawn, &slot.visit.as_ref()?.0, slot.cell)));
    let elements: Vec<_> = users
        .map(|(drawn, index, cell)| {
            let own = if matches!(label, Property::Labels(_) | Property::Axis(_)) { &drawn.label } else { label };
            drawn.element(index, cell, own, scales)
        })
        .try_collect()?;
    let unused = || {
        let value = slots[0].cell.value.filter(|_| matches!(label, Property::Value));
        let label = value.map_or_else(String::new, |value| scales.notation.write(value));
        Element {
            address: slots[0].cell.position,
            label,
            colour: Rgb::BLANK,
            key: String::new(),
            emphasis: Emphasis::Unused,
        }
    };
    let element = elements.into_iter().find_or_first(|element| element.emphasis == Emphasis::Highlighted);
    let visits = slots.iter().map(|slot| slot.visit.as_ref().map(|(_, order)| format!("{order}{}", slot.usage.mark())));
    Ok(Place { element: element.unwrap_or_else(unused), visits: visits.collect() })
}

fn with_gaps(places: Vec<Place>) -> Abridged<Place> {
    let mut strip: Abridged<Place> = Vec::new();
    for place in places {
        if matches!(strip.last(), Some(Some(last)) if last.element.address + 1 < place.element.address) {
            strip.push(None);
        }
        strip.push(Some(place));
    }
    strip
}

fn memory_caption(Drawn { tensor, .. }: &Drawn) -> String {
    let (elements, bytes) = (storage_elements(tensor), text::bytes(tensor.storage().len()));
    match tensor.is_layout() {
        true => text::counted(elements, "element", "elements"),
        false => format!("{elements} × {}, {bytes} on {}", tensor.dtype().short_name(), tensor.device().labelled()),
    }
}

/// The stretches of a storage to draw: both ends, every address in `shown`, and short gaps between.
fn stretches(shown: impl Iterator<Item = isize>, total: usize) -> Vec<Range<usize>> {
    if total <= WHOLE_STORAGE {
        return std::iter::once(0..total).collect();
    }
    let addresses: BTreeSet<_> = shown.map(isize::unsigned_abs).chain([0, total - 1]).collect();
    let join =
        |a: Range<usize>, b: Range<usize>| if b.start - a.end <= SHORT_GAP { Ok(a.start..b.end) } else { Err((a, b)) };
    addresses.into_iter().map(|address| address..address + 1).coalesce(join).collect()
}
